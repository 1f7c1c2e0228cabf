//! Hadoop's Capacity scheduler: a tree of queues, each guaranteed a part of the cluster and able to borrow the rest.
//!
//! ```
//! use worsted::records::Timestamp;
//! use worsted::rm::{ResourceManager, RmConfig};
//! use worsted::scheduler::capacity::{Capacity, CapacityConfig, Ceiling, Mapping, CapacityPreemption, CapacityQueue};
//! use worsted::token::Secret;
//!
//! let config = CapacityConfig::new([
//!     CapacityQueue::percent("prod", 70.0).children([CapacityQueue::weight("etl", 2.0), CapacityQueue::weight("web", 1.0)]),
//!     CapacityQueue::percent("dev", 30.0).ceiling(Ceiling::Percent(50.0)).user_limit_factor(2.0),
//! ]);
//! let policy = Capacity::new(config.mapping(Mapping::everyone("dev")).preemption(CapacityPreemption::default()))?;
//! let rm = ResourceManager::new(RmConfig::default(), policy, Secret::from_seed(1), Timestamp::ZERO)?;
//! assert!(rm.books().find_queue("root.prod.etl").is_some());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod admission;
mod attempts;
mod changes;
mod check;
mod config;
mod created;
mod earmarks;
mod explain;
mod grants;
mod ideal;
mod ladder;
mod leaf;
mod line;
mod mapping;
mod math;
mod offer;
mod placing;
mod preemption;
mod priorities;
mod queue_config;
mod refresh;
mod rescue;
mod reserved;
mod shares;
mod summary;
mod tree;
mod user_limit;
mod users;
mod victims;
mod visit;
mod waiting;

use std::time::Duration;

pub(super) use self::{config::setters, math::Math};
pub use check::{CapacityError, Problem};
pub use config::{Calculator, CapacityConfig, CapacityPreemption};
pub use mapping::{Fallback, Mapping, Target};
pub use priorities::PriorityRight;
pub use queue_config::{AutoCreate, CapacityQueue, Ceiling, Guarantee, Order};
use slotmap::SecondaryMap;
use smallvec::SmallVec;
pub use summary::{Entitlement, QueueSummary};

use self::{
    earmarks::Earmark,
    leaf::{Age, App, Apps},
    line::Line,
    math::is_some,
    preemption::{Losses, Stake},
    tree::Queue,
};
use super::{
    Admission, Amounts, AppKey, AskKey, Blocked, Books, Change, ContainerKey, Fit, Label, Node, NodeKey, Partition,
    Policy, QueueKey, QueueRight, Rejection, ReservationRules, Transaction, User, hash_order,
};
use crate::{
    collections::Map,
    protocol::SubmitError,
    records::{Text, Timestamp},
};

/// Hadoop's Capacity scheduler, as it schedules on node heartbeats. See the [module](self) for an example.
///
/// A node goes to the queue that is furthest below its guarantee, and there to the first application whose user is
/// within their limit. The default has one queue, `root.default`.
#[derive(Debug, Default)]
pub struct Capacity {
    config: CapacityConfig,
    /// Whether there is no ResourceManager, so that nothing need drift as it does in Hadoop.
    is_alone: bool,
    /// Whether the paths that are compiled as `PLAIN` apply. See [`Math`].
    is_plain: bool,
    queues: SecondaryMap<QueueKey, Queue>,
    /// The queues by the last parts of their names.
    short_names: Map<Text, SmallVec<[QueueKey; 1]>>,
    /// Whether the nodes have changed since the queues' entitlements were worked out.
    is_outdated: bool,
    apps: Apps,
    /// An application between its admission and the news of its key.
    admitted: Option<App>,
    attempts_made: u64,
    /// Each user's attempts that count towards the limits on running applications.
    running: Map<Text, usize>,
    /// The attempts that wait for those limits, by age.
    held_back: Line<(u64, AppKey), (QueueKey, Text)>,
    /// Room for the rungs and keys of the queues that an offer has taken off their ladders.
    passed: Vec<(usize, u64)>,
    /// Goes up with anything that could give an offer another outcome.
    changes: u64,
    /// For each partition, `changes` when an offer there last came to nothing, and would have on any of its nodes.
    stalled_at: Vec<Option<u64>>,
    /// The containers that began as holds. Preemption takes the youngest first, and they are as old as their holds.
    once_held: Map<ContainerKey, Age>,
    /// When each victim of preemption was warned.
    warned: Map<ContainerKey, Timestamp>,
    losses: Map<Stake, Losses>,
    earmarks: Map<NodeKey, Vec<Earmark>>,
    next_round: Option<Timestamp>,
    next_sweep: Option<Timestamp>,
}

