//! Hosting the NodeManagers and their processes.

use std::{path::PathBuf, time::Duration};

use super::{
    Cluster, EventKind, Fault, NmSetup, NodeRun, Platform, Role,
    alarms::{Alarm, Sleeper},
    machines::Server,
    masters::MasterId,
    network::Cuts,
    parking::ParkedNode,
    wire::{Caller, Message, Question},
};
use crate::{
    am::Startup,
    collections::{CROWD, Map, fetch},
    nm::{NmConfig, NmInput, NmOutput, NodeManager, Signal, Spawn, StopCause},
    protocol::{CallId, Machine, NmCall, NmReply, NodeHealth, RmCall, Service},
    records::{ApplicationId, ContainerId, ContainerState, ExitStatus, NodeId, Text},
};

/// The status of a process that could not be started, as on YARN.
pub(crate) const NOT_RUN: ExitStatus = ExitStatus(-1);

pub(super) struct Node {
    pub(super) id: NodeId,
    config: Box<NmConfig>,
    /// The rack that it registered in.
    pub(super) rack: Text,
    /// `None` while the node is down.
    pub(super) machine: Option<Server<NodeManager>>,
    /// While only its NodeManager is down, what has come for that.
    suspended: Option<Vec<NmInput>>,
    pub(super) cuts: Cuts,
    skew: i64,
    said: Said,
    /// Why it last stopped, unless that was a crash.
    pub(super) stopped: Option<Box<StopCause>>,
    /// How often it has gone down.
    generation: u64,
    pub(super) alarm: Alarm,
    pub(super) parked: Option<ParkedNode>,
    /// The containers for which the platform has been given work, and their working folders.
    folders: Map<ContainerId, PathBuf>,
}

impl Node {
    pub(super) fn new(id: NodeId, config: NmConfig) -> Self {
        let (rack, alarm, folders, cuts, said) = Default::default();
        Self {
            id,
            config: Box::new(config),
            rack,
            machine: None,
            suspended: None,
            cuts,
            skew: 0,
            said,
            stopped: None,
            generation: 0,
            alarm,
            parked: None,
            folders,
        }
    }

    pub(super) fn is_serving(&self) -> bool {
        self.machine.is_some() && self.suspended.is_none()
    }

    pub(super) fn is_down_or_leaving(&self) -> bool {
        self.machine.as_ref().is_none_or(|machine| machine.ours().is_some_and(NodeManager::is_leaving))
    }

    /// Whether more is under way than running processes, heartbeats, and calls that a cut will go on losing.
    pub(super) fn is_busy(&self) -> bool {
        let is_busy = |nm: &NodeManager| match self.cuts.part_from_rm() {
            true => nm.has_containers_in_transit() || nm.is_leaving(),
            false => nm.is_busy(),
        };
        self.machine.as_ref().and_then(Server::ours).is_some_and(is_busy)
    }
}

/// What a node last told the ResourceManager, by which a heartbeat with news is told from an idle one.
#[derive(Debug, Default)]
struct Said {
    call: Option<CallId>,
    was_news: bool,
    health: NodeHealth,
    containers: Vec<(ContainerId, ContainerState)>,
}

impl Said {
    fn is_news(&mut self, call: CallId, request: &RmCall) -> bool {
        let RmCall::Heartbeat { heartbeat } = request else { return true };
        if self.call.replace(call) != Some(call) {
            let listed = || heartbeat.containers.iter().map(|status| (status.id, status.state));
            // Leaving a container out is no news: the node has been told to forget it.
            let mut before = self.containers.iter();
            self.was_news = self.health != heartbeat.health || !listed().all(|now| before.any(|&then| then == now));
            self.health.clone_from(&heartbeat.health);
            self.containers.clear();
            self.containers.extend(listed());
        }
        self.was_news
    }
}

/// What runs in a container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    /// The container.
    pub container: ContainerId,
    /// Its node.
    pub node: NodeId,
    /// Which run this is in the container, from 1.
    pub run: u32,
    pub(super) on: NodeRun,
    /// The ApplicationMaster that the cluster runs in place of a process.
    pub(super) master: Option<MasterId>,
}

impl Process {
    /// Whether this is an ApplicationMaster that the cluster itself runs.
    pub fn is_master(&self) -> bool {
        self.master.is_some()
    }
}

impl<P: Platform> Cluster<P> {
    pub(super) fn node_run(&self, index: usize) -> NodeRun {
        NodeRun { index, generation: self.nodes[index].generation }
    }

