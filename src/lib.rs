//! Hadoop YARN's resource negotiation as embeddable state machines.

pub mod am;
pub mod nm;
pub mod protocol;
pub mod records;
pub mod token;

mod collections;
