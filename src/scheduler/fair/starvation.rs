//! Finding the applications that have gone without their share for too long.

use std::time::Duration;

use super::{
    Fair,
    state::{AppState, Starvation, Status, application, excess, used_by, used_in},
    update::standing,
};
use crate::{
    records::Timestamp,
    scheduler::{Amounts, AppKey, Books, QueueKey},
};

impl AppState {
    pub(super) fn starvation(&mut self, started: Timestamp) -> &mut Starvation {
        let fresh = || Box::new(Starvation { last_at_share: started, ..Starvation::default() });
        self.attempt.starvation.get_or_insert_with(fresh)
    }

    /// What it was last found to lack.
    pub(super) fn lack(&self) -> Amounts {
        self.attempt.starvation.as_ref().map_or(Amounts::ZERO, |lack| &lack.of_fair_share + &lack.of_min_share)
    }
}

impl Fair {
    /// Whether preemption is on, and enough of the cluster is in use for it.
    pub(super) fn is_crowded(&self, books: &Books) -> bool {
        let Some(preemption) = &self.config.preemption else { return false };
        let part = |index| books.usage().used.get(index) as f32 / books.capacity().get(index) as f32;
        let is_above = |index| part(index) > preemption.utilization;
        match self.config.is_standalone {
            true => (0..self.ranking.types).any(is_above),
            false => (0..2).any(is_above) && !(0..2).any(|index| part(index).is_nan()),
        }
    }

    /// The starved applications, those that lack least first.
    pub(super) fn find_starved(&mut self, books: &Books) -> Vec<AppKey> {
        let leaves = self.queues.iter().filter(|(_, queue)| queue.is_leaf).map(|(key, _)| key);
        let mut starved = Vec::new();
        for leaf in Vec::from_iter(leaves) {
            let apps = self.wanting_apps(leaf, books);
            let (mut lacked, mut count) = (Amounts::ZERO, 0);
            for &app in &apps {
                let lack = self.check_fair_share(app, books);
                if lack != Amounts::ZERO {
                    lacked += &lack;
                    count += 1;
                } else if !self.config.is_standalone {
                    break;
                }
            }
            let lack = excess(&self.check_min_share(leaf, books), &lacked);
            let reached = self.spread_min_share(&apps, lack, books);
            let examined = if self.config.is_standalone { apps.len() } else { reached.max(count) };
            let is_found = |app: &&AppKey| !self.config.is_standalone || self.apps[**app].lack() != Amounts::ZERO;
            starved.extend(apps[..examined].iter().filter(is_found));
        }
        if !self.config.is_standalone {
            // Of two that lack the same, Hadoop serves the one that it found later.
            starved.reverse();
        }
        starved.sort_by_cached_key(|app: &AppKey| {
            let lack = self.apps[*app].lack();
            (lack.memory(), lack.vcores())
        });
        starved
    }

    /// A leaf's runnable applications that want something and are due for a look, in the order of their turns.
    fn wanting_apps(&self, leaf: QueueKey, books: &Books) -> Vec<AppKey> {
        let queue = &self.queues[leaf];
        let ranked = queue.runnable.values().filter_map(|&key| {
            let (app, in_books) = (&self.apps[key], application(books, key));
            let Status::Runnable(slot) = app.attempt.status else { return None };
            let is_due = app.attempt.starvation.as_ref().is_none_or(|lack| lack.next_check <= books.now());
            (is_due && self.seems_to_want(app, in_books)).then(|| {
                let mut rank = queue.apps.rank(slot).clone();
                rank.score = self.ranking.score(queue.order, &standing(app, in_books, self.config.size_based_weight));
                (rank, key)
            })
        });
        let mut ranked = Vec::from_iter(ranked);
        ranked.sort();
        ranked.into_iter().map(|(_, key)| key).collect()
    }

    /// Hadoop's clocks keep running while nobody looks, so a timeout can be over as soon as the cluster is crowded.
    fn has_waited(&self, since: Timestamp, timeout: Duration, books: &Books) -> bool {
        let since = self.crowded_since.filter(|_| self.config.is_standalone).map_or(since, |start| since.max(start));
        books.now().since(since) >= timeout
    }

    fn check_fair_share(&mut self, key: AppKey, books: &Books) -> Amounts {
        let (app, in_books) = (&self.apps[key], application(books, key));
        let (queue, used) = (&self.queues[app.queue], used_by(in_books));
        let (threshold, timeout) = (f64::from(queue.terms.fair_share_threshold), queue.terms.fair_share_timeout);
        let due = app
            .attempt
            .share
            .zip_with(&app.attempt.demand, |share, demand| ((share as f64 * threshold) as i64).min(demand));
        let is_below = self.ranking.is_below(queue.order, used, &due);
        let since = self.apps[key].starvation(in_books.started()).last_at_share;
        let lack = if is_below && self.has_waited(since, timeout, books) { excess(&due, used) } else { Amounts::ZERO };
        let starvation = self.apps[key].starvation(in_books.started());
        starvation.last_at_share = if is_below { since } else { books.now() };
        starvation.of_fair_share = lack.clone();
        lack
    }

    fn check_min_share(&mut self, leaf: QueueKey, books: &Books) -> Amounts {
        let queue = &mut self.queues[leaf];
        let lack = excess(&queue.terms.min.zip_with(&queue.demand, i64::min), used_in(books, leaf));
        if lack == Amounts::ZERO {
            queue.last_at_min = books.now();
        }
        let (since, timeout) = (queue.last_at_min, queue.terms.min_share_timeout);
        if self.has_waited(since, timeout, books) { lack } else { Amounts::ZERO }
    }

    /// Hands what a leaf lacks of its minimum to its applications, and returns how many it took.
    fn spread_min_share(&mut self, apps: &[AppKey], mut left: Amounts, books: &Books) -> usize {
        let mut reached = 0;
        for &key in apps {
            let (app, in_books) = (&mut self.apps[key], application(books, key));
            let (order, pending) = (self.queues[app.queue].order, &app.attempt.demand - used_by(in_books));
            let starvation = app.starvation(in_books.started());
            let pending = excess(&pending, &starvation.of_fair_share);
            reached += usize::from(left != Amounts::ZERO);
            let lack = if left == Amounts::ZERO || self.config.is_standalone {
                pending.zip_with(&left, i64::min)
            } else if self.ranking.compare(order, &pending, &left).is_gt() {
                // Hadoop takes what the application wants beyond the lack, and not the lack itself.
                excess(&pending, &std::mem::take(&mut left))
            } else {
                pending
            };
            left = excess(&left, &lack);
            if lack != starvation.of_min_share {
                starvation.of_min_share = lack;
                self.mark_app(key);
            }
        }
        reached
    }
}
