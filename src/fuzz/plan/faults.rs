//! Finding what a step hits, at the moment when it is played.

use std::time::Duration;

use super::{
    rival::Rival,
    stage::WRITE_TIME,
    steps::{Drift, Op, Peers, Role, Side, Topic, Way},
};
use crate::{
    collections::Set,
    fuzz::grammar::nth,
    host::{self, Action, Cluster, CrashPoint, Fault, Platform, Process, Select},
    protocol::{ClientProtocol, NodeHealth},
    records::{ApplicationId, ContainerId, NodeState, Submission, Text, Timestamp, secs},
    rm::Grace,
};

/// What a plan's steps have left behind.
#[derive(Default)]
pub(super) struct Marks {
    /// The faults that were armed, each with its step's verb.
    pub(super) armed: Vec<(Fault, usize)>,
    /// The nodes that a step has taken down, and when it brings each back.
    outages: Vec<(Text, Timestamp)>,
    /// When the last lasting fault is cured.
    pub(super) horizon: Timestamp,
    pub(super) has_drained: bool,
}

/// Makes a container's process exit with a status, which only the platform can do.
pub(super) type Exit<P> = fn(&mut Cluster<P>, ContainerId, i32) -> Option<()>;

/// Does steps to one application.
pub(super) struct Striker<'a, P: Platform> {
    pub(super) cluster: &'a mut Cluster<P>,
    pub(super) app: ApplicationId,
    /// Its master's container, if the master is a process.
    pub(super) master: Option<ContainerId>,
    /// A rival has the queue and the label of this.
    pub(super) like: &'a Submission,
    pub(super) marks: &'a mut Marks,
    pub(super) rivals: &'a mut Vec<ApplicationId>,
    pub(super) exit: Exit<P>,
}

