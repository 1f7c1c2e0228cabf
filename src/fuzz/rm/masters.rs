//! ApplicationMasters that keep count of what they asked for, and what they may rely on.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    steps::{Near, Op},
    world::{World, newest},
};
use crate::{
    protocol::{
        AllocateError, AllocateRequest, AllocateResponse, CallError, FinishError, FinishRequest, MasterProtocol,
        RegisterError, RegisterRequest, next_response_id,
    },
    records::{
        AmRmToken, AttemptId, Container, ContainerId, ExecutionType, ExitStatus, FinalStatus, Place, Resource,
        ResourceRequest, Text, UpdateKind,
    },
    rm::{LaunchMaster, PlacementHandler, RmInput},
};

pub(super) struct Master {
    pub(super) attempt: AttemptId,
    token: AmRmToken,
    /// Its own container, unless it is unmanaged.
    pub(super) own: Option<Container>,
    life: Life,
    /// Whether the ResourceManager waits to hear how its launch went.
    is_unconfirmed: bool,
    /// The id for its next call, once it has registered with the present ResourceManager.
    pub(super) response_id: Option<i32>,
    last: Option<(i32, Arc<AllocateResponse>)>,
    /// By priority and request id.
    pub(super) wants: BTreeMap<(i32, i64), Want>,
    pub(super) blacklist: BTreeSet<Text>,
    /// The containers whose ends it is owed, each with whether it is still to be started.
    pub(super) holds: BTreeMap<ContainerId, bool>,
    /// The kinds of update that it has ever asked for, by container.
    pub(super) updates: BTreeSet<(ContainerId, UpdateKind)>,
    /// Growths that it will show to their nodes when it next starts containers.
    pub(super) unshown: Vec<Container>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Ordered,
    /// It was never started, so it makes no calls.
    Unborn,
    Running,
    Finishing,
    /// It has ended, but calls of its may still arrive.
    Gone,
}

/// What has been asked for under one key.
#[derive(Default)]
pub(super) struct Want {
    /// The latest size for any place.
    pub(super) size: Resource,
    /// How many more must come, and how many may. They differ as a grant that crosses a total may count towards it.
    pub(super) at_least: u32,
    at_most: u32,
    /// Whether an ask for a host or rack could stand in the way.
    pub(super) is_choosy: bool,
    pub(super) is_opportunistic: bool,
    has_places: bool,
    least_memory: Option<i64>,
    /// The hosts that have been blacklisted since before the key was first used. No hold can date from before that.
    barred: BTreeSet<Text>,
}

impl Master {
    pub(super) fn unmanaged(attempt: AttemptId, token: AmRmToken) -> Self {
        let (wants, blacklist, holds, updates, unshown) = Default::default();
        Self {
            attempt,
            token,
            own: None,
            life: Life::Running,
            is_unconfirmed: false,
            response_id: None,
            last: None,
            wants,
            blacklist,
            holds,
            updates,
            unshown,
        }
    }

    /// A new ResourceManager owes it nothing, and has not heard of an order to launch it.
    pub(super) fn lose_rm(&mut self) {
        let life = if self.life == Life::Ordered { Life::Unborn } else { self.life };
        *self = Self { own: self.own.take(), life, ..Self::unmanaged(self.attempt, self.token.clone()) };
    }

    fn note_asks(&mut self, request: &AllocateRequest, handler: PlacementHandler) {
        self.updates.extend(request.updates.iter().map(|it| (it.container, it.update.kind())));
        for scheduled in &request.scheduling_requests {
            let want = self.wants.entry((scheduled.priority, scheduled.request_id)).or_default();
            want.at_most = scheduled.count + if handler == PlacementHandler::Processor { want.at_most } else { 0 };
        }
        self.blacklist.extend(request.blacklist.iter().cloned());
        self.blacklist.retain(|host| !request.unblacklist.contains(host));
        for ask in &request.asks {
            let barred = || Want { barred: self.blacklist.clone(), ..Want::default() };
            let want = self.wants.entry((ask.priority, ask.request_id)).or_insert_with(barred);
            want.is_opportunistic |= ask.execution_type == ExecutionType::Opportunistic;
            // An opportunistic ask that is too large is cut to the maximum. And the key of the master's own container can
            // still have that one's hosts, with their size.
            let is_own_key = (ask.priority, ask.request_id) == (0, Container::MASTER_REQUEST_ID);
            let least = if want.is_opportunistic || is_own_key { 0 } else { ask.resource.memory_mb };
            want.least_memory = Some(least.min(want.least_memory.unwrap_or(i64::MAX)));
            let has_other_entries = want.has_places || (ask.place != Place::Any && want.at_most > 0);
            want.is_choosy |= !ask.relax_locality || (has_other_entries && ask.resource != want.size);
            want.size = ask.resource.clone();
            match ask.place {
                Place::Any => (want.at_least, want.at_most) = (ask.count, ask.count),
                Place::Named(_) => want.has_places = true,
            }
        }
    }
}

