//! Records as users build, print, parse and serialise them, and the tokens among them.

mod data;
mod resources;
mod tokens;
