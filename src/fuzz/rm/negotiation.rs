//! Opportunistic containers, updates and constraints: the steps, and what an ApplicationMaster may rely on.

use super::{
    ours,
    steps::{Near, Op, Rule},
    world::{World, newest},
};
use crate::{
    protocol::{AllocateRequest, ClientProtocol},
    records::{
        Constraint, Container, ExecutionType, Namespace, Resource, ResourceRequest, SchedulingRequest, Scope,
        SignalCommand, Update, UpdateKind, UpdateRequest, UpdatedContainer,
    },
    scheduler::Updates,
};

const TAGS: [&str; 3] = ["a", "b", "c"];

/// These asks have priorities of their own, so that no other ask has one of their keys.
const SPARE_PRIORITY: i32 = 1000;
const TAGGED_PRIORITY: i32 = 1001;

/// One id for each tag and rule, since only the count of a scheduling request can change.
const fn request_id(tag: usize, rule: Rule) -> i64 {
    (rule as usize * TAGS.len() + tag) as i64
}

impl World<'_> {
    pub(super) fn negotiate(&mut self, op: Op) -> Option<()> {
        let pick = |master| newest(self.masters.len(), master);
        let held = |master, container| {
            let holds = &self.masters[pick(master)?].holds;
            Some(&self.granted.get(holds.keys().nth(newest(holds.len(), container)?)?)?.0)
        };
        let call = AllocateRequest::default();
        let (master, call) = match op {
            Op::AskSpare { master, count, memory, near } => {
                let ask = ResourceRequest::new(Resource::new(memory, 1), count).opportunistic();
                // An opportunistic ask for a host is served even with none for any place.
                let near = if matches!(near, Near::HostAlone | Near::Only) { Near::Anywhere } else { near };
                (master, AllocateRequest { asks: near.asks(&ask.priority(SPARE_PRIORITY).request_id(memory)), ..call })
            }
            Op::Schedule { master, count, tag, rule } => {
                let tag = tag % TAGS.len();
                let mut request = SchedulingRequest::new(Resource::new(1024 << tag, 1), count).tag(TAGS[tag]);
                request.constraint = match rule {
                    Rule::Freely => None,
                    Rule::Apart => Some(Constraint::not_with(Scope::Node, TAGS[tag])),
                    Rule::Following => Some(Constraint::with(Scope::Rack, Namespace::All.tag(TAGS[0]))),
                    Rule::Thinly => Some(Constraint::count(Scope::Rack, TAGS[tag], ..=1)),
                };
                (master, call.schedule(request.priority(TAGGED_PRIORITY).request_id(request_id(tag, rule))))
            }
            Op::Resize { master, container, memory } => {
                let container = held(master, container)?;
                let size = container.resource.clone().with(Resource::MEMORY, memory);
                let update =
                    if memory > container.resource.memory_mb { Update::Grow(size) } else { Update::Shrink(size) };
                (master, call.update(UpdateRequest::new(container, update)))
            }
            Op::Retype { master, container } => {
                let container = held(master, container)?;
                let is_guaranteed = container.execution_type == ExecutionType::Guaranteed;
                (
                    master,
                    call.update(UpdateRequest::new(
                        container,
                        if is_guaranteed { Update::Demote } else { Update::Promote },
                    )),
                )
            }
            Op::Signal { master, container } => {
                let id = held(master, container)?.id;
                let user = self.application(id.application())?.user;
                return self.signal_container(user, id, SignalCommand::ForcefulShutdown).ok();
            }
            _ => return None,
        };
        // A refusal is an answer too: not every policy takes constraints.
        self.allocate_as(pick(master)?, call);
        Some(())
    }

    /// Checks that a container that was to be apart is, from the earlier ones whose ends have not been told.
    pub(super) fn check_constraint(&mut self, index: usize, container: &Container) {
        let is_apart = |tag: &usize| {
            (container.priority, container.request_id) == (TAGGED_PRIORITY, request_id(*tag, Rule::Apart))
        };
        let Some(tag) = (0..TAGS.len()).find(is_apart).map(|tag| TAGS[tag]) else { return };
        let Container { id, node, .. } = container;
        let earlier =
            self.masters[index].holds.range(id.attempt().container(0)..*id).filter_map(|(id, _)| self.granted.get(id));
        let mut beside = earlier.filter(|(other, epoch)| other.node == *node && *epoch == self.epoch);
        if let Some(other) =
            beside.find(|(other, _)| other.tags.iter().any(|tags| tags[0] == tag)).map(|(other, _)| other.id)
        {
            let detail = format_args!("{id} was to be apart from tag {tag}, and is on {} with {other}", node.host);
            self.require(false, "constraint is broken", detail);
        }
    }

    pub(super) fn hear_of_update(&mut self, index: usize, UpdatedContainer { kind, container }: &UpdatedContainer) {
        let Container { id, resource, version, execution_type, .. } = container;
        self.note(format_args!("  {id} is at version {version} after a {kind}, with {resource}"));
        // A shrink also comes to undo a growth, which may have been an earlier attempt's.
        let is_asked = *kind == UpdateKind::Shrink || self.masters[index].updates.contains(&(*id, *kind));
        self.require(is_asked, "update was not asked for", format_args!("{id} gets a {kind}"));
        let Some((known, epoch)) = self.granted.get_mut(id) else { return };
        // A restarted ResourceManager goes by what the node has heard.
        let (before, is_current) = (std::mem::replace(known, container.clone()), *epoch == self.epoch);
        let is_sound = match kind {
            UpdateKind::Grow => resource.memory_mb >= before.resource.memory_mb,
            UpdateKind::Shrink => resource.memory_mb <= before.resource.memory_mb,
            UpdateKind::Promote => *execution_type == ExecutionType::Guaranteed,
            UpdateKind::Demote => *execution_type == ExecutionType::Opportunistic,
        };
        let detail = format_args!("{before:?} becomes {container:?} by a {kind}");
        self.require(!is_current || (is_sound && *version == before.version + 1), "update is wrong", detail);
        match kind {
            UpdateKind::Grow => self.masters[index].unshown.push(container.clone()),
            _ => self.update_on_node(container),
        }
    }

    /// Whether a master's own updates may stand in its way, as they can in Hadoop: by an ask for room that outlives its
    /// container, or by room that is granted and never handed over.
    pub(super) fn is_own_obstacle(&self, index: usize) -> bool {
        let master = &self.masters[index];
        let pending =
            ours(&*self.rm).and_then(|rm| rm.why_pending(master.attempt.application()).ok()).unwrap_or_default();
        let has_grown = master.updates.iter().any(|(_, kind)| *kind == UpdateKind::Grow);
        pending.iter().any(|ask| ask.key.update.is_some())
            || (has_grown && (self.subject.policy)().updates() == Updates::ExecutionType)
    }
}
