//! What each queue is entitled to, and the keys by which a parent serves its children.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::{
    Capacity, CapacityQueue,
    ladder::{Ladder, OUT},
    math::{Math, is_some},
    queue_config::Quota,
    tree::{Origin, Queue, usage, used},
    user_limit::least_limit,
};
use crate::{
    collections::arrange,
    records::Resource,
    scheduler::{self, Amounts, Books, Partition, QueueKey},
};

/// A queue's place in one partition.
#[derive(Debug, Default)]
pub(super) struct Share {
    /// The guarantee as a fraction of the partition.
    pub(super) fraction: f32,
    pub(super) ceiling_fraction: f32,
    pub(super) guarantee: Amounts,
    pub(super) ceiling: Amounts,
    pub(super) is_accessible: bool,
    /// Whether this mapped leaf found its parent's guarantee used up.
    pub(super) is_unfunded: bool,
    /// What is earmarked for it on nodes.
    pub(super) earmarked: Amounts,
    /// A leaf's limit for a user of weight 1 is never below this much memory, if only that counts.
    pub(super) assured: i64,
    /// What its use is measured against, when siblings are compared.
    yardstick: Amounts,
    /// The parts of its sort key that do not depend on use.
    fixed_key: u64,
    /// Its place among its siblings, which breaks ties.
    rung: usize,
    /// Its children that have something pending.
    pub(super) ladder: Ladder,
}

// A sort key, from the most significant part to the least. The lowest 32 bits are those of its load.
const INACCESSIBLE: u64 = 1 << 62;
const NO_GUARANTEE: u64 = 1 << 61;
const SATISFIED: u64 = 1 << 60;
/// Above this is how many siblings have a higher priority.
const PRIORITY_SHIFT: u32 = 32;

/// The types of `resource` that the cluster counts, each within the books' range.
pub(super) fn amounts_of(resource: &Resource, books: &Books) -> Amounts {
    let types = books.types().custom();
    let custom = |at: usize| {
        let given = resource.custom().iter().find(|given| given.name == types[at].name);
        given.map_or(0, |given| given.in_unit(types[at].unit).unwrap_or(i64::MAX))
    };
    let amount = |at| [resource.memory_mb, resource.vcores].get(at).copied().unwrap_or_else(|| custom(at - 2));
    Amounts::from_fn(types.len() + 2, |at| amount(at).clamp(0, Amounts::LIMIT))
}

/// A queue's largest container as it is set, whatever the nodes are.
pub(super) fn largest_container(settings: &CapacityQueue, books: &Books) -> Amounts {
    let custom = books.types().custom().iter().map(|kind| kind.name.as_str());
    let names: Vec<&str> = [Resource::MEMORY, Resource::VCORES].into_iter().chain(custom).collect();
    let clusters = |at| books.maximum_allocation().map_or(Amounts::LIMIT, |maximum| maximum.get(at));
    Amounts::from_fn(names.len(), |at| settings.max_allocation.get(names[at]).copied().unwrap_or(clusters(at)))
}

impl Capacity {
    /// Follows a change of the nodes. With no applications the result depends on nothing but the last such change, so
    /// the work is put off.
    pub(super) fn follow_nodes(&mut self, books: &Books) {
        self.is_outdated = true;
        self.losses.clear();
        if !self.apps.is_empty() {
            self.catch_up(books);
        }
    }

    pub(super) fn catch_up(&mut self, books: &Books) {
        if std::mem::take(&mut self.is_outdated) {
            // Hadoop hears of a node twice, and the second pass can activate what the first could not.
            for _ in 0..2 {
                self.reassess(books.root(), books.capacity().clone(), books);
            }
        }
    }

    /// Works out what everything below `key` is entitled to, and lets each leaf act on that.
    pub(super) fn reassess(&mut self, key: QueueKey, limit: Amounts, books: &Books) {
        let math = Math::new(self.config.calculator, books);
        if self.queues[key].leaf.is_some() {
            return self.reassess_leaf(key, &limit, books);
        }
        for (partition, _) in books.partitions() {
            if key == books.root() {
                self.queues[key].shares[partition.index()] = self.root_share(partition, books);
            }
            let shares = self.shares_below(key, &self.queues[key].shares[partition.index()], partition, books);
            for (child, share) in shares {
                self.queues[child].shares[partition.index()] = share;
            }
            self.line_up(key, partition, books);
        }
        let spare = math.min(&limit, &self.queues[key].shares[0].ceiling) - &used(books, key, Partition::DEFAULT);
        for child in self.queues[key].children.clone() {
            self.reassess(child, math.down(&(&spare + &used(books, child, Partition::DEFAULT))), books);
        }
    }

