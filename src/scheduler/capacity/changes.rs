//! Keeping up with the books.

use super::{Capacity, Order, math::Math, waiting::Master};
use crate::{
    records::{ExecutionType, UpdateKind},
    scheduler::{
        Allocation, Amounts, AppKey, AskKey, Books, Change, ContainerKey, EndedContainer, Hold, NodeKey, Partition,
        Updated,
    },
};

impl Capacity {
    #[inline]
    pub(super) fn follow(&mut self, change: Change<'_>, books: &Books) {
        match change {
            Change::Ended(ended) if self.is_plain => self.refund::<true>(ended, books),
            _ => self.follow_any(change, books),
        }
        self.stir(books);
    }

    #[inline(never)]
    fn follow_any(&mut self, change: Change<'_>, books: &Books) {
        match change {
            Change::NodeLeaving(node) => self.drop_earmarks(|own, _| own == node),
            Change::NodeAdded(_) | Change::NodeResized(_) | Change::NodeRemoved(_) => self.follow_nodes(books),
            Change::NodeRelabelled { node, from } => self.follow_label(node, from, books),
            Change::ApplicationAdded(app) => self.add_application(app),
            Change::ApplicationLeaving(app) => self.remove_application(app, books),
            Change::AttemptStarted { app, inherits } => self.start_attempt(app, inherits, books),
            Change::AttemptStopped(app) => {
                self.drop_earmarks(|_, earmark| earmark.app == app);
                self.reorder::<false>(self.apps[app].queue, books);
                self.stop_attempt(app, books);
            }
            Change::Priority { app, .. } => self.follow_priority(app, books),
            Change::Total { app, key, partition, was_open } => self.follow_total(app, key, partition, was_open, books),
            Change::Recovered(container) => self.recover(container, books),
            Change::Placed(container, _) => self.follow_placed(container, books),
            Change::Updated(updated) => self.follow_update(updated, books),
            Change::Ended(ended) => self.refund::<false>(ended, books),
            Change::HoldDropped(node, hold) => self.refund_hold(node, hold, books),
            _ => {}
        }
    }

    pub(super) fn charge(&mut self, app: AppKey, partition: Partition, size: &Amounts, is_refund: bool, books: &Books) {
        let math = Math::new(self.config.calculator, books).of(books.partition(partition).capacity());
        let app = &self.apps[app];
        self.queues[app.queue].leaf_mut().users.charge(app.user, partition, size, is_refund, math);
    }

    /// Charges or refunds a container or hold, and follows that with the attempt's mark and the queues' order.
    #[inline(always)]
    pub(super) fn settle<const PLAIN: bool>(
        &mut self,
        key: AppKey,
        partition: Partition,
        size: &Amounts,
        is_refund: bool,
        books: &Books,
    ) {
        let math = Math::<PLAIN>::compiled(self.config.calculator, books).within(partition, books);
        let (user, leaf) = (self.apps[key].user, self.apps[key].queue);
        let queue = &mut self.queues[leaf];
        queue.leaf_mut().users.charge(user, math.known(partition), size, is_refund, math);
        if queue.settings.order != Order::Fifo {
            self.mark(key);
        }
        self.reorder::<PLAIN>(leaf, books);
    }

    /// Has a fair leaf note an attempt's load when it is next offered a node.
    fn mark(&mut self, key: AppKey) {
        let app = &mut self.apps[key];
        if let Some(attempt) = app.attempt.as_mut().filter(|attempt| attempt.is_runnable) {
            self.queues[app.queue].leaf_mut().mark(key, attempt);
        }
    }

    pub(super) fn set_wanting(&mut self, key: AppKey, wants: bool) {
        let app = &mut self.apps[key];
        let users = &mut self.queues[app.queue].leaf_mut().users;
        if wants && !app.is_wanting {
            app.is_wanting = users.start_wanting(app.user);
        } else if !wants && std::mem::take(&mut app.is_wanting) {
            users.stop_wanting(app.user);
        }
    }

