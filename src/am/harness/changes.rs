//! The harness's side of updates, scheduling requests, signals and re-initialisations.

use super::{
    Harness, HarnessError,
    world::{id_in, token_of},
};
use crate::{
    am::{AmInput, ApplicationMaster},
    protocol::{Batch, NmCall, NmReply, Reinitialization, Request, Undelivered},
    records::{
        ContainerId, ExecutionType, RejectedRequest, RejectionReason, SchedulingRequest, SignalCommand, Update,
        UpdateError, UpdateRequest, UpdatedContainer,
    },
};

#[derive(Default)]
pub(super) struct Changes {
    /// The latest for each container, until it is answered.
    updates: Vec<UpdateRequest>,
    scheduling_requests: Vec<SchedulingRequest>,
    signals: Vec<(ContainerId, SignalCommand)>,
    reinitializations: Vec<(ContainerId, Reinitialization)>,
}

impl Changes {
    pub(super) fn note(&mut self, updates: Vec<UpdateRequest>, scheduling_requests: Vec<SchedulingRequest>) {
        self.updates.retain(|earlier| updates.iter().all(|later| later.container != earlier.container));
        self.updates.extend(updates);
        self.scheduling_requests.extend(scheduling_requests);
    }

    /// A harness's nodes agree to every change.
    pub(super) fn answer(&mut self, call: NmCall) -> NmReply {
        let all = |succeeded| Ok(Batch { succeeded, ..Batch::default() });
        match call {
            NmCall::Update { updates, .. } => NmReply::Update(all(updates.iter().filter_map(id_in).collect())),
            NmCall::Signal { containers, command, .. } => {
                self.signals.extend(containers.iter().map(|id| (*id, command)));
                NmReply::Signal(all(containers))
            }
            NmCall::Reinitialize { container, how, .. } => {
                self.reinitializations.push((container, how));
                NmReply::Reinitialize(Ok(Ok(())))
            }
            other => other.undelivered(Undelivered::NotSent("a harness's nodes give no statuses".into())),
        }
    }
}

impl<A: ApplicationMaster> Harness<A> {
    /// Makes the update that `task` waits for.
    pub fn grant_update(&mut self, task: &A::Task) -> Result<(), HarnessError> {
        let UpdateRequest { container: id, update, .. } = self.take_update(task)?;
        let (container, _) = self.world.live.get_mut(&id).ok_or(HarnessError::NoUpdate)?;
        match &update {
            Update::Grow(size) | Update::Shrink(size) => container.resource = size.clone(),
            Update::Promote => container.execution_type = ExecutionType::Guaranteed,
            Update::Demote => container.execution_type = ExecutionType::Opportunistic,
        }
        container.version += 1;
        let mut container = container.clone();
        container.token = token_of(id);
        self.world.news.answers_mut().updated.push(UpdatedContainer { kind: update.kind(), container });
        self.input(AmInput::Nudge);
        Ok(())
    }

    /// Refuses the update that `task` waits for.
    pub fn refuse_update(&mut self, task: &A::Task, error: UpdateError) -> Result<(), HarnessError> {
        let request = self.take_update(task)?;
        self.world.news.answers_mut().update_errors.push((request, error));
        self.input(AmInput::Nudge);
        Ok(())
    }

    /// Gives up on placing a pending task, as the placement processor does. Only one with tags or a constraint ends.
    pub fn reject(&mut self, task: &A::Task, reason: RejectionReason) -> Result<(), HarnessError> {
        let (ask, request_id) = self.bring_forward(task)?;
        let request = ask.scheduling_request(request_id, 1);
        self.world.news.answers_mut().rejected.push(RejectedRequest { request, reason });
        self.input(AmInput::Nudge);
        Ok(())
    }

    /// The update that `task` waits for.
    pub fn update(&self, task: &A::Task) -> Option<&Update> {
        let id = self.container(task)?.id;
        self.world.changes.updates.iter().find(|request| request.container == id).map(|request| &request.update)
    }

    /// Every scheduling request that this attempt has sent, in order.
    pub fn scheduling_requests(&self) -> &[SchedulingRequest] {
        &self.world.changes.scheduling_requests
    }

    /// Every signal that this attempt has had sent, in order. No container ends of one.
    pub fn signals(&self) -> &[(ContainerId, SignalCommand)] {
        &self.world.changes.signals
    }

    /// Every re-initialisation that this attempt has asked for, in order. [`launch`](Self::launch) stays as it was.
    pub fn reinitializations(&self) -> &[(ContainerId, Reinitialization)] {
        &self.world.changes.reinitializations
    }

    fn take_update(&mut self, task: &A::Task) -> Result<UpdateRequest, HarnessError> {
        let id = self.container_of(task)?;
        let updates = &mut self.world.changes.updates;
        Ok(updates.remove(updates.iter().position(|request| request.container == id).ok_or(HarnessError::NoUpdate)?))
    }
}
