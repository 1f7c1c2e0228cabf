//! One ApplicationMaster (AM), from its start to its exit: what it says, and what it hears.

use std::{sync::Arc, time::Duration};

use super::{
    Subject,
    asks::Asks,
    cause::{Cause, Stranger},
    finding::{At, Case},
    holdings::Holdings,
    leeway::{BACK_OFF, GRACE, Leeway},
    parting::{News, Parting},
    updates::Unshown,
    workers::Workers,
};
use crate::{
    collections::Set,
    host::{Action, Body, Exchange, Party},
    protocol::{
        AllocateError, AllocateRequest, AllocateResponse, AskError, CallError, FinishError, NmCall, NmReply,
        RegisterError, RegisterResponse, RmCall, RmReply,
    },
    records::{AttemptId, Container, ContainerId, ContainerStatus, ExitStatus, Resource, Text},
    scheduler::AskKey,
    sim::Trap,
};

/// What an application's AMs pass on to one another.
#[derive(Debug, Default)]
pub(super) struct History {
    pub(super) workers: Workers,
    /// Whether an AM has heard of a failure that may be a task's own fault.
    pub(super) has_failure: bool,
    /// How many containers the first AM to ask for any began by asking for, unless a message had a say in that.
    first_demand: Option<Option<u64>>,
}

#[derive(Debug)]
pub(super) struct Conduct {
    pub(super) attempt: AttemptId,
    /// Calls that were sent before this are another process's, or another registration's.
    since: Duration,
    pub(super) leeway: Leeway,
    pub(super) asks: Asks,
    pub(super) holdings: Holdings,
    pub(super) parting: Parting,
    unshown: Unshown,
    /// Containers that ended before the AM had fetched them.
    pub(super) unfetched: Set<ContainerId>,
    /// The last allocate call that the ResourceManager (RM) acted on, and whether the AM has heard the reply.
    last: Option<(Arc<Exchange>, bool)>,
    /// Whether it has made an allocate call, whatever came of that.
    has_allocated: bool,
    /// Whether an RM has registered it, and it has yet to hear so.
    awaits_registration: bool,
    /// Whether an earlier process served the same attempt.
    pub(super) is_rerun: bool,
    has_asked: bool,
    /// Whether it has had a message from outside, which may have changed what it wants.
    has_orders: bool,
    /// The largest maximum allocation that it has been told, if it knew one from the first.
    maximum: Option<Resource>,
    /// How many running workers its first registration brought.
    inherited: usize,
    pub(super) asked_in_full: Option<Cause>,
    /// The last end that it heard of a container that it did not hold, and whether it has called since.
    pub(super) stranger: Option<(Cause, bool)>,
    blacklist: Set<Text>,
    /// What was on its blacklist when an RM forgot that.
    forgotten_blacklist: Set<Text>,
    /// Whether an RM has taken over since it last registered.
    is_unknown: bool,
    /// When it first heard so, unless it has tried to register since.
    heard_unknown: Option<Duration>,
}

fn allocation(exchange: &Exchange) -> Option<(&AllocateRequest, &AllocateResponse)> {
    match &exchange.body {
        Body::Rm(RmCall::Allocate { request, .. }, RmReply::Allocate(Ok(reply))) => Some((request, reply)),
        _ => None,
    }
}

impl Conduct {
    pub(super) fn new(attempt: AttemptId, now: Duration) -> Self {
        Self {
            attempt,
            since: now,
            leeway: Leeway::default(),
            asks: Asks::default(),
            holdings: Holdings::default(),
            parting: Parting::default(),
            unshown: Unshown::default(),
            unfetched: Set::default(),
            last: None,
            has_allocated: false,
            awaits_registration: false,
            is_rerun: false,
            has_asked: false,
            has_orders: false,
            maximum: None,
            inherited: 0,
            asked_in_full: None,
            stranger: None,
            blacklist: Set::default(),
            forgotten_blacklist: Set::default(),
            is_unknown: false,
            heard_unknown: None,
        }
    }

    /// The RM or a node has acted on a call.
    pub(super) fn served(&mut self, case: &mut Case<'_>, history: &mut History, exchange: &Arc<Exchange>) {
        match &exchange.body {
            Body::Rm(RmCall::Register { .. }, RmReply::Register(Ok(_))) => {
                (self.since, self.last, self.is_unknown) = (self.since.max(exchange.sent), None, false);
                self.awaits_registration = true;
            }
            Body::Rm(_, RmReply::Finish(Ok(is_stored))) => {
                self.tried(case, history, exchange);
                return self.parting.unregistered(*is_stored);
            }
            Body::Nm(NmCall::Start { token, requests }, NmReply::Start(reply)) => {
                let Party::Node(node) = &exchange.server else { return };
                requests.iter().for_each(|request| self.unshown.shown(&request.token));
                return self.start_served(case, history, exchange.sent, &node.host, (token, requests), reply);
            }
            _ => {}
        }
        match allocation(exchange) {
            Some((request, reply)) if exchange.sent >= self.since => {
                self.allocated(case, history, exchange, request, reply)
            }
            _ => self.tried(case, history, exchange),
        }
    }

