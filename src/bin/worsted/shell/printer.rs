//! Shows a job's progress.

use worsted::am::Why;
use worsted::apps::shell::{ShellCounts, ShellNotice};
use worsted::records::{ContainerId, ExitStatus, NodeId};

use super::output::Output;
use crate::say;

pub(super) fn show(output: &mut Output, notice: ShellNotice) {
    match notice {
        ShellNotice::Started { container, node, shell_id } => {
            output.started(container);
            say(format_args!("{} started", describe(container, &node, Some(shell_id))));
        }
        ShellNotice::Ended { container, node, shell_id, status, why, diagnostics, replaced } => {
            output.ended(container);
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
        ShellNotice::Promoted { container, node } => {
            say(format_args!("{} is now guaranteed", describe(container, &node, None)))
        }
        ShellNotice::Progress(ShellCounts { desired, completed, failed, .. }) => {
            let failures = if failed > 0 { format!(", {failed} failed") } else { String::new() };
            say(format_args!("{completed} of {desired} done{failures}"));
        }
        _ => {}
    }
}

fn describe(container: ContainerId, node: &NodeId, shell_id: Option<u64>) -> String {
    let shell = shell_id.map(|id| format!("shell {id} ")).unwrap_or_default();
    format!("{container} ({shell}on {})", node.host)
}
