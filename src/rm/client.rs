//! The calls of clients.

use super::{AppRef, ResourceManager, RmAt, application::AppEvent, asks::unknown_label, attempt::AttemptEvent};
use crate::{
    protocol::{ApplicationError, CallResult, ClientProtocol, NewApplication, NewApplicationError, SubmitError},
    records::{
        ApplicationId, ApplicationReport, ApplicationState, AttemptId, AttemptReport, AttemptState, FinalStatus,
        NodeReport, QueueInfo, Resource, Submission, Text,
    },
    scheduler::{self, Partition},
    token::MasterClaims,
};

const TYPE_LENGTH: usize = 20;

impl ClientProtocol for RmAt<'_> {
    fn new_application(&mut self, _: &str) -> CallResult<NewApplication, NewApplicationError> {
        self.serve(|rm| {
            rm.last_application = rm.last_application.checked_add(1).ok_or(NewApplicationError)?;
            Ok(NewApplication {
                id: ApplicationId::new(rm.started, rm.last_application),
                maximum_allocation: rm.maximum_allocation().to_resource(rm.books().types()),
                resource_types: rm.books().types().clone(),
            })
        })
    }

    fn submit_application(
        &mut self,
        user: &str,
        id: ApplicationId,
        submission: Submission,
    ) -> CallResult<(), SubmitError> {
        Ok(self.serve(|rm| rm.submit(user, id, submission))?)
    }

    fn application_report(&mut self, user: &str, id: ApplicationId) -> CallResult<ApplicationReport, ApplicationError> {
        self.serve(|rm| Ok(rm.report(user, rm.find_application(id)?)))
    }

    fn kill_application(&mut self, user: &str, id: ApplicationId) -> CallResult<bool, ApplicationError> {
        self.serve(|rm| {
            let app = rm.find_application(id)?;
            rm.tell_application(app, AppEvent::Kill(format!("Application {id} was killed by user {user}").into()));
            Ok(rm.apps[app].is_decided() || rm.apps[app].submission.is_unmanaged())
        })
    }

    fn fail_application_attempt(&mut self, user: &str, id: AttemptId) -> CallResult<(), ApplicationError> {
        self.serve(|rm| {
            let latest = rm.apps[rm.find_application(id.application())?].attempt.as_ref();
            if !latest.is_some_and(|latest| (1..=latest.id.number()).contains(&id.number())) {
                return Err(ApplicationError::AttemptNotFound(id).into());
            }
            rm.tell_if_present(id, AttemptEvent::Fail(format!("Attempt {id} was failed by user {user}").into()));
            Ok(())
        })
    }

    fn cluster_nodes(&mut self, _: &str) -> CallResult<Vec<NodeReport>> {
        self.serve(|rm| Ok(rm.nodes_by_id.values().map(|node| rm.node_report(&rm.nodes[*node])).collect()))
    }

    fn queue_info(&mut self, _: &str, queue: &str) -> CallResult<Option<QueueInfo>> {
        self.serve(|rm| {
            let books = rm.books();
            Ok(books.find_queue(queue).and_then(|key| books.queue(key)).map(|queue| QueueInfo {
                name: queue.path().clone(),
                used: queue.usage(Partition::DEFAULT).used.to_resource(books.types()),
                pending: queue.usage(Partition::DEFAULT).pending.to_resource(books.types()),
                children: queue.children().iter().filter_map(|key| Some(books.queue(*key)?.path().clone())).collect(),
            }))
        })
    }
}

impl ResourceManager {
    fn find_application(&self, id: ApplicationId) -> Result<AppRef, ApplicationError> {
        self.apps_by_id.get(&id).copied().ok_or(ApplicationError::NotFound(id))
    }

    pub(super) fn in_books(&self, app: AppRef) -> Option<&scheduler::Application> {
        self.books().application(self.apps[app].key?)
    }

    /// The queue that the scheduler has the application in, or else the last one known.
    pub(super) fn queue_of(&self, app: AppRef) -> Text {
        let queue = self.in_books(app).and_then(|application| self.books().queue(application.queue()));
        queue.map_or(&self.apps[app].submission.queue, scheduler::Queue::path).clone()
    }

    fn submit(&mut self, user: &str, id: ApplicationId, mut submission: Submission) -> Result<(), SubmitError> {
        if self.apps_by_id.contains_key(&id) {
            return Ok(());
        }
        if let Some(label) = unknown_label(submission.node_label.as_ref()) {
            return Err(SubmitError::UnknownLabel(label));
        }
        let master_asks = self.master_asks(&submission.master, &self.maximum_allocation())?;
        if let Some((end, _)) = submission.application_type.char_indices().nth(TYPE_LENGTH) {
            submission.application_type = submission.application_type[..end].into();
        }
        let app = self.create_application(id, user.into(), submission, self.now);
        self.apps[app].master_asks = master_asks;
        self.tell_application(app, AppEvent::Start);
        Ok(())
    }

    fn report(&self, user: &str, app: AppRef) -> ApplicationReport {
        let (application, in_books) = (&self.apps[app], self.in_books(app));
        let (submission, attempt) = (&application.submission, application.attempt.as_ref());
        let outcome = application.outcome.as_ref().filter(|_| application.is_decided());
        let stored = attempt.filter(|attempt| attempt.state != AttemptState::FinalSaving);
        let said = stored.and_then(|attempt| attempt.outcome.as_ref()?.final_status);
        let awaits_owner = |state| submission.is_unmanaged() && state == AttemptState::Launched;
        let token_for = attempt.filter(|attempt| awaits_owner(attempt.state) && application.user == user);
        let used = in_books.map(|found| found.usage(Partition::DEFAULT).used.to_resource(self.books().types()));
        ApplicationReport {
            id: application.id,
            name: submission.name.clone(),
            user: application.user.clone(),
            queue: self.queue_of(app),
            priority: submission.priority,
            application_type: submission.application_type.clone(),
            tags: submission.tags.clone(),
            state: application.shown,
            final_status: said.unwrap_or(match application.shown {
                ApplicationState::Finished | ApplicationState::Failed => FinalStatus::Failed,
                ApplicationState::Killed => FinalStatus::Killed,
                _ => FinalStatus::Undefined,
            }),
            diagnostics: outcome.map(|outcome| outcome.diagnostics.clone()).unwrap_or_default(),
            progress: attempt.map_or(0.0, |attempt| attempt.progress),
            submitted: application.submitted,
            launched: application.launched,
            finished: outcome.map(|outcome| outcome.at),
            attempt: attempt.map(|attempt| AttemptReport {
                id: attempt.id,
                state: attempt.shown,
                master_container: attempt.master.as_ref().map(|container| container.id),
                host: attempt.address.host.clone(),
                port: attempt.address.port,
                tracking_url: attempt.address.tracking_url.clone(),
                diagnostics: stored.map(|attempt| attempt.diagnostics()).unwrap_or_default(),
            }),
            containers: in_books.map_or(0, |found| found.containers().len()),
            used: used.unwrap_or(Resource::ZERO),
            memory_seconds: application.consumed[0] / 1000,
            vcore_seconds: application.consumed[1] / 1000,
            master_token: token_for.map(|attempt| MasterClaims { attempt: attempt.id }.sign(self.keys.master.newest())),
        }
    }
}
