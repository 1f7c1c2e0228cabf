//! The forms in which amounts are written.

use super::Reader;
use crate::{
    formats::{Setting, SettingError, java},
    records::{Resource, Text, Unit},
    scheduler::capacity::{Ceiling, Guarantee},
};

/// Splits `10Gi` into its number and its unit.
fn split_unit(text: &str) -> (&str, &str) {
    text.split_at(text.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len())
}

/// What is between the square brackets of absolute amounts.
fn bracketed(setting: &Setting) -> Option<&str> {
    setting.value.strip_prefix('[')?.strip_suffix(']').filter(|inner| !inner.is_empty())
}

impl Reader<'_> {
    pub(super) fn guarantee(&mut self, setting: &Setting, is_root: bool) -> Result<Option<Guarantee>, SettingError> {
        if let Some(inner) = bracketed(setting) {
            return Ok(Some(Guarantee::Absolute(self.absolute(setting, inner)?)));
        }
        if let Some(weight) = setting.value.strip_suffix('w') {
            let weight: f32 = java::real(weight).ok_or_else(|| setting.error("the weight is not a number"))?;
            return Ok((weight != -1.0).then_some(Guarantee::Weight(weight)));
        }
        if is_root && setting.float() != Ok(100.0) {
            self.remarks.push(setting.unsupported("the root always has the whole cluster"));
        }
        Ok(Some(Guarantee::Percent(if is_root { 100.0 } else { setting.float()? })))
    }

    pub(super) fn ceiling(&mut self, setting: &Setting, label: &str) -> Result<Option<Ceiling>, SettingError> {
        if let Some(inner) = bracketed(setting) {
            return Ok(Some(Ceiling::Absolute(self.absolute(setting, inner)?)));
        }
        Ok(match setting.float()? {
            -1.0 if label.is_empty() => None,
            percent if percent < 0.0 && label.is_empty() => Some(Ceiling::Percent(0.0)),
            percent => Some(Ceiling::Percent(percent)),
        })
    }

    /// Reads `memory=10Gi,vcores=4`. As in Hadoop, what it cannot place is left out.
    fn absolute(&mut self, setting: &Setting, inner: &str) -> Result<Resource, SettingError> {
        let mut amounts = Resource::ZERO;
        for entry in inner.trim().split(',') {
            let (name, value) = entry.split_once('=').map_or(("", ""), |(name, value)| (name.trim(), value));
            let (number, symbol) = split_unit(value);
            let custom = self.types.custom().iter().find(|kind| kind.name == name);
            let is_known = custom.is_some() || ["memory", Resource::MEMORY, Resource::VCORES].contains(&name);
            let unit = if symbol.is_empty() { Ok(None) } else { symbol.parse::<Unit>().map(Some) };
            let (true, Ok(unit)) = (is_known, unit) else {
                let remark = format!("{:?} has no resource type and unit that the cluster knows", entry.trim());
                self.remarks.push(setting.unsupported(remark));
                continue;
            };
            let wrong = || setting.error(format!("{:?} is not a whole amount, with no spaces", value));
            let amount: i64 = number.parse().map_err(|_| wrong())?;
            let amount =
                unit.map_or(Some(amount), |unit| unit.convert(amount, custom.map_or(Unit::Mebi, |own| own.unit)));
            amounts = amounts.with(name, amount.ok_or_else(wrong)?);
        }
        if amounts.memory_mb == 0 && amounts != Resource::ZERO {
            self.remarks.push(setting.unsupported("as in Hadoop, amounts with no memory count as none at all"));
        }
        Ok(amounts)
    }

    /// Reads `Q.maximum-allocation`, in which a type that is left out is 0.
    pub(super) fn allocation(&self, setting: &Setting) -> Result<Vec<(Text, i64)>, SettingError> {
        let given: Resource = setting.value.parse().map_err(|cause| setting.error(cause))?;
        let amounts =
            crate::scheduler::Amounts::from_resource(&given, self.types).map_err(|cause| setting.error(cause))?;
        let custom = self.types.custom().iter().map(|kind| kind.name.clone());
        let names = [Resource::MEMORY.into(), Resource::VCORES.into()].into_iter().chain(custom);
        Ok(names.enumerate().map(|(at, name)| (name, amounts.get(at))).collect())
    }

    /// The most of one type that any container may have.
    pub(super) fn clusters_maximum(&self, name: &str) -> Result<i64, SettingError> {
        let usual = match name {
            Resource::MEMORY => self.properties.long("yarn.scheduler.maximum-allocation-mb")?.unwrap_or(8192),
            Resource::VCORES => self.properties.long("yarn.scheduler.maximum-allocation-vcores")?.unwrap_or(4),
            _ => i64::MAX,
        };
        Ok(self.properties.long(&format!("yarn.resource-types.{name}.maximum-allocation"))?.unwrap_or(usual))
    }
}
