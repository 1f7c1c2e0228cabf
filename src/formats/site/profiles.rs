//! `resource-profiles.json`: container sizes by name.

use std::{collections::BTreeMap, path::Path};

use serde_json::Value;

use super::origin;
use crate::{
    formats::{Properties, SettingError, xml},
    records::{Resource, Text},
    rm::RmConfig,
    scheduler::Fifo,
};

const ENABLED: &str = "yarn.resourcemanager.resource-profiles.enabled";
const FILE: &str = "yarn.resourcemanager.resource-profiles.source-file";

/// Adds the profiles, if they are switched on. Their file is looked for in `folder`, by the last part of its name.
pub(super) fn read(folder: &Path, properties: &Properties, config: RmConfig) -> Result<RmConfig, SettingError> {
    let named = properties.get(FILE)?;
    if properties.boolean(ENABLED)? != Some(true) {
        return Ok(config);
    }
    let name = named.as_ref().and_then(|named| Path::new(named.trimmed()).file_name());
    let path = folder.join(name.unwrap_or("resource-profiles.json".as_ref()));
    let error = |key: &str, cause: String| SettingError::new(origin(&path), key, cause);
    let listed: BTreeMap<Text, BTreeMap<String, Value>> =
        serde_json::from_str(&xml::read_text(&path)?).map_err(|cause| error("", cause.to_string()))?;
    let mut profiles = BTreeMap::new();
    for (name, amounts) in listed {
        if !(amounts.contains_key(Resource::MEMORY) && amounts.contains_key(Resource::VCORES)) {
            return Err(error(&name, "a profile needs both memory-mb and vcores".to_owned()));
        }
        let pair = |(kind, amount): (_, &Value)| {
            format!("{kind}={}", amount.as_str().map_or_else(|| amount.to_string(), str::to_owned))
        };
        let size = Vec::from_iter(amounts.iter().map(pair)).join(",").parse::<Resource>();
        let size = size.map_err(|cause| error(&name, cause.to_string()))?;
        profiles.insert(name, size);
    }
    if profiles.is_empty() {
        return Err(error("", "it needs a profile called default".to_owned()));
    }
    let config = config.resource_profiles(profiles);
    config.check(&Fifo::new()).map_err(|cause| error("", cause.to_string()))?;
    Ok(config)
}
