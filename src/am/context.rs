use std::{collections::VecDeque, fmt, time::Duration};

use super::{
    ApplicationMaster, Ask, ClientConfig, Effect, Ended, StartFailure, Startup, TaskState, Why,
    ask::Limits,
    client::{Doubts, Errands, Link, Listeners, LocalEnds, Stage, Timer, TimerId, Timers, Updates},
    demand::Demand,
    tasks::{Claim, Tasks},
    wishes::Wishes,
};
use crate::{
    collections::Set,
    protocol::{CallId, FinishRequest},
    records::{AttemptId, Container, ContainerId, ExitStatus, FinalStatus, Launch, NodeId, Resource, Text, Timestamp},
};

/// What an [`ApplicationMaster`] acts through. Nothing here blocks or calls back: the effects follow the callback.
pub struct Context<A: ApplicationMaster> {
    pub(super) now: Timestamp,
    pub(super) startup: Startup,
    pub(super) config: ClientConfig,
    pub(super) stage: Stage,
    pub(super) limits: Option<Limits>,
    pub(super) headroom: Option<Resource>,
    pub(super) cluster_nodes: usize,
    pub(super) progress: f32,
    pub(super) tasks: Tasks<A::Task>,
    pub(super) demand: Demand<A::Task>,
    pub(super) wishes: Wishes,
    pub(super) updates: Updates,
    /// Inherited containers that have been offered, since a later registration can list them again.
    pub(super) offered: Set<ContainerId>,
    pub(super) ends: LocalEnds<A::Task>,
    pub(super) timers: Timers<A>,
    pub(super) link: Link,
    pub(super) errands: Errands,
    pub(super) doubts: Doubts,
    pub(super) listeners: Listeners<A>,
    /// Whether a callback has been made since the last `on_caught_up`.
    pub(super) has_called: bool,
    pub(super) exit_status: Option<ExitStatus>,
    pub(super) abandoned: Option<Text>,
    pub(super) effects: VecDeque<Effect>,
    calls: u64,
}

/// Tasks.
impl<A: ApplicationMaster> Context<A> {
    /// Asks for a container for `task`. Tasks with equal asks are served in order.
    ///
    /// Returns `false`, and does nothing, if the task is live or the ApplicationMaster is finishing. An ask that the
    /// cluster cannot grant, such as one over the [maximum](Self::maximum), ends its task as [`Why::Refused`].
    pub fn request(&mut self, task: A::Task, ask: impl Into<Ask>) -> bool {
        if !self.is_running() || self.tasks.get(&task).is_some() {
            return false;
        }
        let ask = ask.into();
        if let Err(cause) = ask.check().and_then(|()| self.limits.iter().try_for_each(|limits| limits.check(&ask.size)))
        {
            self.end(task, Why::Refused(cause));
        } else {
            let ticket = self.demand.add(task.clone(), ask);
            self.tasks.set(task, TaskState::Pending, Claim::Ticket(ticket));
        }
        true
    }

    /// Runs `launch` in a granted container, once any state that is being [saved](Self::save) is safe.
    ///
    /// Returns `false`, and does nothing, unless the container's task is [`TaskState::Granted`].
    pub fn start(&mut self, container: ContainerId, launch: Launch) -> bool {
        self.start_with(container, move || launch.clone())
    }

    /// Like [`start`](Self::start), but the launch is made each time that it is sent, which is nearly always once. That
    /// spares a copy, where thousands of large launches have most of their parts in common.
    pub fn start_with(&mut self, container: ContainerId, launch: impl Fn() -> Launch + Send + 'static) -> bool {
        let Some((task, container)) = self.tasks.advance(container, TaskState::Granted, TaskState::Starting) else {
            return false;
        };
        if !self.errands.queue_start(container, Box::new(launch)) {
            let task = task.clone();
            self.end(task, Why::StartFailed(StartFailure::NoToken));
        }
        true
    }

    /// Ends `task` as [`Why::Cancelled`]: withdraws its ask, or releases its container, which stops any process.
    ///
    /// The task stays live until its `on_ended`. Returns `false` if it is not live, or is already ending.
    pub fn cancel(&mut self, task: &A::Task) -> bool {
        let cancels = self.state(task).is_some_and(|state| state != TaskState::Ending);
        if cancels {
            self.end(task.clone(), Why::Cancelled);
        }
        cancels
    }

