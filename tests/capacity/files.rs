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
    let a = CapacityQueue::absolute("a", Resource::new(2048, 2)).user_limit_factor(f32::INFINITY).stopped(true);
    let a = a.max_allocation(Resource::MEMORY, 2048).order(Order::Fair).min_user_percent(25.0);
    let config = CapacityConfig::with_root(CapacityQueue::percent("root", 0.0).children([a])).retire("root.old");
    let config = config.mapping(Mapping::group("eng", "a")).user_max_running("bob", 3);
    assert_eq!(
        read(pairs).unwrap(),
        (config.preemption(CapacityPreemption::default().wait_before_kill(secs(1))), vec!["root.old.state".to_owned()])
    );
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
        ("root.a.acl_application_max_priority=[user=bob]", "root.a.acl_application_max_priority"),
        ("root.a.acl_application_max_priority=[max_priority=1]", "root.a.acl_application_max_priority"),
        ("queue-placement-rules.app-name=etl:nowhere", "queue-placement-rules.app-name"),
        ("mapping-rule-format=json mapping-rule-json-file=no-such-file", "mapping-rule-json-file"),
        ("resource-calculator=Mine", "resource-calculator"),
    ] {
        let error = read(&format!("root.queues=a root.a.capacity=100 {pair}")).unwrap_err();
        assert_eq!(error.key, format!("{PREFIX}{key}"), "{error}");
    }
}

#[test]
fn settings_with_no_effect_are_listed() {
    let pairs = "root.queues=a root.a.capacity=100 root.a.maximum-capacity=[memory=1024] root.user-limit-factor=2
        schedule-asynchronously.enable=true application.fail-fast=false";
    let keys = ["root.a.maximum-capacity", "root.user-limit-factor"];
    assert_eq!(read(pairs).unwrap().1, [&keys[..], &["schedule-asynchronously.enable"]].concat());
}

#[test]
fn a_setting_for_a_queue_that_is_not_listed_says_so() {
    let pairs = [
        ("root.queues", "a"),
        ("root.a.capacity", "100"),
        ("root.b.state", "RUNNING"),
        ("root.a.c.capacity", "5"),
        ("root.a.user-settings.bob.height", "2"),
    ];
    let properties: Properties = pairs.map(|(key, value)| (format!("{PREFIX}{key}"), value)).into_iter().collect();
    let (_, remarks) = capacity::read(&properties, &Default::default()).unwrap();
    let named = remarks.iter().map(|remark| remark.reason.strip_prefix("no queue ")?.split(' ').next());
    assert_eq!(named.collect::<Vec<_>>(), [Some("root.a.c"), None, Some("root.b")]);
}

#[test]
fn json_rules_come_from_a_property_or_a_file_and_a_fault_names_its_rule() {
    let with = |source: &str| read(&format!("root.queues=a root.a.capacity=100 mapping-rule-format=json {source}"));
    let rules =
        |second: &str| format!(r#"{{"rules":[{{"type":"user","matches":"*","policy":"reject"}},{{{second}}}]}}"#);
    let good = rules(r#""type":"group","matches":"eng","policy":"user","parentQueue":"root","create":false"#);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}{good}\r\n")).unwrap();
    let second = Mapping::group("eng", "root.%user").creates(false).otherwise(Fallback::Skip);
    let config = read("root.queues=a root.a.capacity=100").unwrap().0;
    let config = config.mapping(Mapping::everyone(Target::Reject).otherwise(Fallback::Skip)).mapping(second);
    for source in [format!("mapping-rule-json={good}"), format!("mapping-rule-json-file={}", file.path().display())] {
        assert_eq!(with(&source).unwrap(), (config.clone(), vec![]));
    }
    let inline = |second| with(&format!("mapping-rule-json={}", rules(second)));
    assert_eq!(inline(r#""type":"user","matches":"*","policy":"user","parent":"a""#).unwrap().1, ["mapping-rule-json"]);
    for (second, cause) in [
        (r#""type":"user","policy":"user""#, "rule 2: it needs \"matches\""),
        (r#""type":"group","matches":"*","policy":"user""#, "rule 2: a rule for a group"),
        (r#""type":"user","matches":"*","policy":"custom","customPlacement":"b""#, "the target \"b\""),
        (r#""type""#, "line 1 column"),
    ] {
        let error = inline(second).unwrap_err();
        assert!(error.key.ends_with("mapping-rule-json") && error.cause.contains(cause), "{error}");
    }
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
