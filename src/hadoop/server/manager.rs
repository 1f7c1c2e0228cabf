//! Serving the client protocol.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{
    call::{Call, Reply, Trouble},
    connection::Shared,
    engine::Link,
};
use crate::{
    hadoop::{
        convert::{Wire, int, read, read_submission, with_types},
        messages::{self as pb, Method},
    },
    local::Clock,
    protocol::{ApplicationError, CallError, ClientProtocol},
    records::{ApplicationId, ApplicationReport, ApplicationState, AttemptId, NodeState, Text},
};

pub(super) fn serve(method: &str, call: Call, user: &str, shared: &Shared) -> Reply {
    let mut rm = &shared.link;
    match method {
        pb::GetNewApplication::NAME => call.serve(|pb::GetNewApplication {}| {
            let new = rm.new_application(user)?;
            Ok(pb::NewApplication {
                id: new.id.write(),
                maximum: with_types(&new.maximum_allocation, &new.resource_types),
            })
        }),
        pb::Submit::NAME => call.serve(|it: pb::Submit| {
            let (id, mut submission) = read_submission(it.submission)?;
            // Hadoop's launcher gives every ApplicationMaster these.
            let variables = &mut submission.launch.environment;
            variables.insert("APP_SUBMIT_TIME_ENV".into(), Clock::start().now().to_string());
            variables.insert("APPLICATION_WEB_PROXY_BASE".into(), format!("/proxy/{id}"));
            Ok(rm.submit_application(user, id, submission)?)
        }),
        pb::GetReport::NAME => call.serve(|it: pb::GetReport| {
            Ok(pb::Report { report: write_report(rm.application_report(user, read(it.id)?)?, shared) })
        }),
        pb::GetAttempt::NAME => call.serve(|it: pb::GetAttempt| {
            let id: AttemptId = read(it.id)?;
            let attempt = rm.application_report(user, id.application())?.attempt.filter(|attempt| attempt.id == id);
            Ok(pb::Attempt { report: attempt.ok_or(CallError::from(ApplicationError::AttemptNotFound(id)))?.write() })
        }),
        pb::GetContainers::NAME => call.serve(|it: pb::GetContainers| {
            let ids = rm.containers(user, read(it.id)?)?;
            Ok(pb::Containers { reports: ids.iter().map(|it| pb::ContainerReport { id: it.id.write() }).collect() })
        }),
        pb::Kill::NAME => call.serve(|it: pb::Kill| {
            let id = read(it.id)?;
            let was_over = rm.application_report(user, id)?.state.is_final();
            let is_done = rm.kill_application(user, id)?;
            it.diagnostics.into_iter().filter(|_| !was_over).for_each(|note| shared.kill_notes.keep(id, note));
            Ok(pb::Confirmation { is_done })
        }),
        pb::FailAttempt::NAME => call.serve(|it: pb::FailAttempt| Ok(rm.fail_application_attempt(user, read(it.id)?)?)),
        pb::Move::NAME => call.serve(|it: pb::Move| Ok(rm.move_application(user, read(it.id)?, &it.queue)?)),
        pb::SetPriority::NAME => call.serve(|it: pb::SetPriority| {
            let value = rm.update_application_priority(user, read(it.id)?, it.priority.value)?;
            Ok(pb::NewPriority { priority: pb::Priority { value } })
        }),
        pb::Signal::NAME => {
            call.serve(|it: pb::Signal| Ok(rm.signal_container(user, read(it.id)?, read(it.command)?)?))
        }
        pb::GetMetrics::NAME => call.serve(|pb::GetMetrics {}| Ok(pb::Metrics { metrics: metrics(rm, user)? })),
        pb::GetNodes::NAME => call.serve(|it: pb::GetNodes| {
            let (states, mut nodes): (Vec<NodeState>, _) = (read(it.states)?, rm.cluster_nodes(user)?);
            nodes.retain(|node| states.is_empty() || states.contains(&node.state));
            Ok(pb::Nodes { reports: nodes.write() })
        }),
        pb::GetQueue::NAME => call.serve(|it: pb::GetQueue| {
            let levels = if it.is_recursive { usize::MAX } else { 1 };
            Ok(pb::Queue { info: queue(rm, user, &it.name, if it.with_children { levels } else { 0 })? })
        }),
        other => call.unknown(other),
    }
}

fn write_report(mut report: ApplicationReport, shared: &Shared) -> pb::ApplicationReport {
    shared.issuer.wrap_master(&mut report.master_token);
    if let Some(note) = shared.kill_notes.0.lock().get(&report.id).filter(|_| report.state == ApplicationState::Killed)
    {
        report.diagnostics = format!("{} {note}", report.diagnostics).into();
    }
    report.write()
}

fn metrics(mut rm: &Link, user: &str) -> Result<pb::ClusterMetrics, Trouble> {
    let nodes = rm.cluster_nodes(user)?;
    let count = |state| int(nodes.iter().filter(|node| node.state == state).count());
    Ok(pb::ClusterMetrics {
        nodes: int(nodes.iter().filter(|node| !node.state.is_final()).count()),
        decommissioned: count(NodeState::Decommissioned),
        active: count(NodeState::Running),
        lost: count(NodeState::Lost),
        unhealthy: count(NodeState::Unhealthy),
        rebooted: count(NodeState::Rebooted),
        decommissioning: count(NodeState::Decommissioning),
        shut_down: count(NodeState::Shutdown),
    })
}

/// A queue, with so many levels below it.
fn queue(mut rm: &Link, user: &str, name: &str, levels: usize) -> Result<Option<pb::QueueInfo>, Trouble> {
    let Some(info) = rm.queue_info(user, name)? else { return Ok(None) };
    let mut message = info.write();
    // A policy with one queue answers with that one to any name.
    for child in info.children.iter().filter(|child| levels > 0 && child.len() > info.name.len()) {
        message.children.extend(queue(rm, user, child, levels - 1)?);
    }
    Ok(Some(message))
}

/// The reasons that were given for the latest kills, which our ResourceManager does not take.
#[derive(Default)]
pub(super) struct KillNotes(Mutex<BTreeMap<ApplicationId, Text>>);

impl KillNotes {
    const KEPT: usize = 1000;
    const CHARACTERS: usize = 64 << 10;

    fn keep(&self, id: ApplicationId, note: String) {
        let mut notes = self.0.lock();
        notes.entry(id).or_insert_with(|| Text::from(note).tail(Self::CHARACTERS));
        if notes.len() > Self::KEPT {
            notes.pop_first();
        }
    }
}
