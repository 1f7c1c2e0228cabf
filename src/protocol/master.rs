use std::{collections::BTreeMap, sync::Arc};

use super::{AskError, CallResult, NoConstraints, UrlTooLong};
use crate::{
    records::{
        AccessLists, AmRmToken, AttemptId, Constraint, ConstraintTooLarge, Container, ContainerId, ContainerStatus,
        FinalStatus, NmToken, NodeReport, RejectedRequest, Resource, ResourceRequest, ResourceTypes, SchedulingRequest,
        Text, UpdateError, UpdateRequest, UpdatedContainer,
    },
    token::TokenError,
};

/// The ResourceManager (RM) as an ApplicationMaster (AM) sees it. The token says which attempt is calling.
pub trait MasterProtocol {
    /// Announces the AM: once at its start, and again whenever a call fails as not registered.
    fn register_application_master(
        &mut self,
        token: &AmRmToken,
        request: RegisterRequest,
    ) -> CallResult<RegisterResponse, RegisterError>;

    /// Changes what the AM asks for, and fetches what has happened since the last call. It is also the AM's heartbeat.
    ///
    /// The reply is shared, because the RM keeps it in case the call is repeated.
    fn allocate(
        &mut self,
        token: &AmRmToken,
        request: AllocateRequest,
    ) -> CallResult<Arc<AllocateResponse>, AllocateError>;

    /// Unregisters. Returns whether the outcome is stored; an AM that exits before that may be run again.
    fn finish_application_master(&mut self, token: &AmRmToken, request: FinishRequest)
    -> CallResult<bool, FinishError>;
}

/// Where clients can reach an ApplicationMaster. The default says nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct RegisterRequest {
    /// Its host.
    pub host: Text,
    /// Its port, if it listens.
    pub port: Option<u16>,
    /// A page about its progress.
    pub tracking_url: Text,
    /// Constraints by allocation tag. Each applies, beside their own, to scheduling requests with that one tag. The
    /// first that an application registers last through all its attempts.
    #[cfg_attr(feature = "serde", serde(default))]
    pub constraints: BTreeMap<Text, Constraint>,
}

impl RegisterRequest {
    /// Sets the host.
    #[must_use]
    pub fn host(self, host: impl Into<Text>) -> Self {
        Self { host: host.into(), ..self }
    }

    /// Sets the port.
    #[must_use]
    pub fn port(self, port: u16) -> Self {
        Self { port: Some(port), ..self }
    }

    /// Sets the tracking URL.
    #[must_use]
    pub fn tracking_url(self, url: impl Into<Text>) -> Self {
        Self { tracking_url: url.into(), ..self }
    }

    /// Adds a constraint for a tag.
    #[must_use]
    pub fn constraint(mut self, tag: impl Into<Text>, constraint: Constraint) -> Self {
        self.constraints.insert(tag.into(), constraint);
        self
    }
}

/// The reply to [`MasterProtocol::register_application_master`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct RegisterResponse {
    /// The largest container that can be asked for.
    pub maximum_allocation: Resource,
    /// The custom resources that the cluster counts.
    pub resource_types: ResourceTypes,
    /// The application's queue.
    pub queue: Text,
    /// The submission's access lists.
    pub access: AccessLists,
    /// With keep-containers, the application's live containers but for the caller's own.
    pub inherited: Vec<Container>,
    /// Tokens for their nodes.
    pub nm_tokens: Vec<NmToken>,
}

/// What an ApplicationMaster sends in [`MasterProtocol::allocate`].
///
/// ```
/// use worsted::protocol::AllocateRequest;
/// use worsted::records::{Resource, ResourceRequest};
///
/// let request = AllocateRequest::new(0).ask(ResourceRequest::new(Resource::new(2048, 1), 3)).blacklist("n7");
/// assert_eq!(request.asks[0].count, 3);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct AllocateRequest {
    /// The id of the last reply; 0 after registering. The id before that fetches the last reply again, and the
    /// rest of the request is then ignored.
    pub response_id: i32,
    /// From 0 to 1.
    pub progress: f32,
    /// New totals.
    pub asks: Vec<ResourceRequest>,
    /// Containers to give back.
    pub release: Vec<ContainerId>,
    /// Hosts and racks to keep off from now on.
    pub blacklist: Vec<Text>,
    /// Hosts and racks to allow again.
    pub unblacklist: Vec<Text>,
    /// A new tracking URL.
    pub tracking_url: Option<Text>,
    /// Changes to live containers.
    pub updates: Vec<UpdateRequest>,
    /// Asks with allocation tags and constraints. As in Hadoop, a scheduler that handles them itself drops them, without
    /// a word, from a call that also has a guaranteed ask for any place.
    pub scheduling_requests: Vec<SchedulingRequest>,
}

