//! Fuzzing with no model to write: bring an ApplicationMaster (AM), a policy or a machine, and get a few readable steps
//! that break it.
//!
//! ```
//! use worsted::apps::shell::{ShellJob, ShellMaster};
//!
//! let job = ShellJob::command("sleep 30").containers(4).replacements(1000).build()?;
//! let report = worsted::fuzz::am(move |_attempt| ShellMaster::new(job.clone())).cases(20).check();
//! println!("{report}");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To test | Call | It plays |
//! |---|---|---|
//! | An AM | [`am`] | Fault plans, on a [virtual cluster](crate::sim) with its checker |
//! | A scheduling policy | [`policy`] | Calls of clients, AMs and nodes, to this crate's ResourceManager |
//! | A ResourceManager | [`rm`](rm()) | The same |
//! | A NodeManager | [`nm`](nm()) | Calls of AMs, exits of processes, and the ResourceManager's orders |
//!
//! Each gives a [`Fuzzer`]. A failure is shrunk, and saved as a [`Script`] that replays with no seed.
//!
//! For property tests of your own, [`Fuzzer::scripts`] is the strategy for plans or calls, and every
//! [record](crate::records), and every request and response of the [protocol](crate::protocol), implements proptest's
//! `Arbitrary`:
//!
//! ```no_run
//! use proptest::prelude::*;
//! use worsted::records::ContainerId;
//!
//! proptest!(|(id: ContainerId)| prop_assert_eq!(id.to_string().parse::<ContainerId>(), Ok(id)));
//! ```

mod arbitrary;
mod corpus;
mod error;
mod fuzzer;
mod generate;
mod grammar;
mod leak;
mod nm;
mod plan;
mod report;
mod rm;
mod script;
mod shrink;
mod trial;

pub use error::{Failure, FuzzError};
pub use fuzzer::{Fuzzer, Subject};
pub use nm::{Nm, nm};
#[cfg(feature = "hadoop")]
pub(crate) use plan::LivePlan;
pub use plan::{Am, am};
pub use report::{Report, StepCount};
pub use rm::{Rm, policy, rm};
pub use script::{Script, ScriptError, ScriptFault};

/// Compiles and runs the guide's examples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/fuzzing.md")]
struct Guide;
