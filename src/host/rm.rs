//! Hosting the ResourceManager: its starts, its store and its launcher.

use std::time::Duration;

use super::{BuildError, Cluster, EventKind, Platform, builder::PolicyFactory, wire::Message};
use crate::{
    collections::{Map, Set},
    protocol::{Machine, NmCall, Request, RmCall, RmReply, Service, StartContainerRequest, Undelivered},
    records::{ApplicationId, ApplicationPhase, AttemptId, AttemptState, Text, Timestamp, Transition, Trigger, millis},
    rm::{LaunchMaster, ResourceManager, RmConfig, RmInput, RmOutput, StopMaster, Timer},
};

pub(super) struct Rm {
    /// The machine, or why it is down.
    pub(super) machine: Result<ResourceManager, Text>,
    pub(super) config: RmConfig,
    policy: PolicyFactory,
    /// When it last started.
    pub(super) started: Timestamp,
    /// The applications that it has not finished with.
    pub(super) live: Set<ApplicationId>,
    /// Those that an earlier cluster left unfinished, until they are given an ApplicationMaster.
    pub(super) orphans: Map<ApplicationId, Orphan>,
}

#[derive(Default)]
pub(super) struct Orphan {
    /// An attempt whose ApplicationMaster ended with the earlier cluster.
    pub(super) stale: Option<AttemptId>,
    /// A launch that has nothing to run yet.
    pub(super) withheld: Option<Box<LaunchMaster>>,
}

impl Rm {
    pub(super) fn new(config: RmConfig, policy: PolicyFactory) -> Self {
        let machine = Err(Text::from_static("it has not started"));
        Self { machine, config, policy, started: Timestamp::ZERO, live: Set::default(), orphans: Map::default() }
    }
}

impl<P: Platform> Cluster<P> {
    pub(super) fn start_first_rm(&mut self) -> Result<(), BuildError> {
        // With no earlier state there are no containers to wait for, so the wait is put behind the cluster's start.
        let is_fresh = self.platform.stored_state().iter().next().is_none();
        let start = if is_fresh { self.now - self.rm.config.scheduling_wait } else { self.now };
        self.start_rm(start, true)
    }

    pub(super) fn start_next_rm(&mut self) -> Result<(), BuildError> {
        // The start time is part of every application id, so no two starts may share one.
        self.now = self.now.max(self.rm.started + millis(1));
        self.start_rm(self.now, false).inspect_err(|error| self.rm.machine = Err(error.to_string().into()))
    }

    fn start_rm(&mut self, start: Timestamp, is_first: bool) -> Result<(), BuildError> {
        let (config, policy, secret) = (self.rm.config.clone(), (self.rm.policy)(), self.platform.secret()?);
        self.rm.machine = Ok(ResourceManager::recover(config, policy, secret, start, self.platform.stored_state())?);
        self.rm.started = start;
        let known = std::mem::take(&mut self.rm.live);
        self.drain_rm(is_first)?;
        // A store that keeps nothing loses them.
        for application in known {
            if !self.rm.live.contains(&application) {
                self.on_application_ended(application);
            }
        }
        Ok(())
    }

    pub(super) fn call_rm(&mut self, call: RmCall) -> RmReply {
        let rm = match &mut self.rm.machine {
            Ok(rm) => rm,
            Err(why) => return call.undelivered(Undelivered::NotSent(why.clone())),
        };
        let tells_news = matches!(&call, RmCall::Allocate { request, .. } if !(request.asks.is_empty()
            && request.release.is_empty()
            && request.unblacklist.is_empty()));
        let reply = rm.handle_call(self.now, call);
        let hears_news = match &reply {
            RmReply::Allocate(Ok(reply)) => !(reply.completed.is_empty() && reply.inherited.is_empty()),
            _ => false,
        };
        self.activity += u64::from(tells_news || hears_news);
        self.serve_rm();
        reply
    }

