//! Choosing a message by its meaning, and what can be done to it.

use std::{fmt, time::Duration};

use super::{
    exchange::has_orders,
    wire::{Answer, Question},
};
use crate::{
    protocol::{NmCall, RmCall, RmReply},
    records::{ApplicationId, Text},
};

/// One half of an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Leg {
    /// The call, on its way to the server.
    Call,
    /// The reply, on its way back. The server has acted.
    Reply,
}

/// What a message is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Topic {
    /// An ApplicationMaster's (AM's) registration.
    Register(Leg),
    /// Any allocate, even one with nothing in it.
    Allocate(Leg),
    /// An allocate whose call has asks.
    Asks(Leg),
    /// An allocate whose call releases a container.
    Releases(Leg),
    /// An allocate reply with a new container.
    Grants,
    /// An allocate reply with a container's end.
    Completions,
    /// An AM's unregistration.
    Finish(Leg),
    /// An AM's start of containers on a node.
    Start(Leg),
    /// An AM's stop of containers.
    Stop(Leg),
    /// An AM's question about containers.
    Statuses(Leg),
    /// The ResourceManager's start of an AM's container.
    LaunchMaster(Leg),
    /// A node's registration.
    NodeRegister(Leg),
    /// Any heartbeat of a node, even one with nothing new.
    NodeHeartbeat(Leg),
    /// A heartbeat's reply that tells its node to do something.
    NodeOrders,
}

impl Topic {
    /// Which half of an exchange it is.
    pub const fn leg(self) -> Leg {
        match self {
            Self::Register(leg)
            | Self::Allocate(leg)
            | Self::Asks(leg)
            | Self::Releases(leg)
            | Self::Finish(leg)
            | Self::Start(leg)
            | Self::Stop(leg)
            | Self::Statuses(leg)
            | Self::LaunchMaster(leg)
            | Self::NodeRegister(leg)
            | Self::NodeHeartbeat(leg) => leg,
            Self::Grants | Self::Completions | Self::NodeOrders => Leg::Reply,
        }
    }

    pub(super) const fn is_between_node_and_rm(self) -> bool {
        matches!(self, Self::NodeRegister(_) | Self::NodeHeartbeat(_) | Self::NodeOrders)
    }

    fn covers(self, message: &Passing<'_>) -> bool {
        let allocated = || match message.answer {
            Some(Answer::Rm(RmReply::Allocate(Ok(reply)))) => Some(reply),
            _ => None,
        };
        match (self, message.question) {
            (Self::Register(_), Question::Rm(RmCall::Register { .. }))
            | (Self::Allocate(_), Question::Rm(RmCall::Allocate { .. }))
            | (Self::Finish(_), Question::Rm(RmCall::Finish { .. }))
            | (Self::NodeRegister(_), Question::Rm(RmCall::RegisterNode { .. }))
            | (Self::NodeHeartbeat(_), Question::Rm(RmCall::Heartbeat { .. })) => true,
            (Self::Asks(_), Question::Rm(RmCall::Allocate { request, .. })) => {
                !(request.asks.is_empty() && request.scheduling_requests.is_empty())
            }
            (Self::Releases(_), Question::Rm(RmCall::Allocate { request, .. })) => !request.release.is_empty(),
            (Self::Grants, _) => allocated().is_some_and(|reply| !reply.allocated.is_empty()),
            (Self::Completions, _) => allocated().is_some_and(|reply| !reply.completed.is_empty()),
            (Self::Start(_), Question::Nm(_, NmCall::Start { .. }))
            | (Self::Stop(_), Question::Nm(_, NmCall::Stop { .. }))
            | (Self::Statuses(_), Question::Nm(_, NmCall::Statuses { .. })) => !message.is_from_rm,
            (Self::LaunchMaster(_), Question::Nm(_, NmCall::Start { .. })) => message.is_from_rm,
            (Self::NodeOrders, _) => {
                matches!(message.answer, Some(Answer::Rm(RmReply::Heartbeat(Ok(reply)))) if has_orders(reply))
            }
            _ => false,
        }
    }
}

