//! Taking over the applications that an earlier cluster left in its folder.

use std::path::Path;

use worsted::{
    local::LocalCluster,
    records::{ApplicationId, ApplicationState, AttemptState, Submission, millis, minutes},
};

use crate::{
    pool::{Order, Pool},
    support::workers,
};

fn open(folder: &Path) -> LocalCluster {
    LocalCluster::builder().folder(folder).build().unwrap()
}

/// Leaves a running pool that was resized from one worker to two.
fn abandon_pool(folder: &Path, submission: Submission) -> ApplicationId {
    let mut cluster = open(folder);
    let app = cluster.submit(submission, |_| Pool::new(1)).unwrap();
    cluster.send(app, Order::Resize(2));
    cluster.run_until(minutes(1), |cluster| workers(cluster, app).len() == 2).unwrap();
    app.id()
}

#[test]
fn a_managed_application_carries_on_in_a_new_attempt_with_its_saved_state() {
    let folder = tempfile::tempdir().unwrap();
    let id = abandon_pool(folder.path(), Submission::new("pool"));
    let mut cluster = open(folder.path());
    assert_eq!(cluster.recovered(), [id]);

    let app = cluster.host(id, |_| Pool::new(1));
    cluster.run_until(minutes(1), |cluster| workers(cluster, app).len() == 2).unwrap();
    assert_eq!((cluster.running_attempt(app), cluster.recovered()), (Some(id.attempt(2)), vec![]));
}

#[test]
fn an_unmanaged_application_carries_on_in_its_one_attempt() {
    let folder = tempfile::tempdir().unwrap();
    let id = abandon_pool(folder.path(), Submission::new("pool").unmanaged());
    let mut cluster = open(folder.path());
    let app = cluster.host(id, |_| Pool::new(1));
    cluster.run_until(minutes(1), |cluster| workers(cluster, app).len() == 2).unwrap();
    assert_eq!(cluster.running_attempt(app), Some(id.attempt(1)));
}

#[test]
fn a_launch_with_nothing_to_run_waits_for_its_master() {
    let folder = tempfile::tempdir().unwrap();
    let id = open(folder.path()).submit(Submission::new("pool"), |_| Pool::new(1)).unwrap().id();
    let mut cluster = open(folder.path());
    cluster.run_for(millis(20)).unwrap();
    assert_eq!(cluster.report(id).unwrap().attempt.unwrap().state, AttemptState::Allocated);

    let app = cluster.host(id, |_| Pool::new(1));
    cluster.run_until(minutes(1), |cluster| workers(cluster, app).len() == 1).unwrap();
    assert_eq!(cluster.running_attempt(app), Some(id.attempt(1)));
}

#[test]
fn a_recovered_application_can_be_killed_instead() {
    let folder = tempfile::tempdir().unwrap();
    let id = abandon_pool(folder.path(), Submission::new("pool"));
    let mut cluster = open(folder.path());
    cluster.kill(id).unwrap();
    assert_eq!(cluster.wait(id, minutes(1)).unwrap().state, ApplicationState::Killed);
    assert_eq!(cluster.recovered(), []);
}
