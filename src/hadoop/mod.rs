//! Hadoop's wire protocol, in both directions.
//!
//! | To | Use |
//! |---|---|
//! | Call a real ResourceManager or NodeManager | [`Yarn`] and [`NodeClient`], which implement the [protocols](crate::protocol) |
//! | Run an ApplicationMaster on real YARN | [`Master`], unmanaged or [shipped](Yarn::ship) into a container |
//! | Stand in for YARN in the tests of a Java application | [`Server`] |
//!
//! Clusters that demand Kerberos or encrypted RPC are refused with an error that says so. Nothing is uploaded, so files
//! for containers must be on a mount that the nodes share.
//!
//! ```
//! use worsted::apps::shell::ShellJob;
//! use worsted::hadoop::{Server, Yarn};
//!
//! let server = Server::builder().start()?;
//! let mut yarn = Yarn::connect(server.config())?; // For a real cluster: `YarnConfig::from_env()?`.
//! let job = ShellJob::command("exit 0").containers(2).build()?;
//! assert!(yarn.run_shell(job, |notice| println!("{notice:?}"))?.is_success());
//! assert_eq!(server.stop()?, []);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod client;
mod config;
mod convert;
mod error;
mod jobs;
mod master;
mod messages;
mod server;
mod socket;
mod wire;

pub use self::{
    client::{ClusterMetrics, NodeClient, Yarn},
    config::{Patience, YarnConfig},
    error::{CallFailure, YarnError},
    jobs::{Interrupter, YarnFramework},
    master::{Master, MasterGone, Remote, read_master_token},
    server::{Served, Server, ServerBuilder, ServerError},
    wire::{Exception, RpcError},
};

/// Compiles and runs the guides' examples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/real-yarn.md")]
#[doc = include_str!("../../docs/server.md")]
struct Guide;
