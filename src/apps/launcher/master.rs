//! The ApplicationMaster: its parts, and which of them each callback goes to.

use std::fmt;

use super::{
    Description, Framework, Notice, Outcome, Role, TaskId, TaskState, TaskStatus,
    board::{Board, Slot},
    exit::Code,
    grants::Grants,
    launch::Launches,
    random::Random,
    recovery::Records,
    requests::Requests,
};
use crate::{
    am::{ApplicationMaster, ClientConfig, Context, Ended, Shutdown},
    protocol::AllocateError,
    records::{Container, ContainerId, ContainerStatus, NodeReport, Text},
};

pub(super) type Cx = Context<Launcher>;

/// The launcher's ApplicationMaster, for one attempt. Submit it with [`Framework::submission`].
pub struct Launcher {
    pub(super) framework: Framework,
    /// The roles as the framework describes them, in order of name. The board knows how many tasks each has now.
    pub(super) roles: Vec<(Text, Role)>,
    pub(super) board: Board,
    pub(super) requests: Requests,
    pub(super) grants: Grants,
    pub(super) launches: Launches,
    pub(super) records: Records,
    pub(super) random: Random,
    pub(super) outcome: Option<Outcome>,
    progress: Option<f32>,
}

/// One request of a task's, and the container that it leads to: the [`Launcher`]'s name for a task of its client's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Try {
    pub(super) slot: Slot,
    pub(super) priority: Option<i32>,
}

impl Try {
    /// The priority of the request; `None` if an earlier attempt made it.
    pub const fn priority(self) -> Option<i32> {
        self.priority
    }
}

/// What can be sent to a [`Launcher`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// Gives a role this number of tasks. The highest indexes go first, which is neither a failure nor a retry.
    Resize(Text, u32),
    /// Releases a container. If it is a task's, it ends with -7153, and the retry policy decides what follows.
    Migrate(ContainerId),
    /// Reports this progress, from 0 to 1, in place of the share of tasks that have completed.
    Progress(f32),
    /// The framework has been deleted, or has another version now: the application fails with -7251, and saves nothing.
    Withdrawn,
}

impl Launcher {
    /// The ApplicationMaster for one attempt of `framework`.
    pub fn new(framework: Framework) -> Self {
        let roles: Vec<_> = framework.description().task_roles.clone().into_iter().collect();
        Self {
            board: Board::new(roles.len()),
            requests: Requests::new(&framework),
            grants: Grants::default(),
            launches: Launches::default(),
            records: Records::default(),
            random: Random::new(framework.settings().seed, ""),
            outcome: None,
            progress: None,
            roles,
            framework,
        }
    }

    /// The records of a role's tasks, by index. There are none for a name that is no role's.
    pub fn tasks(&self, role: &str) -> &[TaskStatus] {
        self.role_named(role).map_or(&[], |role| &self.board.roles[role].tasks)
    }

    /// The task's try, if it has an open request or a container that this attempt knows to be live.
    pub fn try_of(&self, role: &str, index: u32) -> Option<Try> {
        self.requests.try_of(Slot { role: self.role_named(role)?, index })
    }

    /// How the application has ended, once it has.
    pub const fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    pub(super) fn description(&self) -> &Description {
        self.framework.description()
    }

    pub(super) fn role_named(&self, name: &str) -> Option<usize> {
        self.roles.binary_search_by(|(known, _)| known.as_str().cmp(name)).ok()
    }

    pub(super) fn name_of(&self, slot: Slot) -> TaskId {
        TaskId { role: self.roles[slot.role].0.clone(), index: slot.index }
    }

    /// Changes a task's state, and tells of it.
    pub(super) fn change(&mut self, cx: &mut Cx, slot: Slot, change: impl FnOnce(&mut TaskStatus)) {
        self.board.update(slot, change);
        self.tell(cx, slot);
    }

    pub(super) fn tell(&mut self, cx: &mut Cx, slot: Slot) {
        let status = self.board.get(slot);
        self.records.note(status.state);
        cx.notify(Notice::Task(self.name_of(slot), status.clone()));
    }
}

pub(super) fn warn(cx: &mut Cx, warning: String) {
    cx.notify(Notice::Warning(warning.into()));
}

impl ApplicationMaster for Launcher {
    type Task = Try;
    type Message = Message;
    type Notice = Notice;

    /// Its resyncs deal with strays, and know which containers are still expected.
    fn config(&self) -> ClientConfig {
        ClientConfig::default().releases_strays(false)
    }

    fn on_start(&mut self, cx: &mut Cx) {
        self.random = Random::new(self.framework.settings().seed, cx.attempt());
        cx.notify(Notice::Started(cx.attempt()));
        self.recover(cx);
        self.prepare_launches(cx);
    }

    fn on_granted(&mut self, cx: &mut Cx, one: Try, container: &Container) {
        self.granted(cx, one, &container.node.host);
    }

    fn on_started(&mut self, cx: &mut Cx, one: Try, _: &Container) {
        self.change(cx, one.slot, |status| status.state = TaskState::ContainerRunning);
    }

    fn on_ended(&mut self, cx: &mut Cx, one: Try, end: Ended) {
        if !cx.is_finishing() && self.requests.try_of(one.slot) == Some(one) {
            self.ended(cx, one.slot, end);
        }
    }

    fn on_inherited(&mut self, _: &mut Cx, container: &Container) -> Option<Try> {
        Some(self.requests.adopt(*self.board.owners.get(&container.id)?))
    }

    fn on_other_ended(&mut self, cx: &mut Cx, status: &ContainerStatus) {
        if let Some(&slot) = self.board.owners.get(&status.id) {
            self.exited(cx, slot, status.exit_status, status.diagnostics.clone());
        }
    }

    fn on_message(&mut self, cx: &mut Cx, message: Message) {
        match message {
            Message::Resize(role, tasks) => self.resize_named(cx, &role, tasks),
            Message::Migrate(container) => self.migrate(cx, container),
            Message::Progress(progress) => self.progress = Some(progress),
            Message::Withdrawn => self.finish(cx, Code::PERMANENT.exit("it has been deleted or upgraded").into()),
        }
    }

    fn on_nodes_updated(&mut self, _: &mut Cx, nodes: &[NodeReport]) {
        self.requests.learn(nodes);
        self.requests.wake();
    }

    fn on_published(&mut self, cx: &mut Cx, name: &str, source: Result<Text, Text>) {
        self.published(cx, name, source);
    }

    fn on_caught_up(&mut self, cx: &mut Cx) {
        self.request_waiting(cx);
        self.launch_allocated(cx);
        self.save_if_due(cx);
        cx.set_progress(self.progress.unwrap_or(self.board.completed as f32 / self.board.total.max(1) as f32));
    }

    fn on_shutdown(&mut self, cx: &mut Cx, cause: &Shutdown) {
        let code = match cause {
            Shutdown::Unreachable => Code::RM_UNREACHABLE,
            Shutdown::Allocate(AllocateError::AttemptNotFound(_) | AllocateError::Token(_)) => Code::DISMISSED,
            Shutdown::Allocate(_) => Code::HEARTBEAT_FAILED,
            _ => Code::MASTER_FAILED,
        };
        let exit = code.exit(cause.to_string());
        cx.set_exit_status(i32::from(exit.kind.process_status()));
        cx.notify(Notice::AttemptFailed(exit));
    }
}

impl fmt::Debug for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launcher")
            .field("framework", self.framework.name())
            .field("tasks", &self.board.total)
            .field("outstanding", &self.board.outstanding)
            .field("completed", &self.board.completed)
            .finish_non_exhaustive()
    }
}
