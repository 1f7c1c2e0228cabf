//! What makes a configuration invalid.

use super::{
    AutoCreate, Calculator, CapacityConfig, CapacityQueue, Ceiling, Guarantee, mapping::check_mappings,
    queue_config::Quota,
};
use crate::{
    collections::Set,
    records::{Resource, Text},
};

/// How far percentages may be from adding up, as a fraction.
const TOLERANCE: f32 = 0.0005;

/// Why a [`CapacityConfig`] is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {problem}", self.property())]
#[non_exhaustive]
pub struct CapacityError {
    /// The full name of the queue at fault; empty for a setting of the whole scheduler.
    pub queue: Text,
    /// Hadoop's name for the setting at fault, without its prefix and queue.
    pub setting: Text,
    /// What is wrong with it.
    pub problem: Problem,
}

impl CapacityError {
    pub(super) fn new(queue: &str, setting: &str, problem: Problem) -> Self {
        Self { queue: queue.into(), setting: setting.into(), problem }
    }

    /// The queue and the setting, as in Hadoop's property.
    pub fn property(&self) -> String {
        if self.queue.is_empty() { self.setting.to_string() } else { format!("{}.{}", self.queue, self.setting) }
    }
}

/// What can be wrong with a setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// A number is outside this range.
    #[error("it must be {0}")]
    Range(&'static str),
    /// A queue has this name, which is empty, holds a dot or is a sibling's. Or the root is not called `root`.
    #[error("the name {0:?} is empty, holds a dot, is used twice, or is the root's but is not `root`")]
    Name(Text),
    /// The root has no children and makes none.
    #[error("the root needs at least one queue below it")]
    NoQueues,
    /// The tree is deeper than [`CapacityConfig::MAX_DEPTH`] or larger than [`CapacityConfig::MAX_QUEUES`].
    #[error("there may be {} queues in {} levels", CapacityConfig::MAX_QUEUES, CapacityConfig::MAX_DEPTH)]
    TooLarge,
    /// The children's percentages add up to this many hundredths of a percent.
    #[error("the children's capacities add up to {}%, where they must add up to 100%", *.0 as f32 / 100.0)]
    Sum(u32),
    /// The children have percentages of nothing.
    #[error("the queue has a capacity of 0, but its children have more")]
    EmptyParent,
    /// Forms are used together that cannot be.
    #[error("percentages, weights and absolute amounts cannot be mixed here")]
    MixedForms,
    /// Absolute amounts are above what is named.
    #[error("the amounts are above {0}")]
    Above(&'static str),
    /// The queue names this label, which its parent or it itself may not use.
    #[error("the label {0:?} is not accessible here")]
    Label(Text),
    /// The queue is set to run below one that is stopped.
    #[error("a queue cannot run below one that is stopped")]
    StoppedParent,
    /// A mapping's target, which is given, can never be a leaf.
    #[error("the target {0:?} is unknown, ambiguous or a parent, and cannot be created")]
    Target(Text),
    /// A refresh would remove the queue, or make a parent of it, while it runs.
    #[error("a queue must be stopped before it is removed or made a parent")]
    NotStopped,
    /// A refresh would remove the queue, or change its kind, while it has applications.
    #[error("the queue still has applications")]
    InUse,
    /// A refresh would change something that is fixed, which is named.
    #[error("a refresh cannot {0}")]
    Fixed(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Percent,
    Weight,
    Absolute,
}

/// The one form that `queues` have for `labels`. As in Hadoop, percentages before an absolute amount go unnoticed.
pub(super) fn form_of<'q>(
    queues: impl IntoIterator<Item = &'q CapacityQueue>,
    labels: &CapacityQueue,
) -> Result<Form, Problem> {
    let (mut percent, mut weight, mut absolute) = (false, false, false);
    for queue in queues {
        for quota in labels.quotas.keys().filter_map(|label| queue.quotas.get(label)) {
            match quota.guarantee {
                Some(Guarantee::Percent(own)) => percent |= own > 0.0,
                Some(Guarantee::Weight(_)) => weight = true,
                Some(Guarantee::Absolute(_)) => (absolute, percent) = (true, false),
                None => {}
            }
        }
    }
    match (percent, weight, absolute) {
        (_, false, false) => Ok(Form::Percent),
        (false, true, false) => Ok(Form::Weight),
        (false, false, true) => Ok(Form::Absolute),
        _ => Err(Problem::MixedForms),
    }
}

fn require(holds: bool, queue: &str, setting: &str, problem: Problem) -> Result<(), CapacityError> {
    if holds { Ok(()) } else { Err(CapacityError::new(queue, setting, problem)) }
}

fn labelled(label: &str, setting: &str) -> String {
    if label.is_empty() { setting.to_owned() } else { format!("accessible-node-labels.{label}.{setting}") }
}

fn amounts(resource: &Resource) -> impl Iterator<Item = (&str, i64)> {
    let custom = resource.custom().iter().map(|custom| (custom.name.as_str(), custom.amount));
    [(Resource::MEMORY, resource.memory_mb), (Resource::VCORES, resource.vcores)].into_iter().chain(custom)
}

impl CapacityConfig {
    /// The most levels that the tree may have, with the root and with created queues.
    pub const MAX_DEPTH: usize = 32;
    /// The most queues that there may be, with created ones.
    pub const MAX_QUEUES: usize = 100_000;

    /// Whether a scheduler can be made from these settings.
    pub fn check(&self) -> Result<(), CapacityError> {
        require(self.root.name == "root", "root", "queues", Problem::Name(self.root.name.clone()))?;
        require(!self.root.is_leaf(), "root", "queues", Problem::NoQueues)?;
        require(!self.master_share.is_nan(), "", "maximum-am-resource-percent", Problem::Range("a number"))?;
        let (grants, some) = (self.grants_per_heartbeat, || Problem::Range("at least 1"));
        require(grants != Some(0), "", "per-node-heartbeat.maximum-container-assignments", some())?;
        require(self.off_switch_per_heartbeat > 0, "", "per-node-heartbeat.maximum-offswitch-assignments", some())?;
        let lasts = |time: std::time::Duration| time.as_millis() > 0;
        let (long, lifetime) = (|| Problem::Range("at least 1 ms"), self.idle_queue_lifetime);
        require(lifetime.is_none_or(lasts), "", "auto-queue-creation-v2.queue-expiration-time", long())?;
        if let Some(preemption) = &self.preemption {
            require(lasts(preemption.interval), "", "monitoring_interval", long())?;
            for (setting, value) in [
                ("total_preemption_per_round", preemption.per_round.into()),
                ("max_ignored_over_capacity", preemption.dead_zone),
                ("natural_termination_factor", preemption.pace),
            ] {
                require(value >= 0.0, "", setting, Problem::Range("at least 0"))?;
            }
        }
        Checker { config: self, queues: 0 }.queue("root", &self.root, self.root.as_root(), None)?;
        check_mappings(self)
    }
}

struct Checker<'a> {
    config: &'a CapacityConfig,
    queues: usize,
}

