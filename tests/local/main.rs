//! The local cluster, with real processes and real files.

mod archives;
mod folders;
mod liveness;
mod localizing;
mod processes;
mod recovery;
mod remote;
mod state_file;
mod support;