impl AllocateRequest {
    /// A request that changes nothing, following the reply numbered `response_id`.
    pub fn new(response_id: i32) -> Self {
        Self { response_id, ..Self::default() }
    }

    /// Sets the progress.
    #[must_use]
    pub fn progress(self, progress: f32) -> Self {
        Self { progress, ..self }
    }

    /// Adds an ask.
    #[must_use]
    pub fn ask(mut self, ask: ResourceRequest) -> Self {
        self.asks.push(ask);
        self
    }

    /// Adds a scheduling request.
    #[must_use]
    pub fn schedule(mut self, request: SchedulingRequest) -> Self {
        self.scheduling_requests.push(request);
        self
    }

    /// Asks for a change to a container.
    #[must_use]
    pub fn update(mut self, request: UpdateRequest) -> Self {
        self.updates.push(request);
        self
    }

    /// Whether it asks for nothing, and changes neither containers nor the blacklist.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.asks.is_empty()
            && self.release.is_empty()
            && self.blacklist.is_empty()
            && self.unblacklist.is_empty()
            && self.updates.is_empty()
            && self.scheduling_requests.is_empty()
    }

    /// Gives a container back.
    #[must_use]
    pub fn release(mut self, container: ContainerId) -> Self {
        self.release.push(container);
        self
    }

    /// Keeps new containers off a host or rack.
    #[must_use]
    pub fn blacklist(mut self, place: impl Into<Text>) -> Self {
        self.blacklist.push(place.into());
        self
    }

    /// Allows a host or rack again.
    #[must_use]
    pub fn unblacklist(mut self, place: impl Into<Text>) -> Self {
        self.unblacklist.push(place.into());
        self
    }
}

/// The reply to [`MasterProtocol::allocate`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct AllocateResponse {
    /// The id for the next request.
    pub response_id: i32,
    /// New containers, oldest first.
    pub allocated: Vec<Container>,
    /// Containers that have ended. One may never have been in `allocated`, or be told twice after a restart.
    pub completed: Vec<ContainerStatus>,
    /// Containers of earlier attempts whose nodes came back only after the registration.
    pub inherited: Vec<Container>,
    /// Tokens for nodes that the attempt has not had one for.
    pub nm_tokens: Vec<NmToken>,
    /// Nodes that joined or changed state.
    pub updated_nodes: Vec<NodeReport>,
    /// How many nodes the scheduler has.
    pub cluster_nodes: usize,
    /// How much more the scheduler thinks the application could get.
    pub headroom: Option<Resource>,
    /// Containers that will be preempted unless they end soon.
    pub preemption_warnings: Vec<ContainerId>,
    /// A token to use from now on, since the old one's key is being retired.
    pub master_token: Option<AmRmToken>,
    /// What has come of updates and scheduling requests, if anything. [`answers`](Self::answers()) reads it.
    pub answers: Option<Box<Answers>>,
}

impl AllocateResponse {
    /// What has come of updates and scheduling requests.
    pub fn answers(&self) -> &Answers {
        static NONE: Answers = Answers { updated: Vec::new(), update_errors: Vec::new(), rejected: Vec::new() };
        self.answers.as_deref().unwrap_or(&NONE)
    }

    /// The same, to add to.
    pub fn answers_mut(&mut self) -> &mut Answers {
        self.answers.get_or_insert_default()
    }
}

/// The part of an [`AllocateResponse`] that most replies lack.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct Answers {
    /// Containers that have been changed. One whose growth its node never heard of shrinks back unasked.
    pub updated: Vec<UpdatedContainer>,
    /// Updates that were refused.
    pub update_errors: Vec<(UpdateRequest, UpdateError)>,
    /// Scheduling requests that have been given up on.
    pub rejected: Vec<RejectedRequest>,
}

