//! A node with a clock, and the makings of an RM's tokens and replies.

use std::time::Duration;

use worsted::{
    nm::{NmConfig, NmInput, NmOutput, NodeManager, Signal, Spawn},
    protocol::*,
    records::*,
    token::{ContainerClaims, KeyKind, NodeClaims, Secret},
};

pub(crate) const START: Timestamp = Timestamp::from_millis(1_000_000);
pub(crate) const APP: ApplicationId = ApplicationId::new(START, 1);
pub(crate) const OTHER_APP: ApplicationId = ApplicationId::new(START, 2);
pub(crate) const NORMAL: fn(&mut NodeHeartbeatResponse) = |_| {};

pub(crate) type Started = CallResult<Batch<ContainerId, StartError>, NodeAccessError>;

pub(crate) fn node() -> NodeId {
    NodeId::new("n1", 8041)
}

pub(crate) fn config() -> NmConfig {
    NmConfig::new(node(), Resource::new(8192, 8))
}

pub(crate) fn id(number: u64) -> ContainerId {
    APP.attempt(1).container(number)
}

pub(crate) fn keys(serial: u64) -> NodeKeys {
    let key = |kind| Secret::from_seed(1).key(kind, START, serial);
    NodeKeys { container: key(KeyKind::Container), node: key(KeyKind::Node) }
}

pub(crate) fn nm_token(attempt: AttemptId, serial: u64) -> NmToken {
    NodeClaims { attempt, node: node(), user: "ann".into() }.sign(&keys(serial).node)
}

pub(crate) fn claims(id: ContainerId) -> ContainerClaims {
    ContainerClaims {
        id,
        version: 0,
        node: node(),
        user: "ann".into(),
        resource: Resource::new(1024, 1),
        priority: 3,
        request_id: 7,
        node_label: Text::EMPTY,
        is_master: false,
        execution_type: ExecutionType::Guaranteed,
        tags: None,
        created: START,
        expires: START + minutes(10),
        rm_started: START,
    }
}

pub(crate) fn entry(claims: &ContainerClaims, launch: Launch) -> StartContainerRequest {
    StartContainerRequest { token: claims.sign(&keys(0).container), launch }
}

pub(crate) fn work() -> Launch {
    Launch::command("work")
}

pub(crate) fn with_file() -> Launch {
    work().local_resource("data", LocalResource::file("/srv/data"))
}

pub(crate) struct Rig {
    pub(crate) nm: NodeManager,
    pub(crate) now: Timestamp,
    call: Option<(CallId, RmCall)>,
    orders: Vec<NmOutput>,
    moves: Vec<(ContainerId, LaunchState)>,
}

impl Rig {
    /// A node whose registration has not been answered.
    pub(crate) fn unregistered(config: NmConfig) -> Self {
        let nm = NodeManager::new(config.trace(true), START);
        Self { nm, now: START, call: None, orders: Vec::new(), moves: Vec::new() }
    }

    /// A node that has registered and had its first heartbeat answered.
    pub(crate) fn with(config: NmConfig) -> Self {
        let mut rig = Self::unregistered(config);
        rig.admit(0, START);
        rig.beat(NORMAL);
        rig
    }

    pub(crate) fn new() -> Self {
        Self::with(config())
    }

    fn drain(&mut self) {
        while let Some(output) = self.nm.poll_output() {
            match output {
                NmOutput::CallRm { call, request } => self.call = Some((call, request)),
                NmOutput::Moved(Transition::Launch(id, step)) => self.moves.push((id, step.to)),
                order => self.orders.push(order),
            }
        }
    }

    /// Takes the last call to the RM.
    pub(crate) fn call(&mut self) -> Option<(CallId, RmCall)> {
        self.drain();
        self.call.take()
    }

    /// Takes the outputs that are neither calls nor moves.
    pub(crate) fn orders(&mut self) -> Vec<NmOutput> {
        self.drain();
        std::mem::take(&mut self.orders)
    }

    pub(crate) fn visited(&mut self, id: ContainerId) -> Vec<LaunchState> {
        self.drain();
        self.moves.iter().filter(|(of, _)| *of == id).map(|&(_, state)| state).collect()
    }

    pub(crate) fn input(&mut self, input: NmInput) {
        self.nm.handle_input(self.now, input);
    }

    pub(crate) fn reply(&mut self, call: CallId, reply: RmReply) {
        self.input(NmInput::RmReply { call, reply });
    }

    pub(crate) fn pass(&mut self, time: Duration) {
        self.now += time;
        self.nm.handle_timeout(self.now);
    }

