//! The states and legal moves of the application, attempt, container and node machines. All start in `New`.

use super::{Lifecycle, Move, Trigger, lifecycle::named};

macro_rules! moves {
    ($type:ident: $($from:ident + $on:ident => $($to:ident)|+;)*) => {
        impl Lifecycle for $type {
            const MOVES: &'static [Move<Self>] =
                &[$($(Move { from: Self::$from, on: Trigger::$on, to: Self::$to },)+)*];
        }
    };
}

named! {
    /// An application's state inside the ResourceManager. Clients see an [`ApplicationState`](super::ApplicationState).
    ApplicationPhase {
        /// Created.
        New = "NEW",
        /// Its record is being written.
        NewSaving = "NEW_SAVING",
        /// Stored, and offered to the scheduler.
        Submitted = "SUBMITTED",
        /// It has an attempt, whose ApplicationMaster (AM) has not registered.
        Accepted = "ACCEPTED",
        /// Its AM has registered.
        Running = "RUNNING",
        /// Waiting for its attempt to die.
        Killing = "KILLING",
        /// Its outcome is being written.
        FinalSaving = "FINAL_SAVING",
        /// Its AM has unregistered, but has not exited.
        Finishing = "FINISHING",
        /// Its AM has unregistered and gone.
        Finished = "FINISHED",
        /// It was refused, or ran out of attempts.
        Failed = "FAILED",
        /// It was killed.
        Killed = "KILLED",
    }
}

moves! { ApplicationPhase:
    New + Start => NewSaving;
    New + Recover => Submitted | Accepted | Finished | Failed | Killed;
    NewSaving + AppNewSaved => Submitted;
    NewSaving + AppSaveFailed => Failed;
    NewSaving + Kill => FinalSaving;
    Submitted + AppAccepted => Accepted;
    Submitted + AppRejected => FinalSaving;
    Accepted + AttemptRegistered => Running;
    Accepted + AttemptFailed => Accepted | FinalSaving;
    Accepted + AttemptFinished => FinalSaving;
    Accepted + AttemptKilled => FinalSaving;
    Accepted + Kill => Killing;
    Running + AttemptUnregistered => FinalSaving;
    Running + AttemptFailed => Accepted | FinalSaving;
    Running + Kill => Killing;
    Killing + AttemptKilled => FinalSaving;
    Killing + AttemptFailed => FinalSaving;
    FinalSaving + AppUpdateSaved => Finishing | Finished | Failed | Killed;
    Finishing + AttemptFinished => Finished;
}

named! {
    /// The state of one try of an application.
    AttemptState {
        /// Created.
        New = "NEW",
        /// Offered to the scheduler.
        Submitted = "SUBMITTED",
        /// Waiting for a container for its ApplicationMaster (AM).
        Scheduled = "SCHEDULED",
        /// It has that container, and its record is being written.
        AllocatedSaving = "ALLOCATED_SAVING",
        /// Its AM is being launched.
        Allocated = "ALLOCATED",
        /// Its AM is unmanaged, and its record is being written.
        LaunchedUnmanagedSaving = "LAUNCHED_UNMANAGED_SAVING",
        /// Waiting for its AM to register.
        Launched = "LAUNCHED",
        /// Its AM has registered.
        Running = "RUNNING",
        /// Its outcome is being written.
        FinalSaving = "FINAL_SAVING",
        /// Its AM has unregistered, but has not exited.
        Finishing = "FINISHING",
        /// Its AM has unregistered and gone.
        Finished = "FINISHED",
        /// Its AM could not be launched, fell silent or exited without unregistering.
        Failed = "FAILED",
        /// Its application was killed.
        Killed = "KILLED",
    }
}

