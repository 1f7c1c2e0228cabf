//! What expires, and when.

use worsted::{
    protocol::{AllocateRequest, MasterProtocol},
    records::{ApplicationState::*, *},
};

use crate::rig::*;

#[test]
fn an_unstarted_container_expires_after_ten_minutes() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    let started = rig.task(&mut master, "n1");
    let unused = rig.grant(&mut master, "n1");
    rig.live(secs(600), &mut [&mut master]);
    assert_eq!(rig.container_state(unused.id), AllocationState::Acquired);
    rig.sleep(millis(1));
    assert_eq!(rig.container_state(unused.id), AllocationState::Expired);
    assert_eq!(ends(&rig.poll(&mut master)), [(unused.id, -100, "Container expired since it was unused")]);
    assert_eq!(rig.container_state(started.id), AllocationState::Running);
}

#[test]
fn a_silent_node_is_lost_after_ten_minutes_and_its_master_is_not_counted() {
    let mut rig = Rig::new();
    let app = rig.submit(job());
    for attempt in 1..=3 {
        rig.boot();
        rig.sleep(secs(600));
        assert_eq!((rig.node_report("n1").state, rig.standing(app)), (NodeState::Running, (Running, attempt)));
        rig.sleep(millis(1));
        assert_eq!((rig.node_report("n1").state, rig.standing(app)), (NodeState::Lost, (Accepted, attempt + 1)));
        rig.nodes.clear();
        rig.add_node("n1");
    }
}

#[test]
fn a_silent_master_fails_after_fifteen_minutes_and_is_counted() {
    let mut rig = Rig::new();
    let app = rig.submit(job());
    for standing in [(Accepted, 2), (Failed, 2)] {
        let master = rig.boot();
        rig.live(secs(900), &mut []);
        assert_eq!(rig.attempt_state(master.attempt), AttemptState::Running);
        rig.sleep(millis(1));
        assert_eq!((rig.attempt_state(master.attempt), rig.standing(app)), (AttemptState::Failed, standing));
        assert_eq!(rig.stops.pop(), Some(master.container().id));
    }
}

#[test]
fn a_master_that_never_registers_expires() {
    let mut rig = Rig::new();
    let app = rig.submit(job());
    rig.launch();
    rig.live(secs(901), &mut []);
    assert_eq!(rig.standing(app), (Accepted, 2));
}

#[test]
fn calls_keep_masters_and_nodes_alive() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    rig.live(minutes(120), &mut [&mut master]);
    assert_eq!((rig.standing(master.app()), rig.node_report("n1").state), ((Running, 1), NodeState::Running));
}

#[test]
fn a_refused_allocate_call_is_a_sign_of_life_but_a_refused_registration_is_not() {
    let mut rig = Rig::new();
    let [allocates, mut registers] = [(); 2].map(|()| rig.start(job()));
    rig.live(secs(500), &mut []);
    rig.allocate(&allocates.token, AllocateRequest::new(7)).unwrap_err();
    rig.register(&mut registers).unwrap_err();
    rig.live(secs(500), &mut []);
    assert_eq!([rig.standing(allocates.app()), rig.standing(registers.app())], [(Running, 1), (Accepted, 2)]);
}

#[test]
fn a_master_that_lingers_after_unregistering_is_stopped() {
    let mut rig = Rig::new();
    let master = rig.start(job());
    rig.finish(&master, FinalStatus::Succeeded);
    rig.live(secs(900), &mut []);
    assert_eq!(rig.attempt_state(master.attempt), AttemptState::Finishing);
    rig.sleep(millis(1));
    assert_eq!(rig.attempt_state(master.attempt), AttemptState::Finished);
    assert_eq!(rig.report(master.app()).final_status, FinalStatus::Succeeded);
    assert_eq!(rig.stops, [master.container().id]);
}

#[test]
fn a_lifetime_counts_from_the_submission_across_a_restart() {
    let mut rig = Rig::new();
    let app = rig.start(job().lifetime(secs(60))).app();
    rig.sleep(secs(30));
    rig.restart();
    rig.sleep(secs(28));
    assert_eq!(rig.report(app).state, Accepted);
    rig.sleep(secs(2));
    let report = rig.report(app);
    assert_eq!(report.state, Killed);
    assert!(report.diagnostics.contains("lifetime"), "{}", report.diagnostics);
}

#[test]
fn only_handle_timeout_fires_timers() {
    let mut rig = Rig::new();
    rig.now += minutes(60);
    assert_eq!(rig.node_report("n1").state, NodeState::Running);
    rig.sleep(millis(0));
    assert_eq!(rig.node_report("n1").state, NodeState::Lost);
}

#[test]
fn time_never_runs_backwards() {
    let mut rig = Rig::new();
    rig.sleep(secs(100));
    rig.beat("n1");
    rig.now = Timestamp::ZERO;
    let app = rig.submit(job());
    assert_eq!(rig.report(app).submitted, START + secs(100));
}
