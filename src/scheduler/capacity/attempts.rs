//! Attempts joining and leaving their leaves, and the limits on running applications.

use std::cmp::Reverse;

use super::{Capacity, leaf::Attempt, math::Math, user_limit::Mode, waiting::Waiter};
use crate::{
    records::Text,
    scheduler::{AppKey, Books, QueueKey},
};

/// The limit on running applications that an attempt would pass.
pub(super) enum Crowded {
    User(usize),
    Queue(QueueKey, usize),
}

impl Capacity {
    pub(super) fn start_attempt(&mut self, key: AppKey, inherits: bool, books: &Books) {
        let (Some(app), Some(application)) = (self.apps.get(key), books.application(key)) else { return };
        let (queue, name) = (app.queue, &application.user().name);
        let is_runnable = self.crowding(queue, name).is_none();

        self.attempts_made += 1;
        let (app, created) = (&mut self.apps[key], self.attempts_made);
        if !inherits {
            app.tie = None;
        }
        let is_recovered = std::mem::take(&mut app.is_recovering);
        app.attempt = Some(Attempt { created, is_recovered, is_runnable, ..Attempt::default() });
        self.enter_leaf(key, books);
    }

    pub(super) fn stop_attempt(&mut self, key: AppKey, books: &Books) {
        self.leave_leaf(key, books);
        if self.apps.get_mut(key).and_then(|app| app.attempt.take()).is_some_and(|attempt| attempt.is_runnable) {
            self.let_run(books);
        }
    }

    /// The first limit on running applications that one more of `user`'s in `queue` would pass.
    pub(super) fn crowding(&self, queue: QueueKey, user: &str) -> Option<Crowded> {
        let own = self.config.max_running_by_user.get(user).copied().or(self.config.default_user_max_running);
        if let Some(limit) = own.filter(|limit| self.running.get(user).unwrap_or(&0) >= limit) {
            return Some(Crowded::User(limit));
        }
        self.lineage(queue).find_map(|(key, queue)| {
            queue.settings.max_running.filter(|limit| queue.running >= *limit).map(|limit| Crowded::Queue(key, limit))
        })
    }

    /// Lets in the attempts that the limits on running applications now allow, oldest first.
    pub(super) fn let_run(&mut self, books: &Books) {
        let mut next = self.held_back.first();
        while let Some(item @ (_, key)) = next {
            let Some(application) = books.application(key) else { return };
            let group = (application.queue(), application.user().name.clone());
            if self.crowding(group.0, &group.1).is_some() {
                self.held_back.refuse(item, &group);
            } else {
                self.held_back.remove(item, &group);
                self.queues[group.0].leaf_mut().held_back -= 1;
                self.apps[key].attempt.iter_mut().for_each(|attempt| attempt.is_runnable = true);
                self.enter_leaf(key, books);
            }
            next = self.held_back.after(item);
        }
    }

    fn count_running(&mut self, queue: QueueKey, user: &Text, change: isize) {
        let mut next = Some(queue);
        while let Some(queue) = next.map(|key| &mut self.queues[key]) {
            queue.running = queue.running.saturating_add_signed(change);
            next = queue.parent;
        }
        let count = self.running.entry(user.clone()).or_default();
        *count = count.saturating_add_signed(change);
        if *count == 0 {
            self.running.swap_remove(user);
        }
    }

