//! Preemption that is sure to help: for one container of a leaf below its guarantee, the victims that make room for it.

use smallvec::SmallVec;

use super::{
    Capacity, CapacityPreemption,
    earmarks::Earmark,
    leaf::Rank,
    math::{Math, at_least_zero},
    placing::nearest,
    preemption::Stake,
    tree::usage,
    users::UserKey,
};
use crate::{
    collections::{Map, Set, arrange},
    scheduler::{Amounts, AppKey, Application, AskKey, Books, ContainerKey, NodeKey, OpenAsk, Partition, QueueKey},
};

/// The most containers that one round looks for room for, in one partition.
const MAX_PLACES: usize = 100_000;

#[derive(Debug)]
pub(super) struct Rescue {
    pub(super) node: NodeKey,
    pub(super) earmark: Earmark,
    /// They are on the node, but for any that make room below a ceiling.
    pub(super) victims: Vec<ContainerKey>,
    /// A node whose hold for the same ask is then needless.
    pub(super) traded: Option<NodeKey>,
}

/// A container that could be taken.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    key: ContainerKey,
    node: NodeKey,
    leaf: QueueKey,
    size: &'a Amounts,
}

/// One container that a starved leaf wants.
#[derive(Clone, Copy)]
struct Wish<'a> {
    leaf: QueueKey,
    app: AppKey,
    key: AskKey,
    application: &'a Application,
    ask: &'a OpenAsk,
}

/// How far the search for one kind of wish has got. What it has passed can do nothing more for that kind.
#[derive(Default)]
struct Search {
    nodes: usize,
    /// Among the candidates: first taking no queue below its guarantee, and then doing so.
    candidates: [(usize, Set<NodeKey>); 2],
}

/// One partition, as it would be after the rescues so far.
struct Plan<'a> {
    policy: &'a Capacity,
    books: &'a Books,
    math: Math<'a>,
    partition: Partition,
    nodes: Vec<NodeKey>,
    /// In the order in which they are to be taken.
    candidates: Vec<Candidate<'a>>,
    by_node: Map<NodeKey, Vec<Candidate<'a>>>,
    taken: Set<ContainerKey>,
    traded: Set<NodeKey>,
    room: Map<NodeKey, Amounts>,
    /// What each queue has gained.
    gains: Map<QueueKey, Amounts>,
    user_gains: Map<(QueueKey, UserKey), Amounts>,
    served: Map<(AppKey, AskKey), u32>,
    places: usize,
    /// The leaves for which no room could be made below a ceiling, with whether queues could go below their guarantees.
    walled_in: Set<(QueueKey, bool)>,
}

impl Capacity {
    /// The rescues that take from `donors`, beside the containers that are `doomed` anyway.
    pub(super) fn plan_rescues(
        &self,
        donors: &Set<Stake>,
        doomed: &Set<ContainerKey>,
        budget: &mut Amounts,
        rules: &CapacityPreemption,
        books: &Books,
    ) -> Vec<Rescue> {
        let mut rescues = Vec::new();
        for (partition, nodes) in books.partitions().filter(|(at, _)| donors.iter().any(|stake| stake.1 == *at)) {
            let math = Math::new(self.config.calculator, books).of(nodes.capacity());
            let starved = self.starved(partition, math, books);
            if !starved.is_empty() {
                let mut plan = Plan::new(self, partition, math, donors, doomed, books);
                starved.into_iter().try_for_each(|leaf| plan.relieve(leaf, budget, rules, &mut rescues));
            }
        }
        rescues
    }

    /// The leaves that ask and are below their guarantee, the furthest first.
    fn starved(&self, partition: Partition, math: Math, books: &Books) -> Vec<QueueKey> {
        let load = |(key, queue): (QueueKey, &super::Queue)| {
            let (own, guarantee) = (usage(books, key, partition), &queue.shares[partition.index()].guarantee);
            let is_starved = queue.leaf.is_some() && own.pending != Amounts::ZERO && math.less(&own.used, guarantee);
            is_starved.then(|| (math.share(&own.used, guarantee).to_bits(), key))
        };
        let mut starved: Vec<_> = self.queues.iter().filter_map(load).collect();
        arrange(&mut starved, Clone::clone);
        starved.into_iter().map(|(_, key)| key).collect()
    }
}