    /// Gives back any container of the application's, such as one that an earlier attempt recorded. If it is a task's,
    /// this [cancels](Self::cancel) the task.
    pub fn release(&mut self, container: ContainerId) {
        match self.tasks.owner(container).cloned() {
            Some(task) => self.end(task, Why::Cancelled),
            None => {
                // It is sent even if it has been before, as a restarted ResourceManager may not have acted on that.
                self.wishes.settle(container);
                self.wishes.release(container);
            }
        }
    }

    /// Where `task` stands, if it is live.
    pub fn state(&self, task: &A::Task) -> Option<TaskState> {
        self.tasks.get(task).map(|entry| entry.state)
    }

    /// `task`'s container, if it has one.
    pub fn container(&self, task: &A::Task) -> Option<&Container> {
        self.tasks.get(task)?.container()
    }

    /// The live tasks, in an order that means nothing but is the same in every run.
    pub fn tasks(&self) -> impl ExactSizeIterator<Item = (&A::Task, TaskState)> {
        self.tasks.iter().map(|(task, entry)| (task, entry.state))
    }

    /// Keeps new containers off a host or rack. Returns `false`, and does nothing, for `*`, which YARN refuses.
    pub fn blacklist(&mut self, place: impl Into<Text>) -> bool {
        let place = place.into();
        let allowed = place != "*";
        if allowed {
            self.wishes.blacklist(place);
        }
        allowed
    }

    /// Allows a host or rack again.
    pub fn unblacklist(&mut self, place: impl Into<Text>) {
        self.wishes.unblacklist(place.into());
    }
}

/// The application.
impl<A: ApplicationMaster> Context<A> {
    /// Ends the application: cancels live tasks and timers, unregisters until that is confirmed, and exits with
    /// status 0 for [`FinalStatus::Succeeded`] or else 2. Only the first call counts.
    pub fn finish(&mut self, status: FinalStatus, diagnostics: impl Into<Text>) {
        if self.is_running() {
            let tracking_url = self.config.registration.tracking_url.clone();
            self.wind_up(Stage::Finishing(FinishRequest { status, diagnostics: diagnostics.into(), tracking_url }));
        }
    }

    /// Ends the attempt but not the application: once the news in hand has been told, the ApplicationMaster
    /// [shuts down](ApplicationMaster::on_shutdown), and the ResourceManager starts another if it has attempts left.
    pub fn abandon(&mut self, reason: impl Into<Text>) {
        self.abandoned.get_or_insert(reason.into());
    }

    /// Sets the status that the ApplicationMaster's process exits with, in place of 0, 1 or 2.
    pub fn set_exit_status(&mut self, status: impl Into<ExitStatus>) {
        self.exit_status = Some(status.into());
    }

    /// Whether the ApplicationMaster has [finished](Self::finish) or is shutting down.
    pub fn is_finishing(&self) -> bool {
        matches!(self.stage, Stage::Finishing(_) | Stage::Stopped)
    }

    /// Sets the progress, from 0 to 1, that later heartbeats report.
    pub fn set_progress(&mut self, progress: f32) {
        self.progress = if progress.is_nan() { 0.0 } else { progress.clamp(0.0, 1.0) };
    }

    /// Tells whoever watches the application.
    pub fn notify(&mut self, notice: A::Notice) {
        self.effects.push_back(Effect::Notice(Box::new(notice)));
    }

    /// Replaces the state that later attempts find in [`saved`](Self::saved).
    ///
    /// Starts made in this callback or after it, and unregistering, wait until the state is safe. So a later attempt
    /// never inherits a container that was started before its record was. If saving fails, the attempt shuts down.
    pub fn save(&mut self, state: impl Into<Vec<u8>>) {
        self.errands.save(state.into());
    }

    /// The state last [saved](Self::save), by this attempt or an earlier one.
    pub fn saved(&self) -> Option<&[u8]> {
        self.errands.state()
    }

    /// Stores a file that the application's containers can fetch, replacing any of the same name.
    /// [`on_published`](ApplicationMaster::on_published) follows, unless the name is published again first.
    pub fn publish(&mut self, name: impl Into<Text>, contents: impl Into<Vec<u8>>) {
        self.errands.publish(name.into(), contents.into());
    }

    /// The attempt that this ApplicationMaster serves.
    pub const fn attempt(&self) -> AttemptId {
        self.startup.attempt
    }