/// The first multiple of `period` after `now`, if time goes on that long.
fn next_multiple(period: Duration, now: Timestamp) -> Option<Timestamp> {
    let period = u64::try_from(period.as_millis()).ok()?;
    now.as_millis().checked_div(period)?.checked_add(1)?.checked_mul(period).map(Timestamp::from_millis)
}

impl Capacity {
    /// The policy, if `config` is valid.
    pub fn new(config: CapacityConfig) -> Result<Self, CapacityError> {
        config.check()?;
        Ok(Self { config, ..Self::default() })
    }

    /// The settings that it was made or last refreshed with.
    pub fn config(&self) -> &CapacityConfig {
        &self.config
    }

    /// Notes a change, which the next offer and the next round of preemption must look at.
    #[inline]
    fn stir(&mut self, books: &Books) {
        self.changes += 1;
        if self.config.preemption.is_some() && self.next_round.is_none() {
            self.arm_round(books);
        }
    }

    fn arm_round(&mut self, books: &Books) {
        let rules = self.config.preemption.as_ref().filter(|_| !self.apps.is_empty());
        self.next_round = self.next_round.or_else(|| next_multiple(rules?.interval, books.now()));
    }

    /// Has the next round of preemption run, for a host whose clock is about to jump past it.
    #[cfg(feature = "formats")]
    pub(crate) fn wake(&mut self, txn: &mut Transaction<'_>) {
        self.arm_round(txn.books());
    }

    /// Whether an offer of a node in `partition` that is not held would change nothing.
    #[inline]
    fn is_stalled(&self, partition: Partition, books: &Books) -> bool {
        let Some(stalled_at) = self.stalled_at.get(partition.index()) else { return true };
        *stalled_at == Some(self.changes) || self.queues[books.root()].shares[partition.index()].ladder.is_empty()
    }

    /// The types in which a container must fit its node.
    #[inline]
    fn node_fit(&self) -> Fit {
        if self.is_alone { Fit::All } else { self.fit() }
    }

    fn leaf_settings(&self, name: &str, books: &Books) -> Option<&CapacityQueue> {
        Some(&self.queues[self.find(name, books)?]).filter(|queue| queue.leaf.is_some()).map(|queue| &*queue.settings)
    }
}

impl Policy for Capacity {
    fn offer(&mut self, node: NodeKey, txn: &mut Transaction<'_>) {
        if self.is_plain { self.heartbeat::<true>(node, txn) } else { self.heartbeat::<false>(node, txn) }
    }

    fn start(&mut self, txn: &mut Transaction<'_>) {
        self.plant(txn);
    }

    fn admit(&mut self, admission: &Admission, txn: &mut Transaction<'_>) -> Result<QueueKey, Rejection> {
        self.let_in(admission, txn)
    }

    fn changed(&mut self, change: Change<'_>, books: &Books) {
        self.follow(change, books);
    }

    fn fit(&self) -> Fit {
        match self.config.calculator {
            Calculator::Memory => Fit::Memory,
            Calculator::Dominant => Fit::All,
        }
    }

    fn normalize(&self, size: &Amounts, maximum: &Amounts, books: &Books) -> Amounts {
        Math::new(self.config.calculator, books).normalize(size, maximum)
    }

    fn headroom(&mut self, app: AppKey, books: &Books) -> Amounts {
        let headroom = if self.is_plain {
            self.read_headroom::<true>(app, books)
        } else {
            self.read_headroom::<false>(app, books)
        };
        headroom.unwrap_or_default()
    }

    fn may_place(&mut self, app: AppKey, node: NodeKey, size: &Amounts, books: &Books) -> bool {
        books.node(node).is_some_and(|node| self.agrees_to(app, node.partition(), size, books))
    }

    fn keeps_hold_on_resize(&self) -> bool {
        false
    }

    fn check_submission(&self, admission: &mut Admission, books: &Books) -> Result<(), SubmitError> {
        self.place(admission, books)
    }

    fn maximum_allocation(&self, queue: &str, books: &Books) -> Option<Amounts> {
        let settings = self.leaf_settings(queue, books).filter(|settings| !settings.max_allocation.is_empty())?;
        Some(shares::largest_container(settings, books))
    }