impl<'a> Plan<'a> {
    fn new(
        policy: &'a Capacity,
        partition: Partition,
        math: Math<'a>,
        donors: &Set<Stake>,
        doomed: &Set<ContainerKey>,
        books: &'a Books,
    ) -> Self {
        let candidate = |key| {
            let own = books
                .container(key)
                .filter(|own| books.node(own.node()).is_some_and(|on| on.partition() == partition))?;
            Some(Candidate { key, node: own.node(), leaf: policy.apps[own.app()].queue, size: own.size() })
        };
        // The warned come first. Then each is taken from the leaf that is furthest above its guarantee.
        let mut ranked = Vec::new();
        for &(leaf, _) in donors.iter().filter(|stake| stake.1 == partition) {
            let mut left = usage(books, leaf, partition).used.clone();
            for own in policy.victims_in_order(leaf, books).into_iter().filter_map(candidate) {
                let load = math.share(&left, &policy.queues[leaf].shares[partition.index()].guarantee);
                ranked.push(((!policy.warned.contains_key(&own.key), std::cmp::Reverse(load.to_bits())), own));
                left -= own.size;
            }
        }
        arrange(&mut ranked, |(rank, _)| *rank);
        let mut plan = Self {
            policy,
            books,
            math,
            partition,
            nodes: books.nodes().filter(|(_, node)| node.partition() == partition).map(|(key, _)| key).collect(),
            candidates: ranked.into_iter().map(|(_, own)| own).collect(),
            by_node: Map::default(),
            taken: Set::default(),
            traded: Set::default(),
            room: Map::default(),
            gains: Map::default(),
            user_gains: Map::default(),
            served: Map::default(),
            places: 0,
            walled_in: Set::default(),
        };
        plan.candidates.iter().for_each(|own| plan.by_node.entry(own.node).or_default().push(*own));
        doomed.iter().filter_map(|key| candidate(*key)).for_each(|own| plan.take(own));
        policy.earmarks.values().flatten().filter(|own| own.partition == partition).for_each(|own| plan.serve(own));
        plan
    }

    /// Finds room for a part of what a leaf lacks. Returns `None` once the round can choose no more.
    fn relieve(
        &mut self,
        leaf: QueueKey,
        budget: &mut Amounts,
        rules: &CapacityPreemption,
        rescues: &mut Vec<Rescue>,
    ) -> Option<()> {
        let (policy, books, math, partition) = (self.policy, self.books, self.math, self.partition);
        let lack = at_least_zero(&(self.guarantee(leaf) - &self.used(leaf)));
        let mut allowance = math.times_up(math.min(&lack, &usage(books, leaf, partition).pending), rules.pace);
        let mut ranks: Vec<Rank> = policy.queues[leaf].leaf().due.iter().copied().collect();
        arrange(&mut ranks, Clone::clone);
        let mut searches: Vec<(&Amounts, Search)> = Vec::new();
        for Rank { app, user, .. } in ranks {
            let application = books.application(app)?;
            'asks: for (key, ask) in application.demand().iter().filter(|(_, ask)| ask.partition() == partition) {
                let (wish, mut own) = (Wish { leaf, app, key, application, ask }, Search::default());
                let is_plain = ask.places() == 0
                    && ask.any().relax
                    && !application.has_blacklist()
                    && application.demand().terms(key).is_none();
                let search = if is_plain { shared(&mut searches, &ask.any().size) } else { &mut own };
                while self.served.get(&(app, key)).copied().unwrap_or(0) < ask.any().count {
                    if !math.has_some(&allowance) || !math.less(&self.used(leaf), self.guarantee(leaf)) {
                        return Some(());
                    }
                    self.places = Some(self.places + 1).filter(|places| *places <= MAX_PLACES)?;
                    let gained = self.user_gains.get(&(leaf, user)).cloned().unwrap_or_default();
                    let is_allowed = policy.passed_user_limit(app, partition, &gained, books).is_none();
                    let Some(rescue) = is_allowed.then(|| self.find(wish, search)).flatten() else { break 'asks };
                    let sizes = rescue.victims.iter().filter_map(|key| books.container(*key)).map(|own| own.size());
                    let cost = sizes.fold(Amounts::ZERO, |cost, size| &cost + size);
                    // However large it is, a round may choose one.
                    let is_first = || rescues.iter().all(|rescue| rescue.victims.is_empty()) && rules.per_round > 0.0;
                    if !rescue.victims.is_empty() {
                        (math.fits(&cost, budget) || is_first()).then_some(())?;
                        *budget -= &cost;
                        allowance -= &rescue.earmark.size;
                    }
                    let needs_help = !rescue.victims.is_empty() || self.is_kept_out(&rescue);
                    *self.room(rescue.node) -= &rescue.earmark.size;
                    self.serve(&rescue.earmark);
                    self.traded.extend(rescue.traded);
                    rescues.extend(needs_help.then_some(rescue));
                }
            }
        }
        Some(())
    }

