//! Which containers run and which wait, on a node that queues them.
//!
//! The RM overbooks such a node with opportunistic containers. So each container waits until there is room for it,
//! guaranteed ones go first, and opportunistic ones are stopped to make room for those.

use super::{NodeManager, containers::Reason};
use crate::{
    collections::{Map, Set},
    protocol::QueueLoad,
    records::{Container, ContainerId, ExecutionType, Resource},
};

/// Memory and cores. A node's queue counts nothing else.
#[derive(Clone, Copy, Debug, Default)]
struct Room([i128; 2]);

impl Room {
    fn of(size: &Resource) -> Self {
        Self([size.memory_mb.into(), size.vcores.into()])
    }

    fn add(&mut self, other: Self, sign: i128) {
        self.0 = [0, 1].map(|kind| self.0[kind] + sign * other.0[kind]);
    }

    fn fits(self, room: Self) -> bool {
        self.0.iter().zip(room.0).all(|(own, room)| *own <= room)
    }
}

/// Each list is oldest first.
#[derive(Debug)]
pub(super) struct Queue {
    capacity: u32,
    /// What the running containers leave. It is negative while those that have grown overlap others.
    free: Room,
    running: Map<ContainerId, (Room, ExecutionType)>,
    guaranteed: Map<ContainerId, Room>,
    opportunistic: Map<ContainerId, Room>,
    /// Running containers that are being stopped to make room.
    evicted: Set<ContainerId>,
}

impl Queue {
    /// `None` for a node that starts guaranteed containers at once, and no others.
    pub(super) fn new(capacity: u32, node: &Resource) -> Option<Box<Self>> {
        let (running, guaranteed, opportunistic, evicted) = Default::default();
        (capacity > 0)
            .then(|| Box::new(Self { capacity, free: Room::of(node), running, guaranteed, opportunistic, evicted }))
    }

    fn line(&mut self, kind: ExecutionType) -> &mut Map<ContainerId, Room> {
        match kind {
            ExecutionType::Guaranteed => &mut self.guaranteed,
            ExecutionType::Opportunistic => &mut self.opportunistic,
        }
    }

    /// Gives the first in line its room, if there is enough. Nobody overtakes it.
    fn admit_next(&mut self) -> Option<ContainerId> {
        let kind = if self.guaranteed.is_empty() { ExecutionType::Opportunistic } else { ExecutionType::Guaranteed };
        let free = self.free;
        self.line(kind).first().filter(|(_, size)| size.fits(free))?;
        let (id, size) = self.line(kind).shift_remove_index(0)?;
        self.free.add(size, -1);
        self.running.insert(id, (size, kind));
        Some(id)
    }

    fn remove(&mut self, id: ContainerId) {
        self.evicted.swap_remove(&id);
        match self.running.shift_remove(&id) {
            Some((size, _)) => self.free.add(size, 1),
            None => _ = self.opportunistic.shift_remove(&id).or_else(|| self.guaranteed.shift_remove(&id)),
        }
    }

    /// Chooses opportunistic containers, newest first, until the guaranteed ones that wait would all fit.
    fn choose_victims(&mut self) -> Vec<ContainerId> {
        let (mut needed, mut free, mut victims) = (Room::default(), self.free, Vec::new());
        self.guaranteed.values().for_each(|size| needed.add(*size, 1));
        self.evicted.iter().for_each(|id| free.add(self.running[id].0, 1));
        for (id, (size, kind)) in self.running.iter().rev() {
            if self.guaranteed.is_empty() || needed.fits(free) {
                break;
            }
            if *kind == ExecutionType::Opportunistic && self.evicted.insert(*id) {
                free.add(*size, 1);
                victims.push(*id);
            }
        }
        victims
    }
}

impl NodeManager {
    /// Launches a container that is ready, or has it wait, or turns it away.
    pub(super) fn schedule(&mut self, id: ContainerId) {
        let grant = &self.containers[&id].grant;
        let (kind, size) = (grant.execution_type, Room::of(&grant.resource));
        match (&mut self.queue, kind) {
            (None, ExecutionType::Guaranteed) => self.launch(id),

            (Some(queue), _)
                if kind == ExecutionType::Guaranteed || queue.opportunistic.len() < queue.capacity as usize =>
            {
                queue.line(kind).insert(id, size);
            }
            _ => self.stop(id, Reason::QueueFull),
        }
        self.serve_queue();
    }

    /// Launches what now has room, and makes room for guaranteed containers that have none.
    pub(super) fn serve_queue(&mut self) {
        // What a node stops in order to leave, or to register again, makes room for nobody.
        if self.queue.is_none() || self.is_emptying() {
            return;
        }
        while let Some(id) = self.queue.as_mut().and_then(|queue| queue.admit_next()) {
            self.link.has_news = true;
            self.launch(id);
        }
        for id in self.queue.as_mut().map(|queue| queue.choose_victims()).unwrap_or_default() {
            self.stop(id, Reason::Evicted);
        }
    }

    /// Frees the room or the place in line of a container that has ended.
    pub(super) fn leave_queue(&mut self, id: ContainerId) {
        if let Some(queue) = &mut self.queue {
            queue.remove(id);
        }
    }

    /// Follows a change of a container's size or execution type.
    pub(super) fn requeue(&mut self, grant: &Container) {
        let Some(queue) = &mut self.queue else { return };
        let (id, kind, size) = (grant.id, grant.execution_type, Room::of(&grant.resource));
        if let Some(running) = queue.running.get_mut(&id) {
            queue.free.add(std::mem::replace(running, (size, kind)).0, 1);
            queue.free.add(size, -1);
        } else if let Some(waiting) = queue.line(kind).get_mut(&id) {
            *waiting = size;
        } else if queue.opportunistic.shift_remove(&id).or_else(|| queue.guaranteed.shift_remove(&id)).is_some() {
            queue.line(kind).insert(id, size);
        }
    }

    /// Stops the opportunistic containers that wait beyond the RM's limit.
    pub(super) fn shed_queue(&mut self, limit: u32) {
        let waiting = self.queue.iter().flat_map(|queue| queue.opportunistic.keys());
        for id in waiting.skip(limit as usize).copied().collect::<Vec<_>>() {
            self.stop(id, Reason::Shed);
        }
    }

    pub(super) fn queue_load(&self) -> Option<QueueLoad> {
        let queue = self.queue.as_ref()?;
        let live = self.containers.values().filter(|tenant| !tenant.is_done()).map(|tenant| &tenant.grant.resource);
        let allocated = live.fold(Resource::ZERO, |sum, size| {
            Resource::new(sum.memory_mb.saturating_add(size.memory_mb), sum.vcores.saturating_add(size.vcores))
        });
        let waiting = (queue.guaranteed.len() + queue.opportunistic.len()).try_into().unwrap_or(u32::MAX);
        Some(QueueLoad { waiting, capacity: queue.capacity, allocated })
    }
}
