//! The NodeManager (NM): checks tokens, runs containers and reports on them. Its host supplies the processes.
//!
//! A [`NodeManager`] registers as soon as it is made. From then on its host performs each [`NmOutput`], reports what
//! came of it as an [`NmInput`], and passes on ApplicationMasters' calls through [`NodeManager::at`].
//!
//! ```
//! use worsted::nm::{NmConfig, NmInput, NmOutput, NodeManager};
//! use worsted::protocol::{Machine, Request, Undelivered};
//! use worsted::records::{NodeId, Resource, Timestamp, secs};
//!
//! let now = Timestamp::ZERO;
//! let mut nm = NodeManager::new(NmConfig::new(NodeId::new("n1", 8041), Resource::new(8192, 8)), now);
//! let Some(NmOutput::CallRm { call, request }) = nm.poll_output() else { panic!("it registers first") };
//!
//! // With a ResourceManager at hand, this would be `rm.handle_call(now, request)`.
//! let reply = request.undelivered(Undelivered::NotSent("the RM is down".into()));
//! nm.handle_input(now, NmInput::RmReply { call, reply });
//!
//! assert_eq!(nm.poll_timeout(), Some(now + secs(1)));
//! nm.handle_timeout(now + secs(1));
//! assert_eq!(nm.poll_output(), Some(NmOutput::CallRm { call, request }));
//! ```
//!
//! # What a process is given
//!
//! Its environment is the node's [base](NmConfig::env), then the launch context's, then these, which always win:
//!
//! | Variable | Value |
//! |---|---|
//! | `CONTAINER_ID` | The container's id |
//! | `NM_HOST`, `NM_PORT`, `NM_HTTP_PORT` | The node's address |
//! | `USER`, `LOGNAME` | Who submitted the application |
//! | `PWD`, `LOG_DIRS` | The container's working and log folders |
//! | `LOCAL_DIRS` | The application's folder, which its containers on the node share |
//! | `HOME` | The base's `HOME`, or else the working folder |
//!
//! | Placeholder | In a command | In a variable's value |
//! |---|---|---|
//! | `<LOG_DIR>` | The log folder, quoted if it needs to be. Inside quotes, write `$LOG_DIRS` | The log folder |
//! | `<CPS>` | `:` | `:` |
//! | `{{NAME}}` | `${NAME}` | That variable, or nothing. One that refers back to itself gets the base's value |
//!
//! Nothing else is expanded: no shell reads a variable's value, so `$NAME` there stays as it is.
//!
//! # Limits
//!
//! A container whose command and environment expand to more than 1 MiB, or hold what no process can be given (a NUL,
//! or a variable's name that is empty or has `=`), ends with status -1 and says why. A local resource's name has at
//! most 4096 bytes. Diagnostics keep their last 10,000 characters. The node has no auxiliary services, and does not
//! measure what a process uses.

mod calls;
mod changes;
mod command;
mod config;
mod containers;
mod environment;
mod io;
mod keys;
mod link;
mod queue;
mod recent;
mod resources;
mod retry;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

pub use calls::NmAt;
pub use config::{FolderError, NmConfig};
pub use environment::Environment;
pub use io::{Localize, NmInput, NmOutput, Signal, Spawn, StopCause};
use litemap::LiteMap;

use self::{
    containers::{Application, Tenant},
    keys::Keys,
    link::{Link, Phase},
    queue::Queue,
    recent::Recent,
};
use crate::{
    collections::{dequeue, fetch},
    protocol::{Machine, NmCall, NmReply, NodeHealth, Service},
    records::{ApplicationId, ContainerId, ContainerState, LaunchState, NodeId, Resource, Timestamp},
};

/// One node's NodeManager. See the [module's documentation](self).
#[derive(Debug)]
pub struct NodeManager {
    config: Arc<NmConfig>,
    now: Timestamp,
    /// How many milliseconds its calendar is ahead of `now`.
    skew: i64,
    health: NodeHealth,
    link: Link,
    /// `None` until the first registration is answered.
    keys: Option<Keys>,
    /// Ordered by id, so that an application's containers lie together.
    containers: LiteMap<ContainerId, Tenant>,
    /// Exactly the applications that have folders here.
    applications: BTreeMap<ApplicationId, Application>,
    forgotten: Recent,
    queue: Option<Box<Queue>>,
    /// The containers that have grown since the last heartbeat.
    grown: Vec<(ContainerId, Resource)>,
    /// When to kill a container that is being stopped, or to run one that is waiting for a retry.
    timers: BTreeSet<(Timestamp, ContainerId)>,
    outputs: VecDeque<NmOutput>,
}

