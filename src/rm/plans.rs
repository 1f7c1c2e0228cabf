//! Keeping reservable queues in step with their plans, and applications in their reservations.

use std::collections::BTreeMap;

use super::{AppRef, Record, ResourceManager, TimerKind, application::AppEvent, stored};
use crate::{
    collections::{Lookup, Set, arrange},
    records::{ApplicationId, ReservationId, Text, Timestamp},
    scheduler::{
        Amounts, Queue, QueueKey, ReservationRules,
        plan::{Plan, Planner},
    },
};

#[derive(Debug, Default)]
pub(super) struct Plans {
    /// By their queues' paths.
    pub(super) by_queue: BTreeMap<Text, Plan>,
    pub(super) queues: Lookup<ReservationId, Text>,
    pub(super) last_number: u64,
    /// When the queues are next brought in step.
    due: Option<Timestamp>,
    /// Nothing is dropped before this time, since after a restart the nodes need time to come back.
    pub(super) settled_from: Timestamp,
}

pub(super) fn reservation_key(application: ApplicationId) -> String {
    format!("{}{application}", stored::RESERVED_PREFIX)
}

impl ResourceManager {
    #[cfg(feature = "replay")]
    pub(crate) fn takes_reservations(&self) -> bool {
        self.config.reservations
    }

    pub(super) fn rules_of(&self, queue: QueueKey) -> Option<&ReservationRules> {
        self.scheduler.policy().reservation_rules(queue).map(|(rules, _)| rules)
    }

