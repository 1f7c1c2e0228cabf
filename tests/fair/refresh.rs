//! Replacing all settings, moving applications, and deleting queues that are not needed.

use worsted::scheduler::{FairQueue, Refresh, fair::Order};

use crate::rig::{Rig, hadoop, slots};

#[test]
fn a_bad_configuration_changes_nothing() {
    let mut rig = Rig::new(hadoop(), &[4]);
    let bad = hadoop().queue("a", FairQueue::new()).default_order(Order::Fifo);
    assert!(rig.policy(|fair, txn| fair.refresh(bad, txn)).is_err());
    assert!(!rig.has_queue("a"));
    assert_eq!(rig.policy(|fair, _| fair.config().clone()), hadoop());
}

#[test]
fn a_dropped_queue_loses_its_settings_and_goes_once_it_is_empty() {
    let mut rig = Rig::new(hadoop().queue("p.old", FairQueue::new().max_running(1)), &[4]);
    let apps = [1, 1].map(|count| rig.job("p.old", count));
    rig.policy(|fair, txn| fair.refresh(hadoop(), txn)).unwrap();
    rig.run(20);
    assert_eq!(rig.containers(apps), [1, 1]);
    apps.into_iter().for_each(|app| _ = rig.scheduler.remove_application(app));
    rig.run(10);
    assert!(!rig.has_queue("p"));
}

#[test]
fn a_leaf_becomes_a_parent_once_it_is_empty() {
    let mut rig = Rig::new(hadoop().queue("q", FairQueue::new()), &[4]);
    let app = rig.job("q", 1);
    rig.policy(|fair, txn| fair.refresh(hadoop().queue("q.child", FairQueue::new()), txn)).unwrap();
    rig.run(20);
    assert!(!rig.has_queue("q.child"));
    rig.scheduler.remove_application(app);
    rig.run(10);
    assert!(rig.has_queue("q.child"));
}

#[test]
fn a_move_needs_an_existing_leaf_with_room() {
    let config = hadoop().queue("small", FairQueue::new().max(slots(1))).queue("p.leaf", FairQueue::new());
    let mut rig = Rig::new(config.queue("from", FairQueue::new().max_running(1)), &[4]);
    let (moved, waiting) = (rig.job("from", 2), rig.job("from", 1));
    rig.run(1);
    for queue in ["missing", "p", "small"] {
        assert!(rig.scheduler.move_application(moved, queue).is_err(), "{queue}");
    }
    rig.scheduler.move_application(moved, "p.leaf").unwrap();
    rig.run(1);
    assert_eq!((rig.queue_of(moved).as_str(), rig.containers([moved, waiting])), ("root.p.leaf", [2, 1]));
    assert_eq!(rig.shares("p").demand, slots(2));
}
