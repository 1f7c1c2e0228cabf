//! The tasks that wait for containers, and the totals that the ResourceManager (RM) is believed to hold for them.
//!
//! Tasks with equal asks share a *key*, which has a request id of its own. The RM counts a key's total down as it
//! grants, so a total is sent only when the number of waiting tasks differs from what the RM should have left.
//!
//! The count of a scheduling request is a total under one placement handler, and so many more under the other. The two
//! agree while the RM holds nothing under the key, so a count other than 0 is sent only then.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use super::{Ask, packaging};
use crate::{
    collections::Map,
    protocol::AllocateRequest,
    records::{Container, ExecutionType, Place, RejectedRequest, ResourceRequest, SchedulingRequest, Text},
};

/// A task's place in its key's queue.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket {
    key: i64,
    turn: i64,
}

struct Key<T> {
    ask: Ask,
    waiting: BTreeMap<i64, T>,
    /// The total that the RM holds, counting grants that it has made but not yet delivered.
    held: u32,
    /// Whether host or rack entries may be left at the RM. They outlive a total that grants bring to 0.
    leftovers: bool,
}

pub(super) struct Demand<T> {
    keys: Map<i64, Key<T>>,
    ids: Map<Ask, i64>,
    /// The unused ids below the highest that has been used.
    free: BTreeSet<i64>,
    /// Keys whose totals may need sending.
    changed: BTreeSet<i64>,
    /// Likewise, those of scheduling requests.
    rescheduled: BTreeSet<i64>,
    /// Whether asks go before scheduling requests in the next call.
    is_asks_turn: bool,
    /// The totals in the call that is under way.
    sent: Vec<(i64, u32)>,
    turns: i64,
    racks: Map<Text, Text>,
    /// Hosts that are being looked up, with the keys that wait for each.
    unresolved: Map<Text, BTreeSet<i64>>,
    lookups: Vec<Text>,
}

impl<T> Demand<T> {
    pub(super) fn new() -> Self {
        Self {
            keys: Map::default(),
            ids: Map::default(),
            free: BTreeSet::new(),
            changed: BTreeSet::new(),
            rescheduled: BTreeSet::new(),
            is_asks_turn: true,
            sent: Vec::new(),
            turns: 0,
            racks: Map::default(),
            unresolved: Map::default(),
            lookups: Vec::new(),
        }
    }

    /// Queues `task` behind the others with the same ask.
    pub(super) fn add(&mut self, task: T, ask: Ask) -> Ticket {
        let key = self.ids.get(&ask).copied().unwrap_or_else(|| self.open(ask));
        self.turns += 1;
        let turn = self.turns;
        self.touch(key).expect("every id in `ids` has a key").waiting.insert(turn, task);
        Ticket { key, turn }
    }

    fn open(&mut self, ask: Ask) -> i64 {
        let id = self.free.pop_first().unwrap_or(self.keys.len() as i64);
        for host in packaging::hosts(&ask).filter(|&host| !self.racks.contains_key(host)) {
            let waiters = self.unresolved.entry(host.clone()).or_insert_with(|| {
                self.lookups.push(host.clone());
                BTreeSet::new()
            });
            waiters.insert(id);
        }
        self.ids.insert(ask.clone(), id);
        self.keys.insert(id, Key { ask, waiting: BTreeMap::new(), held: 0, leftovers: false });
        id
    }

    fn touch(&mut self, id: i64) -> Option<&mut Key<T>> {
        let key = self.keys.get_mut(&id)?;
        if key.ask.has_terms() { &mut self.rescheduled } else { &mut self.changed }.insert(id);
        Some(key)
    }

    pub(super) fn remove(&mut self, ticket: Ticket) -> Option<T> {
        self.touch(ticket.key)?.waiting.remove(&ticket.turn)
    }

    /// Moves a task to the front of its queue, and returns its ask and request id.
    pub(super) fn promote(&mut self, ticket: &mut Ticket) -> Option<(&Ask, i64)> {
        let key = self.keys.get_mut(&ticket.key)?;
        let task = key.waiting.remove(&ticket.turn)?;
        self.turns += 1;
        ticket.turn = -self.turns;
        key.waiting.insert(ticket.turn, task);
        Some((&key.ask, ticket.key))
    }

    /// The key that `container` answers. Its size says nothing, since schedulers round sizes.
    fn key_of(&mut self, container: &Container) -> Option<&mut Key<T>> {
        self.touch(container.request_id).filter(|key| key.ask.priority == container.priority)
    }

    /// The task that has waited longest for a container like this one.
    pub(super) fn take_for(&mut self, container: &Container) -> Option<T> {
        self.key_of(container)?.waiting.pop_first().map(|(_, task)| task)
    }

