//! The live tasks, and which container each has.

use std::{hash::Hash, mem};

use super::demand::Ticket;
use crate::{
    collections::Map,
    records::{Container, ContainerId},
};

/// Where a live task stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskState {
    /// It waits for a container.
    Pending,
    /// It has a container, which has not been started.
    Granted,
    /// Its start is on the way to the node.
    Starting,
    /// The node has accepted its start, or its container was inherited.
    Running,
    /// It is over, and [`on_ended`](super::ApplicationMaster::on_ended) is about to say so.
    Ending,
}

/// What a task has.
#[allow(clippy::large_enum_variant, reason = "every task that runs needs the large variant")]
pub(super) enum Claim {
    Ticket(Ticket),
    Container(Container),
    Nothing,
}

pub(super) struct Entry {
    /// Orders tasks by when they became live.
    serial: u64,
    pub(super) state: TaskState,
    pub(super) claim: Claim,
}

impl Entry {
    pub(super) const fn container(&self) -> Option<&Container> {
        match &self.claim {
            Claim::Container(container) => Some(container),
            Claim::Ticket(_) | Claim::Nothing => None,
        }
    }
}

pub(super) struct Tasks<T> {
    entries: Map<T, Entry>,
    owners: Map<ContainerId, T>,
    serials: u64,
}

impl<T: Clone + Eq + Hash> Tasks<T> {
    pub(super) fn new() -> Self {
        Self { entries: Map::default(), owners: Map::default(), serials: 0 }
    }

    pub(super) fn get(&self, task: &T) -> Option<&Entry> {
        self.entries.get(task)
    }

    pub(super) fn get_mut(&mut self, task: &T) -> Option<&mut Entry> {
        self.entries.get_mut(task)
    }

    pub(super) fn owner(&self, container: ContainerId) -> Option<&T> {
        self.owners.get(&container)
    }

    /// Moves a task, live or not, to `state`. Returns what it had before.
    pub(super) fn set(&mut self, task: T, state: TaskState, claim: Claim) -> Claim {
        if let Claim::Container(container) = &claim {
            self.owners.insert(container.id, task.clone());
        }
        self.serials += 1;
        let entry = self.entries.entry(task).or_insert(Entry { serial: self.serials, state, claim: Claim::Nothing });
        entry.state = state;
        let before = mem::replace(&mut entry.claim, claim);
        if let Claim::Container(container) = &before {
            self.owners.swap_remove(&container.id);
        }
        before
    }

    /// Moves the owner of `container` on, if it is in the state `from`.
    pub(super) fn advance(&mut self, id: ContainerId, from: TaskState, to: TaskState) -> Option<(&T, &Container)> {
        let task = self.owners.get(&id)?;
        let entry = self.entries.get_mut(task).filter(|entry| entry.state == from)?;
        entry.state = to;
        Some((task, entry.container()?))
    }

    /// Forgets a task, and returns its container.
    pub(super) fn remove(&mut self, task: &T) -> Option<Container> {
        let Claim::Container(container) = self.entries.swap_remove(task)?.claim else { return None };
        self.owners.swap_remove(&container.id);
        Some(container)
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = (&T, &Entry)> {
        self.entries.iter()
    }

    pub(super) fn oldest_first(&self) -> impl Iterator<Item = (&T, TaskState)> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_unstable_by_key(|(_, entry)| entry.serial);
        entries.into_iter().map(|(task, entry)| (task, entry.state))
    }
}
