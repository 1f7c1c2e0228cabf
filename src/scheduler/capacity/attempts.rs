//! Attempts joining and leaving their leaves, and the two kinds of limit that can make them wait.

use std::{cmp::Reverse, ops::Bound};

use super::{
    Capacity, CapacityConfig,
    leaf::{Attempt, Leaf, Master, Waiter},
    math::Math,
    tree::Queue,
    users::{Mode, UserKey},
};
use crate::{
    records::Text,
    scheduler::{Amounts, AppKey, Books, Partition, QueueKey},
};

/// The limit on running applications that an attempt would pass.
pub(super) enum Crowded {
    User(usize),
    Queue(QueueKey, usize),
}

impl Queue {
    /// The most that a leaf's ApplicationMasters may use in one partition.
    pub(super) fn master_limit(&self, partition: Partition, config: &CapacityConfig, books: &Books) -> Amounts {
        let (math, guarantee) = (Math::new(config.calculator, books), &self.shares[partition.index()].guarantee);
        let seen = &self.leaf().seen;
        let base = if partition == Partition::DEFAULT && math.fits(guarantee, seen) { seen } else { guarantee };
        math.scale(base, self.settings.master_share_for(books.partition(partition).label(), config))
    }

    /// The most that those of one user may.
    pub(super) fn user_master_limit(
        &self,
        user: UserKey,
        partition: Partition,
        config: &CapacityConfig,
        books: &Books,
    ) -> Amounts {
        let (math, users, settings) = (Math::new(config.calculator, books), &self.leaf().users, &self.settings);
        let share = settings.master_share_for(books.partition(partition).label(), config);
        let part = (settings.user_percent() / 100.0).max(1.0 / users.contenders().max(1) as f32);
        let share = match settings.user_factor() {
            f32::INFINITY => share,
            factor => share * (part * users.weight(user)).min(1.0) * factor,
        };
        let own = math.scale(&self.shares[partition.index()].guarantee, share);
        math.min(&own, &self.master_limit(partition, config, books)).clone()
    }
}

impl Leaf {
    /// Whether the limits on ApplicationMasters apply. The first is always let in.
    pub(super) fn limits_masters(&self, partition: Partition, math: Math) -> bool {
        self.active_count() > 0 && math.is_positive(&self.masters[partition.index()])
    }

    pub(super) fn charge_master(&mut self, user: UserKey, master: &Master, is_refund: bool) {
        let at = master.partition.index();
        for sum in [&mut self.masters[at], &mut self.users.record(user).accounts[at].masters] {
            if is_refund { *sum -= &master.size } else { *sum += &master.size }
        }
    }
}

