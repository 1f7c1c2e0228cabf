//! A server's platform: the real clock, and either the local platform's processes or the virtual one's.

use std::{
    fmt, fs, io,
    net::{IpAddr, SocketAddrV4},
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::Duration,
};

use super::tokens::Issuer;
use crate::{
    collections::Map,
    hadoop::{
        messages::{MASTER_TOKEN, TOKEN_FILE},
        socket::random,
        wire::credentials::{Credentials, Entry},
    },
    host::{Backend, Event, EventKind, Happening, NOT_RUN, NodeRun, Platform, PlatformError},
    local::{Clock, Local, disk},
    nm::{Localize, NmConfig, NmInput, Signal, Spawn},
    records::{ApplicationId, AttemptId, ContainerId, ExitStatus, Text, Timestamp, Transition},
    rm::{Record, RmConfig, StoredState},
    sim::{Checker, Virtual},
    token::Secret,
};

type Watcher = Box<dyn FnMut(&Event) + Send>;

/// The [`Platform`] of a [`Server`](super::Server)'s cluster. Its state is kept in memory.
pub struct Served {
    pub(super) clock: Clock,
    /// It keeps the state, and is kept up with the clock.
    simulation: Virtual,
    real: Option<Local>,
    pub(super) options: Options,
    pub(super) sender: Sender<Happening>,
    happenings: Receiver<Happening>,
    /// The containers in which ApplicationMasters are processes.
    masters: Vec<ContainerId>,
    /// The status to report for a process, in place of that of the signal that a fault ended it with.
    pub(super) forced_exits: Map<ContainerId, ExitStatus>,
    /// The attempts that have ended, and whose guests may be left.
    pub(super) ended: Vec<AttemptId>,
    /// When a fault plan has its next step.
    pub(super) alarm: Option<Timestamp>,
    /// The time of the last event.
    elapsed: Duration,
    pub(super) is_stopping: bool,
}

/// What a server's builder fills in.
#[derive(Default)]
pub struct Options {
    pub(super) nodes: Vec<SocketAddrV4>,
    pub(super) simulation: <Virtual as Backend>::Options,
    pub(super) real: Option<<Local as Backend>::Options>,
    pub(super) issuer: Option<Arc<Issuer>>,
    pub(super) conf: Option<PathBuf>,
    pub(super) checker: Checker,
    pub(super) watchers: Vec<Watcher>,
    #[cfg(feature = "proptest")]
    pub(super) plan: Option<crate::fuzz::LivePlan>,
}

/// Calls the platform that has the processes and their files.
macro_rules! either {
    ($self:ident.$($call:tt)*) => {
        match &mut $self.real {
            Some(real) => real.$($call)*,
            None => $self.simulation.$($call)*,
        }
    };
}

impl Served {
    /// Where a simulated ApplicationMaster's token file goes.
    fn token_path(&self, attempt: AttemptId) -> Option<PathBuf> {
        Some(self.options.conf.as_ref().filter(|_| self.real.is_none())?.join(format!("{attempt}.token")))
    }

    /// Writes the user's credentials, and an ApplicationMaster's token, for the owner alone.
    fn write_token_file(&self, order: &Spawn, path: &Path) -> io::Result<()> {
        let mut credentials = match order.credentials.as_bytes() {
            [] => Credentials::default(),
            file => Credentials::parse(file).map_err(io::Error::other)?,
        };
        if let Some((issuer, token)) = self.options.issuer.as_ref().zip(order.master_token.as_ref()) {
            credentials.tokens.retain(|entry| entry.token.as_ref().is_none_or(|token| token.kind != MASTER_TOKEN));
            credentials.tokens.push(Entry { token: Some(issuer.master_token(token)), ..Entry::default() });
        }
        disk::create_folder(disk::parent(path))?;
        disk::put(path, &credentials.to_file(), 0o600)
    }

    fn remove_token_file(&self, container: ContainerId) {
        if let Some(path) = self.token_path(container.attempt()) {
            let _ = fs::remove_file(path);
        }
    }

    /// The checker knows an ApplicationMaster's start and end by events that a cluster has only for those that it runs.
    fn tell_checker(&mut self, kind: EventKind) {
        self.options.checker.observe(&Event { elapsed: self.elapsed, kind });
    }

    fn next(&mut self, until: Timestamp) -> Option<Happening> {
        loop {
            let now = self.clock.now();
            if let Some(happening) = self.simulation.wait(now) {
                return Some(happening);
            }
            let due = self.simulation.next_happening().map_or(until, |due| due.min(until));
            match self.happenings.recv_timeout(self.clock.until(due)) {
                Ok(happening) => return Some(happening),
                Err(_) if now >= until => return None,
                Err(_) => {}
            }
        }
    }
}

impl Platform for Served {}

impl Backend for Served {
    type Options = Options;
    const EAGER: bool = true;
    const HAS_FOLDERS: bool = true;
    const HAS_GUESTS: bool = true;

