//! What a process is given, and what its exit leads to.

use std::path::Path;

use worsted::{
    nm::{FolderError, NmInput},
    records::{LaunchState::*, *},
    token::ContainerClaims,
};

use crate::rig::*;

#[test]
fn a_plain_run_is_cleaned_up_and_reported_at_once() {
    let mut rig = Rig::new();
    assert_eq!(rig.run(id(1), work()).command, "work");
    assert!(!rig.nm.is_busy());
    assert_eq!(rig.call(), None);

    rig.exit(id(1), 1, 0);
    assert_eq!(rig.orders(), [cleanup(id(1))]);
    assert_eq!(rig.visited(id(1)), [Scheduled, Running, ExitedWithSuccess, Done]);
    assert!(rig.nm.is_busy(), "a heartbeat is out");
    assert_eq!(rig.beat(NORMAL).containers, [ContainerStatus::complete(id(1), 0)]);
}

#[test]
fn a_failure_has_the_end_of_the_hosts_words_or_else_the_nodes() {
    let mut rig = Rig::new();
    let long = format!("lost{}", "é".repeat(10_000));
    for (number, given, kept) in
        [(1, "boom", "boom"), (2, "", "Container exited with a non-zero exit code 3."), (3, &long, &long[4..])]
    {
        rig.start(id(number), work());
        rig.input(NmInput::Exited { container: id(number), run: 1, status: 3.into(), diagnostics: given.into() });
        assert_eq!(rig.status(id(number)), ContainerStatus::complete(id(number), 3).diagnostics(kept));
    }
}

#[test]
fn yarns_variables_beat_the_launchs_which_beat_the_nodes() {
    let config = config().work_root("/w/").unwrap().log_root("/l").unwrap().http_port(8042);
    let mut rig = Rig::with(config.env("LANG", "C").env("TZ", "UTC"));
    let spawn = rig.run(id(1), work().env("TZ", "CET").env("USER", "root"));

    let environment: Vec<_> = spawn.environment.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let expected = [
        "CONTAINER_ID=container_1000000_0001_01_000001",
        "HOME=/w/application_1000000_0001/container_1000000_0001_01_000001",
        "LANG=C",
        "LOCAL_DIRS=/w/application_1000000_0001",
        "LOGNAME=ann",
        "LOG_DIRS=/l/application_1000000_0001/container_1000000_0001_01_000001",
        "NM_HOST=n1",
        "NM_HTTP_PORT=8042",
        "NM_PORT=8041",
        "PWD=/w/application_1000000_0001/container_1000000_0001_01_000001",
        "TZ=CET",
        "USER=ann",
    ];
    assert_eq!(environment, expected);
    assert_eq!(spawn.work_dir, Path::new(&spawn.environment["PWD"]));
    assert_eq!(spawn.log_dir, Path::new(&spawn.environment["LOG_DIRS"]));

    let spawn = Rig::with(crate::rig::config().env("HOME", "/home/ann")).run(id(1), work());
    assert_eq!(spawn.environment["HOME"], "/home/ann");
}

#[test]
fn commands_are_joined_and_only_well_formed_placeholders_expand() {
    let untouched = "awk '{{print $1}}' {{}} {{1a}} {{é}} <LOG {{A} é {{B";
    let mut launch = Launch::command("a<CPS>{{B_1}}c {{{D}}}");
    launch.commands.extend(["1><LOG_DIR>/out".into(), untouched.into()]);
    let spawn = Rig::new().run(id(1), launch);
    assert_eq!(spawn.command, format!("a:${{B_1}}c {{${{D}}}} 1>{}/out {untouched}", spawn.log_dir.display()));
}