impl Capacity {
    pub(super) fn start_attempt(&mut self, key: AppKey, inherits: bool, books: &Books) {
        let (Some(app), Some(application)) = (self.apps.get(key), books.application(key)) else { return };
        let (queue, name) = (app.queue, &application.user().name);
        let is_runnable = self.crowding(queue, name).is_none();
        if !inherits {
            self.untie(key, name);
        }
        self.attempts_made += 1;
        let (app, created) = (&mut self.apps[key], self.attempts_made);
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

    pub(super) fn untie(&mut self, key: AppKey, user: &str) {
        let tied = self.apps[key].tie.take().and_then(|tie| self.queues.get_mut(tie.queue)?.leaf.as_mut());
        if let Some(leaf) = tied {
            leaf.users.untie(user, key);
        }
    }

    /// The first limit on running applications that one more of `user`'s in `queue` would pass.
    pub(super) fn crowding(&self, queue: QueueKey, user: &str) -> Option<Crowded> {
        let own = self.config.max_running_by_user.get(user).copied().or(self.config.max_running_per_user);
        if let Some(limit) = own.filter(|limit| self.running.get(user).unwrap_or(&0) >= limit) {
            return Some(Crowded::User(limit));
        }
        self.lineage(queue).find_map(|(key, queue)| {
            queue.settings.max_running.filter(|limit| queue.running >= *limit).map(|limit| Crowded::Queue(key, limit))
        })
    }

    /// Lets in the attempts that the limits on running applications now allow, oldest first.
    pub(super) fn let_run(&mut self, books: &Books) {
        let mut after = Bound::Unbounded;
        loop {
            let may_run = |(_, key): &(_, &AppKey)| {
                books.application(**key).is_some_and(|app| self.crowding(app.queue(), &app.user().name).is_none())
            };
            let Some((&created, &key)) = self.held_back.range((after, Bound::Unbounded)).find(may_run) else { return };
            after = Bound::Excluded(created);
            self.held_back.remove(&created);
            let app = &mut self.apps[key];
            self.queues[app.queue].leaf_mut().held_back -= 1;
            if let Some(attempt) = &mut app.attempt {
                attempt.is_runnable = true;
            }
            self.enter_leaf(key, books);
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
            self.held_back.insert(attempt.created, key);
            return;
        }
        let turn = (Reverse(attempt.is_recovered), Reverse(application.priority()), application.id());
        let others = if leaf.waiting.is_empty() { &app.master.size } else { &leaf.smallest_waiter };
        leaf.smallest_waiter = others.zip_with(&app.master.size, i64::min);
        leaf.waiting.entry(turn).or_insert(Waiter { app: Some(key), user: name.clone(), master: app.master.clone() });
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
            self.held_back.remove(&attempt.created);
        } else if was_active {
            leaf.charge_master(app.user, &app.master, true);
            leaf.users.count_attempts(app.user, 0, -1);
            if let Some(waiter) = turn.and_then(|turn| leaf.waiting.get_mut(&turn)) {
                waiter.app = None;
            }
        } else {
            turn.and_then(|turn| leaf.waiting.remove(&turn));
            leaf.users.count_attempts(app.user, -1, 0);
        }
        if let Some(record) = leaf.users.drop_if_idle(app.user) {
            for tied in record.tied {
                let tie = self.apps.get_mut(tied).and_then(|app| app.tie.as_mut());
                if let Some(tie) = tie.filter(|tie| tie.queue == queue) {
                    tie.frozen.get_or_insert_with(|| Box::new(record.accounts.clone()));
                }
            }
        }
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

    /// One pass over a leaf's waiting attempts, which activates each whose ApplicationMaster is within the limits.
    pub(super) fn activate(&mut self, key: QueueKey, books: &Books) {
        let (config, queue) = (&self.config, &mut self.queues[key]);
        if queue.leaf().waiting.is_empty() {
            return;
        }
        let math = Math::new(config.calculator, books);
        let limits: Vec<_> = books.partitions().map(|(at, _)| queue.master_limit(at, config, books)).collect();
        // Hadoop works out one user's limit, and applies it to all in this pass.
        let mut user_limits = vec![None; limits.len()];
        let fits = |leaf: &Leaf, size: &Amounts, partition: Partition| {
            let at = partition.index();
            !leaf.limits_masters(partition, math) || math.fits(&(size + &leaf.masters[at]), &limits[at])
        };
        let mut after = Bound::Unbounded;
        while books.partitions().any(|(partition, _)| fits(queue.leaf(), &queue.leaf().smallest_waiter, partition)) {
            let leaf = queue.leaf();
            let mut rest = leaf.waiting.range((after, Bound::Unbounded));
            let Some((&turn, next)) = rest.find(|(_, next)| fits(leaf, &next.master.size, next.master.partition))
            else {
                break;
            };
            after = Bound::Excluded(turn);
            let (app, name, master) = (next.app, next.user.clone(), next.master.clone());
            let users = &mut queue.leaf.as_mut().expect("only leaves have waiters").users;
            let user = users.join(&name, &queue.settings);
            let total = &users.record(user).accounts[master.partition.index()].masters + &master.size;
            let limit = user_limits[master.partition.index()]
                .get_or_insert_with(|| queue.user_master_limit(user, master.partition, config, books));
            let (order, leaf) = (queue.settings.order, queue.leaf_mut());
            if !leaf.limits_masters(master.partition, math) || math.fits(&total, limit) {
                leaf.waiting.remove(&turn);
                leaf.users.count_attempts(user, -1, 1);
                leaf.charge_master(user, &master, false);
                match app.and_then(|app| Some((app, self.apps[app].attempt.as_mut()?, books.application(app)?))) {
                    Some((app, attempt, application)) => {
                        attempt.turn = None;
                        leaf.seat(app, attempt, application, order);
                    }
                    None => leaf.phantoms += 1,
                }
            }
            leaf.users.leave(user);
        }
    }

    pub(super) fn follow_priority(&mut self, key: AppKey, books: &Books) {
        let (Some(app), Some(application)) = (self.apps.get_mut(key), books.application(key)) else { return };
        let Some(attempt) = &mut app.attempt else { return };
        let (order, leaf) = (self.queues[app.queue].settings.order, self.queues[app.queue].leaf_mut());
        if attempt.rank.is_some() {
            leaf.seat(key, attempt, application, order);
        }
        if let Some((turn, waiter)) =
            attempt.turn.as_mut().and_then(|turn| leaf.waiting.remove(turn).map(|w| (turn, w)))
        {
            turn.1 = Reverse(application.priority());
            leaf.waiting.insert(*turn, waiter);
        }
    }
}
