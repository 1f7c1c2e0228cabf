//! Applications' coming, going and moving, and the limits on how many run.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Bound};

use super::{
    Fair,
    limit::type_name,
    path,
    rank::tie_of,
    state::{AttemptState, Status, application, children, used_by, used_in},
};
use crate::{
    records::Text,
    scheduler::{Admission, Amounts, AppKey, Books, ContainerKey, QueueKey, Transaction},
};

/// A list of waiting applications.
#[derive(Clone, Copy)]
enum Line<'a> {
    Leaf(QueueKey),
    User(&'a str),
}

/// The limit on running applications that has been reached.
pub(super) enum Full {
    User,
    Queue(QueueKey),
}

impl Fair {
    pub(super) fn choose_queue(&mut self, admission: &Admission, txn: &mut Transaction<'_>) -> Result<QueueKey, Text> {
        let Admission { queue, user, .. } = admission;
        if admission.is_recovered {
            let own = self.leaf_for(&path::full(queue), txn);
            return own.or_else(|_| self.leaf_for("root.recovery", txn));
        }
        let placed = match admission.is_placed {
            true => path::is_full(queue).then(|| queue.to_string()),
            false => self.place(queue, user, txn.books())?,
        };
        let path = placed.ok_or("the placement rules reject the application")?;
        let key = self.leaf_for(&path, txn)?;
        if self.queues[key].terms.is_draining {
            return Err(format!("the queue {path} is draining").into());
        }
        if !self.may_submit(user, &path) {
            return Err(format!("{} may not submit to the queue {path}", user.name).into());
        }
        match admission.master.as_ref().and_then(|size| self.lacking_type(key, size, txn.books())) {
            Some(name) => Err(format!("the queue {path} has a maximum of 0 for {name}").into()),
            None => Ok(key),
        }
    }

