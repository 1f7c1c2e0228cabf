//! Setting, draining and removing one queue while running.

use worsted::{
    records::{Resource, ResourceError},
    scheduler::{
        FairConfig, FairError, FairQueue,
        fair::{Limit, Order},
    },
};

use crate::rig::{Rig, slots};

impl Rig {
    fn set(&mut self, path: &str, settings: FairQueue) -> Result<(), FairError> {
        self.policy(|fair, txn| fair.set_queue(path, settings, txn))
    }

    fn drain(&mut self, path: &str) -> Result<(), FairError> {
        self.policy(|fair, txn| fair.drain_queue(path, txn))
    }

    fn remove(&mut self, path: &str) -> Result<(), FairError> {
        self.policy(|fair, txn| fair.remove_queue(path, txn))
    }
}

#[test]
fn new_settings_apply_to_the_next_offer() {
    let mut rig = Rig::new(FairConfig::drf(), &[12]);
    let apps = ["a", "b"].map(|queue| rig.job(queue, 100));
    rig.set("a", FairQueue::new().weight(2.0)).unwrap();
    rig.run(1);
    assert_eq!(rig.containers(apps), [8, 4]);

    rig.set("root.a", FairQueue::new().max(slots(2))).unwrap();
    rig.add_node(worsted::scheduler::Amounts::new(12_288, 12));
    rig.run(1);
    assert_eq!(rig.containers(apps), [8, 16]);
}

#[test]
fn raising_a_limit_starts_waiting_applications() {
    let mut rig = Rig::new(FairConfig::drf().queue("team", FairQueue::new().parent(true).max_running(1)), &[9]);
    let apps = ["team.a", "team.b", "team.a"].map(|queue| rig.job(queue, 1));
    rig.run(1);
    assert_eq!(rig.containers(apps), [1, 0, 0]);
    rig.set("team", FairQueue::new().max_running(2)).unwrap();
    rig.run(1);
    assert_eq!(rig.containers(apps), [1, 1, 0]);
}

#[test]
fn a_draining_queue_finishes_its_work_and_takes_no_more() {
    let mut rig = Rig::new(FairConfig::drf(), &[4]);
    let (inside, outside) = (rig.job("team.a", 2), rig.job("other", 1));
    rig.drain("team").unwrap();
    assert_eq!(rig.admit("bob", "team.a", None).unwrap_err().to_string(), "the queue root.team.a is draining");
    assert!(rig.admit("bob", "team.new", None).is_err());
    assert!(rig.scheduler.move_application(outside, "team.a").is_err());
    rig.run(1);
    assert_eq!(rig.containers([inside]), [2]);
    assert_eq!(rig.remove("team"), Err(FairError::InUse("root.team".into())));

    rig.scheduler.move_application(inside, "other").unwrap();
    rig.run(20);
    assert!(rig.admit("bob", "team.a", None).is_err());
    rig.set("team", FairQueue::new()).unwrap();
    assert!(rig.admit("bob", "team.a", None).is_ok());
}

#[test]
fn a_removed_queue_takes_its_children_and_settings_along() {
    let config = FairConfig::drf().queue("a.b.c", FairQueue::new().max(Limit::ZERO)).queue("a.bc", FairQueue::new());
    let mut rig = Rig::new(config, &[4]);
    rig.remove("a.b").unwrap();
    assert_eq!(["a.b", "a.b.c", "a.bc"].map(|path| rig.has_queue(path)), [false, false, true]);
    let app = rig.job("a.b.c", 3);
    rig.run(1);
    assert_eq!(rig.containers([app]), [3]);
}

#[test]
fn an_empty_leaf_can_become_a_parent() {
    let mut rig = Rig::new(FairConfig::drf().queue("a", FairQueue::new().max(slots(2))), &[4]);
    rig.set("a.b", FairQueue::new()).unwrap();
    let app = rig.job("a.b", 4);
    rig.run(1);
    assert_eq!(rig.containers([app]), [2]);
}

#[test]
fn draining_keeps_the_maximum_of_an_undeclared_child() {
    let mut rig = Rig::new(FairConfig::drf().queue("users", FairQueue::new().parent(true).max_child(slots(1))), &[4]);
    let app = rig.job("users.bob", 4);
    rig.drain("users.bob").unwrap();
    rig.run(1);
    assert_eq!(rig.containers([app]), [1]);
}

#[test]
fn a_refused_change_changes_nothing() {
    let config = FairConfig::drf().queue("p.c", FairQueue::new());
    let mut rig = Rig::new(config.clone(), &[4]);
    rig.job("busy", 1);
    let plain = FairQueue::new;
    assert_eq!(rig.set("busy.child", plain()), Err(FairError::InUse("root.busy".into())));
    assert_eq!(rig.set("a..b", plain()), Err(FairError::QueueName("root.a..b".into())));
    assert!(matches!(rig.set(&["q"; 64].join("."), plain()), Err(FairError::QueueName(_))));
    assert_eq!(rig.set("p", plain().order(Order::Fair)), Err(FairError::Order("root.p".into())));
    assert_eq!(rig.set("p", plain().order(Order::Fifo)), Err(FairError::Order("root.p".into())));
    assert_eq!(
        rig.set("x", plain().weight(f32::NAN)).unwrap_err().to_string(),
        "root.x: weight must be a finite number"
    );
    let unknown =
        FairError::Resource { setting: "root.x: min".into(), cause: ResourceError::UnknownType("tpu".into()) };
    assert_eq!(rig.set("x", plain().min(Resource::ZERO.with("tpu", 1))), Err(unknown));
    assert_eq!(rig.drain("x"), Err(FairError::NoQueue("root.x".into())));
    assert_eq!(rig.remove("x"), Err(FairError::NoQueue("root.x".into())));
    assert_eq!(rig.remove("root"), Err(FairError::InUse("root".into())));
    assert_eq!(rig.policy(|fair, _| fair.config().clone()), config);
}
