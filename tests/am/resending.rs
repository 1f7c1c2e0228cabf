//! Lost, late and repeated replies, and ResourceManager restarts.

use std::sync::Arc;

use worsted::{
    am::{AmInput, ClientConfig, Effect, RawMaster, Shutdown, Why},
    protocol::{
        AllocateError, AllocateRequest, Batch, ContainerError, NmCall, NmReply, RegisterError, RegisterRequest,
        Request, RmCall, RmReply, Undelivered,
    },
    records::{AmRmToken, ContainerStatus, ResourceRequest, minutes, secs},
};

use crate::{probe::*, wire::*};

#[test]
fn a_lost_call_is_repeated_unchanged_and_a_new_ask_goes_in_the_next() {
    let mut wire = Wire::new(Probe::wanting(2));
    wire.allocate(nothing());
    let lost = wire.call();
    wire.send(request(2..3, GB));
    assert_eq!(wire.call(), lost);
    assert_eq!(wire.now.as_millis(), 11_000);
    assert!(wire.client.is_busy());

    let mut reply = grants(2..4);
    reply.response_id = 2;
    let reply = RmReply::Allocate(Ok(Arc::new(reply)));
    wire.input(AmInput::RmReply { call: lost.0, reply: reply.clone() });
    wire.input(AmInput::RmReply { call: lost.0, reply });
    assert_eq!(wire.allocate(nothing()), AllocateRequest::new(2).ask(ResourceRequest::new(GB, 1)));
    assert_eq!(wire.accept_starts(), [c(2), c(3)]);
    assert!(!wire.client.is_busy());
}

#[test]
fn response_ids_wrap_with_the_rms() {
    let mut wire = Wire::new(Probe::default());
    let mut reply = nothing();
    reply.response_id = i32::MAX;
    wire.answer(RmReply::Allocate(Ok(Arc::new(reply))));
    assert_eq!([(); 2].map(|()| wire.allocate(nothing()).response_id), [i32::MAX, 0]);
}

#[test]
fn an_undelivered_call_is_repeated_until_patience_runs_out() {
    let mut wire = Wire::new(Probe { config: ClientConfig::default().rm_patience(secs(3)), ..Probe::wanting(1) });
    for second in 0..3 {
        let (call, request) = wire.call();
        assert_eq!(wire.now.as_millis(), second * 1000);
        wire.input(AmInput::RmReply { call, reply: request.undelivered(Undelivered::NotSent("down".into())) });
    }
    wire.advance(minutes(1));
    assert_eq!(wire.seen()[1..], [Seen::Shutdown(Shutdown::Unreachable), Seen::Ended(0, Why::Cancelled)]);
    assert_eq!((wire.exit(), wire.rm_calls), (Some(1), vec![]));
}

#[test]
fn a_new_token_is_used_from_then_on() {
    let mut wire = Wire::new(Probe::default());
    let mut reply = nothing();
    reply.master_token = Some(AmRmToken::from_bytes(b"second"));
    wire.allocate(reply);
    assert!(matches!(wire.call().1, RmCall::Allocate { token, .. } if token.as_bytes() == b"second"));
}

#[test]
fn after_a_failover_asks_releases_and_the_blacklist_are_sent_again() {
    let mut wire = Wire::running(Probe::wanting(3));
    wire.send(action(|_, cx| assert!(cx.request(3, GB) && cx.cancel(&2) && cx.blacklist("n9"))));
    wire.allocate(nothing());
    wire.seen();
    wire.refuse(AllocateError::NotRegistered(FIRST));
    wire.register(registration([c(2), c(3), c(4)].map(container)));
    let again = AllocateRequest::new(0).ask(ResourceRequest::new(GB, 1)).release(c(4)).blacklist("n9");
    assert_eq!(wire.allocate(nothing()), again);
    wire.allocate(grants([5]));
    assert_eq!(wire.accept_starts(), [c(5)]);
    assert_eq!(wire.seen(), [Seen::Granted(3, c(5)), Seen::Started(3)]);
}

#[test]
fn a_confirmed_release_is_not_sent_again() {
    let mut wire = Wire::running(Probe::wanting(1));
    wire.send(cancel(0..1));
    wire.allocate(nothing());
    wire.allocate(aborted(c(2), ContainerStatus::RELEASED));
    wire.refuse(AllocateError::NotRegistered(FIRST));
    wire.register(registration([]));
    assert_eq!(wire.allocate(nothing()), AllocateRequest::new(0));
}

