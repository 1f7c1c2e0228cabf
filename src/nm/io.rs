//! What a [`NodeManager`](super::NodeManager) is told, and what it wants done.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use super::{Environment, NmConfig};
use crate::{
    protocol::{CallId, NodeHealth, NodeRefusal, RmCall, RmReply},
    records::{AmRmToken, ApplicationId, ContainerId, ExitStatus, Launch, LocalResource, Opaque, Text, Transition},
};

/// Something that the host tells a node. An input that is late, repeated or about nothing known is ignored.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "an input is moved once, which costs less than boxing it")]
pub enum NmInput {
    /// The answer to an [`NmOutput::CallRm`].
    RmReply {
        /// The call's number.
        call: CallId,
        /// What the RM said.
        reply: RmReply,
    },
    /// The answer to an [`NmOutput::Localize`].
    Localized {
        /// The container whose files were fetched.
        container: ContainerId,
        /// Success for all of them, or why one could not be had.
        result: Result<(), Text>,
    },
    /// The process of an [`NmOutput::Spawn`] has ended, or could not be started.
    Exited {
        /// The container that it ran in.
        container: ContainerId,
        /// The [`Spawn::run`] that has ended.
        run: u32,
        /// Its exit status: 128 + n for signal n.
        status: ExitStatus,
        /// What the host knows about a failure. If it is empty, the node words its own.
        diagnostics: Text,
    },
    /// The result of a health check, for the next heartbeat. The RM takes an unhealthy node's containers away.
    Health(NodeHealth),
    /// The node's calendar is from now on this many milliseconds ahead of the time that it is given, or behind. Tokens
    /// expire by the calendar; timers take no notice of it.
    ClockSkew(i64),
    /// The NodeManager's own process has been restarted, with all that it knew and with its containers still running:
    /// register again.
    Restarted,
    /// Send a heartbeat now, or as soon as the call in flight is answered.
    Nudge,
    /// Stop every container, unregister and then put out [`NmOutput::Stopped`].
    Shutdown,
}

/// Something that a node wants its host to do. Perform them in order.
#[derive(Clone, Debug, PartialEq)]
pub enum NmOutput {
    /// Call the RM and answer with [`NmInput::RmReply`]. An unanswered call is put out again under the same number,
    /// so a host that cannot deliver one just drops it.
    CallRm {
        /// The number to answer with.
        call: CallId,
        /// A registration, a heartbeat or an unregistration.
        request: RmCall,
    },
    /// Fetch a container's files and answer with [`NmInput::Localized`], even if the container is stopped meanwhile.
    Localize(Box<Localize>),
    /// Start a process and answer with [`NmInput::Exited`] when it ends.
    Spawn(Box<Spawn>),
    /// Signal a container's process and all that it started. If it has already ended, do nothing.
    Signal {
        /// The container to signal.
        container: ContainerId,
        /// What to send.
        signal: Signal,
    },
    /// A container is over and nothing runs in it: remove its working folder, if there is one. Its logs stay.
    Cleanup {
        /// The container that has ended.
        container: ContainerId,
        /// The folder to remove.
        work_dir: PathBuf,
    },
    /// An application is over and its containers are cleaned up: remove the folder that held theirs.
    CleanupApplication {
        /// The application that has ended.
        application: ApplicationId,
        /// The folder to remove.
        work_dir: PathBuf,
    },
    /// The node has stopped and runs nothing. This is its last output.
    Stopped(StopCause),
    /// A container changed state. Put out only with [`NmConfig::trace`](super::NmConfig::trace).
    Moved(Transition),
}

/// An order to put a container's local resources in its working folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Localize {
    /// The container that needs them.
    pub container: ContainerId,
    /// Its working folder, which the host creates. For a container that is re-initialised it exists, and a resource
    /// replaces any of its name.
    pub work_dir: PathBuf,
    /// The resources by name. Each name is a relative path without `.` or `..`, and none lies inside another.
    pub resources: BTreeMap<String, LocalResource>,
}

impl Localize {
    /// The order to fetch `resources` into `work_dir`, for a NodeManager of your own.
    pub const fn new(container: ContainerId, work_dir: PathBuf, resources: BTreeMap<String, LocalResource>) -> Self {
        Self { container, work_dir, resources }
    }
}

/// An order to start a process. Its `Debug` output leaves out the command and the environment's values.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spawn {
    /// The container to run it in.
    pub container: ContainerId,
    /// Which run this is in that container, from 1. It rises with each retry and re-initialisation.
    pub run: u32,
    /// One command for `bash -c`, with its placeholders expanded.
    pub command: String,
    /// The whole environment: the node's base, the launch context's and the variables that YARN sets.
    pub environment: Environment,
    /// The folder to run in, which the host creates if need be.
    pub work_dir: PathBuf,
    /// The folder for logs, which the host creates if need be.
    pub log_dir: PathBuf,
    /// The user whose application this is.
    pub user: Text,
    /// That user's credentials for other services, from the launch context.
    pub credentials: Opaque,
    /// The AM-RM token, if this is an ApplicationMaster's container.
    pub master_token: Option<AmRmToken>,
}

impl Spawn {
    /// The first run of `launch` on the node of `config`, for a NodeManager of your own. It has that node's folders and
    /// YARN's variables. No placeholder is expanded.
    pub fn new(config: &NmConfig, container: ContainerId, user: impl Into<Text>, launch: Launch) -> Self {
        let (user, (work_dir, log_dir)) = (user.into(), config.container_dirs(container));
        Self {
            container,
            run: 1,
            command: launch.commands.join(" "),
            environment: Environment::new(config.clone().into(), container, user.clone(), launch.environment),
            work_dir: work_dir.into(),
            log_dir: log_dir.into(),
            user,
            credentials: launch.tokens,
            master_token: launch.master_token,
        }
    }
}

impl fmt::Debug for Spawn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spawn")
            .field("container", &self.container)
            .field("run", &self.run)
            .field("environment", &self.environment)
            .field("work_dir", &self.work_dir)
            .field("log_dir", &self.log_dir)
            .field("user", &self.user)
            .finish_non_exhaustive()
    }
}

/// A signal for a container's processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// SIGTERM: asks them to end.
    Terminate,
    /// SIGKILL: ends them.
    Kill,
    /// SIGQUIT: has a JVM print its threads, and ends most other programs.
    Quit,
}

impl Signal {
    /// Its number, which is the same on every Unix.
    pub const fn number(self) -> i32 {
        match self {
            Self::Quit => 3,
            Self::Kill => 9,
            Self::Terminate => 15,
        }
    }
}

/// Why a node stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopCause {
    /// Its host sent [`NmInput::Shutdown`].
    Requested,
    /// The RM would not let it join.
    Refused(NodeRefusal),
    /// The RM told it to, for this reason.
    Dismissed(Text),
}
