//! A call and its reply, as the event log holds them.

use std::{fmt, time::Duration};

use crate::{
    protocol::{
        AllocateRequest, AllocateResponse, Batch, CallError, CallResult, NmCall, NmReply, NodeAction, NodeHealth,
        NodeHeartbeat, NodeHeartbeatResponse, Reinitialization, RmCall, RmReply, Undelivered,
    },
    records::{
        AttemptId, Container, ContainerState, ContainerStatus, ExecutionType, NodeId, ResourceRequest,
        SchedulingRequest,
    },
};

/// How many entries of one list a line shows.
const SHOWN: usize = 4;

/// Who makes or serves a call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Party {
    /// Whoever holds the cluster, and calls through it.
    Client,
    /// The ResourceManager.
    Rm,
    /// A NodeManager.
    Node(NodeId),
    /// An attempt's ApplicationMaster, be it a machine or a session.
    Master(AttemptId),
}

/// A call and its reply. `Display` gives one line, and neither that nor `Debug` shows a token, key or environment.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Exchange {
    /// Who called.
    pub caller: Party,
    /// Who was called.
    pub server: Party,
    /// When the call was sent, counted from the cluster's start.
    pub sent: Duration,
    /// What was said.
    pub body: Body,
}

/// The one float in a call is an allocate's progress, and the cluster records a NaN there as 0, as the RM reads it.
impl Eq for Exchange {}

/// What passed in an [`Exchange`].
#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "an exchange is made once, and then shared")]
pub enum Body {
    /// A call to the ResourceManager, and its reply.
    Rm(RmCall, RmReply),
    /// A call to a NodeManager, and its reply.
    Nm(NmCall, NmReply),
}

impl Exchange {
    /// A call on another host, as an event for a [`Checker`](crate::sim::Checker) of your own.
    pub const fn new(caller: Party, server: Party, sent: Duration, body: Body) -> Self {
        Self { caller, server, sent, body }
    }

    /// The call's short name, such as `allocate`.
    pub fn name(&self) -> &'static str {
        match &self.body {
            Body::Rm(call, _) => match call {
                RmCall::NewApplication { .. } => "new application",
                RmCall::Submit { .. } => "submit",
                RmCall::Report { .. } => "report",
                RmCall::Kill { .. } => "kill",
                RmCall::FailAttempt { .. } => "fail attempt",
                RmCall::Move { .. } => "move",
                RmCall::UpdatePriority { .. } => "set priority",
                RmCall::Containers { .. } => "containers",
                RmCall::Signal { .. } => "signal",
                RmCall::Nodes { .. } => "nodes",
                RmCall::Queue { .. } => "queue",
                RmCall::Queues { .. } => "queues",
                RmCall::Applications { .. } => "applications",
                RmCall::Attempts { .. } => "attempts",
                RmCall::UpdateExpiry { .. } => "set lifetime",
                RmCall::Labels { .. } => "labels",
                RmCall::Profiles { .. } => "profiles",
                RmCall::NewReservation { .. } => "new reservation",
                RmCall::SubmitReservation { .. } => "reserve",
                RmCall::UpdateReservation { .. } => "update reservation",
                RmCall::DeleteReservation { .. } => "delete reservation",
                RmCall::Reservation { .. } => "reservation",
                RmCall::Reservations { .. } => "reservations",
                RmCall::Register { .. } | RmCall::RegisterNode { .. } => "register",
                RmCall::Allocate { .. } => "allocate",
                RmCall::Finish { .. } => "finish",
                RmCall::Heartbeat { .. } => "heartbeat",
                RmCall::UnregisterNode { .. } => "unregister",
            },
            Body::Nm(NmCall::Start { .. }, _) => "start",
            Body::Nm(NmCall::Stop { .. }, _) => "stop",
            Body::Nm(NmCall::Statuses { .. }, _) => "statuses",
            Body::Nm(NmCall::Update { .. }, _) => "update",
            Body::Nm(NmCall::Signal { .. }, _) => "signal",
            Body::Nm(NmCall::Reinitialize { how, .. }, _) => match how {
                Reinitialization::Upgrade(_) => "upgrade",
                Reinitialization::Replace(_) => "replace",
                Reinitialization::Restart => "restart",
                Reinitialization::Rollback => "roll back",
                Reinitialization::Commit => "commit",
            },
        }
    }

    /// The call in a few words: its name and what it asks.
    pub fn call(&self) -> impl fmt::Display {
        Shown(|f: &mut fmt::Formatter<'_>| {
            f.write_str(self.name())?;
            let mut line = Line { f, separator: " " };
            match &self.body {
                Body::Rm(call, _) => line.rm_call(call),
                Body::Nm(NmCall::Start { requests, .. }, _) => {
                    line.part(format_args!("{} container(s)", requests.len()))
                }
                Body::Nm(NmCall::Stop { containers, .. } | NmCall::Statuses { containers, .. }, _) => {
                    line.list("", containers.iter())
                }
                Body::Nm(NmCall::Update { updates, .. }, _) => {
                    line.part(format_args!("{} container(s)", updates.len()))
                }
                Body::Nm(NmCall::Signal { containers, command, .. }, _) => {
                    line.list(&format!("{command:?} to "), containers.iter())
                }
                Body::Nm(NmCall::Reinitialize { container, .. }, _) => line.part(container),
            }
        })
    }

    /// The reply in a few words.
    pub fn reply(&self) -> impl fmt::Display {
        Shown(|f: &mut fmt::Formatter<'_>| {
            let mut line = Line { f, separator: "" };
            match &self.body {
                Body::Rm(_, reply) => line.rm_reply(reply)?,
                Body::Nm(_, NmReply::Start(result)) => line.outcome(result, |line, it| line.batch("started ", it))?,
                Body::Nm(_, NmReply::Stop(result)) => line.outcome(result, |line, it| line.batch("stopping ", it))?,
                Body::Nm(_, NmReply::Update(result)) => line.outcome(result, |line, it| line.batch("updated ", it))?,
                Body::Nm(_, NmReply::Signal(result)) => {
                    line.outcome(result, |line, it| line.batch("signalled ", it))?
                }
                Body::Nm(_, NmReply::Reinitialize(result)) => line.outcome(result, |line, outcome| {
                    outcome.as_ref().err().map_or(Ok(()), |why| line.part(format_args!("refused: {why}")))
                })?,
                Body::Nm(_, NmReply::Statuses(result)) => line.outcome(result, |line, batch| {
                    line.list("", batch.succeeded.iter().map(status))?;
                    line.refusals(&batch.failed)
                })?,
            }
            if line.separator.is_empty() { line.part("ok") } else { Ok(()) }
        })
    }
}

impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {}: {} => {}", self.caller, self.server, self.call(), self.reply())
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Client => f.write_str("client"),
            Self::Rm => f.write_str("RM"),
            Self::Node(node) => node.fmt(f),
            Self::Master(attempt) => attempt.fmt(f),
        }
    }
}

/// Whether an allocate call says more than that its ApplicationMaster is alive.
pub(super) fn tells_news(request: &AllocateRequest) -> bool {
    !request.is_empty() || request.tracking_url.is_some()
}

/// Whether its reply has more than the headroom and the number of nodes.
pub(super) fn brings_news(reply: &AllocateResponse) -> bool {
    !(reply.allocated.is_empty()
        && reply.completed.is_empty()
        && reply.inherited.is_empty()
        && reply.updated_nodes.is_empty()
        && reply.preemption_warnings.is_empty()
        && reply.answers.is_none()
        && reply.master_token.is_none())
}

/// Whether a heartbeat's reply tells its node to do anything.
pub(super) fn has_orders(reply: &NodeHeartbeatResponse) -> bool {
    reply.action != NodeAction::Normal
        || reply.orders.as_ref().is_some_and(|orders| !(orders.update.is_empty() && orders.signal.is_empty()))
        || !(reply.stop.is_empty() && reply.forget.is_empty() && reply.clean_up.is_empty() && reply.keys.is_none())
}

struct Shown<F>(F);

impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> fmt::Display for Shown<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0(f)
    }
}

fn status(status: &ContainerStatus) -> impl fmt::Display {
    Shown(|f: &mut fmt::Formatter<'_>| match status.state {
        ContainerState::Running => write!(f, "{} running", status.id),
        ContainerState::Complete => write!(f, "{} with {}", status.id, status.exit_status),
    })
}

fn placed(container: &Container) -> impl fmt::Display {
    Shown(|f: &mut fmt::Formatter<'_>| write!(f, "{} on {}", container.id, container.node.host))
}

fn ask(ask: &ResourceRequest) -> impl fmt::Display {
    Shown(move |f: &mut fmt::Formatter<'_>| {
        let ResourceRequest { count, resource, place, priority, request_id, .. } = ask;
        let (place, strict) = (place.to_string(), if ask.relax_locality { "" } else { ", strict" });
        let spare = if ask.execution_type == ExecutionType::Guaranteed { "" } else { ", opportunistic" };
        let place = place.escape_debug();
        write!(f, "{count} of {resource:?} at {place} (priority {priority}, id {request_id}{strict}{spare})")
    })
}

fn scheduling(request: &SchedulingRequest) -> impl fmt::Display {
    Shown(move |f: &mut fmt::Formatter<'_>| {
        let SchedulingRequest { count, resource, priority, request_id, tags, constraint } = request;
        write!(f, "{count} of {resource:?} tagged {tags:?} (priority {priority}, id {request_id})")?;
        // One that is too large is not walked.
        let constraint = constraint.as_ref().filter(|constraint| constraint.check().is_ok());
        constraint.map_or(Ok(()), |constraint| write!(f, " where {}", constraint.to_string().escape_debug()))
    })
}

