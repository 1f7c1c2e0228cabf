//! The queues.

use super::{
    Capacity, CapacityQueue,
    leaf::Leaf,
    shares::{Share, largest_container},
};
use crate::{
    records::{Text, Timestamp},
    scheduler::{Amounts, Books, MoveError, Partition, QueueKey, Transaction, Usage},
};

/// Where a queue comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Declared,
    /// Made under [`AutoCreate::weighted`](super::AutoCreate::weighted).
    Weighted,
    /// Made under [`AutoCreate::mapped`](super::AutoCreate::mapped).
    Mapped,
    /// Made for a reservation.
    Reserved,
}

#[derive(Debug)]
pub(super) struct Queue {
    pub(super) path: Text,
    /// With what it inherits.
    pub(super) settings: Box<CapacityQueue>,
    pub(super) origin: Origin,
    pub(super) parent: Option<QueueKey>,
    pub(super) children: Vec<QueueKey>,
    pub(super) shares: Vec<Share>,
    pub(super) leaf: Option<Box<Leaf>>,
    pub(super) is_stopped: bool,
    /// The attempts here and below that count towards `max_running`.
    pub(super) running: usize,
    pub(super) last_submission: Timestamp,
    /// Whether it was empty when idle queues were last looked for.
    pub(super) was_idle: bool,
}

impl Queue {
    pub(super) fn is_preemptable(&self) -> bool {
        self.settings.preemptable != Some(false)
    }
}

#[inline]
pub(super) fn usage(books: &Books, queue: QueueKey, partition: Partition) -> &Usage {
    books.queue(queue).expect("each of the policy's queues is in the books").usage(partition)
}

/// What a queue uses, with its holds.
pub(super) fn used(books: &Books, queue: QueueKey, partition: Partition) -> Amounts {
    let usage = usage(books, queue, partition);
    &usage.used + &usage.held
}

impl Capacity {
    /// Makes a queue with no children, from settings that it has yet to inherit into.
    pub(super) fn add_queue(
        &mut self,
        parent: QueueKey,
        config: &CapacityQueue,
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
        own: CapacityQueue,
        is_leaf: bool,
        origin: Origin,
        books: &Books,
    ) {
        let in_books = books.queue(key).expect("a queue is in the books before it is entered");
        let (parent, partitions) = (in_books.parent(), books.partitions().len());
        let leaf = is_leaf.then(|| Box::new(Leaf::new(partitions, largest_container(&own, books), !self.is_alone)));
        let queue = Queue {
            path: in_books.path().clone(),
            is_stopped: own.stopped.unwrap_or_else(|| parent.is_some_and(|parent| self.queues[parent].is_stopped)),
            settings: Box::new(own),
            origin,
            parent,
            children: Vec::new(),
            shares: (0..partitions).map(|_| Share::default()).collect(),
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
}
