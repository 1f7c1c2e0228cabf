//! The cluster that hosts the machines, mostly on virtual time.

mod builder;
mod crowds;
mod events;
mod fail_over;
mod faults;
mod masters;
mod network;
mod own;
#[path = "../../examples/worker_pool/pool.rs"]
mod pool;
mod processes;
#[cfg(feature = "local")]
mod recovery;
mod runs;
mod session;
mod skipping;
mod soak;
mod support;
mod worker_pool;
