use std::{collections::BTreeMap, ops::RangeInclusive};

use super::{AskError, CallResult, ReservationError};
use crate::records::{
    ApplicationFilter, ApplicationId, ApplicationReport, AttemptId, AttemptReport, ContainerId, ContainerReport,
    LabelReport, NodeReport, QueueInfo, ReservationDefinition, ReservationId, ReservationReport, Resource,
    ResourceTypes, SignalCommand, Submission, Text, Timestamp,
};

/// The ResourceManager as its users see it. `user` is the caller's name, which the host vouches for.
pub trait ClientProtocol {
    /// Issues an id to submit an application under.
    fn new_application(&mut self, user: &str) -> CallResult<NewApplication, NewApplicationError>;

    /// Submits an application. Submitting a known id again succeeds and does nothing.
    ///
    /// A refusal by the scheduler, such as an unknown queue, is no error here: the application turns `FAILED`.
    fn submit_application(
        &mut self,
        user: &str,
        id: ApplicationId,
        submission: Submission,
    ) -> CallResult<(), SubmitError>;

    /// Says where an application stands.
    fn application_report(&mut self, user: &str, id: ApplicationId) -> CallResult<ApplicationReport, ApplicationError>;

    /// Lists the applications that pass `filter`, in order of id. Those that ended long ago are forgotten.
    fn applications(&mut self, user: &str, filter: ApplicationFilter) -> CallResult<Vec<ApplicationReport>>;

    /// Lists an application's attempts, oldest first. Failures that no longer count may be left out.
    fn attempts(&mut self, user: &str, id: ApplicationId) -> CallResult<Vec<AttemptReport>, ApplicationError>;

    /// Kills an application. Returns whether the kill is complete; repeat the call until it is.
    fn kill_application(&mut self, user: &str, id: ApplicationId) -> CallResult<bool, ApplicationError>;

    /// Fails an attempt, which counts towards its application's limit.
    fn fail_application_attempt(&mut self, user: &str, id: AttemptId) -> CallResult<(), ApplicationError>;

    /// Moves an accepted or running application to another queue, with its containers.
    fn move_application(&mut self, user: &str, id: ApplicationId, queue: &str) -> CallResult<(), ApplicationError>;

    /// Changes an application's priority. Returns the one that it now has, which the scheduler may have capped.
    fn update_application_priority(
        &mut self,
        user: &str,
        id: ApplicationId,
        priority: i32,
    ) -> CallResult<i32, ApplicationError>;

    /// Has an application killed at `expires`, in place of any earlier such time. Returns the time that now holds, which
    /// its queue may have capped. For an application that is ending or over, it does nothing and returns `expires`.
    fn update_application_expiry(
        &mut self,
        user: &str,
        id: ApplicationId,
        expires: Timestamp,
    ) -> CallResult<Timestamp, ApplicationError>;

    /// Lists an attempt's live containers in order of id, with its ApplicationMaster's own, those that it inherited and
    /// those that it has not yet fetched. An attempt that is not the present one has none.
    fn containers(&mut self, user: &str, attempt: AttemptId) -> CallResult<Vec<ContainerReport>, ApplicationError>;

    /// Has a container's process signalled, after its node's next heartbeat.
    fn signal_container(
        &mut self,
        user: &str,
        container: ContainerId,
        command: SignalCommand,
    ) -> CallResult<(), ApplicationError>;

    /// Lists every node that has registered, in its latest state.
    fn cluster_nodes(&mut self, user: &str) -> CallResult<Vec<NodeReport>>;

    /// Describes the queue that a submission to `queue` would run in, if there is one.
    fn queue_info(&mut self, user: &str, queue: &str) -> CallResult<Option<QueueInfo>>;

    /// Lists every queue, each before those below it.
    fn queues(&mut self, user: &str) -> CallResult<Vec<QueueInfo>>;

    /// Lists the node labels, by name.
    fn node_labels(&mut self, user: &str) -> CallResult<Vec<LabelReport>>;

    /// The container sizes that have names, among them `minimum` and `maximum`; `None` if the cluster has that off.
    fn resource_profiles(&mut self, user: &str) -> CallResult<Option<BTreeMap<Text, Resource>>>;

    /// Issues an id to submit a reservation under.
    fn new_reservation(&mut self, user: &str) -> CallResult<ReservationId, ReservationError>;

