//! The steps of a script, as they are written.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    StepError,
    listings::Applications,
    reservations::{ListReservations, Reserve},
};
use crate::records::{FinalStatus, Text};

/// Memory in MB, vcores, then the custom types in the order of `yarn.resource-types`.
pub(super) type Amounts = Vec<i64>;

#[derive(Debug, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Step {
    Cluster(Cluster),
    AddNode(AddNode),
    Heartbeat(Heartbeat),
    RemoveNode { node: String },
    LabelNode { node: String, label: String },
    ResizeNode { node: String, resource: Amounts },
    SetAttributes { node: String, attributes: BTreeMap<String, String> },
    Signal { container: String, command: Command },
    Refresh(Refresh),
    Submit(Submit),
    MasterLaunched { app: String, attempt: Option<u32> },
    MasterLaunchFailed { app: String, attempt: Option<u32> },
    Register(Register),
    Allocate(Allocate),
    Finish { app: String, attempt: Option<u32>, status: Option<FinalStatus> },
    Kill { app: String },
    Move { app: String, queue: String },
    SetPriority { app: String, priority: i32 },
    Report { app: String },
    Queue { app: String },
    Leaf { app: String },
    Applications(Applications),
    Attempts { app: String },
    Containers { app: String, attempt: Option<u32> },
    FailAttempt { app: String, attempt: Option<u32> },
    Labels {},
    Lifetime { app: String, seconds: Option<i64> },
    Reserve(Reserve),
    UpdateReservation(Reserve),
    DeleteReservation { reservation: String, user: Option<String> },
    ListReservations(ListReservations),
    Shares { queue: String },
    Advance { ms: u64 },
    Restart {},
}

impl Step {
    /// Reads one line. A recorded case's `expect` field is passed over.
    pub(super) fn parse(line: &str) -> Result<Self, StepError> {
        let value = serde_json::from_str(line).map_err(|error| {
            // The line number that serde_json appends is always 1, which would mislead.
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned();
            StepError::Syntax { column: error.column(), cause }
        })?;
        let Value::Object(mut fields) = value else {
            return Err(StepError::Syntax { column: 1, cause: "another kind of value starts".to_owned() });
        };
        fields.remove("expect");
        Self::deserialize(Value::Object(fields)).map_err(|error| StepError::Malformed(error.to_string()))
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cluster {
    pub(super) scheduler: String,
    #[serde(default)]
    pub(super) conf: BTreeMap<String, Value>,
    pub(super) fair_xml: Option<String>,
    /// Each node label, with whether it is exclusive.
    #[serde(default)]
    pub(super) labels: BTreeMap<Text, bool>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Refresh {
    pub(super) conf: Option<BTreeMap<String, Value>>,
    pub(super) fair_xml: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AddNode {
    pub(super) node: String,
    pub(super) rack: Option<String>,
    pub(super) label: Option<String>,
    #[serde(default)]
    pub(super) attributes: BTreeMap<Text, Text>,
    pub(super) resource: Amounts,
    #[serde(default)]
    pub(super) started: Vec<String>,
    #[serde(default)]
    pub(super) exited: Vec<(String, i32)>,
    #[serde(default)]
    pub(super) vanished: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Heartbeat {
    pub(super) node: String,
    pub(super) healthy: Option<bool>,
    /// How many containers wait, and how many may.
    #[serde(default)]
    pub(super) queue: (u32, u32),
    #[serde(default)]
    pub(super) grown: Vec<(String, Amounts)>,
    #[serde(default)]
    pub(super) started: Vec<String>,
    #[serde(default)]
    pub(super) exited: Vec<(String, i32)>,
    #[serde(default)]
    pub(super) vanished: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Submit {
    pub(super) app: String,
    pub(super) master: Option<Amounts>,
    pub(super) queue: Option<String>,
    pub(super) user: Option<String>,
    pub(super) label: Option<Text>,
    pub(super) priority: Option<i32>,
    #[serde(default)]
    pub(super) max_attempts: i32,
    #[serde(default)]
    pub(super) keep_containers: bool,
    #[serde(rename = "type")]
    pub(super) application_type: Option<Text>,
    pub(super) reservation: Option<String>,
    /// In seconds.
    pub(super) lifetime: Option<u64>,
    #[serde(default)]
    pub(super) tags: Vec<Text>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Register {
    pub(super) app: String,
    pub(super) attempt: Option<u32>,
    /// Constraints as text, by allocation tag.
    #[serde(default)]
    pub(super) constraints: BTreeMap<Text, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Allocate {
    pub(super) app: String,
    pub(super) attempt: Option<u32>,
    #[serde(default)]
    pub(super) asks: Vec<Ask>,
    #[serde(default)]
    pub(super) schedule: Vec<Schedule>,
    #[serde(default)]
    pub(super) updates: Vec<Change>,
    #[serde(default)]
    pub(super) release: Vec<String>,
    #[serde(default)]
    pub(super) blacklist: Vec<String>,
    #[serde(default)]
    pub(super) unblacklist: Vec<String>,
    pub(super) response_id: Option<i32>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ask {
    pub(super) resource: Amounts,
    pub(super) count: u32,
    pub(super) priority: Option<i32>,
    #[serde(default)]
    pub(super) id: i64,
    pub(super) at: Option<String>,
    pub(super) relax: Option<bool>,
    #[serde(default)]
    pub(super) opportunistic: bool,
    pub(super) label: Option<Text>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Schedule {
    pub(super) resource: Amounts,
    pub(super) count: u32,
    pub(super) priority: Option<i32>,
    #[serde(default)]
    pub(super) id: i64,
    #[serde(default)]
    pub(super) tags: Vec<Text>,
    pub(super) constraint: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Change {
    pub(super) container: String,
    pub(super) kind: ChangeKind,
    #[serde(default)]
    pub(super) resource: Amounts,
    pub(super) version: Option<u32>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Command {
    OutputThreadDump,
    GracefulShutdown,
    ForcefulShutdown,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ChangeKind {
    Grow,
    Shrink,
    Promote,
    Demote,
}