    /// A fault has touched a call or its reply.
    pub(super) fn intercepted(
        &mut self,
        case: &mut Case<'_>,
        history: &mut History,
        action: &Action,
        exchange: &Exchange,
    ) {
        let wait = match action {
            Action::Duplicate => return,
            Action::Delay(delay) => delay.saturating_add(BACK_OFF),
            Action::Hold => Duration::MAX,
            _ => BACK_OFF,
        };
        if let Body::Rm(call, _) = &exchange.body {
            self.leeway.hinder(exchange.sent, case.now.saturating_add(wait));
            if matches!(action, Action::Drop) {
                case.meet(if matches!(call, RmCall::Finish { .. }) { Trap::NoUnregistration } else { Trap::LostReply });
                self.parting.lost(exchange.sent);
            }
        }
        self.tried(case, history, exchange);
    }

    /// Takes note of what the AM meant by a call, whether or not that had any effect.
    fn tried(&mut self, case: &mut Case<'_>, history: &mut History, exchange: &Exchange) {
        if matches!(exchange.body, Body::Rm(..)) {
            self.parting.called(exchange.sent);
        }
        match &exchange.body {
            Body::Rm(RmCall::Register { .. }, _) => self.heard_unknown = None,
            Body::Rm(RmCall::Allocate { request, .. }, _) => {
                self.has_allocated = true;
                let is_spent = self.last.as_ref().is_some_and(|(last, _)| last.sent >= exchange.sent);
                if exchange.sent >= self.since && !is_spent && !self.is_unknown {
                    self.asks.not_delivered(case.now, &request.asks);
                }
                self.fail_releases(case.now, history, request);
            }
            Body::Rm(RmCall::Finish { request, .. }, _) if !self.parting.is_finishing() => {
                self.report_overdue(case, history);
                self.parting.finishing(case, self.attempt, exchange.sent, request.status);
            }
            Body::Nm(NmCall::Start { requests, .. }, _) => {
                for request in requests {
                    self.holdings.start(case.now, &request.token, &self.leeway);
                }
            }
            Body::Nm(NmCall::Update { updates, .. }, _) => updates.iter().for_each(|token| self.unshown.shown(token)),
            Body::Nm(NmCall::Stop { containers, .. }, _) => {
                for &container in containers {
                    self.holdings.give_up(container);
                    history.workers.dropped(container);
                }
            }
            _ => {}
        }
    }

    fn fail_releases(&mut self, now: Duration, history: &mut History, request: &AllocateRequest) {
        let lost_to = if self.is_unknown { Trap::RmFailover } else { Trap::LostReply };
        for &container in &request.release {
            self.holdings.release_failed(now, container, lost_to);
            history.workers.dropped(container);
        }
    }

    fn allocated(
        &mut self,
        case: &mut Case<'_>,
        history: &mut History,
        exchange: &Arc<Exchange>,
        request: &AllocateRequest,
        reply: &AllocateResponse,
    ) {
        self.parting.called(exchange.sent);
        if let Some((last, _)) = &self.last
            && let Some((first, _)) = allocation(last).filter(|(_, first)| first.response_id == reply.response_id)
        {
            if exchange.sent > last.sent {
                self.asks.ignored(case.now, &request.asks, &first.asks, &reply.allocated);
                self.fail_releases(case.now, history, request);
            }
            return;
        }
        (self.last, self.has_allocated) = (Some((Arc::clone(exchange), false)), true);
        for &container in &request.release {
            self.holdings.released(container);
            history.workers.dropped(container);
        }
        self.note_blacklist(case, request, &reply.allocated);

        self.asks.sweep(self.holdings.keys());
        let prompt =
            self.stranger.as_mut().and_then(|(cause, is_old)| (!std::mem::replace(is_old, true)).then_some(&*cause));
        let is_prompt = |cause: &&Cause| matches!(cause, Cause::Stranger { at, .. } if exchange.sent <= *at + GRACE);
        let raised = self.asks.served(case, &request.asks, &reply.allocated, prompt.filter(is_prompt));
        self.asks.scheduled(case, request, reply.answers());
        self.unshown.called(request);
        self.holdings.called(case, &raised);
        if !raised.is_empty() && !std::mem::replace(&mut self.has_asked, true) {
            let (total, inherited) = (self.asks.open(), self.inherited);
            let demand = (!self.has_orders).then_some(total);
            if demand.is_some() && history.first_demand == Some(demand) && inherited > 0 {
                self.asked_in_full = Some(Cause::AskedInFull { at: case.now, inherited, total });
            }
            history.first_demand.get_or_insert(demand);
        }
    }

