//! ApplicationMasters (AMs): the program, one for each application, that asks for containers and runs tasks in them.
//!
//! | Way to write one | Use | For |
//! |---|---|---|
//! | As callbacks | [`ApplicationMaster`] and its [`Context`] | nearly every AM: the [`Client`] keeps the books |
//! | As a raw machine | [`RawMaster`] | full control of the protocol, mistakes included |
//! | By hand | [`MasterProtocol`] and [`ContainerManager`] | logic that has its own loop |
//!
//! A [`Harness`] tests callbacks with no cluster, and `sim` (feature `sim`) tests all three on one.
//!
//! [`MasterProtocol`]: crate::protocol::MasterProtocol
//! [`ContainerManager`]: crate::protocol::ContainerManager

mod agenda;
mod ask;
mod claims;
mod client;
mod config;
mod context;
mod demand;
mod ended;
mod harness;
mod master;
pub(crate) mod packaging;
mod raw;
mod tasks;
mod wishes;

pub use ask::Ask;
pub use claims::{Claim, ClaimRequest, Ledger};
pub use client::{ChangeFailure, Client, TimerId};
pub use config::ClientConfig;
pub use context::Context;
pub use ended::{Ended, Shutdown, StartFailure, Why};
pub use harness::{Harness, HarnessError};
pub use master::ApplicationMaster;
pub use raw::{AmInput, Effect, Hosted, Idle, Location, Raw, RawMaster, Startup};
pub use tasks::TaskState;

#[cfg(all(doctest, feature = "sim"))]
#[doc = include_str!("../../docs/application-masters.md")]
#[doc = include_str!("../../docs/negotiation.md")]
struct Guide;
