//! An application from its submission to its end.

use worsted::{
    protocol::*,
    records::{ApplicationState::*, *},
};

use crate::rig::*;

#[test]
fn a_plain_run_visits_every_state_and_keeps_the_masters_word() {
    let mut rig = Rig::new();
    let master = rig.start(job());
    assert!(!rig.finish(&master, FinalStatus::Succeeded));
    assert!(rig.finish(&master, FinalStatus::Succeeded));
    assert_eq!(rig.report(master.app()).state, Finished);
    rig.exit(master.container(), 1);

    {
        use ApplicationPhase::*;
        assert_eq!(
            rig.phases(master.app()),
            [NewSaving, Submitted, Accepted, Running, FinalSaving, Finishing, Finished]
        );
    }
    {
        use AttemptState::*;
        assert_eq!(
            rig.attempt_path(master.attempt),
            [Submitted, Scheduled, AllocatedSaving, Allocated, Launched, Running, FinalSaving, Finishing, Finished]
        );
    }
    assert_eq!(rig.report(master.app()).final_status, FinalStatus::Succeeded);
    assert_eq!(rig.stops, [master.container().id]);
    assert_eq!(rig.beat("n1").clean_up, [master.app()]);
    assert_eq!(rig.node_report("n1").used, Resource::ZERO);
}

#[test]
fn finishing_as_failed_is_not_retried() {
    let mut rig = Rig::new();
    let master = rig.start(job());
    let word = FinishRequest::new(FinalStatus::Failed).diagnostics("bad input");
    rig.finish_application_master(&master.token, word).unwrap();
    rig.exit(master.container(), 1);
    let report = rig.report(master.app());
    assert_eq!((report.final_status, report.diagnostics.as_str()), (FinalStatus::Failed, "bad input"));
    assert_eq!(rig.standing(master.app()), (Finished, 1));
}

#[test]
fn the_launch_order_adds_to_the_submissions_context() {
    let mut rig = Rig::new();
    let app = rig.submit(job().master(Resource::new(1500, 1)).launch(Launch::command("./am").env("MODE", "fast")));
    rig.beat("n1");
    let order = &rig.launches[0];
    assert_eq!(order.launch.commands, ["./am"]);
    assert_eq!(order.launch.environment["MODE"], "fast");
    assert_eq!(order.launch.environment["APP_SUBMIT_TIME_ENV"], START.to_string());
    assert_eq!(order.launch.environment["APPLICATION_WEB_PROXY_BASE"], format!("/proxy/{app}"));
    assert_eq!((&order.container.resource, order.container.priority), (&Resource::new(2048, 1), 0));
    assert_eq!(order.nm_token.node, node("n1"));
}

#[test]
fn a_master_may_register_before_the_launcher_reports() {
    let mut rig = Rig::new();
    rig.submit(job());
    let mut master = rig.place();
    rig.register(&mut master).unwrap();
    rig.input(worsted::rm::RmInput::MasterLaunched(master.attempt));
    assert_eq!(rig.attempt_state(master.attempt), AttemptState::Running);
    assert_eq!(rig.standing(master.app()), (Running, 1));
}

#[test]
fn a_report_shows_what_the_master_said_and_what_it_used() {
    let mut rig = Rig::new();
    let mut submission = job().queue("etl");
    submission.application_type = "a type of more than twenty characters".into();
    rig.submit(submission);
    let mut master = rig.launch();
    let address = RegisterRequest::default().host("n1").port(80).tracking_url("http://n1/a");
    rig.register_application_master(&master.token, address).unwrap();
    let task = rig.task(&mut master, "n1");

    let report = rig.report(master.app());
    assert_eq!((report.user.as_str(), report.application_type.as_str()), (USER, "a type of more than "));
    assert_eq!((report.containers, report.used), (2, Resource::new(2048, 2)));
    assert_eq!((report.launched, report.finished, report.master_token), (Some(START), None, None));
    let attempt = report.attempt.unwrap();
    assert_eq!((attempt.host.as_str(), attempt.port, attempt.tracking_url.as_str()), ("n1", Some(80), "http://n1/a"));

    rig.sleep(secs(10));
    rig.exit(&task, 0);
    let report = rig.report(master.app());
    assert_eq!((report.memory_seconds, report.vcore_seconds), (10_240, 10));
}

#[test]
fn progress_is_forced_between_zero_and_one() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    for (sent, shown) in [(0.25, 0.25), (7.0, 1.0), (-1.0, 0.0), (f32::INFINITY, 1.0), (f32::NAN, 0.0)] {
        rig.call(&mut master, |request| request.progress(sent)).unwrap();
        assert_eq!(rig.report(master.app()).progress, shown, "after {sent}");
    }
}

#[test]
fn submitting_a_known_id_again_does_nothing() {
    let mut rig = Rig::new();
    let app = rig.submit(job());
    let moves = rig.moves.len();
    assert_eq!(rig.submit_application(USER, app, Submission::new("another")), Ok(()));
    assert_eq!((rig.report(app).name.as_str(), rig.moves.len()), ("job", moves));
}

#[test]
fn a_refused_submission_leaves_no_application() {
    let mut rig = Rig::new();
    let app = rig.new_application(USER).unwrap().id;
    let asked = Resource::new(9000, 1);
    assert_eq!(
        refusal(rig.submit_application(USER, app, job().master(asked.clone()))),
        SubmitError::InvalidMaster(AskError::OverMaximum { asked, maximum: Resource::new(8192, 4) })
    );
    assert_eq!(refusal(rig.application_report(USER, app)), ApplicationError::NotFound(app));
    assert_eq!(refusal(rig.kill_application(USER, app)), ApplicationError::NotFound(app));
}

