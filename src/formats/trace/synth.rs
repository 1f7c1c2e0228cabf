//! SLS's description of a random workload, and the jobs that are drawn from it.

use std::{path::Path, time::Duration};

use rand_chacha::{
    ChaCha8Rng,
    rand_core::{Rng, SeedableRng},
};

use super::{
    Collector, TraceError,
    json::{self, Key, MAX_MILLIS, Object, required, time},
    nodes::{check_count, numbered_nodes},
    sls::{execution_type, phase},
};
use crate::{
    apps::jobs::{Host, Job, JobKind, Phase, Task},
    records::{ExecutionType, Resource, Text, millis},
};

/// The least memory that a task is drawn with.
const LEAST_MB: i64 = 1024;

/// All mathematics goes through `libm`, so that a seed gives the same jobs on every machine.
struct Dice(ChaCha8Rng);

impl Dice {
    /// From 0 up to, but not including, 1.
    fn unit(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn below(&mut self, bound: u64) -> u64 {
        (self.unit() * bound as f64) as u64
    }

    /// A standard normal number, by Box and Muller's method.
    fn normal(&mut self) -> f64 {
        libm::sqrt(-2.0 * libm::log(1.0 - self.unit())) * libm::cos(std::f64::consts::TAU * self.unit())
    }
}

/// Things to pick from, each with the sum of the weights up to and including its own.
struct Weighted<T>(Vec<(f64, T)>);

impl<T> Weighted<T> {
    fn new(key: &str, choices: Vec<(f64, T)>) -> Result<Self, TraceError> {
        if choices.is_empty() {
            return Err(TraceError::new(key, "is missing or empty"));
        }
        if choices.iter().any(|(weight, _)| *weight < 0.0) {
            return Err(TraceError::new(key, "a weight is negative"));
        }
        let (is_even, mut sum) = (choices.iter().all(|(weight, _)| *weight == 0.0), 0.0);
        let add = |(weight, choice)| {
            sum += if is_even { 1.0 } else { weight };
            (sum, choice)
        };
        Ok(Self(choices.into_iter().map(add).collect()))
    }

