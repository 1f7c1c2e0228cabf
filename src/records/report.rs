use super::{
    AmRmToken, ApplicationId, AttemptId, AttemptState, Container, ContainerId, ExecutionType, NodeId, NodeState,
    Resource, Submission, Text, Timestamp, lifecycle::named,
};

named! {
    /// An application's state as clients see it.
    ApplicationState {
        /// Created.
        New = "NEW",
        /// Its record is being written.
        NewSaving = "NEW_SAVING",
        /// Stored, and offered to the scheduler.
        Submitted = "SUBMITTED",
        /// It has an attempt, whose ApplicationMaster has not registered.
        Accepted = "ACCEPTED",
        /// Its ApplicationMaster has registered.
        Running = "RUNNING",
        /// Its ApplicationMaster has unregistered. The [`FinalStatus`] says how the work went.
        Finished = "FINISHED",
        /// It was refused, or ran out of attempts.
        Failed = "FAILED",
        /// It was killed.
        Killed = "KILLED",
    }
}

impl ApplicationState {
    /// Whether the application is over.
    pub const fn is_final(self) -> bool {
        matches!(self, Self::Finished | Self::Failed | Self::Killed)
    }
}

named! {
    /// How an application's work went: what its ApplicationMaster said, or else how it ended.
    FinalStatus {
        /// Not known yet.
        Undefined = "UNDEFINED",
        /// It succeeded.
        Succeeded = "SUCCEEDED",
        /// It failed.
        Failed = "FAILED",
        /// It was killed.
        Killed = "KILLED",
        /// It ended, with parts that both succeeded and failed.
        Ended = "ENDED",
    }
}

/// What a ResourceManager tells of an application.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ApplicationReport {
    /// Its id.
    pub id: ApplicationId,
    /// Its name.
    pub name: Text,
    /// Who submitted it.
    pub user: Text,
    /// Its queue.
    pub queue: Text,
    /// Its priority.
    pub priority: i32,
    /// Its kind.
    pub application_type: Text,
    /// Its tags.
    pub tags: Vec<Text>,
    /// Where it stands.
    pub state: ApplicationState,
    /// How its work went.
    pub final_status: FinalStatus,
    /// Why it ended as it did.
    pub diagnostics: Text,
    /// From 0 to 1, as its ApplicationMaster last said.
    pub progress: f32,
    /// When it was submitted.
    pub submitted: Timestamp,
    /// When its first ApplicationMaster was launched.
    pub launched: Option<Timestamp>,
    /// When it ended.
    pub finished: Option<Timestamp>,
    /// When it will be killed, if it has a lifetime.
    pub expires: Option<Timestamp>,
    /// Its latest attempt.
    pub attempt: Option<AttemptReport>,
    /// How many containers it holds.
    pub containers: usize,
    /// What they add up to.
    pub used: Resource,
    /// Mebibytes times seconds, over all its containers that have ended.
    pub memory_seconds: u64,
    /// Cores times seconds, likewise.
    pub vcore_seconds: u64,
    /// An unmanaged ApplicationMaster's token, shown to its owner while the attempt waits for it to register.
    pub master_token: Option<AmRmToken>,
}

impl ApplicationReport {
    /// The report on an application that has just been submitted.
    pub fn new(id: ApplicationId, user: impl Into<Text>, submission: &Submission, submitted: Timestamp) -> Self {
        Self {
            id,
            name: submission.name.clone(),
            user: user.into(),
            queue: submission.queue.clone(),
            priority: submission.priority.unwrap_or(0),
            application_type: submission.application_type.clone(),
            tags: submission.tags.clone(),
            state: ApplicationState::New,
            final_status: FinalStatus::Undefined,
            diagnostics: Text::EMPTY,
            progress: 0.0,
            submitted,
            launched: None,
            finished: None,
            expires: None,
            attempt: None,
            containers: 0,
            used: Resource::ZERO,
            memory_seconds: 0,
            vcore_seconds: 0,
            master_token: None,
        }
    }
}

