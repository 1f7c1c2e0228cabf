use std::collections::BTreeSet;

use crate::{
    protocol::AskError,
    records::{Constraint, Place, Resource, ResourceError, ResourceTypes, SchedulingRequest, Scope, Text},
};

/// The container that one task needs.
///
/// ```
/// use worsted::{am::Ask, records::Resource};
///
/// let anywhere = Ask::new(Resource::new(2048, 1));
/// let by_its_data = anywhere.clone().near("n1").near("n7").priority(5);
/// let pinned = anywhere.only_on("/rack2");
/// assert_ne!(by_its_data, pinned);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Ask {
    pub(super) size: Resource,
    pub(super) priority: i32,
    pub(super) places: BTreeSet<Place>,
    pub(super) strict: bool,
    pub(super) node_label: Option<Text>,
    #[cfg_attr(feature = "serde", serde(default))]
    pub(super) is_opportunistic: bool,
    #[cfg_attr(feature = "serde", serde(default))]
    tags: BTreeSet<Text>,
    #[cfg_attr(feature = "serde", serde(default))]
    constraint: Option<Box<Constraint>>,
}

impl Ask {
    /// A container of at least `size`, anywhere, at priority 0.
    pub const fn new(size: Resource) -> Self {
        Self {
            size,
            priority: 0,
            places: BTreeSet::new(),
            strict: false,
            node_label: None,
            is_opportunistic: false,
            tags: BTreeSet::new(),
            constraint: None,
        }
    }

    /// Sets the priority. Lower numbers are served first.
    #[must_use]
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Adds a host, or a rack (whose name starts with `/`), to the places preferred.
    #[must_use]
    pub fn near(mut self, place: impl Into<Text>) -> Self {
        self.places.insert(place.into().into());
        self
    }

    /// Adds a host or rack as [`near`](Self::near) does, and rules out every place that has not been added.
    ///
    /// This is YARN's `relaxLocality = false`. The FIFO scheduler ignores it, as Hadoop's does.
    #[must_use]
    pub fn only_on(self, place: impl Into<Text>) -> Self {
        Self { strict: true, ..self.near(place) }
    }

    /// Keeps the container to the nodes with this label; `""` means those with none. The default is the submission's
    /// label, or else the queue's. A label that the cluster lacks, or the queue may not use, has the task refused.
    #[must_use]
    pub fn node_label(self, label: impl Into<Text>) -> Self {
        Self { node_label: Some(label.into()), ..self }
    }

    /// Takes a place in a node's queue at once, and not room. The container runs when its node has resources to spare,
    /// and is [preempted](super::Why::Preempted) when a guaranteed one needs them. A cluster without
    /// [opportunistic containers](crate::rm::RmConfig::opportunistic) grants a guaranteed one.
    ///
    /// It goes with [`near`](Self::near), but with nothing else that chooses a node.
    #[must_use]
    pub fn opportunistic(self) -> Self {
        Self { is_opportunistic: true, ..self }
    }

    /// Adds an allocation tag, by which constraints count the container. Like a constraint, it needs a cluster with a
    /// [placement handler](crate::rm::PlacementHandler), and goes with no place or label.
    #[must_use]
    pub fn tag(mut self, tag: impl Into<Text>) -> Self {
        self.tags.insert(tag.into());
        self
    }

    /// Adds to what must hold of the container's node.
    #[must_use]
    pub fn constraint(mut self, constraint: Constraint) -> Self {
        let all = match self.constraint.take() {
            Some(earlier) => earlier.and(constraint),
            None => constraint,
        };
        Self { constraint: Some(Box::new(all)), ..self }
    }

    /// The size asked for.
    pub const fn size(&self) -> &Resource {
        &self.size
    }

    /// Whether it is sent as a scheduling request.
    pub(super) fn has_terms(&self) -> bool {
        !self.tags.is_empty() || self.constraint.is_some()
    }

    pub(super) fn check(&self) -> Result<(), AskError> {
        let is_confined = self.strict || self.node_label.is_some();
        let is_odd = match self.has_terms() {
            true => is_confined || self.is_opportunistic || !self.places.is_empty(),
            false => is_confined && self.is_opportunistic,
        };
        if is_odd {
            return Err(AskError::Combination);
        }
        Ok(self.constraint.iter().try_for_each(|constraint| constraint.check())?)
    }

    pub(super) fn scheduling_request(&self, id: i64, count: u32) -> SchedulingRequest {
        let mut request = SchedulingRequest::new(self.size.clone(), count).priority(self.priority).request_id(id);
        // Hadoop crashes on a second count for a request with no constraint, so it gets one that always holds.
        let always = || self.tags.first().map(|tag| Constraint::count(Scope::Node, tag, ..));
        (request.tags, request.constraint) = (self.tags.clone(), self.constraint.as_deref().cloned().or_else(always));
        // Its processor crashes on a request with no tag, so that gets the empty one, as its own shell's does.
        if request.tags.is_empty() && self.constraint.is_some() {
            request.tags.insert(Text::EMPTY);
        }
        request
    }
}

impl From<Resource> for Ask {
    fn from(size: Resource) -> Self {
        Self::new(size)
    }
}

/// What a registration says of the sizes that can be asked for.
#[derive(Debug)]
pub(super) struct Limits {
    pub(super) maximum: Resource,
    pub(super) types: ResourceTypes,
}

impl Limits {
    /// Refuses a size that would fail a whole allocate call.
    pub(super) fn check(&self, size: &Resource) -> Result<(), AskError> {
        let within = |name: &str, amount: i64, most: i64| match amount {
            ..0 => Err(ResourceError::Negative(name.into()).into()),
            _ if amount > most => Err(AskError::OverMaximum { asked: size.clone(), maximum: self.maximum.clone() }),
            _ => Ok(()),
        };
        within(Resource::MEMORY, size.memory_mb, self.maximum.memory_mb)?;
        within(Resource::VCORES, size.vcores, self.maximum.vcores)?;
        size.custom().iter().filter(|custom| custom.amount != 0).try_for_each(|custom| {
            let known = self.types.custom().iter().find(|known| known.name == custom.name);
            let unit = known.ok_or_else(|| ResourceError::UnknownType(custom.name.clone()))?.unit;
            let amount = custom.in_unit(unit).ok_or_else(|| ResourceError::TooLarge(custom.name.clone()))?;
            let most = self.maximum.custom().iter().find(|most| most.name == custom.name);
            within(&custom.name, amount, most.map_or(0, |most| most.in_unit(unit).unwrap_or(i64::MAX)))
        })
    }
}
