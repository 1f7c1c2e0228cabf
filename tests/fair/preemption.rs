//! Taking containers back for starved applications.

use worsted::{
    records::secs,
    scheduler::{
        Amounts, FairConfig, FairQueue,
        fair::{FairPreemption, Limit},
    },
};

use crate::rig::{Rig, SLOT, hadoop, slots};

pub(crate) fn preempting(config: FairConfig) -> FairConfig {
    let root = FairQueue::new().fair_share_timeout(secs(5)).fair_share_threshold(1.0);
    config.preemption(FairPreemption::default()).queue("root", root)
}

fn both() -> [FairConfig; 2] {
    [hadoop(), FairConfig::drf()].map(preempting)
}

#[test]
fn it_waits_warns_waits_and_kills_once() {
    for config in both() {
        let mut rig = Rig::new(config, &[4, 4]);
        let hog = rig.job("hog", 100);
        rig.run(2);
        let late = rig.job("late", 100);
        rig.run(4);
        assert_eq!(rig.warned, 0);
        rig.run(15);
        assert_eq!((rig.warned, rig.preempted.len()), (4, 0));
        rig.run(1);
        assert_eq!(rig.containers([hog, late]), [4, 4]);
        rig.run(200);
        assert_eq!((rig.warned, rig.preempted.len()), (4, 4));
    }
}

#[test]
fn a_shielded_subtree_and_a_quiet_cluster_lose_nothing() {
    for config in both() {
        let shielded = config.clone().queue("p", FairQueue::new().parent(true).preemptable(false));
        for config in [shielded, config.preemption(FairPreemption::default().utilization(1.0))] {
            let mut rig = Rig::new(config, &[8]);
            rig.job("p.hog", 100);
            rig.run(1);
            rig.job("late", 100);
            rig.run(60);
            assert_eq!(rig.warned, 0);
        }
    }
}

#[test]
fn victims_come_from_below_a_full_maximum() {
    for config in both() {
        let mut rig = Rig::new(config.queue("capped", FairQueue::new().max(Limit::percent(25.0))), &[16]);
        let sibling = rig.job("capped", 100);
        rig.run(1);
        let other = rig.job("other", 100);
        rig.run(1);
        rig.job("idle", 0);
        let late = rig.job("capped", 100);
        rig.run(200);
        assert_eq!((rig.containers([sibling, late, other]), rig.preempted.len()), ([2, 2, 12], 2));
    }
}

#[test]
fn a_large_victim_spares_the_small_ones() {
    for config in both() {
        let mut rig = Rig::new(config, &[14]);
        let hog = rig.admit("alice", "hog", None).unwrap();
        rig.ask(hog, 1, Amounts::new(4096, 4), 3);
        rig.ask(hog, 2, SLOT, 2);
        rig.run(1);
        let late = rig.admit("bob", "late", None).unwrap();
        rig.ask(late, 1, Amounts::new(4096, 4), 1);
        rig.run(100);
        assert_eq!((rig.containers([late]), rig.preempted), ([1], vec![Amounts::new(4096, 4)]));
    }
}

#[test]
fn two_small_tasks_die_on_one_node_for_a_large_ask() {
    for config in both() {
        let mut rig = Rig::new(config, &[4, 4]);
        let hog = rig.job("hog", 100);
        rig.run(1);
        let late = rig.job("late", 0);
        rig.ask(late, 1, Amounts::new(2048, 1), 1);
        rig.run(200);
        assert_eq!((rig.containers([hog, late]), rig.warned, rig.preempted), ([6, 1], 2, vec![SLOT; 2]));
    }
}

#[test]
fn masters_go_last_and_can_be_exempt() {
    for (may_be_taken, expected) in [(true, 1), (false, 0)] {
        let settings = FairPreemption::default().masters_in("hog", may_be_taken);
        let config = preempting(hadoop()).preemption(settings).default_master_share(-1.0);
        let mut rig = Rig::new(config.queue("hog", FairQueue::new().weight(0.0)), &[1]);
        rig.admit("alice", "hog", Some(SLOT)).unwrap();
        rig.run(1);
        rig.job("late", 1);
        rig.run(60);
        assert_eq!(rig.preempted.len(), expected);
    }
}

#[test]
fn alone_it_takes_exactly_a_missing_minimum() {
    let queue = FairQueue::new().weight(0.0).min(slots(3)).min_share_timeout(secs(1));
    let mut rig = Rig::new(FairConfig::drf().preemption(FairPreemption::default()).queue("q", queue), &[10]);
    let hog = rig.job("hog", 100);
    rig.run(1);
    let late = rig.job("q", 100);
    rig.run(200);
    assert_eq!((rig.containers([hog, late]), rig.preempted.len()), ([7, 3], 3));
}

#[test]
fn alone_it_spares_victims_that_are_no_longer_needed() {
    let mut rig = Rig::new(preempting(FairConfig::drf()), &[8]);
    rig.job("hog", 100);
    rig.run(1);
    let late = rig.job("late", 100);
    rig.run(10);
    rig.ask(late, 1, SLOT, 0);
    rig.run(60);
    assert_eq!((rig.warned, rig.preempted.len()), (4, 0));
}
