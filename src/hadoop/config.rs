//! Where a cluster is, and how long to keep trying it.

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::RpcError;
use crate::{
    formats::{Origin, Properties, Setting, SettingError},
    records::{Text, millis, minutes, secs},
};

const RM: &str = "yarn.resourcemanager";
const CLIENT_PORT: u16 = 8032;
const SCHEDULER_PORT: u16 = 8030;

/// How to reach a real cluster.
///
/// ```
/// use worsted::hadoop::YarnConfig;
///
/// let config = YarnConfig::new("rm1:8032", "rm1:8030").standby("rm2:8032", "rm2:8030").user("alice");
/// assert_eq!(config.scheduler_addresses(), ["rm1:8030", "rm2:8030"]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct YarnConfig {
    pub(super) clients: Vec<String>,
    pub(super) schedulers: Vec<String>,
    pub(super) user: Text,
    pub(super) rm: Patience,
    pub(super) nm: Patience,
    pub(super) shared_folder: Option<PathBuf>,
}

/// How long a client keeps trying one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patience {
    /// For a connection and its login.
    pub connect: Duration,
    /// For a reply.
    pub reply: Duration,
    /// For all the retries. With none, each address is tried once.
    pub retries: Duration,
    /// The longest pause between them. Pauses start at 100 ms, and double.
    pub pause: Duration,
}

impl Patience {
    /// Hadoop's defaults for a ResourceManager: 20 s to connect, 2 minutes for a reply, and retries for 15 minutes, up
    /// to 30 s apart.
    pub const RM: Self = Self { connect: secs(20), reply: minutes(2), retries: minutes(15), pause: secs(30) };
    /// Those for a NodeManager: 20 s, 1 minute, 3 minutes and 10 s.
    pub const NM: Self = Self { connect: secs(20), reply: minutes(1), retries: minutes(3), pause: secs(10) };
}

impl YarnConfig {
    /// A ResourceManager with these two `HOST:PORT` addresses: that for clients, and that for ApplicationMasters.
    pub fn new(client: impl Into<String>, scheduler: impl Into<String>) -> Self {
        Self::nowhere().standby(client, scheduler)
    }

    fn nowhere() -> Self {
        let mut names = ["HADOOP_USER_NAME", "USER", "LOGNAME"].into_iter().filter_map(|name| env::var(name).ok());
        let user = names.find(|name| !name.is_empty()).map_or(Text::from_static("user"), Text::from);
        let (clients, schedulers) = Default::default();
        Self { clients, schedulers, user, rm: Patience::RM, nm: Patience::NM, shared_folder: None }
    }

    /// [Reads](Self::read) the folder that `HADOOP_CONF_DIR` names.
    pub fn from_env() -> Result<Self, SettingError> {
        const NAME: &str = "HADOOP_CONF_DIR";
        let folder = env::var_os(NAME).filter(|folder| !folder.is_empty());
        Self::read(folder.ok_or_else(|| SettingError::new(Origin::default(), NAME, "this variable is not set"))?)
    }