/// Writes the parts of a line, with `;` between them.
struct Line<'a, 'f> {
    f: &'a mut fmt::Formatter<'f>,
    separator: &'static str,
}

impl Line<'_, '_> {
    fn part(&mut self, part: impl fmt::Display) -> fmt::Result {
        write!(self.f, "{}{part}", std::mem::replace(&mut self.separator, "; "))
    }

    fn list(&mut self, label: &str, mut items: impl Iterator<Item = impl fmt::Display>) -> fmt::Result {
        let Some(first) = items.next() else { return Ok(()) };
        self.part(format_args!("{label}{first}"))?;
        items.by_ref().take(SHOWN - 1).try_for_each(|item| write!(self.f, ", {item}"))?;
        match items.count() {
            0 => Ok(()),
            more => write!(self.f, " and {more} more"),
        }
    }

    fn outcome<T, E: fmt::Display>(
        &mut self,
        result: &CallResult<T, E>,
        show: impl FnOnce(&mut Self, &T) -> fmt::Result,
    ) -> fmt::Result {
        match result {
            Ok(answer) => show(self, answer),
            Err(CallError::Refused(refusal)) => self.part(format_args!("refused: {refusal}")),
            Err(CallError::Undelivered(Undelivered::NotSent(why))) => self.part(format_args!("not sent: {why}")),
            Err(CallError::Undelivered(Undelivered::Unknown(why))) => self.part(format_args!("outcome unknown: {why}")),
        }
    }

    fn plain<T, E: fmt::Display>(&mut self, result: &CallResult<T, E>) -> fmt::Result {
        self.outcome(result, |_, _| Ok(()))
    }

    fn confirmation<E: fmt::Display>(&mut self, result: &CallResult<bool, E>) -> fmt::Result {
        self.outcome(result, |line, &is_done| line.part(if is_done { "done" } else { "not yet" }))
    }

    fn batch(&mut self, label: &str, batch: &Batch<impl fmt::Display, impl fmt::Display>) -> fmt::Result {
        self.list(label, batch.succeeded.iter())?;
        self.refusals(&batch.failed)
    }

    fn refusals(&mut self, failed: &[(impl fmt::Display, impl fmt::Display)]) -> fmt::Result {
        self.list("refused ", failed.iter().map(|(id, why)| format!("{id}: {why}")))
    }

    fn rm_call(&mut self, call: &RmCall) -> fmt::Result {
        match call {
            RmCall::Submit { id, submission, .. } => {
                self.part(format_args!("{id} {:?} to the queue {:?}", submission.name, submission.queue))
            }
            RmCall::Report { id, .. }
            | RmCall::Kill { id, .. }
            | RmCall::Attempts { id, .. }
            | RmCall::UpdateExpiry { id, .. } => self.part(id),
            RmCall::SubmitReservation { id, queue, .. } => self.part(format_args!("{id} in the queue {queue:?}")),
            RmCall::UpdateReservation { id, .. } | RmCall::DeleteReservation { id, .. } => self.part(id),
            RmCall::FailAttempt { id, .. } | RmCall::Containers { attempt: id, .. } => self.part(id),
            RmCall::Signal { container, command, .. } => self.part(format_args!("{command:?} to {container}")),
            RmCall::Move { id, queue, .. } => self.part(format_args!("{id} to the queue {queue:?}")),
            RmCall::UpdatePriority { id, priority, .. } => self.part(format_args!("of {id} to {priority}")),
            RmCall::Allocate { request, .. } => {
                write!(self.f, " #{}", request.response_id)?;
                self.list("ask ", request.asks.iter().map(ask))?;
                self.list("schedule ", request.scheduling_requests.iter().map(scheduling))?;
                self.list("update ", request.updates.iter().map(|it| format!("{}: {}", it.container, it.update)))?;
                self.list("release ", request.release.iter())?;
                self.list("blacklist ", request.blacklist.iter().map(|place| place.escape_debug()))?;
                self.list("unblacklist ", request.unblacklist.iter().map(|place| place.escape_debug()))
            }
            RmCall::Finish { request, .. } => self.part(request.status),
            RmCall::RegisterNode { registration } => {
                self.part(format_args!("{:?} in {}", registration.capacity, registration.rack.escape_debug()))?;
                self.list("has ", registration.containers.iter().map(|it| status(&it.status)))
            }
            RmCall::Heartbeat { heartbeat } => self.heartbeat(heartbeat),
            RmCall::NewApplication { .. }
            | RmCall::Nodes { .. }
            | RmCall::Queue { .. }
            | RmCall::Queues { .. }
            | RmCall::Applications { .. }
            | RmCall::Labels { .. }
            | RmCall::Profiles { .. }
            | RmCall::NewReservation { .. }
            | RmCall::Reservation { .. }
            | RmCall::Reservations { .. }
            | RmCall::Register { .. }
            | RmCall::UnregisterNode { .. } => Ok(()),
        }
    }

