//! Nodes joining, reporting and leaving.

use worsted::{
    protocol::*,
    records::*,
    rm::{Grace, RmInput},
};

use crate::rig::*;

const LOST: &str = "Container released on a *lost* node";

/// A master on `n1`, and its task on `n2`.
fn task_on_n2() -> (Rig, Master, Container) {
    let mut rig = Rig::with(config(), &["n1", "n2"]);
    let mut master = rig.start(job());
    let task = rig.task(&mut master, "n2");
    (rig, master, task)
}

fn decommission(rig: &mut Rig, grace: Grace) {
    rig.input(RmInput::Decommission { host: "n2".into(), grace });
}

#[test]
fn a_node_that_is_excluded_old_or_small_is_refused() {
    let mut rig = Rig::with(config().minimum_node_version([3, 4, 0]), &[]);
    let n2 = |capacity| NodeRegistration::new(node("n2"), capacity);
    let capacity = Resource::new(1023, 8);
    assert_eq!(refusal(rig.join(n2(capacity.clone()))), NodeRefusal::TooSmall { capacity, minimum: GB });
    let mut old = n2(NODE);
    old.version = [3, 3, 9];
    assert_eq!(refusal(rig.join(old)), NodeRefusal::TooOld { version: [3, 3, 9], minimum: [3, 4, 0] });
    decommission(&mut rig, Grace::None);
    assert_eq!(refusal(rig.join(n2(NODE))), NodeRefusal::Excluded("n2".into()));
    assert_eq!(rig.cluster_nodes(USER).unwrap(), []);

    rig.input(RmInput::Recommission { host: "n2".into() });
    assert_eq!(rig.join(n2(NODE)), Ok(()));
}

#[test]
fn every_way_out_ends_the_containers_and_tells_the_master() {
    type Leave = fn(&mut Rig);
    let ways: [(NodeState, Leave); 5] = [
        (NodeState::Shutdown, |rig| rig.unregister_node_manager(node("n2")).unwrap()),
        (NodeState::Decommissioned, |rig| decommission(rig, Grace::None)),
        (NodeState::Unhealthy, |rig| {
            rig.node("n2").health = NodeHealth::Unhealthy("disks".into());
            rig.beat("n2");
        }),
        (NodeState::Rebooted, |rig| {
            rig.node("n2").response_id += 5;
            assert!(matches!(rig.beat("n2").action, NodeAction::Resync { .. }));
        }),
        (NodeState::Lost, |rig| {
            rig.nodes.remove("n2");
            rig.live(secs(601), &mut []);
        }),
    ];
    for (state, leave) in ways {
        let (mut rig, mut master, task) = task_on_n2();
        leave(&mut rig);
        let reply = rig.poll(&mut master);
        assert_eq!(ends(&reply), [(task.id, -100, LOST)], "{state}");
        let updates: Vec<_> = reply.updated_nodes.iter().map(|node| (node.id.clone(), node.state)).collect();
        assert_eq!((updates, reply.cluster_nodes), (vec![(node("n2"), state)], 1));
        assert_eq!(rig.poll(&mut master).updated_nodes, []);
    }
}

#[test]
fn an_unhealthy_node_gets_nothing_until_it_recovers() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    let mut registration = NodeRegistration::new(node("n2"), NODE);
    registration.health = NodeHealth::Unhealthy("disks".into());
    rig.join(registration.clone()).unwrap();
    rig.node("n2").health = registration.health;
    assert_eq!(rig.offer(&mut master, 1, "n2").allocated, []);
    let report = rig.node_report("n2");
    assert_eq!((report.state, report.health_report.as_str()), (NodeState::Unhealthy, "disks"));

    rig.node("n2").health = NodeHealth::Healthy;
    rig.beat("n2");
    assert_eq!(rig.grant(&mut master, "n2").node, node("n2"));
}

#[test]
fn a_repeated_heartbeat_gets_the_same_reply() {
    let (mut rig, mut master, task) = task_on_n2();
    rig.call(&mut master, |request| request.release(task.id)).unwrap();
    let reply = rig.beat("n2");
    assert_eq!((&reply.stop[..], reply.interval), (&[task.id][..], secs(1)));
    rig.node("n2").response_id -= 1;
    assert_eq!(rig.beat("n2"), reply);
}

#[test]
fn an_unknown_or_departed_node_is_told_to_register() {
    let mut rig = Rig::new();
    let stranger = rig.node_heartbeat(NodeHeartbeat::new(node("n9"), 0)).unwrap();
    assert!(matches!(stranger.action, NodeAction::Resync { .. }));
    rig.unregister_node_manager(node("n1")).unwrap();
    assert!(matches!(rig.beat("n1").action, NodeAction::Resync { .. }));
    rig.add_node("n1");
    assert_eq!((rig.beat("n1").action, rig.cluster_nodes(USER).unwrap().len()), (NodeAction::Normal, 1));
}

