//! Feeds an ApplicationMaster by hand, with no scheduler and no nodes.

mod changes;
mod world;

use std::{collections::BTreeSet, fmt, mem, time::Duration};

use self::world::{NODE_PORT, World};
use super::{AmInput, ApplicationMaster, Ask, Claim, Client, Context, Effect, Startup, TaskState, tasks};
use crate::{
    protocol::{FinishRequest, Machine, StartError},
    records::{
        AmRmToken, ApplicationId, Container, ContainerId, ContainerStatus, ExitStatus, Launch, NodeId, NodeReport,
        Resource, ResourceRequest, Text, Timestamp,
    },
};

/// Runs an [`ApplicationMaster`] on the real [`Client`], with the test in place of the cluster.
///
/// Every call is answered at once, and each method returns when the ApplicationMaster has nothing more to say.
/// Containers are granted and ended only when the test says so. Time starts at 0 and moves only in
/// [`advance`](Self::advance).
///
/// ```
/// # #[cfg(feature = "apps")] {
/// use worsted::am::Harness;
/// use worsted::apps::shell::{ShellJob, ShellMaster};
/// use worsted::records::FinalStatus;
///
/// let mut harness = Harness::new(ShellMaster::new(ShellJob::command("date").build()?));
/// harness.grant(&0, "n1")?;
/// harness.lose_node("n1");
/// assert_eq!(harness.pending(), [0], "it asks again");
/// harness.grant(&0, "n2")?;
/// harness.end(&0, 0, "")?;
/// assert_eq!(harness.outcome().map(|finish| finish.status), Some(FinalStatus::Succeeded));
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Harness<A: ApplicationMaster> {
    client: Client<A>,
    now: Timestamp,
    world: World,
    notices: Vec<A::Notice>,
}

/// A step of a test that the task's state does not allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HarnessError {
    /// Only a pending task can be granted a container. This is its state, if it is live.
    #[error("the task is not pending: its state is {0:?}")]
    NotPending(Option<TaskState>),
    /// Only a task with a container can be ended or warned. This is its state, if it is live.
    #[error("the task has no container: its state is {0:?}")]
    NoContainer(Option<TaskState>),
    /// The task's container has no update that waits for an answer.
    #[error("the task has no unanswered update")]
    NoUpdate,
}

impl<A: ApplicationMaster> Harness<A> {
    /// Starts `am` as attempt 1, with YARN's default maximum allocation of 8192 MB and 4 cores.
    pub fn new(am: A) -> Self {
        Self::with_maximum(am, Resource::new(8192, 4))
    }

    /// Starts `am` with another maximum allocation. Its custom resources are the ones that the cluster counts.
    pub fn with_maximum(am: A, maximum: Resource) -> Self {
        let world = World::new(ApplicationId::new(Timestamp::ZERO, 1).attempt(1), maximum);
        let mut harness = Self { client: Client::new(am), now: Timestamp::ZERO, world, notices: Vec::new() };
        harness.begin();
        harness
    }

    /// Crashes the ApplicationMaster, and starts `am` as the next attempt, with the saved state. With
    /// `keep_containers` it inherits the containers that were started; all others end.
    pub fn restart(&mut self, am: A, keep_containers: bool) {
        let attempt = self.world.attempt.application().attempt(self.world.attempt.number().saturating_add(1));
        let next = World::new(attempt, self.world.maximum.clone());
        let old = mem::replace(&mut self.world, next);
        (self.world.saved, self.world.published, self.world.outside) = (old.saved, old.published, old.outside);
        if keep_containers {
            (self.world.live, self.world.blacklist) = (old.live, old.blacklist);
            let unstarted = self.world.select(|(_, launch)| launch.is_none());
            self.world.abort(unstarted, ContainerStatus::APPLICATION_COMPLETED);
        }
        self.client = Client::new(am);
        self.begin();
    }

    /// Grants a pending task the container that it asked for, on `host`.
    pub fn grant(&mut self, task: &A::Task, host: &str) -> Result<ContainerId, HarnessError> {
        let (ask, request_id) = self.bring_forward(task)?;
        let mut request = ResourceRequest::new(ask.size.clone(), 1).priority(ask.priority).request_id(request_id);
        if ask.is_opportunistic {
            request = request.opportunistic();
        }
        let id = self.world.grant(&request, host);
        self.world.tag_last_grant(ask.scheduling_request(request_id, 1).tags);
        self.input(AmInput::Nudge);
        Ok(id)
    }

