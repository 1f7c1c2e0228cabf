//! The cluster, as far as a harness plays it.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
};

use super::changes::Changes;
use crate::{
    am::{AmInput, Claim, ClaimRequest, Effect, Ledger, Location, packaging::DEFAULT_RACK},
    collections::{Map, Set},
    protocol::{
        AllocateError, AllocateRequest, AllocateResponse, Batch, FinishRequest, NmCall, NmReply, RegisterResponse,
        Request, RmCall, RmReply, StartError, Undelivered, next_response_id,
    },
    records::{
        ApplicationId, AttemptId, Container, ContainerId, ContainerReport, ContainerStatus, ContainerToken, ExitStatus,
        Launch, NmToken, NodeId, NodeReport, Opaque, Resource, ResourceRequest, ResourceTypes, Text, Timestamp,
    },
};

pub(super) const NODE_PORT: u16 = 8041;

/// The attempt whose containers hold the claims of other applications.
const STRANGER: AttemptId = ApplicationId::new(Timestamp::ZERO, 2).attempt(1);

/// The other side of every call.
pub(super) struct World {
    pub(super) attempt: AttemptId,
    pub(super) maximum: Resource,
    pub(super) issued: u64,
    /// The containers that have not ended, each with what it was started with.
    pub(super) live: BTreeMap<ContainerId, (Container, Option<Launch>)>,
    /// The next allocate reply.
    pub(super) news: AllocateResponse,
    pub(super) killed: bool,
    pub(super) start_refusal: Option<StartError>,
    pub(super) released: Vec<ContainerId>,
    pub(super) progress: f32,
    pub(super) saved: Option<Vec<u8>>,
    pub(super) published: Map<Text, Vec<u8>>,
    pub(super) outcome: Option<FinishRequest>,
    pub(super) exit: Option<ExitStatus>,
    pub(super) asks: Vec<ResourceRequest>,
    pub(super) blacklist: BTreeSet<Text>,
    pub(super) changes: Changes,
    pub(super) outside: Outside,
}

/// What outlasts an attempt.
#[derive(Default)]
pub(super) struct Outside {
    pub(super) nodes: Map<Text, NodeReport>,
    /// Hosts and sources that cannot be found.
    pub(super) missing: Set<Text>,
    pub(super) fails_queries: bool,
    /// The hosts, in the order in which they were given addresses.
    hosts: Set<Text>,
    ledger: Ledger,
    foreign_claims: u64,
}

fn token_for(container: &Container) -> NmToken {
    NmToken { node: container.node.clone(), token: Opaque::default() }
}

/// The harness's container tokens are the containers' ids as text.
pub(super) fn token_of(container: ContainerId) -> ContainerToken {
    ContainerToken::from_bytes(container.to_string().as_bytes())
}

pub(super) fn id_in(token: &ContainerToken) -> Option<ContainerId> {
    str::from_utf8(token.as_bytes()).ok()?.parse().ok()
}

impl World {
    pub(super) fn new(attempt: AttemptId, maximum: Resource) -> Self {
        Self {
            attempt,
            maximum,
            // Container 1 is the ApplicationMaster's.
            issued: 1,
            live: BTreeMap::new(),
            news: AllocateResponse::default(),
            killed: false,
            start_refusal: None,
            released: Vec::new(),
            progress: 0.0,
            saved: None,
            published: Map::default(),
            outcome: None,
            exit: None,
            asks: Vec::new(),
            blacklist: BTreeSet::new(),
            changes: Changes::default(),
            outside: Outside::default(),
        }
    }

    /// Makes a container for `ask`, of which the ApplicationMaster does not hear.
    pub(super) fn issue(&mut self, ask: &ResourceRequest, host: &str) -> Container {
        self.issued += 1;
        let id = self.attempt.container(self.issued);
        let mut container = Container::new(id, NodeId::new(host, NODE_PORT), ask.resource.clone());
        (container.priority, container.request_id) = (ask.priority, ask.request_id);
        container.execution_type = ask.execution_type;
        self.live.insert(id, (container.clone(), None));
        container
    }

