//! A client whose every call the test answers itself.

use std::{sync::Arc, time::Duration};

use worsted::{
    am::{AmInput, Client, Effect, Startup},
    protocol::{
        AllocateError, AllocateRequest, AllocateResponse, Batch, CallId, Machine, NmCall, NmReply, RegisterResponse,
        RmCall, RmReply, StartError,
    },
    records::{
        AmRmToken, ApplicationId, AttemptId, Container, ContainerId, ContainerStatus, ContainerToken, ExitStatus,
        NmToken, NodeId, Opaque, Resource, Timestamp,
    },
};

use crate::probe::{Action, GB, Probe, Seen};

pub(crate) const MAXIMUM: Resource = Resource::new(8192, 4);
pub(crate) const FIRST: AttemptId = ApplicationId::new(Timestamp::ZERO, 1).attempt(1);
pub(crate) const SECOND: AttemptId = FIRST.application().attempt(2);

/// The first attempt's container `number`.
pub(crate) const fn c(number: u64) -> ContainerId {
    FIRST.container(number)
}

/// A grant on n1 for request id 0.
pub(crate) fn container(id: ContainerId) -> Container {
    let mut container = Container::new(id, NodeId::new("n1", 8041), GB);
    container.token = ContainerToken::from_bytes(id.to_string().as_bytes());
    container
}

pub(crate) fn nm_token() -> NmToken {
    NmToken { node: NodeId::new("n1", 8041), token: Opaque::from_bytes(b"n1") }
}

pub(crate) fn registration(inherited: impl IntoIterator<Item = Container>) -> RegisterResponse {
    let mut reply = RegisterResponse::default();
    reply.maximum_allocation = MAXIMUM;
    reply.inherited.extend(inherited);
    reply
}

pub(crate) fn nothing() -> AllocateResponse {
    AllocateResponse::default()
}

pub(crate) fn grants(numbers: impl IntoIterator<Item = u64>) -> AllocateResponse {
    let mut reply = nothing();
    reply.allocated.extend(numbers.into_iter().map(|number| container(c(number))));
    reply.nm_tokens.push(nm_token());
    reply
}

pub(crate) fn aborted(id: ContainerId, why: &str) -> AllocateResponse {
    let mut reply = nothing();
    reply.completed.push(ContainerStatus::complete(id, ExitStatus::ABORTED).diagnostics(why));
    reply
}

/// The request id and count of each ask.
pub(crate) fn totals(request: &AllocateRequest) -> Vec<(i64, u32)> {
    request.asks.iter().map(|ask| (ask.request_id, ask.count)).collect()
}

pub(crate) struct Wire {
    pub(crate) client: Client<Probe>,
    pub(crate) now: Timestamp,
    /// Calls to the ResourceManager that have not been answered or dropped.
    pub(crate) rm_calls: Vec<(CallId, RmCall)>,
    /// Starts, likewise.
    pub(crate) starts: Vec<(CallId, ContainerId)>,
    pub(crate) others: Vec<Effect>,
    told: usize,
}

impl Wire {
    pub(crate) fn loading(probe: Probe, attempt: AttemptId) -> Self {
        let (client, now) = (Client::new(probe), Timestamp::ZERO);
        let mut wire = Self { client, now, rm_calls: Vec::new(), starts: Vec::new(), others: Vec::new(), told: 0 };
        let startup = Startup::new(attempt, AmRmToken::from_bytes(b"first"), "alice");
        wire.input(AmInput::Start(startup.in_container(attempt.container(1), NodeId::new("n0", 8041))));
        wire
    }

    /// An attempt that has found no saved state, and whose registration is under way.
    pub(crate) fn unregistered(probe: Probe, attempt: AttemptId) -> Self {
        let mut wire = Self::loading(probe, attempt);
        let Effect::Load { call } = wire.effect() else { panic!("it should load its state") };
        wire.input(AmInput::Loaded { call, result: Ok(None) });
        wire
    }

    /// A first attempt that has registered, and whose first allocate call is under way.
    pub(crate) fn new(probe: Probe) -> Self {
        let mut wire = Self::unregistered(probe, FIRST);
        wire.register(registration([]));
        wire
    }

