//! `worsted script`.

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use worsted::formats::script::{Player, ScriptError};

use crate::Failure;

pub(crate) const EXAMPLE: &str = r#"Each line is one step. For example:
  {"op": "cluster", "scheduler": "fifo"}
  {"op": "add_node", "node": "n1", "resource": [8192, 8]}
  {"op": "submit", "app": "a"}
  {"op": "register", "app": "a"}
  {"op": "allocate", "app": "a", "asks": [{"resource": [2048, 1], "count": 2}]}
  {"op": "heartbeat", "node": "n1"}
  {"op": "allocate", "app": "a"}

tests/oracle/README.md in the repository lists every step and what it observes.
A call that the ResourceManager refuses is observed as "error". A step that cannot be
played ends the script with exit status 1."#;

pub(crate) fn run() -> Result<ExitCode, Failure> {
    match Player::new().play(io::stdin().lock(), io::stdout().lock()) {
        Ok(()) => Ok(ExitCode::SUCCESS),
        // The reader has seen all that it wants.
        Err(ScriptError::Write(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
        Err(error) => Err(Failure::other(error)),
    }
}
