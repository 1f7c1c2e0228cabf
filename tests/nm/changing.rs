//! Updates, signals and re-initialisation.

use worsted::{
    nm::{NmInput, NmOutput, Signal},
    protocol::{Reinitialization::*, *},
    records::*,
    token::ContainerClaims,
};

use crate::rig::*;

fn sized(version: u32, memory: i64) -> ContainerClaims {
    ContainerClaims { version, resource: Resource::new(memory, 1), ..claims(id(1)) }
}

fn running() -> Rig {
    let mut rig = Rig::new();
    rig.run(id(1), work());
    rig
}

/// Lets the process die of the signal that it has been sent, and returns the command that runs next.
fn succeed(rig: &mut Rig, run: u32) -> String {
    assert_eq!(rig.orders(), [signal(id(1), Signal::Terminate)]);
    rig.exit(id(1), run, 143);
    let spawn = rig.spawned();
    assert_eq!(spawn.run, run + 1);
    spawn.command
}

#[test]
fn a_growth_is_reported_once_and_is_what_the_node_registers_with() {
    let mut rig = running();
    rig.update(&sized(1, 2048)).unwrap();
    assert_eq!(rig.update(&sized(2, 4096)), Err(ContainerError::StillGrowing));
    assert_eq!(rig.beat(NORMAL).extras.unwrap().grown, [(id(1), Resource::new(2048, 1))]);
    assert_eq!(rig.beat(NORMAL).extras, None);
    rig.input(NmInput::Restarted);
    let held = rig.admit(0, START).containers.remove(0).container;
    assert_eq!((held.version, held.resource.memory_mb), (1, 2048));
}

#[test]
fn an_update_needs_a_fresh_token_of_a_later_version_for_a_live_container() {
    let mut rig = running();
    assert_eq!(rig.update(&sized(0, 2048)), Err(ContainerError::OldVersion { current: 0 }));
    assert_eq!(rig.update(&ContainerClaims { id: id(2), ..sized(1, 2048) }), Err(ContainerError::Unknown));
    let foreign = ContainerClaims { id: OTHER_APP.attempt(1).container(1), ..sized(1, 2048) };
    assert_eq!(rig.update(&foreign), Err(ContainerError::OtherApplication));
    let earlier = ContainerClaims { rm_started: Timestamp::ZERO, ..sized(1, 2048) };
    assert_eq!(rig.update(&earlier), Err(ContainerError::StaleToken));
    rig.pass(minutes(11));
    assert_eq!(rig.update(&sized(1, 2048)), Err(ContainerError::StaleToken));
}

#[test]
fn the_resource_manager_can_update_and_signal_through_a_heartbeat() {
    let (mut rig, mut orders) = (running(), NodeOrders::default());
    orders.update.push(sized(3, 512).into_container(sized(3, 512).sign(&keys(0).container)));
    orders.signal = vec![(id(1), SignalCommand::ThreadDump), (id(1), SignalCommand::ForcefulShutdown)];
    rig.beat(|reply| reply.orders = Some(Box::new(orders)));
    assert_eq!(rig.orders(), [signal(id(1), Signal::Quit), signal(id(1), Signal::Kill)]);
    assert_eq!(rig.update(&sized(3, 512)), Err(ContainerError::OldVersion { current: 3 }));
}

#[test]
fn a_process_that_dies_of_a_signal_keeps_its_own_status() {
    let (mut rig, token) = (running(), nm_token(APP.attempt(1), 0));
    let sent = rig.nm.at(START).signal_containers(&token, vec![id(1), id(2)], SignalCommand::GracefulShutdown).unwrap();
    assert_eq!(sent, Batch { succeeded: vec![id(1)], failed: vec![(id(2), ContainerError::Unknown)] });
    assert_eq!(rig.orders(), [signal(id(1), Signal::Terminate)]);
    rig.exit(id(1), 1, 143);
    assert_eq!(rig.ended(id(1)), Some(143));
}

