//! Which calls and entries a node refuses.

use worsted::{
    protocol::*,
    records::*,
    token::{ContainerClaims, NodeClaims, TokenError},
};

use crate::rig::*;

fn tampered(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    *bytes.last_mut().unwrap() ^= 1;
    bytes
}

#[test]
fn entries_fail_one_by_one() {
    let mut rig = Rig::new();
    rig.run(id(3), work());
    rig.pass(secs(1));
    let expired = ContainerClaims { expires: START, ..claims(id(2)) };

    let batch = rig.start_all([expired, claims(id(1)), claims(id(3))].iter().map(|c| entry(c, work())).collect());

    let too_late = StartError::TokenExpired { expired: START, now: rig.now };
    let failed = vec![(id(2), too_late), (id(3), StartError::AlreadyStarted)];
    assert_eq!(batch, Ok(Batch { succeeded: vec![id(1)], failed }));
    assert_eq!(rig.spawned().container, id(1));
}

#[test]
fn a_token_is_good_at_its_expiry_and_not_a_millisecond_later() {
    let mut rig = Rig::new();
    rig.pass(minutes(10));
    assert_eq!(rig.try_start(&claims(id(1)), work()), Ok(()));
    rig.pass(millis(1));
    assert!(matches!(rig.try_start(&claims(id(2)), work()), Err(StartError::TokenExpired { .. })));

    rig.now = START;
    assert!(rig.try_start(&claims(id(2)), work()).is_err(), "time does not run backwards");
}

#[test]
fn a_bad_container_token_fails_the_call_but_earlier_entries_stay_started() {
    let elsewhere = ContainerClaims { node: NodeId::new("n1", 8042), ..claims(id(2)) };
    let good = claims(id(2)).sign(&keys(0).container);
    let refused = |cause| NodeAccessError::ContainerToken { entry: 1, cause };
    for (token, error) in [
        (elsewhere.sign(&keys(0).container), NodeAccessError::WrongNode { token_for: elsewhere.node, node: node() }),
        (ContainerToken::default(), refused(TokenError::Malformed)),
        (ContainerToken::from_bytes(&tampered(good.as_bytes())), refused(TokenError::Forged)),
        (claims(id(2)).sign(&keys(9).container), refused(TokenError::UnknownKey)),
    ] {
        let mut rig = Rig::new();
        let bad = StartContainerRequest { token, launch: work() };
        let entries = vec![entry(&claims(id(1)), work()), bad, entry(&claims(id(3)), work())];
        assert_eq!(rig.start_all(entries), Err(error.into()));
        assert_eq!(rig.nm.containers().collect::<Vec<_>>(), [(id(1), LaunchState::Running)]);
    }
}

#[test]
fn a_bad_nm_token_fails_every_call() {
    let elsewhere = NodeClaims { attempt: APP.attempt(1), node: NodeId::new("n2", 8041), user: "ann".into() };
    let of = |bytes: &[u8]| NmToken { node: node(), token: Opaque::from_bytes(bytes) };
    for (token, error) in [
        // Only the signed claims count, not the label outside them.
        (
            of(elsewhere.sign(&keys(0).node).token.as_bytes()),
            NodeAccessError::WrongNode { token_for: elsewhere.node, node: node() },
        ),
        (of(&[]), NodeAccessError::NmToken(TokenError::Malformed)),
        (of(&tampered(nm_token(APP.attempt(1), 0).token.as_bytes())), NodeAccessError::NmToken(TokenError::Forged)),
        (nm_token(APP.attempt(1), 9), NodeAccessError::NmToken(TokenError::UnknownKey)),
    ] {
        let mut rig = Rig::new();
        rig.run(id(1), work());
        let (mut nm, error) = (rig.nm.at(START), CallError::Refused(error));
        assert_eq!(nm.start_containers(&token, vec![entry(&claims(id(2)), work())]).unwrap_err(), error);
        assert_eq!(nm.stop_containers(&token, vec![id(1)]).unwrap_err(), error);
        assert_eq!(nm.container_statuses(&token, vec![id(1)]).unwrap_err(), error);
        assert_eq!(rig.orders(), []);
    }
}

