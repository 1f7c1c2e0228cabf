//! Converts between what the ResourceManager works with and the [stored](super::stored) types.

use super::{
    Record,
    application::{self, Application},
    attempt::{self, Attempt},
    stored,
};
use crate::records::{
    AccessLists, ApplicationPhase, AttemptId, AttemptState, Booking, Container, CustomAmount, ExitStatus, FinalStatus,
    Launch, LocalResource, LocalResourceKind, MasterRequest, NodeId, Opaque, ReservationDefinition, ReservationId,
    ReservationReport, Resource, ResourceRequest, RetryOn, RetryPolicy, Stage, StageOrder, Submission, Text, Timestamp,
    Visibility,
};

/// Converts both ways between two enums with the same variants.
macro_rules! alike {
    ($($type:ident: $($variant:ident)*;)*) => {$(
        impl From<$type> for stored::$type {
            fn from(value: $type) -> Self {
                match value { $($type::$variant => Self::$variant,)* }
            }
        }

        impl From<stored::$type> for $type {
            fn from(value: stored::$type) -> Self {
                match value { $(stored::$type::$variant => Self::$variant,)* }
            }
        }
    )*};
}

alike! {
    FinalStatus: Undefined Succeeded Failed Killed Ended;
    LocalResourceKind: File Archive;
    Visibility: Public Private Application;
    StageOrder: Any All InOrder NoGap;
}

impl Application {
    pub(super) fn record(&self) -> Record {
        let outcome = self.outcome.as_ref().map(|outcome| {
            let end = match outcome.phase {
                ApplicationPhase::Failed => stored::End::Failed,
                ApplicationPhase::Killed => stored::End::Killed,
                _ => stored::End::Finished,
            };
            stored::Outcome { end, diagnostics: outcome.diagnostics.to_string(), at: outcome.at.as_millis() }
        });
        let application = stored::Application {
            user: self.user.to_string(),
            submitted: self.submitted.as_millis(),
            launched: self.launched.map(Timestamp::as_millis),
            submission: store_submission(&self.submission),
            outcome,
        };
        stored::put(self.id.to_string(), &application)
    }

    /// The record of its present attempt.
    pub(super) fn attempt_record(&self, consumed: [u64; 2]) -> Record {
        let attempt = self.attempt();
        let master = attempt.master.as_ref().map(|container| stored::Container {
            number: container.id.number(),
            host: container.node.host.to_string(),
            port: container.node.port,
            size: store_resource(&container.resource),
        });
        let outcome = attempt.outcome.as_ref().map(|outcome| {
            let end = match outcome.state {
                AttemptState::Failed => stored::End::Failed,
                AttemptState::Killed => stored::End::Killed,
                _ => stored::End::Finished,
            };
            stored::AttemptOutcome {
                outcome: stored::Outcome {
                    end,
                    diagnostics: outcome.diagnostics.to_string(),
                    at: outcome.at.as_millis(),
                },
                final_status: outcome.final_status.map(Into::into),
                master_exit: outcome.master_exit.0,
            }
        });
        let (started, tracking_url) = (attempt.started.as_millis(), attempt.address.tracking_url.to_string());
        let stored = stored::Attempt { started, master, tracking_url, consumed, outcome };
        stored::put(attempt.id.to_string(), &stored)
    }
}

pub(super) fn load_outcome(outcome: stored::Outcome) -> application::Outcome {
    let phase = match outcome.end {
        stored::End::Finished => ApplicationPhase::Finished,
        stored::End::Failed => ApplicationPhase::Failed,
        stored::End::Killed => ApplicationPhase::Killed,
    };
    application::Outcome { phase, diagnostics: outcome.diagnostics.into(), at: Timestamp::from_millis(outcome.at) }
}

