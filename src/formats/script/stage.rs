//! One cluster of a script: a ResourceManager, and the store, launcher, nodes, clients and masters around it.

use super::{
    Observation, StepError,
    conf::Conf,
    names::Names,
    negotiation::constraint,
    step::{AddNode, Allocate, Cluster, Heartbeat, Refresh, Register, Step, Submit},
};
use crate::{
    collections::{Map, Set},
    formats::SchedulerConfig,
    protocol::{
        AllocateRequest, ClientProtocol, FinishRequest, Machine, MasterProtocol, NodeAction, NodeExtras, NodeHealth,
        NodeHeartbeat, NodeRegistration, QueueLoad, RecoveredContainer, RegisterRequest, ResourceTracker,
    },
    records::{
        AmRmToken, ApplicationId, AttemptId, Container, ContainerId, ContainerState, ContainerStatus, ExecutionType,
        FinalStatus, NodeId, Resource, ResourceRequest, Submission, Text, Timestamp, millis, secs,
    },
    rm::{RecoverError, ResourceManager, RmInput, RmOutput, Storage, StoredState},
    scheduler::{Capacity, Fair},
    token::Secret,
};

/// Thirteen digits, so that ids sort as text as a real cluster's do; and a multiple of any likely
/// interval of a scheduler's timed work, which falls on such multiples.
pub(super) const START: Timestamp = Timestamp::from_millis(1_700_178_480_000);
const PORT: u16 = 8041;
pub(super) const DEFAULT_USER: &str = "alice";

/// What a node remembers between heartbeats.
#[derive(Debug, Default)]
struct Node {
    response_id: i32,
    running: Map<ContainerId, Container>,
}

#[derive(Debug)]
pub(super) struct Stage {
    pub(super) rm: ResourceManager,
    conf: Conf,
    storage: Storage,
    store: StoredState,
    pub(super) now: Timestamp,
    pub(super) names: Names,
    /// In the order of their ids.
    pub(super) reservations: Set<String>,
    nodes: Map<String, Node>,
    pub(super) users: Map<ApplicationId, String>,
    tokens: Map<AttemptId, AmRmToken>,
    response_ids: Map<AttemptId, i32>,
}

impl Stage {
    pub(super) fn new(cluster: Cluster, storage: Storage) -> Result<Self, StepError> {
        let conf = Conf::new(cluster, storage)?;
        let mut stage = Self {
            rm: ResourceManager::new(conf.rm.clone(), conf.scheduler.policy()?, Secret::from_seed(0), START)
                .map_err(RecoverError::from)?,
            names: Names::new(conf.rm.resource_types.clone()),
            conf,
            storage,
            store: StoredState::default(),
            now: START,
            nodes: Map::default(),
            users: Map::default(),
            reservations: Set::default(),
            tokens: Map::default(),
            response_ids: Map::default(),
        };
        stage.drain(&mut Observation::default());
        Ok(stage)
    }

