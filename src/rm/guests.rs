//! The applications that a node has reported, and has not been told to clean up.

use hashbrown::hash_map::Entry;

use crate::{collections::Lookup, records::ApplicationId};

/// A set with one bit for each id, since the applications that run together have numbers close together.
#[derive(Debug, Default)]
pub(super) struct Guests(Lookup<ApplicationId, u64>);

/// The first of the 64 ids that share a word with `id`, and its bit there.
#[inline]
fn place(id: ApplicationId) -> (ApplicationId, u64) {
    (ApplicationId::new(id.cluster_timestamp(), id.number() & !63), 1 << (id.number() % 64))
}

impl Guests {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn contains(&self, id: ApplicationId) -> bool {
        let (first, bit) = place(id);
        self.0.get(&first).is_some_and(|word| word & bit != 0)
    }

    /// Returns whether it is new.
    #[inline]
    pub(super) fn insert(&mut self, id: ApplicationId) -> bool {
        let (first, bit) = place(id);
        let word = self.0.entry(first).or_default();
        std::mem::replace(word, *word | bit) & bit == 0
    }

    pub(super) fn remove(&mut self, id: ApplicationId) {
        let (first, bit) = place(id);
        if let Entry::Occupied(mut word) = self.0.entry(first) {
            *word.get_mut() &= !bit;
            if *word.get() == 0 {
                word.remove();
            }
        }
    }
}
