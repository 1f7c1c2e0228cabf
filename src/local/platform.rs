//! The real clock, real processes and real files, as a cluster's platform.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{env, fmt, fs};

use super::files::{self, Files};
use super::folder::Folder;
use super::process::Processes;
use super::{Clock, Logs, disk};
use crate::host::{Backend, Happening, NOT_RUN, NodeRun, Platform, PlatformError};
use crate::nm::{Localize, NmConfig, NmInput, Signal, Spawn};
use crate::records::{ApplicationId, ContainerId, ExitStatus, Text, Timestamp};
use crate::rm::{Record, RmConfig, StoredState};
use crate::token::Secret;

/// The host's variables that containers see. The rest may hold secrets.
const INHERITED: [&str; 8] = ["HOME", "JAVA_HOME", "LANG", "LC_ALL", "LC_CTYPE", "PATH", "TMPDIR", "TZ"];

/// How much of the end of a failed process's error log is searched for its last line.
const LOG_TAIL: u64 = 512;

/// The [`Platform`] of a [`LocalCluster`](super::LocalCluster).
pub struct Local {
    // Dropped in this order: the processes end before their folders go, and the lock is held until the last.
    processes: Processes,
    files: Files,
    pub(super) folder: Folder,
    pub(crate) sender: Sender<Happening>,
    happenings: Receiver<Happening>,
    clock: Clock,
}

/// What the builder's local methods set.
#[derive(Debug)]
pub struct Options {
    pub(super) folder: Option<PathBuf>,
    pub(super) resource_limit: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { folder: None, resource_limit: 16 << 30 }
    }
}

impl fmt::Debug for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local").field("folder", &self.folder.root()).finish_non_exhaustive()
    }
}

impl Local {
    /// Starts a process, with `more` variables than its node has given it.
    pub(crate) fn spawn_with(&mut self, node: NodeRun, order: Spawn, more: &[(&str, &str)]) {
        let Spawn { container, run, command, environment, work_dir, log_dir, .. } = order;
        let (sender, logs) = (self.sender.clone(), log_dir.clone());
        let report = move |exit: io::Result<i32>| {
            let (status, diagnostics) = match exit {
                Ok(0) => (ExitStatus(0), Text::EMPTY),
                Ok(code) => (ExitStatus(code), explain(code, &logs)),
                Err(error) => (NOT_RUN, format!("cannot run the command: {error}").into()),
            };
            let _ = sender.send(Happening::Node(node, NmInput::Exited { container, run, status, diagnostics }));
        };
        let variables =
            environment.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(more.iter().copied());
        let started = disk::create_folder(&work_dir)
            .and_then(|()| disk::create_folder(&log_dir))
            .and_then(|()| self.processes.spawn(container, &command, variables, (&work_dir, &log_dir), report.clone()));
        if let Err(error) = started {
            report(Err(error));
        }
    }
}

impl Platform for Local {}

impl Backend for Local {
    type Options = Options;

    const EAGER: bool = true;
    const HAS_FOLDERS: bool = true;

    fn open(options: Options) -> Result<Self, PlatformError> {
        let failed = |error| PlatformError::new(format!("cannot start a local cluster: {error}"));
        let folder = Folder::open(options.folder)?;
        let (sender, happenings) = mpsc::channel();

        Ok(Self {
            processes: Processes::new().map_err(failed)?,
            files: Files::new(options.resource_limit).map_err(failed)?,
            folder,
            sender,
            happenings,
            clock: Clock::start(),
        })
    }

    fn rm_config() -> RmConfig {
        // The wait is for nodes to report what they still run. Ours are in this process, and report at once.
        RmConfig::default().scheduling_wait(Duration::ZERO)
    }

    fn node_config(&mut self, host: &str, config: NmConfig) -> NmConfig {
        let config = config
            .work_root(self.folder.work(host))
            .and_then(|config| config.log_root(self.folder.logs()))
            .expect("the cluster's folder has an absolute UTF-8 name");
        let inherited = INHERITED.into_iter().filter_map(|name| Some((name, env::var(name).ok()?)));
        inherited.fold(config, |config, (name, value)| config.env(name, value))
    }

