//! Room that preemption has made for one ask, kept until its node can grant it.

use super::{
    Capacity,
    math::Math,
    offer::Proposal,
    placing::{Action, nearest},
    tree::used,
};
use crate::scheduler::{Allocation, Amounts, AppKey, AskKey, Books, Node, NodeKey, Partition, QueueKey, Transaction};

/// Like a hold it counts against its queues' ceilings, but a node can have several.
#[derive(Clone, Debug)]
pub(super) struct Earmark {
    pub(super) app: AppKey,
    pub(super) key: AskKey,
    pub(super) leaf: QueueKey,
    pub(super) partition: Partition,
    pub(super) size: Amounts,
}

/// What a node will have free once the containers that have ended are gone.
fn coming_room(node: &Node, books: &Books) -> Amounts {
    let ended = node
        .containers()
        .iter()
        .filter_map(|key| books.container(*key))
        .filter(|own| !own.is_live() && own.is_guaranteed());
    ended.map(Allocation::size).fold(node.free().clone(), |room, size| &room + size)
}

impl Capacity {
    /// What a node has free or soon will, and has not earmarked.
    pub(super) fn unclaimed_room(&self, key: NodeKey, books: &Books) -> Amounts {
        let room = books.node(key).map_or(Amounts::ZERO, |node| coming_room(node, books));
        self.earmarks.get(&key).into_iter().flatten().fold(room, |room, earmark| &room - &earmark.size)
    }

    pub(super) fn earmark(&mut self, node: NodeKey, earmark: Earmark) {
        self.count_earmark(&earmark, |sum, size| *sum += size);
        self.earmarks.entry(node).or_default().push(earmark);
    }

    pub(super) fn drop_earmarks(&mut self, is_void: impl Fn(NodeKey, &Earmark) -> bool) {
        let mut void = Vec::new();
        self.earmarks.retain(|node, earmarks| {
            void.extend(earmarks.extract_if(.., |earmark| is_void(*node, earmark)));
            !earmarks.is_empty()
        });
        void.iter().for_each(|earmark| self.count_earmark(earmark, |sum, size| *sum -= size));
    }

    fn count_earmark(&mut self, earmark: &Earmark, change: impl Fn(&mut Amounts, &Amounts)) {
        let mut next = Some(earmark.leaf);
        while let Some(queue) = next.map(|key| &mut self.queues[key]) {
            change(&mut queue.shares[earmark.partition.index()].earmarked, &earmark.size);
            next = queue.parent;
        }
        self.changes += 1;
    }

    /// Grants what a node has earmarked and has room for by now. Returns whether any of it must still wait.
    #[cold]
    pub(super) fn serve_earmarks(&mut self, key: NodeKey, txn: &mut Transaction<'_>) -> bool {
        for earmark in self.earmarks.swap_remove(&key).unwrap_or_default() {
            self.count_earmark(&earmark, |sum, size| *sum -= size);
            let (books, fit) = (txn.books(), self.node_fit());
            self.stir(books);
            let Some((node, application)) = books.node(key).zip(books.application(earmark.app)) else { continue };
            let place = application.demand().get(earmark.key).and_then(|ask| nearest(ask, node, fit));
            let Some((level, size)) = place.filter(|_| !application.blacklists(node)) else { continue };
            let is_allowed = books.allows(application.demand().terms(earmark.key), application.id(), node);
            if !(is_allowed && self.is_within_limits(&earmark, size, books)) {
                continue;
            }
            if fit.allows(size, node.free()) {
                let (app, action) = (earmark.app, Action::Grant(None));
                self.commit::<false>(Proposal { app, key: earmark.key, level, action, is_acceptable: true }, key, txn);
            } else if fit.allows(size, &self.unclaimed_room(key, books)) {
                self.earmark(key, earmark);
            }
        }
        self.earmarks.contains_key(&key)
    }

    fn is_within_limits(&self, earmark: &Earmark, size: &Amounts, books: &Books) -> bool {
        let (math, partition) = (Math::new(self.config.calculator, books), earmark.partition);
        let mut ceilings = self.ceilings(earmark.leaf, partition, books);
        self.passed_user_limit(earmark.app, partition, &Amounts::ZERO, books).is_none()
            && ceilings.all(|(key, ceiling)| math.fits(&(&used(books, key, partition) + size), ceiling))
    }

    /// From `leaf` up, the ceilings that are less than the whole partition. Only holds on other nodes could take a
    /// queue past that, and they take nothing from an earmark's node.
    pub(super) fn ceilings<'a>(
        &'a self,
        leaf: QueueKey,
        partition: Partition,
        books: &'a Books,
    ) -> impl Iterator<Item = (QueueKey, &'a Amounts)> {
        let (math, whole) = (Math::new(self.config.calculator, books), books.partition(partition).capacity());
        let all = self.lineage(leaf).map(move |(key, queue)| (key, &queue.shares[partition.index()].ceiling));
        all.filter(move |(_, ceiling)| !math.fits(whole, ceiling))
    }
}
