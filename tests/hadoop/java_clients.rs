//! The stock Java clients against our server.

use std::{fs, os::unix::fs::MetadataExt, sync::mpsc};

use tempfile::TempDir;
use worsted::{
    hadoop::{Server, Yarn, read_master_token},
    host::{Action, EventKind, Leg, Topic},
    protocol::{CallError, FinishError, FinishRequest, MasterProtocol},
    records::{FinalStatus, Launch, Submission, minutes},
    rm::RmConfig,
    token::TokenError,
};

use crate::{
    command::{Serving, expect},
    java::{self, Java},
    target::{LIMIT, eventually},
};

impl Java {
    /// Checks its next line, does the test's part, and lets it go on.
    #[track_caller]
    fn expect_and(&mut self, parts: &[&str], act: impl FnOnce()) {
        let line = self.hear();
        assert!(parts.iter().all(|part| line.contains(part)), "{line:?} lacks one of {parts:?}");
        act();
        self.say("");
    }

    #[track_caller]
    fn expect(&mut self, parts: &[&str]) {
        self.expect_and(parts, || {});
    }
}

#[test]
#[ignore = "needs Java"]
fn case_14_case_16_case_17_the_three_clients_run_unmanaged_applications() {
    let (scratch, (held, is_held)) = (TempDir::new().unwrap(), mpsc::channel());
    let builder = Server::builder().write_conf(scratch.path());
    let watcher = move |event: &worsted::host::Event| {
        if matches!(event.kind, EventKind::Intercepted(..)) {
            held.send(()).unwrap();
        }
    };
    let server = builder.watch(watcher).start().unwrap();
    let mut java = Java::start(java::command(scratch.path(), scratch.path(), "WARN").arg("StockClients"));
    java.expect(&["3 nodes, 3 running, in root.default"]);
    java.expect(&["ApplicationNotFoundException: application_1_0002 is not known"]);
    java.expect(&["RpcNoSuchMethodException", "\"getDelegationToken\""]);

    java.expect(&["registered in root.default"]);
    java.expect(&["its token names it: true"]);
    java.expect(&["InvalidAuxServiceException: the node has no auxiliary service \"shuffle\""]);
    java.expect(&[
        "1 listed, 1 in 1 queue of capacity 1.0, [SUBMIT_APPLICATIONS, ADMINISTER_QUEUE]",
        "2 types, 0 labels, <memory:1024",
    ]);
    java.expect(&["RUNNING"]);
    java.expect(&["YarnException: the container has already been started"]);
    java.expect(&["-105"]);
    java.expect_and(&["FINISHED SUCCEEDED all done"], || assert_eq!(server.findings().unwrap(), []));

    let hold = || server.with(|it| it.intercept(Topic::Allocate(Leg::Reply), Action::Hold)).unwrap().unwrap();
    java.expect_and(&["about to allocate"], hold);
    java.expect_and(&["allocating"], || is_held.recv_timeout(LIMIT).unwrap());
    java.expect(&["InvalidApplicationMasterRequestException", "already registered"]);
    java.expect_and(&["the slow call is done: false"], || server.with(|it| it.release()).unwrap().unwrap());
    java.expect(&["its response id is 1"]);
    java.expect(&["KILLED KILLED", "for a reason"]);
}

#[test]
#[ignore = "needs Java"]
fn case_15_a_master_with_our_token_file_survives_a_restart_and_a_change_of_keys() {
    let scratch = TempDir::new().unwrap();
    let config = RmConfig::default().scheduling_wait(minutes(0)).master_key_interval(minutes(50));
    let server = Server::builder().rm_config(config).write_conf(scratch.path()).start().unwrap();
    let mut yarn = Yarn::connect(server.config()).unwrap();
    let id = yarn.submit(Submission::new("patient").launch(Launch::command("java PatientMaster"))).unwrap();
    let file = scratch.path().join(format!("{}.token", id.attempt(1)));
    let old = eventually(|| read_master_token(&file).ok());
    assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o600);

    let mut command = java::command(scratch.path(), scratch.path(), "WARN");
    let mut java = Java::start(command.env("HADOOP_TOKEN_FILE_LOCATION", &file).arg("PatientMaster"));
    java.expect_and(&["registered"], || server.with(|it| it.restart_rm()).unwrap().unwrap());
    let skip = |count| server.skip_ahead(minutes(count)).unwrap();
    java.expect_and(&["got a container of epoch 1"], || skip(10));
    for _ in 0..4 {
        java.expect_and(&["got a new token: false"], || skip(10));
    }
    java.expect_and(&["got a new token: true"], || skip(12));
    java.expect_and(&["falling idle"], || skip(12));
    let lapsed = yarn.finish_application_master(&old, FinishRequest::new(FinalStatus::Failed));
    assert_eq!(lapsed, Err(CallError::Refused(FinishError::Token(TokenError::UnknownKey))));
    java.expect(&["unregistered"]);
    assert_eq!(yarn.report(id).unwrap().final_status, FinalStatus::Succeeded);
}

#[test]
#[ignore = "needs Java"]
fn a_java_master_runs_real_containers_and_its_faulty_copy_is_found_out() {
    let scratch = TempDir::new().unwrap();
    let (folder, serving) = (scratch.path(), Serving::start(scratch.path(), &["--run-commands"]));
    fs::write(folder.join("greeting"), "hello").unwrap();
    let mut java =
        Java::start(java::command(folder, &folder.join("conf"), "WARN").args(["Greeter", "submit"]).arg(folder));
    let copies = || {
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let copies = files.filter(|file| file.file_name().unwrap().to_str().unwrap().starts_with("container_"));
        copies.map(|file| fs::read_to_string(file).unwrap()).collect::<Vec<_>>()
    };
    java.expect_and(&["_0001 SUCCEEDED"], || assert_eq!(copies(), ["hello"; 2]));
    java.expect(&["_0002 FAILED"]);
    expect(serving.stop(), 2, &["finding: no unregistration", "_0002_000001", "1 finding(s)"]);
}
