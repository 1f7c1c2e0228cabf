use std::collections::BTreeSet;

use crate::records::{ContainerId, Timestamp};

/// Container ids, each remembered up to and including a moment of its own.
#[derive(Debug, Default)]
pub(super) struct Recent {
    ids: BTreeSet<ContainerId>,
    by_deadline: BTreeSet<(Timestamp, ContainerId)>,
}

impl Recent {
    pub(super) fn insert(&mut self, id: ContainerId, until: Timestamp) {
        self.ids.insert(id);
        self.by_deadline.insert((until, id));
    }

    pub(super) fn contains(&self, id: ContainerId) -> bool {
        self.ids.contains(&id)
    }

    pub(super) fn expire(&mut self, now: Timestamp) {
        while let Some(&(_, id)) = self.by_deadline.first().filter(|&&(until, _)| until < now) {
            self.by_deadline.pop_first();
            self.ids.remove(&id);
        }
    }
}
