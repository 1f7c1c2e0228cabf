//! Reads a `cluster` step's Hadoop properties.

use std::{collections::BTreeMap, fmt::Display, str::FromStr, time::Duration};

use serde_json::Value;

use super::StepError;
use crate::{
    records::{Resource, ResourceTypes, Unit, millis},
    rm::RmConfig,
};

const TYPES: &str = "yarn.resource-types";

/// The settings that `conf` gives, and the custom resource types among them. Every property must have an effect.
pub(super) fn read(conf: BTreeMap<String, Value>) -> Result<(RmConfig, ResourceTypes), StepError> {
    let mut properties = Properties(conf);
    let types = properties.resource_types()?;
    let defaults = RmConfig::default();
    let minimum = properties.allocation("minimum", defaults.minimum_allocation.clone(), &types)?;
    let maximum = properties.allocation("maximum", defaults.maximum_allocation.clone(), &types)?;
    // In Hadoop these follow the real clock, which a script does not move.
    let mut config = defaults
        .scheduling_wait(Duration::ZERO)
        .release_memory(Some(Duration::MAX))
        .master_key_interval(Duration::MAX)
        .node_key_interval(Duration::MAX)
        .container_key_interval(Duration::MAX)
        .resource_types(types.clone())
        .minimum_allocation(minimum)
        .maximum_allocation(maximum);

    let rm = |name| format!("yarn.resourcemanager.{name}");
    let blacklisting = |name| format!("yarn.resourcemanager.am-scheduling.node-blacklisting-{name}");
    let conf = &mut properties;
    config = conf.apply(config, "yarn.nm.liveness-monitor.expiry-interval-ms", |c, ms| c.node_expiry(millis(ms)))?;
    config = conf.apply(config, "yarn.am.liveness-monitor.expiry-interval-ms", |c, ms| c.master_expiry(millis(ms)))?;
    let container_expiry = rm("rm.container-allocation.expiry-interval-ms");
    config = conf.apply(config, &container_expiry, |c, ms| c.container_expiry(millis(ms)))?;
    let heartbeat_interval = rm("nodemanagers.heartbeat-interval-ms");
    config = conf.apply(config, &heartbeat_interval, |c, ms| c.node_heartbeat_interval(millis(ms)))?;
    config = conf.apply(config, &rm("am.max-attempts"), RmConfig::max_attempts)?;
    config = conf.apply(config, &rm("am.global.max-attempts"), |c, limit| c.global_max_attempts(Some(limit)))?;
    config = conf.apply(config, &blacklisting("enabled"), RmConfig::master_blacklisting)?;
    config = conf.apply(config, &blacklisting("disable-threshold"), RmConfig::master_blacklist_threshold)?;
    config = conf.apply(config, &rm("max-completed-applications"), RmConfig::max_completed_applications)?;
    config = conf.apply(config, &rm("work-preserving-recovery.enabled"), RmConfig::work_preserving)?;

    match properties.0.into_keys().next() {
        Some(key) => Err(StepError::UnknownSetting(key)),
        None => Ok((config, types)),
    }
}

/// The properties that have not been read yet.
struct Properties(BTreeMap<String, Value>);

impl Properties {
    /// Takes out a property, whose value may be a JSON string, number or boolean, and reads its text with `parse`.
    fn take<T, E: Display>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, StepError> {
        let Some(value) = self.0.remove(key) else { return Ok(None) };
        let parsed = match &value {
            Value::String(text) => parse(text.trim()).map_err(|cause| cause.to_string()),
            Value::Number(_) | Value::Bool(_) => parse(&value.to_string()).map_err(|cause| cause.to_string()),
            _ => Err("a value is a string, a number or a boolean".to_owned()),
        };
        parsed.map(Some).map_err(|cause| StepError::BadSetting { key: key.to_owned(), value: value.to_string(), cause })
    }

    fn apply<T: FromStr<Err: Display>>(
        &mut self,
        config: RmConfig,
        key: &str,
        set: impl FnOnce(RmConfig, T) -> RmConfig,
    ) -> Result<RmConfig, StepError> {
        // Hadoop takes `True` and `TRUE` as well.
        Ok(match self.take(key, |text| text.to_ascii_lowercase().parse())? {
            Some(value) => set(config, value),
            None => config,
        })
    }

    fn resource_types(&mut self) -> Result<ResourceTypes, StepError> {
        let names = self.take(TYPES, |list| {
            let mut names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
            names.try_fold(ResourceTypes::default(), |types, name| types.with(name, Unit::One))
        })?;
        let mut types = ResourceTypes::default();
        for kind in names.unwrap_or_default().custom() {
            let unit = self.take(&format!("{TYPES}.{}.units", kind.name), str::parse)?.unwrap_or_default();
            types = types.with(&kind.name, unit).expect("the same names were accepted without their units");
        }
        Ok(types)
    }

    /// The `minimum` or `maximum` allocation. A type's own property wins over the scheduler's.
    fn allocation(&mut self, bound: &str, mut size: Resource, types: &ResourceTypes) -> Result<Resource, StepError> {
        let built_in = [(Resource::MEMORY, "mb"), (Resource::VCORES, "vcores")];
        let scheduler = built_in.map(|(name, suffix)| (name, format!("yarn.scheduler.{bound}-allocation-{suffix}")));
        let names = built_in.iter().map(|&(name, _)| name).chain(types.custom().iter().map(|kind| kind.name.as_str()));
        let own = names.map(|name| (name, format!("{TYPES}.{name}.{bound}-allocation")));
        for (name, key) in scheduler.into_iter().chain(own) {
            // In a `Resource` 0 is the same as left out, and a maximum that is left out is no limit at all.
            let amount = self.take(&key, |text| match text.parse::<i64>() {
                Ok(0) if bound == "maximum" => Err("a maximum is at least 1".to_owned()),
                amount => amount.map_err(|cause| cause.to_string()),
            })?;
            if let Some(amount) = amount {
                size = size.with(name, amount);
            }
        }
        Ok(size)
    }
}
