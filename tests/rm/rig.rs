//! A ResourceManager with a store, a launcher and nodes that do only what a test says. It audits after every call.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt::Debug,
    sync::Arc,
    time::Duration,
};

use worsted::{
    protocol::*,
    records::*,
    rm::{LaunchMaster, Record, ResourceManager, RmConfig, RmInput, RmOutput, StoredState, WriteId},
    scheduler::{Blocked, Capacity, Fifo, Policy},
    token::Secret,
};

pub(crate) const START: Timestamp = Timestamp::from_millis(1_410_901_177_871);
pub(crate) const USER: &str = "alice";
pub(crate) const GB: Resource = Resource::new(1024, 1);
pub(crate) const NODE: Resource = Resource::new(8192, 8);

/// The defaults, but with no wait after the first start.
pub(crate) fn config() -> RmConfig {
    RmConfig::default().scheduling_wait(Duration::ZERO)
}

pub(crate) fn fifo() -> Box<dyn Policy> {
    Box::new(Fifo::new())
}

pub(crate) fn capacity() -> Box<dyn Policy> {
    Box::new(Capacity::default())
}

pub(crate) fn node(host: &str) -> NodeId {
    NodeId::new(host, 8041)
}

pub(crate) fn job() -> Submission {
    Submission::new("job").launch(Launch::command("./master"))
}

#[track_caller]
pub(crate) fn refusal<T: Debug, E>(result: CallResult<T, E>) -> E {
    result.expect_err("the call is refused").refusal().expect("the call is delivered")
}

/// Each ended container in `reply`, with its status and diagnostics.
pub(crate) fn ends(reply: &AllocateResponse) -> Vec<(ContainerId, i32, &str)> {
    reply.completed.iter().map(|end| (end.id, end.exit_status.0, end.diagnostics.as_str())).collect()
}

pub(crate) struct Master {
    pub(crate) attempt: AttemptId,
    pub(crate) token: AmRmToken,
    pub(crate) response_id: i32,
    pub(crate) own: Option<Container>,
}

impl Master {
    pub(crate) fn app(&self) -> ApplicationId {
        self.attempt.application()
    }

    pub(crate) fn container(&self) -> &Container {
        self.own.as_ref().expect("the master is managed")
    }
}

#[derive(Default)]
pub(crate) struct Node {
    pub(crate) response_id: i32,
    pub(crate) health: NodeHealth,
    /// Every set of keys that it has been given, oldest first.
    pub(crate) keys: Vec<NodeKeys>,
    pub(crate) running: Vec<Container>,
    pub(crate) extras: Option<Box<NodeExtras>>,
}

pub(crate) struct Rig {
    pub(crate) rm: ResourceManager,
    pub(crate) now: Timestamp,
    pub(crate) store: StoredState,
    pub(crate) nodes: BTreeMap<String, Node>,
    pub(crate) moves: Vec<Transition>,
    pub(crate) launches: VecDeque<LaunchMaster>,
    pub(crate) stops: Vec<ContainerId>,
    pub(crate) halted: bool,
    pub(crate) held: VecDeque<(WriteId, Record)>,
    holding: bool,
    config: RmConfig,
    policy: fn() -> Box<dyn Policy>,
}

impl Transport<RmCall> for Rig {
    fn send(&mut self, call: RmCall) -> RmReply {
        let reply = self.rm.handle_call(self.now, call);
        self.drain();
        reply
    }
}

impl Rig {
    /// A cluster of one node, `n1`.
    pub(crate) fn new() -> Self {
        Self::with(config(), &["n1"])
    }

    pub(crate) fn with(config: RmConfig, hosts: &[&str]) -> Self {
        Self::with_policy(config, fifo, hosts)
    }

    pub(crate) fn with_policy(config: RmConfig, policy: fn() -> Box<dyn Policy>, hosts: &[&str]) -> Self {
        let config = config.trace(true);
        let mut rig = Self {
            rm: ResourceManager::new(config.clone(), policy(), Secret::from_seed(0), START).unwrap(),
            now: START,
            store: StoredState::default(),
            nodes: BTreeMap::new(),
            moves: Vec::new(),
            launches: VecDeque::new(),
            stops: Vec::new(),
            halted: false,
            held: VecDeque::new(),
            holding: false,
            config,
            policy,
        };
        rig.drain();
        hosts.iter().for_each(|host| rig.add_node(host));
        rig
    }

