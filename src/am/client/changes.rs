//! What an ApplicationMaster can do to a container that it has: update it, signal it, or have it run something else.

use super::questions::Question;
use crate::{
    am::{AmInput, ApplicationMaster, Context, TaskState, Why, tasks::Claim},
    collections::Map,
    protocol::{
        AllocateRequest, Answers, CallError, CallResult, ContainerError, NmCall, NmReply, NodeAccessError,
        Reinitialization,
    },
    records::{
        Container, ContainerId, ExecutionType, NmToken, Resource, SignalCommand, Update, UpdateError, UpdateKind,
        UpdateRequest, UpdatedContainer,
    },
};

/// Why a container was not changed, or is not known to have been.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ChangeFailure {
    /// The ResourceManager refused the update.
    #[error(transparent)]
    Refused(UpdateError),
    /// The node refused it for this container.
    #[error(transparent)]
    Node(ContainerError),
    /// The node refused the whole call.
    #[error(transparent)]
    Access(NodeAccessError),
    /// The node did not answer. It may have acted all the same.
    #[error("the node did not answer")]
    NoAnswer,
}

/// The updates that the ResourceManager has yet to answer, each with whether it has been sent.
#[derive(Default)]
pub(in crate::am) struct Updates(Map<ContainerId, (Update, bool)>);

impl Updates {
    /// `request` had no effect.
    pub(super) fn refused(&mut self, request: &AllocateRequest) {
        for update in &request.updates {
            self.0.entry(update.container).and_modify(|(_, is_sent)| *is_sent = false);
        }
    }

    /// The ResourceManager has restarted.
    pub(super) fn forgotten(&mut self) {
        self.0.values_mut().for_each(|(_, is_sent)| *is_sent = false);
    }

    fn answered(&mut self, container: ContainerId, kind: UpdateKind) {
        if self.0.get(&container).is_some_and(|(update, _)| update.kind() == kind) {
            self.0.swap_remove(&container);
        }
    }
}

const fn needs_room(update: &Update) -> bool {
    matches!(update, Update::Grow(_) | Update::Promote)
}

fn exceeds(size: &Resource, other: &Resource) -> bool {
    size.memory_mb > other.memory_mb
        || size.vcores > other.vcores
        || size.custom().iter().any(|custom| custom.amount > other.get(&custom.name))
}

fn delivered<T>(result: CallResult<T, NodeAccessError>) -> Result<T, ChangeFailure> {
    result.map_err(|error| match error {
        CallError::Refused(refusal) => ChangeFailure::Access(refusal),
        CallError::Undelivered(_) => ChangeFailure::NoAnswer,
    })
}

/// What a node's reply says of the one container that the call was about.
fn outcome(reply: NmReply) -> Result<(), ChangeFailure> {
    match reply {
        NmReply::Update(batch) | NmReply::Signal(batch) => {
            delivered(batch)?.failed.pop().map_or(Ok(()), |(_, refusal)| Err(ChangeFailure::Node(refusal)))
        }
        NmReply::Reinitialize(result) => delivered(result)?.map_err(ChangeFailure::Node),
        _ => Err(ChangeFailure::NoAnswer),
    }
}

/// Changing containers.
impl<A: ApplicationMaster> Context<A> {
    /// Asks for a change to `task`'s container, and passes the answer on to its node.
    /// [`on_updated`](ApplicationMaster::on_updated) follows, unless the task ends first. A growth or a promotion waits
    /// for room on that node, and some schedulers [never answer](crate::scheduler::Updates).
    ///
    /// Returns `false`, and does nothing, if the task has no container, if there is nothing to grow, promote or demote,
    /// or if an earlier update is unanswered. But a shrink or a demotion takes the place of one that waits for room.
    pub fn update(&mut self, task: &A::Task, update: Update) -> bool {
        let Some(container) = self.container(task) else { return false };
        let is_change = match &update {
            Update::Grow(size) => exceeds(size, &container.resource),
            Update::Shrink(_) => true,
            Update::Promote => container.execution_type == ExecutionType::Opportunistic,
            Update::Demote => container.execution_type == ExecutionType::Guaranteed,
        };
        let id = container.id;
        let is_free = self.updates.0.get(&id).is_none_or(|(earlier, _)| needs_room(earlier) && !needs_room(&update));
        if is_change && is_free {
            self.updates.0.insert(id, (update, false));
        }
        is_change && is_free
    }

    /// Has the node signal a running task's process. The call is made once, and `then` gets its outcome.
    ///
    /// Returns `false`, and does nothing, unless the task is [`TaskState::Running`].
    pub fn signal(
        &mut self,
        task: &A::Task,
        command: SignalCommand,
        then: impl FnOnce(&mut A, &mut Self, Result<(), ChangeFailure>) + Send + 'static,
    ) -> bool {
        self.call_node(task, |token, id| NmCall::Signal { token, containers: vec![id], command }, then)
    }

