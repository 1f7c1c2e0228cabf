//! The choice of scheduler, and its settings.

use crate::{
    formats::{Origin, Properties, SettingError, Unsupported, capacity, fair},
    records::ResourceTypes,
    rm::RmAt,
    scheduler::{Capacity, CapacityConfig, Fair, FairConfig, Fifo, Policy},
};

pub(super) const CLASS: &str = "yarn.resourcemanager.scheduler.class";
const PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.";

/// Which of Hadoop's schedulers is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchedulerKind {
    /// The FIFO scheduler.
    Fifo,
    /// The Capacity scheduler.
    Capacity,
    /// The Fair scheduler.
    Fair,
}

impl SchedulerKind {
    /// The one that is `chosen`, or else that `yarn.resourcemanager.scheduler.class` names, if that is set.
    pub(super) fn read(properties: &Properties, chosen: Option<Self>) -> Result<Option<Self>, SettingError> {
        let Some(class) = properties.get(CLASS)?.filter(|_| chosen.is_none()) else { return Ok(chosen) };
        match class.trimmed().strip_prefix(PACKAGE) {
            Some("fifo.FifoScheduler") => Ok(Some(Self::Fifo)),
            Some("capacity.CapacityScheduler") => Ok(Some(Self::Capacity)),
            Some("fair.FairScheduler") => Ok(Some(Self::Fair)),
            _ => Err(class.error(format_args!(
                "{:?} is not {PACKAGE}capacity.CapacityScheduler, .fair.FairScheduler or .fifo.FifoScheduler",
                class.trimmed()
            ))),
        }
    }
}

/// The Fair scheduler's allocation file.
#[derive(Clone, Debug)]
pub(in crate::formats) struct Allocations {
    pub(in crate::formats) name: String,
    pub(in crate::formats) xml: String,
}

/// One of the built-in schedulers, with its settings.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SchedulerConfig {
    /// [`Fifo`], which has no settings.
    Fifo,
    /// [`Capacity`].
    Capacity(Box<CapacityConfig>),
    /// [`Fair`].
    Fair(Box<FairConfig>),
}

impl SchedulerConfig {
    pub(in crate::formats) fn read(
        kind: SchedulerKind,
        properties: &Properties,
        allocations: Option<&Allocations>,
        types: &ResourceTypes,
    ) -> Result<(Self, Vec<Unsupported>), SettingError> {
        match kind {
            SchedulerKind::Fifo => Ok((Self::Fifo, Vec::new())),
            SchedulerKind::Capacity => {
                let (config, unsupported) = capacity::read(properties, types)?;
                Ok((Self::Capacity(Box::new(config)), unsupported))
            }
            SchedulerKind::Fair => {
                let (xml, name) = allocations.map_or(("<allocations/>", ""), |file| (&file.xml, &file.name));
                let (config, unsupported) = fair::read(properties, xml, name, types)?;
                Ok((Self::Fair(Box::new(config)), unsupported))
            }
        }
    }

    /// A new policy with these settings. Those that come from a reader are never refused.
    pub fn policy(&self) -> Result<Box<dyn Policy>, SettingError> {
        match self {
            Self::Fifo => Ok(Box::new(Fifo::new())),
            Self::Capacity(config) => Ok(Box::new(Capacity::new(CapacityConfig::clone(config)).map_err(refusal)?)),
            Self::Fair(config) => Ok(Box::new(Fair::new(FairConfig::clone(config)).map_err(refusal)?)),
        }
    }

    /// Gives these settings to a running ResourceManager, as `yarn rmadmin -refreshQueues` does. After an error
    /// nothing has changed.
    pub fn refresh(&self, rm: &mut RmAt<'_>) -> Result<(), SettingError> {
        match self {
            Self::Fifo => {
                rm.update_policy(|_: &mut Fifo, _| ()).ok_or_else(|| refusal("the scheduling policy is not FIFO"))
            }
            Self::Capacity(config) => {
                let refreshed = rm.refresh::<Capacity>(CapacityConfig::clone(config));
                refreshed.map_err(|error| match error {
                    crate::rm::RefreshError::Refused(error) => capacity::locate(&Properties::new(), &error),
                    other => refusal(other),
                })
            }
            Self::Fair(config) => rm.refresh::<Fair>(FairConfig::clone(config)).map_err(refusal),
        }
    }
}

fn refusal(cause: impl std::fmt::Display) -> SettingError {
    SettingError::new(Origin::default(), "", cause)
}
