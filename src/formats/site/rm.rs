//! The ResourceManager's own settings.

use std::{collections::BTreeMap, time::Duration};

use super::{SchedulerKind, resources};
use crate::{
    formats::{Properties, Setting, SettingError, Unsupported},
    records::{Resource, Text, Timestamp, millis, secs},
    rm::{ConfigError, PlacementHandler, ResourceManager, RmConfig, Storage},
    scheduler::Fifo,
    token::Secret,
};

type Apply = fn(RmConfig, &Setting) -> Result<RmConfig, SettingError>;
type Switch = fn(RmConfig, bool) -> RmConfig;

/// Each key, with its setter's name as a [`ConfigError`] gives it. `RM.` stands for `yarn.resourcemanager.`.
const VALUES: &[(&str, &str, Apply)] = &[
    ("yarn.admin.acl", "administrators", |c, s| Ok(c.administrators(s.value.as_str().into()))),
    ("hadoop.user.group.static.mapping.overrides", "user_groups", |c, s| Ok(c.user_groups(groups(s)?))),
    ("yarn.nm.liveness-monitor.expiry-interval-ms", "node_expiry", |c, s| Ok(c.node_expiry(millis(count(s)?)))),
    ("yarn.am.liveness-monitor.expiry-interval-ms", "master_expiry", |c, s| Ok(c.master_expiry(duration(s)?))),
    ("RM.rm.container-allocation.expiry-interval-ms", "container_expiry", |c, s| {
        Ok(c.container_expiry(millis(count(s)?)))
    }),
    ("RM.nodemanagers.heartbeat-interval-ms", "node_heartbeat_interval", |c, s| {
        Ok(if s.long()? > 0 { c.node_heartbeat_interval(millis(count(s)?)) } else { c })
    }),
    ("RM.nodemanager-graceful-decommission-timeout-secs", "decommission_timeout", |c, s| {
        Ok(c.decommission_timeout(s.int()?.try_into().map_or(Duration::MAX, secs)))
    }),
    ("RM.nodemanager.minimum.version", "minimum_node_version", |c, s| Ok(c.minimum_node_version(version(s)?))),
    ("RM.am.max-attempts", "max_attempts", |c, s| Ok(c.max_attempts(count(s)?))),
    ("RM.am.global.max-attempts", "global_max_attempts", |c, s| Ok(c.global_max_attempts(Some(count(s)?)))),
    ("RM.am-scheduling.node-blacklisting-disable-threshold", "master_blacklist_threshold", |c, s| {
        Ok(c.master_blacklist_threshold(s.float()?))
    }),
    ("RM.am-rm-tokens.master-key-rolling-interval-secs", "master_key_interval", |c, s| {
        Ok(c.master_key_interval(secs(count(s)?)))
    }),
    ("RM.nm-tokens.master-key-rolling-interval-secs", "node_key_interval", |c, s| {
        Ok(c.node_key_interval(secs(count(s)?)))
    }),
    ("RM.container-tokens.master-key-rolling-interval-secs", "container_key_interval", |c, s| {
        Ok(c.container_key_interval(secs(count(s)?)))
    }),
    ("RM.work-preserving-recovery.scheduling-wait-ms", "scheduling_wait", |c, s| {
        Ok(c.scheduling_wait(s.long()?.try_into().map_or(Duration::ZERO, millis)))
    }),
    ("RM.reservation-system.planfollower.time-step", "reservation_step", |c, s| Ok(c.reservation_step(duration(s)?))),
    ("RM.reservation-system.smoothness-factor", "reservation_smoothness", |c, s| {
        Ok(c.reservation_smoothness(count(s)?))
    }),
    ("RM.max-completed-applications", "max_completed_applications", |c, s| Ok(c.max_completed_applications(count(s)?))),
    ("RM.opportunistic-container-allocation.nodes-used", "opportunistic_nodes", |c, s| {
        Ok(c.opportunistic_nodes(count(s)?))
    }),
    ("RM.opportunistic.max.container-allocation.per.am.heartbeat", "opportunistic_per_call", |c, s| {
        Ok(c.opportunistic_per_call(s.int()?.try_into().ok().filter(|limit| *limit > 0)))
    }),
    ("RM.nm-container-queuing.sorting-nodes-interval-ms", "queue_ranking_interval", |c, s| {
        Ok(c.queue_ranking_interval(millis(count(s)?)))
    }),
    ("RM.nm-container-queuing.queue-limit-stdev", "queue_limit_deviations", |c, s| {
        Ok(c.queue_limit_deviations(s.float()?))
    }),
    ("RM.nm-container-queuing.min-queue-length", "min_queue_limit", |c, s| Ok(c.min_queue_limit(count(s)?))),
    ("RM.nm-container-queuing.max-queue-length", "max_queue_limit", |c, s| Ok(c.max_queue_limit(count(s)?))),
    ("RM.placement-constraints.handler", "placement_handler", |c, s| Ok(c.placement_handler(handler(s)?))),
    ("RM.placement-constraints.retry-attempts", "placement_attempts", |c, s| Ok(c.placement_attempts(count(s)?))),
    ("yarn.app.attempt.diagnostics.limit.kc", "diagnostics_limit", |c, s| {
        Ok(c.diagnostics_limit(count::<usize>(s)?.saturating_mul(1024)))
    }),
];

