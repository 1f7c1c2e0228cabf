//! The settings of the whole scheduler.

use std::{collections::BTreeMap, time::Duration};

use super::{CapacityQueue, Mapping};
use crate::records::{Text, secs};

/// Defines by-value setters for private fields.
macro_rules! setters {
    ($($(#[$doc:meta])* $field:ident: $type:ty $(as $wrap:path)?;)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $field(mut self, value: $type) -> Self {
            self.$field = $($wrap)?(value);
            self
        }
    )*};
}
pub(in crate::scheduler) use setters;

/// Which resources count (`resource-calculator`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Calculator {
    /// Memory alone. Every container gets one core and no custom resource, and nodes can be overdrawn in cores.
    #[default]
    Memory,
    /// All types. Amounts are compared by their largest share of the cluster.
    Dominant,
}

/// The settings of a [`Capacity`](super::Capacity) scheduler, which checks them when it is made or refreshed.
///
/// Each setter names the Hadoop property that it mirrors, without the prefix `yarn.scheduler.capacity.`.
/// The default has one queue, `root.default`.
#[derive(Clone, Debug, PartialEq)]
pub struct CapacityConfig {
    pub(super) root: CapacityQueue,
    pub(super) calculator: Calculator,
    pub(super) max_applications: usize,
    pub(super) max_applications_per_queue: Option<usize>,
    pub(super) max_priority: i32,
    pub(super) master_share: f32,
    pub(super) default_user_max_running: Option<usize>,
    pub(super) max_running_by_user: BTreeMap<Text, usize>,
    pub(super) node_locality_delay: i32,
    pub(super) rack_locality_delay: Option<u32>,
    pub(super) rack_resets_delay: bool,
    pub(super) looks_past_holds: bool,
    pub(super) masters_may_borrow: bool,
    pub(super) grants_per_heartbeat: Option<u32>,
    pub(super) off_switch_per_heartbeat: u32,
    pub(super) mappings: Vec<Mapping>,
    pub(super) mappings_override: bool,
    pub(super) preemption: Option<CapacityPreemption>,
    pub(super) idle_queue_lifetime: Option<Duration>,
    pub(super) retired: Vec<Text>,
}

impl Default for CapacityConfig {
    fn default() -> Self {
        Self::new([CapacityQueue::percent("default", 100.0)])
    }
}

impl CapacityConfig {
    /// Hadoop's defaults, with these queues under the root.
    pub fn new(queues: impl IntoIterator<Item = CapacityQueue>) -> Self {
        Self::with_root(CapacityQueue::new("root").children(queues))
    }

    /// Hadoop's defaults, with a root that has settings of its own. It must be called `root`.
    pub fn with_root(root: CapacityQueue) -> Self {
        Self {
            root,
            calculator: Calculator::Memory,
            max_applications: 10_000,
            max_applications_per_queue: None,
            max_priority: 0,
            master_share: 0.1,
            default_user_max_running: None,
            max_running_by_user: BTreeMap::new(),
            node_locality_delay: 40,
            rack_locality_delay: None,
            rack_resets_delay: true,
            looks_past_holds: true,
            masters_may_borrow: false,
            grants_per_heartbeat: Some(100),
            off_switch_per_heartbeat: 1,
            mappings: Vec::new(),
            mappings_override: false,
            preemption: None,
            idle_queue_lifetime: None,
            retired: Vec::new(),
        }
    }

