//! Unregistering, and shutting down without it.

use worsted::{
    am::{Shutdown, Why},
    protocol::{AllocateError, FinishError, FinishRequest, Machine, RmCall, RmReply},
    records::FinalStatus,
};

use crate::{probe::*, wire::*};

fn finish(status: FinalStatus) -> Action {
    action(move |_, cx| {
        cx.finish(status, "done");
        cx.finish(FinalStatus::Killed, "too late");
    })
}

#[test]
fn finishing_cancels_live_tasks_and_is_repeated_until_it_is_confirmed() {
    let mut wire = Wire::running(Probe { retries: Some(GB), ..Probe::wanting(1) });
    wire.send(request(1..2, GB));
    wire.send(finish(FinalStatus::Succeeded));
    wire.allocate(grants([3]));
    assert_eq!(wire.seen(), [Seen::Ended(0, Why::Cancelled), Seen::Ended(1, Why::Cancelled)]);
    let lost = wire.call().1;
    let expected = FinishRequest::new(FinalStatus::Succeeded).diagnostics("done");
    assert!(matches!(&lost, RmCall::Finish { request, .. } if *request == expected));
    assert_eq!(wire.answer(RmReply::Finish(Ok(false))), lost);
    assert_eq!(wire.exit(), None);
    assert_eq!(wire.answer(RmReply::Finish(Ok(true))), lost);
    assert_eq!((wire.exit(), wire.client.poll_timeout()), (Some(0), None));
}

#[test]
fn finishing_registers_again_after_a_failover() {
    let mut wire = Wire::running(Probe::default());
    wire.send(finish(FinalStatus::Failed));
    wire.answer(RmReply::Finish(Err(FinishError::NotRegistered(FIRST).into())));
    wire.register(registration([]));
    wire.answer(RmReply::Finish(Ok(true)));
    assert_eq!((wire.exit(), wire.seen()), (Some(2), vec![]));
}

#[test]
fn an_unknown_attempt_confirms_only_a_finish_that_may_have_got_through() {
    for (lost, status) in [(true, 0), (false, 1)] {
        let mut wire = Wire::running(Probe::default());
        wire.send(finish(FinalStatus::Succeeded));
        if lost {
            wire.call();
        }
        wire.answer(RmReply::Finish(Err(FinishError::AttemptNotFound(FIRST).into())));
        assert_eq!(wire.exit(), Some(status));
    }
}

#[test]
fn a_shutdown_ends_tasks_but_leaves_their_containers() {
    let mut wire = Wire::running(Probe { retries: Some(GB), ..Probe::wanting(1) });
    wire.refuse(AllocateError::AttemptNotFound(FIRST));
    let cause = Shutdown::Allocate(AllocateError::AttemptNotFound(FIRST));
    wire.send(request(5..6, GB));
    assert_eq!(wire.seen(), [Seen::Shutdown(cause), Seen::Ended(0, Why::Cancelled)]);
    assert_eq!((wire.exit(), wire.client.poll_timeout(), wire.rm_calls), (Some(1), None, vec![]));
}