    fn now(&mut self) -> Timestamp {
        self.clock.now()
    }

    fn secret(&mut self) -> Result<Secret, PlatformError> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| PlatformError::new(format!("cannot make a secret: {error}")))?;
        Ok(Secret::new(bytes))
    }

    fn stored_state(&self) -> &StoredState {
        self.folder.state.state()
    }

    fn persist(&mut self, records: Vec<Record>) -> Result<(), PlatformError> {
        self.folder.state.append(records).map_err(PlatformError::new)
    }

    fn localize(&mut self, node: NodeRun, order: Localize) {
        let (container, sender) = (order.container, self.sender.clone());
        let report = move |result| {
            let _ = sender.send(Happening::Node(node, NmInput::Localized { container, result }));
        };
        if let Err(error) = self.files.localize(order, report.clone()) {
            report(Err(format!("cannot start to localize: {error}").into()));
        }
    }

    fn find(&mut self, source: &str) -> Result<bool, Text> {
        Ok(files::local_path(source).is_ok_and(Path::exists))
    }

    fn spawn(&mut self, node: NodeRun, order: Box<Spawn>) {
        self.spawn_with(node, *order, &[]);
    }

    fn signal(&mut self, container: ContainerId, signal: Signal) {
        self.processes.signal(container, signal.number());
    }

    fn remove_folder(&mut self, folder: &Path) {
        self.files.remove(folder);
    }

    fn save(&mut self, application: ApplicationId, state: Vec<u8>) -> Result<(), Text> {
        store(&self.folder.application(application).join("saved"), &state)
    }

    fn load(&mut self, application: ApplicationId) -> Result<Option<Vec<u8>>, Text> {
        let path = self.folder.application(application).join("saved");
        match fs::read(&path) {
            Ok(state) => Ok(Some(state)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(format!("cannot read {}: {error}", path.display()).into()),
        }
    }

    fn publish(&mut self, application: ApplicationId, name: &str, contents: Vec<u8>) -> Result<Text, Text> {
        // A folder for each, so that no name can meet another's temporary file.
        let path = self.folder.application(application).join("files").join(name).join(name);
        store(&path, &contents)?;
        Ok(format!("file://{}", path.display()).into())
    }

    fn forget(&mut self, application: ApplicationId) {
        self.files.remove(&self.folder.application(application));
    }

    fn address(&self, _index: usize) -> IpAddr {
        Ipv4Addr::LOCALHOST.into()
    }

    fn wait(&mut self, until: Timestamp) -> Option<Happening> {
        self.happenings.recv_timeout(self.clock.until(until)).ok()
    }
}

fn store(path: &Path, bytes: &[u8]) -> Result<(), Text> {
    let stored = disk::create_folder(disk::parent(path)).and_then(|()| disk::replace(path, bytes));
    stored.map(drop).map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}

fn explain(code: i32, logs: &Path) -> Text {
    let said = last_error(logs).map(|line| format!(" Its last line of error output: {line}")).unwrap_or_default();
    format!("Container exited with a non-zero exit code {code}.{said}\n").into()
}

/// The last line that a process wrote to its own error output, or else to `stderr` in its log folder.
fn last_error(logs: &Path) -> Option<String> {
    let last_line = |mut file: File| {
        file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(LOG_TAIL))).ok()?;
        let mut tail = Vec::new();
        file.take(LOG_TAIL).read_to_end(&mut tail).ok()?;
        Some(String::from_utf8_lossy(&tail).trim().lines().next_back()?.to_owned())
    };
    let mut logs =
        [Logs::PROCESS_ERR, "stderr"].into_iter().filter_map(|name| disk::open_regular(&logs.join(name)).ok());
    logs.find_map(last_line)
}
