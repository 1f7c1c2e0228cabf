//! The `worsted` command, run as a user runs it.

mod flags;
mod jobs;
#[path = "../local/liveness.rs"]
mod liveness;
mod queues;
mod script;
mod stopping;
mod support;