    /// Makes a container for `ask`, and puts it into the next reply.
    pub(super) fn grant(&mut self, ask: &ResourceRequest, host: &str) -> ContainerId {
        let mut container = self.issue(ask, host);
        let id = container.id;
        container.token = token_of(id);
        self.news.nm_tokens.push(token_for(&container));
        self.news.allocated.push(container);
        id
    }

    pub(super) fn tag_last_grant(&mut self, tags: BTreeSet<Text>) {
        if let Some(container) = self.news.allocated.last_mut().filter(|_| !tags.is_empty()) {
            container.tags = Some(tags.into_iter().collect());
            self.live.entry(container.id).and_modify(|(live, _)| live.tags.clone_from(&container.tags));
        }
    }

    pub(super) fn claim_for_stranger(&mut self, host: &str, claim: &Claim) -> bool {
        let gpus = ClaimRequest::default().any_gpus(claim.gpus.count_ones(), claim.gpus);
        let wanted = claim.ports.iter().copied().fold(gpus, ClaimRequest::port);
        self.outside.foreign_claims += 1;
        self.claim(STRANGER.container(self.outside.foreign_claims), host, &wanted).is_some()
    }

    fn claim(&mut self, container: ContainerId, host: &str, wanted: &ClaimRequest) -> Option<Claim> {
        let address = self.swept_address(host);
        self.outside.ledger.claim(container, host, address, wanted)
    }

    fn claims(&mut self) -> BTreeMap<Text, Claim> {
        let hosts = self.outside.hosts.clone();
        let taken = |host: Text| {
            let address = self.swept_address(&host);
            let claim = self.outside.ledger.taken(&host, address);
            (host, claim)
        };
        hosts.into_iter().map(taken).collect()
    }

    /// The host's address, at which only live containers then hold claims.
    fn swept_address(&mut self, host: &str) -> IpAddr {
        let address = self.address(host);
        self.outside.ledger.sweep(address, |id, _| id.attempt() == STRANGER || self.live.contains_key(&id));
        address
    }

    fn address(&mut self, host: &str) -> IpAddr {
        let (number, _) = self.outside.hosts.insert_full(host.into());
        Ipv4Addr::from_bits(Ipv4Addr::new(10, 0, 0, 1).to_bits().wrapping_add(number as u32)).into()
    }

    pub(super) fn select(&self, wanted: impl Fn(&(Container, Option<Launch>)) -> bool) -> Vec<ContainerId> {
        self.live.iter().filter(|(_, live)| wanted(live)).map(|(&id, _)| id).collect()
    }

    pub(super) fn complete(&mut self, status: ContainerStatus) {
        if self.live.remove(&status.id).is_some() {
            self.news.completed.push(status);
        }
    }

    pub(super) fn abort(&mut self, containers: Vec<ContainerId>, why: &str) {
        for id in containers {
            self.complete(ContainerStatus::complete(id, ExitStatus::ABORTED).diagnostics(why));
        }
    }

    pub(super) fn perform(&mut self, effect: Effect) -> Option<AmInput> {
        Some(match effect {
            Effect::CallRm { call, request } => AmInput::RmReply { call, reply: self.answer_as_rm(request) },
            Effect::CallNm { call, request, .. } => AmInput::NmReply { call, reply: self.answer_as_nm(request) },
            Effect::Save { call, state } => {
                self.saved = Some(state);
                AmInput::Saved { call, result: Ok(()) }
            }
            Effect::Load { call } => AmInput::Loaded { call, result: Ok(self.saved.clone()) },
            Effect::Publish { call, name, contents } => {
                self.published.insert(name.clone(), contents);
                AmInput::Published { call, result: Ok(name) }
            }
            Effect::Resolve { call, host } if self.outside.missing.contains(&host) => {
                AmInput::Resolved { call, result: Err(format!("there is no host {host:?}").into()) }
            }
            Effect::Resolve { call, host } => {
                let location = Location { address: self.address(&host), rack: DEFAULT_RACK };
                AmInput::Resolved { call, result: Ok(location) }
            }
            Effect::FindSource { call, source } => {
                AmInput::SourceFound { call, result: Ok(!self.outside.missing.contains(&source)) }
            }
            Effect::Claim { call, container, host, wanted } => {
                AmInput::Claimed { call, result: Ok(self.claim(container, &host, &wanted)) }
            }
            Effect::ListClaims { call } => AmInput::ClaimsListed { call, result: Ok(self.claims()) },
            Effect::Exit(status) => {
                self.exit = Some(status);
                return None;
            }
            Effect::Notice(_) => return None,
        })
    }

