use std::{collections::BTreeSet, hash::Hash};

use crate::{collections::Map, records::Timestamp};

/// Values by key, each with a deadline.
pub(super) struct Agenda<K, V> {
    entries: Map<K, (Timestamp, V)>,
    order: BTreeSet<(Timestamp, K)>,
}

impl<K: Copy + Ord + Hash, V> Agenda<K, V> {
    pub(super) fn new() -> Self {
        Self { entries: Map::default(), order: BTreeSet::new() }
    }

    /// Adds a value under a key that is not in use.
    pub(super) fn insert(&mut self, key: K, due: Timestamp, value: V) {
        self.entries.insert(key, (due, value));
        self.order.insert((due, key));
    }

    pub(super) fn remove(&mut self, key: K) -> Option<V> {
        let (due, value) = self.entries.swap_remove(&key)?;
        self.order.remove(&(due, key));
        Some(value)
    }

    /// The earliest deadline, and its key.
    pub(super) fn first(&self) -> Option<(Timestamp, K)> {
        self.order.first().copied()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

/// Whether `deadline` has come. Sums of times saturate at the end of time, so a deadline there never comes; otherwise
/// whatever repeats would then repeat for ever.
pub(super) fn is_due(deadline: Timestamp, now: Timestamp) -> bool {
    deadline <= now && deadline < Timestamp::MAX
}
