//! Asks that say where containers may go by what is there already.

mod text;

use std::{collections::BTreeSet, ops::RangeBounds};

pub use text::{ParseConstraintError, PlacementSpec, TaggedGroup};

use super::{ApplicationId, Resource, Text};

/// The nodes over which a [`Constraint`] counts containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Scope {
    /// The node that is being considered.
    Node,
    /// All nodes in its rack.
    Rack,
}

/// Whose containers a [`Constraint`] counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Namespace {
    /// The asking application's: YARN's `self`.
    #[default]
    Own,
    /// Every other application's: `not-self`.
    Others,
    /// Every application's: `all`.
    All,
    /// One application's: `app-id/ID`.
    Application(ApplicationId),
    /// Those of the applications that were submitted with this tag: `app-tag/TAG`.
    ApplicationTag(Text),
}

/// The containers that carry one allocation tag. A tag's name converts into the asking application's own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Tagged {
    /// Whose.
    pub namespace: Namespace,
    /// The tag.
    pub tag: Text,
}

impl Namespace {
    /// The containers in this namespace that carry `tag`.
    pub fn tag(self, tag: impl Into<Text>) -> Tagged {
        Tagged { namespace: self, tag: tag.into() }
    }
}

impl<T: Into<Text>> From<T> for Tagged {
    fn from(tag: T) -> Self {
        Namespace::Own.tag(tag)
    }
}

/// What must be true of a node at the moment that a container is placed on it. The container itself is not counted,
/// and nothing is moved if the constraint stops holding later.
///
/// It prints and parses in the form of Hadoop's distributed shell.
///
/// ```
/// use worsted::records::{Constraint, Namespace, Scope};
///
/// let spread = Constraint::not_with(Scope::Node, "zk").and(Constraint::count(Scope::Rack, "zk", ..=2));
/// assert_eq!("AND(NOTIN,NODE,zk:CARDINALITY,RACK,zk,0,2)".parse(), Ok(spread));
///
/// let by_the_cache = Constraint::with(Scope::Rack, Namespace::All.tag("cache")).or(Constraint::attribute("disk", "ssd"));
/// assert_eq!(by_the_cache.to_string(), "OR(IN,RACK,all/cache:disk=ssd)");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Constraint {
    /// The number of tagged containers in the scope is within bounds.
    Count {
        /// Where they are counted.
        scope: Scope,
        /// Which are counted.
        of: Tagged,
        /// The fewest that there may be.
        min: u32,
        /// The most that there may be; `None` for any number.
        max: Option<u32>,
    },
    /// The node has, or does not have, an attribute with this value.
    Attribute {
        /// `rm.yarn.io/NAME`, or just `NAME`, for one that an operator has set; `nm.yarn.io/NAME` for the node's own.
        name: Text,
        /// The value.
        value: Text,
        /// Whether the node must have it. If not, a node without the attribute will do.
        is_equal: bool,
    },
    /// The node has this label; the empty one for none. Only on its own does this choose an ask's partition.
    Label(Text),
    /// All of these hold.
    And(Vec<Self>),
    /// At least one of these holds.
    Or(Vec<Self>),
}

/// A constraint has more terms or levels than are evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[error("a constraint has at most {} terms, nested at most {} deep", Constraint::MAX_TERMS, Constraint::MAX_DEPTH)]
pub struct ConstraintTooLarge;

impl Constraint {
    /// The most terms that a constraint may have, each `And` and `Or` included.
    pub const MAX_TERMS: usize = 256;
    /// The most levels that it may have.
    pub const MAX_DEPTH: usize = 16;

    /// Affinity: at least one such container is in the scope.
    pub fn with(scope: Scope, of: impl Into<Tagged>) -> Self {
        Self::count(scope, of, 1..)
    }

    /// Anti-affinity: no such container is in the scope.
    pub fn not_with(scope: Scope, of: impl Into<Tagged>) -> Self {
        Self::count(scope, of, ..=0)
    }