    /// Calls `plan` with what a reservable queue's plan is made with.
    pub(super) fn with_planner<T>(&self, queue: QueueKey, plan: impl FnOnce(&Planner<'_>) -> T) -> Option<T> {
        let (policy, books) = (self.scheduler.policy(), self.books());
        let capacity = policy.share(queue, books).map_or(Amounts::ZERO, |share| share.guarantee);
        let mut planner =
            Planner::new(policy.reservation_rules(queue)?, &capacity, self.config.reservation_step, books);
        (planner.favors_early, planner.smoothness) = (self.config.reserves_early, self.config.reservation_smoothness);
        Some(plan(&planner))
    }

    /// Gives each reservable queue a plan, after a start or a change of the policy's settings.
    pub(super) fn find_plans(&mut self) {
        if !self.config.reservations {
            return;
        }
        let reservable = self.all_queues().into_iter().filter(|(key, _)| self.rules_of(*key).is_some());
        for path in Vec::from_iter(reservable.map(|(_, queue)| queue.path().clone())) {
            self.plans.by_queue.entry(path).or_default();
        }
        self.follow_plans(false);
        self.follow_plans_soon();
    }

    fn plan_step(&self) -> u64 {
        (Timestamp::ZERO + self.config.reservation_step).as_millis()
    }

    /// Has the queues brought in step at the next multiple of the step, if there are reservations.
    #[inline]
    pub(super) fn follow_plans_soon(&mut self) {
        if !self.plans.queues.is_empty() {
            self.follow_plans_by(0);
        }
    }

    /// The same, in time for a change at `turn`. Queues follow their plans up to a step early.
    pub(super) fn follow_plans_by(&mut self, turn: u64) {
        let step = self.plan_step();
        let due = (turn.div_ceil(step).saturating_sub(1)).max(self.now.as_millis() / step + 1).saturating_mul(step);
        let due = Timestamp::from_millis(due).max(self.plans.settled_from);
        if due > self.now && self.plans.due.is_none_or(|earlier| due < earlier) {
            self.stop_following_plans();
            self.plans.due = Some(due);
            self.deadlines.insert((due, TimerKind::Reservations), self.now);
        }
    }

    fn stop_following_plans(&mut self) {
        if let Some(due) = self.plans.due.take() {
            self.deadlines.remove(&(due, TimerKind::Reservations));
        }
    }

    /// Brings every reservable queue in step. With `may_drop`, a plan that no longer fits loses reservations; otherwise
    /// each gets less.
    pub(super) fn follow_plans(&mut self, may_drop: bool) {
        self.stop_following_plans();
        for path in Vec::from_iter(self.plans.by_queue.keys().cloned()) {
            self.follow_plan(&path, may_drop);
        }
    }

    pub(super) fn follow_plan(&mut self, path: &Text, may_drop: bool) {
        let Some((key, rules)) = self.books().find_queue(path).and_then(|key| Some((key, self.rules_of(key)?.clone())))
        else {
            return self.run_down_plan(path);
        };
        let step = self.plan_step();
        let time = self.now.as_millis().div_ceil(step).saturating_mul(step);
        let mut plan = std::mem::take(self.plans.by_queue.entry(path.clone()).or_default());
        let (mut gone, mut parts) = (Vec::new(), Vec::new());
        self.with_planner(key, |planner| {
            if may_drop && planner.is_over_capacity(plan.load_at(time)) {
                let until = (self.now + rules.enforcement_window).as_millis().max(time.saturating_add(1));
                gone = plan.shed(self.now.as_millis(), until, |load| planner.is_over_capacity(load));
            }
            let part = |(id, booked): (ReservationId, _)| {
                (id.to_string().into(), planner.fraction(booked, plan.load_at(time)))
            };
            parts.extend(plan.active_at(time).map(|(id, found)| part((id, found.booked.at(time)))));
        });
        let memory = (Timestamp::ZERO + rules.window).as_millis();
        gone.extend(time.checked_sub(memory).map(|time| plan.forget_until(time)).unwrap_or_default());
        let next_turn = plan.next_turn(time, memory);
        self.plans.by_queue.insert(path.clone(), plan);
        gone.into_iter().for_each(|id| self.forget_reservation(id));

        let rest = 1.0 - parts.iter().map(|(_, fraction): &(Text, f32)| fraction).sum::<f32>();
        parts.push((Queue::default_child(path), rest.max(0.0)));
        let is_cleared = self.clear_ended(key, &parts, rules.moves_on_expiry);
        self.scheduler.divide_reserved(key, &parts);
        self.act_on_decisions();
        next_turn.into_iter().chain((!is_cleared).then_some(0)).for_each(|turn| self.follow_plans_by(turn));
    }

    /// Keeps the reservations of a queue that is no longer reservable until their deadlines, in case it becomes so again.
    fn run_down_plan(&mut self, path: &Text) {
        let Some(mut plan) = self.plans.by_queue.remove(path) else { return };
        plan.forget_until(self.now.as_millis()).into_iter().for_each(|id| self.forget_reservation(id));
        plan.next_turn(u64::MAX - 1, 0).into_iter().for_each(|deadline| self.follow_plans_by(deadline));
        if !plan.is_empty() {
            self.plans.by_queue.insert(path.clone(), plan);
        }
    }

    pub(super) fn forget_reservation(&mut self, id: ReservationId) {
        self.plans.queues.remove(&id);
        self.persist(|_| Record::Delete { key: id.to_string() }, None);
    }

    /// Moves or kills the applications of a reservable queue's children that are not among `parts`. Returns whether
    /// none is left there.
    fn clear_ended(&mut self, key: QueueKey, parts: &[(Text, f32)], moves: bool) -> bool {
        let (books, staying) = (self.scheduler.books(), Set::from_iter(parts.iter().map(|(name, _)| name.as_str())));
        let Some(plan) = books.queue(key) else { return true };
        let has_ended =
            |child: &Queue| child.applications() > 0 && !staying.contains(&child.path()[plan.path().len() + 1..]);
        let ended =
            Set::from_iter(plan.children().iter().filter(|child| books.queue(**child).is_some_and(has_ended)).copied());
        if ended.is_empty() {
            return true;
        }
        let stranded = books.applications().filter(|(_, application)| ended.contains(&application.queue()));
        let mut stranded = Vec::from_iter(stranded.map(|(key, application)| (application.id(), key)));
        arrange(&mut stranded, Clone::clone);
        let default = format!("{}.{}", plan.path(), Queue::default_child(plan.path()));
        stranded.retain(|(_, key)| !moves || self.scheduler.move_application(*key, &default).is_err());
        for (id, key) in &stranded {
            let reason = format!("Application {id} was killed at the end of its reservation");
            self.tell_application(self.apps_by_key[*key], AppEvent::Kill(reason.into()));
        }
        stranded.is_empty()
    }

    /// The leaf for an application that names `queue`, if that is reservable: its reservation's, or the default one.
    pub(super) fn leaf_in_plan(
        &self,
        queue: &str,
        reservation: Option<ReservationId>,
        is_recovered: bool,
    ) -> Result<Option<Text>, Text> {
        let (policy, books) = (self.scheduler.policy(), self.books());
        let reservable =
            |name| policy.find_queue(name, books).and_then(|key| Some((books.queue(key)?.path(), self.rules_of(key)?)));
        // One that was moved into a reservation names that one's own queue.
        let moved_into = || {
            let (parent, name) = queue.rsplit_once('.').filter(|_| is_recovered)?;
            Some((reservable(parent)?, Some(name.parse().ok()?)))
        };
        let Some(((path, rules), reservation)) = reservable(queue).map(|plan| (plan, reservation)).or_else(moved_into)
        else {
            return Ok(None);
        };
        match reservation.map(|id| (id, format!("{path}.{id}"))) {
            Some((_, own)) if books.find_queue(&own).is_some() => Ok(Some(own.into())),
            Some((id, _)) if !(is_recovered && rules.moves_on_expiry) => {
                Err(format!("{id} is not active in the queue {path}: it has not begun, is over, or is another queue's")
                    .into())
            }
            _ => Ok(Some(format!("{path}.{}", Queue::default_child(path)).into())),
        }
    }

    /// Stores which reservation an application is to run in, ahead of the application itself.
    pub(super) fn save_reservation_of(&mut self, app: AppRef) {
        let (id, reservation) = (self.apps[app].id, self.apps[app].submission.reservation);
        if let Some(reservation) = reservation {
            self.persist(|_| stored::put(reservation_key(id), &reservation.to_string()), None);
        }
    }
}
