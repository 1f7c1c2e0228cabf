//! `yarn-site.xml` and `resource-types.xml` become an `RmConfig`.

use std::time::Duration;

use worsted::{
    records::{Resource, ResourceTypes, Unit, millis, minutes, secs},
    rm::{PlacementHandler, RmConfig, Storage},
};

use crate::{DOMINANT, Folder, scheduler_class, xml};

/// `RM.` stands for `yarn.resourcemanager.`.
fn site(pairs: &[(&str, &str)]) -> Folder {
    let queues =
        [("yarn.scheduler.capacity.root.queues", "a"), ("yarn.scheduler.capacity.root.a.capacity", "100"), DOMINANT];
    let site = xml(pairs).replace("RM.", "yarn.resourcemanager.");
    Folder::new().with("core-site.xml", xml(&queues)).with("yarn-site.xml", site)
}

#[test]
fn no_settings_give_the_defaults() {
    let site = site(&[]).read().unwrap();
    assert_eq!((site.rm, site.unsupported), (RmConfig::default(), Vec::new()));
}

#[test]
fn each_key_reaches_its_setting() {
    let default = RmConfig::default;
    let groups = [("ann".into(), vec!["etl".into(), "ops".into()]), ("bob".into(), vec![])];
    for (key, value, expected) in [
        ("yarn.scheduler.minimum-allocation-mb", "512", default().minimum_allocation(Resource::new(512, 1))),
        ("yarn.scheduler.minimum-allocation-vcores", "2", default().minimum_allocation(Resource::new(1024, 2))),
        ("yarn.scheduler.maximum-allocation-mb", "0x1000", default().maximum_allocation(Resource::new(4096, 4))),
        ("yarn.scheduler.maximum-allocation-vcores", "9", default().maximum_allocation(Resource::new(8192, 9))),
        ("yarn.acl.enable", "true", default().checks_access(true)),
        ("yarn.admin.acl", " ops", default().administrators(" ops".into())),
        ("hadoop.user.group.static.mapping.overrides", "ann=etl,ops;bob=;", default().user_groups(groups.into())),
        ("yarn.nm.liveness-monitor.expiry-interval-ms", "5000", default().node_expiry(secs(5))),
        ("yarn.am.liveness-monitor.expiry-interval-ms", "5000", default().master_expiry(secs(5))),
        ("yarn.am.liveness-monitor.expiry-interval-ms", "20M", default().master_expiry(minutes(20))),
        ("RM.rm.container-allocation.expiry-interval-ms", "5000", default().container_expiry(secs(5))),
        ("RM.nodemanagers.heartbeat-interval-ms", "250", default().node_heartbeat_interval(millis(250))),
        ("RM.nodemanagers.heartbeat-interval-ms", "0", default()),
        ("RM.nodemanager-graceful-decommission-timeout-secs", "5", default().decommission_timeout(secs(5))),
        ("RM.nodemanager-graceful-decommission-timeout-secs", "-1", default().decommission_timeout(Duration::MAX)),
        ("RM.nodemanager.minimum.version", "3.3.1-SNAPSHOT", default().minimum_node_version([3, 3, 1])),
        ("RM.nodemanager.minimum.version", "EqualToRM", default().minimum_node_version([3, 5, 0])),
        ("RM.nodemanager.minimum.version", "NONE", default()),
        ("RM.am.max-attempts", "5", default().max_attempts(5)),
        ("RM.am.global.max-attempts", "5", default().global_max_attempts(Some(5))),
        ("RM.am-scheduling.node-blacklisting-enabled", "true", default().master_blacklisting(true)),
        ("RM.am-scheduling.node-blacklisting-disable-threshold", "0.5f", default().master_blacklist_threshold(0.5)),
        ("RM.am-rm-tokens.master-key-rolling-interval-secs", "3600", default().master_key_interval(minutes(60))),
        ("RM.nm-tokens.master-key-rolling-interval-secs", "3600", default().node_key_interval(minutes(60))),
        ("RM.container-tokens.master-key-rolling-interval-secs", "3600", default().container_key_interval(minutes(60))),
        ("RM.opportunistic-container-allocation.enabled", "true", default().opportunistic(true)),
        ("RM.opportunistic-container-allocation.nodes-used", "3", default().opportunistic_nodes(3)),
        ("RM.opportunistic.max.container-allocation.per.am.heartbeat", "3", default().opportunistic_per_call(Some(3))),
        ("RM.opportunistic.max.container-allocation.per.am.heartbeat", "-1", default()),
        ("RM.nm-container-queuing.sorting-nodes-interval-ms", "30", default().queue_ranking_interval(millis(30))),
        ("RM.nm-container-queuing.load-comparator", "QUEUE_LENGTH_THEN_RESOURCES", default().ranks_by_resources(true)),
        ("RM.nm-container-queuing.queue-limit-stdev", "2.5", default().queue_limit_deviations(2.5)),
        ("RM.nm-container-queuing.min-queue-length", "3", default().min_queue_limit(3)),
        ("RM.nm-container-queuing.max-queue-length", "30", default().max_queue_limit(30)),
        ("RM.auto-update.containers", "true", default().auto_update(true)),
        ("RM.placement-constraints.handler", "scheduler", default().placement_handler(PlacementHandler::Scheduler)),
        ("RM.placement-constraints.retry-attempts", "5", default().placement_attempts(5)),
        ("RM.recovery.enabled", "false", default().storage(Storage::None)),
        ("RM.work-preserving-recovery.enabled", "false", default().work_preserving(false)),
        ("RM.work-preserving-recovery.scheduling-wait-ms", "0", default().scheduling_wait(Duration::ZERO)),
        ("yarn.fail-fast", "true", default().fail_fast(true)),
        ("RM.fail-fast", "true", default().fail_fast(true)),
        ("RM.max-completed-applications", "5", default().max_completed_applications(5)),
        ("yarn.app.attempt.diagnostics.limit.kc", "2", default().diagnostics_limit(2048)),
    ] {
        let site = site(&[(key, value)]).read().unwrap();
        assert_eq!((site.rm, site.unsupported), (expected, Vec::new()), "{key}");
    }
}

