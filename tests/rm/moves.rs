//! Every move that our machines can make is one that Hadoop's can.

use std::collections::BTreeSet;

use worsted::records::{AllocationState, ApplicationPhase, AttemptState, LaunchState, Lifecycle, NodeState};

/// Machine, from-state, event and the possible to-states.
const HADOOP: &str = include_str!("../cases/transitions.tsv");

fn check<S: Lifecycle>(machine: &str) {
    let mut legal = BTreeSet::new();
    for row in HADOOP.lines().skip(1) {
        let [owner, from, on, targets] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("bad row {row:?}") };
        if owner == machine {
            legal.extend(targets.split(',').map(|to| format!("{from} -> {to} on {on}")));
        }
    }
    let foreign: Vec<_> = S::MOVES.iter().map(ToString::to_string).filter(|step| !legal.contains(step)).collect();
    assert!(foreign.is_empty(), "{machine} cannot make {foreign:#?}");

    let reached = |state| S::MOVES.iter().any(|step| step.to == state && step.from != state);
    let roots: BTreeSet<_> = S::MOVES.iter().filter(|step| !reached(step.from)).map(|s| s.from.to_string()).collect();
    assert_eq!(Vec::from_iter(roots), ["NEW"], "every other state of {machine} can be entered");
}

#[test]
fn every_move_is_one_of_hadoops() {
    check::<ApplicationPhase>("RMAppImpl");
    check::<AttemptState>("RMAppAttemptImpl");
    check::<AllocationState>("RMContainerImpl");
    check::<NodeState>("RMNodeImpl");
    check::<LaunchState>("ContainerImpl");
}
