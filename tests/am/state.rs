//! Saved state and published files.

use worsted::{
    am::{AmInput, Effect, Shutdown},
    protocol::{CallId, RmCall},
    records::{FinalStatus, Launch, secs},
};

use crate::{probe::*, wire::*};

#[track_caller]
fn saving(wire: &mut Wire, expected: &str) -> CallId {
    let Effect::Save { call, state } = wire.effect() else { panic!("it should save") };
    assert_eq!(state, expected.as_bytes());
    call
}

#[test]
fn each_start_waits_for_the_state_saved_with_it_and_for_no_later_one() {
    let mut wire = Wire::running(Probe { holds: true, ..Probe::wanting(2) });
    for (number, state) in [(2, "one"), (3, "two")] {
        wire.send(action(move |_, cx| {
            cx.start(c(number), Launch::command("work"));
            cx.save(state);
        }));
    }
    wire.send(action(|_, cx| cx.save("three")));
    assert_eq!(wire.starts, []);
    let call = saving(&mut wire, "one");
    wire.input(AmInput::Saved { call, result: Ok(()) });
    wire.input(AmInput::Saved { call, result: Ok(()) });
    assert_eq!(wire.accept_starts(), [c(2)]);
    let call = saving(&mut wire, "three");
    wire.input(AmInput::Saved { call, result: Ok(()) });
    assert_eq!(wire.accept_starts(), [c(3)]);
}

#[test]
fn finishing_waits_for_a_save_which_is_repeated_if_it_is_lost() {
    let mut wire = Wire::running(Probe::default());
    wire.send(action(|_, cx| {
        cx.finish(FinalStatus::Succeeded, "");
        cx.save("last");
    }));
    let call = saving(&mut wire, "last");
    wire.advance(secs(10));
    assert_eq!((saving(&mut wire, "last"), wire.rm_calls.len()), (call, 0));
    wire.input(AmInput::Saved { call, result: Ok(()) });
    assert!(matches!(wire.rm_calls[..], [(_, RmCall::Finish { .. })]));
}

#[test]
fn a_failed_save_or_load_shuts_the_attempt_down() {
    let mut wire = Wire::running(Probe::default());
    wire.send(action(|_, cx| cx.save("state")));
    let call = saving(&mut wire, "state");
    wire.input(AmInput::Saved { call, result: Err("disk full".into()) });
    assert_eq!((wire.seen(), wire.exit()), (vec![Seen::Shutdown(Shutdown::Save("disk full".into()))], Some(1)));

    let mut wire = Wire::loading(Probe::default(), SECOND);
    let Effect::Load { call } = wire.effect() else { panic!("it should load") };
    wire.input(AmInput::Loaded { call, result: Err("damaged".into()) });
    assert_eq!((wire.seen(), wire.rm_calls), (vec![Seen::Shutdown(Shutdown::Load("damaged".into()))], vec![]));
}

#[test]
fn publishing_a_name_again_supersedes_the_earlier_file() {
    let mut wire = Wire::running(Probe::default());
    let calls = ["old", "new"].map(|contents| {
        wire.send(action(move |_, cx| cx.publish("hosts", contents)));
        let Effect::Publish { call, .. } = wire.effect() else { panic!("it should publish") };
        call
    });
    wire.advance(secs(10));
    assert!(matches!(wire.effect(), Effect::Publish { contents, .. } if contents == b"new"));
    for call in calls {
        wire.input(AmInput::Published { call, result: Ok("/files/hosts".into()) });
    }
    assert_eq!(wire.seen(), [Seen::Published("hosts".into(), Ok("/files/hosts".into()))]);
}
