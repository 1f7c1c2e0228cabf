//! The leaves that a reservable queue has for its reservations.

use super::{Capacity, CapacityQueue, Guarantee, tree::Origin};
use crate::{
    collections::Map,
    records::Text,
    scheduler::{QueueKey, Transaction},
};

impl Capacity {
    pub(super) fn divide(&mut self, key: QueueKey, parts: &[(Text, f32)], txn: &mut Transaction<'_>) {
        if self.queues.get(key).is_none_or(|queue| queue.settings.reservable.is_none()) {
            return;
        }
        self.catch_up(txn.books());
        let mut missing: Map<_, _> = parts.iter().map(|(name, fraction)| (name, fraction * 100.0)).collect();
        for child in self.queues[key].children.clone() {
            let queue = &mut self.queues[child];
            let is_empty = txn.books().queue(child).is_some_and(|queue| queue.applications() == 0);
            match missing.swap_remove(&queue.settings.name) {
                None if is_empty && queue.origin == Origin::Reserved => self.remove_queue(child, txn),
                percent => {
                    let quota = queue.settings.quotas.entry(Text::EMPTY).or_default();
                    quota.guarantee = Some(Guarantee::Percent(percent.unwrap_or(0.0)));
                }
            }
        }
        for (name, percent) in missing {
            // The name is a reservation's id, which no sibling has.
            _ = self.add_queue(key, &CapacityQueue::percent(name, percent), Origin::Reserved, txn);
        }
        self.reassess(txn.books().root(), txn.books().capacity().clone(), txn.books());
        self.stir(txn.books());
    }
}
