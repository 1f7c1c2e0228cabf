//! The moves that end an offer: grants, and holds that are made, filled or given up.

use super::{
    Capacity,
    math::Math,
    offer::Proposal,
    placing::{Action, Step, by_locality, patience},
    tree::used,
    user_limit::Mode,
};
use crate::scheduler::{Amounts, AppKey, Books, Locality, MoveError, NodeKey, Partition, Transaction};

impl Capacity {
    /// Returns `None` if the books refuse.
    #[inline(always)]
    pub(super) fn commit<const PLAIN: bool>(
        &mut self,
        proposal: Proposal,
        node: NodeKey,
        txn: &mut Transaction<'_>,
    ) -> Option<()> {
        let Proposal { app, key, level, action, .. } = proposal;
        let partition = txn.books().node(node)?.partition();
        let size = match action {
            Action::Grant(traded) => {
                let container = txn.allocate(app, key, level).ok()?;
                let size = self.note_grant(app, key, container, txn.books())?;
                match traded {
                    None => size,
                    Some(other) => {
                        self.drop_hold(other, txn);
                        txn.books().container(container)?.size()
                    }
                }
            }
            Action::Hold => {
                txn.hold(app, key, level).ok()?;
                let (attempt, held) = (self.apps[app].attempt.as_mut()?, txn.books().node(node)?);
                attempt.age.1 += 1;
                let age = attempt.age;
                attempt.chances(key).add_hold(node, held, age);
                &held.hold()?.size
            }
        };
        self.settle::<PLAIN>(app, partition, size, false, txn.books());
        self.stir(txn.books());
        Some(())
    }

    /// Whether a container that the host has placed finds its user within their limit, and leaves each queue within its
    /// ceiling.
    pub(super) fn agrees_to(&mut self, key: AppKey, partition: Partition, size: &Amounts, books: &Books) -> bool {
        let math = Math::new(self.config.calculator, books);
        let Some(app) = self.apps.get_mut(key) else { return false };
        let (queue, (leaf, terms)) = (app.queue, self.queues[app.queue].split(partition, Mode::Own, math, books));
        app.touch(&mut leaf.users);
        let has_room = leaf.users.passed_limit(app.user, terms, math).is_none();
        self.changes += 1;
        has_room
            && self.lineage(queue).all(|(key, queue)| {
                math.fits(&(&used(books, key, partition) + size), &queue.shares[partition.index()].ceiling)
            })
    }

    pub(super) fn drop_hold(&mut self, node: NodeKey, txn: &mut Transaction<'_>) {
        if let Some(hold) = txn.unhold(node) {
            self.refund_hold(node, &hold, txn.books());
            self.stir(txn.books());
        }
    }

    /// A held node serves its hold and nothing else. No limit is tested again.
    pub(super) fn retry_hold(&mut self, key: NodeKey, txn: &mut Transaction<'_>) {
        let books = txn.books();
        let Some((node, hold)) = books.node(key).and_then(|node| Some((node, node.hold()?))) else { return };
        let (app, ask_key, fit) = (hold.app, hold.key, self.node_fit());
        let Some(application) = books.application(app) else { return };
        let Some(ask) = application.demand().get(ask_key) else { return self.drop_hold(key, txn) };
        let rack_wait = patience(ask, Locality::Rack, books.nodes().len(), &self.config);
        let Some(attempt) = self.apps[app].attempt.as_mut().filter(|_| !application.blacklists(node)) else { return };
        let chances = attempt.chances(ask_key);
        chances.misses = chances.misses.saturating_add(1);
        let has_waited = |level| level != Locality::Rack || chances.misses as f32 > rack_wait;
        let has_room = |size: &Amounts| fit.allows(size, node.capacity()).then(|| fit.allows(size, node.free()));
        let Step::Found(level, has_room) = by_locality(ask, node, has_waited, has_room) else { return };
        match has_room.then(|| txn.fill_hold(level)) {
            Some(Ok(container)) => {
                let age = chances.remove_hold(key);
                self.once_held.extend(age.map(|age| (container, age)));
                self.note_grant(app, ask_key, container, txn.books());
                self.reorder::<false>(self.apps[app].queue, txn.books());
                self.stir(txn.books());
            }
            Some(Err(MoveError::Constraint)) => {}
            _ => chances.count_retry(),
        }
    }
}
