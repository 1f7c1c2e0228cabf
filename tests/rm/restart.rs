//! What a restarted ResourceManager rebuilds from its store and its nodes.

use worsted::{
    protocol::*,
    records::{ApplicationState::*, *},
    rm::RmConfig,
};

use crate::{policy::harsh, rig::*};

#[test]
fn running_work_is_kept() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    rig.task(&mut master, "n1");
    rig.restart_with(RmConfig::default());
    assert_eq!(rig.standing(master.app()), (Accepted, 1));
    assert_eq!(rig.attempt_state(master.attempt), AttemptState::Launched);

    assert_eq!(rig.beat("n1").action, NodeAction::Resync { keep_containers: true });
    rig.add_node("n1");
    assert_eq!((rig.node_report("n1").used.memory_mb, rig.report(master.app()).used.memory_mb), (2048, 2048));

    assert_eq!(refusal(rig.call(&mut master, |request| request)), AllocateError::NotRegistered(master.attempt));
    rig.register(&mut master).unwrap();
    assert_eq!(rig.standing(master.app()), (Running, 1));

    rig.sleep(millis(9_999));
    assert_eq!(rig.offer(&mut master, 1, "n1").allocated, []);
    rig.sleep(millis(2));
    assert_eq!(rig.grant(&mut master, "n1").id.to_string(), "container_e01_1410901177871_0001_01_000001");
}

#[test]
fn each_start_has_its_own_epoch_and_application_ids() {
    let mut rig = Rig::new();
    for epoch in 1..=3 {
        rig.restart();
        rig.add_node("n1");
        let master = rig.start(job());
        assert_eq!((master.app(), master.container().id.epoch()), (ApplicationId::new(rig.now, 1), epoch));
    }
}

#[test]
fn nothing_is_granted_until_the_epoch_is_stored() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    rig.hold_writes();
    rig.restart();
    rig.add_node("n1");
    rig.register(&mut master).unwrap();
    assert_eq!(rig.offer(&mut master, 1, "n1").allocated, []);
    rig.release_writes();
    assert_eq!(rig.grant(&mut master, "n1").id.epoch(), 1);
}

#[test]
fn stored_outcomes_are_kept() {
    let mut rig = Rig::new();
    let finished = rig.start(job());
    let word = FinishRequest::new(FinalStatus::Ended).diagnostics("half done");
    rig.finish_application_master(&finished.token, word).unwrap();
    rig.exit(finished.container(), 0);
    let failed = rig.start(job().max_attempts(1));
    rig.exit(failed.container(), 1);
    let killed = rig.start(job());
    rig.kill(killed.app());

    let outcomes = |rig: &mut Rig| {
        let reports = [&finished, &failed, &killed].map(|master| rig.report(master.app()));
        reports.map(|report| (report.state, report.final_status, report.diagnostics, report.submitted, report.finished))
    };
    let before = outcomes(&mut rig);
    assert_eq!(before.each_ref().map(|outcome| outcome.0), [Finished, Failed, Killed]);
    rig.restart();
    assert_eq!(outcomes(&mut rig), before);
    assert!(rig.finish(&finished, FinalStatus::Failed), "a master that missed the confirmation gets it now");
}

#[test]
fn an_application_is_known_only_if_its_record_was_stored() {
    let mut rig = Rig::new();
    let stored = rig.submit(job());
    rig.hold_writes();
    let lost = rig.submit(job());
    rig.restart();
    rig.release_writes();
    assert_eq!(refusal(rig.application_report(USER, lost)), ApplicationError::NotFound(lost));
    rig.submit_application(USER, lost, job()).unwrap();
    rig.add_node("n1");
    assert_eq!([rig.boot().attempt, rig.boot().attempt], [stored.attempt(1), lost.attempt(1)]);
}

#[test]
fn an_attempts_stored_end_is_acted_on_again() {
    let mut rig = Rig::new();
    let [retried, spent, finished] = [2, 1, 2].map(|limit| rig.start(job().max_attempts(limit)));
    rig.hold_writes();
    rig.exit(retried.container(), 1);
    rig.exit(spent.container(), 1);
    rig.finish(&finished, FinalStatus::Succeeded);
    (0..3).for_each(|_| rig.acknowledge_one());
    rig.restart();
    rig.release_writes();
    let standings = [&retried, &spent, &finished].map(|master| rig.standing(master.app()));
    assert_eq!(standings, [(Accepted, 2), (Failed, 1), (Finished, 1)]);
    assert_eq!(rig.report(finished.app()).final_status, FinalStatus::Succeeded);
}

