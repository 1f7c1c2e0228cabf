use std::time::Duration;

use super::{Launch, ReservationId, Resource, ResourceRequest, Text};

/// How an application's ApplicationMaster (AM) gets to run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum MasterRequest {
    /// In a container of this size, anywhere.
    Sized(Resource),
    /// In a container placed by these asks. Exactly one is for [any place](super::Place::Any), and its size
    /// applies to all. Their counts, priorities and request ids are the ResourceManager's to set.
    Placed(Vec<ResourceRequest>),
    /// Outside the cluster. Its owner finds its token in the application's report. It is never retried.
    Unmanaged,
}

/// All that a ResourceManager needs to run an application: YARN's `ApplicationSubmissionContext`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[doc(alias = "ApplicationSubmissionContext")]
pub struct Submission {
    /// A name for people.
    pub name: Text,
    /// The queue to run in.
    pub queue: Text,
    /// Higher numbers go first, where the scheduler has priorities. `None` for the queue's default, which is usually 0.
    pub priority: Option<i32>,
    /// The kind of application. Only its first 20 characters are kept.
    pub application_type: Text,
    /// Tags to find it by.
    pub tags: Vec<Text>,
    /// The AM's container.
    pub master: MasterRequest,
    /// What runs in it.
    pub launch: Launch,
    /// How many failed attempts end the application; `None` or 0 for the cluster's default. The cluster caps it, by
    /// default at 2: see [`RmConfig::global_max_attempts`](crate::rm::RmConfig::global_max_attempts).
    pub max_attempts: Option<u32>,
    /// Whether running containers outlive a failed attempt, for the next to inherit.
    pub keep_containers: bool,
    /// If given, only failures this recent count towards `max_attempts`.
    pub failure_validity_interval: Option<Duration>,
    /// If given and not zero, the application is killed this long after its submission. Its queue may have a default and
    /// a limit.
    pub lifetime: Option<Duration>,
    /// The partition for asks that name none.
    pub node_label: Option<Text>,
    /// The reservation to run in, which must be of its queue and have begun. A queue that takes none ignores it.
    #[cfg_attr(feature = "serde", serde(default))]
    pub reservation: Option<ReservationId>,
}

impl Submission {
    /// An application in the queue `default`, whose AM needs 1024 MB and one core.
    pub fn new(name: impl Into<Text>) -> Self {
        Self {
            name: name.into(),
            queue: Text::from_static("default"),
            priority: None,
            application_type: Text::from_static("YARN"),
            tags: Vec::new(),
            master: MasterRequest::Sized(Resource::new(1024, 1)),
            launch: Launch::default(),
            max_attempts: None,
            keep_containers: false,
            failure_validity_interval: None,
            lifetime: None,
            node_label: None,
            reservation: None,
        }
    }

    /// Sets the queue.
    #[must_use]
    pub fn queue(self, queue: impl Into<Text>) -> Self {
        Self { queue: queue.into(), ..self }
    }

    /// Sets the priority.
    #[must_use]
    pub fn priority(self, priority: i32) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Adds a tag.
    #[must_use]
    pub fn tag(mut self, tag: impl Into<Text>) -> Self {
        self.tags.push(tag.into());
        self
    }

    /// Sets the kind of application.
    #[must_use]
    pub fn application_type(self, kind: impl Into<Text>) -> Self {
        Self { application_type: kind.into(), ..self }
    }

    /// Sets the partition for asks that name none.
    #[must_use]
    pub fn node_label(self, label: impl Into<Text>) -> Self {
        Self { node_label: Some(label.into()), ..self }
    }

    /// Sets the size of the AM's container.
    #[must_use]
    pub fn master(self, size: Resource) -> Self {
        Self { master: MasterRequest::Sized(size), ..self }
    }

    /// Makes the AM [unmanaged](MasterRequest::Unmanaged).
    #[must_use]
    pub fn unmanaged(self) -> Self {
        Self { master: MasterRequest::Unmanaged, ..self }
    }

    /// Sets what runs in the AM's container.
    #[must_use]
    pub fn launch(self, launch: Launch) -> Self {
        Self { launch, ..self }
    }

    /// Sets how many failed attempts end the application, up to [the cluster's cap](field@Self::max_attempts).
    #[must_use]
    pub fn max_attempts(self, max_attempts: u32) -> Self {
        Self { max_attempts: Some(max_attempts), ..self }
    }

    /// Sets whether running containers outlive a failed attempt.
    #[must_use]
    pub fn keep_containers(self, keep_containers: bool) -> Self {
        Self { keep_containers, ..self }
    }

    /// Counts only failures within `interval` towards the limit.
    #[must_use]
    pub fn failure_validity_interval(self, interval: Duration) -> Self {
        Self { failure_validity_interval: Some(interval), ..self }
    }

    /// Has the application killed `lifetime` after its submission.
    #[must_use]
    pub fn lifetime(self, lifetime: Duration) -> Self {
        Self { lifetime: Some(lifetime), ..self }
    }

    /// Has the application run in a reservation of its queue.
    #[must_use]
    pub fn reservation(self, id: ReservationId) -> Self {
        Self { reservation: Some(id), ..self }
    }

    /// Whether the AM runs outside the cluster.
    pub fn is_unmanaged(&self) -> bool {
        matches!(self.master, MasterRequest::Unmanaged)
    }
}

impl Default for Submission {
    fn default() -> Self {
        Self::new("N/A")
    }
}
