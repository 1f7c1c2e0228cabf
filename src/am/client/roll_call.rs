//! Asks the nodes about every running container after a ResourceManager (RM) restart.
//!
//! A restarted RM knows only the containers that nodes report to it. It never tells of one whose node died in the
//! meantime, or whose end only the old RM knew of, so that task would be thought to run for ever. Under FIFO it also
//! says nothing of an earlier attempt's containers whose node comes back late, so those would run on unknown.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::errands::NO_ANSWER;
use crate::{
    am::{ApplicationMaster, Context, Ended, TaskState, TimerId, Why},
    protocol::{CallError, NmReply, NodeAccessError},
    records::{ContainerId, ContainerState, NodeId, NodeReport, NodeState, Timestamp, minutes, secs},
};

/// The time that nodes get to find the new RM. From then on, it is the RM that notices their loss.
const DELAY: Duration = secs(10);

/// How often a node that has not found the new RM is asked again.
const REPEAT: Duration = minutes(1);

/// What is in doubt since the latest RM restart.
#[derive(Default)]
pub(in crate::am) struct Doubts {
    /// When the nodes are, or were, first asked about their containers.
    first_call: Option<Timestamp>,
    /// The nodes of running tasks that have not joined the new RM, and the timer that asks them again.
    absent: BTreeSet<NodeId>,
    repeats: Option<TimerId>,
    is_sweep_planned: bool,
}

pub(super) struct RollCall {
    pub(super) node: NodeId,
    pub(super) containers: Vec<ContainerId>,
}

impl<A: ApplicationMaster> Context<A> {
    pub(super) fn plan_roll_calls(&mut self) {
        self.doubts.first_call = Some(self.now + DELAY);
        self.doubts.absent = self.call_roll(self.now + DELAY, |_| true);
        if self.doubts.repeats.is_none() && !self.doubts.absent.is_empty() {
            self.doubts.repeats = Some(self.every(REPEAT, |_, cx| {
                let absent = std::mem::take(&mut cx.doubts.absent);
                cx.doubts.absent = cx.call_roll(cx.now, |node| absent.contains(node));
                cx.stop_repeating_if_all_are_back();
            }));
        }
    }

    fn stop_repeating_if_all_are_back(&mut self) {
        if let Some(timer) = self.doubts.repeats.take_if(|_| self.doubts.absent.is_empty()) {
            self.cancel_timer(timer);
        }
    }

    /// Releases the containers of earlier attempts that the RM counts as this one's, and has not told of.
    fn plan_sweep(&mut self) {
        if std::mem::replace(&mut self.doubts.is_sweep_planned, true) {
            return;
        }
        self.after(self.config.retry_interval, |_, cx| {
            cx.doubts.is_sweep_planned = false;
            cx.list_containers(|_, cx, listed| match listed {
                Ok(mut strays) => {
                    strays.retain(|id| cx.is_stray(*id));
                    // Word of one may be on its way.
                    if !strays.is_empty() {
                        cx.after(DELAY, move |_, cx| {
                            strays.retain(|id| cx.is_stray(*id));
                            strays.into_iter().for_each(|id| cx.wishes.release(id));
                        });
                    }
                }
                Err(why) if why == NO_ANSWER => cx.plan_sweep(),
                Err(_) => {}
            });
        });
    }

    fn is_stray(&self, container: ContainerId) -> bool {
        container.attempt() != self.attempt() && self.tasks.owner(container).is_none()
    }

    /// A node that joins a restarted RM may bring back containers that are no longer wanted. If it is late, it may also
    /// have lost some since it vouched for them.
    pub(super) fn greet_nodes(&mut self, nodes: &[NodeReport]) {
        let joined: BTreeSet<_> =
            nodes.iter().filter(|node| node.state == NodeState::Running).map(|node| &node.id).collect();
        if !joined.is_empty() && self.config.releases_strays && self.attempt().number() > 1 {
            self.plan_sweep();
        }
        let Some(due) = self.doubts.first_call else { return };
        if !joined.is_empty() {
            self.wishes.release_again();
        }
        joined.iter().for_each(|node| _ = self.doubts.absent.remove(*node));
        self.stop_repeating_if_all_are_back();
        if self.now >= due {
            self.call_roll(self.now + self.config.retry_interval, |node| joined.contains(node));
        }
    }

    /// Returns the nodes that will be asked.
    fn call_roll(&mut self, time: Timestamp, applies: impl Fn(&NodeId) -> bool) -> BTreeSet<NodeId> {
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for container in self.tasks.iter().filter_map(|(_, entry)| entry.container()).filter(|it| applies(&it.node)) {
            by_node.entry(container.node.clone()).or_default().push(container.id);
        }
        let asked = by_node.keys().cloned().collect();
        for (node, containers) in by_node {
            self.begin_roll_call_at(time, RollCall { node, containers });
        }
        asked
    }

    pub(super) fn running_in(&self, container: ContainerId) -> Option<&A::Task> {
        self.tasks.owner(container).filter(|task| self.state(task) == Some(TaskState::Running))
    }

    /// Returns `false` if the call should be repeated.
    pub(super) fn roll_call_answered(&mut self, am: &mut A, roll_call: &RollCall, reply: NmReply) -> bool {
        match reply {
            NmReply::Statuses(Ok(batch)) => {
                for status in batch.succeeded.iter().filter(|status| status.state == ContainerState::Complete) {
                    self.end_running(am, status.id, Ended::reported(None, status));
                }
                self.declare_lost(am, batch.failed.into_iter().map(|(id, _)| id));
            }
            // A node that refuses the token has restarted, and so lost its containers.
            NmReply::Statuses(Err(CallError::Refused(refusal))) if refusal != NodeAccessError::NotReady => {
                self.declare_lost(am, roll_call.containers.iter().copied());
            }
            _ => return false,
        }
        true
    }

    pub(super) fn declare_lost(&mut self, am: &mut A, containers: impl IntoIterator<Item = ContainerId>) {
        for container in containers {
            self.end_running(am, container, Ended::local(Why::NodeLost));
        }
    }

    /// This releases the container too, in case it does still run and the RM knows of it.
    fn end_running(&mut self, am: &mut A, container: ContainerId, end: Ended) {
        if let Some(task) = self.running_in(container).cloned() {
            self.call(am, |_, cx| cx.end_as(task, end));
        }
    }
}
