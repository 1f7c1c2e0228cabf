//! Resource types, and the smallest and largest container.

use crate::{
    formats::{Properties, Setting, SettingError, Unsupported, java},
    records::{Resource, ResourceTypes, Unit},
    scheduler::Amounts,
};

pub(super) const TYPES: &str = "yarn.resource-types";

/// The custom types that `yarn.resource-types` lists, with their units.
pub(super) fn types(properties: &Properties, remarks: &mut Vec<Unsupported>) -> Result<ResourceTypes, SettingError> {
    let mut types = ResourceTypes::default();
    let Some(list) = properties.get(TYPES)? else { return Ok(types) };
    let names = list.trimmed().trim_end_matches(|c| c == ',' || c <= ' ');
    if !names.is_empty() && names.split(',').any(|name| java::trim(name).is_empty()) {
        return Err(list.error("a name in the list is empty"));
    }
    for name in list.list() {
        if !is_well_formed(&name) {
            return Err(list.error(format_args!("{name:?} is not a name such as gpu or example.com/gpu")));
        }
        let own = |suffix| properties.get(&format!("{TYPES}.{name}.{suffix}"));
        let unit = own("units")?.map_or(Ok(Unit::One), |setting| unit(&name, &setting))?;
        if let Some(kind) = own("type")?.filter(|kind| kind.value != "COUNTABLE") {
            return Err(kind.error("the only type is COUNTABLE"));
        }
        let tags = own("tags")?.filter(|tags| tags.list().iter().any(|tag| tag == "system:csi-volume"));
        remarks.extend(tags.map(|tags| tags.unsupported("volumes are not supported: this is counted like any type")));
        types = types.with(&name, unit).map_err(|cause| list.error(cause))?;
    }
    Ok(types)
}

/// Whether a name is a word that starts with a letter, perhaps after a domain and a slash.
fn is_well_formed(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.trim_matches('-') == label && label.chars().all(|c| c == '-' || c.is_alphanumeric())
    };
    let is_word = |word: &str| word.starts_with(char::is_alphabetic) && !word.contains('/');
    name.split_once('/').map_or(is_word(name), |(domain, word)| domain.split('.').all(is_label) && is_word(word))
}

fn unit(name: &str, setting: &Setting) -> Result<Unit, SettingError> {
    let unit = setting.value.parse().map_err(|cause| setting.error(cause))?;
    if unit != Unit::One && ["yarn.io/gpu", "yarn.io/fpga"].contains(&name) {
        return Err(setting.error(format_args!("{name} is counted in whole devices, with no unit")));
    }
    Ok(unit)
}

/// One type's minimum or maximum allocation, and the key that set it.
struct Bound {
    amount: i64,
    key: String,
}

impl Bound {
    /// A type's own key wins over the scheduler's, unless it is -1.
    fn read(properties: &Properties, name: &str, bound: &str, default: i64) -> Result<Self, SettingError> {
        let own = format!("{TYPES}.{name}.{bound}-allocation");
        let general = match name {
            Resource::MEMORY => format!("yarn.scheduler.{bound}-allocation-mb"),
            Resource::VCORES => format!("yarn.scheduler.{bound}-allocation-vcores"),
            _ => return Ok(Self { amount: properties.long(&own)?.unwrap_or(default), key: own }),
        };
        Ok(match (properties.long(&own)?, properties.int(&general)?) {
            (Some(amount), _) if amount != -1 => Self { amount, key: own },
            (_, amount) => Self { amount: amount.map_or(default, i64::from), key: general },
        })
    }
}

/// The minimum and the maximum allocation. Only some schedulers let the minimum be 0 in memory or cores.
pub(super) fn allocation(
    properties: &Properties,
    types: &ResourceTypes,
    may_be_zero: &[&str],
    remarks: &mut Vec<Unsupported>,
) -> Result<(Resource, Resource), SettingError> {
    let built_in = [(Resource::MEMORY, 1024, 8192), (Resource::VCORES, 1, 4)];
    let custom = types.custom().iter().map(|kind| (kind.name.as_str(), 0, i64::MAX));
    let (mut minimum, mut maximum) = (Resource::ZERO, Resource::ZERO);
    for (name, default_least, default_most) in built_in.into_iter().chain(custom) {
        let mut least = Bound::read(properties, name, "minimum", default_least)?;
        let most = Bound::read(properties, name, "maximum", default_most)?;
        let floor = default_least.min(1);
        if least.amount == 0 && may_be_zero.contains(&name) {
            remarks.push(properties.unsupported(&least.key, "a minimum of 0 is not supported, and is taken as 1"));
            least.amount = 1;
        }
        if !(floor..=Amounts::LIMIT).contains(&least.amount) {
            return Err(properties.error(&least.key, format_args!("{} is not from {floor} to 2^48", least.amount)));
        }
        if most.amount < floor {
            return Err(properties.error(&most.key, format_args!("a maximum is at least {floor}")));
        }
        if most.amount < least.amount {
            let key = if properties.contains(&most.key) { &most.key } else { &least.key };
            let cause = format!("the minimum allocation, {}, is above the maximum, {}", least.amount, most.amount);
            return Err(properties.error(key, cause));
        }
        minimum = minimum.with(name, least.amount);
        if most.amount < Amounts::LIMIT || floor > 0 {
            maximum = maximum.with(name, most.amount.min(Amounts::LIMIT));
        }
    }
    Ok((minimum, maximum))
}
