use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    str::FromStr,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Text, Unit};

/// An amount of memory, virtual cores and custom resources such as GPUs.
///
/// Amounts are signed, as in YARN: headroom can be negative. A negative ask is refused.
///
/// ```
/// use worsted::records::{Resource, Unit};
///
/// let size = Resource::new(2048, 2).with("gpu", 1).with_unit("disk", 10, Unit::Gibi);
/// assert_eq!(size.get("gpu"), 1);
/// assert_eq!("[memory=2Gi, vcores=2, gpu=1, disk=10Gi]".parse(), Ok(size));
/// ```
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Resource {
    /// Memory, in mebibytes.
    pub memory_mb: i64,
    /// Virtual cores.
    pub vcores: i64,
    #[serde(default)]
    custom: Customs,
}

/// The amount of one custom resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CustomAmount {
    /// The resource type's name.
    pub name: Text,
    /// How much.
    pub amount: i64,
    /// The unit of `amount`. With none, it is in the unit that the cluster gives this type.
    pub unit: Option<Unit>,
}

/// Sorted by name. Zeros are kept, since in a limit they differ from no amount at all, but comparisons skip them.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Vec<CustomAmount>")]
struct Customs(Option<Arc<[CustomAmount]>>);

impl From<Vec<CustomAmount>> for Customs {
    /// The last amount given for a name wins.
    fn from(mut amounts: Vec<CustomAmount>) -> Self {
        amounts.reverse();
        amounts.sort_by(|a, b| a.name.cmp(&b.name));
        amounts.dedup_by(|a, b| a.name == b.name);

        Self((!amounts.is_empty()).then(|| amounts.into()))
    }
}

impl Customs {
    fn significant(&self) -> impl Iterator<Item = &CustomAmount> {
        self.0.as_deref().unwrap_or_default().iter().filter(|custom| custom.amount != 0)
    }
}

impl PartialEq for Customs {
    fn eq(&self, other: &Self) -> bool {
        self.significant().eq(other.significant())
    }
}

impl Eq for Customs {}

impl PartialOrd for Customs {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Customs {
    fn cmp(&self, other: &Self) -> Ordering {
        self.significant().cmp(other.significant())
    }
}

impl Hash for Customs {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.significant().for_each(|custom| custom.hash(state));
    }
}

impl Serialize for Customs {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_deref().unwrap_or_default().serialize(serializer)
    }
}

impl Resource {
    /// YARN's name for memory.
    pub const MEMORY: &'static str = "memory-mb";
    /// YARN's name for virtual cores.
    pub const VCORES: &'static str = "vcores";
    /// Nothing of anything.
    pub const ZERO: Self = Self::new(0, 0);

    /// Memory and virtual cores only.
    pub const fn new(memory_mb: i64, vcores: i64) -> Self {
        Self { memory_mb, vcores, custom: Customs(None) }
    }

    pub(crate) fn with_customs(memory_mb: i64, vcores: i64, custom: Vec<CustomAmount>) -> Self {
        Self { memory_mb, vcores, custom: custom.into() }
    }

    /// Sets the amount of the resource `name`, in the unit that the cluster gives it.
    #[must_use]
    pub fn with(self, name: impl Into<Text>, amount: i64) -> Self {
        self.set(CustomAmount { name: name.into(), amount, unit: None })
    }

    /// Sets the amount of the resource `name` in `unit`. The cluster converts it to its own.
    #[must_use]
    pub fn with_unit(self, name: impl Into<Text>, amount: i64, unit: Unit) -> Self {
        self.set(CustomAmount { name: name.into(), amount, unit: Some(unit) })
    }

    fn set(mut self, given: CustomAmount) -> Self {
        // An amount that overflows stays beyond every limit, so that it is refused where it is used.
        let or_extreme = |unit| given.in_unit(unit).unwrap_or(given.amount.signum() * i64::MAX);
        match given.name.as_str() {
            Self::MEMORY | "memory" => self.memory_mb = or_extreme(Unit::Mebi),
            Self::VCORES => self.vcores = or_extreme(Unit::One),
            _ => self.custom = self.custom().iter().cloned().chain([given]).collect::<Vec<_>>().into(),
        }
        self
    }

    /// The amount of the resource `name` as it was given, or 0.
    pub fn get(&self, name: &str) -> i64 {
        match name {
            Self::MEMORY | "memory" => self.memory_mb,
            Self::VCORES => self.vcores,
            _ => self.custom().iter().find(|custom| custom.name == name).map_or(0, |custom| custom.amount),
        }
    }

