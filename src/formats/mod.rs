//! Readers for text formats.

pub mod script;

mod java;
mod properties;
mod setting;

pub use properties::Properties;
pub use setting::{Origin, Setting, SettingError, Unsupported};
