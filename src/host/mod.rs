//! A whole cluster in one value: a ResourceManager (RM), its NodeManagers and the ApplicationMasters (AMs) that it
//! launches, wired together on a [`Platform`].
//!
//! [`sim::Cluster`](crate::sim::Cluster) runs on virtual time with scripted processes, and `local::LocalCluster` on the
//! real clock with real ones. Both are this [`Cluster`], so one function can drive either:
//!
//! ```
//! use worsted::apps::shell::ShellJob;
//! use worsted::host::{Cluster, Platform};
//!
//! fn works<P: Platform>(cluster: &mut Cluster<P>) -> Result<bool, Box<dyn std::error::Error>> {
//!     let job = ShellJob::command("exit 0").containers(3).build()?;
//!     Ok(cluster.run_shell(job, |_notice| {})?.is_success())
//! }
//!
//! assert!(works(&mut worsted::sim::Cluster::builder().build()?)?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The machines and the AMs run only inside the cluster's methods, on the caller's thread. Each method carries out all
//! that follows at once from what it did. Timers fire, and ended processes are noticed, only in the methods that run
//! the cluster, such as [`Cluster::run_for`] and [`Cluster::wait`].

mod alarms;
mod applications;
mod builder;
mod claims;
mod cluster;
mod error;
mod event;
mod exchange;
mod fault;
mod framework;
mod guests;
mod inject;
mod intercept;
mod machines;
mod masters;
mod network;
mod nodes;
mod parking;
mod platform;
mod rm;
mod run;
mod shell;
mod standstill;
mod store;
mod wire;

pub use applications::App;
pub use builder::Builder;
pub use cluster::Cluster;
pub use error::{Awaited, BuildError, FaultError, RunError, Stall};
pub use event::{Event, EventKind};
pub use exchange::{Body, Exchange, Party};
pub use fault::{CrashPoint, Fault, Peers, Role, Way};
pub use framework::FrameworkRun;
pub use intercept::{Action, Leg, Select, Topic};
pub use machines::{NmSetup, RmSetup};
#[cfg(feature = "local")]
pub(crate) use nodes::NOT_RUN;
pub use nodes::Process;
pub(crate) use nodes::status_after;
pub(crate) use platform::{Backend, Happening, NodeRun};
pub use platform::{Platform, PlatformError};
pub use standstill::{Holder, Standstill};
pub(crate) use wire::{Question, Seat};
#[cfg(feature = "hadoop")]
pub(crate) use {
    masters::{check_file_name, check_size},
    wire::Answer,
};

/// Compiles and runs the guide's examples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/faults.md")]
struct Guide;
