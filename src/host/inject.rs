//! Injecting faults, now or at a booked time.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Action, Cluster, CrashPoint, EventKind, Fault, FaultError, Peers, Platform, Role, Select, Topic, Way, wire::Message,
};
use crate::{
    collections::Set,
    nm::{NmInput, Signal},
    protocol::NodeHealth,
    records::{ApplicationId, ContainerId, Text, Timestamp},
    rm::RmInput,
};

/// The faults that are still to come.
#[derive(Debug, Default)]
pub(super) struct Faults {
    /// By their time, then in the order of booking.
    pub(super) booked: BTreeMap<(Timestamp, u64), Fault>,
    count: u64,
    /// Each with how many chances it still lets pass.
    armed: Vec<(Fault, u32)>,
    /// The nodes whose health, clock or standing with the ResourceManager a fault has changed.
    ailing: Set<usize>,
}

impl Faults {
    pub(super) fn next(&self) -> Option<Timestamp> {
        self.booked.first_key_value().map(|(&(time, _), _)| time)
    }

    pub(super) fn pop_due(&mut self, now: Timestamp) -> Option<Fault> {
        self.booked.first_entry().filter(|entry| entry.key().0 <= now).map(|entry| entry.remove())
    }

    pub(super) fn armed(&self) -> impl ExactSizeIterator<Item = &Fault> {
        self.armed.iter().map(|(fault, _)| fault)
    }

    /// Gives the armed faults that `applies` to one chance, and takes out the first whose turn it is.
    pub(super) fn strike(&mut self, applies: impl Fn(&Fault) -> bool) -> Option<Fault> {
        let mut struck = None;
        for (index, (_, passing)) in self.armed.iter_mut().enumerate().filter(|(_, (fault, _))| applies(fault)) {
            match passing.checked_sub(1) {
                Some(fewer) => *passing = fewer,
                None => struck = struck.or(Some(index)),
            }
        }
        struck.map(|index| self.armed.remove(index).0)
    }
}

/// Shorthands for [`inject`](Self::inject).
impl<P: Platform> Cluster<P> {
    /// Injects [`Fault::CrashNode`].
    pub fn crash_node(&mut self, host: &str) -> Result<(), FaultError> {
        self.inject(Fault::CrashNode(host.into()))
    }

    /// Injects [`Fault::RestartNode`].
    pub fn restart_node(&mut self, host: &str) -> Result<(), FaultError> {
        self.inject(Fault::RestartNode(host.into()))
    }

    /// Injects [`Fault::RestartNodeManager`].
    pub fn restart_node_manager(&mut self, host: &str, down: Duration) -> Result<(), FaultError> {
        self.inject(Fault::RestartNodeManager(host.into(), down))
    }

    /// Injects [`Fault::Cut`], both ways.
    pub fn cut(&mut self, host: &str, from: Peers) -> Result<(), FaultError> {
        self.inject(Fault::Cut(host.into(), from, Way::Both))
    }

    /// Injects [`Fault::Heal`].
    pub fn heal(&mut self, host: &str) -> Result<(), FaultError> {
        self.inject(Fault::Heal(host.into()))
    }

    /// Injects [`Fault::SkewClock`].
    pub fn skew_clock(&mut self, host: &str, millis_ahead: i64) -> Result<(), FaultError> {
        self.inject(Fault::SkewClock(host.into(), millis_ahead))
    }

    /// Injects [`Fault::CrashMaster`].
    pub fn crash_master(&mut self, app: impl Into<ApplicationId>) -> Result<(), FaultError> {
        self.inject(Fault::CrashMaster(app.into()))
    }

    /// Injects [`Fault::FreezeMaster`].
    pub fn freeze_master(&mut self, app: impl Into<ApplicationId>) -> Result<(), FaultError> {
        self.inject(Fault::FreezeMaster(app.into()))
    }

    /// Injects [`Fault::ThawMaster`].
    pub fn thaw_master(&mut self, app: impl Into<ApplicationId>) -> Result<(), FaultError> {
        self.inject(Fault::ThawMaster(app.into()))
    }

    /// Injects [`Fault::Preempt`].
    pub fn preempt(&mut self, container: ContainerId) -> Result<(), FaultError> {
        self.inject(Fault::Preempt(container))
    }

    /// Injects [`Fault::FailLaunch`].
    pub fn fail_launch(&mut self, role: Role) -> Result<(), FaultError> {
        self.inject(Fault::FailLaunch(role))
    }

