//! The harness, and the callbacks as an author sees them through it.

use worsted::{
    am::{Harness, HarnessError, TaskState, Why},
    records::{ExitStatus, Launch, NodeId, NodeReport, NodeState},
};

use crate::probe::*;

#[test]
fn any_pending_task_can_be_granted_on_any_node() {
    let mut harness = Harness::new(Probe::wanting(3));
    harness.grant(&2, "n7").unwrap();
    assert_eq!((harness.pending(), harness.running()), (vec![0, 1], vec![2]));
    assert_eq!(harness.container(&2).unwrap().node.host, "n7");
    assert_eq!(harness.launch(&2), Some(&Launch::command("work 2")));
}

#[test]
fn an_impossible_step_is_an_error() {
    let mut harness = Harness::new(Probe::wanting(1));
    assert_eq!(harness.grant(&9, "n1"), Err(HarnessError::NotPending(None)));
    assert_eq!(harness.end(&0, 0, ""), Err(HarnessError::NoContainer(Some(TaskState::Pending))));
    harness.grant(&0, "n1").unwrap();
    assert_eq!(harness.grant(&0, "n1"), Err(HarnessError::NotPending(Some(TaskState::Running))));
}

#[test]
fn preemption_is_no_failure_but_exit_1_is() {
    let mut harness = Harness::new(Probe { retries: Some(GB), ..Probe::wanting(3) });
    for task in 0..3 {
        harness.grant(&task, "n1").unwrap();
        harness.warn_of_preemption(&task).unwrap();
        harness.end(&task, ExitStatus::PREEMPTED, "").unwrap();
        assert!(harness.master().seen.ends_with(&[Seen::Warned(task), Seen::Ended(task, Why::Preempted)]));
        harness.grant(&task, "n2").unwrap();
    }
    assert_eq!((harness.running().len(), harness.master().failures()), (3, 0));
    harness.end(&0, 1, "").unwrap();
    assert_eq!(harness.master().failures(), 1);
}

#[test]
fn cancelling_works_whether_pending_granted_or_running() {
    let mut harness = Harness::new(Probe::wanting(3));
    let running = harness.grant(&0, "n1").unwrap();
    harness.send(action(|probe, _| probe.holds = true));
    let granted = harness.grant(&1, "n1").unwrap();
    harness.send(cancel(0..3));
    harness.advance(worsted::records::secs(5));
    assert!(harness.master().seen.ends_with(&[0, 1, 2].map(|task| Seen::Ended(task, Why::Cancelled))));
    assert_eq!(harness.released(), [running, granted]);
}

#[test]
fn a_restart_keeps_saved_state_and_started_containers() {
    let mut harness = Harness::new(Probe::wanting(2));
    let started = harness.grant(&0, "n1").unwrap();
    harness.send(action(|probe, cx| {
        probe.holds = true;
        cx.save("state");
        cx.publish("hosts", "n1");
    }));
    let held = harness.grant(&1, "n1").unwrap();
    harness.restart(Probe { adopts: [(started.sequence(), 0)].into(), ..Probe::wanting(2) }, true);
    assert_eq!(harness.master().seen, [Seen::Start, Seen::Inherited(started), Seen::OtherEnded(held)]);
    assert_eq!((harness.running(), harness.pending()), (vec![0], vec![1]));
    assert_eq!((harness.saved(), harness.published("hosts")), (Some(&b"state"[..]), Some(&b"n1"[..])));
    harness.send(action(|_, cx| {
        assert_eq!(cx.saved(), Some(&b"state"[..]));
        cx.notify(cx.attempt().number());
    }));
    assert_eq!(harness.notices(), [2]);
}

#[test]
fn node_updates_and_kills_reach_the_master() {
    let mut harness = Harness::new(Probe::default());
    let mut node = NodeReport::new(NodeId::new("n1", 8041), "/r1", GB);
    node.state = NodeState::Unhealthy;
    harness.update_node(node);
    harness.kill();
    assert!(matches!(harness.master().seen[..], [Seen::Start, Seen::Nodes(1), Seen::Shutdown(_)]));
    assert_eq!((harness.exit_status(), harness.outcome()), (Some(ExitStatus(1)), None));
}

/// Anything quadratic in the number of tasks would take minutes.
#[test]
fn fifty_thousand_tasks_can_be_served_in_any_order() {
    let mut harness = Harness::new(Probe::wanting(50_000));
    for task in (0..50_000).rev() {
        harness.grant(&task, "n1").unwrap();
    }
    harness.send(cancel(0..25_000));
    harness.lose_node("n1");
    assert_eq!((harness.master().ends.len(), harness.released().len()), (50_000, 25_000));
}