    /// Delivers in one reply a container for each of these [asks](Self::asks), on the host beside it. An ask need not
    /// be open any more, since a grant can cross a withdrawal.
    pub fn answer(&mut self, grants: &[(&ResourceRequest, &str)]) -> Vec<ContainerId> {
        let ids = grants.iter().map(|(ask, host)| self.world.grant(ask, host)).collect();
        self.input(AmInput::Nudge);
        ids
    }

    /// Has the ResourceManager [list](Context::list_containers) a container that it never delivers.
    pub fn add_stray_container(&mut self, host: &str) -> ContainerId {
        self.world.issue(&ResourceRequest::new(self.world.maximum.clone(), 1), host).id
    }

    /// Has the ResourceManager forget a task's container without a word.
    pub fn forget_container(&mut self, task: &A::Task) -> Result<(), HarnessError> {
        let id = self.container_of(task)?;
        self.world.live.remove(&id);
        Ok(())
    }

    /// Sets whether listing nodes or containers fails.
    pub const fn fail_queries(&mut self, fail: bool) {
        self.world.outside.fails_queries = fail;
    }

    /// Makes a host's name, or a source, impossible to find. All others are found, and each host has its own address.
    pub fn make_missing(&mut self, host_or_source: &str) {
        self.world.outside.missing.insert(host_or_source.into());
    }

    /// Has another application claim GPUs and ports on `host`. Returns whether they were free.
    pub fn claim_for_another(&mut self, host: &str, claim: &Claim) -> bool {
        self.world.claim_for_stranger(host, claim)
    }

    /// Ends a task's container with `status`, which can be one of YARN's such as [`ExitStatus::PREEMPTED`].
    pub fn end(
        &mut self,
        task: &A::Task,
        status: impl Into<ExitStatus>,
        diagnostics: &str,
    ) -> Result<(), HarnessError> {
        let id = self.container_of(task)?;
        self.world.complete(ContainerStatus::complete(id, status).diagnostics(diagnostics));
        self.input(AmInput::Nudge);
        Ok(())
    }

    /// Warns that a task's container will be preempted.
    pub fn warn_of_preemption(&mut self, task: &A::Task) -> Result<(), HarnessError> {
        let id = self.container_of(task)?;
        self.world.news.preemption_warnings.push(id);
        self.input(AmInput::Nudge);
        Ok(())
    }

    /// Ends every container on `host`, as the loss of its node does.
    pub fn lose_node(&mut self, host: &str) {
        let lost = self.world.select(|(container, _)| container.node.host == host);
        self.world.abort(lost, ContainerStatus::NODE_LOST);
        self.input(AmInput::Nudge);
    }

    /// Reports that a node has joined or changed state. [`Context::list_nodes`] gives each node's latest report.
    pub fn update_node(&mut self, node: NodeReport) {
        self.world.outside.nodes.insert(node.id.host.clone(), node.clone());
        self.world.news.updated_nodes.push(node);
        self.input(AmInput::Nudge);
    }

    /// Has the node refuse the next start.
    pub fn refuse_next_start(&mut self, refusal: StartError) {
        self.world.start_refusal = Some(refusal);
    }

    /// Tells the ApplicationMaster that its attempt is over, as a kill does.
    pub fn kill(&mut self) {
        self.world.killed = true;
        self.input(AmInput::Nudge);
    }

    /// Sends the ApplicationMaster a message.
    pub fn send(&mut self, message: A::Message) {
        self.input(AmInput::Message(Box::new(message)));
    }

    /// Lets time pass, firing each timer and heartbeat on the way.
    pub fn advance(&mut self, duration: Duration) {
        let until = self.now + duration;
        while let Some(due) = self.client.poll_timeout().filter(|&due| due <= until) {
            self.now = self.now.max(due);
            self.client.handle_timeout(self.now);
            self.serve();
        }
        self.now = until;
    }

    /// The ApplicationMaster.
    pub const fn master(&self) -> &A {
        self.client.master()
    }

    /// Where `task` stands, if it is live.
    pub fn state(&self, task: &A::Task) -> Option<TaskState> {
        self.context()?.state(task)
    }

