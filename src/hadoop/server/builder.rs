//! Setting a server up.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener},
    path::PathBuf,
    sync::Arc,
    thread,
    time::Duration,
};

use super::{
    Running, Served, Server, ServerError, conf::ConfFolder, connection::Shared, engine, listener::Listeners,
    tokens::Issuer,
};
use crate::{
    host::{Builder, Cluster, Event},
    local::disk,
    nm::{NmConfig, Spawn},
    protocol::NodeRegistration,
    records::{NodeId, Resource, millis, minutes},
    rm::RmConfig,
    scheduler::{Capacity, Policy},
    sim::{self, Checker, Run},
};

/// Each has an address of its own, in the last byte.
const MAX_NODES: usize = 250;

/// Settings for a [`Server`]. Mistakes in them are reported by [`start`](Self::start).
#[must_use]
pub struct ServerBuilder {
    cluster: Builder<Served>,
    listen: SocketAddrV4,
    nodes: Vec<(usize, Resource)>,
    racks: Option<usize>,
    rm_config: RmConfig,
    #[cfg_attr(not(feature = "proptest"), allow(dead_code, reason = "only a fault plan can choose another"))]
    has_policy: bool,
    has_script: bool,
    runs_commands: bool,
    folder: Option<PathBuf>,
    conf: Option<PathBuf>,
    max_connections: usize,
    idle_timeout: Duration,
    #[cfg(feature = "proptest")]
    faults: Option<crate::fuzz::Script>,
}

