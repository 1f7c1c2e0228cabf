//! A node's heartbeat: down the tree to an attempt, and back up with its proposal.

use super::{
    Capacity,
    leaf::{Memo, Rank},
    math::{Math, NOTHING},
    placing::{Action, Budget, Step, Verdict, by_locality, patience},
    tree::{has_pending, used},
    users::{Mode, weighted},
};
use crate::scheduler::{
    Amounts, AppKey, AskKey, Books, Fit, Locality, Node, NodeKey, Partition, Policy, QueueKey, Transaction,
};

/// With no limit on grants, Hadoop repeats a refused proposal for ever. A heartbeat here stops after this many.
const MAX_REFUSALS: u32 = 1000;

/// One node, offered for one container.
pub(super) struct Offer<'a> {
    pub(super) books: &'a Books,
    pub(super) math: Math<'a>,
    pub(super) fit: Fit,
    pub(super) node: &'a Node,
    /// The node's partition.
    pub(super) partition: Partition,
    pub(super) mode: Mode,
    /// The partition of the asks that may answer.
    pub(super) asked: Partition,
}

#[derive(Clone, Copy)]
struct Proposal {
    app: AppKey,
    key: AskKey,
    level: Locality,
    action: Action,
}

enum Answer {
    Proposal(Proposal),
    /// The queue is owed this much, which is too little for what it wants next. Its siblings may not have it.
    Full(Amounts),
    Nothing,
}

impl Capacity {
    pub(super) fn heartbeat(&mut self, key: NodeKey, txn: &mut Transaction<'_>) {
        if txn.books().node(key).is_some_and(|node| node.hold().is_some()) {
            return self.retry_hold(key, txn);
        }
        let (mut proposals, mut off_switch, mut refusals) = (0, 0, 0);
        while let Some((proposal, mode)) = self.propose(key, txn.books()) {
            proposals += 1;
            off_switch += u32::from(proposal.level == Locality::Any);
            if self.is_acceptable(proposal, key, mode, txn.books()) {
                if self.commit(proposal, key, txn).is_none() {
                    return;
                }
            } else {
                refusals += 1;
            }
            if proposal.action == Action::Hold
                || off_switch >= self.config.off_switch_per_heartbeat
                || self.config.grants_per_heartbeat.is_some_and(|limit| proposals >= limit)
                || refusals >= MAX_REFUSALS
            {
                return;
            }
        }
    }

    fn propose(&mut self, key: NodeKey, books: &Books) -> Option<(Proposal, Mode)> {
        let (node, math) = (books.node(key)?, Math::new(self.config.calculator, books));
        let partition = node.partition();
        if self.queues[books.root()].shares[partition.index()].line.is_empty() || !math.fits(math.minimum, node.free())
        {
            return None;
        }
        let mut offer_as = |mode, asked| {
            let offer = Offer { books, math, fit: self.fit(), node, partition, mode, asked };
            match self.offer_to(books.root(), books.partition(asked).capacity(), &offer) {
                Answer::Proposal(proposal) => Some((proposal, mode)),
                Answer::Full(_) | Answer::Nothing => None,
            }
        };
        let is_shared = !books.partition(partition).is_exclusive();
        offer_as(Mode::Own, partition).or_else(|| is_shared.then(|| offer_as(Mode::Lent, Partition::DEFAULT))?)
    }

    fn offer_to(&mut self, key: QueueKey, limit: &Amounts, offer: &Offer) -> Answer {
        let Offer { books, math, partition, .. } = *offer;
        let queue = &self.queues[key];
        let share = &queue.shares[partition.index()];
        if (offer.mode == Mode::Own && !share.is_accessible) || !has_pending(books, key, offer.asked) {
            return Answer::Nothing;
        }
        let own = used(books, key, partition);
        let most = match offer.mode {
            Mode::Own => math.min(&share.ceiling, limit),
            Mode::Lent => books.partition(partition).capacity(),
        };
        if queue.leaf.is_some() {
            return self.offer_to_leaf(key, limit, &own, &most.clone(), offer);
        }
        if !math.less(&own, most) {
            // For a parent, Hadoop knows only of the memory and cores that are held on nodes with no label.
            let held = books.queue(key).map_or(&NOTHING, |queue| &queue.usage(Partition::DEFAULT).held);
            let held = Amounts::new(held.memory(), held.vcores());
            if !(self.config.looks_past_holds && could_trade(&own, &held, most, math)) {
                return Answer::Nothing;
            }
        }
        let mut spare = math.min(limit, &share.ceiling) - &own;
        let mut blocked = None;
        for place in 0..share.line.len() {
            let child = self.queues[key].shares[partition.index()].line[place].1;
            match self.offer_to(child, &math.down(&(&spare + &used(books, child, partition))), offer) {
                Answer::Nothing => {}
                Answer::Full(owed) => {
                    let owed = math.max(&owed, &NOTHING);
                    spare -= owed;
                    *blocked.get_or_insert(Amounts::ZERO) += owed;
                }
                proposal => return proposal,
            }
        }
        blocked.map_or(Answer::Nothing, Answer::Full)
    }

