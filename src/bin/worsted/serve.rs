//! `worsted serve`: a mini cluster for Java clients.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::SocketAddrV4;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;

use worsted::formats::Site;
use worsted::fuzz::Script;
use worsted::hadoop::{Server, ServerBuilder, ServerError};
use worsted::nm::NmConfig;
use worsted::records::{Resource, millis, secs};
use worsted::sim::{Checker, Finding, Trap};

use crate::shell::signals;
use crate::{Failure, say};

/// The exit status if the checker has found anything.
const FOUND: u8 = 2;

#[derive(clap::Args)]
#[command(after_help = "It prints its address when it is ready, and runs until it gets SIGINT or SIGTERM.\n\
                        Exit status: 0 if the checker found nothing, 2 if it did, 255 for a bad flag value, 1 for any \
                        other error.")]
pub(crate) struct Flags {
    /// Write the files that clients need into this folder; yarn-site.xml comes last, once the server is ready
    #[arg(long, value_name = "DIR")]
    write_conf: Option<PathBuf>,
    /// Run containers' commands for real; on Linux, only your own connections are then served
    #[arg(long)]
    run_commands: bool,
    /// Where those have their logs and their working folders [default: a temporary folder, which is removed]
    #[arg(long, value_name = "DIR", requires = "run_commands")]
    cluster_dir: Option<PathBuf>,
    /// Play this fault plan, in real time, against each application
    #[arg(long, value_name = "FILE")]
    faults: Option<PathBuf>,
    /// Print every event
    #[arg(long)]
    events: bool,

    /// How many nodes to start; each takes the next address
    #[arg(long, value_name = "N", default_value_t = 3, help_heading = "Cluster")]
    nodes: usize,
    /// What each has
    #[arg(long, value_name = "NAME=AMOUNT,...", default_value = "memory=8Gi,vcores=8", help_heading = "Cluster")]
    node_resources: Resource,
    /// Take the scheduler, the queues and the ResourceManager's settings from this folder or file of Hadoop's
    #[arg(long, value_name = "PATH", help_heading = "Cluster")]
    conf: Option<PathBuf>,

    /// How many containers an ApplicationMaster may keep idle on purpose
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Checker")]
    spares: usize,
    /// Do not report the trap of this name; repeat it for more
    #[arg(long, value_name = "TRAP", value_parser = trap, help_heading = "Checker")]
    allow: Vec<Trap>,

    /// Where to listen; with the port 0, on any that is free
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:0", help_heading = "Network")]
    listen: SocketAddrV4,
    /// How many connections may be open at once
    #[arg(long, value_name = "N", default_value_t = 512, help_heading = "Network")]
    max_connections: usize,
    /// Close a connection that is silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..))]
    #[arg(help_heading = "Network")]
    idle_timeout: u64,
}

fn trap(name: &str) -> Result<Trap, String> {
    let names = || Trap::ALL.iter().map(|trap| format!("{:?}", trap.name())).collect::<Vec<_>>().join(", ");
    Trap::ALL.iter().copied().find(|trap| trap.name() == name).ok_or_else(|| format!("the traps are {}", names()))
}

pub(crate) fn run(flags: &Flags) -> Result<ExitCode, Failure> {
    let (stop, stopped) = mpsc::channel();
    signals::on_stop(move || _ = stop.send(()), Failure::OTHER)?;
    let server = builder(flags)?.start().map_err(|error| match error {
        ServerError::Settings(why) => Failure::Usage(why),
        other => Failure::other(other),
    })?;
    let _ = writeln!(io::stdout(), "{}", server.address());

    let mut shown = Vec::new();
    while stopped.recv_timeout(millis(250)).is_err()
        && let Ok(findings) = server.findings()
    {
        show_new(&findings, &mut shown);
    }
    let findings = server.stop().map_err(Failure::other)?;
    show_new(&findings, &mut shown);
    say(format_args!("the checker has {} finding(s)", findings.len()));
    Ok(if findings.is_empty() { ExitCode::SUCCESS } else { FOUND.into() })
}

fn show_new(findings: &[Finding], shown: &mut Vec<Finding>) {
    for finding in findings {
        let key = |it: &Finding| (it.kind, it.application, it.subject);
        if shown.iter().all(|old| key(old) != key(finding)) {
            say(format_args!("finding: {finding}"));
            shown.push(finding.clone());
        }
    }
}

fn builder(flags: &Flags) -> Result<ServerBuilder, Failure> {
    let checker =
        flags.allow.iter().fold(Checker::default().spares(flags.spares), |checker, &trap| checker.allow(trap));
    let mut builder = Server::builder().listen(flags.listen).nodes(flags.nodes, flags.node_resources.clone());
    builder = builder.checker(checker).max_connections(flags.max_connections).idle_timeout(secs(flags.idle_timeout));
    if let Some(path) = &flags.conf {
        let Site { rm, scheduler, node_queue_length, unsupported, .. } =
            Site::read(path, crate::environment()).map_err(Failure::other)?;
        unsupported.iter().for_each(|setting| say(format_args!("warning: {setting}")));
        scheduler.policy().map_err(Failure::other)?;
        builder = builder.rm_config(rm).policy(move || scheduler.policy().expect("it has been made once"));
        builder = builder.nm_config(move |node| node_queue_length.into_iter().fold(node, NmConfig::queue_length));
    }
    if flags.run_commands {
        if !cfg!(target_os = "linux") {
            say("warning: every user of this machine can now run commands as you");
        }
        builder = flags.cluster_dir.iter().fold(builder.run_commands(), ServerBuilder::folder);
    }
    if let Some(path) = &flags.faults {
        builder = builder.faults(plan(path).map_err(|why| Failure::Other(format!("{}: {why}", path.display())))?);
    }
    if flags.events {
        // A slow reader of ours must not hold up the cluster.
        let (events, printer) = mpsc::channel::<String>();
        std::thread::Builder::new().spawn(move || printer.iter().for_each(say)).map_err(Failure::other)?;
        builder = builder.watch(move |event| drop(events.send(event.to_string())));
    }
    Ok(flags.write_conf.iter().fold(builder, ServerBuilder::write_conf))
}

/// One byte more than the limit is enough for the parser to refuse it.
fn plan(path: &Path) -> Result<Script, Box<dyn std::error::Error>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(Script::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.parse()?)
}
