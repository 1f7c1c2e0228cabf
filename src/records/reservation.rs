use std::time::Duration;

use super::{ReservationId, Resource, Text, Timestamp};

/// Capacity that is wanted at some time between an arrival and a deadline. The ResourceManager chooses when.
///
/// ```
/// use worsted::records::{ReservationDefinition, Resource, Stage, StageOrder, Timestamp, minutes};
///
/// let (size, start) = (Resource::new(2048, 1), Timestamp::from_millis(60_000));
/// let nightly = ReservationDefinition::new(start, start + minutes(60))
///     .order(StageOrder::InOrder)
///     .stage(Stage::new(size.clone(), 100, minutes(5)))
///     .stage(Stage::new(size, 10, minutes(10)).gang(10));
/// assert_eq!(nightly.stages.len(), 2);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ReservationDefinition {
    /// A name for people.
    pub name: Text,
    /// The earliest start.
    pub arrival: Timestamp,
    /// The latest end.
    pub deadline: Timestamp,
    /// What is wanted.
    pub stages: Vec<Stage>,
    /// How the stages go together.
    pub order: StageOrder,
}

impl ReservationDefinition {
    /// One with no name and no stages yet, all of which will be needed.
    pub const fn new(arrival: Timestamp, deadline: Timestamp) -> Self {
        Self { name: Text::EMPTY, arrival, deadline, stages: Vec::new(), order: StageOrder::All }
    }

    /// Sets the name.
    #[must_use]
    pub fn name(self, name: impl Into<Text>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Adds a stage.
    #[must_use]
    pub fn stage(mut self, stage: Stage) -> Self {
        self.stages.push(stage);
        self
    }

    /// Sets how the stages go together.
    #[must_use]
    pub fn order(self, order: StageOrder) -> Self {
        Self { order, ..self }
    }
}

/// Some containers of one size, each for one length of time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Stage {
    /// The size of each.
    pub resource: Resource,
    /// How many there are in all; a multiple of `gang`.
    pub containers: u32,
    /// How many must run at the same time.
    pub gang: u32,
    /// How long each runs.
    pub duration: Duration,
}

impl Stage {
    /// Containers that need not run at the same time.
    pub const fn new(resource: Resource, containers: u32, duration: Duration) -> Self {
        Self { resource, containers, gang: 1, duration }
    }

    /// Sets how many must run at the same time.
    #[must_use]
    pub fn gang(self, gang: u32) -> Self {
        Self { gang, ..self }
    }
}

/// How a reservation's stages go together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "snake_case"))]
pub enum StageOrder {
    /// They are alternatives, of which one is enough.
    Any,
    /// All are needed, at any times.
    #[default]
    All,
    /// Each starts once the one before has ended.
    InOrder,
    /// Each starts just as the one before ends, and has no pause in it.
    NoGap,
}

/// What a ResourceManager tells of a reservation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ReservationReport {
    /// Its id.
    pub id: ReservationId,
    /// Who submitted it, or last changed it.
    pub user: Text,
    /// When that was.
    pub accepted: Timestamp,
    /// What was asked for.
    pub definition: ReservationDefinition,
    /// What is set aside, in order of time.
    pub bookings: Vec<Booking>,
}

impl ReservationReport {
    /// A reservation with no bookings yet.
    pub fn new(
        id: ReservationId,
        user: impl Into<Text>,
        accepted: Timestamp,
        definition: ReservationDefinition,
    ) -> Self {
        Self { id, user: user.into(), accepted, definition, bookings: Vec::new() }
    }
}

/// An amount that is set aside for a time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Booking {
    /// From when.
    pub from: Timestamp,
    /// Until just before when.
    pub until: Timestamp,
    /// How much.
    pub resource: Resource,
}
