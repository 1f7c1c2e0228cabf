//! `worsted script`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use crate::support::Ran;

const CLUSTER: &str = r#"{"op":"cluster","scheduler":"fifo"}"#;

fn spawn(flags: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_worsted"));
    command.arg("script").args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

fn play(mut child: Child, script: &str) -> Ran {
    child.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn the_example_in_the_help_is_granted_its_containers() {
    let help = play(spawn(&["--help"]), "").expect(0, &[]).out;
    let steps: Vec<_> = help.lines().filter(|line| line.trim_start().starts_with('{')).collect();
    let ran = play(spawn(&[]), &steps.join("\n")).expect(0, &[]);
    assert_eq!(ran.out.lines().count(), steps.len());
    assert!(ran.out.lines().last().unwrap().contains(r#""name":"a/2""#), "{ran:?}");
}

#[test]
fn each_answer_comes_before_the_next_step_is_sent() {
    let mut child = spawn(&[]);
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for (step, answer) in
        [(CLUSTER, "{}"), (r#"{"op":"add_node","node":"n","resource":[1]}"#, r#"{"action":"SHUTDOWN"}"#)]
    {
        writeln!(child.stdin.as_mut().unwrap(), "{step}").unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), answer);
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_bad_step_ends_the_script_and_is_named_by_its_line() {
    let ran = play(spawn(&[]), &format!("{CLUSTER}\n{{\"op\":\"reboot\"}}\n{CLUSTER}\n"));
    assert_eq!(ran.expect(1, &["line 2", "reboot"]).out, "{}\n");
}

#[test]
fn a_closed_output_ends_the_script_quietly() {
    let mut child = spawn(&[]);
    drop(child.stdout.take());
    assert_eq!(play(child, CLUSTER).expect(0, &[]).err, "");
}
