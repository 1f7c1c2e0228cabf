//! Rounds of preemption: which rule chooses the victims, their warnings and their ends.
//!
//! Hadoop's rule takes what a leaf has above its share, whether or not that makes room for anyone. It can go on for
//! ever, or stop with the room in pieces. So it is followed only until it has proved futile for a leaf. From then on
//! that leaf's containers are taken only for a [`Rescue`].

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{
    Capacity, CapacityPreemption,
    math::Math,
    rescue::Rescue,
    tree::usage,
    victims::{Debts, Round},
};
use crate::{
    collections::{Map, Set},
    records::Timestamp,
    scheduler::{Amounts, Books, ContainerKey, EndedContainer, Partition, QueueKey, Transaction},
};

/// A leaf's part in one partition.
pub(super) type Stake = (QueueKey, Partition);

/// How often Hadoop's rule may take again what a leaf has got back, if anything else has changed each time.
const MAX_REPEATS: u32 = 3;
/// For how many rounds a victim's room may lie unused, while Hadoop's rule takes nothing more from its leaf.
const MAX_WASTED_ROUNDS: u32 = 20;

/// What Hadoop's rule has taken from a leaf.
#[derive(Debug, Default)]
pub(super) struct Losses {
    /// When the latest round that killed was.
    at: Timestamp,
    /// What the leaf used before that round, and the [`state`] of all queues.
    before: (Amounts, u64),
    /// How many such rounds found that it had got back all that the one before had taken.
    repeats: u32,
    /// The victims whose room has not been seen to go to anyone.
    unused: Vec<EndedContainer>,
}

impl Losses {
    fn is_overdue(&self, rules: &CapacityPreemption, now: Timestamp) -> bool {
        self.at + rules.interval.saturating_mul(MAX_WASTED_ROUNDS) <= now
    }
}

/// A hash of what each queue has and wants.
fn state(policy: &Capacity, books: &Books) -> u64 {
    let all = policy.queues.keys().flat_map(|key| books.partitions().map(move |(at, _)| usage(books, key, at)));
    let amounts = all.flat_map(|usage| [&usage.used, &usage.pending]).map(|sum| (sum.memory(), sum.vcores()));
    FxBuildHasher.hash_one(amounts.collect::<Vec<_>>())
}

impl Capacity {
    /// One round. Returns whether the next could do anything even if nothing changes until then.
    pub(super) fn preempt(&mut self, rules: &CapacityPreemption, txn: &mut Transaction<'_>) -> bool {
        let (books, now) = (txn.books(), txn.now());
        let exposed = self.exposed(rules, books);
        let is_hadoops = !rules.only_if_it_helps && !self.is_alone;
        let mut debts = self.debts(rules, is_hadoops && !exposed.is_empty(), books);
        let state = if debts.is_empty() { 0 } else { state(self, books) };
        let mut futile = if is_hadoops { self.set_aside_repeats(&mut debts, state, books) } else { exposed.clone() };
        let Round { containers, holds, mut budget, .. } = self.choose_victims(debts, rules, books);
        if containers.is_empty() {
            futile.extend(self.left_in_pieces(rules, books));
        }
        futile.retain(|stake| exposed.contains(stake));
        let rescues = self.plan_rescues(&futile, &containers, &mut budget, rules, books);

        let has_chosen = !containers.is_empty() || !holds.is_empty() || !rescues.is_empty();
        holds.into_iter().for_each(|node| self.drop_hold(node, txn));
        let mut struck = Set::default();
        for container in containers {
            if let Some(ended) = self.warn(container, rules, txn).then(|| self.kill(container, txn)).flatten() {
                let stake = (self.apps[ended.app].queue, ended.partition);
                let (is_known, books) = (self.losses.contains_key(&stake), txn.books());
                let losses = self.losses.entry(stake).or_default();
                if struck.insert(stake) {
                    let used = &usage(books, stake.0, stake.1).used + &ended.size;
                    let has_less = Math::new(self.config.calculator, books).less(&used, &losses.before.0);
                    losses.repeats += u32::from(is_known && !has_less);
                    (losses.at, losses.before) = (now, (used, state));
                }
                losses.unused.push(ended);
            }
        }
        rescues.iter().for_each(|rescue| self.carry_out(rescue, rules, txn));

        let wanted: Set<_> = rescues.iter().flat_map(|rescue| &rescue.victims).collect();
        self.warned.retain(|key, since| {
            wanted.contains(key) || *since + rules.wait_before_kill + rules.wait_before_kill >= now
        });
        let is_there = |ended: &EndedContainer| txn.books().container(ended.key).is_some();
        let is_unsettled = self.losses.values().any(|losses| {
            !losses.unused.is_empty() && (!losses.is_overdue(rules, now) || losses.unused.iter().any(is_there))
        });
        has_chosen || is_unsettled || !self.warned.is_empty()
    }

