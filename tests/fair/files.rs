//! Reading properties and allocation files.

use worsted::{
    formats::{Properties, SettingError, Unsupported, fair},
    records::{Resource, millis, secs},
    scheduler::{
        Fair, FairConfig,
        fair::{FairPreemption, Grants, Rule},
    },
};

use crate::rig::gpus;

fn read_with(pairs: &[(&str, &str)], body: &str) -> Result<(FairConfig, Vec<Unsupported>), SettingError> {
    let mut properties = Properties::new();
    pairs.iter().for_each(|(key, value)| properties.set(key.replace("F.", "yarn.scheduler.fair."), *value));
    fair::read(&properties, &format!("<allocations>\n{body}</allocations>"), "f.xml", &gpus())
}

fn read(body: &str) -> Result<(FairConfig, Vec<Unsupported>), SettingError> {
    read_with(&[], body)
}

fn in_queue(element: &str, value: &str) -> String {
    format!("<queue name='q'>\n<{element}>{value}</{element}></queue>")
}

#[test]
fn resources_are_read_in_every_form() {
    let max = |value| read(&in_queue("maxResources", value)).map(|(config, _)| config.queues()[1].max.to_string());
    for value in ["4096 mb, 4 vcores", "4 VCORES,4096MB", " 4096.9 mb 4.5vcores ", "40<!-- -->96 mb, 4 vcores,"] {
        assert_eq!(max(value).unwrap(), "memory-mb=4096,vcores=4,others=0", "{value}");
    }
    assert_eq!(max("gpu = 2, vcores=4").unwrap(), "gpu=2,vcores=4");
    assert_eq!(max("50.5 %").unwrap(), "50.5%");
    assert_eq!(max("70% cpu, 40% memory").unwrap(), "memory-mb=40%,vcores=70%,others=0%");
    assert_eq!(max("vcores=40%").unwrap(), "vcores=40%,others=100%");
    let amounts =
        ["", " ", "4096 mb", "4 gb, 4 vcores", "-1 mb, 1 vcores", "1 mb -1 vcores", "3000000000 mb, 1 vcores"];
    let others = ["tpu=1", "memory-mb=1Gi", "gpu=-1", "gpu=1,vcores=5%", "-5%", "40% memory", "gpu=1=2", "é1é", "="];
    for value in amounts.into_iter().chain(others) {
        assert!(max(value).is_err(), "{value}");
    }
    assert_eq!(read(&in_queue("minResources", "gpu=2")).unwrap().0.queues()[1].min, Resource::ZERO.with("gpu", 2));
}