    pub(super) fn tell_rm(&mut self, input: RmInput) {
        if let Ok(rm) = &mut self.rm.machine {
            rm.handle_input(self.now, input);
            self.serve_rm();
        }
    }

    pub(super) fn rm_deadline(&self) -> Option<Timestamp> {
        self.rm.machine.as_ref().ok()?.poll_timeout()
    }

    pub(crate) fn rm_timers(&self) -> impl Iterator<Item = Timer> {
        self.rm.machine.iter().flat_map(ResourceManager::timers)
    }

    pub(crate) fn heartbeat_interval(&self) -> Duration {
        self.rm.config.node_heartbeat_interval
    }

    pub(super) fn wake_rm(&mut self) {
        if let Ok(rm) = &mut self.rm.machine {
            rm.handle_timeout(self.now);
            self.serve_rm();
        }
    }

    /// Performs the outputs. A failed write stops the ResourceManager, as what waits for it would wait for ever.
    fn serve_rm(&mut self) {
        if let Err(error) = self.drain_rm(false) {
            self.rm.machine = Err(error.to_string().into());
        }
    }

    fn drain_rm(&mut self, finds_orphans: bool) -> Result<(), BuildError> {
        let (mut records, mut last_write) = (Vec::new(), None);
        while let Some(output) = self.rm.machine.as_mut().ok().and_then(Machine::poll_output) {
            match output {
                RmOutput::Persist { seq, record } => {
                    records.push(record);
                    last_write = Some(seq);
                }
                RmOutput::LaunchMaster(order) => self.launch_master(order),
                RmOutput::StopMaster(order) => {
                    let StopMaster { container, nm_token } = *order;
                    let node = nm_token.node.clone();
                    self.post(Message::StopMaster(node, NmCall::Stop { token: nm_token, containers: vec![container] }));
                }
                RmOutput::Moved(transition) => {
                    self.follow(&transition, finds_orphans);
                    self.record(EventKind::Moved(transition));
                }
                RmOutput::Halt { cause } => self.rm.machine = Err(cause),
            }
        }
        if let Some(seq) = last_write {
            self.platform.persist(records)?;
            self.post(Message::ToRm(RmInput::Persisted(seq)));
        }
        Ok(())
    }

    pub(super) fn launch_master(&mut self, order: Box<LaunchMaster>) {
        match self.rm.orphans.get_mut(&order.attempt.application()) {
            Some(orphan) if order.launch.commands.is_empty() => orphan.withheld = Some(order),
            _ => {
                let LaunchMaster { attempt, container, nm_token, launch, .. } = *order;
                if let Some(hosting) = self.applications.get_mut(&attempt.application()) {
                    hosting.container = Some(container.id);
                }
                let requests = vec![StartContainerRequest::new(&container, launch)];
                self.post(Message::LaunchMaster(attempt, container.node, NmCall::Start { token: nm_token, requests }));
            }
        }
    }

    /// Keeps the host's view of applications in step with the ResourceManager's.
    fn follow(&mut self, transition: &Transition, finds_orphans: bool) {
        use ApplicationPhase::{Failed, Finished, Killed, New};
        match *transition {
            Transition::Application(id, step) if matches!(step.to, Finished | Failed | Killed) => {
                self.on_application_ended(id);
            }
            Transition::Application(id, step) if step.from == New => {
                self.rm.live.insert(id);
                if finds_orphans {
                    self.rm.orphans.entry(id).or_default();
                }
            }
            Transition::Attempt(id, step) => match (step.on, step.to) {
                (Trigger::Recover, AttemptState::Launched) if finds_orphans => {
                    self.rm.orphans.entry(id.application()).or_default().stale = Some(id);
                }
                (Trigger::Recover | Trigger::AttemptNewSaved, AttemptState::Launched) => {
                    self.post(Message::StartUnmanaged(id.application()));
                }
                (_, AttemptState::FinalSaving) => self.on_attempt_ended(id),
                _ => {}
            },
            _ => {}
        }
    }
}
