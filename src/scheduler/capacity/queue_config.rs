//! The settings of one queue.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use super::{CapacityConfig, PriorityRight, config::setters};
use crate::{
    records::{Resource, Text},
    scheduler::{AccessList, Queue, ReservationRules},
};

/// What a queue is guaranteed (`Q.capacity`). Siblings use one form.
#[derive(Clone, Debug, PartialEq)]
pub enum Guarantee {
    /// A percentage of its parent's guarantee. Those of siblings add up to 100.
    Percent(f32),
    /// A part of its parent's guarantee, in proportion to its siblings' weights. From 0 to 10,000.
    Weight(f32),
    /// These amounts, scaled down if the parent has less than its children add up to. With no memory it is nothing.
    Absolute(Resource),
}

/// The most that a queue may use (`Q.maximum-capacity`).
#[derive(Clone, Debug, PartialEq)]
pub enum Ceiling {
    /// A percentage of its parent's ceiling, for a queue whose guarantee is a percentage or a weight.
    Percent(f32),
    /// These amounts, for a queue whose guarantee is absolute.
    Absolute(Resource),
}

impl fmt::Display for Guarantee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Weight(weight) => write!(f, "{weight}w"),
            Self::Absolute(amounts) => write!(f, "[{amounts}]"),
        }
    }
}

impl fmt::Display for Ceiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Absolute(amounts) => write!(f, "[{amounts}]"),
        }
    }
}

/// Which of a leaf's applications is served first (`Q.ordering-policy`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// The highest priority, then the oldest.
    #[default]
    Fifo,
    /// The one with the least memory. Priorities are ignored.
    Fair,
    /// The same, but memory counts for less the more an application wants
    /// (`Q.ordering-policy.fair.enable-size-based-weight`).
    FairBySize,
}

/// A queue's settings for one partition.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Quota {
    pub(super) guarantee: Option<Guarantee>,
    pub(super) ceiling: Option<Ceiling>,
    pub(super) master_share: Option<f32>,
}

impl Quota {
    pub(super) fn is_absolute(&self) -> bool {
        matches!(self.guarantee, Some(Guarantee::Absolute(_)))
    }

    pub(super) fn weight(&self) -> Option<f32> {
        if let Some(Guarantee::Weight(weight)) = self.guarantee { Some(weight) } else { None }
    }

    /// The guarantee as a fraction of the parent's, among siblings whose weights add up to `weights`.
    pub(super) fn fraction(&self, weights: f32) -> f32 {
        match self.guarantee {
            Some(Guarantee::Percent(percent)) => percent / 100.0,
            Some(Guarantee::Weight(weight)) if weights > 1e-6 => weight / weights,
            _ => 0.0,
        }
    }

    pub(super) fn ceiling_fraction(&self) -> f32 {
        if let Some(Ceiling::Percent(percent)) = self.ceiling { percent / 100.0 } else { 1.0 }
    }

    pub(super) fn least(&self) -> Option<&Resource> {
        let Some(Guarantee::Absolute(amounts)) = &self.guarantee else { return None };
        Some(amounts).filter(|amounts| amounts.memory_mb != 0)
    }

    pub(super) fn most(&self) -> Option<&Resource> {
        let Some(Ceiling::Absolute(amounts)) = &self.ceiling else { return None };
        Some(amounts).filter(|amounts| amounts.memory_mb != 0)
    }
}

