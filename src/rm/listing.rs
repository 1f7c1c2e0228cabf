//! What clients can list: applications, containers, queues, labels and profiles.

use std::collections::BTreeMap;

use super::{AppRef, ResourceManager};
use crate::{
    collections::{Set, arrange},
    records::{
        ApplicationFilter, ApplicationReport, ContainerReport, LabelReport, QueueInfo, Resource, Text, Timestamp,
    },
    scheduler::{Allocation, Queue, QueueKey, QueueRight},
};

impl ResourceManager {
    pub(super) fn list_applications(&self, user: &str, filter: &ApplicationFilter) -> Vec<ApplicationReport> {
        let folded = |texts: &[Text]| Set::from_iter(texts.iter().map(|text| text.to_lowercase()));
        let (types, tags, users) = (folded(&filter.types), folded(&filter.tags), Set::from_iter(&filter.users));
        let (policy, books) = (self.scheduler.policy(), self.books());
        let keys = Set::from_iter(filter.queues.iter().filter_map(|name| policy.find_queue(name, books)));
        let names = Set::from_iter(&filter.queues);
        let is_in_queue = |app: AppRef| {
            let named = &self.apps[app].submission.queue;
            let mut above =
                std::iter::successors(self.in_books(app).map(|it| it.queue()), |key| books.queue(*key)?.parent());
            above.any(|key| keys.contains(&key))
                || names.contains(named)
                || policy.find_queue(named, books).is_some_and(|key| keys.contains(&key))
        };
        let passing = self.apps.iter().filter(|&(app, application)| {
            let submission = &application.submission;
            let finished =
                application.outcome.as_ref().filter(|_| application.is_decided()).map_or(Timestamp::ZERO, |end| end.at);
            (filter.states.is_empty() || filter.states.contains(&application.shown))
                && (types.is_empty() || types.contains(&submission.application_type.to_lowercase()))
                && (users.is_empty() || users.contains(&application.user))
                && (names.is_empty() || is_in_queue(app))
                && (tags.is_empty() || submission.tags.iter().any(|tag| tags.contains(&tag.to_lowercase())))
                && filter.name.as_ref().is_none_or(|name| *name == submission.name)
                && filter.submitted.as_ref().is_none_or(|times| times.contains(&application.submitted))
                && filter.finished.as_ref().is_none_or(|times| times.contains(&finished))
        });
        let mut passing = Vec::from_iter(passing.map(|(app, application)| (application.id, app)));
        arrange(&mut passing, Clone::clone);
        let reports = passing.into_iter().filter_map(|(id, app)| match self.authorize(user, id, |lists| &lists.view) {
            Ok(_) => Some(self.report(user, app)),
            Err(_) => (!filter.only_viewable).then(|| redacted(self.report(user, app))),
        });
        reports.take(filter.limit.unwrap_or(usize::MAX)).collect()
    }

    pub(super) fn container_report(&self, container: &Allocation) -> ContainerReport {
        ContainerReport {
            id: container.id(),
            node: self.nodes[self.nodes_by_key[container.node()]].id.clone(),
            resource: container.size().to_resource(self.books().types()),
            priority: container.priority(),
            execution_type: container.execution_type(),
            created: container.created(),
        }
    }

    /// Every queue, each before those below it.
    pub(super) fn all_queues(&self) -> Vec<(QueueKey, &Queue)> {
        let (mut all, mut waiting) = (Vec::new(), vec![self.books().root()]);
        while let Some((key, queue)) = waiting.pop().and_then(|key| Some((key, self.books().queue(key)?))) {
            waiting.extend(queue.children().iter().rev());
            all.push((key, queue));
        }
        all
    }

    pub(super) fn queue_report(&self, user: &str, key: QueueKey, queue: &Queue) -> QueueInfo {
        let (policy, books, user) = (self.scheduler.policy(), self.books(), self.config.user(user));
        let (share, has) = (policy.share(key, books), |right| policy.has_right(&user, right, queue.path(), books));
        QueueInfo {
            name: queue.path().clone(),
            used: queue.used().to_resource(books.types()),
            pending: queue.pending().to_resource(books.types()),
            children: queue.children().iter().filter_map(|key| Some(books.queue(*key)?.path().clone())).collect(),
            guarantee: share.as_ref().map(|share| share.guarantee.to_resource(books.types())),
            maximum: share.map(|share| share.maximum.to_resource(books.types())),
            may_submit: has(QueueRight::Submit),
            may_administer: has(QueueRight::Administer),
        }
    }

    pub(super) fn list_labels(&self) -> Vec<LabelReport> {
        let report = |(name, &is_exclusive): (&Text, &bool)| {
            (name.clone(), LabelReport { name: name.clone(), is_exclusive, hosts: Vec::new() })
        };
        let mut labels = BTreeMap::from_iter(self.config.node_labels.iter().map(report));
        for (host, partition) in BTreeMap::from_iter(&self.host_partitions) {
            if let Some(label) = labels.get_mut(self.books().partition(*partition).label()) {
                label.hosts.push(host.clone());
            }
        }
        labels.into_values().collect()
    }

    pub(super) fn list_profiles(&self) -> Option<BTreeMap<Text, Resource>> {
        let mut profiles = Some(&self.config.resource_profiles).filter(|own| !own.is_empty())?.clone();
        profiles.insert("minimum".into(), self.config.minimum_allocation.clone());
        profiles.insert("maximum".into(), self.config.maximum_allocation.clone());
        Some(profiles)
    }
}

/// What someone who may not view an application is still told of it.
fn redacted(report: ApplicationReport) -> ApplicationReport {
    ApplicationReport {
        diagnostics: Text::EMPTY,
        progress: 0.0,
        attempt: None,
        containers: 0,
        used: Resource::ZERO,
        memory_seconds: 0,
        vcore_seconds: 0,
        master_token: None,
        ..report
    }
}
