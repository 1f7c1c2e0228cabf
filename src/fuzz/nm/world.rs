//! A host for a NodeManager, with processes and folders. It knows the machine only by its replies and outputs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::{Component, Path},
    time::Duration,
};

use super::{AnyNm, Nm, link::Link, steps::Op};
use crate::{
    fuzz::{Script, grammar::nth, trial::Trial},
    host::{NmSetup, status_after},
    nm::{NmConfig, NmInput, NmOutput, Signal},
    protocol::{NodeHealth, NodeRegistration},
    records::{ApplicationId, ContainerId, ExecutionType, ExitStatus, NodeId, Resource, Text, Timestamp, secs},
    token::ContainerClaims,
};

pub(super) const START: Timestamp = Timestamp::from_millis(1_700_000_000_000);

/// How many megabytes the node has.
pub(super) const MEMORY: i64 = 8192;

/// A machine that has more outputs than this after one input is taken to have no end of them.
const MAX_OUTPUTS: usize = 100_000;

/// For how many rounds, each twice as long after the last, the node is waited for. That is over half an hour.
const PATIENCE: u32 = 11;

pub(super) struct World<'a> {
    pub(super) trial: &'a mut Trial,
    pub(super) nm: AnyNm,
    pub(super) id: NodeId,
    pub(super) now: Timestamp,
    pub(super) link: Link,
    pub(super) queue_length: u32,
    /// The containers that the node has accepted.
    pub(super) tenants: BTreeMap<ContainerId, Tenant>,
    pub(super) fetching: BTreeSet<ContainerId>,
    pub(super) processes: BTreeMap<ContainerId, Process>,
    folders: BTreeSet<ContainerId>,
    application_folders: BTreeSet<ApplicationId>,
    has_stopped: bool,
}

pub(super) struct Tenant {
    /// The claims of the token that started it, with what updates have changed.
    pub(super) claims: ContainerClaims,
    /// Whether it has retries, or has been re-initialised.
    pub(super) may_run_again: bool,
    /// Whether someone with the right to has had its process signalled or replaced.
    pub(super) may_be_signalled: bool,
    pub(super) has_run: bool,
    /// Whether someone with the right to has had it stopped.
    pub(super) is_doomed: bool,
    /// The status that it must be reported with, once that is certain.
    pub(super) status: Option<ExitStatus>,
    /// Whether the ResourceManager no longer needs to hear of it.
    pub(super) is_settled: bool,
}

impl Tenant {
    pub(super) fn is_guaranteed(&self) -> bool {
        self.claims.execution_type == ExecutionType::Guaranteed
    }
}

#[derive(Clone, Copy)]
pub(super) struct Process {
    run: u32,
    signal: Option<Signal>,
}

impl<'a> World<'a> {
    pub(super) fn new(subject: &Nm, script: &Script, trial: &'a mut Trial) -> Self {
        let (id, capacity) = (NodeId::new("n1", 8041), Resource::new(MEMORY, 8));
        let setup = script.steps.first().map(Op::of);
        let queue_length = if let Some(Op::Queue { length }) = setup { length } else { 0 };
        let (config, rack) = (
            NmConfig::new(id.clone(), capacity.clone()).queue_length(queue_length).trace(true),
            NodeRegistration::DEFAULT_RACK,
        );
        let nm = subject.0(NmSetup { id: id.clone(), rack: rack.into(), capacity, config, now: START });
        let (tenants, fetching, processes, folders, application_folders) = Default::default();
        let link = Link::new();
        Self {
            trial,
            nm,
            id,
            now: START,
            link,
            queue_length,
            tenants,
            fetching,
            processes,
            folders,
            application_folders,
            has_stopped: false,
        }
    }

    pub(super) fn play(mut self, script: &Script) {
        self.drain();
        self.wait(Duration::ZERO);
        self.act_as_rm(Op::Answer);
        for step in &script.steps {
            if self.trial.timeline.is_some() {
                self.note(format_args!("{}", script.show(step)));
            }
            if self.perform(Op::of(step)).is_some() {
                self.trial.report.count_fired(step.verb);
            }
            if self.trial.has_failed() {
                return;
            }
        }
        // At the end of time, no timer can be set.
        if self.now < START + Duration::from_secs(1 << 48) {
            self.wind_up();
        }
    }

