//! The calls about reservations.

use std::ops::RangeInclusive;

use super::{ResourceManager, stored_forms::reservation_record};
use crate::{
    protocol::ReservationError,
    records::{Booking, ReservationDefinition, ReservationId, ReservationReport, Text, Timestamp},
    scheduler::{
        AccessList, Amounts, QueueKey, ReservationRules,
        plan::{Reservation, Skyline},
    },
};

/// The most reservations in all plans together.
const MAX_RESERVATIONS: usize = 100_000;

type Result<T> = std::result::Result<T, ReservationError>;

impl ResourceManager {
    fn check_enabled(&self) -> Result<()> {
        self.config.reservations.then_some(()).ok_or(ReservationError::Off)
    }

    pub(super) fn new_reservation(&mut self) -> Result<ReservationId> {
        self.check_enabled()?;
        self.plans.last_number += 1;
        Ok(ReservationId::new(self.started, self.plans.last_number))
    }

    /// A reservable queue's key and path.
    fn find_plan(&self, name: &str) -> Result<(QueueKey, Text)> {
        self.check_enabled()?;
        let key = self.scheduler.policy().find_queue(name, self.books()).filter(|key| self.rules_of(*key).is_some());
        key.and_then(|key| Some((key, self.books().queue(key)?.path().clone())))
            .ok_or(ReservationError::NotReservable(name.into()))
    }

    fn queue_with(&self, id: ReservationId) -> Result<Text> {
        self.check_enabled()?;
        self.plans.queues.get(&id).cloned().ok_or(ReservationError::NotFound(id))
    }

    fn reservation(&self, path: &str, id: ReservationId) -> Option<&Reservation> {
        self.plans.by_queue.get(path)?.get(id)
    }

    /// Lets through the owner of the reservation `id`, the queue's administrators, and those on `list`.
    fn check_reservation_access(
        &self,
        user: &str,
        path: &Text,
        id: Option<ReservationId>,
        list: fn(&ReservationRules) -> &AccessList,
    ) -> Result<()> {
        let caller = self.config.user(user);
        let is_allowed = !(self.config.checks_access && self.config.checks_reservation_access)
            || id.and_then(|id| self.reservation(path, id)).is_some_and(|found| found.user == user)
            || self
                .books()
                .find_queue(path)
                .and_then(|key| self.rules_of(key))
                .is_some_and(|rules| list(rules).allows(&caller) || rules.administrators.allows(&caller));
        is_allowed.then_some(()).ok_or(ReservationError::AccessDenied { user: caller.name, queue: path.clone() })
    }

    fn check_definition(&self, (key, path): &(QueueKey, Text), definition: &ReservationDefinition) -> Result<()> {
        let checked = self.with_planner(*key, |planner| planner.check(definition, self.now));
        checked.ok_or_else(|| ReservationError::NotReservable(path.clone()))?
    }

    pub(super) fn submit_reservation(
        &mut self,
        user: &str,
        id: ReservationId,
        queue: &str,
        definition: ReservationDefinition,
    ) -> Result<()> {
        let plan = self.find_plan(queue)?;
        self.check_definition(&plan, &definition)?;
        if self.plans.queues.contains_key(&id) {
            let is_repeat = self.reservation(&plan.1, id).is_some_and(|found| found.definition == definition);
            return is_repeat.then_some(()).ok_or(ReservationError::Exists(id));
        }
        self.check_reservation_access(user, &plan.1, None, |rules| &rules.submitters)?;
        if self.plans.queues.len() >= MAX_RESERVATIONS {
            return Err(ReservationError::Invalid(
                format!("the cluster has its limit of {MAX_RESERVATIONS} reservations").into(),
            ));
        }
        let is_imminent = definition.arrival.since(self.now) < self.config.reservation_step;
        self.book(user, id, &plan, definition)?;
        if is_imminent {
            self.follow_plan(&plan.1, self.now >= self.plans.settled_from);
        }
        Ok(())
    }

