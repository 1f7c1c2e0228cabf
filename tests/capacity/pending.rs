//! Each of the scheduler's reasons for an ask to wait.

use worsted::{
    records::{Place, Resource},
    scheduler::{capacity::*, *},
};

use crate::rig::{Rig, ask, halves};

#[test]
fn a_queue_at_its_ceiling() {
    let [a, b] = halves();
    let mut rig = Rig::new(CapacityConfig::new([a.ceiling(Ceiling::Percent(50.0)), b]), 1);
    let app = rig.submit("alice", "a", &[ask(1, 8)]);
    assert_eq!(rig.reasons(app), [Blocked::Turn]);
    rig.round();
    let half = Resource::new(4096, 4);
    assert_eq!(rig.reasons(app), [Blocked::QueueMaximum { queue: "root.a".into(), used: half.clone(), limit: half }]);
}

#[test]
fn a_user_one_container_over_their_limit() {
    let mut rig = Rig::new(CapacityConfig::new(halves().map(|queue| queue.user_limit_factor(1.0))), 1);
    let app = rig.submit("alice", "a", &[ask(1, 8)]);
    rig.round();
    let (used, limit) = (Resource::new(5120, 5), Resource::new(4096, 1));
    assert_eq!(rig.reasons(app), [Blocked::UserLimit { queue: "root.a".into(), user: "alice".into(), used, limit }]);
}

#[test]
fn a_second_master_beyond_the_share_until_the_first_leaves() {
    let mut rig = Rig::new(CapacityConfig::default(), 1);
    let [first, second] = ["alice", "bob"].map(|user| rig.submit(user, "default", &[ask(1, 1)]));
    rig.round();
    let (queue, one) = ("root.default".into(), Resource::new(1024, 1));
    assert_eq!(rig.reasons(second), [Blocked::MasterLimit { queue, user: None, used: one.clone(), limit: one }]);
    rig.scheduler.remove_application(first);
    rig.round();
    assert_eq!(rig.gibibytes(second), 1);
}

#[test]
fn too_many_running_applications_until_one_leaves() {
    let [a, b] = halves();
    let config = CapacityConfig::new([a.max_running(1), b]).master_share(1.0).user_max_running("alice", 1);
    let mut rig = Rig::new(config, 1);
    let apps =
        [("alice", "a"), ("bob", "a"), ("alice", "b")].map(|(user, queue)| rig.submit(user, queue, &[ask(1, 1)]));
    let limit = |queue: &str, user| Blocked::RunningApplications { queue: queue.into(), user, limit: 1 };
    assert_eq!(rig.reasons(apps[1]), [limit("root.a", None)]);
    assert_eq!(rig.reasons(apps[2]), [limit("root.b", Some("alice".into()))]);
    rig.scheduler.remove_application(apps[0]);
    rig.round();
    assert_eq!([rig.gibibytes(apps[1]), rig.gibibytes(apps[2])], [1, 1]);
}

#[test]
fn an_ask_for_a_rack_that_is_not_there() {
    let mut rig = Rig::new(CapacityConfig::default().rack_locality_delay(0), 3);
    let mut elsewhere = ask(1, 1);
    elsewhere.place = Place::Named("/far".into());
    let mut later = ask(1, 1);
    later.key = AskKey::new(2, 0);
    let app = rig.submit("alice", "default", &[elsewhere, ask(1, 1), later]);
    rig.scheduler.offer(rig.nodes[0]);
    let delay = Blocked::LocalityDelay { missed: 1, allowed: 3 };
    assert_eq!(rig.reasons(app), [delay, Blocked::EarlierAsk(AskKey::new(1, 0))]);

    let mut strict = ask(1, 1);
    strict.entry.relax = false;
    rig.scheduler.ask(app, &[strict]).unwrap();
    assert_eq!(rig.reasons(app), [Blocked::StrictLocality, Blocked::Turn]);
}

#[test]
fn a_large_ask_that_holds_a_node() {
    let mut rig = Rig::new(CapacityConfig::default().master_share(1.0), 2);
    rig.submit("alice", "default", &[ask(5, 2)]);
    rig.round();
    let app = rig.submit("alice", "default", &[ask(4, 1)]);
    rig.round();
    rig.round();
    assert_eq!(rig.reasons(app), [Blocked::Holding { nodes: 1 }]);
}
