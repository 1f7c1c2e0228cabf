//! Taking on a configuration, at the start or while running.

use super::{
    Calculator, Capacity, CapacityConfig, CapacityError, CapacityQueue, Problem,
    check::form_of,
    hash_order::{bucket, text_hash},
    shares::largest_container,
    tree::Origin,
};
use crate::{
    collections::{Map, Set},
    records::Text,
    scheduler::{Books, QueueKey, Transaction},
};

/// A queue's children by their names.
type Listed<'a> = Map<&'a Text, &'a CapacityQueue>;

fn listed(config: &CapacityQueue) -> Listed<'_> {
    config.children.iter().map(|child| (&child.name, child)).collect()
}

impl Capacity {
    pub(super) fn plant(&mut self, txn: &mut Transaction<'_>) {
        let (root, config) = (txn.books().root(), self.config.root.clone());
        self.is_alone = txn.books().is_alone();
        self.is_plain = self.config.calculator == Calculator::Memory && txn.books().partitions().len() == 1;
        self.stalled_at = vec![None; txn.books().partitions().len()];
        self.enter_queue(root, config.as_root(), false, Origin::Declared, txn.books());
        self.grow(root, &config, txn);
        self.is_outdated = true;
    }

    fn grow(&mut self, key: QueueKey, config: &CapacityQueue, txn: &mut Transaction<'_>) {
        for child in &config.children {
            self.declare(key, child, txn);
        }
    }

    fn declare(&mut self, parent: QueueKey, config: &CapacityQueue, txn: &mut Transaction<'_>) {
        let key = self.add_queue(parent, config, Origin::Declared, txn).expect("the names were checked");
        self.grow(key, config, txn);
    }

    pub(super) fn reconfigure(
        &mut self,
        config: CapacityConfig,
        txn: &mut Transaction<'_>,
    ) -> Result<(), CapacityError> {
        config.check()?;
        if config.calculator != self.config.calculator {
            return Err(CapacityError::new("", "resource-calculator", Problem::Fixed("change the calculator")));
        }
        let (root, tree) = (txn.books().root(), config.root.clone());
        if !self.queues.contains_key(root) {
            self.config = config; // No scheduler has started this policy yet.
            return Ok(());
        }
        self.check_change(root, &tree, &tree.as_root(), false, &config, txn.books())?;
        self.catch_up(txn.books());
        self.config = config;
        self.change(root, &tree, tree.as_root(), txn);
        let books = txn.books();
        self.reassess(root, books.capacity().clone(), books);
        self.let_run(books);
        (self.next_round, self.next_sweep) = (None, None);
        self.losses.clear();
        for key in self.queues.keys().collect::<Vec<_>>() {
            self.arm_sweep(key, books);
        }
        self.stir(books);
        Ok(())
    }

    /// What a child of a queue that is now `config` will be, if it stays.
    fn successor(&self, key: QueueKey, config: &CapacityQueue, listed: &Listed) -> Option<(CapacityQueue, Origin)> {
        let queue = &self.queues[key];
        let (name, is_leaf) = (&queue.settings.name, queue.leaf.is_some());
        match (listed.get(name).copied(), queue.origin, &config.auto_create) {
            (Some(new), ..) => Some((new.clone(), Origin::Declared)),
            (None, Origin::Declared, _) => None,
            (None, Origin::Reserved, _) => {
                let guarantee = queue.settings.quotas.get("")?.guarantee.clone()?;
                Some((CapacityQueue::new(name).guarantee(guarantee), Origin::Reserved))
            }
            (None, origin, Some(auto)) => Some((auto.instance(name, is_leaf), origin)),
            (None, origin, None) => Some((super::AutoCreate::weighted().instance(name, is_leaf), origin)),
        }
    }

