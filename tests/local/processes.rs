//! What a container's process gets, how its end is told, and that nothing outlives it.

use worsted::apps::shell::ShellJob;
use worsted::local::LocalCluster;
use worsted::records::{ExitStatus, Launch, minutes};

use crate::liveness::{assert_all_end, is_alive, pids};
use crate::support::{LIMIT, Rig};

/// A shell and its child, neither of which heeds SIGTERM.
const STUBBORN: &str = r#"trap '' TERM; sleep 300 & printf '%s\n' $$ $! >"$SCRATCH/pids"; wait"#;

#[test]
fn output_goes_to_the_log_folder_and_input_is_empty() {
    let mut rig = Rig::new();
    let end = rig.run(Launch::command("cat; echo out; echo err >&2; echo own > <LOG_DIR>/own"));
    assert_eq!(["process.out", "process.err", "own"].map(|name| rig.log(&end, name)), ["out\n", "err\n", "own\n"]);
}

#[test]
fn the_environment_is_the_launchs_and_yarns_and_little_else() {
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some(), "cargo sets it for tests");
    let command = r#"echo "${CARGO_MANIFEST_DIR-unset} ${CONTAINER_ID%%_*} $ODD"; /usr/bin/printenv a.b"#;
    let launch = Launch::command(command).env("ODD", "'$x\" é").env("a.b", "dotted").env("PATH", "/nowhere");
    assert_eq!(Rig::new().output(launch), "unset container '$x\" é\ndotted\n");
}

#[test]
fn a_failure_gives_its_status_and_its_last_words() {
    let mut rig = Rig::new();
    let end = rig.run(Launch::command("echo first >&2; echo last >&2; exit 3"));
    assert_eq!(end.status, Some(ExitStatus(3)));
    assert_eq!(end.diagnostics, "Container exited with a non-zero exit code 3. Its last line of error output: last\n");
    for (command, status) in [("kill -USR1 $$", 128 + rustix::process::Signal::USR1.as_raw()), ("if", 2), ("./no", 127)]
    {
        assert_eq!(rig.run(Launch::command(command)).status, Some(ExitStatus(status)), "{command}");
    }
}

#[test]
fn a_command_too_long_for_the_system_fails_its_container() {
    let end = Rig::new().run(Launch::command(format!(": {}", "x".repeat(4 << 20))));
    assert_eq!(end.status, Some(ExitStatus(-1)), "{end:?}");
}

#[test]
fn what_a_command_leaves_in_the_background_ends_with_it() {
    let mut rig = Rig::new();
    assert!(rig.run(Launch::command(r#"sleep 300 & echo $! >"$SCRATCH/pids""#)).is_success());
    assert_all_end(&rig.path("pids"), 1);
}

#[test]
fn stopping_a_container_ends_its_whole_group() {
    let mut rig = Rig::new();
    let app = rig.start(STUBBORN, 2);
    assert!(pids(&rig.path("pids")).iter().all(|pid| is_alive(pid)));
    rig.cluster.send(app, ());
    rig.finish(app);
    assert_all_end(&rig.path("pids"), 2);
}

#[test]
fn a_program_under_the_shell_has_time_to_tidy_up() {
    let mut rig = Rig::of(LocalCluster::builder().nm_config(|config| config.kill_delay(minutes(10))).build().unwrap());
    let program = r#"trap 'sleep 0.2; touch "$SCRATCH/tidy"; exit' TERM; echo $$ >"$SCRATCH/pids"
        while true; do sleep 0.05; done"#;
    let app = rig.start(&format!("bash '{}'; true", rig.file("program", program)), 1);
    rig.cluster.kill(app).unwrap();
    // Where orphans are not reaped the group lingers until SIGKILL, so only the program's own end is awaited.
    crate::liveness::eventually(|| {
        rig.cluster.run_for(Default::default()).unwrap();
        rig.path("tidy").exists()
    });
    assert_all_end(&rig.path("pids"), 1);
}

#[test]
fn killing_the_application_ends_its_processes() {
    let mut rig = Rig::new();
    let app = rig.start(STUBBORN, 2);
    rig.cluster.kill(app).unwrap();
    rig.cluster.wait(app, LIMIT).unwrap();
    assert_all_end(&rig.path("pids"), 2);
}

#[test]
fn a_crashed_node_takes_its_processes_with_it() {
    let mut rig = Rig::new();
    rig.start(STUBBORN, 2);
    let node = rig.cluster.processes().find(|process| !process.is_master()).unwrap().node.clone();
    rig.cluster.crash_node(&node.host).unwrap();
    assert_all_end(&rig.path("pids"), 2);
}

#[test]
fn dropping_the_cluster_ends_its_processes() {
    let mut rig = Rig::new();
    rig.start(STUBBORN, 2);
    let file = rig.path("pids");
    drop(rig.cluster);
    assert_all_end(&file, 2);
}

#[test]
fn a_job_needs_no_heartbeat_to_come_round() {
    let config = worsted::rm::RmConfig::default().node_heartbeat_interval(minutes(5));
    let mut cluster = LocalCluster::builder().rm_config(config).build().unwrap();
    let job = ShellJob::command("true").containers(60).timeout(LIMIT).build().unwrap();
    assert!(cluster.run_shell(job, |_| {}).unwrap().is_success());
}

#[test]
fn a_descendant_in_a_group_of_its_own_is_stopped_too() {
    if !crate::liveness::lists_children() {
        return;
    }
    let mut rig = Rig::new();
    let app = rig.start(r#"set -m; (trap '' TERM; echo $BASHPID >"$SCRATCH/pids"; exec sleep 300) & wait"#, 1);
    rig.cluster.kill(app).unwrap();
    rig.cluster.wait(app, LIMIT).unwrap();
    assert_all_end(&rig.path("pids"), 1);
}
