//! Runs a workload on a virtual cluster, and reports who waited and why.
//!
//! ```
//! use worsted::apps::jobs::{Job, Task};
//! use worsted::formats::trace::{Trace, numbered_nodes};
//! use worsted::records::{Resource, secs};
//! use worsted::replay::{Cause, Replay};
//!
//! let jobs = vec![
//!     Job::new("nightly", [Task::new(secs(600)).count(30)]).queue("etl"),
//!     Job::new("query", [Task::new(secs(10))]).queue("adhoc").start(secs(60)),
//! ];
//! let trace = Trace::new(jobs, numbered_nodes(2, 1, &Resource::new(8192, 8)));
//! let report = Replay::new(trace).run()?;
//!
//! let query = &report.jobs()[1];
//! assert!(query.waits.of(Cause::ClusterFull) > secs(500));
//! # Ok::<(), worsted::replay::ReplayError>(())
//! ```
//!
//! [`Report::write`] makes the files and the page, and a [`Comparison`] puts two reports side by side.

mod cause;
mod compare;
mod equal;
mod files;
mod meter;
mod observer;
mod page;
mod report;
mod run;
mod series;
mod setup;
mod summary;
mod words;

pub use cause::{Cause, Waits};
pub use compare::{Comparison, Shift, Trend};
pub use files::WriteError;
pub use report::{JobReport, Outcome, Report, Tally};
pub use setup::{Progress, Replay, ReplayError};
pub use summary::{Fidelity, Group, JobCounts, Spread, Summary};

/// Compiles and runs the guide's examples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/replay.md")]
struct Guide;