/// An ApplicationMaster's last word.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct FinishRequest {
    /// How the work went.
    pub status: FinalStatus,
    /// Why.
    pub diagnostics: Text,
    /// A page about the outcome.
    pub tracking_url: Text,
}

impl FinishRequest {
    /// Finishes with `status` and no message.
    pub const fn new(status: FinalStatus) -> Self {
        Self { status, diagnostics: Text::EMPTY, tracking_url: Text::EMPTY }
    }

    /// Sets the message.
    #[must_use]
    pub fn diagnostics(self, diagnostics: impl Into<Text>) -> Self {
        Self { diagnostics: diagnostics.into(), ..self }
    }

    /// Sets the tracking URL.
    #[must_use]
    pub fn tracking_url(self, url: impl Into<Text>) -> Self {
        Self { tracking_url: url.into(), ..self }
    }
}

/// Why a registration was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum RegisterError {
    /// The token is not valid.
    #[error(transparent)]
    Token(#[from] TokenError),
    /// The tracking URL is too long.
    #[error(transparent)]
    TrackingUrl(#[from] UrlTooLong),
    /// The attempt is unknown or over.
    #[error("{0} is unknown or has ended")]
    AttemptNotFound(AttemptId),
    /// The attempt has registered before.
    #[error("{0} has already registered")]
    AlreadyRegistered(AttemptId),
    /// It has constraints, and the cluster takes none.
    #[error(transparent)]
    NoConstraints(#[from] NoConstraints),
    /// A constraint is too large.
    #[error(transparent)]
    Constraint(#[from] ConstraintTooLarge),
    /// A real cluster refused for another reason, in these words.
    #[error("{0}")]
    Other(Text),
}

/// Why an allocate call was refused. Its asks, releases and blacklist are then all without effect.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum AllocateError {
    /// The token is not valid.
    #[error(transparent)]
    Token(#[from] TokenError),
    /// The tracking URL is too long.
    #[error(transparent)]
    TrackingUrl(#[from] UrlTooLong),
    /// The attempt is unknown or over. The ApplicationMaster should exit.
    #[error("{0} is unknown or has ended")]
    AttemptNotFound(AttemptId),
    /// The attempt has not registered, or the ResourceManager has restarted. Register, and send again all open
    /// asks, releases and the blacklist.
    #[error("{0} is not registered: register, then resend what is open")]
    NotRegistered(AttemptId),
    /// The response id is neither the last reply's nor the one before.
    #[error("the response id is {got}, but the last reply had {expected}")]
    WrongResponseId {
        /// The last reply's id.
        expected: i32,
        /// The request's.
        got: i32,
    },
    /// One of the asks is invalid.
    #[error("the ask at priority {priority} with request id {request_id} is invalid: {cause}")]
    InvalidAsk {
        /// Its priority.
        priority: i32,
        /// Its request id.
        request_id: i64,
        /// What is wrong with it.
        cause: AskError,
    },
    /// `*` cannot be blacklisted.
    #[error("`*` cannot be blacklisted")]
    BlacklistsAny,
    /// A released container is another attempt's.
    #[error("{0} belongs to another attempt, so it cannot be released")]
    ForeignRelease(ContainerId),
    /// A real cluster refused for another reason, in these words.
    #[error("{0}")]
    Other(Text),
}

/// Why unregistering was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum FinishError {
    /// The token is not valid.
    #[error(transparent)]
    Token(#[from] TokenError),
    /// The tracking URL is too long.
    #[error(transparent)]
    TrackingUrl(#[from] UrlTooLong),
    /// The attempt is unknown or over.
    #[error("{0} is unknown or has ended")]
    AttemptNotFound(AttemptId),
    /// The attempt has not registered, or the ResourceManager has restarted. Register, and finish again.
    #[error("{0} is not registered: register, then finish again")]
    NotRegistered(AttemptId),
    /// A real cluster refused for another reason, in these words.
    #[error("{0}")]
    Other(Text),
}
