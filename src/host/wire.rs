//! The one queue through which the machines reach each other.

use super::{Cluster, NodeRun, Platform, masters::MasterId};
use crate::{
    am::AmInput,
    nm::NmInput,
    protocol::{CallId, NmCall, NmReply, RmCall},
    records::{ApplicationId, AttemptId, NodeId, Text},
    rm::RmInput,
};

/// The longest chain of messages, each caused by the one before, that may pass in no time. Only an ApplicationMaster
/// that answers every reply with another call gets so far.
const MAX_CHAIN: u32 = 100_000;

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a message is moved once, which costs less than boxing it")]
pub(super) enum Message {
    NodeCallsRm(NodeRun, CallId, RmCall),
    MasterCallsRm(MasterId, CallId, RmCall),
    MasterCallsNode(MasterId, CallId, NodeId, NmCall),
    LaunchMaster(AttemptId, NodeId, NmCall),
    StopMaster(NodeId, NmCall),
    StartUnmanaged(ApplicationId),
    ToRm(RmInput),
    ToNode(NodeRun, NmInput),
    ToMaster(MasterId, AmInput),
}

impl<P: Platform> Cluster<P> {
    pub(super) fn post(&mut self, message: Message) {
        self.queue.push_back(message);
    }

    /// Delivers messages until there are none.
    pub(super) fn pump(&mut self) {
        // The messages that were queued when the last link ended make up the next.
        let (mut chain, mut left_in_link) = (0, self.queue.len());
        while let Some(message) = self.queue.pop_front() {
            match message {
                Message::ToMaster(master, _) if chain > MAX_CHAIN => {
                    self.kill_master(master, "the ApplicationMaster kept calling without letting time pass");
                    chain = 0;
                }
                message => self.deliver(message),
            }
            left_in_link -= 1;
            if left_in_link == 0 {
                (chain, left_in_link) = (chain + 1, self.queue.len());
            }
        }
    }

    fn deliver(&mut self, message: Message) {
        match message {
            Message::NodeCallsRm(node, call, request) => {
                let reply = self.call_rm(request);
                self.post(Message::ToNode(node, NmInput::RmReply { call, reply }));
            }
            Message::MasterCallsRm(master, call, request) => {
                let reply = self.call_rm(request);
                self.post(Message::ToMaster(master, AmInput::RmReply { call, reply }));
            }
            Message::MasterCallsNode(master, call, node, request) => {
                let reply = self.call_node(&node, request);
                self.post(Message::ToMaster(master, AmInput::NmReply { call, reply }));
            }
            Message::LaunchMaster(attempt, node, request) => {
                let outcome = match launch_failure(self.call_node(&node, request)) {
                    None => RmInput::MasterLaunched(attempt),
                    Some(diagnostics) => RmInput::MasterLaunchFailed { attempt, diagnostics },
                };
                self.post(Message::ToRm(outcome));
            }
            // If this fails, the node is down, or the ResourceManager's next reply to it stops the container.
            Message::StopMaster(node, request) => drop(self.call_node(&node, request)),
            Message::StartUnmanaged(application) => self.start_unmanaged(application),
            Message::ToRm(input) => self.tell_rm(input),
            Message::ToNode(node, input) => self.tell_node(node, input),
            Message::ToMaster(master, input) => self.tell_master(master, input),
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
