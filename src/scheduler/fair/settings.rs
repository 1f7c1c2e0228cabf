//! The settings of one queue, and of preemption.

use std::{fmt, time::Duration};

use super::{FairError, Limit};
use crate::{
    records::{Resource, ResourceTypes, secs},
    scheduler::{AccessList, Amounts, ReservationRules},
};

/// Defines a struct of settings with their defaults, and a setter for each that is listed before `private`.
macro_rules! settings {
    (
        $(#[$about:meta])* $struct:ident {
            $($(#[$doc:meta])* $name:ident: $type:ty = $default:expr, from $given:ty $(as $via:ty)?;)*
        }
        private { $($hidden:ident: $hidden_type:ty,)* }
    ) => {
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $struct {
            $(pub(crate) $name: $type,)*
            $(pub(crate) $hidden: $hidden_type,)*
        }

        impl Default for $struct {
            fn default() -> Self {
                Self { $($name: $default,)* $($hidden: Default::default(),)* }
            }
        }

        impl $struct {$(
            $(#[$doc])*
            #[must_use]
            pub fn $name(mut self, value: $given) -> Self {
                $(let value: $via = value.into();)?
                self.$name = value.into();
                self
            }
        )*}
    };
}
pub(super) use settings;

/// How a queue orders its members and divides its share among them (`schedulingPolicy`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// By memory alone.
    #[default]
    Fair,
    /// Dominant resource fairness: by each member's largest fraction of any type. The parent must have it too.
    Drf,
    /// Oldest first. Only for a leaf.
    Fifo,
}

impl Order {
    pub(super) fn allows_child(self, child: Self) -> bool {
        self == Self::Drf || (self == Self::Fair && child != Self::Drf)
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fair => "fair",
            Self::Drf => "drf",
            Self::Fifo => "fifo",
        })
    }
}

settings! {
    /// One queue's settings. Each names the element of an allocation file that it stands for.
    ///
    /// A queue with others declared below it is a parent. Applications go into leaves.
    FairQueue {
        /// Its claim beside its siblings'. With 0 or less, its share is its minimum. Default: 1 (`weight`).
        weight: f32 = 1.0, from f32;
        /// What it gets before its siblings get more than theirs. Default: nothing (`minResources`).
        min: Resource = Resource::ZERO, from Resource;
        /// The most that it may use, raised to its minimum. Default: the configuration's (`maxResources`).
        max: Option<Limit> = None, from impl Into<Limit> as Limit;
        /// The maximum of each undeclared queue directly below it (`maxChildResources`).
        max_child: Option<Limit> = None, from impl Into<Limit> as Limit;
        /// The largest container, in amounts only. Default: its parent's (`maxContainerAllocation`).
        max_allocation: Option<Limit> = None, from impl Into<Limit> as Limit;
        /// How many applications may run in or below it. Default: the configuration's (`maxRunningApps`).
        max_running: Option<usize> = None, from usize;
        /// The part of a leaf's share that ApplicationMasters may use, at most 1; -1 for no limit. Default: the
        /// configuration's (`maxAMShare`).
        master_share: Option<f32> = None, from f32;
        /// Its order, which is not inherited. Default: the configuration's (`schedulingPolicy`).
        order: Option<Order> = None, from Order;
        /// Makes it a parent even with nothing declared below it (`type="parent"`).
        parent: bool = false, from bool;
        /// Refuses new applications in and below it, and lets those there go on. Hadoop has no such setting.
        draining: bool = false, from bool;
        /// Who may submit in and below it. Default: everyone for the root, and otherwise nobody (`aclSubmitApps`).
        submitters: Option<AccessList> = None, from AccessList;
        /// Who may also manage others' applications, with the same default (`aclAdministerApps`).
        administrators: Option<AccessList> = None, from AccessList;
        /// How long a leaf stays below its minimum before it preempts. Default: its parent's, and for the root never
        /// (`minSharePreemptionTimeout`).
        min_share_timeout: Option<Duration> = None, from Duration;
        /// How long an application stays below its threshold before it preempts. Default: its parent's, and for the
        /// root never (`fairSharePreemptionTimeout`).
        fair_share_timeout: Option<Duration> = None, from Duration;
        /// That threshold, as a part of the application's share, from 0 to 1. Default: its parent's, and for the root
        /// 0.5 (`fairSharePreemptionThreshold`).
        fair_share_threshold: Option<f32> = None, from f32;
        /// Whether containers in and below it may be preempted. Default: true (`allowPreemptionFrom`).
        preemptable: bool = true, from bool;
        /// Makes it take reservations. It is then a parent, with a leaf for each and `NAME-default` for the applications
        /// that have none (`reservation`).
        reservable: Option<ReservationRules> = None, from ReservationRules;
    }
    private {}
}

impl FairQueue {
    /// A queue with the default of every setting.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn check(&self, path: &str, is_parent: bool, types: &ResourceTypes) -> Result<(), FairError> {
        let unless = |holds, setting, rule| FairError::unless(holds, format!("{path}: {setting}"), rule);
        let invalid = |setting, cause| FairError::Resource { setting: format!("{path}: {setting}").into(), cause };
        unless(self.weight.is_finite(), "weight", "a finite number")?;
        unless(self.master_share.is_none_or(|share| share <= 1.0), "master_share", "at most 1")?;
        unless(!is_parent || self.master_share.is_none(), "master_share", "set on a leaf")?;
        let is_fraction = |threshold| (0.0..=1.0).contains(&threshold);
        unless(self.fair_share_threshold.is_none_or(is_fraction), "fair_share_threshold", "from 0 to 1")?;
        unless(!self.max_allocation.as_ref().is_some_and(Limit::follows_cluster), "max_allocation", "in amounts")?;
        let fault = self.reservable.as_ref().and_then(ReservationRules::fault);
        fault.map_or(Ok(()), |(setting, rule)| unless(false, setting, rule))?;
        Amounts::from_resource(&self.min, types).map_err(|cause| invalid("min", cause))?;
        let limits = [("max", &self.max), ("max_child", &self.max_child), ("max_allocation", &self.max_allocation)];
        limits.into_iter().try_for_each(|(setting, limit)| {
            limit.as_ref().map_or(Ok(()), |limit| limit.check(types)).map_err(|cause| invalid(setting, cause))
        })
    }
}

settings! {
    /// How containers are taken back for starved applications. Nobody starves until a queue has a
    /// [timeout](FairQueue::fair_share_timeout). In the property names, `F.` stands for `yarn.scheduler.fair.`.
    FairPreemption {
        /// The part of the cluster that must be in use. Default: 0.8 (`F.preemption.cluster-utilization-threshold`).
        utilization: f32 = 0.8, from f32;
        /// The time from the warning to the kill. Default: 15 s (`F.waitTimeBeforeKill`).
        wait_before_kill: Duration = secs(15), from Duration;
        /// The time from the kill until the starved application is looked at again. Default: 10 s
        /// (`F.waitTimeBeforeNextStarvationCheck`).
        wait_after_kill: Duration = secs(10), from Duration;
        /// Whether ApplicationMasters may be taken, as a last resort. Default: true (`F.am.preemption`).
        masters: bool = true, from bool;
    }
    private {
        masters_by_queue: std::collections::BTreeMap<String, bool>,
    }
}

impl FairPreemption {
    /// Overrides [`masters`](Self::masters) for one leaf (`F.am.preemption.QUEUE`).
    #[must_use]
    pub fn masters_in(mut self, queue: &str, may_be_taken: bool) -> Self {
        self.masters_by_queue.insert(super::path::full(queue).into_owned(), may_be_taken);
        self
    }
}
