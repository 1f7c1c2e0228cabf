//! `worsted shell`: the distributed shell on a local cluster.

mod flags;
mod printer;
mod signals;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;
use std::sync::mpsc;
use std::{env, io, panic, thread};

use tempfile::TempDir;
use worsted::apps::shell::{ShellJob, ShellOutcome};
use worsted::local::LocalCluster;
use worsted::records::Resource;

pub(crate) use self::flags::Flags;
use self::printer::Printer;
use crate::{Failure, say};

const NODE: Resource = Resource::new(8192, 8);

/// How many characters of the application's diagnostics are shown. Each container's have been shown already.
const DIAGNOSTICS_SHOWN: usize = 400;

pub(crate) fn run(flags: &Flags) -> Result<ExitCode, Failure> {
    let job = flags.job()?;
    flags.warnings().for_each(|warning| say(format_args!("warning: {warning}")));
    if let Some(folder) = &flags.cluster_dir {
        return run_in(folder, flags, job);
    }
    let mut folder = temporary_folder()?;
    let result = run_in(folder.path(), flags, job);
    folder.disable_cleanup(result.is_ok() || folder.path().join("logs").exists());
    result
}

fn temporary_folder() -> Result<TempDir, Failure> {
    let made = tempfile::Builder::new().prefix("worsted-").permissions(Permissions::from_mode(0o700)).tempdir();
    made.map_err(|error| Failure::Other(format!("cannot make a temporary folder: {error}")))
}

fn run_in(folder: &Path, flags: &Flags, job: ShellJob) -> Result<ExitCode, Failure> {
    let mut builder = LocalCluster::builder().nodes(flags.nodes.into(), NODE).folder(folder);
    if let Some(user) = env::var("USER").ok().filter(|user| !user.is_empty()) {
        builder = builder.user(user);
    }
    let mut cluster = builder.build().map_err(Failure::other)?;
    signals::forward_to(cluster.remote()).map_err(|error| Failure::Other(format!("cannot handle signals: {error}")))?;
    for application in cluster.recovered() {
        say(format_args!("killing {application}, which an earlier run left unfinished"));
        cluster.kill(application).map_err(Failure::other)?;
    }
    let logs = cluster.logs();

    // A slow reader of our output must hold up neither the cluster nor the job's timeout.
    let (sender, notices) = mpsc::channel();
    let mut printer = Printer::new(logs.clone());
    let printing = thread::Builder::new().name("printer".into()).spawn(move || {
        notices.into_iter().for_each(|notice| printer.show(notice));
        printer.finish()
    });
    let printing = printing.map_err(Failure::other)?;
    let outcome = cluster.run_shell(job, |notice| drop(sender.send(notice)));
    let events: Vec<_> = if flags.debug { cluster.events().cloned().collect() } else { Vec::new() };
    drop(cluster);
    drop(sender);
    let printed: io::Result<()> = printing.join().unwrap_or_else(|cause| panic::resume_unwind(cause));

    events.iter().for_each(say);
    let outcome = outcome.map_err(Failure::other)?;
    say(summary(&outcome));
    let logs = logs.application(outcome.report.id);
    if logs.exists() {
        say(format_args!("the logs are in {}", logs.display()));
    }
    printed.map_err(|error| Failure::Other(format!("cannot write to standard output: {error}")))?;
    Ok(outcome.exit_status().into())
}

fn summary(outcome: &ShellOutcome) -> String {
    let report = &outcome.report;
    let mut line = format!("{} is {}, with final status {}", report.id, report.state, report.final_status);
    if outcome.timed_out {
        line += ": it ran for longer than --timeout";
    } else if let Some(first) = report.diagnostics.trim().lines().next() {
        line += ": ";
        line.extend(first.chars().take(DIAGNOSTICS_SHOWN));
    }
    line
}