    /// Injects [`Fault::RestartRm`].
    pub fn restart_rm(&mut self) -> Result<(), FaultError> {
        self.inject(Fault::RestartRm)
    }

    /// Injects [`Fault::FailOver`].
    pub fn fail_over(&mut self, at: CrashPoint, down: Duration) -> Result<(), FaultError> {
        self.inject(Fault::FailOver { at, down })
    }

    /// Injects [`Fault::SlowStore`].
    pub fn slow_store(&mut self, delay: Duration) -> Result<(), FaultError> {
        self.inject(Fault::SlowStore(delay))
    }

    /// Injects [`Fault::Intercept`].
    pub fn intercept(&mut self, message: impl Into<Select>, action: Action) -> Result<(), FaultError> {
        self.inject(Fault::Intercept(message.into(), action))
    }

    /// Injects [`Fault::Release`].
    pub fn release(&mut self) -> Result<(), FaultError> {
        self.inject(Fault::Release)
    }

    /// Injects [`Fault::HealAll`].
    pub fn heal_all(&mut self) -> Result<(), FaultError> {
        self.inject(Fault::HealAll)
    }
}

impl<P: Platform> Cluster<P> {
    /// Injects a fault now. It is an error if there is nothing for it to hit.
    pub fn inject(&mut self, fault: Fault) -> Result<(), FaultError> {
        self.tick();
        self.apply(fault)
    }

    /// Books a fault. It comes before any heartbeat or timer of the same moment. If by then there is nothing for it to
    /// hit, it is dropped and leaves no event.
    pub fn at(&mut self, time: Timestamp, fault: Fault) -> Result<(), FaultError> {
        self.check_form(&fault)?;
        self.faults.count += 1;
        self.faults.booked.insert((time, self.faults.count), fault);
        Ok(())
    }

    /// The faults that have been injected and still wait for their moment, oldest first.
    pub fn armed(&self) -> impl ExactSizeIterator<Item = &Fault> {
        self.faults.armed()
    }

    pub(super) fn apply(&mut self, fault: Fault) -> Result<(), FaultError> {
        let fault = self.aim_at_guest(fault)?;
        let node = self.check_form(&fault)?;
        self.check_target(&fault, node)?;
        self.record(EventKind::Fault(fault.clone()));
        match (fault, node) {
            (Fault::Intercept(select, action), _) => {
                if matches!(select.topic, Topic::Allocate(_) | Topic::NodeHeartbeat(_)) {
                    self.rouse_all();
                }
                let passing = select.skip;
                self.faults.armed.push((Fault::Intercept(select, action), passing));
            }
            (fault, Some(index)) => self.hit_node(fault, index),
            (fault, None) => self.hit(fault).inspect_err(|_| self.pump())?,
        }
        self.pump();
        Ok(())
    }

    /// Checks what does not depend on the moment, and returns the node that the fault names.
    fn check_form(&self, fault: &Fault) -> Result<Option<usize>, FaultError> {
        if let Fault::Intercept(select, _) = fault
            && select.topic.is_between_node_and_rm()
            && select.application.is_some()
        {
            return Err(FaultError::NoSuchMessage(select.clone()));
        }
        let find = |host: &Text| self.nodes.get_index_of(host).ok_or_else(|| FaultError::UnknownNode(host.clone()));
        fault.host().map(find).transpose()
    }

    fn check_target(&self, fault: &Fault, node: Option<usize>) -> Result<(), FaultError> {
        let node = node.map(|index| &self.nodes[index]);
        let is_up = node.is_some_and(|node| node.machine.is_some());
        let refusal = match fault {
            Fault::CrashNode(host) | Fault::StopNode(host) | Fault::NodeHealth(host, _) if !is_up => {
                FaultError::NodeDown(host.clone())
            }
            Fault::RestartNodeManager(host, _) if node.is_some_and(|node| !node.is_serving()) => {
                FaultError::NodeDown(host.clone())
            }
            Fault::Heal(host) if node.is_some_and(|node| !node.cuts.any()) => FaultError::NotCut(host.clone()),
            Fault::Decommission(..)
            | Fault::Recommission(_)
            | Fault::Preempt(_)
            | Fault::FailOver { at: CrashPoint::Now, .. }
                if self.rm.machine.is_err() =>
            {
                FaultError::RmDown
            }
            &Fault::Preempt(container) if self.rm().is_some_and(|rm| !rm.is_live(container)) => {
                FaultError::NoContainer(container)
            }
            &(Fault::CrashMaster(id) | Fault::FreezeMaster(id)) if self.masters.newest(id).is_none() => {
                FaultError::NoMaster(id)
            }
            &Fault::ThawMaster(id) if self.masters.frozen().all(|master| master.application != id) => {
                FaultError::NotFrozen(id)
            }
            &Fault::CrashProcess(container) if !self.processes.contains_key(&container) => {
                FaultError::NoProcess(container)
            }
            Fault::Release if self.network.held.is_empty() => FaultError::NothingHeld,
            _ => return Ok(()),
        };
        Err(refusal)
    }

