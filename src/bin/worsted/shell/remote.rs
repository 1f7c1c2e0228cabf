//! The distributed shell on a real cluster.

use std::process::ExitCode;

use worsted::apps::shell::ShellJob;
use worsted::hadoop::{Master, YarnConfig};
use worsted::records::Resource;

use super::output::{self, Printer};
use super::{STOPPED, printer, summary};
use crate::{Failure, say, yarn};

pub(super) fn run(config: YarnConfig, job: ShellJob, is_managed: bool) -> Result<ExitCode, Failure> {
    let submission = job.submission();
    let is_about_master = *job.master_size() != Resource::new(100, 1)
        || submission.keep_containers
        || submission.failure_validity_interval.is_some();
    if is_about_master && !is_managed {
        say("warning: the flags about the ApplicationMaster's size and failures have no effect without --managed");
    }
    let mut yarn = yarn::connect(config, STOPPED)?;
    let printer = Printer::spawn(None, printer::show)?;
    let outcome = if is_managed {
        yarn.run_shipped_shell(&job, ["shell-master"])
    } else {
        yarn.run_shell(job, |it| printer.show(it))
    };
    printer.finish()?;
    let outcome = outcome.map_err(Failure::other)?;
    say(summary(&outcome));
    output::point_to(None, outcome.report.id);
    Ok(outcome.exit_status().into())
}

/// What this program does in the container that `--managed` has shipped it into.
pub(crate) fn be_master() -> Result<ExitCode, Failure> {
    let master = Master::shell_from_env().map_err(Failure::other)?;
    let mut master =
        master.ok_or_else(|| Failure::other("this is for `worsted shell --managed` to run, in a container"))?;
    let printer = Printer::spawn(None, printer::show)?;
    let status = master.run(|notice| printer.show(notice)).map_err(Failure::other)?;
    printer.finish()?;
    Ok(u8::try_from(status.0).unwrap_or(Failure::OTHER).into())
}
