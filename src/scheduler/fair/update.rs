//! Demand and shares, which are snapshots, and the order of turns, which follows every change.
//!
//! A change only leaves a mark. The order is renewed before the next offer, and the snapshots in the next update.

use super::{
    Fair, Order,
    division::{self, Claim},
    rank::Standing,
    state::{AppState, Outline, QueueState, Status, application, children, node, used_by, used_in},
    tournament::{Need, Needs, Sketch},
};
use crate::{
    records::{Resource, Text},
    scheduler::{Amounts, AppKey, Application, Books, NodeKey, Partition, QueueKey},
};

/// What a queue is entitled to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueShares {
    /// Its share beside the queues that have runnable applications, as of the last update.
    pub instantaneous: Resource,
    /// Its share if every queue had some.
    pub steady: Resource,
    /// What it uses and asks for, up to its maximum, as of the last update.
    pub demand: Resource,
    /// How many applications are runnable in and below it.
    pub running: usize,
}

impl Fair {
    /// A queue's shares. Below a queue with the [`Fair`](Order::Fair) order they are of memory only.
    pub fn shares(&self, path: &str, books: &Books) -> Option<QueueShares> {
        let key = self.find(path, books)?;
        let mut steady = books.capacity().clone();
        for (key, queue) in Vec::from_iter(self.ascent(key)).into_iter().rev() {
            let Some(parent) = queue.parent else { continue };
            let divided = self.divided_types(self.queues[parent].order);
            let siblings = || children(books, parent).iter().map(|child| &self.queues[*child]);
            steady = Amounts::from_fn(self.ranking.types, |index| {
                let claims = Vec::from_iter(siblings().map(|sibling| claim(sibling, index)));
                let share = || claim(&self.queues[key], index).share(division::rate(&claims, steady.get(index)));
                if index < divided { share() } else { 0 }
            });
        }
        let (queue, types) = (&self.queues[key], books.types());
        Some(QueueShares {
            instantaneous: queue.share.to_resource(types),
            steady: steady.to_resource(types),
            demand: queue.demand.to_resource(types),
            running: queue.running as usize,
        })
    }

    /// Notes that an application's usage or asks have changed.
    #[inline]
    pub(super) fn touch(&mut self, key: AppKey, books: &Books) {
        if !std::mem::replace(&mut self.apps[key].is_touched, true) {
            self.touched.push(key);
            self.arm_update(books);
        }
        self.mark_app(key);
    }

    #[inline]
    pub(super) fn mark_app(&mut self, key: AppKey) {
        if !std::mem::replace(&mut self.apps[key].is_stale, true) {
            self.stale_apps.push(key);
        }
    }

    #[inline]
    pub(super) fn mark_queue(&mut self, key: QueueKey) {
        if !std::mem::replace(&mut self.queues[key].is_stale, true) {
            self.stale_queues.push(key);
        }
    }

    /// Notes that a queue's demand has to be renewed.
    pub(super) fn unsettle(&mut self, key: QueueKey, books: &Books) {
        self.unsettled.insert(key);
        self.arm_update(books);
    }

    /// Notes that a queue's share has to be divided anew.
    pub(super) fn redivide(&mut self, key: QueueKey, books: &Books) {
        self.undivided.insert((self.queues[key].depth, key));
        self.arm_update(books);
    }

    /// Notes that anything may have changed about a queue.
    pub(super) fn revisit(&mut self, key: QueueKey, books: &Books) {
        self.mark_queue(key);
        self.unsettle(key, books);
        [Some(key), self.queues[key].parent].into_iter().flatten().for_each(|key| self.redivide(key, books));
        for app in Vec::from_iter(self.queues[key].runnable.values().copied()) {
            self.apps[app].attempt.outline = None;
            self.mark_app(app);
        }
    }

    pub(super) fn arm_update(&mut self, books: &Books) {
        if self.update_due.is_none() {
            self.update_due = Some(super::next_multiple(books.now(), self.config.update_interval));
        }
    }

    pub(super) fn note_node(&mut self, key: NodeKey, change: isize, books: &Books) {
        let rack: &Text = node(books, key).rack();
        let size = self.racks.entry(rack.clone()).or_default();
        *size = size.saturating_add_signed(change);
        if *size == 0 {
            self.racks.swap_remove(rack);
        }
    }

