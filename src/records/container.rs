use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{ContainerId, ContainerToken, NodeId, Resource, Text};

/// Whether a container's resources are set aside for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ExecutionType {
    /// They are.
    #[default]
    Guaranteed,
    /// It runs in spare room, and yields to guaranteed containers.
    Opportunistic,
}

/// A grant: the right to run one process of a given size on one node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Container {
    /// Its id.
    pub id: ContainerId,
    /// Where it is.
    pub node: NodeId,
    /// The size granted, which may be rounded from the size asked for.
    pub resource: Resource,
    /// The priority of the ask that it answers.
    pub priority: i32,
    /// The request id of that ask; [`Container::MASTER_REQUEST_ID`] for an ApplicationMaster's own container.
    pub request_id: i64,
    /// How often it has been updated.
    pub version: u32,
    /// Guaranteed or opportunistic.
    pub execution_type: ExecutionType,
    /// Its allocation tags, if it has any.
    pub tags: Option<Arc<[Text]>>,
    /// Allows one start. It is empty on a container that is inherited, and so already started.
    pub token: ContainerToken,
}

impl Container {
    /// The request id under which the ResourceManager asks for an ApplicationMaster's container.
    pub const MASTER_REQUEST_ID: i64 = -1;

    /// A guaranteed container at priority 0 and request id 0, with an empty token.
    pub fn new(id: ContainerId, node: NodeId, resource: Resource) -> Self {
        Self {
            id,
            node,
            resource,
            priority: 0,
            request_id: 0,
            version: 0,
            execution_type: ExecutionType::Guaranteed,
            tags: None,
            token: ContainerToken::default(),
        }
    }
}

/// A container's state as its node reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum ContainerState {
    /// The node has accepted it, and it has not ended.
    Running,
    /// It has ended.
    Complete,
}

/// What is known of a container's progress.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ContainerStatus {
    /// Which container.
    pub id: ContainerId,
    /// Whether it has ended.
    pub state: ContainerState,
    /// How it ended; [`ExitStatus::INVALID`] until then.
    pub exit_status: ExitStatus,
    /// Why, in words.
    pub diagnostics: Text,
}

impl ContainerStatus {
    /// The diagnostics of a container that its ApplicationMaster released.
    pub const RELEASED: &'static str = "Container released by application";
    /// The diagnostics of a container whose node left the cluster.
    pub const NODE_LOST: &'static str = "Container released on a *lost* node";
    /// The diagnostics of a container that was not started in time.
    pub const EXPIRED: &'static str = "Container expired since it was unused";
    /// The diagnostics of a container whose attempt ended.
    pub const APPLICATION_COMPLETED: &'static str = "Container of a completed application";
    /// The diagnostics of a container that the scheduler took back.
    pub const PREEMPTED: &'static str = "Container preempted by scheduler";

    /// A container that has not ended.
    pub const fn running(id: ContainerId) -> Self {
        Self { id, state: ContainerState::Running, exit_status: ExitStatus::INVALID, diagnostics: Text::EMPTY }
    }

    /// A container that has ended with `exit_status`.
    pub fn complete(id: ContainerId, exit_status: impl Into<ExitStatus>) -> Self {
        Self { id, state: ContainerState::Complete, exit_status: exit_status.into(), diagnostics: Text::EMPTY }
    }

    /// Sets the diagnostics.
    #[must_use]
    pub fn diagnostics(self, diagnostics: impl Into<Text>) -> Self {
        Self { diagnostics: diagnostics.into(), ..self }
    }
}

/// How a container ended: its process's own status, or one of YARN's negative codes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct ExitStatus(pub i32);

macro_rules! exit_statuses {
    ($($(#[$doc:meta])* $name:ident = $code:literal;)*) => {
        impl ExitStatus {
            $($(#[$doc])* pub const $name: Self = Self($code);)*

            /// The name of this status's constant, if it has one.
            pub const fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($code => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

exit_statuses! {
    /// The process succeeded.
    SUCCESS = 0;
    /// There is no status yet, or the process never started.
    INVALID = -1000;
    /// Released, expired, on a lost node or of an ended attempt. The diagnostics say which.
    ABORTED = -100;
    /// The node's disks failed.
    DISKS_FAILED = -101;
    /// The scheduler took the container back.
    PREEMPTED = -102;
    /// It used too much virtual memory.
    KILLED_EXCEEDED_VMEM = -103;
    /// It used too much physical memory.
    KILLED_EXCEEDED_PMEM = -104;
    /// A stop call ended it.
    KILLED_BY_APPMASTER = -105;
    /// The ResourceManager had its node stop it.
    KILLED_BY_RESOURCEMANAGER = -106;
    /// Its application ended.
    KILLED_AFTER_APP_COMPLETION = -107;
    /// An opportunistic container was evicted, or its node's queue was full.
    KILLED_BY_CONTAINER_SCHEDULER = -108;
    /// It wrote too many logs.
    KILLED_FOR_EXCESS_LOGS = -109;
    /// The process died of `SIGKILL`.
    SIGKILL = 137;
    /// The process died of `SIGTERM`.
    SIGTERM = 143;
}

impl ExitStatus {
    /// Whether the status is 0.
    pub const fn is_success(self) -> bool {
        self.0 == 0
    }
}

impl From<i32> for ExitStatus {
    fn from(code: i32) -> Self {
        Self(code)
    }
}

impl fmt::Display for ExitStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name().filter(|_| !self.is_success()) {
            Some(name) => write!(f, "{} ({name})", self.0),
            None => write!(f, "{}", self.0),
        }
    }
}

impl fmt::Debug for ExitStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
