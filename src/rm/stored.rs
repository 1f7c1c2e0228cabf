//! Format version 1 of the state store's values: the version's byte, then one of these types in postcard's encoding.
//!
//! Stored data must open in every later release, so these types never change, not even in the order of their fields.
//! They hold only primitives for that reason. A new format gets new types, a new version and a migration.

use std::time::Duration;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Record, RecoverError};

const VERSION: u8 = 1;

/// The key of the [`Epoch`].
pub(super) const EPOCH: &str = "epoch";
/// The key of the [`MasterKeys`].
pub(super) const KEYS: &str = "keys";

/// Followed by a host's name, the key of its node label, which is a string.
pub(super) const LABEL_PREFIX: &str = "label/";

/// Followed by a host's name, the key that says that it is excluded. It holds nothing.
pub(super) const EXCLUDED_PREFIX: &str = "excluded/";

/// Followed by an application's id, the key of the id of the reservation that it is to run in, as a string.
pub(super) const RESERVED_PREFIX: &str = "reserved/";

/// Followed by a host's name, the key of its attributes, which are a map of strings.
pub(super) const ATTRIBUTES_PREFIX: &str = "attributes/";

pub(super) fn put(key: String, value: &impl Serialize) -> Record {
    Record::Put { key, value: postcard::to_allocvec(&(VERSION, value)).expect("stored types are plain data") }
}

pub(super) fn decode<T: DeserializeOwned>(key: &str, value: &[u8]) -> Result<T, RecoverError> {
    match (value.first(), postcard::take_from_bytes(value)) {
        (_, Ok(((VERSION, value), []))) => Ok(value),
        (Some(&version), _) if version > VERSION => Err(RecoverError::Version { key: key.to_owned(), version }),
        _ => Err(RecoverError::Damaged { key: key.to_owned() }),
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Epoch {
    pub(super) number: u32,
    pub(super) started: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct MasterKeys {
    pub(super) current: [u8; 32],
    pub(super) next: Option<[u8; 32]>,
}

/// Stored under the application's id.
#[derive(Serialize, Deserialize)]
pub(super) struct Application {
    pub(super) user: String,
    pub(super) submitted: u64,
    pub(super) launched: Option<u64>,
    pub(super) submission: Submission,
    pub(super) outcome: Option<Outcome>,
}

/// Stored under the attempt's id.
#[derive(Serialize, Deserialize)]
pub(super) struct Attempt {
    pub(super) started: u64,
    pub(super) master: Option<Container>,
    pub(super) tracking_url: String,
    /// Mebibytes and cores, times milliseconds, over the whole application so far.
    pub(super) consumed: [u64; 2],
    pub(super) outcome: Option<AttemptOutcome>,
}

/// Stored under the reservation's id.
#[derive(Serialize, Deserialize)]
pub(super) struct Reservation {
    pub(super) queue: String,
    pub(super) user: String,
    pub(super) accepted: u64,
    pub(super) name: String,
    pub(super) arrival: u64,
    pub(super) deadline: u64,
    pub(super) order: StageOrder,
    /// Size, containers, gang and duration.
    pub(super) stages: Vec<(Resource, u32, u32, Duration)>,
    /// From, until and amount.
    pub(super) bookings: Vec<(u64, u64, Resource)>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum StageOrder {
    Any,
    All,
    InOrder,
    NoGap,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub(super) end: End,
    pub(super) diagnostics: String,
    pub(super) at: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct AttemptOutcome {
    pub(super) outcome: Outcome,
    pub(super) final_status: Option<FinalStatus>,
    pub(super) master_exit: i32,
}

#[derive(Serialize, Deserialize)]
pub(super) enum End {
    Finished,
    Failed,
    Killed,
}

#[derive(Serialize, Deserialize)]
pub(super) enum FinalStatus {
    Undefined,
    Succeeded,
    Failed,
    Killed,
    Ended,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Container {
    pub(super) number: u64,
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) size: Resource,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Resource {
    pub(super) memory_mb: i64,
    pub(super) vcores: i64,
    /// Name, amount and the unit's symbol.
    pub(super) custom: Vec<(String, i64, Option<String>)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Submission {
    pub(super) name: String,
    pub(super) queue: String,
    pub(super) priority: i32,
    pub(super) application_type: String,
    pub(super) tags: Vec<String>,
    pub(super) master: Master,
    pub(super) launch: Launch,
    pub(super) max_attempts: Option<u32>,
    pub(super) keep_containers: bool,
    pub(super) failure_validity_interval: Option<Duration>,
    pub(super) lifetime: Option<Duration>,
    pub(super) node_label: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Master {
    Sized(Resource),
    Placed(Vec<MasterAsk>),
    Unmanaged,
}

#[derive(Serialize, Deserialize)]
pub(super) struct MasterAsk {
    pub(super) size: Resource,
    pub(super) place: String,
    pub(super) relax_locality: bool,
    pub(super) node_label: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    pub(super) commands: Vec<String>,
    pub(super) environment: Vec<(String, String)>,
    pub(super) local_resources: Vec<(String, LocalResource)>,
    pub(super) tokens: Vec<u8>,
    pub(super) service_data: Vec<(String, Vec<u8>)>,
    pub(super) view_access: Option<String>,
    pub(super) modify_access: Option<String>,
    pub(super) retry: Retry,
}

#[derive(Serialize, Deserialize)]
pub(super) struct LocalResource {
    pub(super) source: String,
    pub(super) kind: LocalResourceKind,
    pub(super) visibility: Visibility,
    pub(super) size: Option<u64>,
    pub(super) modified: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum LocalResourceKind {
    File,
    Archive,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Visibility {
    Public,
    Private,
    Application,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Retry {
    pub(super) on: RetryOn,
    pub(super) max_retries: Option<u32>,
    pub(super) interval: Duration,
    pub(super) validity_interval: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum RetryOn {
    Never,
    AnyFailure,
    Statuses(Vec<i32>),
}
