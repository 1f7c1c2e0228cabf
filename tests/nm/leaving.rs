//! Shutting down.

use worsted::{
    nm::{NmInput, NmOutput, Signal, StopCause},
    protocol::*,
    records::*,
};

use crate::rig::*;

#[test]
fn a_node_stops_its_containers_then_unregisters_then_stops() {
    let mut rig = Rig::new();
    rig.run(id(1), work());
    rig.input(NmInput::Shutdown);
    assert_eq!(rig.orders(), [signal(id(1), Signal::Terminate)]);
    assert_eq!(rig.try_start(&claims(id(2)), work()), Err(StartError::ShuttingDown));
    assert_eq!(rig.call(), None);

    rig.exit(id(1), 1, 143);
    assert_eq!(rig.orders(), [cleanup(id(1)), cleanup_application(APP)]);
    let (call, request) = rig.call().unwrap();
    assert_eq!(request, RmCall::UnregisterNode { node: node() });
    assert!(!rig.nm.is_stopped());

    rig.reply(call, RmReply::UnregisterNode(Ok(())));
    rig.input(NmInput::Shutdown);
    rig.input(NmInput::Nudge);
    assert_eq!(rig.orders(), [NmOutput::Stopped(StopCause::Requested)]);
    assert_eq!((rig.call(), rig.nm.poll_timeout()), (None, None));
    assert!(rig.nm.is_stopped() && !rig.nm.is_busy());
}

#[test]
fn an_absent_rm_does_not_keep_a_node_from_stopping() {
    let mut rig = Rig::with(config().call_timeout(secs(2)));
    rig.input(NmInput::Shutdown);
    for _ in 0..3 {
        assert!(matches!(rig.call(), Some((_, RmCall::UnregisterNode { .. }))));
        rig.pass(secs(2));
    }
    assert_eq!(rig.call(), None);
    assert_eq!(rig.orders(), [NmOutput::Stopped(StopCause::Requested)]);
}

#[test]
fn a_dismissed_node_stops_without_unregistering() {
    let mut rig = Rig::with(config().kill_delay(secs(5)));
    rig.run(id(1), work());
    rig.beat(|reply| (reply.action, reply.diagnostics) = (NodeAction::Shutdown, "excluded".into()));
    assert_eq!(rig.nm.poll_timeout(), Some(START + secs(5)));
    rig.exit(id(1), 1, 143);
    assert_eq!(rig.orders().last(), Some(&NmOutput::Stopped(StopCause::Dismissed("excluded".into()))));
    assert_eq!(rig.call(), None);
}

#[test]
fn a_refused_node_stops() {
    let mut rig = Rig::unregistered(config());
    let (call, _) = rig.call().unwrap();
    let refusal = NodeRefusal::Excluded("n1".into());
    rig.reply(call, RmReply::RegisterNode(Err(refusal.clone().into())));
    assert_eq!(rig.orders(), [NmOutput::Stopped(StopCause::Refused(refusal))]);
}
