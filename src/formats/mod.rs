//! Readers for text formats.

pub mod capacity;
pub mod fair;
pub mod framework;
pub mod script;
#[cfg(feature = "replay")]
pub mod trace;

mod java;
mod properties;
mod reservations;
mod setting;
mod site;
mod xml;

pub use properties::Properties;
pub use setting::{Origin, Setting, SettingError, Unsupported};
pub use site::{SchedulerConfig, SchedulerKind, Site};
pub use xml::MAX_XML_BYTES;
