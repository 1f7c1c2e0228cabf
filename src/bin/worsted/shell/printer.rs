//! Shows a job's progress, and its containers' output.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use worsted::am::Why;
use worsted::apps::shell::{ShellCounts, ShellNotice};
use worsted::local::Logs;
use worsted::records::{ContainerId, ExitStatus, NodeId};

use crate::say;

pub(super) struct Printer {
    logs: Logs,
    /// The containers that have started and whose output has not been shown.
    running: BTreeSet<ContainerId>,
    has_named_logs: bool,
    /// Why standard output takes no more.
    broken: Option<io::Error>,
}

impl Printer {
    pub(super) fn new(logs: Logs) -> Self {
        Self { logs, running: BTreeSet::new(), has_named_logs: false, broken: None }
    }

    pub(super) fn show(&mut self, notice: ShellNotice) {
        match notice {
            ShellNotice::Started { container, node, shell_id } => {
                if !std::mem::replace(&mut self.has_named_logs, true) {
                    say(format_args!("logging to {}", self.logs.application(container.application()).display()));
                }
                self.running.insert(container);
                say(format_args!("{} started", describe(container, &node, Some(shell_id))));
            }
            ShellNotice::Ended { container, node, shell_id, status, why, diagnostics, replaced } => {
                self.running.remove(&container);
                self.copy_output(container);
                let how = match (status, why) {
                    (Some(ExitStatus::SUCCESS), _) => return,
                    (Some(ExitStatus(1..)), _) => format!("failed: {}", diagnostics.trim()),
                    (Some(status), _) => format!("failed with status {status}: {}", diagnostics.trim()),
                    (None, why @ Why::StartFailed(_)) => format!("failed: it {why}"),
                    (None, why) => why.to_string(),
                };
                let sequel = if replaced { " (asking for another)" } else { "" };
                say(format_args!("{} {how}{sequel}", describe(container, &node, shell_id)));
            }
            ShellNotice::Progress(ShellCounts { desired, completed, failed, .. }) => {
                let failures = if failed > 0 { format!(", {failed} failed") } else { String::new() };
                say(format_args!("{completed} of {desired} done{failures}"));
            }
        }
    }

    /// Shows what the containers that were killed with the application had written. Fails if output has been lost.
    pub(super) fn finish(mut self) -> io::Result<()> {
        for container in std::mem::take(&mut self.running) {
            self.copy_output(container);
        }
        // A reader that has seen enough, such as `head`, is no error.
        self.broken.filter(|error| error.kind() != ErrorKind::BrokenPipe).map_or(Ok(()), Err)
    }

    fn copy_output(&mut self, container: ContainerId) {
        let folder = self.logs.container(container);
        for name in [Logs::PROCESS_OUT, "stdout"] {
            if self.broken.is_none() {
                self.broken = copy(&folder.join(name), &mut io::stdout().lock()).err();
            }
        }
        for name in [Logs::PROCESS_ERR, "stderr"] {
            let _ = copy(&folder.join(name), &mut io::stderr().lock());
        }
    }
}

fn describe(container: ContainerId, node: &NodeId, shell_id: Option<u64>) -> String {
    let shell = shell_id.map(|id| format!("shell {id} ")).unwrap_or_default();
    format!("{container} ({shell}on {})", node.host)
}

/// Copies a log as it is now. A container need not have made one, and may have put anything in its place.
fn copy(log: &Path, to: &mut impl Write) -> io::Result<()> {
    let Some(length) = fs::metadata(log).ok().filter(fs::Metadata::is_file).map(|found| found.len()) else {
        return Ok(());
    };
    match File::open(log) {
        Ok(file) => io::copy(&mut file.take(length), to).and_then(|_| to.flush()),
        Err(error) => {
            say(format_args!("cannot read {}: {error}", log.display()));
            Ok(())
        }
    }
}
