//! Why something could not be done on a real cluster.

use std::{convert::Infallible, time::Duration};

use super::RpcError;
use crate::{
    apps::shell::ShellError,
    formats::SettingError,
    protocol::{ApplicationError, CallError, NewApplicationError, SubmitError, Undelivered},
    records::{ApplicationId, ApplicationState, Text},
};

/// A call that failed on the wire, after any retries.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{method} at {address}: {cause}")]
#[non_exhaustive]
pub struct CallFailure {
    /// Hadoop's name for the call.
    pub method: &'static str,
    /// The server that was tried last.
    pub address: String,
    /// What went wrong there.
    pub cause: RpcError,
    /// Whether any server may have acted on it.
    pub may_be_served: bool,
}

impl From<CallFailure> for Undelivered {
    fn from(failure: CallFailure) -> Self {
        let how = if failure.may_be_served { Self::Unknown } else { Self::NotSent };
        how(failure.to_string().into())
    }
}

/// Why something could not be done on a real cluster.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum YarnError {
    /// Its configuration files cannot be used.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// It cannot be reached, or will not have us.
    #[error(transparent)]
    Call(#[from] CallFailure),
    /// A later call did not get through.
    #[error(transparent)]
    Undelivered(Undelivered),
    /// It issued no application id.
    #[error(transparent)]
    NewApplication(#[from] NewApplicationError),
    /// It refused a submission.
    #[error(transparent)]
    Submit(#[from] SubmitError),
    /// It refused a call about an application.
    #[error(transparent)]
    Application(#[from] ApplicationError),
    /// A shell job could not be submitted or watched.
    #[error(transparent)]
    Shell(#[from] ShellError),
    /// The application ended before its ApplicationMaster could start.
    #[error("{application} is {state}, so no ApplicationMaster will start: {diagnostics}")]
    Ended {
        /// The application.
        application: ApplicationId,
        /// How it ended.
        state: ApplicationState,
        /// Why.
        diagnostics: Text,
    },
    /// The time allowed has passed.
    #[error("time ran out after {0:?}")]
    TimedOut(Duration),
    /// Another thread asked for the wait to stop.
    #[error("the wait was interrupted")]
    Interrupted,
    /// A variable, a file or a thread of this process is not as it has to be.
    #[error("{what}: {why}")]
    Process {
        /// Which.
        what: String,
        /// What is wrong with it.
        why: String,
    },
}

impl YarnError {
    pub(super) fn process(what: impl ToString, why: impl ToString) -> Self {
        Self::Process { what: what.to_string(), why: why.to_string() }
    }
}

impl From<Infallible> for YarnError {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}

impl<E: Into<YarnError>> From<CallError<E>> for YarnError {
    fn from(error: CallError<E>) -> Self {
        match error {
            CallError::Refused(refusal) => refusal.into(),
            CallError::Undelivered(how) => Self::Undelivered(how),
        }
    }
}
