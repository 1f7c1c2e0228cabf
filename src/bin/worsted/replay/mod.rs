//! `worsted replay`: runs a workload on a virtual cluster, and reports who waited and why.

mod flags;
mod listing;

use std::fmt::Display;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};
use worsted::formats::trace::{Format, Runner, Trace, TraceReader, resize_nodes};
use worsted::formats::{SchedulerKind, Site};
use worsted::records::{Resource, millis};
use worsted::replay::{Comparison, Replay, Report};

pub(crate) use self::flags::Flags;
use crate::{Failure, say};

/// How many warnings or invalid jobs are printed. All are in the results.
const PRINTED: usize = 10;

/// Words in a reason or a warning, each with the flag that may be wanted then.
const HINTS: [(&str, &str); 5] = [
    ("ApplicationMasters have the room", "--num-nodes or --node-memory makes the cluster larger"),
    ("there is no queue", "--rename-queue OLD=NEW sends jobs to a queue that exists"),
    ("configuration has no queue", "--create-queues lets Fair make those queues; --rename-queue OLD=NEW uses others"),
    ("has no group", "a trace has no groups; --no-placement keeps jobs in the queues that it names"),
    ("placement rules sent", "--no-placement keeps jobs in the queues that the trace names"),
];

/// One of the configurations that are replayed.
struct Side {
    conf: Option<PathBuf>,
    scheduler: Option<SchedulerKind>,
    site: Option<Site>,
    runner: Runner,
}

