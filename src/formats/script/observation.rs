//! What a step observed, and the names under which Hadoop refuses calls.

use std::{collections::BTreeMap, convert::Infallible, fmt};

use serde::Serialize;
use serde_json::{Value, json};

use crate::protocol::{
    AllocateError, ApplicationError, AskError, CallError, CallResult, FinishError, NewApplicationError, RegisterError,
    ReservationError, SubmitError,
};

/// What one step observed. It displays as a JSON object on one line, with sorted keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Observation(BTreeMap<&'static str, Value>);

impl Observation {
    pub(super) fn put(&mut self, key: &'static str, value: impl Into<Value>) {
        self.0.insert(key, value.into());
    }

    /// Adds a list in the order given, unless it is empty.
    pub(super) fn list<T: Into<Value>>(&mut self, key: &'static str, items: impl IntoIterator<Item = T>) {
        let items: Vec<Value> = items.into_iter().map(Into::into).collect();
        if !items.is_empty() {
            self.put(key, items);
        }
    }

    pub(super) fn names<'a>(&mut self, key: &'static str, names: impl IntoIterator<Item = &'a str>) {
        let mut names: Vec<_> = names.into_iter().collect();
        names.sort_unstable();
        self.list(key, names);
    }

    /// Adds pairs in the order of their text in Java, `[name, value]`, which puts status 137 before 1.
    pub(super) fn pairs<'a, T>(&mut self, key: &'static str, pairs: impl IntoIterator<Item = (&'a str, T)>)
    where
        T: fmt::Display + Serialize,
    {
        let mut pairs: Vec<_> = pairs.into_iter().collect();
        pairs.sort_by_cached_key(|(name, value)| format!("{name}, {value}]"));
        self.list(key, pairs.into_iter().map(|pair| json!(pair)));
    }

    /// The reply to a call. A refusal is observed in its place.
    pub(super) fn reply<T, E: Exception>(&mut self, result: CallResult<T, E>) -> Option<T> {
        let exception = match result {
            Ok(reply) => return Some(reply),
            Err(CallError::Refused(refusal)) => refusal.exception(),
            Err(CallError::Undelivered(_)) => "IOException",
        };
        self.put("error", exception);
        None
    }
}

impl fmt::Display for Observation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        json!(self.0).fmt(f)
    }
}

/// A refusal, which Hadoop makes by throwing.
pub(super) trait Exception {
    /// The simple name of the class that it throws.
    fn exception(&self) -> &'static str;
}

const GENERAL: &str = "YarnException";
const INVALID_TOKEN: &str = "InvalidToken";
const INVALID_CALL: &str = "InvalidApplicationMasterRequestException";
const INVALID_ASK: &str = "InvalidResourceRequestException";
const NOT_REGISTERED: &str = "ApplicationMasterNotRegisteredException";
const NO_ATTEMPT: &str = "ApplicationAttemptNotFoundException";

impl Exception for Infallible {
    fn exception(&self) -> &'static str {
        match *self {}
    }
}

impl Exception for NewApplicationError {
    fn exception(&self) -> &'static str {
        GENERAL
    }
}

impl Exception for ReservationError {
    fn exception(&self) -> &'static str {
        GENERAL
    }
}

impl Exception for SubmitError {
    fn exception(&self) -> &'static str {
        match self {
            Self::InvalidMaster(cause) => cause.exception(),
            Self::MasterAsks(_) => INVALID_ASK,
            _ => GENERAL,
        }
    }
}

impl Exception for AskError {
    fn exception(&self) -> &'static str {
        match self {
            Self::UnknownLabel(_) | Self::LabelOnPlace | Self::LabelNotAccessible { .. } => {
                "InvalidLabelResourceRequestException"
            }
            Self::QueueHasNone { .. } | Self::NoConstraints(_) | Self::KeyInUse => GENERAL,
            _ => INVALID_ASK,
        }
    }
}

impl Exception for ApplicationError {
    fn exception(&self) -> &'static str {
        match self {
            Self::NotFound(_) => "ApplicationNotFoundException",
            Self::AttemptNotFound(_) => NO_ATTEMPT,
            _ => GENERAL,
        }
    }
}

impl Exception for RegisterError {
    fn exception(&self) -> &'static str {
        match self {
            Self::Token(_) => INVALID_TOKEN,
            Self::TrackingUrl(_) | Self::NoConstraints(_) | Self::Constraint(_) | Self::Other(_) => GENERAL,
            Self::AttemptNotFound(_) | Self::AlreadyRegistered(_) => INVALID_CALL,
        }
    }
}

impl Exception for AllocateError {
    fn exception(&self) -> &'static str {
        match self {
            Self::Token(_) => INVALID_TOKEN,
            Self::TrackingUrl(_) | Self::Other(_) => GENERAL,
            Self::AttemptNotFound(_) => NO_ATTEMPT,
            Self::NotRegistered(_) => NOT_REGISTERED,
            Self::WrongResponseId { .. } => INVALID_CALL,
            Self::InvalidAsk { cause, .. } => cause.exception(),
            Self::BlacklistsAny => "InvalidResourceBlacklistRequestException",
            Self::ForeignRelease(_) => "InvalidContainerReleaseException",
        }
    }
}

impl Exception for FinishError {
    fn exception(&self) -> &'static str {
        match self {
            Self::Token(_) => INVALID_TOKEN,
            Self::TrackingUrl(_) | Self::Other(_) => GENERAL,
            Self::AttemptNotFound(_) => INVALID_CALL,
            Self::NotRegistered(_) => NOT_REGISTERED,
        }
    }
}
