//! A container's life on its node, from an accepted start until the RM no longer needs to hear of it.

use std::{mem, path::PathBuf, time::Duration};

use smallvec::SmallVec;

use super::{
    Localize, NmOutput, NodeManager, Signal, Spawn,
    changes::Versions,
    command::{self, Unlaunchable},
    retry::Retries,
};
use crate::{
    protocol::RecoveredContainer,
    records::{
        ApplicationId, AttemptId, Container, ContainerId, ContainerStatus, ContainerToken, ExitStatus, Launch,
        LaunchState, Lifecycle, Move, Text, Timestamp, Transition, Trigger, minutes,
    },
    token::{ContainerClaims, MasterKey},
};

/// `yarn.nodemanager.container-diagnostics-maximum-size`, in characters.
const MAX_DIAGNOSTICS: usize = 10_000;
/// How long a stop call still succeeds for a forgotten container:
/// `yarn.nodemanager.duration-to-track-stopped-containers`.
const RECENTLY: Duration = minutes(10);
/// The status of a container for which no process could be made.
const NOT_LAUNCHED: ExitStatus = ExitStatus(-1);

/// An application that has started containers here.
#[derive(Debug, Default)]
pub(super) struct Application {
    /// The NM key with which each attempt last started a container.
    pub(super) start_keys: SmallVec<[(AttemptId, MasterKey); 1]>,
    /// Its containers that are not done.
    pub(super) live: usize,
    /// Whether it is to be cleaned up once there are none.
    ended: bool,
}

/// A container on this node. Each heartbeat reads all of them, so what is large is kept out of line.
#[derive(Debug)]
pub(super) struct Tenant {
    pub(super) grant: Box<Container>,
    /// Until it is cleaned up.
    pub(super) work_dir: PathBuf,
    token_expires: Timestamp,
    state: LaunchState,
    /// What the host has yet to answer.
    pub(super) awaited: Option<Awaited>,
    /// What it runs, with the number of its latest run. Once it is done, that is an error with no cause.
    pub(super) program: Result<Box<Spawn>, Option<Box<Unlaunchable>>>,
    pub(super) retries: Option<Box<Retries>>,
    pub(super) versions: Option<Box<Versions>>,
    /// Its entry in the node's timers.
    deadline: Option<Timestamp>,
    exit_status: ExitStatus,
    diagnostics: Text,
    /// The RM has answered a heartbeat that told of its end.
    reported: bool,
    /// The RM needs to hear of its end only once.
    dismissed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Awaited {
    Files,
    Exit { run: u32 },
}

/// Why a container is stopped.
#[derive(Clone, Copy, Debug)]
pub(super) enum Reason {
    Master,
    ResourceManager,
    Resync,
    ApplicationEnded,
    Shutdown,
    QueueFull,
    Shed,
    Evicted,
}

impl Reason {
    fn outcome(self) -> (ExitStatus, Text) {
        const NO_ROOM: ExitStatus = ExitStatus::KILLED_BY_CONTAINER_SCHEDULER;
        let (status, words) = match self {
            Self::Master => (ExitStatus::KILLED_BY_APPMASTER, "Container killed by the ApplicationMaster."),
            Self::ResourceManager => {
                (ExitStatus::KILLED_BY_RESOURCEMANAGER, "Container killed by the ResourceManager.")
            }
            Self::Resync => {
                (ExitStatus::KILLED_BY_RESOURCEMANAGER, "Container killed as its node had to register again.")
            }
            Self::ApplicationEnded => {
                (ExitStatus::KILLED_AFTER_APP_COMPLETION, "Container killed as its application ended.")
            }
            Self::Shutdown => (ExitStatus::KILLED_AFTER_APP_COMPLETION, "Container killed as its node shut down."),
            Self::QueueFull => (NO_ROOM, "Container turned away, as its node's queue of opportunistic ones is full."),
            Self::Shed => (NO_ROOM, "Container taken off its node's queue, which was over the cluster's limit."),
            Self::Evicted => (NO_ROOM, "Container killed to make room for a guaranteed one."),
        };
        (status, Text::from_static(words))
    }
}

impl Tenant {
    pub(super) fn state(&self) -> LaunchState {
        self.state
    }