    /// Whether holds would keep an ask from room that is there, if nothing were done.
    fn is_kept_out(&self, Rescue { node, earmark, .. }: &Rescue) -> bool {
        let all = self.math.taken(usage(self.books, self.books.root(), self.partition));
        match self.books.node(*node).and_then(|node| node.hold()) {
            Some(hold) => (hold.app, hold.key) != (earmark.app, earmark.key),
            None => {
                let held = &usage(self.books, self.books.root(), self.partition).held;
                self.math.has_some(held) && !self.math.fits(&(&all + &earmark.size), self.math.whole)
            }
        }
    }

    /// A node for one container: one with room, or else one that the ask holds, or else that of the first victim.
    fn find(&mut self, wish: Wish, search: &mut Search) -> Option<Rescue> {
        let (books, fit) = (self.books, self.policy.node_fit());
        let is_own =
            |node: &NodeKey| books.node(*node).and_then(|node| node.hold()).is_some_and(|hold| hold.key == wish.key);
        let holds: SmallVec<[_; 4]> =
            wish.application.holds().filter(|node| is_own(node) && !self.traded.contains(node)).collect();
        let traded = holds.first().copied();
        for &node in &holds {
            let has_room = self.size_on(node, wish).is_some_and(|size| fit.allows(&size, self.room(node)));
            if let Some(rescue) = has_room.then(|| self.clear(node, None, wish, Some(node), false)).flatten() {
                return Some(rescue);
            }
        }
        while let Some(&node) = self.nodes.get(search.nodes) {
            let is_free = books.node(node).is_some_and(|node| node.hold().is_none());
            let has_room = is_free && self.size_on(node, wish).is_some_and(|size| fit.allows(&size, self.room(node)));
            if let Some(rescue) = has_room.then(|| self.clear(node, None, wish, traded, false)).flatten() {
                return Some(rescue);
            }
            search.nodes += 1;
        }
        for (may_go_below, (next, failed)) in [false, true].into_iter().zip(&mut search.candidates) {
            if let Some(rescue) = holds.iter().find_map(|node| self.clear(*node, None, wish, Some(*node), may_go_below))
            {
                return Some(rescue);
            }
            while let Some(&first) = self.candidates.get(*next) {
                if !self.taken.contains(&first.key) && !failed.contains(&first.node) {
                    match self.clear(first.node, Some(first), wish, traded, may_go_below) {
                        None => _ = failed.insert(first.node),
                        rescue => return rescue,
                    }
                }
                *next += 1;
            }
        }
        None
    }

    fn size_on(&self, node: NodeKey, wish: Wish) -> Option<Amounts> {
        let node = self
            .books
            .node(node)
            .filter(|node| node.partition() == self.partition && !wish.application.blacklists(node))?;
        let is_allowed = self.books.allows(wish.application.demand().terms(wish.key), wish.application.id(), node);
        Some(nearest(wish.ask, node, self.policy.node_fit()).filter(|_| is_allowed)?.1.clone())
    }

    /// Takes what it needs to for a wish to fit `node` and its queues, or nothing if that cannot be done.
    fn clear(
        &mut self,
        node: NodeKey,
        first: Option<Candidate<'a>>,
        wish: Wish,
        traded: Option<NodeKey>,
        may_go_below: bool,
    ) -> Option<Rescue> {
        let (size, fit, mut victims) = (self.size_on(node, wish)?, self.policy.node_fit(), Vec::new());
        let hold = traded.and_then(|node| self.books.node(node)?.hold());
        let growth = hold.map_or_else(|| size.clone(), |hold| &size - &hold.size);
        let is_hopeless = |full| full == wish.leaf || self.walled_in.contains(&(wish.leaf, may_go_below));
        if self.passed_ceilings(wish.leaf, &growth).next().is_some_and(is_hopeless) {
            return None;
        }
        for own in first.into_iter().chain(self.by_node.get(&node).cloned().unwrap_or_default()) {
            if fit.allows(&size, self.room(node)) {
                break;
            }
            if self.may_take(own, wish.leaf, &size, may_go_below) {
                self.take(own);
                victims.push(own);
            }
        }
        let has_room = fit.allows(&size, self.room(node));
        for at in 0..if has_room { self.candidates.len() } else { 0 } {
            let Some(full) = self.passed_ceilings(wish.leaf, &growth).next() else { break };
            let own = self.candidates[at];
            if self.policy.lineage(own.leaf).any(|(key, _)| key == full)
                && self.may_take(own, wish.leaf, &size, may_go_below)
            {
                self.take(own);
                victims.push(own);
            }
        }
        let suffices = |plan: &mut Self| {
            fit.allows(&size, plan.room(node)) && plan.passed_ceilings(wish.leaf, &growth).next().is_none()
        };
        let is_done = suffices(self);
        self.walled_in.extend((has_room && !is_done).then_some((wish.leaf, may_go_below)));
        // A later, larger victim can make an earlier one needless.
        victims.retain(|own| {
            self.spare(*own);
            let is_needed = is_done && !suffices(self);
            if is_needed {
                self.take(*own);
            }
            is_needed
        });
        let Wish { leaf, app, key, .. } = wish;
        let (earmark, victims) =
            (Earmark { app, key, leaf, partition: self.partition, size }, victims.iter().map(|own| own.key));
        is_done.then(|| Rescue { node, earmark, victims: victims.collect(), traded })
    }

