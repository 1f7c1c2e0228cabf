//! Turns tasks into the host, rack and `*` requests that YARN needs for them.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
};

use super::Ask;
use crate::{
    collections::Map,
    records::{ExecutionType, Place, Resource, ResourceRequest, Text},
};

/// The rack of a host that cannot be looked up, as in Hadoop.
pub(super) const DEFAULT_RACK: Text = Text::from_static("/default-rack");

/// How many of the tasks under one priority and request id want each host and rack.
#[derive(Debug, Default)]
pub(crate) struct Totals {
    all: u32,
    places: BTreeMap<Text, u32>,
}

impl Totals {
    /// Counts `tasks` more, each of which prefers all of `places`. A host is served only while its rack is wanted too.
    pub(crate) fn add<'a>(&mut self, tasks: u32, places: impl IntoIterator<Item = &'a Text>) {
        self.all = self.all.saturating_add(tasks);
        for place in places {
            let total = self.places.entry(place.clone()).or_default();
            *total = total.saturating_add(tasks);
        }
    }

    /// Takes back one task that was added with `places`.
    pub(crate) fn remove<'a>(&mut self, places: impl IntoIterator<Item = &'a Text>) {
        self.all = self.all.saturating_sub(1);
        for place in places {
            match self.places.get_mut(place) {
                Some(total) if *total > 1 => *total -= 1,
                _ => drop(self.places.remove(place)),
            }
        }
    }

    /// The request for `*`, which has the true total, and then one for each host and rack, by name.
    pub(crate) fn requests(&self, size: &Resource, priority: i32, id: i64) -> impl Iterator<Item = ResourceRequest> {
        let named = self.places.iter().map(|(name, total)| (Place::Named(name.clone()), *total));
        iter::once((Place::Any, self.all)).chain(named).map(move |(place, total)| {
            ResourceRequest::new(size.clone(), total).priority(priority).request_id(id).at(place)
        })
    }
}

/// The hosts that `ask` names.
pub(super) fn hosts(ask: &Ask) -> impl Iterator<Item = &Text> {
    names(ask).filter(|name| !name.starts_with('/'))
}

fn names(ask: &Ask) -> impl Iterator<Item = &Text> {
    ask.places.iter().filter_map(|place| match place {
        Place::Named(name) => Some(name),
        Place::Any => None,
    })
}

/// Appends the requests that make `total` the number of containers wanted for `ask`.
///
/// A strict ask still names the places around its own, but forbids falling back to them.
pub(super) fn package(ask: &Ask, id: i64, total: u32, racks: &Map<Text, Text>, requests: &mut Vec<ResourceRequest>) {
    let (mut totals, default_rack) = (Totals::default(), DEFAULT_RACK);
    let execution_type = if ask.is_opportunistic { ExecutionType::Opportunistic } else { ExecutionType::Guaranteed };
    let typed = |mut request: ResourceRequest| {
        request.execution_type = execution_type;
        request
    };
    if total == 0 {
        // A `*` total of 0 deletes the other places too. It has no size, since the real one may be over the maximum,
        // unless it is opportunistic: those are told apart by size.
        let size = if ask.is_opportunistic { ask.size.clone() } else { Resource::ZERO };
        return requests.extend(totals.requests(&size, ask.priority, id).map(typed));
    }
    let implied = hosts(ask).map(|host| racks.get(host).unwrap_or(&default_rack));
    totals.add(total, names(ask).chain(implied).collect::<BTreeSet<_>>());
    requests.extend(totals.requests(&ask.size, ask.priority, id).map(|request| {
        let relax = !ask.strict || ask.places.contains(&request.place);
        typed(request.relax_locality(relax))
    }));
}