    /// Where leaves that can be preempted are beyond their dead zones.
    fn exposed(&self, rules: &CapacityPreemption, books: &Books) -> Set<Stake> {
        let (math, mut exposed) = (Math::new(self.config.calculator, books), Set::default());
        for (key, queue) in self.queues.iter().filter(|(_, queue)| queue.leaf.is_some() && queue.is_preemptable()) {
            let is_beyond = |partition: &Partition| {
                let tolerated = math.times(&queue.shares[partition.index()].guarantee, 1.0 + rules.dead_zone);
                math.less(&tolerated, &math.taken(usage(books, key, *partition)))
            };
            exposed.extend(books.partitions().map(|(partition, _)| partition).filter(is_beyond).map(|at| (key, at)));
        }
        exposed
    }

    /// Strikes out the debts that have been paid in vain before, and returns whose those were. A leaf that has got
    /// everything back and owes nothing starts afresh.
    fn set_aside_repeats(&mut self, debts: &mut Map<QueueKey, Debts>, state: u64, books: &Books) -> Set<Stake> {
        let (math, mut repeats) = (Math::new(self.config.calculator, books), Set::default());
        self.losses.retain(|&(leaf, partition), losses| {
            let Some(queue) = books.queue(leaf).filter(|queue| queue.applications() > 0) else { return false };
            losses.unused.retain(|ended| books.container(ended.key).is_some() || lies_free(ended, math, books));
            if math.less(&queue.usage(partition).used, &losses.before.0) {
                return true;
            }
            let Some(own) = debts.get_mut(&leaf).filter(|own| own.contains_key(&partition)) else { return false };
            if losses.before.1 == state || losses.repeats >= MAX_REPEATS {
                own.swap_remove(&partition);
                repeats.insert((leaf, partition));
            }
            true
        });
        repeats
    }

    /// The leaves with a victim whose room has long been of no use to anyone.
    fn left_in_pieces(&self, rules: &CapacityPreemption, books: &Books) -> impl Iterator<Item = Stake> {
        let is_wasted = move |losses: &Losses| {
            losses.is_overdue(rules, books.now())
                && losses.unused.iter().any(|ended| books.container(ended.key).is_none())
        };
        self.losses.iter().filter(move |(_, losses)| is_wasted(losses)).map(|(stake, _)| *stake)
    }

    /// Warns of a container, unless that has been done. Returns whether its wait is over.
    fn warn(&mut self, container: ContainerKey, rules: &CapacityPreemption, txn: &mut Transaction<'_>) -> bool {
        match self.warned.get(&container) {
            Some(&since) => since + rules.wait_before_kill <= txn.now(),
            None => {
                self.warned.extend(txn.warn(container).ok().map(|()| (container, txn.now())));
                false
            }
        }
    }

    fn kill(&mut self, container: ContainerKey, txn: &mut Transaction<'_>) -> Option<EndedContainer> {
        self.warned.swap_remove(&container);
        let ended = txn.preempt(container).ok()?;
        self.refund::<false>(&ended, txn.books());
        Some(ended)
    }

    /// A rescue's victims end together, since only all of them make room.
    fn carry_out(&mut self, rescue: &Rescue, rules: &CapacityPreemption, txn: &mut Transaction<'_>) {
        let waiting = rescue.victims.iter().filter(|victim| !self.warn(**victim, rules, txn)).count();
        // It may count on what an earlier one leaves over, which can still be waiting.
        let (books, earmark) = (txn.books(), &rescue.earmark);
        let victims =
            rescue.victims.iter().filter_map(|key| books.container(*key)).filter(|own| own.node() == rescue.node);
        let room = victims.fold(self.unclaimed_room(rescue.node, books), |room, victim| &room + victim.size());
        if waiting == 0 && self.node_fit().allows(&earmark.size, &room) {
            rescue.victims.iter().for_each(|victim| _ = self.kill(*victim, txn));
            rescue.traded.into_iter().chain([rescue.node]).for_each(|node| self.drop_hold(node, txn));
            self.earmark(rescue.node, earmark.clone());
        }
    }
}

fn lies_free(ended: &EndedContainer, math: Math, books: &Books) -> bool {
    books.node(ended.node).is_some_and(|node| math.fits(&ended.size, node.free()))
}
