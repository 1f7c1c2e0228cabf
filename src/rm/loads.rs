//! How the nodes' queues stand, and the choice of a node for an opportunistic container.

use std::cmp::Reverse;

use siphasher::sip::SipHasher13;

use super::RmConfig;
use crate::{
    collections::{Lookup, Map},
    protocol::QueueLoad,
    records::{NodeId, Text, Timestamp},
    scheduler::{
        Amounts, Node, NodeKey,
        hash_order::{bucket, node_hash},
    },
};

/// A node's last report, and what has been granted there since.
#[derive(Debug)]
struct Load {
    key: NodeKey,
    rack: Text,
    waiting: u32,
    capacity: u32,
    total: Amounts,
    free: Amounts,
    /// Which heartbeat it was, counted over all nodes.
    heard: u64,
}

#[derive(Debug)]
pub(super) struct Loads {
    by_resources: bool,
    nodes: Map<NodeId, Load>,
    hosts: Lookup<Text, NodeId>,
    /// Each rack's nodes, in the order in which they are tried.
    racks: Lookup<Text, Vec<NodeId>>,
    /// The least loaded nodes at the last ranking.
    best: Vec<NodeId>,
    /// The interval in which that ranking was made.
    period: u64,
    /// The mean length of the queues then, and its standard deviation.
    lengths: (u64, u64),
    heartbeats: u64,
    dice: SipHasher13,
    throws: u64,
}

fn period(config: &RmConfig, now: Timestamp) -> u64 {
    (u128::from(now.as_millis()) / config.queue_ranking_interval.as_millis().max(1)) as u64
}

impl Loads {
    pub(super) fn new(config: &RmConfig, now: Timestamp) -> Self {
        let (nodes, hosts, racks, best, lengths, heartbeats, throws) = Default::default();
        let (by_resources, dice) = (config.ranks_by_resources, SipHasher13::new_with_keys(now.as_millis(), 0));
        Self { by_resources, nodes, hosts, racks, best, period: period(config, now), lengths, heartbeats, dice, throws }
    }

    /// Makes the ranking that has fallen due, if any. Since this comes before every change, it needs no timer.
    pub(super) fn at(&mut self, config: &RmConfig, now: Timestamp) -> &mut Self {
        if std::mem::replace(&mut self.period, period(config, now)) != self.period {
            self.rank(config.opportunistic_nodes);
        }
        self
    }

    fn rank(&mut self, used: usize) {
        let whole = self.nodes.values().fold(Amounts::ZERO, |sum, load| &sum + &load.total);
        let mut open: Vec<_> = self.nodes.iter().filter(|(_, load)| load.is_open(self.by_resources)).collect();
        open.sort_by_cached_key(|(_, load)| {
            let ratio = |kind| load.free.get(kind) as f32 / whole.get(kind) as f32;
            // The bits of a float that is not negative are in its order.
            let room = (ratio(0).min(ratio(1)).to_bits(), load.free.vcores(), load.free.memory());
            (load.waiting, Reverse(self.by_resources.then_some(room)), Reverse(load.heard))
        });
        let lengths = || open.iter().map(|(_, load)| u64::from(load.waiting));
        if let Some(mean) = lengths().sum::<u64>().checked_div(open.len() as u64) {
            let squares: f64 = lengths().map(|length| length.abs_diff(mean).pow(2) as f64).sum();
            self.lengths = (mean, f64::from(squares as f32 / open.len() as f32).sqrt().round() as u64);
        }
        self.best = open.into_iter().take(used).map(|(id, _)| id.clone()).collect();
    }

    /// How many opportunistic containers a node may keep waiting.
    pub(super) fn queue_limit(&self, config: &RmConfig) -> u32 {
        let usual = self.lengths.0 as f32 + config.queue_limit_deviations * self.lengths.1 as f32;
        (usual as u32).max(config.min_queue_limit).min(config.max_queue_limit)
    }

    pub(super) fn note(&mut self, id: &NodeId, key: NodeKey, node: &Node, queue: &QueueLoad) {
        self.heartbeats += 1;
        let allocated = Amounts::new(queue.allocated.memory_mb.max(0), queue.allocated.vcores.max(0));
        let (total, free) =
            (node.capacity().clone(), node.capacity().zip_with(&allocated, |all, used| (all - used).max(0)));
        // As in Hadoop, a queue keeps the capacity that it was first reported with.
        let capacity = self.nodes.get(id).map_or(queue.capacity, |known| known.capacity);
        let (rack, waiting, heard) = (node.rack().clone(), queue.waiting, self.heartbeats);
        if self.nodes.insert(id.clone(), Load { key, rack, waiting, capacity, total, free, heard }).is_none() {
            self.hosts.insert(id.host.clone(), id.clone());
            let rack = self.racks.entry(node.rack().clone()).or_default();
            rack.push(id.clone());
            let size = rack.len();
            rack.sort_by_cached_key(|id| bucket(node_hash(&id.host), size));
        }
    }

    pub(super) fn remove(&mut self, id: &NodeId) {
        let Some(load) = self.nodes.swap_remove(id) else { return };
        self.hosts.remove(&id.host);
        if let Some(rack) = self.racks.get_mut(&load.rack) {
            rack.retain(|other| other != id);
        }
    }

    /// How many nodes have a queue.
    pub(super) fn queues(&self) -> usize {
        self.nodes.values().filter(|load| load.capacity > 0).count()
    }

    /// Whether any node that `allows` could take a container of `size`.
    pub(super) fn has_place(&self, size: &Amounts, allows: impl Fn(&Text) -> bool) -> bool {
        self.nodes.iter().any(|(id, load)| allows(&id.host) && load.takes(size, self.by_resources))
    }

    /// Counts one more container on a node of the named host or rack, or else on one of the least loaded.
    pub(super) fn take(
        &mut self,
        place: Option<&Text>,
        size: &Amounts,
        allows: impl Fn(&Text) -> bool,
    ) -> Option<NodeKey> {
        let (candidates, start) = match place {
            Some(rack) if rack.starts_with('/') => (&self.racks.get(rack)?[..], 0),
            Some(host) => (std::slice::from_ref(self.hosts.get(host)?), 0),
            None => {
                let throw = self.dice.hash(&self.throws.to_le_bytes());
                (&self.best[..], throw.checked_rem(self.best.len() as u64)? as usize)
            }
        };
        let takes =
            |id: &&NodeId| allows(&id.host) && self.nodes.get(*id).is_some_and(|it| it.takes(size, self.by_resources));
        let chosen = candidates[start..].iter().chain(&candidates[..start]).find(takes)?;
        let load = &mut self.nodes[chosen];
        if self.by_resources && size.fits(&load.free) {
            load.free -= size
        } else {
            load.waiting += 1
        }
        self.throws += 1;
        Some(load.key)
    }
}

impl Load {
    /// Whether it is ranked at all. By length alone, a node without a queue is, though it takes nothing.
    fn is_open(&self, by_resources: bool) -> bool {
        self.waiting < self.capacity || (self.capacity == 0 && (!by_resources || self.waiting == 0))
    }

    fn takes(&self, size: &Amounts, by_resources: bool) -> bool {
        let can_wait = self.waiting < self.capacity;
        if by_resources { size.fits(&self.free) || (can_wait && size.fits(&self.total)) } else { can_wait }
    }
}
