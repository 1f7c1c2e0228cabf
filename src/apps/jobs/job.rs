//! A job as plain data.

use std::{fmt, sync::Arc, time::Duration};

use crate::records::{ExecutionType, ReservationDefinition, Resource, Stage, StageOrder, Submission, Text, Timestamp};

/// The size of a container that is given none.
const SMALL: Resource = Resource::new(1024, 1);

/// One application of a workload. A clone shares its tasks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Job {
    /// Its name in reports.
    pub name: Text,
    /// Which ApplicationMaster runs it.
    pub kind: JobKind,
    /// Who submits it.
    pub user: Text,
    /// The queue that it is submitted to.
    pub queue: Text,
    /// The node label for all its containers.
    pub label: Option<Text>,
    /// The application's priority, unless it is to have its queue's.
    pub priority: Option<i32>,
    /// When it is submitted, counted from the start of the workload.
    pub start: Duration,
    /// When it ended in the trace. A stream job runs until then; for the others it is only reported.
    pub end: Option<Duration>,
    /// When it is meant to be done, for its [reservation](Self::reservation). This never stops it.
    pub deadline: Option<Duration>,
    /// The size of its ApplicationMaster's container.
    pub master: Resource,
    /// How long its ApplicationMaster runs at least, even if the tasks are done sooner.
    pub minimum_run: Duration,
    /// Its tasks, in the order in which they get containers.
    pub tasks: Arc<[Task]>,
}

impl Job {
    /// A MapReduce job of the user `default` in the queue `default`, submitted at the start.
    pub fn new(name: impl Into<Text>, tasks: impl IntoIterator<Item = Task>) -> Self {
        Self {
            name: name.into(),
            kind: JobKind::MapReduce,
            user: Text::from_static("default"),
            queue: Text::from_static("default"),
            label: None,
            priority: None,
            start: Duration::ZERO,
            end: None,
            deadline: None,
            master: SMALL,
            minimum_run: Duration::ZERO,
            tasks: tasks.into_iter().collect(),
        }
    }

    /// Sets the kind.
    #[must_use]
    pub fn kind(self, kind: JobKind) -> Self {
        Self { kind, ..self }
    }

    /// Sets the user.
    #[must_use]
    pub fn user(self, user: impl Into<Text>) -> Self {
        Self { user: user.into(), ..self }
    }

    /// Sets the queue.
    #[must_use]
    pub fn queue(self, queue: impl Into<Text>) -> Self {
        Self { queue: queue.into(), ..self }
    }

    /// Sets when it is submitted.
    #[must_use]
    pub fn start(self, start: Duration) -> Self {
        Self { start, ..self }
    }

    /// Sets when it [ended in the trace](field@Self::end).
    #[must_use]
    pub fn end(self, end: Duration) -> Self {
        Self { end: Some(end), ..self }
    }

    /// How many tasks it has.
    pub fn task_count(&self) -> u64 {
        self.tasks.iter().map(|task| u64::from(task.count)).sum()
    }

    /// The time from its submission to its end in the trace, or zero.
    pub fn length(&self) -> Duration {
        self.end.unwrap_or_default().saturating_sub(self.start)
    }

    /// What a MapReduce job with a deadline reserves, in a workload that starts at `origin`: all maps together, and
    /// straight after them all reduces, each at the largest size and for the longest time among them.
    pub fn reservation(&self, origin: Timestamp) -> Option<ReservationDefinition> {
        let deadline = self.deadline.filter(|_| self.kind == JobKind::MapReduce)?;
        let stage = |phase| {
            let tasks = || self.tasks.iter().filter(move |task| task.phase == phase && task.count > 0);
            let size = Resource::new(
                tasks().map(|task| task.size.memory_mb).max()?,
                tasks().map(|task| task.size.vcores).max()?,
            );
            let count = tasks().fold(0, |sum, task| task.count.saturating_add(sum));
            Some(Stage::new(size, count, tasks().map(|task| task.duration).max()?).gang(count))
        };
        let wanted = ReservationDefinition::new(origin + self.start, origin + deadline)
            .name(&self.name)
            .order(StageOrder::NoGap);
        Some([Phase::Map, Phase::Reduce].into_iter().filter_map(stage).fold(wanted, ReservationDefinition::stage))
    }