    /// Returns `None` if the step found nothing to act on.
    fn perform(&mut self, op: Op) -> Option<()> {
        match op {
            Op::Wait { time } => self.wait(time),
            Op::Rewind { time } => {
                self.nm.handle_timeout(self.now - time);
                self.drain();
            }
            Op::Exit { process, status } => self.exit(nth(self.processes.keys().copied(), process)?, status.into()),
            Op::StaleExit { container } => {
                let (container, status) = (super::callers::container(container), ExitStatus(1));
                let run = self.processes.get(&container).map_or(u32::MAX, |process| process.run.wrapping_sub(1));
                self.tell(NmInput::Exited { container, run, status, diagnostics: Text::EMPTY });
            }
            Op::Fetched { fetch } => self.end_fetch(nth(self.fetching.iter().copied(), fetch)?, Ok(())),
            Op::FetchFails { fetch } => {
                self.end_fetch(nth(self.fetching.iter().copied(), fetch)?, Err("there is no such file".into()));
            }
            Op::Queue { .. } => {}
            Op::Succumb => {
                let signalled: Vec<_> =
                    self.processes.iter().filter_map(|(&id, process)| Some((id, process.signal?))).collect();
                signalled.into_iter().map(|(id, signal)| self.exit(id, status_after(signal))).last()?;
            }
            Op::Nudge => self.tell(NmInput::Nudge),
            Op::Sicken => self.tell(NmInput::Health(NodeHealth::Unhealthy("its disks are full".into()))),
            Op::Shutdown => self.shut_down(),
            _ => self.act_as_caller(op).or_else(|| self.change(op)).or_else(|| self.act_as_rm(op))?,
        }
        Some(())
    }

    fn wait(&mut self, time: Duration) {
        self.now += time;
        // One timer's work may set another for the same moment.
        for _ in 0..100 {
            if self.nm.poll_timeout().is_none_or(|due| due > self.now || due == Timestamp::MAX) {
                return;
            }
            self.nm.handle_timeout(self.now);
            self.drain();
        }
        self.trial.violate("timer stays due", "`poll_timeout` is still not in the future after `handle_timeout`");
    }

    fn shut_down(&mut self) {
        self.link.is_leaving = true;
        self.doom(|_| true);
        self.tell(NmInput::Shutdown);
    }

    pub(super) fn doom(&mut self, applies: impl Fn(ContainerId) -> bool) {
        self.tenants.iter_mut().filter(|(id, _)| applies(**id)).for_each(|(_, tenant)| tenant.is_doomed = true);
    }

    fn exit(&mut self, container: ContainerId, status: ExitStatus) {
        let Some(Process { run, signal }) = self.processes.remove(&container) else { return };
        // An eviction cannot be told from a signal that its master has sent.
        if let Some(tenant) = self.tenants.get_mut(&container).filter(|it| !it.is_doomed && !it.may_run_again)
            && (signal.is_none() || tenant.is_guaranteed())
        {
            tenant.status = Some(status);
        }
        self.tell(NmInput::Exited { container, run, status, diagnostics: Text::EMPTY });
    }

    fn end_fetch(&mut self, container: ContainerId, result: Result<(), Text>) {
        self.fetching.remove(&container);
        self.tell(NmInput::Localized { container, result });
    }

    pub(super) fn tell(&mut self, input: NmInput) {
        self.nm.handle_input(self.now, input);
        self.drain();
    }

    pub(super) fn is_in_use(&self, id: ContainerId) -> bool {
        self.fetching.contains(&id) || self.processes.contains_key(&id)
    }

    pub(super) fn drain(&mut self) {
        for _ in 0..MAX_OUTPUTS {
            let Some(output) = self.nm.poll_output() else { return };
            self.trial.require(!self.has_stopped, "acts after stopping", format_args!("it puts out {output:?}"));
            self.take(output);
        }
        self.trial.violate("outputs never end", format_args!("one input led to {MAX_OUTPUTS} outputs"));
    }

