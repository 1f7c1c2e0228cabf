use crate::records::{ResourceError, Text};

/// Why a setting, or a change to the queues, was refused. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FairError {
    /// A setting is outside its range.
    #[error("{setting} must be {rule}")]
    OutOfRange {
        /// The name of its setter, after its queue if it has one.
        setting: Text,
        /// Its range.
        rule: &'static str,
    },
    /// A setting's resources cannot be counted.
    #[error("{setting} is invalid: {cause}")]
    Resource {
        /// The name of its setter, after its queue if it has one.
        setting: Text,
        /// What is wrong with them.
        cause: ResourceError,
    },
    /// A queue's path is malformed.
    #[error(
        "{0:?} is not a queue's path: up to 64 names joined by dots, none empty or with white space around it, in up \
         to 1024 bytes"
    )]
    QueueName(Text),
    /// A placement rule cannot work.
    #[error("placement rule {number} {problem}")]
    Rule {
        /// Its place in the list, from 1.
        number: usize,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The queue does not exist.
    #[error("there is no queue {0}")]
    NoQueue(Text),
    /// The queue is the root, or has applications in or below it.
    #[error("the queue {0} is the root or has applications, so it cannot be removed or made a parent")]
    InUse(Text),
    /// The queue's order does not go with its parent's or a child's.
    #[error("{0} cannot have that order: only a drf queue can have drf queues below it, and a fifo queue has none")]
    Order(Text),
}

impl FairError {
    pub(super) fn unless(holds: bool, setting: impl Into<Text>, rule: &'static str) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::OutOfRange { setting: setting.into(), rule }) }
    }
}
