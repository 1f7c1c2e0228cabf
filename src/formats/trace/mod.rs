//! Workload traces and lists of nodes.
//!
//! ```no_run
//! use worsted::formats::trace::{Format, TraceReader};
//!
//! let trace = TraceReader::default().read(Format::Rumen, ["history.json.gz"])?;
//! for job in &trace.invalid {
//!     eprintln!("skipped: {job}");
//! }
//! println!("{} jobs on {} nodes", trace.jobs.len(), trace.nodes.len());
//! # Ok::<(), worsted::formats::trace::TraceError>(())
//! ```
//!
//! Files are streamed, and may be gzipped. A job that is invalid is listed and the rest are read. Broken JSON, or
//! input past a limit, ends the reading.

mod apps;
mod collector;
mod input;
mod json;
mod nodes;
mod rumen;
mod runner;
mod sls;
mod swim;
mod synth;

use std::{fmt, path::Path};

use self::collector::Collector;
pub(crate) use self::nodes::plain_name;
pub use self::{
    nodes::{MAX_NODES, NodeSpec, numbered_nodes, resize_nodes},
    rumen::rumen_to_sls,
    runner::Runner,
    swim::SwimShape,
};
use crate::{
    apps::jobs::Job,
    records::{Resource, ResourceTypes, Text},
};

/// The fuzzer of the parsers divides the limits, so that it reaches them in milliseconds.
const DIVISOR: u64 = if cfg!(worsted_small_limits) { 10_000 } else { 1 };

/// The most jobs in one workload: 2 million.
pub const MAX_JOBS: u64 = 2_000_000 / DIVISOR;
/// The most tasks in one workload: 100 million.
pub const MAX_TASKS: u64 = 100_000_000 / DIVISOR;
/// The most tasks in one workload that are each described on their own, and not by a count: 20 million.
pub const MAX_TASK_ENTRIES: u64 = 20_000_000 / DIVISOR;

/// The kinds of trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The jobs of Hadoop's Scheduler Load Simulator (SLS).
    Sls,
    /// The histories of MapReduce jobs, as Hadoop's Rumen writes them.
    Rumen,
    /// SLS's description of a random workload.
    Synth,
    /// The bytes that MapReduce jobs read and shuffled, as in the Statistical Workload Injector for MapReduce.
    Swim,
    /// What a ResourceManager serves at `/ws/v1/cluster/apps`, as JSON.
    Apps,
}

/// What has been read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trace {
    /// The valid jobs, in the order of the files.
    pub jobs: Vec<Job>,
    /// The nodes that the files describe or name, if any.
    pub nodes: Vec<NodeSpec>,
    /// The jobs that were left out, each with the first thing that is wrong with it.
    pub invalid: Vec<TraceError>,
    /// What is not taken just as it stands, such as a setting that is not supported.
    pub warnings: Vec<String>,
    /// Whether the jobs' ends are those of a real run, so that a replay can be held against them.
    pub is_history: bool,
}

impl Trace {
    /// The workload of these jobs on these nodes.
    pub fn new(jobs: Vec<Job>, nodes: Vec<NodeSpec>) -> Self {
        Self { jobs, nodes, ..Self::default() }
    }

    /// Gives each job the queue that `rename` returns for its own, if any.
    pub fn rename_queues(&mut self, mut rename: impl FnMut(&str) -> Option<Text>) {
        for job in &mut self.jobs {
            if let Some(queue) = rename(&job.queue) {
                job.queue = queue;
            }
        }
    }

    /// Multiplies the load: 2 submits every job twice, 1.5 every other one twice, and 0.5 only every other one. The
    /// copies of `job` are `job#2`, `job#3` and so on, and start with it.
    pub fn multiply(&mut self, factor: f64) -> Result<(), LoadError> {
        let tasks: u64 = self.jobs.iter().map(Job::task_count).sum();
        if !(factor > 0.0 && factor.is_finite()) {
            return Err(LoadError::NotPositive);
        }
        if self.jobs.len() as f64 * factor > MAX_JOBS as f64 || tasks as f64 * factor > MAX_TASKS as f64 {
            return Err(LoadError::TooMuch);
        }
        if factor != 1.0 {
            let owed = |jobs: usize| (jobs as f64 * factor).ceil() as u64;
            for (index, job) in std::mem::take(&mut self.jobs).into_iter().enumerate() {
                self.jobs.extend((1..=owed(index + 1) - owed(index)).map(|number| {
                    let mut copy = job.clone();
                    if number > 1 {
                        copy.name = format!("{}#{number}", job.name).into();
                    }
                    copy
                }));
            }
            self.is_history = false;
        }
        Ok(())
    }
}

/// Why a load cannot be [multiplied](Trace::multiply).
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The factor is not a number above 0.
    #[error("the load must be a number above 0")]
    NotPositive,
    /// The workload would be past a limit.
    #[error("that load would make more than {MAX_JOBS} jobs or {MAX_TASKS} tasks")]
    TooMuch,
}

