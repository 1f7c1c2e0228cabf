//! Updates of containers, where we depart from Hadoop or its answer is not recorded.

use worsted::{protocol::*, records::*, scheduler::Blocked};

use crate::rig::*;

fn rig() -> (Rig, Master, Container) {
    let mut rig = Rig::with_policy(config(), capacity, &["n1"]);
    let mut master = rig.start(job());
    let task = rig.task(&mut master, "n1");
    (rig, master, task)
}

fn update(rig: &mut Rig, master: &mut Master, container: &Container, update: Update) -> Answers {
    rig.call(master, |call| call.update(UpdateRequest::new(container, update))).unwrap().answers().clone()
}

fn gigabytes(count: i64) -> Resource {
    Resource::new(count * 1024, 1)
}

fn used(rig: &Rig) -> i64 {
    rig.rm.books().usage().used.memory() / 1024
}

#[test]
fn what_would_spoil_the_books_is_refused() {
    let (mut rig, mut master, task) = rig();
    let mut other = rig.unmanaged(job());
    rig.register(&mut other).unwrap();
    let error = |answers: Answers| answers.update_errors[0].1.clone();
    assert_eq!(error(update(&mut rig, &mut other, &task, Update::Shrink(GB))), UpdateError::UnknownContainer);
    assert_eq!(error(update(&mut rig, &mut master, &task, Update::Shrink(gigabytes(2)))), UpdateError::OutOfRange);
    assert_eq!(error(update(&mut rig, &mut master, &task, Update::Demote)), UpdateError::Opportunistic);
    assert_eq!(used(&rig), 2);
}

#[test]
fn a_growth_that_has_no_room_on_its_node_says_so_and_a_shrink_withdraws_it() {
    let (mut rig, mut master, task) = rig();
    update(&mut rig, &mut master, &task, Update::Grow(gigabytes(8)));
    rig.add_node("n2");
    let pending = rig.rm.why_pending(master.app()).unwrap().remove(0);
    assert_eq!((pending.key.update, pending.size.memory_mb), (Some(task.id), 7 * 1024));
    assert!(matches!(pending.reason, Blocked::NoRoom { .. }), "{}", pending.reason);
    assert_eq!(update(&mut rig, &mut master, &task, Update::Shrink(GB)).updated.len(), 1);
    assert_eq!(rig.reasons(&master), []);
}

#[test]
fn room_whose_container_has_ended_is_given_back_unseen() {
    let (mut rig, mut master, task) = rig();
    update(&mut rig, &mut master, &task, Update::Grow(gigabytes(3)));
    rig.beat("n1");
    rig.exit(&task, 0);
    assert_eq!(used(&rig), 3);
    let reply = rig.poll(&mut master);
    assert_eq!((ends(&reply).len(), reply.allocated.len(), reply.answers().updated.len(), used(&rig)), (1, 0, 0, 1));
}

#[test]
fn a_reply_with_an_update_is_repeated_whole_and_updates_once() {
    let (mut rig, mut master, task) = rig();
    update(&mut rig, &mut master, &task, Update::Grow(gigabytes(3)));
    rig.beat("n1");
    let reply = rig.poll(&mut master);
    assert_eq!(reply.answers().updated[0].container.version, 1);
    assert_eq!(rig.allocate(&master.token, AllocateRequest::new(master.response_id - 1)).unwrap(), reply);
    assert_eq!((rig.poll(&mut master).answers().updated.len(), used(&rig)), (0, 4));
}
