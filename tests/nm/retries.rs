//! Running a failed process again inside its container.

use worsted::records::{LaunchState::*, *};

use crate::rig::*;

/// Ends runs with `exits`, one each, after they have run for the given seconds. Says how many there were, and how the
/// container ended if it did.
fn play(policy: RetryPolicy, exits: &[(u64, i32)]) -> (usize, Option<i32>) {
    let mut rig = Rig::new();
    let mut spawn = rig.run(id(1), work().retry(policy));
    for (runs, &(seconds, status)) in (1..).zip(exits) {
        assert_eq!(spawn.run as usize, runs);
        rig.pass(secs(seconds));
        rig.exit(id(1), spawn.run, status);
        if let Some(status) = rig.ended(id(1)) {
            return (runs, Some(status));
        }
        rig.pass(secs(1));
        spawn = rig.spawned();
    }
    (exits.len(), None)
}

#[test]
fn only_the_listed_statuses_are_retried_up_to_the_limit() {
    let policy = || RetryPolicy::new(RetryOn::Statuses(vec![1.into(), 2.into()]), 2);
    assert_eq!(play(policy(), &[(0, 1), (0, 2), (0, 0)]), (3, Some(0)));
    assert_eq!(play(policy(), &[(0, 1); 9]), (3, Some(1)));
    assert_eq!(play(policy(), &[(0, 3); 9]), (1, Some(3)));
}

#[test]
fn success_and_signals_are_never_retried() {
    for status in [0, 137, 143] {
        for on in [RetryOn::AnyFailure, RetryOn::Statuses(vec![status.into()])] {
            assert_eq!(play(RetryPolicy::new(on, 5), &[(0, status); 2]), (1, Some(status)));
        }
    }
}

#[test]
fn the_limit_can_be_none_or_endless() {
    assert_eq!(play(RetryPolicy::default(), &[(0, 1); 2]), (1, Some(1)));
    assert_eq!(play(RetryPolicy::new(RetryOn::AnyFailure, 0), &[(0, 1); 2]), (1, Some(1)));
    assert_eq!(play(RetryPolicy { on: RetryOn::AnyFailure, ..Default::default() }, &[(0, 1); 100]), (100, None));
}

#[test]
fn only_retries_within_the_validity_interval_count() {
    let within =
        |seconds| RetryPolicy { validity_interval: Some(secs(seconds)), ..RetryPolicy::new(RetryOn::AnyFailure, 1) };
    // With the wait before each retry, these fail 11, 11 and 10 seconds apart.
    assert_eq!(play(within(10), &[(0, 1), (10, 1), (10, 1), (9, 1), (0, 0)]), (4, Some(1)));
    assert_eq!(play(within(0), &[(10, 1); 9]), (2, Some(1)), "an interval of zero is off");
}

#[test]
fn a_retry_waits_for_the_longer_of_its_interval_and_the_nodes_minimum() {
    for (asked, waited) in [(0, 1000), (2500, 2500)] {
        let mut rig = Rig::new();
        let policy = RetryPolicy { interval: millis(asked), ..RetryPolicy::new(RetryOn::AnyFailure, 1) };
        let first = rig.run(id(1), work().retry(policy));
        rig.exit(id(1), 1, 1);
        rig.pass(millis(waited - 1));
        assert_eq!(rig.orders(), []);
        assert_eq!(rig.beat(NORMAL).containers, [ContainerStatus::running(id(1))]);

        rig.pass(millis(1));
        assert_eq!(rig.spawned().environment, first.environment);
        rig.exit(id(1), 1, 1);
        assert_eq!(rig.visited(id(1)), [Scheduled, Running, Relaunching, Running], "the first run's exit is stale");
    }
}

#[test]
fn a_stop_between_runs_ends_the_container_at_once() {
    let mut rig = Rig::new();
    rig.run(id(1), work().retry(RetryPolicy::new(RetryOn::AnyFailure, 5)));
    rig.exit(id(1), 1, 1);
    assert_eq!(rig.stop(id(1)).succeeded, [id(1)]);
    assert_eq!(rig.ended(id(1)), Some(-105));
    rig.pass(secs(5));
    assert_eq!(rig.orders(), [cleanup(id(1))]);
}