    fn drain(&mut self) {
        while let Some(output) = self.rm.poll_output() {
            match output {
                RmOutput::Persist { seq, record } if self.holding => self.held.push_back((seq, record)),
                RmOutput::Persist { seq, record } => {
                    self.store.apply(record);
                    self.rm.handle_input(self.now, RmInput::Persisted(seq));
                }
                RmOutput::LaunchMaster(launch) => self.launches.push_back(*launch),
                RmOutput::StopMaster(stop) => self.stops.push(stop.container),
                RmOutput::Moved(transition) => self.moves.push(transition),
                RmOutput::Halt { .. } => self.halted = true,
            }
        }
        self.rm.audit().expect("the books balance");
    }

    pub(crate) fn input(&mut self, input: RmInput) {
        self.rm.handle_input(self.now, input);
        self.drain();
    }

    /// From now on writes wait, neither stored nor acknowledged.
    pub(crate) fn hold_writes(&mut self) {
        self.holding = true;
    }

    /// Stores and acknowledges the oldest write that waits.
    pub(crate) fn acknowledge_one(&mut self) {
        let (seq, record) = self.held.pop_front().expect("a write is waiting");
        self.store.apply(record);
        self.input(RmInput::Persisted(seq));
    }

    /// Acknowledges every write, and holds no more.
    pub(crate) fn release_writes(&mut self) {
        while !self.held.is_empty() {
            self.acknowledge_one();
        }
        self.holding = false;
    }

    /// Crashes the ResourceManager, losing the writes that wait, and recovers a second later.
    pub(crate) fn restart(&mut self) {
        self.restart_with(self.config.clone());
    }

    pub(crate) fn restart_with(&mut self, config: RmConfig) {
        self.now += secs(1);
        self.held.clear();
        self.launches.clear();
        self.config = config.trace(true);
        let secret = Secret::from_seed(self.now.as_millis());
        self.rm =
            ResourceManager::recover(self.config.clone(), (self.policy)(), secret, self.now, &self.store).unwrap();
        self.drain();
    }

    /// Lets time pass with nobody calling. Each timer fires when the ResourceManager says that it is due.
    pub(crate) fn sleep(&mut self, time: Duration) {
        let until = self.now + time;
        while let Some(due) = self.rm.poll_timeout().filter(|&due| due <= until) {
            self.now = self.now.max(due);
            self.fire_timers();
        }
        self.now = until;
    }

    pub(crate) fn fire_timers(&mut self) {
        self.rm.handle_timeout(self.now);
        self.drain();
        let next = self.rm.poll_timeout().unwrap_or(Timestamp::MAX);
        assert!(next > self.now || next == Timestamp::MAX, "a timer that has fired is still due");
    }

    /// Lets time pass while every node, and each of `masters`, calls every five minutes and at the end.
    pub(crate) fn live(&mut self, time: Duration, masters: &mut [&mut Master]) {
        let until = self.now + time;
        while self.now < until {
            self.sleep(until.since(self.now).min(minutes(5)));
            self.beat_all();
            masters.iter_mut().for_each(|master| drop(self.poll(master)));
        }
    }

    pub(crate) fn add_node(&mut self, host: &str) {
        self.join(NodeRegistration::new(node(host), NODE)).unwrap();
    }

    /// Registers a node, with the containers that run on it.
    pub(crate) fn join(&mut self, mut registration: NodeRegistration) -> CallResult<(), NodeRefusal> {
        let host = registration.node.host.to_string();
        for container in self.nodes.get(&host).iter().flat_map(|node| &node.running) {
            let status = ContainerStatus::running(container.id);
            registration.containers.push(RecoveredContainer { container: container.clone(), status });
            if !registration.applications.contains(&container.id.application()) {
                registration.applications.push(container.id.application());
            }
        }
        let keys = self.register_node_manager(registration)?.keys;
        let node = self.nodes.entry(host).or_default();
        node.response_id = 0;
        node.keys.push(keys);
        Ok(())
    }