/// What a ResourceManager tells of an attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct AttemptReport {
    /// Its id.
    pub id: AttemptId,
    /// Where it stands. While its outcome is being written, this is the state before.
    pub state: AttemptState,
    /// Its ApplicationMaster's container, once there is one.
    pub master_container: Option<ContainerId>,
    /// The host that its ApplicationMaster registered.
    pub host: Text,
    /// The port that it registered.
    pub port: Option<u16>,
    /// The tracking URL that it last gave.
    pub tracking_url: Text,
    /// Why it ended as it did.
    pub diagnostics: Text,
}

impl AttemptReport {
    /// An attempt with nothing known of its ApplicationMaster.
    pub const fn new(id: AttemptId, state: AttemptState) -> Self {
        Self {
            id,
            state,
            master_container: None,
            host: Text::EMPTY,
            port: None,
            tracking_url: Text::EMPTY,
            diagnostics: Text::EMPTY,
        }
    }
}

/// What a ResourceManager tells of a live container.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ContainerReport {
    /// Its id.
    pub id: ContainerId,
    /// Where it is.
    pub node: NodeId,
    /// Its size.
    pub resource: Resource,
    /// The priority of its ask.
    pub priority: i32,
    /// Guaranteed or opportunistic.
    pub execution_type: ExecutionType,
    /// When it was granted, or recovered after a restart.
    pub created: Timestamp,
}

impl ContainerReport {
    /// The report on `container`.
    pub fn new(container: &Container, created: Timestamp) -> Self {
        Self {
            id: container.id,
            node: container.node.clone(),
            resource: container.resource.clone(),
            priority: container.priority,
            execution_type: container.execution_type,
            created,
        }
    }
}

/// What a ResourceManager tells of a node label.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct LabelReport {
    /// Its name.
    pub name: Text,
    /// Whether only asks that name it run on its nodes.
    pub is_exclusive: bool,
    /// The hosts that have it, registered or not, in order.
    pub hosts: Vec<Text>,
}

impl LabelReport {
    /// A label that no host has.
    pub fn new(name: impl Into<Text>, is_exclusive: bool) -> Self {
        Self { name: name.into(), is_exclusive, hosts: Vec::new() }
    }
}

/// What a ResourceManager tells of a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct NodeReport {
    /// Its id.
    pub id: NodeId,
    /// Its rack.
    pub rack: Text,
    /// Its node label; empty for none.
    pub label: Text,
    /// Where it stands.
    pub state: NodeState,
    /// All that it has.
    pub capacity: Resource,
    /// What its containers take up.
    pub used: Resource,
    /// How many those are.
    pub containers: usize,
    /// What it last said of its health.
    pub health_report: Text,
}

impl NodeReport {
    /// A running, empty node with no label.
    pub fn new(id: NodeId, rack: impl Into<Text>, capacity: Resource) -> Self {
        Self {
            id,
            rack: rack.into(),
            label: Text::EMPTY,
            state: NodeState::Running,
            capacity,
            used: Resource::ZERO,
            containers: 0,
            health_report: Text::EMPTY,
        }
    }
}

/// What a ResourceManager tells of a queue.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct QueueInfo {
    /// Its full name.
    pub name: Text,
    /// What its applications hold.
    pub used: Resource,
    /// What they still ask for.
    pub pending: Resource,
    /// The full names of the queues directly below it.
    pub children: Vec<Text>,
    /// What it can count on, if the scheduler says.
    pub guarantee: Option<Resource>,
    /// The most that it may use, likewise.
    pub maximum: Option<Resource>,
    /// Whether its access lists let the caller submit to it.
    pub may_submit: bool,
    /// Whether they let the caller manage other users' applications in it.
    pub may_administer: bool,
}

impl QueueInfo {
    /// An empty leaf that is open to the caller.
    pub fn new(name: impl Into<Text>) -> Self {
        Self {
            name: name.into(),
            used: Resource::ZERO,
            pending: Resource::ZERO,
            children: Vec::new(),
            guarantee: None,
            maximum: None,
            may_submit: true,
            may_administer: true,
        }
    }
}
