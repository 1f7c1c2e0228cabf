//! One queue's properties, and the templates of the queues that it creates.

use std::{collections::BTreeSet, time::Duration};

use super::{PREFIX, Reader, count, with};
use crate::{
    formats::{Setting, SettingError, reservations},
    records::{Resource, millis, secs},
    scheduler::ReservationRules,
    scheduler::capacity::{AutoCreate, CapacityConfig, CapacityQueue, Ceiling, Guarantee, Order, Problem},
};

/// A leaf's settings that have no effect on a reservable queue.
const NOT_INHERITED: [&str; 4] =
    ["maximum-am-resource-percent", "ordering-policy", "default-application-priority", "acl_application_max_priority"];

/// How many levels of created queues can have templates of their own.
const TEMPLATE_LEVELS: usize = 4;

/// The prefixes under which a queue's properties are looked for. The first that has one wins.
struct Scope {
    prefixes: Vec<String>,
    is_root: bool,
    /// Whether this is a template of `auto-queue-creation-v2`.
    is_weighted: bool,
}

impl Scope {
    fn of(path: &str) -> Self {
        Self { prefixes: vec![format!("{path}.")], is_root: path == "root", is_weighted: false }
    }

    /// The template for one `kind` of child of `path`, whose last parts may be stated as `*`.
    fn template(path: &str, kind: &str, wildcards: usize) -> Self {
        let parts: Vec<_> = path.split('.').collect();
        let starred = |stars: usize| parts[..parts.len() - stars].join(".") + &".*".repeat(stars);
        let paths = || (0..=wildcards.min(parts.len() - 1)).map(starred);
        let prefixes = [kind, "template"].into_iter();
        let prefixes =
            prefixes.flat_map(|kind| paths().map(move |path| format!("{path}.auto-queue-creation-v2.{kind}.")));
        Self { prefixes: prefixes.collect(), is_root: false, is_weighted: true }
    }
}

