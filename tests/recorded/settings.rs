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
