//! Performing an ApplicationMaster's effects on a real cluster.

use std::{
    collections::BTreeMap,
    net::{IpAddr, ToSocketAddrs},
    sync::{
        Arc,
        mpsc::{self, Sender},
    },
    time::Duration,
};

use super::{Happening, lane::Lane, store::Store};
use crate::{
    am::{AmInput, Claim, ClaimRequest, Ledger, Location},
    collections::{Map, Set},
    hadoop::{NodeClient, Yarn, YarnConfig},
    local::local_path,
    protocol::{CallId, ClientProtocol, NmCall, NodeRegistration, RmCall, RmReply, Transport},
    records::{AttemptId, Container, ContainerId, NodeId, Text, secs},
};

/// How long an exit waits for the files that are still being written.
const FLUSH: Duration = secs(30);

/// Each kind of work has a lane, and so has each node. So nothing that is slow can hold up a heartbeat.
pub(super) struct Effects {
    config: YarnConfig,
    answers: Sender<Happening>,
    /// The calls that are under way. An ApplicationMaster that repeats one gets the answer to the first.
    under_way: Set<CallId>,
    heartbeats: Lane<Yarn>,
    questions: Lane<Yarn>,
    nodes: Map<NodeId, Lane<NodeClient>>,
    store: Lane<Store>,
    places: Lane<Places>,
    /// The attempt's live containers, whose claims last.
    live: Arc<parking_lot::Mutex<Set<ContainerId>>>,
}

impl Effects {
    pub(super) fn new(config: &YarnConfig, attempt: AttemptId, answers: Sender<Happening>) -> Self {
        // Repeating a call is for the ApplicationMaster to decide, as on every host.
        let config = config.without_retries();
        let (yarn, live) = (|| Yarn::new(config.clone()), Arc::default());
        let places = Places { yarn: yarn(), known: Map::default(), ledger: Ledger::default(), live: Arc::clone(&live) };
        Self {
            answers,
            under_way: Set::default(),
            heartbeats: Lane::new(yarn(), |_| {}),
            questions: Lane::new(yarn(), |_| {}),
            nodes: Map::default(),
            store: Lane::new(Store::new(&config, attempt), |_| {}),
            places: Lane::new(places, |_| {}),
            live,
            config,
        }
    }

    pub(super) fn call_rm(&mut self, call: CallId, request: RmCall) {
        let is_own = matches!(request, RmCall::Register { .. } | RmCall::Allocate { .. } | RmCall::Finish { .. });
        self.begin(
            call,
            |it| if is_own { &it.heartbeats } else { &it.questions },
            move |yarn| AmInput::RmReply { call, reply: yarn.send(request) },
        );
    }

    pub(super) fn call_nm(&mut self, call: CallId, node: &NodeId, request: NmCall) {
        let lane = || Lane::new(NodeClient::new(&self.config, node.clone()), NodeClient::close);
        self.nodes.entry(node.clone()).or_insert_with(lane);
        self.begin(call, |it| &it.nodes[node], move |node| AmInput::NmReply { call, reply: node.send(request) });
    }

    pub(super) fn in_store(&mut self, call: CallId, work: impl FnOnce(&mut Store) -> AmInput + Send + 'static) {
        self.begin(call, |it| &it.store, work);
    }

    pub(super) fn in_places(&mut self, call: CallId, work: impl FnOnce(&mut Places) -> AmInput + Send + 'static) {
        self.begin(call, |it| &it.places, work);
    }

    /// If no thread can be had, the call goes unanswered, as any call may.
    fn begin<S: Send + 'static>(
        &mut self,
        call: CallId,
        lane: impl FnOnce(&Self) -> &Lane<S>,
        work: impl FnOnce(&mut S) -> AmInput + Send + 'static,
    ) {
        let answers = self.answers.clone();
        let job = move |state: &mut S| drop(answers.send(Happening::Answer(call, work(state))));
        if !self.under_way.contains(&call) && lane(self).push(job).is_ok() {
            self.under_way.insert(call);
        }
    }

    pub(super) fn answered(&mut self, call: CallId, answer: &AmInput) {
        self.under_way.swap_remove(&call);
        let (mut live, id) = (self.live.lock(), |container: &Container| container.id);
        match answer {
            AmInput::RmReply { reply: RmReply::Register(Ok(reply)), .. } => live.extend(reply.inherited.iter().map(id)),
            AmInput::RmReply { reply: RmReply::Allocate(Ok(reply)), .. } => {
                live.extend(reply.allocated.iter().chain(&reply.inherited).map(id));
                reply.completed.iter().for_each(|status| _ = live.swap_remove(&status.id));
            }
            _ => {}
        }
    }

    /// Waits for what is being saved and published.
    pub(super) fn flush(&self) {
        let (done, wait) = mpsc::channel::<()>();
        if self.store.push(move |_| drop(done)).is_ok() {
            let _ = wait.recv_timeout(FLUSH);
        }
    }
}

/// Whether there is anything at a source. Other file systems than the local one are taken on trust.
pub(super) fn find(source: &str) -> Result<bool, Text> {
    local_path(source).map_or(Ok(true), |path| path.try_exists().map_err(|error| error.to_string().into()))
}

/// Where hosts are, and which of their GPUs and ports this attempt has given out.
pub(super) struct Places {
    yarn: Yarn,
    known: Map<Text, Location>,
    ledger: Ledger,
    live: Arc<parking_lot::Mutex<Set<ContainerId>>>,
}

impl Places {
    pub(super) fn locate(&mut self, host: &Text) -> Result<Location, Text> {
        if let Some(known) = self.known.get(host) {
            return Ok(known.clone());
        }
        let found =
            (host.as_str(), 0).to_socket_addrs().map_err(|error| format!("cannot look up {host:?}: {error}"))?;
        let address = found.map(|it| it.ip()).min_by_key(IpAddr::is_ipv6).ok_or("the host has no address")?;
        let user = self.yarn.user().clone();
        let nodes = self.yarn.cluster_nodes(&user).map_err(|error| error.to_string())?;
        let rack = nodes.into_iter().find(|node| node.id.host == *host).map(|node| node.rack);
        let location = Location { address, rack: rack.unwrap_or(Text::from_static(NodeRegistration::DEFAULT_RACK)) };
        Ok(self.known.entry(host.clone()).or_insert(location).clone())
    }

    pub(super) fn claim(&mut self, id: ContainerId, host: &Text, wanted: &ClaimRequest) -> Result<Option<Claim>, Text> {
        let address = self.locate(host)?.address;
        self.ledger.sweep(address, |container, _| self.live.lock().contains(&container));
        Ok(self.ledger.claim(id, host, address, wanted))
    }

    pub(super) fn claims(&mut self) -> BTreeMap<Text, Claim> {
        let taken = self.known.iter().map(|(host, &Location { address, .. })| {
            self.ledger.sweep(address, |container, _| self.live.lock().contains(&container));
            (host.clone(), self.ledger.taken(host, address))
        });
        taken.filter(|(_, claim)| *claim != Claim::default()).collect()
    }
}
