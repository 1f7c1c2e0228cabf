//! A cluster on the real clock, with real child processes and a durable state file. It needs Unix and `bash`.
//!
//! [`LocalCluster`] is the same [`Cluster`] as the simulator's, on another [`Platform`](crate::host::Platform), so
//! an ApplicationMaster that was tested there runs here unchanged. Its nodes are a way to divide this one machine:
//! sizes are booked, not enforced, and containers run as the current user.
//!
//! The machines advance only while a method such as [`Cluster::wait`] runs. Other threads reach them through a
//! [`Remote`]. Each container is a process group, which ends when its command does, when it is stopped, when the
//! cluster is dropped and when this program dies, even by `SIGKILL`.
//!
//! ```
//! use worsted::apps::shell::ShellJob;
//! use worsted::local::LocalCluster;
//! use worsted::records::Resource;
//!
//! let mut cluster = LocalCluster::builder().nodes(3, Resource::new(8192, 8)).build()?;
//! let job = ShellJob::command("test $YARN_SHELL_ID -le 2").containers(2).build()?;
//! let outcome = cluster.run_shell(job, |notice| println!("{notice:?}"))?;
//! assert_eq!(outcome.exit_status(), 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(not(unix))]
compile_error!("the `local` feature needs Unix process groups");

mod archive;
mod clock;
pub(crate) mod disk;
mod files;
mod folder;
mod platform;
mod process;
mod state_file;

use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

pub(crate) use self::clock::Clock;
#[cfg(feature = "hadoop")]
pub(crate) use self::files::local_path;
pub use self::platform::Local;
pub use self::state_file::{StateFile, StateFileError, StateFileProblem};
use crate::am::Hosted;
use crate::host::{App, Builder, Cluster, Happening};
use crate::records::{ApplicationId, ContainerId};

/// A ResourceManager, nodes and ApplicationMasters in this process, with containers as its children.
///
/// Dropping it kills the containers and removes their working folders.
pub type LocalCluster = Cluster<Local>;

impl Builder<Local> {
    /// Keeps the state file, the working folders and the logs in `path`, which is created if need be.
    ///
    /// The state and the logs outlive the cluster, and the next cluster in this folder recovers its applications.
    /// Only one at a time may use it. Default: a new temporary folder, which goes when the cluster is dropped.
    pub fn folder(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.folder = Some(path.into());
        self
    }

    /// The most bytes that one container's local resources may come to, once unpacked. Default: 16 GiB.
    pub fn local_resource_limit(mut self, bytes: u64) -> Self {
        self.options.resource_limit = bytes;
        self
    }
}

impl Cluster<Local> {
    /// The absolute path of the cluster's [folder](Builder::folder).
    pub fn folder(&self) -> &Path {
        self.platform.folder.root()
    }

    /// Where the containers' logs are.
    pub fn logs(&self) -> Logs {
        Logs(self.platform.folder.logs())
    }

    /// A handle by which other threads reach this cluster.
    pub fn remote(&self) -> Remote {
        Remote(self.platform.sender.clone())
    }
}

/// Finds the logs of a [`LocalCluster`]. It does not borrow the cluster, so it can be used while that runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Logs(PathBuf);

impl Logs {
    /// The file in a container's log folder that takes any standard output which its command does not redirect.
    pub const PROCESS_OUT: &'static str = "process.out";
    /// Like [`PROCESS_OUT`](Self::PROCESS_OUT), for standard error.
    pub const PROCESS_ERR: &'static str = "process.err";

    /// The folder that holds the log folders of an application's containers.
    pub fn application(&self, application: impl Into<ApplicationId>) -> PathBuf {
        self.0.join(application.into().to_string())
    }

    /// The folder that `<LOG_DIR>` stands for in a container. It is made when the container's process starts.
    pub fn container(&self, container: ContainerId) -> PathBuf {
        self.application(container.application()).join(container.to_string())
    }
}

/// Reaches a [`LocalCluster`] from any thread or async task, and wakes it. No method blocks.
///
/// What is sent while the cluster is not running waits for its next run.
#[derive(Clone, Debug)]
pub struct Remote(Sender<Happening>);

impl Remote {
    /// Sends a message to an application's ApplicationMaster, as [`Cluster::send`] does.
    pub fn send<A: Hosted>(&self, app: App<A>, message: A::Message) -> Result<(), ClusterGone> {
        self.0.send(Happening::Message(app.id(), Box::new(message))).map_err(|_| ClusterGone)
    }

    /// Makes the cluster's current run return early. [`Cluster::run_shell`] kills its application first.
    pub fn interrupt(&self) -> Result<(), ClusterGone> {
        self.0.send(Happening::Interrupt).map_err(|_| ClusterGone)
    }
}

/// The cluster behind a [`Remote`] has been dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the cluster has been dropped")]
pub struct ClusterGone;
