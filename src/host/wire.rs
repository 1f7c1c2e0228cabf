//! The one queue through which the machines reach each other, and the calls and replies on it.

use std::sync::Arc;

use super::{
    Body, Cluster, EventKind, Exchange, Leg, NodeRun, Party, Platform,
    exchange::{brings_news, has_orders, tells_news},
    masters::MasterId,
    network::{Fate, SILENCE},
};
use crate::{
    am::AmInput,
    collections::dequeue,
    nm::{NmInput, StopCause},
    protocol::{CallId, NmCall, NmReply, Request, RmCall, RmReply, Undelivered},
    records::{ApplicationId, AttemptId, NodeId, Text, Timestamp},
    rm::{Record, RmInput, WriteId},
};

/// The longest chain of messages, each caused by the one before, that may pass in no time. Only a user's machine that
/// answers every reply with another call gets so far. An ApplicationMaster is the first to be blamed.
const MAX_CHAIN: u32 = 100_000;

/// Counts the ResourceManager's starts and stops. What was meant for an earlier one is dropped.
pub(super) type RmRun = u64;

#[derive(Debug)]

pub(super) enum Message {
    /// A call that has just been sent.
    Call(Box<Call>),
    /// A call to which nothing more can happen.
    Arrival(Box<Call>),
    Reply(Box<Reply>),
    StartUnmanaged(ApplicationId),
    Resubmit(ApplicationId),
    Write(RmRun, WriteId, Record),
    StartRm(RmRun),
    ResumeNode(NodeRun),
    ToRm(RmInput),
    ToNode(NodeRun, Box<NmInput>),
    ToMaster(MasterId, Box<AmInput>),
}

/// A machine that a message gives the chance to send another.
enum Addressee {
    Master(MasterId),
    Node(NodeRun),
    Rm,
}

impl Message {
    fn addressee(&self) -> Option<Addressee> {
        match self {
            Self::ToMaster(master, _) => Some(Addressee::Master(*master)),
            Self::ToNode(run, _) => Some(Addressee::Node(*run)),
            Self::ToRm(_) => Some(Addressee::Rm),
            Self::Reply(reply) => match reply.caller {
                Caller::Master(master, ..) => Some(Addressee::Master(master)),
                Caller::Node(run, ..) => Some(Addressee::Node(run)),
                _ => None,
            },
            _ => None,
        }
    }
}

/// Whose ApplicationMaster calls, and from which node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seat {
    pub(super) attempt: AttemptId,
    pub(super) node: Option<usize>,
}

/// Who has called, and so where the reply goes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Caller {
    /// The cluster's holder. Nothing befalls these calls.
    Outside,
    /// With whether the call tells anything new.
    Node(NodeRun, CallId, bool),
    Master(MasterId, CallId, Seat),
    /// A session, with the number of its call.
    Hand(u64, Seat),
    Launcher(AttemptId, RmRun),
    /// The ResourceManager, stopping an ApplicationMaster. If that fails, its next reply to the node does it.
    Stopper,
}

impl Caller {
    pub(super) fn is_master(self) -> bool {
        matches!(self, Self::Master(..) | Self::Hand(..))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Question {
    Rm(RmCall),
    Nm(NodeId, NmCall),
}

impl Question {
    pub(super) fn undelivered(&self, how: Undelivered) -> Answer {
        match self {
            Self::Rm(call) => Answer::Rm(call.undelivered(how)),
            Self::Nm(_, call) => Answer::Nm(call.undelivered(how)),
        }
    }
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "an answer is moved once, which costs less than boxing it")]
pub(crate) enum Answer {
    Rm(RmReply),
    Nm(NmReply),
}

impl Answer {
    pub(crate) fn into_rm(self) -> RmReply {
        let Self::Rm(reply) = self else { unreachable!("a call to the ResourceManager is answered in kind") };
        reply
    }

    pub(crate) fn into_nm(self) -> NmReply {
        let Self::Nm(reply) = self else { unreachable!("a call to a node is answered in kind") };
        reply
    }