    fn observe(&mut self, event: &Event) {
        self.elapsed = event.elapsed;
        match event.kind {
            EventKind::ProcessEnded(container, status) if self.masters.contains(&container) => {
                self.masters.retain(|&other| other != container);
                self.remove_token_file(container);
                self.tell_checker(EventKind::MasterEnded(container.attempt(), status));
            }
            EventKind::Moved(Transition::Attempt(attempt, step)) if step.to.is_final() => self.ended.push(attempt),
            _ => {}
        }
        self.options.checker.observe(event);
        self.options.watchers.iter_mut().for_each(|watcher| watcher(event));
        #[cfg(feature = "proptest")]
        self.options.plan.iter_mut().for_each(|plan| plan.observe(event));
    }

    fn is_observing(&self) -> bool {
        true
    }

    fn open(mut options: Options) -> Result<Self, PlatformError> {
        let (sender, happenings) = mpsc::channel();
        let mut real = options.real.take().map(Local::open).transpose()?;
        real.iter_mut().for_each(|real| real.sender = sender.clone());
        let (masters, forced_exits, ended, alarm, elapsed, is_stopping) = Default::default();
        let (clock, mut simulation) = (Clock::start(), Virtual::open(std::mem::take(&mut options.simulation))?);
        simulation.wait(clock.now());
        Ok(Self {
            clock,
            simulation,
            real,
            options,
            sender,
            happenings,
            masters,
            forced_exits,
            ended,
            alarm,
            elapsed,
            is_stopping,
        })
    }

    fn rm_config() -> RmConfig {
        RmConfig::default()
    }

    fn port(&self, index: usize) -> u16 {
        self.options.nodes[index].port()
    }

    fn address(&self, index: usize) -> IpAddr {
        (*self.options.nodes[index].ip()).into()
    }

    fn node_config(&mut self, host: &str, config: NmConfig) -> NmConfig {
        let config = either!(self.node_config(host, config));
        self.options.conf.iter().fold(config, |config, conf| config.env("HADOOP_CONF_DIR", conf.to_string_lossy()))
    }

    fn next_happening(&self) -> Option<Timestamp> {
        self.alarm
    }

    fn now(&mut self) -> Timestamp {
        self.clock.now()
    }

    fn secret(&mut self) -> Result<Secret, PlatformError> {
        random().map(Secret::new).map_err(PlatformError::new)
    }

    fn stored_state(&self) -> &StoredState {
        self.simulation.stored_state()
    }

    fn persist(&mut self, records: Vec<Record>) -> Result<(), PlatformError> {
        self.simulation.persist(records)
    }

    fn spawn(&mut self, node: NodeRun, order: Box<Spawn>) {
        let (container, run, is_master) = (order.container, order.run, order.master_token.is_some());
        if is_master {
            self.masters.push(container);
            self.tell_checker(EventKind::MasterStarted(container.attempt()));
        }
        let path = match &self.real {
            Some(_) => Some(order.work_dir.join("container_tokens")),
            None => self.token_path(container.attempt()).filter(|_| is_master),
        };
        if let Some(Err(error)) = path.as_ref().map(|path| self.write_token_file(&order, path)) {
            let diagnostics = format!("cannot write the token file: {error}").into();
            let _ = self
                .sender
                .send(Happening::Node(node, NmInput::Exited { container, run, status: NOT_RUN, diagnostics }));
            return;
        }
        match self.real.as_mut().zip(path) {
            Some((real, path)) => real.spawn_with(node, *order, &[(TOKEN_FILE, &path.to_string_lossy())]),
            None => self.simulation.spawn(node, order),
        }
    }

    fn localize(&mut self, node: NodeRun, order: Localize) {
        either!(self.localize(node, order));
    }

    fn find(&mut self, source: &str) -> Result<bool, Text> {
        either!(self.find(source))
    }

    fn signal(&mut self, container: ContainerId, signal: Signal) {
        either!(self.signal(container, signal));
    }

    fn remove_folder(&mut self, folder: &Path) {
        either!(self.remove_folder(folder));
    }

    fn save(&mut self, application: ApplicationId, state: Vec<u8>) -> Result<(), Text> {
        either!(self.save(application, state))
    }

    fn load(&mut self, application: ApplicationId) -> Result<Option<Vec<u8>>, Text> {
        either!(self.load(application))
    }

    fn publish(&mut self, application: ApplicationId, name: &str, contents: Vec<u8>) -> Result<Text, Text> {
        either!(self.publish(application, name, contents))
    }

    fn forget(&mut self, application: ApplicationId) {
        either!(self.forget(application));
    }

    fn wait(&mut self, until: Timestamp) -> Option<Happening> {
        let mut happening = self.next(until)?;
        if let Happening::Node(_, NmInput::Exited { container, status, .. }) = &mut happening {
            *status = self.forced_exits.swap_remove(container).unwrap_or(*status);
        }
        Some(happening)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.masters.iter().for_each(|&container| self.remove_token_file(container));
    }
}

impl fmt::Debug for Served {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Served").field("real", &self.real).finish_non_exhaustive()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("nodes", &self.nodes).finish_non_exhaustive()
    }
}