    pub(super) fn play(&mut self, step: Step) -> Result<Observation, StepError> {
        let mut observation = Observation::default();
        let seen = &mut observation;
        let names_node = matches!(step, Step::AddNode(_) | Step::RemoveNode { .. });
        let nodes_before = matches!(step, Step::Heartbeat(_)).then(|| self.rm.books().nodes().len());
        match step {
            Step::Cluster(cluster) => *self = Self::new(cluster, self.storage)?,
            Step::AddNode(step) => self.add_node(step, seen)?,
            Step::Heartbeat(step) => self.heartbeat(step, seen)?,
            Step::RemoveNode { node } => {
                let node = self.node_id(&node)?;
                seen.reply(self.rm.at(self.now).unregister_node_manager(node));
            }
            Step::LabelNode { node, label } => {
                let node = self.node_id(&node)?;
                self.rm.at(self.now).label_host(&node.host, &label)?;
            }
            Step::ResizeNode { node, resource } => {
                let (node, resource) = (self.node_id(&node)?, self.names.resource(&resource)?);
                self.rm.at(self.now).resize_node(&node, &resource)?;
            }
            Step::SetAttributes { node, attributes } => {
                let pairs: Vec<_> = attributes.iter().map(|(name, value)| (&**name, &**value)).collect();
                self.rm.at(self.now).set_host_attributes(&node, &pairs)?;
            }
            Step::Signal { container, command } => {
                let id = self.names.container(&container)?.id;
                seen.reply(self.rm.at(self.now).signal_container(&self.users[&id.application()], id, command.into()));
            }
            Step::Refresh(step) => self.refresh(step, seen)?,
            Step::Submit(step) => self.submit(step, seen)?,
            Step::MasterLaunched { app, attempt } => {
                let attempt = self.attempt(&app, attempt)?;
                self.rm.handle_input(self.now, RmInput::MasterLaunched(attempt));
            }
            Step::MasterLaunchFailed { app, attempt } => {
                let attempt = self.attempt(&app, attempt)?;
                self.rm.handle_input(self.now, RmInput::MasterLaunchFailed { attempt, diagnostics: Text::EMPTY });
            }
            Step::Register(step) => self.register(step, seen)?,
            Step::Allocate(step) => self.allocate(step, seen)?,
            Step::Finish { app, attempt, status } => {
                let (_, token) = self.master(&app, attempt)?;
                let request = FinishRequest::new(status.unwrap_or(FinalStatus::Succeeded));
                if let Some(done) = seen.reply(self.rm.at(self.now).finish_application_master(&token, request)) {
                    seen.put("unregistered", done);
                }
            }
            Step::Kill { app } => {
                let id = self.names.application(&app)?;
                if let Some(done) = seen.reply(self.rm.at(self.now).kill_application(&self.users[&id], id)) {
                    seen.put("killed", done);
                }
            }
            Step::Move { app, queue } => {
                let id = self.names.application(&app)?;
                seen.reply(self.rm.at(self.now).move_application(&self.users[&id], id, &queue));
            }
            Step::SetPriority { app, priority } => self.set_priority(&app, priority, seen)?,
            Step::Report { app } => self.report(&app, seen)?,
            Step::Queue { app } => self.queue(&app, seen)?,
            Step::Leaf { app } => self.leaf(&app, seen)?,
            Step::Applications(step) => self.applications(step, seen),
            Step::Attempts { app } => self.attempts(&app, seen)?,
            Step::Containers { app, attempt } => self.list_containers(&app, attempt, seen)?,
            Step::FailAttempt { app, attempt } => {
                let id = self.attempt(&app, attempt)?;
                seen.reply(self.rm.at(self.now).fail_application_attempt(&self.users[&id.application()], id));
            }
            Step::Labels {} => self.labels(seen),
            Step::Lifetime { app, seconds } => self.lifetime(&app, seconds, seen)?,
            Step::Reserve(step) => self.reserve(step, false, seen)?,
            Step::UpdateReservation(step) => self.reserve(step, true, seen)?,
            Step::DeleteReservation { reservation, user } => {
                self.delete_reservation(reservation, user.as_deref(), seen)
            }
            Step::ListReservations(step) => self.list_reservations(step, seen),
            Step::Shares { queue } => self.shares(&queue, seen),
            Step::Advance { ms } => {
                // The oracle runs Capacity's monitor after the expiries of the same jump, which would wake it too late.
                if matches!(self.conf.scheduler, SchedulerConfig::Capacity(_)) {
                    self.rm.at(self.now).update_policy(Capacity::wake);
                }
                self.now += millis(ms);
                self.rm.handle_timeout(self.now);
            }
            Step::Restart {} => self.restart()?,
        }
        self.drain(seen);
        let changes_nodes = names_node || nodes_before.is_some_and(|before| before != self.rm.books().nodes().len());
        if changes_nodes && matches!(self.conf.scheduler, SchedulerConfig::Fair(_)) {
            self.rm.at(self.now).update_policy(Fair::update);
            self.drain(seen);
        }
        Ok(observation)
    }

