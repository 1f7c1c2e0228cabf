//! Changing a container's size or execution type.
//!
//! What needs more room asks for it like any other container, under a key that [names](AskKey::update) the one to
//! change. The policy grants that *room* as a container of its own, which is then merged into the other.

use super::{
    Amounts, AppKey, AskKey, AskUpdate, BooksError, Change, ContainerKey, Entry, NodeKey, Partition, Scheduler,
    entities::Column,
};
use crate::records::{ContainerId, ExecutionType, Place, UpdateKind};

/// Which updates of containers a host carries out under a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Updates {
    /// All four kinds.
    All,
    /// Promotion and demotion. As under Hadoop's Fair scheduler, a change of size is accepted and never answered, and
    /// the room for a growth stays taken until the attempt ends.
    ExecutionType,
    /// None. They are accepted and never answered.
    None,
}

/// A container that has just been changed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Updated {
    /// Its key.
    pub key: ContainerKey,
    /// Its application.
    pub app: AppKey,
    /// How it has changed.
    pub kind: UpdateKind,
    /// Its node's partition.
    pub partition: Partition,
    /// The size that it had.
    pub was: Amounts,
    /// The key, now stale, and the size of the room that has been merged into it.
    pub room: Option<(ContainerKey, Amounts)>,
    /// By how much the application's guaranteed use has fallen.
    pub released: Amounts,
}

impl Scheduler {
    /// Asks for `room` beside a live container, in place of any earlier such ask. With `None` it withdraws that.
    pub fn ask_for_room(&mut self, container: ContainerKey, room: Option<Amounts>) -> Result<(), BooksError> {
        let container = self.books.container(container).filter(|found| found.is_live).ok_or(BooksError::Stale)?;
        let key = AskKey { update: Some(container.id), ..AskKey::new(container.priority, container.request_id) };
        let (app, node, partition) = (container.app, &self.books.nodes[container.node], container.asked_partition);
        if room.is_none() && self.books.apps[app].demand.get(key).is_none() {
            return Ok(());
        }
        let entry = Entry { count: room.is_some().into(), size: room.unwrap_or_default(), relax: false };
        let places = [Place::Named(node.host.clone()), Place::Named(node.rack.clone()), Place::Any];
        self.ask(app, &places.map(|place| AskUpdate { key, place, entry: entry.clone(), partition }))
    }

    /// Merges `room` into the container that it was granted for. A guaranteed one grows by it, and an opportunistic one
    /// becomes guaranteed.
    pub fn merge(&mut self, key: ContainerKey, room: ContainerKey) -> Result<(), BooksError> {
        let live = |key| self.books.container(key).filter(|found| found.is_live).ok_or(BooksError::Stale);
        let (container, spare) = (live(key)?, live(room)?);
        if key == room || spare.taken.is_none() || (container.app, container.node) != (spare.app, spare.node) {
            return Err(BooksError::Stale);
        }
        let (kind, size) = match container.execution_type {
            ExecutionType::Guaranteed => (UpdateKind::Grow, &container.size + &spare.size),
            ExecutionType::Opportunistic => (UpdateKind::Promote, container.size.clone()),
        };
        let is_covered = kind == UpdateKind::Grow || size.fits(&spare.size);
        if !(is_covered && spare.execution_type == ExecutionType::Guaranteed && self.is_countable(&size)) {
            return Err(BooksError::OutOfRange);
        }
        self.books.containers[room].is_started = false;
        let room = self.books.end_container(room).map(|ended| (room, ended.size));
        self.change(key, kind, size, room);
        Ok(())
    }

    /// Lowers a live container's size.
    pub fn shrink(&mut self, key: ContainerKey, size: Amounts) -> Result<(), BooksError> {
        let container = self.books.container(key).filter(|found| found.is_live).ok_or(BooksError::Stale)?;
        if !(self.is_countable(&size) && size.fits(&container.size)) {
            return Err(BooksError::OutOfRange);
        }
        self.change(key, UpdateKind::Shrink, size, None);
        Ok(())
    }

    /// Makes a live container opportunistic.
    pub fn demote(&mut self, key: ContainerKey) -> Result<(), BooksError> {
        let size = self.books.container(key).filter(|found| found.is_live).ok_or(BooksError::Stale)?.size.clone();
        if !(&self.books.usage.opportunistic + &size).within(Amounts::TOTAL_LIMIT) {
            return Err(BooksError::OutOfRange);
        }
        self.change(key, UpdateKind::Demote, size, None);
        Ok(())
    }

    fn change(&mut self, key: ContainerKey, kind: UpdateKind, size: Amounts, room: Option<(ContainerKey, Amounts)>) {
        let container = &mut self.books.containers[key];
        let before = (container.execution_type, std::mem::replace(&mut container.size, size.clone()));
        container.version = container.version.saturating_add(1);
        container.execution_type = match kind {
            UpdateKind::Promote => ExecutionType::Guaranteed,
            UpdateKind::Demote => ExecutionType::Opportunistic,
            UpdateKind::Grow | UpdateKind::Shrink => container.execution_type,
        };
        let (app, node, after) = (container.app, container.node, (container.execution_type, size));
        let (partition, mut freed) = (self.books.nodes[node].partition, Amounts::ZERO);
        for ((execution_type, size), sign) in [(&before, -1), (&after, 1)] {
            self.books.charge(app, partition, Column::of(*execution_type), size, sign);
            if *execution_type == ExecutionType::Guaranteed {
                freed.add_times(size, -sign);
            }
        }
        self.books.nodes[node].free += &freed;
        let released = room.as_ref().map_or(freed.clone(), |(_, size)| size + &freed);
        self.tell(Change::Updated(&Updated { key, app, kind, partition, was: before.1, room, released }));
    }

    /// Gives up a node's hold, if it is for the room of this container.
    pub(crate) fn drop_hold_for(&mut self, node: NodeKey, container: ContainerId) {
        if self.books.node(node).and_then(|node| node.hold()).is_some_and(|hold| hold.key.update == Some(container)) {
            self.drop_hold(node);
        }
    }
}