    fn is_news(&self) -> bool {
        match self {
            Self::Rm(RmReply::Allocate(Ok(reply))) => brings_news(reply),
            Self::Rm(RmReply::Heartbeat(Ok(reply))) => has_orders(reply),
            Self::Rm(RmReply::Allocate(Err(_))) => true,
            _ => false,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) caller: Caller,
    pub(super) question: Question,
    pub(super) sent: Timestamp,
}

impl Call {
    /// Whether it is an event whatever the reply: it is neither an idle heartbeat nor a mere reading.
    fn is_news(&self) -> bool {
        match (&self.question, self.caller) {
            (_, Caller::Node(.., is_news)) => is_news,
            (Question::Rm(RmCall::Allocate { request, .. }), _) => tells_news(request),
            (Question::Rm(call), _) => !is_reading(call),
            (Question::Nm(..), _) => true,
        }
    }
}

/// Whether the call changes nothing that any other party could notice.
pub(super) fn is_reading(call: &RmCall) -> bool {
    matches!(
        call,
        RmCall::NewApplication { .. }
            | RmCall::Report { .. }
            | RmCall::Containers { .. }
            | RmCall::Nodes { .. }
            | RmCall::Queue { .. }
            | RmCall::Queues { .. }
            | RmCall::Applications { .. }
            | RmCall::Attempts { .. }
            | RmCall::Labels { .. }
            | RmCall::Profiles { .. }
            | RmCall::NewReservation { .. }
            | RmCall::Reservation { .. }
            | RmCall::Reservations { .. }
    )
}

#[derive(Clone, Debug)]
pub(super) struct Reply {
    pub(super) caller: Caller,
    pub(super) answer: Answer,
    /// What to record when it arrives.
    pub(super) heard: Option<Arc<Exchange>>,
    /// Whether it only says that the call or its reply did not get through.
    pub(super) is_failure: bool,
}

/// The one call from outside the machines that can be under way.
#[derive(Debug, Default)]
pub(super) struct Desk {
    number: u64,
    answer: Option<Answer>,
    is_waiting: bool,
}

impl<P: Platform> Cluster<P> {
    pub(super) fn post(&mut self, message: Message) {
        self.queue.push_back(message);
    }

    pub(super) fn post_call(&mut self, caller: Caller, question: Question) {
        self.post(Message::Call(Box::new(Call { caller, question, sent: self.now })));
    }

    /// Delivers messages until there are none.
    pub(super) fn pump(&mut self) {
        // The messages that were queued when the last link ended make up the next.
        let (mut chain, mut left_in_link) = (0, self.queue.len());
        while let Some(message) = dequeue(&mut self.queue) {
            match (chain > MAX_CHAIN).then(|| message.addressee()).flatten() {
                Some(Addressee::Master(master)) => {
                    self.kill_master(master, "the ApplicationMaster kept calling without letting time pass");
                    chain = 0;
                }
                Some(Addressee::Node(run)) if chain > 2 * MAX_CHAIN => {
                    let why = Text::from_static("its NodeManager kept calling without letting time pass");
                    self.record(EventKind::NodeStopped(self.nodes[run.index].id.clone(), StopCause::Dismissed(why)));
                    self.take_node_down(run.index);
                    chain = 0;
                }
                Some(Addressee::Rm) if chain > 2 * MAX_CHAIN => {
                    self.stop_rm(Text::from_static("it kept writing without letting time pass"));
                    chain = 0;
                }
                _ => self.deliver(message),
            }
            left_in_link -= 1;
            if left_in_link == 0 {
                (chain, left_in_link) = (chain + 1, self.queue.len());
            }
        }
        self.set_node_alarms();
    }

    fn deliver(&mut self, message: Message) {
        match message {
            Message::Call(call) => self.carry_call(call),
            Message::Arrival(call) => {
                // It may renew the liveness of a caller that has died since, which must not pass for a sign of life.
                self.activity += 1;
                self.serve(call);
            }
            Message::Reply(reply) => self.hand_over(reply),
            Message::StartUnmanaged(application) => self.start_unmanaged(application),
            Message::Resubmit(application) => self.resubmit(application),
            Message::Write(run, seq, record) => self.complete_write(run, seq, record),
            Message::StartRm(run) => self.revive_rm(run),
            Message::ResumeNode(node) => self.resume_node_manager(node),
            Message::ToRm(input) => self.tell_rm(input),
            Message::ToNode(node, input) => self.tell_node(node, *input),
            Message::ToMaster(master, input) => self.tell_master(master, *input),
        }
    }