impl ServerBuilder {
    pub(super) fn new() -> Self {
        Self {
            cluster: Cluster::builder().policy(Capacity::default),
            listen: SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0),
            nodes: Vec::new(),
            racks: None,
            rm_config: RmConfig::default(),
            has_policy: false,
            has_script: false,
            runs_commands: false,
            folder: None,
            conf: None,
            max_connections: 512,
            idle_timeout: minutes(1),
            #[cfg(feature = "proptest")]
            faults: None,
        }
    }

    /// Where the ResourceManager listens. Default: `127.0.0.1`, on any free port.
    ///
    /// Each node needs a host of its own, so the first is at this address and the others at those that follow. Outside
    /// loopback there can therefore be only one, and processes can only be simulated.
    pub fn listen(self, listen: SocketAddrV4) -> Self {
        Self { listen, ..self }
    }

    /// Adds `count` nodes, of at most 250 in all. If none are asked for, there are three of 8192 MB and 8 cores.
    pub fn nodes(mut self, count: usize, capacity: Resource) -> Self {
        self.nodes.push((count, capacity));
        self
    }

    /// Deals the nodes out in turn to the racks `/r1`, `/r2` and so on. Default: all are in `/default-rack`, which is
    /// where a Java client takes them to be unless it is told otherwise.
    pub fn racks(self, count: usize) -> Self {
        Self { racks: Some(count), ..self }
    }

    /// The ResourceManager's settings.
    pub fn rm_config(self, rm_config: RmConfig) -> Self {
        Self { rm_config, ..self }
    }

    /// Adjusts each node's settings.
    pub fn nm_config(self, adjust: impl FnMut(NmConfig) -> NmConfig + Send + 'static) -> Self {
        Self { cluster: self.cluster.nm_config(adjust), ..self }
    }

    /// Makes the scheduling policy, once for each start of the ResourceManager. Default: [`Capacity`], with the one queue
    /// `root.default`.
    pub fn policy<S: Policy + 'static>(self, make: impl FnMut() -> S + Send + 'static) -> Self {
        Self { cluster: self.cluster.policy(make), has_policy: true, ..self }
    }

    /// Says what each simulated process does. Default: [`Run::of_command`].
    pub fn processes(mut self, script: impl FnMut(&Spawn) -> Run + Send + 'static) -> Self {
        self.cluster.options.simulation = sim::Cluster::builder().processes(script).options;
        Self { has_script: true, ..self }
    }

    /// Runs containers' commands for real, as the [local cluster](crate::local) does, and as this user. On Linux, only
    /// this user's connections are then served. Elsewhere, **every user of this machine can run commands as you**.
    pub fn run_commands(self) -> Self {
        Self { runs_commands: true, ..self }
    }

    /// Where real processes have their working folders and their logs. Default: a new temporary folder, which goes when
    /// the server stops.
    pub fn folder(self, path: impl Into<PathBuf>) -> Self {
        Self { folder: Some(path.into()), ..self }
    }

    /// Writes the files that clients need into this folder, which is created if need be. `yarn-site.xml` comes last,
    /// once the server is ready, and goes when it stops. A file that no server wrote is never replaced.
    ///
    /// While processes are only simulated, a managed ApplicationMaster's token file appears there too, as
    /// `ATTEMPT.token`, for a test that starts the ApplicationMaster itself.
    pub fn write_conf(self, folder: impl Into<PathBuf>) -> Self {
        Self { conf: Some(folder.into()), ..self }
    }

    /// Uses this checker, which may have been told of [spares](Checker::spares) or of traps to [allow](Checker::allow).
    pub fn checker(mut self, checker: Checker) -> Self {
        self.cluster.options.checker = checker;
        self
    }

    /// Shows `watcher` every event as it happens. No call is served meanwhile. There can be several.
    pub fn watch(mut self, watcher: impl FnMut(&Event) + Send + 'static) -> Self {
        self.cluster.options.watchers.push(Box::new(watcher));
        self
    }

    /// Plays a fault plan, in real time, against each application from its submission on.
    #[cfg(feature = "proptest")]
    pub fn faults(self, plan: crate::fuzz::Script) -> Self {
        Self { faults: Some(plan), ..self }
    }

    /// How many connections may be open at once, to all ports together. Any more are refused. Default: 512.
    pub fn max_connections(self, max_connections: usize) -> Self {
        Self { max_connections, ..self }
    }

    /// How long a connection may be silent while it has no call under way, or take over its login or over one frame,
    /// before it is closed; at least 1 ms. Default: 1 minute.
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        Self { idle_timeout: timeout.max(millis(1)), ..self }
    }

    /// Starts the server. It is ready when this returns.
    pub fn start(mut self) -> Result<Server, ServerError> {
        if self.nodes.is_empty() {
            self.nodes.push((3, Resource::new(8192, 8)));
        }
        self.check()?;
        #[cfg(feature = "proptest")]
        if let Some(script) = self.faults.take() {
            let plan = crate::fuzz::LivePlan::new(script).map_err(ServerError::Settings)?;
            match plan.policy() {
                Some(_) if self.has_policy => return settings("the plan chooses a scheduler, but one has been set"),
                Some(policy) => self.cluster = self.cluster.policy(policy),
                None => {}
            }
            self.cluster.options.plan = Some(plan);
        }
        let (manager, address) = bind(self.listen)?;
        let (mut cluster, mut sockets) = (self.cluster, vec![(manager, None)]);
        let capacities = self.nodes.into_iter().flat_map(|(count, capacity)| std::iter::repeat_n(capacity, count));
        for (index, capacity) in capacities.enumerate() {
            let ip = Ipv4Addr::from_bits(address.ip().to_bits().saturating_add(index as u32));
            let (socket, own) = bind(SocketAddrV4::new(ip, 0))?;
            let rack =
                self.racks.map_or(NodeRegistration::DEFAULT_RACK.into(), |racks| format!("/r{}", index % racks + 1));
            cluster = cluster.node(ip.to_string(), rack, capacity);
            cluster.options.nodes.push(own);
            sockets.push((socket, Some(NodeId::new(ip.to_string(), own.port()))));
        }

        // Real processes need the files even if nobody else does.
        let temporary = (self.runs_commands && self.conf.is_none()).then(disk::temporary_folder).transpose()?;
        let conf = self.conf.or_else(|| Some(temporary.as_ref()?.path().to_owned()));
        let conf = conf.map(|folder| ConfFolder::claim(&folder, temporary)).transpose()?;
        let issuer = Arc::new(Issuer::new()?);
        let options = &mut cluster.options;
        (options.issuer, options.conf) = (Some(Arc::clone(&issuer)), conf.as_ref().map(|conf| conf.path().to_owned()));
        options.real = self.runs_commands.then(|| {
            let local = Cluster::builder();
            if let Some(folder) = self.folder { local.folder(folder) } else { local }.options
        });
        let types = self.rm_config.resource_types.clone();
        let (link, engine) = engine::prepare(cluster.rm_config(self.rm_config).build()?);

        let shared = Shared::new(link.clone(), issuer, types.clone(), self.idle_timeout, self.runs_commands);
        let listeners = Listeners::start(sockets, shared, self.max_connections)?;
        let engine = thread::Builder::new().name("worsted-cluster".into()).spawn(engine)?;
        let mut server = Server { address, link, running: None };
        let running = server.running.insert(Running { engine, listeners, conf });
        running.conf.iter().try_for_each(|conf| conf.write(address, &types))?;
        Ok(server)
    }

    fn check(&self) -> Result<(), ServerError> {
        let (ip, count) = (self.listen.ip(), self.nodes.iter().map(|(count, _)| *count).fold(0, usize::saturating_add));
        let rules = [
            ((1..=MAX_NODES).contains(&count), format!("a server needs from 1 to {MAX_NODES} nodes, not {count}")),
            (self.racks != Some(0), "the nodes need at least one rack".into()),
            (!ip.is_unspecified(), format!("clients are told the address, so it cannot be {ip}")),
            (
                ip.is_loopback() || !self.runs_commands,
                format!("whoever reaches {ip} could run commands, so use loopback"),
            ),
            (ip.is_loopback() || count == 1, format!("there can be only one node at {ip}, which is not on loopback")),
            (!(self.runs_commands && self.has_script), "processes cannot be both real and simulated".into()),
            (self.runs_commands || self.folder.is_none(), "only real processes need a folder".into()),
            (self.max_connections > 0, "a server must take at least one connection".into()),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| settings(rule))
    }
}

fn settings<T>(why: impl Into<String>) -> Result<T, ServerError> {
    Err(ServerError::Settings(why.into()))
}

/// A socket, and its address with the port that it got.
fn bind(address: SocketAddrV4) -> Result<(TcpListener, SocketAddrV4), ServerError> {
    let bound = TcpListener::bind(address).and_then(|socket| Ok((socket.local_addr()?.port(), socket)));
    let (port, socket) = bound.map_err(|error| ServerError::Listen(SocketAddr::V4(address), error))?;
    Ok((socket, SocketAddrV4::new(*address.ip(), port)))
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder")
            .field("listen", &self.listen)
            .field("nodes", &self.nodes)
            .field("runs_commands", &self.runs_commands)
            .finish_non_exhaustive()
    }
}