#[test]
fn a_container_that_is_no_longer_listed_is_aborted() {
    let (mut rig, mut master, task) = task_on_n2();
    rig.node("n2").running.clear();
    rig.beat("n2");
    let reply = rig.poll(&mut master);
    assert_eq!((reply.completed[0].id, reply.completed[0].exit_status), (task.id, ExitStatus::ABORTED));
}

#[test]
fn a_container_that_was_never_granted_is_stopped() {
    let (mut rig, master, _) = task_on_n2();
    let stranger = Container::new(master.attempt.container(99), node("n2"), GB);
    let first = rig.run(&stranger).stop;
    assert_eq!([first, rig.beat("n2").stop].concat(), [stranger.id]);
    assert_eq!(rig.node_report("n2").used, GB);
}

#[test]
fn registering_again_keeps_containers_only_with_running_applications() {
    let (mut rig, mut master, task) = task_on_n2();
    let larger = Resource::new(16384, 16);
    rig.join(NodeRegistration::new(node("n2"), larger.clone())).unwrap();
    let report = rig.node_report("n2");
    assert_eq!((report.capacity, report.used), (larger, GB));
    assert_eq!(ends(&rig.poll(&mut master)), []);

    rig.node("n2").running.clear();
    rig.add_node("n2");
    assert_eq!(ends(&rig.poll(&mut master)), [(task.id, -100, LOST)]);
}

#[test]
fn a_node_that_shrinks_below_its_use_gets_nothing_more() {
    let (mut rig, mut master, first) = task_on_n2();
    let second = rig.task(&mut master, "n2");
    rig.join(NodeRegistration::new(node("n2"), GB)).unwrap();
    rig.exit(&first, 0);
    assert_eq!(rig.offer(&mut master, 1, "n2").allocated, []);
    rig.exit(&second, 0);
    assert_eq!(rig.poll(&mut master).allocated.len(), 1);
}

#[test]
fn the_largest_node_caps_the_maximum_allocation_after_the_start_up_wait() {
    let mut rig = Rig::with(config().scheduling_wait(secs(10)), &[]);
    rig.join(NodeRegistration::new(node("n1"), Resource::new(4096, 8))).unwrap();
    assert_eq!(rig.new_application(USER).unwrap().maximum_allocation, Resource::new(8192, 4));
    rig.sleep(secs(11));
    assert_eq!(rig.new_application(USER).unwrap().maximum_allocation, Resource::new(4096, 4));
}

#[test]
fn a_draining_node_leaves_when_the_applications_that_ran_there_have_ended() {
    let (mut rig, mut master, task) = task_on_n2();
    decommission(&mut rig, Grace::Default);
    let reply = rig.offer(&mut master, 1, "n2");
    assert_eq!((&reply.allocated[..], &reply.completed[..]), (&[][..], &[][..]));
    rig.exit(&task, 0);
    assert_eq!(rig.offer(&mut master, 1, "n2").allocated, [], "the room that came free is not used");
    assert_eq!(rig.node_report("n2").state, NodeState::Decommissioning);

    rig.kill(master.app());
    rig.beat("n2");
    assert_eq!(rig.beat("n2").action, NodeAction::Shutdown);
    assert_eq!(rig.node_report("n2").state, NodeState::Decommissioned);
}

#[test]
fn a_draining_node_leaves_when_its_grace_is_over() {
    for (grace, seconds) in [(Grace::Default, 3600), (Grace::AtMost(secs(30)), 30)] {
        let (mut rig, mut master, task) = task_on_n2();
        decommission(&mut rig, grace);
        rig.live(secs(seconds - 1), &mut [&mut master]);
        assert_eq!(rig.node_report("n2").state, NodeState::Decommissioning);
        rig.sleep(secs(2));
        assert_eq!(rig.beat("n2").action, NodeAction::Shutdown);
        assert_eq!(rig.node_report("n2").state, NodeState::Decommissioned);
        assert_eq!(ends(&rig.poll(&mut master)), [(task.id, -100, LOST)]);
    }
}

#[test]
fn recommissioning_restores_the_capacity_and_cancels_the_deadline() {
    let (mut rig, mut master, _) = task_on_n2();
    decommission(&mut rig, Grace::AtMost(secs(30)));
    rig.beat("n2");
    rig.input(RmInput::Recommission { host: "n2".into() });
    rig.live(secs(60), &mut [&mut master]);
    let report = rig.node_report("n2");
    assert_eq!((report.state, report.capacity), (NodeState::Running, NODE));
    assert_eq!(rig.offer(&mut master, 10, "n2").allocated.len(), 7);
}
