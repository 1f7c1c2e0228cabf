use std::ops::RangeInclusive;

use super::{ApplicationState, Text, Timestamp};

/// Which applications to list. One must pass every part, and an empty part lets all pass.
///
/// ```
/// # #[cfg(feature = "sim")] {
/// use worsted::records::{ApplicationFilter, Submission};
/// use worsted::{protocol::ClientProtocol, sim::Cluster};
///
/// let mut cluster = Cluster::builder().build()?;
/// for submission in [Submission::new("load").tag("nightly"), Submission::new("query")] {
///     let id = cluster.new_application("alice")?.id;
///     cluster.submit_application("alice", id, submission)?;
/// }
/// let nightly = ApplicationFilter::default().user("alice").tag("nightly");
/// assert_eq!(cluster.applications("alice", nightly)?[0].name, "load");
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct ApplicationFilter {
    /// In one of these states.
    pub states: Vec<ApplicationState>,
    /// Of one of these kinds, in any letter case.
    pub types: Vec<Text>,
    /// Submitted by one of these users.
    pub users: Vec<Text>,
    /// In one of these queues, or still scheduled below one.
    pub queues: Vec<Text>,
    /// With at least one of these tags, in any letter case.
    pub tags: Vec<Text>,
    /// With this name.
    pub name: Option<Text>,
    /// Submitted within these times.
    pub submitted: Option<RangeInclusive<Timestamp>>,
    /// Ended within these times. One that has not ended counts as having done so at time 0, so start at 1 ms to
    /// leave those out.
    pub finished: Option<RangeInclusive<Timestamp>>,
    /// Whether to leave out those that the caller may not view. Otherwise they are listed with few details.
    pub only_viewable: bool,
    /// The most to list.
    pub limit: Option<usize>,
}

impl ApplicationFilter {
    /// Adds a state.
    #[must_use]
    pub fn state(mut self, state: ApplicationState) -> Self {
        self.states.push(state);
        self
    }

    /// Adds a kind of application.
    #[must_use]
    pub fn application_type(mut self, kind: impl Into<Text>) -> Self {
        self.types.push(kind.into());
        self
    }

    /// Adds a user.
    #[must_use]
    pub fn user(mut self, user: impl Into<Text>) -> Self {
        self.users.push(user.into());
        self
    }

    /// Adds a queue.
    #[must_use]
    pub fn queue(mut self, queue: impl Into<Text>) -> Self {
        self.queues.push(queue.into());
        self
    }

    /// Adds a tag.
    #[must_use]
    pub fn tag(mut self, tag: impl Into<Text>) -> Self {
        self.tags.push(tag.into());
        self
    }

    /// Sets the name.
    #[must_use]
    pub fn name(self, name: impl Into<Text>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets the times of submission.
    #[must_use]
    pub fn submitted(self, during: RangeInclusive<Timestamp>) -> Self {
        Self { submitted: Some(during), ..self }
    }

    /// Sets the times of the end.
    #[must_use]
    pub fn finished(self, during: RangeInclusive<Timestamp>) -> Self {
        Self { finished: Some(during), ..self }
    }

    /// Sets whether to leave out those that the caller may not view.
    #[must_use]
    pub fn only_viewable(self, only_viewable: bool) -> Self {
        Self { only_viewable, ..self }
    }

    /// Sets the most to list.
    #[must_use]
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }
}