    pub(super) fn is_done(&self) -> bool {
        self.state == LaunchState::Done
    }

    pub(super) fn status(&self, id: ContainerId) -> ContainerStatus {
        match self.state {
            LaunchState::Done => ContainerStatus::complete(id, self.exit_status).diagnostics(&self.diagnostics),
            _ => ContainerStatus::running(id),
        }
    }

    pub(super) fn recovered(&self) -> RecoveredContainer {
        RecoveredContainer { container: (*self.grant).clone(), status: self.status(self.grant.id) }
    }

    fn set_outcome(&mut self, (exit_status, diagnostics): (ExitStatus, Text)) {
        self.exit_status = exit_status;
        self.diagnostics = diagnostics.tail(MAX_DIAGNOSTICS);
    }
}

impl NodeManager {
    /// Takes on a container that has passed every check.
    pub(super) fn start(&mut self, claims: ContainerClaims, mut launch: Launch) {
        let id = claims.id;
        let application = self.applications.entry(id.application()).or_default();
        application.live += 1;
        let ended = application.ended;
        let folders = self.config.container_dirs(id);
        let work_dir = folders.0.clone().into();
        launch.master_token.take_if(|_| !claims.is_master);
        let program = command::prepare(&self.config, id, &claims.user, &mut launch, folders);
        let tenant = Tenant {
            work_dir,
            program: program.map_err(|why| Some(Box::new(why))),
            versions: None,
            token_expires: claims.expires,
            grant: Box::new(claims.into_container(ContainerToken::default())),
            state: LaunchState::New,
            awaited: None,
            retries: Retries::of(launch.retry),
            deadline: None,
            exit_status: ExitStatus::INVALID,
            diagnostics: Text::EMPTY,
            reported: false,
            dismissed: ended,
        };
        self.containers.insert(id, tenant);
        self.link.has_news = true;

        if ended {
            self.tenant(id).set_outcome(Reason::ApplicationEnded.outcome());
            self.finish(id, Trigger::KillContainer);
        } else if launch.local_resources.is_empty() {
            self.step(id, Trigger::InitContainer, LaunchState::Scheduled);
            self.schedule(id);
        } else {
            self.step(id, Trigger::InitContainer, LaunchState::Localizing);
            self.tenant(id).awaited = Some(Awaited::Files);
            let (work_dir, resources) = (self.tenant(id).work_dir.clone(), launch.local_resources);
            self.outputs.push_back(NmOutput::Localize(Box::new(Localize { container: id, work_dir, resources })));
        }
    }

    pub(super) fn on_localized(&mut self, id: ContainerId, result: Result<(), Text>) {
        if self.containers.get(&id).is_some_and(Tenant::is_fetching) {
            return self.on_refetched(id, result.is_ok());
        }
        match (self.accept_answer(id, Awaited::Files), result) {
            (None, _) => {}
            (Some(LaunchState::Killing), _) => self.finish(id, Trigger::ContainerResourcesCleanedUp),
            (Some(_), Ok(())) => {
                self.step(id, Trigger::ResourceLocalized, LaunchState::Scheduled);
                self.schedule(id);
            }
            (Some(_), Err(why)) => {
                self.tenant(id).set_outcome((ExitStatus::INVALID, why));
                self.end(id, Trigger::ResourceFailed, LaunchState::LocalizationFailed);
            }
        }
    }

    pub(super) fn launch(&mut self, id: ContainerId) {
        let tenant = self.tenant(id);
        match &mut tenant.program {
            Ok(program) => {
                program.run = program.run.wrapping_add(1);
                let spawn = program.clone();
                tenant.awaited = Some(Awaited::Exit { run: spawn.run });
                self.step(id, Trigger::ContainerLaunched, LaunchState::Running);
                self.outputs.push_back(NmOutput::Spawn(spawn));
            }
            Err(why) => {
                let why = why.take().expect("a container that is done is not launched");
                tenant.set_outcome((NOT_LAUNCHED, format!("Container could not be launched: {why}.").into()));
                self.end(id, Trigger::ContainerExitedWithFailure, LaunchState::ExitedWithFailure);
            }
        }
    }