moves! { AttemptState:
    New + Start => Submitted;
    New + Recover => Launched | Finished | Failed | Killed;
    Submitted + AttemptAdded => Scheduled | LaunchedUnmanagedSaving;
    Scheduled + ContainerAllocated => AllocatedSaving;
    Scheduled + ContainerFinished => FinalSaving;
    Scheduled + Kill => FinalSaving;
    Scheduled + Fail => FinalSaving;
    AllocatedSaving + AttemptNewSaved => Allocated;
    AllocatedSaving + ContainerFinished => FinalSaving;
    AllocatedSaving + Kill => FinalSaving;
    AllocatedSaving + Fail => FinalSaving;
    Allocated + Launched => Launched;
    Allocated + Registered => Running;
    Allocated + LaunchFailed => FinalSaving;
    Allocated + ContainerFinished => FinalSaving;
    Allocated + Kill => FinalSaving;
    Allocated + Fail => FinalSaving;
    LaunchedUnmanagedSaving + AttemptNewSaved => Launched;
    LaunchedUnmanagedSaving + Registered => FinalSaving;
    LaunchedUnmanagedSaving + Kill => FinalSaving;
    LaunchedUnmanagedSaving + Fail => FinalSaving;
    Launched + Registered => Running;
    Launched + ContainerFinished => FinalSaving;
    Launched + Expire => FinalSaving;
    Launched + Kill => FinalSaving;
    Launched + Fail => FinalSaving;
    Running + Unregistered => FinalSaving;
    Running + ContainerFinished => FinalSaving;
    Running + Expire => FinalSaving;
    Running + Kill => FinalSaving;
    Running + Fail => FinalSaving;
    FinalSaving + AttemptUpdateSaved => Finishing | Finished | Failed | Killed;
    Finishing + ContainerFinished => Finished;
    Finishing + Expire => Finished;
}

impl AttemptState {
    /// Whether the attempt is over.
    pub const fn is_final(self) -> bool {
        matches!(self, Self::Finished | Self::Failed | Self::Killed)
    }
}

named! {
    /// A container's state on the ResourceManager.
    AllocationState {
        /// Created.
        New = "NEW",
        /// It has its resources, but its ApplicationMaster (AM) has not been told.
        Allocated = "ALLOCATED",
        /// Its AM has been told, and its node has not reported it.
        Acquired = "ACQUIRED",
        /// Its node has reported it.
        Running = "RUNNING",
        /// Its node has reported its end.
        Completed = "COMPLETED",
        /// Its AM gave it back.
        Released = "RELEASED",
        /// It was not started in time.
        Expired = "EXPIRED",
        /// The ResourceManager ended it.
        Killed = "KILLED",
    }
}

moves! { AllocationState:
    New + Start => Allocated;
    New + Recover => Running | Completed;
    Allocated + Acquired => Acquired;
    Allocated + Kill => Killed;
    Acquired + Launched => Running;
    Acquired + Finished => Completed;
    Acquired + Released => Released;
    Acquired + Expire => Expired;
    Acquired + Kill => Killed;
    Running + Finished => Completed;
    Running + Released => Released;
    Running + Kill => Killed;
}

named! {
    /// A node's state on the ResourceManager.
    NodeState {
        /// Created.
        New = "NEW",
        /// It takes containers.
        Running = "RUNNING",
        /// It says that it is unwell, and has lost its containers.
        Unhealthy = "UNHEALTHY",
        /// It takes no new containers, and leaves once its work is done.
        Decommissioning = "DECOMMISSIONING",
        /// It was excluded.
        Decommissioned = "DECOMMISSIONED",
        /// It fell silent.
        Lost = "LOST",
        /// Its heartbeats got out of step.
        Rebooted = "REBOOTED",
        /// It unregistered.
        Shutdown = "SHUTDOWN",
    }
}

moves! { NodeState:
    New + Started => Running | Unhealthy;
    Running + StatusUpdate => Unhealthy;
    Running + GracefulDecommission => Decommissioning;
    Running + Decommission => Decommissioned;
    Running + Expire => Lost;
    Running + Rebooting => Rebooted;
    Running + Shutdown => Shutdown;
    Unhealthy + StatusUpdate => Running;
    Unhealthy + GracefulDecommission => Decommissioning;
    Unhealthy + Decommission => Decommissioned;
    Unhealthy + Expire => Lost;
    Unhealthy + Rebooting => Rebooted;
    Unhealthy + Shutdown => Shutdown;
    Decommissioning + Recommission => Running;
    Decommissioning + Decommission => Decommissioned;
    Decommissioning + Reconnected => Decommissioned;
    Decommissioning + Expire => Lost;
    Decommissioning + Rebooting => Rebooted;
    Decommissioning + Shutdown => Shutdown;
}

