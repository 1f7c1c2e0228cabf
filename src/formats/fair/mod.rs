//! The Fair Scheduler's properties and allocation file (`fair-scheduler.xml`), read as Hadoop reads them.
//!
//! ```
//! use worsted::formats::{Properties, fair};
//!
//! let xml = r#"<allocations><queue name="prod"><weight>3</weight><colour>red</colour></queue></allocations>"#;
//! let (config, unsupported) = fair::read(&Properties::new(), xml, "fair-scheduler.xml", &Default::default())?;
//! assert_eq!(config.queues()[1].weight, 3.0);
//! assert_eq!(unsupported[0].key, "root.prod.colour");
//! # Ok::<(), worsted::formats::SettingError>(())
//! ```

mod allocations;
mod element;
mod resources;
mod rules;

use std::time::Duration;

use super::{Origin, Properties, SettingError, Unsupported};
use crate::{
    records::{Resource, ResourceTypes, Unit, millis},
    scheduler::fair::{FairConfig, FairPreemption, Grants, Rule},
};

const PREFIX: &str = "yarn.scheduler.fair.";
const RESERVATIONS: &str = "yarn.resourcemanager.reservation-system.enable";

fn key(name: &str) -> String {
    format!("{PREFIX}{name}")
}

/// Reads the `yarn.scheduler.fair.` properties and the allocation file `xml`, which errors call `file`.
///
/// Beside the settings it returns all that Hadoop would accept but that has no effect here.
pub fn read(
    properties: &Properties,
    xml: &str,
    file: &str,
    types: &ResourceTypes,
) -> Result<(FairConfig, Vec<Unsupported>), SettingError> {
    let mut unsupported = Vec::new();
    let mut config = FairConfig::default().resource_types(types.clone()).placement(default_rules(properties)?);
    config = read_scheduling(config, properties, &mut unsupported)?.increment(increment(properties, types)?);
    config.preemption = preemption(properties)?;
    let has_reservations = properties.boolean(RESERVATIONS)? == Some(true);

    config = allocations::read(config, xml, file, has_reservations, &mut unsupported)?;
    config.check(types).map_err(|cause| SettingError::new(Origin::file(file), "", cause))?;
    // The caller has found the file by it.
    properties.get(&key("allocation.file"))?;
    unsupported.extend(properties.unused(PREFIX));
    Ok((config, unsupported))
}

fn read_scheduling(
    mut config: FairConfig,
    properties: &Properties,
    remarks: &mut Vec<Unsupported>,
) -> Result<FairConfig, SettingError> {
    let (flag, real) = (|name| properties.boolean(&key(name)), |name| properties.float(&key(name)));
    let mut remark = |name, reason| remarks.push(properties.unsupported(&key(name), reason).like_hadoop());
    let (is_dynamic, most) = (flag("dynamic.max.assign")?.unwrap_or(true), properties.int(&key("max.assign"))?);
    config.grants = match (flag("assignmultiple")?.unwrap_or(false), is_dynamic, most) {
        (false, ..) => Grants::One,
        (true, true, _) => Grants::HalfOfFree,
        (true, false, Some(most @ 1..)) => Grants::UpTo(most.unsigned_abs()),
        (true, false, _) => Grants::All,
    };
    if most.is_some_and(|most| most > 1) && !matches!(config.grants, Grants::UpTo(_)) {
        remark("max.assign", "it has no effect unless assignmultiple is true and dynamic.max.assign is false");
    }
    let threshold = |name| Ok(real(name)?.filter(|part| *part >= 0.0));
    let (host, rack) = (threshold("locality.threshold.node")?, threshold("locality.threshold.rack")?);
    if host.is_some() != rack.is_some() {
        let name = if host.is_some() { "locality.threshold.node" } else { "locality.threshold.rack" };
        remark(name, "it has no effect unless the thresholds for nodes and for racks are both set");
    }
    let delays = host.zip(rack);
    config.locality_delay = delays.map(|(host, rack)| (host.min(1.0), rack.min(1.0)));
    config.holdable_nodes = real("reservable-nodes")?.map(|part| part.max(0.0)).or(config.holdable_nodes);
    let multiple = properties.float("yarn.scheduler.reservation-threshold.increment-multiple")?;
    config.hold_threshold = multiple.map_or(config.hold_threshold, |multiple| multiple.max(0.0));
    config.size_based_weight = flag("sizebasedweight")?.unwrap_or(false);
    // Hadoop replaces a negative interval by the default.
    let interval = properties.long(&key("update-interval-ms"))?.and_then(|ms| u64::try_from(ms).ok());
    config.update_interval = interval.map_or(config.update_interval, |ms| millis(ms.max(1)));
    if flag("continuous-scheduling-enabled")? == Some(true) {
        remarks.push(
            properties.unsupported(&key("continuous-scheduling-enabled"), "nodes are offered on heartbeats only"),
        );
    }
    Ok(config)
}

