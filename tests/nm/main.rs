//! The NodeManager, driven by hand: each test plays its RM, its AMs and its host.

mod arbitrary;
mod heartbeats;
mod launching;
mod leaving;
mod localizing;
mod retries;
mod rig;
mod stopping;
mod tokens;