    /// Its submission, with a limit of one attempt.
    pub fn submission(&self) -> Submission {
        let mut submission = Submission::new(&self.name).queue(&self.queue);
        (submission.priority, submission.node_label) = (self.priority, self.label.clone());
        submission.master(self.master.clone()).max_attempts(1)
    }
}

/// How a job asks for its tasks. A task that does not succeed is asked for again, without limit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobKind {
    /// All maps at once, at priority 20. When they have succeeded, all reduces, at priority 10.
    MapReduce,
    /// All tasks at once, and each again whenever it ends, until the job's [length](Job::length) has passed.
    Stream,
    /// Each task when its [delay](field@Task::delay) has passed.
    Dag,
    /// As an ApplicationMaster of your own does. [`JobMaster`](super::JobMaster) runs it as a DAG.
    Custom(Text),
}

impl From<&str> for JobKind {
    fn from(name: &str) -> Self {
        let built_in = [Self::MapReduce, Self::Stream, Self::Dag];
        let known = built_in.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name));
        known.unwrap_or_else(|| Self::Custom(name.into()))
    }
}

impl JobKind {
    /// Its name in traces.
    pub fn name(&self) -> &str {
        match self {
            Self::MapReduce => "mapreduce",
            Self::Stream => "stream",
            Self::Dag => "dag",
            Self::Custom(name) => name,
        }
    }
}

/// A task, or several that are alike.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Task {
    /// How many.
    pub count: u32,
    /// How long each runs.
    pub duration: Duration,
    /// The size of its container. Tasks that wait together under one request id all get the size of the first.
    pub size: Resource,
    /// Where it would best run.
    pub host: Option<Host>,
    /// Its part in a MapReduce job.
    pub phase: Phase,
    /// The allocation request id of its ask.
    pub request_id: i64,
    /// How long after the submission a DAG job asks for it.
    pub delay: Duration,
    /// Whether its container takes room, or a place in a node's queue.
    pub execution_type: ExecutionType,
}

impl Task {
    /// One map of 1024 MB and 1 core, which runs anywhere.
    pub const fn new(duration: Duration) -> Self {
        Self {
            count: 1,
            duration,
            size: SMALL,
            host: None,
            phase: Phase::Map,
            request_id: -1,
            delay: Duration::ZERO,
            execution_type: ExecutionType::Guaranteed,
        }
    }

    /// Sets how many there are.
    #[must_use]
    pub fn count(self, count: u32) -> Self {
        Self { count, ..self }
    }

    /// Sets the size.
    #[must_use]
    pub fn size(self, size: Resource) -> Self {
        Self { size, ..self }
    }

    /// Sets where it would best run.
    #[must_use]
    pub fn near(self, host: Host) -> Self {
        Self { host: Some(host), ..self }
    }

    /// Makes it a reduce.
    #[must_use]
    pub fn reduce(self) -> Self {
        Self { phase: Phase::Reduce, ..self }
    }

    /// Makes it opportunistic.
    #[must_use]
    pub fn opportunistic(self) -> Self {
        Self { execution_type: ExecutionType::Opportunistic, ..self }
    }

    /// Sets the delay.
    #[must_use]
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

/// A task's part in a MapReduce job. Other kinds of job take no notice of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// It runs first.
    Map,
    /// It runs once all maps have succeeded.
    Reduce,
    /// It is left out.
    Other,
}

/// A host and its rack. It prints as `/rack/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Host {
    /// The rack, with its leading `/`.
    pub rack: Text,
    /// The host's name.
    pub name: Text,
}

impl Host {
    /// The host `name` in `rack`, which is given a leading `/` if it has none.
    pub fn new(rack: &str, name: impl Into<Text>) -> Self {
        Self { rack: format!("/{}", rack.trim_start_matches('/')).into(), name: name.into() }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.rack, self.name)
    }
}
