//! Gathers what the readers find, within the limits.

use std::path::{Path, PathBuf};

use super::{MAX_JOBS, MAX_NODES, MAX_TASK_ENTRIES, MAX_TASKS, NodeSpec, Trace, TraceError, TraceReader, plain_name};
use crate::{
    apps::jobs::{Host, Job, JobKind, Phase},
    collections::Map,
    records::Text,
};

pub(super) struct Collector<'a> {
    pub(super) reader: &'a TraceReader,
    file: PathBuf,
    trace: Trace,
    /// The hosts that tasks name, by how they are written.
    hosts: Map<Text, Host>,
    tasks: u64,
    entries: u64,
    /// Each warning about a kind of thing, with the first such thing and how many there are.
    warnings: Map<(PathBuf, &'static str), (String, u64)>,
}

impl<'a> Collector<'a> {
    pub(super) fn new(reader: &'a TraceReader) -> Self {
        let (file, trace, hosts, warnings) = Default::default();
        Self { reader, file, trace, hosts, tasks: 0, entries: 0, warnings }
    }

    pub(super) fn begin(&mut self, file: &Path) {
        file.clone_into(&mut self.file);
    }

    /// How many jobs are valid so far.
    pub(super) fn len(&self) -> usize {
        self.trace.jobs.len()
    }

    pub(super) fn warn(&mut self, about: impl std::fmt::Display, what: &'static str) {
        self.warnings.entry((self.file.clone(), what)).or_insert_with(|| (about.to_string(), 0)).1 += 1;
    }

    /// Reads `/rack/node`.
    pub(super) fn host(&mut self, key: &str, path: &Text) -> Result<Host, TraceError> {
        if let Some(host) = self.hosts.get(path) {
            return Ok(host.clone());
        }
        let parts =
            path.rsplit_once('/').filter(|(rack, name)| rack.starts_with('/') && rack.len() > 1 && !name.is_empty());
        let (rack, name) = parts.ok_or_else(|| TraceError::new(key, format_args!("{path:?} is not /rack/node")))?;
        if self.hosts.len() >= MAX_NODES {
            return Err(TraceError::over_limit(key, MAX_NODES as u64, "hosts"));
        }
        let host = self.plain_host(rack, name);
        self.hosts.insert(path.clone(), host.clone());
        Ok(host)
    }

    /// A host with a name that a cluster accepts.
    pub(super) fn plain_host(&mut self, rack: &str, name: &str) -> Host {
        let plain = plain_name(name, ".");
        if plain != name {
            self.warn(format_args!("host {name:?}"), "the name is respelled with letters, digits, '.', '-' and '_'");
        }
        Host::new(rack, plain)
    }

    pub(super) fn kind(&self, key: &str, name: &str) -> Result<JobKind, TraceError> {
        match JobKind::from(name) {
            JobKind::Custom(name) if !self.reader.custom_kinds.contains(&name) => {
                Err(TraceError::new(key, format_args!("{name:?} is not mapreduce, stream or dag")))
            }
            kind => Ok(kind),
        }
    }

    /// Refuses what would take the workload past a limit.
    pub(super) fn check_room(&self, key: &str, jobs: u64, tasks: u64, entries: u64) -> Result<(), TraceError> {
        let sums = [
            ((self.len() + self.trace.invalid.len()) as u64, jobs, MAX_JOBS, "jobs"),
            (self.tasks, tasks, MAX_TASKS, "tasks"),
            (self.entries, entries, MAX_TASK_ENTRIES, "tasks that are described one by one"),
        ];
        match sums.into_iter().find(|&(so_far, more, limit, _)| so_far.saturating_add(more) > limit) {
            Some((_, _, limit, things)) => Err(TraceError::over_limit(key, limit, things)),
            None => Ok(()),
        }
    }

    /// Takes the job `name`, or why it is invalid. Fails only if a limit is passed.
    pub(super) fn add(&mut self, name: &Text, job: Result<Job, TraceError>) -> Result<(), TraceError> {
        let (tasks, entries) = job.as_ref().map_or((0, 0), |job| (job.task_count(), job.tasks.len() as u64));
        match self.check_room("", 1, tasks, entries).and(job) {
            Ok(job) => {
                (self.tasks, self.entries) = (self.tasks + tasks, self.entries + entries);
                self.review(&job);
                self.trace.jobs.push(job);
            }
            Err(error) => {
                let error = TraceError { job: Some(name.clone()), ..error }.in_file(&self.file);
                if error.is_over_limit {
                    return Err(error);
                }
                self.trace.invalid.push(error);
            }
        }
        Ok(())
    }

    /// Takes the last job once more, under another name.
    pub(super) fn repeat(&mut self, name: Text) {
        if let Some(mut job) = self.trace.jobs.last().cloned() {
            job.name = name;
            self.tasks += job.task_count();
            self.trace.jobs.push(job);
        }
    }

    fn review(&mut self, job: &Job) {
        let (is_map_reduce, mut sizes) = (job.kind == JobKind::MapReduce, Map::default());
        let is_mixed = job.tasks.iter().any(|task| {
            *sizes.entry((task.request_id, is_map_reduce.then_some(task.phase))).or_insert(&task.size) != &task.size
        });
        let drops_tasks = is_map_reduce && job.tasks.iter().any(|task| task.phase == Phase::Other);
        let remarks = [
            (is_mixed, "tasks of different sizes share a container.allocation.id, so all get the size of the first"),
            (drops_tasks, "tasks that are neither map nor reduce are left out"),
        ];
        for (_, remark) in remarks.into_iter().filter(|(applies, _)| *applies) {
            self.warn(format_args!("job {}", job.name), remark);
        }
    }

    /// The nodes that the trace describes.
    pub(super) fn nodes(&mut self) -> &mut Vec<NodeSpec> {
        &mut self.trace.nodes
    }

    /// One node of each name.
    pub(super) fn distinct(&mut self, nodes: impl IntoIterator<Item = NodeSpec>) -> Vec<NodeSpec> {
        let mut by_name = Map::default();
        for node in nodes {
            if *by_name.entry(node.host.name.clone()).or_insert_with(|| node.clone()) != node {
                self.warn(
                    format_args!("node {}", node.host),
                    "an earlier node has this name, and is used in its place",
                );
            }
        }
        by_name.into_values().collect()
    }

    pub(super) fn finish(mut self, is_history: bool) -> Trace {
        self.trace.nodes = if self.reader.nodes.is_empty() {
            let (described, size) = (std::mem::take(&mut self.trace.nodes), &self.reader.node);
            let named = std::mem::take(&mut self.hosts).into_values().map(|host| NodeSpec::new(host, size.clone()));
            self.distinct(described.into_iter().chain(named))
        } else {
            self.reader.nodes.clone()
        };
        let warnings = self.warnings.into_iter().map(|((file, what), (first, count))| match count {
            1 => format!("{}: {first}: {what}", file.display()),
            _ => format!("{}: {first} and {} more: {what}", file.display(), count - 1),
        });
        Trace { warnings: warnings.collect(), is_history, ..self.trace }
    }
}
