//! Setting a cluster up.

use std::{collections::VecDeque, fmt, time::Duration};

use super::{
    BuildError, Cluster, Platform,
    alarms::Turn,
    event::Log,
    machines::{NmFactory, RmFactory},
    network::Network,
    nodes::Node,
    parking::Parking,
    rm::Rm,
};
use crate::{
    collections::Map,
    nm::NmConfig,
    protocol::NodeRegistration,
    records::{NodeId, Resource, Text, millis, secs},
    rm::RmConfig,
    scheduler::{Fifo, Policy},
};

pub(super) const MAX_NODES: usize = 100_000;

pub(super) type PolicyFactory = Box<dyn FnMut() -> Box<dyn Policy> + Send>;

/// Settings for a [`Cluster`]. Mistakes in them are reported by [`build`](Self::build).
///
/// ```
/// use worsted::records::{Resource, secs};
/// use worsted::{rm::RmConfig, scheduler::Fair, sim::Cluster};
///
/// let builder = Cluster::builder().nodes(4, Resource::new(8192, 8)).racks(2).policy(Fair::default);
/// let cluster = builder.rm_config(RmConfig::default().node_expiry(secs(30))).build()?;
/// assert_eq!(cluster.nodes().len(), 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Builder<P: Platform> {
    groups: Vec<Group>,
    racks: Option<usize>,
    rm_config: RmConfig,
    nm_config: Option<Box<dyn FnMut(NmConfig) -> NmConfig + Send>>,
    policy: PolicyFactory,
    user: Text,
    event_limit: usize,
    rpc_timeout: Duration,
    pub(crate) skips: bool,
    pub(crate) own_rm: Option<RmFactory>,
    pub(crate) own_nm: Option<NmFactory>,
    pub(crate) options: P::Options,
}

#[derive(Debug)]
enum Group {
    Numbered { count: usize, capacity: Resource },
    Named { host: Text, rack: Text, capacity: Resource },
}

impl<P: Platform> Builder<P> {
    pub(super) fn new() -> Self {
        Self {
            groups: Vec::new(),
            racks: None,
            rm_config: P::rm_config(),
            nm_config: None,
            policy: Box::new(|| Box::new(Fifo::new())),
            user: Text::from_static("user"),
            event_limit: 10_000,
            rpc_timeout: secs(10),
            skips: !P::EAGER,
            own_rm: None,
            own_nm: None,
            options: P::Options::default(),
        }
    }

    /// Adds `count` nodes. They are called `n1`, `n2` and so on, and a second call carries on from the first.
    ///
    /// A cluster has at most 100,000 nodes. If none are asked for, it has three of 8192 MB and 8 cores.
    pub fn nodes(mut self, count: usize, capacity: Resource) -> Self {
        self.groups.push(Group::Numbered { count, capacity });
        self
    }

    /// Adds one node, with a name and a rack of its own.
    pub fn node(mut self, host: impl Into<Text>, rack: impl Into<Text>, capacity: Resource) -> Self {
        self.groups.push(Group::Named { host: host.into(), rack: rack.into(), capacity });
        self
    }

    /// Deals the numbered nodes out in turn to the racks `/r1`, `/r2` and so on. Default: all are in `/default-rack`.
    pub fn racks(self, count: usize) -> Self {
        Self { racks: Some(count), ..self }
    }

    /// The ResourceManager's settings. The cluster follows its transitions, so it turns [`RmConfig::trace`] on.
    pub fn rm_config(self, rm_config: RmConfig) -> Self {
        Self { rm_config, ..self }
    }

    /// Adjusts each node's settings. [`NmConfig::trace`] is the cluster's to set: it is on if anyone reads the events.
    pub fn nm_config(self, adjust: impl FnMut(NmConfig) -> NmConfig + Send + 'static) -> Self {
        Self { nm_config: Some(Box::new(adjust)), ..self }
    }