    pub(crate) fn node(&mut self, host: &str) -> &mut Node {
        self.nodes.get_mut(host).expect("the node has been added")
    }

    pub(crate) fn beat_with(&mut self, host: &str, mut statuses: Vec<ContainerStatus>) -> NodeHeartbeatResponse {
        let state = self.node(host);
        statuses.extend(state.running.iter().map(|container| ContainerStatus::running(container.id)));
        let mut heartbeat = NodeHeartbeat::new(node(host), state.response_id).containers(statuses);
        heartbeat.health = state.health.clone();
        heartbeat.extras = state.extras.clone();
        heartbeat.keys = state.keys.last().map(NodeKeys::ids);
        let reply = self.node_heartbeat(heartbeat).unwrap();
        let state = self.node(host);
        state.response_id = reply.response_id;
        state.keys.extend(reply.keys.as_deref().cloned());
        reply
    }

    pub(crate) fn beat(&mut self, host: &str) -> NodeHeartbeatResponse {
        self.beat_with(host, Vec::new())
    }

    pub(crate) fn beat_all(&mut self) {
        for host in self.nodes.keys().cloned().collect::<Vec<_>>() {
            self.beat(&host);
        }
    }

    /// Has the container's node report it as running.
    pub(crate) fn run(&mut self, container: &Container) -> NodeHeartbeatResponse {
        self.node(&container.node.host).running.push(container.clone());
        self.beat(&container.node.host)
    }

    /// Has the container's node report its end.
    pub(crate) fn exit(&mut self, container: &Container, status: i32) -> NodeHeartbeatResponse {
        self.node(&container.node.host).running.retain(|running| running.id != container.id);
        self.beat_with(&container.node.host, vec![ContainerStatus::complete(container.id, status)])
    }

    pub(crate) fn node_report(&mut self, host: &str) -> NodeReport {
        self.cluster_nodes(USER).unwrap().into_iter().find(|report| report.id == node(host)).expect("it has registered")
    }

    pub(crate) fn try_submit(&mut self, submission: Submission) -> CallResult<ApplicationId, SubmitError> {
        let id = self.new_application(USER).unwrap().id;
        self.submit_application(USER, id, submission).map(|()| id)
    }

    pub(crate) fn submit(&mut self, submission: Submission) -> ApplicationId {
        self.try_submit(submission).unwrap()
    }

    pub(crate) fn kill(&mut self, app: ApplicationId) -> bool {
        self.kill_application(USER, app).unwrap()
    }

    pub(crate) fn report(&mut self, app: ApplicationId) -> ApplicationReport {
        self.application_report(USER, app).unwrap()
    }

    /// The application's state, and the number of its latest attempt or 0.
    pub(crate) fn standing(&mut self, app: ApplicationId) -> (ApplicationState, u32) {
        let report = self.report(app);
        (report.state, report.attempt.map_or(0, |attempt| attempt.id.number()))
    }

    /// Offers nodes until a master is to be launched. Its launch is not confirmed.
    #[track_caller]
    pub(crate) fn place(&mut self) -> Master {
        if self.launches.is_empty() {
            self.beat_all();
        }
        self.take_launch().expect("a master is to be launched")
    }

    pub(crate) fn take_launch(&mut self) -> Option<Master> {
        let launch = self.launches.pop_front()?;
        let token = launch.launch.master_token.expect("a master is launched with its token");
        Some(Master { attempt: launch.attempt, token, response_id: 0, own: Some(launch.container) })
    }

    /// Places the next master and starts its container. It does not register.
    #[track_caller]
    pub(crate) fn launch(&mut self) -> Master {
        let master = self.place();
        self.input(RmInput::MasterLaunched(master.attempt));
        self.run(master.container());
        master
    }

    /// Launches the next master and registers it.
    #[track_caller]
    pub(crate) fn boot(&mut self) -> Master {
        let mut master = self.launch();
        self.register(&mut master).unwrap();
        master
    }

