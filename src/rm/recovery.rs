//! Starting again from the store.

use std::collections::BTreeMap;

use super::{
    AppRef, RecoverError, ResourceManager, RmConfig, StoredState, TimerKind,
    application::{AppEvent, Outcome},
    attempt::Attempt,
    master::Conversation,
    stored,
    stored_forms::{load_attempt, load_outcome, load_reservation, load_submission},
};
use crate::{
    protocol::AskError,
    records::{
        ApplicationId, ApplicationPhase as Phase, AttemptId, AttemptState, ContainerId, MasterRequest, Place,
        ReservationId, ReservationReport, ResourceRequest, Submission, Text, Timestamp, Trigger, millis,
    },
    scheduler::Amounts,
    token::{KeyKind, MasterKey},
};

/// A store's contents, read and checked before anything is built on them.
#[derive(Default)]
pub(super) struct Recovered {
    pub(super) epoch: u32,
    pub(super) earliest_start: Timestamp,
    keys: Option<stored::MasterKeys>,
    /// Hosts and their labels.
    labels: Vec<(Text, String)>,
    excluded_hosts: Vec<Text>,
    attributes: Vec<(Text, BTreeMap<Text, Text>)>,
    applications: BTreeMap<ApplicationId, RecoveredApplication>,
    /// Each with its queue.
    reservations: Vec<(Text, ReservationReport)>,
    /// Keys whose applications were never written, or have been deleted.
    orphans: Vec<String>,
}

struct RecoveredApplication {
    user: Text,
    submission: Submission,
    submitted: Timestamp,
    launched: Option<Timestamp>,
    outcome: Option<Box<Outcome>>,
    /// Oldest first, each with what the application had consumed by then.
    attempts: Vec<(Attempt, [u64; 2])>,
}

impl Recovered {
    pub(super) fn read(state: &StoredState) -> Result<Self, RecoverError> {
        let (mut recovered, mut attempts, mut reserved) = (Self::default(), BTreeMap::new(), Vec::new());
        for (key, value) in state.iter() {
            let damaged = || RecoverError::Damaged { key: key.to_owned() };
            if key == stored::EPOCH {
                let last: stored::Epoch = stored::decode(key, value)?;
                let has_room = |epoch: &u32| *epoch < 1 << (u64::BITS - ContainerId::SEQUENCE_BITS);
                recovered.epoch = last.number.checked_add(1).filter(has_room).ok_or(RecoverError::EpochsExhausted)?;
                recovered.earliest_start = Timestamp::from_millis(last.started) + millis(1);
            } else if key == stored::KEYS {
                recovered.keys = Some(stored::decode(key, value)?);
            } else if let Some(host) = key.strip_prefix(stored::LABEL_PREFIX) {
                recovered.labels.push((host.into(), stored::decode(key, value)?));
            } else if let Some(host) = key.strip_prefix(stored::ATTRIBUTES_PREFIX) {
                let all: BTreeMap<String, String> = stored::decode(key, value)?;
                recovered
                    .attributes
                    .push((host.into(), all.into_iter().map(|(name, value)| (name.into(), value.into())).collect()));
            } else if let Some(host) = key.strip_prefix(stored::EXCLUDED_PREFIX) {
                stored::decode::<()>(key, value)?;
                recovered.excluded_hosts.push(host.into());
            } else if let Some(application) = key.strip_prefix(stored::RESERVED_PREFIX) {
                let ids =
                    application.parse::<ApplicationId>().ok().zip(stored::decode::<String>(key, value)?.parse().ok());
                reserved.push(ids.ok_or_else(damaged)?);
            } else if let Ok(id) = key.parse::<ReservationId>() {
                recovered.reservations.push(load_reservation(id, stored::decode(key, value)?).ok_or_else(damaged)?);
            } else if let Ok(id) = key.parse::<AttemptId>() {
                let attempt: stored::Attempt = stored::decode(key, value)?;
                let consumed = attempt.consumed;
                attempts.insert(id, (load_attempt(id, attempt).ok_or_else(damaged)?, consumed));
            } else {
                let stored: stored::Application = stored::decode(key, value)?;
                let application = RecoveredApplication {
                    user: stored.user.into(),
                    submission: load_submission(stored.submission).ok_or_else(damaged)?,
                    submitted: Timestamp::from_millis(stored.submitted),
                    launched: stored.launched.map(Timestamp::from_millis),
                    outcome: stored.outcome.map(load_outcome).map(Box::new),
                    attempts: Vec::new(),
                };
                recovered.applications.insert(key.parse().map_err(|_| damaged())?, application);
            }
        }
        for (id, reservation) in reserved {
            match recovered.applications.get_mut(&id) {
                Some(application) => application.submission.reservation = Some(reservation),
                None => recovered.orphans.push(super::plans::reservation_key(id)),
            }
        }
        for (id, attempt) in attempts {
            // An attempt outlasts its application only where its removal failed, and then means nothing.
            if let Some(application) = recovered.applications.get_mut(&id.application()) {
                application.attempts.push(attempt);
            }
        }
        Ok(recovered)
    }

