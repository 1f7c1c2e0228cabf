//! The conversation with the ResourceManager (RM): one call at a time, each repeated unchanged until it is answered.

use std::time::Duration;

use super::Stage;
use crate::{
    am::{ApplicationMaster, Context, Effect, Idle, Shutdown, Why, agenda::is_due, ask::Limits},
    protocol::{
        AllocateError, AllocateRequest, AllocateResponse, CallError, CallId, FinishError, RegisterError,
        RegisterResponse, RmCall, RmReply,
    },
    records::{AmRmToken, ExitStatus, FinalStatus, Timestamp, millis},
};

/// The wait after the RM has said no, or not yet.
const PAUSE: Duration = millis(100);

pub(in crate::am) struct Link {
    token: AmRmToken,
    registered: bool,
    response_id: i32,
    flight: Option<Flight>,
    /// When to call although there is nothing to say.
    next_call: Timestamp,
    /// No call is made before this, so that refusals cannot follow one another without time passing.
    paused_until: Option<Timestamp>,
    /// Whether the RM may have acted on a call to unregister.
    maybe_finished: bool,
}

/// The call under way.
struct Flight {
    id: CallId,
    request: RmCall,
    first_sent: Timestamp,
    resend_at: Timestamp,
    repeated: bool,
}

impl Link {
    pub(in crate::am) const fn new(token: AmRmToken) -> Self {
        Self {
            token,
            registered: false,
            response_id: 0,
            flight: None,
            next_call: Timestamp::ZERO,
            paused_until: None,
            maybe_finished: false,
        }
    }

    /// Makes the next call as soon as one can be made.
    pub(in crate::am) const fn hurry(&mut self) {
        self.next_call = Timestamp::ZERO;
    }

    /// Whether anything is under way but a plain heartbeat on its first try.
    pub(super) fn is_busy(&self) -> bool {
        let eventful = |flight: &Flight| {
            flight.repeated || !matches!(&flight.request, RmCall::Allocate { request, .. } if request.is_empty())
        };
        self.paused_until.is_some() || self.flight.as_ref().is_some_and(eventful)
    }
}

impl<A: ApplicationMaster> Context<A> {
    /// Whether the next call has to wait for something other than time.
    fn link_waits(&self) -> bool {
        match self.stage {
            Stage::Loading | Stage::Stopped => true,
            Stage::Finishing(_) => self.errands.is_writing(),
            Stage::Registering | Stage::Running => false,
        }
    }

    pub(super) fn link_deadline(&self) -> Option<Timestamp> {
        match &self.link.flight {
            Some(flight) => Some(flight.resend_at),
            None if self.link_waits() => None,
            None => self.link.paused_until.or(Some(self.link.next_call)),
        }
    }

    /// Makes the next call, if one is needed and none is under way.
    pub(super) fn call_rm(&mut self) {
        self.link.paused_until.take_if(|until| is_due(*until, self.now));
        if self.link.flight.is_some() || self.link.paused_until.is_some() || self.link_waits() {
            return;
        }
        let (token, due) = (self.link.token.clone(), is_due(self.link.next_call, self.now));
        let request = if !self.link.registered {
            let mut request = self.config.registration.clone();
            if let Some((_, node)) = self.startup.container.as_ref().filter(|_| request.host.is_empty()) {
                request.host = node.host.clone();
            }
            RmCall::Register { token, request }
        } else if let Stage::Finishing(request) = &self.stage {
            if !due {
                return;
            }
            RmCall::Finish { token, request: request.clone() }
        } else {
            let mut request = AllocateRequest::new(self.link.response_id).progress(self.progress);
            self.demand.fill(&mut request);
            self.fill_updates(&mut request);
            self.wishes.fill(&mut request);
            if !due && request.is_empty() {
                return;
            }
            RmCall::Allocate { token, request }
        };
        let (id, resend_at) = (self.next_call(), self.now + self.config.call_timeout);
        self.effects.push_back(Effect::CallRm { call: id, request: request.clone() });
        self.link.flight = Some(Flight { id, request, first_sent: self.now, resend_at, repeated: false });
        self.link.next_call = self.now + self.config.heartbeat_interval;
    }

    /// The next call, if it will be a plain heartbeat. Whatever there was to say has been sent unless the link is held up.
    pub(super) fn idle_heartbeat(&self) -> Option<Idle> {
        let Link { ref token, registered: true, flight: None, paused_until: None, response_id, next_call, .. } =
            self.link
        else {
            return None;
        };
        let (interval, until) = (self.config.heartbeat_interval, self.own_deadline().filter(|&at| at < Timestamp::MAX));
        let idle =
            || Idle { next: next_call, interval, until, token: token.clone(), response_id, progress: self.progress };
        (self.is_running() && !self.has_called).then(idle)
    }

    pub(super) fn skip_heartbeats(&mut self, last: Timestamp, reply: &AllocateResponse) {
        (self.now, self.link.next_call) = (self.now.max(last), last + self.config.heartbeat_interval);
        self.note_standing(reply);
    }

    /// Takes in what every allocate reply has.
    fn note_standing(&mut self, reply: &AllocateResponse) {
        self.link.response_id = reply.response_id;
        self.headroom.clone_from(&reply.headroom);
        self.cluster_nodes = reply.cluster_nodes;
    }

