//! The cluster that hosts the machines, mostly on virtual time.

mod builder;
mod faults;
mod masters;
#[path = "../../examples/worker_pool/pool.rs"]
mod pool;
mod processes;
#[cfg(feature = "local")]
mod recovery;
mod runs;
mod session;
mod soak;
mod support;
mod worker_pool;