    /// Returns the container's size.
    #[inline(always)]
    pub(super) fn note_grant<'a>(
        &mut self,
        key: AppKey,
        ask: AskKey,
        container: ContainerKey,
        books: &'a Books,
    ) -> Option<&'a Amounts> {
        let (application, granted) = (books.application(key)?, books.container(container)?);
        // In Hadoop, a scheduling request that has been met keeps its user among those who want more.
        if application.demand().is_blank() {
            self.set_wanting(key, false);
        }
        let attempt = self.apps[key].attempt.as_mut()?;
        attempt.age.0 = Some(granted.id());
        if application.awaits_master() {
            attempt.master_container = Some(container);
        }
        if self.is_alone {
            attempt.forget_if_closed(ask, application);
        }
        Some(granted.size())
    }

    fn follow_total(&mut self, key: AppKey, ask: AskKey, partition: Partition, was_open: bool, books: &Books) {
        let Some(application) = books.application(key) else { return };
        let demand = application.demand();
        if demand.is_blank() || (!was_open && demand.get(ask).is_some()) {
            self.set_wanting(key, !demand.is_blank());
        }
        if !self.earmarks.is_empty() && demand.get(ask).is_none() {
            self.drop_earmarks(|_, earmark| (earmark.app, earmark.key) == (key, ask));
        }
        let app = &mut self.apps[key];
        let (queue, Some(attempt)) = (app.queue, &mut app.attempt) else { return };
        if self.is_alone {
            attempt.forget_if_closed(ask, application);
        }
        if !attempt.partitions.contains(&partition) {
            attempt.partitions.push(partition);
        }
        self.queues[queue].leaf_mut().call_up(attempt);
        if self.queues[queue].settings.order == Order::FairBySize && !application.awaits_master() {
            self.mark(key);
        }
        self.reorder::<false>(queue, books);
    }

    #[inline]
    pub(super) fn refund<const PLAIN: bool>(&mut self, ended: &EndedContainer, books: &Books) {
        if !self.once_held.is_empty() {
            self.once_held.swap_remove(&ended.key);
        }
        if ended.execution_type == ExecutionType::Guaranteed {
            self.settle::<PLAIN>(ended.app, ended.partition, &ended.size, true, books);
        }
        if let Some(ask) = ended.was_unseen.then(|| books.application(ended.app)?.demand().get(ended.ask)).flatten() {
            self.follow_total(ended.app, ended.ask, ask.partition(), ask.any().count > 1, books);
        }
    }

    pub(super) fn refund_hold(&mut self, node: NodeKey, hold: &Hold, books: &Books) {
        if let Some((attempt, application)) = self.apps[hold.app].attempt.as_mut().zip(books.application(hold.app)) {
            attempt.chances(hold.key).remove_hold(node);
            if self.is_alone {
                attempt.forget_if_closed(hold.key, application);
            }
        }
        let partition = books.node(node).map(|node| node.partition()).unwrap_or_default();
        self.settle::<false>(hold.app, partition, &hold.size, true, books);
    }

    fn follow_placed(&mut self, key: ContainerKey, books: &Books) {
        let Some((container, partition)) = charged(key, books) else { return };
        self.note_grant(container.app(), AskKey::new(container.priority(), container.request_id()), key, books);
        self.settle::<false>(container.app(), partition, container.size(), false, books);
    }

    fn follow_update(&mut self, updated: &Updated, books: &Books) {
        if let Some((room, _)) = &updated.room {
            self.once_held.swap_remove(room);
        }
        // A growth refunds nothing, but as in Hadoop it makes the user limits stale.
        if updated.kind == UpdateKind::Grow || updated.released != Amounts::ZERO {
            self.settle::<false>(updated.app, updated.partition, &updated.released, true, books);
        }
    }

    fn recover(&mut self, key: ContainerKey, books: &Books) {
        let Some((container, partition)) = charged(key, books) else { return };
        self.charge(container.app(), partition, container.size(), false, books);
        let app = &mut self.apps[container.app()];
        let present = books.application(container.app()).and_then(|application| application.attempt());
        let is_first = container.id().sequence() == 1 && present == Some(container.id().attempt());
        if let Some(attempt) = app.attempt.as_mut().filter(|_| app.is_managed && is_first) {
            attempt.master_container = Some(key);
        }
        let queue = app.queue;
        self.reorder::<false>(queue, books);
    }

    fn follow_label(&mut self, node: NodeKey, from: Partition, books: &Books) {
        self.drop_earmarks(|own, _| own == node);
        for &key in books.node(node).map_or(&[][..], |node| node.containers()) {
            let Some((container, to)) = charged(key, books) else { continue };
            self.charge(container.app(), from, container.size(), true, books);
            self.charge(container.app(), to, container.size(), false, books);
            let app = &mut self.apps[container.app()];
            let Some(attempt) = app.attempt.as_ref().filter(|attempt| attempt.master_container == Some(key)) else {
                continue;
            };
            if attempt.rank.is_some() && attempt.turn.is_none() {
                let leaf = self.queues[app.queue].leaf_mut();
                leaf.charge_master(app.user, &app.master, true);
                leaf.charge_master(app.user, &Master { size: app.master.size.clone(), partition: to }, false);
                app.master.partition = to;
            }
        }
        self.follow_nodes(books);
    }
}

/// A container that counts for its user, with the partition that it counts in.
pub(super) fn charged(key: ContainerKey, books: &Books) -> Option<(&Allocation, Partition)> {
    let container = books.container(key)?;
    let counts = container.is_live() && container.is_guaranteed();
    Some((container, books.node(container.node()).filter(|_| counts)?.partition()))
}
