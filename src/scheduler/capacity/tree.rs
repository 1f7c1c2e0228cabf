//! The queues, what each is entitled to, and the order in which a parent serves its children.

use std::cmp::Reverse;

use smallvec::{SmallVec, smallvec};

use super::{Capacity, QueueConfig, leaf::Leaf, math::Math, queue_config::Quota};
use crate::{
    records::{Resource, Text, Timestamp},
    scheduler::{Amounts, Books, MoveError, Partition, QueueKey, Transaction},
};

/// Where a queue comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Declared,
    /// Made under [`AutoCreate::weighted`](super::AutoCreate::weighted).
    Weighted,
    /// Made under [`AutoCreate::mapped`](super::AutoCreate::mapped).
    Mapped,
}

/// A queue's place in one partition.
#[derive(Clone, Debug, Default)]
pub(super) struct Share {
    /// The guarantee as a fraction of the partition.
    pub(super) fraction: f32,
    pub(super) ceiling_fraction: f32,
    pub(super) guarantee: Amounts,
    pub(super) ceiling: Amounts,
    pub(super) is_accessible: bool,
    /// Whether this mapped leaf found its parent's guarantee used up.
    pub(super) is_unfunded: bool,
    /// What its use is measured against, when siblings are compared.
    yardstick: Amounts,
    /// The parts of its sort key that do not depend on use.
    fixed_key: u128,
    /// Its key in its parent's `line`, while it is in that.
    key: Option<u128>,
    /// Its children that have something pending, in the order in which they are served.
    pub(super) line: Vec<(u128, QueueKey)>,
}

// A sort key, from the most significant part to the least. The lowest 32 bits break ties.
const INACCESSIBLE: u128 = 1 << 98;
const NO_GUARANTEE: u128 = 1 << 97;
const SATISFIED: u128 = 1 << 96;
const PRIORITY_SHIFT: u32 = 64;
const USE_SHIFT: u32 = 32;

#[derive(Debug)]
pub(super) struct Queue {
    pub(super) path: Text,
    /// With what it inherits.
    pub(super) settings: Box<QueueConfig>,
    pub(super) origin: Origin,
    pub(super) parent: Option<QueueKey>,
    pub(super) children: Vec<QueueKey>,
    pub(super) shares: SmallVec<[Share; 1]>,
    pub(super) leaf: Option<Box<Leaf>>,
    pub(super) is_stopped: bool,
    /// The attempts here and below that count towards `max_running`.
    pub(super) running: usize,
    pub(super) last_submission: Timestamp,
    /// Whether it was empty when idle queues were last looked for.
    pub(super) was_idle: bool,
}

/// What a queue uses, with its holds.
#[inline]
pub(super) fn used(books: &Books, queue: QueueKey, partition: Partition) -> Amounts {
    books.queue(queue).map_or(Amounts::ZERO, |queue| {
        let usage = queue.usage(partition);
        &usage.used + &usage.held
    })
}

#[inline]
pub(super) fn has_pending(books: &Books, queue: QueueKey, partition: Partition) -> bool {
    books.queue(queue).is_some_and(|queue| queue.usage(partition).pending != Amounts::ZERO)
}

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
pub(super) fn largest_container(settings: &QueueConfig, books: &Books) -> Amounts {
    let custom = books.types().custom().iter().map(|kind| kind.name.as_str());
    let names: Vec<&str> = [Resource::MEMORY, Resource::VCORES].into_iter().chain(custom).collect();
    let clusters = |at| books.maximum_allocation().map_or(Amounts::LIMIT, |maximum| maximum.get(at));
    Amounts::from_fn(names.len(), |at| settings.max_allocation.get(names[at]).copied().unwrap_or(clusters(at)))
}