/// A later key wins over an earlier one with the same setter.
const SWITCHES: &[(&str, Switch)] = &[
    ("yarn.acl.enable", RmConfig::checks_access),
    ("yarn.acl.reservation-enable", RmConfig::checks_reservation_access),
    ("RM.reservation-system.enable", RmConfig::reservations),
    ("RM.reservation-system.favor-early-allocation", RmConfig::reserves_early),
    ("yarn.fail-fast", RmConfig::fail_fast),
    ("RM.fail-fast", RmConfig::fail_fast),
    ("RM.am-scheduling.node-blacklisting-enabled", RmConfig::master_blacklisting),
    ("RM.auto-update.containers", RmConfig::auto_update),
    ("RM.opportunistic-container-allocation.enabled", RmConfig::opportunistic),
    ("RM.work-preserving-recovery.enabled", RmConfig::work_preserving),
    ("RM.recovery.enabled", |c, is_on| if is_on { c } else { c.storage(Storage::None) }),
];

fn full(key: &str) -> String {
    key.replace("RM.", "yarn.resourcemanager.")
}

/// Applies what `properties` set to `config`, and checks the result.
pub(in crate::formats) fn read(
    properties: &Properties,
    kind: SchedulerKind,
    config: RmConfig,
    remarks: &mut Vec<Unsupported>,
) -> Result<RmConfig, SettingError> {
    let types = resources::types(properties, remarks)?;
    let may_be_zero: &[&str] = match kind {
        SchedulerKind::Capacity => &[],
        SchedulerKind::Fifo => &[Resource::VCORES],
        SchedulerKind::Fair => &[Resource::MEMORY, Resource::VCORES],
    };
    let (minimum, maximum) = resources::allocation(properties, &types, may_be_zero, remarks)?;
    let mut config = config.resource_types(types).minimum_allocation(minimum).maximum_allocation(maximum);
    for (key, _, apply) in VALUES {
        if let Some(setting) = properties.get(&full(key))? {
            config = apply(config, &setting)?;
        }
    }
    for (key, switch) in SWITCHES {
        if let Some(is_on) = properties.boolean(&full(key))? {
            config = switch(config, is_on);
        }
    }
    if let Some(setting) = properties.get(&full("RM.nm-container-queuing.load-comparator"))? {
        match setting.trimmed() {
            "QUEUE_LENGTH" => config = config.ranks_by_resources(false),
            "QUEUE_LENGTH_THEN_RESOURCES" => config = config.ranks_by_resources(true),
            "QUEUE_WAIT_TIME" => {
                remarks.push(setting.unsupported("the nodes are ranked by the length of their queues"))
            }
            _ => return Err(setting.error("this is QUEUE_LENGTH, QUEUE_LENGTH_THEN_RESOURCES or QUEUE_WAIT_TIME")),
        }
    }
    // Labels do not come from properties, and FIFO would refuse them.
    let trial = config.clone().node_labels(BTreeMap::new());
    match ResourceManager::new(trial, Fifo::new(), Secret::from_seed(0), Timestamp::from_millis(0)) {
        Ok(_) => Ok(config),
        Err(error) => Err(blame(properties, &error)),
    }
}

