//! Plays operations on a [`Rig`], which audits the books after every call.

use std::collections::BTreeSet;

use worsted::{
    protocol::*,
    records::*,
    rm::{RmConfig, RmInput, WriteFailure, WriteId},
};

use super::ops::{Claim, HOSTS, Op, Pick};
use crate::{policy::harsh, rig::*};

pub(super) struct World {
    pub(super) rig: Rig,
    apps: Vec<ApplicationId>,
    masters: Vec<Master>,
    /// Every container that has been handed out.
    granted: Vec<Container>,
    /// Those of them that no node has started.
    unstarted: Vec<Container>,
    /// The attempts whose launch has not been confirmed.
    unconfirmed: Vec<AttemptId>,
    pub(super) inherited: usize,
}

fn newest(length: usize, pick: Pick) -> Option<usize> {
    Some(length.checked_sub(1)? - pick % length)
}

fn choose<T: Clone>(items: &[T], pick: Pick) -> Option<T> {
    newest(items.len(), pick).map(|index| items[index].clone())
}

impl World {
    pub(super) fn new(config: RmConfig, is_fifo: bool) -> Self {
        let rig = Rig::with_policy(config, if is_fifo { fifo } else { harsh }, &HOSTS[..2]);
        Self {
            rig,
            apps: vec![],
            masters: vec![],
            granted: vec![],
            unstarted: vec![],
            unconfirmed: vec![],
            inherited: 0,
        }
    }

    pub(super) fn play(&mut self, op: Op) {
        self.perform(op);
        while let Some(master) = self.rig.take_launch() {
            self.granted.push(master.container().clone());
            self.unstarted.push(master.container().clone());
            self.unconfirmed.push(master.attempt);
            self.masters.push(master);
        }
    }

    /// Does nothing if there is nothing to pick from.
    fn perform(&mut self, op: Op) -> Option<()> {
        let master = |pick| newest(self.masters.len(), pick);
        let attempt = |pick| Some(self.masters[master(pick)?].attempt);
        match op {
            Op::Join { host, capacity, healthy, keep, claims } => self.join(host, capacity, healthy, keep, &claims),
            Op::Beat { host, healthy, skew, start, exits, vanish, claims } => {
                let mut statuses: Vec<_> = claims.iter().filter_map(|claim| Some(self.claim(claim)?.status)).collect();
                if start {
                    self.start_containers(HOSTS[host]);
                }
                let node = self.rig.nodes.entry(HOSTS[host].into()).or_default();
                for (pick, status) in exits {
                    let exited = newest(node.running.len(), pick).map(|index| node.running.remove(index));
                    statuses.extend(exited.map(|container| ContainerStatus::complete(container.id, status)));
                }
                node.running.truncate(node.running.len().saturating_sub(vanish.into()));
                node.response_id = node.response_id.wrapping_add(skew);
                node.health = health(healthy);
                self.rig.beat_with(HOSTS[host], statuses);
            }
            Op::Leave { host } => self.rig.unregister_node_manager(node(HOSTS[host])).unwrap(),
            Op::Decommission { host, grace } => {
                self.rig.input(RmInput::Decommission { host: HOSTS[host].into(), grace })
            }
            Op::Recommission { host } => self.rig.input(RmInput::Recommission { host: HOSTS[host].into() }),
            Op::Submit { submission, reuse } => {
                let id = reuse.and_then(|pick| choose(&self.apps, pick));
                let id = id.unwrap_or_else(|| self.rig.new_application(USER).unwrap().id);
                let _ = self.rig.submit_application(USER, id, *submission);
                self.apps.push(id);
            }
            Op::Kill { app } => drop(self.rig.kill_application(USER, choose(&self.apps, app)?)),
            Op::Fail { app } => {
                let report = self.rig.application_report(USER, choose(&self.apps, app)?).ok()?;
                self.rig.fail_application_attempt(USER, report.attempt?.id).unwrap();
            }
            Op::Launched { master } => self.rig.input(RmInput::MasterLaunched(attempt(master)?)),
            Op::LaunchFailed { master } => {
                self.rig
                    .input(RmInput::MasterLaunchFailed { attempt: attempt(master)?, diagnostics: "refused".into() });
            }
            Op::MasterLost { master } => self.rig.input(RmInput::MasterLost(attempt(master)?)),
            Op::MasterExits { master: pick, status } => {
                drop(self.rig.exit(self.masters[master(pick)?].own.as_ref()?, status))
            }
            Op::Register { master: pick } => self.register(master(pick)?),
            Op::Allocate { master: pick, skew, progress, asks, release, lists: [blacklist, unblacklist] } => {
                let index = master(pick)?;
                let mut request = AllocateRequest::new(self.masters[index].response_id.wrapping_add(skew));
                request.release =
                    release.into_iter().filter_map(|pick| Some(choose(&self.granted, pick)?.id)).collect();
                (request.progress, request.asks) = (progress, asks);
                (request.blacklist, request.unblacklist) = (blacklist, unblacklist);
                self.allocate(index, request);
            }
            Op::Finish { master: pick } => {
                let token = &self.masters[master(pick)?].token;
                let _ = self.rig.finish_application_master(token, FinishRequest::new(FinalStatus::Succeeded));
            }
            Op::Impersonate { app, attempt } => {
                let attempt = choose(&self.apps, app)?.attempt(attempt);
                self.masters.push(Master {
                    attempt,
                    token: self.rig.store.master_token(attempt)?,
                    response_id: 0,
                    own: None,
                });
            }
            Op::Tidy => self.tidy(),
            Op::Advance { by, fire } => self.advance(by, fire),
            Op::HoldWrites => self.rig.hold_writes(),
            Op::Acknowledge { count } => (0..count.min(self.rig.held.len())).for_each(|_| self.rig.acknowledge_one()),
            Op::ReleaseWrites => self.rig.release_writes(),
            Op::FailWrite { which, too_large } => {
                let (seq, _) = self.rig.held.remove(newest(self.rig.held.len(), which)?)?;
                let failure = if too_large { WriteFailure::TooLarge } else { WriteFailure::Other("disk full".into()) };
                self.rig.input(RmInput::PersistFailed { seq, failure });
            }
            Op::AcknowledgeAny { seq } => self.rig.input(RmInput::Persisted(WriteId(seq))),
            Op::Restart => self.rig.restart(),
        }
        Some(())
    }

