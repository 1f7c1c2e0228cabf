//! The ResourceManager (RM): it admits applications, keeps track of nodes and hands out containers.
//!
//! [`ResourceManager::at`] gives the RM at a given time, which serves YARN's calls. All else goes through
//! [`Machine`](crate::protocol::Machine): after any call or input, drain the [outputs](RmOutput).
//!
//! ```
//! use worsted::protocol::{ClientProtocol, Machine};
//! use worsted::records::{ApplicationState, Submission, Timestamp};
//! use worsted::rm::{ResourceManager, RmConfig, RmInput, RmOutput, StoredState};
//! use worsted::{scheduler::Fifo, token::Secret};
//!
//! let now = Timestamp::from_millis(1_000);
//! let mut rm = ResourceManager::new(RmConfig::default(), Fifo::new(), Secret::from_seed(1), now)?;
//! let id = rm.at(now).new_application("alice")?.id;
//! rm.at(now).submit_application("alice", id, Submission::new("etl"))?;
//! assert_eq!(rm.at(now).application_report("alice", id)?.state, ApplicationState::NewSaving);
//!
//! let mut store = StoredState::default();
//! while let Some(output) = rm.poll_output() {
//!     match output {
//!         RmOutput::Persist { seq, record } => {
//!             store.apply(record);
//!             rm.handle_input(now, RmInput::Persisted(seq));
//!         }
//!         other => unreachable!("with no nodes there is nothing to launch or stop: {other:?}"),
//!     }
//! }
//!
//! let mut rm = ResourceManager::recover(RmConfig::default(), Fifo::new(), Secret::from_seed(2), now, &store)?;
//! assert_eq!(rm.at(now).application_report("alice", id)?.state, ApplicationState::Accepted);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod admin;
mod allocations;
mod application;
mod applications;
mod asks;
mod attempt;
mod audit;
mod client;
mod completions;
mod config;
mod containers;
mod events;
mod extras;
mod footprint;
mod foresight;
mod guests;
mod handover;
mod io;
mod keys;
mod last_reply;
mod lease;
mod listing;
mod loads;
mod manager;
mod master;
mod node;
mod node_log;
mod opportunistic;
mod placement;
mod plans;
mod preempt;
mod processor;
mod quiet;
mod recovery;
mod reservations;
mod store;
mod stored;
mod stored_forms;
mod timeouts;
mod tracker;
mod unforgotten;
mod updates;
mod watch;

pub use admin::{AdminError, RefreshError};
pub use config::{ConfigError, RmConfig, Storage};
pub use io::{Grace, LaunchMaster, RmInput, RmOutput, StopMaster, Timer, TimerKind, WriteFailure, WriteId};
#[cfg(feature = "sim")]
pub(crate) use lease::{MasterLease, NodeBeat, NodeLease};
pub use manager::{ResourceManager, RmAt};
pub use placement::PlacementHandler;
pub use store::{Record, RecoverError, StoredState};

slotmap::new_key_type! {
    /// Names an application for as long as the RM remembers it, which is longer than the scheduler does.
    struct AppRef;
    /// Names one record of a node, from a registration to a final state.
    struct NodeRef;
}