impl<P: Platform> Striker<'_, P> {
    /// Returns `None` if there is nothing to hit, or the fault only lies in wait.
    pub(super) fn strike(&mut self, op: Op, verb: usize) -> Option<()> {
        let app = self.app;
        match op {
            Op::CrashNode { node, time } => self.take_down(node, Fault::CrashNode, time),
            Op::StopNode { node, time } => self.take_down(node, Fault::StopNode, time),
            Op::RestartNode { node } => self.now(Fault::RestartNode(self.host(node)?)),
            Op::RestartNodeManager { node, time } => self.now(Fault::RestartNodeManager(self.host(node)?, time)),
            Op::Sicken { node, time } => {
                let (host, sick) = (self.host(node)?, NodeHealth::Unhealthy("its disks are full".into()));
                self.lasting(Fault::NodeHealth(host.clone(), sick), time, Fault::NodeHealth(host, NodeHealth::Healthy))
            }
            Op::Drain { node, time } => {
                let grace = if time.is_zero() { Grace::None } else { Grace::AtMost(time) };
                (self.marks.has_drained, self.marks.horizon) =
                    (true, self.marks.horizon.max(self.cluster.now() + time + secs(2)));
                self.now(Fault::Decommission(self.host(node)?, grace))
            }
            Op::Cut { node, peers, way, time } => {
                let host = self.host(node)?;
                self.lasting(Fault::Cut(host.clone(), peers.into(), way.into()), time, Fault::Heal(host))
            }
            Op::Skew { node, by, drift, time } => {
                let (host, by) = (self.host(node)?, i64::try_from(by.as_millis()).ok()?);
                let skew = Fault::SkewClock(host.clone(), if drift == Drift::Ahead { by } else { -by });
                self.lasting(skew, time, Fault::SkewClock(host, 0))
            }

            Op::CrashMaster => self.now(Fault::CrashMaster(app)),
            Op::Freeze { time } => self.lasting(Fault::FreezeMaster(app), time, Fault::ThawMaster(app)),
            Op::PreemptMaster => {
                let own = self.cluster.report(app).ok()?.attempt?.master_container?;
                self.now(Fault::Preempt(own))
            }
            Op::Kill { worker } => self.now(Fault::CrashProcess(self.worker(worker)?)),
            Op::Exit { worker, status } => {
                self.worker(worker).and_then(|worker| (self.exit)(self.cluster, worker, status))
            }
            Op::Preempt { container } => nth(self.containers()?, container).and_then(|id| self.now(Fault::Preempt(id))),
            Op::PreemptAll => self.containers()?.into_iter().fold(None, |any, id| self.now(Fault::Preempt(id)).or(any)),
            Op::FailLaunch { role: Role::Worker } => self.arm(Fault::FailLaunch(host::Role::Task), verb),
            Op::FailLaunch { role: Role::Master } => self.arm(Fault::FailLaunch(host::Role::Master), verb),

            Op::FailOver { time } => self.now(Fault::FailOver { at: CrashPoint::Now, down: time }),
            Op::FailOverAtWrite { side, write, time } => {
                let at =
                    if side == Side::Before { CrashPoint::BeforeWrite(write) } else { CrashPoint::AfterWrite(write) };
                self.arm(Fault::FailOver { at, down: time }, verb)
            }
            Op::SlowStore { by, time } => self.lasting(Fault::SlowStore(by), time, Fault::SlowStore(WRITE_TIME)),

            Op::Drop { topic } => self.intercept(topic, Action::Drop, verb),
            Op::Delay { topic, time } => self.intercept(topic, Action::Delay(time), verb),
            Op::Duplicate { topic } => self.intercept(topic, Action::Duplicate, verb),

            Op::Crowd { time } => self.crowd(time),

            Op::Twin | Op::Use { .. } | Op::Wait { .. } | Op::Await { .. } | Op::Send => None,
        }
    }

    fn now(&mut self, fault: Fault) -> Option<()> {
        self.cluster.inject(fault).ok()
    }

    fn lasting(&mut self, fault: Fault, time: Duration, cure: Fault) -> Option<()> {
        self.now(fault)?;
        self.marks.horizon = self.marks.horizon.max(self.cluster.now() + time);
        self.cluster.at(self.cluster.now() + time, cure).ok()
    }

    fn take_down(&mut self, pick: usize, fault: fn(Text) -> Fault, time: Duration) -> Option<()> {
        let host = self.host(pick)?;
        self.lasting(fault(host.clone()), time, Fault::RestartNode(host.clone()))?;
        self.marks.outages.push((host, self.cluster.now() + time));
        Some(())
    }

    /// It is counted at the end, if it has struck by then.
    fn arm(&mut self, fault: Fault, verb: usize) -> Option<()> {
        self.now(fault.clone())?;
        self.marks.armed.push((fault, verb));
        None
    }

    fn intercept(&mut self, topic: Topic, action: Action, verb: usize) -> Option<()> {
        let select = Select::from(host::Topic::from(topic));
        let is_of_nodes =
            matches!(topic, Topic::JoinCall | Topic::JoinReply | Topic::BeatCall | Topic::BeatReply | Topic::Orders);
        self.arm(Fault::Intercept(if is_of_nodes { select } else { select.application(self.app) }, action), verb)
    }

    /// The nodes that run something of the application's come first, and those that a step has taken down not at all.
    fn host(&self, pick: usize) -> Option<Text> {
        let own = self.cluster.processes().filter(|process| process.container.application() == self.app);
        let hosts: Set<_> =
            own.map(|process| &process.node).chain(self.cluster.nodes()).map(|node| &node.host).collect();
        let is_down =
            |host: &Text| self.marks.outages.iter().any(|(down, until)| down == host && *until > self.cluster.now());
        nth(hosts.into_iter().filter(|host| !is_down(host)), pick).cloned()
    }

    fn worker(&self, pick: usize) -> Option<ContainerId> {
        let is_worker = |it: &&Process| !it.is_master() && Some(it.container) != self.master;
        let workers = self.cluster.processes().filter(|it| it.container.application() == self.app).filter(is_worker);
        nth(workers.map(|process| process.container), pick)
    }

    /// The application's live containers, started or not, but for its master's.
    fn containers(&mut self) -> Option<Vec<ContainerId>> {
        let (attempt, user) = (self.cluster.report(self.app).ok()?.attempt?, self.cluster.user().clone());
        let containers = self.cluster.containers(&user, attempt.id).ok()?;
        Some(containers.iter().map(|it| it.id).filter(|&id| Some(id) != attempt.master_container).collect())
    }

    fn crowd(&mut self, time: Duration) -> Option<()> {
        let nodes = self.cluster.cluster_nodes(&self.cluster.user().clone()).ok()?;
        let usable = nodes.iter().filter(|node| node.state == NodeState::Running);
        let room: Vec<_> = usable.map(|node| node.capacity.memory_mb - node.used.memory_mb).collect();
        let Submission { queue, node_label, .. } = self.like.clone();
        let submission = Submission { queue, node_label, ..Submission::new("rival").unmanaged() };
        let rival = self.cluster.submit(submission, move |_| Rival { room: room.clone(), time }).ok()?;
        self.rivals.push(rival.id());
        Some(())
    }
}

impl From<Peers> for host::Peers {
    fn from(peers: Peers) -> Self {
        match peers {
            Peers::Rm => Self::Rm,
            Peers::Masters => Self::Masters,
            Peers::All => Self::All,
        }
    }
}

impl From<Way> for host::Way {
    fn from(way: Way) -> Self {
        match way {
            Way::Both => Self::Both,
            Way::In => Self::In,
            Way::Out => Self::Out,
        }
    }
}
