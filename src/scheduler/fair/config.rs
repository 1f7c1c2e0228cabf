use std::{collections::BTreeMap, ops::Bound, time::Duration};

use super::{FairError, FairPreemption, FairQueue, Limit, Order, Rule, path, placement, settings::settings};
use crate::{
    records::{Resource, ResourceTypes, Text, millis, secs},
    scheduler::Amounts,
};

/// How many containers one offer of a node can grant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grants {
    /// One (`assignmultiple` off).
    #[default]
    One,
    /// Until they have taken more than half of what was free (`assignmultiple` with `dynamic.max.assign`).
    HalfOfFree,
    /// Up to this many, which is at least 1 (`assignmultiple` with `max.assign`).
    UpTo(u32),
    /// All that fit.
    All,
}

settings! {
    /// The settings of a [`Fair`](super::Fair) policy. The defaults are Hadoop's; [`drf`](Self::drf) has others.
    ///
    /// They are checked together when the policy is made. Each names the property (`F.` stands for
    /// `yarn.scheduler.fair.`) or the element of an allocation file that it stands for.
    FairConfig {
        /// The custom resources that the settings may name. Default: none (`yarn.resource-types`).
        resource_types: ResourceTypes = ResourceTypes::default(), from ResourceTypes;
        /// How many containers one offer can grant. Default: one (`F.assignmultiple`).
        grants: Grants = Grants::One, from Grants;
        /// How many offers an ask passes up before it goes from its hosts to its racks, and then to any node, as parts
        /// of the number of nodes from 0 to 1. Default: no delay (`F.locality.threshold.node` and `.rack`).
        locality_delay: Option<(f32, f32)> = None, from Option<(f32, f32)>;
        /// The part of all nodes, or of a rack's, that one application may hold for asks that do not fit yet. With
        /// `None`, no node is ever held. Default: 0.05 (`F.reservable-nodes`).
        holdable_nodes: Option<f32> = Some(0.05), from Option<f32>;
        /// The smallest ask that may hold a node, in increments. Default: 2
        /// (`yarn.scheduler.reservation-threshold.increment-multiple`).
        hold_threshold: f32 = 2.0, from f32;
        /// Sizes are rounded up to a multiple of this, where it is not 0. Default: 1024 MB and 1 core
        /// (`yarn.scheduler.increment-allocation-mb` and `-vcores`, `yarn.resource-types.NAME.increment-allocation`).
        increment: Resource = Resource::new(1024, 1), from Resource;
        /// Demand and shares are renewed at multiples of this, and when a node joins or leaves. Default: 500 ms
        /// (`F.update-interval-ms`).
        update_interval: Duration = millis(500), from Duration;

        /// Empty undeclared queues are deleted at multiples of this, or never. Default: 10 s.
        sweep_interval: Option<Duration> = Some(secs(10)), from Option<Duration>;
        /// Whether an application's weight is the logarithm of its demand. Default: false (`F.sizebasedweight`).
        size_based_weight: bool = false, from bool;
        /// The rules that choose a queue. The first answer wins, and the last rule, but no other, must be sure to
        /// answer. Default: the queue that is named, and otherwise the user's (`queuePlacementPolicy`).
        placement: Vec<Rule> = vec![Rule::specified(), Rule::user()], from Vec<Rule>;
        /// Turns preemption on. Default: off (`F.preemption`).
        preemption: Option<FairPreemption> = None, from FairPreemption;
        /// The order of a queue that has none; not FIFO. Default: fair (`defaultQueueSchedulingPolicy`).
        default_order: Order = Order::Fair, from Order;
        /// The maximum of a queue that has none, the root included. Default: unlimited (`queueMaxResourcesDefault`).
        default_max: Limit = Limit::UNLIMITED, from impl Into<Limit> as Limit;
        /// Likewise for running applications. Default: unlimited (`queueMaxAppsDefault`).
        default_max_running: Option<usize> = None, from usize;
        /// Likewise for ApplicationMasters' share. Default: 0.5 (`queueMaxAMShareDefault`).
        default_master_share: f32 = 0.5, from f32;
        /// How many applications a user without a limit may run. Default: unlimited (`userMaxAppsDefault`).
        default_user_max_running: Option<usize> = None, from usize;
    }
    private {
        declared: BTreeMap<Text, FairQueue>,
        users: BTreeMap<Text, usize>,
        is_standalone: bool,
        is_scripted: bool,
    }
}

