//! A `cluster` step's settings take effect, or are refused by name.

use serde_json::{Value, json};
use worsted::formats::script::{Player, StepError};

fn cluster(conf: Value) -> Result<Player, StepError> {
    let mut player = Player::new();
    player.step(&json!({"op": "cluster", "scheduler": "fifo", "conf": conf}).to_string())?;
    Ok(player)
}

#[test]
fn allocation_limits_cover_custom_types() {
    let mut player = cluster(json!({
        "yarn.resource-types": "gpu, disk",
        "yarn.resource-types.disk.units": "Gi",
        "yarn.resource-types.gpu.maximum-allocation": 2,
        "yarn.scheduler.maximum-allocation-mb": " 4096 ",
        "yarn.scheduler.maximum-allocation-vcores": 3,
        "yarn.resource-types.vcores.maximum-allocation": "6",
    }))
    .unwrap();
    player.step(r#"{"op":"add_node","node":"n1","resource":[8192,8,4,100]}"#).unwrap();
    player.step(r#"{"op":"submit","app":"a"}"#).unwrap();
    assert_eq!(json!(player.step(r#"{"op":"register","app":"a"}"#).unwrap()), json!({"maximum": [4096, 6, 2, 100]}));
}

#[test]
fn a_setting_that_would_have_no_effect_is_refused() {
    for key in ["yarn.scheduler.fair.assignmultiple", "yarn.resource-types.gpu.units", "yarn.resourcemanager.am.max"] {
        let error = cluster(json!({key: "1"})).unwrap_err();
        assert!(matches!(&error, StepError::Unsupported(setting) if setting.key == key), "{error}");
    }
    let not_boolean = cluster(json!({"yarn.acl.enable": "yes"})).unwrap_err();
    assert_eq!(not_boolean.to_string(), "yarn.acl.enable: the value is neither true nor false, so the default holds");
    let mut player = Player::new();
    let with_xml = player.step(r#"{"op":"cluster","scheduler":"fifo","fair_xml":"<allocations/>"}"#);
    assert!(matches!(with_xml, Err(StepError::Unsupported(setting)) if setting.key == "fair_xml"));
    assert_eq!(player.step(r#"{"op":"cluster","scheduler":"drf"}"#), Err(StepError::UnknownScheduler("drf".into())));
}

#[test]
fn a_bad_value_is_refused_with_its_key() {
    for (key, value) in [
        ("yarn.resourcemanager.am.max-attempts", json!("two")),
        ("yarn.resourcemanager.am.max-attempts", json!(-1)),
        ("yarn.resourcemanager.am.max-attempts", json!([2])),
        ("yarn.scheduler.maximum-allocation-mb", json!(0)),
        ("yarn.resource-types", json!("gpu,gpu")),
    ] {
        let error = cluster(json!({key: value})).unwrap_err();
        assert!(matches!(&error, StepError::Setting(fault) if fault.key == key), "{error}");
    }
}

#[test]
fn settings_that_contradict_each_other_are_refused() {
    let error = cluster(json!({"yarn.scheduler.minimum-allocation-mb": 9000})).unwrap_err();
    assert!(error.to_string().ends_with("the minimum allocation, 9000, is above the maximum, 8192"), "{error}");
}

#[test]
fn a_refresh_changes_only_the_queues_and_lasts_through_a_restart() {
    let queues = |share: u32| {
        json!({
            "yarn.scheduler.capacity.root.queues": "a,b",
            "yarn.scheduler.capacity.root.a.capacity": 50,
            "yarn.scheduler.capacity.root.b.capacity": share,
        })
    };
    let one = json!({"yarn.scheduler.capacity.root.queues": "a", "yarn.scheduler.capacity.root.a.capacity": 100});
    let mut player = Player::new();
    let mut play = |step: Value| player.step(&step.to_string()).map(|seen| json!(seen));
    play(json!({"op": "cluster", "scheduler": "capacity", "conf": one})).unwrap();
    assert_eq!(play(json!({"op": "refresh", "conf": queues(50)})), Ok(json!({})));
    assert_eq!(play(json!({"op": "refresh", "conf": queues(10)})), Ok(json!({"refused": true})));
    let mut wider = queues(50);
    wider["yarn.resourcemanager.am.max-attempts"] = json!(5);
    assert!(matches!(play(json!({"op": "refresh", "conf": wider})), Err(StepError::Unsupported(_))));

    play(json!({"op": "restart"})).unwrap();
    play(json!({"op": "submit", "app": "x", "queue": "b", "master": [1024, 1]})).unwrap();
    assert_eq!(play(json!({"op": "report", "app": "x"})).unwrap()["state"], "ACCEPTED");
}

#[test]
fn a_node_cannot_take_an_unknown_label_or_a_negative_size() {
    let mut player = cluster(json!({})).unwrap();
    player.step(r#"{"op":"add_node","node":"n1","resource":[8192,8]}"#).unwrap();
    for step in [
        r#"{"op":"add_node","node":"n2","resource":[8192,8],"label":"gpu"}"#,
        r#"{"op":"label_node","node":"n1","label":"gpu"}"#,
        r#"{"op":"resize_node","node":"n1","resource":[-1,8]}"#,
    ] {
        assert!(matches!(player.step(step), Err(StepError::Admin(_))), "{step}");
    }
    assert_eq!(player.step(r#"{"op":"heartbeat","node":"n2"}"#), Err(StepError::UnknownNode("n2".into())));
}