    /// Makes the scheduling policy, once for each start of the ResourceManager. Default: [`Fifo`].
    pub fn policy<S: Policy + 'static>(self, mut make: impl FnMut() -> S + Send + 'static) -> Self {
        Self { policy: Box::new(move || Box::new(make())), ..self }
    }

    /// Who submits the cluster's applications. Default: `user`.
    pub fn user(self, user: impl Into<Text>) -> Self {
        Self { user: user.into(), ..self }
    }

    /// How many of the latest [events](Cluster::events) are kept. Default: 10,000.
    pub fn event_limit(self, event_limit: usize) -> Self {
        Self { event_limit, ..self }
    }

    /// How long a caller waits before it is told that a fault has lost its call or the reply; at least 1 ms.
    /// Default: 10 s.
    pub fn rpc_timeout(self, timeout: Duration) -> Self {
        Self { rpc_timeout: timeout.max(millis(1)), ..self }
    }

    /// Starts the ResourceManager and the nodes, and has them register.
    pub fn build(mut self) -> Result<Cluster<P>, BuildError> {
        let places = self.places()?;
        let mut platform = P::open(self.options)?;
        let is_traced = self.event_limit > 0 || platform.is_observing();
        let mut nodes = Map::with_capacity_and_hasher(places.len(), Default::default());
        let interval = self.rm_config.node_heartbeat_interval;
        for (index, (host, (rack, capacity))) in places.into_iter().enumerate() {
            let id = NodeId::new(host.clone(), platform.port(index));
            let config =
                NmConfig::new(id.clone(), capacity).rack(rack).heartbeat_offset(platform.phase(index, interval));
            let mut config = platform.node_config(&host, config);
            if let Some(adjust) = &mut self.nm_config {
                config = adjust(config);
            }
            nodes.insert(host, Node::new(id, config.trace(is_traced)));
        }
        let now = platform.now();
        let mut cluster = Cluster {
            platform,
            started: now,
            now,
            user: self.user,
            rm: Rm::new(self.rm_config.trace(true), self.policy, self.own_rm),
            nodes,
            own_nm: self.own_nm,
            processes: Default::default(),
            masters: Default::default(),
            ledger: Default::default(),
            applications: Default::default(),
            queue: VecDeque::with_capacity(16),
            network: Network::new(self.rpc_timeout),
            desk: Default::default(),
            alarms: Default::default(),
            turn: Turn::Nobody,
            parking: Parking::new(self.skips, interval),
            faults: Default::default(),
            log: Log::new(self.event_limit),
            is_traced,
            activity: 0,
            nudged_for: 0,
        };
        cluster.start_first_rm()?;
        (0..cluster.nodes.len()).for_each(|index| cluster.start_node(index));
        cluster.pump();
        match cluster.nodes.values().find_map(|node| Some((node.id.clone(), node.stopped.clone()?))) {
            Some((node, cause)) => Err(BuildError::NodeRefused { node, cause }),
            None => Ok(cluster),
        }
    }

    /// Each node's rack and capacity, by host.
    fn places(&mut self) -> Result<Map<Text, (Text, Resource)>, BuildError> {
        if self.groups.is_empty() {
            self.groups.push(Group::Numbered { count: 3, capacity: Resource::new(8192, 8) });
        }
        let size = |group: &Group| if let Group::Numbered { count, .. } = group { *count } else { 1 };
        let total = self.groups.iter().map(size).fold(0, usize::saturating_add);
        if !(1..=MAX_NODES).contains(&total) {
            return Err(BuildError::NodeCount(total));
        }
        if self.racks == Some(0) {
            return Err(BuildError::NoRacks);
        }
        let mut places = Map::default();
        let mut add = |host: Text, rack, capacity| match places.insert(host.clone(), (rack, capacity)) {
            _ if !is_host_name(&host) => Err(BuildError::InvalidHost(host)),
            Some(_) => Err(BuildError::DuplicateHost(host)),
            None => Ok(()),
        };
        let mut numbers = 0..;
        for group in self.groups.drain(..) {
            match group {
                Group::Named { host, rack, capacity } => add(host, rack, capacity)?,
                Group::Numbered { count, capacity } => {
                    for number in numbers.by_ref().take(count) {
                        let rack = match self.racks {
                            Some(racks) => format!("/r{}", number % racks + 1).into(),
                            None => Text::from_static(NodeRegistration::DEFAULT_RACK),
                        };
                        add(format!("n{}", number + 1).into(), rack, capacity.clone())?;
                    }
                }
            }
        }
        Ok(places)
    }
}

/// A platform may use the name for a folder, so it must be one plain component of a path.
fn is_host_name(name: &str) -> bool {
    name.len() <= 253
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'))
}

impl<P: Platform> fmt::Debug for Builder<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("nodes", &self.groups)
            .field("racks", &self.racks)
            .field("rm_config", &self.rm_config)
            .field("user", &self.user)
            .field("event_limit", &self.event_limit)
            .finish_non_exhaustive()
    }
}
