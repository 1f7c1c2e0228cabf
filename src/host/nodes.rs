//! Hosting the NodeManagers and their processes.

use std::path::PathBuf;

use super::{
    Cluster, EventKind, NodeRun, Platform,
    alarms::{Alarm, Sleeper},
    masters::MasterId,
    wire::Message,
};
use crate::{
    am::Startup,
    collections::Map,
    nm::{NmConfig, NmInput, NmOutput, NodeManager, Signal, Spawn, StopCause},
    protocol::{Machine, NmCall, NmReply, Request, RmCall, Service, Undelivered},
    records::{ApplicationId, ContainerId, ExitStatus, NodeId, Text},
};

pub(super) struct Node {
    pub(super) id: NodeId,
    config: NmConfig,
    /// The rack that it registered in.
    pub(super) rack: Text,
    /// `None` while the node is down.
    pub(super) machine: Option<NodeManager>,
    /// Why it last stopped, unless that was a crash.
    pub(super) stopped: Option<Box<StopCause>>,
    /// How often it has gone down.
    generation: u64,
    alarm: Alarm,
    /// The containers for which the platform has been given work, and their working folders.
    folders: Map<ContainerId, PathBuf>,
}

impl Node {
    pub(super) fn new(id: NodeId, config: NmConfig) -> Self {
        let (rack, alarm, folders) = Default::default();
        Self { id, config, rack, machine: None, stopped: None, generation: 0, alarm, folders }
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
        (node.machine, node.stopped) = (Some(NodeManager::new(node.config.clone(), self.now)), None);
        self.serve_node(index);
    }

    /// Ends a node and all that runs on it, with no word to anyone.
    pub(super) fn take_node_down(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        let Some(machine) = node.machine.take() else { return };
        node.generation += 1;
        self.alarms.set(Sleeper::Node(index), &mut node.alarm, None);
        let folders = std::mem::take(&mut node.folders);
        for (container, _) in machine.containers() {
            self.signal(container, Signal::Kill);
            self.on_process_ended(container, status_after(Signal::Kill));
        }
        folders.values().for_each(|folder| self.platform.remove_folder(folder));
    }

    pub(super) fn call_node(&mut self, id: &NodeId, call: NmCall) -> NmReply {
        let why = match self.nodes.get_full_mut(&id.host).filter(|(_, _, node)| node.id == *id) {
            Some((index, _, Node { machine: Some(machine), .. })) => {
                let reply = machine.handle_call(self.now, call);
                self.serve_node(index);
                return reply;
            }
            Some(_) => format!("{id} is down"),
            None => format!("the cluster has no node {id}"),
        };
        call.undelivered(Undelivered::NotSent(why.into()))
    }

    pub(super) fn tell_node(&mut self, node: NodeRun, input: NmInput) {
        if node != self.node_run(node.index) {
            return;
        }
        if let NmInput::Exited { container, status, .. } = input {
            self.on_process_ended(container, status);
        }
        if let Some(machine) = &mut self.nodes[node.index].machine {
            machine.handle_input(self.now, input);
            self.serve_node(node.index);
        }
    }

    pub(super) fn wake_node(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        node.alarm.rang(self.now);
        if let Some(machine) = &mut node.machine {
            machine.handle_timeout(self.now);
            self.serve_node(index);
        }
    }

    fn serve_node(&mut self, index: usize) {
        let run = self.node_run(index);
        while let Some(output) = self.nodes[index].machine.as_mut().and_then(Machine::poll_output) {
            let node = &mut self.nodes[index];
            match output {
                NmOutput::CallRm { call, request } => {
                    if let RmCall::RegisterNode { registration } = &request {
                        node.rack = registration.rack.clone();
                    }
                    self.post(Message::NodeCallsRm(run, call, request));
                }
                NmOutput::Localize(order) => {
                    node.folders.insert(order.container, order.work_dir.clone());
                    self.platform.localize(run, *order);
                }
                NmOutput::Spawn(order) => self.spawn(run, *order),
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
        let node = &mut self.nodes[index];
        self.alarms.set(Sleeper::Node(index), &mut node.alarm, node.machine.as_ref().and_then(Machine::poll_timeout));
    }

    fn spawn(&mut self, on: NodeRun, order: Spawn) {
        let (container, run, node) = (order.container, order.run, self.nodes[on.index].id.clone());
        let master = order.master_token.as_ref().and_then(|token| {
            let startup = Startup::new(container.attempt(), token.clone(), &order.user);
            // A task may have been given its ApplicationMaster's token. That does not make it one.
            let is_master = self.master_container(container.application()) == Some(container);
            is_master.then(|| self.start_master(startup.in_container(container, node.clone())))?
        });
        if master.is_none() {
            self.record(EventKind::ProcessStarted(container, node.clone()));
            self.nodes[on.index].folders.insert(container, order.work_dir.clone());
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
    match signal {
        Signal::Terminate => ExitStatus(128 + 15),
        Signal::Kill => ExitStatus(128 + 9),
    }
}