    /// Whether the queue `key` can become `config`, which with what it inherits is `own`.
    fn check_change(
        &self,
        key: QueueKey,
        config: &CapacityQueue,
        own: &CapacityQueue,
        is_below_stopped: bool,
        all: &CapacityConfig,
        books: &Books,
    ) -> Result<(), CapacityError> {
        let queue = &self.queues[key];
        let refuse = |setting, problem| Err(CapacityError::new(&queue.path, setting, problem));
        let is_stopped = own.stopped.unwrap_or(queue.is_stopped || is_below_stopped);
        if is_below_stopped && !is_stopped {
            return refuse("state", Problem::StoppedParent);
        }
        let is_mapped = |queue: &CapacityQueue| queue.auto_create.as_ref().is_some_and(|auto| auto.is_mapped);
        if queue.leaf.is_none() && is_mapped(&queue.settings) != is_mapped(own) {
            return refuse("auto-create-child-queue.enabled", Problem::Fixed("switch this on or off for a parent"));
        }
        if queue.settings.reservable.is_some() && config.reservable.is_none() {
            return refuse("reservable", Problem::Fixed("switch this off"));
        }
        match (queue.leaf.is_some(), config.is_leaf()) {
            (true, true) if !largest_container(&queue.settings, books).fits(&largest_container(own, books)) => {
                return refuse("maximum-allocation", Problem::Fixed("lower the largest container"));
            }
            (true, false) if !queue.is_stopped && !is_stopped => return refuse("queues", Problem::NotStopped),
            (was, is) if was != is && self.is_in_use(key, books) => return refuse("queues", Problem::InUse),
            _ => {}
        }
        let (mut created, listed) = (Vec::new(), listed(config));
        for &child in &queue.children {
            let Some((new, origin)) = self.successor(child, config, &listed) else {
                self.check_removal(child, all, books)?;
                continue;
            };
            self.check_change(child, &new, &new.under(own), is_stopped, all, books)?;
            created.extend((origin == Origin::Weighted).then_some(new));
        }
        match form_of(config.children.iter().chain(&created), own) {
            Err(problem) => refuse("queues", problem),
            Ok(_) => Ok(()),
        }
    }

    fn check_removal(&self, key: QueueKey, config: &CapacityConfig, books: &Books) -> Result<(), CapacityError> {
        let queue = &self.queues[key];
        if queue.origin == Origin::Declared && !queue.is_stopped && !config.retired.contains(&queue.path) {
            return Err(CapacityError::new(&queue.path, "state", Problem::NotStopped));
        }
        if self.is_in_use(key, books) {
            return Err(CapacityError::new(&queue.path, "state", Problem::InUse));
        }
        queue.children.iter().try_for_each(|child| self.check_removal(*child, config, books))
    }

    fn is_in_use(&self, key: QueueKey, books: &Books) -> bool {
        books.queue(key).is_some_and(|queue| queue.applications() > 0)
            || self.queues[key].children.iter().any(|child| self.is_in_use(*child, books))
    }

    /// Makes a change that has been checked.
    fn change(&mut self, key: QueueKey, config: &CapacityQueue, own: CapacityQueue, txn: &mut Transaction<'_>) {
        let is_below_stopped = self.queues[key].parent.is_some_and(|parent| self.queues[parent].is_stopped);
        let queue = &mut self.queues[key];
        queue.is_stopped = own.stopped.unwrap_or(queue.is_stopped || is_below_stopped);
        *queue.settings = own;
        if let Some(leaf) = &mut queue.leaf {
            leaf.users.reweigh(&queue.settings);
            leaf.maximum = largest_container(&queue.settings, txn.books());
            return leaf.reseat(&mut self.apps, queue.settings.order, txn.books());
        }
        let (mut kept, listed) = (Set::default(), listed(config));
        for child in queue.children.clone() {
            let is_leaf = self.queues[child].leaf.is_some();
            match self.successor(child, config, &listed).filter(|(new, _)| new.is_leaf() == is_leaf) {
                Some((new, origin)) => {
                    let queue = &mut self.queues[child];
                    queue.origin = origin;
                    queue.shares.iter_mut().for_each(|share| share.is_unfunded &= origin == Origin::Mapped);
                    self.change(child, &new, new.under(&self.queues[key].settings), txn);
                    kept.insert(new.name);
                }
                None => self.remove_queue(child, txn),
            }
        }
        for child in config.children.iter().filter(|child| !kept.contains(&child.name)) {
            self.declare(key, child, txn);
        }
        // From now on Hadoop has the children in the order of a hash table, which decides ties.
        let mut children = std::mem::take(&mut self.queues[key].children);
        let count = children.len();
        children.sort_by_cached_key(|child| bucket(text_hash(&self.queues[*child].path), count));
        self.queues[key].children = children;
    }
}