/// A queue and those below it. Each setter names the Hadoop property that it mirrors, in which `Q` is the queue's
/// full name. Resource types that the cluster does not count are left out of amounts, as in Hadoop.
#[derive(Clone, Debug, PartialEq)]
pub struct CapacityQueue {
    pub(super) name: Text,
    pub(super) children: Vec<Self>,
    /// By label. The empty label is always there.
    pub(super) quotas: BTreeMap<Text, Quota>,
    pub(super) labels: Option<BTreeSet<Text>>,
    pub(super) default_label: Option<Text>,
    pub(super) stopped: Option<bool>,
    pub(super) submitters: Option<AccessList>,
    pub(super) administrators: Option<AccessList>,
    pub(super) min_user_percent: Option<f32>,
    pub(super) user_limit_factor: Option<f32>,
    pub(super) user_weights: BTreeMap<Text, f32>,
    pub(super) master_share: Option<f32>,
    pub(super) max_applications: Option<usize>,
    pub(super) max_running: Option<usize>,
    pub(super) max_allocation: BTreeMap<Text, i64>,
    pub(super) order: Order,
    pub(super) children_by_priority: Option<bool>,
    pub(super) priority: i32,
    pub(super) default_priority: Option<i32>,
    pub(super) priority_rights: Vec<PriorityRight>,
    pub(super) preemptable: Option<bool>,
    pub(super) allows_zero_sum: bool,
    pub(super) kept_when_idle: bool,
    pub(super) auto_create: Option<Arc<AutoCreate>>,
    pub(super) reservable: Option<Arc<ReservationRules>>,
    pub(super) max_lifetime: Option<Duration>,
    pub(super) default_lifetime: Option<Duration>,
}

impl CapacityQueue {
    /// A queue that is guaranteed nothing.
    pub fn new(name: impl Into<Text>) -> Self {
        Self {
            name: name.into(),
            children: Vec::new(),
            quotas: [(Text::EMPTY, Quota::default())].into(),
            labels: None,
            default_label: None,
            stopped: None,
            submitters: None,
            administrators: None,
            min_user_percent: None,
            user_limit_factor: None,
            user_weights: BTreeMap::new(),
            master_share: None,
            max_applications: None,
            max_running: None,
            max_allocation: BTreeMap::new(),
            order: Order::Fifo,
            children_by_priority: None,
            priority: 0,
            default_priority: None,
            priority_rights: Vec::new(),
            preemptable: None,
            allows_zero_sum: false,
            kept_when_idle: false,
            auto_create: None,
            reservable: None,
            max_lifetime: None,
            default_lifetime: None,
        }
    }

    /// A queue that is guaranteed a percentage of its parent.
    pub fn percent(name: impl Into<Text>, percent: f32) -> Self {
        Self::new(name).guarantee(Guarantee::Percent(percent))
    }

    /// A queue that is guaranteed a part of its parent by weight.
    pub fn weight(name: impl Into<Text>, weight: f32) -> Self {
        Self::new(name).guarantee(Guarantee::Weight(weight))
    }

    /// A queue that is guaranteed these amounts.
    pub fn absolute(name: impl Into<Text>, amounts: Resource) -> Self {
        Self::new(name).guarantee(Guarantee::Absolute(amounts))
    }

