//! The example's pool, driven by one function on both platforms.

use std::time::Duration;

use worsted::{
    am::Why,
    host::{App, Cluster, Platform},
    records::{ApplicationState, FinalStatus, Resource, Submission, millis, minutes, secs},
    rm::RmConfig,
};

use crate::{
    pool::{News, Order, Pool},
    support::{tasks, workers},
};

#[track_caller]
fn await_workers<P: Platform>(cluster: &mut Cluster<P>, app: App<Pool>, count: usize) {
    let agreed = |cluster: &mut Cluster<P>| {
        cluster.running_attempt(app).is_some()
            && tasks(cluster).len() == count
            && workers(cluster, app) == tasks(cluster)
    };
    cluster.run_until(minutes(11), agreed).unwrap();
    cluster.audit().unwrap();
}

fn is_resized_loses_a_node_and_restarts<P: Platform>(heartbeat: Duration, expiry: Duration) {
    let config = RmConfig::default().node_heartbeat_interval(heartbeat).node_expiry(expiry);
    let mut cluster = Cluster::<P>::builder().nodes(3, Resource::new(8192, 8)).rm_config(config).build().unwrap();
    let app = cluster.submit(Submission::new("pool").keep_containers(true), |_| Pool::new(4)).unwrap();
    await_workers(&mut cluster, app, 4);

    assert!(cluster.send(app, Order::Resize(6)));
    await_workers(&mut cluster, app, 6);

    let host = &cluster.processes().find(|process| process.is_master()).unwrap().node;
    let victim = cluster.processes().find(|process| process.node != *host).unwrap().node.clone();
    let doomed = cluster.processes().filter(|process| process.node == victim).count();
    cluster.notices(app);
    cluster.crash_node(&victim.host).unwrap();
    await_workers(&mut cluster, app, 6);
    let news = cluster.notices(app);
    assert_eq!(news.iter().filter(|news| matches!(news, News::Down(_, Why::NodeLost))).count(), doomed);
    assert!(cluster.processes().all(|process| process.node != victim));

    // Only containers that their nodes have reported as running are kept.
    cluster.run_for(heartbeat).unwrap();
    let before = workers(&cluster, app);
    cluster.crash_master(app).unwrap();
    await_workers(&mut cluster, app, 6);
    assert_eq!(cluster.running_attempt(app), Some(app.id().attempt(2)));
    assert_eq!(workers(&cluster, app), before);

    cluster.send(app, Order::Resize(2));
    await_workers(&mut cluster, app, 2);

    cluster.send(app, Order::Stop);
    let report = cluster.wait(app, minutes(1)).unwrap();
    assert_eq!((report.state, report.final_status), (ApplicationState::Finished, FinalStatus::Succeeded));
    assert_eq!((report.containers, cluster.processes().len()), (0, 0));
    assert!(!cluster.send(app, Order::Resize(1)));
}

#[test]
fn on_virtual_time() {
    is_resized_loses_a_node_and_restarts::<worsted::sim::Virtual>(secs(1), minutes(10));
    is_resized_loses_a_node_and_restarts::<worsted::sim::Virtual>(millis(20), millis(200));
}

#[cfg(feature = "local")]
#[test]
fn with_real_processes() {
    is_resized_loses_a_node_and_restarts::<worsted::local::Local>(millis(20), millis(200));
}