    pub(super) fn on_exited(&mut self, id: ContainerId, run: u32, status: ExitStatus, diagnostics: Text) {
        let Some(state) = self.accept_answer(id, Awaited::Exit { run }) else { return };
        let signalled = matches!(status, ExitStatus::SIGKILL | ExitStatus::SIGTERM);
        let (now, minimum) = (self.now, self.config.minimum_retry_interval);
        let tenant = self.tenant(id);

        // Only death by the signal takes the stop's status. A process that exits by itself meanwhile keeps its own.
        if state == LaunchState::Killing && signalled {
            return self.end(id, Trigger::ContainerKilledOnRequest, LaunchState::CleanedUpAfterKill);
        }
        if state == LaunchState::ReinitializingAwaitingKill && signalled {
            tenant.go_forward();
            self.set_timer(id, None);
            self.step(id, Trigger::ContainerKilledOnRequest, LaunchState::Scheduled);
            return self.launch(id);
        }
        if status.is_success() {
            tenant.set_outcome((status, Text::EMPTY));
            return self.end(id, Trigger::ContainerExitedWithSuccess, LaunchState::ExitedWithSuccess);
        }
        if state == LaunchState::Running
            && !signalled
            && let Some(wait) = tenant.retries.as_mut().and_then(|retries| retries.grant(status, now))
        {
            self.step(id, Trigger::ContainerExitedWithFailure, LaunchState::Relaunching);
            return self.set_timer(id, Some(now + wait.max(minimum)));
        }
        if state == LaunchState::Running && !signalled && tenant.go_back() {
            self.step(id, Trigger::ContainerExitedWithFailure, LaunchState::Scheduled);
            return self.launch(id);
        }
        let diagnostics = match diagnostics.is_empty() {
            true => format!("Container exited with a non-zero exit code {status}.").into(),
            false => diagnostics,
        };
        tenant.set_outcome((status, diagnostics));
        let on = if signalled && state == LaunchState::Running {
            Trigger::ContainerKilledOnRequest
        } else {
            Trigger::ContainerExitedWithFailure
        };
        self.end(id, on, LaunchState::ExitedWithFailure);
    }

    /// Stops a container, unless it is unknown, over or already being stopped.
    pub(super) fn stop(&mut self, id: ContainerId, reason: Reason) {
        let Some(tenant) = self.containers.get_mut(&id).filter(|tenant| tenant.state.accepts(Trigger::KillContainer))
        else {
            return;
        };
        tenant.set_outcome(reason.outcome());
        let awaited = tenant.awaited;
        self.step(id, Trigger::KillContainer, LaunchState::Killing);
        match awaited {
            Some(Awaited::Exit { .. }) => self.terminate(id),
            // The host is still writing to the folder, which can be removed only after that.
            Some(Awaited::Files) => {}
            None => self.finish(id, Trigger::ContainerResourcesCleanedUp),
        }
    }

    /// Asks a container's process to end, and has it killed if it takes too long.
    pub(super) fn terminate(&mut self, id: ContainerId) {
        self.outputs.push_back(NmOutput::Signal { container: id, signal: Signal::Terminate });
        self.set_timer(id, Some(self.now + self.config.kill_delay));
    }

    pub(super) fn fire_container_timers(&mut self) {
        while let Some(&(_, id)) = self.timers.first().filter(|&&(at, _)| at <= self.now) {
            self.set_timer(id, None);
            match self.tenant(id).state {
                LaunchState::Relaunching => self.launch(id),
                _ => self.outputs.push_back(NmOutput::Signal { container: id, signal: Signal::Kill }),
            }
        }
    }

