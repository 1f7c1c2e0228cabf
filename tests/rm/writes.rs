//! What waits for the state store, and what happens when it fails.

use worsted::{
    protocol::*,
    records::{ApplicationState::*, *},
    rm::{RmInput, Storage, WriteFailure},
};

use crate::rig::*;

/// An application whose first attempt has a container, and waits for its record to be stored.
fn allocated_saving() -> (Rig, ApplicationId) {
    let mut rig = Rig::new();
    let app = rig.submit(job());
    rig.hold_writes();
    rig.beat("n1");
    assert_eq!(rig.attempt_state(app.attempt(1)), AttemptState::AllocatedSaving);
    (rig, app)
}

#[test]
fn there_is_no_attempt_until_the_application_is_stored() {
    let mut rig = Rig::new();
    rig.hold_writes();
    let app = rig.submit(job());
    rig.beat("n1");
    assert_eq!(rig.standing(app), (NewSaving, 0));
    rig.release_writes();
    assert_eq!(rig.standing(app), (Accepted, 1));
}

#[test]
fn there_is_no_launch_until_the_attempt_is_stored() {
    let (mut rig, _) = allocated_saving();
    assert!(rig.launches.is_empty());
    rig.release_writes();
    assert_eq!(rig.launches.len(), 1);
}

#[test]
fn an_unmanaged_master_has_no_token_until_its_attempt_is_stored() {
    let mut rig = Rig::new();
    rig.hold_writes();
    let app = rig.submit(job().unmanaged());
    rig.acknowledge_one();
    assert_eq!(rig.attempt_state(app.attempt(1)), AttemptState::LaunchedUnmanagedSaving);
    assert_eq!(rig.report(app).master_token, None);

    let early = rig.store.master_token(app.attempt(1)).unwrap();
    let _ = rig.register_application_master(&early, RegisterRequest::default());
    rig.release_writes();
    assert_eq!(rig.standing(app), (Failed, 1), "registering early fails the attempt");
}

#[test]
fn the_end_is_not_shown_or_confirmed_until_it_is_stored() {
    let mut rig = Rig::new();
    let master = rig.start(job());
    rig.hold_writes();
    assert!(!rig.finish(&master, FinalStatus::Succeeded));
    assert_eq!(rig.held.len(), 2, "the attempt's end and the application's");
    rig.acknowledge_one();
    assert!(!rig.finish(&master, FinalStatus::Failed));
    assert_eq!(rig.report(master.app()).state, Running);

    rig.acknowledge_one();
    assert!(rig.finish(&master, FinalStatus::Failed));
    let report = rig.report(master.app());
    assert_eq!((report.state, report.final_status), (Finished, FinalStatus::Succeeded));
}

#[test]
fn a_kill_while_the_attempt_is_saved_launches_nothing() {
    let (mut rig, app) = allocated_saving();
    assert!(!rig.kill(app));
    assert_eq!(rig.report(app).state, Accepted);
    rig.release_writes();
    assert_eq!(rig.standing(app), (Killed, 1));
    assert_eq!((rig.launches.len(), rig.stops.len(), rig.node_report("n1").containers), (0, 0, 0));
}

#[test]
fn a_master_container_that_ends_while_the_attempt_is_saved_is_not_launched() {
    let (mut rig, app) = allocated_saving();
    rig.unregister_node_manager(node("n1")).unwrap();
    rig.release_writes();
    assert!(rig.launches.is_empty());
    assert_eq!(rig.attempt_state(app.attempt(1)), AttemptState::Failed);
    assert_eq!(rig.standing(app), (Accepted, 2));
}

#[test]
fn a_kill_before_the_application_is_stored_makes_no_attempt() {
    let mut rig = Rig::new();
    rig.hold_writes();
    let app = rig.submit(job());
    assert!(!rig.kill(app));
    rig.release_writes();
    assert_eq!(rig.standing(app), (Killed, 0));
    rig.restart();
    assert_eq!(rig.standing(app), (Killed, 0));
}