    /// Takes every task that waits under the request id `id`, which the RM has refused.
    pub(super) fn take_all(&mut self, id: i64) -> impl Iterator<Item = T> + use<T> {
        let tasks = self.touch(id).map(|key| {
            // A withdrawal that is refused is not tried again.
            if key.waiting.is_empty() {
                (key.held, key.leftovers) = (0, false);
            }
            mem::take(&mut key.waiting)
        });
        tasks.unwrap_or_default().into_values()
    }

    /// Takes the tasks that a scheduling request was for, the oldest first.
    pub(super) fn take_rejected(&mut self, RejectedRequest { request, .. }: &RejectedRequest) -> Vec<T> {
        let Some(key) = self.touch(request.request_id).filter(|key| key.ask.has_terms()) else { return Vec::new() };
        let count = request.count.min(key.held);
        key.held -= count;
        let lost = key.waiting.len().saturating_sub(key.held as usize).min(count as usize);
        (0..lost).filter_map(|_| Some(key.waiting.pop_first()?.1)).collect()
    }

    /// The hosts that newly need looking up.
    pub(super) fn take_lookups(&mut self) -> Vec<Text> {
        mem::take(&mut self.lookups)
    }

    pub(super) fn resolved(&mut self, host: Text, rack: Text) {
        self.changed.extend(self.unresolved.swap_remove(&host).unwrap_or_default());
        self.racks.insert(host, rack);
    }

    /// Puts the requests into the next call. The call before must have been acknowledged or refused.
    ///
    /// Hadoop's scheduler drops scheduling requests that come beside asks, so the two take turns.
    pub(super) fn fill(&mut self, call: &mut AllocateRequest) {
        if self.is_asks_turn || self.rescheduled.is_empty() {
            call.asks = self.take_requests();
        }
        if call.asks.is_empty() && !self.rescheduled.is_empty() {
            call.scheduling_requests = self.take_scheduling_requests();
            if call.scheduling_requests.is_empty() {
                call.asks = self.take_requests();
            }
        }
        self.is_asks_turn = call.asks.is_empty();
    }

    /// Such a key keeps its id for good, since the processor cannot take a request back.
    fn take_scheduling_requests(&mut self) -> Vec<SchedulingRequest> {
        let mut requests = Vec::new();
        for id in mem::take(&mut self.rescheduled) {
            let key = &self.keys[&id];
            let total = u32::try_from(key.waiting.len()).unwrap_or(u32::MAX);
            if (total == 0) != (key.held == 0) {
                requests.push(key.ask.scheduling_request(id, total));
                self.sent.push((id, total));
            }
        }
        requests
    }

    fn take_requests(&mut self) -> Vec<ResourceRequest> {
        let mut requests = Vec::new();
        for id in mem::take(&mut self.changed) {
            let Some(key) = self.keys.get(&id) else { continue };
            let total = u32::try_from(key.waiting.len()).unwrap_or(u32::MAX);
            let send = match total {
                0 => key.held > 0 || key.leftovers,
                _ => total != key.held && packaging::hosts(&key.ask).all(|host| self.racks.contains_key(host)),
            };
            if send {
                let first = requests.len();
                packaging::package(&key.ask, id, total, &self.racks, &mut requests);
                // YARN takes a label on `*` only. A withdrawal has none, since the label may have gone by then.
                if let Some(any) = requests[first..].iter_mut().find(|any| any.place == Place::Any && any.count > 0) {
                    any.node_label.clone_from(&key.ask.node_label);
                }
                self.sent.push((id, total));
            } else if total == 0 {
                // The RM has nothing left under this id, not even a grant, so it can serve another ask.
                self.ids.swap_remove(&key.ask);
                self.keys.swap_remove(&id);
                self.free.insert(id);
            }
        }
        requests
    }

    /// The call under way was answered, with `grants`. The RM made the guaranteed ones before it read the call's totals,
    /// and the opportunistic ones after.
    pub(super) fn acknowledged(&mut self, grants: &[Container]) {
        self.count_grants(grants, ExecutionType::Guaranteed);
        for (id, total) in mem::take(&mut self.sent) {
            if let Some(key) = self.touch(id) {
                key.held = total;
                key.leftovers = total > 0 && !key.ask.places.is_empty();
            }
        }
        self.count_grants(grants, ExecutionType::Opportunistic);
    }

    fn count_grants(&mut self, grants: &[Container], execution_type: ExecutionType) {
        for container in grants.iter().filter(|container| container.execution_type == execution_type) {
            if let Some(key) = self.key_of(container) {
                key.held = key.held.saturating_sub(1);
            }
        }
    }

    /// The call under way had no effect.
    pub(super) fn refused(&mut self) {
        mem::take(&mut self.sent).into_iter().for_each(|(id, _)| _ = self.touch(id));
    }

    /// The RM has restarted, and holds nothing.
    pub(super) fn forgotten(&mut self) {
        self.sent.clear();
        for (&id, key) in &mut self.keys {
            (key.held, key.leftovers) = (0, false);
            if key.ask.has_terms() { &mut self.rescheduled } else { &mut self.changed }.insert(id);
        }
    }
}
