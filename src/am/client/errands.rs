//! Every call but those to the ResourceManager. Many can be under way, and each is repeated until it is answered.

use std::mem;

use super::{ChangeFailure, Stage, questions::Question, roll_call::RollCall};
use crate::{
    am::{
        AmInput, ApplicationMaster, Context, Effect, Shutdown, StartFailure, TaskState, Why,
        agenda::{Agenda, is_due},
        packaging::DEFAULT_RACK,
    },
    collections::{Map, Set},
    protocol::{CallError, CallId, NmCall, NmReply, NodeAccessError, StartContainerRequest, StartError},
    records::{Container, ContainerId, ContainerToken, Launch, NmToken, NodeId, Text, Timestamp, UpdatedContainer},
};

pub(super) const NO_ANSWER: Text = Text::from_static("the host did not answer");

struct Start {
    container: ContainerId,
    node: NodeId,
    token: ContainerToken,
    launch: Box<dyn Fn() -> Launch + Send>,
}

enum Errand {
    Start(Box<Start>),
    RollCall(RollCall),
    /// Shows a node the token of a container that has been updated.
    PassOn(Box<UpdatedContainer>),
    Stop(NodeId, ContainerId),
    Save(Vec<u8>),
    Load,
    Publish(Text, Vec<u8>),
    Resolve(Text),
    Question(Question),
}

struct Pending {
    errand: Errand,
    first_sent: Option<Timestamp>,
}

pub(in crate::am) struct Errands {
    pending: Agenda<CallId, Pending>,
    /// The ResourceManager sends a node's token only once.
    tokens: Map<NodeId, NmToken>,
    /// Nodes whose one new token may have been in a registration reply that was lost.
    doubtful: Set<NodeId>,
    state: Option<Vec<u8>>,
    /// Whether `state` is newer than any save that has been sent. Saves go one at a time, so that the last one wins.
    unsaved: bool,
    saving: bool,
    new_starts: Vec<Errand>,
    /// Starts that wait for the save under way.
    held_starts: Vec<Errand>,
    new_files: Map<Text, Vec<u8>>,
    publishing: Map<Text, CallId>,
}

impl Errands {
    pub(in crate::am) fn new() -> Self {
        Self {
            pending: Agenda::new(),
            tokens: Map::default(),
            doubtful: Set::default(),
            state: None,
            unsaved: false,
            saving: false,
            new_starts: Vec::new(),
            held_starts: Vec::new(),
            new_files: Map::default(),
            publishing: Map::default(),
        }
    }

    pub(super) fn keep_tokens(&mut self, tokens: &[NmToken]) {
        for token in tokens {
            self.doubtful.swap_remove(&token.node);
            self.tokens.insert(token.node.clone(), token.clone());
        }
    }

    pub(super) fn token_for(&self, node: &NodeId) -> Option<NmToken> {
        self.tokens.get(node).cloned()
    }

    pub(super) fn doubt_tokens(&mut self, reply_was_lost: bool) {
        self.doubtful = self.tokens.keys().filter(|_| reply_was_lost).cloned().collect();
    }

    /// Returns `false` if there is no token for the container's node.
    pub(in crate::am) fn queue_start(&mut self, container: &Container, launch: Box<dyn Fn() -> Launch + Send>) -> bool {
        let possible = self.tokens.contains_key(&container.node);
        if possible {
            let start =
                Start { container: container.id, node: container.node.clone(), token: container.token.clone(), launch };
            self.new_starts.push(Errand::Start(Box::new(start)));
        }
        possible
    }

    pub(in crate::am) fn save(&mut self, state: Vec<u8>) {
        (self.state, self.unsaved) = (Some(state), true);
    }

    pub(in crate::am) fn state(&self) -> Option<&[u8]> {
        self.state.as_deref()
    }

    pub(in crate::am) fn publish(&mut self, name: Text, contents: Vec<u8>) {
        // Repeating an older version of the file could overwrite this one.
        if let Some(older) = self.publishing.swap_remove(&name) {
            self.pending.remove(older);
        }
        self.new_files.insert(name, contents);
    }

    pub(super) fn is_writing(&self) -> bool {
        self.saving || !self.publishing.is_empty()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    pub(super) fn deadline(&self) -> Option<Timestamp> {
        self.pending.first().map(|(due, _)| due)
    }
}

impl<A: ApplicationMaster> Context<A> {
    pub(super) fn load_state(&mut self) {
        // Even a first attempt can have run before: unmanaged, or retried by its node.
        self.begin(Errand::Load);
    }

