use std::{collections::BTreeMap, time::Duration};

use super::CallResult;
use crate::{
    records::{
        ApplicationId, Container, ContainerId, ContainerStatus, NodeId, Resource, ResourceError, SignalCommand, Text,
        Timestamp,
    },
    token::{KeyId, MasterKey},
};

/// The ResourceManager (RM) as a NodeManager sees it.
///
/// Its replies hold signing keys, so a host must let only its own nodes call it.
pub trait ResourceTracker {
    /// Joins the cluster, or joins it again. A node that is refused should shut down.
    fn register_node_manager(
        &mut self,
        registration: NodeRegistration,
    ) -> CallResult<NodeRegistrationResponse, NodeRefusal>;

    /// Reports the node's containers, fetches its orders, and lets the scheduler place containers on it.
    fn node_heartbeat(&mut self, heartbeat: NodeHeartbeat) -> CallResult<NodeHeartbeatResponse>;

    /// Leaves the cluster. The node's containers end as lost.
    fn unregister_node_manager(&mut self, node: NodeId) -> CallResult<()>;
}

/// Whether a node can run containers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum NodeHealth {
    /// It can.
    #[default]
    Healthy,
    /// It cannot, for this reason.
    Unhealthy(Text),
}

/// A container that a node already has when it registers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct RecoveredContainer {
    /// The container as it was granted. Its token is not needed.
    pub container: Container,
    /// Where it stands.
    pub status: ContainerStatus,
}

/// What a node sends in [`ResourceTracker::register_node_manager`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct NodeRegistration {
    /// Its id.
    pub node: NodeId,
    /// Its rack.
    pub rack: Text,
    /// All that it has.
    pub capacity: Resource,
    /// Its health.
    pub health: NodeHealth,
    /// The Hadoop version whose protocol it speaks: major, minor and patch.
    pub version: [u32; 3],
    /// The containers that it has.
    pub containers: Vec<RecoveredContainer>,
    /// The applications that have run on it and that it has not been told to clean up.
    pub applications: Vec<ApplicationId>,
    /// Its own attributes, which constraints name as `nm.yarn.io/NAME`.
    #[cfg_attr(feature = "serde", serde(default))]
    pub attributes: BTreeMap<Text, Text>,
}

impl NodeRegistration {
    /// The rack of a node that names none.
    pub const DEFAULT_RACK: &'static str = "/default-rack";

    /// A healthy, empty node in the default rack.
    pub fn new(node: NodeId, capacity: Resource) -> Self {
        Self {
            node,
            rack: Text::from_static(Self::DEFAULT_RACK),
            capacity,
            health: NodeHealth::Healthy,
            version: [3, 5, 0],
            containers: Vec::new(),
            applications: Vec::new(),
            attributes: BTreeMap::new(),
        }
    }

    /// Sets the rack.
    #[must_use]
    pub fn rack(self, rack: impl Into<Text>) -> Self {
        Self { rack: rack.into(), ..self }
    }
}

/// The keys with which a node checks tokens, or their ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct NodeKeys<K = MasterKey> {
    /// For container tokens.
    pub container: K,
    /// For NM tokens.
    pub node: K,
}

impl NodeKeys {
    /// The keys' ids.
    pub fn ids(&self) -> NodeKeys<KeyId> {
        NodeKeys { container: self.container.id(), node: self.node.id() }
    }
}

/// The reply to [`ResourceTracker::register_node_manager`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct NodeRegistrationResponse {
    /// The keys that sign tokens now.
    pub keys: NodeKeys,
    /// When the RM started. Container tokens from any other start are void.
    pub rm_started: Timestamp,
}

impl NodeRegistrationResponse {
    /// Accepts a node.
    pub const fn new(keys: NodeKeys, rm_started: Timestamp) -> Self {
        Self { keys, rm_started }
    }
}

