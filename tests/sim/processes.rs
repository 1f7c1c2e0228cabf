//! Scripted processes.

use std::time::Duration;

use proptest::prelude::*;
use worsted::{
    host::EventKind,
    records::{ExitStatus, millis, minutes, secs},
    sim::{Cluster, Run},
};

use crate::{
    pool::Order,
    support::{assert_pool, settled_pool, tasks},
};

fn exits(cluster: &Cluster) -> Vec<(Duration, ExitStatus)> {
    let exits = cluster.events().filter_map(|event| match event.kind {
        EventKind::ProcessEnded(_, status) => Some((event.elapsed, status)),
        _ => None,
    });
    exits.collect()
}

#[test]
fn sleep_and_exit_do_what_they_say() {
    for (command, status, length) in [
        ("exit 3", 3, secs(0)),
        ("exit", 0, secs(0)),
        ("exit 256", 0, secs(0)),
        ("exit -1", 255, secs(0)),
        ("sleep 0.25", 0, millis(250)),
        ("sleep 2m && sleep 1h", 0, minutes(62)),
        ("sleep 1; exit 4; ./never", 4, secs(1)),
        ("sleep 5 1>/logs/stdout 2>/logs/stderr", 0, secs(5)),
        ("{ sleep 5 > out; exit 1 2>&1\n} 1>/logs/stdout 2>/logs/stderr", 1, secs(5)),
    ] {
        assert_eq!(Run::of_command(command), Run::exits(status, length), "{command}");
    }
}

#[test]
fn anything_else_runs_until_it_is_stopped() {
    for command in ["", "./worker", "sleep", "sleep infinity", "sleep -1", "sleep 1e99", "exit $X", "sleep 1; ./worker"]
    {
        assert_eq!(Run::of_command(command), Run::forever(), "{command}");
    }
}

proptest! {
    #[test]
    fn no_command_upsets_the_interpreter(command in r"(sleep|exit|[ ;\n{}>&é]|-?[0-9]{1,22}[smhd.]?)*") {
        prop_assert_eq!(Run::of_command(&format!("exit 5; {command}")), Run::exits(5, secs(0)));
        prop_assert_eq!(Run::of_command(&format!("{command};")), Run::of_command(&command));
    }
}

#[test]
fn the_script_sees_the_node_and_the_environment() {
    let mut fails = true;
    let builder = Cluster::builder().processes(move |spawn| {
        if spawn.environment["NM_HOST"] == "n2" && spawn.environment["WORKER_ID"] == "1" && std::mem::take(&mut fails) {
            return Run::exits(9, secs(30));
        }
        Run::forever()
    });
    let mut cluster = builder.build().unwrap();
    let app = settled_pool(&mut cluster, 2);
    let started = cluster.events().find(|event| matches!(event.kind, EventKind::ProcessStarted(..))).unwrap().elapsed;
    assert_eq!(exits(&cluster), [(started + secs(30), ExitStatus(9))]);
    assert_pool(&mut cluster, app, 2);
}

#[test]
fn sigkill_follows_a_sigterm_that_is_ignored() {
    let stop = |run: Run| {
        let mut cluster = Cluster::builder().processes(move |_| run.clone()).build().unwrap();
        let app = settled_pool(&mut cluster, 1);
        cluster.send(app, Order::Resize(0));
        cluster.settle(minutes(1)).unwrap();
        exits(&cluster)[0]
    };
    let (meek, stubborn) = (stop(Run::forever()), stop(Run::forever().ignoring_sigterm()));
    assert_eq!((meek.1, stubborn.1), (ExitStatus(143), ExitStatus(137)));
    assert_eq!(stubborn.0 - meek.0, millis(250));
}

#[test]
fn a_test_can_end_a_process() {
    let mut cluster = Cluster::builder().build().unwrap();
    settled_pool(&mut cluster, 1);
    cluster.exit(tasks(&cluster)[0], 42).unwrap();
    assert_eq!(exits(&cluster), [(cluster.elapsed(), ExitStatus(42))]);
    assert_eq!(tasks(&cluster), []);
}