/// The rules for a file without any.
fn default_rules(properties: &Properties) -> Result<Vec<Rule>, SettingError> {
    let creates = properties.boolean(&key("allow-undeclared-pools"))?.unwrap_or(true);
    let by_user = properties.boolean(&key("user-as-default-queue"))?.unwrap_or(true);
    let own = |rule: Rule| if creates { rule } else { rule.declared_only() };
    let last = (!by_user || !creates).then(|| Rule::queue("default"));
    Ok([Some(own(Rule::specified())), by_user.then(|| own(Rule::user())), last].into_iter().flatten().collect())
}

fn increment(properties: &Properties, types: &ResourceTypes) -> Result<Resource, SettingError> {
    let built_in =
        [(Resource::MEMORY, Unit::Mebi, Some(("mb", 1024))), (Resource::VCORES, Unit::One, Some(("vcores", 1)))];
    let custom = types.custom().iter().map(|kind| (kind.name.as_str(), kind.unit, None));
    built_in.into_iter().chain(custom).try_fold(Resource::ZERO, |increment, (name, unit, older)| {
        let mut key = format!("yarn.resource-types.{name}.increment-allocation");
        let amount = match (properties.get(&key)?, older) {
            (Some(setting), _) => {
                let amount = resources::amount_in(&setting.value, unit);
                amount.ok_or_else(|| setting.error("it must be a whole number, with or without a unit"))?
            }
            (None, Some((suffix, default))) => {
                key = format!("yarn.scheduler.increment-allocation-{suffix}");
                properties.long(&key)?.unwrap_or(default)
            }
            (None, None) => 0,
        };
        let least = i64::from(older.is_some());
        match (least..=crate::scheduler::Amounts::LIMIT).contains(&amount) {
            true => Ok(increment.with(name, amount)),
            false => Err(properties.error(&key, format_args!("it must be from {least} to 2^48"))),
        }
    })
}

fn preemption(properties: &Properties) -> Result<Option<FairPreemption>, SettingError> {
    let wait = |key: &str, default| -> Result<Duration, SettingError> {
        Ok(millis(properties.long(key)?.map_or(default, |ms| ms.max(0).unsigned_abs())))
    };
    // Hadoop means to add four node heartbeats to this, but reads their interval before that is set.
    let next_check = wait(&key("waitTimeBeforeNextStarvationCheck"), 10_000)?;
    let utilization = properties.float(&key("preemption.cluster-utilization-threshold"))?.unwrap_or(0.8);
    let mut preemption = FairPreemption::default()
        .utilization(if utilization.is_nan() { f32::INFINITY } else { utilization })
        .wait_before_kill(wait(&key("waitTimeBeforeKill"), 15_000)?)
        .wait_after_kill(next_check)
        .masters(properties.boolean(&key("am.preemption"))?.unwrap_or(true));
    let by_queue = key("am.preemption.");
    for name in properties.keys(&format!("{by_queue}root.")) {
        preemption = preemption.masters_in(&name[by_queue.len()..], properties.boolean(name)?.unwrap_or(true));
    }
    Ok(properties.boolean(&key("preemption"))?.unwrap_or(false).then_some(preemption))
}
