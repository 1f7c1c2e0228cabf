//! `worsted shell`: the distributed shell on a local cluster or a real one.

pub(crate) mod embedded;
mod flags;
pub(crate) mod output;
mod printer;
mod remote;
pub(crate) mod signals;

use std::path::Path;
use std::process::ExitCode;

use clap::ArgGroup;
use worsted::apps::shell::{ShellJob, ShellOutcome};
use worsted::hadoop::Yarn;
use worsted::local::LocalCluster;
use worsted::protocol::ClientProtocol;
use worsted::records::Resource;

use self::output::Printer;
pub(crate) use self::remote::be_master;
use crate::yarn::YarnFlags;
use crate::{Failure, say};

/// The exit status for a job that did not succeed.
const STOPPED: u8 = 2;

const NODE: Resource = Resource::new(8192, 8);

/// How many characters of the application's diagnostics are shown. Each container's have been shown already.
const DIAGNOSTICS_SHOWN: usize = 400;

#[derive(clap::Args)]
#[group(skip)]
#[command(group = ArgGroup::new("local").args(["nodes", "cluster_dir", "debug"]).multiple(true).conflicts_with("yarn"))]
pub(crate) struct Flags {
    #[command(flatten)]
    job: flags::Flags,
    #[command(flatten)]
    yarn: YarnFlags,
    /// Ship this program as the ApplicationMaster, from a mount that the nodes share [default: it runs here]
    #[arg(long, requires = "yarn", help_heading = "Real cluster")]
    managed: bool,
}

pub(crate) fn run(Flags { job: flags, yarn, managed }: &Flags) -> Result<ExitCode, Failure> {
    let config = yarn.config()?;
    let profiles = match config.clone().filter(|_| flags.names_profile()) {
        Some(config) => {
            let mut yarn = Yarn::connect(config).map_err(Failure::other)?;
            yarn.resource_profiles(&yarn.user().clone()).map_err(Failure::other)?
        }
        None => Some(flags::own_profiles()),
    };
    let job = flags.job(profiles.as_ref())?;
    flags.warnings().for_each(|warning| say(format_args!("warning: {warning}")));
    match config {
        Some(config) => remote::run(config, job, *managed),
        None => embedded::in_folder(flags.cluster_dir.as_deref(), |folder| run_in(folder, flags, job)),
    }
}

fn run_in(folder: &Path, flags: &flags::Flags, job: ShellJob) -> Result<ExitCode, Failure> {
    let builder = LocalCluster::builder().nodes(flags.nodes.into(), NODE).folder(folder);
    let mut cluster = embedded::start(flags.equip(builder), STOPPED)?;
    let logs = cluster.logs();
    let printer = Printer::spawn(Some(logs.clone()), printer::show)?;
    let outcome = cluster.run_shell(job, |notice| printer.show(notice));
    let events: Vec<_> = if flags.debug { cluster.events().cloned().collect() } else { Vec::new() };
    drop(cluster);
    let printed = printer.finish();

    events.iter().for_each(say);
    let outcome = outcome.map_err(Failure::other)?;
    say(summary(&outcome));
    output::point_to(Some(&logs), outcome.report.id);
    printed.map(|()| outcome.exit_status().into())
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
