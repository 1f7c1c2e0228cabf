//! The calls of the client protocol.

use super::channel::{Answer, Channel};
use crate::{
    hadoop::{
        convert::{Wire, read, read_types, refusals, write_submission},
        messages as pb,
        wire::login::Caller,
    },
    protocol::{ApplicationError, CallError, CallResult, NewApplication, RmCall, RmReply, SubmitError},
    records::{ApplicationId, ApplicationReport, AttemptId, MasterRequest, Resource, Submission, Text},
};

/// `None` if the call is not of this protocol.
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
                let mut ids: Vec<crate::records::ContainerId> =
                    read(list.reports.into_iter().map(|it| it.id).collect::<Vec<_>>())?;
                ids.sort_unstable();
                let (node, created) = (crate::records::NodeId::new("", 0), crate::records::Timestamp::ZERO);
                let report = |id| crate::records::ContainerReport {
                    id,
                    node: node.clone(),
                    resource: Default::default(),
                    priority: 0,
                    execution_type: Default::default(),
                    created,
                };
                Ok(ids.into_iter().map(report).collect())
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
        RmCall::Nodes { ref user } => {
            RmReply::Nodes(by(channel, user).read(&pb::GetNodes::default(), |it| read(it.reports)))
        }
        RmCall::Queue { ref user, ref queue } => {
            let request = pb::GetQueue { name: queue.to_string(), with_children: true, ..pb::GetQueue::default() };
            RmReply::Queue(by(channel, user).read(&request, |it| read(it.info)).map(Box::new))
        }
        _ => return None,
    })
}

struct Client<'a> {
    channel: &'a mut Channel,
    user: &'a Text,
}

const fn by<'a>(channel: &'a mut Channel, user: &'a Text) -> Client<'a> {
    Client { channel, user }
}

impl Client<'_> {
    fn caller(&self) -> Caller {
        Caller::Named(self.user.to_string())
    }

    /// A call that has no refusal on a real cluster.
    fn read<M: pb::Method, T, E>(&mut self, request: &M, answer: impl Answer<M, T>) -> CallResult<T, E> {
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
        let (attempt, mut report): (Option<AttemptId>, ApplicationReport) =
            self.about(id, &pb::GetReport { id: id.write() }, |pb::Report { report }| {
                // A user who may not see the application is told of attempt -1.
                Ok((read(report.attempt.clone().filter(|attempt| attempt.number > 0))?, read(report)?))
            })?;
        if let Some(attempt) = attempt {
            report.attempt =
                match self.of_attempt(attempt, &pb::GetAttempt { id: attempt.write() }, |it| read(it.report)) {
                    Err(CallError::Refused(_)) => None,
                    outcome => Some(outcome?),
                };
        }
        Ok(report)
    }
}
