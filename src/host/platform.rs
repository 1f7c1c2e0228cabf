//! What a [`Cluster`](super::Cluster) needs from the world outside its machines.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{Cluster, Event, RunError};
use crate::nm::{Localize, NmConfig, NmInput, Signal, Spawn};
use crate::records::{ApplicationId, ContainerId, Text, Timestamp};
use crate::rm::{Record, RmConfig, StoredState};
use crate::token::Secret;

/// Where a [`Cluster`] gets its time, processes and storage.
///
/// Use it as a bound, to write code that runs on both [`sim::Virtual`](crate::sim::Virtual) and `local::Local`. It
/// cannot be implemented outside this crate.
pub trait Platform: Backend {}

/// The working part of [`Platform`]. No method but [`wait`](Self::wait) and those on storage may block.
pub trait Backend: Sized + Send + 'static {
    /// The platform's own settings, which its methods on the [`Builder`](super::Builder) fill in.
    type Options: Default + Send;

    /// Whether heartbeats are brought forward after any activity, and repeated until they bring nothing new.
    const EAGER: bool;

    /// Whether containers have real folders, which a crash of their node would leave behind.
    const HAS_FOLDERS: bool;

    /// Whether ApplicationMasters that run elsewhere call in.
    const HAS_GUESTS: bool = false;

    /// Hears of every event, whatever the log's limit.
    fn observe(&mut self, _event: &Event) {}

    /// Whether [`observe`](Self::observe) does anything.
    fn is_observing(&self) -> bool {
        false
    }

    /// Whether calls and replies are made into events.
    fn records_calls(&self) -> bool {
        true
    }

    /// Runs the cluster until the application is over, for [`Cluster::wait`].
    fn see_through(cluster: &mut Cluster<Self>, app: ApplicationId, limit: Duration) -> Result<(), RunError>
    where
        Self: Platform,
    {
        cluster.run_until(limit, |cluster| cluster.is_over(app))
    }

    /// What to show of a run whose time is up, if there is more to say than its last events.
    fn account(_cluster: &mut Cluster<Self>) -> Option<String>
    where
        Self: Platform,
    {
        None
    }

    /// Sets the platform up.
    fn open(options: Self::Options) -> Result<Self, PlatformError>;

    /// The RM's settings, unless the user gives others.
    fn rm_config() -> RmConfig;

    /// A node's settings, given those that the cluster chose. Called once for each node.
    fn node_config(&mut self, host: &str, config: NmConfig) -> NmConfig;

    /// The port in the id of the node number `index`. By default nothing listens on it.
    fn port(&self, _index: usize) -> u16 {
        8041
    }

    /// How far into the heartbeat interval the node number `index` begins.
    fn phase(&self, _index: usize, _interval: Duration) -> Duration {
        Duration::ZERO
    }

    /// When the next happening is, if that is known beforehand.
    fn next_happening(&self) -> Option<Timestamp> {
        None
    }

    /// The time.
    fn now(&mut self) -> Timestamp;

    /// The secret for one start of the RM.
    fn secret(&mut self) -> Result<Secret, PlatformError>;

    /// Everything that has been persisted, in this run or an earlier one.
    fn stored_state(&self) -> &StoredState;

    /// Makes the records durable, in order.
    fn persist(&mut self, records: Vec<Record>) -> Result<(), PlatformError>;

    /// Fetches a container's files, and later reports [`NmInput::Localized`].
    fn localize(&mut self, node: NodeRun, order: Localize);

    /// Whether there is anything at a local resource's source.
    fn find(&mut self, source: &str) -> Result<bool, Text>;

    /// Starts a process, and later reports [`NmInput::Exited`], also if it could not be started.
    fn spawn(&mut self, node: NodeRun, order: Box<Spawn>);

    /// Signals a container's processes, if it has any.
    fn signal(&mut self, container: ContainerId, signal: Signal);

    /// Removes the working folder of a container or an application, if it exists.
    fn remove_folder(&mut self, folder: &Path);

    /// Replaces the state that an application's AMs have saved.
    fn save(&mut self, application: ApplicationId, state: Vec<u8>) -> Result<(), Text>;

    /// The state that an application's AMs last saved.
    fn load(&mut self, application: ApplicationId) -> Result<Option<Vec<u8>>, Text>;

    /// Stores a file for an application's containers, and returns the URL by which they can localise it. The name has
    /// been checked to be one plain path component.
    fn publish(&mut self, application: ApplicationId, name: &str, contents: Vec<u8>) -> Result<Text, Text>;

    /// Drops what was saved and published for an application that has ended.
    fn forget(&mut self, application: ApplicationId);

    /// The address of the cluster's node number `index`, from 0.
    fn address(&self, index: usize) -> IpAddr;

    /// Returns the next happening, or `None` once the time is `until`. If `until` has passed, it returns only what has
    /// already happened.
    fn wait(&mut self, until: Timestamp) -> Option<Happening>;
}

/// One run of one node. What the platform reports to a run that has since crashed is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeRun {
    pub(super) index: usize,
    pub(super) generation: u64,
}

/// Something from outside the machines.
#[derive(Debug)]
#[cfg_attr(not(feature = "local"), allow(dead_code, reason = "only a real host has other threads"))]
#[allow(clippy::large_enum_variant, reason = "it is moved once, which costs less than boxing it")]
pub enum Happening {
    /// A process has ended, or a container's files have been fetched.
    Node(NodeRun, NmInput),
    /// Another thread has sent an AM a message.
    Message(ApplicationId, Box<dyn Any + Send>),
    /// Another thread wants the current run to stop.
    Interrupt,
    /// Another thread wants the current run to look at its condition.
    #[cfg_attr(not(feature = "hadoop"), allow(dead_code, reason = "only a server has such threads"))]
    Wake,
}

/// A failure of the files or processes under a cluster.
#[derive(Clone)]
pub struct PlatformError(Arc<dyn Error + Send + Sync>);

impl PlatformError {
    #[cfg_attr(not(feature = "local"), allow(dead_code, reason = "the virtual platform cannot fail"))]
    pub(crate) fn new(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(error.into().into())
    }

    /// The platform's own error, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.0.downcast_ref()
    }
}

impl fmt::Debug for PlatformError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for PlatformError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl Error for PlatformError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}
