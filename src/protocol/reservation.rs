use crate::records::{ReservationId, Text};

/// Why a call about a reservation was refused. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ReservationError {
    /// The ResourceManager has reservations switched off.
    #[error(
        "reservations are switched off: set RmConfig::reservations, or yarn.resourcemanager.reservation-system.enable"
    )]
    Off,
    /// The queue does not exist, or takes no reservations.
    #[error("there is no reservable queue {0}")]
    NotReservable(Text),
    /// It was never submitted, or has been deleted or forgotten.
    #[error("{0} is not known: it was never accepted, or has been deleted or dropped")]
    NotFound(ReservationId),
    /// The id is that of another reservation.
    #[error("{0} exists with another definition or in another queue: update it, or get a new id")]
    Exists(ReservationId),
    /// The queue's access lists do not allow it.
    #[error("{user} may not do that to the reservations of the queue {queue}")]
    AccessDenied {
        /// The caller.
        user: Text,
        /// The queue.
        queue: Text,
    },
    /// The call makes no sense, or is beyond a limit, for this reason.
    #[error("the reservation call is invalid: {0}")]
    Invalid(Text),
    /// No way was found to fit the stages beside the other reservations, and within the user's share at each moment.
    #[error("the queue's plan has no room for the reservation between its arrival and its deadline")]
    NoRoom,
    /// It would take the user's average over the queue's window above their quota.
    #[error("the reservation would take its user above their average quota in the queue")]
    OverQuota,
    /// A server that is not ours has refused, in these words.
    #[error("{0}")]
    Other(Text),
}
