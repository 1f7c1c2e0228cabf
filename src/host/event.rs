//! The record of what has happened on a cluster.

use std::{collections::VecDeque, fmt, time::Duration};

use super::Fault;
use crate::{
    nm::StopCause,
    records::{AttemptId, ContainerId, ExitStatus, NodeId, Transition},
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
        }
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
        Self { events: VecDeque::with_capacity(limit.min(128)), limit }
    }

    pub(super) fn push(&mut self, event: Event) {
        if self.events.len() == self.limit && self.events.pop_front().is_none() {
            return;
        }
        self.events.push_back(event);
    }
}
