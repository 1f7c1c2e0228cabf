//! Jobs with opportunistic containers or a placement.

use worsted::{
    am::Harness,
    apps::shell::{ShellJob, ShellJobBuilder, ShellJobError, ShellMaster, ShellNotice},
    records::{FinalStatus, RejectionReason, Text},
    rm::{PlacementHandler, RmConfig},
    scheduler::Capacity,
    sim::Cluster,
};

fn placed(spec: &str) -> ShellJobBuilder {
    ShellJob::command("sleep 60").placement(spec.parse().unwrap())
}

/// The notices of a job that succeeds.
fn run(config: RmConfig, job: ShellJobBuilder) -> Vec<ShellNotice> {
    let builder = Cluster::builder().rm_config(config).policy(Capacity::default).nm_config(|node| node.queue_length(5));
    let (mut cluster, mut notices) = (builder.build().unwrap(), Vec::new());
    assert!(cluster.run_shell(job.build().unwrap(), |notice| notices.push(notice)).unwrap().is_success());
    cluster.verdict().assert_clean();
    notices
}

#[test]
fn opportunistic_containers_are_promoted_only_if_the_job_says_so() {
    for (promotes, expected) in [(false, 0), (true, 4)] {
        let job = ShellJob::command("sleep 60").containers(4).opportunistic(true).promotes(promotes);
        let notices = run(RmConfig::default().opportunistic(true), job);
        assert_eq!(notices.iter().filter(|notice| matches!(notice, ShellNotice::Promoted { .. })).count(), expected);
    }
}

#[test]
fn groups_go_where_their_constraints_say() {
    for handler in [PlacementHandler::Scheduler, PlacementHandler::Processor] {
        let notices =
            run(RmConfig::default().placement_handler(handler), placed("zk(2),NOTIN,NODE,zk:db(3),IN,NODE,zk"));
        let mut hosts: Vec<&Text> = notices
            .iter()
            .filter_map(|notice| match notice {
                ShellNotice::Started { node, .. } => Some(&node.host),
                _ => None,
            })
            .collect();
        assert_eq!(hosts.len(), 5);
        hosts.sort();
        hosts.dedup();
        assert_eq!(hosts.len(), 2, "{handler:?}");
    }
}

#[test]
fn the_tenth_rejection_ends_the_job() {
    let mut harness = Harness::new(ShellMaster::new(placed("disk=ssd").containers(2).build().unwrap()));
    for _ in 0..10 {
        assert_eq!((harness.pending().len(), harness.outcome()), (2, None));
        harness.reject(&1, RejectionReason::CouldNotPlace).unwrap();
    }
    let outcome = harness.outcome().unwrap();
    assert!(
        outcome.status == FinalStatus::Failed && outcome.diagnostics.contains("no node with room met"),
        "{outcome:?}"
    );
}

#[test]
fn an_inherited_container_counts_for_the_group_of_its_tag() {
    for (spec, task) in [("zk(2):db(2)", 2), ("disk=ssd", 0)] {
        let master = || ShellMaster::new(placed(spec).containers(4).build().unwrap());
        let mut harness = Harness::new(master());
        harness.grant(&3, "n1").unwrap();
        harness.restart(master(), true);
        assert_eq!(harness.running(), [task]);
    }
}

#[test]
fn a_placement_is_for_guaranteed_containers_and_not_too_many() {
    assert_eq!(placed("zk(1)").opportunistic(true).build(), Err(ShellJobError::OpportunisticPlacement));
    assert_eq!(placed("a(999999):b(2)").build(), Err(ShellJobError::Containers(1_000_001)));
}
