//! The ResourceManager's life cycles, driven by hand through its public traits.

mod allocate;
mod applications;
mod constraints;
mod ids;
mod keep_containers;
mod listing;
mod moves;
mod nodes;
mod opportunistic;
mod policy;
mod reservations;
mod restart;
mod retries;
mod rig;
mod safeguards;
mod settings;
mod timers;
mod tokens;
mod updates;
mod writes;
