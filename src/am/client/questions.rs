//! What an ApplicationMaster can ask about the cluster. Each answer goes to a closure, as a timer's firing does.

use std::collections::BTreeMap;

use super::errands::NO_ANSWER;
use crate::{
    am::{AmInput, ApplicationMaster, Claim, ClaimRequest, Context, Effect, Location},
    collections::Map,
    protocol::{CallError, CallId, NmCall, RmCall, RmReply},
    records::{Container, ContainerId, NodeId, NodeReport, Text},
};

#[derive(Clone)]
pub(super) enum Question {
    Rm(Box<RmCall>),
    /// It is not repeated, since it would take effect twice.
    Nm(NodeId, Box<NmCall>),
    Locate(Text),
    Source(Text),
    Claim(ContainerId, Text, ClaimRequest),
    Claims,
}

impl Question {
    pub(super) fn effect(&self, call: CallId) -> Effect {
        match self.clone() {
            Self::Rm(request) => Effect::CallRm { call, request: *request },
            Self::Nm(node, request) => Effect::CallNm { call, node, request: *request },
            Self::Locate(host) => Effect::Resolve { call, host },
            Self::Source(source) => Effect::FindSource { call, source },
            Self::Claim(container, host, wanted) => Effect::Claim { call, container, host, wanted },
            Self::Claims => Effect::ListClaims { call },
        }
    }
}

/// It is given `None` if no answer came.
type Listener<A> = Box<dyn FnOnce(&mut A, &mut Context<A>, Option<AmInput>) + Send>;

pub(in crate::am) struct Listeners<A: ApplicationMaster>(Map<CallId, Listener<A>>);

impl<A: ApplicationMaster> Listeners<A> {
    pub(in crate::am) fn new() -> Self {
        Self(Map::default())
    }

    pub(super) fn awaits(&self, call: CallId) -> bool {
        self.0.contains_key(&call)
    }
}

/// Questions. Each calls `then` once, unless the ApplicationMaster finishes first. An error says why there is no answer,
/// which may be that none came within the client's [patience](crate::am::ClientConfig::patience).
impl<A: ApplicationMaster> Context<A> {
    /// Looks up a host's address and rack.
    pub fn locate(
        &mut self,
        host: impl Into<Text>,
        then: impl FnOnce(&mut A, &mut Self, Result<Location, Text>) + Send + 'static,
    ) {
        self.inquire(Question::Locate(host.into()), then, |answer| match answer {
            AmInput::Resolved { result, .. } => Some(result),
            _ => None,
        });
    }

    /// Asks whether there is anything at the [source](crate::records::LocalResource::source) of a local resource.
    pub fn find_source(
        &mut self,
        source: impl Into<Text>,
        then: impl FnOnce(&mut A, &mut Self, Result<bool, Text>) + Send + 'static,
    ) {
        self.inquire(Question::Source(source.into()), then, |answer| match answer {
            AmInput::SourceFound { result, .. } => Some(result),
            _ => None,
        });
    }

    /// Asks the ResourceManager for every node, usable or not.
    pub fn list_nodes(&mut self, then: impl FnOnce(&mut A, &mut Self, Result<Vec<NodeReport>, Text>) + Send + 'static) {
        let call = RmCall::Nodes { user: self.startup.user.clone() };
        self.inquire(Question::Rm(Box::new(call)), then, |answer| match answer {
            AmInput::RmReply { reply: RmReply::Nodes(nodes), .. } => Some(nodes.map_err(|why| why.to_string().into())),
            _ => None,
        });
    }

    /// Asks the ResourceManager for this attempt's live containers. They include the ApplicationMaster's own, and
    /// grants that it has not heard of yet.
    pub fn list_containers(
        &mut self,
        then: impl FnOnce(&mut A, &mut Self, Result<Vec<ContainerId>, Text>) + Send + 'static,
    ) {
        let call = RmCall::Containers { user: self.startup.user.clone(), attempt: self.attempt() };
        self.inquire(Question::Rm(Box::new(call)), then, |answer| match answer {
            AmInput::RmReply { reply: RmReply::Containers(Err(CallError::Undelivered(_))), .. } => None,
            AmInput::RmReply { reply: RmReply::Containers(live), .. } => {
                Some(live.map(|live| live.iter().map(|it| it.id).collect()).map_err(|why| why.to_string().into()))
            }
            _ => None,
        });
    }

    /// Claims GPUs and ports that no other live container has claimed, in any application. The answer is `None` if they
    /// are not all to be had. A container has one claim, which ends when it does.
    pub fn claim(
        &mut self,
        container: &Container,
        wanted: ClaimRequest,
        then: impl FnOnce(&mut A, &mut Self, Result<Option<Claim>, Text>) + Send + 'static,
    ) {
        self.inquire(Question::Claim(container.id, container.node.host.clone(), wanted), then, |answer| match answer {
            AmInput::Claimed { result, .. } => Some(result),
            _ => None,
        });
    }

    /// Asks what has been [claimed](Self::claim) on each host. Those with nothing claimed may be left out.
    pub fn list_claims(
        &mut self,
        then: impl FnOnce(&mut A, &mut Self, Result<BTreeMap<Text, Claim>, Text>) + Send + 'static,
    ) {
        self.inquire(Question::Claims, then, |answer| match answer {
            AmInput::ClaimsListed { result, .. } => Some(result),
            _ => None,
        });
    }

    fn inquire<T: 'static>(
        &mut self,
        question: Question,
        then: impl FnOnce(&mut A, &mut Self, Result<T, Text>) + Send + 'static,
        read: fn(AmInput) -> Option<Result<T, Text>>,
    ) {
        self.listen(question, move |am, cx, answer| then(am, cx, answer.and_then(read).unwrap_or(Err(NO_ANSWER))));
    }

    pub(super) fn listen(
        &mut self,
        question: Question,
        listener: impl FnOnce(&mut A, &mut Self, Option<AmInput>) + Send + 'static,
    ) {
        if self.is_running() {
            let call = self.begin_question(question);
            self.listeners.0.insert(call, Box::new(listener));
        }
    }

    pub(super) fn question_settled(&mut self, am: &mut A, call: CallId, answer: Option<AmInput>) {
        if let Some(listener) = self.listeners.0.swap_remove(&call) {
            self.call(am, |am, cx| listener(am, cx, answer));
        }
    }
}
