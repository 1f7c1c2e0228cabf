//! Changing the queues while applications run.

use worsted::{records::Resource, scheduler::capacity::*};

use crate::rig::{Rig, ask, halves};

fn only_a() -> CapacityConfig {
    CapacityConfig::new([CapacityQueue::percent("a", 100.0)])
}

#[test]
fn new_limits_apply_to_running_applications() {
    let [a, b] = halves();
    let mut rig = Rig::new(CapacityConfig::new([a.ceiling(Ceiling::Percent(50.0)), b]), 1);
    let app = rig.submit("alice", "a", &[ask(1, 8)]);
    rig.round();
    rig.refresh(CapacityConfig::new(halves().map(|queue| queue.order(Order::Fair)))).unwrap();
    rig.round();
    assert_eq!(rig.gibibytes(app), 8);
}

#[test]
fn a_queue_goes_only_when_it_is_stopped_and_empty() {
    let mut rig = Rig::new(CapacityConfig::new(halves()), 1);
    let app = rig.submit("alice", "b", &[ask(1, 1)]);
    assert_eq!(rig.refresh(only_a()).unwrap_err().problem, Problem::NotStopped);
    let [a, b] = halves();
    rig.refresh(CapacityConfig::new([a, b.stopped(true)])).unwrap();
    // It stays stopped until it is set to run.
    rig.refresh(CapacityConfig::new(halves())).unwrap();
    assert!(rig.try_submit("bob", "b").unwrap_err().0.contains("stopped"));
    rig.round();
    assert_eq!(rig.gibibytes(app), 1);
    assert_eq!(rig.refresh(only_a()).unwrap_err().problem, Problem::InUse);
    rig.scheduler.remove_application(app);
    rig.refresh(only_a()).unwrap();
    assert_eq!(rig.books().find_queue("b"), None);
}

#[test]
fn a_retired_queue_goes_at_once_and_a_stopped_leaf_can_become_a_parent() {
    let mut rig = Rig::new(CapacityConfig::new(halves()), 1);
    let parent = CapacityQueue::percent("a", 100.0).children([CapacityQueue::percent("c", 100.0)]);
    assert!(rig.refresh(CapacityConfig::new([parent.clone()]).retire("root.b")).is_err());
    rig.refresh(CapacityConfig::new([parent.stopped(true)]).retire("root.b")).unwrap();
    assert_eq!(["b", "a.c"].map(|path| rig.books().find_queue(path).is_some()), [false, true]);
}

#[test]
fn a_refused_refresh_changes_nothing() {
    let mut rig = Rig::new(CapacityConfig::new(halves()), 1);
    let app = rig.submit("alice", "a", &[ask(1, 3)]);
    rig.round();
    let state = |rig: &mut Rig| rig.scheduler.update_policy(|policy: &mut Capacity, txn| format!("{policy:?}{txn:?}"));
    let (before, [a, b]) = (state(&mut rig), halves());
    for config in [
        CapacityConfig::new([a.clone(), b.clone(), CapacityQueue::percent("c", 10.0)]),
        CapacityConfig::new([a.clone(), b.clone().max_allocation(Resource::MEMORY, 1024), CapacityQueue::new("c")]),
        CapacityConfig::new([a, b]).calculator(Calculator::Dominant),
        only_a(),
    ] {
        assert!(rig.refresh(config).is_err());
        assert_eq!(state(&mut rig), before);
    }
    assert_eq!(rig.gibibytes(app), 3);
}

#[test]
fn created_queues_stay_and_take_on_their_new_template() {
    let config = |most| {
        let leaf = CapacityQueue::new("").ceiling(Ceiling::Percent(most));
        CapacityConfig::with_root(CapacityQueue::new("root").auto_create(AutoCreate::weighted().leaf(leaf)))
    };
    let mut rig = Rig::new(config(25.0), 1);
    let app = rig.submit("alice", "root.new", &[ask(1, 8)]);
    rig.round();
    assert_eq!(rig.gibibytes(app), 2);
    rig.refresh(config(50.0)).unwrap();
    rig.round();
    assert_eq!(rig.gibibytes(app), 4);
    assert_eq!(rig.refresh(only_a()).unwrap_err().problem, Problem::MixedForms);
}