    /// Begins what the callbacks have asked for.
    pub(super) fn begin_errands(&mut self) {
        for host in self.demand.take_lookups() {
            self.begin(Errand::Resolve(host));
        }
        for (name, contents) in mem::take(&mut self.errands.new_files) {
            let call = self.begin(Errand::Publish(name.clone(), contents));
            self.errands.publishing.insert(name, call);
        }
        if self.errands.unsaved && !self.errands.saving {
            (self.errands.unsaved, self.errands.saving) = (false, true);
            self.begin(Errand::Save(self.errands.state.clone().unwrap_or_default()));
        }
        if !self.errands.unsaved {
            self.errands.held_starts.append(&mut self.errands.new_starts);
        }
        if !self.errands.saving {
            self.begin_held_starts();
        }
    }

    fn begin_held_starts(&mut self) {
        for start in mem::take(&mut self.errands.held_starts) {
            self.begin(start);
        }
    }

    fn begin(&mut self, errand: Errand) -> CallId {
        let call = self.next_call();
        self.send(call, Pending { errand, first_sent: None });
        call
    }

    /// Has a node stop a released or preempted container. The ResourceManager orders that too, but only once, and a node that
    /// restarts can miss the order.
    pub(super) fn begin_stop(&mut self, node: NodeId, container: ContainerId) {
        self.begin(Errand::Stop(node, container));
    }

    pub(super) fn begin_passing_on(&mut self, updated: UpdatedContainer) {
        self.begin(Errand::PassOn(Box::new(updated)));
    }

    pub(super) fn begin_question(&mut self, question: Question) -> CallId {
        self.begin(Errand::Question(question))
    }

    pub(super) fn begin_roll_call_at(&mut self, time: Timestamp, roll_call: RollCall) {
        let call = self.next_call();
        self.errands.pending.insert(call, time, Pending { errand: Errand::RollCall(roll_call), first_sent: None });
    }

    fn send(&mut self, call: CallId, mut pending: Pending) {
        pending.first_sent.get_or_insert(self.now);
        self.effects.push_back(match &pending.errand {
            Errand::Start(start) => {
                // A start is dropped once its task has ended.
                let token = self.tasks.owner(start.container).and_then(|_| self.errands.tokens.get(&start.node));
                let Some(token) = token.cloned() else { return };
                let requests = vec![StartContainerRequest { token: start.token.clone(), launch: (start.launch)() }];
                let request = NmCall::Start { token, requests };
                Effect::CallNm { call, node: start.node.clone(), request }
            }
            Errand::RollCall(RollCall { node, containers }) => {
                let containers: Vec<_> =
                    containers.iter().copied().filter(|&id| self.running_in(id).is_some()).collect();
                let Some(token) = self.errands.tokens.get(node).filter(|_| !containers.is_empty()) else { return };
                Effect::CallNm {
                    call,
                    node: node.clone(),
                    request: NmCall::Statuses { token: token.clone(), containers },
                }
            }
            Errand::Stop(node, container) => {
                let Some(token) = self.errands.tokens.get(node).cloned() else { return };
                Effect::CallNm {
                    call,
                    node: node.clone(),
                    request: NmCall::Stop { token, containers: vec![*container] },
                }
            }
            Errand::PassOn(updated) => {
                let Container { id, node, token: update, .. } = &updated.container;
                let Some(token) = self.tasks.owner(*id).and_then(|_| self.errands.token_for(node)) else { return };
                Effect::CallNm {
                    call,
                    node: node.clone(),
                    request: NmCall::Update { token, updates: vec![update.clone()] },
                }
            }
            Errand::Save(state) => Effect::Save { call, state: state.clone() },
            Errand::Load => Effect::Load { call },
            Errand::Publish(name, contents) => Effect::Publish { call, name: name.clone(), contents: contents.clone() },
            Errand::Resolve(host) => Effect::Resolve { call, host: host.clone() },
            Errand::Question(question) => question.effect(call),
        });
        self.errands.pending.insert(call, self.now + self.config.call_timeout, pending);
    }

    pub(super) fn repeat_errands(&mut self, am: &mut A) {
        while let Some((due, call)) = self.errands.pending.first()
            && is_due(due, self.now)
            && !matches!(self.stage, Stage::Stopped)
            && let Some(pending) = self.errands.pending.remove(call)
        {
            let may_repeat = !matches!(pending.errand, Errand::Question(Question::Nm(..)));
            if may_repeat && pending.first_sent.is_none_or(|sent| self.now.since(sent) < self.config.patience) {
                self.send(call, pending);
                continue;
            }
            match pending.errand {
                Errand::Start(start) => self.started(am, start.container, Err(StartFailure::Unreachable)),
                Errand::RollCall(roll_call) => self.declare_lost(am, roll_call.containers),
                Errand::PassOn(updated) => self.tell_update(am, &updated, Err(ChangeFailure::NoAnswer)),
                Errand::Stop(..) => {}
                Errand::Save(_) => self.shut_down(am, &Shutdown::Save(NO_ANSWER)),
                Errand::Load => self.shut_down(am, &Shutdown::Load(NO_ANSWER)),
                Errand::Publish(name, _) => self.published(am, &name, Err(NO_ANSWER)),
                Errand::Resolve(host) => self.demand.resolved(host, DEFAULT_RACK),
                Errand::Question(_) => self.question_settled(am, call, None),
            }
        }
    }