impl World<'_> {
    pub(super) fn act_as_master(&mut self, op: Op) -> Option<()> {
        let count = self.masters.len();
        let pick = |master| newest(count, master);
        let host = |world: &Self, node: usize| world.nodes[node % world.nodes.len()].id.host.clone();
        let empty = AllocateRequest::default();
        match op {
            Op::Ask { master, count, memory, cores, gpus, priority, request_id, near } => {
                let ask = ResourceRequest::new(self.node_size(memory, cores, gpus), count);
                let asks = near.asks(&ask.priority(priority).request_id(request_id));
                self.allocate_as(pick(master)?, AllocateRequest { asks, ..empty })
            }
            Op::Allocate { master } => self.allocate_as(pick(master)?, empty),
            Op::Release { master, container } => {
                let holds = &mut self.masters[pick(master)?].holds;
                let (&id, is_unstarted) =
                    newest(holds.len(), container).and_then(|index| holds.iter_mut().nth(index))?;
                let was_unstarted = std::mem::take(is_unstarted);
                let outcome = self.allocate_as(pick(master)?, empty.release(id));
                self.masters[pick(master)?].holds.entry(id).and_modify(|it| *it = was_unstarted && outcome.is_none());
                outcome
            }
            Op::Blacklist { master, node } => self.allocate_as(pick(master)?, empty.blacklist(host(self, node))),
            Op::Unblacklist { master, node } => self.allocate_as(pick(master)?, empty.unblacklist(host(self, node))),
            Op::RepeatAllocate { master } => self.repeat(pick(master)?),
            Op::WrongAllocate { master } => {
                let Master { token, response_id, .. } = &self.masters[pick(master)?];
                self.expect_refusal(
                    token.clone(),
                    next_response_id((*response_id)?),
                    "a response id that was never issued",
                )
            }
            Op::Forge { master } => {
                let Master { token, response_id, .. } = &self.masters[pick(master)?];
                let mut bytes = token.as_bytes().to_vec();
                *bytes.last_mut()? ^= 1;
                self.expect_refusal(AmRmToken::from_bytes(&bytes), (*response_id)?, "a forged token")
            }
            Op::Launch { master } => self.launch(pick(master)?, true),
            Op::LaunchFails { master } => self.launch(pick(master)?, false),
            Op::Register { master } => self.register(pick(master)?),
            Op::Start { master } => pick(master).map(|master| self.start_containers(master)),
            Op::Finish { master } => self.finish(pick(master)?),
            Op::MasterExits { master, status } => pick(master).map(|master| self.exit(master, status.into())),
            Op::MasterLost { master } => {
                self.exit(pick(master)?, ExitStatus::ABORTED);
                self.tell(RmInput::MasterLost(self.masters[pick(master)?].attempt));
                Some(())
            }
            _ => None,
        }
    }

    pub(super) fn on_launch_order(&mut self, order: LaunchMaster) {
        let attempt = order.attempt;
        let is_decided = self.application(attempt.application()).is_some_and(|app| app.is_decided || app.end.is_some());
        self.require(!is_decided, "runs again after its end", format_args!("{attempt} is launched"));
        self.note_grant(&order.container);
        let Some(token) = order.launch.master_token else {
            return self.trial.violate("launch has no token", format_args!("{attempt} is launched without one"));
        };
        self.masters.push(Master {
            own: Some(order.container),
            life: Life::Ordered,
            is_unconfirmed: true,
            ..Master::unmanaged(attempt, token)
        });
    }

    /// Starts its process, if that is still to be done.
    fn spawn(&mut self, index: usize, may_succeed: bool) {
        if let Master { life: Life::Ordered, own: Some(Container { id, .. }), .. } = self.masters[index] {
            let has_started = may_succeed && self.start_on_node(id) == Some(true);
            self.masters[index].life = if has_started { Life::Running } else { Life::Unborn };
        }
    }

    fn launch(&mut self, index: usize, may_succeed: bool) -> Option<()> {
        self.spawn(index, may_succeed);
        let master = &mut self.masters[index];
        let attempt = std::mem::take(&mut master.is_unconfirmed).then_some(master.attempt)?;
        if may_succeed && master.life != Life::Unborn {
            self.tell(RmInput::MasterLaunched(attempt));
        } else {
            self.tell(RmInput::MasterLaunchFailed { attempt, diagnostics: "its node did not answer".into() });
        }
        Some(())
    }

    pub(super) fn is_alive(&self, index: usize) -> bool {
        let master = &self.masters[index];
        matches!(master.life, Life::Running | Life::Finishing)
            && master.own.as_ref().is_none_or(|own| self.runs(own.id))
    }

    pub(super) fn tend_master(&mut self, index: usize) {
        self.launch(index, true);
        if !self.is_alive(index) {
            return;
        }
        if self.masters[index].life == Life::Finishing {
            self.finish(index);
        } else if self.allocate_as(index, AllocateRequest::default()).is_some() {
            self.start_containers(index);
        }
    }

    fn exit(&mut self, index: usize, status: ExitStatus) {
        let master = &mut self.masters[index];
        if !matches!(master.life, Life::Ordered | Life::Unborn) {
            master.life = Life::Gone;
            master.own.as_ref().map(|own| own.id).into_iter().for_each(|own| self.end_on_node(own, status));
        }
    }

    fn start_containers(&mut self, index: usize) {
        let unstarted: Vec<_> = self.masters[index].holds.iter().filter(|(_, it)| **it).map(|(&id, _)| id).collect();
        for id in unstarted {
            let is_unstarted = self.start_on_node(id).is_none();
            self.masters[index].holds.insert(id, is_unstarted);
        }
        std::mem::take(&mut self.masters[index].unshown).iter().for_each(|container| self.update_on_node(container));
    }

    fn register(&mut self, index: usize) -> Option<()> {
        self.spawn(index, true);
        if self.masters[index].life == Life::Unborn {
            return None;
        }
        match self.register_application_master(&self.masters[index].token.clone(), RegisterRequest::default()) {
            Ok(reply) => {
                (self.masters[index].response_id, self.masters[index].last) = (Some(0), None);
                self.inherit(index, &reply.inherited);
                Some(())
            }
            Err(CallError::Refused(RegisterError::AlreadyRegistered(_))) => None,
            Err(_) => {
                self.exit(index, ExitStatus(1));
                None
            }
        }
    }

    fn inherit(&mut self, index: usize, containers: &[Container]) {
        for &Container { id, .. } in containers {
            self.require(
                self.granted.contains_key(&id),
                "grant was not asked for",
                format_args!("{id} is inherited, but was never granted"),
            );
            self.masters[index].holds.entry(id).or_default();
        }
    }

    pub(super) fn finish(&mut self, index: usize) -> Option<()> {
        self.masters[index].response_id.map(drop).or_else(|| self.register(index))?;
        let master = &mut self.masters[index];
        let (token, id, is_managed) = (master.token.clone(), master.attempt.application(), master.own.is_some());
        if master.life == Life::Running {
            master.life = Life::Finishing;
        }
        match self.finish_application_master(&token, FinishRequest::new(FinalStatus::Succeeded)) {
            Ok(false) => {}
            Ok(true) => {
                self.application(id)?.is_decided |= is_managed;
                self.exit(index, ExitStatus::SUCCESS);
            }
            Err(CallError::Refused(FinishError::NotRegistered(_))) => self.masters[index].response_id = None,
            Err(_) => self.exit(index, ExitStatus(1)),
        }
        Some(())
    }

    fn expect_refusal(&mut self, token: AmRmToken, response_id: i32, what: &str) -> Option<()> {
        let is_refused = self.allocate(&token, AllocateRequest::new(response_id)).is_err();
        self.require(is_refused, "bad call is accepted", format_args!("an allocate call with {what} is answered"));
        Some(())
    }

    /// The repeat has an ask, which must be ignored. If it is not, its grants show that.
    fn repeat(&mut self, index: usize) -> Option<()> {
        let Master { attempt, ref token, ref last, .. } = self.masters[index];
        let (token, (response_id, first)) = (token.clone(), last.clone()?);
        let ask = ResourceRequest::new(Resource::new(1024, 1), 1).request_id(99);
        let second = match self.allocate(&token, AllocateRequest::new(response_id).ask(ask)) {
            Err(CallError::Refused(AllocateError::AttemptNotFound(_) | AllocateError::Token(_))) => return None,
            second => second,
        };
        let detail = format_args!("a call of {attempt} got {first:?}, and its repeat got {second:?}");
        self.require(second.as_ref() == Ok(&first), "repeat gets another reply", detail);
        Some(())
    }

    /// Makes an allocate call, after registering if need be. Returns `None` if it is refused.
    pub(super) fn allocate_as(&mut self, index: usize, mut request: AllocateRequest) -> Option<()> {
        self.masters[index].response_id.map(drop).or_else(|| self.register(index))?;
        let Master { attempt, ref token, response_id, .. } = self.masters[index];
        request.response_id = response_id?;
        match self.allocate(&token.clone(), request.clone()) {
            Ok(reply) => {
                self.hear(index, &request, reply);
                return Some(());
            }
            Err(CallError::Refused(AllocateError::AttemptNotFound(_) | AllocateError::Token(_))) => {
                self.exit(index, ExitStatus(1));
            }
            Err(CallError::Refused(
                error @ (AllocateError::NotRegistered(_) | AllocateError::WrongResponseId { .. }),
            )) => {
                self.require(false, "good call is refused", format_args!("{attempt} is told: {error}"));
            }
            Err(error) => self.note(format_args!("  {attempt} is told: {error}")),
        }
        None
    }

    fn hear(&mut self, index: usize, request: &AllocateRequest, reply: Arc<AllocateResponse>) {
        let (attempt, sent, got) = (self.masters[index].attempt, request.response_id, reply.response_id);
        let detail = format_args!("a call of {attempt} with id {sent} is answered with {got}");
        self.require(got == next_response_id(sent), "wrong response id", detail);

        // A grant counts against the totals from before the call if they allow it, and else against the new ones.
        let master = &mut self.masters[index];
        let mut is_older = |container: &Container| {
            let is_guaranteed = container.execution_type == ExecutionType::Guaranteed;
            let want = master.wants.get_mut(&(container.priority, container.request_id)).filter(|_| is_guaranteed);
            want.and_then(|want| want.at_most.checked_sub(1).map(|fewer| want.at_most = fewer)).is_some()
        };
        let older: Vec<_> = reply.allocated.iter().map(&mut is_older).collect();
        master.note_asks(request, self.subject.config.placement_handler);
        for (container, is_older) in reply.allocated.iter().zip(older) {
            self.check_grant(index, container, is_older);
        }
        self.inherit(index, &reply.inherited);
        for status in &reply.completed {
            self.note(format_args!("  {attempt} hears that {} ended with {}", status.id, status.exit_status));
            self.progress += u64::from(self.masters[index].holds.remove(&status.id).is_some());
            self.ended.insert(status.id);
        }
        reply.allocated.iter().for_each(|container| self.check_constraint(index, container));
        reply.answers().updated.iter().for_each(|updated| self.hear_of_update(index, updated));
        let master = &mut self.masters[index];
        master.wants.values_mut().for_each(|want| want.barred.retain(|host| master.blacklist.contains(host)));
        master.token = reply.master_token.clone().unwrap_or_else(|| master.token.clone());
        (master.response_id, master.last) = (Some(got), Some((sent, reply)));
    }

    fn check_grant(&mut self, index: usize, container: &Container, is_older: bool) {
        self.note_grant(container);
        let Container { id, ref node, ref resource, priority, request_id, .. } = *container;
        let master = &mut self.masters[index];
        master.holds.insert(id, true);
        let want = master.wants.entry((priority, request_id)).or_default();
        let is_asked = (is_older || want.at_most > 0) && id.attempt() == master.attempt;
        // An opportunistic grant is made after the call's changes to the blacklist.
        let barred =
            if container.execution_type == ExecutionType::Guaranteed { &want.barred } else { &master.blacklist };
        let (least, is_barred) = (want.least_memory.unwrap_or(0), barred.contains(&node.host));
        want.at_most = want.at_most.saturating_sub((!is_older).into());
        want.at_least = want.at_least.saturating_sub(1);
        let detail = format_args!("{id} comes for priority {priority} and request id {request_id}, which want no more");
        self.require(is_asked, "grant was not asked for", detail);
        let detail = format_args!("{id} has {resource}, and {least} MB were asked for");
        self.require(resource.memory_mb >= least, "grant is too small", detail);
        self.require(!is_barred, "grant is on a blacklisted node", format_args!("{id} is on {}", node.host));
    }

    fn note_grant(&mut self, container: &Container) {
        let Container { id, node, resource, .. } = container;
        self.note(format_args!("  {id} is handed out, with {resource} on {}", node.host));
        let is_new = self.granted.insert(*id, (container.clone(), self.epoch)).is_none();
        self.require(is_new, "id is used twice", format_args!("{id} is handed out again"));
        self.progress += 1;
    }
}

impl Near {
    pub(super) fn asks(self, ask: &ResourceRequest) -> Vec<ResourceRequest> {
        let places: &[_] = match self {
            Self::Anywhere => &[("*", true)],
            Self::Preferring => &[("n1", true), ("/r0", true), ("*", true)],
            Self::Only => &[("n2", true), ("/r1", false), ("*", false)],
            Self::HostAlone => &[("n1", true)],
            Self::Unknown => &[("nowhere", true), ("/nowhere", true), ("*", true)],
        };
        places.iter().map(|&(place, relaxes)| ask.clone().at(place).relax_locality(relaxes)).collect()
    }
}