/// A declared queue, with the defaults filled in.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct QueueSummary {
    /// Its full name.
    pub path: Text,
    /// Whether applications can go into it.
    pub is_leaf: bool,
    /// Its order.
    pub order: Order,
    /// Its weight.
    pub weight: f32,
    /// Its minimum.
    pub min: Resource,
    /// Its maximum, before that is raised to the minimum.
    pub max: Limit,
    /// How many applications may run in or below it.
    pub max_running: Option<usize>,
    /// The part of its share that ApplicationMasters may use, if it is a leaf with such a limit.
    pub master_share: Option<f32>,
}

impl FairConfig {
    /// Settings for use without a ResourceManager: dominant resource fairness, with none of Hadoop's traps.
    ///
    /// - Sizes are not rounded, ApplicationMasters have no limit, and no node is held.
    /// - Demand and shares are fresh on every offer, which grants all that fits. An ask that does not fit does not
    ///   block its application's later ones.
    /// - An application goes into the queue that it names, which is made if need be.
    /// - Preemption, if it is turned on, counts every resource type, and takes only what a waiting ask can use.
    pub fn drf() -> Self {
        Self { is_standalone: true, ..Self::default() }
            .default_order(Order::Drf)
            .grants(Grants::All)
            .holdable_nodes(None)
            .increment(Resource::ZERO)
            .default_master_share(-1.0)
            .placement(vec![Rule::specified(), Rule::queue("default")])
    }

    /// Declares a queue, and with default settings those above it that are not declared. The leading `root.` may be
    /// left out.
    ///
    /// As in Hadoop, a queue whose [`Order`] does not go with its parent's is never made, and takes no applications.
    /// [`unmade_queues`](Self::unmade_queues) lists them.
    #[must_use]
    pub fn queue(mut self, path: &str, settings: FairQueue) -> Self {
        self.declare(&path::full(path), settings);
        self
    }

    /// How many applications one user may run (`maxRunningApps` in `user`).
    #[must_use]
    pub fn user_max_running(mut self, user: impl Into<Text>, limit: usize) -> Self {
        self.users.insert(user.into(), limit);
        self
    }

    /// The root and the declared queues that are made, each parent before its children, siblings by name.
    pub fn queues(&self) -> Vec<QueueSummary> {
        let (plain, mut paths) = (FairQueue::new(), Vec::from_iter(self.paths().filter(|path| self.can_make(path))));
        paths.sort_by(|a, b| a.split('.').cmp(b.split('.')));
        let summary = |path: &str| {
            let (own, is_leaf) = (self.declared.get(path).unwrap_or(&plain), !self.is_parent(path));
            QueueSummary {
                path: path.into(),
                is_leaf,
                order: self.order_of(path),
                weight: own.weight,
                min: own.min.clone(),
                max: own.max.as_ref().unwrap_or(&self.default_max).clone(),
                max_running: own.max_running.or(self.default_max_running),
                master_share: self.master_share_of(own).filter(|_| is_leaf),
            }
        };
        paths.into_iter().map(summary).collect()
    }

    /// The declared queues that are never made: a `drf` queue below another kind, a `fifo` parent, and those below.
    pub fn unmade_queues(&self) -> impl Iterator<Item = &str> {
        self.paths().filter(|path| !self.can_make(path))
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        [path::ROOT].into_iter().chain(self.declared.keys().map(Text::as_str).filter(|path| *path != path::ROOT))
    }