impl Capacity {
    /// Makes a queue with no children, from settings that it has yet to inherit into.
    pub(super) fn add_queue(
        &mut self,
        parent: QueueKey,
        config: &QueueConfig,
        origin: Origin,
        txn: &mut Transaction<'_>,
    ) -> Result<QueueKey, MoveError> {
        let key = txn.add_queue(parent, &config.name)?;
        let settings = config.under(&self.queues[parent].settings);
        self.enter_queue(key, settings, config.is_leaf(), origin, txn.books());
        self.queues[parent].children.push(key);
        self.short_names.entry(config.name.clone()).or_default().push(key);
        Ok(key)
    }

    pub(super) fn enter_queue(
        &mut self,
        key: QueueKey,
        own: QueueConfig,
        is_leaf: bool,
        origin: Origin,
        books: &Books,
    ) {
        let in_books = books.queue(key).expect("a queue is in the books before it is entered");
        let (parent, partitions) = (in_books.parent(), books.partitions().len());
        let leaf = is_leaf.then(|| Box::new(Leaf::new(partitions, largest_container(&own, books))));
        let queue = Queue {
            path: in_books.path().clone(),
            is_stopped: own.stopped.unwrap_or_else(|| parent.is_some_and(|parent| self.queues[parent].is_stopped)),
            settings: Box::new(own),
            origin,
            parent,
            children: Vec::new(),
            shares: smallvec![Share::default(); partitions],
            leaf,
            running: 0,
            last_submission: books.now(),
            was_idle: false,
        };
        self.queues.insert(key, queue);
    }

    /// Removes a queue and all below it, none of which has applications.
    pub(super) fn remove_queue(&mut self, key: QueueKey, txn: &mut Transaction<'_>) {
        while let Some(&child) = self.queues[key].children.last() {
            self.remove_queue(child, txn);
        }
        txn.remove_queue(key).expect("the queue was checked to be empty");
        let queue = self.queues.remove(key).expect("the queue was indexed above");
        if let Some(parent) = queue.parent {
            self.queues[parent].children.retain(|child| *child != key);
        }
        let namesakes = self.short_names.entry(queue.settings.name.clone()).or_default();
        namesakes.retain(|other| *other != key);
        if namesakes.is_empty() {
            self.short_names.swap_remove(&queue.settings.name);
        }
    }

    /// The queue with this full name, or the only one with this as the last part of its name.
    pub(super) fn find(&self, name: &str, books: &Books) -> Option<QueueKey> {
        if name == "root" || name.starts_with("root.") {
            return books.find_queue(name).filter(|key| self.queues.get(*key).is_some_and(|queue| queue.path == name));
        }
        match self.short_names.get(name)?[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// A queue and those above it.
    pub(super) fn lineage(&self, key: QueueKey) -> impl Iterator<Item = (QueueKey, &Queue)> {
        std::iter::successors(Some(key), |key| self.queues[*key].parent).map(|key| (key, &self.queues[key]))
    }

    /// Follows a change of the nodes. With no applications the result depends on nothing but the last such change, so
    /// the work is put off.
    pub(super) fn follow_nodes(&mut self, books: &Books) {
        self.is_outdated = true;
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
                self.entitle_root(partition, books);
            }
            self.entitle_children(key, partition, books);
            self.line_up(key, partition, books);
        }
        let spare = math.min(&limit, &self.queues[key].shares[0].ceiling) - &used(books, key, Partition::DEFAULT);
        for child in self.queues[key].children.clone() {
            self.reassess(child, math.down(&(&spare + &used(books, child, Partition::DEFAULT))), books);
        }
    }

    fn entitle_root(&mut self, partition: Partition, books: &Books) {
        let (root, nodes) = (&mut self.queues[books.root()], books.partition(partition));
        let (quota, share) = (root.settings.quotas.get(nodes.label()), &mut root.shares[partition.index()]);
        (share.fraction, share.ceiling_fraction) = quota.map_or((0.0, 0.0), |quota| (1.0, quota.ceiling_fraction()));
        share.guarantee = quota.map_or(Amounts::ZERO, |_| nodes.capacity().clone());
        (share.ceiling, share.is_accessible) = (share.guarantee.clone(), true);
    }