    /// Takes in the cluster's size. Maximums follow it at once.
    pub(super) fn note_cluster(&mut self, books: &Books) {
        self.ranking.capacity = books.capacity().clone();
        self.hold_limit = self.holdable(books.nodes().len());
        self.is_cluster_changed = true;
        self.arm_update(books);
        if self.has_percentages {
            let following = self.queues.iter().filter(|(_, queue)| queue.terms.limit.follows_cluster());
            for key in Vec::from_iter(following.map(|(key, _)| key)) {
                let terms = &mut self.queues[key].terms;
                terms.max = terms.limit.resolve(books.types(), books.capacity()).zip_with(&terms.min, i64::max);
                self.unsettle(key, books);
                self.queues[key].parent.into_iter().for_each(|parent| self.redivide(parent, books));
            }
        }
    }

    /// How many of `nodes` nodes one application may hold.
    pub(super) fn holdable(&self, nodes: usize) -> usize {
        (nodes as f32 * self.config.holdable_nodes.unwrap_or(0.0)).ceil() as usize
    }

    /// Renews demand and shares where they may have changed.
    pub(super) fn settle(&mut self, books: &Books) {
        while let Some(key) = self.touched.pop() {
            let Some(app) = self.apps.get_mut(key) else { continue };
            app.is_touched = false;
            let usage = application(books, key).usage(Partition::DEFAULT);
            let demand = &usage.used + &usage.pending;
            if app.attempt.status != Status::Absent && demand != app.attempt.demand {
                let leaf = app.queue;
                self.queues[leaf].members_demand += &(&demand - &app.attempt.demand);
                app.attempt.demand = demand;
                self.mark_app(key);
                self.unsettled.insert(leaf);
                if self.config.size_based_weight {
                    self.redivide(leaf, books);
                }
            }
        }
        while let Some(key) = self.unsettled.pop() {
            let Some(queue) = self.queues.get_mut(key) else { continue };
            let demand = queue.members_demand.zip_with(&queue.terms.max, i64::min);
            let growth = &demand - &std::mem::replace(&mut queue.demand, demand.clone());
            if let Some(parent) = queue.parent.filter(|_| growth != Amounts::ZERO) {
                self.queues[parent].members_demand += &growth;
                self.unsettled.insert(parent);
                self.mark_queue(key);
            }
        }
        if self.queues[self.root].share != *books.capacity() {
            self.queues[self.root].share = books.capacity().clone();
            self.redivide(self.root, books);
        }
        while let Some((_, key)) = self.undivided.pop_first() {
            match self.queues.get(key).map(|queue| queue.is_leaf) {
                Some(true) => self.divide_among_apps(key, books),
                Some(false) => self.divide_among_children(key, books),
                None => {}
            }
        }
        self.rerank(books);
    }

    /// The other types keep the shares that they had.
    fn divided_types(&self, order: Order) -> usize {
        if order == Order::Drf { self.ranking.types } else { 1 }
    }

    fn divide_among_children(&mut self, key: QueueKey, books: &Books) {
        let (queue, members) = (&self.queues[key], children(books, key));
        let rate = |index| {
            let active = members.iter().map(|child| &self.queues[*child]).filter(|child| child.running > 0);
            division::rate(&Vec::from_iter(active.map(|child| claim(child, index))), queue.share.get(index))
        };
        let rates = Vec::from_iter((0..self.divided_types(queue.order)).map(rate));
        for &key in members {
            let child = &self.queues[key];
            let share = Amounts::from_fn(self.ranking.types, |index| match rates.get(index) {
                Some(_) if child.running == 0 => 0,
                Some(rate) => claim(child, index).share(*rate),
                None => child.share.get(index),
            });
            if share != child.share {
                self.queues[key].share = share;
                self.mark_queue(key);
                self.redivide(key, books);
            }
        }
    }

    fn divide_among_apps(&mut self, key: QueueKey, books: &Books) {
        let (queue, is_size_based) = (&self.queues[key], self.config.size_based_weight);
        if queue.order == Order::Fifo {
            if let Some(&first) = queue.runnable.values().min_by_key(|app| application(books, **app).started()) {
                self.apps[first].attempt.share = queue.share.clone();
                self.mark_app(first);
            }
            return;
        }
        let claim = |weight, count| Claim { weight, min: 0, max: i64::MAX, count };
        let claims = match is_size_based {
            true => queue.runnable.values().map(|app| claim(self.apps[*app].weight(true), 1)).collect(),
            false => vec![claim(1.0, queue.runnable.len() as i64)],
        };
        let rates = (0..self.divided_types(queue.order)).map(|index| division::rate(&claims, queue.share.get(index)));
        let rates = Vec::from_iter(rates);
        for key in Vec::from_iter(queue.runnable.values().copied()) {
            let app = &mut self.apps[key];
            let own = claim(app.weight(is_size_based), 1);
            let share = |index| rates.get(index).map_or(app.attempt.share.get(index), |rate| own.share(*rate));
            let share = Amounts::from_fn(self.ranking.types, share);
            if share != app.attempt.share {
                app.attempt.share = share;
                self.mark_app(key);
            }
        }
    }

