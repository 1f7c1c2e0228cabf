//! Fuzzing a NodeManager with sequences of calls.

mod callers;
mod changes;
mod link;
mod steps;
mod world;

use std::fmt;

pub(super) use steps::LANGUAGE;

use self::world::World;
use super::{
    FuzzError, Fuzzer, Script, Subject,
    fuzzer::Play,
    grammar::Language,
    trial::{Trial, guard},
};
use crate::{
    host::NmSetup,
    nm::{NmInput, NmOutput},
    protocol::{NmCall, Service},
};

type AnyNm = Box<dyn Service<Call = NmCall, Input = NmInput, Output = NmOutput>>;

/// A NodeManager as the [`Subject`] of a [`Fuzzer`]. [`nm`](nm()) makes one.
pub struct Nm(Box<dyn Fn(NmSetup) -> AnyNm>);

/// Fuzzes a NodeManager with starts, stops and changes, good tokens and bad, exits, and the ResourceManager's orders.
///
/// `start` is what [`own_nm`](crate::host::Builder::own_nm) takes, so the same function serves under fault plans.
///
/// ```
/// worsted::fuzz::nm(|setup| setup.ours()).cases(10).check();
/// ```
pub fn nm<N>(start: impl Fn(NmSetup) -> N + 'static) -> Fuzzer<Nm>
where
    N: Service<Call = NmCall, Input = NmInput, Output = NmOutput> + 'static,
{
    Fuzzer::new(Nm(Box::new(move |setup| Box::new(start(setup)))))
}

impl Subject for Nm {}

impl Play for Nm {
    const LANGUAGE: &'static Language = &LANGUAGE;

    fn play(&self, script: &Script, trial: &mut Trial) -> Result<(), FuzzError> {
        if let Err(panic) = guard(|| World::new(self, script, trial).play(script)) {
            trial.violate("panic", panic);
        }
        Ok(())
    }
}

impl fmt::Debug for Nm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Nm").finish_non_exhaustive()
    }
}
