//! Files that are fetched into a container's working folder.

use std::fs::File;
use std::process::Command;
use std::time::{Duration, SystemTime};

use worsted::local::LocalCluster;
use worsted::records::{Launch, LocalResource, Timestamp};

use crate::support::Rig;

fn with(name: &str, resource: LocalResource) -> Launch {
    Launch::command("cat data").local_resource(name, resource)
}

#[test]
fn a_file_is_a_copy_that_can_be_run() {
    let mut rig = Rig::new();
    let source = rig.file("a tool", "#!/bin/sh\necho ran");
    for prefix in ["", "file:", "file://"] {
        let tool = LocalResource::file(format!("{prefix}{source}"));
        assert_eq!(rig.output(Launch::command("bin/tool && : >bin/tool").local_resource("bin/tool", tool)), "ran\n");
    }
}

#[test]
fn a_source_that_is_not_a_local_file_is_named() {
    let mut rig = Rig::new();
    assert!(Command::new("mkfifo").arg(rig.path("pipe")).status().unwrap().success());
    let [missing, pipe, folder] = ["missing", "pipe", ""].map(|name| rig.path(name).to_str().unwrap().to_owned());
    let cases = [(&*missing, "No such"), (&pipe, "regular"), (&folder, "regular"), ("hdfs:///data", "only paths")];
    for (source, why) in cases {
        let said = rig.refusal(with("data", LocalResource::file(source)));
        assert!(said.contains(&format!("cannot localize data from {source}")) && said.contains(why), "{said}");
    }
}

#[test]
fn a_stated_size_and_time_must_match() {
    let mut rig = Rig::new();
    let mut resource = LocalResource::file(rig.file("source", "12345"));
    File::open(rig.path("source")).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(7)).unwrap();
    let mut stating = |size, millis| {
        (resource.size, resource.modified) = (Some(size), Some(Timestamp::from_millis(millis)));
        with("data", resource.clone())
    };
    assert_eq!(rig.output(stating(5, 7000)), "12345");
    assert!(rig.refusal(stating(4, 7000)).contains("its size is 5, not 4"));
    assert!(rig.refusal(stating(5, 7001)).contains("modified at 7000 ms, not 7001"));
}

#[test]
fn a_name_cannot_lead_outside_the_working_folder() {
    let mut rig = Rig::new();
    let resource = LocalResource::file(rig.file("source", "x"));
    let (absolute, beside_state) = (rig.path("escaped"), rig.cluster.folder().join("escaped"));
    for name in [absolute.to_str().unwrap(), "../../../../escaped", "a/../../../../../escaped", "", "."] {
        rig.refusal(with(name, resource.clone()));
        assert!(!absolute.exists() && !beside_state.exists(), "{name}");
    }
}

#[test]
fn the_limit_covers_all_of_a_containers_resources() {
    let mut rig = Rig::of(LocalCluster::builder().local_resource_limit(9).build().unwrap());
    let resource = LocalResource::file(rig.file("source", "12345"));
    assert_eq!(rig.output(with("data", resource.clone())), "12345");
    let said = rig.refusal(with("data", resource.clone()).local_resource("more", resource));
    assert!(said.contains("the limit of 9 bytes"), "{said}");
}
