//! Setting a replay up.

use std::{fmt, time::Duration};

use super::{Report, run::Run};
use crate::{
    am::Hosted,
    apps::jobs::Job,
    collections::Map,
    formats::{
        SchedulerConfig, SchedulerKind, SettingError, Site,
        trace::{Runner, Trace},
    },
    host::{BuildError, Builder, Fault, FaultError, RunError},
    records::{ApplicationId, Text},
    rm::{AdminError, RmConfig},
    scheduler::Policy,
    sim::{Cluster, Virtual},
};

pub(super) type MakePolicy = Box<dyn FnMut() -> Box<dyn Policy> + Send>;
pub(super) type HostJob = Box<dyn FnMut(&mut Cluster, ApplicationId, &Job) + Send>;
type Adjust = Box<dyn FnOnce(Builder<Virtual>) -> Builder<Virtual> + Send>;

pub(super) enum Queues {
    Equal(SchedulerKind),
    Configured(SchedulerConfig),
    Custom(MakePolicy),
}

/// A workload, and the cluster to run it on. The same settings always give the same [`Report`].
/// The [module](super) has an example.
#[must_use]
pub struct Replay {
    pub(super) trace: Trace,
    pub(super) title: Text,
    pub(super) queues: Queues,
    pub(super) creates_queues: bool,
    pub(super) places_jobs: bool,
    pub(super) rm_config: Option<RmConfig>,
    pub(super) node_queue_length: Option<u32>,
    pub(super) runner: Runner,
    pub(super) seed: u64,
    pub(super) grants_per_second: Option<f64>,
    pub(super) attempts: u32,
    pub(super) tracked: Vec<Text>,
    pub(super) faults: Vec<(Duration, Fault)>,
    pub(super) masters: Map<Text, HostJob>,
    pub(super) adjust: Option<Adjust>,
}

/// How far a replay has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The time on the cluster.
    pub elapsed: Duration,
    /// How many jobs have ended.
    pub ended: usize,
    /// How many jobs there are.
    pub jobs: usize,
}