#[test]
fn an_upgrade_survives_a_restart_and_can_be_rolled_back_once() {
    let mut rig = running();
    rig.reinitialize(id(1), Upgrade(Box::new(Launch::command("new")))).unwrap();
    let busy = ContainerError::NotRunning(LaunchState::ReinitializingAwaitingKill);
    assert_eq!(rig.reinitialize(id(1), Restart), Err(busy));
    assert_eq!(succeed(&mut rig, 1), "new");
    rig.reinitialize(id(1), Restart).unwrap();
    assert_eq!(succeed(&mut rig, 2), "new");
    rig.reinitialize(id(1), Rollback).unwrap();
    assert_eq!(succeed(&mut rig, 3), "work");
    assert_eq!(rig.reinitialize(id(1), Rollback), Err(ContainerError::NothingUncommitted));
    assert_eq!(rig.ended(id(1)), None);
}

#[test]
fn an_upgrade_that_fails_rolls_itself_back_after_its_retries() {
    let mut rig = running();
    let new = Launch::command("new").retry(RetryPolicy::new(RetryOn::AnyFailure, 1));
    rig.reinitialize(id(1), Upgrade(Box::new(new))).unwrap();
    succeed(&mut rig, 1);
    rig.exit(id(1), 2, 1);
    rig.pass(secs(1));
    assert_eq!(rig.spawned().command, "new");
    rig.exit(id(1), 3, 1);
    assert_eq!(rig.spawned().command, "work");
    rig.exit(id(1), 4, 7);
    assert_eq!(rig.ended(id(1)), Some(7));
}

#[test]
fn what_is_committed_has_nothing_to_go_back_to() {
    for (how, commits) in [(Upgrade as fn(_) -> _, true), (Replace, false)] {
        let mut rig = running();
        rig.reinitialize(id(1), how(Box::new(Launch::command("new")))).unwrap();
        succeed(&mut rig, 1);
        assert_eq!(rig.reinitialize(id(1), Commit).is_ok(), commits);
        rig.exit(id(1), 2, 1);
        assert_eq!(rig.ended(id(1)), Some(1));
    }
}

#[test]
fn the_old_process_runs_on_until_the_new_files_are_there() {
    let mut rig = running();
    for result in [Err("no such file".into()), Ok(())] {
        rig.reinitialize(id(1), Replace(Box::new(with_file().env("V", "2")))).unwrap();
        assert!(matches!(rig.orders()[..], [NmOutput::Localize(_)]));
        rig.input(NmInput::Localized { container: id(1), result });
    }
    assert_eq!(rig.orders(), [signal(id(1), Signal::Terminate)]);
    rig.pass(millis(250));
    assert_eq!(rig.orders(), [signal(id(1), Signal::Kill)]);
    rig.exit(id(1), 1, 137);
    assert_eq!(rig.spawned().environment["V"], "2");
}

#[test]
fn a_folder_is_not_removed_while_new_files_are_fetched_into_it() {
    let mut rig = running();
    rig.reinitialize(id(1), Upgrade(Box::new(with_file()))).unwrap();
    rig.orders();
    rig.exit(id(1), 1, 0);
    assert_eq!(rig.orders(), []);
    rig.input(NmInput::Localized { container: id(1), result: Ok(()) });
    assert_eq!((rig.orders(), rig.ended(id(1))), (vec![cleanup(id(1))], Some(0)));
}

#[test]
fn a_stop_wins_over_a_re_initialisation() {
    let mut rig = running();
    rig.reinitialize(id(1), Restart).unwrap();
    assert!(rig.stop(id(1)).failed.is_empty());
    rig.exit(id(1), 1, 143);
    assert_eq!(rig.ended(id(1)), Some(-105));
}

#[test]
fn a_bad_launch_or_an_opportunistic_container_is_refused_and_nothing_changes() {
    let mut rig = running();
    let climbing = work().local_resource("../x", LocalResource::file("/srv/x"));
    for launch in [climbing, Launch::command("a\0b")] {
        assert!(matches!(rig.reinitialize(id(1), Upgrade(Box::new(launch))), Err(ContainerError::InvalidLaunch(_))));
    }
    rig.update(&ContainerClaims { execution_type: ExecutionType::Opportunistic, ..sized(1, 1024) }).unwrap();
    assert_eq!(rig.reinitialize(id(1), Restart), Err(ContainerError::Opportunistic));
    assert_eq!(rig.reinitialize(OTHER_APP.attempt(1).container(1), Restart), Err(ContainerError::OtherApplication));
    assert_eq!(rig.orders(), []);
}
