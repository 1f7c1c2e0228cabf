//! The client and the ApplicationMaster together, on the virtual cluster.

use std::sync::{Arc, Mutex};

use worsted::{
    am::{AmInput, Client, Effect, Startup},
    apps::shell::{ShellClient, ShellError, ShellJob, ShellJobBuilder, ShellMaster, ShellNotice, ShellOutcome},
    protocol::{
        AllocateError, AllocateRequest, AllocateResponse, AskError, CallId, Machine, RegisterResponse, RmCall, RmReply,
    },
    records::{
        AmRmToken, ApplicationId, ApplicationState, Container, ContainerStatus, ExitStatus, FinalStatus, NmToken,
        NodeId, Opaque, Resource, ResourceRequest, RetryOn, RetryPolicy, Timestamp, minutes, secs,
    },
    sim::{Cluster, Run},
};

fn cluster() -> Cluster {
    Cluster::builder().nodes(3, Resource::new(8192, 8)).build().unwrap()
}

fn run(cluster: &mut Cluster, job: ShellJobBuilder) -> ShellOutcome {
    cluster.run_shell(job.build().unwrap(), drop).unwrap()
}

#[test]
fn a_plain_run_uses_four_containers_of_the_minimum_size() {
    let (mut cluster, job) = (cluster(), ShellJob::command("sleep 5").containers(3).build().unwrap());
    let now = cluster.now();
    let mut client = ShellClient::submit(&mut cluster, "alice", &job, now).unwrap();
    let app = cluster.host(client.application(), move |_| ShellMaster::new(job.clone()));
    cluster.run_until(secs(5), |cluster| cluster.processes().len() == 4).unwrap();
    assert_eq!(cluster.report(app).unwrap().used, Resource::new(4096, 4));
    assert_eq!(client.poll(&mut cluster, now), Ok(None));
    cluster.wait(app, minutes(1)).unwrap();
    let outcome = client.poll(&mut cluster, now).unwrap().unwrap();
    assert_eq!((outcome.exit_status(), outcome.report.user.as_str()), (0, "alice"));
    let started = cluster.notices(app).into_iter().filter(|notice| matches!(notice, ShellNotice::Started { .. }));
    assert_eq!(started.count(), 3);
}

#[test]
fn a_failed_job_is_finished_after_one_attempt() {
    let outcome = run(&mut cluster(), ShellJob::command("exit 3"));
    let report = &outcome.report;
    assert_eq!((report.state, report.final_status), (ApplicationState::Finished, FinalStatus::Failed));
    assert_eq!((report.attempt.as_ref().unwrap().id.number(), outcome.exit_status()), (1, 2));
}

#[test]
fn both_sizes_are_lowered_to_the_maximum() {
    let huge = Resource::new(99_999, 99);
    assert!(
        run(&mut cluster(), ShellJob::command("exit 0").master_size(huge.clone()).container_size(huge)).is_success()
    );
}

#[test]
fn an_unknown_queue_or_resource_is_an_error_before_anything_is_submitted() {
    let (mut cluster, job) = (cluster(), || ShellJob::command("date"));
    let cases = [
        (job().queue("nowhere"), ShellError::UnknownQueue("nowhere".into())),
        (job().container_size(Resource::new(1, 1).with("gpu", 1)), ShellError::UnknownResource("gpu".into())),
    ];
    for (job, error) in cases {
        let submitted = ShellClient::submit(&mut cluster, "alice", &job.build().unwrap(), Timestamp::ZERO);
        assert_eq!(submitted.unwrap_err(), error);
    }
    cluster.run_for(secs(5)).unwrap();
    assert_eq!(cluster.processes().len(), 0);
}

#[test]
fn nodes_retry_inside_one_container() {
    let listed = || RetryOn::Statuses(vec![ExitStatus(1), ExitStatus(2)]);
    let cases = [
        (listed(), &[1, 2, 0][..], true),
        (listed(), &[1, 1, 1], false),
        (listed(), &[3], false),
        (RetryOn::AnyFailure, &[143], false),
    ];
    for (on, exits, succeeds) in cases {
        let runs = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&runs);
        let builder = Cluster::builder().processes(move |spawn| {
            let mut log = log.lock().unwrap();
            log.push(spawn.container);
            Run::exits(exits[log.len() - 1], secs(1))
        });
        let outcome = run(&mut builder.build().unwrap(), ShellJob::command("work").retry(RetryPolicy::new(on, 2)));
        let runs = runs.lock().unwrap();
        assert_eq!((outcome.is_success(), &*runs), (succeeds, &vec![runs[0]; exits.len()]));
    }
}

#[test]
fn the_first_poll_after_the_timeout_kills_the_application() {
    let mut cluster = cluster();
    let outcome = run(&mut cluster, ShellJob::command("./forever").containers(2).timeout(secs(5)));
    let report = &outcome.report;
    assert_eq!((report.state, outcome.timed_out, outcome.exit_status()), (ApplicationState::Killed, true, 2));
    assert_eq!(report.finished, Some(report.submitted + secs(6)));
    assert_eq!((report.containers, cluster.processes().len()), (0, 0));
}

