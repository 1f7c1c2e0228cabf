//! Serving the client protocol's calls about applications.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{
    call::{Call, Reply, Trouble},
    cluster,
    connection::Shared,
};
use crate::{
    hadoop::{
        RpcError,
        convert::{OWN, Wire, long, read, read_expiry, read_submission, with_types, write_expiry},
        messages::{self as pb, Method},
    },
    protocol::{ApplicationError, CallError, ClientProtocol},
    records::{
        ApplicationFilter, ApplicationId, ApplicationReport, ApplicationState, AttemptId, ContainerId, Text, Timestamp,
    },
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
            variables.insert("APP_SUBMIT_TIME_ENV".into(), now(shared).to_string());
            variables.insert("APPLICATION_WEB_PROXY_BASE".into(), format!("/proxy/{id}"));
            Ok(rm.submit_application(user, id, submission)?)
        }),
        pb::GetReport::NAME => call.serve(|it: pb::GetReport| {
            Ok(pb::Report { report: write_report(rm.application_report(user, read(it.id)?)?, shared) })
        }),
        pb::GetAttempt::NAME => call.serve(|it: pb::GetAttempt| {
            let id: AttemptId = read(it.id)?;
            let attempt = rm.attempts(user, id.application())?.into_iter().find(|attempt| attempt.id == id);
            Ok(pb::Attempt { report: attempt.ok_or(CallError::from(ApplicationError::AttemptNotFound(id)))?.write() })
        }),
        pb::GetApplications::NAME => call.serve(|it: pb::GetApplications| {
            let (is_own, mut filter): (_, ApplicationFilter) = (it.scope == Some(OWN), read(it)?);
            if is_own && !filter.users.is_empty() && filter.users.iter().all(|named| named != user) {
                return Ok(pb::Reports::default());
            } else if is_own {
                filter.users = vec![user.into()];
            }
            Ok(pb::Reports { reports: list(filter, user, shared)? })
        }),
        pb::GetAttempts::NAME => {
            call.serve(|it: pb::GetAttempts| Ok(pb::Attempts { reports: rm.attempts(user, read(it.id)?)?.write() }))
        }
        pb::GetContainers::NAME => call
            .serve(|it: pb::GetContainers| Ok(pb::Containers { reports: rm.containers(user, read(it.id)?)?.write() })),
        pb::GetContainer::NAME => call.serve(|it: pb::GetContainer| {
            let id: ContainerId = read(it.id)?;
            // An inherited container is listed under the present attempt.
            let attempt =
                rm.application_report(user, id.application())?.attempt.map_or(id.attempt(), |attempt| attempt.id);
            let report = rm.containers(user, attempt)?.into_iter().find(|report| report.id == id);
            Ok(pb::OneReport {
                report: report.ok_or(CallError::from(ApplicationError::ContainerNotFound(id)))?.write(),
            })
        }),
        pb::SetExpiry::NAME => call.serve(|it: pb::SetExpiry| {
            let expires =
                read_expiry(it.expiries)?.ok_or_else(|| RpcError::malformed("the request", "it has no lifetime"))?;
            Ok(pb::Expiries {
                expiries: vec![write_expiry(Some(rm.update_application_expiry(user, read(it.id)?, expires)?))],
            })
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
        other => cluster::serve(other, call, user, shared),
    }
}

fn write_report(mut report: ApplicationReport, shared: &Shared) -> pb::ApplicationReport {
    shared.issuer.wrap_master(&mut report.master_token);
    if let Some(note) = shared.kill_notes.0.lock().get(&report.id).filter(|_| report.state == ApplicationState::Killed)
    {
        report.diagnostics = format!("{} {note}", report.diagnostics).into();
    }
    let left =
        |expires: Timestamp| if report.state.is_final() { 0 } else { long(expires.since(now(shared)).as_secs()) };
    let mut message = report.write();
    message.expiries.iter_mut().for_each(|it| it.expiry.seconds_left = Some(report.expires.map_or(-1, left)));
    message
}

pub(super) fn list(
    filter: ApplicationFilter,
    user: &str,
    shared: &Shared,
) -> Result<Vec<pb::ApplicationReport>, Trouble> {
    Ok((&shared.link).applications(user, filter)?.into_iter().map(|report| write_report(report, shared)).collect())
}

fn now(shared: &Shared) -> Timestamp {
    shared.link.with(|cluster| cluster.now()).unwrap_or_default()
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