    /// Enters an application's attempt in its leaf, to wait there until it is activated.
    pub(super) fn enter_leaf(&mut self, key: AppKey, books: &Books) {
        let app = &mut self.apps[key];
        let (Some(attempt), Some(application)) = (&mut app.attempt, books.application(key)) else { return };
        let (queue, leaf, name) = (app.queue, self.queues[app.queue].leaf_mut(), &application.user().name);
        leaf.users.count_attempts(app.user, attempt.is_runnable.into(), 0);
        if !attempt.is_runnable {
            leaf.held_back += 1;
            self.held_back.insert((attempt.created, key), &(queue, name.clone()));
            return;
        }
        let turn = (Reverse(attempt.is_recovered), Reverse(application.priority()), application.id());
        if leaf.waiting.get_mut(turn).is_none() {
            leaf.waiting.insert(turn, Waiter { app: Some(key), user: name.clone(), master: app.master.clone() });
        }
        attempt.turn = Some(turn);
        self.count_running(queue, name, 1);
        if Math::new(self.config.calculator, books).is_positive(books.capacity()) {
            self.activate(queue, books);
        }
    }

    /// Takes an application's attempt out of its leaf.
    pub(super) fn leave_leaf(&mut self, key: AppKey, books: &Books) {
        let Some(application) = books.application(key).filter(|_| self.apps.contains_key(key)) else { return };
        self.remember_refusals(key, books);
        let app = &mut self.apps[key];
        let Some(attempt) = &mut app.attempt else { return };
        let (queue, leaf, is_runnable) = (app.queue, self.queues[app.queue].leaf_mut(), attempt.is_runnable);
        if std::mem::take(&mut attempt.is_marked) {
            leaf.marked.retain(|marked| *marked != key);
        }
        attempt.is_touched = false;
        let (was_active, turn) = (leaf.unseat(attempt), attempt.turn.take());
        if !is_runnable {
            leaf.held_back -= 1;
            self.held_back.remove((attempt.created, key), &(queue, application.user().name.clone()));
        } else if was_active {
            leaf.charge_master(app.user, &app.master, true);
            leaf.users.count_attempts(app.user, 0, -1);
            if let Some(waiter) = turn.and_then(|turn| leaf.waiting.get_mut(turn)) {
                waiter.app = None;
            }
        } else {
            turn.and_then(|turn| leaf.waiting.remove(turn));
            leaf.users.count_attempts(app.user, -1, 0);
        }
        leaf.users.drop_if_idle(app.user);
        if is_runnable {
            self.count_running(queue, &application.user().name, -1);
        }
        self.activate(queue, books);
    }

    /// Hadoop remembers that it refused a user until the limits go stale. That shows only once the user's record is
    /// dropped, so it is worked out here, for an attempt that leaves, and not on every offer.
    fn remember_refusals(&mut self, key: AppKey, books: &Books) {
        let (app, math) = (&self.apps[key], Math::new(self.config.calculator, books));
        let Some(rank) = app.attempt.as_ref().and_then(|attempt| attempt.rank.filter(|_| attempt.is_touched)) else {
            return;
        };
        for (partition, mode) in books.partitions().flat_map(|(at, _)| [(at, Mode::Own), (at, Mode::Lent)]) {
            let (leaf, terms) = self.queues[app.queue].split(partition, mode, math, books);
            let (users, memo) = (&leaf.users, &mut leaf.memos[partition.index()][mode as usize]);
            if memo.version == users.version()
                && memo.reach >= Some(rank)
                && math.less(&users.peek_limit(app.user, terms), &users.account(app.user, partition).used)
            {
                memo.shut_out.push(app.user);
            }
        }
    }

    pub(super) fn follow_priority(&mut self, key: AppKey, books: &Books) {
        let (Some(app), Some(application)) = (self.apps.get_mut(key), books.application(key)) else { return };
        let Some(attempt) = &mut app.attempt else { return };
        let (order, leaf) = (self.queues[app.queue].settings.order, self.queues[app.queue].leaf_mut());
        if attempt.rank.is_some() {
            leaf.seat(key, app.user, attempt, application, order);
        }
        if let Some((turn, waiter)) =
            attempt.turn.as_mut().and_then(|turn| leaf.waiting.remove(*turn).map(|w| (turn, w)))
        {
            turn.1 = Reverse(application.priority());
            leaf.waiting.insert(*turn, waiter);
        }
    }
}
