//! Things that can be done to a cluster, now or at a booked time.

use std::{collections::BTreeMap, fmt};

use super::{Cluster, EventKind, FaultError, Platform, wire::Message};
use crate::{
    nm::{NmInput, Signal},
    protocol::NodeHealth,
    records::{ApplicationId, ContainerId, Text, Timestamp},
    rm::{Grace, RmInput},
};

/// Something done to a cluster from outside. Nodes go by their host names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The node and its processes end at once. The ResourceManager finds out only by its silence.
    CrashNode(Text),
    /// The node stops its containers and unregisters.
    StopNode(Text),
    /// The node crashes, if it is up, and comes back empty.
    RestartNode(Text),
    /// The node reports this health from its next heartbeat on.
    NodeHealth(Text, NodeHealth),
    /// The ResourceManager excludes the node, which stops when its grace is over.
    Decommission(Text, Grace),
    /// The ResourceManager allows the node again. If it has already stopped, it needs a restart too.
    Recommission(Text),
    /// The application's ApplicationMaster ends as if by SIGKILL.
    CrashMaster(ApplicationId),
    /// The container's process gets SIGKILL.
    CrashProcess(ContainerId),
    /// A new ResourceManager takes over from what the last one had stored.
    RestartRm,
}

impl Fault {
    fn host(&self) -> Option<&Text> {
        match self {
            Self::CrashNode(host)
            | Self::StopNode(host)
            | Self::RestartNode(host)
            | Self::NodeHealth(host, _)
            | Self::Decommission(host, _)
            | Self::Recommission(host) => Some(host),
            Self::CrashMaster(_) | Self::CrashProcess(_) | Self::RestartRm => None,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CrashNode(host) => write!(f, "crash {host}"),
            Self::StopNode(host) => write!(f, "stop {host}"),
            Self::RestartNode(host) => write!(f, "restart {host}"),
            Self::NodeHealth(host, NodeHealth::Healthy) => write!(f, "make {host} healthy"),
            Self::NodeHealth(host, NodeHealth::Unhealthy(why)) => write!(f, "make {host} unhealthy ({why})"),
            Self::Decommission(host, Grace::None) => write!(f, "decommission {host}"),
            Self::Decommission(host, _) => write!(f, "drain {host}"),
            Self::Recommission(host) => write!(f, "recommission {host}"),
            Self::CrashMaster(application) => write!(f, "crash the ApplicationMaster of {application}"),
            Self::CrashProcess(container) => write!(f, "crash the process in {container}"),
            Self::RestartRm => write!(f, "restart the ResourceManager"),
        }
    }
}

/// Faults by their time, then in the order of booking.
#[derive(Debug, Default)]
pub(super) struct Bookings {
    pub(super) booked: BTreeMap<(Timestamp, u64), Fault>,
    count: u64,
}

impl Bookings {
    pub(super) fn next(&self) -> Option<Timestamp> {
        self.booked.first_key_value().map(|(&(time, _), _)| time)
    }

    pub(super) fn pop_due(&mut self, now: Timestamp) -> Option<Fault> {
        self.booked.first_entry().filter(|entry| entry.key().0 <= now).map(|entry| entry.remove())
    }
}

impl<P: Platform> Cluster<P> {
    /// Injects [`Fault::CrashNode`].
    pub fn crash_node(&mut self, host: &str) -> Result<(), FaultError> {
        self.inject(Fault::CrashNode(host.into()))
    }

    /// Injects [`Fault::RestartNode`].
    pub fn restart_node(&mut self, host: &str) -> Result<(), FaultError> {
        self.inject(Fault::RestartNode(host.into()))
    }

    /// Injects [`Fault::CrashMaster`].
    pub fn crash_master(&mut self, app: impl Into<ApplicationId>) -> Result<(), FaultError> {
        self.inject(Fault::CrashMaster(app.into()))
    }

    /// Injects [`Fault::RestartRm`].
    pub fn restart_rm(&mut self) -> Result<(), FaultError> {
        self.inject(Fault::RestartRm)
    }

    /// Injects a fault now. It is an error if there is nothing for it to hit.
    pub fn inject(&mut self, fault: Fault) -> Result<(), FaultError> {
        self.tick();
        self.apply(fault)
    }

    /// Books a fault. It comes before any heartbeat or timer of the same moment. If by then there is nothing for it to
    /// hit, it is dropped and leaves no event.
    pub fn at(&mut self, time: Timestamp, fault: Fault) -> Result<(), FaultError> {
        self.check_host(&fault)?;
        self.faults.count += 1;
        self.faults.booked.insert((time, self.faults.count), fault);
        Ok(())
    }

    pub(super) fn apply(&mut self, fault: Fault) -> Result<(), FaultError> {
        self.check_host(&fault)?;
        let event = EventKind::Fault(fault.clone());
        match fault {
            Fault::CrashNode(host) => {
                let index = self.running_node(&host)?;
                self.record(event);
                self.take_node_down(index);
            }
            Fault::RestartNode(host) => {
                let index = self.node_index(&host)?;
                self.record(event);
                self.take_node_down(index);
                self.start_node(index);
            }
            Fault::StopNode(host) => self.disturb_node(&host, NmInput::Shutdown, event)?,
            Fault::NodeHealth(host, health) => self.disturb_node(&host, NmInput::Health(health), event)?,
            Fault::Decommission(host, grace) => self.disturb_rm(RmInput::Decommission { host, grace }, event),
            Fault::Recommission(host) => self.disturb_rm(RmInput::Recommission { host }, event),
            Fault::CrashMaster(application) => {
                let master = self.masters.newest(application).ok_or(FaultError::NoMaster(application))?;
                self.record(event);
                self.kill_master(master, "the ApplicationMaster crashed");
            }
            Fault::CrashProcess(container) => {
                self.processes.get(&container).ok_or(FaultError::NoProcess(container))?;
                self.record(event);
                self.signal(container, Signal::Kill);
            }
            Fault::RestartRm => {
                self.record(event);
                self.start_next_rm().map_err(FaultError::Restart).inspect_err(|_| self.queue.clear())?;
            }
        }
        self.pump();
        Ok(())
    }

    fn disturb_node(&mut self, host: &Text, input: NmInput, event: EventKind) -> Result<(), FaultError> {
        let node = self.node_run(self.running_node(host)?);
        self.record(event);
        self.post(Message::ToNode(node, input));
        Ok(())
    }

    fn disturb_rm(&mut self, input: RmInput, event: EventKind) {
        self.record(event);
        self.post(Message::ToRm(input));
    }

    fn check_host(&self, fault: &Fault) -> Result<(), FaultError> {
        fault.host().map_or(Ok(()), |host| self.node_index(host).map(drop))
    }

    fn node_index(&self, host: &Text) -> Result<usize, FaultError> {
        self.nodes.get_index_of(host).ok_or_else(|| FaultError::UnknownNode(host.clone()))
    }

    fn running_node(&self, host: &Text) -> Result<usize, FaultError> {
        let index = self.node_index(host)?;
        self.nodes[index].machine.as_ref().map(|_| index).ok_or_else(|| FaultError::NodeDown(host.clone()))
    }
}
