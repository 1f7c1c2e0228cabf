//! The bookkeeping client, reply by reply and against the real ResourceManager, and the harness.

mod asks;
mod changes;
mod cluster;
mod finishing;
mod harness;
mod inheriting;
mod placing;
mod probe;
mod questions;
mod resending;
mod starts;
mod state;
mod timers;
mod wire;