    fn note_blacklist(&mut self, case: &mut Case<'_>, request: &AllocateRequest, grants: &[Container]) {
        if !request.blacklist.is_empty() {
            self.forgotten_blacklist.clear();
            self.blacklist.extend(request.blacklist.iter().cloned());
        }
        for place in &request.unblacklist {
            self.blacklist.swap_remove(place);
            self.forgotten_blacklist.swap_remove(place);
        }
        for Container { id, node, .. } in grants.iter().filter(|it| self.forgotten_blacklist.contains(&it.node.host)) {
            let what = format!("It is on {}, which the AM had blacklisted, but only with an earlier RM.", node.host);
            case.report(Trap::RmFailover, Subject::Container(*id), what);
        }
    }

    /// A reply, or word that there is none, has reached the AM.
    pub(super) fn heard(&mut self, case: &mut Case<'_>, history: &mut History, exchange: &Exchange) {
        let reply = match &exchange.body {
            Body::Rm(_, reply) => reply,
            Body::Nm(_, reply) => {
                if !matches!(reply, NmReply::Start(Ok(batch)) if batch.failed.is_empty()) {
                    history.has_failure |= !matches!(reply, NmReply::Stop(_));
                    self.parting.hear(None);
                    self.tried(case, history, exchange);
                }
                return;
            }
        };
        match reply {
            RmReply::Register(Ok(reply)) => self.heard_registration(case, reply),
            RmReply::Allocate(Ok(reply)) => self.heard_allocation(case, history, reply),
            RmReply::Finish(Ok(_)) => {}
            _ => {
                self.leeway.hinder(exchange.sent, case.now + BACK_OFF);
                self.tried(case, history, exchange);
                return self.heard_error(case, history, exchange.sent, reply);
            }
        }
        self.leeway.answered(exchange.sent, case.now);
        self.parting.answered(exchange.sent);
    }

    fn heard_registration(&mut self, case: &mut Case<'_>, reply: &RegisterResponse) {
        // An AM takes the first answer to reach it, and a copy that comes later tells it nothing.
        if !std::mem::take(&mut self.awaits_registration) {
            return;
        }
        let told = &reply.maximum_allocation;
        if self.maximum.is_none() && !self.has_allocated {
            self.maximum = Some(told.clone());
            self.inherited = reply.inherited.iter().filter(|it| it.request_id != Container::MASTER_REQUEST_ID).count();
        } else if let Some(known) = self.maximum.as_mut().filter(|known| *known != told) {
            *known = Resource::new(known.memory_mb.max(told.memory_mb), known.vcores.max(told.vcores));
        }
        self.inherit(case, &reply.inherited);
        self.holdings.keep_tokens(case.now, &reply.nm_tokens);
        self.parting.hear(None);
    }

    fn inherit(&mut self, case: &mut Case<'_>, containers: &[Container]) {
        for container in containers.iter().filter(|container| container.id.attempt() != self.attempt) {
            case.meet(Trap::InheritedWorkers);
            self.holdings.inherited(case.now, container);
        }
    }

    fn heard_allocation(&mut self, case: &mut Case<'_>, history: &mut History, reply: &AllocateResponse) {
        let is_latest = |last: &Exchange| allocation(last).is_some_and(|(_, it)| it.response_id == reply.response_id);
        match &mut self.last {
            Some((last, is_heard @ false)) if is_latest(last) => *is_heard = true,
            _ => return,
        }
        self.inherit(case, &reply.inherited);
        for container in &reply.allocated {
            self.holdings.granted(case, container, &reply.nm_tokens, &self.asks);
        }
        self.holdings.keep_tokens(case.now, &reply.nm_tokens);
        self.unshown.heard(case, reply, &self.leeway);
        history.has_failure |= !reply.answers().rejected.is_empty();

        let (mut preempted, mut stranger, mut others, mut has_failed) = (None, None, false, false);
        let mut has_inherited_end = false;
        for &ContainerStatus { id: container, exit_status, .. } in &reply.completed {
            history.workers.dropped(container);
            let is_blameless = matches!(exit_status, ExitStatus::SUCCESS | ExitStatus::ABORTED | ExitStatus::PREEMPTED);
            let was_given_up = self.holdings.told(container);
            history.has_failure |= !is_blameless && was_given_up != Some(true);
            match was_given_up {
                Some(true) => {}
                Some(false) if exit_status == ExitStatus::PREEMPTED => preempted = Some(container),
                Some(false) => (others, has_failed) = (true, has_failed || !is_blameless),
                None => {
                    let kind = self.identify(container);
                    has_inherited_end |= kind == Stranger::EarlierAttempt;
                    case.meet(kind.trap());
                    stranger = Some(Cause::Stranger { at: case.now, container, kind });
                }
            }
        }
        if preempted.is_some() {
            case.meet(Trap::PreemptionCountedAsFailure);
        }
        if let Some(cause) = &stranger {
            self.stranger = Some((cause.clone(), false));
        }
        let news = match (stranger, preempted) {
            (Some(cause), preempted) if !has_failed => {
                // How an earlier attempt's worker ended can be a good reason to fail the application.
                let is_harmless = !others && preempted.is_none() && !has_inherited_end;
                Some(News::Stranger { cause, is_harmless })
            }
            (None, Some(container)) if !others && !history.has_failure => Some(News::Preempted(container)),
            _ => None,
        };
        self.parting.hear(news.map(|news| (case.now, news)));
    }

