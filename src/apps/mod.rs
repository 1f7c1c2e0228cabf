//! Ready-made applications.

pub mod shell;