    pub(super) fn start_node(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        let (config, now) = (NmConfig::clone(&node.config), self.now);
        let mut machine = match &mut self.own_nm {
            None => Server::Ours(NodeManager::new(config, now)),
            Some(make) => {
                let (id, rack, capacity) = (node.id.clone(), config.rack.clone(), config.capacity.clone());
                Server::Theirs(make(NmSetup { id, rack, capacity, config, now }))
            }
        };
        if node.skew != 0 {
            machine.handle_input(now, NmInput::ClockSkew(node.skew));
        }
        (node.machine, node.stopped, node.said) = (Some(machine), None, Said::default());
        self.serve_node(index);
    }

    pub(super) fn set_skew(&mut self, index: usize, skew: i64) {
        self.nodes[index].skew = skew;
        self.post(Message::ToNode(self.node_run(index), Box::new(NmInput::ClockSkew(skew))));
    }

    /// Takes a NodeManager down for a time. The machine stands for what a real one would have stored.
    pub(super) fn suspend_node_manager(&mut self, index: usize, down: Duration) {
        self.rouse_node(index);
        let node = &mut self.nodes[index];
        node.suspended = Some(Vec::new());
        self.alarms.set(Sleeper::Node(index), &mut node.alarm, None);
        self.post_after(down, Message::ResumeNode(self.node_run(index)));
    }

    pub(super) fn resume_node_manager(&mut self, run: NodeRun) {
        let node = &mut self.nodes[run.index];
        let Some(waiting) = node.suspended.take_if(|_| node.generation == run.generation) else { return };
        if let Some(machine) = &mut node.machine {
            [NmInput::Restarted].into_iter().chain(waiting).for_each(|input| machine.handle_input(self.now, input));
            self.serve_node(run.index);
        }
    }

    /// Ends a node and all that runs on it, with no word to anyone.
    pub(super) fn take_node_down(&mut self, index: usize) {
        self.rouse_node(index);
        let node = &mut self.nodes[index];
        if node.machine.take().is_none() {
            return;
        }
        (node.generation, node.suspended) = (node.generation + 1, None);
        self.alarms.set(Sleeper::Node(index), &mut node.alarm, None);
        let folders = std::mem::take(&mut node.folders);
        let here = self.processes.values().filter(|process| process.on.index == index);
        for container in here.map(|process| process.container).collect::<Vec<_>>() {
            self.signal(container, Signal::Kill);
            self.on_process_ended(container, status_after(Signal::Kill));
        }
        folders.values().for_each(|folder| self.platform.remove_folder(folder));
    }

    /// Starts to load the records of a node whose turn has come, all at once. In a large cluster they are cold.
    fn foresee_node(&self, index: usize, calls_rm: bool) {
        if self.nodes.len() >= CROWD {
            let node = &self.nodes[index];
            fetch(node, size_of::<Node>());
            self.rm().filter(|_| calls_rm || node.parked.is_some()).into_iter().for_each(|rm| rm.foresee_holder(index));
            node.machine.as_ref().and_then(Server::ours).into_iter().for_each(NodeManager::fetch);
        }
    }

    /// Has a node that is serving answer a call. Its outputs are left for [`serve_node`](Self::serve_node).
    pub(super) fn ask_node(&mut self, index: usize, call: NmCall) -> NmReply {
        self.foresee_node(index, false);
        self.rouse_node(index);
        self.nodes[index].machine.as_mut().expect("the node is serving").handle_call(self.now, call)
    }

    pub(super) fn tell_node(&mut self, node: NodeRun, input: NmInput) {
        if node != self.node_run(node.index) {
            return;
        }
        if let NmInput::Exited { container, status, .. } = input {
            self.foresee_node(node.index, true);
            self.on_process_ended(container, status);
        }
        self.rouse_node(node.index);
        match &mut self.nodes[node.index] {
            Node { suspended: Some(waiting), .. } => waiting.push(input),
            Node { machine: Some(machine), .. } => {
                machine.handle_input(self.now, input);
                self.serve_node(node.index);
            }
            Node { machine: None, .. } => {}
        }
    }

    pub(super) fn wake_node(&mut self, index: usize) {
        self.foresee_node(index, true);
        self.nodes[index].alarm.rang(self.now);
        if !self.park_node(index)
            && let Some(machine) = &mut self.nodes[index].machine
        {
            machine.handle_timeout(self.now);
            self.serve_node(index);
        }
    }