#[test]
fn an_awkward_log_folder_is_one_word_in_a_command_and_itself_in_a_variable() {
    let mut rig = Rig::with(config().log_root("/ann's $logs/{{USER}}").unwrap());
    let spawn = rig.run(id(1), Launch::command("tee <LOG_DIR>/out").env("OUT", "<LOG_DIR>/out"));
    let file = format!("/ann's $logs/{{{{USER}}}}/{APP}/{}/out", id(1));
    assert_eq!(spawn.environment["OUT"], file);
    assert_eq!(shlex::split(&spawn.command), Some(vec!["tee".into(), file]));
}

#[test]
fn variables_refer_to_each_other_in_any_order() {
    let cases = [
        ("A", "{{Z}}<CPS>{{Z}}", "ann!:ann!"),
        ("Z", "{{USER}}!", "ann!"),
        ("PATH", "bin<CPS>{{PATH}}", "bin:/bin"),
        ("UNSET", "[{{NOTHING}}]", "[]"),
        ("DOLLAR", "$USER", "$USER"),
        ("P", "p{{Q}}", "pq"),
        ("Q", "q{{P}}", "q"),
    ];
    let launch = cases.iter().fold(work(), |launch, (name, value, _)| launch.env(*name, *value));
    let spawn = Rig::with(config().env("PATH", "/bin")).run(id(1), launch);
    for (name, _, expanded) in cases {
        assert_eq!(spawn.environment[name], expanded, "{name}");
    }
}

#[test]
fn a_long_chain_of_variables_resolves() {
    let chain = (0..50_000).fold(work(), |launch, n| launch.env(format!("V{n}"), format!("{{{{V{}}}}}", n + 1)));
    assert_eq!(Rig::new().run(id(1), chain.env("V50000", "end")).environment["V0"], "end");
}

#[test]
fn what_no_process_can_be_given_ends_the_container() {
    let doubling =
        (0..64).fold(work(), |launch, n| launch.env(format!("V{n}"), format!("{{{{V{}}}}}", n + 1).repeat(2)));
    for (launch, why) in [
        (Launch::command("a\0b"), "its command holds a NUL"),
        (work().env("A=B", "c"), "\"A=B\" cannot be the name of a variable"),
        (work().env("", "c"), "\"\" cannot be the name of a variable"),
        (work().env("A", "secret\0"), "the value of A holds a NUL"),
        (doubling.env("V64", "x"), "its command and environment expand to more than 1048576 bytes"),
    ] {
        let mut rig = Rig::new();
        rig.start(id(1), launch.retry(RetryPolicy::new(RetryOn::AnyFailure, 5)));
        assert_eq!(rig.orders(), [cleanup(id(1))]);
        let diagnostics = format!("Container could not be launched: {why}.");
        assert_eq!(rig.status(id(1)), ContainerStatus::complete(id(1), -1).diagnostics(diagnostics));
    }
}

#[test]
fn only_a_masters_process_gets_the_masters_token() {
    let mut launch = work();
    launch.master_token = Some(AmRmToken::from_bytes(b"master"));
    launch.tokens = Opaque::from_bytes(b"hdfs");
    let mut rig = Rig::new();

    rig.try_start(&ContainerClaims { is_master: true, ..claims(id(1)) }, launch.clone()).unwrap();
    assert_eq!(rig.spawned().master_token, launch.master_token);
    let task = rig.run(id(2), launch.clone());
    assert_eq!((task.master_token, task.credentials), (None, launch.tokens));
}

#[test]
fn debug_output_keeps_secrets() {
    let mut rig = Rig::with(config().env("BASE", "hunter2"));
    let launch = Launch::command("login hunter2").env("PASSWORD", "hunter2");
    rig.start(id(1), launch.retry(RetryPolicy::new(RetryOn::AnyFailure, 1)));
    let shown = format!("{:?}", rig.nm);
    assert!(shown.contains("PASSWORD") && !shown.contains("hunter2"), "{shown}");
}

#[test]
fn roots_must_be_absolute_text() {
    assert_eq!(config().work_root("work"), Err(FolderError::Relative("work".into())));
    assert_eq!(config().log_root("/a\0"), Err(FolderError::NotText("/a\0".into())));
}
