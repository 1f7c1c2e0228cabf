//! The distributed shell: its job, its ApplicationMaster in the harness, and whole runs on the virtual cluster.

mod job;
mod master;
mod placing;
mod runs;
