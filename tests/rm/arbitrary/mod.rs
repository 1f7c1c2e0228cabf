//! Arbitrary calls, valid or not, in any order: nothing panics, and the books balance after every one.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer or a different run.

mod ops;
mod world;

use std::{cell::RefCell, collections::BTreeSet};

use proptest::{
    bool::weighted,
    collection::vec,
    prop_assert, prop_assert_eq,
    test_runner::{Config, RngSeed, TestError, TestRunner},
};
use worsted::{protocol::ClientProtocol, records::*};

use self::{ops::Op, world::World};
use crate::rig::USER;

/// How far the runs have got.
#[derive(Default)]
struct Coverage {
    moves: BTreeSet<String>,
    inherited: usize,
}

fn label<S: Lifecycle>(step: &Move<S>) -> String {
    format!("{}: {step}", std::any::type_name::<S>())
}

impl Coverage {
    fn note(&mut self, world: &World) {
        self.inherited += world.inherited;
        self.moves.extend(world.rig.moves.iter().map(|moved| match moved {
            Transition::Application(_, step) => label(step),
            Transition::Attempt(_, step) => label(step),
            Transition::Allocation(_, step) => label(step),
            Transition::Node(_, step) => label(step),
            Transition::Launch(_, step) => label(step),
        }));
    }

    /// The runs must have entered every state of the machine, and made nine in ten of its moves.
    fn assert_deep<S: Lifecycle>(&self) {
        let (made, missed): (Vec<&Move<S>>, Vec<_>) =
            S::MOVES.iter().partition(|step| self.moves.contains(&label(step)));
        let entered = |state| made.iter().any(|step| step.to == state);
        assert!(
            missed.iter().all(|step| entered(step.to)) && missed.len() * 10 <= S::MOVES.len(),
            "no run made {missed:?}"
        );
    }
}

#[test]
fn arbitrary_calls_keep_the_books_balanced() {
    let mut config = Config { failure_persistence: None, max_shrink_iters: 20_000, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let seed = config.rng_seed;
    let coverage = RefCell::new(Coverage::default());
    let result = TestRunner::new(config).run(
        &(ops::settings(), weighted(0.7), vec(ops::op(), 0..400)),
        |(config, is_fifo, ops)| {
            let writes_fail = ops.iter().any(|op| matches!(op, Op::FailWrite { .. }));
            let mut world = World::new(config, is_fifo);
            ops.into_iter().for_each(|op| world.play(op));
            coverage.borrow_mut().note(&world);

            // Whatever waits for a failed write waits for ever.
            if !writes_fail {
                world.wind_up();
                prop_assert!(world.all_ended());
                let queue = world.rig.queue_info(USER, "root").unwrap().unwrap();
                prop_assert_eq!((queue.used, queue.pending), (Resource::ZERO, Resource::ZERO));
            }
            Ok(())
        },
    );
    match result {
        Ok(()) => {}
        Err(TestError::Fail(why, (config, is_fifo, ops))) => {
            let ops: Vec<_> = ops.iter().map(|op| format!("{op:?}")).collect();
            panic!("with seed {seed}: {why}\n{config:?}, FIFO: {is_fifo}\n{}", ops.join("\n"));
        }
        Err(TestError::Abort(why)) => panic!("with seed {seed}: {why}"),
    }

    let coverage = coverage.into_inner();
    coverage.assert_deep::<ApplicationPhase>();
    coverage.assert_deep::<AttemptState>();
    coverage.assert_deep::<AllocationState>();
    coverage.assert_deep::<NodeState>();
    assert!(coverage.inherited > 0, "no run got as far as inheriting a container");
}