pub(super) fn load_attempt(id: AttemptId, stored: stored::Attempt) -> Option<Attempt> {
    let mut attempt = Attempt::new(id, Timestamp::from_millis(stored.started));
    attempt.address.tracking_url = stored.tracking_url.into();
    if let Some(stored::Container { number, host, port, size }) = stored.master {
        let container = Container::new(id.container(number), NodeId::new(host, port), load_resource(size)?);
        attempt.master = Some(Box::new(Container { request_id: Container::MASTER_REQUEST_ID, ..container }));
    }
    attempt.outcome = stored
        .outcome
        .map(|stored::AttemptOutcome { outcome, final_status, master_exit }| {
            attempt.progress = 1.0;
            attempt::Outcome {
                state: match outcome.end {
                    stored::End::Finished => AttemptState::Finished,
                    stored::End::Failed => AttemptState::Failed,
                    stored::End::Killed => AttemptState::Killed,
                },
                diagnostics: outcome.diagnostics.into(),
                final_status: final_status.map(Into::into),
                master_exit: ExitStatus(master_exit),
                // If it still runs, its node is told to stop it on registering.
                stops_master: false,
                at: Timestamp::from_millis(outcome.at),
            }
        })
        .map(Box::new);
    Some(attempt)
}

pub(super) fn reservation_record(queue: &str, report: &ReservationReport) -> Record {
    let ReservationDefinition { name, arrival, deadline, stages, order } = &report.definition;
    let stage = |it: &Stage| (store_resource(&it.resource), it.containers, it.gang, it.duration);
    let booking = |it: &Booking| (it.from.as_millis(), it.until.as_millis(), store_resource(&it.resource));
    let reservation = stored::Reservation {
        queue: queue.to_owned(),
        user: report.user.to_string(),
        accepted: report.accepted.as_millis(),
        name: name.to_string(),
        arrival: arrival.as_millis(),
        deadline: deadline.as_millis(),
        order: (*order).into(),
        stages: stages.iter().map(stage).collect(),
        bookings: report.bookings.iter().map(booking).collect(),
    };
    stored::put(report.id.to_string(), &reservation)
}

/// The reservation's queue, and the rest.
pub(super) fn load_reservation(id: ReservationId, stored: stored::Reservation) -> Option<(Text, ReservationReport)> {
    let time = Timestamp::from_millis;
    let stage =
        |(size, containers, gang, duration)| Some(Stage::new(load_resource(size)?, containers, duration).gang(gang));
    let booking =
        |(from, until, size)| Some(Booking { from: time(from), until: time(until), resource: load_resource(size)? });
    let definition = ReservationDefinition {
        name: stored.name.into(),
        arrival: time(stored.arrival),
        deadline: time(stored.deadline),
        stages: stored.stages.into_iter().map(stage).collect::<Option<_>>()?,
        order: stored.order.into(),
    };
    let bookings = stored.bookings.into_iter().map(booking).collect::<Option<_>>()?;
    Some((
        stored.queue.into(),
        ReservationReport { id, user: stored.user.into(), accepted: time(stored.accepted), definition, bookings },
    ))
}

fn store_resource(resource: &Resource) -> stored::Resource {
    let store = |c: &CustomAmount| (c.name.to_string(), c.amount, c.unit.map(|unit| unit.symbol().to_owned()));
    let custom = resource.custom().iter().map(store).collect();
    stored::Resource { memory_mb: resource.memory_mb, vcores: resource.vcores, custom }
}

fn load_resource(resource: stored::Resource) -> Option<Resource> {
    let load = |(name, amount, unit): (String, i64, Option<String>)| {
        Some(CustomAmount { name: name.into(), amount, unit: unit.map(|symbol| symbol.parse()).transpose().ok()? })
    };
    let custom = resource.custom.into_iter().map(load).collect::<Option<_>>()?;
    Some(Resource::with_customs(resource.memory_mb, resource.vcores, custom))
}

fn store_submission(submission: &Submission) -> stored::Submission {
    let store_ask = |ask: &ResourceRequest| stored::MasterAsk {
        size: store_resource(&ask.resource),
        place: ask.place.to_string(),
        relax_locality: ask.relax_locality,
        node_label: ask.node_label.as_ref().map(Text::to_string),
    };
    stored::Submission {
        name: submission.name.to_string(),
        queue: submission.queue.to_string(),
        priority: submission.priority.unwrap_or(0),
        application_type: submission.application_type.to_string(),
        tags: submission.tags.iter().map(Text::to_string).collect(),
        master: match &submission.master {
            MasterRequest::Sized(size) => stored::Master::Sized(store_resource(size)),
            MasterRequest::Placed(asks) => stored::Master::Placed(asks.iter().map(store_ask).collect()),
            MasterRequest::Unmanaged => stored::Master::Unmanaged,
        },
        launch: store_launch(&submission.launch),
        max_attempts: submission.max_attempts,
        keep_containers: submission.keep_containers,
        failure_validity_interval: submission.failure_validity_interval,
        lifetime: submission.lifetime,
        node_label: submission.node_label.as_ref().map(Text::to_string),
    }
}

