//! Plays a script of YARN calls to a ResourceManager, and says what it answered to each.
//!
//! A script is JSON Lines, one step a line. The same script can be played to Hadoop's own ResourceManager, which is
//! how the two are compared. `tests/oracle/README.md` in the repository lists the steps and what each observes.
//!
//! ```
//! use worsted::formats::script::Player;
//!
//! let mut player = Player::new();
//! player.step(r#"{"op": "cluster", "scheduler": "fifo"}"#)?;
//! player.step(r#"{"op": "add_node", "node": "n1", "resource": [8192, 8]}"#)?;
//! player.step(r#"{"op": "submit", "app": "a", "master": [1500, 1]}"#)?;
//! assert_eq!(
//!     player.step(r#"{"op": "heartbeat", "node": "n1"}"#)?.to_string(),
//!     r#"{"launch_master":[{"id":-1,"name":"a/1","node":"n1","priority":0,"resource":[2048,1]}]}"#,
//! );
//! # Ok::<(), worsted::formats::script::StepError>(())
//! ```

mod conf;
mod error;
mod listings;
mod names;
mod negotiation;
mod observation;
mod reservations;
mod stage;
mod step;

use std::io::{BufRead, Read, Write};

pub use error::{ScriptError, StepError};
pub use observation::Observation;

use self::{stage::Stage, step::Step};
use crate::rm::{ResourceManager, Storage};

/// The longest line that [`Player::play`] reads, with its line ending: 16 MiB.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// Stands in for everything around a ResourceManager, and calls it through its public traits as the steps say.
#[derive(Debug, Default)]
pub struct Player {
    late_writes: bool,
    stage: Option<Stage>,
}

impl Player {
    /// A player that waits for a `cluster` step. A write counts as stored the moment it is made.
    pub fn new() -> Self {
        Self::default()
    }

    /// Like [`new`](Self::new), but a write is acknowledged only once the ResourceManager has nothing else to do, as
    /// a real store would. Every write is still acknowledged within its step.
    pub fn with_late_writes() -> Self {
        Self { late_writes: true, stage: None }
    }

    /// The ResourceManager of the latest `cluster` step.
    pub fn rm(&self) -> Option<&ResourceManager> {
        self.stage.as_ref().map(|stage| &stage.rm)
    }

    /// Plays one step.
    pub fn step(&mut self, step: &str) -> Result<Observation, StepError> {
        match (Step::parse(step)?, &mut self.stage) {
            (step, Some(stage)) => stage.play(step),
            (Step::Cluster(cluster), None) => {
                let storage = if self.late_writes { Storage::Acknowledged } else { Storage::Immediate };
                self.stage = Some(Stage::new(cluster, storage)?);
                Ok(Observation::default())
            }
            (_, None) => Err(StepError::NoCluster),
        }
    }

    /// Plays every line of `script`, and writes one observation a line to `output`. Blank lines are passed over.
    ///
    /// Each observation is flushed before the next line is read, so a caller may choose its steps by the answers.
    pub fn play(&mut self, mut script: impl BufRead, mut output: impl Write) -> Result<(), ScriptError> {
        let mut bytes = Vec::new();
        for line in 1.. {
            bytes.clear();
            let read = script.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes);
            if read.map_err(|cause| ScriptError::Read { line, cause })? == 0 {
                break;
            }
            if let Some(seen) = self.line(&bytes).map_err(|cause| ScriptError::Step { line, cause })? {
                writeln!(output, "{seen}").and_then(|()| output.flush()).map_err(ScriptError::Write)?;
            }
        }
        Ok(())
    }

    fn line(&mut self, bytes: &[u8]) -> Result<Option<Observation>, StepError> {
        if bytes.len() > MAX_LINE_BYTES {
            return Err(StepError::TooLong);
        }
        let text = str::from_utf8(bytes).map_err(|_| StepError::Encoding)?;
        // Joined files have a byte order mark in the middle, too.
        let text = text.trim_start_matches('\u{feff}').trim_end();
        (!text.is_empty()).then(|| self.step(text)).transpose()
    }
}