    fn can_make(&self, path: &str) -> bool {
        path::descent(path).all(|path| {
            path::parent(path).is_none_or(|parent| {
                let order = self.order_of(path);
                self.order_of(parent).allows_child(order) && !(order == Order::Fifo && self.is_parent(path))
            })
        })
    }

    pub(crate) fn declare(&mut self, path: &str, settings: FairQueue) {
        // A malformed path is refused later, and needs no parents until then.
        for above in path::descent(path).skip(1).take_while(|_| path::is_valid(path)) {
            self.declared.entry(above.into()).or_default();
        }
        self.declared.insert(path.into(), settings);
    }

    /// The declared queues below `path`, at any depth.
    pub(super) fn below(&self, path: &str) -> impl Iterator<Item = &Text> {
        // A slash follows the dot in the order of characters.
        let (first, end) = (format!("{path}."), format!("{path}/"));
        self.declared.range::<str, _>((Bound::Included(&*first), Bound::Excluded(&*end))).map(|(path, _)| path)
    }

    pub(super) fn is_parent(&self, path: &str) -> bool {
        path == path::ROOT
            || self.declared.get(path).is_some_and(|own| own.parent || own.reservable.is_some())
            || self.below(path).next().is_some()
    }

    pub(super) fn order_of(&self, path: &str) -> Order {
        self.declared.get(path).and_then(|own| own.order).unwrap_or(self.default_order)
    }

    pub(super) fn master_share_of(&self, queue: &FairQueue) -> Option<f32> {
        Some(queue.master_share.unwrap_or(self.default_master_share)).filter(|share| (share + 1.0).abs() >= 1e-4)
    }

    /// The same settings for a script's host. Its time jumps, so no update can be taken for granted, and it asks for
    /// its own updates when nodes change. Hadoop sweeps on the real clock, which a script does not move.
    #[cfg(feature = "formats")]
    pub(crate) fn follow_script(&mut self) {
        (self.sweep_interval, self.is_scripted) = (None, true);
    }

    pub(super) fn limit_of_user(&self, user: &str) -> usize {
        self.users.get(user).copied().or(self.default_user_max_running).unwrap_or(usize::MAX)
    }

    pub(crate) fn check(&self, types: &ResourceTypes) -> Result<(), FairError> {
        let unless = FairError::unless;
        let invalid = |setting: &str, cause| FairError::Resource { setting: setting.into(), cause };
        let is_fraction = |part: f32| (0.0..=1.0).contains(&part);
        unless(self.grants != Grants::UpTo(0), "grants", "at least 1")?;
        let delay = self.locality_delay.unwrap_or_default();
        unless(is_fraction(delay.0) && is_fraction(delay.1), "locality_delay", "from 0 to 1")?;
        unless(self.holdable_nodes.is_none_or(|part| part >= 0.0), "holdable_nodes", "at least 0")?;
        unless(self.hold_threshold >= 0.0, "hold_threshold", "at least 0")?;
        unless(self.update_interval >= millis(1), "update_interval", "at least 1 ms")?;
        unless(self.sweep_interval.is_none_or(|interval| interval >= millis(1)), "sweep_interval", "at least 1 ms")?;
        unless(self.default_order != Order::Fifo, "default_order", "fair or drf")?;
        unless(self.default_master_share <= 1.0, "default_master_share", "at most 1")?;
        unless(self.preemption.as_ref().is_none_or(|own| !own.utilization.is_nan()), "utilization", "a number")?;
        Amounts::from_resource(&self.increment, types).map_err(|cause| invalid("increment", cause))?;
        self.default_max.check(types).map_err(|cause| invalid("default_max", cause))?;
        placement::check(&self.placement)?;
        self.declared.iter().try_for_each(|(path, queue)| match path::is_valid(path) {
            true => queue.check(path, self.is_parent(path), types),
            false => Err(FairError::QueueName(path.clone())),
        })
    }
}