    /// Whether `victim` may go so that `leaf` gets `size`. Below their common parent, the one side must be above its
    /// guarantees and the other below. Only one side may cross them, so that neither can ever undo the move.
    fn may_take(&self, victim: Candidate, leaf: QueueKey, size: &Amounts, may_go_below: bool) -> bool {
        let side = |own, other| {
            let is_common = move |key| self.policy.lineage(other).any(|(above, _)| above == key);
            self.policy.lineage(own).map(|(key, _)| key).take_while(move |key| !is_common(*key))
        };
        let (math, givers, takers) = (self.math, || side(victim.leaf, leaf), || side(leaf, victim.leaf));
        let stays_above = || givers().all(|key| !math.less(&(&self.used(key) - victim.size), self.guarantee(key)));
        let stays_below = || takers().all(|key| !math.less(self.guarantee(key), &(&self.used(key) + size)));
        !self.taken.contains(&victim.key)
            && victim.leaf != leaf
            && givers().all(|key| math.less(self.guarantee(key), &self.used(key)))
            && takers().all(|key| math.less(&self.used(key), self.guarantee(key)))
            && (stays_above() || (may_go_below && stays_below()))
    }

    /// From `leaf` up, the queues that `growth` would take past their ceilings.
    fn passed_ceilings(&self, leaf: QueueKey, growth: &Amounts) -> impl Iterator<Item = QueueKey> {
        self.policy.ceilings(leaf, self.partition, self.books).filter_map(move |(key, ceiling)| {
            let after = &(&self.used(key) + &usage(self.books, key, self.partition).held) + growth;
            (!self.math.fits(&after, ceiling)).then_some(key)
        })
    }

    fn guarantee(&self, queue: QueueKey) -> &'a Amounts {
        &self.policy.queues[queue].shares[self.partition.index()].guarantee
    }

    /// What a queue's containers would use.
    fn used(&self, queue: QueueKey) -> Amounts {
        let used = &usage(self.books, queue, self.partition).used;
        self.gains.get(&queue).map_or_else(|| used.clone(), |gain| used + gain)
    }

    fn room(&mut self, node: NodeKey) -> &mut Amounts {
        self.room.entry(node).or_insert_with(|| self.policy.unclaimed_room(node, self.books))
    }

    fn gain(&mut self, leaf: QueueKey, size: &Amounts) {
        self.policy.lineage(leaf).for_each(|(key, _)| *self.gains.entry(key).or_default() += size);
    }

    fn take(&mut self, victim: Candidate) {
        self.taken.insert(victim.key);
        *self.room(victim.node) += victim.size;
        self.gain(victim.leaf, &(&Amounts::ZERO - victim.size));
    }

    fn spare(&mut self, victim: Candidate) {
        self.taken.swap_remove(&victim.key);
        *self.room(victim.node) -= victim.size;
        self.gain(victim.leaf, victim.size);
    }

    fn serve(&mut self, earmark: &Earmark) {
        self.gain(earmark.leaf, &earmark.size);
        *self.user_gains.entry((earmark.leaf, self.policy.apps[earmark.app].user)).or_default() += &earmark.size;
        *self.served.entry((earmark.app, earmark.key)).or_default() += 1;
    }
}

/// The search of all wishes of `size` that any node would do for.
fn shared<'s, 'a>(searches: &'s mut Vec<(&'a Amounts, Search)>, size: &'a Amounts) -> &'s mut Search {
    let at = searches.iter().position(|(own, _)| *own == size).unwrap_or_else(|| {
        searches.push((size, Search::default()));
        searches.len() - 1
    });
    &mut searches[at].1
}