    pub(super) fn update_reservation(
        &mut self,
        user: &str,
        id: ReservationId,
        definition: ReservationDefinition,
    ) -> Result<()> {
        let plan = self.find_plan(&self.queue_with(id)?)?;
        self.check_definition(&plan, &definition)?;
        self.check_reservation_access(user, &plan.1, Some(id), |rules| &rules.administrators)?;
        self.book(user, id, &plan, definition)
    }

    fn book(
        &mut self,
        user: &str,
        id: ReservationId,
        (key, path): &(QueueKey, Text),
        definition: ReservationDefinition,
    ) -> Result<()> {
        self.plans.by_queue.entry(path.clone()).or_default();
        let booked = self.with_planner(*key, |planner| self.plans.by_queue[path].admit(id, user, &definition, planner));
        let booked = booked.ok_or_else(|| ReservationError::NotReservable(path.clone()))??;
        self.enter_reservation(id, path, Reservation { user: user.into(), accepted: self.now, definition, booked });
        if let Some(found) = self.reservation(path, id) {
            let record = reservation_record(path, &self.describe_reservation(id, found));
            self.persist(|_| record, None);
        }
        self.follow_plans_soon();
        Ok(())
    }

    fn enter_reservation(&mut self, id: ReservationId, path: &Text, reservation: Reservation) {
        self.plans.by_queue.entry(path.clone()).or_default().insert(id, reservation);
        self.plans.queues.insert(id, path.clone());
    }

    /// Takes up a stored reservation. One that needs a resource type which the cluster no longer has stays stored, until a
    /// restart after its deadline.
    pub(super) fn recover_reservation(&mut self, path: &Text, report: ReservationReport) {
        let ReservationReport { id, user, accepted, definition, bookings } = report;
        let mut booked = Skyline::default();
        for Booking { from, until, resource } in bookings {
            let Ok(size) = Amounts::from_resource(&resource, self.books().types()) else {
                if definition.deadline <= self.now {
                    self.forget_reservation(id);
                }
                return;
            };
            booked.add(from.as_millis()..until.as_millis(), &size, 1);
        }
        self.enter_reservation(id, path, Reservation { user, accepted, definition, booked });
    }

    pub(super) fn delete_reservation(&mut self, user: &str, id: ReservationId) -> Result<()> {
        let path = self.queue_with(id)?;
        self.check_reservation_access(user, &path, Some(id), |rules| &rules.administrators)?;
        self.plans.by_queue.entry(path).or_default().remove(id);
        self.follow_plans_soon();
        self.forget_reservation(id);
        Ok(())
    }

    pub(super) fn report_reservation(
        &self,
        user: &str,
        queue: &str,
        id: ReservationId,
    ) -> Result<Option<ReservationReport>> {
        let (_, path) = self.find_plan(queue)?;
        self.check_reservation_access(user, &path, Some(id), |rules| &rules.listers)?;
        Ok(self.reservation(&path, id).map(|found| self.describe_reservation(id, found)))
    }

    pub(super) fn list_reservations(
        &self,
        user: &str,
        queue: &str,
        during: &RangeInclusive<Timestamp>,
    ) -> Result<Vec<ReservationReport>> {
        let plan = self.find_plan(queue)?;
        if during.is_empty() {
            return Err(ReservationError::Invalid("the time to list ends before it starts".into()));
        }
        self.check_reservation_access(user, &plan.1, None, |rules| &rules.listers)?;
        let overlaps =
            |wanted: &ReservationDefinition| wanted.arrival <= *during.end() && wanted.deadline > *during.start();
        let all = self.plans.by_queue.get(&plan.1).into_iter().flat_map(|plan| plan.iter());
        Ok(all
            .filter(|(_, found)| overlaps(&found.definition))
            .map(|(id, found)| self.describe_reservation(id, found))
            .collect())
    }

    fn describe_reservation(&self, id: ReservationId, found: &Reservation) -> ReservationReport {
        let bookings = found.booked.blocks().map(|(span, level)| Booking {
            from: Timestamp::from_millis(span.start),
            until: Timestamp::from_millis(span.end),
            resource: level.to_resource(self.books().types()),
        });
        ReservationReport {
            id,
            user: found.user.clone(),
            accepted: found.accepted,
            definition: found.definition.clone(),
            bookings: bookings.collect(),
        }
    }
}
