//! The client protocol's calls about applications.

use super::channel::{Answer, Channel};
use crate::{
    hadoop::{
        convert::{Read, Wire, read, read_expiry, read_types, refusals, write_expiry, write_submission},
        messages as pb,
        wire::login::Caller,
    },
    protocol::{ApplicationError, CallError, CallResult, NewApplication, RmCall, RmReply, SubmitError},
    records::{
        ApplicationFilter, ApplicationId, ApplicationReport, AttemptId, AttemptReport, ContainerReport, MasterRequest,
        Resource, Submission, Text, Timestamp,
    },
};

/// `None` if the call is not one of these.
pub(super) fn send(channel: &mut Channel, call: &RmCall) -> Option<RmReply> {
    Some(match *call {
        RmCall::NewApplication { ref user } => {
            RmReply::NewApplication(by(channel, user).read(&pb::GetNewApplication {}, |new| {
                let types = read_types(new.maximum.amounts.iter().map(|it| (it.name.as_str(), it.unit())))?;
                Ok(NewApplication { id: read(new.id)?, maximum_allocation: read(new.maximum)?, resource_types: types })
            }))
        }
        RmCall::Submit { ref user, id, ref submission } => RmReply::Submit(by(channel, user).submit(id, submission)),
        RmCall::Report { ref user, id } => RmReply::Report(by(channel, user).report(id).map(Box::new)),
        RmCall::Containers { ref user, attempt } => RmReply::Containers(by(channel, user).of_attempt(
            attempt,
            &pb::GetContainers { id: attempt.write() },
            |list| {
                let mut reports: Vec<ContainerReport> = read(list.reports)?;
                reports.sort_by_key(|report| report.id);
                Ok(reports)
            },
        )),
        RmCall::Kill { ref user, id } => {
            RmReply::Kill(
                by(channel, user).about(id, &pb::Kill { id: id.write(), diagnostics: None }, |it| Ok(it.is_done)),
            )
        }
        RmCall::FailAttempt { ref user, id } => {
            RmReply::FailAttempt(by(channel, user).of_attempt(id, &pb::FailAttempt { id: id.write() }, Ok))
        }
        RmCall::Move { ref user, id, ref queue } => {
            RmReply::Move(by(channel, user).about(id, &pb::Move { id: id.write(), queue: queue.to_string() }, Ok))
        }
        RmCall::UpdatePriority { ref user, id, priority } => {
            let request = pb::SetPriority { id: id.write(), priority: pb::Priority { value: priority } };
            RmReply::UpdatePriority(by(channel, user).about(id, &request, |it| Ok(it.priority.value)))
        }
        RmCall::Signal { ref user, container, command } => {
            let request = pb::Signal { id: container.write(), command: command.write() };
            RmReply::Signal(by(channel, user).about(container.application(), &request, Ok))
        }
        RmCall::Applications { ref user, ref filter } => RmReply::Applications(by(channel, user).list(filter)),
        RmCall::Attempts { ref user, id } => {
            RmReply::Attempts(by(channel, user).about(id, &pb::GetAttempts { id: id.write() }, |it| {
                let mut attempts: Vec<AttemptReport> = read(it.reports)?;
                attempts.sort_by_key(|attempt| attempt.id);
                Ok(attempts)
            }))
        }
        RmCall::UpdateExpiry { ref user, id, expires } => {
            let request = pb::SetExpiry { id: id.write(), expiries: vec![write_expiry(Some(expires))] };
            RmReply::UpdateExpiry(
                by(channel, user).about(id, &request, |it| Ok(read_expiry(it.expiries)?.unwrap_or(Timestamp::MAX))),
            )
        }
        _ => return None,
    })
}

pub(super) struct Client<'a> {
    pub(super) channel: &'a mut Channel,
    user: &'a Text,
}

pub(super) const fn by<'a>(channel: &'a mut Channel, user: &'a Text) -> Client<'a> {
    Client { channel, user }
}

impl Client<'_> {
    pub(super) fn caller(&self) -> Caller {
        Caller::Named(self.user.to_string())
    }

    /// A call that has no refusal on a real cluster.
    pub(super) fn read<M: pb::Method, T, E>(&mut self, request: &M, answer: impl Answer<M, T>) -> CallResult<T, E> {
        self.channel.ask(&self.caller(), request, answer, |_| None)
    }

    fn about<M: pb::Method, T>(
        &mut self,
        id: ApplicationId,
        request: &M,
        answer: impl Answer<M, T>,
    ) -> CallResult<T, ApplicationError> {
        self.channel.ask(&self.caller(), request, answer, |thrown| Some(refusals::application(thrown, self.user, id)))
    }

    fn of_attempt<M: pb::Method, T>(
        &mut self,
        id: AttemptId,
        request: &M,
        answer: impl Answer<M, T>,
    ) -> CallResult<T, ApplicationError> {
        self.channel.ask(&self.caller(), request, answer, |thrown| Some(refusals::attempt(thrown, self.user, id)))
    }

    fn submit(&mut self, id: ApplicationId, submission: &Submission) -> CallResult<(), SubmitError> {
        let master = match &submission.master {
            MasterRequest::Sized(size) => size.clone(),
            MasterRequest::Placed(asks) => asks.first().map_or(Resource::ZERO, |ask| ask.resource.clone()),
            MasterRequest::Unmanaged => Resource::ZERO,
        };
        let submission = write_submission(id, submission).map_err(|why| SubmitError::Other(why.to_string().into()))?;
        self.channel
            .ask(&self.caller(), &pb::Submit { submission }, Ok, |thrown| Some(refusals::submit(thrown, &master)))
    }

    fn report(&mut self, id: ApplicationId) -> CallResult<ApplicationReport, ApplicationError> {
        let (attempt, report) = self.about(id, &pb::GetReport { id: id.write() }, |it| read_report(it.report))?;
        self.complete(report, attempt)
    }

    fn list(&mut self, filter: &ApplicationFilter) -> CallResult<Vec<ApplicationReport>> {
        let mut found =
            self.read(&filter.write(), |it| it.reports.into_iter().map(read_report).collect::<Read<Vec<_>>>())?;
        found.sort_by_key(|(_, report)| report.id);
        found.into_iter().map(|(attempt, report)| self.complete(report, attempt)).collect()
    }

    /// Adds the attempt's own report, which takes a call of its own.
    fn complete<E>(
        &mut self,
        mut report: ApplicationReport,
        attempt: Option<AttemptId>,
    ) -> CallResult<ApplicationReport, E> {
        if let Some(id) = attempt {
            match self.of_attempt(id, &pb::GetAttempt { id: id.write() }, |it| read(it.report)) {
                Ok(attempt) => report.attempt = Some(attempt),
                // The application has been forgotten meanwhile.
                Err(CallError::Refused(_)) => {}
                Err(CallError::Undelivered(how)) => return Err(CallError::Undelivered(how)),
            }
        }
        Ok(report)
    }
}

/// A report, and which attempt it is at. A user who may not see the application is told of attempt -1.
fn read_report(report: pb::ApplicationReport) -> Read<(Option<AttemptId>, ApplicationReport)> {
    Ok((read(report.attempt.clone().filter(|attempt| attempt.number > 0))?, read(report)?))
}