    /// Adds queues below it. Of two that are otherwise equal, the first is served first (`Q.queues`).
    #[must_use]
    pub fn children(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    /// Its guarantee among the nodes with no label. Default: nothing (`Q.capacity`).
    #[must_use]
    pub fn guarantee(self, guarantee: Guarantee) -> Self {
        self.guarantee_in("", guarantee)
    }

    /// Its ceiling among the nodes with no label. Default: its parent's (`Q.maximum-capacity`).
    #[must_use]
    pub fn ceiling(self, ceiling: Ceiling) -> Self {
        self.ceiling_in("", ceiling)
    }

    /// Its guarantee among the nodes with `label`. A queue with no setting at all for a label has a ceiling of nothing
    /// there, and so has all below it (`Q.accessible-node-labels.LABEL.capacity`).
    #[must_use]
    pub fn guarantee_in(mut self, label: impl Into<Text>, guarantee: Guarantee) -> Self {
        self.quotas.entry(label.into()).or_default().guarantee = Some(guarantee);
        self
    }

    /// Its ceiling among the nodes with `label` (`Q.accessible-node-labels.LABEL.maximum-capacity`).
    #[must_use]
    pub fn ceiling_in(mut self, label: impl Into<Text>, ceiling: Ceiling) -> Self {
        self.quotas.entry(label.into()).or_default().ceiling = Some(ceiling);
        self
    }

    /// Its [`master_share`](Self::master_share) among the nodes with `label`
    /// (`Q.accessible-node-labels.LABEL.maximum-am-resource-percent`).
    #[must_use]
    pub fn master_share_in(mut self, label: impl Into<Text>, share: f32) -> Self {
        self.quotas.entry(label.into()).or_default().master_share = Some(share);
        self
    }

    /// The labels that its asks may name, or `*` for all. They must be among its parent's. Default: its parent's; the
    /// root has all (`Q.accessible-node-labels`).
    #[must_use]
    pub fn labels(mut self, labels: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        self.labels = Some(labels.into_iter().map(Into::into).collect());
        self
    }

    /// The label of asks that name none. Default: its parent's, if it has the same labels
    /// (`Q.default-node-label-expression`).
    #[must_use]
    pub fn default_label(mut self, label: impl Into<Text>) -> Self {
        self.default_label = Some(label.into());
        self
    }

    /// Multiplies one user's limit, here and below. Default: 1 (`Q.user-settings.NAME.weight`).
    #[must_use]
    pub fn user_weight(mut self, user: impl Into<Text>, weight: f32) -> Self {
        self.user_weights.insert(user.into(), weight);
        self
    }

    /// The most of one resource type, such as [`Resource::MEMORY`], in a container here and below. Default: its
    /// parent's (`Q.maximum-allocation`, `Q.maximum-allocation-mb`, `Q.maximum-allocation-vcores`).
    #[must_use]
    pub fn max_allocation(mut self, resource: impl Into<Text>, amount: i64) -> Self {
        let name = Some(resource.into()).filter(|name| name != "memory").unwrap_or(Resource::MEMORY.into());
        self.max_allocation.insert(name, amount);
        self
    }

    /// Lets some users have some priorities in a leaf. Once it has any such right, submitting or changing a priority
    /// needs one, if access is checked (`Q.acl_application_max_priority`).
    #[must_use]
    pub fn priority_right(mut self, right: PriorityRight) -> Self {
        self.priority_rights.push(right);
        self
    }

    /// Lets submissions make queues below it, which makes it a parent.
    #[must_use]
    pub fn auto_create(mut self, how: AutoCreate) -> Self {
        self.auto_create = Some(Arc::new(how));
        self
    }

    /// Makes a leaf take reservations. It becomes the parent of a leaf for each, and of `NAME-default` for the
    /// applications that have none. Those have its limits on users and applications, but not its master share,
    /// order, priorities or labels' guarantees (`Q.reservable`).
    #[must_use]
    pub fn reservable(mut self, rules: ReservationRules) -> Self {
        if self.reservable.replace(Arc::new(rules)).is_none() {
            self.children.push(Self::percent(Queue::default_child(&self.name), 100.0));
            self.allows_zero_sum = true;
        }
        self
    }

    setters! {
        /// Whether it refuses submissions. Its applications run on. Default: as its parent, and after a refresh as
        /// before it (`Q.state`).
        stopped: bool as Some;
        /// Who may submit here and below. Default: everyone at the root, and so everywhere
        /// (`Q.acl_submit_applications`).
        submitters: AccessList as Some;
        /// Who may submit and manage applications here and below. Default: everyone at the root, and so everywhere
        /// (`Q.acl_administer_queue`).
        administrators: AccessList as Some;
        /// Users who want more share a leaf evenly, but each may have at least this percentage of it. Default: 100
        /// (`Q.minimum-user-limit-percent`).
        min_user_percent: f32 as Some;
        /// One user may have this multiple of a leaf's guarantee; [`f32::INFINITY`] for up to its ceiling. Default: 1
        /// (`Q.user-limit-factor`).
        user_limit_factor: f32 as Some;
        /// The fraction of a leaf that ApplicationMasters may use. Default: [`CapacityConfig::master_share`]
        /// (`Q.maximum-am-resource-percent`).
        master_share: f32 as Some;
        /// The most applications in a leaf, running or waiting; more are refused (`Q.maximum-applications`).
        max_applications: usize as Some;
        /// The most applications that run at once here and below; more wait. Default: any (`Q.max-parallel-apps`).
        max_running: usize as Some;
        /// Which of a leaf's applications is served first. Default: FIFO (`Q.ordering-policy`).
        order: Order;
        /// Whether a parent serves its children by [`priority`](Self::priority) before how full they are. Those below
        /// their guarantee still come first. Default: as its parent; no (`Q.ordering-policy` = `priority-utilization`).
        children_by_priority: bool as Some;
        /// Its priority among its siblings; higher goes first. Default: 0 (`Q.priority`).
        priority: i32;
        /// The priority of a leaf's applications that state none. Default: 0 (`Q.default-application-priority`).
        default_priority: i32 as Some;
        /// The longest lifetime of applications here and below; zero for no limit. Default: as its parent; no limit
        /// (`Q.maximum-application-lifetime`).
        max_lifetime: Duration as Some;
        /// The lifetime of those that state none; zero for the longest. Default: its parent's, up to the longest
        /// (`Q.default-application-lifetime`).
        default_lifetime: Duration as Some;
        /// Whether its containers can be preempted. Default: as its parent; yes (`Q.disable_preemption`).
        preemptable: bool as Some;
        /// Whether its children's percentages may add up to 0 though its own is not 0, or the reverse. Default: no
        /// (`Q.allow-zero-capacity-sum`).
        allows_zero_sum: bool;
        /// For a template: whether its queues outlast [`CapacityConfig::idle_queue_lifetime`]. Default: no
        /// (`auto-queue-creation-v2.queue-auto-removal.enable`).
        kept_when_idle: bool;
    }

    pub(super) fn is_leaf(&self) -> bool {
        self.children.is_empty() && self.auto_create.is_none()
    }

    pub(super) fn may_use(&self, label: &str) -> bool {
        label.is_empty() || self.labels.as_ref().is_none_or(|labels| labels.contains("*") || labels.contains(label))
    }

    /// The lifetime of an application here that asks for this one.
    pub(super) fn lifetime(&self, asked: Option<Duration>) -> Option<Duration> {
        let most = self.max_lifetime.filter(|most| !most.is_zero());
        let own = asked.or(self.default_lifetime.filter(|default| !default.is_zero()));
        own.into_iter().chain(most).min()
    }

    pub(super) fn user_percent(&self) -> f32 {
        self.min_user_percent.unwrap_or(100.0)
    }

    pub(super) fn user_factor(&self) -> f32 {
        self.user_limit_factor.unwrap_or(1.0)
    }

    pub(super) fn master_share_for(&self, label: &str, config: &CapacityConfig) -> f32 {
        let own = self.quotas.get(label).and_then(|quota| quota.master_share);
        own.or(self.master_share).unwrap_or(config.master_share)
    }

    /// How many applications a leaf takes if it is guaranteed `fraction` of a partition.
    pub(super) fn application_limit(&self, fraction: f32, config: &CapacityConfig) -> usize {
        let each = config.max_applications_per_queue.map(|each| each.min(config.max_applications));
        let is_relative = !self.quotas.values().any(Quota::is_absolute);
        let part = (each.unwrap_or(config.max_applications) as f32 * fraction) as usize;
        self.max_applications.or(each.filter(|_| is_relative)).unwrap_or(part)
    }

    /// The root's settings. It has a quota for each label that any queue has one for.
    pub(super) fn as_root(&self) -> Self {
        let mut root = self.under(&Self::new(""));
        root.labels = None;
        root.submitters.get_or_insert(AccessList::EVERYONE);
        root.administrators.get_or_insert(AccessList::EVERYONE);
        let mut below = vec![self];
        while let Some(queue) = below.pop() {
            for label in queue.quotas.keys() {
                root.quotas.entry(label.clone()).or_default();
            }
            below.extend(&queue.children);
            below.extend(queue.auto_create.iter().flat_map(|auto| [&auto.leaf, &auto.parent]));
        }
        root
    }

    #[cfg(feature = "formats")]
    pub(crate) fn labels_with_quotas(&self) -> impl Iterator<Item = &Text> {
        self.quotas.keys().filter(|label| !label.is_empty())
    }

    /// Its own settings, with what it inherits from `parent`'s and without its children.
    pub(super) fn under(&self, parent: &Self) -> Self {
        let mut own = Self { children: Vec::new(), ..self.clone() };
        own.labels = own.labels.or_else(|| parent.labels.clone());
        let has_parents_labels = match &parent.labels {
            Some(labels) => labels.iter().all(|label| own.may_use(label)),
            None => own.may_use("*"),
        };
        own.default_label = own.default_label.or_else(|| parent.default_label.clone().filter(|_| has_parents_labels));
        own.user_weights = parent.user_weights.clone().into_iter().chain(own.user_weights).collect();
        own.max_allocation = parent.max_allocation.clone().into_iter().chain(own.max_allocation).collect();
        own.children_by_priority = own.children_by_priority.or(parent.children_by_priority);
        own.preemptable = own.preemptable.or(parent.preemptable);
        own.max_lifetime = own.max_lifetime.or(parent.max_lifetime);
        // As in Hadoop, a limit of zero does away with an inherited default, and so does having no limit at all.
        let inherited = parent.default_lifetime.map(|default| default.min(own.max_lifetime.unwrap_or_default()));
        own.default_lifetime = own.default_lifetime.or(inherited);
        if !parent.name.is_empty() {
            own.default_lifetime =
                own.default_lifetime.map(|time| if time.is_zero() { own.max_lifetime.unwrap_or(time) } else { time });
        }
        if parent.reservable.is_some() {
            (own.min_user_percent, own.user_limit_factor) = (parent.min_user_percent, parent.user_limit_factor);
            own.max_applications = parent.max_applications;
        }
        for (label, quota) in &mut own.quotas {
            let inherited = parent.quotas.get(label).and_then(Quota::most);
            if let Some(most) = inherited.filter(|_| quota.least().is_some() && quota.most().is_none()) {
                quota.ceiling = Some(Ceiling::Absolute(most.clone()));
            }
        }
        own
    }
}

/// How a parent makes the queues that submissions name but that do not exist. The templates' names are ignored.
#[derive(Clone, Debug, PartialEq)]
pub struct AutoCreate {
    pub(super) is_mapped: bool,
    pub(super) leaf: CapacityQueue,
    pub(super) parent: CapacityQueue,
    pub(super) max_queues: usize,
    pub(super) max_depth: usize,
    pub(super) refuses_when_full: bool,
}

impl AutoCreate {
    /// Makes any queue that a submission or mapping names. The parent's other children must have weights. A new queue
    /// has weight 1, and a new leaf no user limit and a master share of 1, unless its template says otherwise
    /// (`Q.auto-queue-creation-v2.enabled`).
    pub fn weighted() -> Self {
        let (leaf, parent) = (CapacityQueue::new(""), CapacityQueue::new(""));
        Self { is_mapped: false, leaf, parent, max_queues: 1000, max_depth: 2, refuses_when_full: false }
    }

