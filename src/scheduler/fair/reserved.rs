//! The leaves that a reservable queue has for its reservations.

use super::{Fair, FairQueue, state::children};
use crate::{
    collections::Map,
    records::Text,
    scheduler::{QueueKey, ReservationRules, Transaction},
};

impl Fair {
    pub(super) fn rules_of(&self, key: QueueKey) -> Option<&ReservationRules> {
        self.config.declared.get(&self.queues.get(key).filter(|queue| !queue.is_leaf)?.path)?.reservable.as_ref()
    }

    pub(super) fn divide_by_weights(&mut self, key: QueueKey, parts: &[(Text, f32)], txn: &mut Transaction<'_>) {
        let Some(plan) = self.rules_of(key).map(|_| &self.queues[key]) else { return };
        let order =
            Some(self.config.default_order).filter(|order| plan.order.allows_child(*order)).unwrap_or(plan.order);
        let mut weights: Map<Text, _> =
            children(txn.books(), key).iter().map(|child| (self.queues[*child].path.clone(), None)).collect();
        weights.extend(parts.iter().map(|(name, fraction)| (format!("{}.{name}", plan.path).into(), Some(*fraction))));
        let max = self.config.declared.get(&plan.path).and_then(|plan| plan.max_child.clone());
        for (path, weight) in weights {
            // A queue that is in use is not removed. Setting one fails only for a plan whose path is at the limit.
            let leaf = FairQueue { max: max.clone(), ..FairQueue::new().order(order).weight(weight.unwrap_or(0.0)) };
            if (weight.is_some() || self.remove_queue(&path, txn).is_err())
                && self.config.declared.get(&path) != Some(&leaf)
            {
                _ = self.set_queue(&path, leaf, txn);
            }
        }
    }
}
