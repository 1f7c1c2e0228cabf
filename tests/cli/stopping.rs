//! However the command ends, no process is left behind.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::liveness::{assert_all_end, eventually, pids};
use crate::support::{Ran, Scratch};

/// Three containers, each a shell and its child that heed no signal.
const STUBBORN: &str = r#"--num_containers 3 --cluster_dir cluster --shell_command '
    trap "" HUP INT TERM; echo begun; sleep 300 & printf "%s\n" $$ $! >>"$TMPDIR/pids"; wait'"#;

/// Starts the command in a process group of its own, as a terminal would, and waits for `count` processes.
fn start(scratch: &Scratch, mut command: Command, count: usize) -> Child {
    let child = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually(|| pids(&scratch.path("pids")).len() == count);
    child
}

fn send(child: &Child, signal: Signal) {
    kill_process_group(Pid::from_child(child), signal).unwrap();
}

fn stop(child: Child, signal: Signal) -> Ran {
    send(&child, signal);
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_signal_kills_the_application_and_shows_the_output_so_far() {
    // Under `nohup` the command inherits a deafness to SIGHUP, and keeps it.
    let hears_hangup = !Command::new("sh").args(["-c", "kill -HUP $$"]).status().unwrap().success();
    for signal in [Signal::INT, Signal::TERM].into_iter().chain(hears_hangup.then_some(Signal::HUP)) {
        let scratch = Scratch::new();
        let ran = stop(start(&scratch, scratch.command(STUBBORN), 6), signal).expect(2, &["is KILLED"]);
        assert_eq!(ran.out, "begun\n".repeat(3));
        assert_all_end(&scratch.path("pids"), 6);
    }
}

#[test]
fn even_sigkill_leaves_nothing_and_the_next_run_tidies_up() {
    let scratch = Scratch::new();
    let child = start(&scratch, scratch.command(STUBBORN), 6);
    let next = "--shell_command true --cluster_dir cluster";
    let meanwhile = scratch.shell(next);
    assert_eq!(stop(child, Signal::KILL).status, None);
    meanwhile.expect(1, &["rm.state: another ResourceManager is using it"]);
    assert_all_end(&scratch.path("pids"), 6);
    scratch.shell(next).expect(0, &["which an earlier run left unfinished"]);
}

#[test]
fn a_descendant_in_a_group_of_its_own_does_not_outlive_the_command() {
    let flags = r#"--shell_command 'set -m; sleep 300 & echo $! >"$TMPDIR/pids"; wait'"#;
    for signal in [Signal::INT, Signal::KILL].into_iter().filter(|_| crate::liveness::lists_children()) {
        let scratch = Scratch::new();
        stop(start(&scratch, scratch.command(flags), 1), signal);
        assert_all_end(&scratch.path("pids"), 1);
    }
}

#[test]
fn the_timeout_kills_the_application() {
    Scratch::new().shell("--shell_command 'sleep 300' --timeout 100").expect(2, &["is KILLED", "--timeout"]);
}

#[test]
fn a_signal_stops_the_command_though_nobody_reads_its_output() {
    let scratch = Scratch::new();
    let flags = r#"--shell_command 'seq 1000000; echo $$ >"$TMPDIR/pids"'"#;
    let mut child = start(&scratch, scratch.command(flags), 1);
    eventually(|| {
        send(&child, Signal::TERM);
        std::thread::sleep(std::time::Duration::from_millis(50));
        child.try_wait().unwrap().is_some()
    });
    assert_eq!(child.wait().unwrap().code(), Some(2));
}

#[test]
#[cfg(target_os = "linux")]
fn under_nohup_a_hangup_changes_nothing() {
    let scratch = Scratch::new();
    let mut command = scratch.program("nohup");
    command.args([env!("CARGO_BIN_EXE_worsted"), "shell", "--shell_command"]);
    command.arg(r#"echo $$ >"$TMPDIR/pids"; until [ -e "$TMPDIR/go" ]; do sleep 0.02; done"#);
    let child = start(&scratch, command, 1);
    send(&child, Signal::HUP);
    std::fs::write(scratch.path("go"), "").unwrap();
    Ran::from(child.wait_with_output().unwrap()).expect(0, &["SUCCEEDED"]);
}
