use super::CallResult;
use crate::{
    records::{
        Container, ContainerId, ContainerStatus, ContainerToken, Launch, LaunchState, NmToken, NodeId, SignalCommand,
        Text, Timestamp,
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

    /// Shows the node the tokens of [updated containers](crate::records::UpdatedContainer), in order.
    fn update_containers(
        &mut self,
        token: &NmToken,
        updates: Vec<ContainerToken>,
    ) -> CallResult<Batch<ContainerId, ContainerError>, NodeAccessError>;

    /// Signals containers' processes. One that has no process just now succeeds, and gets nothing.
    fn signal_containers(
        &mut self,
        token: &NmToken,
        containers: Vec<ContainerId>,
        command: SignalCommand,
    ) -> CallResult<Batch<ContainerId, ContainerError>, NodeAccessError>;

    /// Changes what a running, guaranteed container runs. It keeps its id, its room and its working folder, and the
    /// ResourceManager hears nothing of it. The call returns when the change has begun.
    fn reinitialize_container(
        &mut self,
        token: &NmToken,
        container: ContainerId,
        how: Reinitialization,
    ) -> CallResult<Result<(), ContainerError>, NodeAccessError>;
}

/// What [`ContainerManager::reinitialize_container`] is to do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Reinitialization {
    /// Fetch this context's files, stop the process, and run this in its place. Until that is committed, a failure
    /// that is not retried rolls it back. If a file cannot be fetched, the old process runs on.
    Upgrade(Box<Launch>),
    /// Likewise, and commit it at once.
    Replace(Box<Launch>),
    /// Stop the process, and run the same again.
    Restart,
    /// Stop the process, and run what ran before the last upgrade.
    Rollback,
    /// Forget what ran before the last upgrade.
    Commit,
}

/// One container to start.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct StartContainerRequest {
    /// The grant's token, which says which container this is.
    pub token: ContainerToken,
    /// What to run in it.
    pub launch: Launch,
}

impl StartContainerRequest {
    /// Runs `launch` in `container`.
    pub fn new(container: &Container, launch: Launch) -> Self {
        Self { token: container.token.clone(), launch }
    }
}

/// The outcome of a call about several containers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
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
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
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
    /// A real cluster refused for another reason, in these words.
    #[error("{0}")]
    Other(Text),
}

/// Why one container was not started.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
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
    /// A real cluster refused for another reason, in these words.
    #[error("{0}")]
    Other(Text),
}

/// Why a call did not work for one container.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ContainerError {
    /// It is another application's.
    #[error("the container belongs to another application")]
    OtherApplication,
    /// The node never had it, or has forgotten it.
    #[error("the node does not know the container")]
    Unknown,
    /// The token of an update has expired, or is from before the ResourceManager restarted.
    #[error("the token has expired, or is from before the ResourceManager restarted")]
    StaleToken,
    /// The node has this version of it, or a later one.
    #[error("the node already has version {current} of the container")]
    OldVersion {
        /// The version that the node has.
        current: u32,
    },
    /// It has grown since the node's last heartbeat. Try again soon.
    #[error("the container's last growth has not been reported yet")]
    StillGrowing,
    /// It cannot be re-initialised in this state.
    #[error("the container is {0}, and must be RUNNING")]
    NotRunning(LaunchState),
    /// It is opportunistic, and so cannot be re-initialised.
    #[error("an opportunistic container cannot be re-initialised")]
    Opportunistic,
    /// It has no earlier launch context to go back to, or to forget.
    #[error("the container has no re-initialisation that is not committed")]
    NothingUncommitted,
    /// The new launch context cannot be used.
    #[error("the launch context is refused: {0}")]
    InvalidLaunch(Text),
    /// A real cluster refused for another reason, in these words.
    #[error("{0}")]
    Other(Text),
}