impl NodeManager {
    /// A healthy, empty node, whose first output is its registration.
    pub fn new(config: NmConfig, now: Timestamp) -> Self {
        let mut node = Self {
            queue: Queue::new(config.queue_length, &config.capacity),
            grown: Vec::new(),
            config: Arc::new(config),
            now,
            skew: 0,
            health: NodeHealth::Healthy,
            link: Link::new(),
            keys: None,
            containers: LiteMap::new(),
            applications: BTreeMap::new(),
            forgotten: Recent::default(),
            timers: BTreeSet::new(),
            outputs: VecDeque::new(),
        };
        node.call_if_due();
        node
    }

    /// The node at time `now`, as a [`ContainerManager`](crate::protocol::ContainerManager).
    pub fn at(&mut self, now: Timestamp) -> NmAt<'_> {
        self.set_time(now);
        NmAt(self)
    }

    /// The node's id.
    pub fn id(&self) -> &NodeId {
        &self.config.node
    }

    /// Whether, as far as the node knows, the RM counts it as a member. Only then does it start containers.
    pub fn is_registered(&self) -> bool {
        self.link.phase == Phase::Joined
    }

    /// Whether it has put out [`NmOutput::Stopped`].
    pub fn is_stopped(&self) -> bool {
        self.link.phase == Phase::Stopped
    }

    /// Whether anything is under way but running processes, waits for room and the wait for the next heartbeat: a call to the RM,
    /// joining or leaving, a fetch, a stop or a retry.
    pub fn is_busy(&self) -> bool {
        self.link.is_busy() || self.has_containers_in_transit()
    }

    pub(crate) fn has_containers_in_transit(&self) -> bool {
        self.containers()
            .any(|(_, state)| !matches!(state, LaunchState::Scheduled | LaunchState::Running | LaunchState::Done))
    }

    /// Whether it has begun to shut down.
    pub(crate) fn is_leaving(&self) -> bool {
        matches!(self.link.phase, Phase::Closing(_) | Phase::Unregistering | Phase::Stopped)
    }

    fn is_emptying(&self) -> bool {
        self.is_leaving() || self.link.phase == Phase::Emptying
    }

    /// Its containers in order of id, with the ended ones that the RM may still want to hear of.
    pub fn containers(&self) -> impl Iterator<Item = (ContainerId, LaunchState)> + '_ {
        self.containers.iter().map(|(&id, tenant)| (id, tenant.state()))
    }

    /// Its containers as a heartbeat would list them.
    pub(crate) fn container_states(&self) -> impl Iterator<Item = (ContainerId, ContainerState)> {
        let told = |state| if state == LaunchState::Done { ContainerState::Complete } else { ContainerState::Running };
        self.containers().map(move |(id, state)| (id, told(state)))
    }

    /// Starts to load what it keeps apart and nearly every event reads.
    pub(crate) fn fetch(&self) {
        fetch(Arc::as_ptr(&self.config), size_of::<NmConfig>());
        fetch(self.outputs.as_slices().0.as_ptr(), 2 * size_of::<NmOutput>());
        for tenant in self.containers.as_slice().iter().take(16) {
            fetch(tenant, size_of_val(tenant));
        }
    }

    /// The time by the node's own calendar.
    fn date(&self) -> Timestamp {
        Timestamp::from_millis(self.now.as_millis().saturating_add_signed(self.skew))
    }

    fn set_time(&mut self, now: Timestamp) {
        self.now = self.now.max(now);
        self.forgotten.expire(self.date().min(self.now));
    }
}

impl Machine for NodeManager {
    type Input = NmInput;
    type Output = NmOutput;

    fn handle_input(&mut self, now: Timestamp, input: NmInput) {
        self.set_time(now);
        match input {
            NmInput::RmReply { call, reply } => self.on_reply(call, reply),
            NmInput::Localized { container, result } => self.on_localized(container, result),
            NmInput::Exited { container, run, status, diagnostics } => {
                self.on_exited(container, run, status, diagnostics);
            }
            NmInput::Health(health) => (self.health, self.link.has_news) = (health, true),
            NmInput::ClockSkew(skew) => self.skew = skew,
            NmInput::Restarted => self.on_restarted(),
            NmInput::Nudge => self.on_nudge(),
            NmInput::Shutdown => self.shut_down(StopCause::Requested),
        }
        self.call_if_due();
    }

    fn poll_output(&mut self) -> Option<NmOutput> {
        dequeue(&mut self.outputs)
    }

    fn poll_timeout(&self) -> Option<Timestamp> {
        self.timers.first().map(|&(at, _)| at).into_iter().chain(self.link.deadline).min()
    }

    fn handle_timeout(&mut self, now: Timestamp) {
        self.set_time(now);
        self.fire_container_timers();
        self.fire_link_timer();
        self.call_if_due();
    }
}

impl Service for NodeManager {
    type Call = NmCall;

    fn handle_call(&mut self, now: Timestamp, call: NmCall) -> NmReply {
        call.dispatch(&mut self.at(now))
    }
}