    /// The tasks that wait for containers, oldest first.
    pub fn pending(&self) -> Vec<A::Task> {
        self.tasks_in(TaskState::Pending)
    }

    /// The tasks whose containers are running, oldest first.
    pub fn running(&self) -> Vec<A::Task> {
        self.tasks_in(TaskState::Running)
    }

    /// `task`'s container, if it has one.
    pub fn container(&self, task: &A::Task) -> Option<&Container> {
        self.context()?.container(task)
    }

    /// What `task`'s container was started with, if it is running.
    pub fn launch(&self, task: &A::Task) -> Option<&Launch> {
        self.world.live.get(&self.container(task)?.id)?.1.as_ref()
    }

    /// Every ask that this attempt has sent, in order. One with a count of 0 is a withdrawal.
    pub fn asks(&self) -> &[ResourceRequest] {
        &self.world.asks
    }

    /// The hosts and racks that are blacklisted. [`grant`](Self::grant) takes no notice of them.
    pub const fn blacklist(&self) -> &BTreeSet<Text> {
        &self.world.blacklist
    }

    /// The containers that this attempt has released, in order.
    pub fn released(&self) -> &[ContainerId] {
        &self.world.released
    }

    /// The progress in the last heartbeat.
    pub const fn progress(&self) -> f32 {
        self.world.progress
    }

    /// Takes the notices that have come since the last call.
    pub fn notices(&mut self) -> Vec<A::Notice> {
        mem::take(&mut self.notices)
    }

    /// The state last saved.
    pub fn saved(&self) -> Option<&[u8]> {
        self.world.saved.as_deref()
    }

    /// The file last published as `name`.
    pub fn published(&self, name: &str) -> Option<&[u8]> {
        self.world.published.get(name).map(Vec::as_slice)
    }

    /// What the ApplicationMaster unregistered with, once it has.
    pub const fn outcome(&self) -> Option<&FinishRequest> {
        self.world.outcome.as_ref()
    }

    /// What it exited with, once it has.
    pub const fn exit_status(&self) -> Option<ExitStatus> {
        self.world.exit
    }

    /// Has a pending task be the next of its kind to be served. Returns its ask and request id.
    fn bring_forward(&mut self, task: &A::Task) -> Result<(Ask, i64), HarnessError> {
        let not_pending = HarnessError::NotPending(self.state(task));
        let cx = self.client.cx.as_mut().ok_or(not_pending)?;
        let Some(tasks::Claim::Ticket(ticket)) = cx.tasks.get_mut(task).map(|entry| &mut entry.claim) else {
            return Err(not_pending);
        };
        cx.demand.promote(ticket).map(|(ask, request_id)| (ask.clone(), request_id)).ok_or(not_pending)
    }

    const fn context(&self) -> Option<&Context<A>> {
        self.client.cx.as_ref()
    }

    fn tasks_in(&self, wanted: TaskState) -> Vec<A::Task> {
        let tasks = self.context().into_iter().flat_map(|cx| cx.tasks.oldest_first());
        tasks.filter(|&(_, state)| state == wanted).map(|(task, _)| task.clone()).collect()
    }

    fn container_of(&self, task: &A::Task) -> Result<ContainerId, HarnessError> {
        self.container(task).map(|container| container.id).ok_or_else(|| HarnessError::NoContainer(self.state(task)))
    }

    fn begin(&mut self) {
        let attempt = self.world.attempt;
        let startup = Startup::new(attempt, AmRmToken::default(), "tester");
        self.input(AmInput::Start(startup.in_container(attempt.container(1), NodeId::new("master", NODE_PORT))));
    }

    fn input(&mut self, input: AmInput) {
        self.client.handle_input(self.now, input);
        self.serve();
    }

    fn serve(&mut self) {
        while let Some(effect) = self.client.poll_output() {
            if let Effect::Notice(notice) = effect {
                self.notices.extend(notice.downcast().map(|notice| *notice));
            } else if let Some(answer) = self.world.perform(effect) {
                self.client.handle_input(self.now, answer);
            }
        }
    }
}

impl<A: ApplicationMaster> fmt::Debug for Harness<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Harness").field("client", &self.client).finish_non_exhaustive()
    }
}