    /// A type that `size` needs and of which the queue may have none.
    pub(super) fn lacking_type<'b>(&self, queue: QueueKey, size: &Amounts, books: &'b Books) -> Option<&'b str> {
        let max = &self.queues[queue].terms.max;
        let index = (0..self.ranking.types).find(|index| size.get(*index) > 0 && max.get(*index) == 0)?;
        Some(type_name(books.types(), index))
    }

    pub(super) fn full_limit(&self, user: &str, leaf: QueueKey) -> Option<Full> {
        if self.users.get(user).map_or(0, |user| user.running) >= self.config.limit_of_user(user) {
            return Some(Full::User);
        }
        self.ascent(leaf).find(|(_, queue)| queue.running >= queue.terms.max_running).map(|(key, _)| Full::Queue(key))
    }

    pub(super) fn start_attempt(&mut self, key: AppKey, books: &Books) {
        self.apps[key].attempt.arrived = self.next_number();
        let is_runnable = self.full_limit(&application(books, key).user().name, self.apps[key].queue).is_none();
        self.enter(key, is_runnable, books);
    }

    pub(super) fn stop_attempt(&mut self, key: AppKey, books: &Books) {
        let was_runnable = self.withdraw(key, books);
        self.apps[key].attempt = AttemptState::default();
        if was_runnable {
            self.promote_after(&application(books, key).user().name, self.apps[key].queue, books);
        }
    }

    /// Counts an attempt's first container as its ApplicationMaster's.
    #[inline]
    pub(super) fn note_container(&mut self, key: AppKey, container: ContainerKey, size: &Amounts) {
        let app = &mut self.apps[key];
        if app.awaits_master() && app.attempt.status != Status::Absent {
            app.attempt.master = Some((container, size.clone()));
            self.queues[app.queue].masters_used += size;
        }
    }

    pub(super) fn relocate(&mut self, key: AppKey, to: &str, txn: &mut Transaction<'_>) -> Result<(), Text> {
        let books = txn.books();
        let app = self.apps.get(key).filter(|app| app.attempt.status != Status::Absent);
        let (from, status) = app.map(|app| (app.queue, app.attempt.status)).ok_or("it has no attempt")?;
        let target = self.find(to, books).filter(|key| self.queues[*key].is_leaf);
        let target = target.ok_or_else(|| format!("{to} is not an existing leaf queue"))?;
        if target == from {
            return Ok(());
        }
        if self.queues[target].terms.is_draining {
            return Err(format!("the queue {to} is draining").into());
        }
        let (user, used) = (application(books, key).user().name.clone(), used_by(application(books, key)));
        // Hadoop counts the application itself against the limits that both queues share.
        let counts_itself = !self.config.is_standalone || status == Status::Waiting;
        let mut entered = self.ascent(target).take_while(|(key, _)| self.ascent(from).all(|(old, _)| old != *key));
        let mut is_runnable = !counts_itself || self.full_limit(&user, target).is_none();
        if status != Status::Waiting {
            entered.try_for_each(|(key, queue)| {
                is_runnable &= queue.running < queue.terms.max_running;
                let fits = (used_in(books, key) + used).fits(&queue.terms.max);
                fits.then_some(()).ok_or_else(|| format!("{} would be above its maximum", queue.path))
            })?;
            is_runnable.then_some(()).ok_or("a limit on running applications has been reached")?;
        }
        drop(entered);

        txn.move_application(key, target).map_err(|refusal| refusal.to_string())?;
        let books = txn.books();
        let was_runnable = self.withdraw(key, books);
        self.apps[key].queue = target;
        self.enter(key, is_runnable, books);
        if let Some((_, size)) = self.apps[key].attempt.master.as_ref().filter(|_| self.config.is_standalone) {
            self.queues[target].masters_used += size;
            self.rank_queue(target, books);
        }
        if was_runnable {
            self.promote_after(&user, from, books);
        }
        self.arm_sweep(books);
        Ok(())
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.sequence += 1;
        self.sequence
    }

    /// Puts an attempt into its leaf's and its user's lists.
    fn enter(&mut self, key: AppKey, is_runnable: bool, books: &Books) {
        let (joined, in_books) = (self.next_number(), application(books, key));
        let (app, user) = (&mut self.apps[key], self.users.entry(in_books.user().name.clone()).or_default());
        let (leaf, queue) = (app.queue, &mut self.queues[app.queue]);
        queue.members_demand += &app.attempt.demand;
        (app.attempt.joined, app.attempt.outline) = (joined, None);
        if is_runnable {
            let tie = tie_of(in_books.started(), in_books.id(), !self.config.is_standalone);
            app.attempt.status = Status::Runnable(queue.apps.join(key, tie));
            queue.runnable.insert((in_books.started(), joined), key);
            queue.even.newcomers.insert(key);
            queue.below_min.extend(app.lacks_min_share().then_some(key));
            user.running += 1;
            self.count_running(leaf, 1, books);
        } else {
            app.attempt.status = Status::Waiting;
            queue.waiting.insert(joined, key);
            user.waiting.insert(app.attempt.arrived, key);
        }
        self.unsettle(leaf, books);
        self.touch(key, books);
    }

    /// Takes an attempt out of those lists, and returns whether it was runnable.
    fn withdraw(&mut self, key: AppKey, books: &Books) -> bool {
        let (app, name) = (&mut self.apps[key], &application(books, key).user().name);
        let (leaf, queue) = (app.queue, &mut self.queues[app.queue]);
        let (status, user) = (std::mem::take(&mut app.attempt.status), self.users.entry(name.clone()).or_default());
        queue.members_demand -= &app.attempt.demand;
        if let Some((_, size)) = &app.attempt.master {
            queue.masters_used -= size;
        }
        queue.waiting.remove(&app.attempt.joined);
        user.waiting.remove(&app.attempt.arrived);
        if let Status::Runnable(slot) = status {
            queue.apps.leave(slot);
            queue.runnable.remove(&(application(books, key).started(), app.attempt.joined));
            queue.even.newcomers.swap_remove(&key);
            queue.even.release(app);
            queue.tally.strike(app);
            queue.below_min.swap_remove(&key);
            user.running -= 1;
        }
        if user.running == 0 && user.waiting.is_empty() {
            self.users.swap_remove(name);
        }
        let was_runnable = matches!(status, Status::Runnable(_));
        if was_runnable {
            self.count_running(leaf, -1, books);
        }
        self.rank_queue(leaf, books);
        self.unsettle(leaf, books);
        if let Some(starvation) = &mut self.apps[key].attempt.starvation {
            starvation.last_at_share.stop(self.watch.last_look);
        }
        was_runnable
    }

    fn count_running(&mut self, leaf: QueueKey, change: isize, books: &Books) {
        self.redivide(leaf, books);
        let mut next = Some(leaf);
        while let Some(queue) = next.map(|key| &mut self.queues[key]) {
            let was_idle = queue.running == 0;
            (queue.running, next) = (queue.running.saturating_add_signed(change), queue.parent);
            if let Some(parent) = next.filter(|_| was_idle || queue.running == 0) {
                self.redivide(parent, books);
            }
        }
    }

    /// Fills the places that an application has freed by leaving `leaf`: at most one for each line that it held up.
    fn promote_after(&mut self, user: &str, leaf: QueueKey, books: &Books) {
        let has_one_place = |running: usize, limit| running + 1 == limit;
        let freed = self.ascent(leaf).filter(|(_, queue)| has_one_place(queue.running, queue.terms.max_running));
        let (top, mut lines) = (freed.last().map(|(key, _)| key), Vec::new());
        top.into_iter().for_each(|top| self.open_lines(top, books, &mut lines));
        let running = |fair: &Self| fair.users.get(user).map_or(0, |user| user.running);
        let (limit, before) = (self.config.limit_of_user(user), running(self));
        lines.extend(has_one_place(before, limit).then_some(Line::User(user)));
        let is_filled = |fair: &Self| {
            top.is_none_or(|top| fair.queues[top].running >= fair.queues[top].terms.max_running)
                && !has_one_place(running(fair), limit)
        };
        let most = if self.config.is_standalone { usize::MAX } else { lines.len() };
        self.promote(&lines, most, is_filled, books);
    }

    /// Makes runnable every waiting application below a queue that passes the limits.
    pub(super) fn promote_below(&mut self, key: QueueKey, books: &Books) {
        let mut lines = Vec::new();
        self.open_lines(key, books, &mut lines);
        self.promote(&lines, usize::MAX, |_| false, books);
    }

    fn open_lines(&self, key: QueueKey, books: &Books, lines: &mut Vec<Line<'_>>) {
        let queue = &self.queues[key];
        if queue.running < queue.terms.max_running {
            lines.extend(queue.is_leaf.then_some(Line::Leaf(key)));
            children(books, key).iter().for_each(|child| self.open_lines(*child, books, lines));
        }
    }

    /// Merges the lines by start, and then by arrival.
    fn promote(&mut self, lines: &[Line<'_>], mut most: usize, is_filled: impl Fn(&Self) -> bool, books: &Books) {
        let after = |fair: &Self, line: usize, place: u64| {
            let waiting = match lines[line] {
                Line::Leaf(key) => &fair.queues[key].waiting,
                Line::User(name) => &fair.users.get(name)?.waiting,
            };
            let (&place, &app) = waiting.range((Bound::Excluded(place), Bound::Unbounded)).next()?;
            Some(Reverse((application(books, app).started(), fair.apps[app].attempt.arrived, line, place, app)))
        };
        let mut heads: BinaryHeap<_> = (0..lines.len()).filter_map(|line| after(self, line, 0)).collect();
        while let Some(Reverse((_, _, line, place, key))) = heads.pop().filter(|_| most > 0 && !is_filled(self)) {
            let (app, user) = (&self.apps[key], &application(books, key).user().name);
            if app.attempt.status == Status::Waiting && self.full_limit(user, app.queue).is_none() {
                // A recovered ApplicationMaster keeps counting.
                let master = self.apps[key].attempt.master.take();
                self.withdraw(key, books);
                self.enter(key, true, books);
                self.apps[key].attempt.master = master;
                most -= 1;
            }
            heads.extend(after(self, line, place));
        }
    }
}
