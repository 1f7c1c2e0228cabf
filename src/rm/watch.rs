use std::time::Duration;

use slotmap::{Key, SecondaryMap};

use crate::records::{Timestamp, millis};

/// Liveness timers that share one interval. They fall due in the order in which they were last renewed, so a linked
/// list keeps them sorted, and every operation takes constant time.
#[derive(Debug)]
pub(super) struct Watch<K: Key> {
    /// A timer fires once *more* than the interval has passed, so this is a millisecond longer.
    patience: Duration,
    links: SecondaryMap<K, Link<K>>,
    oldest: K,
    newest: K,
}

#[derive(Debug)]
struct Link<K> {
    since: Timestamp,
    older: K,
    newer: K,
}

impl<K: Key> Watch<K> {
    pub(super) fn new(interval: Duration) -> Self {
        let patience = interval.saturating_add(millis(1));
        Self { patience, links: SecondaryMap::new(), oldest: K::null(), newest: K::null() }
    }

    /// Starts the timer, or starts it again.
    pub(super) fn start(&mut self, key: K, now: Timestamp) {
        self.cancel(key);
        self.links.insert(key, Link { since: now, older: self.newest, newer: K::null() });
        match self.links.get_mut(self.newest) {
            Some(link) => link.newer = key,
            None => self.oldest = key,
        }
        self.newest = key;
    }

    /// Starts the timer again, if it is running.
    pub(super) fn renew(&mut self, key: K, now: Timestamp) {
        if self.links.contains_key(key) {
            self.start(key, now);
        }
    }

    /// Stops the timer, and returns whether it was running. This must come before its key's slot is used again.
    pub(super) fn cancel(&mut self, key: K) -> bool {
        let Some(Link { older, newer, .. }) = self.links.remove(key) else { return false };
        match self.links.get_mut(older) {
            Some(link) => link.newer = newer,
            None => self.oldest = newer,
        }
        match self.links.get_mut(newer) {
            Some(link) => link.older = older,
            None => self.newest = older,
        }
        true
    }

    /// Each timer with when it was set and when it is due, the earliest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = (K, Timestamp, Timestamp)> {
        let find = |key| Some((key, self.links.get(key)?));
        std::iter::successors(find(self.oldest), move |(_, link)| find(link.newer))
            .map(|(key, link)| (key, link.since, link.since + self.patience))
    }

    pub(super) fn next_due(&self) -> Option<Timestamp> {
        self.links.get(self.oldest).map(|link| link.since + self.patience)
    }

    pub(super) fn due_by(&self, now: Timestamp) -> impl Iterator<Item = K> {
        self.iter().take_while(move |(.., due)| *due <= now).map(|(key, ..)| key)
    }
}
