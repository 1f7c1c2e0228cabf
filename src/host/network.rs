//! What can befall a message: cuts, interception and delay.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    Action, Cluster, EventKind, Exchange, Fault, Leg, Peers, Platform, Way,
    intercept::Passing,
    wire::{Answer, Call, Caller, Message, Question, Reply},
};
use crate::{
    protocol::Undelivered,
    records::{Text, Timestamp},
};

const CUT: Text = Text::from_static("the connection timed out");
pub(super) const SILENCE: Text = Text::from_static("no reply came in time");

#[derive(Debug)]
pub(super) struct Network {
    /// How long a caller waits before it is told that its call or the reply was lost.
    pub(super) timeout: Duration,
    /// What is to be delivered later, by time and then in the order of posting.
    later: BTreeMap<(Timestamp, u64), Message>,
    posted: u64,
    pub(super) held: Vec<Message>,
    cut_nodes: usize,
}

impl Network {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, later: BTreeMap::new(), posted: 0, held: Vec::new(), cut_nodes: 0 }
    }

    pub(super) fn next(&self) -> Option<Timestamp> {
        self.later.first_key_value().map(|(&(time, _), _)| time)
    }

    pub(super) fn pop_due(&mut self, now: Timestamp) -> Option<Message> {
        self.later.first_entry().filter(|entry| entry.key().0 <= now).map(|entry| entry.remove())
    }

    /// When each delivery is due, leaving out the failures that a node which is cut off is told of without end.
    pub(super) fn deliveries(&self) -> impl Iterator<Item = Timestamp> {
        let is_routine = |message: &Message| matches!(message, Message::Reply(reply) if reply.is_failure && matches!(reply.caller, Caller::Node(..)));
        self.later.iter().filter(move |(_, message)| !is_routine(message)).map(|(&(time, _), _)| time)
    }
}

/// Which of one node's ways are cut.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Cuts {
    from_rm: bool,
    to_rm: bool,
    from_others: bool,
    to_others: bool,
}

impl Cuts {
    pub(super) fn any(self) -> bool {
        self != Self::default()
    }

    /// Whether the ResourceManager hears nothing from the node.
    pub(super) fn is_unheard(self) -> bool {
        self.to_rm
    }

    pub(super) fn part_from_rm(self) -> bool {
        self.from_rm || self.to_rm
    }
}

/// Where a party is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Site {
    Rm,
    Node(usize),
    /// On none of the cluster's machines.
    Elsewhere,
}

/// What becomes of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Arrives,
    Cut,
    Intercepted(Action),
}

impl<P: Platform> Cluster<P> {
    pub(super) fn cut_off(&mut self, index: usize, peers: Peers, way: Way) {
        self.rouse_node(index);
        self.rouse_masters(None);
        let cuts = &mut self.nodes[index].cuts;
        self.network.cut_nodes += usize::from(!cuts.any());
        let (rm, others, inward, outward) =
            (peers != Peers::Masters, peers != Peers::Rm, way != Way::Out, way != Way::In);
        cuts.from_rm |= rm && inward;
        cuts.to_rm |= rm && outward;
        cuts.from_others |= others && inward;
        cuts.to_others |= others && outward;
    }

    pub(super) fn reconnect(&mut self, index: usize) {
        self.network.cut_nodes -= usize::from(std::mem::take(&mut self.nodes[index].cuts).any());
    }

    /// Has a message delivered at `time`.
    pub(super) fn post_at(&mut self, time: Timestamp, message: Message) {
        self.network.posted += 1;
        self.network.later.insert((time, self.network.posted), message);
    }

    pub(super) fn post_after(&mut self, delay: Duration, message: Message) {
        if delay.is_zero() { self.post(message) } else { self.post_at(self.now + delay, message) }
    }

    /// Has all that is held or put off delivered now.
    pub(super) fn flush_network(&mut self) {
        self.queue.extend(std::mem::take(&mut self.network.later).into_values());
        self.queue.extend(self.network.held.drain(..));
    }

    /// Whether every message is sure to arrive.
    pub(super) fn is_calm(&self) -> bool {
        self.network.cut_nodes == 0 && self.faults.armed().len() == 0
    }

