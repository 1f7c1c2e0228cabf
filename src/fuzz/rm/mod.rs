//! Fuzzing a ResourceManager, or the policy inside ours, with sequences of calls.

mod clients;
mod ending;
mod masters;
mod negotiation;
mod nodes;
mod steps;
mod world;

use std::{any::Any, fmt};

pub(super) use steps::LANGUAGE;

use self::world::World;
use super::{
    FuzzError, Fuzzer, Script, Subject,
    fuzzer::Play,
    grammar::Language,
    trial::{Trial, guard},
};
use crate::{
    host::RmSetup,
    protocol::{RmCall, Service},
    records::{ResourceTypes, Text, Unit},
    rm::{PlacementHandler, RecoverError, ResourceManager, RmConfig, RmInput, RmOutput},
    scheduler::{Fifo, Policy},
};

const GPU: &str = "gpu";

/// A ResourceManager. If it is this crate's, its books are audited too.
trait AnyRm: Service<Call = RmCall, Input = RmInput, Output = RmOutput> + Any {}

impl<R: Service<Call = RmCall, Input = RmInput, Output = RmOutput> + Any> AnyRm for R {}

type Start = Box<dyn Fn(RmSetup<'_>) -> Result<Box<dyn AnyRm>, RecoverError>>;

/// A ResourceManager as the [`Subject`] of a [`Fuzzer`]. [`rm`](rm()) and [`policy`] make one.
pub struct Rm {
    start: Start,
    policy: Box<dyn Fn() -> Box<dyn Policy>>,
    config: RmConfig,
    queues: Vec<Text>,
}

/// Fuzzes a scheduling policy, inside this crate's ResourceManager. `make` is called for each start of that.
///
/// ```
/// use worsted::{fuzz, scheduler::Fair};
///
/// fuzz::policy(Fair::drf).queues(["etl", "adhoc"]).cases(10).check();
/// ```
pub fn policy<P: Policy>(make: impl Fn() -> P + 'static) -> Fuzzer<Rm> {
    let mut fuzzer = rm(|setup| setup.ours());
    fuzzer.subject.policy = Box::new(move || Box::new(make()));
    fuzzer
}

/// Fuzzes a ResourceManager with the calls of clients, ApplicationMasters and nodes, sensible or not, and with
/// restarts.
///
/// `start` is called for each start, with all that the machine has stored so far. It is what
/// [`own_rm`](crate::host::Builder::own_rm) takes, so the same function serves under fault plans.
pub fn rm<R>(start: impl Fn(RmSetup<'_>) -> Result<R, RecoverError> + 'static) -> Fuzzer<Rm>
where
    R: Service<Call = RmCall, Input = RmInput, Output = RmOutput> + 'static,
{
    let types = ResourceTypes::default().with(GPU, Unit::One).expect("the name is valid");
    Fuzzer::new(Rm {
        start: Box::new(move |setup| Ok(Box::new(start(setup)?))),
        policy: Box::new(|| Box::new(Fifo::new())),
        config: RmConfig::default()
            .resource_types(types)
            .max_attempts(3)
            .opportunistic(true)
            .placement_handler(PlacementHandler::Scheduler),
        queues: vec![Text::from_static("default")],
    })
}

impl Fuzzer<Rm> {
    /// The ResourceManager's settings. Default: Hadoop's, with a resource `gpu`, three attempts, opportunistic
    /// containers, and the scheduler as the handler of constraints.
    pub fn rm_config(mut self, config: RmConfig) -> Self {
        self.subject.config = config;
        self
    }

    /// The queues that applications are submitted and moved to. Default: `default`.
    pub fn queues(mut self, queues: impl IntoIterator<Item: Into<Text>>) -> Self {
        self.subject.queues = queues.into_iter().map(Into::into).collect();
        self
    }
}

impl Subject for Rm {}

impl Play for Rm {
    const LANGUAGE: &'static Language = &LANGUAGE;

    fn play(&self, script: &Script, trial: &mut Trial) -> Result<(), FuzzError> {
        if self.queues.is_empty() {
            return Err(FuzzError::Setup("`queues` was given none".to_owned()));
        }
        guard(|| World::new(self, trial).map(|world| world.play(script))).unwrap_or_else(|panic| {
            trial.violate("panic", panic);
            Ok(())
        })
    }
}

impl fmt::Debug for Rm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rm").field("config", &self.config).field("queues", &self.queues).finish_non_exhaustive()
    }
}

fn ours(rm: &dyn AnyRm) -> Option<&ResourceManager> {
    (rm as &dyn Any).downcast_ref()
}
