//! How ApplicationMasters are started, served and ended.

use worsted::{
    am::{AmInput, Effect, Raw, RawMaster},
    host::{App, EventKind, RunError},
    protocol::{CallError, CallId, ClientProtocol, Machine, NmCall, NmReply, RmCall, SubmitError, Undelivered},
    records::{
        ApplicationState, ExitStatus, FinalStatus, Launch, NmToken, NodeId, Resource, Submission, Timestamp, minutes,
        secs,
    },
    sim::Cluster,
};

use crate::{
    pool::{Order, Pool},
    support::{HostedPuppet, Puppet, assert_pool, cluster, settled_pool, tasks, workers},
};

const CALL: CallId = CallId(7);

fn puppet(cluster: &mut Cluster) -> App<HostedPuppet> {
    let app = cluster.submit(Submission::new("puppet"), |_| Puppet::hosted()).unwrap();
    cluster.run_until(secs(5), |cluster| cluster.running_attempt(app).is_some()).unwrap();
    app
}

fn answer(cluster: &mut Cluster, app: App<HostedPuppet>, effect: Effect) -> AmInput {
    cluster.send(app, effect);
    cluster.notices(app).pop().unwrap()
}

#[test]
fn a_master_is_told_who_and_where_it_is() {
    let mut cluster = cluster();
    let app = puppet(&mut cluster);
    let [AmInput::Start(startup)] = &cluster.notices(app)[..] else { panic!("its one input is its start") };
    let attempt = app.id().attempt(1);
    assert_eq!((startup.attempt, startup.user.as_str()), (attempt, "user"));
    assert_eq!(startup.container, Some((attempt.container(1), NodeId::new("n1", 8041))));
}

#[test]
fn saved_state_reaches_the_next_attempt() {
    let mut cluster = cluster();
    let app = puppet(&mut cluster);
    let loaded = answer(&mut cluster, app, Effect::Load { call: CALL });
    assert!(matches!(loaded, AmInput::Loaded { call: CALL, result: Ok(None) }));
    let saved = answer(&mut cluster, app, Effect::Save { call: CALL, state: b"six".into() });
    assert!(matches!(saved, AmInput::Saved { call: CALL, result: Ok(()) }));
    assert_eq!(cluster.saved(app), Some(&b"six"[..]));

    cluster.send(app, Effect::Exit(ExitStatus(1)));
    cluster.send(app, Effect::Load { call: CALL });
    cluster.run_for(secs(3)).unwrap();
    let inputs = cluster.notices(app);
    assert!(
        matches!(&inputs[..], [AmInput::Start(_), AmInput::Loaded { result: Ok(Some(state)), .. }] if state == b"six")
    );
}

#[test]
fn only_plain_names_and_bounded_sizes_are_published() {
    let mut cluster = cluster();
    let app = puppet(&mut cluster);
    let mut publishes = |name: &str, contents| {
        let published = answer(&mut cluster, app, Effect::Publish { call: CALL, name: name.into(), contents });
        matches!(published, AmInput::Published { result: Ok(_), .. })
    };
    assert!(publishes("hosts.txt", vec![1]));
    for name in ["", ".", "..", "../up", "a/b", "nul\0", &"x".repeat(201)] {
        assert!(!publishes(name, vec![1]), "{name:?}");
    }
    assert!(!publishes("huge", vec![0; (256 << 20) + 1]));
    assert_eq!((cluster.published(app, "hosts.txt"), cluster.published(app, "huge")), (Some(&[1][..]), None));
}

#[test]
fn hosts_resolve_to_the_racks_that_they_registered() {
    let mut cluster = Cluster::builder().nm_config(|config| config.rack("/moved")).build().unwrap();
    let app = puppet(&mut cluster);
    let resolved = answer(&mut cluster, app, Effect::Resolve { call: CALL, host: "n2".into() });
    let AmInput::Resolved { result: Ok(location), .. } = resolved else { panic!("{resolved:?}") };
    assert_eq!((location.address.to_string().as_str(), location.rack.as_str()), ("10.0.0.2", "/moved"));
    let unknown = answer(&mut cluster, app, Effect::Resolve { call: CALL, host: "n9".into() });
    assert!(matches!(unknown, AmInput::Resolved { result: Err(_), .. }));
}

#[test]
fn a_call_to_a_node_that_is_down_or_unknown_is_not_sent() {
    let mut cluster = cluster();
    let app = puppet(&mut cluster);
    cluster.crash_node("n2").unwrap();
    for node in [NodeId::new("n2", 8041), NodeId::new("n9", 8041), NodeId::new("n1", 1)] {
        let token = NmToken { node: node.clone(), token: Default::default() };
        let request = NmCall::Stop { token, containers: Vec::new() };
        let input = answer(&mut cluster, app, Effect::CallNm { call: CALL, node, request });
        let AmInput::NmReply { reply: NmReply::Stop(result), .. } = input else { panic!("{input:?}") };
        assert!(matches!(result, Err(CallError::Undelivered(Undelivered::NotSent(_)))));
    }
}