pub(crate) fn run(flags: &Flags) -> Result<ExitCode, Failure> {
    let count = flags.conf.len().max(flags.scheduler.len()).max(1);
    if count > 2 {
        return Err(Failure::Usage("--conf and --scheduler can each be given at most twice".into()));
    }
    let sides = (0..count).map(|index| Side::read(flags, index)).collect::<Result<Vec<_>, _>>()?;
    // Both sides must shape an application into the same containers.
    let limits = sides.iter().filter(|side| side.site.is_some()).map(|side| &side.runner.reader.largest_task);
    let largest = limits.fold(Resource::new(i64::MAX, i64::MAX), |a, b| smaller(&a, b));
    let step = sides[0].runner.reader.memory_step_mb;

    let (mut read, mut replays) = (None::<(TraceReader, Trace)>, Vec::new());
    for side in sides {
        let mut reader = reader(flags, &side.runner);
        (reader.largest_task, reader.memory_step_mb) = (largest.clone(), step);
        let trace = match read.take_if(|(earlier, _)| *earlier == reader) {
            Some((_, trace)) => trace,
            None => workload(flags, reader.clone())?,
        };
        read = (replays.len() + 1 < count).then(|| (reader, trace.clone()));
        replays.push(side.replay(flags, trace, count > 1));
    }
    let folder = &flags.output_dir;
    fs::create_dir_all(folder)
        .map_err(|cause| Failure::Other(format!("cannot write {}: {cause}", folder.display())))?;
    let reports = replays.into_iter().map(run_with_bar).collect::<Result<Vec<_>, _>>()?;

    let mut warnings = reports[0].summary().warnings.clone();
    warnings.extend(
        reports[count - 1]
            .summary()
            .warnings
            .iter()
            .filter(|new| !reports[0].summary().warnings.contains(new))
            .cloned(),
    );
    complain("warning", &warnings);
    let jobs = || reports.iter().map(|report| report.summary().all.jobs);
    let has_failed = jobs().any(|jobs| jobs.stuck > 0 || jobs.succeeded == 0);
    let hints = HINTS.into_iter().filter(|(sign, _)| {
        let reasons = reports.iter().flat_map(Report::jobs).filter_map(|job| job.outcome.reason());
        reasons.chain(warnings.iter().map(String::as_str)).any(|text| text.contains(sign))
    });
    let hints: Vec<_> = hints.map(|(_, hint)| hint).collect();
    let summary = match <[Report; 2]>::try_from(reports) {
        Ok([before, after]) => {
            let comparison = Comparison::new(before, after);
            comparison.write(folder).map(|()| comparison.to_string())
        }
        Err(only) => only[0].write(folder).map(|()| only[0].to_string()),
    };
    print(format_args!(
        "{}The report is {}\n",
        summary.map_err(Failure::other)?,
        folder.join("report.html").display()
    ))?;
    complain("note", &hints);
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

impl Side {
    fn read(flags: &Flags, index: usize) -> Result<Self, Failure> {
        let conf = flags.conf.get(index).or(flags.conf.first()).cloned();
        let scheduler = flags.scheduler.get(index).or(flags.scheduler.first()).map(|name| name.kind());
        let Some(path) = &conf else { return Ok(Self { conf, scheduler, site: None, runner: Runner::default() }) };

        let site = match scheduler {
            Some(kind) => Site::read_as(path, crate::environment(), kind),
            None => Site::read(path, crate::environment()),
        };
        let site = site.map_err(Failure::other)?;
        let folder = path.parent().filter(|_| path.ends_with("yarn-site.xml")).unwrap_or(path);
        let runner = Runner::read(folder, crate::environment(), &site.rm).map_err(Failure::other)?;
        Ok(Self { conf, scheduler, site: Some(site), runner })
    }

    fn replay(self, flags: &Flags, trace: Trace, is_compared: bool) -> Replay {
        let (format, files) = flags.trace();
        let title = match (&self.conf, self.scheduler) {
            (Some(conf), _) if is_compared => conf.display().to_string(),
            (None, _) if is_compared => "equal queues".to_owned(),
            _ if flags.load == 1.0 => format!("Replay of {}", file_name(&files[0])),
            _ => format!("Replay of {}, at {} times the load", file_name(&files[0]), flags.load),
        };
        let mut replay = Replay::new(trace).title(title).seed(flags.seed.unwrap_or(0)).attempts(flags.attempts);
        replay = match self.site {
            Some(site) => replay.site(site),
            None => replay.equal_queues(self.scheduler.unwrap_or(SchedulerKind::Capacity)),
        };
        if format == Format::Sls && !flags.create_queues {
            replay = replay.declared_queues_only();
        }
        if flags.no_placement {
            replay = replay.without_placement_rules();
        }
        if let Some(cap) = flags.grants_per_second {
            replay = replay.grants_per_second(cap);
        }
        flags.track_jobs.iter().fold(replay.runner(self.runner), |replay, job| replay.track(job.trim()))
    }
}

fn file_name(path: &Path) -> impl Display {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy()
}

fn smaller(a: &Resource, b: &Resource) -> Resource {
    Resource::new(a.memory_mb.min(b.memory_mb), a.vcores.min(b.vcores))
}

fn reader(flags: &Flags, runner: &Runner) -> TraceReader {
    let mut reader = runner.reader.clone();
    let (node, swim) = (&mut reader.node, &mut reader.swim);
    node.memory_mb = flags.node_memory.map_or(node.memory_mb, i64::from);
    node.vcores = flags.node_vcores.map_or(node.vcores, i64::from);
    swim.bytes_per_map = flags.swim_map_bytes.unwrap_or(swim.bytes_per_map);
    swim.bytes_per_reduce = flags.swim_reduce_bytes.unwrap_or(swim.bytes_per_reduce);
    swim.bytes_per_millisecond = flags.swim_bytes_per_ms.unwrap_or(swim.bytes_per_millisecond);
    swim.overhead = flags.swim_overhead_ms.map_or(swim.overhead, |overhead| millis(overhead.into()));
    reader.seed = flags.seed;
    reader
}

fn workload(flags: &Flags, mut reader: TraceReader) -> Result<Trace, Failure> {
    let warnings = flags.nodes.as_ref().map(|path| reader.read_nodes(path)).transpose().map_err(Failure::other)?;
    let (format, files) = flags.trace();
    let mut trace = reader.read(format, files).map_err(Failure::other)?;
    trace.warnings.extend(warnings.unwrap_or_default());
    complain("skipped", &trace.invalid);
    if trace.jobs.is_empty() {
        let cause = match trace.invalid.first() {
            Some(first) => format!("there is no valid job for this --tracetype: {first}"),
            None => format!("{}: there is no job in it", files[0].display()),
        };
        return Err(Failure::Other(cause.replace(char::is_control, " ")));
    }
    if let Some(count) = flags.num_nodes {
        trace.nodes = resize_nodes(&trace.nodes, count as usize, &reader.node);
    }
    if trace.nodes.is_empty() {
        return Err(Failure::Usage("the trace names no nodes: give --nodes FILE or --num-nodes N".into()));
    }
    rename_queues(&mut trace, &flags.rename_queue);
    trace.multiply(flags.load).map_err(|error| Failure::Usage(format!("--load: {error}")))?;
    if flags.print_simulation {
        print(listing::Listing(&trace))?;
    }
    Ok(trace)
}

fn rename_queues(trace: &mut Trace, renamings: &[(String, String)]) {
    fn short(name: &str) -> &str {
        name.strip_prefix("root.").unwrap_or(name)
    }
    let mut is_used = vec![false; renamings.len()];
    trace.rename_queues(|queue| {
        let find = |name| renamings.iter().rposition(|(old, _)| short(old) == name);
        let index = find(short(queue)).or_else(|| find("*"))?;
        is_used[index] = true;
        Some((&renamings[index].1).into())
    });
    let unused = renamings.iter().zip(is_used).filter(|(_, is_used)| !is_used);
    trace.warnings.extend(unused.map(|((old, new), _)| format!("--rename-queue {old}={new} applies to no job")));
}

/// The bar is drawn only on a terminal.
fn run_with_bar(replay: Replay) -> Result<Report, Failure> {
    let style = ProgressStyle::with_template("replaying {wide_bar} {human_pos} of {human_len} jobs");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    let report = replay.run_with(|progress| {
        if bar.length().is_none() {
            bar.set_length(progress.jobs as u64);
        }
        bar.set_position(progress.ended as u64);
    });
    bar.finish_and_clear();
    report.map_err(Failure::other)
}

/// Prints the first few of `remarks`, in which no name from a trace can steer a terminal.
pub(crate) fn complain(kind: &str, remarks: &[impl Display]) {
    for remark in remarks.iter().take(PRINTED) {
        say(format_args!("{kind}: {}", remark.to_string().replace(char::is_control, " ")));
    }
    if remarks.len() > PRINTED {
        say(format_args!("{kind}: and {} more", remarks.len() - PRINTED));
    }
}

fn print(text: impl Display) -> Result<(), Failure> {
    match io::stdout().write_all(text.to_string().as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::Other(format!("cannot print: {error}"))),
        _ => Ok(()),
    }
}
