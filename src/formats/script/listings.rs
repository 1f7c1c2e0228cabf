//! The steps by which a client lists things, and those about lifetimes.

use serde::Deserialize;
use serde_json::{Map, json};

use super::{
    Observation, StepError,
    stage::{DEFAULT_USER, Stage},
};
use crate::{
    protocol::ClientProtocol,
    records::{ApplicationFilter, ApplicationState, Text, Timestamp},
};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Applications {
    states: Vec<ApplicationState>,
    types: Vec<Text>,
    users: Vec<Text>,
    queues: Vec<Text>,
    tags: Vec<Text>,
    name: Option<Text>,
}

impl Stage {
    pub(super) fn applications(&mut self, step: Applications, seen: &mut Observation) {
        let Applications { states, types, users, queues, tags, name } = step;
        let filter = ApplicationFilter { states, types, users, queues, tags, name, ..Default::default() };
        let reports = seen.reply(self.rm.at(self.now).applications(DEFAULT_USER, filter)).unwrap_or_default();
        seen.names("applications", reports.iter().map(|report| report.name.as_str()));
    }

    pub(super) fn attempts(&mut self, app: &str, seen: &mut Observation) -> Result<(), StepError> {
        let id = self.names.application(app)?;
        let reports = seen.reply(self.rm.at(self.now).attempts(&self.users[&id], id)).unwrap_or_default();
        seen.list("attempts", reports.iter().map(|report| json!([report.id.number(), report.state])));
        Ok(())
    }

    pub(super) fn list_containers(
        &mut self,
        app: &str,
        number: Option<u32>,
        seen: &mut Observation,
    ) -> Result<(), StepError> {
        let id = self.attempt(app, number)?;
        let reports =
            seen.reply(self.rm.at(self.now).containers(&self.users[&id.application()], id)).unwrap_or_default();
        seen.pairs("containers", reports.iter().map(|report| (self.names.name(report.id), &report.node.host)));
        Ok(())
    }

    pub(super) fn labels(&mut self, seen: &mut Observation) {
        let labels = seen.reply(self.rm.at(self.now).node_labels(DEFAULT_USER)).unwrap_or_default();
        seen.put(
            "labels",
            Map::from_iter(labels.into_iter().map(|it| (it.name.to_string(), json!([it.is_exclusive, it.hosts])))),
        );
    }

    /// The queue that the scheduler has the application in.
    pub(super) fn leaf(&mut self, app: &str, seen: &mut Observation) -> Result<(), StepError> {
        let (id, books) = (self.names.application(app)?, self.rm.books());
        let scheduled = books.applications().find(|(_, application)| application.id() == id);
        if let Some(queue) = scheduled.and_then(|(_, application)| books.queue(application.queue())) {
            seen.put("leaf", self.short_name(queue.path()));
        }
        Ok(())
    }

    /// Sets the lifetime, if one is given, and observes it. Both are in seconds from the submission.
    pub(super) fn lifetime(
        &mut self,
        app: &str,
        seconds: Option<i64>,
        seen: &mut Observation,
    ) -> Result<(), StepError> {
        let id = self.names.application(app)?;
        let (mut rm, user) = (self.rm.at(self.now), &self.users[&id]);
        let Some(report) = seen.reply(rm.application_report(user, id)) else { return Ok(()) };
        let after = |seconds: i64| {
            Timestamp::from_millis(report.submitted.as_millis().saturating_add_signed(seconds.saturating_mul(1000)))
        };
        let expires = seconds
            .map_or(report.expires, |seconds| seen.reply(rm.update_application_expiry(user, id, after(seconds))));
        expires.into_iter().for_each(|time| seen.put("lifetime", time.since(report.submitted).as_secs()));
        Ok(())
    }
}
