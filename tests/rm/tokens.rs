//! The three kinds of token, and the roll-over of their keys.

use worsted::{
    protocol::*,
    records::*,
    token::{ContainerClaims, NodeClaims, TokenError},
};

use crate::rig::*;

const DAY: std::time::Duration = minutes(24 * 60);

#[test]
fn an_nm_token_comes_once_per_node_and_key() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    let first = rig.offer(&mut master, 1, "n1");
    assert_eq!(first.nm_tokens.len(), 1, "although the master runs on that node");
    let claims = NodeClaims::verify(&first.nm_tokens[0], [&rig.node("n1").keys[0].node]);
    assert_eq!(claims, Ok(NodeClaims { attempt: master.attempt, node: node("n1"), user: USER.into() }));
    assert_eq!(rig.offer(&mut master, 1, "n1").nm_tokens, []);

    rig.live(DAY + secs(899), &mut [&mut master]);
    assert_eq!(rig.offer(&mut master, 1, "n1").nm_tokens, []);
    rig.sleep(secs(2));
    let switched = rig.offer(&mut master, 1, "n1");
    assert_eq!(switched.nm_tokens.len(), 1);
    assert_eq!(NodeClaims::verify(&switched.nm_tokens[0], [&rig.node("n1").keys[1].node]), claims);
}

#[test]
fn a_node_that_registers_again_needs_a_new_nm_token() {
    let mut rig = Rig::with(config(), &["n1", "n2"]);
    let mut master = rig.start(job());
    for host in ["n1", "n2"] {
        assert_eq!(rig.offer(&mut master, 1, host).nm_tokens.len(), 1);
    }
    rig.add_node("n2");
    assert_eq!(["n1", "n2"].map(|host| rig.offer(&mut master, 1, host).nm_tokens.len()), [0, 1]);
}

#[test]
fn a_container_token_describes_its_grant_and_lasts_ten_minutes_from_the_pull() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    rig.call(&mut master, |request| request.ask(ResourceRequest::new(GB, 1).priority(3).request_id(9))).unwrap();
    rig.beat("n1");
    rig.sleep(secs(5));
    let task = rig.poll(&mut master).allocated[0].clone();

    let key = &rig.node("n1").keys[0].container;
    let claims = ContainerClaims::verify(&task.token, [key]).unwrap();
    assert_eq!((claims.created, claims.expires, claims.rm_started), (START, START + secs(605), START));
    assert_eq!((claims.user.as_str(), claims.is_master, claims.priority, claims.request_id), (USER, false, 3, 9));
    assert_eq!(claims.into_container(task.token.clone()), task);
    assert!(ContainerClaims::verify(&master.container().token, [key]).unwrap().is_master);
}

#[test]
fn nodes_get_the_next_container_key_fifteen_minutes_before_it_signs() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    rig.live(DAY - secs(1), &mut [&mut master]);
    assert_eq!(rig.node("n1").keys.len(), 1);
    rig.live(secs(900), &mut [&mut master]);
    let before = rig.grant(&mut master, "n1");
    rig.sleep(secs(2));
    let after = rig.grant(&mut master, "n1");

    let [old, new] = &rig.node("n1").keys[..] else { panic!("the node is sent the next keys once") };
    let signed_by = |task: &Container, keys: &NodeKeys| ContainerClaims::verify(&task.token, [&keys.container]).is_ok();
    assert_eq!([signed_by(&before, old), signed_by(&before, new)], [true, false]);
    assert_eq!([signed_by(&after, old), signed_by(&after, new)], [false, true]);
}

#[test]
fn a_master_gets_a_new_token_and_the_old_one_lasts_a_while() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    let old = master.token.clone();
    rig.live(DAY - secs(1), &mut [&mut master]);
    assert_eq!(master.token, old);
    rig.sleep(secs(2));
    assert!(rig.poll(&mut master).master_token.is_some());
    assert_eq!(rig.poll(&mut master).master_token, None);

    rig.live(secs(1348), &mut [&mut master]);
    let repeat = AllocateRequest::new(master.response_id - 1);
    assert!(rig.allocate(&old, repeat.clone()).is_ok());
    rig.sleep(secs(2));
    assert_eq!(refusal(rig.allocate(&old, repeat.clone())), TokenError::UnknownKey.into());
    assert!(rig.allocate(&master.token, repeat).is_ok());
}

#[test]
fn both_master_keys_survive_a_restart_during_a_roll_over() {
    let mut rig = Rig::new();
    let [mut updated, mut behind] = [(); 2].map(|()| rig.start(job()));
    rig.live(DAY - secs(1), &mut [&mut updated, &mut behind]);
    rig.sleep(secs(2));
    assert!(rig.poll(&mut updated).master_token.is_some());
    rig.restart();
    for master in [&mut updated, &mut behind] {
        rig.register(master).unwrap();
    }
    rig.live(minutes(60), &mut [&mut updated, &mut behind]);
    assert_eq!(rig.standing(behind.app()), (ApplicationState::Running, 1));
}

#[test]
fn a_changed_or_missing_master_token_is_refused() {
    let mut rig = Rig::new();
    let master = rig.start(job());
    let refused =
        |rig: &mut Rig, bytes: &[u8]| refusal(rig.allocate(&AmRmToken::from_bytes(bytes), Default::default()));
    assert_eq!(refused(&mut rig, &[]), TokenError::Malformed.into());
    assert_eq!(refused(&mut rig, master.container().token.as_bytes()), TokenError::Malformed.into());
    for index in 0..master.token.as_bytes().len() {
        let mut bytes = master.token.as_bytes().to_vec();
        bytes[index] ^= 1;
        assert!(matches!(refused(&mut rig, &bytes), AllocateError::Token(_)), "byte {index}");
    }
}

#[test]
fn a_late_switch_of_keys_also_starts_the_next_roll() {
    let mut rig = Rig::with(config(), &[]);
    rig.sleep(DAY);
    rig.now += 2 * DAY;
    rig.fire_timers();
    assert_eq!(rig.rm.poll_timeout(), Some(rig.now + secs(900)));
}