    setters! {
        /// Which resources count. Default: memory (`resource-calculator`).
        calculator: Calculator;
        /// The most applications in the cluster. By default each leaf takes the part of it that it is guaranteed of
        /// the cluster. Default: 10,000 (`maximum-applications`).
        max_applications: usize;
        /// The most applications in each leaf with no limit of its own (`global-queue-max-application`).
        max_applications_per_queue: usize as Some;
        /// Higher application priorities are lowered to this. Default: 0 (`yarn.cluster.max-application-priority`).
        max_priority: i32;
        /// The fraction of a leaf that ApplicationMasters may use, unless it has its own. Default: 0.1
        /// (`maximum-am-resource-percent`).
        master_share: f32;
        /// How many applications each user may run at once. Default: any (`user.max-parallel-apps`).
        default_user_max_running: usize as Some;
        /// How many offers an ask for a host passes up before it takes the rack, at most one for each node. Below 1
        /// it does not wait. Default: 40 (`node-locality-delay`).
        node_locality_delay: i32;
        /// How many more it passes up before it takes any node. By default that depends on how many places it names
        /// (`rack-locality-additional-delay`).
        rack_locality_delay: u32 as Some;
        /// Whether a grant on the rack starts the wait anew. Default: yes (`rack-locality-full-reset`).
        rack_resets_delay: bool;
        /// Whether an application at a limit may trade a hold for room on another node. Default: yes
        /// (`reservations-continue-look-all-nodes`).
        looks_past_holds: bool;
        /// Whether an ApplicationMaster with no label may run in a non-exclusive partition. Default: no
        /// (`yarn.resourcemanager.node-labels.am.allow-non-exclusive-allocation`).
        masters_may_borrow: bool;
        /// The most grants in one heartbeat, if there is a limit. Default: 100
        /// (`per-node-heartbeat.maximum-container-assignments`).
        grants_per_heartbeat: Option<u32>;
        /// The most of those that go to neither a named host nor a named rack. Default: 1
        /// (`per-node-heartbeat.maximum-offswitch-assignments`).
        off_switch_per_heartbeat: u32;
        /// Whether mappings also apply to submissions that name a queue other than `default`. Default: no
        /// (`queue-mappings-override.enable`).
        mappings_override: bool;
        /// Turns preemption on (`yarn.resourcemanager.scheduler.monitor.enable`).
        preemption: CapacityPreemption as Some;
        /// Removes [created](super::AutoCreate::weighted) queues that stay empty. They are looked at this often, and
        /// go when found empty twice with no submission in between. By default they stay
        /// (`auto-queue-creation-v2.queue-expiration-time`).
        idle_queue_lifetime: Duration as Some;
    }

    /// How many applications one user may run at once (`user.NAME.max-parallel-apps`).
    #[must_use]
    pub fn user_max_running(mut self, user: impl Into<Text>, limit: usize) -> Self {
        self.max_running_by_user.insert(user.into(), limit);
        self
    }

    /// Adds a mapping. They are tried in order, until one gives a queue or refuses (`queue-mappings`).
    #[must_use]
    pub fn mapping(mut self, mapping: Mapping) -> Self {
        self.mappings.push(mapping);
        self
    }

    /// Lets a refresh remove the queue with this full name without its having been stopped by an earlier one
    /// (`Q.state` = `STOPPED`, for a queue that is no longer listed).
    #[must_use]
    pub fn retire(mut self, path: impl Into<Text>) -> Self {
        self.retired.push(path.into());
        self
    }
}

/// How queues below their guarantee get room back from those above theirs.
///
/// Each setter names its Hadoop property, without the prefix `yarn.resourcemanager.monitor.capacity.preemption.`.
#[derive(Clone, Debug, PartialEq)]
pub struct CapacityPreemption {
    pub(super) interval: Duration,
    pub(super) wait_before_kill: Duration,
    pub(super) per_round: f32,
    pub(super) dead_zone: f64,
    pub(super) pace: f64,
    pub(super) only_if_it_helps: bool,
}

impl Default for CapacityPreemption {
    fn default() -> Self {
        Self {
            interval: secs(3),
            wait_before_kill: secs(15),
            per_round: 0.1,
            dead_zone: 0.1,
            pace: 0.2,
            only_if_it_helps: false,
        }
    }
}

impl CapacityPreemption {
    setters! {
    /// Rounds fall on the multiples of this. Default: 3 s (`monitoring_interval`).
    interval: Duration;
    /// The least time from a container's warning to its end. Default: 15 s (`max_wait_before_kill`).
    wait_before_kill: Duration;
    /// The most that one round may choose, as a fraction of the cluster. By Hadoop's rule a container that is larger
    /// is never chosen. Default: 0.1 (`total_preemption_per_round`).
    per_round: f32;
    /// A leaf may exceed its guarantee by this fraction of it and be left alone. Default: 0.1
    /// (`max_ignored_over_capacity`).
    dead_zone: f64;
    /// The fraction of a leaf's excess that one round goes after. Default: 0.2 (`natural_termination_factor`).
    pace: f64;
    /// Whether containers are only ever taken to make room on one node for one ask, which then gets it. That is
    /// always so with no ResourceManager. Default: no; Hadoop's rule is followed until it has killed in vain.
    only_if_it_helps: bool; }
}
