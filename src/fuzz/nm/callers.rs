//! The ApplicationMasters that call the node, and what they may rely on.

use super::{
    steps::{Kind, Op, Tokens, Work},
    world::{MEMORY, START, Tenant, World},
};
use crate::{
    protocol::{NmCall, NmReply, StartContainerRequest},
    records::{
        ApplicationId, AttemptId, ContainerId, ContainerState, ContainerToken, ExecutionType, Launch, LocalResource,
        NmToken, NodeId, Resource, RetryOn, RetryPolicy, Text, Timestamp, millis, minutes,
    },
    token::{ContainerClaims, KeyKind, NodeClaims, Secret},
};

const STRANGER: AttemptId = ApplicationId::new(START, 9).attempt(1);

/// Containers of two attempts of one application, of another application, and with the last id there is.
pub(super) fn container(pick: usize) -> ContainerId {
    let (first, second) = (ApplicationId::new(START, 1), ApplicationId::new(START, 2));
    match pick % 8 {
        number @ 0..4 => first.attempt(1).container(number as u64 + 1),
        4 => first.attempt(2).container(1),
        number @ (5 | 6) => second.attempt(1).container(number as u64),
        _ => ApplicationId::new(Timestamp::MAX, u32::MAX).attempt(u32::MAX).container(u64::MAX),
    }
}