    /// Decides what becomes of a call or, given its answer, of the reply.
    pub(super) fn fate(&mut self, call: &Call, answer: Option<&Answer>) -> Fate {
        let (node, application) = match call.caller {
            Caller::Outside => return Fate::Arrives,
            Caller::Node(run, ..) => (Some(run.index), None),
            Caller::Master(_, _, seat) | Caller::Hand(_, seat) => (seat.node, Some(seat.attempt.application())),
            Caller::Launcher(attempt, _) => (None, Some(attempt.application())),
            Caller::Stopper => (None, None),
        };
        let is_from_rm = matches!(call.caller, Caller::Launcher(..) | Caller::Stopper);
        let caller = if is_from_rm { Site::Rm } else { node.map_or(Site::Elsewhere, Site::Node) };
        let (server, host) = match &call.question {
            Question::Rm(_) => (Site::Rm, node.map(|index| &self.nodes[index].id.host)),
            Question::Nm(id, _) => {
                (self.nodes.get_index_of(&id.host).map_or(Site::Elsewhere, Site::Node), Some(&id.host))
            }
        };
        let (from, to) = if answer.is_some() { (server, caller) } else { (caller, server) };
        if self.is_cut(from, to) {
            return Fate::Cut;
        }
        let passing = Passing { question: &call.question, answer, is_from_rm, application, host };
        match self.faults.strike(|fault| matches!(fault, Fault::Intercept(select, _) if select.covers(&passing))) {
            Some(Fault::Intercept(_, action)) => Fate::Intercepted(action),
            _ => Fate::Arrives,
        }
    }

    fn is_cut(&self, from: Site, to: Site) -> bool {
        let cuts = |site| if let Site::Node(index) = site { self.nodes[index].cuts } else { Cuts::default() };
        match (from, to) {
            (Site::Rm, _) => cuts(to).from_rm,
            (_, Site::Rm) => cuts(from).to_rm,
            _ => from != to && (cuts(from).to_others || cuts(to).from_others),
        }
    }

    /// Takes a call to its server, unless something befalls it.
    pub(super) fn carry_call(&mut self, call: Box<Call>) {
        match if self.is_calm() { Fate::Arrives } else { self.fate(&call, None) } {
            Fate::Arrives => self.serve(call),
            Fate::Cut => {
                if let Some(exchange) = self.time_out(&call, Undelivered::NotSent(CUT)) {
                    self.note(EventKind::Lost(Leg::Call, exchange));
                }
            }
            Fate::Intercepted(action) => {
                let exchange =
                    self.exchange(Call::clone(&call), call.question.undelivered(Undelivered::Unknown(SILENCE)));
                self.record(EventKind::Intercepted(action, Leg::Call, exchange));
                self.tamper(action, &call, || Message::Arrival(call.clone()));
            }
        }
    }

    /// Takes a reply back to its caller, as `fate` allows.
    pub(super) fn carry_reply(&mut self, call: &Call, fate: Fate, reply: Box<Reply>) {
        match fate {
            Fate::Arrives => self.post(Message::Reply(reply)),
            Fate::Cut => {
                reply.heard.into_iter().for_each(|exchange| self.note(EventKind::Lost(Leg::Reply, exchange)));
                self.time_out(call, Undelivered::Unknown(SILENCE));
            }
            Fate::Intercepted(action) => self.tamper(action, call, || Message::Reply(reply.clone())),
        }
    }

    fn tamper(&mut self, action: Action, call: &Call, message: impl Fn() -> Message) {
        match action {
            Action::Drop => drop(self.time_out(call, Undelivered::Unknown(SILENCE))),
            Action::Hold => self.network.held.push(message()),
            Action::Delay(delay) => self.post_after(delay, message()),
            Action::Duplicate => self.queue.extend([message(), message()]),
        }
    }

    /// Has the caller told, once it has waited in vain, that its call failed. Returns what will be recorded then.
    fn time_out(&mut self, call: &Call, how: Undelivered) -> Option<Arc<Exchange>> {
        let reply = self.failure(call, how);
        let heard = reply.heard.clone();
        self.post_at((call.sent + self.network.timeout).max(self.now), Message::Reply(reply));
        heard
    }

    pub(super) fn failure(&self, call: &Call, how: Undelivered) -> Box<Reply> {
        let answer = call.question.undelivered(how);
        let is_event = call.caller.is_master() && self.platform.records_calls();
        let heard = is_event.then(|| self.exchange(call.clone(), answer.clone()));
        Box::new(Reply { caller: call.caller, answer, heard, is_failure: true })
    }
}