    fn heartbeat(&mut self, heartbeat: &NodeHeartbeat) -> fmt::Result {
        let has_ended = |status: &&ContainerStatus| status.state == ContainerState::Complete;
        write!(self.f, " #{}", heartbeat.response_id)?;
        self.part(format_args!("{} running", heartbeat.containers.iter().filter(|it| !has_ended(it)).count()))?;
        self.list("ended ", heartbeat.containers.iter().filter(has_ended).map(status))?;
        if heartbeat.health == NodeHealth::Healthy { Ok(()) } else { self.part("unhealthy") }
    }

    fn rm_reply(&mut self, reply: &RmReply) -> fmt::Result {
        match reply {
            RmReply::NewApplication(result) => self.outcome(result, |line, new| line.part(new.id)),
            RmReply::Submit(result) => self.plain(result),
            RmReply::Report(result) => self.outcome(result, |line, report| line.part(report.state)),
            RmReply::Kill(result) => self.confirmation(result),
            RmReply::FailAttempt(result) | RmReply::Move(result) | RmReply::Signal(result) => self.plain(result),
            RmReply::UpdatePriority(result) => self.outcome(result, |line, priority| line.part(priority)),
            RmReply::Containers(result) => {
                self.outcome(result, |line, live| line.list("", live.iter().map(|it| it.id)))
            }
            RmReply::Nodes(result) => self.plain(result),
            RmReply::Queue(result) => self.plain(result),
            RmReply::Queues(result) => self.plain(result),
            RmReply::Applications(result) => self.plain(result),
            RmReply::Attempts(result) => self.plain(result),
            RmReply::UpdateExpiry(result) => self.plain(result),
            RmReply::Labels(result) => self.plain(result),
            RmReply::Profiles(result) => self.plain(result),
            RmReply::NewReservation(result) => self.outcome(result, |line, id| line.part(id)),
            RmReply::SubmitReservation(result)
            | RmReply::UpdateReservation(result)
            | RmReply::DeleteReservation(result) => self.plain(result),
            RmReply::Reservation(result) => self.plain(result),
            RmReply::Reservations(result) => self.plain(result),
            RmReply::Register(result) => {
                self.outcome(result, |line, reply| line.list("inherited ", reply.inherited.iter().map(placed)))
            }
            RmReply::Allocate(result) => self.outcome(result, |line, reply| line.allocation(reply)),
            RmReply::Finish(result) => self.confirmation(result),
            RmReply::RegisterNode(result) => self.plain(result),
            RmReply::Heartbeat(result) => self.outcome(result, Self::orders),
            RmReply::UnregisterNode(result) => self.plain(result),
        }
    }

    fn allocation(&mut self, reply: &AllocateResponse) -> fmt::Result {
        self.list("granted ", reply.allocated.iter().map(placed))?;
        self.list("ended ", reply.completed.iter().map(status))?;
        self.list("inherited ", reply.inherited.iter().map(placed))?;
        let answers = reply.answers();
        self.list("updated ", answers.updated.iter().map(|it| format!("{}: {}", it.container.id, it.kind)))?;
        self.list("not updated ", answers.update_errors.iter().map(|(it, why)| format!("{}: {why}", it.container)))?;
        self.list("rejected ", answers.rejected.iter().map(|it| scheduling(&it.request)))?;
        self.list("may preempt ", reply.preemption_warnings.iter())?;
        self.list("nodes ", reply.updated_nodes.iter().map(|node| format!("{} {}", node.id.host, node.state)))?;
        self.list("NM token for ", reply.nm_tokens.iter().map(|token| &token.node.host))?;
        reply.master_token.iter().try_for_each(|_| self.part("a new AM-RM token"))
    }

    fn orders(&mut self, reply: &NodeHeartbeatResponse) -> fmt::Result {
        match reply.action {
            NodeAction::Normal => {}
            NodeAction::Resync { .. } => self.part("register again")?,
            NodeAction::Shutdown => self.part("shut down")?,
        }
        self.list("stop ", reply.stop.iter())?;
        self.list("forget ", reply.forget.iter())?;
        if let Some(orders) = &reply.orders {
            self.list("update ", orders.update.iter().map(|container| container.id))?;
            self.list("signal ", orders.signal.iter().map(|(id, command)| format!("{command:?} to {id}")))?;
        }
        self.list("clean up ", reply.clean_up.iter())?;
        reply.keys.iter().try_for_each(|_| self.part("new keys"))
    }
}