    /// A queue's guarantee and ceiling in all partitions together, with the nodes as they are now.
    pub(super) fn total_share(&self, key: QueueKey, books: &Books) -> scheduler::Share {
        let mut total = scheduler::Share { guarantee: Amounts::ZERO, maximum: Amounts::ZERO };
        // The leaves of a reservable queue have no part in labels.
        let counts =
            |partition: &Partition| *partition == Partition::DEFAULT || self.queues[key].settings.reservable.is_none();
        for partition in books.partitions().map(|(partition, _)| partition).filter(counts) {
            let fresh = self.is_outdated.then(|| self.fresh_share(key, partition, books));
            let share = fresh.as_ref().unwrap_or(&self.queues[key].shares[partition.index()]);
            total.guarantee += &share.guarantee;
            total.maximum += &share.ceiling;
        }
        total
    }

    fn fresh_share(&self, key: QueueKey, partition: Partition, books: &Books) -> Share {
        let Some(parent) = self.queues[key].parent else { return self.root_share(partition, books) };
        let siblings = self.shares_below(parent, &self.fresh_share(parent, partition, books), partition, books);
        siblings.into_iter().find(|(child, _)| *child == key).map(|(_, share)| share).unwrap_or_default()
    }

    fn root_share(&self, partition: Partition, books: &Books) -> Share {
        let nodes = books.partition(partition);
        let quota = self.queues[books.root()].settings.quotas.get(nodes.label());
        let (fraction, ceiling_fraction) = quota.map_or((0.0, 0.0), |quota| (1.0, quota.ceiling_fraction()));
        let guarantee = quota.map_or(Amounts::ZERO, |_| nodes.capacity().clone());
        let (ceiling, earmarked) =
            (guarantee.clone(), self.queues[books.root()].shares[partition.index()].earmarked.clone());
        Share { earmarked, fraction, ceiling_fraction, guarantee, ceiling, is_accessible: true, ..Share::default() }
    }

    /// The shares of the children of `key`, if that has the share `above`. They have yet to be lined up.
    fn shares_below(
        &self,
        key: QueueKey,
        above: &Share,
        partition: Partition,
        books: &Books,
    ) -> Vec<(QueueKey, Share)> {
        let (math, at) = (Math::new(self.config.calculator, books), partition.index());
        let (label, nodes) = (books.partition(partition).label(), books.partition(partition).capacity());
        let parent = &self.queues[key];

        let set_ceiling = parent.settings.quotas.get(label).and_then(Quota::most).map(|most| amounts_of(most, books));
        let top = set_ceiling.as_ref().unwrap_or(&above.ceiling);

        let (mut weights, mut promised) = (0.0, Amounts::ZERO);
        for child in parent.children.iter().map(|child| &self.queues[*child]) {
            let quota = child.settings.quotas.get(label);
            weights += quota.map_or(f32::from(child.origin == Origin::Weighted), |quota| quota.weight().unwrap_or(0.0));
            promised += &least_of(child, partition, books);
        }
        let is_short = math.less(&above.guarantee, &promised) && (key != books.root() || *nodes != Amounts::ZERO);
        let cut = |at: usize, amount: i64| match promised.get(at) {
            sum if is_short && sum != 0 => (amount as f32 * (above.guarantee.get(at) as f32 / sum as f32)) as i64,
            _ => amount,
        };
        let part = |own: &Amounts, parents: &Amounts| {
            Some(math.share(own, parents)).filter(|part| part.is_finite()).unwrap_or(0.0)
        };

        let share_of = |child: &Queue| {
            let (least, quota) = (least_of(child, partition, books), child.settings.quotas.get(label));
            let (is_accessible, is_unfunded) = (child.settings.may_use(label), child.shares[at].is_unfunded);
            let earmarked = child.shares[at].earmarked.clone();
            let mut share = Share { is_accessible, is_unfunded, earmarked, ..Share::default() };
            if let Some(quota) = quota.filter(|quota| quota.is_absolute()) {
                share.guarantee = Amounts::from_fn(math.types, |at| cut(at, least.get(at)));
                let most = quota.most().map(|most| amounts_of(most, books));
                share.ceiling = most.as_ref().map_or(top, |most| math.of(nodes).min(most, top)).clone();
                share.fraction = part(&share.guarantee, &above.guarantee) * above.fraction;
                share.ceiling_fraction = part(&share.ceiling, &above.ceiling) * above.ceiling_fraction;
            } else {
                let funded = quota.filter(|_| !share.is_unfunded);
                share.fraction = funded.map_or(0.0, |quota| quota.fraction(weights) * above.fraction);
                share.ceiling_fraction = quota.map_or(0.0, |quota| quota.ceiling_fraction() * above.ceiling_fraction);
                share.guarantee = math.times(nodes, share.fraction);
                share.ceiling = math.times(nodes, share.ceiling_fraction);
            }
            let own = math.of(nodes).max(&share.guarantee, math.minimum);
            share.yardstick = if share.fraction == 0.0 { nodes } else { own }.clone();
            share.assured = least_limit(&child.settings, &share, math);
            share
        };
        parent.children.iter().map(|child| (*child, share_of(&self.queues[*child]))).collect()
    }

