//! Containers that earlier attempts left running.

use worsted::{
    am::Why,
    protocol::{AllocateError, AllocateRequest},
    records::{Container, ContainerStatus, ResourceRequest},
};

use crate::{probe::*, wire::*};

#[test]
fn adopting_a_pending_task_withdraws_its_ask() {
    let mut wire = Wire::unregistered(Probe { adopts: [(2, 0)].into(), ..Probe::wanting(2) }, SECOND);
    wire.register(registration([container(c(2))]));
    let first = wire.allocate(aborted(c(3), ContainerStatus::APPLICATION_COMPLETED));
    assert_eq!(first, AllocateRequest::new(0).ask(ResourceRequest::new(GB, 1)));
    wire.allocate(aborted(c(2), ContainerStatus::NODE_LOST));
    let seen = [Seen::Start, Seen::Inherited(c(2)), Seen::OtherEnded(c(3)), Seen::Ended(0, Why::NodeLost)];
    assert_eq!(wire.seen(), seen);
}

#[test]
fn unwanted_ones_a_second_for_one_task_and_the_old_masters_are_released() {
    let mut wire = Wire::unregistered(Probe { adopts: [(1, 6), (2, 7), (3, 7)].into(), ..Probe::default() }, SECOND);
    let mut inherited = [c(1), c(2), c(3), c(4), SECOND.container(1)].map(container);
    (inherited[0].request_id, inherited[4].request_id) = (Container::MASTER_REQUEST_ID, Container::MASTER_REQUEST_ID);
    wire.register(registration(inherited));
    assert_eq!(wire.allocate(nothing()).release, [c(1), c(3), c(4)]);
    assert_eq!(wire.seen()[1..], [c(2), c(3), c(4)].map(Seen::Inherited));
}

#[test]
fn one_that_arrives_late_is_offered_once() {
    let mut wire = Wire::unregistered(Probe { adopts: [(2, 0)].into(), ..Probe::wanting(1) }, SECOND);
    wire.register(registration([]));
    let mut late = nothing();
    late.inherited.push(container(c(2)));
    assert_eq!(totals(&wire.allocate(late)), [(0, 1)]);
    assert_eq!(totals(&wire.allocate(aborted(c(2), ContainerStatus::NODE_LOST))), [(0, 0)]);
    wire.refuse(AllocateError::NotRegistered(SECOND));
    wire.register(registration([container(c(2))]));
    assert_eq!(wire.allocate(nothing()).release, [c(2)]);
    assert_eq!(wire.seen(), [Seen::Start, Seen::Inherited(c(2)), Seen::Ended(0, Why::NodeLost)]);
}
