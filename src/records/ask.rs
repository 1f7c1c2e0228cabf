use std::fmt;

use super::{ExecutionType, Resource, Text};

/// Where containers are wanted. It converts from YARN's text: `*`, a host's name or a rack's.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(from = "Text", into = "Text"))]
pub enum Place {
    /// Any node: YARN's `*`.
    #[default]
    Any,
    /// A host or a rack. As in YARN, they share one name space, in which racks start with `/`.
    Named(Text),
}

impl From<Text> for Place {
    fn from(name: Text) -> Self {
        if name == "*" { Self::Any } else { Self::Named(name) }
    }
}

impl From<&str> for Place {
    fn from(name: &str) -> Self {
        Text::from(name).into()
    }
}

impl From<Place> for Text {
    fn from(place: Place) -> Self {
        match place {
            Place::Any => Self::from_static("*"),
            Place::Named(name) => name,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Text::from(self.clone()).fmt(f)
    }
}

/// How many containers an ApplicationMaster still wants at one priority, request id and place.
///
/// The count is a **total**, not an increment: it replaces the earlier one, and the ResourceManager counts it down
/// as it grants. The ask for [`Place::Any`] bounds the others, so a host ask alone is never served.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ResourceRequest {
    /// The size of each container.
    pub resource: Resource,
    /// How many are still wanted.
    pub count: u32,
    /// Lower numbers are served first.
    pub priority: i32,
    /// The allocation request id. It keeps asks of one priority apart, and comes back on their containers.
    pub request_id: i64,
    /// Where.
    pub place: Place,
    /// Whether a container may be placed at this level when narrower asks cannot be met.
    pub relax_locality: bool,
    /// The partition to run in; `None` for the application's own.
    pub node_label: Option<Text>,
    /// Guaranteed or opportunistic. A cluster without opportunistic containers grants guaranteed ones either way.
    pub execution_type: ExecutionType,
}

impl ResourceRequest {
    /// `count` guaranteed containers of size `resource`, anywhere, at priority 0 and request id 0.
    pub fn new(resource: Resource, count: u32) -> Self {
        Self {
            resource,
            count,
            priority: 0,
            request_id: 0,
            place: Place::Any,
            relax_locality: true,
            node_label: None,
            execution_type: ExecutionType::Guaranteed,
        }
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

    /// Sets the place.
    #[must_use]
    pub fn at(self, place: impl Into<Place>) -> Self {
        Self { place: place.into(), ..self }
    }

    /// Sets whether locality may be relaxed to this level.
    #[must_use]
    pub fn relax_locality(self, relax_locality: bool) -> Self {
        Self { relax_locality, ..self }
    }

    /// Sets the partition.
    #[must_use]
    pub fn node_label(self, label: impl Into<Text>) -> Self {
        Self { node_label: Some(label.into()), ..self }
    }

    /// Asks for opportunistic containers.
    #[must_use]
    pub fn opportunistic(self) -> Self {
        Self { execution_type: ExecutionType::Opportunistic, ..self }
    }
}