    /// Makes a call for the cluster's holder, and carries out all that follows at once.
    pub(super) fn call_from_outside(&mut self, question: Question) -> Answer {
        self.tick();
        let answer = self.call_directly(question);
        self.pump();
        answer
    }

    /// Like [`call_from_outside`](Self::call_from_outside), but leaves the queue alone.
    pub(super) fn call_directly(&mut self, question: Question) -> Answer {
        let (_, _, reply) = self.answer(Box::new(Call { caller: Caller::Outside, question, sent: self.now }));
        reply.answer
    }

    /// Where an attempt's ApplicationMaster sits, given the node of its container.
    pub(crate) fn seat(&self, attempt: AttemptId, node: Option<&NodeId>) -> Seat {
        Seat { attempt, node: node.and_then(|node| self.nodes.get_index_of(&node.host)) }
    }

    /// Makes a session's call, and runs the cluster until the reply has come or the call has timed out.
    pub(crate) fn call_by_hand(&mut self, seat: Seat, question: Question) -> Answer {
        self.tick();
        self.desk = Desk { number: self.desk.number + 1, answer: None, is_waiting: true };
        let call = Call { caller: Caller::Hand(self.desk.number, seat), question, sent: self.now };
        let mut how = Undelivered::Unknown(SILENCE);
        if self.masters.is_frozen(seat.attempt) {
            how = Undelivered::NotSent(Text::from_static("the ApplicationMaster is frozen"));
        } else {
            self.post(Message::Call(Box::new(call.clone())));
            self.pump();
            if self.desk.is_waiting {
                // If the cluster cannot run, the call fails below, and the next run says why.
                let _ = self.drive(self.network.timeout, |cluster| !cluster.desk.is_waiting);
            }
        }
        if self.desk.is_waiting {
            self.hand_over(self.failure(&call, how));
        }
        self.desk.answer.take().expect("the call has been answered or has failed")
    }

    pub(super) fn serve(&mut self, call: Box<Call>) {
        match self.answer(call) {
            (Some(call), fate, reply) => self.carry_reply(&call, fate, reply),
            (None, _, reply) => self.post(Message::Reply(reply)),
        }
    }

    /// Has the server answer, and performs its outputs. The call comes back if something befalls the reply.
    fn answer(&mut self, call: Box<Call>) -> (Option<Box<Call>>, Fate, Box<Reply>) {
        let (caller, is_news, is_calm) = (call.caller, call.is_news(), self.is_calm());
        let server = match self.find_server(&call.question) {
            Ok(server) => server,
            Err(why) => return (None, Fate::Arrives, self.failure(&call, Undelivered::NotSent(why))),
        };
        let only_reads = matches!(&call.question, Question::Rm(request) if is_reading(request));
        if server.is_none() && !only_reads {
            self.rouse_caller(&call);
        }
        let records_calls = self.platform.records_calls();
        let copy = (records_calls || !is_calm).then(|| call.clone());
        let answer = match (call.question, server) {
            (Question::Nm(_, request), Some(index)) => Answer::Nm(self.ask_node(index, request)),
            (Question::Rm(request), _) => Answer::Rm(self.ask_rm(request)),
            (Question::Nm(..), None) => unreachable!("a call to a node has a node for its server"),
        };
        let fate = copy.as_ref().filter(|_| !is_calm).map_or(Fate::Arrives, |call| self.fate(call, Some(&answer)));
        let is_event = match fate {
            Fate::Arrives => records_calls && (is_news || answer.is_news()),
            // A node repeats such a call for as long as the cut lasts.
            Fate::Cut => records_calls && !matches!(caller, Caller::Node(..)),
            Fate::Intercepted(_) => true,
        };
        let troubled = if fate == Fate::Arrives { None } else { copy.clone() };
        let exchange = copy.filter(|_| is_event).map(|call| self.exchange(*call, answer.clone()));
        if let Some(exchange) = &exchange {
            if records_calls {
                self.note(EventKind::Served(Arc::clone(exchange)));
            }
            if let Fate::Intercepted(action) = fate {
                self.record(EventKind::Intercepted(action, Leg::Reply, Arc::clone(exchange)));
            }
        }
        match server {
            Some(index) => self.serve_node(index),
            None if only_reads => {}
            None => self.serve_rm(),
        }
        let heard = exchange.filter(|_| records_calls && caller.is_master());
        (troubled, fate, Box::new(Reply { caller, answer, heard, is_failure: false }))
    }