    /// Refuses settings that lack a resource type or label that an unfinished application needs. Starting with them
    /// would fail it for good.
    pub(super) fn check(&self, config: &RmConfig) -> Result<(), RecoverError> {
        for (id, application) in self.applications.iter().filter(|(_, application)| application.outcome.is_none()) {
            let Submission { master, node_label, .. } = &application.submission;
            let asks = match master {
                MasterRequest::Sized(size) => &[ResourceRequest::new(size.clone(), 1)][..],
                MasterRequest::Placed(asks) => asks,
                MasterRequest::Unmanaged => continue,
            };
            for ask in asks.iter().filter(|ask| ask.place == Place::Any) {
                let unfit = |cause| RecoverError::Application { id: *id, cause };
                Amounts::from_resource(&ask.resource, &config.resource_types).map_err(|cause| unfit(cause.into()))?;
                let label = ask.node_label.as_ref().or(node_label.as_ref()).map_or("", |label| label.trim());
                if !label.is_empty() && !config.node_labels.contains_key(label) {
                    return Err(unfit(AskError::UnknownLabel(label.into())));
                }
            }
        }
        Ok(())
    }
}

impl ResourceManager {
    pub(super) fn restore(&mut self, recovered: Recovered) {
        match recovered.keys {
            Some(keys) => {
                self.keys.master.current = MasterKey::from_bytes(keys.current);
                self.keys.master.next = keys.next.map(MasterKey::from_bytes);
                self.hand_out_next_key(KeyKind::Master);
            }
            None => self.save_master_keys(),
        }
        // A label that the settings no longer have stays stored, and applies again if it comes back.
        let books = self.scheduler.books();
        let known =
            recovered.labels.into_iter().filter_map(|(host, label)| Some((host, books.find_partition(&label)?)));
        self.host_partitions = known.collect();
        self.excluded_hosts.extend(recovered.excluded_hosts);
        self.host_attributes.extend(recovered.attributes);
        if self.config.work_preserving && !recovered.applications.is_empty() && !self.config.scheduling_wait.is_zero() {
            self.grants_from = self.now + self.config.scheduling_wait;
            self.deadlines.insert((self.grants_from, TimerKind::SchedulingWait), self.now);
        }
        recovered.orphans.into_iter().for_each(|key| self.persist(|_| super::Record::Delete { key }, None));
        // With reservations switched off, they stay stored.
        if self.config.reservations && !recovered.reservations.is_empty() {
            self.plans.settled_from = self.now + self.config.scheduling_wait;
            recovered.reservations.into_iter().for_each(|(queue, report)| self.recover_reservation(&queue, report));
        }
        self.find_plans();
        for (id, stored) in recovered.applications {
            let app = self.create_application(id, stored.user, stored.submission, stored.submitted);
            let application = &mut self.apps[app];
            (application.launched, application.outcome) = (stored.launched, stored.outcome);
            for (attempt, consumed) in stored.attempts {
                application.consumed = consumed;
                if let Some(earlier) = application.attempt.replace(attempt) {
                    application.earlier_attempts.push_back((earlier.report(), earlier.finished(self.now)));
                    application.failures.extend(earlier.outcome.filter(|end| end.counts()).map(|end| end.at));
                }
            }
            self.resume(app);
        }
    }

    fn resume(&mut self, app: AppRef) {
        let application = &self.apps[app];
        let attempt_end = application.attempt.as_ref().map(|attempt| attempt.outcome.as_ref().map(|end| end.state));
        if let Some(phase) = application.outcome.as_ref().map(|outcome| outcome.phase) {
            let implied = match phase {
                Phase::Finished => AttemptState::Finished,
                Phase::Killed => AttemptState::Killed,
                _ => AttemptState::Failed,
            };
            if let Some(end) = attempt_end {
                self.move_attempt(app, Trigger::Recover, end.unwrap_or(implied));
            }
            return self.move_application(app, Trigger::Recover, phase);
        }
        match (self.readmit(app), attempt_end) {
            (Err(reason), end) => {
                if let Some(end) = end {
                    self.move_attempt(app, Trigger::Recover, end.unwrap_or(AttemptState::Failed));
                }
                self.move_application(app, Trigger::Recover, Phase::Submitted);
                self.tell_application(app, AppEvent::Rejected(reason));
            }
            (Ok(()), None) => {
                self.move_application(app, Trigger::Recover, Phase::Submitted);
                self.tell_application(app, AppEvent::Accepted);
            }
            (Ok(()), Some(Some(end))) => {
                self.move_application(app, Trigger::Recover, Phase::Accepted);
                self.schedule_attempt(app, false);
                self.move_attempt(app, Trigger::Recover, end);
                self.end_attempt(app);
            }
            (Ok(()), Some(None)) => {
                self.move_application(app, Trigger::Recover, Phase::Accepted);
                if self.config.work_preserving {
                    self.apps[app].attempt_mut().conversation = Some(Conversation::default());
                    self.schedule_attempt(app, false);
                }
                let launched = self.master_launched(app);
                self.move_attempt(app, Trigger::Recover, launched);
            }
        }
    }

    /// Hands a stored application to the scheduler. Its size was checked once, and a lower maximum now only caps it.
    fn readmit(&mut self, app: AppRef) -> Result<(), Text> {
        let unlimited = Amounts::from_fn(self.books().types().custom().len() + 2, |_| Amounts::LIMIT);
        let asks = self.master_asks(&self.apps[app].submission, &unlimited);
        self.apps[app].master_asks = asks.map_err(|refusal| refusal.to_string())?;
        self.admit(app, self.apps[app].attempt.is_some())
    }
}
