//! What one attempt makes of a node: locality, and holds.

use smallvec::SmallVec;

use super::{
    CapacityConfig,
    hash_order::{bucket, node_hash},
    leaf::{Age, Attempt},
    math::NOTHING,
    offer::Offer,
    user_limit::Mode,
};
use crate::scheduler::{Amounts, Application, AskKey, Fit, Locality, Node, NodeKey, OpenAsk, Partition};

/// What an attempt remembers of one key, even after that has closed.
#[derive(Debug, Default)]
pub(super) struct Chances {
    /// Offers since the last local proposal.
    pub(super) misses: u32,
    /// Offers since the last proposal on a node with no label.
    unlabelled_misses: u32,
    holds: Option<Box<Holds>>,
}

#[derive(Debug, Default)]
struct Holds {
    /// With their hashes and ages, oldest first.
    nodes: SmallVec<[(NodeKey, u32, Age); 2]>,
    peak: usize,
    /// Heartbeats of those nodes that had no room yet, since a hold was last made or ended.
    retries: u32,
}

impl Chances {
    pub(super) fn add_hold(&mut self, key: NodeKey, node: &Node, age: Age) {
        let holds = self.holds.get_or_insert_default();
        holds.nodes.push((key, node_hash(node.host()), age));
        (holds.peak, holds.retries) = (holds.peak.max(holds.nodes.len()), 0);
    }

    pub(super) fn remove_hold(&mut self, key: NodeKey) -> Option<Age> {
        let holds = self.holds.as_mut()?;
        let (.., age) = holds.nodes.remove(holds.nodes.iter().position(|(node, ..)| *node == key)?);
        holds.retries = 0;
        self.holds.take_if(|holds| holds.nodes.is_empty());
        Some(age)
    }

    pub(super) fn count_retry(&mut self) {
        if let Some(holds) = &mut self.holds {
            holds.retries = holds.retries.saturating_add(1);
        }
    }

    /// Whether the key needs more than its holds will give it. The longer they take, the more nodes it may hold.
    #[inline]
    fn needs_more<const PLAIN: bool>(
        &self,
        ask: &OpenAsk,
        size: &Amounts,
        maximum: &Amounts,
        offer: &Offer<PLAIN>,
    ) -> bool {
        let Some(holds) = &self.holds else { return true };
        let math = offer.math;
        let largeness = math.ratio(size, maximum).min(math.ratio(&math.minus(maximum, math.minimum), maximum));
        let starving = (holds.retries as f32 / holds.nodes.len() as f32 * (1.0 - largeness)) as i32;
        i64::from(starving) + i64::from(ask.any().count) > holds.nodes.len() as i64
    }

    /// The first of its holds, in Hadoop's order, that frees at least `amount`.
    fn hold_to_give_up<const PLAIN: bool>(&self, amount: &Amounts, offer: &Offer<PLAIN>) -> Option<NodeKey> {
        let holds = self.holds.as_ref()?;
        let is_enough =
            |key| offer.books.node(key).and_then(Node::hold).is_some_and(|h| offer.math.fits(amount, &h.size));
        let enough = holds.nodes.iter().filter(|(key, ..)| is_enough(*key));
        enough.min_by_key(|(_, hash, _)| bucket(*hash, holds.peak)).map(|(key, ..)| *key)
    }
}

/// How many offers an ask passes up before it takes a node at `level`.
#[inline]
pub(super) fn patience(ask: &OpenAsk, level: Locality, nodes: usize, config: &CapacityConfig) -> f32 {
    let delay = config.node_locality_delay as f32;
    let wait = match (level, config.rack_locality_delay) {
        (Locality::Host, _) => return -1.0,
        (Locality::Rack, _) => delay,
        (Locality::Any, _) if ask.places() == 0 => return -1.0,
        (Locality::Any, Some(more)) => delay + more as f32,
        (Locality::Any, None) => ask.any().count as f32 * (ask.places() as f32 / nodes as f32).min(1.0),
    };
    wait.min(nodes as f32)
}

/// How far a key got with a node.
pub(super) enum Step<T> {
    Found(Locality, T),
    /// The ask may not be relaxed to this node.
    Forbidden,
    Nothing,
}

/// Tries the sizes that an ask has for a node, the most local first, as far as its wait allows.
#[inline(always)]
pub(super) fn by_locality<'a, T>(
    ask: &'a OpenAsk,
    node: &Node,
    has_waited: impl Fn(Locality) -> bool,
    try_size: impl Fn(&'a Amounts) -> Option<T>,
) -> Step<T> {
    let wanted = |level| ask.entry(node, level).filter(|entry| entry.count > 0);
    let rack = if ask.places() > 0 { wanted(Locality::Rack) } else { None };
    let mut next = match rack {
        Some(rack) => wanted(Locality::Host).map_or((Locality::Rack, rack), |host| (Locality::Host, host)),
        None => (Locality::Any, ask.any()),
    };
    loop {
        let (level, entry) = next;
        if level != Locality::Host && !entry.relax {
            return Step::Forbidden;
        }
        if has_waited(level)
            && let Some(found) = try_size(&entry.size)
        {
            return Step::Found(level, found);
        }
        next = match (level, rack) {
            (Locality::Any, _) => return Step::Nothing,
            (Locality::Host, Some(rack)) => (Locality::Rack, rack),
            _ => (Locality::Any, ask.any()),
        };
    }
}