/// Why a node may not join.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum NodeRefusal {
    /// Its host is excluded.
    #[error("the host {0} is excluded from the cluster")]
    Excluded(Text),
    /// Its version is too old.
    #[error("the node's version {version:?} is below the minimum of {minimum:?}")]
    TooOld {
        /// Its version.
        version: [u32; 3],
        /// The oldest that is accepted.
        minimum: [u32; 3],
    },
    /// It could not hold one container.
    #[error("the node has {capacity}, less than the minimum allocation of {minimum}")]
    TooSmall {
        /// Its capacity.
        capacity: Resource,
        /// The minimum allocation.
        minimum: Resource,
    },
    /// Its capacity, or the size of one of its containers, cannot be counted.
    #[error(transparent)]
    Resource(#[from] ResourceError),
    /// With it, the cluster would be more than the books can add up.
    #[error("the cluster's capacity would be above the limit of 2^60")]
    ClusterTooLarge,
}

/// What a node sends in [`ResourceTracker::node_heartbeat`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct NodeHeartbeat {
    /// Its id.
    pub node: NodeId,
    /// The id of the last reply; 0 after registering. The id before that fetches the last reply again.
    pub response_id: i32,
    /// Its health.
    pub health: NodeHealth,
    /// **All** its running containers, and the ended ones that it has not been told to forget.
    pub containers: Vec<ContainerStatus>,
    /// The newest keys that it has. With `None` it is sent no new ones.
    pub keys: Option<NodeKeys<KeyId>>,
    /// What only a node with a queue, or with containers that grow, has to say.
    #[cfg_attr(feature = "serde", serde(default))]
    pub extras: Option<Box<NodeExtras>>,
}

/// The part of a [`NodeHeartbeat`] that most heartbeats lack.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct NodeExtras {
    /// Its queue.
    pub queue: QueueLoad,
    /// The containers that have grown since its last heartbeat, with their sizes.
    pub grown: Vec<(ContainerId, Resource)>,
}

/// How a node's queue of containers stands. The default is that of a node without one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct QueueLoad {
    /// How many containers wait in it, of either execution type.
    pub waiting: u32,
    /// How many opportunistic containers it takes.
    pub capacity: u32,
    /// The sum of the node's containers that have not ended, waiting or not.
    pub allocated: Resource,
}

impl NodeHeartbeat {
    /// A heartbeat of a healthy, empty node, following the reply numbered `response_id`.
    pub fn new(node: NodeId, response_id: i32) -> Self {
        Self { node, response_id, health: NodeHealth::Healthy, containers: Vec::new(), keys: None, extras: None }
    }

    /// Sets the containers.
    #[must_use]
    pub fn containers(self, containers: impl Into<Vec<ContainerStatus>>) -> Self {
        Self { containers: containers.into(), ..self }
    }
}

/// What a node is to do after a heartbeat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum NodeAction {
    /// Carry on.
    #[default]
    Normal,
    /// Register again.
    Resync {
        /// Whether to keep its containers, or to kill them first.
        keep_containers: bool,
    },
    /// Kill its containers and stop.
    Shutdown,
}

/// The reply to [`ResourceTracker::node_heartbeat`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct NodeHeartbeatResponse {
    /// The id for the next heartbeat.
    pub response_id: i32,
    /// What to do next.
    pub action: NodeAction,
    /// Why, if that is not to carry on.
    pub diagnostics: Text,
    /// Containers to stop.
    pub stop: Vec<ContainerId>,
    /// Ended containers that need not be reported again.
    pub forget: Vec<ContainerId>,
    /// Applications that have ended: stop their containers and delete their files.
    pub clean_up: Vec<ApplicationId>,
    /// The newest keys, if the node lacks either.
    pub keys: Option<Box<NodeKeys>>,
    /// The wait before the next heartbeat; zero unless the action is to carry on.
    pub interval: Duration,
    /// The rarer orders, if there are any.
    #[cfg_attr(feature = "serde", serde(default))]
    pub orders: Option<Box<NodeOrders>>,
}

/// The part of a [`NodeHeartbeatResponse`] that most replies lack.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct NodeOrders {
    /// Containers that have been changed, with their new tokens.
    pub update: Vec<Container>,
    /// Signals to send.
    pub signal: Vec<(ContainerId, SignalCommand)>,
    /// How many opportunistic containers may stay in its queue, on a cluster that has them.
    pub queue_limit: Option<u32>,
}
