//! The ApplicationMaster's own timers.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use worsted::{
    am::{Context, RawMaster},
    protocol::Machine,
    records::{FinalStatus, Timestamp, millis, secs},
};

use crate::{probe::*, wire::*};

fn tick(probe: &mut Probe, cx: &mut Context<Probe>) {
    probe.seen.push(Seen::Tick(cx.now().as_millis()));
}

/// A client that is idle at 1000 ms.
fn with_timers(set: impl FnOnce(&mut Context<Probe>) + Send + 'static) -> Wire {
    let mut wire = Wire::running(Probe::default());
    wire.send(action(|_, cx| set(cx)));
    wire
}

#[test]
fn only_one_shot_timers_make_the_client_busy() {
    let mut wire = with_timers(|cx| {
        cx.every(millis(200), tick);
        cx.after(millis(300), tick);
        let never = cx.after(millis(900), tick);
        assert!(cx.cancel_timer(never) && !cx.cancel_timer(never));
    });
    assert!(wire.client.is_busy());
    wire.advance(millis(500));
    assert_eq!(wire.seen(), [1200, 1300, 1400].map(Seen::Tick));
    assert!(!wire.client.is_busy());
}

#[test]
fn a_timer_of_no_length_takes_a_millisecond() {
    fn again(probe: &mut Probe, cx: &mut Context<Probe>) {
        tick(probe, cx);
        cx.after(Duration::ZERO, again);
    }
    let mut wire = with_timers(|cx| {
        cx.after(Duration::ZERO, again);
        cx.every(Duration::from_nanos(1), tick);
    });
    wire.advance(millis(2));
    assert_eq!(wire.seen(), [1001, 1001, 1002, 1002].map(Seen::Tick));
}

#[test]
fn a_repeating_timer_can_cancel_itself() {
    let mut wire = with_timers(|cx| {
        let id = Arc::new(OnceLock::new());
        let own = Arc::clone(&id);
        id.get_or_init(|| {
            cx.every(millis(10), move |probe, cx| {
                tick(probe, cx);
                assert!(cx.cancel_timer(*own.get().unwrap()));
            })
        });
    });
    wire.advance(millis(100));
    assert_eq!(wire.seen(), [Seen::Tick(1010)]);
}

#[test]
fn a_late_host_gets_one_call_even_at_the_end_of_time() {
    let mut wire = with_timers(|cx| {
        cx.every(millis(10), tick);
    });
    wire.client.handle_timeout(Timestamp::from_millis(1500));
    assert_eq!(wire.client.poll_timeout(), Some(Timestamp::from_millis(1510)));
    wire.client.handle_timeout(Timestamp::MAX);
    assert_eq!((wire.seen(), wire.client.poll_timeout()), (vec![Seen::Tick(1500), Seen::Tick(u64::MAX)], None));
}

#[test]
fn finishing_stops_timers() {
    let mut wire = with_timers(|cx| {
        cx.after(millis(10), tick);
        cx.finish(FinalStatus::Succeeded, "");
    });
    wire.advance(secs(20));
    assert_eq!(wire.seen(), []);
}