#[test]
fn an_entry_fails_at_its_first_fault_and_leaves_its_token_unused() {
    let mut rig = Rig::new();
    let mut launch = work().local_resource("a", LocalResource::file(""));
    launch.service_data.insert("shuffle".into(), Opaque::default());
    let mut grant = ContainerClaims { expires: Timestamp::ZERO, rm_started: Timestamp::ZERO, ..claims(id(1)) };

    let batch = rig.nm.at(START).start_containers(&nm_token(OTHER_APP.attempt(1), 0), vec![entry(&grant, work())]);
    assert_eq!(batch.unwrap().failed, [(id(1), StartError::OtherApplication)]);
    assert!(matches!(rig.try_start(&grant, launch.clone()), Err(StartError::TokenExpired { .. })));
    grant.expires = START;
    assert_eq!(rig.try_start(&grant, launch.clone()), Err(StartError::EarlierResourceManager));
    grant.rm_started = START;
    assert_eq!(rig.try_start(&grant, launch.clone()), Err(StartError::UnknownService("shuffle".into())));
    launch.service_data.clear();
    assert!(matches!(rig.try_start(&grant, launch), Err(StartError::InvalidLocalResource { .. })));
    assert_eq!(rig.orders(), []);
    assert_eq!(rig.try_start(&grant, work()), Ok(()));
}

#[test]
fn a_token_cannot_be_used_again_after_its_container_is_forgotten() {
    let mut rig = Rig::new();
    let grant = ContainerClaims { expires: START + minutes(60), ..claims(id(1)) };
    rig.try_start(&grant, work()).unwrap();
    rig.exit(id(1), 1, 0);
    rig.beat(|reply| reply.clean_up = vec![APP]);
    assert_eq!(rig.nm.containers().count(), 0);

    rig.pass(minutes(60));
    assert_eq!(rig.try_start(&grant, work()), Err(StartError::AlreadyStarted));
    rig.pass(millis(1));
    assert!(matches!(rig.try_start(&grant, work()), Err(StartError::TokenExpired { .. })));
}

#[test]
fn the_newest_key_and_the_one_before_are_accepted() {
    let mut rig = Rig::new();
    rig.beat(|reply| reply.keys = Some(Box::new(keys(1))));
    let heartbeat = rig.beat(|reply| reply.keys = Some(Box::new(keys(1))));
    assert_eq!(heartbeat.keys, Some(keys(1).ids()));
    assert_eq!(rig.try_start(&claims(id(1)), work()), Ok(()));

    // Only the container key moves on.
    rig.beat(|reply| reply.keys = Some(Box::new(NodeKeys { container: keys(2).container, ..keys(1) })));
    let retired = NodeAccessError::ContainerToken { entry: 0, cause: TokenError::UnknownKey };
    assert_eq!(rig.start_all(vec![entry(&claims(id(2)), work())]), Err(retired.into()));
    let fresh = StartContainerRequest { token: claims(id(2)).sign(&keys(2).container), launch: work() };
    assert_eq!(rig.start_all(vec![fresh]).unwrap().succeeded, [id(2)]);
}

#[test]
fn the_key_of_an_attempts_last_start_still_stops_but_starts_nothing() {
    let mut rig = Rig::new();
    rig.run(id(1), work());
    for serial in [1, 2] {
        rig.beat(|reply| reply.keys = Some(Box::new(keys(serial))));
    }
    let retired = CallError::Refused(NodeAccessError::NmToken(TokenError::UnknownKey));
    assert_eq!(rig.start_all(Vec::new()).unwrap_err(), retired);
    assert_eq!(rig.ended(id(1)), None);
    assert_eq!(rig.stop(id(1)).succeeded, [id(1)]);

    let other_attempt = nm_token(APP.attempt(2), 0);
    assert_eq!(rig.nm.at(START).stop_containers(&other_attempt, vec![id(1)]).unwrap_err(), retired);
}

#[test]
fn an_attempt_reaches_its_applications_containers_and_no_others() {
    let mut rig = Rig::new();
    let foreign = OTHER_APP.attempt(1).container(1);
    rig.run(id(1), work());
    rig.run(foreign, work());
    let (token, asked) = (nm_token(APP.attempt(2), 0), vec![foreign, id(9), id(1)]);
    let failed = vec![(foreign, ContainerError::OtherApplication), (id(9), ContainerError::Unknown)];

    let statuses = rig.nm.at(START).container_statuses(&token, asked.clone());
    assert_eq!(statuses, Ok(Batch { succeeded: vec![ContainerStatus::running(id(1))], failed: failed.clone() }));
    assert_eq!(rig.nm.at(START).stop_containers(&token, asked), Ok(Batch { succeeded: vec![id(1)], failed }));
    assert_eq!(rig.visited(foreign).last(), Some(&LaunchState::Running));
}

#[test]
fn a_node_answers_nothing_before_it_has_registered() {
    let mut rig = Rig::unregistered(config());
    assert_eq!(rig.start_all(Vec::new()), Err(NodeAccessError::NotReady.into()));
    let call = NmCall::Stop { token: nm_token(APP.attempt(1), 0), containers: vec![id(1)] };
    assert_eq!(rig.nm.handle_call(START, call), NmReply::Stop(Err(NodeAccessError::NotReady.into())));
}
