//! `worsted queues`: checks a scheduler's configuration and prints its queues.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use worsted::formats::Site;

use crate::{Failure, say};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// A capacity-scheduler.xml, a fair-scheduler.xml, or a Hadoop configuration folder
    #[arg(value_name = "FILE_OR_FOLDER")]
    path: PathBuf,
}

pub(crate) fn run(flags: &Flags) -> Result<ExitCode, Failure> {
    let site = Site::read(&flags.path, crate::environment()).map_err(Failure::other)?;
    for setting in &site.unsupported {
        say(format_args!("warning: {setting}"));
    }
    match io::stdout().write_all(site.scheduler.to_string().as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::Other(format!("cannot print: {error}"))),
        _ => Ok(ExitCode::SUCCESS),
    }
}