    /// Offers the node to the active attempts in order. The leaf uses `own`, and may use `most`.
    fn offer_to_leaf(
        &mut self,
        key: QueueKey,
        limit: &Amounts,
        own: &Amounts,
        most: &Amounts,
        offer: &Offer,
    ) -> Answer {
        let Offer { books, math, partition, mode, .. } = *offer;
        let (config, queue) = (&self.config, &mut self.queues[key]);
        let seen = math.min(&math.down(&queue.shares[0].ceiling), limit).clone();
        let (leaf, terms) = queue.split(partition, mode, math, books);
        leaf.note_marked(&mut self.apps, terms.settings.order, books);

        // A leaf at its limit goes on only as long as each attempt, even an idle one, has a hold to trade.
        let is_at_limit = !math.less(own, most);
        let may_go_on = |held| !is_at_limit || (config.looks_past_holds && could_trade(own, held, most, math));
        let held_by = |app| books.application(app).map_or(&NOTHING, |app| &app.usage(Partition::DEFAULT).held);
        if leaf.active.is_empty() || (is_at_limit && !leaf.active.first().is_some_and(|r| may_go_on(held_by(r.app)))) {
            return Answer::Nothing;
        }
        leaf.seen = seen;
        let base = leaf.users.base_limit(terms).clone();
        let memo = leaf.memos[partition.index()][mode as usize].of_version(leaf.users.version());
        if memo.stalled_at == Some(leaf.arrivals) {
            return Answer::Nothing;
        }

        let room = most - own;
        let (mut answer, mut reached, mut is_stalled) = (Answer::Nothing, None, !is_at_limit);
        for rank in if is_at_limit { &leaf.active } else { &leaf.due } {
            let (app, Some(application)) = (&mut self.apps[rank.app], books.application(rank.app)) else { continue };
            let held = &application.usage(Partition::DEFAULT).held;
            if !may_go_on(held) {
                break;
            }
            reached = Some(*rank);
            app.touch(rank.app, &mut leaf.users);
            if application.demand().is_empty() {
                self.resting.push(*rank);
                continue;
            }
            let (limit, users) = (weighted(&base, leaf.users.weight(app.user), math), &leaf.users);
            let mut excess = Amounts::ZERO;
            if math.less(&limit, &users.account(app.user, partition).used) {
                let unheld = &users.account(app.user, Partition::DEFAULT).used - held;
                if !config.looks_past_holds || math.less(&limit, &unheld) {
                    continue;
                }
                excess = &users.account(app.user, partition).used - &limit;
            }
            let is_asking = application.usage(offer.asked).pending != Amounts::ZERO;
            let Some(attempt) = app.attempt.as_mut().filter(|_| is_asking && !memo.shut_out.contains(&app.user)) else {
                continue;
            };
            is_stalled = false;
            let budget = Budget { room: &room, excess: &excess, maximum: &leaf.maximum };
            answer = match attempt.consider(application, &budget, offer, config) {
                Verdict::Pass => continue,
                Verdict::Full => Answer::Full(room.clone()),
                Verdict::Propose(key, level, action) => {
                    Answer::Proposal(Proposal { app: rank.app, key, level, action })
                }
            };
            break;
        }
        let went_through = !is_at_limit && matches!(answer, Answer::Nothing);
        memo.reach = memo.reach.max(if went_through { leaf.active.last().copied() } else { reached });
        memo.stalled_at = is_stalled.then_some(leaf.arrivals);
        self.resting.drain(..).for_each(|rank: Rank| _ = leaf.due.remove(&rank));
        answer
    }