    pub(super) fn serve_node(&mut self, index: usize) {
        let run = self.node_run(index);
        while let Some(output) = self.nodes[index].machine.as_mut().and_then(Machine::poll_output) {
            let node = &mut self.nodes[index];
            match output {
                NmOutput::CallRm { call, request } => {
                    if let RmCall::RegisterNode { registration } = &request {
                        node.rack = registration.rack.clone();
                    }
                    let is_news = self.platform.records_calls() && node.said.is_news(call, &request);
                    self.post_call(Caller::Node(run, call, is_news), Question::Rm(request));
                }
                NmOutput::Localize(order) => {
                    node.folders.extend(P::HAS_FOLDERS.then(|| (order.container, order.work_dir.clone())));
                    self.platform.localize(run, *order);
                }
                NmOutput::Spawn(order) => self.spawn(run, order),
                NmOutput::Signal { container, signal } => self.signal(container, signal),
                NmOutput::Cleanup { container, work_dir } => {
                    if node.folders.swap_remove(&container).is_some() {
                        self.platform.remove_folder(&work_dir);
                    }
                }
                NmOutput::CleanupApplication { work_dir, .. } => self.platform.remove_folder(&work_dir),
                NmOutput::Stopped(cause) => {
                    let id = node.id.clone();
                    node.stopped = Some(Box::new(cause.clone()));
                    self.record(EventKind::NodeStopped(id, cause));
                    self.take_node_down(index);
                }
                NmOutput::Moved(transition) => self.record(EventKind::Moved(transition)),
            }
        }
        self.alarms.unsettle(index);
    }

    /// Sets the alarms of the nodes that have been served. A call's timeout mostly comes and goes before this.
    pub(super) fn set_node_alarms(&mut self) {
        while let Some(index) = self.alarms.pop_unsettled() {
            let node = &mut self.nodes[index];
            let awake = node.machine.as_ref().filter(|_| node.suspended.is_none() && node.parked.is_none());
            self.alarms.set(Sleeper::Node(index), &mut node.alarm, awake.and_then(Machine::poll_timeout));
        }
    }

    fn spawn(&mut self, on: NodeRun, order: Box<Spawn>) {
        let (container, run, node) = (order.container, order.run, self.nodes[on.index].id.clone());
        // A task may have been given its ApplicationMaster's token. That does not make it one.
        let token = order.master_token.as_ref().filter(|_| self.may_be_master(container));
        let role = if token.is_some() { Role::Master } else { Role::Task };
        if let Some(fault) = self.faults.strike(|fault| *fault == Fault::FailLaunch(role)) {
            self.record(EventKind::Fired(fault));
            let diagnostics = Text::from_static("Container could not be launched: a fault was injected.");
            return self
                .post(Message::ToNode(on, Box::new(NmInput::Exited { container, run, status: NOT_RUN, diagnostics })));
        }
        let master = token.and_then(|token| {
            let startup = Startup::new(container.attempt(), token.clone(), &order.user);
            self.start_master(startup.in_container(container, node.clone()))
        });
        if master.is_none() {
            self.record(EventKind::ProcessStarted(container, node.clone()));
            self.nodes[on.index].folders.extend(P::HAS_FOLDERS.then(|| (container, order.work_dir.clone())));
            self.platform.spawn(on, order);
        }
        self.processes.insert(container, Process { container, node, run, on, master });
    }

    pub(super) fn signal(&mut self, container: ContainerId, signal: Signal) {
        match self.processes.get(&container).map(|process| process.master) {
            Some(Some(master)) => self.end_master(master, status_after(signal), Text::EMPTY),
            Some(None) => self.platform.signal(container, signal),
            None => {}
        }
    }

    fn on_process_ended(&mut self, container: ContainerId, status: ExitStatus) {
        if self.processes.remove(&container).is_some() {
            self.record(EventKind::ProcessEnded(container, status));
            self.retire_if_over(container.application());
        }
    }

    pub(super) fn has_processes(&self, application: ApplicationId) -> bool {
        let mut from_its_first = self.processes.range(application.attempt(0).container(0)..);
        from_its_first.next().is_some_and(|(container, _)| container.application() == application)
    }
}

/// The exit status of a process that does not handle the signal.
pub(crate) const fn status_after(signal: Signal) -> ExitStatus {
    ExitStatus(128 + signal.number())
}
