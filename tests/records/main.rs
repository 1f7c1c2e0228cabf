//! Records as users build, print, parse and serialise them, and the tokens among them.

mod constraints;
mod data;
mod resources;
mod tokens;
