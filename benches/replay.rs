//! Replays a SWIM trace from its file to its report, and prints the time and memory that each run takes.
//!
//! `cargo bench --features replay --bench replay -- [TRACE [SCHEDULER NODES LOAD]]`
//!
//! With no trace it makes up a day of as many jobs as SWIM's `FB-2009_samples_24_times_1hr_0.tsv`. Each run is a
//! process of its own, so that its peak memory is its own.

use std::{env, error::Error, fs, path::Path, process::Command, time::Instant};

use worsted::formats::SchedulerKind;
use worsted::formats::trace::{Format, TraceReader, resize_nodes};
use worsted::replay::Replay;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The same as `worsted replay` has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Nodes and load: the cluster that the trace is from, ten times both, and one with a backlog.
const RUNS: [[&str; 2]; 3] = [["600", "1"], ["6000", "10"], ["60", "1"]];

fn main() -> Result {
    let (words, scratch) = (Vec::from_iter(env::args().skip(1).filter(|word| word != "--bench")), tempfile::tempdir()?);
    let trace = match &words[..] {
        [] => scratch.path().join("day.tsv"),
        [trace] => trace.into(),
        [trace, scheduler, nodes, load] => return run(trace, scheduler, nodes.parse()?, load.parse()?, scratch.path()),
        _ => return Err("expected [TRACE [SCHEDULER NODES LOAD]]".into()),
    };
    if words.is_empty() {
        fs::write(&trace, made_up_day())?;
    }
    for (size, scheduler) in RUNS.into_iter().flat_map(|size| ["fifo", "capacity", "fair"].map(|name| (size, name))) {
        if !Command::new(env::current_exe()?).arg(&trace).arg(scheduler).args(size).status()?.success() {
            return Err("a run failed".into());
        }
    }
    Ok(())
}

/// Most jobs have one task, and a few have thousands.
fn made_up_day() -> String {
    let line = |job: u64| {
        let input = (3 << 40) / (job * 2311 % 5894 + 1);
        format!(
            "job{job}\t{}\t15\t{}\t{}\t0\n",
            job * 86_400 / 5894,
            input,
            if job.is_multiple_of(4) { input } else { 0 }
        )
    };
    (0..5894).map(line).collect()
}

fn run(path: &str, scheduler: &str, nodes: usize, load: f64, out: &Path) -> Result {
    let kind = match scheduler {
        "fifo" => SchedulerKind::Fifo,
        "capacity" => SchedulerKind::Capacity,
        "fair" => SchedulerKind::Fair,
        _ => return Err("the scheduler is fifo, capacity or fair".into()),
    };
    #[allow(clippy::disallowed_methods, reason = "a benchmark measures real time")]
    let (started, reader) = (Instant::now(), TraceReader::default());
    let mut trace = reader.read(Format::Swim, [path])?;
    trace.nodes = resize_nodes(&[], nodes, &reader.node);
    trace.multiply(load)?;
    let report = Replay::new(trace).equal_queues(kind).run()?;
    report.write(out)?;
    let seconds = started.elapsed().as_secs_f64();

    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim();
    let (summary, page) = (report.summary(), fs::metadata(out.join("report.html"))?.len() / 1000);
    let (jobs, tasks) = (summary.all.jobs, summary.tasks);
    println!(
        "{scheduler:8} {nodes:5} nodes, {} of {} jobs done, {tasks} tasks: {seconds:6.2} s, peak {peak}, page {page} kB",
        jobs.succeeded, jobs.total
    );
    Ok(())
}