impl World<'_> {
    pub(super) fn act_as_caller(&mut self, op: Op) -> Option<()> {
        match op {
            Op::Start { container: pick, tokens, work } => {
                self.start(container(pick), tokens, work, Kind::Guaranteed, 1024)
            }
            Op::StartSized { container: pick, kind, memory } => {
                self.start(container(pick), Tokens::Good, Work::Plain, kind, memory.min(MEMORY))
            }
            Op::Stop { container: pick } => {
                let id = container(pick);
                let reply = self.call(NmCall::Stop { token: self.nm_token(id.attempt()), containers: vec![id] });
                let is_taken = matches!(&reply, NmReply::Stop(Ok(batch)) if batch.failed.is_empty());
                let is_owed = self.is_in_use(id) && self.link.is_joined && !self.link.is_leaving;
                self.trial.require(
                    is_taken || !is_owed,
                    "good call is refused",
                    format_args!("a stop of {id} gets {reply:?}"),
                );
                self.doom(|it| is_taken && it == id);
            }
            Op::StrangerStops { container: pick } => {
                let id = container(pick);
                let reply = self.call(NmCall::Stop { token: self.nm_token(STRANGER), containers: vec![id] });
                let is_taken = matches!(reply, NmReply::Stop(Ok(batch)) if batch.failed.is_empty());
                let detail = format_args!("another application may stop {id}");
                self.trial.require(!(is_taken && self.is_in_use(id)), "bad call is accepted", detail);
            }
            Op::Status { container: pick } => {
                let id = container(pick);
                let reply = self.call(NmCall::Statuses { token: self.nm_token(id.attempt()), containers: vec![id] });
                if let NmReply::Statuses(Ok(batch)) = reply {
                    let runs = batch.succeeded.iter().any(|it| it.id == id && it.state == ContainerState::Running);
                    let detail = format_args!("a process runs in {id}, but the node says {batch:?}");
                    self.trial.require(runs || !self.processes.contains_key(&id), "status is untrue", detail);
                }
            }
            _ => return None,
        }
        self.drain();
        Some(())
    }

    /// Makes a call. Its outputs are left for later, when it is known what the node has agreed to.
    pub(super) fn call(&mut self, call: NmCall) -> NmReply {
        self.nm.handle_call(self.now, call)
    }

    pub(super) fn nm_token(&self, attempt: AttemptId) -> NmToken {
        NodeClaims { attempt, node: self.id.clone(), user: "ann".into() }.sign(&self.link.keys().node)
    }

    fn start(&mut self, id: ContainerId, tokens: Tokens, work: Work, kind: Kind, memory: i64) {
        let (token, claims) = self.grant(id, tokens, kind, memory);
        let mut bytes = claims.sign(&self.link.keys().container).as_bytes().to_vec();
        *bytes.last_mut().expect("a token has a signature") ^= u8::from(tokens == Tokens::Forged);
        let request = StartContainerRequest { token: ContainerToken::from_bytes(&bytes), launch: work.launch() };
        let reply = self.call(NmCall::Start { token, requests: vec![request] });
        let is_taken =
            matches!(&reply, NmReply::Start(Ok(batch)) if batch.succeeded == [id] && batch.failed.is_empty());

        let earlier = self.tenants.get(&id);
        let is_repeat = earlier.is_some_and(|tenant| self.now <= tenant.claims.expires) || self.is_in_use(id);
        let is_sound = tokens == Tokens::Good && !matches!(work, Work::Escaping | Work::Unrunnable);
        let is_owed = is_sound && earlier.is_none() && self.link.is_joined && !self.link.is_leaving;
        let detail = format_args!("{id} is started with {} tokens", format!("{tokens:?}").to_lowercase());
        self.trial.require(!is_taken || tokens == Tokens::Good, "bad call is accepted", detail);
        self.trial.require(!(is_taken && is_repeat), "starts twice", format_args!("{id} is started again"));
        self.trial.require(
            is_taken || !is_owed,
            "good call is refused",
            format_args!("a start of {id} gets {reply:?}"),
        );
        if is_taken {
            let (may_run_again, status) = (work == Work::Retrying, None);
            let (is_doomed, is_settled, has_run, may_be_signalled) = Default::default();
            self.tenants
                .insert(id, Tenant { claims, may_run_again, may_be_signalled, has_run, is_doomed, status, is_settled });
        }
    }

    /// What the ResourceManager would give for the container now, but for what `tokens` says is wrong.
    pub(super) fn grant(&self, id: ContainerId, tokens: Tokens, kind: Kind, memory: i64) -> (NmToken, ContainerClaims) {
        let mut claims = ContainerClaims {
            id,
            version: 0,
            node: self.id.clone(),
            user: "ann".into(),
            resource: Resource::new(memory, 1),
            priority: 0,
            request_id: 0,
            node_label: Text::EMPTY,
            is_master: false,
            execution_type: if kind == Kind::Guaranteed {
                ExecutionType::Guaranteed
            } else {
                ExecutionType::Opportunistic
            },
            tags: None,
            created: self.now,
            expires: self.now + minutes(10),
            rm_started: self.link.rm_started,
        };
        let mut token = self.nm_token(id.attempt());
        match tokens {
            Tokens::Good | Tokens::Forged => {}
            Tokens::Expired => claims.expires = self.now - millis(1),
            Tokens::Borrowed => token = self.nm_token(STRANGER),
            Tokens::Misdirected => claims.node = NodeId::new("n2", 8041),
            Tokens::Outdated => claims.rm_started = Timestamp::ZERO,
            Tokens::Unknown => {
                let caller = NodeClaims { attempt: id.attempt(), node: self.id.clone(), user: "ann".into() };
                token = caller.sign(&Secret::from_seed(u64::MAX).key(KeyKind::Node, START, 0));
            }
        }
        (token, claims)
    }
}

impl Work {
    pub(super) fn launch(self) -> Launch {
        let (plain, file) = (Launch::command("./work"), LocalResource::file("/srv/data"));
        match self {
            Self::Plain => plain,
            Self::Fetching => plain.local_resource("data", file),
            Self::Retrying => plain.retry(RetryPolicy::new(RetryOn::AnyFailure, 2)),
            Self::Escaping => plain.local_resource("in/../../data", file),
            Self::Expanding => {
                Launch::command("./work {{A}} <LOG_DIR> {{ é <").env("A", "{{B}}<CPS>").env("B", "{{A}}}}")
            }
            Self::Unrunnable => Launch::command("./work\0"),
        }
    }
}