    fn hit_node(&mut self, fault: Fault, index: usize) {
        if matches!(fault, Fault::NodeHealth(..) | Fault::SkewClock(..) | Fault::Decommission(..)) {
            self.faults.ailing.insert(index);
        }
        let run = self.node_run(index);
        match fault {
            Fault::CrashNode(_) => self.take_node_down(index),
            Fault::RestartNode(_) => {
                self.take_node_down(index);
                self.start_node(index);
            }
            Fault::RestartNodeManager(_, down) => self.suspend_node_manager(index, down),
            Fault::StopNode(_) => self.post(Message::ToNode(run, Box::new(NmInput::Shutdown))),
            Fault::NodeHealth(_, health) => self.post(Message::ToNode(run, Box::new(NmInput::Health(health)))),
            Fault::SkewClock(_, skew) => self.set_skew(index, skew),
            Fault::Cut(_, peers, way) => self.cut_off(index, peers, way),
            Fault::Heal(_) => self.reconnect(index),
            Fault::Decommission(host, grace) => self.post(Message::ToRm(RmInput::Decommission { host, grace })),
            Fault::Recommission(host) => self.post(Message::ToRm(RmInput::Recommission { host })),
            other => unreachable!("`{other}` is not done to a node"),
        }
    }

    fn hit(&mut self, fault: Fault) -> Result<(), FaultError> {
        match fault {
            Fault::CrashMaster(application) => {
                let newest = self.masters.newest(application);
                newest.into_iter().for_each(|master| self.kill_master(master, "the ApplicationMaster crashed"));
            }
            Fault::FreezeMaster(application) => {
                self.masters.newest(application).into_iter().for_each(|master| self.freeze(master));
            }
            Fault::ThawMaster(application) => self.thaw(|id| id == application),
            Fault::CrashProcess(container) => self.signal(container, Signal::Kill),
            Fault::Preempt(container) => self.post(Message::ToRm(RmInput::Preempt(container))),
            Fault::FailLaunch(_) => self.faults.armed.push((fault, 0)),
            Fault::RestartRm => {
                self.start_next_rm().map_err(FaultError::Restart).inspect_err(|_| self.queue.clear())?
            }
            Fault::FailOver { at: CrashPoint::Now, down } => self.crash_rm(down),
            Fault::FailOver { at: CrashPoint::BeforeWrite(passing) | CrashPoint::AfterWrite(passing), .. } => {
                self.faults.armed.push((fault, passing));
            }
            Fault::SlowStore(delay) => self.rm.store.delay = delay,
            Fault::Release => self.queue.extend(self.network.held.drain(..)),
            Fault::HealAll => self.stop_faults(),
            other => unreachable!("`{other}` names a node"),
        }
        Ok(())
    }

    fn stop_faults(&mut self) {
        self.faults.booked.clear();
        self.faults.armed.clear();
        self.rm.store.hurry();
        (0..self.nodes.len()).for_each(|index| self.reconnect(index));
        self.thaw(|_| true);
        self.flush_network();
        self.pump();
        for index in std::mem::take(&mut self.faults.ailing) {
            self.set_skew(index, 0);
            self.post(Message::ToNode(self.node_run(index), Box::new(NmInput::Health(NodeHealth::Healthy))));
            self.post(Message::ToRm(RmInput::Recommission { host: self.nodes[index].id.host.clone() }));
        }
        self.pump();
        for index in 0..self.nodes.len() {
            // One that is on its way out would otherwise stop a moment from now.
            if self.nodes[index].is_down_or_leaving() {
                self.take_node_down(index);
                self.start_node(index);
            }
        }
    }
}
