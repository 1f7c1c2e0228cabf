//! When to look for starvation, and where.
//!
//! Hadoop looks at every leaf in every update. A look at a leaf that has not changed finds the same as the last one,
//! until a timeout is over, so those looks are skipped. All that they would do is to keep clocks at the present time.

use std::collections::BTreeSet;

use super::{Fair, next_multiple};
use crate::{
    collections::{Set, arrange},
    records::{Timestamp, millis},
    scheduler::{Books, QueueKey},
};

/// When something was last seen to have enough.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Seen {
    /// At the latest look, whether that was made or skipped.
    #[default]
    Lately,
    At(Timestamp),
}

impl Seen {
    /// Stops the clock at the latest look.
    pub(super) fn stop(&mut self, last_look: Timestamp) -> Timestamp {
        let time = if let Self::At(time) = *self { time } else { last_look };
        *self = Self::At(time);
        time
    }
}

#[derive(Debug, Default)]
pub(super) struct Watch {
    /// When the first node or application came. The queues of the settings are made before the policy is told the time.
    pub(super) started: Option<Timestamp>,
    /// Since when every update has found the cluster full enough for preemption.
    pub(super) crowded_since: Option<Timestamp>,
    /// The last update that found it so.
    pub(super) last_look: Timestamp,
    changed: Set<QueueKey>,
    /// When each of the other leaves has a timeout that is over.
    alarms: BTreeSet<(Timestamp, QueueKey)>,
}

impl Fair {
    /// Has the next look for starvation take in a queue, if that is a leaf.
    #[inline]
    pub(super) fn watch(&mut self, key: QueueKey) {
        if self.config.preemption.is_some() && self.queues[key].is_leaf {
            self.watch.changed.insert(key);
        }
    }

    pub(super) fn unwatch(&mut self, key: QueueKey) {
        self.watch.changed.swap_remove(&key);
        self.set_alarm(key, None);
    }

    pub(super) fn set_alarm(&mut self, leaf: QueueKey, time: Option<Timestamp>) {
        let time = time.filter(|time| time.as_millis() < u64::MAX);
        if let Some(old) = std::mem::replace(&mut self.queues[leaf].alarm, time) {
            self.watch.alarms.remove(&(old, leaf));
        }
        self.watch.alarms.extend(time.map(|time| (time, leaf)));
    }

    /// The first update at which a look could find something new, even if nothing changes.
    pub(super) fn next_look(&self) -> Option<Timestamp> {
        self.watch.crowded_since?;
        let alarm = self.watch.alarms.first().map(|(time, _)| *time);
        let time = alarm.into_iter().chain(self.victims.next_kill()).min()?;
        Some(next_multiple(time - millis(1), self.config.update_interval))
    }

    /// Counts the updates up to `now` for which no timer was set as looks.
    pub(super) fn note_skipped_updates(&mut self, now: Timestamp) {
        if self.watch.crowded_since.is_some() && !self.config.is_scripted {
            let next = next_multiple(now, self.config.update_interval);
            let last = self.next_look().map_or(next, |look| look.min(next)) - self.config.update_interval;
            self.watch.last_look = self.watch.last_look.max(last);
        }
    }

    /// The leaves that this update has to look at, or `None` unless preemption is on and the cluster is full enough.
    pub(super) fn leaves_to_look_at(&mut self, books: &Books) -> Option<Vec<QueueKey>> {
        let (is_crowded, now) = (self.is_crowded(books), books.now());
        let watch = &mut self.watch;
        watch.crowded_since = is_crowded.then(|| watch.crowded_since.unwrap_or(now));
        watch.crowded_since?;
        let rung = watch.alarms.iter().take_while(|(time, _)| *time <= now).map(|(_, leaf)| *leaf);
        watch.changed.extend(rung);
        let mut leaves = Vec::from_iter(std::mem::take(&mut watch.changed));
        arrange(&mut leaves, Clone::clone);
        Some(leaves)
    }

    fn is_crowded(&self, books: &Books) -> bool {
        let Some(preemption) = &self.config.preemption else { return false };
        let part = |index| books.usage().used.get(index) as f32 / books.capacity().get(index) as f32;
        let is_above = |index| part(index) > preemption.utilization;
        match self.config.is_standalone {
            true => (0..self.ranking.types).any(is_above),
            false => (0..2).any(is_above) && !(0..2).any(|index| part(index).is_nan()),
        }
    }
}