    /// Makes only leaves, and only for mappings. A new leaf has its template's guarantee if that much of the parent's
    /// is still left, and otherwise none (`Q.auto-create-child-queue.enabled`).
    pub fn mapped() -> Self {
        Self { is_mapped: true, max_depth: 1, ..Self::weighted() }
    }

    setters! {
        /// The settings of new leaves (`Q.auto-queue-creation-v2.leaf-template.*`, `Q.leaf-queue-template.*`).
        leaf: CapacityQueue;
        /// The settings of new parents, whose own `auto_create` has the templates for the next level
        /// (`Q.auto-queue-creation-v2.parent-template.*`).
        parent: CapacityQueue;
        /// The most children that the parent may have. Default: 1,000 (`max-queues`).
        max_queues: usize;
        /// How far below the parent a weighted leaf may be. Default: 2
        /// (`Q.auto-queue-creation-v2.maximum-queue-depth`).
        max_depth: usize;
        /// Whether a mapped leaf is refused when it would have no guarantee. Default: no
        /// (`Q.auto-create-child-queue.fail-on-exceeding-parent-capacity`).
        refuses_when_full: bool;
    }

    /// The settings of a new queue, before it inherits any.
    pub(super) fn instance(&self, name: &str, is_leaf: bool) -> CapacityQueue {
        let mut queue = CapacityQueue { name: name.into(), ..if is_leaf { &self.leaf } else { &self.parent }.clone() };
        if !self.is_mapped {
            for quota in queue.quotas.values_mut() {
                quota.guarantee.get_or_insert(Guarantee::Weight(1.0));
            }
            if is_leaf {
                queue.user_limit_factor.get_or_insert(f32::INFINITY);
                queue.master_share.get_or_insert(1.0);
            } else {
                queue.auto_create.get_or_insert_with(|| Arc::new(Self::weighted()));
            }
        }
        queue
    }
}
