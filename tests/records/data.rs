use std::fmt::Debug;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use worsted::{
    protocol::{AllocateRequest, AllocateResponse},
    records::*,
};

fn survives_serde<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    assert_eq!(serde_json::from_str::<T>(&serde_json::to_string(&value).unwrap()).unwrap(), value);
    assert_eq!(postcard::from_bytes::<T>(&postcard::to_allocvec(&value).unwrap()).unwrap(), value);
}

fn container() -> ContainerId {
    ApplicationId::new(Timestamp::from_millis(17), 3).attempt(2).container((1 << 40) + 5)
}

#[test]
fn records_survive_readable_and_binary_formats() {
    let size = Resource::new(2048, 2).with("gpu", 1).with_unit("disk", 4, Unit::Gibi);
    let launch = Launch::command("./run").env("A", "b").local_resource("app", LocalResource::archive("/app.tgz"));
    let launch = launch.retry(RetryPolicy::new(RetryOn::Statuses(vec![ExitStatus(3)]), 2));
    survives_serde(Submission::new("etl").master(size.clone()).launch(launch).lifetime(minutes(5)));
    survives_serde(AllocateRequest::new(4).ask(ResourceRequest::new(size.clone(), 3).at("/r1")).release(container()));
    let mut reply = AllocateResponse::default();
    reply.allocated.push(Container::new(container(), NodeId::new("n1", 8041), size));
    reply.completed.push(ContainerStatus::complete(container(), ExitStatus::PREEMPTED).diagnostics("gone"));
    survives_serde(reply);
}

#[test]
fn readable_formats_hold_yarns_own_text() {
    assert_eq!(json!(container()), json!("container_e01_17_0003_02_000005"));
    assert_eq!(json!([Place::Any, Place::from("n1")]), json!(["*", "n1"]));
    assert_eq!(json!(ApplicationState::NewSaving), json!("NEW_SAVING"));
    assert_eq!(serde_json::from_value(json!({"memory_mb": 5, "vcores": 1})).ok(), Some(Resource::new(5, 1)));
}

#[test]
fn time_saturates() {
    assert_eq!(Timestamp::from_millis(5) - secs(1), Timestamp::ZERO);
    assert_eq!(Timestamp::from_millis(5) + std::time::Duration::MAX, Timestamp::MAX);
    assert_eq!(Timestamp::ZERO.since(Timestamp::MAX), secs(0));
}