pub(super) fn load_submission(submission: stored::Submission) -> Option<Submission> {
    let load_ask = |ask: stored::MasterAsk| {
        let placed = ResourceRequest::new(load_resource(ask.size)?, 1).at(ask.place.as_str());
        Some(ResourceRequest {
            node_label: ask.node_label.map(Text::from),
            ..placed.relax_locality(ask.relax_locality)
        })
    };
    Some(Submission {
        name: submission.name.into(),
        queue: submission.queue.into(),
        priority: Some(submission.priority),
        application_type: submission.application_type.into(),
        tags: submission.tags.into_iter().map(Text::from).collect(),
        master: match submission.master {
            stored::Master::Sized(size) => MasterRequest::Sized(load_resource(size)?),
            stored::Master::Placed(asks) => {
                MasterRequest::Placed(asks.into_iter().map(load_ask).collect::<Option<_>>()?)
            }
            stored::Master::Unmanaged => MasterRequest::Unmanaged,
        },
        launch: load_launch(submission.launch),
        max_attempts: submission.max_attempts,
        keep_containers: submission.keep_containers,
        failure_validity_interval: submission.failure_validity_interval,
        lifetime: submission.lifetime,
        node_label: submission.node_label.map(Text::from),
        reservation: None,
    })
}

fn store_launch(launch: &Launch) -> stored::Launch {
    let store_file = |file: &LocalResource| stored::LocalResource {
        source: file.source.clone(),
        kind: file.kind.into(),
        visibility: file.visibility.into(),
        size: file.size,
        modified: file.modified.map(Timestamp::as_millis),
    };
    let RetryPolicy { ref on, max_retries, interval, validity_interval } = launch.retry;
    let on = match on {
        RetryOn::Never => stored::RetryOn::Never,
        RetryOn::AnyFailure => stored::RetryOn::AnyFailure,
        RetryOn::Statuses(statuses) => stored::RetryOn::Statuses(statuses.iter().map(|status| status.0).collect()),
    };
    stored::Launch {
        commands: launch.commands.clone(),
        environment: launch.environment.clone().into_iter().collect(),
        local_resources: launch.local_resources.iter().map(|(name, file)| (name.clone(), store_file(file))).collect(),
        tokens: launch.tokens.as_bytes().to_vec(),
        service_data: launch.service_data.iter().map(|(name, data)| (name.clone(), data.as_bytes().to_vec())).collect(),
        view_access: launch.access.view.clone(),
        modify_access: launch.access.modify.clone(),
        retry: stored::Retry { on, max_retries, interval, validity_interval },
    }
}

fn load_launch(launch: stored::Launch) -> Launch {
    let load_file = |file: stored::LocalResource| LocalResource {
        source: file.source,
        kind: file.kind.into(),
        visibility: file.visibility.into(),
        size: file.size,
        modified: file.modified.map(Timestamp::from_millis),
    };
    let stored::Retry { on, max_retries, interval, validity_interval } = launch.retry;
    let on = match on {
        stored::RetryOn::Never => RetryOn::Never,
        stored::RetryOn::AnyFailure => RetryOn::AnyFailure,
        stored::RetryOn::Statuses(statuses) => RetryOn::Statuses(statuses.into_iter().map(ExitStatus).collect()),
    };
    Launch {
        commands: launch.commands,
        environment: launch.environment.into_iter().collect(),
        local_resources: launch.local_resources.into_iter().map(|(name, file)| (name, load_file(file))).collect(),
        tokens: Opaque::from_bytes(&launch.tokens),
        master_token: None,
        service_data: launch.service_data.into_iter().map(|(name, data)| (name, Opaque::from_bytes(&data))).collect(),
        access: AccessLists { view: launch.view_access, modify: launch.modify_access },
        retry: RetryPolicy { on, max_retries, interval, validity_interval },
    }
}
