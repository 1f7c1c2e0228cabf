//! Jobs that run to their end.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;

use crate::support::{Ran, Scratch};

#[test]
fn three_containers_greet_and_their_logs_are_kept() {
    let scratch = Scratch::new();
    let ran = scratch.shell("--shell_command 'echo hello $YARN_SHELL_ID' --num_containers 3");
    let ran = ran.expect(0, &["0 of 3 done", "3 of 3 done", "FINISHED, with final status SUCCEEDED"]);
    assert_eq!(ran.sorted_lines(), ["hello 1", "hello 2", "hello 3"]);
    let (_, logs) = ran.err.trim_end().split_once("the logs are in ").unwrap();
    let logged = fs::read_dir(logs).unwrap().map(|entry| fs::read_to_string(entry.unwrap().path().join("stdout")));
    assert_eq!(logged.filter(|log| log.as_ref().unwrap().starts_with("hello")).count(), 3);
}

#[test]
fn two_hundred_containers_are_two_hundred_processes() {
    let ran = Scratch::new().shell("--shell_command 'echo $$' --num_containers 200").expect(0, &["200 of 200 done"]);
    assert_eq!(ran.out.lines().collect::<BTreeSet<_>>().len(), 200);
}

#[test]
fn a_failure_is_status_2_and_says_which_container_and_why() {
    let command = "'[ $YARN_SHELL_ID != 2 ] || { echo boom >&2; exit 3; }'";
    let ran = Scratch::new().shell(&format!("--shell_command {command} --num_containers 3"));
    let ran = ran.expect(2, &["\nboom\n", "desired = 3, completed = 3, allocated = 3, failed = 1"]);
    let line = ran.err.lines().find(|line| line.contains(") failed: ")).unwrap();
    assert!(["container_", "shell 2", "exit code 3", "boom"].iter().all(|part| line.contains(part)), "{line}");
    Scratch::new().shell("--shell_command 'exit 3'").expect(2, &["exit code 3"]);
}

#[test]
fn each_containers_output_is_whole() {
    let ran = Scratch::new().shell("--shell_command 'yes $YARN_SHELL_ID | head -n 100000' --num_containers 4");
    let ran = ran.expect(0, &[]);
    let lines: Vec<_> = ran.out.lines().collect();
    assert_eq!(lines.chunk_by(|a, b| a == b).map(<[_]>::len).collect::<Vec<_>>(), [100_000; 4]);
}

#[test]
fn a_syntax_error_is_shown() {
    Scratch::new().shell("--shell_command 'echo ('").expect(2, &["syntax error"]);
}

#[test]
fn a_script_gets_its_arguments_and_files() {
    let scratch = Scratch::new();
    for (name, contents) in [("my job.sh", "echo $0 $2 $1; cat one two"), ("one", "1"), ("two", "2")] {
        fs::write(scratch.path(name), contents).unwrap();
    }
    let flags = "--shell_script 'my job.sh' --shell_args a b --localize_files one,two --cluster_dir 'a folder'";
    assert_eq!(scratch.shell(flags).expect(0, &["a folder/logs/"]).out, "ExecScript.sh b a\n12");
}

#[test]
fn failed_containers_are_replaced_up_to_the_limit() {
    let third_succeeds = "--shell_command '[ $YARN_SHELL_ID = 3 ]' --max_replacements";
    Scratch::new().shell(&format!("{third_succeeds} 2")).expect(0, &["asking for another"]);
    Scratch::new().shell(&format!("{third_succeeds} 1")).expect(2, &["failed = 1"]);
}

#[test]
fn a_node_retries_in_the_same_working_folder() {
    let flags = "--shell_command 'ls mark || { touch mark; exit 7; }' --container_retry_policy 2 \
        --container_retry_error_codes 1,7 --container_max_retries 1";
    assert_eq!(Scratch::new().shell(flags).expect(0, &[]).out, "mark\n");
}

#[test]
fn debug_shows_the_clusters_events() {
    Scratch::new().shell("--shell_command true --debug --nodes 5").expect(0, &["n5", "its process started"]);
}

#[test]
fn closed_output_does_not_stop_the_job() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let scratch = Scratch::new();
    let mut command = scratch.command("--shell_command 'seq 100000' --num_containers 3");
    assert!(command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success());
}

#[test]
#[cfg(target_os = "linux")]
fn lost_output_is_an_error() {
    let (scratch, full) = (Scratch::new(), fs::File::options().write(true).open("/dev/full").unwrap());
    let output = scratch.command("--shell_command date").stdout(full).stderr(Stdio::piped()).output().unwrap();
    Ran::from(output).expect(1, &["cannot write to standard output"]);
}

#[test]
fn a_damaged_state_file_is_named_and_left_alone() {
    let scratch = Scratch::new();
    scratch.shell("--shell_command true --cluster_dir .").expect(0, &[]);
    let mut bytes = fs::read(scratch.path("rm.state")).unwrap();
    bytes[100] ^= 1;
    fs::write(scratch.path("rm.state"), &bytes).unwrap();
    scratch.shell("--shell_command true --cluster_dir .").expect(1, &["rm.state: it is damaged"]);
    assert_eq!(fs::read(scratch.path("rm.state")).unwrap(), bytes);
}

#[test]
fn opportunistic_containers_run_and_are_promoted() {
    let scratch = Scratch::new();
    let wait = r#"'until [ $(grep -c "is now guaranteed" $TMPDIR/said) = 2 ]; do sleep 0.05; done'"#;
    let flags = "--container_type OPPORTUNISTIC --promote_opportunistic_after_start --num_containers 2 --timeout 60000";
    let said = fs::File::create(scratch.path("said")).unwrap();
    let status = scratch.command(&format!("--shell_command {wait} {flags}")).stderr(said).status().unwrap();
    assert!(status.success(), "{}", fs::read_to_string(scratch.path("said")).unwrap());
}

#[test]
fn a_placement_spreads_containers_over_the_nodes() {
    let ran = Scratch::new().shell("--shell_command 'echo $NM_HOST' --placement_spec 'zk(3),NOTIN,NODE,zk'");
    assert_eq!(ran.expect(0, &["3 of 3 done"]).sorted_lines(), ["n1", "n2", "n3"]);
    Scratch::new().shell("--shell_command true --placement_spec 'zk(3),NOTIN,ROOM,zk'").expect(255, &["ROOM"]);
}
