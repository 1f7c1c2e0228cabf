//! What passes between the ResourceManager and its host, other than YARN's calls.

use std::{fmt, time::Duration};

use super::Record;
use crate::records::{
    ApplicationId, AttemptId, Container, ContainerId, Launch, NmToken, NodeId, Text, Timestamp, Transition,
};

/// Numbers a write to the state store. Later writes have higher numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WriteId(pub u64);

/// What a [`ResourceManager`](super::ResourceManager) wants done.
#[derive(Clone, Debug, PartialEq)]
pub enum RmOutput {
    /// Store `record`, after all earlier ones, and answer with [`RmInput::Persisted`]. Whatever depends on the write
    /// waits until then.
    Persist {
        /// The write's number.
        seq: WriteId,
        /// What to store.
        record: Record,
    },
    /// Start an ApplicationMaster, and answer with [`RmInput::MasterLaunched`] or [`RmInput::MasterLaunchFailed`].
    LaunchMaster(Box<LaunchMaster>),
    /// Stop an ApplicationMaster's container. Errors do not matter, and no answer is expected.
    StopMaster(Box<StopMaster>),
    /// A state machine has moved. Only with [`RmConfig::trace`](super::RmConfig::trace).
    Moved(Transition),
    /// A write has failed and [`RmConfig::fail_fast`](super::RmConfig::fail_fast) is set: stop this ResourceManager.
    Halt {
        /// Why the write failed.
        cause: Text,
    },
}

/// An order to call [`start_containers`](crate::protocol::ContainerManager::start_containers) for an ApplicationMaster.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LaunchMaster {
    /// Whose ApplicationMaster it is.
    pub attempt: AttemptId,
    /// Its container, with the node and the container token.
    pub container: Container,
    /// The token to call that node with.
    pub nm_token: NmToken,
    /// What to run, with the attempt's token added.
    pub launch: Launch,
}

impl LaunchMaster {
    /// The order to run `launch` in `container`, for that container's attempt.
    pub const fn new(container: Container, nm_token: NmToken, launch: Launch) -> Self {
        Self { attempt: container.id.attempt(), container, nm_token, launch }
    }
}

/// An order to call [`stop_containers`](crate::protocol::ContainerManager::stop_containers) for an ApplicationMaster.
#[derive(Clone, Debug, PartialEq)]
pub struct StopMaster {
    /// Its container.
    pub container: ContainerId,
    /// The token to call with, which names the node.
    pub nm_token: NmToken,
}

/// What a host tells a [`ResourceManager`](super::ResourceManager). One that no longer applies is ignored.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum RmInput {
    /// This write and all before it are durable, but for those reported as failed.
    Persisted(WriteId),
    /// This write will never be durable.
    PersistFailed {
        /// The write's number.
        seq: WriteId,
        /// Why.
        failure: WriteFailure,
    },
    /// The node accepted the start of this attempt's ApplicationMaster.
    MasterLaunched(AttemptId),
    /// The start failed.
    MasterLaunchFailed {
        /// Whose.
        attempt: AttemptId,
        /// Why.
        diagnostics: Text,
    },
    /// The host knows that this attempt's ApplicationMaster is gone with its node, which will never say so. The
    /// attempt fails as on a lost node, which does not count towards its application's limit.
    MasterLost(AttemptId),
    /// End a container as preempted, with no warning and whatever the policy thinks.
    Preempt(ContainerId),
    /// Exclude a host from the cluster. That is stored; a restart ends any grace.
    Decommission {
        /// Which.
        host: Text,
        /// How soon.
        grace: Grace,
    },
    /// Allow an excluded host again. If it is still draining, it goes back to work.
    Recommission {
        /// Which.
        host: Text,
    },
}

/// Why a write failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WriteFailure {
    /// The record is more than the store takes. If it is a new application's, that application fails.
    TooLarge,
    /// Anything else. Whatever waited for the write keeps waiting.
    Other(Text),
}

impl WriteFailure {
    pub(super) fn into_cause(self) -> Text {
        match self {
            Self::TooLarge => Text::from_static("a record is too large for the state store"),
            Self::Other(cause) => cause,
        }
    }
}

/// How long a decommissioned node may keep its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grace {
    /// Not at all.
    None,
    /// Until its containers, and the applications that ran there, have ended; but no longer than
    /// [`RmConfig::decommission_timeout`](super::RmConfig::decommission_timeout).
    Default,
    /// Likewise, but no longer than this.
    AtMost(Duration),
}

/// Something that a [`ResourceManager`](super::ResourceManager) is waiting for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timer {
    /// What for.
    pub kind: TimerKind,
    /// When it was set or last renewed.
    pub since: Timestamp,
    /// When it fires.
    pub due: Timestamp,
}

/// What a [`Timer`] is for. Of several that are overdue, earlier kinds fire first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum TimerKind {
    /// A node's next heartbeat.
    NodeLiveness(NodeId),
    /// An ApplicationMaster's next call.
    MasterLiveness(AttemptId),
    /// The exit of an ApplicationMaster that has unregistered.
    MasterExit(AttemptId),
    /// The start of a container.
    ContainerStart(ContainerId),
    /// A node's word that a container has grown.
    ContainerGrowth(ContainerId),
    /// The end of an application's lifetime.
    Lifetime(ApplicationId),
    /// The end of a draining node's grace.
    Decommission(NodeId),
    /// The end of the pause in which nodes come back after a restart.
    SchedulingWait,
    /// The next change in what reservable queues have set aside.
    Reservations,
    /// The next step in the roll-over of keys.
    KeyRoll,
    /// The scheduling policy's own timer.
    Policy,
}

impl fmt::Display for TimerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeLiveness(node) => write!(f, "a heartbeat from {node}"),
            Self::MasterLiveness(attempt) => write!(f, "a call from {attempt}"),
            Self::MasterExit(attempt) => write!(f, "the exit of {attempt}'s ApplicationMaster"),
            Self::ContainerStart(container) => write!(f, "the start of {container}"),
            Self::ContainerGrowth(container) => write!(f, "the growth of {container} on its node"),
            Self::Lifetime(application) => write!(f, "the end of {application}'s lifetime"),
            Self::Decommission(node) => write!(f, "the draining of {node}"),
            Self::SchedulingWait => f.write_str("nodes to come back after the restart"),
            Self::Reservations => f.write_str("the next change in the reservations"),
            Self::KeyRoll => f.write_str("the roll-over of keys"),
            Self::Policy => f.write_str("the scheduling policy's timer"),
        }
    }
}