    fn default_partition(&self, queue: &str, books: &Books) -> Partition {
        let settings = (books.partitions().len() > 1).then(|| self.leaf_settings(queue, books)).flatten();
        settings.and_then(|settings| books.find_partition(settings.default_label.as_ref()?)).unwrap_or_default()
    }

    fn may_use_partition(&self, queue: &str, partition: Partition, books: &Books) -> bool {
        self.find(queue, books).is_none_or(|key| self.queues[key].settings.may_use(books.partition(partition).label()))
    }

    fn has_right(&self, user: &User, right: QueueRight, queue: &str, books: &Books) -> bool {
        self.grants(user, right, queue, books).unwrap_or(false)
    }

    fn move_application(&mut self, app: AppKey, queue: &str, txn: &mut Transaction<'_>) -> Result<(), Rejection> {
        self.relocate(app, queue, txn)
    }

    fn change_priority(&self, _: AppKey, priority: i32, _: &Books) -> i32 {
        priority.min(self.config.max_priority)
    }

    fn may_set_priority(&self, user: &User, app: AppKey, priority: i32, _: &Books) -> bool {
        let priority = priority.min(self.config.max_priority);
        self.apps.get(app).is_none_or(|app| self.queues[app.queue].settings.allows_priority(user, priority))
    }

    fn explain(&self, app: AppKey, key: AskKey, books: &Books) -> Option<Blocked> {
        self.obstacle(app, key, books)
    }

    fn share(&self, queue: QueueKey, books: &Books) -> Option<super::Share> {
        self.queues.contains_key(queue).then(|| self.total_share(queue, books))
    }

    fn find_queue(&self, name: &str, books: &Books) -> Option<QueueKey> {
        self.find(name, books)
    }

    fn limit_lifetime(&self, queue: &str, asked: Option<Duration>, books: &Books) -> Option<Duration> {
        self.lifetime_in(queue, asked, books)
    }

    fn reservation_rules(&self, queue: QueueKey) -> Option<(&ReservationRules, Calculator)> {
        Some((self.queues.get(queue)?.settings.reservable.as_deref()?, self.config.calculator))
    }

    fn divide_reserved(&mut self, queue: QueueKey, parts: &[(Text, f32)], txn: &mut Transaction<'_>) {
        self.divide(queue, parts, txn);
    }

    fn is_idle(&self, books: &Books) -> bool {
        let is_idle = |(partition, label): (_, &Label)| label.nodes() == 0 || self.is_stalled(partition, books);
        !is_some(&books.usage().held) && self.earmarks.is_empty() && books.partitions().all(is_idle)
    }

    fn is_idle_on(&self, node: NodeKey, books: &Books) -> bool {
        let math = Math::new(self.config.calculator, books);
        let is_idle = |node: &Node| node.hold().is_none() && !self.is_wanted(node, math, books);
        !self.earmarks.contains_key(&node) && books.node(node).is_none_or(is_idle)
    }

    fn poll_timeout(&self) -> Option<Timestamp> {
        self.next_round.into_iter().chain(self.next_sweep).min()
    }

    fn handle_timeout(&mut self, txn: &mut Transaction<'_>) {
        let now = txn.now();
        self.changes += 1;
        if let (Some(_), Some(rules)) = (self.next_round.take_if(|due| *due <= now), self.config.preemption.clone())
            && self.preempt(&rules, txn)
        {
            self.arm_round(txn.books());
        }
        if let (Some(_), Some(lifetime)) = (self.next_sweep.take_if(|due| *due <= now), self.config.idle_queue_lifetime)
        {
            let has_more = self.remove_idle_queues(lifetime, txn);
            self.next_sweep = next_multiple(lifetime, now).filter(|_| has_more);
            self.arm_round(txn.books());
        }
    }
}

impl super::Refresh for Capacity {
    type Config = CapacityConfig;
    type Error = CapacityError;

    /// Replaces the configuration, or changes nothing if the new one is refused (`yarn rmadmin -refreshQueues`).
    ///
    /// Queues can be added. One can be removed, or turned from a leaf into a parent, once it is stopped and has no
    /// applications. Created queues stay, and take on their templates anew. The calculator cannot change, and a leaf's
    /// largest container cannot shrink.
    fn refresh(&mut self, config: CapacityConfig, txn: &mut Transaction<'_>) -> Result<(), CapacityError> {
        self.reconfigure(config, txn)
    }
}
