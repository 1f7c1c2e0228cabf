//! Opportunistic asks. They never reach the scheduler: each allocate call puts what it can into the nodes' queues.

use std::collections::BTreeMap;

use super::{AppRef, NodeRef, ResourceManager, loads::Loads, master::invalid_ask};
use crate::{
    collections::{Map, Members},
    protocol::{AllocateError, AllocateRequest, QueueLoad},
    records::{ExecutionType, NodeState, Place, Resource, ResourceRequest, Text},
    scheduler::{
        Amounts, AppKey, AskKey, Blocked, Locality, Pending,
        hash_order::{bucket, text_hash},
    },
};

/// One attempt's opportunistic asks.
#[derive(Debug, Default)]
pub(super) struct SpareAsks {
    /// The maximum allocation when it registered.
    maximum: Amounts,
    /// As in Hadoop, a rack on this list has no effect.
    blacklist: Members<Text>,
    /// Unlike guaranteed ones, asks of different sizes under one key stand side by side.
    open: BTreeMap<(AskKey, Resource), SpareAsk>,
}

#[derive(Debug)]
struct SpareAsk {
    size: Amounts,
    count: u32,
    /// The hosts and racks to try first, each for so many. Locality is always relaxed.
    places: Map<Text, u32>,
}

impl SpareAsks {
    pub(super) fn new(maximum: Amounts) -> Self {
        Self { maximum, ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    fn set(&mut self, ask: &ResourceRequest, size: Amounts) {
        let (key, count) = ((AskKey::new(ask.priority, ask.request_id), ask.resource.clone()), ask.count);
        match (&ask.place, count) {
            (Place::Any, 0) => _ = self.open.remove(&key),
            (Place::Named(name), 0) => _ = self.open.get_mut(&key).map(|open| open.places.shift_remove(name)),
            (place, _) => {
                // An ask for a host or rack is served even with none for any place.
                let open = self.open.entry(key).or_insert(SpareAsk { size, count, places: Map::default() });
                match place {
                    Place::Any => open.count = count,
                    Place::Named(name) => _ = open.places.insert(name.clone(), count),
                }
            }
        }
    }
}

impl SpareAsk {
    /// Its hosts, then its racks, then any place.
    fn turns(&self) -> Vec<Option<Text>> {
        let mut named: Vec<_> = self.places.keys().collect();
        let racks = named.iter().filter(|name| name.starts_with('/')).count();
        let peers = |name: &Text| if name.starts_with('/') { racks } else { self.places.len() - racks };
        named.sort_by_cached_key(|name| (name.starts_with('/'), bucket(text_hash(name), peers(name))));
        named.into_iter().cloned().map(Some).chain([None]).collect()
    }
}

/// A call's opportunistic asks, with their sizes in the books' form.
pub(super) type Spare = Vec<(ResourceRequest, Amounts)>;

impl ResourceManager {
    /// The nodes' loads, ranked as of now, if the cluster has opportunistic containers.
    #[inline]
    pub(super) fn loads(&mut self) -> Option<&mut Loads> {
        Some(self.loads.as_mut()?.at(&self.config, self.now))
    }

    /// Notes how a running node's queue stands.
    #[cold]
    pub(super) fn note_load(&mut self, node: NodeRef, queue: &QueueLoad) {
        let record = &self.nodes[node];
        let in_books = record.key.filter(|_| record.state == NodeState::Running);
        let in_books = in_books.and_then(|key| Some((key, self.scheduler.books().node(key)?)));
        if let Some(((key, in_books), loads)) = in_books.zip(self.loads.as_mut()) {
            loads.at(&self.config, self.now).note(&record.id, key, in_books, queue);
        }
    }

    pub(super) fn forget_load(&mut self, node: NodeRef) {
        if let Some(loads) = &mut self.loads {
            loads.at(&self.config, self.now).remove(&self.nodes[node].id);
        }
    }

    /// Has a node's next reply say how long its queue may be.
    #[cold]
    pub(super) fn order_queue_limit(&mut self, node: NodeRef) {
        let limit = self.loads.as_mut().map(|loads| loads.at(&self.config, self.now).queue_limit(&self.config));
        self.orders_for(node).queue_limit = limit;
    }

    /// The call without its opportunistic asks, and those.
    pub(super) fn split_asks(&self, request: &AllocateRequest) -> Result<(AllocateRequest, Spare), AllocateError> {
        let (mut rest, mut spare) = (request.clone(), Spare::new());
        rest.asks.retain(|ask| ask.execution_type == ExecutionType::Guaranteed);
        for (index, ask) in
            request.asks.iter().enumerate().filter(|(_, ask)| ask.execution_type != ExecutionType::Guaranteed)
        {
            let size = Amounts::from_resource(&ask.resource, self.books().types());
            spare.push((ask.clone(), size.map_err(|cause| invalid_ask(request, index, cause.into()))?));
        }
        Ok((rest, spare))
    }

    /// Takes in a call's opportunistic asks and its blacklist, and grants what the queues have room for.
    pub(super) fn grant_opportunistic(&mut self, app: AppRef, key: AppKey, request: &AllocateRequest, spare: Spare) {
        let mut asks = std::mem::take(&mut self.extras(app).spare);
        request.unblacklist.iter().for_each(|host| _ = asks.blacklist.remove(host));
        asks.blacklist.extend(request.blacklist.iter().cloned());
        spare.into_iter().for_each(|(ask, size)| asks.set(&ask, size));

        let mut allowance =
            if self.is_epoch_stored { self.config.opportunistic_per_call.unwrap_or(u32::MAX) } else { 0 };
        // Hadoop serves the highest priority number first.
        for ((ask_key, _), ask) in asks.open.iter_mut().rev() {
            let granted = self.round_up(&ask.size, &asks.maximum);
            for place in ask.turns() {
                let level = place
                    .as_ref()
                    .map_or(Locality::Any, |it| if it.starts_with('/') { Locality::Rack } else { Locality::Host });
                while ask.count.min(allowance) > 0
                    && place.as_ref().is_none_or(|name| ask.places[name] > 0)
                    && let Some(loads) = self.loads()
                    && let Some(node) = loads.take(place.as_ref(), &ask.size, |host| !asks.blacklist.contains(host))
                    && self.scheduler.place_opportunistic(key, node, *ask_key, &granted, level).is_ok()
                {
                    (ask.count, allowance) = (ask.count - 1, allowance - 1);
                    place.iter().for_each(|name| ask.places[name] -= 1);
                }
            }
            ask.places.retain(|_, count| *count > 0);
        }
        asks.open.retain(|_, ask| ask.count > 0);
        self.extras(app).spare = asks;
        self.act_on_decisions();
    }

    /// Whatever the scheduler, each type is rounded up to a multiple of its minimum, and cut to the maximum.
    fn round_up(&self, size: &Amounts, maximum: &Amounts) -> Amounts {
        let up = |amount: i64, step: i64| if step == 0 { amount } else { (amount.max(1) + step - 1) / step * step };
        size.zip_with(self.books().minimum_allocation(), up).zip_with(maximum, i64::min)
    }

    pub(super) fn opportunistic_pending<'a>(&'a self, asks: &'a SpareAsks) -> impl Iterator<Item = Pending> {
        let loads = self.loads.iter();
        loads.flat_map(move |loads| {
            asks.open.iter().map(move |((key, _), ask)| Pending {
                key: *key,
                size: self.round_up(&ask.size, &asks.maximum).to_resource(self.books().types()),
                count: ask.count,
                reason: match loads.has_place(&ask.size, |host| !asks.blacklist.contains(host)) {
                    true => Blocked::Turn,
                    false => Blocked::QueuesFull { queues: loads.queues() },
                },
            })
        })
    }
}
