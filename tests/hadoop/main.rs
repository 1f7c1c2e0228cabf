//! Hadoop RPC, in both directions. The tests that need Java are ignored by default; run them with
//! `cargo test --all-features --test hadoop -- --ignored`.
//!
//! A name that begins with `case_N` is of one of the acceptance cases in `docs/real-yarn.md`.

#![allow(clippy::disallowed_methods, reason = "these tests run on the real clock")]

/// Runs each scenario against our server, and against Hadoop's own cluster. One that is marked `alone` disturbs others.
macro_rules! on_both {
    ($($scenario:ident $($alone:ident)?),* $(,)?) => {
        mod ours {$(
            #[test]
            fn $scenario() {
                crate::masters::run_if_shipped();
                super::$scenario(&crate::target::Target::ours(concat!(module_path!(), "::", stringify!($scenario))));
            }
        )*}

        mod real {$(
            #[test]
            #[ignore = "needs Java"]
            fn $scenario() {
                crate::masters::run_if_shipped();
                let name = concat!(module_path!(), "::", stringify!($scenario));
                super::$scenario(&crate::target::Target::real(name, stringify!($($alone)?) == "alone"));
            }
        )*}
    };
}

mod calls;
mod command;
mod configuration;
mod connections;
mod faults;
mod hand;
mod java;
mod java_clients;
mod listings;
mod masters;
#[path = "../../examples/worker_pool/pool.rs"]
mod pool;
mod target;
