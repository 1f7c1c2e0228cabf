//! Taking room back.

use worsted::{
    records::{Resource, Timestamp, secs},
    scheduler::{capacity::*, *},
};

use crate::rig::{Rig, ask, halves};

/// A cluster of 32 GiB that `a` has filled, and in which `b` then asks for 2.
fn contested(queues: [CapacityQueue; 2]) -> (Rig, AppKey) {
    let rules = CapacityPreemption::default().pace(1.0);
    let mut rig = Rig::new(CapacityConfig::new(queues).preemption(rules), 4);
    rig.submit("alice", "a", &[ask(1, 100)]);
    rig.round();
    let app = rig.submit("bob", "b", &[ask(1, 2)]);
    (rig, app)
}

#[test]
fn victims_are_warned_once_and_end_after_the_wait() {
    let (mut rig, app) = contested(halves());
    let warned = rig.wait(secs(3));
    assert!(
        matches!(warned[..], [Decision::Warned(a), Decision::Warned(b)] if (a.sequence(), b.sequence()) == (32, 31))
    );
    assert!((0..4).all(|_| rig.wait(secs(3)).is_empty()));
    assert!(matches!(rig.wait(secs(3))[..], [Decision::Preempted(_), Decision::Preempted(_)]));
    rig.round();
    assert_eq!(rig.gibibytes(app), 2);
}

#[test]
fn a_warning_has_no_effect_once_the_need_has_gone() {
    let (mut rig, app) = contested(halves());
    assert_eq!(rig.wait(secs(3)).len(), 2);
    rig.scheduler.remove_application(app);
    assert!((0..20).all(|_| rig.wait(secs(3)).is_empty()));
}

#[test]
fn a_protected_queue_keeps_its_excess() {
    let [a, b] = halves();
    let (mut rig, _) = contested([a.preemptable(false), b]);
    assert!((0..20).all(|_| rig.wait(secs(3)).is_empty()));
}

/// Two workers of 4 GB, over which `a`'s tasks of 1 GB are spread in turn. Then `b` wants one of 2 GB.
#[test]
fn alone_two_tasks_die_on_one_worker_and_the_starved_job_gets_it() {
    let config = CapacityConfig::new(halves()).preemption(CapacityPreemption::default());
    let mut scheduler = JobScheduler::new(Capacity::new(config).unwrap());
    for name in ["a", "b"] {
        scheduler.add_worker(name, &Resource::new(4096, 4)).unwrap();
        scheduler.add_job(name, name).unwrap();
    }
    scheduler.request(&"a", Tasks::new(Resource::new(1024, 1), 100)).unwrap();
    assert_eq!(scheduler.schedule(Timestamp::ZERO).len(), 8);
    scheduler.request(&"b", Tasks::new(Resource::new(2048, 1), 1)).unwrap();
    let (mut story, mut workers) = (Vec::new(), Vec::new());
    for second in 1..200 {
        for action in scheduler.schedule(Timestamp::ZERO + secs(second)) {
            let (verb, task) = match action {
                Action::Warn(task) => ("warn", task),
                Action::Preempt(task) => ("kill", scheduler.release(task.id).unwrap()),
                Action::Place(task) => ("place", task),
            };
            story.push(format!("{second} {verb} {}", task.job));
            workers.push(task.worker);
        }
    }
    assert_eq!(story, ["3 warn a", "3 warn a", "18 kill a", "18 kill a", "19 place b"]);
    assert!(workers.iter().all(|worker| *worker == workers[0]));
    assert_eq!(scheduler.poll_timeout(), None);
}
