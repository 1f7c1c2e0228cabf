//! How long `worsted serve` takes from its start until it has answered a call, beside Hadoop's `MiniYARNCluster`.
//! Each has two nodes. The latter needs Java and Maven.

#![allow(clippy::disallowed_methods, reason = "this measures real time")]

#[path = "../tests/hadoop/java.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod java;

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use worsted::hadoop::{Yarn, YarnConfig};

/// Each says a line once its files are in `folder`.
fn time(command: &mut Command, folder: &Path) -> Duration {
    let began = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("it can be run");
    BufReader::new(child.stdout.take().expect("it is piped")).read_line(&mut String::new()).expect("it can be read");
    let mut yarn = Yarn::new(YarnConfig::read(folder).expect("it has written its files"));
    assert_eq!(yarn.metrics().expect("it answers").running, 2);
    let elapsed = began.elapsed();
    child.kill().and_then(|()| child.wait()).expect("it can be ended");
    elapsed
}

fn report(name: &str, runs: usize, command: impl Fn(&Path) -> Command) -> Duration {
    let run = |_| {
        let folder = tempfile::tempdir().expect("there is a temporary folder");
        time(&mut command(folder.path()), folder.path())
    };
    let mut times: Vec<_> = (0..runs).map(run).collect();
    times.sort_unstable();
    println!("{name}: median {:.1?}, from {:.1?} to {:.1?} in {runs} runs", times[runs / 2], times[0], times[runs - 1]);
    times[runs / 2]
}

fn main() {
    let ours = report("worsted serve", 21, |folder| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_worsted"));
        command.args(["serve", "--nodes", "2", "--write-conf"]).arg(folder);
        command
    });
    let theirs = report("MiniYARNCluster", 3, |folder| {
        let mut command = java::command(folder, &java::here("conf"), "WARN");
        command.args(["RealCluster", "plain"]);
        command
    });
    println!("ratio of the medians: {:.0}", theirs.div_duration_f64(ours));
}
