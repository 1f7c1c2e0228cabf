//! Changes to a container that has been granted.

use std::fmt;

use super::{Container, ContainerId, Resource, Text};

/// A change to a live container.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Update {
    /// Raises its size to this, once its node has room for the difference.
    Grow(Resource),
    /// Lowers its size to this, at once.
    Shrink(Resource),
    /// Makes an opportunistic container guaranteed, once its node has room for it.
    Promote,
    /// Makes a guaranteed container opportunistic, at once.
    Demote,
}

/// An [`Update`] without its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum UpdateKind {
    /// YARN's `INCREASE_RESOURCE`.
    Grow,
    /// YARN's `DECREASE_RESOURCE`.
    Shrink,
    /// YARN's `PROMOTE_EXECUTION_TYPE`.
    Promote,
    /// YARN's `DEMOTE_EXECUTION_TYPE`.
    Demote,
}

impl Update {
    /// Which of the four it is.
    pub const fn kind(&self) -> UpdateKind {
        match self {
            Self::Grow(_) => UpdateKind::Grow,
            Self::Shrink(_) => UpdateKind::Shrink,
            Self::Promote => UpdateKind::Promote,
            Self::Demote => UpdateKind::Demote,
        }
    }

    /// The size that it asks for, if it changes that.
    pub const fn size(&self) -> Option<&Resource> {
        match self {
            Self::Grow(size) | Self::Shrink(size) => Some(size),
            Self::Promote | Self::Demote => None,
        }
    }
}

impl fmt::Display for UpdateKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Grow => "grow",
            Self::Shrink => "shrink",
            Self::Promote => "promote",
            Self::Demote => "demote",
        })
    }
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(f)?;
        self.size().map_or(Ok(()), |size| write!(f, " to {size:?}"))
    }
}

/// Asks the ResourceManager for an [`Update`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct UpdateRequest {
    /// Which container.
    pub container: ContainerId,
    /// Its present [version](Container::version).
    pub version: u32,
    /// What to change.
    pub update: Update,
}

impl UpdateRequest {
    /// Asks for `update` of a container, as it was last granted or updated.
    pub const fn new(container: &Container, update: Update) -> Self {
        Self { container: container.id, version: container.version, update }
    }
}

/// A container that the ResourceManager has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct UpdatedContainer {
    /// How.
    pub kind: UpdateKind,
    /// The container as it now is. Unless it has shrunk, its node learns of the change only from this token.
    pub container: Container,
}

/// Why a container was not changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum UpdateError {
    /// It has ended, or is not the application's.
    #[error("the container is unknown or has ended")]
    UnknownContainer,
    /// The request names another version than the present one.
    #[error("the container is at version {current}")]
    WrongVersion {
        /// The present one.
        current: u32,
    },
    /// Another update of it is under way.
    #[error("another update of the container is under way")]
    Outstanding,
    /// The size is negative, above the maximum allocation, or for a shrink above the present size.
    #[error("the size is negative, above the maximum allocation, or for a shrink above the present size")]
    OutOfRange,
    /// It would have an opportunistic container grow, or make one on a cluster that allows none.
    #[error("an opportunistic container cannot grow, and none can be made where they are switched off")]
    Opportunistic,
    /// A real cluster refused for another reason, in these words.
    #[error("{0}")]
    Other(Text),
}

/// What a signal to a container's process is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum SignalCommand {
    /// `SIGQUIT`, on which a JVM prints its threads. Most other programs die of it.
    ThreadDump,
    /// `SIGTERM`.
    GracefulShutdown,
    /// `SIGKILL`.
    ForcefulShutdown,
}
