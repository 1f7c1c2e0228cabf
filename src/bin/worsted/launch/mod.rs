//! `worsted launch`: a framework on a cluster inside this process, or on a real one.

mod file;
mod layout;
mod real;
mod runner;
mod simulated;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgGroup, value_parser};
use worsted::apps::launcher::{Exit, Framework, Outcome};
use worsted::records::Resource;

use self::file::DescriptionFile;
use self::layout::Layout;
use crate::shell::embedded;
use crate::yarn::YarnFlags;
use crate::{Failure, say};

#[derive(clap::Args)]
#[command(
    rename_all = "snake_case",
 group = ArgGroup::new("local").args(["check", "simulate", "nodes", "node_resources", "cluster_dir"]).multiple(true).conflicts_with("yarn"),
    after_help = "While it runs, edit the file: a new taskNumber resizes its role, a new version starts the framework \
        again, and the executionType STOP stops it.\n\
        Exit status: 0 if the framework succeeded; 200 after a failure of unknown type, 201 after a transient one, and \
        202 after a non-transient one or a stop; 1 if the file is at fault; 255 for a bad flag value."
)]
pub(crate) struct Flags {
    /// The description, in JSON. Its sources are paths, from the folder that it is in
    file: PathBuf,
    /// Only check the description, and print it with its defaults filled in
    #[arg(long, conflicts_with_all = ["simulate", "nodes", "node_resources", "time_limit", "cluster_dir"])]
    check: bool,
    /// Run on virtual time, with no processes
    #[arg(long, conflicts_with = "cluster_dir")]
    simulate: bool,
    /// The framework's name [default: from the file's]
    #[arg(long)]
    name: Option<String>,
    /// Stop the framework after this long [default: never, or after a day of virtual time]
    #[arg(long, value_name = "SECONDS")]
    time_limit: Option<u64>,
    /// In a simulation, how long a command takes, unless it is made of `sleep N` and `exit N`
    #[arg(long, value_name = "SECONDS", default_value_t = 60, requires = "simulate")]
    task_time: u64,

    /// How many nodes to start [default: from the description]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=10_000), help_heading = "Cluster")]
    nodes: Option<u16>,
    /// What each has, as in memory=64Gi,vcores=16,yarn.io/gpu=4 [default: room for 16 of the largest tasks]
    #[arg(long, value_name = "NAME=AMOUNT,...", help_heading = "Cluster")]
    node_resources: Option<Resource>,
    /// The folder for logs, work and the state file [default: a new temporary one, which is kept]
    #[arg(long, value_name = "FOLDER", help_heading = "Cluster")]
    cluster_dir: Option<PathBuf>,
    #[command(flatten)]
    yarn: YarnFlags,
    /// A folder that its nodes share, for the launcher's files and the tasks' store; a real cluster needs one
    #[arg(long, value_name = "FOLDER", requires = "yarn", help_heading = "Real cluster")]
    shared_dir: Option<PathBuf>,
}

pub(crate) fn run(flags: &Flags) -> Result<ExitCode, Failure> {
    let mut file = DescriptionFile::open(&flags.file)?;
    let description = file.read(&|line| say(line)).map_err(Failure::Other)?;
    let name = flags.name.clone().unwrap_or_else(|| file.framework_name());
    let framework = Framework::new(name, description).map_err(|error| Failure::Usage(format!("--name: {error}")))?;
    if flags.check {
        return check(flags, &framework);
    }
    let (layout, yarn) = (Layout::new(flags, framework.description())?, flags.yarn.config()?);
    let sources = if flags.simulate { Ok(()) } else { file.anchor(&mut framework.description().clone()) };
    let fits = || if yarn.is_some() { Ok(()) } else { layout.check(framework.description()) };
    let outcome = match (sources.and_then(|()| fits()), yarn) {
        // No retry could help, whatever the policy.
        (Err(cause), _) => {
            let outcome = Exit::permanent(cause).into();
            summarise(&framework, &outcome);
            outcome
        }
        (Ok(()), Some(config)) => real::run_on_yarn(flags, config, file, &framework)?,
        (Ok(()), None) if flags.simulate => simulated::run(flags, &layout, &framework)?,
        (Ok(()), None) => {
            let run = |folder: &_| real::run(flags, folder, file, layout, &framework);
            embedded::in_folder(flags.cluster_dir.as_deref(), run)?
        }
    };
    Ok(outcome.exit.kind.process_status().into())
}

fn check(flags: &Flags, framework: &Framework) -> Result<ExitCode, Failure> {
    let description = framework.description();
    for (name, role) in &description.task_roles {
        if let Err(cause) = role.task_service.local_resources() {
            say(format_args!("warning: the role {name} cannot be launched: {cause}"));
        }
    }
    say(format_args!("{} is valid", flags.file.display()));
    let json = serde_json::to_string_pretty(description).map_err(Failure::other)?;
    match writeln!(io::stdout(), "{json}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::other(error)),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn summarise(framework: &Framework, outcome: &Outcome) {
    say(format_args!("{} {outcome}", framework.name()));
}