    /// Has the node upgrade, restart or roll back what a running task's container runs. The task goes on. The call is
    /// made once, and `then` hears whether the change has begun.
    ///
    /// Returns `false`, and does nothing, unless the task is [`TaskState::Running`].
    pub fn reinitialize(
        &mut self,
        task: &A::Task,
        how: Reinitialization,
        then: impl FnOnce(&mut A, &mut Self, Result<(), ChangeFailure>) + Send + 'static,
    ) -> bool {
        self.call_node(task, |token, container| NmCall::Reinitialize { token, container, how }, then)
    }

    fn call_node(
        &mut self,
        task: &A::Task,
        call: impl FnOnce(NmToken, ContainerId) -> NmCall,
        then: impl FnOnce(&mut A, &mut Self, Result<(), ChangeFailure>) + Send + 'static,
    ) -> bool {
        let container = self.container(task).filter(|_| self.state(task) == Some(TaskState::Running));
        let Some((token, id)) = container.and_then(|it| Some((self.errands.token_for(&it.node)?, it.id))) else {
            return false;
        };
        self.listen(Question::Nm(token.node.clone(), Box::new(call(token, id))), |am, cx, answer| match answer {
            Some(AmInput::NmReply { reply, .. }) => then(am, cx, outcome(reply)),
            _ => then(am, cx, Err(ChangeFailure::NoAnswer)),
        });
        true
    }

    /// Moves the unsent updates into `request`, each for its container's present version.
    pub(super) fn fill_updates(&mut self, request: &mut AllocateRequest) {
        self.updates.0.retain(|id, (update, is_sent)| {
            let container = self.tasks.owner(*id).and_then(|task| self.tasks.get(task)?.container());
            if !std::mem::replace(is_sent, true) {
                request.updates.extend(container.map(|container| UpdateRequest::new(container, update.clone())));
            }
            container.is_some()
        });
    }

    /// Takes in the answers to updates and scheduling requests.
    pub(super) fn tell_answers(&mut self, am: &mut A, answers: &Answers) {
        for rejected in &answers.rejected {
            for task in self.demand.take_rejected(rejected) {
                self.end(task, Why::Refused(rejected.reason.into()));
            }
        }
        self.tell_ends(am);

        // All containers are brought up to date first, so that no callback sees one that is not.
        for UpdatedContainer { kind, container } in &answers.updated {
            self.updates.answered(container.id, *kind);
            if let Some(task) = self.tasks.owner(container.id).cloned()
                && let Some(entry) = self.tasks.get_mut(&task)
            {
                entry.claim = Claim::Container(container.clone());
            }
        }
        for (request, error) in &answers.update_errors {
            let kind = request.update.kind();
            self.updates.answered(request.container, kind);
            if let Some(task) = self.tasks.owner(request.container).cloned() {
                self.call(am, |am, cx| am.on_updated(cx, task, kind, Err(ChangeFailure::Refused(error.clone()))));
            }
        }
        for updated in &answers.updated {
            match self.state_of(updated.container.id) {
                // Its start will show the new token.
                Some(TaskState::Granted) => self.tell_update(am, updated, Ok(())),
                Some(_) => self.begin_passing_on(updated.clone()),
                None => {}
            }
        }
    }

    fn state_of(&self, container: ContainerId) -> Option<TaskState> {
        self.state(self.tasks.owner(container)?)
    }

    /// What `reply` says of the update to `container`; `None` if the call should be repeated.
    pub(super) fn passing_outcome(&self, container: &Container, reply: NmReply) -> Option<Result<(), ChangeFailure>> {
        use {ChangeFailure::*, ContainerError::*};
        match outcome(reply) {
            // The ResourceManager, a later update or an earlier copy of the call got there first.
            Err(Node(OldVersion { .. })) => Some(Ok(())),
            Err(Node(Unknown)) if self.state_of(container.id) == Some(TaskState::Starting) => None,
            Err(NoAnswer | Node(StillGrowing) | Access(NodeAccessError::NotReady)) => None,
            outcome => Some(outcome),
        }
    }

    pub(super) fn tell_update(&mut self, am: &mut A, updated: &UpdatedContainer, outcome: Result<(), ChangeFailure>) {
        if let Some(task) = self.tasks.owner(updated.container.id).cloned() {
            self.call(am, |am, cx| am.on_updated(cx, task, updated.kind, outcome.map(|()| &updated.container)));
        }
    }
}
