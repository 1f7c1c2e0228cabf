//! What the recorded cases cannot show of opportunistic containers: the choice by chance, and our departures.

use std::collections::BTreeMap;

use worsted::{protocol::*, records::*, rm::RmConfig, scheduler::Blocked};

use crate::rig::*;

/// A node for each of these numbers of waiting containers, with room for 1000, all ranked.
fn queues(config: RmConfig, waiting: &[u32]) -> (Rig, Master) {
    let mut rig = Rig::with(config.opportunistic(true), &[]);
    for (number, &waiting) in (1..).zip(waiting) {
        let (host, mut extras) = (format!("n{number}"), NodeExtras::default());
        (extras.queue.waiting, extras.queue.capacity) = (waiting, 1000);
        rig.add_node(&host);
        rig.node(&host).extras = Some(Box::new(extras));
    }
    let master = rig.start(job());
    rig.beat_all();
    rig.sleep(secs(1));
    (rig, master)
}

fn spare(size: Resource, count: u32) -> ResourceRequest {
    ResourceRequest::new(size, count).opportunistic()
}

#[test]
fn grants_are_spread_evenly_over_the_least_loaded_nodes_and_no_others() {
    let (mut rig, mut master) = queues(config().opportunistic_nodes(3), &[7, 0, 9, 2, 1]);
    let mut counts = BTreeMap::new();
    for container in &rig.call(&mut master, |call| call.ask(spare(GB, 900))).unwrap().allocated {
        *counts.entry(container.node.host.to_string()).or_insert(0) += 1;
    }
    assert_eq!(Vec::from_iter(counts.keys()), ["n2", "n4", "n5"]);
    assert!(counts.values().all(|count| (250..350).contains(count)), "{counts:?}");
    assert_eq!(rig.rm.books().usage().used.memory(), 1024, "only the master takes room");
}

#[test]
fn an_endless_ask_fills_the_queues_and_then_says_why_it_waits() {
    let (mut rig, mut master) = queues(config(), &[998, 997]);
    assert_eq!(rig.call(&mut master, |call| call.ask(spare(GB, u32::MAX))).unwrap().allocated.len(), 5);
    assert_eq!(rig.reasons(&master), [Blocked::QueuesFull { queues: 2 }]);
    rig.beat("n1");
    assert_eq!(rig.reasons(&master), [Blocked::Turn]);
    assert_eq!(rig.poll(&mut master).allocated.len(), 2, "an empty call is served too");
}

#[test]
fn nodes_without_queues_are_named_as_the_reason() {
    let mut rig = Rig::with(config().opportunistic(true), &["n1"]);
    let mut master = rig.start(job());
    rig.sleep(secs(1));
    assert_eq!(rig.call(&mut master, |call| call.ask(spare(GB, 1))).unwrap().allocated, []);
    assert_eq!(rig.reasons(&master)[0].to_string(), "no node has a queue for opportunistic containers");
}

#[test]
fn a_call_that_is_refused_grants_nothing() {
    let (mut rig, mut master) = queues(config(), &[0]);
    let (huge, negative) = (ResourceRequest::new(Resource::new(99_999, 1), 1), spare(Resource::new(-1, 1), 1));
    for bad in [huge, negative] {
        let result = rig.call(&mut master, |call| call.ask(spare(GB, 1)).ask(bad.priority(7)));
        assert!(matches!(refusal(result), AllocateError::InvalidAsk { priority: 7, .. }));
    }
    assert_eq!(rig.poll(&mut master).allocated, []);
}

#[test]
fn two_sizes_under_one_key_are_both_served_and_a_repeat_gets_the_same_reply() {
    let (mut rig, mut master) = queues(config(), &[0]);
    let reply = rig.call(&mut master, |call| call.ask(spare(GB, 1)).ask(spare(Resource::new(2048, 1), 1))).unwrap();
    assert_eq!(Vec::from_iter(reply.allocated.iter().map(|it| it.resource.memory_mb)), [2048, 1024]);
    assert_eq!(rig.allocate(&master.token, AllocateRequest::new(master.response_id - 1)).unwrap(), reply);
}
