//! Which typed settings are refused, and how queues are listed.

use worsted::{
    records::{Resource, Timestamp, secs},
    scheduler::{Action, Amounts, JobScheduler, Share, Tasks, capacity::*},
};

use crate::rig::{Rig, halves};

fn fault(config: CapacityConfig) -> (String, Problem) {
    let error = Capacity::new(config).unwrap_err();
    (error.property(), error.problem)
}

#[test]
fn invalid_trees_name_the_queue_and_the_setting() {
    let (percent, size) = (CapacityQueue::percent, |memory| Resource::new(memory, 4));
    let absolute = |name, memory| CapacityQueue::absolute(name, size(memory));
    let one = || percent("a", 100.0);
    let child = || percent("c", 100.0);
    let cases = [
        (vec![], "root.queues"),
        (vec![percent("a", 60.0), percent("b", 30.0)], "root.queues"),
        (vec![percent("a", f32::NAN)], "root.a.capacity"),
        (vec![percent("a", 50.0), percent("a", 50.0)], "root.queues"),
        (vec![percent("a.b", 100.0)], "root.queues"),
        (vec![one(), CapacityQueue::weight("b", 1.0)], "root.queues"),
        (vec![one(), percent("b", 0.0).children([child()])], "root.b.queues"),
        (vec![one().children([absolute("c", 1024)])], "root.a.queues"),
        (vec![absolute("a", 1024).children([absolute("c", 2048)])], "root.a.capacity"),
        (vec![absolute("a", 2048).ceiling(Ceiling::Absolute(size(1024)))], "root.a.capacity"),
        (vec![one().ceiling(Ceiling::Absolute(size(1024)))], "root.a.maximum-capacity"),
        (vec![one().user_weight("bob", 2.0)], "root.a.user-settings.bob.weight"),
        (vec![one().labels(["x"]).children([child().labels(["y"])])], "root.a.c.accessible-node-labels"),
        (vec![one().labels(["x"]).default_label("y")], "root.a.default-node-label-expression"),
        (vec![one().guarantee_in("x", Guarantee::Percent(50.0))], "root.accessible-node-labels.x.capacity"),
        (vec![one().stopped(true).children([child().stopped(false)])], "root.a.c.state"),
        (
            vec![one().auto_create(AutoCreate::weighted().leaf(one()))],
            "root.a.auto-queue-creation-v2.leaf-template.capacity",
        ),
    ];
    for (queues, property) in cases {
        assert_eq!(fault(CapacityConfig::new(queues)).0, property);
    }
}

#[test]
fn invalid_settings_of_the_whole_are_refused() {
    let deep = (0..40)
        .fold(CapacityQueue::percent("q", 100.0), |below, _| CapacityQueue::percent("q", 100.0).children([below]));
    assert_eq!(fault(CapacityConfig::new([deep])).1, Problem::TooLarge);
    let config = CapacityConfig::default;
    assert_eq!(fault(config().preemption(CapacityPreemption::default().interval(secs(0)))).0, "monitoring_interval");
    for target in ["nowhere", "root", "default.%user", "root.p.%user", ""] {
        assert_eq!(fault(config().mapping(Mapping::everyone(target))).1, Problem::Target(target.into()));
    }
}

#[test]
fn queues_are_listed_with_their_parts_of_the_cluster() {
    let children = [CapacityQueue::weight("x", 3.0).max_running(2), CapacityQueue::weight("y", 1.0)];
    let [a, b] = halves();
    let queues = CapacityConfig::new([a.ceiling(Ceiling::Percent(80.0)).children(children), b]).queues();
    assert!(queues.iter().map(|queue| &queue.path).eq(&["root", "root.a", "root.a.x", "root.a.y", "root.b"]));
    let line = "capacity 3w (37.5% to 80% of the nodes); masters 10%; each user from 100% up to 1x the capacity; \
                3750 applications; 2 running";
    assert_eq!(queues[2].to_string(), line);
}

#[test]
fn alone_a_task_that_lacks_cores_does_not_block_a_worker_for_others() {
    let mut scheduler = JobScheduler::new(Capacity::default());
    scheduler.add_worker("small", &Resource::new(1000, 2)).unwrap();
    for (job, cores) in [("wide", 8), ("narrow", 1)] {
        scheduler.add_job(job, "default").unwrap();
        scheduler.request(&job, Tasks::new(Resource::new(100, cores), 1)).unwrap();
    }
    assert!(matches!(&scheduler.schedule(Timestamp::ZERO)[..], [Action::Place(task)] if task.job == "narrow"));
}

#[test]
fn shares_follow_the_nodes_with_or_without_applications() {
    let [a, b] = halves();
    let a =
        a.ceiling(Ceiling::Percent(75.0)).children([CapacityQueue::weight("x", 1.0), CapacityQueue::weight("y", 3.0)]);
    let mut rig = Rig::new(CapacityConfig::new([a, b]), 2);
    let share = |rig: &Rig| rig.scheduler.policy().share(rig.books().find_queue("a.x").unwrap(), rig.books());
    let expected = Some(Share { guarantee: Amounts::new(2048, 2), maximum: Amounts::new(12288, 12) });
    assert_eq!(share(&rig), expected);
    rig.submit("alice", "b", &[]);
    assert_eq!(share(&rig), expected);
}

#[test]
fn it_runs_with_no_resource_manager() {
    let policy = Capacity::new(CapacityConfig::new(halves()).calculator(Calculator::Dominant)).unwrap();
    let mut scheduler = JobScheduler::new(policy);
    scheduler.add_worker("w", &Resource::new(1000, 10)).unwrap();
    for queue in ["a", "b"] {
        scheduler.add_job(queue, queue).unwrap();
        scheduler.request(&queue, Tasks::new(Resource::new(100, 1), 50)).unwrap();
    }
    let actions = scheduler.schedule(Timestamp::ZERO);
    let for_a = actions.iter().filter(|action| matches!(action, Action::Place(placed) if placed.job == "a"));
    assert_eq!((actions.len(), for_a.count()), (10, 5));
}
