//! The node's side of its talk with the RM: joining, heartbeats and leaving, one call at a time.

use std::time::Duration;

use super::{
    NmOutput, NodeManager, StopCause,
    containers::{Reason, Tenant},
    keys::Keys,
};
use crate::{
    protocol::{
        CallError, CallId, NodeAction, NodeExtras, NodeHealth, NodeHeartbeat, NodeHeartbeatResponse, NodeKeys,
        NodeRegistration, NodeRegistrationResponse, RmCall, RmReply, response_id_after,
    },
    records::{ContainerState, Timestamp, millis, secs},
    token::KeyId,
};

/// The wait after a call that did not get through.
const PAUSE: Duration = secs(1);
/// How often the node tries to unregister. An RM that never hears of it finds out by its silence.
const FAREWELLS: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Stopping its containers, in order to register without them.
    Emptying,
    Joining,
    Joined,
    /// Stopping its containers for good. It sends no heartbeats, so the RM ends them as lost and AMs replace them.
    Closing(StopCause),
    Unregistering,
    Stopped,
}

#[derive(Debug)]
pub(super) struct Link {
    pub(super) phase: Phase,
    /// When to repeat the call in flight, or else to make the next.
    pub(super) deadline: Option<Timestamp>,
    flight: Option<Flight>,
    /// Whether to make the next call as soon as none is in flight.
    due: bool,
    calls_made: u64,
    /// Whether anything has happened that no heartbeat has told.
    pub(super) has_news: bool,
    /// The id of the last heartbeat's reply; `None` if there has been none since registering.
    response_id: Option<i32>,
}

/// A call that awaits its answer. It is repeated unchanged, as the RM answers a repeat without reading it.
#[derive(Debug)]
struct Flight {
    call: CallId,
    request: RmCall,
    sends: u32,
    /// The host has said that the last send did not get through.
    failed: bool,
}

impl Link {
    pub(super) fn new() -> Self {
        Self {
            phase: Phase::Joining,
            deadline: None,
            flight: None,
            due: true,
            calls_made: 0,
            has_news: false,
            response_id: None,
        }
    }

    pub(super) fn call_soon(&mut self) {
        self.due = true;
    }

    pub(super) fn is_busy(&self) -> bool {
        self.flight.is_some() || !matches!(self.phase, Phase::Joined | Phase::Stopped)
    }

    /// Changes phase, giving up on any call in flight.
    fn enter(&mut self, phase: Phase) {
        (self.phase, self.flight, self.deadline) = (phase, None, None);
    }
}

impl NodeManager {
    /// Makes the call that the phase calls for, if any. It runs once after each event, so that one heartbeat carries
    /// all that the event brought about.
    pub(super) fn call_if_due(&mut self) {
        self.serve_queue();
        if self.link.flight.is_some() {
            return;
        }
        let is_empty = || self.applications.values().all(|application| application.live == 0);
        match &self.link.phase {
            Phase::Emptying if is_empty() => {
                self.link.phase = Phase::Joining;
                self.call_if_due();
            }
            Phase::Joining if self.link.due => self.call(self.registration()),
            Phase::Joined if self.link.due => {
                self.link.has_news = false;
                let heartbeat = self.heartbeat();
                self.call(heartbeat);
            }
            Phase::Closing(StopCause::Requested) if is_empty() => {
                self.link.phase = Phase::Unregistering;
                self.call(RmCall::UnregisterNode { node: self.id().clone() });
            }
            Phase::Closing(cause) if is_empty() => self.halt(cause.clone()),
            _ => {}
        }
    }

    fn registration(&self) -> RmCall {
        let mut registration = NodeRegistration::new(self.id().clone(), self.config.capacity.clone());
        registration.rack = self.config.rack.clone();
        registration.health = self.health.clone();
        registration.attributes.clone_from(&self.config.attributes);
        registration.containers = self.containers.values().map(Tenant::recovered).collect();
        registration.applications = self.applications.keys().copied().collect();
        RmCall::RegisterNode { registration }
    }

    fn heartbeat(&mut self) -> RmCall {
        let (queue, grown) = (self.queue_load(), std::mem::take(&mut self.grown));
        let extras = (queue.is_some() || !grown.is_empty())
            .then(|| Box::new(NodeExtras { queue: queue.unwrap_or_default(), grown }));
        let heartbeat = NodeHeartbeat {
            node: self.id().clone(),
            response_id: self.link.response_id.unwrap_or(0),
            health: self.health.clone(),
            containers: self.containers.iter().map(|(&id, tenant)| tenant.status(id)).collect(),
            keys: self.keys.as_ref().map(Keys::ids),
            extras,
        };
        RmCall::Heartbeat { heartbeat }
    }

    /// If all that is due at `now` is a heartbeat like the last, its response id, health and keys.
    pub(crate) fn idle_heartbeat(&self, now: Timestamp) -> Option<(i32, &NodeHealth, NodeKeys<KeyId>)> {
        let Link { phase: Phase::Joined, flight: None, due: false, has_news: false, deadline, response_id, .. } =
            self.link
        else {
            return None;
        };
        let is_idle = deadline == Some(now) && self.timers.is_empty();
        Some((response_id.filter(|_| is_idle)?, &self.health, self.keys.as_ref()?.ids()))
    }