    /// A first attempt whose tasks run in containers 2 and up.
    pub(crate) fn running(probe: Probe) -> Self {
        let tasks = u64::from(probe.initial.end);
        let mut wire = Self::new(probe);
        wire.allocate(nothing());
        wire.allocate(grants(2..2 + tasks));
        wire.accept_starts();
        wire.seen();
        wire
    }

    pub(crate) fn input(&mut self, input: AmInput) {
        self.client.handle_input(self.now, input);
        self.drain();
    }

    pub(crate) fn send(&mut self, action: Action) {
        self.input(AmInput::Message(Box::new(action)));
    }

    /// The callbacks since the last call.
    pub(crate) fn seen(&mut self) -> Vec<Seen> {
        let seen = &self.client.master().seen;
        seen[std::mem::replace(&mut self.told, seen.len())..].to_vec()
    }

    pub(crate) fn advance(&mut self, duration: Duration) {
        let until = self.now + duration;
        while let Some(due) = self.client.poll_timeout().filter(|&due| due <= until) {
            assert!(due > self.now, "a deadline is not in the future");
            self.now = due;
            self.client.handle_timeout(due);
            self.drain();
        }
        self.now = until;
    }

    fn drain(&mut self) {
        while let Some(effect) = self.client.poll_output() {
            match effect {
                Effect::CallRm { call, request } => self.rm_calls.push((call, request)),
                Effect::CallNm { call, request: NmCall::Start { token, requests }, .. } => {
                    assert_eq!(token, nm_token());
                    self.starts.push((call, str::from_utf8(requests[0].token.as_bytes()).unwrap().parse().unwrap()));
                }
                other => self.others.push(other),
            }
        }
    }

    /// Takes the one effect that is neither a call to the ResourceManager nor a start.
    #[track_caller]
    pub(crate) fn effect(&mut self) -> Effect {
        assert_eq!(self.others.len(), 1, "{:?}", self.others);
        self.others.remove(0)
    }

    pub(crate) fn exit(&self) -> Option<i32> {
        self.others.iter().find_map(|effect| if let Effect::Exit(status) = effect { Some(status.0) } else { None })
    }

    /// Takes the next call to the ResourceManager, waiting for it if need be.
    #[track_caller]
    pub(crate) fn call(&mut self) -> (CallId, RmCall) {
        while self.rm_calls.is_empty() {
            self.advance(self.client.poll_timeout().expect("it should call again").since(self.now));
        }
        assert_eq!(self.rm_calls.len(), 1, "{:?}", self.rm_calls);
        self.rm_calls.remove(0)
    }

    #[track_caller]
    pub(crate) fn answer(&mut self, reply: RmReply) -> RmCall {
        let (call, request) = self.call();
        self.input(AmInput::RmReply { call, reply });
        request
    }

    #[track_caller]
    pub(crate) fn register(&mut self, reply: RegisterResponse) {
        assert!(matches!(self.answer(RmReply::Register(Ok(reply))), RmCall::Register { .. }));
    }

    /// Answers the next call, which must be an allocate call, and returns its request.
    #[track_caller]
    pub(crate) fn allocate(&mut self, mut reply: AllocateResponse) -> AllocateRequest {
        let (call, RmCall::Allocate { request, .. }) = self.call() else { panic!("not an allocate call") };
        reply.response_id = request.response_id.checked_add(1).unwrap_or(0);
        self.input(AmInput::RmReply { call, reply: RmReply::Allocate(Ok(Arc::new(reply))) });
        request
    }

    #[track_caller]
    pub(crate) fn refuse(&mut self, refusal: AllocateError) {
        assert!(matches!(self.answer(RmReply::Allocate(Err(refusal.into()))), RmCall::Allocate { .. }));
    }

    pub(crate) fn accept_starts(&mut self) -> Vec<ContainerId> {
        let starts = std::mem::take(&mut self.starts);
        for &(call, id) in &starts {
            let batch = Batch { succeeded: vec![id], failed: Vec::new() };
            self.input(AmInput::NmReply { call, reply: NmReply::Start(Ok(batch)) });
        }
        starts.into_iter().map(|(_, id)| id).collect()
    }

    pub(crate) fn refuse_start(&mut self, refusal: StartError) {
        let (call, id) = self.starts.pop().expect("a start should be under way");
        let batch = Batch { succeeded: Vec::new(), failed: vec![(id, refusal)] };
        self.input(AmInput::NmReply { call, reply: NmReply::Start(Ok(batch)) });
    }
}
