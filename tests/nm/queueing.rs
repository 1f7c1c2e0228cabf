//! Opportunistic containers wait for room, and give way to guaranteed ones.

use worsted::{
    nm::{NmOutput, Signal},
    protocol::{NodeOrders, QueueLoad},
    records::{ExecutionType::*, *},
    token::ContainerClaims,
};

use crate::rig::*;

/// Starts container `number` with so many of the node's 8 GB.
fn start(rig: &mut Rig, number: u64, execution_type: ExecutionType, gb: i64) -> ContainerClaims {
    let claims = ContainerClaims { execution_type, resource: Resource::new(gb * 1024, 1), ..claims(id(number)) };
    rig.try_start(&claims, work()).unwrap();
    claims
}

fn spawned(rig: &mut Rig) -> Vec<u64> {
    let spawns = rig.orders().into_iter().filter_map(|order| match order {
        NmOutput::Spawn(spawn) => Some(spawn.container.number()),
        _ => None,
    });
    spawns.collect()
}

#[test]
fn a_node_without_a_queue_overbooks_for_guaranteed_containers_and_turns_others_away() {
    let mut rig = Rig::new();
    start(&mut rig, 1, Opportunistic, 1);
    start(&mut rig, 2, Guaranteed, 8);
    start(&mut rig, 3, Guaranteed, 8);
    assert_eq!((rig.ended(id(1)), spawned(&mut rig)), (Some(-108), vec![2, 3]));
    assert_eq!(rig.beat(NORMAL).extras, None);
}

#[test]
fn they_wait_in_order_up_to_the_length_of_the_queue() {
    let mut rig = Rig::with(config().queue_length(2));
    for (number, gb) in [(1, 6), (2, 4), (3, 1), (4, 1)] {
        start(&mut rig, number, Opportunistic, gb);
    }
    assert_eq!(spawned(&mut rig), [1], "the third would fit, but does not overtake");
    assert_eq!(rig.ended(id(4)), Some(-108));
    let load = QueueLoad { waiting: 2, capacity: 2, allocated: Resource::new(11 * 1024, 3) };
    assert_eq!(rig.beat(NORMAL).extras.unwrap().queue, load);
    assert!(!rig.nm.is_busy());
    rig.exit(id(1), 1, 0);
    assert_eq!(spawned(&mut rig), [2, 3]);
}

#[test]
fn a_guaranteed_container_evicts_the_newest_and_no_more_than_it_needs() {
    let mut rig = Rig::with(config().queue_length(5));
    for number in 1..=5 {
        start(&mut rig, number, Opportunistic, 2);
    }
    assert_eq!(spawned(&mut rig), [1, 2, 3, 4]);
    start(&mut rig, 6, Guaranteed, 3);
    assert_eq!(rig.orders(), [signal(id(4), Signal::Terminate), signal(id(3), Signal::Terminate)]);
    start(&mut rig, 7, Guaranteed, 1);
    assert_eq!(rig.orders(), [], "the room that is being made is enough for both");
    rig.exit(id(4), 1, 143);
    assert_eq!(spawned(&mut rig), [0; 0], "the one that waits does not get that room");
    rig.exit(id(3), 1, 143);
    assert_eq!(spawned(&mut rig), [6, 7]);
    assert_eq!([3, 4, 5].map(|number| rig.ended(id(number))), [Some(-108), Some(-108), None]);
}

#[test]
fn one_that_is_promoted_while_it_waits_makes_room_for_itself() {
    let mut rig = Rig::with(config().queue_length(5));
    start(&mut rig, 1, Opportunistic, 8);
    let waiting = start(&mut rig, 2, Opportunistic, 1);
    rig.orders();
    rig.update(&ContainerClaims { version: 1, execution_type: Guaranteed, ..waiting }).unwrap();
    assert_eq!(rig.orders(), [signal(id(1), Signal::Terminate)]);
    rig.exit(id(1), 1, 143);
    assert_eq!(spawned(&mut rig), [2]);
}

#[test]
fn one_that_is_demoted_can_be_evicted_and_one_that_shrinks_makes_room() {
    let mut rig = Rig::with(config().queue_length(5));
    let first = start(&mut rig, 1, Guaranteed, 8);
    start(&mut rig, 2, Opportunistic, 4);
    assert_eq!(spawned(&mut rig), [1]);
    let shrunk = ContainerClaims { version: 1, resource: Resource::new(4096, 1), ..first };
    rig.update(&shrunk).unwrap();
    assert_eq!(spawned(&mut rig), [2]);
    rig.update(&ContainerClaims { version: 2, execution_type: Opportunistic, ..shrunk }).unwrap();
    start(&mut rig, 3, Guaranteed, 8);
    assert_eq!(rig.orders(), [signal(id(2), Signal::Terminate), signal(id(1), Signal::Terminate)]);
}

#[test]
fn the_clusters_limit_sheds_the_last_in_line() {
    let mut rig = Rig::with(config().queue_length(5));
    for number in 1..=4 {
        start(&mut rig, number, Opportunistic, 8);
    }
    let mut orders = NodeOrders::default();
    orders.queue_limit = Some(1);
    rig.beat(|reply| reply.orders = Some(Box::new(orders)));
    assert_eq!([1, 2, 3, 4].map(|number| rig.ended(id(number))), [None, None, Some(-108), Some(-108)]);
}
