use worsted::{
    fuzz::{self, Fuzzer, Nm},
    nm::{NmOutput, NodeManager, Signal},
    protocol::{NmCall, NmReply, RmCall, Service, StartError},
    records::{ContainerState, ExitStatus, LaunchState, Timestamp},
};

use crate::support::{Tampered, assert_caught, caught, long};

fn calls(call: fn(&mut NodeManager, Timestamp, NmCall) -> NmReply) -> Fuzzer<Nm> {
    fuzz::nm(move |setup| Tampered { call, ..Tampered::new(setup.ours()) })
}

fn outputs(output: fn(NmOutput) -> Option<NmOutput>) -> Fuzzer<Nm> {
    fuzz::nm(move |setup| Tampered { output, ..Tampered::new(setup.ours()) })
}

/// Says that it has started the containers that it refuses for this reason.
fn pretend(mut reply: NmReply, applies: fn(&StartError) -> bool) -> NmReply {
    if let NmReply::Start(Ok(batch)) = &mut reply {
        batch.succeeded.extend(batch.failed.extract_if(.., |(_, error)| applies(error)).map(|(id, _)| id));
    }
    reply
}

fn ours(cases: u32) {
    let report = fuzz::nm(|setup| setup.ours()).cases(cases).seed(1).run().unwrap();
    assert!(report.steps().iter().all(|count| count.fired > 0), "{report}");
    assert_eq!(report.missed::<LaunchState>(), []);
}

#[test]
fn ours_passes_and_makes_every_move() {
    ours(300);
}

#[test]
#[ignore = "long: run it in a release build"]
fn ours_passes_a_long_run() {
    ours(long(100_000));
}

#[test]
fn a_signal_after_the_kill_is_no_fault() {
    let script = "worsted nm-calls 1
        start container 1 with good tokens and plain work
        the node is shut down
        wait 1s
        signal process 1";
    fuzz::nm(|setup| setup.ours()).replay(&script.parse().unwrap()).unwrap();
}

#[test]
fn an_eviction_after_a_signal_is_no_fault() {
    let script = "worsted nm-calls 1
        the node queues 1 containers
        start container 1 as opportunistic with 8192 MB
        signal process 1
        start container 2 with good tokens and plain work";
    fuzz::nm(|setup| setup.ours()).replay(&script.parse().unwrap()).unwrap();
}

#[test]
fn lax_checks_of_tokens_are_caught() {
    let late =
        calls(|nm, now, call| pretend(nm.handle_call(now, call), |it| matches!(it, StartError::TokenExpired { .. })));
    assert_caught(late, "bad call is accepted", 1);
    let twice = calls(|nm, now, call| pretend(nm.handle_call(now, call), |it| *it == StartError::AlreadyStarted));
    let start = "start container 1 with good tokens and plain work\n";
    let error = twice.replay(&format!("worsted nm-calls 1\n{start}{start}").parse().unwrap()).unwrap_err();
    assert_eq!(error.failure().unwrap().rule, "starts twice");
}

#[test]
fn untidy_handling_of_processes_is_caught() {
    let gentle = outputs(|it| Some(it).filter(|it| !matches!(it, NmOutput::Signal { signal: Signal::Kill, .. })));
    let failure = caught(&gentle.seed(1));
    assert!(["stopped container runs on", "never stops"].contains(&failure.rule.as_str()), "{failure}");

    let littering = outputs(|it| Some(it).filter(|it| !matches!(it, NmOutput::CleanupApplication { .. })));
    assert_caught(littering, "folders are left behind", 1);
}

#[test]
fn untrue_heartbeats_are_caught() {
    let rosy = outputs(|mut output| {
        if let NmOutput::CallRm { request: RmCall::Heartbeat { heartbeat }, .. } = &mut output {
            let ended = heartbeat.containers.iter_mut().filter(|status| status.state == ContainerState::Complete);
            ended.for_each(|status| status.exit_status = ExitStatus::SUCCESS);
        }
        Some(output)
    });
    assert_caught(rosy, "status is untrue", 2);

    let silent = outputs(|mut output| {
        if let NmOutput::CallRm { request: RmCall::Heartbeat { heartbeat }, .. } = &mut output {
            heartbeat.containers.retain(|status| status.state == ContainerState::Running);
        }
        Some(output)
    });
    assert_caught(silent, "end is never reported", 2);
}
