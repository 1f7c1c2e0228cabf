//! Opportunistic asks, tags and constraints through the client.

use std::collections::BTreeSet;

use worsted::{
    am::{Ask, Harness, Why},
    host::App,
    protocol::{AskError, NoConstraints},
    records::{Constraint, ExecutionType, RejectionReason, Scope, Submission, minutes, secs},
    rm::{PlacementHandler, RmConfig},
    scheduler::Capacity,
    sim::Cluster,
};

use crate::probe::*;

fn apart() -> Ask {
    Ask::new(GB).tag("zk").constraint(Constraint::not_with(Scope::Node, "zk"))
}

fn cluster(config: RmConfig) -> (Cluster, App<Probe>) {
    let builder = Cluster::builder().rm_config(config).policy(Capacity::default);
    let mut cluster = builder.nm_config(|node| node.queue_length(2)).build().unwrap();
    let app = cluster.submit(Submission::new("probe").unmanaged(), |_| Probe::default()).unwrap();
    (cluster, app)
}

/// How many containers the cluster has ever made for the application.
fn made(cluster: &Cluster) -> u64 {
    cluster.processes().map(|process| process.container.sequence()).max().unwrap_or(0)
}

#[test]
fn under_either_handler_tasks_that_come_one_by_one_get_no_container_too_many() {
    for handler in [PlacementHandler::Scheduler, PlacementHandler::Processor] {
        let (mut cluster, app) = cluster(RmConfig::default().placement_handler(handler));
        for task in 0..3 {
            // Plain asks change in the same moments.
            cluster.send(
                app,
                action(move |_, cx| {
                    assert!(cx.request(task, apart()) && cx.request(10 + task, Ask::new(GB).tag("web")))
                }),
            );
            cluster.run_for(secs(1)).unwrap();
        }
        cluster.run_for(secs(20)).unwrap();
        assert_eq!((cluster.processes().len(), made(&cluster)), (6, 6), "{handler:?}");
        cluster.send(
            app,
            action(|_, cx| {
                assert_eq!(BTreeSet::from_iter((0..3).map(|task| cx.container(&task).unwrap().node.clone())).len(), 3);
            }),
        );
        cluster.settle(minutes(5)).unwrap().assert_clean();
    }
}

#[test]
fn a_scheduling_request_is_not_lost_beside_an_ask_or_in_a_restart() {
    let (mut cluster, app) = cluster(RmConfig::default().placement_handler(PlacementHandler::Scheduler));
    cluster.send(app, action(|_, cx| assert!((0..4).all(|task| cx.request(task, apart())) && cx.request(9, GB))));
    cluster.run_for(secs(10)).unwrap();
    assert_eq!(cluster.processes().len(), 4);
    cluster.restart_rm().unwrap();
    cluster.run_for(minutes(1)).unwrap();
    assert_eq!(cluster.processes().len(), 4, "the tags have come back with the nodes");
    cluster.send(app, cancel(0..1));
    cluster.run_for(secs(10)).unwrap();
    assert_eq!(cluster.master(app).unwrap().seen.last(), Some(&Seen::Started(3)));
}

#[test]
fn what_the_processor_cannot_place_ends_as_refused() {
    let (mut cluster, app) = cluster(RmConfig::default().placement_handler(PlacementHandler::Processor));
    cluster.send(app, request(0..5, apart()));
    cluster.settle(minutes(5)).unwrap();
    let whys: Vec<_> = cluster.master(app).unwrap().ends.iter().map(|end| end.why.clone()).collect();
    assert_eq!((cluster.processes().len(), whys), (3, vec![Why::Refused(RejectionReason::CouldNotPlace.into()); 2]));
}

#[test]
fn a_cluster_with_neither_feature_refuses_constraints_and_guarantees_the_rest() {
    let (mut cluster, app) = cluster(RmConfig::default());
    cluster.send(app, request(0..1, apart()));
    cluster.send(app, request(1..3, Ask::new(GB).opportunistic()));
    cluster.settle(minutes(5)).unwrap();
    assert_eq!(cluster.master(app).unwrap().ends[0].why, Why::Refused(NoConstraints.into()));
    assert_eq!((cluster.report(app).unwrap().used.memory_mb, made(&cluster)), (2048, 2));
}

#[test]
fn opportunistic_tasks_get_as_many_containers_as_are_wanted_and_a_withdrawal_stops_the_rest() {
    let (mut cluster, app) = cluster(RmConfig::default().opportunistic(true).opportunistic_per_call(Some(1)));
    cluster.send(app, request(0..4, Ask::new(GB).opportunistic()));
    cluster.settle(minutes(5)).unwrap();
    assert_eq!((cluster.processes().len(), made(&cluster)), (4, 4));
    cluster.send(app, request(4..90, Ask::new(GB).opportunistic()));
    cluster.run_for(secs(1)).unwrap();
    assert_eq!(cluster.rm().unwrap().why_pending(app.into()).unwrap().len(), 1);
    cluster.send(app, cancel(4..90));
    cluster.run_for(secs(2)).unwrap();
    assert_eq!(cluster.rm().unwrap().why_pending(app.into()).unwrap(), []);
}

#[test]
fn what_yarn_cannot_combine_is_refused_at_once() {
    let mut harness = Harness::new(Probe::default());
    for ask in [
        apart().opportunistic(),
        apart().near("n1"),
        apart().node_label("gpu"),
        Ask::new(GB).only_on("n1").opportunistic(),
    ] {
        harness.send(request(0..1, ask));
        assert_eq!(harness.master().seen.last(), Some(&Seen::Ended(0, Why::Refused(AskError::Combination))));
    }
    assert_eq!((harness.master().ends.len(), harness.asks().len(), harness.scheduling_requests().len()), (4, 0, 0));
}

#[test]
fn the_harness_grants_tags_and_execution_types_and_rejects_the_task_that_is_named() {
    let mut harness = Harness::new(Probe::default());
    harness.send(request(0..3, apart()));
    harness.send(request(3..4, Ask::new(GB).opportunistic()));
    harness.reject(&1, RejectionReason::CouldNotSchedule).unwrap();
    [0, 3].iter().for_each(|task| _ = harness.grant(task, "n1").unwrap());
    assert_eq!((harness.pending(), harness.scheduling_requests().len()), (vec![2], 1));
    assert_eq!(harness.container(&0).unwrap().tags.as_deref(), Some(&["zk".into()][..]));
    assert_eq!(harness.container(&3).unwrap().execution_type, ExecutionType::Opportunistic);
}
