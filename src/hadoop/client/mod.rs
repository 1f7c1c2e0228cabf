//! Clients of a real ResourceManager and its NodeManagers.

mod channel;
mod cluster;
mod manager;
mod master;
mod node;

use std::{fmt, sync::Arc};

use self::channel::Channel;
pub use self::node::NodeClient;
use super::{
    CallFailure, Interrupter, YarnConfig, YarnError,
    messages::{self as pb, Protocol},
    wire::login::Caller,
};
use crate::{
    local::Clock,
    protocol::{Request, RmCall, RmReply, Transport, Undelivered},
    records::{NodeId, Text, Timestamp},
};

/// A real cluster's ResourceManager. It implements [`ClientProtocol`](crate::protocol::ClientProtocol) and
/// [`MasterProtocol`](crate::protocol::MasterProtocol), and sends no call of a NodeManager's.
///
/// A call blocks. While it cannot get through it is repeated unchanged, on each ResourceManager in turn, for as long as
/// the [patience](YarnConfig::rm_patience) lasts. A call with another user or token than the last logs in afresh, so an
/// ApplicationMaster's new token takes effect as soon as it is used.
pub struct Yarn {
    config: Arc<YarnConfig>,
    clients: Channel,
    masters: Channel,
    /// Which of the two was called last.
    last: Protocol,
    clock: Clock,
    interrupter: Interrupter,
}

/// How many of a cluster's nodes are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterMetrics {
    /// Those that have not left.
    pub nodes: usize,
    /// Those that take containers.
    pub running: usize,
    /// Those that say that they are unwell.
    pub unhealthy: usize,
    /// Those that are being drained.
    pub decommissioning: usize,
    /// Those that were excluded.
    pub decommissioned: usize,
    /// Those that fell silent.
    pub lost: usize,
    /// Those whose heartbeats got out of step.
    pub rebooted: usize,
    /// Those that unregistered.
    pub shut_down: usize,
}

impl Yarn {
    /// A client that connects at its first call.
    pub fn new(config: YarnConfig) -> Self {
        Self {
            clients: Channel::new(Protocol::Client, config.clients.clone(), config.rm),
            masters: Channel::new(Protocol::Master, config.schedulers.clone(), config.rm),
            config: Arc::new(config),
            last: Protocol::Client,
            clock: Clock::start(),
            interrupter: Interrupter::default(),
        }
    }

    /// Tries each ResourceManager once. So a wrong address, or a cluster that demands Kerberos, is an error at once.
    pub fn connect(config: YarnConfig) -> Result<Self, YarnError> {
        let mut yarn = Self::new(config);
        yarn.clients.patience = yarn.config.without_retries().rm;
        yarn.metrics()?;
        yarn.clients.patience = yarn.config.rm;
        Ok(yarn)
    }

    /// Its settings.
    pub fn config(&self) -> &YarnConfig {
        &self.config
    }

    /// Who submits applications.
    pub fn user(&self) -> &Text {
        &self.config.user
    }

    /// This machine's time.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// A handle by which another thread can end this client's waiting for an application.
    pub fn interrupter(&self) -> Interrupter {
        self.interrupter.clone()
    }

    /// The way to a node, which connects at its first call.
    pub fn node_manager(&self, node: &NodeId) -> NodeClient {
        NodeClient::new(&self.config, node.clone())
    }

    /// Counts the nodes.
    pub fn metrics(&mut self) -> Result<ClusterMetrics, CallFailure> {
        self.last = Protocol::Client;
        let counts = self.clients.call(&Caller::Named(self.user().to_string()), &pb::GetMetrics {})?.metrics;
        let count = |number: i32| number.try_into().unwrap_or(0);
        Ok(ClusterMetrics {
            nodes: count(counts.nodes),
            running: count(counts.active),
            unhealthy: count(counts.unhealthy),
            decommissioning: count(counts.decommissioning),
            decommissioned: count(counts.decommissioned),
            lost: count(counts.lost),
            rebooted: count(counts.rebooted),
            shut_down: count(counts.shut_down),
        })
    }

    /// How the last call failed on the wire, if it did. For a refusal, this has Java's exception.
    pub fn last_failure(&self) -> Option<&CallFailure> {
        if self.last == Protocol::Master { &self.masters } else { &self.clients }.last_failure.as_ref()
    }
}

impl Transport<RmCall> for Yarn {
    fn send(&mut self, call: RmCall) -> RmReply {
        let (protocol, reply) = match master::send(&mut self.masters, &call) {
            Some(reply) => (Protocol::Master, Some(reply)),
            None => (
                Protocol::Client,
                manager::send(&mut self.clients, &call).or_else(|| cluster::send(&mut self.clients, &call)),
            ),
        };
        self.last = protocol;
        let why = || Text::from_static("this call is not supported over Hadoop RPC");
        reply.unwrap_or_else(|| call.undelivered(Undelivered::NotSent(why())))
    }
}

impl fmt::Debug for Yarn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Yarn").field("config", &self.config).finish_non_exhaustive()
    }
}
