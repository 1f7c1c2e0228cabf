//! A mini cluster behind Hadoop's wire protocol.

mod builder;
mod call;
mod cluster;
mod conf;
mod connection;
mod engine;
mod listener;
mod manager;
mod master;
mod node;
mod peer;
mod platform;
mod tokens;

use std::{
    fmt, io,
    net::{SocketAddr, SocketAddrV4},
    panic,
    path::PathBuf,
    thread::JoinHandle,
    time::Duration,
};

pub use self::{builder::ServerBuilder, platform::Served};
use self::{conf::ConfFolder, engine::Link, listener::Listeners};
use super::YarnConfig;
use crate::{
    host::{BuildError, Cluster, RunError},
    sim::Finding,
};

/// A cluster in this process that the stock Java `YarnClient`, `AMRMClient` and `NMClient` take for YARN. The
/// [checker](crate::sim::Checker) watches the ApplicationMasters that connect.
///
/// It runs on the real clock, on threads of its own, until it is stopped or dropped. Anyone who can connect can submit
/// under any name, so by default it listens on loopback and only simulates processes.
pub struct Server {
    address: SocketAddrV4,
    link: Link,
    /// `None` once it has been stopped.
    running: Option<Running>,
}

struct Running {
    engine: JoinHandle<Result<Vec<Finding>, RunError>>,
    listeners: Listeners,
    conf: Option<ConfFolder>,
}

/// Why a [`Server`] could not be started, or has stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    /// Its settings do not go together, for this reason.
    #[error("{0}")]
    Settings(String),
    /// It cannot listen on an address.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, #[source] io::Error),
    /// It cannot write a file for its clients.
    #[error("cannot write {0}: {1}")]
    Conf(PathBuf, #[source] io::Error),
    /// It cannot get a thread, or random bytes.
    #[error("cannot start the server: {0}")]
    System(#[from] io::Error),
    /// Its cluster cannot be built.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// Its cluster has failed.
    #[error(transparent)]
    Run(#[from] RunError),
    /// It is not running any more. [`Server::stop`] says why.
    #[error("the server has stopped")]
    Stopped,
}

impl Server {
    /// Begins to set a server up.
    pub fn builder() -> ServerBuilder {
        ServerBuilder::new()
    }

    /// Where its ResourceManager listens, for clients and ApplicationMasters alike.
    pub const fn address(&self) -> SocketAddrV4 {
        self.address
    }

    /// How a [`Yarn`](super::Yarn) reaches it.
    pub fn config(&self) -> YarnConfig {
        YarnConfig::new(self.address.to_string(), self.address.to_string())
    }

    /// Lends the cluster out, to look at it or to inject a [fault](crate::host::Fault). No call is served meanwhile.
    pub fn with<T: Send + 'static>(
        &self,
        act: impl FnOnce(&mut Cluster<Served>) -> T + Send + 'static,
    ) -> Result<T, ServerError> {
        self.link.with(act).ok_or(ServerError::Stopped)
    }

    /// Puts the cluster's clock forward, and does all that is then due, so that a test need not wait for an expiry. Nodes
    /// get their heartbeats in first. To an ApplicationMaster it is as if it had been silent for so long.
    pub fn skip_ahead(&self, time: Duration) -> Result<(), ServerError> {
        let skip = move |cluster: &mut Cluster<Served>| {
            cluster.platform.clock.skip(time);
            cluster.run_for(Duration::ZERO)
        };
        Ok(self.with(skip)??)
    }

    /// The mistakes that the checker has seen so far, oldest first.
    pub fn findings(&self) -> Result<Vec<Finding>, ServerError> {
        self.with(|cluster| engine::findings(cluster))
    }

    /// Stops the server and any processes, and returns the findings.
    pub fn stop(mut self) -> Result<Vec<Finding>, ServerError> {
        let outcome = self.shut_down().ok_or(ServerError::Stopped)?;
        Ok(outcome.unwrap_or_else(|cause| panic::resume_unwind(cause))?)
    }

    fn shut_down(&mut self) -> Option<std::thread::Result<Result<Vec<Finding>, RunError>>> {
        let Running { engine, listeners, conf } = self.running.take()?;
        drop(conf);
        self.link.with(|cluster| cluster.platform.is_stopping = true);
        // Calls that wait for the cluster end with it, and only then can their connections.
        let outcome = engine.join();
        drop(listeners);
        Some(outcome)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shut_down();
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}