/// Chooses one message of those to come. A [`Topic`] converts into the next message on it.
///
/// ```
/// use worsted::host::{Leg, Select, Topic};
///
/// let third_start = Select::from(Topic::Start(Leg::Call)).host("n2").skip(2);
/// assert_eq!(third_start.to_string(), "the next start call at n2, after 2");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Select {
    /// What it is about.
    pub topic: Topic,
    /// The application whose ApplicationMaster calls, or is launched. Calls of nodes have none.
    pub application: Option<ApplicationId>,
    /// The node that calls or is called. For a call from an ApplicationMaster to the ResourceManager, the node that it
    /// runs on.
    pub host: Option<Text>,
    /// How many such messages pass first.
    pub skip: u32,
}

impl Select {
    /// Narrows it to one application.
    #[must_use]
    pub fn application(self, application: impl Into<ApplicationId>) -> Self {
        Self { application: Some(application.into()), ..self }
    }

    /// Narrows it to one node.
    #[must_use]
    pub fn host(self, host: impl Into<Text>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// Lets so many pass first.
    #[must_use]
    pub fn skip(self, skip: u32) -> Self {
        Self { skip, ..self }
    }

    pub(super) fn covers(&self, message: &Passing<'_>) -> bool {
        self.topic.leg() == message.leg()
            && self.concerns(message.application, message.host)
            && self.topic.covers(message)
    }

    pub(super) fn concerns(&self, application: Option<ApplicationId>, host: Option<&Text>) -> bool {
        self.application.is_none_or(|own| application == Some(own))
            && self.host.as_ref().is_none_or(|own| host == Some(own))
    }
}

impl From<Topic> for Select {
    fn from(topic: Topic) -> Self {
        Self { topic, application: None, host: None, skip: 0 }
    }
}

/// What is done to a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// It never arrives. After the [RPC timeout](super::Builder::rpc_timeout), the caller hears that the call's outcome
    /// is unknown.
    Drop,
    /// It arrives at the next [`Fault::Release`](super::Fault::Release). The caller hears nothing meanwhile.
    Hold,
    /// It arrives so much later. The caller hears nothing meanwhile.
    Delay(Duration),
    /// It arrives twice. Both copies of a call are answered.
    Duplicate,
}

/// A message on its way.
pub(super) struct Passing<'a> {
    pub(super) question: &'a Question,
    /// `None` while the call is on its way to the server.
    pub(super) answer: Option<&'a Answer>,
    pub(super) is_from_rm: bool,
    pub(super) application: Option<ApplicationId>,
    pub(super) host: Option<&'a Text>,
}

impl Passing<'_> {
    fn leg(&self) -> Leg {
        if self.answer.is_some() { Leg::Reply } else { Leg::Call }
    }
}

impl fmt::Display for Leg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Call => "call",
            Self::Reply => "reply",
        })
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, detail) = match self {
            Self::Register(_) => ("register", ""),
            Self::Allocate(_) => ("allocate", ""),
            Self::Asks(Leg::Call) => ("allocate", " that asks"),
            Self::Asks(Leg::Reply) => ("allocate", " to an ask"),
            Self::Releases(Leg::Call) => ("allocate", " that releases"),
            Self::Releases(Leg::Reply) => ("allocate", " to a release"),
            Self::Grants => ("allocate", " that grants"),
            Self::Completions => ("allocate", " that tells of an end"),
            Self::Finish(_) => ("finish", ""),
            Self::Start(_) => ("start", ""),
            Self::Stop(_) => ("stop", ""),
            Self::Statuses(_) => ("statuses", ""),
            Self::LaunchMaster(_) => ("AM launch", ""),
            Self::NodeRegister(_) => ("node registration", ""),
            Self::NodeHeartbeat(_) => ("node heartbeat", ""),
            Self::NodeOrders => ("node heartbeat", " with orders"),
        };
        write!(f, "{name} {}{detail}", self.leg())
    }
}

impl fmt::Display for Select {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the next {}", self.topic)?;
        self.application.iter().try_for_each(|application| write!(f, " for {application}"))?;
        self.host.iter().try_for_each(|host| write!(f, " at {host}"))?;
        if self.skip > 0 { write!(f, ", after {}", self.skip) } else { Ok(()) }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Drop => f.write_str("drop"),
            Self::Hold => f.write_str("hold"),
            Self::Delay(delay) => write!(f, "delay by {delay:?}"),
            Self::Duplicate => f.write_str("duplicate"),
        }
    }
}
