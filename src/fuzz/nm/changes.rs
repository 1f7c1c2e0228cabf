//! Queueing, updates, signals and re-initialisation, and what an ApplicationMaster may rely on in them.

use super::{
    callers::container,
    steps::{Change, Kind, Op, Tokens, Work},
    world::{MEMORY, World},
};
use crate::{
    fuzz::grammar::nth,
    protocol::{NmCall, NmReply, Reinitialization},
    records::{ContainerId, ExecutionType, SignalCommand},
    token::ContainerClaims,
};

impl World<'_> {
    pub(super) fn change(&mut self, op: Op) -> Option<()> {
        match op {
            Op::Update { container: pick, kind, memory } => self.update(container(pick), kind, memory)?,
            Op::Signal { process } => {
                let (id, command) = (nth(self.processes.keys().copied(), process)?, SignalCommand::GracefulShutdown);
                self.call(NmCall::Signal { token: self.nm_token(id.attempt()), containers: vec![id], command });
                self.tenants.get_mut(&id)?.may_be_signalled = true;
            }
            Op::Reinitialize { process, change } => {
                let container = nth(self.processes.keys().copied(), process)?;
                let (token, how) = (self.nm_token(container.attempt()), change.how());
                let is_taken =
                    self.call(NmCall::Reinitialize { token, container, how }) == NmReply::Reinitialize(Ok(Ok(())));
                let tenant = self.tenants.get_mut(&container).filter(|_| is_taken)?;
                (tenant.may_be_signalled, tenant.may_run_again) = (true, true);
                let detail = format_args!("{container} is re-initialised while it is being stopped");
                self.trial.require(!tenant.is_doomed, "bad call is accepted", detail);
            }
            _ => return None,
        }
        self.drain();
        Some(())
    }

    /// Shows the node the token of a container's next version, and then the same again.
    fn update(&mut self, id: ContainerId, kind: Kind, memory: i64) -> Option<()> {
        let (token, claims) = self.grant(id, Tokens::Good, kind, memory.min(MEMORY));
        let claims = ContainerClaims { version: self.tenants.get(&id)?.claims.version + 1, ..claims };
        let updates = vec![claims.sign(&self.link.keys().container); 2];
        let NmReply::Update(Ok(batch)) = self.call(NmCall::Update { token, updates }) else { return None };
        let detail = format_args!("version {} of {id} is taken twice", claims.version);
        self.trial.require(batch.succeeded.len() < 2, "bad call is accepted", detail);
        let tenant = self.tenants.get_mut(&id).filter(|_| !batch.succeeded.is_empty())?;
        (tenant.claims.version, tenant.claims.execution_type) = (claims.version, claims.execution_type);
        tenant.claims.resource = claims.resource;
        Some(())
    }

    /// Checks that a container's first process has room.
    pub(super) fn check_room(&mut self, id: ContainerId) {
        let claims = |id| self.tenants.get(id).map(|tenant| &tenant.claims);
        let used: i64 = self.processes.keys().chain([&id]).filter_map(claims).map(|it| it.resource.memory_mb).sum();
        let is_guaranteed = claims(&id).is_none_or(|it| it.execution_type == ExecutionType::Guaranteed);
        let detail = format_args!("{id} is launched, and with it {used} MB run on a queue of {}", self.queue_length);
        self.trial.require(
            if self.queue_length == 0 { is_guaranteed } else { used <= MEMORY },
            "runs without room",
            detail,
        );
    }

    /// Whether a container in which nothing runs may be waiting for room.
    pub(super) fn may_wait(&self, id: ContainerId) -> bool {
        let is_guaranteed = |id| self.tenants.get(id).is_some_and(|it| it.is_guaranteed());
        let has_cause = !self.processes.is_empty() && (!is_guaranteed(&id) || self.processes.keys().all(is_guaranteed));
        self.queue_length > 0 && has_cause && self.tenants.get(&id).is_some_and(|it| !it.is_doomed && !it.has_run)
    }
}

impl Change {
    fn how(self) -> Reinitialization {
        match self {
            Self::Upgrade => Reinitialization::Upgrade(Box::new(Work::Plain.launch())),
            Self::Fetching => Reinitialization::Upgrade(Box::new(Work::Fetching.launch())),
            Self::Replace => Reinitialization::Replace(Box::new(Work::Retrying.launch())),
            Self::Restart => Reinitialization::Restart,
            Self::Rollback => Reinitialization::Rollback,
            Self::Commit => Reinitialization::Commit,
        }
    }
}
