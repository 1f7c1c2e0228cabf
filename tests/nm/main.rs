//! The NodeManager, driven by hand: each test plays its RM, its AMs and its host.

mod arbitrary;
mod changing;
mod heartbeats;
mod launching;
mod leaving;
mod localizing;
mod queueing;
mod retries;
mod rig;
mod stopping;
mod tokens;
