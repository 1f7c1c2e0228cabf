//! Which failures count, and what the next attempt avoids.

use std::time::Duration;

use worsted::{
    protocol::*,
    records::{ApplicationState::*, *},
    rm::RmInput,
};

use crate::rig::*;

/// Ends one master after another with `statuses`. The application must be retried after all but the last.
#[track_caller]
fn crash(rig: &mut Rig, app: ApplicationId, statuses: &[i32]) -> (ApplicationState, u32) {
    for &status in statuses {
        let master = rig.boot();
        rig.exit(master.container(), status);
    }
    rig.standing(app)
}

#[test]
fn exiting_without_unregistering_fails_even_with_status_0() {
    let mut rig = Rig::new();
    let app = rig.submit(job());
    assert_eq!(crash(&mut rig, app, &[0, 0]), (Failed, 2));
    let report = rig.report(app);
    assert_eq!(report.final_status, FinalStatus::Failed);
    let cause = report.attempt.unwrap().diagnostics;
    for part in [&app.to_string(), "limit of 2", &cause] {
        assert!(report.diagnostics.contains(part), "{:?} lacks {part:?}", report.diagnostics);
    }
}

#[test]
fn the_clusters_own_faults_are_not_counted() {
    let mut rig = Rig::new();
    let app = rig.submit(job());
    assert_eq!(crash(&mut rig, app, &[-102, -100, -101, -106, 1, 1]), (Failed, 6));
}

#[test]
fn a_limit_of_1_never_retries() {
    let mut rig = Rig::new();
    let app = rig.submit(job().max_attempts(1));
    assert_eq!(crash(&mut rig, app, &[-102]), (Failed, 1));
}

#[test]
fn the_limit_is_capped_by_the_global_maximum() {
    let mut rig = Rig::new();
    let app = rig.submit(job().max_attempts(5));
    assert_eq!(crash(&mut rig, app, &[1, 1]), (Failed, 2));

    let mut rig = Rig::with(config().global_max_attempts(Some(4)), &["n1"]);
    let app = rig.submit(job().max_attempts(5));
    assert_eq!(crash(&mut rig, app, &[1; 4]), (Failed, 4));
    let app = rig.submit(job().max_attempts(0));
    assert_eq!(crash(&mut rig, app, &[1; 2]), (Failed, 2));
}

#[test]
fn a_refused_launch_counts() {
    let mut rig = Rig::new();
    let app = rig.submit(job());
    for standing in [(Accepted, 2), (Failed, 2)] {
        let attempt = rig.place().attempt;
        rig.input(RmInput::MasterLaunchFailed { attempt, diagnostics: "connection refused".into() });
        assert_eq!(rig.standing(app), standing);
    }
    assert!(rig.report(app).diagnostics.contains("connection refused"));
    assert_eq!(rig.stops, []);
}

#[test]
fn an_attempt_that_a_user_fails_counts() {
    let mut rig = Rig::new();
    let app = rig.start(job()).app();
    assert_eq!(
        refusal(rig.fail_application_attempt(USER, app.attempt(2))),
        ApplicationError::AttemptNotFound(app.attempt(2))
    );
    for (number, standing) in [(1, (Accepted, 2)), (1, (Accepted, 2)), (2, (Failed, 2))] {
        rig.fail_application_attempt(USER, app.attempt(number)).unwrap();
        assert_eq!(rig.standing(app), standing);
    }
}

#[test]
fn a_master_that_its_host_lost_is_not_counted() {
    let mut rig = Rig::new();
    let app = rig.submit(job());
    for _ in 0..3 {
        let attempt = rig.boot().attempt;
        rig.input(RmInput::MasterLost(attempt));
    }
    assert_eq!(rig.standing(app), (Accepted, 4));
}

#[test]
fn only_failures_within_the_validity_interval_count() {
    let mut rig = Rig::new();
    let app = rig.submit(job().max_attempts(2).failure_validity_interval(secs(10)));
    for (wait, standing) in [(0, (Accepted, 2)), (20, (Accepted, 3)), (20, (Accepted, 4)), (5, (Failed, 4))] {
        rig.sleep(secs(wait));
        assert_eq!(crash(&mut rig, app, &[1]), standing);
    }
}

#[test]
fn the_largest_limits_on_attempts_and_times_are_no_limits() {
    let mut rig = Rig::with(config().global_max_attempts(Some(u32::MAX)), &["n1"]);
    let mut submission = job().max_attempts(u32::MAX).failure_validity_interval(Duration::MAX);
    submission.lifetime = Some(Duration::MAX);
    let app = rig.submit(submission);
    assert_eq!(crash(&mut rig, app, &[1, 1, 1]), (Accepted, 4));
    rig.restart();
    rig.sleep(minutes(5));
    assert_eq!(rig.standing(app), (Accepted, 4));
}

#[test]
fn records_of_attempts_that_no_longer_count_are_removed() {
    let mut rig = Rig::new();
    let app = rig.submit(job().failure_validity_interval(secs(10)));
    let stored = [(); 8].map(|()| {
        rig.sleep(secs(20));
        crash(&mut rig, app, &[1]);
        rig.store.iter().count()
    });
    assert_eq!(stored[3], stored[7], "{stored:?}");
    rig.restart();
    assert_eq!(rig.standing(app), (Accepted, 9));
}

/// The host of the second master, after the first ended on `n1` with `status`. `n1` is offered first.
fn second_host(blacklisting: bool, nodes: usize, status: i32) -> String {
    let hosts: Vec<_> = (1..=nodes).map(|number| format!("n{number}")).collect();
    let hosts: Vec<_> = hosts.iter().map(String::as_str).collect();
    let mut rig = Rig::with(config().master_blacklisting(blacklisting), &hosts);
    let first = rig.start(job());
    rig.exit(first.container(), status);
    let mut second = rig.boot();
    assert_eq!(rig.grant(&mut second, "n1").node, node("n1"), "tasks may still use the node");
    second.container().node.host.to_string()
}

#[test]
fn blacklisting_keeps_the_next_master_off_a_node_where_one_failed() {
    assert_eq!(second_host(true, 6, 1), "n2");
    assert_eq!(second_host(true, 6, -1000), "n2");
    assert_eq!(second_host(false, 6, 1), "n1");
}

#[test]
fn some_statuses_do_not_blacklist() {
    for status in (-107..=-100).chain([0]) {
        assert_eq!(second_host(true, 6, status), "n1", "after {status}");
    }
}

#[test]
fn the_blacklist_is_ignored_once_it_reaches_a_fifth_of_the_nodes() {
    assert_eq!(second_host(true, 4, 1), "n1");
}
