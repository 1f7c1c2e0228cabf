//! Reading Hadoop's properties.

use worsted::{
    formats::{Properties, SettingError, capacity},
    records::{Resource, secs},
    scheduler::capacity::*,
};

const PREFIX: &str = "yarn.scheduler.capacity.";

/// Reads `key=value` pairs between spaces, and gives the keys that have no effect.
fn read(pairs: &str) -> Result<(CapacityConfig, Vec<String>), SettingError> {
    let pairs = pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    let full = |key: &str| if key.starts_with("yarn.") { key.to_owned() } else { format!("{PREFIX}{key}") };
    let properties: Properties = pairs.map(|(key, value)| (full(key), value)).collect();
    let (config, remarks) = capacity::read(&properties, &Default::default())?;
    Ok((config, remarks.iter().map(|remark| remark.key.replace(PREFIX, "")).collect()))
}

#[test]
fn properties_give_the_same_settings_as_the_builders() {
    let pairs = "root.queues=a root.a.capacity=[memory=2Gi,vcores=2] root.a.user-limit-factor=-1 root.a.state=stopped
        root.a.maximum-allocation-mb=2048 root.a.ordering-policy=fair minimum-user-limit-percent=25
        root.old.state=STOPPED queue-mappings=g:eng:a user.bob.max-parallel-apps=3
        yarn.resourcemanager.scheduler.monitor.enable=true
        yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill=1000";
    let a = QueueConfig::absolute("a", Resource::new(2048, 2)).user_limit_factor(f32::INFINITY).stopped(true);
    let a = a.max_allocation(Resource::MEMORY, 2048).order(Order::Fair).min_user_percent(25.0);
    let config = CapacityConfig::with_root(QueueConfig::percent("root", 0.0).children([a])).retire("root.old");
    let config = config.mapping(Mapping::group("eng", "a")).max_running_for_user("bob", 3);
    assert_eq!(read(pairs).unwrap(), (config.preemption(Preemption::default().wait(secs(1))), vec![]));
}

#[test]
fn an_error_names_the_property_at_fault() {
    for (pair, key) in [
        ("root.a.capacity=lots", "root.a.capacity"),
        ("root.a.capacity=101", "root.a.capacity"),
        ("root.a.capacity=50", "root.queues"),
        ("root.a.state=DRAINING", "root.a.state"),
        ("root.a.maximum-allocation-mb=9000", "root.a.maximum-allocation-mb"),
        ("root.a.ordering-policy=random", "root.a.ordering-policy"),
        ("root.user-settings.bob.weight=3", "root.user-settings.bob.weight"),
        ("root.queues=a,a", "root.queues"),
        ("queue-mappings=x:y:z", "queue-mappings"),
        ("queue-mappings=u:bob:nowhere", "queue-mappings"),
        ("resource-calculator=Mine", "resource-calculator"),
    ] {
        let error = read(&format!("root.queues=a root.a.capacity=100 {pair}")).unwrap_err();
        assert_eq!(error.key, format!("{PREFIX}{key}"), "{error}");
    }
}

#[test]
fn settings_with_no_effect_are_listed() {
    let pairs = "root.queues=a root.a.capacity=100 root.a.maximum-capacity=[memory=1024] root.user-limit-factor=2
        root.a.maximum-application-lifetime=5 schedule-asynchronously.enable=true application.fail-fast=false";
    let keys = ["root.a.maximum-application-lifetime", "root.a.maximum-capacity", "root.user-limit-factor"];
    assert_eq!(read(pairs).unwrap().1, [&keys[..], &["schedule-asynchronously.enable"]].concat());
}

#[test]
fn templates_apply_by_level_and_wildcard() {
    let pairs = "root.queues=p root.p.capacity=1w root.p.auto-queue-creation-v2.enabled=true
        root.*.auto-queue-creation-v2.template.maximum-capacity=50
        root.p.*.auto-queue-creation-v2.leaf-template.maximum-capacity=25";
    let (config, unsupported) = read(pairs).unwrap();
    assert_eq!(unsupported, [""; 0]);
    for (queue, most) in [("root.p.x", 8), ("root.p.y.z", 2)] {
        let mut rig = crate::rig::Rig::new(config.clone(), 2);
        let app = rig.submit("alice", queue, &[crate::rig::ask(1, 16)]);
        rig.round();
        assert_eq!(rig.gibibytes(app), most);
    }
}