    fn identify(&mut self, container: ContainerId) -> Stranger {
        if self.unfetched.swap_remove(&container) {
            Stranger::NeverGranted
        } else if container.attempt() == self.attempt && !self.is_rerun {
            Stranger::ToldTwice
        } else {
            Stranger::EarlierAttempt
        }
    }

    fn heard_error(&mut self, case: &mut Case<'_>, history: &mut History, sent: Duration, reply: &RmReply) {
        use {AllocateError as A, CallError::Refused, FinishError as F, RegisterError as R};
        self.parting.hear(None);
        match reply {
            RmReply::Allocate(Err(Refused(A::NotRegistered(_))))
            | RmReply::Finish(Err(Refused(F::NotRegistered(_)))) => {
                self.heard_not_registered(case, sent);
            }
            RmReply::Register(Err(Refused(R::Token(_) | R::AttemptNotFound(_))))
            | RmReply::Allocate(Err(Refused(A::Token(_) | A::AttemptNotFound(_))))
            | RmReply::Finish(Err(Refused(F::Token(_) | F::AttemptNotFound(_)))) => self.parting.dismiss(),
            RmReply::Register(Err(Refused(R::AlreadyRegistered(_)))) => self.awaits_registration = false,
            RmReply::Allocate(Err(Refused(A::ForeignRelease(container)))) => self.holdings.give_up(*container),
            RmReply::Allocate(Err(Refused(A::InvalidAsk { priority, request_id, cause }))) => {
                history.has_failure = true;
                if let (AskError::OverMaximum { asked, maximum }, Some(told)) = (cause, &self.maximum)
                    && (told == maximum || asked.memory_mb > told.memory_mb || asked.vcores > told.vcores)
                {
                    let what = format!(
                        "The AM asked for {asked}, though its registration gave a maximum of {told}. The RM refused \
                         the whole call, with its other asks and its releases."
                    );
                    let key = AskKey::new(*priority, *request_id);
                    case.report(Trap::OverMaximum, Subject::Ask(key), what);
                }
            }
            _ => {}
        }
    }

    fn heard_not_registered(&mut self, case: &mut Case<'_>, sent: Duration) {
        if !self.is_unknown {
            return;
        }
        case.meet(Trap::RmFailover);
        // It has given up on whatever the last RM may still have on its way.
        self.last = None;
        self.parting.hear(Some((case.now, News::NotRegistered)));
        let first = *self.heard_unknown.get_or_insert(case.now);
        if sent >= first + GRACE {
            let what = format!("Since {} a new RM has refused its calls, but it has not registered again.", At(first));
            case.report(Trap::RmFailover, Subject::Attempt(self.attempt), what);
        }
    }

    /// It has been given a message from outside.
    pub(super) fn ordered(&mut self) {
        self.has_orders = true;
        self.parting.hear(None);
    }

    /// A new RM has taken over.
    pub(super) fn failover(&mut self, now: Duration) {
        self.is_unknown |= self.has_allocated || self.maximum.is_some();
        self.asks.forgotten(now);
        self.holdings.forgotten();
        self.unfetched.clear();
        self.forgotten_blacklist.extend(self.blacklist.drain(..));
        self.leeway.hinder(now, now + BACK_OFF);
    }

    /// Whether it is still held to account for its asks and containers.
    pub(super) const fn is_at_work(&self) -> bool {
        !self.parting.is_finishing() && !self.parting.is_dismissed()
    }

    /// Reports what would be a mistake if things stayed as they are.
    pub(super) fn report_overdue(&self, case: &mut Case<'_>, history: &History) {
        self.holdings.report_lapsed(case);
        if self.is_at_work() {
            self.asks.report_overdue(case, &self.leeway);
            self.holdings.report_overdue(case, self.asks.open() > 0, &self.leeway);
            history.workers.report_overdue(case, &self.leeway);
        }
    }
}
