use std::convert::Infallible;

use crate::records::{ConstraintTooLarge, RejectionReason, Resource, ResourceError, SchedulingRequest, Text};

/// The outcome of a call that can be refused with `E`.
pub type CallResult<T, E = Infallible> = Result<T, CallError<E>>;

/// Why a call gave no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum CallError<E> {
    /// The server heard the call and said no.
    #[error(transparent)]
    Refused(#[from] E),
    /// The call or its reply did not get through.
    #[error(transparent)]
    Undelivered(Undelivered),
}

impl<E> CallError<E> {
    /// The server's refusal, if that is what this is.
    pub fn refusal(self) -> Option<E> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            Self::Undelivered(_) => None,
        }
    }
}

/// How a call failed to get through, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Undelivered {
    /// The server never got it.
    #[error("the call was not sent: {0}")]
    NotSent(Text),
    /// The server may or may not have acted on it. Send it again unchanged.
    #[error("the call's outcome is unknown: {0}")]
    Unknown(Text),
}

/// What is wrong with an ask.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum AskError {
    /// It is larger than any container may be.
    #[error("it asks for {asked}, but the maximum allocation is {maximum}")]
    OverMaximum {
        /// The size asked for.
        asked: Resource,
        /// The largest size allowed.
        maximum: Resource,
    },
    /// Its size cannot be counted.
    #[error(transparent)]
    Resource(#[from] ResourceError),
    /// It names a partition that the cluster does not have.
    #[error("the cluster has no node label {0:?}")]
    UnknownLabel(Text),
    /// It names a label, but is for a host or rack.
    #[error("only an ask for `*` may name a node label")]
    LabelOnPlace,
    /// Its queue may not use that label.
    #[error("the queue {queue} may not use the node label {label:?}")]
    LabelNotAccessible {
        /// The queue.
        queue: Text,
        /// The label.
        label: Text,
    },
    /// It needs a resource of which its queue may have none.
    #[error("the queue {queue} has a maximum of 0 for {resource}")]
    QueueHasNone {
        /// The queue.
        queue: Text,
        /// The resource type.
        resource: Text,
    },

    /// With it, the demand would be more than the books can add up.
    #[error("the application's demand would be above the limit of 2^56, or the cluster's above 2^60")]
    TooMuchDemand,
    /// Its constraint is too large.
    #[error(transparent)]
    Constraint(#[from] ConstraintTooLarge),
    /// It has too many allocation tags.
    #[error("a container has at most {} allocation tags", SchedulingRequest::MAX_TAGS)]
    TooManyTags,
    /// It is a scheduling request, and the cluster takes none.
    #[error(transparent)]
    NoConstraints(#[from] NoConstraints),
    /// Its priority and request id are those of an ask of the other kind, or of another scheduling request.
    #[error("its priority and request id are in use for another kind of ask, size, tags or constraint")]
    KeyInUse,
    /// It is a scheduling request that the ResourceManager has given up on.
    #[error(transparent)]
    Rejected(#[from] RejectionReason),
    /// An [`Ask`](crate::am::Ask) combines what YARN cannot.
    #[error("an opportunistic container cannot be kept to places or a label, and tags or a constraint go with neither")]
    Combination,
    /// A real cluster refused for another reason, in these words.
    #[error("{0}")]
    Other(Text),
}

/// The cluster has no handler for placement constraints, or its scheduler cannot be that handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[error("the cluster takes no placement constraints: its handler is disabled, or its scheduler cannot place them")]
pub struct NoConstraints;

/// A tracking URL of this many bytes, which is more than the ResourceManager stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[error("the tracking URL has {0} bytes, and the limit is {limit}", limit = Self::LIMIT)]
pub struct UrlTooLong(pub usize);

impl UrlTooLong {
    /// The most bytes that a tracking URL may have.
    pub const LIMIT: usize = 16 * 1024;

    pub(crate) fn check(url: &str) -> Result<(), Self> {
        if url.len() > Self::LIMIT { Err(Self(url.len())) } else { Ok(()) }
    }
}