    #[track_caller]
    pub(crate) fn start(&mut self, submission: Submission) -> Master {
        self.submit(submission);
        self.boot()
    }

    /// Submits an application whose master is unmanaged. It does not register.
    pub(crate) fn unmanaged(&mut self, submission: Submission) -> Master {
        let app = self.submit(submission.unmanaged());
        let token = self.report(app).master_token.expect("the owner is shown the token");
        Master { attempt: app.attempt(1), token, response_id: 0, own: None }
    }

    pub(crate) fn register(&mut self, master: &mut Master) -> CallResult<RegisterResponse, RegisterError> {
        let reply = self.register_application_master(&master.token, RegisterRequest::default())?;
        master.response_id = 0;
        Ok(reply)
    }

    /// Makes an allocate call with the right response id, and takes up a new token if one comes.
    pub(crate) fn call(
        &mut self,
        master: &mut Master,
        build: impl FnOnce(AllocateRequest) -> AllocateRequest,
    ) -> CallResult<Arc<AllocateResponse>, AllocateError> {
        let reply = self.allocate(&master.token, build(AllocateRequest::new(master.response_id)))?;
        master.response_id = reply.response_id;
        if let Some(token) = &reply.master_token {
            master.token = token.clone();
        }
        Ok(reply)
    }

    #[track_caller]
    pub(crate) fn poll(&mut self, master: &mut Master) -> Arc<AllocateResponse> {
        self.call(master, |request| request).unwrap()
    }

    #[track_caller]
    pub(crate) fn ask(&mut self, master: &mut Master, count: u32) {
        self.call(master, |request| request.ask(ResourceRequest::new(GB, count).priority(1))).unwrap();
    }

    /// Asks for `count` containers, offers `host` and returns the next reply.
    #[track_caller]
    pub(crate) fn offer(&mut self, master: &mut Master, count: u32, host: &str) -> Arc<AllocateResponse> {
        self.ask(master, count);
        self.beat(host);
        self.poll(master)
    }

    /// A container on `host` that the master has been told of.
    #[track_caller]
    pub(crate) fn grant(&mut self, master: &mut Master, host: &str) -> Container {
        self.offer(master, 1, host).allocated.first().expect("the node has room").clone()
    }

    /// A container that runs on `host`.
    #[track_caller]
    pub(crate) fn task(&mut self, master: &mut Master, host: &str) -> Container {
        let container = self.grant(master, host);
        self.run(&container);
        container
    }

    pub(crate) fn finish(&mut self, master: &Master, status: FinalStatus) -> bool {
        self.finish_application_master(&master.token, FinishRequest::new(status)).unwrap()
    }

    /// What stands in the way of each of a master's open asks.
    pub(crate) fn reasons(&self, master: &Master) -> Vec<Blocked> {
        self.rm.why_pending(master.app()).unwrap().into_iter().map(|pending| pending.reason).collect()
    }

    /// The states that the application has moved to.
    pub(crate) fn phases(&self, app: ApplicationId) -> Vec<ApplicationPhase> {
        self.path(|moved| match moved {
            Transition::Application(id, step) if *id == app => Some(step.to),
            _ => None,
        })
    }

    pub(crate) fn attempt_path(&self, attempt: AttemptId) -> Vec<AttemptState> {
        self.path(|moved| match moved {
            Transition::Attempt(id, step) if *id == attempt => Some(step.to),
            _ => None,
        })
    }

    pub(crate) fn container_path(&self, container: ContainerId) -> Vec<AllocationState> {
        self.path(|moved| match moved {
            Transition::Allocation(id, step) if *id == container => Some(step.to),
            _ => None,
        })
    }

    pub(crate) fn attempt_state(&self, attempt: AttemptId) -> AttemptState {
        self.attempt_path(attempt).pop().unwrap_or(AttemptState::New)
    }

    pub(crate) fn container_state(&self, container: ContainerId) -> AllocationState {
        self.container_path(container).pop().unwrap_or(AllocationState::New)
    }

    fn path<S>(&self, pick: impl Fn(&Transition) -> Option<S>) -> Vec<S> {
        self.moves.iter().filter_map(pick).collect()
    }
}