    /// Stores every write and notes the launcher's orders.
    fn drain(&mut self, seen: &mut Observation) {
        let (mut launch, mut stop) = (Vec::new(), Vec::new());
        while let Some(output) = self.rm.poll_output() {
            match output {
                RmOutput::Persist { seq, record } => {
                    self.store.apply(record);
                    if self.storage == Storage::Acknowledged {
                        self.rm.handle_input(self.now, RmInput::Persisted(seq));
                    }
                }
                RmOutput::LaunchMaster(order) => {
                    launch.push(self.names.describe(&order.container));
                    self.tokens.extend(order.launch.master_token.map(|token| (order.attempt, token)));
                }
                RmOutput::StopMaster(order) => stop.push(self.names.name(order.container).to_owned()),
                RmOutput::Moved(_) | RmOutput::Halt { .. } => {}
            }
        }
        launch.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
        stop.sort_unstable();
        stop.dedup();
        seen.list("launch_master", launch);
        seen.list("stop_master", stop);
    }

    fn restart(&mut self) -> Result<(), StepError> {
        let (config, policy) = (self.conf.rm.clone(), self.conf.scheduler.policy()?);
        self.rm = ResourceManager::recover(config, policy, Secret::from_seed(0), self.now, &self.store)?;
        Ok(())
    }

