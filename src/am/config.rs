use std::time::Duration;

use crate::{
    protocol::RegisterRequest,
    records::{millis, minutes, secs},
};

/// The shortest wait. Times are whole milliseconds, and a wait of none could repeat without end.
pub(super) const TICK: Duration = millis(1);

/// The settings of the bookkeeping [`Client`](super::Client). Intervals below 1 ms count as 1 ms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientConfig {
    pub(super) registration: RegisterRequest,
    pub(super) heartbeat_interval: Duration,
    pub(super) call_timeout: Duration,
    pub(super) retry_interval: Duration,
    pub(super) rm_patience: Duration,
    pub(super) patience: Duration,
    pub(super) roll_call: bool,
    pub(super) releases_strays: bool,
}

impl Default for ClientConfig {
    fn default() -> Self {
        Self {
            registration: RegisterRequest::default(),
            heartbeat_interval: secs(1),
            call_timeout: secs(10),
            retry_interval: secs(1),
            rm_patience: minutes(15),
            patience: minutes(3),
            roll_call: true,
            releases_strays: true,
        }
    }
}

impl ClientConfig {
    /// Where clients can reach the ApplicationMaster. An empty host, the default, stands for its container's.
    #[must_use]
    pub fn registration(self, registration: RegisterRequest) -> Self {
        Self { registration, ..self }
    }

    /// The time between allocate calls when there is nothing to say. The default is 1 s.
    #[must_use]
    pub fn heartbeat_interval(self, interval: Duration) -> Self {
        Self { heartbeat_interval: interval.max(TICK), ..self }
    }

    /// How long to wait for an answer before sending a call again. The default is 10 s.
    #[must_use]
    pub fn call_timeout(self, timeout: Duration) -> Self {
        Self { call_timeout: timeout.max(TICK), ..self }
    }

    /// How long to wait before repeating a call that is known not to have got through. The default is 1 s.
    #[must_use]
    pub fn retry_interval(self, interval: Duration) -> Self {
        Self { retry_interval: interval.max(TICK), ..self }
    }

    /// How long to repeat one call to the ResourceManager before shutting down
    /// (`yarn.resourcemanager.connect.max-wait.ms`). The default is 15 minutes.
    #[must_use]
    pub fn rm_patience(self, rm_patience: Duration) -> Self {
        Self { rm_patience, ..self }
    }

    /// How long to repeat any other call, such as a start or a save, before it counts as failed
    /// (`yarn.client.nodemanager-connect.max-wait-ms`). The default is 3 minutes.
    #[must_use]
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Whether to ask the nodes about every running task 10 s after a ResourceManager restart, and end those that no
    /// node vouches for. Without this, a task whose node died around the restart never ends. The default is `true`;
    /// Hadoop's client has no such check.
    #[must_use]
    pub fn roll_call(self, roll_call: bool) -> Self {
        Self { roll_call, ..self }
    }

    /// Whether a later attempt lists its containers when a node joins, and releases those of earlier attempts that it has
    /// not been told of. Without this, a node that is late for a restarted ResourceManager can bring back containers
    /// that run on unknown. Turn it off if you keep track of those yourself. The default is `true`.
    #[must_use]
    pub fn releases_strays(self, releases_strays: bool) -> Self {
        Self { releases_strays, ..self }
    }
}