impl NodeState {
    /// Whether the node has left. If it registers again, it gets a new record.
    pub const fn is_final(self) -> bool {
        matches!(self, Self::Decommissioned | Self::Lost | Self::Rebooted | Self::Shutdown)
    }
}

named! {
    /// A container's state on its NodeManager.
    LaunchState {
        /// Accepted.
        New = "NEW",
        /// Its local resources are being fetched.
        Localizing = "LOCALIZING",
        /// A fetch failed.
        LocalizationFailed = "LOCALIZATION_FAILED",
        /// Waiting for the node to launch it, which on a node with a queue takes room.
        Scheduled = "SCHEDULED",
        /// Its process is running.
        Running = "RUNNING",
        /// Its process failed, and will be run again.
        Relaunching = "RELAUNCHING",
        /// Its process runs on while the files of a new launch context are fetched.
        Reinitializing = "REINITIALIZING",
        /// Its process is being stopped, to make way for another.
        ReinitializingAwaitingKill = "REINITIALIZING_AWAITING_KILL",
        /// Its process is being stopped.
        Killing = "KILLING",
        /// Its process has been stopped.
        CleanedUpAfterKill = "CONTAINER_CLEANEDUP_AFTER_KILL",
        /// Its process exited with 0.
        ExitedWithSuccess = "EXITED_WITH_SUCCESS",
        /// Its process failed for the last time.
        ExitedWithFailure = "EXITED_WITH_FAILURE",
        /// All is over.
        Done = "DONE",
    }
}

moves! { LaunchState:
    New + InitContainer => Localizing | Scheduled;
    New + KillContainer => Done;
    Localizing + ResourceLocalized => Scheduled;
    Localizing + ResourceFailed => LocalizationFailed;
    Localizing + KillContainer => Killing;
    LocalizationFailed + ContainerResourcesCleanedUp => Done;
    Scheduled + ContainerLaunched => Running;
    Scheduled + KillContainer => Killing;
    Scheduled + ContainerExitedWithFailure => ExitedWithFailure;
    Running + ContainerExitedWithSuccess => ExitedWithSuccess;
    Running + ContainerExitedWithFailure => Relaunching | Scheduled | ExitedWithFailure;
    Running + ContainerKilledOnRequest => ExitedWithFailure;
    Running + KillContainer => Killing;
    Relaunching + ContainerLaunched => Running;
    Relaunching + KillContainer => Killing;
    Running + ReinitializeContainer => Reinitializing | ReinitializingAwaitingKill;
    Running + RollbackReinit => ReinitializingAwaitingKill;
    Reinitializing + ResourceLocalized => ReinitializingAwaitingKill;
    Reinitializing + ResourceFailed => Running;
    Reinitializing + ContainerExitedWithSuccess => ExitedWithSuccess;
    Reinitializing + ContainerExitedWithFailure => ExitedWithFailure;
    Reinitializing + KillContainer => Killing;
    ReinitializingAwaitingKill + ContainerKilledOnRequest => Scheduled;
    ReinitializingAwaitingKill + ContainerExitedWithSuccess => ExitedWithSuccess;
    ReinitializingAwaitingKill + ContainerExitedWithFailure => ExitedWithFailure;
    ReinitializingAwaitingKill + KillContainer => Killing;
    Killing + ContainerKilledOnRequest => CleanedUpAfterKill;
    Killing + ContainerExitedWithSuccess => ExitedWithSuccess;
    Killing + ContainerExitedWithFailure => ExitedWithFailure;
    Killing + ContainerResourcesCleanedUp => Done;
    CleanedUpAfterKill + ContainerResourcesCleanedUp => Done;
    ExitedWithSuccess + ContainerResourcesCleanedUp => Done;
    ExitedWithFailure + ContainerResourcesCleanedUp => Done;
}