    fn answer_as_rm(&mut self, call: RmCall) -> RmReply {
        match call {
            RmCall::Register { .. } => RmReply::Register(Ok(self.registration())),
            RmCall::Allocate { .. } if self.killed => {
                RmReply::Allocate(Err(AllocateError::AttemptNotFound(self.attempt).into()))
            }
            RmCall::Allocate { request, .. } => RmReply::Allocate(Ok(Arc::new(self.allocate(request)))),
            RmCall::Finish { request, .. } => {
                self.outcome = Some(request);
                RmReply::Finish(Ok(true))
            }
            RmCall::Nodes { .. } | RmCall::Containers { .. } if self.outside.fails_queries => {
                call.undelivered(Undelivered::NotSent("the test has made queries fail".into()))
            }
            RmCall::Nodes { .. } => RmReply::Nodes(Ok(self.outside.nodes.values().cloned().collect())),
            RmCall::Containers { .. } => {
                let master =
                    Container::new(self.attempt.container(1), NodeId::new("master", NODE_PORT), Resource::new(1024, 1));
                let all = self.live.values().map(|(container, _)| container.clone()).chain([master]);
                let report = |Container { id, node, resource, priority, execution_type, .. }| ContainerReport {
                    id,
                    node,
                    resource,
                    priority,
                    execution_type,
                    created: Timestamp::ZERO,
                };
                RmReply::Containers(Ok(all.map(report).collect()))
            }
            other => other.undelivered(Undelivered::NotSent("a harness serves only an ApplicationMaster".into())),
        }
    }

    fn registration(&self) -> RegisterResponse {
        // A name that no cluster could count is left out, so that asks for it are refused.
        let resource_types = self.maximum.custom().iter().fold(ResourceTypes::default(), |types, custom| {
            types.clone().with(&custom.name, custom.unit.unwrap_or_default()).unwrap_or(types)
        });
        let inherited: Vec<_> = self.live.values().map(|(container, _)| container.clone()).collect();
        RegisterResponse {
            maximum_allocation: self.maximum.clone(),
            resource_types,
            nm_tokens: inherited.iter().map(token_for).collect(),
            inherited,
            ..RegisterResponse::default()
        }
    }

    fn allocate(&mut self, request: AllocateRequest) -> AllocateResponse {
        let reply =
            AllocateResponse { response_id: next_response_id(request.response_id), ..mem::take(&mut self.news) };
        self.progress = request.progress;
        self.released.extend(&request.release);
        self.asks.extend(request.asks);
        self.changes.note(request.updates, request.scheduling_requests);
        self.blacklist.extend(request.blacklist);
        for place in &request.unblacklist {
            self.blacklist.remove(place);
        }
        self.abort(request.release, ContainerStatus::RELEASED);
        reply
    }

    fn answer_as_nm(&mut self, call: NmCall) -> NmReply {
        if let NmCall::Stop { containers, .. } = call {
            return NmReply::Stop(Ok(Batch { succeeded: containers, ..Batch::default() }));
        }
        let NmCall::Start { requests, .. } = call else {
            return self.changes.answer(call);
        };
        let mut batch = Batch::default();
        for request in requests {
            let Some(id) = id_in(&request.token) else { continue };
            match self.start_refusal.take() {
                Some(refusal) => batch.failed.push((id, refusal)),
                None => {
                    self.live.entry(id).and_modify(|(_, launch)| *launch = Some(request.launch));
                    batch.succeeded.push(id);
                }
            }
        }
        NmReply::Start(Ok(batch))
    }
}