    /// Rouses whoever could be parked and yet be spoken for by this call to the ResourceManager.
    fn rouse_caller(&mut self, call: &Call) {
        use RmCall::{Allocate, Finish, Heartbeat, Register, RegisterNode, UnregisterNode};
        let Question::Rm(request) = &call.question else { return };
        match (call.caller, request) {
            (Caller::Node(run, ..), _) => self.rouse_node(run.index),
            (_, RegisterNode { .. } | Heartbeat { .. } | UnregisterNode { .. }) => self.rouse_all(),
            (Caller::Master(id, ..), _) => self.rouse_masters(Some(id.application)),
            (_, Register { .. } | Allocate { .. } | Finish { .. }) => self.rouse_masters(None),
            _ => {}
        }
    }

    /// The node that is called, or `None` for the ResourceManager; or else why the call cannot be sent.
    fn find_server(&self, question: &Question) -> Result<Option<usize>, Text> {
        let Question::Nm(id, _) = question else { return self.rm.machine.as_ref().map(|_| None).map_err(Text::clone) };
        match self.nodes.get_full(&id.host).filter(|(_, _, node)| node.id == *id) {
            Some((index, _, node)) if node.is_serving() => Ok(Some(index)),
            Some(_) => Err(format!("{id} is down").into()),
            None => Err(format!("the cluster has no node {id}").into()),
        }
    }

    pub(super) fn exchange(&self, call: Call, answer: Answer) -> Arc<Exchange> {
        let caller = match call.caller {
            Caller::Outside => Party::Client,
            Caller::Node(run, ..) => Party::Node(self.nodes[run.index].id.clone()),
            Caller::Master(_, _, seat) | Caller::Hand(_, seat) => Party::Master(seat.attempt),
            Caller::Launcher(..) | Caller::Stopper => Party::Rm,
        };
        let (server, body) = match call.question {
            Question::Nm(node, request) => (Party::Node(node), Body::Nm(request, answer.into_nm())),
            Question::Rm(mut request) => {
                if let RmCall::Allocate { request, .. } = &mut request
                    && request.progress.is_nan()
                {
                    request.progress = 0.0;
                }
                (Party::Rm, Body::Rm(request, answer.into_rm()))
            }
        };
        Arc::new(Exchange { caller, server, sent: self.since_start(call.sent), body })
    }

    /// Gives a reply to its caller, if that is still there.
    fn hand_over(&mut self, reply: Box<Reply>) {
        match reply.caller {
            Caller::Outside | Caller::Stopper => {}
            Caller::Node(node, call, _) => {
                self.tell_node(node, NmInput::RmReply { call, reply: reply.answer.into_rm() })
            }
            Caller::Master(id, call, _) => match self.masters.running.get_mut(&id).map(|master| &mut master.frozen) {
                None => {}
                Some(Some(waiting)) => waiting.push(Message::Reply(reply)),
                Some(None) => {
                    reply.heard.into_iter().for_each(|exchange| self.note(EventKind::Heard(exchange)));
                    let input = match reply.answer {
                        Answer::Rm(reply) => AmInput::RmReply { call, reply },
                        Answer::Nm(reply) => AmInput::NmReply { call, reply },
                    };
                    self.tell_master(id, input);
                }
            },
            Caller::Hand(number, _) if number == self.desk.number && self.desk.is_waiting => {
                reply.heard.into_iter().for_each(|exchange| self.note(EventKind::Heard(exchange)));
                (self.desk.answer, self.desk.is_waiting) = (Some(reply.answer), false);
            }
            Caller::Launcher(attempt, run) if run == self.rm.run => {
                self.tell_rm(match launch_failure(reply.answer.into_nm()) {
                    None => RmInput::MasterLaunched(attempt),
                    Some(diagnostics) => RmInput::MasterLaunchFailed { attempt, diagnostics },
                });
            }
            Caller::Hand(..) | Caller::Launcher(..) => {}
        }
    }
}

fn launch_failure(reply: NmReply) -> Option<Text> {
    match reply {
        NmReply::Start(Ok(batch)) => batch.failed.first().map(|(_, error)| error.to_string().into()),
        NmReply::Start(Err(error)) => Some(error.to_string().into()),
        _ => Some(Text::from_static("the node answered another call")),
    }
}
