//! `worsted shell`, `launch` and `serve`.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Output, Stdio},
};

use worsted::{
    hadoop::{Yarn, YarnConfig},
    records::{ApplicationState, Launch, Submission},
};

use crate::target::{LIMIT, Target};

on_both! {
    the_shell_runs_by_address_and_by_folder,
    the_shell_ships_itself,
    the_launchers_example_counts_its_primes,
}

fn worsted(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_worsted"));
    command.current_dir(folder).env("TMPDIR", folder);
    command
}

/// Checks the exit status, and that standard error holds each of `said`.
#[track_caller]
pub(crate) fn expect(output: Output, status: i32, said: &[&str]) -> String {
    let err = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(status) && said.iter().all(|words| err.contains(words)),
        "{}: {err}",
        output.status
    );
    err
}

/// A running `worsted serve`, whose files are in `conf` under its folder.
pub(crate) struct Serving(Option<Child>);

impl Serving {
    pub(crate) fn start(folder: &Path, flags: &[&str]) -> Self {
        let mut command = worsted(folder);
        command.args(["serve", "--write-conf", "conf"]).args(flags).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut serving = Self(Some(command.spawn().unwrap()));
        let mut address = String::new();
        BufReader::new(serving.0.as_mut().unwrap().stdout.as_mut().unwrap()).read_line(&mut address).unwrap();
        assert_eq!(YarnConfig::read(folder.join("conf")).unwrap().client_addresses(), [address.trim()]);
        serving
    }

    pub(crate) fn stop(mut self) -> Output {
        let child = self.0.take().unwrap();
        rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::TERM).unwrap();
        child.wait_with_output().unwrap()
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

fn shell(target: &Target) -> Command {
    let (mut command, folder) = (worsted(target.scratch.path()), target.scratch.path().display());
    command.args(["shell", "-num_containers", "2", "-shell_env", "WORDS=a $b {{USER}}", "-shell_command"]);
    command.arg(format!("echo \"$WORDS\" > {folder}/$YARN_SHELL_ID")).env("HADOOP_USER_NAME", "bob");
    command
}

#[track_caller]
fn take_words(target: &Target) {
    for file in ["1", "2"].map(|name| target.scratch.path().join(name)) {
        assert_eq!(fs::read_to_string(&file).unwrap(), "a $b bob\n");
        fs::remove_file(file).unwrap();
    }
}

fn the_shell_runs_by_address_and_by_folder(target: &Target) {
    let said = ["2 of 2 done", "is FINISHED, with final status SUCCEEDED", "yarn logs -applicationId application_"];
    expect(shell(target).arg("--conf").arg(&target.conf).output().unwrap(), 0, &said);
    take_words(target);

    let config = target.config();
    let mut pairs = config.client_addresses().iter().zip(config.scheduler_addresses());
    let (rm, scheduler) = pairs.find(|(rm, _)| Yarn::connect(YarnConfig::new(*rm, "")).is_ok()).unwrap();
    let flags = ["--rm", rm, "--scheduler", scheduler];
    expect(shell(target).args(&flags[..if rm == scheduler { 2 } else { 4 }]).output().unwrap(), 0, &said);
    take_words(target);
}

fn the_shell_ships_itself(target: &Target) {
    expect(shell(target).args(["--managed", "--conf"]).arg(&target.conf).output().unwrap(), 0, &["SUCCEEDED"]);
    take_words(target);
    target.assert_clean();
}

fn the_launchers_example_counts_its_primes(target: &Target) {
    let (mut command, mut example) =
        (worsted(target.scratch.path()), Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/launcher"));
    // The real cluster gets the example as it is, which takes ten seconds.
    if target.server.is_some() {
        for name in ["primes.json", "primes.py"] {
            let hurried = fs::read_to_string(example.join(name)).unwrap().replace("work 10", "work 0");
            fs::write(target.scratch.path().join(name), hurried).unwrap();
        }
        example = target.scratch.path().into();
    }
    command.arg("launch").arg(example.join("primes.json"));
    let output = command.args(["--time_limit", "120", "--shared_dir", "shared", "--conf"]).arg(&target.conf).output();
    expect(output.unwrap(), 0, &["primes succeeded"]);
    target.assert_clean();
}

#[test]
fn flags_that_do_not_go_together_are_refused() {
    let scratch = tempfile::tempdir().unwrap();
    let run = |line: &str| worsted(scratch.path()).args(line.split(' ')).output().unwrap();
    expect(run("shell --shell_command true --rm 127.0.0.1:1 --nodes 4"), 255, &["cannot be used with"]);
    expect(run("shell --shell_command true --managed"), 255, &["--rm"]);
    expect(run("shell --shell_command true --rm nowhere"), 255, &["HOST:PORT"]);
    expect(run("shell --shell_command true --conf ."), 1, &["yarn-site.xml"]);
    expect(run("shell-master"), 1, &["in a container"]);
    expect(run("serve --nodes 0"), 255, &["from 1 to 250 nodes"]);
    expect(run("serve --allow nothing"), 255, &["\"lost reply\""]);
    fs::write(scratch.path().join("plan"), "worsted fault-plan 1\nsend resize 2\n").unwrap();
    expect(run("serve --faults plan"), 255, &["the step `send resize 2`"]);
}

#[test]
fn serve_plays_a_plan_and_tells_of_findings() {
    let scratch = tempfile::tempdir().unwrap();
    fs::write(scratch.path().join("plan"), "\u{feff}worsted fault-plan 1\r\nfail the next master launch\r\n").unwrap();
    let serving = Serving::start(scratch.path(), &["--events", "--faults", "plan", "--nodes", "1"]);
    let mut yarn = Yarn::connect(YarnConfig::read(scratch.path().join("conf")).unwrap()).unwrap();
    assert_eq!(yarn.metrics().unwrap().nodes, 1);
    let id = yarn.submit(Submission::new("quitter").launch(Launch::command("exit 0"))).unwrap();
    assert_eq!(yarn.wait(id, LIMIT).unwrap().state, ApplicationState::Failed);
    expect(serving.stop(), 2, &["fault struck: fail the next launch", "finding: no unregistration", "1 finding(s)"]);
    assert_eq!(fs::read_dir(scratch.path().join("conf")).unwrap().count(), 0);
}