#[test]
fn failures_from_before_a_restart_still_count() {
    let mut rig = Rig::new();
    let first = rig.start(job());
    rig.exit(first.container(), 1);
    let second = rig.boot();
    rig.restart();
    rig.add_node("n1");
    rig.exit(second.container(), 1);
    assert_eq!(rig.standing(first.app()), (Failed, 2));
}

#[test]
fn an_attempt_that_was_never_launched_expires() {
    let mut rig = Rig::new();
    let app = rig.submit(job());
    rig.place();
    rig.restart();
    rig.add_node("n1");
    rig.live(secs(900), &mut []);
    assert_eq!((rig.standing(app), rig.launches.len()), ((Accepted, 1), 0));
    rig.sleep(secs(1));
    assert_eq!(rig.standing(app), (Accepted, 2));
}

#[test]
fn an_exit_during_the_outage_is_passed_on() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    let container = rig.grant(&mut master, "n1");
    rig.restart();
    let mut registration = NodeRegistration::new(node("n1"), NODE);
    let status = ContainerStatus::complete(container.id, 4);
    registration.containers.push(RecoveredContainer { container, status: status.clone() });
    rig.join(registration).unwrap();
    rig.register(&mut master).unwrap();
    assert_eq!(rig.poll(&mut master).completed, [status]);
    assert_eq!(rig.node_report("n1").used, GB);
}

#[test]
fn containers_of_ended_applications_and_earlier_attempts_are_stopped() {
    let mut rig = Rig::new();
    let mut masters = [false, false, true].map(|keep| rig.start(job().keep_containers(keep)));
    let [of_killed, of_earlier, kept] = masters.each_mut().map(|master| rig.task(master, "n1"));
    rig.kill(masters[0].app());
    for master in &masters {
        rig.exit(master.container(), 1);
    }
    rig.boot();
    rig.boot();
    rig.restart();
    rig.add_node("n1");
    let orders = rig.beat("n1");
    let stopped = |task: &Container| orders.stop.contains(&task.id) || orders.clean_up.contains(&task.id.application());
    assert_eq!([&of_killed, &of_earlier, &kept].map(stopped), [true, true, false]);
}

#[test]
fn a_kept_container_whose_node_returns_late_is_inherited_in_an_allocate_reply() {
    // Hadoop's FIFO scheduler never tells of these, so this takes another policy.
    let mut rig = Rig::with_policy(config(), harsh, &["n1", "n2"]);
    let mut first = rig.start(job().keep_containers(true));
    let task = rig.task(&mut first, "n2");
    rig.exit(first.container(), 1);
    let mut second = rig.boot();
    rig.restart();
    rig.add_node("n1");
    assert_eq!(rig.register(&mut second).unwrap().inherited, []);
    rig.add_node("n2");
    let reply = rig.poll(&mut second);
    assert_eq!((reply.inherited.len(), reply.inherited[0].id, reply.nm_tokens.len()), (1, task.id, 1));
    assert_eq!(rig.poll(&mut second).inherited, []);
}

#[test]
fn a_release_is_remembered_for_ten_minutes_until_its_node_returns() {
    for (wait, stopped) in [(599, true), (601, false)] {
        let mut rig = Rig::with(config(), &["n1", "n2"]);
        let mut master = rig.start(job());
        let task = rig.task(&mut master, "n2");
        rig.restart();
        rig.add_node("n1");
        rig.register(&mut master).unwrap();
        rig.call(&mut master, |request| request.release(task.id)).unwrap();
        rig.live(secs(wait), &mut [&mut master]);
        rig.add_node("n2");
        assert_eq!(rig.beat("n2").stop.contains(&task.id), stopped, "after {wait} s");
    }
}

#[test]
fn without_work_preservation_a_new_attempt_starts() {
    let mut rig = Rig::with(config().work_preserving(false), &["n1"]);
    let [retried, spent] = [2, 1].map(|limit| rig.start(job().max_attempts(limit)));
    rig.restart();
    assert_eq!(rig.beat("n1").action, NodeAction::Resync { keep_containers: false });

    let mut registration = NodeRegistration::new(node("n1"), NODE);
    for container in std::mem::take(&mut rig.node("n1").running) {
        let status = ContainerStatus::complete(container.id, ExitStatus::KILLED_BY_RESOURCEMANAGER);
        registration.containers.push(RecoveredContainer { container, status });
    }
    rig.join(registration).unwrap();
    assert_eq!([&retried, &spent].map(|master| rig.standing(master.app())), [(Accepted, 2), (Failed, 1)]);
    assert_eq!(rig.boot().attempt, retried.app().attempt(2));
}