    /// Takes the answer to the errand `call`. Anything that does not settle the errand has it repeated soon.
    pub(super) fn errand_answered(&mut self, am: &mut A, call: CallId, answer: AmInput) {
        let Some(pending) = self.errands.pending.remove(call) else { return };
        match (&pending.errand, answer) {
            (Errand::Start(start), AmInput::NmReply { reply, .. }) => match start_outcome(start.container, reply) {
                // Every start on this node would fail from now on. Only a new attempt gets another token.
                Some(Err(StartFailure::Access(NodeAccessError::NmToken(_))))
                    if self.errands.doubtful.contains(&start.node) =>
                {
                    self.shut_down(am, &Shutdown::TokenLost(start.node.clone()));
                }
                Some(outcome) => self.started(am, start.container, outcome),
                None => self.repeat_soon(call, pending),
            },
            (Errand::RollCall(roll_call), AmInput::NmReply { reply, .. }) => {
                if !self.roll_call_answered(am, roll_call, reply) {
                    self.repeat_soon(call, pending);
                }
            }
            (Errand::Stop(..), AmInput::NmReply { reply: NmReply::Stop(Ok(_)), .. }) => {}
            (Errand::Stop(..), AmInput::NmReply { reply: NmReply::Stop(Err(CallError::Refused(refusal))), .. })
                if refusal != NodeAccessError::NotReady => {}
            (Errand::PassOn(updated), AmInput::NmReply { reply, .. }) => {
                match self.passing_outcome(&updated.container, reply) {
                    Some(outcome) => self.tell_update(am, updated, outcome),
                    None => self.repeat_soon(call, pending),
                }
            }
            (Errand::Save(_), AmInput::Saved { result: Ok(()), .. }) => {
                self.errands.saving = false;
                self.begin_held_starts();
            }
            (Errand::Save(_), AmInput::Saved { result: Err(cause), .. }) => self.shut_down(am, &Shutdown::Save(cause)),
            (Errand::Load, AmInput::Loaded { result: Ok(state), .. }) => {
                (self.errands.state, self.stage) = (state, Stage::Registering);
            }
            (Errand::Load, AmInput::Loaded { result: Err(cause), .. }) => self.shut_down(am, &Shutdown::Load(cause)),
            (Errand::Publish(name, _), AmInput::Published { result, .. }) => self.published(am, name, result),
            (Errand::Resolve(host), AmInput::Resolved { result, .. }) => {
                self.demand.resolved(host.clone(), result.map_or(DEFAULT_RACK, |location| location.rack));
            }
            (Errand::Question(_), answer) => self.question_settled(am, call, Some(answer)),
            _ => self.repeat_soon(call, pending),
        }
    }

    fn repeat_soon(&mut self, call: CallId, pending: Pending) {
        self.errands.pending.insert(call, self.now + self.config.retry_interval, pending);
    }

    fn published(&mut self, am: &mut A, name: &Text, source: Result<Text, Text>) {
        self.errands.publishing.swap_remove(name);
        self.call(am, |am, cx| am.on_published(cx, name, source));
    }

    fn started(&mut self, am: &mut A, container: ContainerId, outcome: Result<(), StartFailure>) {
        let Some((task, container)) = self.tasks.advance(container, TaskState::Starting, TaskState::Running) else {
            return;
        };
        let (task, container) = (task.clone(), container.clone());
        self.call(am, |am, cx| match outcome {
            Ok(()) => am.on_started(cx, task, &container),
            Err(cause) => cx.end(task, Why::StartFailed(cause)),
        });
    }
}

/// What `reply` says of the start of `container`; `None` if the call should be repeated.
fn start_outcome(container: ContainerId, reply: NmReply) -> Option<Result<(), StartFailure>> {
    match reply {
        NmReply::Start(Ok(batch)) if batch.succeeded.contains(&container) => Some(Ok(())),
        NmReply::Start(Ok(batch)) => match batch.failed.into_iter().find(|(id, _)| *id == container)? {
            // Only this errand starts the container, so an earlier copy of the call got through.
            (_, StartError::AlreadyStarted) => Some(Ok(())),
            (_, refusal) => Some(Err(StartFailure::Refused(refusal))),
        },
        NmReply::Start(Err(CallError::Refused(refusal))) if refusal != NodeAccessError::NotReady => {
            Some(Err(StartFailure::Access(refusal)))
        }
        _ => None,
    }
}
