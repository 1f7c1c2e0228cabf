//! What the five state machines have in common: named states, and a table of the moves between them.

use std::fmt;

use super::{
    AllocationState, ApplicationId, ApplicationPhase, AttemptId, AttemptState, ContainerId, LaunchState, NodeId,
    NodeState,
};

/// Defines an enum whose variants print and serialise under YARN's names.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub enum $type {
            $(#[doc = concat!("`", $name, "`.")] $(#[$variant_doc])* #[cfg_attr(feature = "serde", serde(rename = $name))] $variant,)*
        }

        impl $type {
            /// YARN's name for it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
pub(super) use named;

named! {
    /// What makes a state machine move, under the name of YARN's event.
    #[non_exhaustive]
    Trigger {
        Start = "START",
        Recover = "RECOVER",
        Kill = "KILL",
        Fail = "FAIL",
        Expire = "EXPIRE",
        AppNewSaved = "APP_NEW_SAVED",
        AppSaveFailed = "APP_SAVE_FAILED",
        AppUpdateSaved = "APP_UPDATE_SAVED",
        AppAccepted = "APP_ACCEPTED",
        AppRejected = "APP_REJECTED",
        AttemptAdded = "ATTEMPT_ADDED",
        AttemptNewSaved = "ATTEMPT_NEW_SAVED",
        AttemptUpdateSaved = "ATTEMPT_UPDATE_SAVED",
        AttemptRegistered = "ATTEMPT_REGISTERED",
        AttemptUnregistered = "ATTEMPT_UNREGISTERED",
        AttemptFinished = "ATTEMPT_FINISHED",
        AttemptFailed = "ATTEMPT_FAILED",
        AttemptKilled = "ATTEMPT_KILLED",
        ContainerAllocated = "CONTAINER_ALLOCATED",
        ContainerFinished = "CONTAINER_FINISHED",
        Launched = "LAUNCHED",
        LaunchFailed = "LAUNCH_FAILED",
        Registered = "REGISTERED",
        Unregistered = "UNREGISTERED",
        Acquired = "ACQUIRED",
        Finished = "FINISHED",
        Released = "RELEASED",
        Started = "STARTED",
        StatusUpdate = "STATUS_UPDATE",
        Reconnected = "RECONNECTED",
        Rebooting = "REBOOTING",
        Shutdown = "SHUTDOWN",
        Decommission = "DECOMMISSION",
        GracefulDecommission = "GRACEFUL_DECOMMISSION",
        Recommission = "RECOMMISSION",
        InitContainer = "INIT_CONTAINER",
        KillContainer = "KILL_CONTAINER",
        ReinitializeContainer = "REINITIALIZE_CONTAINER",
        RollbackReinit = "ROLLBACK_REINIT",
        ResourceLocalized = "RESOURCE_LOCALIZED",
        ResourceFailed = "RESOURCE_FAILED",
        ContainerLaunched = "CONTAINER_LAUNCHED",
        ContainerExitedWithSuccess = "CONTAINER_EXITED_WITH_SUCCESS",
        ContainerExitedWithFailure = "CONTAINER_EXITED_WITH_FAILURE",
        ContainerKilledOnRequest = "CONTAINER_KILLED_ON_REQUEST",
        ContainerResourcesCleanedUp = "CONTAINER_RESOURCES_CLEANEDUP",
    }
}

/// One step of a state machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Move<S> {
    /// The state before.
    pub from: S,
    /// What happened.
    pub on: Trigger,
    /// The state after.
    pub to: S,
}

/// The states of one machine.
pub trait Lifecycle: Copy + Eq + fmt::Debug + fmt::Display + 'static {
    /// Every move that the machine can make. Each is also one of Hadoop's.
    const MOVES: &'static [Move<Self>];

    /// Whether `trigger` can move the machine from this state.
    fn accepts(self, trigger: Trigger) -> bool {
        Self::MOVES.iter().any(|step| step.from == self && step.on == trigger)
    }
}

impl<S: Lifecycle> Move<S> {
    /// Moves `state` to `to`. Every change of state goes through here, so that debug builds hold it to the table.
    pub(crate) fn make(state: &mut S, on: Trigger, to: S) -> Self {
        let step = Self { from: std::mem::replace(state, to), on, to };
        debug_assert!(S::MOVES.contains(&step), "{step} is not in the machine's table");
        step
    }
}

impl<S: fmt::Display> fmt::Display for Move<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {} on {}", self.from, self.to, self.on)
    }
}

/// A move, and who made it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Transition {
    /// An application, on the ResourceManager.
    Application(ApplicationId, Move<ApplicationPhase>),
    /// An attempt, on the ResourceManager.
    Attempt(AttemptId, Move<AttemptState>),
    /// A container, on the ResourceManager.
    Allocation(ContainerId, Move<AllocationState>),
    /// A node, on the ResourceManager.
    Node(NodeId, Move<NodeState>),
    /// A container, on its NodeManager.
    Launch(ContainerId, Move<LaunchState>),
}

impl fmt::Display for Transition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Application(id, step) => write!(f, "{id}: {step}"),
            Self::Attempt(id, step) => write!(f, "{id}: {step}"),
            Self::Allocation(id, step) => write!(f, "{id}: {step}"),
            Self::Node(id, step) => write!(f, "{id}: {step}"),
            Self::Launch(id, step) => write!(f, "{id} on its node: {step}"),
        }
    }
}
