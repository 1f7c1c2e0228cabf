//! Hadoop YARN's resource negotiation as embeddable state machines.

pub mod am;
pub mod apps;
#[cfg(feature = "formats")]
pub mod formats;
pub mod host;
#[cfg(feature = "local")]
pub mod local;
pub mod nm;
pub mod protocol;
pub mod records;
pub mod rm;
pub mod scheduler;
pub mod sim;
pub mod token;

mod collections;
