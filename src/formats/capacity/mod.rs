//! Reads the Capacity scheduler's settings from Hadoop's properties.

mod queue;
mod rules;
mod values;

use std::time::Duration;

use super::{Properties, Setting, SettingError, Unsupported};
use crate::{
    records::{ResourceTypes, millis, secs},
    scheduler::capacity::{Calculator, CapacityConfig, CapacityError, CapacityPreemption},
};

const PREFIX: &str = "yarn.scheduler.capacity.";
const PREEMPTION: &str = "yarn.resourcemanager.monitor.capacity.preemption.";
const MONITORS: &str = "yarn.resourcemanager.scheduler.monitor.";

/// Features that are not supported, with the value at which each is off and so needs no remark.
const OFF: [(&str, &str); 6] = [
    ("application.fail-fast", "false"),
    ("schedule-asynchronously.enable", "false"),
    ("multi-node-placement-enabled", "false"),
    ("lazy-preemption-enabled", "false"),
    ("workflow-priority-mappings", ""),
    ("workflow-priority-mappings-override.enable", "false"),
];

/// The first parts of the names of a queue's settings that have several, and what can stand for a queue.
const GROUPS: [&str; 9] = [
    "*",
    "accessible-node-labels",
    "auto-create-child-queue",
    "auto-queue-creation-v2",
    "intra-queue-preemption",
    "leaf-queue-template",
    "multi-node-sorting",
    "ordering-policy",
    "user-settings",
];

/// Reads and checks `capacity-scheduler.xml`'s properties, and those of `yarn-site.xml` that concern this scheduler.
/// Also returns the ones among them that have no effect.
///
/// ```
/// use worsted::formats::{Properties, capacity};
///
/// let properties = Properties::from_iter([
///     ("yarn.scheduler.capacity.root.queues", "a,b"),
///     ("yarn.scheduler.capacity.root.a.capacity", "3w"),
///     ("yarn.scheduler.capacity.root.b.capacity", "1w"),
///     ("yarn.scheduler.capacity.root.c.capacity", "1w"),
/// ]);
/// let (config, unsupported) = capacity::read(&properties, &Default::default())?;
/// assert_eq!(config.queues()[1].entitlements[0].fractions, Some((0.75, 1.0)));
/// assert_eq!(unsupported[0].key, "yarn.scheduler.capacity.root.c.capacity");
/// # Ok::<(), worsted::formats::SettingError>(())
/// ```
pub fn read(
    properties: &Properties,
    types: &ResourceTypes,
) -> Result<(CapacityConfig, Vec<Unsupported>), SettingError> {
    let mut reader = Reader { properties, types, remarks: Vec::new(), paths: Default::default(), visits: 0 };
    let config = CapacityConfig::with_root(reader.root()?);
    let config = reader.limits(config)?;
    let config = reader.heartbeats(config)?;
    let config = reader.mappings(config)?;
    let config = reader.monitors(config)?;
    let config = reader.retired(config)?;
    config.check().map_err(|error| locate(properties, &error))?;

    let mut remarks = std::mem::take(&mut reader.remarks);
    for (name, off) in OFF {
        let on = properties.get(&format!("{PREFIX}{name}"))?.filter(|own| !own.trimmed().eq_ignore_ascii_case(off));
        remarks.extend(on.map(|setting| setting.unsupported("this feature is not supported")));
    }
    let unused = [PREFIX, PREEMPTION, MONITORS].into_iter().flat_map(|prefix| properties.unused(prefix));
    remarks.extend(unused.map(|remark| reader.naming_no_queue(remark)));
    remarks.sort();
    remarks.dedup();
    Ok((config, remarks))
}

/// Names the property, file and line that an error of a configuration from `properties` is about.
pub(super) fn locate(properties: &Properties, error: &CapacityError) -> SettingError {
    let own = format!("{PREFIX}{}", error.property());
    // The setting can also be a shared template's, one that is inherited, or the absence of one.
    let shared = own.replace(".leaf-template.", ".template.").replace(".parent-template.", ".template.");
    let above =
        error.queue.rmatch_indices('.').map(|(at, _)| format!("{PREFIX}{}.{}", &error.queue[..at], error.setting));
    let above = above.filter(|_| error.setting.starts_with("user-settings.") || error.setting.starts_with("default-"));
    let elsewhere = [PREFIX, PREEMPTION].map(|prefix| format!("{prefix}{}", error.setting));
    let rules = ["mapping-rule-json", "mapping-rule-json-file"].map(|name| format!("{PREFIX}{name}"));
    let is_json =
        || matches!(properties.text(&format!("{PREFIX}mapping-rule-format")), Ok(Some(format)) if format == "json");
    let rules = rules.into_iter().filter(|_| error.setting == "queue-mappings" && is_json());
    let by_name = (error.setting == "queue-mappings").then(|| format!("{PREFIX}queue-placement-rules.app-name"));
    let mut keys = rules.chain([own.clone(), shared]).chain(by_name).chain(above).chain(elsewhere);
    if let Some(key) = keys.find(|key| properties.contains(key)) {
        return properties.error(&key, &error.problem);
    }
    let listing = format!("{PREFIX}{}.queues", error.queue.rsplit_once('.').map_or("root", |(parent, _)| parent));
    SettingError::new(properties.origin(&listing), own, &error.problem)
}