impl Checker<'_> {
    /// Checks a queue, whose settings with what it inherits are `own`, and all below it.
    fn queue(
        &mut self,
        path: &str,
        queue: &CapacityQueue,
        mut own: CapacityQueue,
        parent: Option<&CapacityQueue>,
    ) -> Result<(), CapacityError> {
        self.queues += 1;
        let is_small =
            self.queues <= CapacityConfig::MAX_QUEUES && path.split('.').count() <= CapacityConfig::MAX_DEPTH;
        require(is_small, path, "queues", Problem::TooLarge)?;
        for (label, quota) in &own.quotas {
            self.quota(path, label, quota, parent)?;
        }
        if let Some(parent) = parent {
            let forms: Set<_> = own.quotas.values().map(Quota::is_absolute).collect();
            require(forms.len() == 1, path, "capacity", Problem::MixedForms)?;
            if let Some(label) = own.labels.iter().flatten().find(|label| !parent.may_use(label)) {
                return Err(CapacityError::new(path, "accessible-node-labels", Problem::Label(label.clone())));
            }
            let states = (parent.stopped, own.stopped);
            require(states != (Some(true), Some(false)), path, "state", Problem::StoppedParent)?;
            own.stopped = own.stopped.or(parent.stopped);
        }
        let is_sized = own.max_allocation.values().all(|amount| *amount >= 0);
        require(is_sized, path, "maximum-allocation", Problem::Range("at least 0"))?;
        let is_in_time =
            parent.is_none() || own.default_lifetime.is_none_or(|time| own.lifetime(Some(time)) == Some(time));
        require(is_in_time, path, "default-application-lifetime", Problem::Range("at most the maximum lifetime"))?;
        if let Some(rules) = &queue.reservable {
            let is_leaf = queue.children.len() == 1 && queue.auto_create.is_none() && parent.is_some();
            require(is_leaf, path, "reservable", Problem::Range("off for a parent"))?;
            rules.fault().map_or(Ok(()), |(setting, range)| require(false, path, setting, Problem::Range(range)))?;
        }
        if queue.is_leaf() {
            return check_leaf(path, &own);
        }
        let mut names = Set::default();
        for child in &queue.children {
            let is_new = !child.name.is_empty() && !child.name.contains('.') && names.insert(&child.name);
            require(is_new, path, "queues", Problem::Name(child.name.clone()))?;
            self.queue(&format!("{path}.{}", child.name), child, child.under(&own), Some(&own))?;
        }
        if !queue.children.is_empty() && queue.reservable.is_none() {
            self.siblings(path, &queue.children, &own, parent.is_none())?;
        }
        queue.auto_create.as_deref().map_or(Ok(()), |auto| self.templates(path, auto, &own))
    }

    fn quota(
        &self,
        path: &str,
        label: &str,
        quota: &Quota,
        parent: Option<&CapacityQueue>,
    ) -> Result<(), CapacityError> {
        let (least, most) = (labelled(label, "capacity"), labelled(label, "maximum-capacity"));
        let is_size = |size| amounts(size).all(|(_, amount)| amount >= 0);
        let (is_valid, range) = match &quota.guarantee {
            Some(Guarantee::Percent(percent)) => ((0.0..=100.0).contains(percent), "from 0 to 100"),
            Some(Guarantee::Weight(weight)) => ((0.0..=10_000.0).contains(weight), "a weight from 0 to 10000"),
            Some(Guarantee::Absolute(size)) => (is_size(size), "at least 0"),
            None => (true, ""),
        };
        require(is_valid, path, &least, Problem::Range(range))?;
        let (is_valid, range) = match &quota.ceiling {
            // Hadoop lets a queue's ceiling among the nodes with no label be above its parent's.
            Some(Ceiling::Percent(percent)) if label.is_empty() => ((0.0..=f32::MAX).contains(percent), "at least 0"),
            Some(Ceiling::Percent(percent)) => ((0.0..=100.0).contains(percent), "from 0 to 100"),
            Some(Ceiling::Absolute(size)) => (is_size(size), "at least 0"),
            None => (true, ""),
        };
        require(is_valid, path, &most, Problem::Range(range))?;
        let agree =
            quota.ceiling.as_ref().is_none_or(|most| matches!(most, Ceiling::Absolute(_)) == quota.is_absolute());
        require(agree || parent.is_none(), path, &most, Problem::MixedForms)?;
        let parents = parent.and_then(|parent| parent.quotas.get(label)?.most());
        require(!self.exceeds(quota.most(), parents), path, &most, Problem::Above("the parent's maximum"))?;
        require(!self.exceeds(quota.least(), quota.most()), path, &least, Problem::Above("the queue's maximum"))
    }

    /// Hadoop's comparison before there are nodes: above in some type and below in none.
    fn exceeds(&self, size: Option<&Resource>, limit: Option<&Resource>) -> bool {
        let any_above = |a: &Resource, b: &Resource| amounts(a).any(|(name, amount)| amount > b.get(name));
        size.zip(limit).is_some_and(|(size, limit)| match self.config.calculator {
            Calculator::Memory => size.memory_mb > limit.memory_mb,
            Calculator::Dominant => any_above(size, limit) && !any_above(limit, size),
        })
    }

    fn siblings(
        &self,
        path: &str,
        children: &[CapacityQueue],
        own: &CapacityQueue,
        is_root: bool,
    ) -> Result<(), CapacityError> {
        let mixed = |problem| CapacityError::new(path, "queues", problem);
        let form = form_of(children, own).map_err(mixed)?;
        let own_form = form_of([own], own).or_else(|problem| if is_root { Ok(Form::Weight) } else { Err(problem) });
        let own_form = own_form.map_err(mixed)?;
        let agree = (form == Form::Absolute) == (own_form == Form::Absolute);
        require(agree || is_root, path, "queues", Problem::MixedForms)?;
        for (label, quota) in &own.quotas {
            let quotas = || children.iter().filter_map(|child| child.quotas.get(label));
            let promised = quotas().filter_map(Quota::least).flat_map(amounts);
            let promised = promised.fold(Resource::ZERO, |sum, (name, amount)| {
                let total = sum.get(name).saturating_add(amount);
                sum.with(name, total)
            });
            let setting = labelled(label, "capacity");
            let is_kept = !self.exceeds(Some(&promised), quota.least());
            require(is_kept, path, &setting, Problem::Range("at least the sum of its children's"))?;
            if form != Form::Percent {
                continue;
            }
            let sum = quotas().fold(0.0, |sum, quota| sum + quota.fraction(0.0));
            let is_strict = own_form == Form::Percent && !own.allows_zero_sum;
            let fraction = if is_root { 1.0 } else { quota.fraction(0.0) };
            let setting = if label.is_empty() { "queues" } else { &setting };
            if (1.0 - sum).abs() <= TOLERANCE {
                require(!is_strict || fraction > 0.0, path, setting, Problem::EmptyParent)?;
            } else {
                let may_be_zero = sum <= TOLERANCE && !(is_strict && fraction > TOLERANCE);
                require(may_be_zero, path, setting, Problem::Sum((sum * 10_000.0).round() as u32))?;
            }
        }
        Ok(())
    }

    /// Checks the queues that `auto` would make. Their paths are those of the templates' properties.
    fn templates(&mut self, path: &str, auto: &AutoCreate, own: &CapacityQueue) -> Result<(), CapacityError> {
        let kinds: &[_] = match auto.is_mapped {
            true => &[("leaf-queue-template", true)],
            false => {
                &[("auto-queue-creation-v2.leaf-template", true), ("auto-queue-creation-v2.parent-template", false)]
            }
        };
        for &(kind, is_leaf) in kinds {
            let (path, mut queue) = (format!("{path}.{kind}"), auto.instance("template", is_leaf));
            let fits = auto.is_mapped || queue.quotas.values().all(|quota| quota.weight().is_some());
            require(fits, &path, "capacity", Problem::MixedForms)?;
            let is_bare = queue.children.is_empty() && (!is_leaf || queue.is_leaf());
            require(is_bare, &path, "queues", Problem::Range("left out of a template"))?;
            if !is_leaf && auto.parent.auto_create.is_none() {
                queue.auto_create = None; // The default templates are valid, and would never end.
            }
            self.queue(&path, &queue, queue.under(own), Some(own))?;
        }
        Ok(())
    }
}

fn check_leaf(path: &str, own: &CapacityQueue) -> Result<(), CapacityError> {
    if let Some(label) = own.default_label.as_ref().filter(|label| !own.may_use(label)) {
        return Err(CapacityError::new(path, "default-node-label-expression", Problem::Label(label.clone())));
    }
    let master_shares = own.quotas.values().map(|quota| quota.master_share).chain([own.master_share]).flatten();
    let numbers = [("minimum-user-limit-percent", own.user_percent()), ("user-limit-factor", own.user_factor())];
    for (setting, number) in master_shares.map(|share| ("maximum-am-resource-percent", share)).chain(numbers) {
        require(!number.is_nan(), path, setting, Problem::Range("a number"))?;
    }
    for (user, weight) in &own.user_weights {
        let is_valid = (0.0..=100.0 / own.user_percent().min(100.0)).contains(weight);
        let range = Problem::Range("from 0 to 100 / minimum-user-limit-percent");
        require(is_valid, path, &format!("user-settings.{user}.weight"), range)?;
    }
    Ok(())
}