    /// Renews the turns of all that is marked.
    #[inline]
    pub(super) fn rerank(&mut self, books: &Books) {
        if std::mem::take(&mut self.is_cluster_changed) {
            for (key, app) in &mut self.apps {
                (app.attempt.outline, app.is_stale) = (None, true);
                self.stale_apps.push(key);
            }
            self.stale_queues.extend(self.queues.keys());
        }
        while let Some(key) = self.stale_apps.pop() {
            if let Some(app) = self.apps.get_mut(key) {
                app.is_stale = false;
                let leaf = app.queue;
                self.rank_app(key, books);
                self.mark_queue(leaf);
            }
        }
        while let Some(key) = self.stale_queues.pop() {
            if let Some(queue) = self.queues.get_mut(key) {
                queue.is_stale = false;
                self.rank_queue(key, books);
            }
        }
    }

    fn rank_app(&mut self, key: AppKey, books: &Books) {
        let (app, in_books) = (&self.apps[key], application(books, key));
        let Status::Runnable(slot) = app.attempt.status else { return };
        let (mut needs, order) = (Needs::NONE, self.queues[app.queue].order);
        if !in_books.demand().is_empty() && self.seems_to_want(app, in_books) {
            let outline = app.attempt.outline.unwrap_or_else(|| self.outline(in_books, order));
            let may_hold = outline.has_large
                && (outline.has_places || in_books.holds().len() < self.hold_limit)
                && self.is_starved(app, in_books);
            let need = Need { smallest: outline.smallest, takes_full_nodes: may_hold || self.delays_locality() };
            *(if app.awaits_master() { &mut needs.masters } else { &mut needs.tasks }) = need;
            self.apps[key].attempt.outline = Some(outline);
        }
        let app = &self.apps[key];
        let score = || self.ranking.score(order, &standing(app, in_books, self.config.size_based_weight));
        self.queues[app.queue].apps.set(slot, needs, score);
    }

    /// Hadoop passes over an application whose usage equals its demand as of the last update, whatever it asks for now.
    #[inline]
    pub(super) fn seems_to_want(&self, app: &AppState, in_books: &Application) -> bool {
        app.attempt.demand != *used_by(in_books) || (self.config.is_standalone && !in_books.demand().is_empty())
    }

    fn outline(&self, app: &Application, order: Order) -> Outline {
        let (mut smallest, mut largest, mut has_places) = (Sketch::UNLIMITED, Amounts::ZERO, false);
        for (_, ask) in app.demand().iter() {
            has_places |= ask.places() > 0;
            for entry in ask.named().map(|(_, entry)| entry).chain([ask.any()]) {
                smallest = smallest.min(Sketch::of(&entry.size));
                largest = largest.zip_with(&entry.size, i64::max);
            }
        }
        Outline { smallest, has_large: self.is_large(order, &largest), has_places, is_loose: false }
    }

    /// Renews the turns of a queue and of those above it.
    fn rank_queue(&mut self, mut key: QueueKey, books: &Books) {
        while let Some(parent) = self.queues[key].parent {
            let Some([queue, above]) = self.queues.get_disjoint_mut([key, parent]) else { return };
            let (used, terms) = (used_in(books, key), &queue.terms);
            let below = if queue.is_leaf { queue.apps.needs() } else { queue.children.needs() };
            let room = Sketch::from_fn(|index| terms.max.get(index) - used.get(index));
            let mut needs = Needs { tasks: below.tasks.within(room), masters: below.masters.within(room) };
            if queue.is_leaf && needs.masters != Need::NONE {
                // Where the limit follows the idle part of the cluster, no more than all of it can be idle.
                needs.masters = needs.masters.within(queue.room_for_masters(books.capacity()));
            }
            let standing = Standing { used, min: &terms.min, demand: queue.demand.memory(), weight: terms.weight };
            above.children.set(queue.slot, needs, || self.ranking.score(above.order, &standing));
            key = parent;
        }
    }
}

pub(super) fn standing<'a>(app: &AppState, in_books: &'a Application, is_size_based: bool) -> Standing<'a> {
    static NOTHING: Amounts = Amounts::ZERO;
    let (demand, weight) = (app.attempt.demand.memory(), app.weight(is_size_based));
    Standing { used: used_by(in_books), min: &NOTHING, demand, weight }
}

fn claim(queue: &QueueState, index: usize) -> Claim {
    let terms = &queue.terms;
    Claim { weight: terms.weight, min: terms.min.get(index), max: terms.max.get(index), count: 1 }
}