    /// Reads each object under `key`, with its weight.
    fn read(
        object: Object<'_>,
        key: &str,
        weight_key: &str,
        mut read: impl FnMut(Object<'_>) -> Result<T, TraceError>,
    ) -> Result<Self, TraceError> {
        let choices = each(object, key, |choice| Ok((choice.real(weight_key)?.unwrap_or(0.0), read(choice)?)));
        Self::new(key, choices?)
    }

    fn pick_index(&self, dice: &mut Dice) -> usize {
        let last = self.0.len() - 1;
        let target = dice.unit() * self.0[last].0;
        self.0.partition_point(|(sum, _)| *sum <= target).min(last)
    }

    fn pick(&self, dice: &mut Dice) -> &T {
        &self.0[self.pick_index(dice)].1
    }
}

fn each<T>(
    object: Object<'_>,
    key: &str,
    mut read: impl FnMut(Object<'_>) -> Result<T, TraceError>,
) -> Result<Vec<T>, TraceError> {
    let items = object.objects(key)?.into_iter().enumerate();
    items.map(|(index, item)| read(item).map_err(|error| error.within(format_args!("{key}[{index}]")))).collect()
}

enum Sample {
    Constant(f64),
    Normal { mean: f64, deviation: f64 },
    LogNormal { mu: f64, sigma: f64 },
    Discrete(Weighted<f64>),
}

impl Sample {
    fn spread(mean: f64, deviation: f64, is_normal: bool) -> Self {
        let deviation = if deviation == 0.0 { mean / 6.0 } else { deviation };
        let variance = libm::log1p((deviation / mean) * (deviation / mean));
        match mean {
            ..=0.0 => Self::Constant(0.0),
            _ if is_normal => Self::Normal { mean, deviation },
            _ => Self::LogNormal { mu: libm::log(mean) - variance / 2.0, sigma: libm::sqrt(variance) },
        }
    }

    /// The flat form's `NAME_avg` and `NAME_stddev`.
    fn pair(object: Object<'_>, name: &str) -> Result<Self, TraceError> {
        let number = |suffix| object.real(&format!("{name}_{suffix}")).map(Option::unwrap_or_default);
        Ok(Self::spread(number("avg")?, number("stddev")?, false))
    }

    fn read(object: Object<'_>, key: &str) -> Result<Self, TraceError> {
        Self::from_object(required(key, object.object(key)?)?).map_err(|error| error.within(key))
    }

    fn from_object(sample: Object<'_>) -> Result<Self, TraceError> {
        let wrong = |cause| Err(TraceError::new("", cause));
        match (sample.real("val")?, sample.reals("discrete")?, sample.reals("weights")?) {
            (Some(mean), None, None) => {
                let shape = sample.text("dist")?.map(|name| name.to_ascii_uppercase());
                match (sample.real("std")?, shape.as_deref()) {
                    (None, None) => Ok(Self::Constant(mean)),
                    (None, Some(_)) => wrong("dist needs std"),
                    (Some(deviation), None | Some("LOGNORM")) => Ok(Self::spread(mean, deviation, false)),
                    (Some(deviation), Some("NORM")) => Ok(Self::spread(mean, deviation, true)),
                    (Some(_), Some(_)) => wrong("dist is neither LOGNORM nor NORM"),
                }
            }
            (Some(_), _, _) => wrong("val does not go with discrete or weights"),
            (None, None, _) => wrong("it needs val or discrete"),
            (None, Some(values), Some(weights)) if values.len() != weights.len() => {
                wrong("discrete and weights differ in length")
            }
            (None, Some(values), weights) => {
                let weights = weights.unwrap_or_else(|| vec![1.0; values.len()]);
                Weighted::new("discrete", weights.into_iter().zip(values).collect()).map(Self::Discrete)
            }
        }
    }

    fn draw(&self, dice: &mut Dice) -> f64 {
        match self {
            Self::Constant(value) => *value,
            Self::Normal { mean, deviation } => mean + deviation * dice.normal(),
            Self::LogNormal { mu, sigma } => libm::exp(mu + sigma * dice.normal()),
            Self::Discrete(values) => *values.pick(dice),
        }
    }

    fn whole(&self, dice: &mut Dice) -> i64 {
        libm::round(self.draw(dice)) as i64
    }
}

struct Workload {
    queue: Text,
    classes: Weighted<Class>,
    /// The first second of each bucket.
    buckets: Weighted<u64>,
}

struct Class {
    name: Text,
    user: Text,
    kind: JobKind,
    seconds: Sample,
    reservation: Sample,
    deadline_factor: Sample,
    entries: Vec<Entry>,
}

struct Entry {
    phase: Phase,
    execution_type: ExecutionType,
    /// The count, the time, the memory and the cores.
    samples: [Sample; 4],
}

pub(super) fn read(path: &Path, found: &mut Collector<'_>) -> Result<(), TraceError> {
    let mut objects = 0;
    json::each_object(
        path,
        |_| Key::Keep,
        |object| {
            objects += 1;
            if objects > 1 { Err(TraceError::new("", "a SYNTH file is one object")) } else { generate(object, found) }
        },
    )
}

fn generate(top: Object<'_>, found: &mut Collector<'_>) -> Result<(), TraceError> {
    let number = |key| top.whole(key).map(Option::unwrap_or_default);
    let jobs = number("num_jobs")?.max(0).unsigned_abs();
    found.check_room("num_jobs", jobs, 0, 0)?;
    let (reader, nodes) = (found.reader, check_count("num_nodes", number("num_nodes")?)?);
    *found.nodes() = numbered_nodes(nodes, (nodes as i64 / number("nodes_per_rack")?.max(1)) as usize, &reader.node);
    let nodes = if reader.nodes.is_empty() { found.nodes() } else { &reader.nodes };
    let hosts: Vec<_> = nodes.iter().map(|node| node.host.clone()).collect();

    let workloads = Weighted::read(top, "workloads", "workload_weight", |object| workload(object, found))?;
    let mut dice = Dice(ChaCha8Rng::seed_from_u64(reader.seed.unwrap_or(number("rand_seed")?.cast_unsigned())));
    let mut plan = Vec::from_iter((0..jobs).map(|_| {
        let workload = workloads.pick(&mut dice);
        let (index, buckets) = (workload.buckets.pick_index(&mut dice), &workload.buckets.0);
        let (first, next) = (buckets[index].1, buckets.get(index + 1).map_or(0, |next| next.1));
        (first + dice.below(next.saturating_sub(first)), workload, workload.classes.pick(&mut dice))
    }));
    // Each of a class's entries is drawn for each of its jobs, even if it then has no tasks.
    found.check_room("tasks", 0, 0, plan.iter().map(|(.., class)| class.entries.len() as u64).sum())?;
    plan.sort_by_key(|&(second, ..)| second);
    for (index, (second, workload, class)) in plan.into_iter().enumerate() {
        let name = format!("{}_{index:06}", class.name).into();
        let job = class.draw(&name, Duration::from_secs(second), &hosts, &mut dice, found);
        found.add(&name, job.map(|job| job.queue(&workload.queue)))?;
    }
    Ok(())
}

fn workload(object: Object<'_>, found: &mut Collector<'_>) -> Result<Workload, TraceError> {
    let second =
        |bucket: Object<'_>| Ok(time("time", bucket.whole("time")?.unwrap_or(0).saturating_mul(1000))?.as_secs());
    let buckets = Weighted::read(object, "time_distribution", "weight", second)?;
    if !buckets.0.is_sorted_by_key(|bucket| bucket.1) {
        return Err(TraceError::new("time_distribution", "the times must not go down"));
    }
    let classes = Weighted::read(object, "job_classes", "class_weight", |object| Class::read(object, found))?;
    Ok(Workload { queue: required("queue_name", object.text("queue_name")?)?, classes, buckets })
}

impl Class {
    fn read(object: Object<'_>, found: &mut Collector<'_>) -> Result<Self, TraceError> {
        let name = object.text("class_name")?.unwrap_or(Text::from_static("job"));
        let user = object.text("user_name")?.unwrap_or(Text::from_static("default"));

        if object.get("tasks").is_none() {
            let pair = |name: &str| Sample::pair(object, name);
            let entry = |name: &str, letter: char| {
                let execution_type = execution_type(object, &format!("{name}_execution_type"))?;
                let (count, time) = (pair(&format!("{letter}tasks"))?, pair(&format!("{letter}time"))?);
                let samples = [count, time, pair(&format!("{name}_max_memory"))?, pair(&format!("{name}_max_vcores"))?];
                Ok::<_, TraceError>(Entry { phase: phase(name), execution_type, samples })
            };
            let entries = vec![entry("map", 'm')?, entry("reduce", 'r')?];
            let reservation = Sample::Constant(object.real("chance_of_reservation")?.unwrap_or(0.0));
            let (seconds, deadline_factor) = (pair("dur")?, pair("deadline_factor")?);
            return Ok(Self { name, user, kind: JobKind::MapReduce, seconds, reservation, deadline_factor, entries });
        }
        let entries = each(object, "tasks", |entry| {
            let execution_type = execution_type(entry, "execution_type")?;
            let sample = |key| Sample::read(entry, key);
            let samples = [sample("count")?, sample("time")?, sample("max_memory")?, sample("max_vcores")?];
            Ok(Entry { phase: entry.text("type")?.map_or(Phase::Map, |name| phase(&name)), execution_type, samples })
        })?;
        Ok(Self {
            name,
            user,
            kind: found.kind("type", &required("type", object.text("type")?)?)?,
            seconds: Sample::read(object, "duration")?,
            reservation: Sample::read(object, "reservation")?,
            deadline_factor: Sample::read(object, "deadline_factor")?,
            entries,
        })
    }

    fn draw(
        &self,
        name: &Text,
        start: Duration,
        hosts: &[Host],
        dice: &mut Dice,
        found: &Collector<'_>,
    ) -> Result<Job, TraceError> {
        let within_reason = |count: i64, least| millis(count.clamp(least, MAX_MILLIS).unsigned_abs());
        let (mut tasks, mut phases) = (Vec::new(), Vec::new());
        for (index, Entry { phase, execution_type, samples: [count, time, memory, vcores] }) in
            self.entries.iter().enumerate()
        {
            let count = count.whole(dice).max(0).unsigned_abs();
            found.check_room("count", 0, 0, count.saturating_add(tasks.len() as u64))?;
            let size = Resource::new(memory.whole(dice).max(LEAST_MB), vcores.whole(dice).max(1));
            // Entries that wait together keep their own sizes only under request ids of their own.
            let waits_with = (self.kind == JobKind::MapReduce).then_some(*phase);
            let request_id = if phases.contains(&waits_with) { index as i64 } else { -1 };
            phases.extend((request_id == -1).then_some(waits_with));
            for _ in 0..count {
                let mut task = Task::new(within_reason(time.whole(dice), 1)).size(size.clone());
                task.host = hosts.get(dice.below(hosts.len() as u64) as usize).cloned();
                (task.phase, task.request_id, task.execution_type) = (*phase, request_id, *execution_type);
                tasks.push(task);
            }
        }
        let length = within_reason(self.seconds.whole(dice).saturating_mul(1000), 0);
        let mut job = Job::new(name, tasks).kind(self.kind.clone()).user(&self.user).start(start).end(start + length);
        if dice.unit() < self.reservation.draw(dice) {
            let allowed = libm::ceil(self.deadline_factor.draw(dice) * length.as_millis() as f64);
            job.deadline = Some(start + within_reason(allowed as i64, 0));
        }
        job.master = found.reader.master.clone();
        Ok(job)
    }
}