    /// Cardinality: the number of such containers in the scope, before this one, is in `range`.
    pub fn count(scope: Scope, of: impl Into<Tagged>, range: impl RangeBounds<u32>) -> Self {
        use std::ops::Bound::{Excluded, Included, Unbounded};
        let min = match range.start_bound() {
            Included(min) => *min,
            Excluded(below) => below.saturating_add(1),
            Unbounded => 0,
        };
        let (min, max) = match range.end_bound() {
            Included(max) => (min, Some(*max)),
            Excluded(0) => (min.max(1), Some(0)),
            Excluded(above) => (min, Some(above - 1)),
            Unbounded => (min, None),
        };
        Self::Count { scope, of: of.into(), min, max }
    }

    /// The node has the attribute `name`, with this value.
    pub fn attribute(name: impl Into<Text>, value: impl Into<Text>) -> Self {
        Self::Attribute { name: name.into(), value: value.into(), is_equal: true }
    }

    /// The node lacks the attribute `name`, or has it with another value.
    pub fn not_attribute(name: impl Into<Text>, value: impl Into<Text>) -> Self {
        Self::Attribute { name: name.into(), value: value.into(), is_equal: false }
    }

    /// Both hold.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let mut all = if let Self::And(all) = self { all } else { vec![self] };
        all.push(other);
        Self::And(all)
    }

    /// Either holds.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        let mut any = if let Self::Or(any) = self { any } else { vec![self] };
        any.push(other);
        Self::Or(any)
    }

    /// Whether it is within [`MAX_TERMS`](Self::MAX_TERMS) and [`MAX_DEPTH`](Self::MAX_DEPTH).
    pub fn check(&self) -> Result<(), ConstraintTooLarge> {
        self.spend(Self::MAX_DEPTH, Self::MAX_TERMS).map(drop).ok_or(ConstraintTooLarge)
    }

    /// How many of `terms` are left after its own.
    fn spend(&self, levels: usize, terms: usize) -> Option<usize> {
        let (levels, terms) = (levels.checked_sub(1)?, terms.checked_sub(1)?);
        match self {
            Self::And(parts) | Self::Or(parts) => parts.iter().try_fold(terms, |terms, part| part.spend(levels, terms)),
            Self::Count { .. } | Self::Attribute { .. } | Self::Label(_) => Some(terms),
        }
    }
}

/// An ask for guaranteed containers that carry allocation tags, and go only where a [`Constraint`] holds.
///
/// What its count means depends on the cluster's placement handler: a total, or so many more.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct SchedulingRequest {
    /// The size of each container.
    pub resource: Resource,
    /// How many.
    pub count: u32,
    /// Lower numbers are served first.
    pub priority: i32,
    /// The allocation request id, which comes back on the containers.
    pub request_id: i64,
    /// The allocation tags of each container.
    pub tags: BTreeSet<Text>,
    /// What must hold of its node.
    pub constraint: Option<Constraint>,
}

impl SchedulingRequest {
    /// The most allocation tags that a container may have.
    pub const MAX_TAGS: usize = 64;

    /// `count` containers of size `resource`, with no tags and no constraint, at priority 0 and request id 0.
    pub const fn new(resource: Resource, count: u32) -> Self {
        Self { resource, count, priority: 0, request_id: 0, tags: BTreeSet::new(), constraint: None }
    }

    /// Sets the priority.
    #[must_use]
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Sets the allocation request id.
    #[must_use]
    pub fn request_id(self, request_id: i64) -> Self {
        Self { request_id, ..self }
    }

    /// Adds an allocation tag.
    #[must_use]
    pub fn tag(mut self, tag: impl Into<Text>) -> Self {
        self.tags.insert(tag.into());
        self
    }

    /// Sets the constraint.
    #[must_use]
    pub fn constraint(self, constraint: Constraint) -> Self {
        Self { constraint: Some(constraint), ..self }
    }
}

/// Why the ResourceManager has given up on a [`SchedulingRequest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum RejectionReason {
    /// No node with room met the constraint: YARN's `COULD_NOT_PLACE_ON_NODE`.
    #[error("no node with room met its constraint")]
    CouldNotPlace,
    /// The scheduler refused the node that was chosen: YARN's `COULD_NOT_SCHEDULE_ON_NODE`.
    #[error("the scheduler refused the node that was chosen for it")]
    CouldNotSchedule,
}

/// A [`SchedulingRequest`] that the ResourceManager has given up on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct RejectedRequest {
    /// The request, with its size rounded and the count that was not met.
    pub request: SchedulingRequest,
    /// Why.
    pub reason: RejectionReason,
}