#[test]
fn a_masters_asks_need_exactly_one_for_anywhere() {
    let mut rig = Rig::with(config(), &["n1", "n2"]);
    let placed = |places: &[&str]| {
        let mut submission = job();
        let size = |place| if place == "*" { Resource::new(2048, 1) } else { GB };
        submission.master =
            MasterRequest::Placed(places.iter().map(|&at| ResourceRequest::new(size(at), 9).at(at)).collect());
        submission
    };
    assert_eq!(refusal(rig.try_submit(placed(&["n2"]))), SubmitError::MasterAsks(0));
    assert_eq!(refusal(rig.try_submit(placed(&["*", "*"]))), SubmitError::MasterAsks(2));

    rig.submit(placed(&["n2", "/default-rack", "*"]));
    rig.beat("n2");
    let report = rig.node_report("n2");
    assert_eq!((report.containers, report.used), (1, Resource::new(2048, 1)));
}

#[test]
fn a_kill_stops_the_master_and_its_containers() {
    let mut rig = Rig::new();
    let mut master = rig.start(job().keep_containers(true));
    let task = rig.task(&mut master, "n1");
    assert!(!rig.kill(master.app()));
    assert!(rig.kill(master.app()));

    let report = rig.report(master.app());
    assert_eq!((report.state, report.final_status), (Killed, FinalStatus::Killed));
    assert!(report.diagnostics.contains(USER), "{}", report.diagnostics);
    assert_eq!(rig.stops, [master.container().id]);
    assert!(rig.beat("n1").stop.contains(&task.id));
    assert_eq!(refusal(rig.call(&mut master, |request| request)), AllocateError::AttemptNotFound(master.attempt));
}

#[test]
fn a_kill_after_unregistering_is_ignored() {
    let mut rig = Rig::new();
    let master = rig.start(job());
    rig.finish(&master, FinalStatus::Succeeded);
    assert!(rig.kill(master.app()));
    assert_eq!(rig.attempt_state(master.attempt), AttemptState::Finishing);
    assert_eq!(rig.report(master.app()).final_status, FinalStatus::Succeeded);
}

#[test]
fn an_unmanaged_master_needs_no_container_and_skips_finishing() {
    use AttemptState as A;
    let mut rig = Rig::new();
    let mut master = rig.unmanaged(job());
    rig.beat("n1");
    assert_eq!(rig.standing(master.app()), (Accepted, 1));
    assert_eq!(rig.attempt_path(master.attempt), [A::Submitted, A::LaunchedUnmanagedSaving, A::Launched]);
    assert_eq!((rig.node_report("n1").containers, rig.launches.len()), (0, 0));
    assert_eq!(rig.application_report("mallory", master.app()).unwrap().master_token, None);

    rig.register(&mut master).unwrap();
    assert!(rig.finish(&master, FinalStatus::Succeeded));
    assert_eq!(rig.attempt_path(master.attempt)[3..], [A::Running, A::FinalSaving, A::Finished]);
    assert_eq!(rig.phases(master.app()).last(), Some(&ApplicationPhase::Finished));
    assert_eq!(rig.stops, []);
}

#[test]
fn a_silent_unmanaged_master_is_not_retried() {
    let mut rig = Rig::new();
    let master = rig.unmanaged(job());
    rig.live(secs(901), &mut []);
    assert_eq!(rig.standing(master.app()), (Failed, 1));
    assert_eq!(rig.report(master.app()).final_status, FinalStatus::Failed);
}

#[test]
fn an_unmanaged_master_registers_twice_only_if_containers_are_kept() {
    let mut rig = Rig::new();
    let mut plain = rig.unmanaged(job());
    rig.register(&mut plain).unwrap();
    assert_eq!(refusal(rig.register(&mut plain)), RegisterError::AlreadyRegistered(plain.attempt));
    assert!(rig.kill(plain.app()), "the kill of an unmanaged application is confirmed at once");

    let mut keeping = rig.unmanaged(job().keep_containers(true));
    rig.register(&mut keeping).unwrap();
    let task = rig.task(&mut keeping, "n1");
    let again = rig.register(&mut keeping).unwrap();
    assert_eq!((again.inherited.len(), again.inherited[0].id, again.nm_tokens.len()), (1, task.id, 1));
    assert_eq!(rig.poll(&mut keeping).response_id, 1);
}

#[test]
fn the_oldest_completed_applications_are_forgotten() {
    let mut rig = Rig::with(config().max_completed_applications(2), &["n1"]);
    let live = rig.submit(job());
    let ended = [(); 3].map(|()| rig.submit(job()));
    for app in ended {
        rig.kill(app);
    }
    for _ in ["before a restart", "and after"] {
        assert_eq!(refusal(rig.application_report(USER, ended[0])), ApplicationError::NotFound(ended[0]));
        assert_eq!([live, ended[1], ended[2]].map(|app| rig.report(app).state.is_final()), [false, true, true]);
        rig.restart();
    }
}

#[test]
fn long_diagnostics_keep_their_end() {
    let mut rig = Rig::new();
    let master = rig.start(job());
    let word = FinishRequest::new(FinalStatus::Failed).diagnostics("é".repeat(100_000) + "the cause");
    rig.finish_application_master(&master.token, word).unwrap();
    let diagnostics = rig.report(master.app()).attempt.unwrap().diagnostics;
    assert!(diagnostics.ends_with("the cause"));
    assert_eq!(diagnostics.chars().count(), 64 * 1024);
}