    /// Accepts the registration that the node has sent.
    pub(crate) fn admit(&mut self, serial: u64, rm_started: Timestamp) -> NodeRegistration {
        let Some((call, RmCall::RegisterNode { registration })) = self.call() else { panic!("no registration") };
        self.reply(call, RmReply::RegisterNode(Ok(NodeRegistrationResponse::new(keys(serial), rm_started))));
        registration
    }

    /// Answers the heartbeat that the node has sent, or else one that it is nudged into.
    pub(crate) fn beat(&mut self, edit: impl FnOnce(&mut NodeHeartbeatResponse)) -> NodeHeartbeat {
        let call = self.call().or_else(|| {
            self.input(NmInput::Nudge);
            self.call()
        });
        let Some((call, RmCall::Heartbeat { heartbeat })) = call else { panic!("no heartbeat, but {call:?}") };
        self.reply(call, response(&heartbeat, edit));
        heartbeat
    }

    pub(crate) fn start_all(&mut self, entries: Vec<StartContainerRequest>) -> Started {
        self.nm.at(self.now).start_containers(&nm_token(APP.attempt(1), 0), entries)
    }

    pub(crate) fn try_start(&mut self, claims: &ContainerClaims, launch: Launch) -> Result<(), StartError> {
        let token = nm_token(claims.id.attempt(), 0);
        let mut batch = self.nm.at(self.now).start_containers(&token, vec![entry(claims, launch)]).unwrap();
        batch.failed.pop().map_or(Ok(()), |(_, error)| Err(error))
    }

    pub(crate) fn start(&mut self, id: ContainerId, launch: Launch) {
        self.try_start(&claims(id), launch).unwrap();
    }

    /// Starts a container that needs no files.
    pub(crate) fn run(&mut self, id: ContainerId, launch: Launch) -> Spawn {
        self.start(id, launch);
        self.spawned()
    }

    pub(crate) fn spawned(&mut self) -> Spawn {
        match &self.orders()[..] {
            [NmOutput::Spawn(spawn)] => (**spawn).clone(),
            other => panic!("expected one spawn, not {other:?}"),
        }
    }

    pub(crate) fn stop(&mut self, id: ContainerId) -> Batch<ContainerId, ContainerError> {
        self.nm.at(self.now).stop_containers(&nm_token(APP.attempt(1), 0), vec![id]).unwrap()
    }

    pub(crate) fn update(&mut self, claims: &ContainerClaims) -> Result<(), ContainerError> {
        let (token, update) = (nm_token(APP.attempt(1), 0), claims.sign(&keys(0).container));
        let mut batch = self.nm.at(self.now).update_containers(&token, vec![update]).unwrap();
        batch.failed.pop().map_or(Ok(()), |(_, error)| Err(error))
    }

    pub(crate) fn reinitialize(&mut self, id: ContainerId, how: Reinitialization) -> Result<(), ContainerError> {
        self.nm.at(self.now).reinitialize_container(&nm_token(APP.attempt(1), 0), id, how).unwrap()
    }

    pub(crate) fn exit(&mut self, container: ContainerId, run: u32, status: i32) {
        self.input(NmInput::Exited { container, run, status: status.into(), diagnostics: Text::EMPTY });
    }

    pub(crate) fn status(&mut self, id: ContainerId) -> ContainerStatus {
        let token = nm_token(id.attempt(), 0);
        self.nm.at(self.now).container_statuses(&token, vec![id]).unwrap().succeeded.remove(0)
    }

    /// The exit status, once the container is complete.
    pub(crate) fn ended(&mut self, id: ContainerId) -> Option<i32> {
        let status = self.status(id);
        (status.state == ContainerState::Complete).then_some(status.exit_status.0)
    }
}

pub(crate) fn response(to: &NodeHeartbeat, edit: impl FnOnce(&mut NodeHeartbeatResponse)) -> RmReply {
    let mut response = NodeHeartbeatResponse::default();
    (response.response_id, response.interval) = (to.response_id.wrapping_add(1), secs(1));
    edit(&mut response);
    RmReply::Heartbeat(Ok(response))
}

pub(crate) fn signal(container: ContainerId, signal: Signal) -> NmOutput {
    NmOutput::Signal { container, signal }
}

pub(crate) fn cleanup(container: ContainerId) -> NmOutput {
    NmOutput::Cleanup { container, work_dir: format!("/worsted/work/{}/{container}", container.application()).into() }
}

pub(crate) fn cleanup_application(application: ApplicationId) -> NmOutput {
    NmOutput::CleanupApplication { application, work_dir: format!("/worsted/work/{application}").into() }
}