/// Something wrong with a file, or with one job in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error, serde::Serialize)]
#[non_exhaustive]
pub struct TraceError {
    /// The file.
    pub file: Text,
    /// The job, by its name or else its place in the file.
    pub job: Option<Text>,
    /// The key or column, or nothing.
    pub key: String,
    /// What is wrong.
    pub cause: String,
    /// Whether a limit is passed, which ends the reading.
    #[serde(skip)]
    is_over_limit: bool,
}

impl TraceError {
    fn new(key: &str, cause: impl fmt::Display) -> Self {
        Self { key: key.into(), cause: cause.to_string(), ..Self::default() }
    }

    fn over_limit(key: &str, limit: u64, things: &str) -> Self {
        Self {
            is_over_limit: true,
            ..Self::new(key, format_args!("that makes more than the limit of {limit} {things}"))
        }
    }

    /// Says what the key is a part of.
    fn within(self, part: impl fmt::Display) -> Self {
        let key = if self.key.is_empty() { part.to_string() } else { format!("{part}: {}", self.key) };
        Self { key, ..self }
    }

    fn in_file(self, path: &Path) -> Self {
        Self { file: path.to_string_lossy().as_ref().into(), ..self }
    }
}

impl fmt::Display for TraceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.file)?;
        self.job.iter().try_for_each(|job| write!(f, "job {job}: "))?;
        if !self.key.is_empty() {
            write!(f, "{}: ", self.key)?;
        }
        f.write_str(&self.cause)
    }
}

/// Reads traces. Its fields supply what the files leave out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TraceReader {
    /// The size of a node. Default: 10240 MB and 10 cores.
    pub node: Resource,
    /// The size of an ApplicationMaster's container. Default: 1024 MB and 1 core.
    pub master: Resource,
    /// The size of a task's container. Default: 1024 MB and 1 core.
    pub task: Resource,
    /// The largest container that [`Format::Apps`] shapes, if a node is as large. Default: 8192 MB and 4 cores.
    pub largest_task: Resource,
    /// The memory of the containers that it shapes is a multiple of this, so that the scheduler does not round it up.
    /// Default: 1024 MB.
    pub memory_step_mb: i64,
    /// The custom resources that the cluster knows. Amounts of others are ignored. Default: none.
    pub resource_types: ResourceTypes,
    /// The names of the [custom](crate::apps::jobs::JobKind::Custom) kinds of job that are valid. Default: none.
    pub custom_kinds: Vec<Text>,
    /// The cluster's nodes, to be used in place of those of the trace. Default: none.
    pub nodes: Vec<NodeSpec>,
    /// How [`Format::Swim`]'s bytes become tasks.
    pub swim: SwimShape,
    /// Replaces the seed of a [`Format::Synth`] file. Default: none.
    pub seed: Option<u64>,
}

impl Default for TraceReader {
    fn default() -> Self {
        Self {
            node: Resource::new(10240, 10),
            master: Resource::new(1024, 1),
            task: Resource::new(1024, 1),
            largest_task: Resource::new(8192, 4),
            memory_step_mb: 1024,
            resource_types: ResourceTypes::default(),
            custom_kinds: Vec::new(),
            nodes: Vec::new(),
            swim: SwimShape::default(),
            seed: None,
        }
    }
}

impl TraceReader {
    /// Reads files of one format as one workload.
    pub fn read(&self, format: Format, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Trace, TraceError> {
        let mut found = Collector::new(self);
        let (mut origin, mut applications) = (None, apps::Listed::default());
        for (index, path) in paths.into_iter().enumerate() {
            let path = path.as_ref();
            found.begin(path);
            let result = match format {
                Format::Sls => sls::read(path, &mut found),
                Format::Rumen => rumen::read(path, &mut origin, &mut found),
                Format::Synth if index > 0 => Err(TraceError::new("", "a SYNTH workload is described by one file")),
                Format::Synth => synth::read(path, &mut found),
                Format::Swim => swim::read(path, &mut found),
                Format::Apps => applications.read(path, &mut found),
            };
            result.map_err(|error| error.in_file(path))?;
        }
        applications.shape(&mut found)?;
        Ok(found.finish(matches!(format, Format::Sls | Format::Rumen | Format::Apps)))
    }

    /// Reads an SLS node file, or what a ResourceManager serves at `/ws/v1/cluster/nodes`, into the
    /// [`nodes`](field@Self::nodes) of this reader. Returns warnings.
    pub fn read_nodes(&mut self, path: impl AsRef<Path>) -> Result<Vec<String>, TraceError> {
        let (path, mut found) = (path.as_ref(), Collector::new(self));
        found.begin(path);
        let nodes = nodes::read(path, &mut found).map_err(|error| error.in_file(path))?;
        let warnings = found.finish(false).warnings;
        self.nodes = nodes;
        Ok(warnings)
    }
}