    /// Carries on as if so many idle heartbeats had been answered, and the next were due at `next`.
    pub(crate) fn skip_heartbeats(&mut self, count: u64, next: Timestamp) {
        self.link.response_id = self.link.response_id.map(|id| response_id_after(id, count));
        self.link.deadline = Some(next);
    }

    fn call(&mut self, request: RmCall) {
        self.link.calls_made += 1;
        self.link.due = false;
        self.link.flight = Some(Flight { call: CallId(self.link.calls_made), request, sends: 0, failed: false });
        self.send();
    }

    /// Sends the call in flight, for the first time or again.
    fn send(&mut self) {
        let Some(flight) = &mut self.link.flight else { return };
        if self.link.phase == Phase::Unregistering && flight.sends == FAREWELLS {
            return self.halt(StopCause::Requested);
        }
        // The repeat may reach another RM, whose keys and start time are then the ones that count.
        if flight.sends > 0 && !flight.failed && self.link.phase == Phase::Joining {
            self.link.calls_made += 1;
            flight.call = CallId(self.link.calls_made);
        }
        (flight.sends, flight.failed) = (flight.sends.saturating_add(1), false);
        self.link.deadline = Some(self.now + self.config.call_timeout);
        self.outputs.push_back(NmOutput::CallRm { call: flight.call, request: flight.request.clone() });
    }

    pub(super) fn fire_link_timer(&mut self) {
        if self.link.deadline.take_if(|at| *at <= self.now).is_none() {
            return;
        }
        match self.link.flight {
            Some(_) => self.send(),
            None => self.link.call_soon(),
        }
    }

    pub(super) fn on_nudge(&mut self) {
        self.link.call_soon();
        if self.link.flight.as_ref().is_some_and(|flight| flight.failed) {
            self.send();
        }
    }

    pub(super) fn on_restarted(&mut self) {
        if matches!(self.link.phase, Phase::Joining | Phase::Joined) {
            self.link.enter(Phase::Joining);
            self.link.call_soon();
        }
    }

    pub(super) fn on_reply(&mut self, call: CallId, reply: RmReply) {
        let Some(flight) = self.link.flight.take_if(|flight| flight.call == call) else { return };
        match (&flight.request, reply) {
            (RmCall::RegisterNode { .. }, RmReply::RegisterNode(Ok(response))) => self.on_registered(response),
            (RmCall::RegisterNode { .. }, RmReply::RegisterNode(Err(CallError::Refused(refusal)))) => {
                self.shut_down(StopCause::Refused(refusal));
            }
            (RmCall::Heartbeat { heartbeat }, RmReply::Heartbeat(Ok(response))) => match response.action {
                NodeAction::Normal => self.obey(heartbeat, response),
                NodeAction::Resync { keep_containers } => self.resync(keep_containers),
                NodeAction::Shutdown => self.shut_down(StopCause::Dismissed(response.diagnostics)),
            },
            (RmCall::UnregisterNode { .. }, RmReply::UnregisterNode(Ok(()))) => self.halt(StopCause::Requested),
            // It did not get through, or the answer is to another kind of call.
            _ => {
                self.link.deadline = self.link.deadline.map(|at| at.min(self.now + PAUSE));
                self.link.flight = Some(Flight { failed: true, ..flight });
            }
        }
    }

    fn on_registered(&mut self, response: NodeRegistrationResponse) {
        let offset = if self.keys.is_none() { self.config.heartbeat_offset } else { Duration::ZERO };
        self.keys = Some(Keys::registered(self.keys.take(), response));
        self.link.enter(Phase::Joined);
        self.link.response_id = None;
        self.link.due = self.now + offset == self.now;
        self.link.deadline = (!self.link.due).then_some(self.now + offset);
    }

    fn obey(&mut self, sent: &NodeHeartbeat, response: NodeHeartbeatResponse) {
        self.link.response_id = Some(response.response_id);
        self.link.deadline = Some(self.now + response.interval.max(millis(1)));
        if let Some((keys, newest)) = self.keys.as_mut().zip(response.keys) {
            keys.update(*newest);
        }
        for status in sent.containers.iter().filter(|status| status.state == ContainerState::Complete) {
            self.mark_reported(status.id);
        }
        for id in response.stop {
            self.stop(id, Reason::ResourceManager);
        }
        for id in response.forget {
            self.dismiss(id);
        }
        for application in response.clean_up {
            self.end_application(application, Reason::ApplicationEnded);
        }
        if let Some(orders) = response.orders {
            self.follow_orders(*orders);
        }
    }

    fn resync(&mut self, keep_containers: bool) {
        self.link.enter(if keep_containers { Phase::Joining } else { Phase::Emptying });
        // Being sent back by the very first heartbeat could go on for ever, with no time passing.
        self.link.due = self.link.response_id.is_some();
        self.link.deadline = (!self.link.due).then_some(self.now + PAUSE);
        if !keep_containers {
            for id in self.containers.keys().copied().collect::<Vec<_>>() {
                self.stop(id, Reason::Resync);
            }
        }
    }

    pub(super) fn shut_down(&mut self, cause: StopCause) {
        if self.is_leaving() {
            return;
        }
        self.link.enter(Phase::Closing(cause));
        for application in self.applications.keys().copied().collect::<Vec<_>>() {
            self.end_application(application, Reason::Shutdown);
        }
    }

    fn halt(&mut self, cause: StopCause) {
        self.link.enter(Phase::Stopped);
        self.outputs.push_back(NmOutput::Stopped(cause));
    }
}