    /// Reads the addresses and the timeouts from a folder's `yarn-site.xml`, and any `core-site.xml`. Fails if they
    /// call for Kerberos.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self, SettingError> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        let mut properties = Properties::new().with_environment(env::vars_os().filter_map(text));
        let core = folder.as_ref().join("core-site.xml");
        if core.symlink_metadata().is_ok() {
            properties.load(core)?;
        }
        properties.load(folder.as_ref().join("yarn-site.xml"))?;
        Self::from_properties(&properties)
    }

    /// Like [`read`](Self::read), for properties that have been loaded.
    pub fn from_properties(properties: &Properties) -> Result<Self, SettingError> {
        check_security(properties)?;
        let (ids, mut suffixes) = (format!("{RM}.ha.rm-ids"), vec![String::new()]);
        if properties.boolean(&format!("{RM}.ha.enabled"))? == Some(true) {
            suffixes = properties.list(&ids)?.unwrap_or_default().iter().map(|id| format!(".{id}")).collect();
        }
        if suffixes.is_empty() {
            return Err(properties.error(&ids, "with high availability, this has to list the ResourceManagers"));
        }
        let mut config = Self::nowhere();
        for id in &suffixes {
            config.clients.push(address(properties, "address", id, CLIENT_PORT)?);
            config.schedulers.push(address(properties, "scheduler.address", id, SCHEDULER_PORT)?);
        }
        let (rm, nm) = (&mut config.rm, &mut config.nm);
        // The last of each row is the value that Hadoop takes as no limit.
        for (time, key, endless) in [
            (&mut rm.connect, "ipc.client.connect.timeout", Some(0)),
            (&mut rm.reply, "ipc.client.rpc-timeout.ms", Some(0)),
            (&mut rm.retries, "yarn.resourcemanager.connect.max-wait.ms", Some(-1)),
            (&mut rm.pause, "yarn.resourcemanager.connect.retry-interval.ms", None),
            (&mut nm.connect, "ipc.client.connect.timeout", Some(0)),
            (&mut nm.reply, "yarn.rpc.nm-command-timeout", Some(0)),
            (&mut nm.retries, "yarn.client.nodemanager-connect.max-wait-ms", Some(-1)),
            (&mut nm.pause, "yarn.client.nodemanager-connect.retry-interval-ms", None),
        ] {
            match properties.long(key)? {
                None => {}
                given if given == endless => *time = Duration::MAX,
                Some(given) => *time = millis(given.try_into().map_err(|_| properties.error(key, "it is negative"))?),
            }
        }
        Ok(config)
    }

    /// Adds a ResourceManager to try when those before it do not answer.
    pub fn standby(mut self, client: impl Into<String>, scheduler: impl Into<String>) -> Self {
        self.clients.push(client.into());
        self.schedulers.push(scheduler.into());
        self
    }

    /// Who submits applications. Default: `HADOOP_USER_NAME`, or else `USER`, `LOGNAME` or `user`.
    pub fn user(self, user: impl Into<Text>) -> Self {
        Self { user: user.into(), ..self }
    }

    /// How long to keep trying the ResourceManagers. Default: [`Patience::RM`].
    pub fn rm_patience(self, rm: Patience) -> Self {
        Self { rm, ..self }
    }

    /// How long to keep trying a NodeManager. Default: [`Patience::NM`].
    pub fn nm_patience(self, nm: Patience) -> Self {
        Self { nm, ..self }
    }

    /// An existing folder that every node has under the same name. Each application gets a folder in it, for what its
    /// ApplicationMasters save and publish. Default: none, so that saving and publishing fail.
    pub fn shared_folder(self, folder: impl AsRef<Path>) -> Self {
        let folder = std::path::absolute(&folder).unwrap_or_else(|_| folder.as_ref().into());
        Self { shared_folder: Some(folder), ..self }
    }

    /// The ResourceManagers' addresses for clients.
    pub fn client_addresses(&self) -> &[String] {
        &self.clients
    }

    /// Their addresses for ApplicationMasters.
    pub fn scheduler_addresses(&self) -> &[String] {
        &self.schedulers
    }

    /// For a caller that does its own retrying, or must not wait.
    pub(super) fn without_retries(&self) -> Self {
        let once = |patience| Patience { retries: Duration::ZERO, ..patience };
        self.clone().rm_patience(once(self.rm)).nm_patience(once(self.nm))
    }
}

fn check_security(properties: &Properties) -> Result<(), SettingError> {
    let is = |setting: &Setting, word: &str| setting.list().iter().any(|it| it.eq_ignore_ascii_case(word));
    let unless = |key, word| Ok::<_, SettingError>(properties.get(key)?.filter(|setting| !is(setting, word)));
    if let Some(setting) = properties.get("hadoop.security.authentication")?.filter(|it| is(it, "kerberos")) {
        return Err(setting.error(RpcError::Kerberos));
    }
    if let Some(setting) = unless("hadoop.rpc.protection", "authentication")? {
        return Err(setting.error(RpcError::Protection(setting.trimmed().into())));
    }
    match unless("hadoop.security.sasl.mechanism", "DIGEST-MD5")? {
        Some(setting) => Err(setting.error(RpcError::Mechanism(setting.trimmed().into()))),
        None => Ok(()),
    }
}

/// One address of the ResourceManager whose keys end in `id`.
fn address(properties: &Properties, name: &str, id: &str, default_port: u16) -> Result<String, SettingError> {
    let (key, host_key) = (format!("{RM}.{name}{id}"), format!("{RM}.hostname{id}"));
    let setting = match properties.get(&key)? {
        Some(setting) => Some(setting),
        None => properties.get(&host_key)?,
    };
    let Some(setting) = setting else {
        let missing = || properties.error(&key, format_args!("neither this nor {host_key} is set"));
        return if id.is_empty() { Ok(format!("localhost:{default_port}")) } else { Err(missing()) };
    };
    let (host, port) = match setting.trimmed().rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok()),
        None => (setting.trimmed(), Some(default_port)),
    };
    let is_host = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.[:]".contains(c));
    let port = port.filter(|_| is_host).ok_or_else(|| setting.error("this is not of the form HOST or HOST:PORT"))?;
    // That is where a server listens, and to a client it means this machine.
    Ok(format!("{}:{port}", if host == "0.0.0.0" { "localhost" } else { host }))
}