#[test]
fn errors_name_file_line_and_key() {
    let fault = |body: &str| read(body).unwrap_err().to_string();
    assert_eq!(fault(&in_queue("weight", "heavy")), r#"f.xml:3: root.q.weight: "heavy" is not a number"#);
    let parent = "<queue name='q' type='parent'>\n\n<maxAMShare>1</maxAMShare></queue>";
    assert_eq!(fault(parent), "f.xml:4: root.q.maxAMShare: a parent queue cannot have it");
    let rules = "<queuePlacementPolicy>\n<rule name='specified'/></queuePlacementPolicy>";
    assert_eq!(fault(rules), "f.xml:3: rule: placement rule 1 is the last, but may not answer");
    let increment = read_with(&[("yarn.scheduler.increment-allocation-mb", "0")], "");
    assert_eq!(increment.unwrap_err().key, "yarn.scheduler.increment-allocation-mb");
}

#[test]
fn what_hadoop_refuses_is_refused() {
    let bodies = [
        "<queue name='a.b'/>",
        "<queue name=' '/>",
        "<queue name='root'/><queue name='a'/>",
        "<queue name='a'><schedulingPolicy>lottery</schedulingPolicy></queue>",
        "<queue name='a'><maxRunningApps>1.5</maxRunningApps></queue>",
        "<queue name='a'><aclSubmitApps/></queue>",
        "<queue name='a'><reservation/><queue name='b'/></queue>",
        "<defaultQueueSchedulingPolicy>FIFO</defaultQueueSchedulingPolicy>",
        "<queuePlacementPolicy/>",
        "<queuePlacementPolicy><rule name='nestedUserQueue'/></queuePlacementPolicy>",
        "<queuePlacementPolicy><rule name='lucky'/></queuePlacementPolicy>",
        "<queue name='a'>",
        &("<queue name='a'>".repeat(100_000) + &"</queue>".repeat(100_000)),
    ];
    for body in bodies {
        assert!(read(body).is_err(), "{body:.80}");
    }
    for xml in ["<configuration/>", "", "<!DOCTYPE allocations [<!ENTITY a 'b'>]><allocations/>"] {
        assert!(fair::read(&Properties::new(), xml, "f.xml", &gpus()).is_err(), "{xml}");
    }
}

#[test]
fn all_that_has_no_effect_is_listed() {
    let body = "<colour/><queue name='a'><minResources>5%</minResources><reservation/></queue>
        <queue name='b'><schedulingPolicy>drf</schedulingPolicy></queue>";
    let (config, unsupported) = read_with(&[("F.continuous-scheduling-enabled", "true")], body).unwrap();
    let keys = Vec::from_iter(unsupported.iter().map(|remark| remark.key.as_str()));
    let property = "yarn.scheduler.fair.continuous-scheduling-enabled";
    assert_eq!(keys, [property, "colour", "root.a.minResources", "root.a.reservation", "root.b"]);
    assert_eq!(config.queues().len(), 2);
    assert!(Fair::new(config).is_ok());
}

#[test]
fn what_hadoop_misreads_in_silence_is_listed() {
    let policy = |rule| format!("<queuePlacementPolicy>{rule}<rule name='default'/></queuePlacementPolicy>");
    let bounds =
        "<queue name='q'><minResources>2 mb 2 vcores</minResources><maxResources>3 mb 1 vcores</maxResources></queue>";
    for (body, key, reason) in [
        ("<queue name='q' weight='2'/>".into(), "root.q.queue", "weight=\"2\" is unknown"),
        ("<queue name='q' type='Parent'/>".into(), "root.q.queue", "type=\"Parent\" is unknown"),
        ("<queue name='q'>weight=2</queue>".into(), "root.q.queue", "the text between"),
        ("<queue name='q'/><pool name='q'/>".into(), "root.q", "it is declared at f.xml:2 too"),
        (in_queue("weight", "2</weight><weight>3"), "root.q.weight", "it is set again"),
        ("<userMaxAppsDefault>1</userMaxAppsDefault>".repeat(2), "userMaxAppsDefault", "it is set again"),
        ("<user name='a'><maxRunningApps>1</maxRunningApps></user>".repeat(2), "maxRunningApps", "this replaces"),
        (in_queue("maxAMShare", "50"), "root.q.maxAMShare", "50 is taken as 1"),
        (in_queue("allowPreemptionFrom", "yes"), "root.q.allowPreemptionFrom", "\"yes\" is neither"),
        (in_queue("maxResources", "memory-mb=4096"), "root.q.maxResources", "vcores is left out"),
        (bounds.into(), "root.q.maxResources", "it is below minResources"),
        (policy("<rule name='user' create='no'/>"), "rule", "\"no\" is neither"),
        (policy("<rule name='specified' queue='q'/>"), "rule", "queue=\"q\" is unknown"),
        (policy("<rule name='specified'><create>false</create></rule>"), "create", "a rule holds one parent rule"),
    ] {
        let [remark] = &read(&body).unwrap().1[..] else { panic!("{body}") };
        assert!(remark.key == key && remark.reason.starts_with(reason), "{remark}");
    }
    assert_eq!(read("<a/><a/><queue name='q'><a/><a/></queue>").unwrap().1.len(), 4);
    for pair in [("F.max.assign", "5"), ("F.locality.threshold.node", "0.5")] {
        assert!(read_with(&[pair], "").unwrap().1[0].reason.starts_with("it has no effect unless"));
    }
    assert_eq!(read_with(&[("F.continuous-scheduling-enabled", "false")], "").unwrap().1, []);
}

#[test]
fn a_long_name_is_refused_before_it_is_copied_for_each_child() {
    let error = read(&format!("<queue name='{}'><queue name='a'/></queue>", "x".repeat(1020))).unwrap_err();
    assert!(error.cause.ends_with("1024 bytes"), "{error}");
}

#[test]
fn a_queue_that_is_declared_twice_has_the_settings_of_both() {
    let body = in_queue("weight", "2") + &in_queue("maxRunningApps", "3") + "<pool name='q'><pool name='r'/></pool>";
    let queue = read(&body).unwrap().0.queues().remove(1);
    assert_eq!((queue.weight, queue.max_running, queue.is_leaf), (2.0, Some(3), false));
}

#[test]
fn a_reservable_queue_is_a_parent_and_is_remarked_on_if_the_reservation_system_is_off() {
    for (switch, remarks) in [("true", 0), ("false", 1)] {
        let pairs = [("yarn.resourcemanager.reservation-system.enable", switch)];
        let (config, unsupported) = read_with(&pairs, &in_queue("reservation", "true")).unwrap();
        assert_eq!((config.queues()[1].is_leaf, unsupported.len()), (false, remarks));
    }
}

#[test]
fn properties_become_settings() {
    let pairs = [
        ("F.assignmultiple", "TRUE"),
        ("F.dynamic.max.assign", "false"),
        ("F.max.assign", "3"),
        ("F.locality.threshold.node", "0.5"),
        ("F.locality.threshold.rack", "7"),
        ("F.allow-undeclared-pools", "false"),
        ("F.user-as-default-queue", "false"),
        ("F.update-interval-ms", "100"),
        ("F.preemption", "true"),
        ("F.waitTimeBeforeNextStarvationCheck", "1000"),
        ("F.am.preemption.root.q", "false"),
        ("yarn.resource-types.memory-mb.increment-allocation", "2 Gi"),
        ("yarn.resource-types.gpu.increment-allocation", "2"),
    ];
    let expected = (read("").unwrap().0)
        .grants(Grants::UpTo(3))
        .locality_delay(Some((0.5, 1.0)))
        .placement(vec![Rule::specified().declared_only(), Rule::queue("default")])
        .update_interval(millis(100))
        .preemption(FairPreemption::default().wait_after_kill(secs(1)).masters_in("q", false))
        .increment(Resource::new(2048, 1).with("gpu", 2));
    assert_eq!(read_with(&pairs, ""), Ok((expected, Vec::new())));
}