    fn advance(&mut self, by: std::time::Duration, fire: bool) {
        self.rig.now += by;
        if fire {
            self.rig.fire_timers();
        }
    }

    fn claim(&self, claim: &Claim) -> Option<RecoveredContainer> {
        let mut container = choose(&self.granted, claim.container)?;
        let id = claim.renumber.map_or(container.id, |number| container.id.attempt().container(number));
        container.id = id;
        let status = claim.exit.map_or(ContainerStatus::running(id), |status| ContainerStatus::complete(id, status));
        Some(RecoveredContainer { container, status })
    }

    fn join(&mut self, host: usize, capacity: Resource, healthy: bool, keep: bool, claims: &[(Claim, Resource)]) {
        let mut registration = NodeRegistration::new(node(HOSTS[host]), capacity).rack(format!("/r{}", host % 2));
        registration.health = health(healthy);
        for (claim, size) in claims {
            registration.containers.extend(self.claim(claim).map(|mut held| {
                held.container.resource = size.clone();
                held
            }));
        }
        if !keep {
            self.rig.nodes.entry(HOSTS[host].into()).or_default().running.clear();
        }
        let _ = self.rig.join(registration);
    }

    fn start_containers(&mut self, host: &str) {
        let started = self.unstarted.extract_if(.., |container| container.node.host == host);
        self.rig.nodes.entry(host.into()).or_default().running.extend(started);
    }

    fn register(&mut self, index: usize) {
        if let Ok(reply) = self.rig.register(&mut self.masters[index]) {
            self.inherited += reply.inherited.len();
        }
    }

    fn allocate(&mut self, index: usize, request: AllocateRequest) {
        let Ok(reply) = self.rig.call(&mut self.masters[index], |_| request) else { return };
        self.granted.extend_from_slice(&reply.allocated);
        self.unstarted.extend_from_slice(&reply.allocated);
    }

    fn tidy(&mut self) {
        for attempt in std::mem::take(&mut self.unconfirmed) {
            self.rig.input(RmInput::MasterLaunched(attempt));
        }
        for (index, host) in HOSTS.into_iter().enumerate() {
            self.start_containers(host);
            self.rig.node(host).health = NodeHealth::Healthy;
            let orders = self.rig.beat(host);
            if orders.action != NodeAction::Normal {
                self.join(index, NODE.with("gpu", 2), true, true, &[]);
            }
            let ordered =
                |c: &mut Container| orders.stop.contains(&c.id) || orders.clean_up.contains(&c.id.application());
            for container in self.rig.node(host).running.extract_if(.., ordered).collect::<Vec<_>>() {
                self.rig.exit(&container, -106);
            }
        }
        let mut live = BTreeSet::new();
        for app in self.apps.clone() {
            let Ok(ApplicationReport { attempt: Some(attempt), master_token, .. }) =
                self.rig.application_report(USER, app)
            else {
                continue;
            };
            if let Some(token) = master_token {
                self.masters.push(Master { attempt: attempt.id, token, response_id: 0, own: None });
            }
            let waiting = attempt.state == AttemptState::Launched;
            if let Some(index) = self.masters.iter().rposition(|master| master.attempt == attempt.id) {
                if waiting {
                    self.register(index);
                }
                live.extend((!attempt.state.is_final()).then_some(index));
            }
        }
        for index in live {
            self.allocate(index, AllocateRequest::new(self.masters[index].response_id));
        }
    }

    /// Kills every application and takes every node away. Nothing may then be in use.
    pub(super) fn wind_up(&mut self) {
        self.rig.release_writes();
        for &app in &self.apps {
            let _ = self.rig.kill_application(USER, app);
        }
        for host in HOSTS {
            self.rig.unregister_node_manager(node(host)).unwrap();
        }
    }

    pub(super) fn all_ended(&mut self) -> bool {
        let ended = |report: ApplicationReport| report.state.is_final();
        self.apps.iter().all(|&app| self.rig.application_report(USER, app).map_or(true, ended))
    }
}

fn health(healthy: bool) -> NodeHealth {
    if healthy { NodeHealth::Healthy } else { NodeHealth::Unhealthy("disks".into()) }
}
