//! The ResourceManager that the node calls, and what that may rely on.

use super::{
    callers::container,
    steps::Op,
    world::{START, World},
};
use crate::{
    nm::NmInput,
    protocol::{
        CallId, NodeAction, NodeHeartbeatResponse, NodeKeys, NodeRegistrationResponse, Request, RmCall, RmReply,
        Undelivered, next_response_id,
    },
    records::{ContainerState, ContainerStatus, Timestamp, secs},
    token::{KeyKind, Secret},
};

pub(super) struct Link {
    /// The node's latest call, and whether it awaits its answer.
    call: Option<(CallId, RmCall, bool)>,
    /// How many different calls it has made.
    pub(super) calls: u64,
    last_reply: Option<(CallId, RmReply)>,
    response_id: i32,
    /// The keys, and the start of the ResourceManager, that the node has last been told of.
    serial: u64,
    pub(super) rm_started: Timestamp,
    pub(super) is_joined: bool,
    /// Whether it has been told to stop.
    pub(super) is_leaving: bool,
}

impl Link {
    pub(super) const fn new() -> Self {
        let (is_joined, is_leaving) = (false, false);
        Self {
            call: None,
            calls: 0,
            last_reply: None,
            response_id: 0,
            serial: 0,
            rm_started: START,
            is_joined,
            is_leaving,
        }
    }

    pub(super) fn keys(&self) -> NodeKeys {
        let key = |kind| Secret::from_seed(0).key(kind, self.rm_started, self.serial);
        NodeKeys { container: key(KeyKind::Container), node: key(KeyKind::Node) }
    }
}

impl World<'_> {
    pub(super) fn act_as_rm(&mut self, op: Op) -> Option<()> {
        let (call, reply) = match op {
            Op::OldReply => self.link.last_reply.clone()?,
            Op::Lose | Op::WrongReply => {
                let (call, request, is_open) = self.link.call.as_mut().filter(|call| call.2)?;
                *is_open = false;
                let lost = request.undelivered(Undelivered::Unknown("the connection broke".into()));
                (*call, if matches!(op, Op::Lose) { lost } else { RmReply::Kill(Ok(true)) })
            }
            Op::Answer => self.answer(op)?,
            Op::OrderStop { .. }
            | Op::OrderCleanUp { .. }
            | Op::LimitQueue { .. }
            | Op::RollKeys
            | Op::ResyncKeeping
            | Op::ResyncEmptying
            | Op::Dismiss => {
                // An order travels in the reply to a heartbeat, so one is brought about.
                self.tell(NmInput::Nudge);
                self.link
                    .call
                    .as_ref()
                    .filter(|call| matches!(call.1, RmCall::Heartbeat { .. }) && !self.link.is_leaving)?;
                self.answer(op)?
            }
            _ => return None,
        };
        self.tell(NmInput::RmReply { call, reply });
        Some(())
    }

    fn answer(&mut self, op: Op) -> Option<(CallId, RmReply)> {
        let (call, request, is_open) = self.link.call.as_mut().filter(|call| call.2)?;
        *is_open = false;
        let (call, request) = (*call, request.clone());
        let reply = match request {
            RmCall::RegisterNode { .. } => {
                self.link.rm_started += secs(1);
                (self.link.is_joined, self.link.response_id) = (true, 0);
                let (keys, rm_started) = (self.link.keys(), self.link.rm_started);
                RmReply::RegisterNode(Ok(NodeRegistrationResponse { keys, rm_started }))
            }
            RmCall::Heartbeat { heartbeat } => RmReply::Heartbeat(Ok(self.orders(op, &heartbeat.containers))),
            _ => RmReply::UnregisterNode(Ok(())),
        };
        Some(self.link.last_reply.insert((call, reply)).clone())
    }

    fn orders(&mut self, op: Op, statuses: &[ContainerStatus]) -> NodeHeartbeatResponse {
        self.link.response_id = next_response_id(self.link.response_id);
        let mut reply =
            NodeHeartbeatResponse { response_id: self.link.response_id, interval: secs(1), ..Default::default() };
        reply.forget.extend(statuses.iter().filter(|it| it.state == ContainerState::Complete).map(|it| it.id));
        match op {
            Op::OrderStop { container: pick } => {
                reply.stop.push(container(pick));
                self.doom(|id| id == container(pick));
            }
            Op::OrderCleanUp { container: pick } => {
                let application = container(pick).application();
                reply.clean_up.push(application);
                for (_, tenant) in self.tenants.iter_mut().filter(|(id, _)| id.application() == application) {
                    (tenant.is_doomed, tenant.is_settled) = (true, true);
                }
            }
            Op::LimitQueue { length } => reply.orders.get_or_insert_default().queue_limit = Some(length),
            Op::RollKeys => {
                self.link.serial += 1;
                reply.keys = Some(Box::new(self.link.keys()));
            }
            Op::ResyncKeeping | Op::ResyncEmptying => {
                let keep_containers = matches!(op, Op::ResyncKeeping);
                self.link.is_joined = false;
                self.doom(|_| !keep_containers);
                return NodeHeartbeatResponse { action: NodeAction::Resync { keep_containers }, ..Default::default() };
            }
            Op::Dismiss => {
                self.link.is_leaving = true;
                self.doom(|_| true);
                return NodeHeartbeatResponse { action: NodeAction::Shutdown, ..Default::default() };
            }
            _ => {}
        }
        for id in &reply.forget {
            self.tenants.entry(*id).and_modify(|tenant| tenant.is_settled = true);
        }
        reply
    }

    pub(super) fn on_call(&mut self, call: CallId, request: RmCall) {
        match &self.link.call {
            Some((last, sent, _)) if *last == call => {
                let detail = format_args!("call {} was {sent:?}, and is now {request:?}", call.0);
                self.trial.require(*sent == request, "repeat differs", detail);
            }
            _ => {
                self.link.calls += 1;
                self.check_news(&request);
            }
        }
        self.link.call = Some((call, request, true));
    }

    /// Checks a new call against what really runs.
    fn check_news(&mut self, request: &RmCall) {
        let statuses: Vec<_> = match request {
            RmCall::RegisterNode { registration } => registration.containers.iter().map(|held| &held.status).collect(),
            RmCall::Heartbeat { heartbeat } => {
                let (got, expected) = (heartbeat.response_id, self.link.response_id);
                let detail = format_args!("a heartbeat has {got}, and the last reply had {expected}");
                self.trial.require(got == expected, "wrong response id", detail);
                heartbeat.containers.iter().collect()
            }
            _ => return,
        };
        for (id, tenant) in &self.tenants {
            let reported = statuses.iter().find(|status| status.id == *id);
            let end =
                reported.filter(|status| status.state == ContainerState::Complete).map(|status| status.exit_status);
            if self.processes.contains_key(id) {
                let detail = format_args!("a process runs in {id}, but the node reports {reported:?}");
                self.trial.require(reported.is_some() && end.is_none(), "status is untrue", detail);
            } else if let Some((reported, real)) = end.zip(tenant.status) {
                let detail = format_args!("the process in {id} exited with {real}, but the node reports {reported}");
                self.trial.require(reported == real, "status is untrue", detail);
            }
        }
    }
}
