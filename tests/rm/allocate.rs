//! The rules of a master's calls.

use worsted::{protocol::*, records::*};

use crate::rig::*;

#[test]
fn calls_before_registering_are_refused() {
    let mut rig = Rig::new();
    rig.submit(job());
    let mut master = rig.launch();
    assert_eq!(refusal(rig.call(&mut master, |request| request)), AllocateError::NotRegistered(master.attempt));
    let finish = rig.finish_application_master(&master.token, FinishRequest::new(FinalStatus::Succeeded));
    assert_eq!(refusal(finish), FinishError::NotRegistered(master.attempt));
    assert_eq!(rig.attempt_state(master.attempt), AttemptState::Launched);
}

#[test]
fn a_repeated_call_gets_the_same_reply_and_changes_nothing() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    let reply = rig.offer(&mut master, 2, "n1");
    let again = AllocateRequest::new(reply.response_id - 1).release(reply.allocated[0].id);
    assert_eq!(rig.allocate(&master.token, again), Ok(reply.clone()));
    assert_eq!(rig.container_state(reply.allocated[0].id), AllocationState::Acquired);
    for got in [0, 3, -1, i32::MAX, i32::MIN] {
        let wrong = rig.allocate(&master.token, AllocateRequest::new(got));
        assert_eq!(refusal(wrong), AllocateError::WrongResponseId { expected: 2, got });
    }
}

#[test]
fn one_bad_ask_voids_the_whole_call() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    let task = rig.task(&mut master, "n1");
    let mut labelled = ResourceRequest::new(GB, 1);
    labelled.node_label = Some("gpu".into());

    let sized = |size| ResourceRequest::new(size, 1);
    let (asked, maximum) = (Resource::new(1024, 5), Resource::new(8192, 4));
    for (bad, cause) in [
        (sized(asked.clone()), AskError::OverMaximum { asked, maximum }),
        (sized(Resource::new(-1, 1)), ResourceError::Negative("memory-mb".into()).into()),
        (sized(GB.with("gpu", 1)), ResourceError::UnknownType("gpu".into()).into()),
        (labelled, AskError::UnknownLabel("gpu".into())),
    ] {
        let result = rig.call(&mut master, |call| call.ask(sized(GB)).ask(bad.priority(7)).release(task.id));
        assert_eq!(refusal(result), AllocateError::InvalidAsk { priority: 7, request_id: 0, cause });
    }
    assert_eq!(rig.beat("n1").stop, []);
    assert_eq!(rig.poll(&mut master).allocated, []);
}

#[test]
fn a_released_container_keeps_its_room_until_its_node_reports_the_exit() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    let task = rig.task(&mut master, "n1");
    let mut reply = rig.call(&mut master, |request| request.release(task.id)).unwrap();
    if reply.completed.is_empty() {
        reply = rig.poll(&mut master);
    }
    assert_eq!(ends(&reply), [(task.id, -100, "Container released by application")]);
    assert_eq!((rig.report(master.app()).used.memory_mb, rig.node_report("n1").used.memory_mb), (1024, 2048));

    assert_eq!(rig.beat("n1").stop, [task.id]);
    rig.exit(&task, -106);
    assert_eq!(rig.node_report("n1").used.memory_mb, 1024);
    assert_eq!(ends(&rig.poll(&mut master)), [], "the node's own status is not passed on");
}

#[test]
fn a_node_forgets_a_container_only_once_the_master_has_acknowledged_its_end() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    let task = rig.grant(&mut master, "n1");
    rig.exit(&task, 3);
    assert_eq!(ends(&rig.poll(&mut master)), [(task.id, 3, "")]);
    assert_eq!(rig.exit(&task, 3).forget, []);
    assert_eq!(ends(&rig.poll(&mut master)), []);
    assert_eq!(rig.exit(&task, 3).forget, [task.id]);
    assert_eq!(
        rig.container_path(task.id),
        [AllocationState::Allocated, AllocationState::Acquired, AllocationState::Completed]
    );
}

#[test]
fn a_grant_that_dies_unseen_is_asked_for_again() {
    let mut rig = Rig::with(config(), &["n1", "n2"]);
    let mut master = rig.start(job());
    rig.ask(&mut master, 1);
    rig.beat("n2");
    rig.unregister_node_manager(node("n2")).unwrap();
    rig.beat("n1");
    let granted: Vec<_> = rig.poll(&mut master).allocated.iter().map(|container| container.node.clone()).collect();
    assert_eq!(granted, [node("n1")]);
}

#[test]
fn the_queue_adds_up_use_and_demand() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    assert_eq!(rig.offer(&mut master, 10, "n1").allocated.len(), 7);
    let queue = rig.queue_info(USER, "default").unwrap().unwrap();
    assert_eq!((queue.used, queue.pending), (NODE, Resource::new(3072, 3)));
    rig.kill(master.app());
    let queue = rig.queue_info(USER, "default").unwrap().unwrap();
    assert_eq!((queue.used, queue.pending), (Resource::ZERO, Resource::ZERO));
}

#[test]
fn after_many_empty_calls_every_rule_still_holds() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    let replies = [(); 3].map(|()| rig.poll(&mut master));
    let last = &replies[2];
    assert_eq!(replies.each_ref().map(|reply| reply.response_id), [1, 2, 3]);

    let mut forged = master.token.as_bytes().to_vec();
    *forged.last_mut().unwrap() ^= 1;
    assert!(rig.allocate(&AmRmToken::from_bytes(&forged), AllocateRequest::new(3)).is_err());
    assert_eq!(rig.allocate(&master.token, AllocateRequest::new(2)).as_ref(), Ok(last));

    rig.poll(&mut master);
    rig.add_node("late");
    assert_eq!(rig.poll(&mut master).updated_nodes.len(), 1);

    rig.poll(&mut master);
    rig.call(&mut master, |request| request.progress(0.5)).unwrap();
    assert_eq!(rig.report(master.app()).progress, 0.5);

    rig.poll(&mut master);
    rig.kill(master.app());
    assert_eq!(refusal(rig.call(&mut master, |request| request)), AllocateError::AttemptNotFound(master.attempt));
}

#[test]
fn a_repeated_call_gets_the_very_same_reply_even_after_the_keys_have_changed() {
    let day = minutes(24 * 60);
    let config =
        config().master_key_interval(day * 30).node_key_interval(minutes(31)).container_key_interval(minutes(31));
    for wait in [0, 50] {
        let mut rig =
            Rig::with(config.clone().master_expiry(day), &["n1", "a-host-with-a-name-too-long-to-be-kept-inline"]);
        let mut master = rig.unmanaged(job());
        rig.register(&mut master).unwrap();
        let done = rig.task(&mut master, "n1");
        rig.ask(&mut master, 10);
        rig.exit(&done, 3);
        rig.beat("a-host-with-a-name-too-long-to-be-kept-inline");
        let request = AllocateRequest::new(master.response_id);
        let first = (*rig.allocate(&master.token, request.clone()).unwrap()).clone();
        assert_eq!((first.allocated.len(), first.nm_tokens.len(), first.completed.len()), (10, 1, 1));
        rig.live(minutes(wait), &mut []);
        assert_eq!(*rig.allocate(&master.token, request).unwrap(), first);
    }
}