    /// Sorts a parent's children from scratch.
    fn line_up(&mut self, key: QueueKey, partition: Partition, books: &Books) {
        let (math, at) = (Math::new(self.config.calculator, books), partition.index());
        let by_priority = self.queues[key].settings.children_by_priority == Some(true);
        let mut children = self.queues[key].children.clone();
        children.sort_by_cached_key(|child| {
            let child = &self.queues[*child];
            let least = least_of(child, partition, books);
            let fraction = if least == Amounts::ZERO { child.shares[at].fraction.to_bits() } else { 0 };
            Reverse(((0..math.types).map(|at| least.get(at)).collect::<SmallVec<[i64; 4]>>(), fraction))
        });
        self.queues[key].shares[at].ladder = Ladder::new(children.clone());
        let priority = |queue: &Queue| Reverse(if by_priority { queue.settings.priority } else { 0 });
        let mut priorities: Vec<_> = children.iter().map(|child| priority(&self.queues[*child])).collect();
        arrange(&mut priorities, Clone::clone);
        for (rung, child) in children.into_iter().enumerate() {
            let higher = priorities.partition_point(|other| *other < priority(&self.queues[child]));
            let share = &mut self.queues[child].shares[at];
            share.rung = rung;
            share.fixed_key = if share.is_accessible { 0 } else { INACCESSIBLE }
                | if share.fraction == 0.0 { NO_GUARANTEE } else { 0 }
                | (higher as u64) << PRIORITY_SHIFT;
            let place = share.key(child, partition, math, books);
            self.queues[key].shares[at].ladder.set(rung, place);
        }
    }

    /// Puts a queue, and each above it, in its place after a change of its use or demand.
    #[inline(always)]
    pub(super) fn reorder<const PLAIN: bool>(&mut self, leaf: QueueKey, books: &Books) {
        self.reorder_in::<PLAIN>(leaf, Partition::DEFAULT, books);
        if !PLAIN && books.partitions().len() > 1 {
            self.reorder_labelled(leaf, books);
        }
    }

    #[inline(never)]
    fn reorder_labelled(&mut self, leaf: QueueKey, books: &Books) {
        books.partitions().skip(1).for_each(|(partition, _)| self.reorder_in::<false>(leaf, partition, books));
    }

    #[inline(always)]
    fn reorder_in<const PLAIN: bool>(&mut self, leaf: QueueKey, partition: Partition, books: &Books) {
        let math = Math::<PLAIN>::compiled(self.config.calculator, books);
        let (mut key, mut queue) = (leaf, &mut self.queues[leaf]);
        while let Some(parent) = queue.parent {
            let share = &queue.shares[partition.index()];
            let (rung, place) = (share.rung, share.key(key, partition, math, books));
            (key, queue) = (parent, &mut self.queues[parent]);
            queue.shares[partition.index()].ladder.set(rung, place);
        }
    }
}

impl Share {
    /// The key of `queue`, whose share of `partition` this is, on its parent's ladder.
    #[inline(always)]
    fn key<const PLAIN: bool>(&self, queue: QueueKey, partition: Partition, math: Math<PLAIN>, books: &Books) -> u64 {
        let (own, is_shared) = (usage(books, queue, partition), !PLAIN && !books.partition(partition).is_exclusive());
        let may_borrow = || is_shared && is_some(&usage(books, queue, Partition::DEFAULT).pending);
        if !is_some(&own.pending) && !may_borrow() {
            return OUT;
        }
        let load = math.within(partition, books).share(&math.taken(own), &self.yardstick);
        self.fixed_key | if load >= 1.0 { SATISFIED } else { 0 } | u64::from(load.to_bits())
    }
}

/// A queue's absolute guarantee as it is set, or nothing.
fn least_of(queue: &Queue, partition: Partition, books: &Books) -> Amounts {
    let quota = queue.settings.quotas.get(books.partition(partition).label());
    let least = quota.and_then(Quota::least).filter(|_| !queue.shares[partition.index()].is_unfunded);
    least.map_or(Amounts::ZERO, |least| amounts_of(least, books))
}
