//! Where the books keep containers, by key and by id.

use std::{hash::BuildHasher, ops};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use slotmap::{Key, SecondaryMap, SlotMap};

use super::{Allocation, ContainerKey};
use crate::{collections::fetch, records::ContainerId};

/// How many consecutive ids share an entry of the index.
const RUN: usize = 8;

#[derive(Debug, Default)]
pub(super) struct Containers {
    slots: SlotMap<ContainerKey, Allocation>,
    /// Containers with consecutive ids tend to come and go together, so their keys are kept side by side.
    by_id: HashTable<Run>,
    /// Apart from the containers, because each end moves two others in their lists, which are then not touched.
    pub(super) ranks: SecondaryMap<ContainerKey, Ranks>,
}

/// A container's places in its node's list and, while it is live, its application's.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ranks {
    pub(super) app: u32,
    pub(super) node: u32,
}

#[derive(Debug)]
struct Run {
    first: ContainerId,
    keys: [ContainerKey; RUN],
}

/// The first id of the run that `id` is in, and its place there.
#[inline]
fn place(id: ContainerId) -> (ContainerId, usize) {
    let offset = id.number() % RUN as u64;
    (id.attempt().container(id.number() - offset), offset as usize)
}

#[inline]
fn hash(first: ContainerId) -> u64 {
    FxBuildHasher.hash_one(first)
}

impl Containers {
    #[inline]
    pub(super) fn get(&self, key: ContainerKey) -> Option<&Allocation> {
        self.slots.get(key)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, key: ContainerKey) -> Option<&mut Allocation> {
        self.slots.get_mut(key)
    }

    #[inline]
    pub(super) fn find(&self, id: ContainerId) -> Option<ContainerKey> {
        let (first, offset) = place(id);
        Some(self.by_id.find(hash(first), |run| run.first == first)?.keys[offset]).filter(|key| !key.is_null())
    }

    /// Starts to load what finding or adding `id` reads.
    #[inline]
    pub(super) fn fetch_run(&self, id: ContainerId) {
        if let Some(run) = self.by_id.iter_hash(hash(place(id).0)).next() {
            fetch(run, size_of::<Run>());
        }
    }

    /// Starts to load a container's record.
    #[inline]
    pub(super) fn fetch(&self, key: ContainerKey) {
        self.slots.get(key).into_iter().for_each(|container| fetch(container, size_of::<Allocation>()));
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = (ContainerKey, &Allocation)> {
        self.slots.iter()
    }

    /// Adds a container whose id is not here yet.
    #[inline]
    pub(super) fn insert(&mut self, container: Allocation, ranks: Ranks) -> ContainerKey {
        let ((first, offset), key) = (place(container.id), self.slots.insert(container));
        let run = self.by_id.entry(hash(first), |run| run.first == first, |run| hash(run.first));
        run.or_insert_with(|| Run { first, keys: Default::default() }).get_mut().keys[offset] = key;
        self.ranks.insert(key, ranks);
        key
    }

    #[inline]
    pub(super) fn remove(&mut self, key: ContainerKey) {
        let (first, offset) = place(self.slots[key].id);
        if let Ok(mut run) = self.by_id.find_entry(hash(first), |run| run.first == first) {
            run.get_mut().keys[offset] = ContainerKey::null();
            if run.get().keys.iter().all(Key::is_null) {
                run.remove();
            }
        }
        self.slots.remove(key);
    }
}

impl ops::Index<ContainerKey> for Containers {
    type Output = Allocation;

    #[inline]
    fn index(&self, key: ContainerKey) -> &Allocation {
        &self.slots[key]
    }
}

impl ops::IndexMut<ContainerKey> for Containers {
    #[inline]
    fn index_mut(&mut self, key: ContainerKey) -> &mut Allocation {
        &mut self.slots[key]
    }
}