/// The level and size at which an ask could run on a node, once it has waited long enough and there is room.
pub(super) fn nearest<'a>(ask: &'a OpenAsk, node: &Node, fit: Fit) -> Option<(Locality, &'a Amounts)> {
    match by_locality(ask, node, |_| true, |size| fit.allows(size, node.capacity()).then_some(size)) {
        Step::Found(level, size) => Some((level, size)),
        Step::Forbidden | Step::Nothing => None,
    }
}

/// What to do with a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Grant a container, and give up the hold on this other node.
    Grant(Option<NodeKey>),
    Hold,
}

pub(super) enum Verdict<'a> {
    /// With the size.
    Propose(AskKey, Locality, Action, &'a Amounts),
    /// The leaf has no room for what this attempt wants next.
    Full,
    Pass,
}

/// The limits under which an attempt looks at a node.
pub(super) struct Budget<'a> {
    /// What the leaf may still take.
    pub(super) room: &'a Amounts,
    /// How far the user is over their limit.
    pub(super) excess: &'a Amounts,
    /// The leaf's largest container, as it is set.
    pub(super) maximum: &'a Amounts,
}

impl Attempt {
    /// What it remembers of `key`.
    #[inline]
    pub(super) fn chances(&mut self, key: AskKey) -> &mut Chances {
        // Unlike `entry`, this hashes nothing while there is only one key.
        let at = self.chances.get_index_of(&key).unwrap_or_else(|| self.chances.insert_full(key, Chances::default()).0);
        &mut self.chances[at]
    }

    /// Hadoop remembers each key for as long as the attempt lasts. A host with no ResourceManager never uses one twice.
    pub(super) fn forget_if_closed(&mut self, key: AskKey, app: &Application) {
        if app.demand().get(key).is_none() && self.chances.get(&key).is_some_and(|chances| chances.holds.is_none()) {
            self.chances.swap_remove(&key);
        }
    }

    /// Goes through the open keys, up to the first that could use the node.
    #[inline]
    pub(super) fn consider<'a, const PLAIN: bool>(
        &mut self,
        app: &'a Application,
        budget: &Budget,
        offer: &mut Offer<PLAIN>,
        config: &CapacityConfig,
    ) -> Verdict<'a> {
        let (nodes, is_lent) = (offer.books.nodes().len(), offer.mode() == Mode::Lent);
        if is_lent && app.awaits_master() && !config.masters_may_borrow {
            offer.has_counted = true;
            return Verdict::Pass;
        }
        let held = if config.looks_past_holds { &app.usage(offer.partition()).held } else { &NOTHING };
        let room = offer.math.plus(budget.room, held);
        for (key, ask) in app.demand().iter() {
            let (chances, size) = (self.chances(key), &ask.any().size);
            if !config.looks_past_holds && !chances.needs_more(ask, size, budget.maximum, offer) {
                continue;
            }
            if !offer.math.fits(size, &room) {
                return Verdict::Full;
            }
            offer.has_counted = true;
            let is_unlabelled = ask.partition() == Partition::DEFAULT;
            if !PLAIN {
                chances.unlabelled_misses = chances.unlabelled_misses.saturating_add(is_unlabelled.into());
            }
            if is_lent && (!is_unlabelled || (chances.unlabelled_misses as usize) < nodes) {
                return Verdict::Pass;
            }
            if offer.math.known(ask.partition()) != offer.asked()
                || !offer.books.allows(app.demand().terms(key), app.id(), offer.node)
            {
                continue;
            }
            if app.blacklists(offer.node) {
                return Verdict::Pass;
            }
            let misses = chances.misses.saturating_add(1);
            let has_waited = |level| misses as f32 > patience(ask, level, nodes, config);
            match by_locality(ask, offer.node, has_waited, |size| try_size(size, ask, chances, budget, offer, config)) {
                Step::Forbidden => {}
                Step::Nothing => {
                    chances.misses = misses;
                    return Verdict::Pass;
                }
                Step::Found(level, action) => {
                    let resets = level == Locality::Host || (level == Locality::Rack && config.rack_resets_delay);
                    chances.misses = if resets { 0 } else { misses };
                    if offer.partition() == Partition::DEFAULT {
                        chances.unlabelled_misses = 0;
                    }
                    return Verdict::Propose(
                        key,
                        level,
                        action,
                        ask.entry(offer.node, level).map_or(size, |entry| &entry.size),
                    );
                }
            }
        }
        Verdict::Pass
    }
}

#[inline(always)]
fn try_size<const PLAIN: bool>(
    size: &Amounts,
    ask: &OpenAsk,
    chances: &Chances,
    budget: &Budget,
    offer: &Offer<PLAIN>,
    config: &CapacityConfig,
) -> Option<Action> {
    let math = offer.math;
    if !offer.fit.allows(size, offer.node.capacity()) {
        return None;
    }
    let needs_more = chances.needs_more(ask, size, budget.maximum, offer);
    let over_queue = math.minus(size, budget.room);
    let short = math.max(&over_queue, budget.excess);
    let must_trade = config.looks_past_holds && math.has_some(short);
    if !offer.fit.allows(size, offer.node.free()) {
        (needs_more && !must_trade).then_some(Action::Hold)
    } else if must_trade || (config.looks_past_holds && !needs_more) {
        chances.hold_to_give_up(if must_trade { short } else { size }, offer).map(|node| Action::Grant(Some(node)))
    } else {
        Some(Action::Grant(None))
    }
}
