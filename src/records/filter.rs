use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{ApplicationState, Text, Timestamp};

/// Which applications to list. One must pass every part, and an empty part lets all pass.
///
/// ```
/// use worsted::records::{ApplicationFilter, Submission};
/// use worsted::{protocol::ClientProtocol, sim::Cluster};
///
/// let mut cluster = Cluster::builder().build()?;
/// for submission in [Submission::new("load").tag("nightly"), Submission::new("query")] {
///     let id = cluster.new_application("alice")?.id;
///     cluster.submit_application("alice", id, submission)?;
/// }
/// let nightly = ApplicationFilter { tags: vec!["nightly".into()], ..Default::default() };
/// assert_eq!(cluster.applications("alice", nightly)?[0].name, "load");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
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
