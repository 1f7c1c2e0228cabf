//! Readers for text formats.

pub mod script;