    fn entitle_children(&mut self, key: QueueKey, partition: Partition, books: &Books) {
        let (math, at) = (Math::new(self.config.calculator, books), partition.index());
        let (label, nodes) = (books.partition(partition).label(), books.partition(partition).capacity());
        let parent = &self.queues[key];
        let (above, children) = (Share { line: Vec::new(), ..parent.shares[at].clone() }, parent.children.clone());
        let set_ceiling = parent.settings.quotas.get(label).and_then(Quota::most).map(|most| amounts_of(most, books));
        let top = set_ceiling.as_ref().unwrap_or(&above.ceiling);

        let (mut weights, mut promised) = (0.0, Amounts::ZERO);
        for child in children.iter().map(|child| &self.queues[*child]) {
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

        for child in children {
            let child = &mut self.queues[child];
            let (least, quota) = (least_of(child, partition, books), child.settings.quotas.get(label));
            let share = &mut child.shares[at];
            share.is_accessible = child.settings.may_use(label);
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
        }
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
        self.queues[key].shares[at].line.clear();
        for (rank, child) in children.into_iter().enumerate() {
            let queue = &mut self.queues[child];
            let priority = if by_priority { queue.settings.priority } else { 0 };
            let share = &mut queue.shares[at];
            share.key = None;
            share.fixed_key = if share.is_accessible { 0 } else { INACCESSIBLE }
                | if share.fraction == 0.0 { NO_GUARANTEE } else { 0 }
                | u128::from(i32::MAX.abs_diff(priority)) << PRIORITY_SHIFT
                | rank as u128;
            self.take_place(child, key, partition, books);
        }
    }

    /// Puts a queue, and each above it, in its place after a change of its use or demand.
    #[inline]
    pub(super) fn reorder(&mut self, mut key: QueueKey, books: &Books) {
        while let Some(parent) = self.queues[key].parent {
            for (partition, _) in books.partitions() {
                self.take_place(key, parent, partition, books);
            }
            key = parent;
        }
    }

    #[inline]
    fn take_place(&mut self, key: QueueKey, parent: QueueKey, partition: Partition, books: &Books) {
        let (nodes, share) = (books.partition(partition), &mut self.queues[key].shares[partition.index()]);
        let may_borrow = || !nodes.is_exclusive() && has_pending(books, key, Partition::DEFAULT);
        let new = (has_pending(books, key, partition) || may_borrow()).then(|| {
            let math = Math::new(self.config.calculator, books).of(nodes.capacity());
            let load = math.share(&used(books, key, partition), &share.yardstick);
            share.fixed_key | if load >= 1.0 { SATISFIED } else { 0 } | u128::from(load.to_bits()) << USE_SHIFT
        });
        let old = std::mem::replace(&mut share.key, new);
        if old == new {
            return;
        }
        let line = &mut self.queues[parent].shares[partition.index()].line;
        let place = |sought| line.partition_point(|(key, _)| *key < sought);
        match (old.map(place), new.map(|new| (new, place(new)))) {
            (Some(from), Some((new, to))) if to > from => {
                line.copy_within(from + 1..to, from);
                line[to - 1] = (new, key);
            }
            (Some(from), Some((new, to))) => {
                line.copy_within(to..from, to + 1);
                line[to] = (new, key);
            }
            (Some(from), None) => _ = line.remove(from),
            (None, Some((new, to))) => line.insert(to, (new, key)),
            (None, None) => {}
        }
    }
}

/// A queue's absolute guarantee as it is set, or nothing.
fn least_of(queue: &Queue, partition: Partition, books: &Books) -> Amounts {
    let quota = queue.settings.quotas.get(books.partition(partition).label());
    let least = quota.and_then(Quota::least).filter(|_| !queue.shares[partition.index()].is_unfunded);
    least.map_or(Amounts::ZERO, |least| amounts_of(least, books))
}