impl Reader<'_> {
    pub(super) fn root(&mut self) -> Result<CapacityQueue, SettingError> {
        self.queue("root", "root")
    }

    /// The name that wins for `name`, which need not be set. Those that it overrides count as read.
    fn name(&self, scope: &Scope, name: &str) -> String {
        let names = scope.prefixes.iter().map(|prefix| format!("{prefix}{name}"));
        let mut set = names.filter(|name| self.properties.contains(&format!("{PREFIX}{name}")));
        let first = set.next();
        set.for_each(|overridden| _ = self.get(&overridden));
        first.unwrap_or_else(|| format!("{}{name}", scope.prefixes[0]))
    }

    /// The rests of the names that are set and start with `start`.
    fn names_after(&self, scope: &Scope, start: &str) -> BTreeSet<String> {
        let rests = |prefix: &String| {
            let start = format!("{PREFIX}{prefix}{start}");
            self.properties.keys(&start).map(|key| key[start.len()..].to_owned()).collect::<Vec<_>>()
        };
        scope.prefixes.iter().flat_map(rests).collect()
    }

    fn queue(&mut self, path: &str, name: &str) -> Result<CapacityQueue, SettingError> {
        let listed = self.get(&format!("{path}.queues"))?;
        let names = listed.iter().flat_map(|listed| listed.value.split(',')).filter(|name| !name.is_empty());
        let names: Vec<_> = names.map(str::trim).collect();
        let is_mapped = self.boolean(&format!("{path}.auto-create-child-queue.enabled"))? == Some(true);
        let is_weighted = self.boolean(&format!("{path}.auto-queue-creation-v2.enabled"))? == Some(true);
        let mut queue = self.settings(name, &Scope::of(path), names.is_empty() && !is_mapped && !is_weighted)?;
        if self.boolean(&format!("{path}.reservable"))? == Some(true) {
            queue = queue.reservable(self.reservation_rules(path)?);
            let labels = queue.labels_with_quotas().map(|label| format!("accessible-node-labels.{label}.capacity"));
            for name in Vec::from_iter(NOT_INHERITED.into_iter().map(String::from).chain(labels)) {
                let found = self.get(&format!("{path}.{name}"))?;
                self.remarks.extend(found.map(|it| it.unsupported("the leaves of a reservable queue do not get it")));
            }
        }
        if is_mapped {
            queue = queue.auto_create(self.mapped(path)?);
        } else if is_weighted {
            let depth = self.int(&format!("{path}.auto-queue-creation-v2.maximum-queue-depth"))?;
            let depth = depth.or(self.int("auto-queue-creation-v2.maximum-queue-depth")?).map_or(2, count);
            let most = self.int(&format!("{path}.auto-queue-creation-v2.max-queues"))?.map(count);
            queue = queue.auto_create(with(self.weighted(path, depth, 1)?, most, AutoCreate::max_queues));
        }
        self.paths.insert(path.to_owned());
        for name in names {
            let (child, listed) = (format!("{path}.{name}"), listed.as_ref().expect("the names come from it"));
            if name.is_empty() || name.contains('.') || self.paths.contains(&child) {
                return Err(listed.error(Problem::Name(name.into())));
            }
            if self.visits >= CapacityConfig::MAX_QUEUES || child.split('.').count() > CapacityConfig::MAX_DEPTH {
                return Err(listed.error(Problem::TooLarge));
            }
            queue = queue.children([self.queue(&child, name)?]);
        }
        Ok(queue)
    }

    fn reservation_rules(&mut self, path: &str) -> Result<ReservationRules, SettingError> {
        let (mut rules, own) = (ReservationRules::default(), |name: &str| format!("{path}.{name}"));
        let share = |name| Ok(self.float(&own(name))?.map(|percent| percent / 100.0));
        rules = with(rules, share("instantaneous-max-capacity")?, ReservationRules::peak_share);
        rules = with(rules, share("average-capacity")?, ReservationRules::average_share);
        rules = with(rules, self.time(&own("reservation-window"), millis)?, ReservationRules::window);
        rules = with(
            rules,
            self.time(&own("reservation-enforcement-window"), millis)?,
            ReservationRules::enforcement_window,
        );
        rules = with(rules, self.boolean(&own("reservation-move-on-expiry"))?, ReservationRules::moves_on_expiry);
        let list = |name| Ok(self.get(&own(name))?.map(|list| list.value.as_str().into()));
        rules = with(rules, list("acl_submit_reservations")?, ReservationRules::submitters);
        rules = with(rules, list("acl_list_reservations")?, ReservationRules::listers);
        rules = with(rules, list("acl_administer_reservations")?, ReservationRules::administrators);
        for name in reservations::CLASSES {
            if let Some(class) = self.get(&own(name))? {
                let chosen = reservations::choose(rules.clone(), name, class.trimmed());
                self.remarks.extend(chosen.is_none().then(|| class.unsupported(reservations::UNKNOWN_CLASS)));
                rules = chosen.unwrap_or(rules);
            }
        }
        Ok(rules)
    }

    /// A time in the given unit. A negative one is as good as none.
    fn time(&self, name: &str, unit: fn(u64) -> Duration) -> Result<Option<Duration>, SettingError> {
        Ok(self.get(name)?.map(|time| time.long()).transpose()?.and_then(|time| time.try_into().ok()).map(unit))
    }

    fn mapped(&mut self, path: &str) -> Result<AutoCreate, SettingError> {
        let leaf = self.settings("", &Scope::of(&format!("{path}.leaf-queue-template")), true)?;
        let most = self.int(&format!("{path}.auto-create-child-queue.max-queues"))?.map(count);
        let refuses = self.boolean(&format!("{path}.auto-create-child-queue.fail-on-exceeding-parent-capacity"))?;
        let auto = with(AutoCreate::mapped().leaf(leaf), most, AutoCreate::max_queues);
        Ok(with(auto, refuses, AutoCreate::refuses_when_full))
    }

    /// The templates for the children of `path`, which are `level` below a declared queue.
    fn weighted(&mut self, path: &str, depth: usize, level: usize) -> Result<AutoCreate, SettingError> {
        let leaf = self.settings("", &Scope::template(path, "leaf-template", depth), true)?;
        let auto = AutoCreate::weighted().max_depth(depth).leaf(leaf);
        if level >= depth.min(TEMPLATE_LEVELS) {
            return Ok(auto);
        }
        let scope = Scope::template(path, "parent-template", depth);
        let most = self.int(&self.name(&scope, "auto-queue-creation-v2.max-queues"))?.map(count);
        let below = with(self.weighted(&format!("{path}.*"), depth, level + 1)?, most, AutoCreate::max_queues);
        Ok(auto.parent(self.settings("", &scope, false)?.auto_create(below)))
    }

    fn settings(&mut self, name: &str, scope: &Scope, is_leaf: bool) -> Result<CapacityQueue, SettingError> {
        self.visits += 1;
        let mut queue = self.quota(CapacityQueue::new(name), scope, "")?;
        for rest in self.names_after(scope, "accessible-node-labels.") {
            let key = format!("{PREFIX}{}", self.name(scope, &format!("accessible-node-labels.{rest}")));
            let label =
                rest.split_once('.').ok_or_else(|| self.properties.error(&key, "a setting must follow the label"))?;
            queue = self.quota(queue, scope, label.0)?;
        }
        queue = self.max_allocation(queue, scope)?;
        queue = if is_leaf { self.leaf_settings(queue, scope)? } else { self.parent_settings(queue, scope)? };

        let own = |name: &str| self.name(scope, name);
        if let Some(state) = self.get(&own("state"))? {
            queue = queue.stopped(match state.value.to_uppercase().as_str() {
                "RUNNING" => false,
                "STOPPED" => true,
                _ => return Err(state.error("the state is RUNNING or STOPPED, with no spaces")),
            });
        }
        for rest in self.names_after(scope, "user-settings.") {
            if let Some(user) = rest.strip_suffix(".weight") {
                queue = with(queue, self.float(&own(&format!("user-settings.{rest}")))?, |q, w| q.user_weight(user, w));
            }
        }
        let list = |name| Ok(self.get(&own(name))?.map(|list| list.value.as_str().into()));
        queue = with(queue, list("acl_submit_applications")?, CapacityQueue::submitters);
        queue = with(queue, list("acl_administer_queue")?, CapacityQueue::administrators);
        queue = with(queue, self.get(&own("default-node-label-expression"))?, |q, own| q.default_label(own.trimmed()));
        let running = self.int(&own("max-parallel-apps"))?.or(self.int("max-parallel-apps")?);
        queue = with(queue, running.map(count), CapacityQueue::max_running);
        queue = with(queue, self.int(&own("priority"))?, CapacityQueue::priority);
        queue = with(queue, self.time(&own("maximum-application-lifetime"), secs)?, CapacityQueue::max_lifetime);
        queue = with(queue, self.time(&own("default-application-lifetime"), secs)?, CapacityQueue::default_lifetime);
        queue = with(queue, self.boolean(&own("disable_preemption"))?, |queue, off| queue.preemptable(!off));
        if scope.is_weighted {
            let removal = self.boolean(&own("auto-queue-creation-v2.queue-auto-removal.enable"))?;
            queue = with(queue, removal, |queue, removes| queue.kept_when_idle(!removes));
        }
        match self.get(&own("accessible-node-labels"))? {
            Some(labels) if !scope.is_root => queue = queue.labels(labels.list()),
            Some(labels) if labels.trimmed() != "*" => {
                self.remarks.push(labels.unsupported("the root has every label"))
            }
            _ => {}
        }
        Ok(queue)
    }

    fn quota(&mut self, mut queue: CapacityQueue, scope: &Scope, label: &str) -> Result<CapacityQueue, SettingError> {
        let start = if label.is_empty() { String::new() } else { format!("accessible-node-labels.{label}.") };
        let [least, most, masters] = ["capacity", "maximum-capacity", "maximum-am-resource-percent"]
            .map(|name| self.name(scope, &format!("{start}{name}")));
        let mut guarantee = None;
        if let Some(setting) = self.get(&least)? {
            guarantee = self.guarantee(&setting, scope.is_root)?;
            if scope.is_weighted && guarantee.take_if(|own| !matches!(own, Guarantee::Weight(_))).is_some() {
                self.remarks.push(setting.unsupported("a created queue can only have a weight"));
            }
        }
        let is_absolute = matches!(guarantee, Some(Guarantee::Absolute(_)));
        let unset = Guarantee::Percent(0.0);
        queue = queue
            .guarantee_in(label, guarantee.unwrap_or(if scope.is_weighted { Guarantee::Weight(1.0) } else { unset }));
        if let Some(setting) = self.get(&most)? {
            match self.ceiling(&setting, label)? {
                Some(own) if scope.is_root || matches!(own, Ceiling::Absolute(_)) == is_absolute => {
                    queue = queue.ceiling_in(label, own);
                }
                None | Some(Ceiling::Percent(100.0)) => {}
                Some(_) => {
                    self.remarks.push(setting.unsupported("as in Hadoop, a maximum needs the form of the capacity"))
                }
            }
        }
        if !label.is_empty() {
            queue = with(queue, self.float(&masters)?, |queue, share| queue.master_share_in(label, share));
        }
        Ok(queue)
    }

    fn parent_settings(&self, mut queue: CapacityQueue, scope: &Scope) -> Result<CapacityQueue, SettingError> {
        let name = self.name(scope, "ordering-policy");
        // A template that leaves share may name their order, which is not a parent's.
        let is_shared = |order: &Setting| name.contains(".template.") && ["fifo", "fair"].contains(&order.trimmed());
        if let Some(order) = self.get(&name)?.filter(|order| !is_shared(order)) {
            queue = queue.children_by_priority(match order.trimmed() {
                "utilization" => false,
                "priority-utilization" => true,
                _ => return Err(order.error("a parent's order is utilization or priority-utilization")),
            });
        }
        Ok(with(queue, self.boolean(&self.name(scope, "allow-zero-capacity-sum"))?, CapacityQueue::allows_zero_sum))
    }

    fn leaf_settings(&mut self, mut queue: CapacityQueue, scope: &Scope) -> Result<CapacityQueue, SettingError> {
        let own = |name: &str| self.name(scope, name);
        let percent = self.float(&own("minimum-user-limit-percent"))?.or(self.float("minimum-user-limit-percent")?);
        queue = with(queue, percent, CapacityQueue::min_user_percent);
        let usual = self.float("user-limit-factor")?.filter(|_| !scope.is_weighted);
        let factor = self.float(&own("user-limit-factor"))?.or(usual);
        queue = with(
            queue,
            factor.map(|own| if own == -1.0 { f32::INFINITY } else { own }),
            CapacityQueue::user_limit_factor,
        );
        queue = with(queue, self.float(&own("maximum-am-resource-percent"))?, CapacityQueue::master_share);
        let most = self.int(&own("maximum-applications"))?.and_then(|most| most.try_into().ok());
        queue = with(queue, most, CapacityQueue::max_applications);

        queue = with(queue, self.int(&own("default-application-priority"))?, CapacityQueue::default_priority);
        // Hadoop takes no notice of a created queue's rights until the next refresh.
        let is_template = scope.is_weighted || scope.prefixes[0].ends_with(".leaf-queue-template.");
        if !is_template && let Some(rights) = self.get(&own("acl_application_max_priority"))? {
            queue = self.priority_rights(&rights)?.into_iter().fold(queue, CapacityQueue::priority_right);
        }

        let own = |name: &str| self.name(scope, name);
        let Some(order) = self.get(&own("ordering-policy"))? else { return Ok(queue) };
        let by_size = self.boolean(&own("ordering-policy.fair.enable-size-based-weight"))? == Some(true);
        match order.trimmed().trim_start_matches("org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy.") {
            "fifo" | "FifoOrderingPolicy" => {}
            "fair" | "FairOrderingPolicy" => queue = queue.order(if by_size { Order::FairBySize } else { Order::Fair }),
            "fifo-with-partitions" | "fifo-for-pending-apps" => {
                self.remarks.push(order.unsupported("the order is fifo"))
            }
            _ => return Err(order.error("a leaf's order is fifo or fair")),
        }
        Ok(queue)
    }

    fn max_allocation(&self, mut queue: CapacityQueue, scope: &Scope) -> Result<CapacityQueue, SettingError> {
        let mut amounts = Vec::new();
        if let Some(all) = self.get(&self.name(scope, "maximum-allocation"))?.filter(|all| !all.value.is_empty()) {
            amounts.extend(self.allocation(&all)?.into_iter().map(|(name, amount)| (name, amount, all.clone())));
        } else {
            for (name, suffix) in [(Resource::MEMORY, "mb"), (Resource::VCORES, "vcores")] {
                let Some(own) = self.get(&self.name(scope, &format!("maximum-allocation-{suffix}")))? else { continue };
                amounts
                    .extend(Some(own.long()?).filter(|amount| *amount != -1).map(|amount| (name.into(), amount, own)));
            }
        }
        for (name, amount, setting) in amounts {
            let most = self.clusters_maximum(&name)?;
            if !(0..=most).contains(&amount) {
                return Err(setting.error(format!("{name} must be from 0 to the cluster's maximum allocation, {most}")));
            }
            queue = queue.max_allocation(name, amount);
        }
        Ok(queue)
    }
}
