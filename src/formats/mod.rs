//! Readers for text formats.
//!
//! | To read | Use |
//! |---|---|
//! | A cluster's configuration folder, or one scheduler's file | [`Site`] |
//! | Settings that are not in files | [`Properties`], then [`capacity::read`] or [`fair::read`] |
//! | A framework's description | [`framework::read`] |
//! | A script of calls | [`script::Player`] |
//! | A workload | `trace::TraceReader` (feature `replay`) |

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
