use serde::{Deserialize, Serialize};

use super::CallResult;
use crate::{
    records::{
        Container, ContainerId, ContainerLaunchContext, ContainerStatus, ContainerToken, NmToken, NodeId, Timestamp,
    },
    token::TokenError,
};

/// A NodeManager as an ApplicationMaster sees it. The token says which attempt is calling.
///
/// A call that succeeds can still hold failures: read [`Batch::failed`].
pub trait ContainerManager {
    /// Starts containers, in order. If the whole call fails at a bad container token, those before it stay started.
    fn start_containers(
        &mut self,
        token: &NmToken,
        requests: Vec<StartContainerRequest>,
    ) -> CallResult<Batch<ContainerId, StartError>, NodeAccessError>;

    /// Stops containers. Stopping one that ended recently succeeds.
    fn stop_containers(
        &mut self,
        token: &NmToken,
        containers: Vec<ContainerId>,
    ) -> CallResult<Batch<ContainerId, ContainerError>, NodeAccessError>;

    /// Says where containers stand.
    fn container_statuses(
        &mut self,
        token: &NmToken,
        containers: Vec<ContainerId>,
    ) -> CallResult<Batch<ContainerStatus, ContainerError>, NodeAccessError>;
}

/// One container to start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StartContainerRequest {
    /// The grant's token, which says which container this is.
    pub token: ContainerToken,
    /// What to run in it.
    pub launch: ContainerLaunchContext,
}

impl StartContainerRequest {
    /// Runs `launch` in `container`.
    pub fn new(container: &Container, launch: ContainerLaunchContext) -> Self {
        Self { token: container.token.clone(), launch }
    }
}

/// The outcome of a call about several containers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use = "some of the containers may have failed"]
pub struct Batch<T, E> {
    /// An answer for each container that the call worked for.
    pub succeeded: Vec<T>,
    /// The others, each with its error.
    pub failed: Vec<(ContainerId, E)>,
}

impl<T, E> Default for Batch<T, E> {
    fn default() -> Self {
        Self { succeeded: Vec::new(), failed: Vec::new() }
    }
}

/// Why a whole call to a node was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NodeAccessError {
    /// The node has not registered yet. Try again soon.
    #[error("the node has not registered with the ResourceManager yet")]
    NotReady,
    /// The NM token is not valid, or is too old to start containers with.
    #[error("the NM token is refused: {0}")]
    NmToken(TokenError),
    /// A container token is not valid.
    #[error("the container token of entry {entry} is refused: {cause}")]
    ContainerToken {
        /// Its place in the request, from 0.
        entry: usize,
        /// What is wrong with it.
        cause: TokenError,
    },
    /// A token is for another node.
    #[error("a token for {token_for} was shown to {node}")]
    WrongNode {
        /// The node that the token names.
        token_for: NodeId,
        /// The node that was called.
        node: NodeId,
    },
}

/// Why one container was not started.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StartError {
    /// The NM token and the container token name different applications.
    #[error("the container belongs to another application than the NM token")]
    OtherApplication,
    /// The container token was used before, or the container exists.
    #[error("the container has already been started")]
    AlreadyStarted,
    /// The container token has expired.
    #[error("the container token expired at {expired}, and the node's time is {now}")]
    TokenExpired {
        /// The last moment at which it was valid.
        expired: Timestamp,
        /// The node's time.
        now: Timestamp,
    },
    /// The container was granted before the ResourceManager restarted.
    #[error("the container was granted before the ResourceManager restarted")]
    EarlierResourceManager,
    /// The service data names a service that the node lacks.
    #[error("the node has no auxiliary service {0:?}")]
    UnknownService(String),
    /// A local resource cannot be used.
    #[error("the local resource {name:?} is invalid: {reason}")]
    InvalidLocalResource {
        /// Its name.
        name: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The node is shutting down.
    #[error("the node is shutting down")]
    ShuttingDown,
}

/// Why one container could not be stopped or described.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ContainerError {
    /// It is another application's.
    #[error("the container belongs to another application")]
    OtherApplication,
    /// The node never had it, or has forgotten it.
    #[error("the node does not know the container")]
    Unknown,
}
