//! Reservations of future capacity.

use super::{Read, RpcError, Wire, codes, int, long, natural, pb, read};
use crate::records::{
    Booking, ReservationDefinition, ReservationId, ReservationReport, Resource, Stage, StageOrder, millis,
};

/// The recurrence of a reservation that has none.
const ONCE: &str = "0";

codes! {
    StageOrder, "a reservation's interpreter" { Any = 0, All = 1, InOrder = 2, NoGap = 3 }
}

impl Wire for ReservationId {
    type Message = pb::ReservationId;

    fn write(&self) -> pb::ReservationId {
        pb::ReservationId { number: self.number().cast_signed(), cluster: self.cluster_timestamp().write() }
    }

    fn read(id: pb::ReservationId) -> Read<Self> {
        Ok(Self::new(read(id.cluster)?, id.number.cast_unsigned()))
    }
}

impl Wire for ReservationDefinition {
    type Message = pb::Definition;

    fn write(&self) -> pb::Definition {
        pb::Definition {
            stages: pb::Stages { all: self.stages.write(), order: Some(self.order.write()) },
            arrival: self.arrival.write(),
            deadline: self.deadline.write(),
            name: self.name.to_string(),
            recurrence: Some(ONCE.into()),
            priority: None,
        }
    }

    fn read(given: pb::Definition) -> Read<Self> {
        if given.recurrence.is_some_and(|period| period != ONCE) || given.priority.is_some_and(|it| it.value > 0) {
            return Err(RpcError::Unsupported("a reservation that recurs, or has a priority,".into()));
        }
        let mut definition = Self::new(read(given.arrival)?, read(given.deadline)?).name(given.name);
        definition.stages = read(given.stages.all)?;
        Ok(definition.order(Option::read(given.stages.order)?.unwrap_or_default()))
    }
}

impl Wire for Stage {
    type Message = pb::Stage;

    fn write(&self) -> pb::Stage {
        let (containers, gang) = (Some(int(self.containers)), Some(int(self.gang)));
        pb::Stage { size: self.resource.write(), containers, gang, duration: Some(long(self.duration.as_millis())) }
    }

    fn read(given: pb::Stage) -> Read<Self> {
        let containers = natural(given.containers.unwrap_or(1), "a stage's number of containers")?;
        let duration = millis(natural(given.duration.unwrap_or(-1), "a stage's duration")?);
        Ok(Self::new(read(given.size)?, containers, duration).gang(natural(given.gang.unwrap_or(1), "a stage's gang")?))
    }
}

impl Wire for Booking {
    type Message = pb::Booking;

    fn write(&self) -> pb::Booking {
        pb::Booking { from: self.from.write(), until: self.until.write(), size: self.resource.write() }
    }

    fn read(given: pb::Booking) -> Read<Self> {
        Ok(Self { from: read(given.from)?, until: read(given.until)?, resource: read(given.size)? })
    }
}

impl Wire for ReservationReport {
    type Message = pb::ReservationReport;

    fn write(&self) -> pb::ReservationReport {
        pb::ReservationReport {
            definition: self.definition.write(),
            bookings: self.bookings.write(),
            user: self.user.to_string(),
            accepted: self.accepted.write(),
            id: self.id.write(),
        }
    }

    /// Hadoop also lists the times in which nothing is set aside.
    fn read(given: pb::ReservationReport) -> Read<Self> {
        let mut bookings: Vec<Booking> = read(given.bookings)?;
        bookings.retain(|booking| booking.resource != Resource::ZERO);
        bookings.sort_by_key(|booking| booking.from);
        let (user, accepted) = (given.user.into(), read(given.accepted)?);
        Ok(Self { id: read(given.id)?, user, accepted, definition: read(given.definition)?, bookings })
    }
}
