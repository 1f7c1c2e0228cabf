//! The choice of nodes, GPUs and ports.

use std::collections::BTreeSet;

use worsted::{
    am::Claim,
    apps::launcher::{Description, Framework, Message, Needs, RetryPolicy, TaskState::*},
    records::{NodeReport, NodeState, secs},
};

use crate::rig::*;

/// A launcher that has seen the nodes, and has no task yet.
fn among(nodes: impl IntoIterator<Item = NodeReport>, framework: Framework) -> Rig {
    let mut rig = Rig::of(framework);
    nodes.into_iter().for_each(|node| rig.update_node(node));
    rig
}

fn needing(needs: Needs) -> Description {
    only(role(0, "run", needs).retry(RetryPolicy::normal(-1)))
}

fn grow(rig: &mut Rig, tasks: u32) {
    rig.send(Message::Resize(W.into(), tasks));
}

fn variable(rig: &Rig, index: u32, name: &str) -> String {
    rig.started(index).unwrap().environment[name].clone()
}

#[test]
fn a_task_goes_to_one_of_the_two_fullest_nodes_that_fit() {
    for (gpus, expected) in [(1, ["A", "B"]), (2, ["B", "C"])] {
        let mut chosen = BTreeSet::new();
        for seed in 0..30 {
            let nodes = [node("D", 8, 8), node("C", 3, 4), node("B", 2, 2), node("A", 1, 2)];
            let mut rig = among(nodes, framework(needing(small().gpus(gpus))).configure(|it| it.seed = seed));
            grow(&mut rig, 1);
            assert!(rig.asks().iter().all(|ask| ask.relax_locality != ask.place.to_string().starts_with(['*', '/'])));
            chosen.extend(rig.named_hosts());
        }
        assert_eq!(Vec::from_iter(chosen), expected);
    }
}

#[test]
fn a_container_gets_its_nodes_lowest_free_gpus() {
    let mut rig = among([node("A", 4, 8)], framework(needing(small().gpus(2))));
    assert!(rig.claim_for_another("A", &Claim { gpus: 0x0F, ..Claim::default() }));
    grow(&mut rig, 3);
    assert_eq!((rig.named_hosts().len(), rig.pending().len()), (2, 3), "the third is for any node");
    let third = [0, 1, 2].map(|index| rig.give(index, "A"))[2];
    assert_eq!([0, 1].map(|index| variable(&rig, index, "CONTAINER_GPUS")), [0x30, 0xC0].map(|mask| mask.to_string()));
    assert_eq!((rig.released(), rig.task(2).state), (&[third][..], TaskWaiting));
    rig.exit(0, 1);
    rig.give(0, "A");
    assert_eq!(variable(&rig, 0, "CONTAINER_GPUS"), "48");
}

#[test]
fn a_gpu_type_that_no_node_has_draws_no_request_until_the_next_look() {
    let mut description = needing(small().gpus(1));
    description.parameters.task_node_gpu_type = Some("K80,V100".into());
    let table = [("A".into(), "T4".into()), ("B".into(), "V100".into())];
    let mut rig = among(
        [node("A", 2, 2), node("B", 2, 2)],
        framework(description.clone()).configure(|it| it.gpu_types = table.into()),
    );
    assert!(rig.claim_for_another("B", &Claim { gpus: 3, ..Claim::default() }));
    grow(&mut rig, 1);
    assert!(rig.said().contains("no node with a GPU of type K80,V100"));
    rig.fail_queries(true);
    rig.advance(secs(29));
    assert_eq!(rig.said(), "", "it has not looked again");
    rig.advance(secs(121));
    assert!(rig.said().contains("could not be listed"));
    assert_eq!((rig.asks(), rig.states()), (&[][..], vec![TaskWaiting]));

    let mut rig = among([node("A", 2, 2)], framework(description));
    grow(&mut rig, 1);
    assert_eq!(rig.named_hosts(), ["A"], "with no table, there is no filter");
}

#[test]
fn static_labels_come_first_and_dynamic_ones_share_out_the_rest() {
    let ports = |needs: Needs| {
        let mut rig = among([node("A", 0, 0)], framework(needing(needs)));
        let others = (2000..=u16::MAX).filter(|port| !(9000..=9003).contains(port));
        assert!(rig.claim_for_another("A", &Claim { gpus: 0, ports: others.collect() }));
        grow(&mut rig, 1);
        rig.give(0, "A");
        grow(&mut rig, 2);
        assert_eq!(rig.task(1).state, TaskWaiting);
        variable(&rig, 0, "CONTAINER_PORTS")
    };
    assert_eq!(ports(small().ports("a", 40, 2).ports("b", 0, 4)), "a:40,41;b:9000,9001,9002,9003;");
    assert_eq!(ports(small().ports("z", 9001, 1).ports("b", 0, 1).ports("c", 0, 2)), "z:9001;b:9000;c:9002,9003;");
}

#[test]
fn the_same_ports_put_a_roles_tasks_on_different_nodes() {
    let mut description = needing(small().ports("http", 0, 2));
    description.task_roles.get_mut(W).unwrap().parameters.same_port_allocation = true;
    let mut rig = among([node("A", 0, 0), node("B", 0, 0)], framework(description));
    grow(&mut rig, 3);
    let hosts = rig.named_hosts();
    assert!(hosts.len() == 2 && hosts[0] != hosts[1], "{hosts:?}");
    rig.give(0, &hosts[0]);
    rig.crash();
    rig.give(1, &hosts[1]);
    assert_eq!(variable(&rig, 0, "CONTAINER_PORTS"), variable(&rig, 1, "CONTAINER_PORTS"));
    assert_eq!(rig.task(2).state, TaskWaiting);
}

#[test]
fn only_usable_nodes_of_the_roles_partition_are_named() {
    let labelled = |host, label: &str| {
        let mut node = node(host, 1, 1);
        node.label = label.into();
        node
    };
    let mut nodes = [labelled("master", "queue"), labelled("A", ""), labelled("B", "ssd"), labelled("C", "ssd")];
    nodes[3].state = NodeState::Lost;
    for (label, expected) in [(Some("ssd"), "B"), (Some(""), "A"), (None, "master")] {
        let mut description = needing(small().gpus(1));
        description.parameters.task_node_label = label.map(Into::into);
        let mut rig = among(nodes.clone(), framework(description));
        grow(&mut rig, 3);
        assert_eq!(rig.named_hosts(), [expected]);
    }
}

#[test]
fn a_node_that_was_tried_counts_as_fuller_unless_that_is_turned_off() {
    for (skips, expected) in [(true, 1), (false, 2)] {
        let mut description = needing(small().gpus(1));
        description.parameters.skip_local_tried_resource = skips;
        let framework = framework(description).configure(|it| it.request_timeout = secs(10)..=secs(10));
        let mut rig = among([node("A", 1, 1)], framework);
        grow(&mut rig, 1);
        rig.advance(secs(10));
        assert_eq!((rig.named_hosts().len(), rig.one(0).priority()), (expected, Some(1)));
    }
}

#[test]
fn a_framework_with_no_gpus_can_be_kept_off_nodes_with_some() {
    let framework = framework(needing(small().ports("p", 0, 1))).configure(|it| it.spare_gpu_nodes = true);
    let mut rig = among([node("A", 0, 4), node("B", 0, 0)], framework);
    grow(&mut rig, 8);
    assert_eq!(rig.named_hosts(), ["B"; 8]);
}
