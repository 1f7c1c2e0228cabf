//! Which of a job's tasks are not yet due, wait for containers or are done.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    mem,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;

use super::{Job, JobKind, Phase, Task};
use crate::{
    am::packaging::Totals,
    records::{Container, ExecutionType, Place, ResourceRequest, Text},
};

const MAP_PRIORITY: i32 = 20;
const REDUCE_PRIORITY: i32 = 10;

/// For each entry of a job's tasks, how many have succeeded. The job's attempts share it.
pub(super) type Successes = Arc<Mutex<Vec<u32>>>;

/// The tasks that wait under one request id.
#[derive(Debug, Default)]
struct Group {
    /// Entries and counts, oldest first.
    waiting: VecDeque<(usize, u32)>,
    totals: Totals,
}

#[derive(Debug)]
pub(super) struct Backlog {
    tasks: Arc<[Task]>,
    kind: JobKind,
    successes: Successes,
    /// The entries that are not yet due, with what is left of each, soonest first.
    later: VecDeque<(usize, u32)>,
    groups: BTreeMap<i64, Group>,
    /// The groups that have grown since their totals were last sent.
    grown: BTreeSet<i64>,
    priority: i32,
    /// How many tasks wait or run.
    open: u64,
    done: u64,
    total: u64,
}

impl Backlog {
    pub(super) fn new(job: &Job, successes: Successes) -> Self {
        let (mut later, mut done, mut total) = (Vec::new(), 0, 0);
        for (entry, (task, &succeeded)) in job.tasks.iter().zip(successes.lock().iter()).enumerate() {
            if job.kind != JobKind::MapReduce || task.phase != Phase::Other {
                later.extend((task.count > succeeded).then(|| (entry, task.count - succeeded)));
                done += u64::from(succeeded.min(task.count));
                total += u64::from(task.count);
            }
        }
        match job.kind {
            JobKind::MapReduce => later.sort_by_key(|&(entry, _)| job.tasks[entry].phase),
            JobKind::Stream => {}
            JobKind::Dag | JobKind::Custom(_) => later.sort_by_key(|&(entry, _)| job.tasks[entry].delay),
        }
        let (tasks, kind, later) = (job.tasks.clone(), job.kind.clone(), later.into());
        let (groups, grown) = Default::default();
        Self { tasks, kind, successes, later, groups, grown, priority: MAP_PRIORITY, open: 0, done, total }
    }

    pub(super) fn task(&self, entry: usize) -> &Task {
        &self.tasks[entry]
    }

    /// How long after the submission more tasks are due, unless that depends on others' ending.
    pub(super) fn next_due(&self) -> Option<Duration> {
        let task = &self.tasks[self.later.front()?.0];
        match self.kind {
            JobKind::MapReduce if task.phase == Phase::Reduce && self.priority == MAP_PRIORITY && self.open > 0 => None,
            JobKind::MapReduce | JobKind::Stream => Some(Duration::ZERO),
            JobKind::Dag | JobKind::Custom(_) => Some(task.delay),
        }
    }

    /// Lets the tasks that are due `age` after the submission wait for containers.
    pub(super) fn advance(&mut self, age: Duration) {
        while self.next_due().is_some_and(|due| due <= age)
            && let Some((entry, count)) = self.later.pop_front()
        {
            if self.kind == JobKind::MapReduce && self.tasks[entry].phase == Phase::Reduce {
                self.priority = REDUCE_PRIORITY;
            }
            self.open += u64::from(count);
            self.enqueue(entry, count);
        }
    }

    fn enqueue(&mut self, entry: usize, count: u32) {
        let task = &self.tasks[entry];
        let group = self.groups.entry(ask_id(task)).or_default();
        group.waiting.push_back((entry, count));
        group.totals.add(count, places(task));
        self.grown.insert(ask_id(task));
    }

    /// The entry of the task that has waited longest for a container like this one, wherever it would best run.
    pub(super) fn take_for(&mut self, container: &Container) -> Option<usize> {
        let group = self.groups.get_mut(&container.request_id).filter(|_| container.priority == self.priority)?;
        let (entry, left) = group.waiting.front_mut()?;
        let entry = *entry;
        *left -= 1;
        if *left == 0 {
            group.waiting.pop_front();
        }
        group.totals.remove(places(&self.tasks[entry]));
        Some(entry)
    }

    pub(super) fn ended(&mut self, entry: usize, is_success: bool) {
        if is_success && self.kind != JobKind::Stream {
            self.successes.lock()[entry] += 1;
            self.open -= 1;
            self.done += 1;
        } else {
            self.enqueue(entry, 1);
        }
    }

    /// The ResourceManager has forgotten the totals.
    pub(super) fn resend(&mut self) {
        self.grown.extend(self.groups.keys());
    }

    pub(super) fn has_asks(&self) -> bool {
        !self.grown.is_empty()
    }

    /// The totals of the groups that have grown: first for hosts, then for racks, then for `*`.
    pub(super) fn take_asks(&mut self) -> Vec<ResourceRequest> {
        let mut asks = Vec::new();
        for id in mem::take(&mut self.grown) {
            let group = &self.groups[&id];
            if let Some(&(oldest, _)) = group.waiting.front() {
                let Task { ref size, execution_type, .. } = self.tasks[oldest];
                asks.extend(
                    group.totals.requests(size, self.priority, id).map(|ask| ResourceRequest { execution_type, ..ask }),
                );
            }
        }
        asks.sort_by_key(|ask| match &ask.place {
            Place::Named(name) => u8::from(name.starts_with('/')),
            Place::Any => 2,
        });
        asks
    }

    pub(super) fn is_done(&self) -> bool {
        self.done == self.total
    }

    pub(super) fn progress(&self) -> f32 {
        if self.kind == JobKind::Stream || self.total == 0 { 1.0 } else { self.done as f32 / self.total as f32 }
    }
}

/// Opportunistic tasks have request ids apart, since a cluster that has none serves their asks as guaranteed ones.
fn ask_id(task: &Task) -> i64 {
    task.request_id ^ (i64::from(task.execution_type == ExecutionType::Opportunistic) << 62)
}

fn places(task: &Task) -> impl Iterator<Item = &Text> {
    task.host.iter().flat_map(|host| [&host.name, &host.rack])
}
