use std::time::Duration;

use super::{ShellJob, lowered};
use crate::{
    protocol::{ApplicationError, CallError, ClientProtocol, NewApplicationError, SubmitError, Undelivered},
    records::{ApplicationId, ApplicationReport, ApplicationState, FinalStatus, Text, Timestamp, secs},
};

/// The distributed shell's client: submits a job, watches it, and kills it when its time is up.
///
/// It does no I/O and never waits. Its host must run a [`ShellMaster`](super::ShellMaster) for each attempt of the
/// [application](Self::application), and [`poll`](Self::poll) until there is an outcome.
#[derive(Clone, Debug)]
pub struct ShellClient {
    user: Text,
    application: ApplicationId,
    deadline: Option<Timestamp>,
    killing: bool,
    timed_out: bool,
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ShellOutcome {
    /// The application's last report.
    pub report: ApplicationReport,
    /// Whether the client killed it because its time was up.
    pub timed_out: bool,
}

impl ShellOutcome {
    /// Whether the application finished, and its ApplicationMaster said that it succeeded.
    pub fn is_success(&self) -> bool {
        self.report.state == ApplicationState::Finished && self.report.final_status == FinalStatus::Succeeded
    }

    /// The status that Hadoop's client exits with: 0 for success, or else 2.
    pub fn exit_status(&self) -> u8 {
        if self.is_success() { 0 } else { 2 }
    }
}

/// Why a job could not be submitted or watched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ShellError {
    /// The cluster has no queue of this name.
    #[error("the cluster has no queue {0:?}; the shell needs one that exists already")]
    UnknownQueue(Text),
    /// A size names a resource type that the cluster does not count.
    #[error("the cluster has no resource type {0:?}")]
    UnknownResource(Text),
    /// The ResourceManager issued no application id.
    #[error(transparent)]
    NewApplication(#[from] NewApplicationError),
    /// It refused the submission.
    #[error("the submission was refused: {0}")]
    Submit(#[from] SubmitError),
    /// It no longer knows the application.
    #[error(transparent)]
    Application(#[from] ApplicationError),
    /// A call did not get through. After a poll, polling again is safe.
    #[error(transparent)]
    Undelivered(Undelivered),
}

fn failure<E>(refused: impl FnOnce(E) -> ShellError) -> impl FnOnce(CallError<E>) -> ShellError {
    |error| match error {
        CallError::Refused(refusal) => refused(refusal),
        CallError::Undelivered(how) => ShellError::Undelivered(how),
    }
}

impl ShellClient {
    /// How often Hadoop's client polls.
    pub const POLL_INTERVAL: Duration = secs(1);

    /// Checks the job's queue and resource types, lowers its ApplicationMaster's size to the maximum, and submits it
    /// as `user`. The job's timeout runs from `now`.
    pub fn submit(rm: &mut dyn ClientProtocol, user: &str, job: &ShellJob, now: Timestamp) -> Result<Self, ShellError> {
        let queue = &job.settings.queue;
        if rm.queue_info(user, queue).map_err(failure(|never| match never {}))?.is_none() {
            return Err(ShellError::UnknownQueue(queue.clone()));
        }
        let new = rm.new_application(user).map_err(failure(ShellError::NewApplication))?;
        let is_known = |name| new.resource_types.custom().iter().any(|known| known.name == name);
        let mut named = job.master_size().custom().iter().chain(job.container_size().custom());
        if let Some(unknown) = named.find(|custom| !is_known(custom.name.as_str())) {
            return Err(ShellError::UnknownResource(unknown.name.clone()));
        }
        let submission = job.submission().master(lowered(job.master_size(), &new.maximum_allocation));
        rm.submit_application(user, new.id, submission).map_err(failure(ShellError::Submit))?;
        let deadline = job.settings.timeout.map(|timeout| now + timeout);
        Ok(Self { user: user.into(), application: new.id, deadline, killing: false, timed_out: false })
    }

    /// The application's id.
    pub const fn application(&self) -> ApplicationId {
        self.application
    }

    /// Has the application killed, from the next poll on.
    pub const fn kill(&mut self) {
        self.killing = true;
    }

    /// Until when a poll does nothing but look for the outcome.
    pub(crate) fn quiet_until(&self) -> Timestamp {
        if self.killing { Timestamp::ZERO } else { self.deadline.unwrap_or(Timestamp::MAX) }
    }

    /// Returns the outcome if the application has ended. Otherwise it kills the application if its time is up or
    /// [`kill`](Self::kill) has been called. The outcome then follows once the ResourceManager has stored it.
    pub fn poll(&mut self, rm: &mut dyn ClientProtocol, now: Timestamp) -> Result<Option<ShellOutcome>, ShellError> {
        if let Some(outcome) = self.outcome(rm)? {
            return Ok(Some(outcome));
        }
        if !self.killing && self.deadline.is_some_and(|deadline| now > deadline) {
            (self.killing, self.timed_out) = (true, true);
        }
        if !self.killing {
            return Ok(None);
        }
        rm.kill_application(&self.user, self.application).map_err(failure(ShellError::Application))?;
        self.outcome(rm)
    }

    fn outcome(&self, rm: &mut dyn ClientProtocol) -> Result<Option<ShellOutcome>, ShellError> {
        let report = rm.application_report(&self.user, self.application).map_err(failure(ShellError::Application))?;
        let timed_out = self.timed_out && report.state == ApplicationState::Killed;
        Ok(report.state.is_final().then_some(ShellOutcome { report, timed_out }))
    }
}
