//! Turns an [`Ask`] and a total into the host, rack and `*` requests that YARN needs for it.

use std::collections::BTreeMap;

use super::Ask;
use crate::{
    collections::Map,
    records::{Place, Resource, ResourceRequest, Text},
};

/// The rack of a host that cannot be looked up, as in Hadoop.
pub(super) const DEFAULT_RACK: Text = Text::from_static("/default-rack");

/// The hosts that `ask` names.
pub(super) fn hosts(ask: &Ask) -> impl Iterator<Item = &Text> {
    ask.places.iter().filter_map(|place| match place {
        Place::Named(name) if !name.starts_with('/') => Some(name),
        _ => None,
    })
}

/// Appends the requests that make `total` the number of containers wanted for `ask`.
///
/// A host is served only while its rack and `*` are asked for too. A strict ask still names those wider places, but
/// forbids falling back to them.
pub(super) fn package(ask: &Ask, id: i64, total: u32, racks: &Map<Text, Text>, requests: &mut Vec<ResourceRequest>) {
    let request = |size, place, relax| {
        ResourceRequest::new(size, total).priority(ask.priority).request_id(id).at(place).relax_locality(relax)
    };
    if total == 0 {
        // A `*` total of 0 deletes the other places too. It has no size, since the real one may be over the maximum.
        return requests.push(request(Resource::ZERO, Place::Any, true));
    }
    let implied = hosts(ask).map(|host| Place::Named(racks.get(host).cloned().unwrap_or(DEFAULT_RACK)));
    let mut places: BTreeMap<Place, bool> = implied.chain([Place::Any]).map(|place| (place, !ask.strict)).collect();
    places.extend(ask.places.iter().map(|place| (place.clone(), true)));
    requests.extend(places.into_iter().map(|(place, relax)| request(ask.size.clone(), place, relax)));
}
