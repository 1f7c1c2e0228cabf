//! What a new attempt inherits.

use worsted::{protocol::*, records::*};

use crate::rig::*;

#[test]
fn running_containers_survive_and_unstarted_ones_do_not() {
    let mut rig = Rig::new();
    let mut first = rig.start(job().keep_containers(true));
    rig.task(&mut first, "n1");
    let unstarted = rig.grant(&mut first, "n1");
    rig.exit(first.container(), 1);

    let mut second = rig.launch();
    assert!(second.container().id.to_string().ends_with("_02_000001"));
    let registered = rig.register(&mut second).unwrap();
    assert_eq!((registered.inherited.len(), registered.nm_tokens.len()), (1, 1));
    assert!(registered.inherited[0].id.to_string().ends_with("_01_000002"));

    assert!(unstarted.id.to_string().ends_with("_01_000003"));
    let reply = rig.poll(&mut second);
    assert!(ends(&reply).contains(&(unstarted.id, -100, "Container of a completed application")), "{reply:?}");
}

#[test]
fn completions_and_the_blacklist_are_inherited_but_asks_are_not() {
    let mut rig = Rig::with(config(), &["n1", "n2"]);
    let mut first = rig.start(job().keep_containers(true));
    let [acknowledged, told, untold] = [(); 3].map(|()| rig.task(&mut first, "n1"));
    rig.exit(&acknowledged, 0);
    rig.poll(&mut first);
    rig.exit(&told, 2);
    rig.call(&mut first, |call| call.blacklist("n2").ask(ResourceRequest::new(Resource::new(8192, 1), 1))).unwrap();
    rig.exit(&untold, 3);
    rig.exit(first.container(), 1);

    let mut second = rig.boot();
    let reply = rig.poll(&mut second);
    let inherited = |task: &Container| reply.completed.iter().any(|end| end.id == task.id);
    assert_eq!([&acknowledged, &told, &untold].map(inherited), [false, true, true]);

    assert_eq!(rig.offer(&mut second, 1, "n2").allocated, []);
    rig.call(&mut second, |request| request.unblacklist("n2")).unwrap();
    rig.beat("n2");
    assert_eq!(rig.node_report("n2").used, GB);
}

#[test]
fn an_inherited_container_reports_to_the_new_master_and_can_be_released() {
    let mut rig = Rig::new();
    let mut first = rig.start(job().keep_containers(true));
    let [exits, released] = [(); 2].map(|()| rig.task(&mut first, "n1"));
    rig.exit(first.container(), 1);
    let mut second = rig.boot();
    rig.poll(&mut second);
    assert_eq!(refusal(rig.call(&mut first, |request| request)), AllocateError::AttemptNotFound(first.attempt));

    rig.exit(&exits, 7);
    assert_eq!(ends(&rig.poll(&mut second)), [(exits.id, 7, "")]);
    rig.call(&mut second, |request| request.release(released.id)).unwrap();
    assert_eq!(rig.beat("n1").stop, [released.id]);
}

#[test]
fn the_last_failure_ends_every_container() {
    let mut rig = Rig::new();
    let mut first = rig.start(job().keep_containers(true));
    let task = rig.task(&mut first, "n1");
    rig.exit(first.container(), 1);
    let second = rig.boot();
    assert_eq!(rig.container_state(task.id), AllocationState::Running);
    rig.exit(second.container(), 1);
    assert_eq!(rig.container_state(task.id), AllocationState::Killed);
}

#[test]
fn a_kill_between_attempts_ends_the_kept_containers() {
    let mut rig = Rig::new();
    let mut first = rig.start(job().keep_containers(true));
    let task = rig.task(&mut first, "n1");
    rig.hold_writes();
    rig.exit(first.container(), 1);
    rig.kill(first.app());
    rig.release_writes();
    assert_eq!(rig.container_state(task.id), AllocationState::Killed);
    assert_eq!(rig.report(first.app()).containers, 0);
}

#[test]
fn without_the_setting_nothing_is_inherited() {
    let mut rig = Rig::new();
    let mut first = rig.start(job());
    let task = rig.task(&mut first, "n1");
    rig.exit(first.container(), 1);
    assert_eq!(rig.beat("n1").stop, [task.id]);

    let mut second = rig.launch();
    assert_eq!(rig.register(&mut second).unwrap().inherited, []);
    assert_eq!(refusal(rig.call(&mut second, |call| call.release(task.id))), AllocateError::ForeignRelease(task.id));
}
