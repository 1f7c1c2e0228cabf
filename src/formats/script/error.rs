use std::io;

use super::MAX_LINE_BYTES;
use crate::{
    formats::{SettingError, Unsupported},
    rm::{AdminError, RecoverError},
};

/// Why a script stopped before its end. The lines before the one named have been answered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ScriptError {
    /// A step cannot be played.
    #[error("line {line}: {cause}")]
    Step {
        /// Its line, counted from 1.
        line: u64,
        /// What is wrong with it.
        cause: StepError,
    },
    /// The script cannot be read.
    #[error("cannot read line {line}: {cause}")]
    Read {
        /// The line that was being read, counted from 1.
        line: u64,
        /// The reader's error.
        cause: io::Error,
    },
    /// An observation cannot be written.
    #[error("cannot write an observation: {0}")]
    Write(io::Error),
}

/// Why a step cannot be played. It then has no effect.
///
/// A call that the ResourceManager refuses is not among these: that is observed, as `error`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StepError {
    /// The line is longer than [`MAX_LINE_BYTES`].
    #[error("the line is longer than {MAX_LINE_BYTES} bytes")]
    TooLong,
    /// The line is not UTF-8.
    #[error("the line is not UTF-8; save the script in that encoding")]
    Encoding,
    /// The line is not one JSON object.
    #[error("a step is one JSON object on one line: {cause} at column {column}")]
    Syntax {
        /// Where reading stopped, in bytes from 1.
        column: usize,
        /// What was found there.
        cause: String,
    },
    /// The operation or a field is unknown, a field is missing, or a value has the wrong type.
    #[error("{0}")]
    Malformed(String),
    /// No `cluster` step has come yet.
    #[error(r#"there is no cluster yet: start with {{"op": "cluster", "scheduler": "fifo"}}"#)]
    NoCluster,
    /// There is no scheduler of this name.
    #[error("the scheduler {0:?} is not supported: use \"capacity\", \"fair\" or \"fifo\"")]
    UnknownScheduler(String),
    /// A setting in `conf` or `fair_xml` would have no effect.
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    /// A setting of a `cluster` step is invalid.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// A node cannot be given this label or size.
    #[error(transparent)]
    Admin(#[from] AdminError),
    /// The ResourceManager cannot start with these settings.
    #[error("the ResourceManager cannot start: {0}")]
    Start(#[from] RecoverError),
    /// A resource lists more amounts than the cluster has types.
    #[error("a resource has {given} amounts, but the cluster has {types} types; name more in yarn.resource-types")]
    TooManyAmounts {
        /// How many amounts it lists.
        given: usize,
        /// How many types there are, memory and vcores included.
        types: usize,
    },
    /// No `add_node` step has named this node.
    #[error("the node {0:?} has not been added")]
    UnknownNode(String),
    /// No `submit` step has named this application.
    #[error("the application {0:?} has not been submitted")]
    UnknownApplication(String),
    /// The step speaks for this application's current attempt, and it has none.
    #[error("the application {0:?} has no attempt")]
    NoAttempt(String),
    /// No observation has named this container.
    #[error("the container {0:?} has not been granted")]
    UnknownContainer(String),
}