#[test]
fn running_tasks_outlive_their_master_only_if_they_are_kept() {
    for (keep, starts) in [(true, 1), (false, 3)] {
        let mut cluster = Cluster::builder()
            .nodes(3, Resource::new(1024, 1))
            .node("late", "/r", Resource::new(1024, 1))
            .build()
            .unwrap();
        cluster.crash_node("late").unwrap();
        let job = ShellJob::command("sleep 60").containers(3).keep_containers(keep).build().unwrap();
        let app = cluster.submit(job.submission(), move |_| ShellMaster::new(job.clone())).unwrap();
        cluster.run_for(secs(10)).unwrap();
        assert_eq!(cluster.notices(app).len(), 3, "the first progress and two starts");
        cluster.crash_master(app).unwrap();
        cluster.run_for(secs(10)).unwrap();
        cluster.restart_node("late").unwrap();
        assert_eq!(cluster.wait(app, minutes(5)).unwrap().final_status, FinalStatus::Succeeded);
        let shell_ids = cluster.notices(app).into_iter().filter_map(|notice| match notice {
            ShellNotice::Started { shell_id, .. } => Some(shell_id),
            _ => None,
        });
        assert_eq!(shell_ids.collect::<Vec<_>>(), (1..=starts).collect::<Vec<_>>());
    }
}

/// A two-container job's ApplicationMaster, with the test as its ResourceManager.
struct Scripted {
    client: Client<ShellMaster>,
    call: CallId,
    starts: usize,
}

const APPLICATION: ApplicationId = ApplicationId::new(Timestamp::ZERO, 1);

impl Scripted {
    /// Registers it, and returns its first allocate request too.
    fn new(size: Resource) -> (Self, AllocateRequest) {
        let job = ShellJob::command("date").containers(2).container_size(size).build().unwrap();
        let mut scripted = Self { client: Client::new(ShellMaster::new(job)), call: CallId(0), starts: 0 };
        scripted.next_call(AmInput::Start(Startup::new(APPLICATION.attempt(1), AmRmToken::default(), "alice")));
        let mut registration = RegisterResponse::default();
        registration.maximum_allocation = Resource::new(8192, 4);
        let first = scripted.reply(RmReply::Register(Ok(registration)));
        (scripted, first)
    }

    fn next_call(&mut self, input: AmInput) -> RmCall {
        self.client.handle_input(Timestamp::ZERO, input);
        loop {
            match self.client.poll_output() {
                Some(Effect::CallRm { call, request }) => {
                    self.call = call;
                    return request;
                }
                Some(Effect::Load { call }) => {
                    self.client.handle_input(Timestamp::ZERO, AmInput::Loaded { call, result: Ok(None) });
                }
                Some(effect) => self.starts += usize::from(matches!(effect, Effect::CallNm { .. })),
                None => self.client.handle_timeout(self.client.poll_timeout().unwrap()),
            }
        }
    }

    fn reply(&mut self, reply: RmReply) -> AllocateRequest {
        match self.next_call(AmInput::RmReply { call: self.call, reply }) {
            RmCall::Allocate { request, .. } => request,
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn a_surplus_grant_is_released_and_its_end_changes_nothing() {
    let (mut master, first) = Scripted::new(Resource::new(10, 1));
    assert_eq!(first.asks, [ResourceRequest::new(Resource::new(10, 1), 2)]);
    master.reply(RmReply::Allocate(Ok(Arc::default())));

    let (node, ids) = (NodeId::new("n1", 8041), [2, 3, 4].map(|number| APPLICATION.attempt(1).container(number)));
    let mut grants = AllocateResponse::default();
    grants.allocated.extend(ids.map(|id| Container::new(id, node.clone(), Resource::new(1024, 1))));
    grants.nm_tokens.push(NmToken { node, token: Opaque::default() });
    assert_eq!(master.reply(RmReply::Allocate(Ok(grants.into()))), AllocateRequest::new(0).release(ids[2]));

    let mut end = AllocateResponse::default();
    end.completed.push(ContainerStatus::complete(ids[2], ExitStatus::ABORTED));
    assert_eq!(master.reply(RmReply::Allocate(Ok(end.into()))), AllocateRequest::new(0));
    let counts = master.client.master().counts();
    assert_eq!((master.starts, counts.allocated, counts.completed), (2, 2, 0));
}

#[test]
fn the_size_follows_a_maximum_that_falls_after_the_registration() {
    let (asked, maximum) = (Resource::new(8192, 1), Resource::new(4096, 4));
    let (mut master, _) = Scripted::new(asked.clone());
    let refusal =
        AllocateError::InvalidAsk { priority: 0, request_id: 0, cause: AskError::OverMaximum { asked, maximum } };
    let next = master.reply(RmReply::Allocate(Err(refusal.into())));
    assert_eq!(next.asks, [ResourceRequest::new(Resource::new(4096, 1), 2).request_id(1)]);
}
