use std::{
    collections::BTreeMap,
    fmt::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{
    protocol::NodeRegistration,
    records::{ApplicationId, ContainerId, NodeId, Resource, Text, millis, secs},
};

/// A node's settings. Its `Debug` output leaves out the environment's values.
///
/// ```
/// use worsted::{nm::NmConfig, records::{NodeId, Resource}};
///
/// let config = NmConfig::new(NodeId::new("n1", 8041), Resource::new(8192, 8))
///     .rack("/r1")
///     .env("PATH", "/usr/bin:/bin")
///     .work_root("/var/lib/worsted")?
///     .log_root("/var/log/worsted")?;
/// # Ok::<(), worsted::nm::FolderError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct NmConfig {
    pub(super) node: NodeId,
    pub(crate) capacity: Resource,
    pub(crate) rack: Text,
    work_root: Text,
    log_root: Text,
    pub(super) environment: BTreeMap<String, String>,
    pub(super) http_port: u16,
    pub(super) kill_delay: Duration,
    pub(super) minimum_retry_interval: Duration,
    pub(super) call_timeout: Duration,
    pub(super) heartbeat_offset: Duration,
    pub(super) trace: bool,
    pub(super) queue_length: u32,
    pub(super) attributes: BTreeMap<Text, Text>,
}

/// A folder that cannot hold containers' folders.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FolderError {
    /// Processes run in folders of their own, where a relative path would mean something else.
    #[error("the folder {0:?} is not an absolute path")]
    Relative(PathBuf),
    /// The path has to appear in commands and variables.
    #[error("the name of the folder {0:?} is not UTF-8, or holds a NUL")]
    NotText(PathBuf),
}

impl NmConfig {
    /// A node called `node` that offers `capacity`, with the defaults that the setters state.
    pub fn new(node: NodeId, capacity: Resource) -> Self {
        Self {
            node,
            capacity,
            rack: Text::from_static(NodeRegistration::DEFAULT_RACK),
            work_root: Text::from_static("/worsted/work"),
            log_root: Text::from_static("/worsted/logs"),
            environment: BTreeMap::new(),
            http_port: 0,
            kill_delay: millis(250),
            minimum_retry_interval: secs(1),
            call_timeout: secs(10),
            heartbeat_offset: Duration::ZERO,
            trace: false,
            queue_length: 0,
            attributes: BTreeMap::new(),
        }
    }

    /// The node's rack. Default: `/default-rack`.
    #[must_use]
    pub fn rack(self, rack: impl Into<Text>) -> Self {
        Self { rack: rack.into(), ..self }
    }

    /// Containers run in `<root>/<application id>/<container id>`. Nodes must not share this folder.
    /// Default: `/worsted/work`. Mirrors `yarn.nodemanager.local-dirs`.
    pub fn work_root(self, root: impl AsRef<Path>) -> Result<Self, FolderError> {
        Ok(Self { work_root: folder(root.as_ref())?, ..self })
    }

    /// Containers log to `<root>/<application id>/<container id>`. Default: `/worsted/logs`.
    /// Mirrors `yarn.nodemanager.log-dirs`.
    pub fn log_root(self, root: impl AsRef<Path>) -> Result<Self, FolderError> {
        Ok(Self { log_root: folder(root.as_ref())?, ..self })
    }

    /// Adds a variable to the environment that every container starts from, which is empty by default. A launch
    /// context can override it. Mirrors `yarn.nodemanager.env-whitelist`.
    ///
    /// `HOME`, if given, mirrors `yarn.nodemanager.user-home-dir`; without it a container's home is its working folder.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    /// What containers see as `NM_HTTP_PORT`. Default: 0, as the node itself serves no pages.
    #[must_use]
    pub fn http_port(self, http_port: u16) -> Self {
        Self { http_port, ..self }
    }

    /// How long a process has between SIGTERM and SIGKILL. Default: 250 ms.
    /// Mirrors `yarn.nodemanager.sleep-delay-before-sigkill.ms`.
    #[must_use]
    pub fn kill_delay(self, kill_delay: Duration) -> Self {
        Self { kill_delay, ..self }
    }

    /// The shortest wait before a failed process runs again; at least 1 ms. Default: 1 s.
    /// Mirrors `yarn.nodemanager.container-retry-minimum-interval-ms`.
    #[must_use]
    pub fn minimum_retry_interval(self, interval: Duration) -> Self {
        Self { minimum_retry_interval: interval.max(millis(1)), ..self }
    }

    /// How long the node waits for the RM's answer before it calls again; at least 1 ms. Default: 10 s.
    #[must_use]
    pub fn call_timeout(self, timeout: Duration) -> Self {
        Self { call_timeout: timeout.max(millis(1)), ..self }
    }

    /// How long after its first registration the node sends its first heartbeat. Nodes that start together with
    /// different offsets stay out of step. Default: at once.
    #[must_use]
    pub fn heartbeat_offset(self, heartbeat_offset: Duration) -> Self {
        Self { heartbeat_offset, ..self }
    }

    /// How many opportunistic containers may wait for room. Above 0, every container waits until the node has the memory
    /// and cores for it. Default: 0, with which guaranteed containers start at once and opportunistic ones never.
    /// Mirrors `yarn.nodemanager.opportunistic-containers-max-queue-length`.
    #[must_use]
    pub fn queue_length(self, queue_length: u32) -> Self {
        Self { queue_length, ..self }
    }

    /// Gives the node an attribute, which constraints name as `nm.yarn.io/NAME`.
    /// Mirrors `yarn.nodemanager.node-attributes.provider.configured-node-attributes`.
    #[must_use]
    pub fn attribute(mut self, name: impl Into<Text>, value: impl Into<Text>) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }

    /// Whether to put out [`NmOutput::Moved`](super::NmOutput::Moved). Default: no.
    #[must_use]
    pub fn trace(self, trace: bool) -> Self {
        Self { trace, ..self }
    }

    pub(super) fn application_dir(&self, id: ApplicationId) -> String {
        format!("{}/{id}", self.work_root)
    }

    /// A container's working folder and its log folder.
    pub(super) fn container_dirs(&self, id: ContainerId) -> (String, String) {
        let mut work_dir = String::with_capacity(self.work_root.len() + 80);
        work_dir.push_str(&self.work_root);
        write!(work_dir, "/{}/{id}", id.application()).expect("a string takes all that is written to it");
        let log_dir = [&self.log_root, &work_dir[self.work_root.len()..]].concat();
        (work_dir, log_dir)
    }
}

fn folder(path: &Path) -> Result<Text, FolderError> {
    let text = path.to_str().filter(|text| !text.contains('\0')).ok_or_else(|| FolderError::NotText(path.into()))?;
    if !path.has_root() {
        return Err(FolderError::Relative(path.into()));
    }
    Ok(text.trim_end_matches('/').into())
}

impl fmt::Debug for NmConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NmConfig")
            .field("node", &self.node)
            .field("capacity", &self.capacity)
            .field("rack", &self.rack)
            .field("work_root", &self.work_root)
            .field("log_root", &self.log_root)
            .field("environment", &self.environment.keys())
            .field("http_port", &self.http_port)
            .field("kill_delay", &self.kill_delay)
            .field("minimum_retry_interval", &self.minimum_retry_interval)
            .field("call_timeout", &self.call_timeout)
            .field("heartbeat_offset", &self.heartbeat_offset)
            .field("queue_length", &self.queue_length)
            .field("attributes", &self.attributes)
            .field("trace", &self.trace)
            .finish()
    }
}