struct Reader<'a> {
    properties: &'a Properties,
    types: &'a ResourceTypes,
    remarks: Vec<Unsupported>,
    /// The full names of the declared queues.
    paths: std::collections::BTreeSet<String>,
    /// How many queues and templates have been read.
    visits: usize,
}

/// Applies `set` if there is a value.
fn with<C, T>(config: C, value: Option<T>, set: impl FnOnce(C, T) -> C) -> C {
    match value {
        Some(value) => set(config, value),
        None => config,
    }
}

/// A limit that Hadoop compares a count with, so that a negative one is as good as 0.
fn count(number: i32) -> usize {
    number.try_into().unwrap_or(0)
}

impl Reader<'_> {
    fn get(&self, name: &str) -> Result<Option<Setting>, SettingError> {
        self.properties.get(&format!("{PREFIX}{name}"))
    }

    fn int(&self, name: &str) -> Result<Option<i32>, SettingError> {
        self.properties.int(&format!("{PREFIX}{name}"))
    }

    fn float(&self, name: &str) -> Result<Option<f32>, SettingError> {
        self.properties.float(&format!("{PREFIX}{name}"))
    }

    fn boolean(&self, name: &str) -> Result<Option<bool>, SettingError> {
        self.properties.boolean(&format!("{PREFIX}{name}"))
    }

    fn calculator(&self) -> Result<Calculator, SettingError> {
        let class = self.get("resource-calculator")?;
        let name = class.as_ref().map(|class| class.trimmed().strip_prefix("org.apache.hadoop.yarn.util.resource."));
        let cause = match name {
            Some(Some("DominantResourceCalculator")) => return Ok(Calculator::Dominant),
            None | Some(Some("DefaultResourceCalculator")) if self.types.custom().is_empty() => {
                return Ok(Calculator::Memory);
            }
            None | Some(Some("DefaultResourceCalculator")) => "custom resources need the DominantResourceCalculator",
            Some(_) => "the calculator is neither of the two that Hadoop has",
        };
        Err(self.properties.error(&format!("{PREFIX}resource-calculator"), cause))
    }

    fn limits(&self, mut config: CapacityConfig) -> Result<CapacityConfig, SettingError> {
        config = config.calculator(self.calculator()?);
        config = with(config, self.int("maximum-applications")?.map(count), CapacityConfig::max_applications);
        let each = self.int("global-queue-max-application")?.filter(|each| *each > 0);
        config = with(config, each.map(count), CapacityConfig::max_applications_per_queue);
        config = with(config, self.float("maximum-am-resource-percent")?, CapacityConfig::master_share);
        let priority = self.properties.int("yarn.cluster.max-application-priority")?;
        config = with(config, priority, CapacityConfig::max_priority);
        config = with(config, self.int("user.max-parallel-apps")?.map(count), CapacityConfig::default_user_max_running);
        let users = format!("{PREFIX}user.");
        for key in self.properties.keys(&users) {
            if let Some(user) = key[users.len()..].strip_suffix(".max-parallel-apps") {
                config = with(config, self.properties.int(key)?.map(count), |c, limit| c.user_max_running(user, limit));
            }
        }
        Ok(config)
    }

    fn heartbeats(&mut self, mut config: CapacityConfig) -> Result<CapacityConfig, SettingError> {
        config = with(config, self.int("node-locality-delay")?, CapacityConfig::node_locality_delay);
        let more = self.int("rack-locality-additional-delay")?.and_then(|more| more.try_into().ok());
        config = with(config, more, CapacityConfig::rack_locality_delay);
        config = with(config, self.boolean("rack-locality-full-reset")?, CapacityConfig::rack_resets_delay);
        config = with(config, self.boolean("reservations-continue-look-all-nodes")?, CapacityConfig::looks_past_holds);
        let borrow = self.properties.boolean("yarn.resourcemanager.node-labels.am.allow-non-exclusive-allocation")?;
        config = with(config, borrow, CapacityConfig::masters_may_borrow);
        let positive = |limit: i32| limit.max(1).unsigned_abs();
        let off_switch = self.int("per-node-heartbeat.maximum-offswitch-assignments")?.map(positive);
        config = with(config, off_switch, CapacityConfig::off_switch_per_heartbeat);
        let grants = self.int("per-node-heartbeat.maximum-container-assignments")?;
        config =
            with(config, grants, |config, limit| config.grants_per_heartbeat((limit != -1).then(|| positive(limit))));
        if self.boolean("per-node-heartbeat.multiple-assignments-enabled")? == Some(false) {
            config = config.grants_per_heartbeat(Some(1));
        }
        if let Some(setting) = self.get("legacy-queue-mode.enabled")?.filter(|mode| mode.boolean() == Some(false)) {
            self.remarks.push(setting.unsupported("queues are always worked out as in the legacy mode"));
        }
        Ok(config)
    }

    fn monitors(&mut self, mut config: CapacityConfig) -> Result<CapacityConfig, SettingError> {
        let (properties, key) = (self.properties, |name| format!("{PREEMPTION}{name}"));
        let time = |name| Ok(properties.long(&key(name))?.map(|ms| millis(ms.try_into().unwrap_or(0))));
        let mut rules = with(CapacityPreemption::default(), time("monitoring_interval")?, CapacityPreemption::interval);
        rules = with(rules, time("max_wait_before_kill")?, CapacityPreemption::wait_before_kill);
        rules = with(rules, properties.float(&key("total_preemption_per_round"))?, CapacityPreemption::per_round);
        rules = with(rules, properties.double(&key("max_ignored_over_capacity"))?, CapacityPreemption::dead_zone);
        rules = with(rules, properties.double(&key("natural_termination_factor"))?, CapacityPreemption::pace);
        let only_observes = properties.boolean(&key("observe_only"))? == Some(true);
        let lifetime = self.int("auto-queue-creation-v2.queue-expiration-time")?;
        let lifetime = lifetime.map_or(secs(300), |time| Duration::from_secs(time.try_into().unwrap_or(0)));

        let listed = properties.get(&format!("{MONITORS}policies"))?;
        if properties.boolean(&format!("{MONITORS}enable"))? != Some(true) {
            return Ok(config);
        }
        let classes =
            listed.as_ref().map_or_else(|| vec!["ProportionalCapacityPreemptionPolicy".into()], Setting::list);
        for class in classes {
            match class.rsplit('.').next() {
                Some("ProportionalCapacityPreemptionPolicy") if only_observes => {}
                Some("ProportionalCapacityPreemptionPolicy") => config = config.preemption(rules.clone()),
                Some("AutoCreatedQueueDeletionPolicy") => config = config.idle_queue_lifetime(lifetime),
                _ => {
                    self.remarks.extend(listed.as_ref().map(|own| own.unsupported(format!("{class} is not supported"))))
                }
            }
        }
        Ok(config)
    }

    /// Finds the queues that are stopped but no longer listed.
    fn retired(&mut self, mut config: CapacityConfig) -> Result<CapacityConfig, SettingError> {
        for key in self.properties.keys(&format!("{PREFIX}root.")) {
            let path = key[PREFIX.len()..].strip_suffix(".state");
            let Some(path) = path.filter(|path| !self.paths.contains(*path) && !path.ends_with("template")) else {
                continue;
            };
            let Some(state) = self.properties.get(key)? else { continue };
            let mut reason = format!("no queue {path} is listed");
            if state.trimmed().eq_ignore_ascii_case("STOPPED") {
                config = config.retire(path);
                reason += ", so all that this does is let a refresh remove one";
            }
            self.remarks.push(state.unsupported(reason));
        }
        Ok(config)
    }

    /// Says so, if a setting has no effect because it is for a queue that is not listed.
    fn naming_no_queue(&self, remark: Unsupported) -> Unsupported {
        let Some(name) = remark.key.strip_prefix(PREFIX).filter(|name| name.starts_with("root.")) else {
            return remark;
        };
        let mut paths = name.match_indices('.').map(|(at, _)| &name[..at]);
        let missing = paths.find(|path| !self.paths.contains(*path));
        match missing.filter(|path| !GROUPS.iter().any(|group| path.rsplit('.').next() == Some(group))) {
            Some(path) => Unsupported { reason: format!("no queue {path} is listed, so this has no effect"), ..remark },
            None => remark,
        }
    }
}
