use std::{collections::BTreeMap, time::Duration};

use super::PlacementHandler;
use crate::{
    records::{Resource, ResourceError, ResourceTypes, Text, minutes, secs},
    scheduler::{AccessList, Amounts, Layout, Policy, User},
    token::KeyKind,
};

/// What becomes of a ResourceManager's writes (`yarn.resourcemanager.recovery.enabled`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    /// The host stores each and acknowledges it, at once or later. Until then, whatever depends on it waits.
    #[default]
    Acknowledged,
    /// Writes are put out, but nothing waits for them. This suits a store in memory that is filled before any reply
    /// or other output is acted on.
    Immediate,
    /// Nothing is written, so nothing can be recovered.
    None,
}

/// A setting that a ResourceManager cannot run with.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A setting is outside its range.
    #[error("{setting} must be {rule}")]
    OutOfRange {
        /// The name of its setter.
        setting: &'static str,
        /// Its range.
        rule: &'static str,
    },
    /// An allocation limit cannot be counted.
    #[error("{setting} is invalid: {cause}")]
    Resource {
        /// The name of its setter.
        setting: &'static str,
        /// What is wrong with it.
        cause: ResourceError,
    },
}

macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:expr;)*) => {
        /// A [`ResourceManager`](super::ResourceManager)'s settings, with Hadoop's defaults.
        ///
        /// They are checked together when the ResourceManager is made. In the property names, `RM.` stands for
        /// `yarn.resourcemanager.`.
        #[derive(Clone, Debug, PartialEq)]
        pub struct RmConfig {
            $(pub(crate) $name: $type,)*
        }

        impl Default for RmConfig {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl RmConfig {$(
            $(#[$doc])*
            #[must_use]
            pub fn $name(self, $name: $type) -> Self {
                Self { $name, ..self }
            }
        )*}
    };
}

settings! {
    /// The custom resources to count. Default: none (`yarn.resource-types`).
    resource_types: ResourceTypes = ResourceTypes::default();
    /// The smallest container. Default: 1024 MB and 1 core (`yarn.scheduler.minimum-allocation-mb` and `-vcores`).
    minimum_allocation: Resource = Resource::new(1024, 1);
    /// The largest container; a custom type that it leaves out is bounded only by the largest node. Default: 8192 MB
    /// and 4 cores (`yarn.scheduler.maximum-allocation-mb` and `-vcores`).
    maximum_allocation: Resource = Resource::new(8192, 4);
    /// The node labels, each with whether it is exclusive. Default: none (`yarn.node-labels.enabled`, and
    /// `yarn rmadmin -addToClusterNodeLabels`).
    node_labels: BTreeMap<Text, bool> = BTreeMap::new();
    /// Whether access lists are enforced. If not, anyone may see and change any application. Default: no
    /// (`yarn.acl.enable`).
    checks_access: bool = false;
    /// Who may see and change every application. Default: everyone (`yarn.admin.acl`).
    administrators: AccessList = AccessList::EVERYONE;
    /// Each user's groups, the primary one first. Default: none (`hadoop.user.group.static.mapping.overrides`).
    user_groups: BTreeMap<Text, Vec<Text>> = BTreeMap::new();
    /// How long a node may be silent. Default: 10 minutes (`yarn.nm.liveness-monitor.expiry-interval-ms`).
    node_expiry: Duration = minutes(10);
    /// How long an ApplicationMaster may be silent. Default: 15 minutes
    /// (`yarn.am.liveness-monitor.expiry-interval-ms`).
    master_expiry: Duration = minutes(15);
    /// How long a granted container may go unstarted, and so the life of its token. Default: 10 minutes
    /// (`RM.rm.container-allocation.expiry-interval-ms`).
    container_expiry: Duration = minutes(10);
    /// The wait that nodes are told to keep between heartbeats. Default: 1 s (`RM.nodemanagers.heartbeat-interval-ms`).
    node_heartbeat_interval: Duration = secs(1);
    /// How long a node may drain. Default: 1 hour (`RM.nodemanager-graceful-decommission-timeout-secs`).
    decommission_timeout: Duration = minutes(60);
    /// The oldest version that a node may have. Default: any (`RM.nodemanager.minimum.version`).
    minimum_node_version: [u32; 3] = [0; 3];
    /// The attempt limit of a submission that sets none. Default: 2 (`RM.am.max-attempts`).
    max_attempts: u32 = 2;
    /// The highest limit that a submission may set. Default: `None`, for the same as
    /// [`max_attempts`](Self::max_attempts) (`RM.am.global.max-attempts`).
    global_max_attempts: Option<u32> = None;
    /// Whether an application's later ApplicationMasters keep off nodes where one failed. Default: no
    /// (`RM.am-scheduling.node-blacklisting-enabled`).
    master_blacklisting: bool = false;
    /// The share of the nodes at which that list is ignored. Default: 0.2
    /// (`RM.am-scheduling.node-blacklisting-disable-threshold`).
    master_blacklist_threshold: f32 = 0.2;
    /// How often the key of AM-RM tokens changes. Default: daily (`RM.am-rm-tokens.master-key-rolling-interval-secs`).
    master_key_interval: Duration = minutes(24 * 60);
    /// How often the key of NM tokens changes. Default: daily (`RM.nm-tokens.master-key-rolling-interval-secs`).
    node_key_interval: Duration = minutes(24 * 60);
    /// How often the key of container tokens changes. Default: daily
    /// (`RM.container-tokens.master-key-rolling-interval-secs`).
    container_key_interval: Duration = minutes(24 * 60);
    /// Whether opportunistic asks are put into the nodes' queues. If not, they are served as guaranteed ones. Default:
    /// no (`RM.opportunistic-container-allocation.enabled`).
    opportunistic: bool = false;
    /// Among how many of the least loaded nodes they are spread. Default: 10
    /// (`RM.opportunistic-container-allocation.nodes-used`).
    opportunistic_nodes: usize = 10;
    /// How many one allocate call may be granted. Default: any number
    /// (`RM.opportunistic.max.container-allocation.per.am.heartbeat`).
    opportunistic_per_call: Option<u32> = None;
    /// How often the nodes are ranked by load. Default: 1 s (`RM.nm-container-queuing.sorting-nodes-interval-ms`).
    queue_ranking_interval: Duration = secs(1);
    /// Whether free resources decide among nodes whose queues are equally long. Default: no
    /// (`RM.nm-container-queuing.load-comparator`, as `QUEUE_LENGTH_THEN_RESOURCES`).
    ranks_by_resources: bool = false;
    /// By how many standard deviations a node's queue may be longer than the mean, before the node is told to cut it.
    /// Default: 1 (`RM.nm-container-queuing.queue-limit-stdev`).
    queue_limit_deviations: f32 = 1.0;
    /// The lowest such limit. Default: 5 (`RM.nm-container-queuing.min-queue-length`).
    min_queue_limit: u32 = 5;
    /// The highest such limit. Default: 15 (`RM.nm-container-queuing.max-queue-length`).
    max_queue_limit: u32 = 15;

    /// Whether a node hears of every update of a container from the ResourceManager. If not, it hears so only of a
    /// shrink, and the ApplicationMaster passes on the rest. Default: no (`RM.auto-update.containers`).
    auto_update: bool = false;
    /// Who places scheduling requests. Default: nobody (`RM.placement-constraints.handler`).
    placement_handler: PlacementHandler = PlacementHandler::Disabled;
    /// How often the processor tries a request. Default: 3 (`RM.placement-constraints.retry-attempts`).
    placement_attempts: u32 = 3;

    /// What becomes of writes. Default: [`Storage::Acknowledged`].
    storage: Storage = Storage::Acknowledged;
    /// Whether containers outlive a restart. Default: yes (`RM.work-preserving-recovery.enabled`).
    work_preserving: bool = true;
    /// How long nodes get to register after a start. Until then the maximum allocation is not capped by the largest
    /// node, and nothing is granted if there were applications to recover. Default: 10 s
    /// (`RM.work-preserving-recovery.scheduling-wait-ms`).
    scheduling_wait: Duration = secs(10);
    /// How long after a restart the release of a container is remembered, in case its node comes back with it.
    /// Default: `None`, for the same as [`node_expiry`](Self::node_expiry), as in Hadoop.
    release_memory: Option<Duration> = None;
    /// Whether a failed write stops the ResourceManager. Default: no (`RM.fail-fast`).
    fail_fast: bool = false;
    /// How many ended applications are remembered. Default: 1000 (`RM.max-completed-applications`).
    max_completed_applications: usize = 1000;
    /// How many characters of an attempt's diagnostics are kept, from the end. Default: 65536
    /// (`yarn.app.attempt.diagnostics.limit.kc`).
    diagnostics_limit: usize = 64 * 1024;
    /// Whether reservable queues take reservations. Default: no (`RM.reservation-system.enable`).
    reservations: bool = false;
    /// Stages' lengths are rounded up to multiples of this, and queues follow their plans at such times. Default: 1 s
    /// (`RM.reservation-system.planfollower.time-step`).
    reservation_step: Duration = secs(1);
    /// Whether reservations are planned as early as can be, or else as late. Default: early
    /// (`RM.reservation-system.favor-early-allocation`).
    reserves_early: bool = true;
    /// In about how many turns a stage is spread over its time, from 1 to 1,000. Default: 10
    /// (`RM.reservation-system.smoothness-factor`).
    reservation_smoothness: u32 = 10;
    /// Whether the access lists for reservations are enforced, given that the others are. Default: no
    /// (`yarn.acl.reservation-enable`).
    checks_reservation_access: bool = false;
    /// The container sizes that clients can look up by name, which must include `default`. The two allocation limits are
    /// added as `minimum` and `maximum`. Default: none (`RM.resource-profiles.enabled`, and `resource-profiles.json`).
    resource_profiles: BTreeMap<Text, Resource> = BTreeMap::new();
    /// Whether every move of a state machine is put out. Default: no.
    trace: bool = false;
}

/// The settings that the scheduler needs, in the books' form.
#[derive(Debug)]
pub(crate) struct Limits {
    pub(super) layout: Layout,
    pub(super) maximum: Amounts,
}

impl RmConfig {
    /// How often the key of `kind` rolls, and how long a new key waits before it replaces the old.
    pub(super) fn key_periods(&self, kind: KeyKind) -> (Duration, Duration) {
        let (interval, expiry) = match kind {
            KeyKind::Master => (self.master_key_interval, self.master_expiry),
            KeyKind::Node => (self.node_key_interval, self.node_expiry),
            KeyKind::Container => (self.container_key_interval, self.node_expiry),
        };
        (interval, expiry.saturating_add(expiry / 2))
    }

    pub(super) fn attempt_limit(&self, asked: Option<u32>) -> u32 {
        match asked {
            None | Some(0) => self.max_attempts,
            Some(asked) => asked.min(self.global_max_attempts.unwrap_or(self.max_attempts)),
        }
    }

    pub(super) fn user(&self, name: &str) -> User {
        User { name: name.into(), groups: self.user_groups.get(name).cloned().unwrap_or_default() }
    }

    pub(crate) fn check(&self, policy: &dyn Policy) -> Result<Limits, ConfigError> {
        let require = |holds: bool, setting, rule| holds.then_some(()).ok_or(ConfigError::OutOfRange { setting, rule });
        for (interval, setting) in [
            (self.node_expiry, "node_expiry"),
            (self.master_expiry, "master_expiry"),
            (self.container_expiry, "container_expiry"),
            (self.node_heartbeat_interval, "node_heartbeat_interval"),
            (self.queue_ranking_interval, "queue_ranking_interval"),
        ] {
            require(interval.as_millis() > 0, setting, "at least 1 ms")?;
        }
        let in_time = self.node_heartbeat_interval <= self.node_expiry;
        require(in_time, "node_heartbeat_interval", "at most node_expiry")?;
        for (kind, setting, rule) in [
            (KeyKind::Master, "master_key_interval", "more than three times master_expiry"),
            (KeyKind::Node, "node_key_interval", "more than three times node_expiry"),
            (KeyKind::Container, "container_key_interval", "more than three times node_expiry"),
        ] {
            let (interval, overlap) = self.key_periods(kind);
            require(interval > overlap.saturating_mul(2), setting, rule)?;
        }
        require(self.max_attempts > 0, "max_attempts", "at least 1")?;
        require(self.global_max_attempts != Some(0), "global_max_attempts", "at least 1")?;
        require((0.0..=1.0).contains(&self.master_blacklist_threshold), "master_blacklist_threshold", "from 0 to 1")?;
        require(self.opportunistic_nodes > 0, "opportunistic_nodes", "at least 1")?;
        require(self.queue_limit_deviations >= 0.0, "queue_limit_deviations", "at least 0")?;
        require(self.min_queue_limit <= self.max_queue_limit, "min_queue_limit", "at most max_queue_limit")?;
        require(self.diagnostics_limit > 0, "diagnostics_limit", "at least 1")?;
        require(self.reservation_step.as_millis() > 0, "reservation_step", "at least 1 ms")?;
        require((1..=1000).contains(&self.reservation_smoothness), "reservation_smoothness", "from 1 to 1000")?;
        let has = |name| self.resource_profiles.contains_key(name);
        let are_profiles =
            self.resource_profiles.is_empty() || (has("default") && !["", "minimum", "maximum"].into_iter().any(has));
        require(are_profiles, "resource_profiles", "named, with `default` and without `minimum` and `maximum`")?;

        require(self.node_labels.is_empty() || policy.supports_labels(), "node_labels", "empty with this scheduler")?;
        let is_name =
            |label: &Text| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        require(self.node_labels.keys().all(is_name), "node_labels", "names of letters, digits, - and _")?;

        let amounts = |resource, setting| {
            Amounts::from_resource(resource, &self.resource_types)
                .map_err(|cause| ConfigError::Resource { setting, cause })
        };
        self.resource_profiles.values().try_for_each(|size| amounts(size, "resource_profiles").map(drop))?;
        let minimum = amounts(&self.minimum_allocation, "minimum_allocation")?;
        let given = amounts(&self.maximum_allocation, "maximum_allocation")?;
        let types = self.resource_types.custom();
        let is_named = |index: usize| self.maximum_allocation.custom().iter().any(|own| own.name == types[index].name);
        let maximum = Amounts::from_fn(types.len() + 2, |index| {
            if index < 2 || is_named(index - 2) { given.get(index) } else { Amounts::LIMIT }
        });
        require(minimum.memory() > 0 && minimum.vcores() > 0, "minimum_allocation", "at least 1 MB and 1 core")?;
        require(minimum.fits(&maximum), "maximum_allocation", "at least minimum_allocation")?;
        let labels = self.node_labels.clone().into_iter().collect();
        let layout = Layout {
            types: self.resource_types.clone(),
            minimum,
            maximum: Some(maximum.clone()),
            labels,
            is_alone: false,
        };
        Ok(Limits { layout, maximum })
    }
}
