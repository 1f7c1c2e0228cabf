//! Queues that submissions make.

use std::time::Duration;

use super::{
    Capacity, CapacityConfig, CapacityQueue,
    admission::refusal,
    check::{Form, form_of},
    next_multiple,
    queue_config::Quota,
    tree::{Origin, Queue},
};
use crate::{
    collections::arrange,
    records::Text,
    scheduler::{Books, QueueKey, Rejection, Transaction},
};

/// By how much mapped leaves' fractions may add up to more than their parent's.
const TOLERANCE: f32 = 0.0001;

impl Queue {
    /// Whether this queue, which has `key`, is empty and of a kind that goes if it stays so.
    fn is_idle(&self, key: QueueKey, books: &Books) -> bool {
        let is_empty = || books.queue(key).is_some_and(|own| own.applications() + own.children().len() == 0);
        self.origin == Origin::Weighted && !self.settings.kept_when_idle && is_empty()
    }
}

impl Capacity {
    /// The existing queue below which the leaf `name` would be made, and the queues to make, from the top down.
    pub(super) fn plan_queue(&self, name: &str, books: &Books) -> Result<(QueueKey, Vec<CapacityQueue>), Rejection> {
        let unknown = |why: &str| refusal(format!("there is no queue {name}, {why}"));
        if !name.contains('.') && self.short_names.contains_key(name) {
            return refusal(format!("several queues are called {name}: use the full name"));
        }
        if name.split('.').count() > CapacityConfig::MAX_DEPTH || name.split('.').any(str::is_empty) {
            return unknown("and that is no name for one");
        }
        let split =
            name.rmatch_indices('.').find_map(|(at, _)| Some((self.find(&name[..at], books)?, &name[at + 1..])));
        let Some((key, rest)) = split.filter(|(key, _)| self.queues[*key].settings.auto_create.is_some()) else {
            return unknown("and no queue above it creates queues");
        };
        let (parent, parts) = (&self.queues[key], rest.split('.').count());
        let created = self.lineage(key).take_while(|(_, queue)| queue.origin != Origin::Declared).count();
        let declared = self.lineage(key).nth(created).and_then(|(_, queue)| queue.settings.auto_create.as_ref());
        if declared.is_none_or(|auto| created + parts > auto.max_depth || (auto.is_mapped && parts > 1))
            || self.lineage(key).count() + parts > CapacityConfig::MAX_DEPTH
        {
            return unknown("and it is too deep to be created");
        }
        let (mut planned, mut auto) = (Vec::new(), parent.settings.auto_create.clone());
        let mut siblings = parent.children.len();
        for part in rest.split('.') {
            let Some(how) = auto.filter(|how| siblings < how.max_queues) else {
                return unknown("and its parent has as many queues as it may");
            };
            let queue = how.instance(part, planned.len() + 1 == parts);
            (auto, siblings) = (queue.auto_create.clone(), 0);
            planned.push(queue);
        }
        if self.queues.len() + parts > CapacityConfig::MAX_QUEUES {
            return unknown("and there are as many queues as there may be");
        }
        Ok((key, planned))
    }

    pub(super) fn create_queue(&mut self, name: &str, txn: &mut Transaction<'_>) -> Result<QueueKey, Rejection> {
        let (mut key, planned) = self.plan_queue(name, txn.books())?;
        let parent = &self.queues[key];
        let auto = parent.settings.auto_create.clone().expect("the plan found that this queue creates queues");
        let siblings = parent.children.iter().map(|child| &*self.queues[*child].settings);
        if !auto.is_mapped && !parent.children.is_empty() && form_of(siblings, &parent.settings) != Ok(Form::Weight) {
            return refusal(format!("there is no queue {name}, and it can only be created among queues with weights"));
        }
        let labels = txn.books().partitions().map(|(_, nodes)| nodes.label());
        let is_left = |(at, label)| !auto.is_mapped || self.has_guarantee_left(key, &auto.leaf, at, label);
        let funded: Vec<bool> = labels.enumerate().map(is_left).collect();
        if auto.refuses_when_full && !funded[0] {
            return refusal(format!("there is no queue {name}, and its parent has no guarantee left to give it"));
        }
        let origin = if auto.is_mapped { Origin::Mapped } else { Origin::Weighted };
        for queue in &planned {
            let made = self.add_queue(key, queue, origin, txn);
            let parent = std::mem::replace(&mut key, made.or_else(|_| refusal(format!("name {name} in full")))?);
            for (share, is_funded) in self.queues[key].shares.iter_mut().zip(&funded) {
                share.is_unfunded = !is_funded;
            }
            self.reassess(parent, txn.books().capacity().clone(), txn.books());
        }
        self.arm_sweep(key, txn.books());
        self.stir(txn.books());
        Ok(key)
    }

    /// Has idle queues looked for, since `key` may have become one.
    pub(super) fn arm_sweep(&mut self, key: QueueKey, books: &Books) {
        if self.next_sweep.is_none() && self.queues[key].is_idle(key, books) {
            self.next_sweep = self.config.idle_queue_lifetime.and_then(|lifetime| next_multiple(lifetime, books.now()));
        }
    }

    /// Whether a parent can give one more mapped leaf its template's guarantee in the partition `at`.
    fn has_guarantee_left(&self, key: QueueKey, template: &CapacityQueue, at: usize, label: &Text) -> bool {
        let parent = &self.queues[key];
        let whole = parent.settings.quotas.get(label).and_then(Quota::least);
        let each = template.quotas.get(label).map_or(0.0, |quota| match quota.least().zip(whole) {
            Some((own, whole)) => own.memory_mb as f32 / whole.memory_mb as f32,
            None => quota.fraction(0.0),
        });
        let (own, each) = (parent.shares[at].fraction, each * parent.shares[at].fraction);
        let children = parent.children.iter().map(|child| &self.queues[*child]);
        let funded = children.filter(|child| child.origin == Origin::Mapped && !child.shares[at].is_unfunded);
        own - funded.fold(0.0, |sum, _| sum + each) + TOLERANCE >= each
    }

    /// Removes the weighted queues that were empty at the last look too, and have had no submission for `lifetime`.
    /// Returns whether the next look could find anything new.
    pub(super) fn remove_idle_queues(&mut self, lifetime: Duration, txn: &mut Transaction<'_>) -> bool {
        let mut expired = Vec::new();
        for (key, queue) in &mut self.queues {
            let is_idle = queue.is_idle(key, txn.books());
            // Hadoop counts whole seconds, and starts again with a queue that it finds too young.
            let is_due = is_idle && queue.was_idle;
            queue.was_idle = is_idle && !is_due;
            if is_due && txn.now().since(queue.last_submission).as_secs() > lifetime.as_secs() {
                expired.extend(queue.parent.map(|parent| (parent, key)));
            }
        }
        arrange(&mut expired, Clone::clone);
        for siblings in expired.chunk_by(|a, b| a.0 == b.0) {
            siblings.iter().for_each(|(_, key)| self.remove_queue(*key, txn));
            self.reassess(siblings[0].0, txn.books().capacity().clone(), txn.books());
        }
        self.queues.iter().any(|(key, queue)| queue.is_idle(key, txn.books()))
    }
}
