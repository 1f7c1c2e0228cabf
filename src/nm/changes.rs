//! What can be done to a container after its start: a new token, a signal, or another process in its place.

use std::collections::BTreeMap;

use super::{
    Localize, NmOutput, NodeManager, Signal, Spawn, command,
    containers::{Awaited, Tenant},
    resources,
    retry::Retries,
};
use crate::{
    protocol::{ContainerError, NodeOrders, Reinitialization},
    records::{
        ContainerId, ContainerToken, ExecutionType, Launch, LaunchState, LocalResource, RetryPolicy, SignalCommand,
        Trigger,
    },
    token::ContainerClaims,
};

/// What a container runs.
#[derive(Clone, Debug)]
pub(super) struct Program {
    spawn: Spawn,
    retry: RetryPolicy,
}

/// What a container that has been re-initialised has beside its present program.
#[derive(Debug, Default)]
pub(super) struct Versions {
    /// What it runs once its process has stopped, and what it can then go back to.
    next: Option<(Program, Option<Program>)>,
    /// What it ran before an upgrade that is not committed.
    earlier: Option<Program>,
    /// Whether the host has yet to answer for the files of `next`.
    pub(super) is_fetching: bool,
}

impl Tenant {
    fn program(&self) -> Program {
        let spawn = self.program.as_deref().expect("a container that runs has a program").clone();
        Program { spawn, retry: self.retries.as_ref().map(|retries| retries.policy().clone()).unwrap_or_default() }
    }

    pub(super) fn is_fetching(&self) -> bool {
        self.versions.as_ref().is_some_and(|versions| versions.is_fetching)
    }

    /// Makes `program` the one for the next run, with its retries unused.
    fn adopt(&mut self, Program { spawn, retry }: Program) {
        let run = self.program.as_ref().map_or(spawn.run, |last| last.run);
        (self.program, self.retries) = (Ok(Box::new(Spawn { run, ..spawn })), Retries::of(retry));
    }

    /// Goes over to the program that its process was stopped for.
    pub(super) fn go_forward(&mut self) {
        if let Some(versions) = &mut self.versions
            && let Some((program, earlier)) = versions.next.take()
        {
            versions.earlier = earlier;
            self.adopt(program);
        }
    }

    /// Goes back from an upgrade that has failed. Returns whether there was one.
    pub(super) fn go_back(&mut self) -> bool {
        self.versions.as_mut().and_then(|versions| versions.earlier.take()).map(|earlier| self.adopt(earlier)).is_some()
    }
}

impl NodeManager {
    /// Takes a container's new size or execution type from a token that has passed its checks.
    pub(super) fn update(&mut self, claims: ContainerClaims) -> Result<(), ContainerError> {
        let (id, grant) = (claims.id, claims.into_container(ContainerToken::default()));
        let tenant = self.containers.get_mut(&id).filter(|tenant| !tenant.is_done()).ok_or(ContainerError::Unknown)?;
        if grant.version <= tenant.grant.version {
            return Err(ContainerError::OldVersion { current: tenant.grant.version });
        }
        let (old, new) = (&tenant.grant.resource, &grant.resource);
        let keeps_all = old.memory_mb <= new.memory_mb
            && old.vcores <= new.vcores
            && old.custom().iter().all(|custom| custom.amount <= new.get(&custom.name));
        if keeps_all && old != new {
            if self.grown.iter().any(|(grown, _)| *grown == id) {
                return Err(ContainerError::StillGrowing);
            }
            self.grown.push((id, new.clone()));
        }
        *tenant.grant = grant.clone();
        self.link.has_news = true;
        self.requeue(&grant);
        Ok(())
    }

    /// Signals a container's process, if it has one.
    pub(super) fn signal(&mut self, id: ContainerId, command: SignalCommand) {
        let signal = match command {
            SignalCommand::ThreadDump => Signal::Quit,
            SignalCommand::GracefulShutdown => Signal::Terminate,
            SignalCommand::ForcefulShutdown => Signal::Kill,
        };
        if self.containers.get(&id).is_some_and(|tenant| matches!(tenant.awaited, Some(Awaited::Exit { .. }))) {
            self.outputs.push_back(NmOutput::Signal { container: id, signal });
        }
    }

