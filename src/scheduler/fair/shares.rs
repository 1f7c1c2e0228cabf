//! Dividing the cluster among queues, and a leaf's share among its applications.

use super::{
    Fair, Order,
    division::{Claim, Claims},
    rank::Ranking,
    state::{AppState, QueueState, children, used_in},
};
use crate::{
    collections::Set,
    records::Resource,
    scheduler::{Amounts, AppKey, Books, Partition, QueueKey},
};

/// What a queue is entitled to. With Hadoop's settings in a ResourceManager it is as of the last update, and
/// otherwise as of now.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueShares {
    /// Its share beside the queues that have runnable applications.
    pub instantaneous: Resource,
    /// Its share if every queue had some.
    pub steady: Resource,
    /// What it uses and asks for, up to its maximum.
    pub demand: Resource,
    /// How many applications are runnable in and below it.
    pub running: usize,
}

/// The one share of a leaf's equal applications, so that a new one does not change all the others.
#[derive(Debug, Default)]
pub(super) struct EvenShare {
    each: Amounts,
    /// How many types were divided. In the others, an application keeps the share that it had.
    types: usize,
    /// The runnable applications that do not have it yet.
    pub(super) newcomers: Set<AppKey>,
    pub(super) levels: Levels,
}

/// The highest level of usage that was found below a share, and the lowest that was not. While the share stays between
/// them, the same applications may hold nodes.
#[derive(Debug)]
pub(super) struct Levels {
    below: i64,
    reached: i64,
}

impl Default for Levels {
    fn default() -> Self {
        Self { below: i64::MIN, reached: i64::MAX }
    }
}

impl Levels {
    /// Whether `used` is below `share`.
    #[inline]
    pub(super) fn note(&mut self, used: i64, share: i64) -> bool {
        if used < share {
            self.below = self.below.max(used);
        } else {
            self.reached = self.reached.min(used);
        }
        used < share
    }

    fn are_parted_by(&self, share: i64) -> bool {
        self.below < share && share <= self.reached
    }
}

impl EvenShare {
    pub(super) fn of(&self, app: &AppState, types: usize) -> Amounts {
        let even = if app.attempt.has_even_share { self.types } else { 0 };
        Amounts::from_fn(types, |index| if index < even { &self.each } else { &app.attempt.share }.get(index))
    }

    /// Lets an application keep its present share as its own.
    pub(super) fn release(&self, app: &mut AppState) {
        app.attempt.share = self.of(app, self.types.max(app.attempt.share.types()));
        app.attempt.has_even_share = false;
    }
}

impl QueueState {
    /// The [level](Ranking::level) of the share of one of a leaf's applications.
    #[inline]
    pub(super) fn share_level(&self, app: &AppState, ranking: &Ranking) -> i64 {
        ranking.level(self.order, if app.attempt.has_even_share { &self.even.each } else { &app.attempt.share })
    }

    fn claim(&self, index: usize) -> Claim {
        Claim { weight: self.terms.weight, min: self.terms.min.get(index), max: self.terms.max.get(index) }
    }
}

impl Fair {
    /// A queue's shares. Below a queue with the [`Fair`](Order::Fair) order they are of memory only.
    pub fn shares(&self, path: &str, books: &Books) -> Option<QueueShares> {
        let key = self.find(path, books)?;
        let (queue, types) = (&self.queues[key], books.types());
        let (instantaneous, demand) = match self.config.is_standalone {
            true => (self.share_among(key, |queue| queue.running > 0, books), self.present_demand(key, books)),
            false => (queue.share.clone(), queue.demand.clone()),
        };
        Some(QueueShares {
            instantaneous: instantaneous.to_resource(types),
            steady: self.share_among(key, |_| true, books).to_resource(types),
            demand: demand.to_resource(types),
            running: queue.running,
        })
    }

    /// A queue's share, worked out afresh, if only those that `count` get any.
    pub(super) fn share_among(&self, key: QueueKey, counts: fn(&QueueState) -> bool, books: &Books) -> Amounts {
        let queue = &self.queues[key];
        let Some(parent) = queue.parent else { return books.capacity().clone() };
        let rates = self.rates(parent, &self.share_among(parent, counts, books), counts, books);
        let share = |index| rates.get(index).filter(|_| counts(queue)).map(|rate| queue.claim(index).share(*rate));
        Amounts::from_fn(self.ranking.types, |index| share(index).unwrap_or(0))
    }