    /// The ApplicationMaster's own container and that container's node, unless it is unmanaged.
    pub fn own_container(&self) -> Option<(ContainerId, &NodeId)> {
        self.startup.container.as_ref().map(|(container, node)| (*container, node))
    }

    /// Who submitted the application.
    pub fn user(&self) -> &str {
        &self.startup.user
    }

    /// The largest container that can be asked for. It is unknown only if the reply to the registration was lost.
    pub fn maximum(&self) -> Option<&Resource> {
        self.limits.as_ref().map(|limits| &limits.maximum)
    }

    /// How much more the scheduler last thought the application could get.
    pub const fn headroom(&self) -> Option<&Resource> {
        self.headroom.as_ref()
    }

    /// How many nodes the scheduler had at the last heartbeat; 0 before the first.
    pub const fn cluster_nodes(&self) -> usize {
        self.cluster_nodes
    }
}

/// Time.
impl<A: ApplicationMaster> Context<A> {
    /// The time.
    pub const fn now(&self) -> Timestamp {
        self.now
    }

    /// Calls `action` once, after `delay` and at least 1 ms. Until then a cluster does not count as settled.
    pub fn after(&mut self, delay: Duration, action: impl FnOnce(&mut A, &mut Self) + Send + 'static) -> TimerId {
        self.timers.set(self.now, delay, Timer::Once(Box::new(action)))
    }

    /// Calls `action` every `period`, of at least 1 ms. Calls that the host is too late for are skipped.
    pub fn every(&mut self, period: Duration, action: impl FnMut(&mut A, &mut Self) + Send + 'static) -> TimerId {
        self.timers.set(self.now, period, Timer::Every(period, Box::new(action)))
    }

    /// Stops a timer. Returns whether it was still set.
    pub fn cancel_timer(&mut self, timer: TimerId) -> bool {
        self.timers.cancel(timer)
    }
}

impl<A: ApplicationMaster> Context<A> {
    pub(super) fn new(now: Timestamp, startup: Startup, config: ClientConfig) -> Self {
        Self {
            now,
            link: Link::new(startup.token.clone()),
            startup,
            config,
            stage: Stage::Loading,
            limits: None,
            headroom: None,
            cluster_nodes: 0,
            progress: 0.0,
            tasks: Tasks::new(),
            demand: Demand::new(),
            wishes: Wishes::default(),
            updates: Updates::default(),
            offered: Set::default(),
            ends: LocalEnds::new(),
            timers: Timers::new(),
            errands: Errands::new(),
            listeners: Listeners::new(),
            doubts: Doubts::default(),
            has_called: false,
            exit_status: None,
            abandoned: None,
            effects: VecDeque::new(),
            calls: 0,
        }
    }

    pub(super) const fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running)
    }

    pub(super) const fn next_call(&mut self) -> CallId {
        self.calls += 1;
        CallId(self.calls)
    }

    /// Ends a task without word from the ResourceManager, and gives back whatever it has.
    pub(super) fn end(&mut self, task: A::Task, why: Why) {
        self.end_as(task, Ended::local(why));
    }

    pub(super) fn end_as(&mut self, task: A::Task, end: Ended) {
        let may_run = matches!(self.state(&task), Some(TaskState::Starting | TaskState::Running));
        let container = match self.tasks.set(task.clone(), TaskState::Ending, Claim::Nothing) {
            Claim::Ticket(ticket) => {
                self.demand.remove(ticket);
                None
            }
            Claim::Container(container) => {
                self.wishes.release(container.id);
                if may_run {
                    self.wishes.note_running(&container);
                }
                Some(container)
            }
            Claim::Nothing => None,
        };
        self.ends.push(task, Ended { container, ..end }, self.now + self.config.heartbeat_interval);
    }

    /// Enters a last stage, in which no task is live.
    pub(super) fn wind_up(&mut self, stage: Stage) {
        self.stage = stage;
        self.link.hurry();
        let live: Vec<_> = self.tasks.oldest_first().map(|(task, _)| task.clone()).collect();
        for task in &live {
            self.cancel(task);
        }
    }
}

impl<A: ApplicationMaster> fmt::Debug for Context<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("now", &self.now)
            .field("attempt", &self.startup.attempt)
            .field("stage", &self.stage)
            .finish_non_exhaustive()
    }
}