    pub(super) fn follow_orders(&mut self, orders: NodeOrders) {
        for container in orders.update {
            let keys = self.keys.iter().flat_map(|keys| keys.container.iter());
            // An update that has been overtaken, or whose container has ended, is of no consequence.
            _ = ContainerClaims::verify(&container.token, keys).map(|claims| self.update(claims));
        }
        for (id, command) in orders.signal {
            self.signal(id, command);
        }
        if let Some(limit) = orders.queue_limit {
            self.shed_queue(limit);
        }
    }

    pub(super) fn reinitialize(&mut self, id: ContainerId, how: Reinitialization) -> Result<(), ContainerError> {
        let tenant = self.containers.get(&id).ok_or(ContainerError::Unknown)?;
        if tenant.state() != LaunchState::Running {
            return Err(ContainerError::NotRunning(tenant.state()));
        }
        if tenant.grant.execution_type == ExecutionType::Opportunistic {
            return Err(ContainerError::Opportunistic);
        }
        let (present, earlier) =
            (tenant.program(), tenant.versions.as_ref().and_then(|versions| versions.earlier.clone()));
        let (on, files, next) = match how {
            Reinitialization::Upgrade(launch) => {
                let (program, files) = self.prepare_successor(&present.spawn, *launch)?;
                (Trigger::ReinitializeContainer, files, (program, Some(present)))
            }
            Reinitialization::Replace(launch) => {
                let (program, files) = self.prepare_successor(&present.spawn, *launch)?;
                (Trigger::ReinitializeContainer, files, (program, None))
            }
            Reinitialization::Restart => (Trigger::ReinitializeContainer, BTreeMap::new(), (present, earlier)),
            Reinitialization::Rollback => {
                (Trigger::RollbackReinit, BTreeMap::new(), (earlier.ok_or(ContainerError::NothingUncommitted)?, None))
            }
            Reinitialization::Commit => {
                earlier.ok_or(ContainerError::NothingUncommitted)?;
                self.tenant(id).versions = None;
                return Ok(());
            }
        };
        let versions = self.tenant(id).versions.get_or_insert_default();
        (versions.next, versions.is_fetching) = (Some(next), !files.is_empty());
        if files.is_empty() {
            self.make_way(id, on);
        } else {
            self.step(id, on, LaunchState::Reinitializing);
            let work_dir = self.tenant(id).work_dir.clone();
            self.outputs.push_back(NmOutput::Localize(Box::new(Localize {
                container: id,
                work_dir,
                resources: files,
            })));
        }
        Ok(())
    }

    /// The program of a new launch context, and the files that it needs.
    fn prepare_successor(
        &self,
        present: &Spawn,
        mut launch: Launch,
    ) -> Result<(Program, BTreeMap<String, LocalResource>), ContainerError> {
        let invalid = |why: String| ContainerError::InvalidLaunch(why.into());
        resources::check_launch(&launch).map_err(|why| invalid(why.to_string()))?;
        launch.master_token.clone_from(&present.master_token);
        let folders = self.config.container_dirs(present.container);
        let spawn = command::prepare(&self.config, present.container, &present.user, &mut launch, folders);
        let spawn = *spawn.map_err(|why| invalid(why.to_string()))?;
        Ok((Program { spawn, retry: launch.retry }, launch.local_resources))
    }

    /// Takes the host's answer for the files of a new launch context.
    pub(super) fn on_refetched(&mut self, id: ContainerId, is_fetched: bool) {
        let tenant = self.tenant(id);
        let (state, has_process) = (tenant.state(), tenant.awaited.is_some());
        let Some(versions) = &mut tenant.versions else { return };
        versions.is_fetching = false;
        match state {
            LaunchState::Reinitializing if is_fetched => self.make_way(id, Trigger::ResourceLocalized),
            LaunchState::Reinitializing => {
                versions.next = None;
                self.step(id, Trigger::ResourceFailed, LaunchState::Running);
            }
            _ if has_process => {}
            _ => self.finish(id, Trigger::ContainerResourcesCleanedUp),
        }
    }

    fn make_way(&mut self, id: ContainerId, on: Trigger) {
        self.step(id, on, LaunchState::ReinitializingAwaitingKill);
        self.terminate(id);
    }
}