    fn refresh(&mut self, step: Refresh, seen: &mut Observation) -> Result<(), StepError> {
        match self.conf.refreshed(step) {
            Ok(conf) if conf.scheduler.refresh(&mut self.rm.at(self.now)).is_ok() => self.conf = conf,
            Ok(_) | Err(StepError::Setting(_)) => {
                seen.put("refused", true);
                // Hadoop's Capacity scheduler then loads its old settings again, which renews the limits that were stale.
                if matches!(self.conf.scheduler, SchedulerConfig::Capacity(_)) {
                    self.conf.scheduler.refresh(&mut self.rm.at(self.now))?;
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn node_id(&self, name: &str) -> Result<NodeId, StepError> {
        self.nodes.get(name).map(|_| NodeId::new(name, PORT)).ok_or_else(|| StepError::UnknownNode(name.to_owned()))
    }

    /// Notes what has happened on a node, and lists what it reports: the exits, then all that still runs.
    fn containers(
        &mut self,
        node: &str,
        started: &[String],
        exited: &[(String, i32)],
        vanished: &[String],
    ) -> Result<Vec<RecoveredContainer>, StepError> {
        let mut running = self.nodes.get(node).map(|node| node.running.clone()).unwrap_or_default();
        for name in started {
            let container = self.names.container(name)?;
            running.insert(container.id, container.clone());
        }
        for name in vanished {
            running.shift_remove(&self.names.container(name)?.id);
        }
        let mut reported = Vec::new();
        for (name, status) in exited {
            let container = self.names.container(name)?.clone();
            running.shift_remove(&container.id);
            reported.push(RecoveredContainer { status: ContainerStatus::complete(container.id, *status), container });
        }
        for (&id, container) in &running {
            let container = self.names.latest(id).unwrap_or(container).clone();
            reported.push(RecoveredContainer { status: ContainerStatus::running(id), container });
        }
        self.nodes.entry(node.to_owned()).or_default().running = running;
        Ok(reported)
    }

    fn add_node(&mut self, step: AddNode, seen: &mut Observation) -> Result<(), StepError> {
        let mut node = NodeRegistration::new(NodeId::new(&step.node, PORT), self.names.resource(&step.resource)?)
            .rack(step.rack.as_deref().unwrap_or(NodeRegistration::DEFAULT_RACK));
        if let Some(label) = &step.label {
            self.rm.at(self.now).label_host(&step.node, label)?;
        }
        node.attributes = step.attributes;
        node.containers = self.containers(&step.node, &step.started, &step.exited, &step.vanished)?;
        let applications: Set<_> = node.containers.iter().map(|held| held.container.id.application()).collect();
        node.applications = applications.into_iter().collect();
        self.nodes[&step.node].response_id = 0;
        let accepted = self.rm.at(self.now).register_node_manager(node).is_ok();
        seen.put("action", if accepted { "NORMAL" } else { "SHUTDOWN" });
        Ok(())
    }

    fn heartbeat(&mut self, step: Heartbeat, seen: &mut Observation) -> Result<(), StepError> {
        let id = self.node_id(&step.node)?;
        let held = self.containers(&step.node, &step.started, &step.exited, &step.vanished)?;
        let running = held.iter().filter(|held| held.status.state == ContainerState::Running);
        let sizes = running.map(|held| &held.container.resource);
        let allocated = sizes
            .fold(Resource::ZERO, |sum, size| Resource::new(sum.memory_mb + size.memory_mb, sum.vcores + size.vcores));
        let queue = QueueLoad { waiting: step.queue.0, capacity: step.queue.1, allocated };
        let grown =
            step.grown.iter().map(|(name, size)| Ok((self.names.container(name)?.id, self.names.resource(size)?)));
        let extras = NodeExtras { queue, grown: grown.collect::<Result<_, StepError>>()? };
        let node = &mut self.nodes[&step.node];
        let mut heartbeat = NodeHeartbeat::new(id, node.response_id);
        heartbeat.extras = Some(Box::new(extras));
        heartbeat.containers = held.into_iter().map(|held| held.status).collect();
        if step.healthy == Some(false) {
            heartbeat.health = NodeHealth::Unhealthy(Text::EMPTY);
        }
        let Some(reply) = seen.reply(self.rm.at(self.now).node_heartbeat(heartbeat)) else { return Ok(()) };
        node.response_id = reply.response_id;
        match reply.action {
            NodeAction::Normal => {}
            NodeAction::Resync { .. } => seen.put("action", "RESYNC"),
            NodeAction::Shutdown => seen.put("action", "SHUTDOWN"),
        }
        seen.names("kill", reply.stop.iter().filter_map(|&id| self.names.seen(id)));
        reply.orders.iter().for_each(|orders| self.names.observe_orders(orders, seen));
        Ok(())
    }

    fn submit(&mut self, step: Submit, seen: &mut Observation) -> Result<(), StepError> {
        let submission = Submission::new(&step.app)
            .queue(step.queue.as_deref().unwrap_or("default"))
            .max_attempts(step.max_attempts.try_into().unwrap_or(0))
            .keep_containers(step.keep_containers);
        let mut submission = match &step.master {
            Some(size) => submission.master(self.names.resource(size)?),
            None => submission.unmanaged(),
        };
        (submission.node_label, submission.priority) = (step.label, step.priority);
        (submission.lifetime, submission.reservation) =
            (step.lifetime.map(secs), step.reservation.map(|name| self.reservation_id(name)));
        submission.application_type = step.application_type.unwrap_or(submission.application_type);
        submission.tags = step.tags.into_iter().collect();
        let user = step.user.unwrap_or_else(|| DEFAULT_USER.to_owned());
        let Some(new) = seen.reply(self.rm.at(self.now).new_application(&user)) else { return Ok(()) };
        seen.reply(self.rm.at(self.now).submit_application(&user, new.id, submission));
        self.names.add_application(step.app, new.id);
        self.users.insert(new.id, user);
        Ok(())
    }

    fn set_priority(&mut self, app: &str, priority: i32, seen: &mut Observation) -> Result<(), StepError> {
        let id = self.names.application(app)?;
        let result = self.rm.at(self.now).update_application_priority(&self.users[&id], id, priority);
        if let Some(priority) = seen.reply(result) {
            seen.put("priority", priority);
        }
        Ok(())
    }

    fn queue(&mut self, app: &str, seen: &mut Observation) -> Result<(), StepError> {
        let id = self.names.application(app)?;
        if let Some(report) = seen.reply(self.rm.at(self.now).application_report(&self.users[&id], id)) {
            seen.put("queue", report.queue.as_str());
        }
        Ok(())
    }

    fn report(&mut self, app: &str, seen: &mut Observation) -> Result<(), StepError> {
        let id = self.names.application(app)?;
        if let Some(report) = seen.reply(self.rm.at(self.now).application_report(&self.users[&id], id)) {
            seen.put("state", report.state.name());
            seen.put("final_status", report.final_status.name());
            if let Some(attempt) = report.attempt {
                seen.put("attempt", attempt.id.number());
                seen.put("attempt_state", attempt.state.name());
            }
        }
        Ok(())
    }

    /// The attempt `number` of `app`, or else its current one. An unmanaged master's token is picked up on the way.
    pub(super) fn attempt(&mut self, app: &str, number: Option<u32>) -> Result<AttemptId, StepError> {
        let id = self.names.application(app)?;
        let report = self.rm.at(self.now).application_report(&self.users[&id], id).ok();
        let (current, token) = report.map_or((None, None), |r| (r.attempt.map(|attempt| attempt.id), r.master_token));
        self.tokens.extend(current.zip(token));
        number.map(|number| id.attempt(number)).or(current).ok_or_else(|| StepError::NoAttempt(app.to_owned()))
    }

    /// The attempt that a master's step speaks for, and its token.
    fn master(&mut self, app: &str, number: Option<u32>) -> Result<(AttemptId, AmRmToken), StepError> {
        let attempt = self.attempt(app, number)?;
        // A script may speak for an attempt that was never given a token. Only the store's keys can sign for that.
        let token = self.tokens.get(&attempt).cloned().or_else(|| self.store.master_token(attempt));
        Ok((attempt, token.unwrap_or_default()))
    }

    fn register(&mut self, step: Register, seen: &mut Observation) -> Result<(), StepError> {
        let (attempt, token) = self.master(&step.app, step.attempt)?;
        let constraints = step.constraints.into_iter().map(|(tag, text)| Ok((tag, constraint(&text)?)));
        let request =
            RegisterRequest { constraints: constraints.collect::<Result<_, StepError>>()?, ..Default::default() };
        let result = self.rm.at(self.now).register_application_master(&token, request);
        let Some(reply) = seen.reply(result) else { return Ok(()) };
        self.response_ids.insert(attempt, 0);
        seen.put("maximum", self.names.amounts(&reply.maximum_allocation));
        seen.names("inherited", reply.inherited.iter().map(|container| self.names.name(container.id)));
        seen.names("nm_tokens", reply.nm_tokens.iter().map(|token| token.node.host.as_str()));
        Ok(())
    }

    fn allocate(&mut self, step: Allocate, seen: &mut Observation) -> Result<(), StepError> {
        let (attempt, token) = self.master(&step.app, step.attempt)?;
        let last = self.response_ids.get(&attempt).copied();
        let mut request = AllocateRequest::new(step.response_id.or(last).unwrap_or(0));
        for ask in step.asks {
            let mut record = ResourceRequest::new(self.names.resource(&ask.resource)?, ask.count)
                .priority(ask.priority.unwrap_or(1))
                .request_id(ask.id)
                .at(ask.at.as_deref().unwrap_or("*"))
                .relax_locality(ask.relax.unwrap_or(true));
            record.node_label = ask.label;
            record.execution_type =
                if ask.opportunistic { ExecutionType::Opportunistic } else { ExecutionType::Guaranteed };
            request.asks.push(record);
        }
        for schedule in step.schedule {
            request.scheduling_requests.push(self.names.scheduling_request(schedule)?);
        }
        for change in &step.updates {
            request.updates.push(self.names.update_request(change)?);
        }
        for name in &step.release {
            request.release.push(self.names.container(name)?.id);
        }
        request.blacklist = step.blacklist.iter().map(Text::from).collect();
        request.unblacklist = step.unblacklist.iter().map(Text::from).collect();

        let Some(reply) = seen.reply(self.rm.at(self.now).allocate(&token, request)) else { return Ok(()) };
        self.response_ids.insert(attempt, reply.response_id);
        seen.put("response_id", reply.response_id);
        seen.list("allocated", reply.allocated.iter().map(|container| self.names.describe(container)));
        seen.pairs("completed", reply.completed.iter().map(|end| (self.names.name(end.id), end.exit_status.0)));
        seen.names("inherited", reply.inherited.iter().map(|container| self.names.name(container.id)));
        seen.names("nm_tokens", reply.nm_tokens.iter().map(|token| token.node.host.as_str()));
        seen.pairs("updated_nodes", reply.updated_nodes.iter().map(|node| (node.id.host.as_str(), node.state)));
        seen.names("preempt", reply.preemption_warnings.iter().map(|&id| self.names.name(id)));
        self.names.observe_answers(reply.answers(), seen);
        seen.put("cluster_nodes", reply.cluster_nodes);
        if let Some(headroom) = &reply.headroom {
            seen.put("headroom", self.names.amounts(headroom));
        }
        Ok(())
    }
}
