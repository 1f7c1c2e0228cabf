//! The library's own applications survive any plan, under each of the three schedulers.

use worsted::fuzz::{Fuzzer, Report, Subject};

use crate::{
    subjects::{pool, shell},
    support::{long, plan},
};

/// Half of the plans keep containers between attempts.
fn survive<S: Subject>(fuzzer: fn(bool) -> Fuzzer<S>, cases: u32) -> [Report; 2] {
    [false, true].map(|keeps| fuzzer(keeps).cases(cases / 2).seed(keeps.into()).run().unwrap())
}

#[test]
fn the_shell_and_the_pool_survive_plans_in_which_every_fault_fires() {
    let reports = [survive(shell, 150), survive(pool, 150)].concat();
    for count in reports[0].steps() {
        assert!(reports.iter().any(|report| report.fired(count.wording) > 0), "`{}` never fired", count.wording);
    }
}

/// A restarted ResourceManager takes for live all that its nodes report, and knows of nothing else.
#[test]
fn they_survive_what_a_failover_brings_back_or_forgets() {
    for steps in [
        "wait 3s\nsend resize 0\nfail the RM over for 0s",
        "wait 3s\nfail the RM over for 0s\ncut node 2 off from everyone both-ways for 11m",
        "wait for the next start\ncrash the master\nrestart the NodeManager of node 1 after 16m\nfail the RM over for 0s",
    ] {
        pool(true).replay(&plan(steps)).unwrap();
    }
    let lost_after_vouching =
        "wait 3s\ncut node 3 off from rm both-ways for 1m\nfail the RM over for 0s\nwait 11s\nstop node 3 for 1s";
    shell(true).replay(&plan(lost_after_vouching)).unwrap();
}

#[test]
fn a_released_worker_stops_even_if_its_node_misses_the_order() {
    let steps = "wait 3s\ndrop the next node-heartbeat-reply\nsend resize 0\nwait 1s\nrestart the NodeManager of node 1 after 1s";
    pool(false).replay(&plan(steps)).unwrap();
}

#[test]
fn a_dead_masters_late_call_does_not_pass_for_a_sign_of_life() {
    let steps = "wait 2s\nmake node 1 unhealthy for 2s\ndelay the next allocate-call by 2s\nfail the RM over for 0s";
    pool(true).replay(&plan(steps)).unwrap();
}

#[test]
fn so_does_a_preempted_one() {
    let steps = "wait 3s\ndelay the next node-heartbeat-call by 1s\npreempt every container\nwait 1s\nrestart the NodeManager of node 1 after 1s";
    pool(true).replay(&plan(steps)).unwrap();
}

#[test]
fn a_node_takes_no_late_reply_to_its_registration_from_an_earlier_resource_manager() {
    let steps = "delay the next node-register-reply by 11s\nfail the RM over for 0s\nwait 1s\nfail the RM over for 0s\ncut node 1 off from rm inbound for 11s";
    shell(true).replay(&plan(steps)).unwrap();
}

#[test]
fn a_later_attempt_unregisters_again_after_a_failover_and_a_late_reply() {
    let steps = "wait for the next grant\ncrash the master\nwait for the next exit\ndelay the next register-reply by 11s\nfail the RM over for 0s";
    shell(false).replay(&plan(steps)).unwrap();
}

#[test]
#[ignore = "long: run it in a release build"]
fn the_shell_survives_100_000_plans() {
    survive(shell, long(100_000)).iter().for_each(|report| println!("{report}\n"));
}

#[test]
#[ignore = "long: run it in a release build"]
fn the_pool_survives_100_000_plans() {
    survive(pool, long(100_000)).iter().for_each(|report| println!("{report}\n"));
}