    fn present_demand(&self, key: QueueKey, books: &Books) -> Amounts {
        let queue = &self.queues[key];
        let sum = match books.queue(key).filter(|_| queue.is_leaf) {
            Some(leaf) => used_in(books, key) + &leaf.usage(Partition::DEFAULT).pending,
            None => {
                children(books, key).iter().fold(Amounts::ZERO, |sum, key| &sum + &self.present_demand(*key, books))
            }
        };
        sum.zip_with(&queue.terms.max, i64::min)
    }

    /// The other types keep the shares that they had.
    pub(super) fn divided_types(&self, order: Order) -> usize {
        if order == Order::Drf { self.ranking.types } else { 1 }
    }

    /// For each type that a parent divides, what a unit of weight is worth among the children that `count`.
    fn rates(&self, key: QueueKey, total: &Amounts, counts: fn(&QueueState) -> bool, books: &Books) -> Vec<f64> {
        let members = children(books, key).iter().map(|child| &self.queues[*child]);
        let members = Vec::from_iter(members.filter(|child| counts(child)));
        let rate = |index| Claims::from_iter(members.iter().map(|child| child.claim(index))).rate(total.get(index));
        (0..self.divided_types(self.queues[key].order)).map(rate).collect()
    }

    pub(super) fn renew_shares(&mut self, books: &Books) {
        if self.queues[self.root].share != *books.capacity() {
            self.queues[self.root].share = books.capacity().clone();
            self.redivide(self.root, books);
        }
        while let Some((_, key)) = self.undivided.pop_first() {
            self.divide(key, books);
        }
    }

    fn divide(&mut self, key: QueueKey, books: &Books) {
        let queue = &self.queues[key];
        if !queue.is_leaf {
            return self.divide_among_children(key, books);
        }
        match queue.runnable.values().next() {
            None => {}
            Some(&first) if queue.order == Order::Fifo => {
                self.apps[first].attempt.share = queue.share.clone();
                self.rank_app(first, books);
            }
            Some(_) if self.config.size_based_weight => self.divide_by_size(key, books),
            Some(_) => self.divide_evenly(key, books),
        }
        self.watch(key);
    }

    fn divide_among_children(&mut self, key: QueueKey, books: &Books) {
        let rates = self.rates(key, &self.queues[key].share, |child| child.running > 0, books);
        for &key in children(books, key) {
            let child = &mut self.queues[key];
            if child.running == 0 && child.share == Amounts::ZERO {
                continue;
            }
            let share = Amounts::from_fn(self.ranking.types, |index| match rates.get(index) {
                Some(_) if child.running == 0 => 0,
                Some(rate) => child.claim(index).share(*rate),
                None => child.share.get(index),
            });
            if share != child.share {
                child.share = share;
                if child.is_leaf && child.needs().has_masters() {
                    self.rank_queue(key, books);
                }
                self.divide(key, books);
            }
        }
    }

    fn divide_evenly(&mut self, key: QueueKey, books: &Books) {
        let types = self.divided_types(self.queues[key].order);
        let queue = &mut self.queues[key];
        let each =
            |index| if index < types { self.splits.each(queue.share.get(index), queue.runnable.len()) } else { 0 };
        (queue.even.each, queue.even.types) = (Amounts::from_fn(types, each), types);
        let newcomers = std::mem::take(&mut queue.even.newcomers);
        newcomers.iter().for_each(|app| self.apps[*app].attempt.has_even_share = true);
        if queue.even.levels.are_parted_by(self.ranking.level(queue.order, &queue.even.each)) {
            newcomers.into_iter().for_each(|app| self.rank_app(app, books));
        } else {
            self.rank_leaf(key, books);
        }
    }

    fn divide_by_size(&mut self, key: QueueKey, books: &Books) {
        let queue = &self.queues[key];
        let own = Vec::from_iter(queue.runnable.values().map(|app| Claim::of_weight(self.apps[*app].weight(true))));
        let claims = Claims::from_iter(own.iter().copied());
        let rates = Vec::from_iter((0..self.divided_types(queue.order)).map(|at| claims.rate(queue.share.get(at))));
        for (app, claim) in queue.runnable.values().zip(own) {
            let share = &mut self.apps[*app].attempt.share;
            let divided = |index| rates.get(index).map_or(share.get(index), |rate| claim.share(*rate));
            *share = Amounts::from_fn(self.ranking.types, divided);
        }
        self.rank_leaf(key, books);
    }
}
