//! What costs nothing: offers and timers with nothing to do, and applications that have gone.

use worsted::{
    records::{Resource, Timestamp, secs},
    scheduler::{capacity::*, *},
};

use crate::rig::{Rig, ask, halves};

fn is_idle(rig: &Rig) -> bool {
    rig.scheduler.policy().is_idle(rig.books())
}

#[test]
fn a_backlog_behind_any_limit_leaves_free_nodes_idle() {
    let [a, b] = halves();
    let limited = [
        a.clone().ceiling(Ceiling::Percent(25.0)),
        a.clone().ceiling(Ceiling::Percent(30.0)),
        a.clone().user_limit_factor(0.5),
        a.clone().max_running(0),
    ];
    for a in limited {
        let mut rig = Rig::new(CapacityConfig::new([a, b.clone()]), 4);
        assert!(is_idle(&rig));
        (0..5).for_each(|_| _ = rig.submit("alice", "a", &[ask(2, 100)]));
        assert!(!is_idle(&rig));
        rig.round();
        assert!(is_idle(&rig));
        rig.submit("bob", "b", &[ask(1, 1)]);
        assert!(!is_idle(&rig));
    }
}

#[test]
fn a_full_node_is_idle_and_a_held_one_is_not() {
    let mut rig = Rig::new(CapacityConfig::default(), 3);
    let app = rig.submit("alice", "default", &[ask(8, 1)]);
    rig.round();
    rig.scheduler.ask(app, &[ask(5, 9)]).unwrap();
    rig.scheduler.offer(rig.nodes[1]);
    assert!(rig.books().node(rig.nodes[1]).unwrap().hold().is_some());
    let idle = rig.nodes.iter().map(|node| rig.scheduler.policy().is_idle_on(*node, rig.books()));
    assert!(idle.eq([true, false, false]));
}

#[test]
fn the_timer_runs_from_a_change_to_the_next_round_with_nothing_to_do() {
    let mut rig = Rig::new(CapacityConfig::default().preemption(CapacityPreemption::default()), 1);
    let due = |rig: &Rig| rig.scheduler.policy().poll_timeout().map(|due| due.as_millis());
    assert_eq!(due(&rig), None);
    let app = rig.submit("alice", "default", &[ask(1, 100)]);
    rig.round();
    assert_eq!(due(&rig), Some(3000));
    rig.wait(secs(3));
    rig.round();
    assert_eq!(due(&rig), None);
    rig.wait(secs(10));
    rig.scheduler.ask(app, &[ask(1, 1)]).unwrap();
    assert_eq!(due(&rig), Some(15_000));
}

/// How much the policy has to say for itself, whatever its counters have reached.
fn bulk(policy: &Capacity) -> usize {
    format!("{policy:?}").chars().filter(|letter| !letter.is_ascii_digit()).count()
}

#[test]
fn applications_and_users_leave_nothing_behind() {
    let mut rig = Rig::new(CapacityConfig::new(halves()).preemption(CapacityPreemption::default()), 1);
    rig.submit("steady", "a", &[]);
    let mut sizes = Vec::new();
    for index in 0..200 {
        let apps = ["steady", &format!("user{index}")].map(|user| rig.submit(user, "a", &[ask(3, 5)]));
        rig.round();
        rig.scheduler.move_application(apps[0], "b").unwrap();
        rig.round();
        apps.into_iter().for_each(|app| _ = rig.scheduler.remove_application(app));
        rig.wait(secs(3));
        sizes.push(bulk(rig.scheduler.policy_as().unwrap()));
    }
    assert!(sizes[199] <= sizes[19], "{sizes:?}");
}

#[test]

fn requests_of_a_lasting_job_leave_nothing_behind() {
    let mut scheduler = JobScheduler::new(Capacity::default());
    scheduler.add_worker("w", &Resource::new(1000, 10)).unwrap();
    scheduler.add_job("job", "default").unwrap();
    let mut sizes = Vec::new();
    for _ in 0..50 {
        let key = scheduler.request(&"job", Tasks::new(Resource::new(400, 1), 3)).unwrap();
        for action in scheduler.schedule(Timestamp::ZERO) {
            let Action::Place(placed) = action else { panic!("{action:?}") };
            scheduler.release(placed.id);
        }
        scheduler.cancel(&"job", key).unwrap();
        sizes.push(bulk(scheduler.policy()));
    }
    assert!(sizes[49] <= sizes[9], "{sizes:?}");
}
