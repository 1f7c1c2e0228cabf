//! The jobs of Hadoop's Scheduler Load Simulator.

use std::path::Path;

use super::{
    Collector, TraceError,
    json::{self, Key, Object, duration, required, time},
    nodes::{check_count, numbered_nodes},
};
use crate::{
    apps::jobs::{Job, JobKind, Phase, Task},
    records::{ExecutionType, Text},
};

pub(super) fn read(path: &Path, found: &mut Collector<'_>) -> Result<(), TraceError> {
    let (mut position, mut cluster) = (0, (0, 0));
    let keys = |key: &str| Key::keep_if(!key.ends_with("Bytes") && key != "container.splitLocations");
    json::each_object(path, keys, |object| {
        if let Some(count) = object.whole("num.nodes")? {
            let (count, racks) = (check_count("num.nodes", count)?, object.whole("num.racks")?.unwrap_or(1));
            if count > cluster.0 {
                cluster = (count, racks.clamp(1, count as i64) as usize);
            }
            return Ok(());
        }
        position += 1;
        let id = object.text("job.id").ok().flatten();
        let shown = id.clone().unwrap_or_else(|| format!("number {position}").into());
        let mut copies = 0;
        let job = count(object, "job.count").and_then(|count| {
            let mut job = job(object, &shown, found)?;
            found.check_room("job.count", count, count.saturating_mul(job.task_count()), 0)?;
            job.name = id.filter(|_| count == 1).unwrap_or_else(|| found.len().to_string().into());
            copies = count - 1;
            Ok(job)
        });
        found.add(&shown, job)?;
        (0..copies).for_each(|_| found.repeat(found.len().to_string().into()));
        Ok(())
    })?;
    if cluster.0 > found.nodes().len() {
        *found.nodes() = numbered_nodes(cluster.0, cluster.1, &found.reader.node);
    }
    Ok(())
}

fn count(object: Object<'_>, key: &str) -> Result<u64, TraceError> {
    Ok(object.whole(key)?.unwrap_or(1).max(1).unsigned_abs())
}

fn job(object: Object<'_>, name: &Text, found: &mut Collector<'_>) -> Result<Job, TraceError> {
    let (entries, mut tasks, mut so_far) = (object.objects("job.tasks")?, Vec::new(), 0);
    if entries.is_empty() {
        return Err(TraceError::new("job.tasks", "is missing or empty"));
    }
    for (index, entry) in entries.into_iter().enumerate() {
        let task = task(entry, so_far, found).map_err(|error| error.within(format_args!("task {}", index + 1)))?;
        so_far += u64::from(task.count);
        tasks.push(task);
    }
    let mut job = Job::new(name, tasks).queue(required("job.queue.name", object.text("job.queue.name")?)?);
    let key = if object.get("yarn.sls.am.type").is_some() { "yarn.sls.am.type" } else { "am.type" };
    job.kind = object.text(key)?.map_or(Ok(JobKind::MapReduce), |kind| found.kind(key, &kind))?;
    job.user = object.text("job.user")?.unwrap_or(job.user);
    job.label = object.text("job.label.expression")?;
    job.start = time("job.start.ms", object.whole("job.start.ms")?.unwrap_or(0))?;
    job.end = object.whole("job.end.ms")?.filter(|end| *end > 0).map(|end| time("job.end.ms", end)).transpose()?;
    job.master = object.size("am.", &found.reader.master, &found.reader.resource_types)?;
    Ok(job)
}

/// One entry of a job that has `earlier` tasks before it.
fn task(object: Object<'_>, earlier: u64, found: &mut Collector<'_>) -> Result<Task, TraceError> {
    let count = count(object, "count")?;
    found.check_room("count", 0, count.saturating_add(earlier), 0)?;
    let given = |key| object.whole(key).map(|value| value.filter(|value| *value != -1).map(|value| (key, value)));
    let (start, end) = (given("container.start.ms")?, given("container.end.ms")?);
    let span = start.zip(end).map(|((_, start), (key, end))| (key, end.saturating_sub(start)));
    let missing = || TraceError::new("container.duration.ms", "is missing, and so is container.start.ms or .end.ms");
    let (key, length) = given("container.duration.ms")?.or(given("duration.ms")?).or(span).ok_or_else(missing)?;

    let mut task = Task::new(duration(key, length)?).count(count as u32);
    task.size = object.size("container.", &found.reader.task, &found.reader.resource_types)?;
    task.host = object.text("container.host")?.map(|path| found.host("container.host", &path)).transpose()?;
    task.phase = object.text("container.type")?.map_or(Phase::Map, |name| phase(&name));
    task.request_id = object.whole("container.allocation.id")?.unwrap_or(-1);
    task.delay = time("container.request.delay", object.whole("container.request.delay")?.unwrap_or(0).max(0))?;
    object.whole("container.priority")?;
    task.execution_type = execution_type(object, "container.execution.type")?;
    Ok(task)
}

pub(super) fn execution_type(object: Object<'_>, key: &str) -> Result<ExecutionType, TraceError> {
    match object.text(key)?.as_deref() {
        None | Some("GUARANTEED") => Ok(ExecutionType::Guaranteed),
        Some("OPPORTUNISTIC") => Ok(ExecutionType::Opportunistic),
        Some(other) => Err(TraceError::new(key, format_args!("{other:?} is not GUARANTEED or OPPORTUNISTIC"))),
    }
}

pub(super) fn phase(name: &str) -> Phase {
    match name {
        _ if name.eq_ignore_ascii_case("map") => Phase::Map,
        _ if name.eq_ignore_ascii_case("reduce") => Phase::Reduce,
        _ => Phase::Other,
    }
}