/// Why there is no report. A job that fails, or can never run, is not an error: see [`Outcome`](super::Outcome).
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The workload is empty.
    #[error("there is no valid job")]
    NoJobs,
    /// The cluster is empty.
    #[error("there is no node")]
    NoNodes,
    /// The jobs name more queues than are made for a workload with no configuration.
    #[error("the jobs name {0} queues, and the limit without a configuration is {max}", max = super::run::MAX_QUEUES)]
    TooManyQueues(usize),
    /// A job has a time that is past all reason.
    #[error("the job {0} starts after, or lasts, more than 1000 years")]
    TooLong(Text),
    /// The cap on grants is not a number from 0.01 up.
    #[error("the cap on grants per second must be at least 0.01")]
    GrantCap,
    /// The scheduler refuses its settings.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// The cluster cannot be built.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// A node cannot be given its label.
    #[error(transparent)]
    Label(#[from] AdminError),
    /// A fault cannot be booked.
    #[error(transparent)]
    Fault(#[from] FaultError),
    /// A fault has stopped the ResourceManager for good.
    #[error(transparent)]
    Run(#[from] RunError),
}

impl Replay {
    /// A replay of `trace` on its nodes, under the Capacity scheduler with [equal queues](Self::equal_queues).
    pub fn new(trace: Trace) -> Self {
        Self {
            trace,
            title: Text::from_static("Replay"),
            queues: Queues::Equal(SchedulerKind::Capacity),
            creates_queues: true,
            places_jobs: true,
            rm_config: None,
            node_queue_length: None,
            runner: Runner::default(),
            seed: 0,
            grants_per_second: None,
            attempts: 1,
            tracked: Vec::new(),
            faults: Vec::new(),
            masters: Map::default(),
            adjust: None,
        }
    }

    /// What the report calls it.
    pub fn title(self, title: impl Into<Text>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Runs one of Hadoop's schedulers with a queue for each that the jobs name. They have equal shares, and any
    /// queue or user may take what the others leave.
    pub fn equal_queues(self, scheduler: SchedulerKind) -> Self {
        Self { queues: Queues::Equal(scheduler), ..self }
    }

    /// Runs a cluster's own scheduler and queues, and its ResourceManager's settings unless [others](Self::rm_config)
    /// are given.
    pub fn site(mut self, site: Site) -> Self {
        self.trace.warnings.extend(site.unsupported.iter().map(ToString::to_string));
        Self {
            queues: Queues::Configured(site.scheduler),
            rm_config: self.rm_config.or(Some(site.rm)),
            node_queue_length: site.node_queue_length,
            ..self
        }
    }

    /// Runs any policy. `make` is called more than once.
    pub fn policy<P: Policy>(self, mut make: impl FnMut() -> P + Send + 'static) -> Self {
        Self { queues: Queues::Custom(Box::new(move || Box::new(make()))), ..self }
    }

    /// Rejects a job whose queue the [site](Self::site)'s Fair scheduler does not declare, as SLS does. By default the
    /// scheduler's placement rules decide, and may create it.
    pub fn declared_queues_only(self) -> Self {
        Self { creates_queues: false, ..self }
    }

    /// Keeps jobs in the queues that they name, whatever the [site](Self::site)'s placement rules or queue mappings
    /// say. Rules that go by users' groups need this, since a trace has no groups.
    pub fn without_placement_rules(self) -> Self {
        Self { places_jobs: false, ..self }
    }

    /// The ResourceManager's settings. Default: Hadoop's, but a container may be as large as the largest node, and
    /// opportunistic containers are on if a task is one.
    pub fn rm_config(self, rm_config: RmConfig) -> Self {
        Self { rm_config: Some(rm_config), ..self }
    }

    /// Takes the intervals of heartbeats and samples from `runner`. Its sizes are for reading traces.
    pub fn runner(mut self, runner: Runner) -> Self {
        self.trace.warnings.extend(runner.unsupported.iter().map(ToString::to_string));
        Self { runner, ..self }
    }

    /// Decides when in each interval each node sends its heartbeat. Default: 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Keeps the ResourceManager to so many grants a second on average, like a real one that is overloaded. Default:
    /// no cap.
    pub fn grants_per_second(self, cap: f64) -> Self {
        Self { grants_per_second: Some(cap), ..self }
    }

    /// How many failed attempts end a job, whatever the ResourceManager's own limit. Default: 1, as in SLS.
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts: attempts.max(1), ..self }
    }

    /// Writes the containers of the jobs with this name over time.
    pub fn track(mut self, job: impl Into<Text>) -> Self {
        self.tracked.push(job.into());
        self
    }

    /// Books a fault for a time in the replay.
    pub fn fault(mut self, at: Duration, fault: Fault) -> Self {
        self.faults.push((at, fault));
        self
    }

    /// Runs the jobs of a [kind](crate::apps::jobs::JobKind::name), built in or not, with an ApplicationMaster of your
    /// own. `make` is called for each attempt.
    pub fn master<A: Hosted>(
        mut self,
        kind: impl Into<Text>,
        make: impl Fn(&Job) -> A + Clone + Send + 'static,
    ) -> Self {
        let host = move |cluster: &mut Cluster, id, job: &Job| {
            let (make, job) = (make.clone(), job.clone());
            cluster.host(id, move |_| make(&job));
        };
        self.masters.insert(kind.into(), Box::new(host));
        self
    }

    /// Has the last word on the cluster's settings, such as to watch its events or to turn skipping off. It must not
    /// set a policy.
    pub fn cluster(self, adjust: impl FnOnce(Builder<Virtual>) -> Builder<Virtual> + Send + 'static) -> Self {
        Self { adjust: Some(Box::new(adjust)), ..self }
    }

    /// Runs until every job has ended or is found to be stuck.
    pub fn run(self) -> Result<Report, ReplayError> {
        self.run_with(|_| {})
    }

    /// As [`run`](Self::run), and tells `progress` whenever a job is submitted or ends.
    pub fn run_with(self, progress: impl FnMut(Progress)) -> Result<Report, ReplayError> {
        Run::start(self)?.finish(progress)
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay")
            .field("title", &self.title)
            .field("jobs", &self.trace.jobs.len())
            .field("nodes", &self.trace.nodes.len())
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}