#[test]
fn messages_wait_for_a_master() {
    let mut cluster = cluster();
    let app = cluster.submit(Submission::new("pool"), |_| Pool::new(1)).unwrap();
    assert!(cluster.master(app).is_none());
    cluster.send(app, Order::Resize(5));
    cluster.send(app, Order::Resize(3));
    cluster.settle(minutes(1)).unwrap();
    assert_pool(&mut cluster, app, 3);
}

#[test]
fn an_unmanaged_master_starts_at_once_and_takes_no_container() {
    let mut cluster = cluster();
    let app = cluster.submit(Submission::new("pool").unmanaged(), |_| Pool::new(2)).unwrap();
    assert_eq!(cluster.report(app).unwrap().state, ApplicationState::Running);
    cluster.settle(minutes(1)).unwrap();
    cluster.restart_rm().unwrap();
    cluster.settle(minutes(1)).unwrap();
    assert_eq!((workers(&cluster, app).len(), cluster.processes().len()), (2, 2));
    assert_eq!(cluster.events().filter(|event| matches!(event.kind, EventKind::MasterStarted(_))).count(), 1);
    cluster.send(app, Order::Stop);
    assert_eq!(cluster.wait(app, minutes(1)).unwrap().final_status, FinalStatus::Succeeded);
}

#[test]
fn another_users_application_can_be_hosted_after_its_submission() {
    for submission in [Submission::new("managed"), Submission::new("unmanaged").unmanaged()] {
        let mut cluster = cluster();
        let id = cluster.new_application("bob").unwrap().id;
        cluster.submit_application("bob", id, submission).unwrap();
        let app = cluster.host(id, |_| Pool::new(2));
        cluster.settle(minutes(1)).unwrap();
        assert_eq!(workers(&cluster, app).len(), 2);
    }
}

#[test]
fn without_a_factory_the_masters_command_runs_as_a_process() {
    let mut cluster = cluster();
    let id = cluster.new_application("user").unwrap().id;
    cluster.submit_application("user", id, Submission::new("own").launch(Launch::command("exit 7"))).unwrap();
    assert_eq!(cluster.wait(id, minutes(1)).unwrap().state, ApplicationState::Failed);
    let exits = cluster.events().filter(|event| matches!(event.kind, EventKind::ProcessEnded(_, ExitStatus(7))));
    assert_eq!(exits.count(), 2);
}

#[test]
fn a_refused_submission_is_an_error() {
    let result = cluster().submit(Submission::new("huge").master(Resource::new(1 << 20, 1)), |_| Pool::new(1));
    assert!(matches!(result, Err(RunError::Submit(SubmitError::InvalidMaster(_)))));
}

#[test]
fn the_last_master_can_be_looked_at_until_it_is_forgotten() {
    let mut cluster = cluster();
    let app = settled_pool(&mut cluster, 2);
    cluster.forget(app);
    cluster.kill(app).unwrap();
    assert_eq!(cluster.wait(app, secs(5)).unwrap().state, ApplicationState::Killed);
    assert_eq!((workers(&cluster, app).len(), tasks(&cluster).len()), (2, 0));
    cluster.forget(app);
    assert!(cluster.master(app).is_none() && cluster.notices(app).is_empty());

    let again = cluster.host(app.id(), |_| Pool::new(1));
    assert!(!cluster.send(again, Order::Stop));
}

/// Always has a timer due, and if it `calls`, answers every input with a call.
#[derive(Default)]
struct Restless {
    calls: bool,
    owes_a_call: bool,
    woken: u32,
}

impl Machine for Restless {
    type Input = AmInput;
    type Output = Effect;

    fn handle_input(&mut self, _: Timestamp, _: AmInput) {
        self.owes_a_call = self.calls;
    }

    fn poll_output(&mut self) -> Option<Effect> {
        let request = RmCall::Queue { user: "user".into(), queue: "default".into() };
        std::mem::take(&mut self.owes_a_call).then_some(Effect::CallRm { call: CALL, request })
    }

    fn poll_timeout(&self) -> Option<Timestamp> {
        Some(Timestamp::ZERO)
    }

    fn handle_timeout(&mut self, _: Timestamp) {
        self.woken += 1;
    }
}

impl RawMaster for Restless {}

#[test]
fn a_timer_that_is_always_due_cannot_stop_time() {
    let mut cluster = cluster();
    let app = cluster.submit(Submission::new("restless").unmanaged(), |_| Raw::new(Restless::default())).unwrap();
    cluster.run_for(secs(1)).unwrap();
    assert_eq!(cluster.master(app).unwrap().woken, 1001);
}

#[test]
fn a_master_that_calls_without_pause_is_killed() {
    let mut cluster = cluster();
    let restless = |_| Raw::new(Restless { calls: true, ..Restless::default() });
    let app = cluster.submit(Submission::new("restless").max_attempts(1), restless).unwrap();
    let report = cluster.wait(app, minutes(1)).unwrap();
    assert!(report.diagnostics.contains("without letting time pass"), "{}", report.diagnostics);
}