#[test]
fn a_lost_container_that_comes_back_is_released_and_ends_its_task_once() {
    let mut wire = Wire::running(Probe { retries: Some(GB), ..Probe::wanting(1) });
    wire.allocate(aborted(c(2), ContainerStatus::NODE_LOST));
    wire.allocate(nothing());
    wire.allocate(grants([3]));
    wire.refuse(AllocateError::NotRegistered(FIRST));
    wire.register(registration([c(2), c(3)].map(container)));
    assert_eq!(wire.allocate(nothing()), AllocateRequest::new(0).release(c(2)));
    wire.allocate(aborted(c(2), ContainerStatus::RELEASED));
    wire.allocate(aborted(c(2), ContainerStatus::NODE_LOST));
    assert_eq!(wire.seen(), [Seen::Ended(0, Why::NodeLost), Seen::Granted(0, c(3)), Seen::OtherEnded(c(2))]);
}

#[test]
fn a_release_that_the_rm_refuses_is_dropped() {
    let mut wire = Wire::running(Probe::wanting(2));
    wire.send(cancel(0..2));
    wire.refuse(AllocateError::ForeignRelease(c(2)));
    assert_eq!(wire.allocate(nothing()).release, [c(3)]);
}

#[test]
fn a_first_attempt_carries_on_when_its_registrations_reply_was_lost() {
    let mut wire = Wire::unregistered(Probe::wanting(1), FIRST);
    let RmCall::Register { request, .. } = wire.call().1 else { panic!("it should register") };
    assert_eq!(request, RegisterRequest::default().host("n0"));
    wire.answer(RmReply::Register(Err(RegisterError::AlreadyRegistered(FIRST).into())));
    wire.send(action(|_, cx| assert_eq!(cx.maximum(), None)));
    assert_eq!(totals(&wire.allocate(nothing())), [(0, 1)]);
}

#[test]
fn a_later_attempt_exits_when_it_may_have_missed_inherited_containers() {
    let mut wire = Wire::unregistered(Probe::wanting(1), SECOND);
    wire.call();
    wire.answer(RmReply::Register(Err(RegisterError::AlreadyRegistered(SECOND).into())));
    assert_eq!(wire.seen(), [Seen::Shutdown(Shutdown::Register(RegisterError::AlreadyRegistered(SECOND)))]);
    assert_eq!(wire.exit(), Some(1));
}

#[test]
fn messages_wait_for_the_start_and_others_types_are_ignored() {
    let mut wire = Wire::unregistered(Probe::default(), FIRST);
    wire.send(action(|probe, _| probe.seen.push(Seen::Tick(1))));
    wire.input(AmInput::Message(Box::new("not an action")));
    assert_eq!(wire.seen(), []);
    wire.register(registration([]));
    assert_eq!(wire.seen(), [Seen::Start, Seen::Tick(1)]);
}

#[test]
fn a_nudge_brings_the_heartbeat_forward_but_one_call_is_under_way_at_most() {
    let mut wire = Wire::running(Probe::default());
    let before = wire.now;
    wire.input(AmInput::Nudge);
    wire.input(AmInput::Nudge);
    wire.allocate(nothing());
    wire.allocate(nothing());
    assert_eq!((wire.now, wire.rm_calls), (before, vec![]));
}

#[test]
fn after_a_failover_nodes_are_asked_about_the_containers_that_the_rm_may_not_know() {
    let mut wire = Wire::running(Probe::wanting(3));
    wire.refuse(AllocateError::NotRegistered(FIRST));
    wire.register(registration([]));
    wire.advance(secs(10));
    let Effect::CallNm { call, request: NmCall::Statuses { containers, .. }, .. } = wire.effect() else {
        panic!("it should ask the node")
    };
    assert_eq!(containers, [c(2), c(3), c(4)]);
    let succeeded = vec![ContainerStatus::running(c(2)), ContainerStatus::complete(c(3), 0)];
    let batch = Batch { succeeded, failed: vec![(c(4), ContainerError::Unknown)] };
    wire.input(AmInput::NmReply { call, reply: NmReply::Statuses(Ok(batch)) });
    assert_eq!(wire.seen(), [Seen::Ended(1, Why::Exited), Seen::Ended(2, Why::NodeLost)]);
    assert!(wire.client.master().ends[0].is_success());
}

#[test]
fn the_roll_call_can_be_turned_off() {
    let mut wire = Wire::running(Probe { config: ClientConfig::default().roll_call(false), ..Probe::wanting(1) });
    wire.refuse(AllocateError::NotRegistered(FIRST));
    wire.register(registration([]));
    wire.advance(minutes(5));
    assert!(wire.others.is_empty() && wire.seen().is_empty());
}
