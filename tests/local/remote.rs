//! Reaching a running cluster from another thread.

use std::thread;

use worsted::am::Why;
use worsted::host::RunError;
use worsted::local::ClusterGone;

use crate::support::{LIMIT, Rig};

const SLEEPER: &str = r#"echo $$ >"$SCRATCH/pids"; exec sleep 300"#;

#[test]
fn a_message_reaches_the_master() {
    let mut rig = Rig::new();
    let (app, remote) = (rig.start(SLEEPER, 1), rig.cluster.remote());
    thread::scope(|scope| {
        scope.spawn(|| remote.send(app, ()).unwrap());
        scope.spawn(|| assert_eq!(rig.finish(app).why, Why::Cancelled));
    });
}

#[test]
fn an_interrupt_ends_the_run_and_not_the_cluster() {
    let mut rig = Rig::new();
    let (app, remote) = (rig.start(SLEEPER, 1), rig.cluster.remote());
    thread::scope(|scope| {
        scope.spawn(|| remote.interrupt().unwrap());
        assert!(matches!(rig.cluster.wait(app, LIMIT), Err(RunError::Interrupted)));
    });
    remote.send(app, ()).unwrap();
    assert_eq!(rig.finish(app).why, Why::Cancelled);
    drop(rig);
    assert_eq!((remote.send(app, ()), remote.interrupt()), (Err(ClusterGone), Err(ClusterGone)));
}