/// Names the key behind a setter. Where a rule ties two together, that is the one which was set.
fn blame(properties: &Properties, error: &ConfigError) -> SettingError {
    let ConfigError::OutOfRange { setting, rule } = *error else { return properties.error(resources::TYPES, error) };
    let key_of = |word: &str| VALUES.iter().find(|(_, setter, _)| *setter == word).map(|(key, ..)| full(key));
    let words = || [setting, "must", "be"].into_iter().chain(rule.split(' '));
    let key = words().filter_map(key_of).find(|key| properties.contains(key)).unwrap_or_default();
    let mut cause: Vec<_> = words().map(|word| key_of(word).unwrap_or_else(|| word.to_owned())).collect();
    cause.iter_mut().filter(|word| **word == key).for_each(|word| "this".clone_into(word));
    properties.error(&key, cause.join(" "))
}

fn count<T: TryFrom<i64>>(setting: &Setting) -> Result<T, SettingError> {
    let number = setting.long()?;
    let fault = if number < 0 { "negative" } else { "too large" };
    number.try_into().map_err(|_| setting.error(format_args!("{number} is {fault}")))
}

/// Milliseconds, or a number with one of Hadoop's suffixes.
fn duration(setting: &Setting) -> Result<Duration, SettingError> {
    let text = setting.trimmed().to_ascii_lowercase();
    let (digits, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let ms = digits.parse::<u64>().ok().and_then(|number| match suffix {
        "ns" => Some(number / 1_000_000),
        "us" => Some(number / 1000),
        "ms" | "" => Some(number),
        "s" => Some(number.saturating_mul(1000)),
        "m" => Some(number.saturating_mul(60_000)),
        "h" => Some(number.saturating_mul(3_600_000)),
        "d" => Some(number.saturating_mul(86_400_000)),
        _ => None,
    });
    ms.map(millis).ok_or_else(|| setting.error(format_args!("{text:?} is not a time such as 600000, 600s or 10m")))
}

fn handler(setting: &Setting) -> Result<PlacementHandler, SettingError> {
    match setting.trimmed() {
        "disabled" => Ok(PlacementHandler::Disabled),
        "scheduler" => Ok(PlacementHandler::Scheduler),
        "placement-processor" => Ok(PlacementHandler::Processor),
        _ => Err(setting.error("this is disabled, scheduler or placement-processor")),
    }
}

fn version(setting: &Setting) -> Result<[u32; 3], SettingError> {
    let text = match setting.trimmed() {
        "NONE" => "0",
        "EqualToRM" => "3.5.0",
        text => text,
    };
    let mut version = [0; 3];
    for (number, part) in version.iter_mut().zip(text.split(['.', '-'])) {
        *number = part.parse().map_err(|_| setting.error("a version is NONE, EqualToRM or of the form 3.5.0"))?;
    }
    Ok(version)
}

/// Reads `user=group,group;user=group`. Hadoop trims nothing here.
fn groups(setting: &Setting) -> Result<BTreeMap<Text, Vec<Text>>, SettingError> {
    fn pieces(text: &str, separator: char) -> impl Iterator<Item = &str> {
        text.split(separator).filter(|piece| !piece.is_empty())
    }
    let entry = |entry| match pieces(entry, '=').collect::<Vec<_>>()[..] {
        [user] => Ok((user.into(), Vec::new())),
        [user, groups] => Ok((user.into(), pieces(groups, ',').map(Text::from).collect())),
        _ => Err(setting.error(format_args!("{entry:?} is not of the form user=group,group"))),
    };
    pieces(&setting.value, ';').map(entry).collect()
}
