//! Updates and scheduling requests in a script, and the answers to them.

use serde_json::json;

use super::{
    Observation, StepError,
    names::Names,
    step::{Change, ChangeKind, Command, Schedule},
};
use crate::{
    protocol::{Answers, NodeOrders},
    records::{
        Constraint, RejectionReason, SchedulingRequest, SignalCommand, Update, UpdateError, UpdateKind, UpdateRequest,
    },
};

pub(super) fn constraint(text: &str) -> Result<Constraint, StepError> {
    text.parse().map_err(|error| StepError::Malformed(format!("in a constraint, {error}")))
}

impl Names {
    pub(super) fn scheduling_request(&self, step: Schedule) -> Result<SchedulingRequest, StepError> {
        let mut request = SchedulingRequest::new(self.resource(&step.resource)?, step.count);
        (request.priority, request.request_id) = (step.priority.unwrap_or(1), step.id);
        request.tags = step.tags.into_iter().collect();
        request.constraint = step.constraint.as_deref().map(constraint).transpose()?;
        Ok(request)
    }

    pub(super) fn update_request(&self, step: &Change) -> Result<UpdateRequest, StepError> {
        let (container, size) = (self.container(&step.container)?, self.resource(&step.resource)?);
        let update = match step.kind {
            ChangeKind::Grow => Update::Grow(size),
            ChangeKind::Shrink => Update::Shrink(size),
            ChangeKind::Promote => Update::Promote,
            ChangeKind::Demote => Update::Demote,
        };
        Ok(UpdateRequest { container: container.id, version: step.version.unwrap_or(container.version), update })
    }

    pub(super) fn observe_answers(&mut self, answers: &Answers, seen: &mut Observation) {
        let mut updated = Vec::new();
        for change in &answers.updated {
            let mut fields = self.describe(&change.container);
            fields["kind"] = json!(match change.kind {
                UpdateKind::Grow => "grow",
                UpdateKind::Shrink => "shrink",
                UpdateKind::Promote => "promote",
                UpdateKind::Demote => "demote",
            });
            updated.push(fields);
        }
        updated.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
        seen.list("updated", updated);
        let errors = answers.update_errors.iter();
        seen.pairs(
            "update_errors",
            errors.map(|(request, error)| (self.name(request.container), hadoops_reason(error))),
        );
        let rejected = answers.rejected.iter().map(|it| {
            let reason = match it.reason {
                RejectionReason::CouldNotPlace => "COULD_NOT_PLACE_ON_NODE",
                RejectionReason::CouldNotSchedule => "COULD_NOT_SCHEDULE_ON_NODE",
            };
            json!([it.request.request_id, it.request.count, reason])
        });
        seen.list("rejected", rejected);
    }

    pub(super) fn observe_orders(&self, orders: &NodeOrders, seen: &mut Observation) {
        seen.pairs("update", orders.update.iter().map(|container| (self.name(container.id), container.version)));
        seen.list("signal", orders.signal.iter().map(|(id, command)| json!([self.name(*id), Command::from(*command)])));
        orders.queue_limit.into_iter().for_each(|limit| seen.put("queue_limit", limit));
    }
}

impl From<Command> for SignalCommand {
    fn from(command: Command) -> Self {
        match command {
            Command::OutputThreadDump => Self::ThreadDump,
            Command::GracefulShutdown => Self::GracefulShutdown,
            Command::ForcefulShutdown => Self::ForcefulShutdown,
        }
    }
}

impl From<SignalCommand> for Command {
    fn from(command: SignalCommand) -> Self {
        match command {
            SignalCommand::ThreadDump => Self::OutputThreadDump,
            SignalCommand::GracefulShutdown => Self::GracefulShutdown,
            SignalCommand::ForcefulShutdown => Self::ForcefulShutdown,
        }
    }
}

fn hadoops_reason(error: &UpdateError) -> &'static str {
    match error {
        UpdateError::UnknownContainer => "INVALID_CONTAINER_ID",
        UpdateError::WrongVersion { .. } => "INCORRECT_CONTAINER_VERSION_ERROR",
        UpdateError::Outstanding => "UPDATE_OUTSTANDING_ERROR",
        UpdateError::OutOfRange | UpdateError::Opportunistic | UpdateError::Other(_) => {
            "RESOURCE_OUTSIDE_ALLOWED_RANGE"
        }
    }
}
