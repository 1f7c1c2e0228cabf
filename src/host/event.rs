//! The record of what has happened on a cluster.

use std::{collections::VecDeque, fmt, sync::Arc, time::Duration};

use super::{Action, Exchange, Fault, Leg};
use crate::{
    nm::StopCause,
    records::{ApplicationId, AttemptId, ContainerId, ExitStatus, NodeId, Text, Transition},
};

/// Something that happened on a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// When, counted from the cluster's start.
    pub elapsed: Duration,
    /// What.
    pub kind: EventKind,
}

/// What an [`Event`] records.
///
/// Calls that only read, and heartbeats of nodes and ApplicationMasters (AMs) with nothing new in either direction, are
/// not recorded. An AM's is, though, if it fails or a fault touches it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// An application, attempt, container or node changed state.
    Moved(Transition),
    /// A container's process was started on a node.
    ProcessStarted(ContainerId, NodeId),
    /// A container's process ended.
    ProcessEnded(ContainerId, ExitStatus),
    /// An attempt's ApplicationMaster was started.
    MasterStarted(AttemptId),
    /// An attempt's ApplicationMaster ended.
    MasterEnded(AttemptId, ExitStatus),
    /// A node stopped of its own accord, or when told to.
    NodeStopped(NodeId, StopCause),
    /// A fault was injected.
    Fault(Fault),
    /// An armed fail-over or launch failure struck.
    Fired(Fault),
    /// The ResourceManager stopped, for this reason.
    RmStopped(Text),
    /// Another ResourceManager started.
    RmStarted,
    /// A message from outside was handed to the application's AM.
    Message(ApplicationId),
    /// A server answered a call. The changes that the call caused come next.
    Served(Arc<Exchange>),
    /// An AM got the reply to its call, or was told that the call had failed.
    Heard(Arc<Exchange>),
    /// An armed interception struck. If that was of the call, the reply in the exchange is only a placeholder.
    Intercepted(Action, Leg, Arc<Exchange>),
    /// An AM's call, or the reply to it, was lost to a cut. A lost call's reply is the failure that the AM will hear
    /// of.
    Lost(Leg, Arc<Exchange>),
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>5}.{:03}s  {}", self.elapsed.as_secs(), self.elapsed.subsec_millis(), self.kind)
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Moved(transition) => transition.fmt(f),
            Self::ProcessStarted(container, node) => write!(f, "{container}: its process started on {node}"),
            Self::ProcessEnded(container, status) => write!(f, "{container}: its process ended with {status}"),
            Self::MasterStarted(attempt) => write!(f, "{attempt}: its ApplicationMaster started"),
            Self::MasterEnded(attempt, status) => write!(f, "{attempt}: its ApplicationMaster ended with {status}"),
            Self::NodeStopped(node, cause) => write!(f, "{node} stopped: {}", describe(cause)),
            Self::Fault(fault) => write!(f, "fault: {fault}"),
            Self::Fired(fault) => write!(f, "fault struck: {fault}"),
            Self::RmStopped(why) => write!(f, "the ResourceManager stopped: {why}"),
            Self::RmStarted => f.write_str("a new ResourceManager started"),
            Self::Message(application) => write!(f, "{application}: its ApplicationMaster got a message"),
            Self::Served(exchange) => exchange.fmt(f),
            Self::Heard(it) => write!(f, "{} <- {}: {} => {}", it.caller, it.server, it.name(), it.reply()),
            Self::Intercepted(action, leg, exchange) => {
                write!(f, "fault struck: {action} ")?;
                show_leg(f, *leg, exchange)
            }
            Self::Lost(leg, exchange) => {
                f.write_str("a cut lost ")?;
                show_leg(f, *leg, exchange)
            }
        }
    }
}

fn show_leg(f: &mut fmt::Formatter<'_>, leg: Leg, it: &Exchange) -> fmt::Result {
    match leg {
        Leg::Call => write!(f, "the call {} -> {}: {}", it.caller, it.server, it.call()),
        Leg::Reply => write!(f, "the reply {} <- {}: {} => {}", it.caller, it.server, it.name(), it.reply()),
    }
}

pub(super) fn describe(cause: &StopCause) -> &dyn fmt::Display {
    match cause {
        StopCause::Requested => &"it was asked to",
        StopCause::Refused(refusal) => refusal,
        StopCause::Dismissed(why) => why,
    }
}

/// The latest events, up to a limit.
#[derive(Debug)]
pub(super) struct Log {
    pub(super) events: VecDeque<Event>,
    limit: usize,
}

impl Log {
    pub(super) fn new(limit: usize) -> Self {
        Self { events: VecDeque::with_capacity(limit.min(512)), limit }
    }

    pub(super) fn push(&mut self, event: Event) {
        if self.events.len() == self.limit && self.events.pop_front().is_none() {
            return;
        }
        self.events.push_back(event);
    }
}
