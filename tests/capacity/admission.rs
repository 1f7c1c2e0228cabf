//! Which queue an application gets, if any.

use worsted::{
    protocol::SubmitError,
    records::{ApplicationId, Timestamp, secs},
    scheduler::{capacity::*, *},
};

use crate::rig::{Rig, ask, halves};

fn refusal(rig: &mut Rig, user: &str, queue: &str) -> String {
    rig.try_submit(user, queue).unwrap_err().to_string()
}

fn creating(how: AutoCreate) -> CapacityConfig {
    CapacityConfig::new([CapacityQueue::percent("default", 50.0), CapacityQueue::percent("p", 50.0).auto_create(how)])
}

#[test]
fn a_leaf_is_named_in_full_or_by_a_unique_last_part() {
    let team = |name| CapacityQueue::percent(name, 50.0).children([CapacityQueue::percent("etl", 100.0)]);
    let mut rig = Rig::new(CapacityConfig::new([team("a"), team("b")]), 1);
    assert!(rig.try_submit("alice", "root.a.etl").is_ok());
    assert!(refusal(&mut rig, "alice", "etl").contains("several queues"));
    assert!(refusal(&mut rig, "alice", "a").contains("not a leaf"));
    for name in ["a.etl", "root..a", ".", "root.", "c"] {
        assert!(refusal(&mut rig, "alice", name).contains("there is no queue"), "{name}");
    }
}

#[test]
fn applications_are_limited_for_each_user_leaf_and_cluster() {
    let queues = [CapacityQueue::percent("a", 75.0).min_user_percent(70.0), CapacityQueue::percent("b", 25.0)];
    let mut rig = Rig::new(CapacityConfig::new(queues).max_applications(4), 1);
    rig.submit("alice", "a", &[]);
    rig.submit("alice", "a", &[]);
    assert!(refusal(&mut rig, "alice", "a").contains("their limit of 2"));
    rig.submit("bob", "a", &[]);
    assert!(refusal(&mut rig, "carol", "a").contains("root.a already has its limit of 3"));
    rig.submit("bob", "b", &[]);
    assert!(refusal(&mut rig, "bob", "b").contains("cluster already has its limit of 4"));
}

#[test]
fn mappings_use_groups_and_fall_back_to_the_default_queue() {
    let queues = ["default", "eng", "ops"].map(|name| CapacityQueue::weight(name, 1.0));
    let config = CapacityConfig::new(queues).mapping(Mapping::group("staff", "%secondary_group"));
    let mut rig = Rig::new(config.mapping(Mapping::everyone("%user")), 1);
    let staff = User { name: "alice".into(), groups: ["eng", "staff", "ops"].map(Into::into).into() };
    let cases = [(staff.clone(), "default"), (staff, "eng"), ("eng".into(), "default"), ("bob".into(), "default")];
    let apps = cases.map(|(user, queue)| rig.try_submit(user, queue).unwrap());
    assert_eq!(apps.map(|app| rig.queue_of(app)), ["root.ops", "root.eng", "root.eng", "root.default"]);
}

#[test]
fn either_right_on_a_queue_or_above_it_allows_submitting() {
    let team = CapacityQueue::percent("team", 100.0).administrators("boss".into());
    let team = team.auto_create(AutoCreate::weighted().leaf(CapacityQueue::new("").submitters("alice".into())));
    let root = CapacityQueue::new("root").submitters(" ".into()).administrators(" ".into()).children([team]);
    let rig = Rig::new(CapacityConfig::with_root(root), 1);
    let check = |user: &str| {
        let mut admission = Admission::new(ApplicationId::new(Timestamp::ZERO, 1), user, "root.team.new");
        admission.checks_access = true;
        rig.scheduler.policy().check_submission(&mut admission, rig.books())
    };
    assert_eq!([check("alice"), check("boss")], [Ok(()), Ok(())]);
    assert_eq!(check("bob"), Err(SubmitError::AccessDenied { user: "bob".into(), queue: "root.team.new".into() }));
}

#[test]
fn weighted_queues_are_created_within_their_limits_and_go_when_idle() {
    let mut rig = Rig::new(creating(AutoCreate::weighted().max_queues(2)).idle_queue_lifetime(secs(300)), 1);
    let deep = rig.submit("alice", "root.p.x.y", &[]);
    let busy = rig.submit("alice", "p.z", &[ask(1, 8)]);
    assert!(refusal(&mut rig, "alice", "root.p.x.w.v").contains("too deep"));
    assert!(refusal(&mut rig, "alice", "root.p.w").contains("as many queues"));
    rig.round();
    assert_eq!(rig.gibibytes(busy), 8);

    rig.scheduler.remove_application(deep);
    let mut left = Vec::new();
    for _ in 0..4 {
        rig.wait(secs(300));
        left.push(["p.x.y", "p.x", "p.z"].iter().filter_map(|path| rig.books().find_queue(path)).count());
    }
    assert_eq!(left, [3, 2, 2, 1]);
}

#[test]
fn mapped_leaves_are_guaranteed_something_while_their_parent_has_enough() {
    let how = AutoCreate::mapped().leaf(CapacityQueue::percent("", 50.0)).refuses_when_full(true);
    let mut rig = Rig::new(creating(how).mapping(Mapping::everyone("p.%user")), 2);
    let apps = ["a.b", "c"].map(|user| rig.submit(user, "default", &[]));
    assert_eq!(apps.map(|app| rig.queue_of(app)), ["root.p.a_dot_b", "root.p.c"]);
    assert!(refusal(&mut rig, "d", "default").contains("no guarantee left"));
    assert!(refusal(&mut rig, "c", "root.p.c").contains("only takes applications that a mapping sends"));
}

#[test]
fn a_move_takes_containers_and_asks_to_the_new_queues_limits() {
    let [a, b] = halves();
    let mut rig = Rig::new(CapacityConfig::new([a.ceiling(Ceiling::Percent(50.0)), b]), 1);
    let app = rig.submit("alice", "a", &[ask(1, 8)]);
    rig.round();
    assert_eq!(rig.gibibytes(app), 4);
    assert!(rig.scheduler.move_application(app, "root").is_err());
    rig.scheduler.move_application(app, "b").unwrap();
    rig.round();
    assert_eq!((rig.queue_of(app), rig.gibibytes(app)), ("root.b", 8));
}

#[test]
fn a_change_of_priority_needs_the_right_to_what_it_is_capped_to() {
    let leaf = CapacityQueue::percent("a", 100.0).priority_right(PriorityRight::new("alice", 2));
    let mut rig =
        Rig::new(CapacityConfig::new([leaf.priority_right(PriorityRight::new("boss", 5))]).max_priority(5), 1);
    let app = rig.submit("alice", "a", &[]);
    let may = |(user, priority): (&str, i32)| {
        rig.scheduler.policy().may_set_priority(&user.into(), app, priority, rig.books())
    };
    assert_eq!([("alice", 2), ("alice", 3), ("boss", 9), ("bob", 0)].map(may), [true, false, true, false]);
}

#[test]
fn a_raised_priority_is_capped_and_served_first() {
    let mut rig = Rig::new(CapacityConfig::default().master_share(1.0).max_priority(5), 1);
    let [first, second] = [(); 2].map(|()| rig.submit("alice", "default", &[ask(1, 8)]));
    assert_eq!(rig.scheduler.change_priority(second, 9), Some(5));
    rig.round();
    assert_eq!([rig.gibibytes(first), rig.gibibytes(second)], [0, 8]);
}
