//! Builds the cluster, submits each job at its time, and gives up on those that can never finish.

use std::{collections::BTreeMap, mem, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{
    JobReport, Outcome, Progress, Replay, ReplayError, Report, Summary,
    equal::EqualQueues,
    meter::Meter,
    observer::Observer,
    report::short_name,
    setup::{MakePolicy, Queues},
    words,
};
use crate::{
    apps::jobs::{Job, JobKind, JobMaster},
    collections::Set,
    formats::{
        SchedulerConfig,
        trace::{NodeSpec, Trace},
    },
    protocol::ClientProtocol,
    records::{ApplicationId, ExecutionType, FinalStatus, ReservationId, Resource, Text, Timestamp, millis, minutes},
    rm::{RmConfig, Storage},
    scheduler::{AccessList, Blocked, fair::Rule},
    sim::Cluster,
};

/// The most queues that are made for a workload with no configuration.
pub(super) const MAX_QUEUES: usize = 10_000;

/// How long nothing may happen, beyond what running tasks and jobs' own timers explain, before jobs count as stuck.
const PATIENCE: Duration = minutes(30);

/// How many ended applications the ResourceManager remembers, which must cover all that end in one step.
const REMEMBERED: usize = 4096;

/// How many opportunistic containers may wait on a node, unless a site says. No queue that short is ever cut.
const NODE_QUEUE: u32 = 5;

/// Longer than any trace.
const NEVER: Duration = minutes(1000 * 365 * 24 * 60);

pub(super) struct Run {
    replay: Replay,
    cluster: Cluster,
    meter: Arc<Mutex<Meter>>,
    origin: Timestamp,
    scheduler: &'static str,
    equal: Option<EqualQueues>,
    /// The only queues that take jobs, if the scheduler is not to decide.
    declared: Option<Set<Text>>,
    has_labels: bool,
    patience: Duration,
    ended: usize,
    /// The first job whose reservation was refused, why, and how many there have been.
    unreserved: Option<(Text, String, usize)>,
}

impl Run {
    pub(super) fn start(mut replay: Replay) -> Result<Self, ReplayError> {
        check(&replay)?;
        let trace = &mut replay.trace;
        let mut labels: BTreeMap<Text, bool> = trace.nodes.iter().filter_map(only_label).cloned().collect();
        let mut tasks = trace.jobs.iter().flat_map(|job| &*job.tasks);
        let has_opportunistic = tasks.any(|task| task.execution_type == ExecutionType::Opportunistic);
        let mut config =
            replay.rm_config.take().unwrap_or_else(|| unconfigured(&trace.nodes).opportunistic(has_opportunistic));
        if has_opportunistic && !config.opportunistic {
            trace.warnings.push("opportunistic tasks are guaranteed, since the settings do not switch those on".into());
        }
        let queue_length =
            replay.node_queue_length.unwrap_or(if has_opportunistic && config.opportunistic { NODE_QUEUE } else { 0 });
        if config.user_groups.is_empty() && open_to_everyone(&mut config, &mut replay.queues) {
            trace.warnings.push("access lists are not enforced, since the users' groups are unknown".into());
        }
        let (mut equal, mut declared) = (None, None);
        let (scheduler, mut make) = match mem::replace(&mut replay.queues, Queues::Configured(SchedulerConfig::Fifo)) {
            Queues::Custom(make) => ("custom", make),
            Queues::Equal(kind) => {
                let queues = equal.insert(EqualQueues::new(&trace.jobs));
                if queues.len() > MAX_QUEUES {
                    return Err(ReplayError::TooManyQueues(queues.len()));
                }
                built_in(queues.config(kind, &Vec::from_iter(labels.keys())))?
            }
            Queues::Configured(config) => {
                let config = if replay.places_jobs { config } else { without_placement(config) };
                if let (SchedulerConfig::Fair(fair), false) = (&config, replay.creates_queues) {
                    let paths = fair.queues().into_iter().map(|queue| short_name(&queue.path).into());
                    declared = Some(paths.chain([Text::from_static("default")]).collect());
                }
                built_in(config)?
            }
        };
        let has_labels = make().supports_labels() && scheduler != "fair";
        warn_of_labels(trace, has_labels);
        labels.retain(|_, _| has_labels);
        config.node_labels.append(&mut labels);

        let config = for_replaying(config, &replay);
        let slowest = config.node_heartbeat_interval.max(replay.runner.master_heartbeat);

        let meter = Arc::new(Mutex::new(new_meter(&mut replay, equal.as_ref())));
        let (shared, cap) = (meter.clone(), replay.grants_per_second);
        let mut builder = Cluster::builder().seed(replay.seed).staggered().unchecked().event_limit(0).rm_config(config);
        builder = builder.policy(move || Observer::new(make(), shared.clone(), cap));
        if queue_length > 0 {
            builder = builder.nm_config(move |node| node.queue_length(queue_length));
        }
        for NodeSpec { host, capacity, .. } in &replay.trace.nodes {
            builder = builder.node(&host.name, &host.rack, capacity.clone());
        }
        if let Some(adjust) = replay.adjust.take() {
            builder = adjust(builder);
        }
        let mut cluster = builder.build()?;
        for node in replay.trace.nodes.iter().filter(|_| has_labels) {
            let label =
                only_label(node).and_then(|(label, _)| cluster.administer(|rm| rm.label_host(&node.host.name, label)));
            label.transpose()?;
        }
        let origin = cluster.now();
        meter.lock().origin = origin;
        for (time, fault) in replay.faults.drain(..) {
            cluster.at(origin + time, fault)?;
        }
        let patience = PATIENCE.max(slowest.saturating_mul(100));
        Ok(Self {
            replay,
            cluster,
            meter,
            origin,
            scheduler,
            equal,
            declared,
            has_labels,
            patience,
            ended: 0,
            unreserved: None,
        })
    }

    pub(super) fn finish(mut self, mut progress: impl FnMut(Progress)) -> Result<Report, ReplayError> {
        let starts = self.meter.lock().jobs.iter().map(|report| self.origin + report.job.start).collect::<Vec<_>>();
        let mut order: Vec<_> = starts.into_iter().zip(0..).collect();
        order.sort_unstable();
        let (jobs, mut coming) = (order.len(), order.into_iter().peekable());
        let mut next_check = self.origin;
        loop {
            let now = self.cluster.now();
            while let Some((_, job)) = coming.next_if(|&(start, _)| start <= now) {
                self.submit(job);
            }
            if next_check <= now {
                next_check = self.check_for_stuck();
            }
            self.close_ended();
            progress(Progress { elapsed: now.since(self.origin), ended: self.ended, jobs });
            let (next_start, is_empty) = (coming.peek().map(|&(start, _)| start), self.meter.lock().live.is_empty());
            let Some(until) = next_start.into_iter().chain((!is_empty).then_some(next_check)).min() else { break };
            let meter = &self.meter;
            self.cluster.drive(until.since(now), |_| {
                let meter = meter.lock();
                !(meter.left.is_empty() && meter.endless.is_empty())
            })?;
        }
        Ok(self.report())
    }

    fn submit(&mut self, index: usize) {
        let job = self.meter.lock().jobs[index].job.clone();
        if let Err(reason) = self.try_submit(index, &job) {
            let mut meter = self.meter.lock();
            (meter.jobs[index].outcome, meter.jobs[index].ended) = (Outcome::Rejected(reason.into()), job.start);
            if let Some(id) = meter.jobs[index].application {
                meter.close(id, self.cluster.now());
                self.cluster.forget(id);
            }
            self.ended += 1;
        }
    }

    fn try_submit(&mut self, index: usize, job: &Job) -> Result<(), String> {
        if self.declared.as_ref().is_some_and(|declared| !declared.contains(short_name(&job.queue))) {
            return Err(format!("job.queue.name: the configuration has no queue {}", job.queue));
        }
        let own_master = self.replay.masters.get_mut(job.kind.name());
        if let (JobKind::Custom(kind), None) = (&job.kind, &own_master) {
            return Err(format!("there is no ApplicationMaster of the type {kind}"));
        }
        let (id, now) =
            (self.cluster.new_application(&job.user).map_err(|error| error.to_string())?.id, self.cluster.now());
        self.meter.lock().open(id, index, now);
        match own_master {
            Some(host) => host(&mut self.cluster, id, job),
            None => _ = self.cluster.host(id, JobMaster::attempts(job, now, self.replay.runner.master_heartbeat)),
        }
        let mut submission = job.submission().max_attempts(self.replay.attempts);
        submission.queue = self.equal.as_ref().map_or(submission.queue, |equal| equal.queue_for(job));
        submission.node_label.take_if(|_| !self.has_labels);
        if self.cluster.rm().is_some_and(|rm| rm.takes_reservations())
            && let Ok(Some(queue)) = self.cluster.queue_info(&job.user, &submission.queue)
            && !queue.children.is_empty()
        {
            // Traces have short names, and a reservable queue needs its full one.
            submission.queue = queue.name;
        }
        submission.reservation = self.reserve(job, &submission.queue);
        self.cluster.submit_application(&job.user, id, submission).map_err(|error| error.to_string())?;
        if self.meter.lock().live[&id].admitted.is_some() {
            return Ok(());
        }
        match self.cluster.application_report(&job.user, id) {
            Ok(report) if report.state.is_final() => Err(report.diagnostics.to_string()),
            _ => Ok(()),
        }
    }

    /// The reservation for a job's deadline, if it has one and that is accepted.
    fn reserve(&mut self, job: &Job, queue: &str) -> Option<ReservationId> {
        let (wanted, cluster) = (job.reservation(self.origin)?, &mut self.cluster);
        let id = cluster.new_reservation(&job.user);
        match id.and_then(|id| cluster.submit_reservation(&job.user, id, queue, wanted).map(|()| id)) {
            Ok(id) => Some(id),
            Err(refusal) => {
                self.unreserved.get_or_insert_with(|| (job.name.clone(), refusal.to_string(), 0)).2 += 1;
                None
            }
        }
    }

    fn close_ended(&mut self) {
        let endless = mem::take(&mut self.meter.lock().endless);
        for id in endless {
            self.give_up(id, "its tasks are preempted again and again, before they can finish".into());
        }
        let left = mem::take(&mut self.meter.lock().left);
        for id in left {
            let Some(user) = self.user_of(id) else { continue };
            let (outcome, finished) = match self.cluster.application_report(&user, id) {
                Ok(report) if report.final_status == FinalStatus::Succeeded => (Outcome::Succeeded, report.finished),
                Ok(report) => (Outcome::Failed(report.diagnostics), report.finished),
                Err(error) => (Outcome::Failed(error.to_string().into()), None),
            };
            self.close(id, outcome, finished);
        }
    }

    fn user_of(&self, id: ApplicationId) -> Option<Text> {
        let meter = self.meter.lock();
        Some(meter.jobs[meter.live.get(&id)?.job].job.user.clone())
    }

    fn close(&mut self, id: ApplicationId, outcome: Outcome, finished: Option<Timestamp>) {
        if let Some(report) = self.meter.lock().close(id, self.cluster.now()) {
            (report.outcome, report.ended) = (outcome, finished.map_or(report.ended, |time| time.since(self.origin)));
            self.ended += 1;
        }
        self.cluster.forget(id);
    }

    fn give_up(&mut self, id: ApplicationId, reason: Text) {
        if let Some(user) = self.user_of(id) {
            // If the kill is refused, the application has ended or is unknown.
            let _ = self.cluster.kill_application(&user, id);
            self.close(id, Outcome::Stuck(reason), None);
        }
    }

    /// Gives up on the jobs, if nothing has happened for longer than any of them explains. Returns when to look again.
    fn check_for_stuck(&mut self) -> Timestamp {
        let (meter, now) = (self.meter.lock(), self.cluster.now());
        let quiet_until = self.origin + millis(meter.last_progress) + self.patience;
        if now < quiet_until {
            return quiet_until;
        }
        let live = || meter.live.iter().map(|(id, live)| (*id, live, &meter.jobs[live.job].job));
        let moves_on = live().filter(|(_, live, job)| {
            live.level.containers > 1
                || live.level.containers == 1 && (!live.is_waiting() || job.kind == JobKind::Stream)
        });
        let explained = moves_on.map(|(_, _, job)| longest_silence(job)).max().unwrap_or_default();
        if now < quiet_until + explained {
            return now + self.patience;
        }
        let only_masters = live().all(|(_, live, _)| live.level.containers <= 1);
        let old = live().filter(|(_, _, job)| self.origin + job.start + self.patience <= now);
        let mut stuck: Vec<_> = old.map(|(id, _, _)| id).collect();
        drop(meter);
        stuck.sort_unstable();
        let reasons: Vec<_> = stuck.iter().map(|id| self.why_stuck(*id, only_masters)).collect();
        stuck.into_iter().zip(reasons).for_each(|(id, reason)| self.give_up(id, reason.into()));
        now + self.patience
    }

    fn why_stuck(&self, id: ApplicationId, only_masters: bool) -> String {
        let pending = self.cluster.rm().and_then(|rm| rm.why_pending(id).ok()?.into_iter().next());
        let Some(pending) = pending else { return "its ApplicationMaster neither asks for anything nor ends".into() };
        let is_full = matches!(pending.reason, Blocked::NoRoom { .. } | Blocked::Holding { .. });
        let deadlock =
            if is_full && only_masters { "; ApplicationMasters have the room that their tasks need" } else { "" };
        format!("it needs a container of {}, but {}{deadlock}", pending.size, pending.reason)
    }

    fn report(self) -> Report {
        let Replay { mut trace, title, seed, runner, .. } = self.replay;
        let meter = mem::take(&mut *self.meter.lock());
        let end = meter.time(self.cluster.now());
        trace.warnings.extend(moved_jobs(&meter.jobs));
        trace.warnings.extend(self.unreserved.map(|(name, why, count)| {
            format!(
                "job {} ran without the reservation for its deadline; the first was refused because {why}",
                words::and_more(&name, count)
            )
        }));
        let summary = Summary::new(title, self.scheduler, seed, end, &trace, &meter);
        let Meter { jobs, cluster, queues, tracked, sample_interval, .. } = meter;
        let hosts = trace.nodes.into_iter().map(|node| node.host).collect();
        Report {
            summary,
            jobs,
            hosts,
            cluster,
            queues,
            tracked,
            sample_interval,
            writes_metrics: runner.writes_metrics,
        }
    }
}

fn check(Replay { trace, grants_per_second, .. }: &Replay) -> Result<(), ReplayError> {
    let endless = trace.jobs.iter().find(|job| job.start.max(longest_silence(job)) > NEVER);
    match (trace.jobs.len(), trace.nodes.len(), grants_per_second) {
        (0, _, _) => Err(ReplayError::NoJobs),
        (_, 0, _) => Err(ReplayError::NoNodes),
        (_, _, Some(cap)) if cap.is_nan() || *cap < 0.01 => Err(ReplayError::GrantCap),
        _ => endless.map_or(Ok(()), |job| Err(ReplayError::TooLong(job.name.clone()))),
    }
}

/// The settings that a replay overrides.
fn for_replaying(config: RmConfig, replay: &Replay) -> RmConfig {
    // Changing keys has no bearing on who waits, and would wake every node on each day of a long gap.
    let mut config = config.master_key_interval(NEVER).node_key_interval(NEVER).container_key_interval(NEVER);
    config.node_heartbeat_interval = replay.runner.node_heartbeat.unwrap_or(config.node_heartbeat_interval);
    let storage = if replay.faults.is_empty() { Storage::None } else { config.storage };
    config.storage(storage).global_max_attempts(Some(replay.attempts)).max_completed_applications(REMEMBERED)
}

fn built_in(config: SchedulerConfig) -> Result<(&'static str, MakePolicy), ReplayError> {
    config.policy()?;
    let name = match config {
        SchedulerConfig::Fifo => "fifo",
        SchedulerConfig::Capacity(_) => "capacity",
        SchedulerConfig::Fair(_) => "fair",
    };
    Ok((name, Box::new(move || config.policy().expect("the settings have made a policy before"))))
}

/// Lets anyone submit to any queue. Returns whether that is a change.
fn open_to_everyone(rm: &mut RmConfig, queues: &mut Queues) -> bool {
    // The Fair scheduler applies its lists even where the ResourceManager does not. The root's holds for all queues.
    let root = match queues {
        Queues::Configured(SchedulerConfig::Fair(fair)) => fair.declared.get_mut("root"),
        _ => None,
    };
    let list = root.and_then(|root| root.submitters.replace(AccessList::EVERYONE));
    mem::take(&mut rm.checks_access) || list.is_some_and(|list| list != AccessList::EVERYONE)
}

fn without_placement(config: SchedulerConfig) -> SchedulerConfig {
    match config {
        SchedulerConfig::Fifo => config,
        SchedulerConfig::Capacity(config) => SchedulerConfig::Capacity(Box::new(config.mappings_override(false))),
        SchedulerConfig::Fair(config) => {
            SchedulerConfig::Fair(Box::new(config.placement(vec![Rule::specified(), Rule::queue("default")])))
        }
    }
}

/// A warning, if jobs that chose a queue ran in another.
fn moved_jobs(jobs: &[JobReport]) -> Option<String> {
    let mut moved = jobs.iter().filter(|report| {
        let named = short_name(&report.job.queue);
        let is_named = report.queue.strip_suffix(named).is_some_and(|above| above.is_empty() || above.ends_with('.'));
        named != "default" && !is_named
    });
    let JobReport { job, queue, .. } = moved.next()?;
    let (name, named) = (words::and_more(&job.name, moved.count() + 1), &job.queue);
    Some(format!("placement rules sent job {name} to another queue than was named, such as {queue} for {named}"))
}

/// Hadoop's settings, but with containers as large as any node.
fn unconfigured(nodes: &[NodeSpec]) -> RmConfig {
    let most = |amount: fn(&Resource) -> i64| nodes.iter().map(|node| amount(&node.capacity)).max().unwrap_or(0);
    let (config, largest) = (RmConfig::default(), Resource::new(most(|size| size.memory_mb), most(|size| size.vcores)));
    let least = &config.minimum_allocation;
    let maximum = Resource::new(largest.memory_mb.max(least.memory_mb), largest.vcores.max(least.vcores));
    config.maximum_allocation(maximum)
}

fn only_label(node: &NodeSpec) -> Option<&(Text, bool)> {
    node.labels.first().filter(|_| node.labels.len() == 1)
}

fn warn_of_labels(trace: &mut Trace, has_labels: bool) {
    let is_used =
        trace.nodes.iter().any(|node| !node.labels.is_empty()) || trace.jobs.iter().any(|job| job.label.is_some());
    let mut ambiguous = trace.nodes.iter().filter(|node| node.labels.len() > 1);
    if is_used && !has_labels {
        trace.warnings.push("this scheduler does not support node labels, so any job may run on any node".into());
    } else if let Some(node) = ambiguous.next() {
        let (name, count) = (&node.host.name, ambiguous.count() + 1);
        trace.warnings.push(format!("{count} nodes, such as {name}, have more than one label, and so join with none"));
    }
}

fn new_meter(replay: &mut Replay, equal: Option<&EqualQueues>) -> Meter {
    let unsubmitted = |job: Job| JobReport {
        application: None,
        queue: short_name(&job.queue).into(),
        outcome: Outcome::Succeeded,
        started: None,
        ended: job.start,
        waits: Default::default(),
        tally: Default::default(),
        job,
    };
    let jobs = mem::take(&mut replay.trace.jobs).into_iter().map(unsubmitted).collect();
    let mut meter = Meter::new(jobs, replay.runner.sample_interval.as_millis().clamp(1, u32::MAX.into()) as u64);
    meter.aliases = equal.map(EqualQueues::aliases).unwrap_or_default();
    for name in &replay.tracked {
        let mut named = (0..meter.jobs.len()).filter(|&job| meter.jobs[job].job.name == *name).peekable();
        replay.trace.warnings.extend(named.peek().is_none().then(|| format!("there is no job {name} to track")));
        meter.tracked.extend(named.map(|job| (job, Default::default())));
    }
    meter
}

/// The longest that a job can go with no container ending, without being stuck.
fn longest_silence(job: &Job) -> Duration {
    let own_time = if matches!(job.kind, JobKind::Stream | JobKind::Custom(_)) { job.length() } else { Duration::ZERO };
    let tasks = job.tasks.iter().map(|task| task.duration.saturating_add(task.delay));
    tasks.fold(own_time.max(job.minimum_run), Duration::max)
}