    /// Whether the user is within their limit, and each queue stays within its ceiling.
    fn is_acceptable(&mut self, proposal: Proposal, node: NodeKey, mode: Mode, books: &Books) -> bool {
        let (Some(size), Some(partition)) = (proposal.size(node, books), books.node(node).map(Node::partition)) else {
            return false;
        };
        let (app, math) = (&self.apps[proposal.app], Math::new(self.config.calculator, books));
        let traded = if let Action::Grant(Some(other)) = proposal.action { books.node(other) } else { None };
        let traded = traded.and_then(Node::hold).map_or(&NOTHING, |hold| &hold.size);
        let (leaf, terms) = self.queues[app.queue].split(partition, mode, math, books);
        let weight = leaf.users.weight(app.user);
        let limit = weighted(leaf.users.base_limit(terms), weight, math);
        if math.less(&limit, &(&leaf.users.account(app.user, partition).used - traded)) {
            return false;
        }
        let growth = size - traded;
        self.lineage(app.queue).all(|(key, queue)| {
            let most = match mode {
                Mode::Own => &queue.shares[partition.index()].ceiling,
                Mode::Lent => books.partition(partition).capacity(),
            };
            math.fits(&(&used(books, key, partition) + &growth), most)
        })
    }

    /// Returns `None` if the books refuse.
    fn commit(&mut self, proposal: Proposal, node: NodeKey, txn: &mut Transaction<'_>) -> Option<()> {
        let Proposal { app, key, level, action } = proposal;
        let (size, partition) = (proposal.size(node, txn.books())?.clone(), txn.books().node(node)?.partition());
        match action {
            Action::Grant(traded) => {
                let container = txn.allocate(app, key, level).ok()?;
                self.note_grant(app, container, txn.books());
                if let Some(other) = traded {
                    self.drop_hold(other, txn);
                }
            }
            Action::Hold => {
                txn.hold(app, key, level).ok()?;
                let attempt = self.apps[app].attempt.as_mut()?;
                attempt.age.1 += 1;
                attempt.chances.entry(key).or_default().add_hold(node, txn.books().node(node)?, attempt.age);
            }
        }
        self.charge(app, partition, &size, false, txn.books());
        self.mark(app);
        self.reorder(self.apps[app].queue, txn.books());
        Some(())
    }

    pub(super) fn drop_hold(&mut self, node: NodeKey, txn: &mut Transaction<'_>) {
        if let Some(hold) = txn.unhold(node) {
            self.refund_hold(node, &hold, txn.books());
        }
    }

    /// A held node serves its hold and nothing else. No limit is tested again.
    fn retry_hold(&mut self, key: NodeKey, txn: &mut Transaction<'_>) {
        let books = txn.books();
        let Some((node, hold)) = books.node(key).and_then(|node| Some((node, node.hold()?))) else { return };
        let (app, ask_key, math, fit) = (hold.app, hold.key, Math::new(self.config.calculator, books), self.fit());
        let Some(application) = books.application(app) else { return };
        let Some(ask) = application.demand().get(ask_key) else { return self.drop_hold(key, txn) };
        let rack_wait = patience(ask, Locality::Rack, books.nodes().len(), &self.config);
        let Some(chances) = self.chances(app, ask_key).filter(|_| !application.blacklists(node)) else { return };
        chances.misses = chances.misses.saturating_add(1);
        let has_waited = |level| level != Locality::Rack || chances.misses as f32 > rack_wait;
        let has_room = |size: &Amounts| math.fits(size, node.capacity()).then(|| fit.allows(size, node.free()));
        let Step::Found(level, has_room) = by_locality(ask, node, has_waited, has_room) else { return };
        match has_room.then(|| txn.fill_hold(level)) {
            Some(Ok(container)) => {
                let age = chances.remove_hold(key);
                self.once_held.extend(age.map(|age| (container, age)));
                self.note_grant(app, container, txn.books());
                self.reorder(self.apps[app].queue, txn.books());
            }

            _ => chances.count_retry(),
        }
    }
}

/// Whether giving up what is `held` would bring a queue that uses `own` below `most`.
fn could_trade(own: &Amounts, held: &Amounts, most: &Amounts, math: Math) -> bool {
    math.is_positive(held) && math.less(&(own - held), most)
}

impl Proposal {
    #[inline]
    fn size(self, node: NodeKey, books: &Books) -> Option<&Amounts> {
        Some(&books.application(self.app)?.demand().get(self.key)?.entry(books.node(node)?, self.level)?.size)
    }
}

impl Memo {
    /// The memo, emptied if it is of another version of the user limits.
    #[inline]
    fn of_version(&mut self, version: u64) -> &mut Self {
        if self.version != version {
            (self.version, self.reach, self.stalled_at) = (version, None, None);
            self.shut_out.clear();
        }
        self
    }
}
