//! The `worsted` command: flags in, library calls, text out.

mod dashes;
mod launch;
mod queues;
mod replay;
mod rumen2sls;
mod script;
mod serve;
mod shell;
mod yarn;

use std::io::{self, Write};
use std::process::ExitCode;
use std::{env, fmt};

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

/// A large replay waits mostly for memory, and this allocator keeps it in huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Hadoop YARN's resource negotiation, without Hadoop.
#[derive(Parser)]
#[command(name = "worsted", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the roles of a framework description, on a cluster inside this process or on YARN
    Launch(Box<launch::Flags>),
    /// Check a scheduler's configuration, and print its queues with their guarantees and limits
    Queues(queues::Flags),
    /// Replay a workload on a virtual cluster, and report who waited and why
    Replay(Box<replay::Flags>),
    /// Convert a Rumen trace to the jobs and nodes of the Scheduler Load Simulator
    Rumen2sls(rumen2sls::Flags),
    /// Stand in for YARN in the tests of a Java application, and check its ApplicationMaster
    Serve(Box<serve::Flags>),
    /// Run a command or a script in each of N containers, on a cluster inside this process or on YARN
    Shell(Box<shell::Flags>),
    #[command(hide = true)]
    ShellMaster,
    /// Play JSON Lines steps from standard input to a ResourceManager, and print what each observes
    #[command(after_help = script::EXAMPLE)]
    Script,
}

/// Why the command stops early. The exit statuses are those of Hadoop's distributed shell.
#[derive(Debug)]
enum Failure {
    /// A flag's value is missing, malformed or in conflict with another's.
    Usage(String),
    Other(String),
}

impl Failure {
    const USAGE: u8 = 255;
    const OTHER: u8 = 1;

    fn other(error: impl fmt::Display) -> Self {
        Self::Other(error.to_string())
    }
}

fn main() -> ExitCode {
    let result = match parse() {
        Ok(Command::Launch(flags)) => launch::run(&flags),
        Ok(Command::Queues(flags)) => queues::run(&flags),
        Ok(Command::Replay(flags)) => replay::run(&flags),
        Ok(Command::Rumen2sls(flags)) => rumen2sls::run(&flags),
        Ok(Command::Shell(flags)) => shell::run(&flags),
        Ok(Command::Serve(flags)) => serve::run(&flags),
        Ok(Command::ShellMaster) => shell::be_master(),
        Ok(Command::Script) => script::run(),
        Err(error) => Ok(explain(&error)),
    };
    let (status, message) = match result {
        Ok(status) => return status,
        Err(Failure::Usage(message)) => (Failure::USAGE, message),
        Err(Failure::Other(message)) => (Failure::OTHER, message),
    };
    say(format_args!("error: {message}"));
    status.into()
}

fn parse() -> Result<Command, clap::Error> {
    let mut words: Vec<_> = env::args_os().collect();
    let mut cli = Cli::command();
    cli.build();
    if let Some(subcommand) = words.get(1).and_then(|name| cli.find_subcommand(name)) {
        let flags = words.split_off(2);
        words.extend(dashes::normalise(subcommand, flags));
    }
    Ok(Cli::try_parse_from(words)?.command)
}

/// Prints what clap has to say, which may be the help or the version.
fn explain(error: &clap::Error) -> ExitCode {
    let _ = error.print();
    match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => ExitCode::SUCCESS,
        ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand => Failure::OTHER.into(),
        _ => Failure::USAGE.into(),
    }
}

/// The variables that a configuration file can name: those that are text.
fn environment() -> impl Iterator<Item = (String, String)> {
    env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
}

/// Writes a line to standard error, in one piece. Unlike `eprintln!`, it does not panic if that is closed.
fn say(line: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("worsted: {line}\n").as_bytes());
}