    /// Stops an application's containers, and has its folder removed after theirs.
    pub(super) fn end_application(&mut self, application: ApplicationId, reason: Reason) {
        let (Ok(first) | Err(first)) = self.containers.find_index(&application.attempt(0).container(0));
        let from_first = self.containers.as_slice()[first..].iter().map(|&(id, _)| id);
        let own: SmallVec<[_; 8]> = from_first.take_while(|id| id.application() == application).collect();
        for id in own {
            self.stop(id, reason);
            self.dismiss(id);
        }
        if let Some(record) = self.applications.get_mut(&application) {
            record.ended = true;
            self.clean_up_if_over(application);
        }
    }

    /// Notes that the RM has heard of a container's end.
    pub(super) fn mark_reported(&mut self, id: ContainerId) {
        self.forget_after(id, |tenant| tenant.reported = true);
    }

    /// Notes that the RM has no more use for a container. Its end is still reported once, since that frees its room.
    pub(super) fn dismiss(&mut self, id: ContainerId) {
        self.forget_after(id, |tenant| tenant.dismissed = true);
    }

    fn forget_after(&mut self, id: ContainerId, change: impl FnOnce(&mut Tenant)) {
        let Some(tenant) = self.containers.get_mut(&id) else { return };
        change(tenant);
        if tenant.reported && tenant.dismissed {
            // While its token is valid, only this memory keeps it from being used again.
            self.forgotten.insert(id, tenant.token_expires.max(self.now + RECENTLY));
            self.containers.remove(&id);
        }
    }

    /// The container's state, if this is the answer that it was waiting for.
    fn accept_answer(&mut self, id: ContainerId, answer: Awaited) -> Option<LaunchState> {
        let tenant = self.containers.get_mut(&id)?;
        tenant.awaited.take_if(|awaited| *awaited == answer).map(|_| tenant.state)
    }

    /// Passes through the state that says how the container ended.
    fn end(&mut self, id: ContainerId, on: Trigger, how: LaunchState) {
        self.step(id, on, how);
        // The folder cannot be removed while the host is still writing to it.
        match self.tenant(id).is_fetching() {
            true => self.set_timer(id, None),
            false => self.finish(id, Trigger::ContainerResourcesCleanedUp),
        }
    }

    pub(super) fn finish(&mut self, id: ContainerId, on: Trigger) {
        self.leave_queue(id);
        self.set_timer(id, None);
        let tenant = self.tenant(id);
        (tenant.program, tenant.versions) = (Err(None), None);
        let was_stopped = matches!(tenant.state, LaunchState::Killing | LaunchState::CleanedUpAfterKill);
        let work_dir = mem::take(&mut tenant.work_dir);
        self.outputs.push_back(NmOutput::Cleanup { container: id, work_dir });
        self.step(id, on, LaunchState::Done);
        self.link.has_news = true;
        // Containers that are stopped together are reported together. Told of one at a time, a scheduler that preempted
        // several to make room for one large container would give each one's room away.
        if !(was_stopped && self.containers.values().any(|other| other.state == LaunchState::Killing)) {
            self.link.call_soon();
        }
        self.applications.get_mut(&id.application()).expect("an application outlasts its live containers").live -= 1;
        self.clean_up_if_over(id.application());
    }

    fn clean_up_if_over(&mut self, application: ApplicationId) {
        if self.applications.get(&application).is_some_and(|record| record.ended && record.live == 0) {
            self.applications.remove(&application);
            let work_dir = self.config.application_dir(application).into();
            self.outputs.push_back(NmOutput::CleanupApplication { application, work_dir });
        }
    }

    fn set_timer(&mut self, id: ContainerId, deadline: Option<Timestamp>) {
        if let Some(old) = mem::replace(&mut self.tenant(id).deadline, deadline) {
            self.timers.remove(&(old, id));
        }
        self.timers.extend(deadline.map(|at| (at, id)));
    }

    pub(super) fn step(&mut self, id: ContainerId, on: Trigger, to: LaunchState) {
        let step = Move::make(&mut self.tenant(id).state, on, to);
        if self.config.trace {
            self.outputs.push_back(NmOutput::Moved(Transition::Launch(id, step)));
        }
    }

    pub(super) fn tenant(&mut self, id: ContainerId) -> &mut Tenant {
        self.containers.get_mut(&id).expect("a container is forgotten only after it is done")
    }
}