    /// The custom amounts that were given, by name. One of 0 makes no difference when sizes are compared.
    pub fn custom(&self) -> &[CustomAmount] {
        self.custom.0.as_deref().unwrap_or_default()
    }
}

impl CustomAmount {
    /// The amount in `unit`, which is also what an amount without a unit is taken to be in. `None` on overflow.
    pub fn in_unit(&self, unit: Unit) -> Option<i64> {
        self.unit.map_or(Some(self.amount), |own| own.convert(self.amount, unit))
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={},{}={}", Self::MEMORY, self.memory_mb, Self::VCORES, self.vcores)?;
        self.custom().iter().try_for_each(|c| write!(f, ",{}={}{}", c.name, c.amount, c.unit.unwrap_or_default()))
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{self}]")
    }
}

/// Text that is not a [`Resource`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseResourceError {
    /// An entry is not a name, `=` and a whole number.
    #[error("{entry:?} is not of the form name=amount, such as memory=2Gi or gpu=1")]
    Entry {
        /// The entry.
        entry: String,
    },
    /// The letters after an amount are no unit.
    #[error("{unit:?} is not a unit: use p, n, u, m, k, M, G, T, P, Ki, Mi, Gi, Ti or Pi")]
    Unit {
        /// The letters.
        unit: String,
    },
    /// There are more entries than a cluster can have types.
    #[error("more than {} resource types are named", ResourceTypes::MAX)]
    TooMany,
}

impl FromStr for Resource {
    type Err = ParseResourceError;

    /// Reads `name=amount,…`, optionally in square brackets. Types that are left out are 0.
    fn from_str(text: &str) -> Result<Self, ParseResourceError> {
        let text = text.trim();
        let text = text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(text);
        let mut resource = Self::ZERO;
        for (index, entry) in text.split(',').map(str::trim).filter(|entry| !entry.is_empty()).enumerate() {
            if index >= ResourceTypes::MAX {
                return Err(ParseResourceError::TooMany);
            }
            let malformed = || ParseResourceError::Entry { entry: entry.to_owned() };
            let (name, value) = entry.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or_else(malformed)?;
            let (number, symbol) = value.split_at(value.find(char::is_alphabetic).unwrap_or(value.len()));
            let amount = number.trim().parse().map_err(|_| malformed())?;
            let unit = (!symbol.is_empty()).then(|| symbol.parse()).transpose()?;
            resource = resource.set(CustomAmount { name: name.trim().into(), amount, unit });
        }
        Ok(resource)
    }
}

/// A custom resource that a cluster counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceType {
    /// Its name, such as `yarn.io/gpu`.
    pub name: Text,
    /// The unit in which the cluster counts it.
    pub unit: Unit,
}

/// The custom resources that a cluster counts beside memory and virtual cores (`yarn.resource-types`).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ResourceTypes(Vec<ResourceType>);

/// A resource type or amount that a cluster cannot count.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ResourceError {
    /// The cluster has no type of this name.
    #[error("the cluster has no resource type {0:?}")]
    UnknownType(Text),
    /// The amount of this type is below 0.
    #[error("the amount of {0} is negative")]
    Negative(Text),
    /// The amount of this type is above 2<sup>48</sup>.
    #[error("the amount of {0} is above the limit of 2^48")]
    TooLarge(Text),
    /// A new type's name is malformed or taken.
    #[error("{0:?} cannot name a resource type: it is taken, or is not a letter followed by letters, digits and -_./")]
    BadName(Text),
    /// There would be more than [`ResourceTypes::MAX`] types.
    #[error("a cluster has at most {} resource types", ResourceTypes::MAX)]
    TooManyTypes,
}

impl ResourceTypes {
    /// The most types that a cluster can have, memory and virtual cores included.
    pub const MAX: usize = 256;

    /// Adds a custom type.
    pub fn with(mut self, name: impl Into<Text>, unit: Unit) -> Result<Self, ResourceError> {
        let name = name.into();
        let well_formed = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        let built_in = [Resource::MEMORY, "memory", Resource::VCORES].contains(&name.as_str());
        if !well_formed || built_in || self.0.iter().any(|known| known.name == name) {
            return Err(ResourceError::BadName(name));
        }
        if self.0.len() + 2 >= Self::MAX {
            return Err(ResourceError::TooManyTypes);
        }
        self.0.push(ResourceType { name, unit });
        Ok(self)
    }

    /// The custom types, in the order in which they were added.
    pub fn custom(&self) -> &[ResourceType] {
        &self.0
    }
}
