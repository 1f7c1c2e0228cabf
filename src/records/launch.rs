use std::{collections::BTreeMap, fmt, time::Duration};

use super::{AmRmToken, ExitStatus, Opaque, Timestamp};

/// What a node needs to run a container's process: YARN's `ContainerLaunchContext`.
///
/// In commands and environment values the node expands `<LOG_DIR>`, `<CPS>` (the path separator) and `{{NAME}}`
/// (a variable). `Debug` leaves out the environment's values, which often hold secrets.
#[derive(Clone, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
#[doc(alias = "ContainerLaunchContext")]
pub struct Launch {
    /// Shell text, joined with spaces into one command.
    pub commands: Vec<String>,
    /// Variables to set.
    pub environment: BTreeMap<String, String>,
    /// Files to put into the working folder first, by their names there.
    pub local_resources: BTreeMap<String, LocalResource>,
    /// The user's credentials for other services.
    pub tokens: Opaque,
    /// The attempt's token, which the ResourceManager adds when it launches an ApplicationMaster.
    pub master_token: Option<AmRmToken>,
    /// Data for the node's auxiliary services, by service name.
    pub service_data: BTreeMap<String, Opaque>,
    /// Who else may see or change the application.
    pub access: AccessLists,
    /// Whether the node runs a failed process again.
    pub retry: RetryPolicy,
}

impl Launch {
    /// Runs the shell text `command`.
    pub fn command(command: impl Into<String>) -> Self {
        Self { commands: vec![command.into()], ..Self::default() }
    }

    /// Sets a variable.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    /// Puts `resource` into the working folder as `name`.
    #[must_use]
    pub fn local_resource(mut self, name: impl Into<String>, resource: LocalResource) -> Self {
        self.local_resources.insert(name.into(), resource);
        self
    }

    /// Sets the retry policy.
    #[must_use]
    pub fn retry(self, retry: RetryPolicy) -> Self {
        Self { retry, ..self }
    }
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch")
            .field("commands", &self.commands)
            .field("environment", &self.environment.keys())
            .field("local_resources", &self.local_resources)
            .field("retry", &self.retry)
            .finish_non_exhaustive()
    }
}

/// An application's access lists, in Hadoop's form: `user,user group,group`, or `*`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct AccessLists {
    /// Who may see it.
    pub view: Option<String>,
    /// Who may change it.
    pub modify: Option<String>,
}

/// A file that a node fetches for a container.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct LocalResource {
    /// Where it comes from: a path or a URL, as far as the host can fetch it.
    pub source: String,
    /// Whether it is unpacked.
    pub kind: LocalResourceKind,
    /// Who may share the node's copy.
    pub visibility: Visibility,
    /// Its size in bytes, if known.
    pub size: Option<u64>,
    /// If given, the fetch fails unless the source was last modified at exactly this time.
    pub modified: Option<Timestamp>,
}

impl LocalResource {
    /// A file that is copied as it is.
    pub fn file(source: impl Into<String>) -> Self {
        let (kind, visibility) = (LocalResourceKind::File, Visibility::Application);
        Self { source: source.into(), kind, visibility, size: None, modified: None }
    }

    /// An archive that is unpacked into a folder.
    pub fn archive(source: impl Into<String>) -> Self {
        Self { kind: LocalResourceKind::Archive, ..Self::file(source) }
    }
}

/// What a node does with a [`LocalResource`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum LocalResourceKind {
    /// It copies it.
    File,
    /// It unpacks it into a folder.
    Archive,
}

/// How widely a node may share its copy of a [`LocalResource`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Visibility {
    /// With everyone.
    Public,
    /// Among the user's applications.
    Private,
    /// Within the application.
    Application,
}

/// Which exits a node retries. It never retries 0, `SIGKILL` or `SIGTERM`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum RetryOn {
    /// None.
    #[default]
    Never,
    /// Every failure.
    AnyFailure,
    /// These statuses only.
    Statuses(Vec<ExitStatus>),
}

/// Retries on the node, inside one container. The ApplicationMaster sees only the last exit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct RetryPolicy {
    /// Which exits are retried.
    pub on: RetryOn,
    /// How often; `None` for no limit.
    pub max_retries: Option<u32>,
    /// The wait before a retry. The node has a minimum of its own.
    pub interval: Duration,
    /// If given, only retries this recent count towards the limit.
    pub validity_interval: Option<Duration>,
}

impl RetryPolicy {
    /// Retries the exits `on`, up to `max_retries` times.
    pub fn new(on: RetryOn, max_retries: u32) -> Self {
        Self { on, max_retries: Some(max_retries), ..Self::default() }
    }
}
