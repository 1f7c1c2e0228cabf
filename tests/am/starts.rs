//! Starting containers on their nodes.

use worsted::{
    am::{AmInput, StartFailure, Why},
    protocol::{AllocateError, NmReply, NodeAccessError, RegisterError, RmReply, StartError},
    records::{ContainerStatus, Launch, Timestamp, minutes, secs},
    token::TokenError,
};

use crate::{probe::*, wire::*};

/// Task 0's start in container 2 is under way.
fn starting(probe: Probe) -> Wire {
    let mut wire = Wire::new(Probe { initial: 0..1, ..probe });
    wire.allocate(nothing());
    wire.allocate(grants([2]));
    wire.seen();
    wire
}

#[test]
fn a_nodes_token_is_kept_for_later_containers() {
    let mut wire = Wire::new(Probe::wanting(2));
    wire.allocate(grants([2]));
    let mut reply = grants([3]);
    reply.nm_tokens.clear();
    wire.allocate(reply);
    assert_eq!(wire.accept_starts(), [c(2), c(3)]);
}

#[test]
fn a_start_with_no_token_fails() {
    let mut wire = Wire::new(Probe::wanting(1));
    let mut reply = grants([2]);
    reply.nm_tokens.clear();
    wire.allocate(reply);
    assert_eq!(wire.seen().last(), Some(&Seen::Ended(0, Why::StartFailed(StartFailure::NoToken))));
}

#[test]
fn a_container_held_too_long_is_refused_released_and_asked_for_again() {
    let mut wire = starting(Probe { retries: Some(GB), ..Probe::default() });
    let refusal = StartError::TokenExpired { expired: Timestamp::ZERO, now: wire.now };
    wire.refuse_start(refusal.clone());
    let next = wire.allocate(aborted(c(2), ContainerStatus::EXPIRED));
    assert_eq!((totals(&next), next.release), (vec![(0, 1)], vec![c(2)]));
    assert_eq!(wire.seen(), [Seen::Ended(0, Why::StartFailed(StartFailure::Refused(refusal)))]);
    assert_eq!(wire.client.master().failures(), 0);
}

#[test]
fn a_repeated_start_that_finds_the_container_started_has_succeeded() {
    let mut wire = starting(Probe::default());
    wire.advance(secs(10));
    assert_eq!(wire.starts[0], wire.starts[1]);
    wire.refuse_start(StartError::AlreadyStarted);
    wire.accept_starts();
    assert_eq!(wire.seen(), [Seen::Started(0)]);
}

#[test]
fn a_node_that_is_not_ready_is_tried_again() {
    let mut wire = starting(Probe::default());
    let (call, _) = wire.starts.remove(0);
    wire.input(AmInput::NmReply { call, reply: NmReply::Start(Err(NodeAccessError::NotReady.into())) });
    wire.advance(secs(1));
    assert_eq!(wire.accept_starts(), [c(2)]);
    assert_eq!(wire.seen(), [Seen::Started(0)]);
}

#[test]
fn a_silent_node_fails_the_start_after_three_minutes() {
    let mut wire = starting(Probe::default());
    wire.advance(secs(179));
    assert_eq!(wire.seen(), []);
    wire.advance(secs(1));
    assert_eq!(wire.seen(), [Seen::Ended(0, Why::StartFailed(StartFailure::Unreachable))]);
}

#[test]
fn cancelling_during_a_start_releases_the_container_and_stops_the_retries() {
    let mut wire = starting(Probe::default());
    wire.send(cancel(0..1));
    assert_eq!(wire.allocate(nothing()).release, [c(2)]);
    wire.advance(minutes(5));
    assert_eq!(wire.accept_starts(), [c(2)]);
    assert_eq!(wire.seen(), [Seen::Ended(0, Why::Cancelled)]);
}

#[test]
fn a_container_is_started_once_and_only_if_it_is_granted() {
    let mut wire = starting(Probe { holds: true, ..Probe::default() });
    wire.send(action(|_, cx| {
        assert_eq!([c(3), c(2), c(2)].map(|id| cx.start(id, Launch::command("work"))), [false, true, false]);
    }));
    assert_eq!(wire.accept_starts(), [c(2)]);
}

#[test]
fn a_refused_token_shuts_the_attempt_down_only_if_its_successor_may_have_been_lost() {
    for (token_comes, exit) in [(true, None), (false, Some(1))] {
        let mut wire = Wire::running(Probe::wanting(1));
        wire.refuse(AllocateError::NotRegistered(FIRST));
        wire.answer(RmReply::Register(Err(RegisterError::AlreadyRegistered(FIRST).into())));
        wire.send(request(1..2, GB));
        let mut reply = grants([3]);
        reply.nm_tokens.retain(|_| token_comes);
        wire.allocate(reply);
        let reply = NmReply::Start(Err(NodeAccessError::NmToken(TokenError::UnknownKey).into()));
        wire.input(AmInput::NmReply { call: wire.starts[0].0, reply });
        assert_eq!(wire.exit(), exit);
    }
}