    pub(super) fn repeat_rm_call(&mut self, am: &mut A) {
        let Some(flight) = self.link.flight.as_mut().filter(|flight| is_due(flight.resend_at, self.now)) else {
            return;
        };
        if self.now.since(flight.first_sent) >= self.config.rm_patience {
            return self.shut_down(am, &Shutdown::Unreachable);
        }
        (flight.resend_at, flight.repeated) = (self.now + self.config.call_timeout, true);
        self.link.maybe_finished |= matches!(flight.request, RmCall::Finish { .. });
        self.effects.push_back(Effect::CallRm { call: flight.id, request: flight.request.clone() });
    }

    pub(super) fn rm_replied(&mut self, am: &mut A, call: CallId, reply: RmReply) {
        let Some(mut flight) = self.link.flight.take_if(|flight| flight.id == call) else { return };
        match (flight.request, reply) {
            (RmCall::Register { .. }, RmReply::Register(Ok(reply))) => self.registered(am, Some(reply)),
            (RmCall::Register { .. }, RmReply::Register(Err(CallError::Refused(refusal)))) => {
                self.registration_refused(am, refusal);
            }
            (RmCall::Allocate { .. }, RmReply::Allocate(Ok(reply))) => self.allocated(am, &reply),
            (RmCall::Allocate { request, .. }, RmReply::Allocate(Err(CallError::Refused(refusal)))) => {
                self.demand.refused();
                self.updates.refused(&request);
                self.wishes.refused(request);
                self.allocation_refused(am, refusal);
            }
            (RmCall::Finish { .. }, RmReply::Finish(Ok(true))) => self.finished(),
            (RmCall::Finish { .. }, RmReply::Finish(Ok(false))) => {
                (self.link.next_call, self.link.maybe_finished) = (self.now + PAUSE, true);
            }
            (RmCall::Finish { .. }, RmReply::Finish(Err(CallError::Refused(refusal)))) => match refusal {
                FinishError::NotRegistered(_) => self.register_again(),
                refusal => self.dismissed(am, &Shutdown::Finish(refusal)),
            },
            (request, _) => {
                flight.resend_at = flight.resend_at.min(self.now + self.config.retry_interval);
                self.link.flight = Some(Flight { request, repeated: true, ..flight });
            }
        }
    }

    /// The attempt is registered. Without `reply`, it was an earlier copy of the call that did it.
    fn registered(&mut self, am: &mut A, reply: Option<RegisterResponse>) {
        (self.link.registered, self.link.response_id) = (true, 0);
        self.link.hurry();
        self.errands.doubt_tokens(reply.is_none());
        let mut inherited = Vec::new();
        if let Some(reply) = reply {
            self.limits = Some(Limits { maximum: reply.maximum_allocation, types: reply.resource_types });
            self.errands.keep_tokens(&reply.nm_tokens);
            inherited = reply.inherited;
        }
        let first = matches!(self.stage, Stage::Registering);
        if first {
            self.stage = Stage::Running;
            self.call(am, A::on_start);
        } else if self.config.roll_call {
            self.plan_roll_calls();
        }
        for container in &inherited {
            if first || container.id.attempt() != self.attempt() {
                self.inherit(am, container);
            } else if !self.knows(container) {
                // Its task was told that it had ended, but its node has come back with it.
                self.wishes.release(container.id);
            }
        }
    }

    fn registration_refused(&mut self, am: &mut A, refusal: RegisterError) {
        // A later attempt's lost reply may have listed inherited containers, which would run on unknown to it.
        let may_have_missed_some = self.attempt().number() > 1 && !self.is_finishing();
        match refusal {
            RegisterError::AlreadyRegistered(_) if !may_have_missed_some => self.registered(am, None),
            refusal => self.dismissed(am, &Shutdown::Register(refusal)),
        }
    }

    fn register_again(&mut self) {
        // A restarted RM that knows the attempt has no outcome for it, whatever the last one was told.
        (self.link.registered, self.link.maybe_finished) = (false, false);
        self.link.paused_until = Some(self.now + PAUSE);
        self.demand.forgotten();
        self.wishes.forgotten();
        self.updates.forgotten();
    }

    fn allocated(&mut self, am: &mut A, reply: &AllocateResponse) {
        self.note_standing(reply);
        if let Some(token) = &reply.master_token {
            self.link.token = token.clone();
        }
        self.errands.keep_tokens(&reply.nm_tokens);
        self.demand.acknowledged(&reply.allocated);
        self.tell_news(am, reply);
    }

    fn allocation_refused(&mut self, am: &mut A, refusal: AllocateError) {
        self.link.paused_until = Some(self.now + PAUSE);
        self.link.hurry();
        match refusal {
            AllocateError::NotRegistered(_) => self.register_again(),
            AllocateError::InvalidAsk { request_id, cause, .. } => {
                for task in self.demand.take_all(request_id) {
                    self.end(task, Why::Refused(cause.clone()));
                }
                self.tell_ends(am);
            }
            AllocateError::ForeignRelease(container) => {
                self.wishes.settle(container);
            }
            refusal => self.shut_down(am, &Shutdown::Allocate(refusal)),
        }
    }

    /// The RM no longer knows the attempt. Once it may have unregistered, that is as good as a confirmation.
    fn dismissed(&mut self, am: &mut A, cause: &Shutdown) {
        if self.link.maybe_finished { self.finished() } else { self.shut_down(am, cause) }
    }

    fn finished(&mut self) {
        let succeeded = matches!(&self.stage, Stage::Finishing(request) if request.status == FinalStatus::Succeeded);
        self.exit(if succeeded { ExitStatus::SUCCESS } else { ExitStatus(2) });
    }
}