#[test]
fn a_failed_attempt_keeps_its_containers_until_its_end_is_stored() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    let task = rig.task(&mut master, "n1");
    rig.ask(&mut master, 1);
    rig.hold_writes();
    rig.exit(master.container(), 1);
    assert_eq!(rig.report(master.app()).attempt.unwrap().state, AttemptState::Running);
    assert_eq!(rig.poll(&mut master).allocated, []);
    assert_eq!(rig.container_state(task.id), AllocationState::Running);

    rig.release_writes();
    assert_eq!(rig.container_state(task.id), AllocationState::Killed);
    assert_eq!(rig.standing(master.app()), (Accepted, 2));
}

#[test]
fn a_master_that_exits_while_its_end_is_saved_skips_finishing() {
    let mut rig = Rig::new();
    let master = rig.start(job());
    rig.hold_writes();
    rig.finish(&master, FinalStatus::Succeeded);
    rig.exit(master.container(), 1);
    rig.kill(master.app());
    rig.release_writes();
    assert!(rig.attempt_path(master.attempt).ends_with(&[AttemptState::FinalSaving, AttemptState::Finished]));
    assert_eq!(rig.phases(master.app()).last(), Some(&ApplicationPhase::Finished));
    assert_eq!(rig.report(master.app()).final_status, FinalStatus::Succeeded);
}

#[test]
fn an_attempt_that_fails_before_a_kill_decides_by_the_retries_left() {
    for (limit, outcome) in [(2, Killed), (1, Failed)] {
        let mut rig = Rig::new();
        let master = rig.start(job().max_attempts(limit));
        rig.hold_writes();
        rig.exit(master.container(), 1);
        rig.kill(master.app());
        rig.release_writes();
        assert_eq!(rig.standing(master.app()), (outcome, 1));
    }
}

#[test]
fn one_acknowledgement_covers_all_earlier_writes_and_may_be_repeated() {
    let mut rig = Rig::new();
    rig.hold_writes();
    let apps = [(); 3].map(|()| rig.submit(job()));
    let second = rig.held[1].0;
    for seq in [second, second, rig.held[0].0] {
        rig.input(RmInput::Persisted(seq));
        assert_eq!(apps.map(|app| rig.report(app).state), [Accepted, Accepted, NewSaving]);
    }
}

#[test]
fn with_no_store_the_same_states_are_visited() {
    let paths = [Storage::Acknowledged, Storage::Immediate, Storage::None].map(|storage| {
        let mut rig = Rig::with(config().storage(storage), &["n1"]);
        let master = rig.start(job());
        rig.finish(&master, FinalStatus::Succeeded);
        rig.exit(master.container(), 0);
        assert_eq!(rig.store.iter().count() == 0, storage == Storage::None);
        (rig.phases(master.app()), rig.attempt_path(master.attempt))
    });
    assert_eq!([&paths[0]; 2], [&paths[1], &paths[2]]);
}

/// Submits an application, and fails the write of its record.
fn fail_first_write(rig: &mut Rig, failure: WriteFailure) -> ApplicationId {
    rig.hold_writes();
    let app = rig.submit(job());
    let (seq, _) = rig.held.pop_front().unwrap();
    rig.input(RmInput::PersistFailed { seq, failure });
    rig.release_writes();
    app
}

#[test]
fn a_record_that_is_too_large_fails_only_its_application() {
    let mut rig = Rig::with(config().fail_fast(true), &["n1"]);
    let app = fail_first_write(&mut rig, WriteFailure::TooLarge);
    assert_eq!((rig.standing(app), rig.halted), ((Failed, 0), false));
    assert!(rig.report(app).diagnostics.contains("large"));
}

#[test]
fn any_other_failed_write_is_waited_for_even_when_later_ones_succeed() {
    let mut rig = Rig::new();
    let stuck = fail_first_write(&mut rig, WriteFailure::Other("disk full".into()));
    let later = rig.submit(job());
    assert_eq!([rig.standing(stuck), rig.standing(later)], [(NewSaving, 0), (Accepted, 1)]);
    assert!(!rig.halted);
}

#[test]
fn with_fail_fast_a_failed_write_halts() {
    let mut rig = Rig::with(config().fail_fast(true), &["n1"]);
    fail_first_write(&mut rig, WriteFailure::Other("disk full".into()));
    assert!(rig.halted);
}
