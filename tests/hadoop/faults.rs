//! Faults and fault plans against an ApplicationMaster that connects to a server.

use std::sync::mpsc;

use worsted::{
    am::Why,
    hadoop::{Master, Server, ServerBuilder, Yarn},
    host::{EventKind, FaultError},
    records::{ApplicationState, ExitStatus, Launch, Submission, minutes, secs},
    rm::RmConfig,
    sim::{Run, Trap},
};

use crate::{
    hand::Hand,
    pool::{News, Order, Pool},
    target::{LIMIT, eventually},
};

fn with_plan(steps: &str) -> ServerBuilder {
    let plan = format!("worsted fault-plan 1\n{steps}").parse().unwrap();
    Server::builder().rm_config(RmConfig::default().scheduling_wait(secs(0))).faults(plan)
}

#[test]
fn the_pool_comes_through_a_plan_with_nothing_for_the_checker_to_find() {
    let steps = "use the fair scheduler\ndrop the next reply-with-grants\nduplicate the next start-call\n\
                 wait for the next start\nmake worker 1 exit with 9\nwait for the next start\nfail the RM over for 200ms\n\
                 wait for the next registration\nlet a rival fill the cluster for 100ms\npreempt container 1";
    let (shared, (faults, struck)) = (tempfile::tempdir().unwrap(), mpsc::channel());
    let builder = with_plan(steps).watch(move |event| {
        if let EventKind::Intercepted(..) | EventKind::RmStarted = event.kind {
            let _ = faults.send(event.to_string());
        }
    });
    let server = builder.start().unwrap();
    let mut yarn = Yarn::connect(server.config().shared_folder(&shared)).unwrap();
    // The lost reply is given up on after the cluster's RPC timeout.
    let mut pool = yarn.start(Submission::new("pool"), Pool::new(1)).unwrap();
    eventually(|| {
        let _ = pool.run_until(secs(0), |_| false);
        struck.try_recv().ok()
    });
    server.skip_ahead(secs(10)).unwrap();
    let mut ends = Vec::new();
    let has_come_through = |pool: &mut Master<Pool>| {
        ends.extend(pool.notices().into_iter().filter(|news| matches!(news, News::Down(..))));
        ends.len() == 2 && pool.am().live.len() == 1
    };
    pool.run_until(LIMIT, has_come_through).unwrap();
    assert_eq!(ends, [News::Down(0, Why::Exited), News::Down(0, Why::Preempted)]);
    assert_eq!(struck.try_iter().count(), 2, "the duplicate and the new ResourceManager");
    pool.send(Order::Stop);
    assert_eq!(pool.run(drop).unwrap(), ExitStatus::SUCCESS);
    assert_eq!(server.stop().unwrap(), []);
}

#[test]
fn only_a_master_that_is_a_process_can_be_crashed() {
    let server = with_plan("wait 100ms\ncrash the master").processes(|_| Run::forever()).start().unwrap();
    let mut yarn = Yarn::connect(server.config()).unwrap();
    let managed = yarn.submit(Submission::new("idle").max_attempts(1).launch(Launch::command("exit 0"))).unwrap();
    let report = yarn.wait(managed, LIMIT).unwrap();
    assert!(report.state == ApplicationState::Failed && report.diagnostics.contains("137"), "{report:?}");
    let unmanaged = Hand::register(yarn).application();
    assert!(matches!(server.with(move |it| it.crash_master(unmanaged)).unwrap(), Err(FaultError::NoMaster(_))));
}

#[test]
fn the_checker_sees_a_container_that_is_hoarded() {
    let server = Server::builder().start().unwrap();
    let mut hand = Hand::register(Yarn::connect(server.config()).unwrap());
    let [container] = hand.get();
    assert_eq!(server.findings().unwrap(), []);
    server.skip_ahead(minutes(11)).unwrap();
    assert_eq!(hand.end_of(&container).exit_status, ExitStatus::ABORTED);
    assert_eq!(server.stop().unwrap().iter().map(|it| it.kind).collect::<Vec<_>>(), [Trap::SurplusHoarded]);
}
