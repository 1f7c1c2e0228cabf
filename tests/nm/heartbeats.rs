//! Registering, heartbeats, lost calls and resynchronising.

use worsted::{
    nm::{NmInput, NmOutput, NodeManager, Signal},
    protocol::*,
    records::*,
};

use crate::rig::*;

fn resync(keep_containers: bool) -> impl FnOnce(&mut NodeHeartbeatResponse) {
    move |reply| reply.action = NodeAction::Resync { keep_containers }
}

#[test]
fn a_node_registers_and_then_beats_at_the_rms_pace() {
    let mut rig = Rig::unregistered(config().rack("/r1"));
    assert!(!rig.nm.is_registered());
    assert_eq!(rig.admit(0, START), NodeRegistration::new(node(), Resource::new(8192, 8)).rack("/r1"));
    assert!(rig.nm.is_registered());
    assert_eq!(rig.beat(|reply| reply.interval = secs(3)).response_id, 0);

    rig.pass(millis(2999));
    assert_eq!(rig.call(), None);
    rig.pass(millis(1));
    assert!(rig.nm.is_busy());
    assert_eq!(rig.beat(|reply| reply.interval = secs(0)).response_id, 1);
    assert_eq!(rig.nm.poll_timeout(), Some(rig.now + millis(1)));
}

#[test]
fn health_goes_with_the_next_heartbeat() {
    let mut rig = Rig::new();
    for health in [NodeHealth::Unhealthy("disk full".into()), NodeHealth::Healthy] {
        rig.input(NmInput::Health(health.clone()));
        assert_eq!(rig.beat(NORMAL).health, health);
    }
}

#[test]
fn an_unanswered_call_is_repeated_unchanged_and_news_follows_its_answer() {
    let mut rig = Rig::new();
    rig.run(id(1), work());
    rig.input(NmInput::Nudge);
    let first = rig.call().unwrap();
    rig.exit(id(1), 1, 0);
    rig.input(NmInput::Nudge);
    rig.pass(millis(9999));
    assert_eq!(rig.call(), None);
    rig.pass(millis(1));
    assert_eq!(rig.call().as_ref(), Some(&first));

    let (call, RmCall::Heartbeat { heartbeat }) = first else { panic!("not a heartbeat") };
    rig.reply(call, response(&heartbeat, NORMAL));
    rig.reply(call, response(&heartbeat, |reply| reply.action = NodeAction::Shutdown));
    assert!(rig.nm.is_busy() && rig.nm.is_registered(), "the second answer is ignored");
    assert_eq!(rig.beat(NORMAL).containers, [ContainerStatus::complete(id(1), 0)]);
}

#[test]
fn a_failed_call_is_repeated_after_a_second_or_a_nudge() {
    let mut rig = Rig::unregistered(config());
    let sent = rig.call().unwrap();
    rig.reply(sent.0, sent.1.undelivered(Undelivered::NotSent("down".into())));
    assert_eq!(rig.call(), None);
    rig.pass(secs(1));
    assert_eq!(rig.call().as_ref(), Some(&sent));

    rig.reply(sent.0, RmReply::UnregisterNode(Ok(())));
    rig.input(NmInput::Nudge);
    assert_eq!(rig.call(), Some(sent), "an answer of the wrong kind is a failure too");
}

#[test]
fn an_end_is_reported_until_the_rm_says_to_forget_it() {
    let mut rig = Rig::new();
    rig.run(id(1), work());
    rig.exit(id(1), 1, 0);
    assert_eq!(rig.beat(NORMAL).containers.len(), 1);
    assert_eq!(rig.beat(|reply| reply.forget = vec![id(1)]).containers.len(), 1);
    assert_eq!(rig.beat(NORMAL).containers, []);
}

#[test]
fn a_container_forgotten_too_early_is_reported_to_its_end() {
    let mut rig = Rig::new();
    rig.run(id(1), work());
    rig.beat(|reply| reply.forget = vec![id(1)]);
    assert_eq!(rig.beat(NORMAL).containers, [ContainerStatus::running(id(1))]);
    rig.exit(id(1), 1, 0);
    assert_eq!(rig.beat(NORMAL).containers, [ContainerStatus::complete(id(1), 0)]);
    assert_eq!(rig.beat(NORMAL).containers, []);
}

#[test]
fn after_an_rm_restart_the_node_brings_its_containers_and_refuses_old_grants() {
    let mut rig = Rig::new();
    rig.run(id(1), work());
    rig.run(id(2), work());
    rig.exit(id(2), 1, 0);
    rig.orders();
    rig.beat(resync(true));
    assert_eq!(rig.start_all(Vec::new()), Err(NodeAccessError::NotReady.into()));
    assert_eq!(rig.ended(id(1)), None, "statuses are still given");

    let registration = rig.admit(1, START + secs(5));
    let recovered = |status: ContainerStatus| RecoveredContainer {
        container: claims(status.id).into_container(ContainerToken::default()),
        status,
    };
    let statuses = [ContainerStatus::running(id(1)), ContainerStatus::complete(id(2), 0)];
    assert_eq!(registration.containers, statuses.map(recovered));
    assert_eq!(registration.applications, [APP]);
    assert_eq!(rig.beat(NORMAL).response_id, 0);
    assert_eq!(rig.try_start(&claims(id(3)), work()), Err(StartError::EarlierResourceManager));
    assert_eq!(rig.orders(), []);
}

#[test]
fn without_work_preservation_it_registers_once_its_containers_are_dead() {
    let mut rig = Rig::new();
    rig.run(id(1), work());
    rig.beat(resync(false));
    assert_eq!(rig.orders(), [signal(id(1), Signal::Terminate)]);
    rig.input(NmInput::Nudge);
    assert_eq!(rig.call(), None);

    rig.exit(id(1), 1, 143);
    assert_eq!(rig.admit(1, START).containers[0].status.exit_status, ExitStatus::KILLED_BY_RESOURCEMANAGER);
}

#[test]
fn an_rm_that_always_says_resync_cannot_make_the_node_spin() {
    let mut rig = Rig::unregistered(config());
    for keep_containers in [true, false] {
        rig.admit(0, START);
        rig.beat(resync(keep_containers));
        assert_eq!(rig.call(), None);
        rig.pass(secs(1));
    }
    assert!(matches!(rig.call(), Some((_, RmCall::RegisterNode { .. }))));
}

#[test]
fn moves_are_put_out_only_when_traced() {
    let mut rig = Rig::unregistered(config());
    rig.nm = NodeManager::new(config(), START);
    rig.admit(0, START);
    rig.start(id(1), work());
    assert_eq!(rig.visited(id(1)), []);
    assert!(matches!(rig.orders()[..], [NmOutput::Spawn(_)]));
}