    /// Sets capacity aside in a reservable queue's plan. Submitting the same again succeeds and does nothing.
    fn submit_reservation(
        &mut self,
        user: &str,
        id: ReservationId,
        queue: &str,
        definition: ReservationDefinition,
    ) -> CallResult<(), ReservationError>;

    /// Plans a reservation anew. If that is refused, it stays as it was.
    fn update_reservation(
        &mut self,
        user: &str,
        id: ReservationId,
        definition: ReservationDefinition,
    ) -> CallResult<(), ReservationError>;

    /// Gives a reservation up. Its applications fare as if it had ended.
    fn delete_reservation(&mut self, user: &str, id: ReservationId) -> CallResult<(), ReservationError>;

    /// Describes a reservation, if the queue's plan has it.
    fn reservation(
        &mut self,
        user: &str,
        queue: &str,
        id: ReservationId,
    ) -> CallResult<Option<ReservationReport>, ReservationError>;

    /// Lists a queue's reservations that may run at any time `during`, in order of id.
    /// `Timestamp::ZERO..=Timestamp::MAX` lists all.
    fn reservations(
        &mut self,
        user: &str,
        queue: &str,
        during: RangeInclusive<Timestamp>,
    ) -> CallResult<Vec<ReservationReport>, ReservationError>;
}

/// The reply to [`ClientProtocol::new_application`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct NewApplication {
    /// The id to submit under.
    pub id: ApplicationId,
    /// The largest container that can be asked for.
    pub maximum_allocation: Resource,
    /// The custom resources that the cluster counts.
    pub resource_types: ResourceTypes,
}

impl NewApplication {
    /// The reply of a cluster with no custom resources.
    pub fn new(id: ApplicationId, maximum_allocation: Resource) -> Self {
        Self { id, maximum_allocation, resource_types: ResourceTypes::default() }
    }
}

/// The ResourceManager has issued all its application ids, and needs a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[error("the ResourceManager has no application ids left until it restarts")]
pub struct NewApplicationError;

/// Why a submission was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum SubmitError {
    /// The ApplicationMaster's container cannot be asked for.
    #[error("the ApplicationMaster's container cannot be granted: {0}")]
    InvalidMaster(#[from] AskError),
    /// The ApplicationMaster's asks need exactly one for any place, but have this many.
    #[error("the ApplicationMaster's asks need exactly one for `*`, but have {0}")]
    MasterAsks(usize),
    /// The queue's name is malformed, or the placement rules refuse the application, for this reason.
    #[error("the application cannot be placed in a queue: {0}")]
    QueuePlacement(Text),
    /// The queue's access lists do not let the user submit.
    #[error("{user} may not submit to the queue {queue}")]
    AccessDenied {
        /// The user.
        user: Text,
        /// The queue.
        queue: Text,
    },
    /// The queue's access lists do not let the user have this priority.
    #[error("{user} may not submit to the queue {queue} at priority {priority}")]
    PriorityDenied {
        /// The user.
        user: Text,
        /// The queue.
        queue: Text,
        /// The priority.
        priority: i32,
    },
    /// A real cluster refused for another reason, in these words.
    #[error("{0}")]
    Other(Text),
}

/// Why a call about an application was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ApplicationError {
    /// It was never submitted, or has been forgotten.
    #[error("{0} is not known: it was never submitted, or ended long ago")]
    NotFound(ApplicationId),
    /// It has no such attempt.
    #[error("{0} is not known")]
    AttemptNotFound(AttemptId),
    /// The access lists do not allow it.
    #[error("{user} may not do that to {id}")]
    AccessDenied {
        /// The caller.
        user: Text,
        /// The application.
        id: ApplicationId,
    },
    /// It is neither accepted nor running.
    #[error("{0} is neither accepted nor running")]
    NotActive(ApplicationId),
    /// The scheduler refused to move it, for this reason.
    #[error("the application cannot be moved: {0}")]
    CannotMove(Text),
    /// The new end of its lifetime has passed already.
    #[error("the application cannot expire at {0}, which is in the past")]
    PastExpiry(Timestamp),
    /// The scheduler has no priorities to change.
    #[error("the scheduler does not change applications' priorities")]
    FixedPriority,
    /// The container was never granted, or has ended.
    #[error("{0} is unknown or has ended")]
    ContainerNotFound(ContainerId),
    /// A real cluster refused for another reason, in these words.
    #[error("{0}")]
    Other(Text),
}