#[test]
fn what_opportunistic_containers_and_constraints_lack_is_said() {
    let lacking = [
        ("RM.nm-container-queuing.load-comparator", "QUEUE_WAIT_TIME"),
        ("RM.placement-constraints.algorithm.iterator", "POPULAR_TAGS"),
        ("yarn.nodemanager.opportunistic-containers-use-pause-for-preemption", "true"),
    ];
    assert_eq!(site(&lacking).remarks().len(), 3);
    let site_with_queues = site(&[("yarn.nodemanager.opportunistic-containers-max-queue-length", "7")]).read().unwrap();
    assert_eq!((site_with_queues.node_queue_length, site_with_queues.unsupported), (Some(7), Vec::new()));
    assert!(site(&[("RM.placement-constraints.handler", "processor")]).error().contains("placement-processor"));
    assert!(site(&[("RM.nm-container-queuing.min-queue-length", "16")]).error().contains("max-queue-length"));
}

#[test]
fn resource_types_bring_their_units_and_limits() {
    let types = xml(&[
        ("yarn.resource-types", "yarn.io/gpu,\n  disk,"),
        ("yarn.resource-types.disk.units", "Gi"),
        ("yarn.resource-types.disk.minimum-allocation", "2"),
        ("yarn.resource-types.disk.maximum-allocation", "9223372036854775807"),
        ("yarn.resource-types.yarn.io/gpu.maximum-allocation", "4"),
        ("yarn.resource-types.memory-mb.maximum-allocation", "4096"),
        ("yarn.resource-types.vcores.maximum-allocation", "-1"),
    ]);
    let general = [("yarn.scheduler.maximum-allocation-mb", "2048"), ("yarn.scheduler.maximum-allocation-vcores", "6")];
    let expected = RmConfig::default()
        .resource_types(
            ResourceTypes::default().with("yarn.io/gpu", Unit::One).unwrap().with("disk", Unit::Gibi).unwrap(),
        )
        .minimum_allocation(Resource::new(1024, 1).with("disk", 2))
        .maximum_allocation(Resource::new(4096, 6).with("yarn.io/gpu", 4));
    assert_eq!(site(&general).with("resource-types.xml", types).read().unwrap().rm, expected);
}

#[test]
fn an_error_names_the_file_the_line_and_the_key() {
    for (key, value, cause) in [
        ("yarn.scheduler.minimum-allocation-mb", "1g", "\"1g\" is not a whole number"),
        ("yarn.scheduler.minimum-allocation-mb", "0", "0 is not from 1 to 2^48"),
        ("yarn.scheduler.minimum-allocation-mb", "9000", "the minimum allocation, 9000, is above the maximum, 8192"),
        ("yarn.scheduler.maximum-allocation-mb", "512", "the minimum allocation, 1024, is above the maximum, 512"),
        ("yarn.resourcemanager.am.max-attempts", "0", "this must be at least 1"),
        ("yarn.resourcemanager.am.max-attempts", "-1", "-1 is negative"),
        ("yarn.resourcemanager.scheduler.class", "FairScheduler", "\"FairScheduler\" is not org.apache"),
        ("yarn.am.liveness-monitor.expiry-interval-ms", "5 min", "\"5 min\" is not a time"),
        (
            "yarn.nm.liveness-monitor.expiry-interval-ms",
            "500",
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms must be at most this",
        ),
        ("hadoop.user.group.static.mapping.overrides", "a=b=c", "\"a=b=c\" is not of the form"),
        ("yarn.resource-types", "gpu,,disk", "a name in the list is empty"),
        ("yarn.resource-types", "a/b/c", "\"a/b/c\" is not a name"),
        ("yarn.resource-types", "vcores", "\"vcores\" cannot name a resource type"),
        ("yarn.resource-types.disk.units", "GB", "\"GB\" is not a unit"),
        ("yarn.resource-types.disk.type", "countable", "the only type is COUNTABLE"),
        ("yarn.resource-types.yarn.io/gpu.units", "k", "yarn.io/gpu is counted in whole devices"),
    ] {
        let error = site(&[("yarn.resource-types", "disk,yarn.io/gpu"), (key, value)]).error();
        assert!(error.starts_with(&format!("yarn-site.xml:3: {key}: {cause}")), "{error}");
    }
}

#[test]
fn the_fair_schedulers_minimum_of_zero_is_raised_and_listed() {
    let folder = site(&[("yarn.scheduler.minimum-allocation-mb", "0"), scheduler_class("fair")]);
    assert_eq!(folder.read().unwrap().rm, RmConfig::default().minimum_allocation(Resource::new(1, 1)));
    let remark =
        "yarn-site.xml:2: yarn.scheduler.minimum-allocation-mb: a minimum of 0 is not supported, and is taken as 1";
    assert_eq!(folder.remarks().last().unwrap(), remark);
}