    fn take(&mut self, output: NmOutput) {
        match output {
            NmOutput::CallRm { call, request } => self.on_call(call, request),
            NmOutput::Localize(order) => {
                let is_inside =
                    |name: &String| Path::new(name).components().all(|it| matches!(it, Component::Normal(_)));
                let detail = format_args!("{} is to get the files {:?}", order.container, order.resources.keys());
                self.trial.require(order.resources.keys().all(is_inside), "file leaves its folder", detail);
                let is_upgraded = self.tenants.get(&order.container).is_some_and(|tenant| tenant.may_be_signalled);
                self.work_on(order.container, "has its files fetched", is_upgraded);
                self.fetching.insert(order.container);
            }
            NmOutput::Spawn(order) => {
                let detail = format_args!("the command of {} has a NUL", order.container);
                self.trial.require(!order.command.contains('\0'), "command cannot be run", detail);
                self.work_on(order.container, "has a process started", false);
                if self
                    .tenants
                    .get_mut(&order.container)
                    .is_some_and(|tenant| !std::mem::replace(&mut tenant.has_run, true))
                {
                    self.check_room(order.container);
                }
                self.processes.insert(order.container, Process { run: order.run, signal: None });
            }
            NmOutput::Signal { container, signal } => {
                self.note(format_args!("  {container} is sent {signal:?}"));
                // An opportunistic container can be evicted at any time.
                self.tenants
                    .entry(container)
                    .and_modify(|it| it.is_doomed |= !it.is_guaranteed() && !it.may_be_signalled);
                let is_due =
                    self.tenants.get(&container).is_some_and(|tenant| tenant.is_doomed || tenant.may_be_signalled);
                self.trial.require(is_due, "stops without an order", format_args!("{container} is sent {signal:?}"));
                // No later signal takes a SIGKILL back.
                if let Some(process) = self.processes.get_mut(&container).filter(|it| it.signal != Some(Signal::Kill)) {
                    process.signal = Some(signal);
                }
            }
            NmOutput::Cleanup { container, .. } => {
                let detail = format_args!("the folder of {container} is removed");
                self.trial.require(!self.is_in_use(container), "folder is removed while in use", detail);
                self.folders.remove(&container);
            }
            NmOutput::CleanupApplication { application, .. } => {
                let is_empty = self.folders.iter().all(|id| id.application() != application);
                let detail = format_args!("the folder of {application} is removed before those of its containers");
                self.trial.require(is_empty, "folder is removed while in use", detail);
                self.application_folders.remove(&application);
            }
            NmOutput::Stopped(cause) => {
                self.trial.require(
                    self.link.is_leaving,
                    "stops without an order",
                    format_args!("the node stops: {cause:?}"),
                );
                let is_clean = self.folders.is_empty() && self.application_folders.is_empty();
                let detail =
                    format_args!("it stops with those of {:?} and {:?}", self.folders, self.application_folders);
                self.trial.require(is_clean, "folders are left behind", detail);
                self.has_stopped = true;
            }
            NmOutput::Moved(transition) => {
                self.trial.report.count_move(&transition);
                self.note(format_args!("  {transition}"));
            }
        }
    }

    fn work_on(&mut self, id: ContainerId, what: &str, may_run_on: bool) {
        self.note(format_args!("  {id} {what}"));
        let is_wanted = self.tenants.get(&id).is_some_and(|tenant| !tenant.is_doomed && tenant.status.is_none());
        let detail = format_args!("{id} {what}, but it was refused, has been stopped or has ended");
        self.trial.require(is_wanted, "runs what it should not", detail);
        let is_free = !self.is_in_use(id) || (may_run_on && !self.fetching.contains(&id));
        self.trial.require(is_free, "runs twice at once", format_args!("{id} {what} while it is in use"));
        self.folders.insert(id);
        self.application_folders.insert(id.application());
    }

    /// Time passes while the ResourceManager answers, fetches succeed, and processes give way only to SIGKILL.
    fn run_on(&mut self) {
        for round in 0..PATIENCE {
            self.act_as_rm(Op::Answer);
            self.fetching.clone().into_iter().for_each(|container| self.end_fetch(container, Ok(())));
            let killed = self.processes.iter().filter(|(_, process)| process.signal == Some(Signal::Kill));
            let killed: Vec<_> = killed.map(|(&id, _)| id).collect();
            killed.into_iter().for_each(|id| self.exit(id, status_after(Signal::Kill)));
            self.wait(secs(1 << round));
        }
    }

    fn wind_up(&mut self) {
        self.note(format_args!("the script is over; processes now give way only to SIGKILL"));
        let calls = self.link.calls;
        self.run_on();
        let survivor = self.processes.keys().find(|id| self.tenants.get(id).is_some_and(|tenant| tenant.is_doomed));
        if let Some(id) = survivor {
            self.trial.violate("stopped container runs on", format_args!("{id} never gets SIGKILL"));
        }
        let is_heard = self.link.is_leaving || self.link.calls > calls + 1;
        self.trial.require(is_heard, "heartbeats stop", format_args!("the node no longer calls the ResourceManager"));
        let unreported =
            self.tenants.iter().find(|&(&id, tenant)| !tenant.is_settled && !self.is_in_use(id) && !self.may_wait(id));
        if let Some((id, _)) = unreported.filter(|_| !self.link.is_leaving) {
            self.trial.violate("end is never reported", format_args!("nothing runs in {id}, and no heartbeat says so"));
        }

        self.note(format_args!("the node is shut down"));
        self.shut_down();
        self.run_on();
        self.trial.require(
            self.has_stopped,
            "never stops",
            format_args!("it is still up half an hour after its shutdown"),
        );
    }

    pub(super) fn note(&mut self, what: fmt::Arguments<'_>) {
        self.trial.note(self.now.since(START), what);
    }
}
