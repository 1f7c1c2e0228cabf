//! The steps about reservations.

use serde::Deserialize;
use serde_json::{Map, json};

use super::{
    Observation, StepError,
    stage::{DEFAULT_USER, START, Stage},
    step::Amounts,
};
use crate::{
    protocol::ClientProtocol,
    records::{self, ReservationDefinition, ReservationId, StageOrder, Timestamp, millis},
};

/// Times are in milliseconds from the script's start.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reserve {
    reservation: String,
    #[serde(default)]
    queue: String,
    user: Option<String>,
    arrival: u64,
    deadline: u64,
    #[serde(default)]
    order: StageOrder,
    #[serde(default)]
    stages: Vec<Wanted>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    resource: Amounts,
    count: u32,
    gang: Option<u32>,
    ms: u64,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ListReservations {
    queue: String,
    reservation: Option<String>,
    user: Option<String>,
    #[serde(default)]
    from: u64,
    until: Option<u64>,
}

impl Stage {
    /// A name that is new gets the next id.
    pub(super) fn reservation_id(&mut self, name: String) -> ReservationId {
        ReservationId::new(START, self.reservations.insert_full(name).0 as u64 + 1)
    }

    /// The last part of a queue's name, or the name of the reservation that it is for.
    pub(super) fn short_name(&self, queue: &str) -> String {
        let last = queue.rsplit('.').next().unwrap_or(queue);
        let mut named =
            (1..).zip(&self.reservations).filter(|(number, _)| last.parse() == Ok(ReservationId::new(START, *number)));
        named.next().map_or(last, |(_, name)| name).to_owned()
    }

    pub(super) fn reserve(&mut self, step: Reserve, is_update: bool, seen: &mut Observation) -> Result<(), StepError> {
        let mut wanted =
            ReservationDefinition::new(START + millis(step.arrival), START + millis(step.deadline)).order(step.order);
        for Wanted { resource, count, gang, ms } in step.stages {
            wanted = wanted
                .stage(records::Stage::new(self.names.resource(&resource)?, count, millis(ms)).gang(gang.unwrap_or(1)));
        }
        let (id, user) = (self.reservation_id(step.reservation), step.user.as_deref().unwrap_or(DEFAULT_USER));
        seen.reply(match is_update {
            true => self.rm.at(self.now).update_reservation(user, id, wanted),
            false => self.rm.at(self.now).submit_reservation(user, id, &step.queue, wanted),
        });
        Ok(())
    }

    pub(super) fn delete_reservation(&mut self, name: String, user: Option<&str>, seen: &mut Observation) {
        let id = self.reservation_id(name);
        seen.reply(self.rm.at(self.now).delete_reservation(user.unwrap_or(DEFAULT_USER), id));
    }

    pub(super) fn list_reservations(&mut self, step: ListReservations, seen: &mut Observation) {
        let (id, user) =
            (step.reservation.map(|name| self.reservation_id(name)), step.user.as_deref().unwrap_or(DEFAULT_USER));
        let during = START + millis(step.from)..=step.until.map_or(Timestamp::MAX, |until| START + millis(until));
        // Hadoop has one call for both, which checks the times even beside an id.
        let found = match id.filter(|_| !during.is_empty()) {
            Some(id) => self.rm.at(self.now).reservation(user, &step.queue, id).map(Vec::from_iter),
            None => self.rm.at(self.now).reservations(user, &step.queue, during),
        };
        let Some(reports) = seen.reply(found) else {
            return;
        };
        let listed = reports.into_iter().map(|report| {
            let time = |time: Timestamp| time.as_millis().saturating_sub(START.as_millis());
            let blocks = report
                .bookings
                .iter()
                .map(|it| json!([time(it.from), time(it.until), it.resource.memory_mb, it.resource.vcores]));
            (self.short_name(&report.id.to_string()), blocks.collect())
        });
        seen.put("reservations", Map::from_iter(listed));
    }

    /// The memory that each child of a queue is guaranteed, to the nearest 512 MB.
    pub(super) fn shares(&mut self, queue: &str, seen: &mut Observation) {
        let Some(all) = seen.reply(self.rm.at(self.now).queues(DEFAULT_USER)) else { return };
        let children =
            all.into_iter().filter(|child| child.name.rsplit_once('.').is_some_and(|(parent, _)| parent == queue));
        let shares = children.map(|child| {
            (self.short_name(&child.name), json!((child.guarantee.unwrap_or_default().memory_mb + 256) / 512 * 512))
        });
        seen.put("shares", Map::from_iter(shares));
    }
}
