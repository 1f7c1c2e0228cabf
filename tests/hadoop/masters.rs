//! Whole ApplicationMasters, unmanaged and shipped.

use std::{env, fs, io::Write, net::TcpListener, process, thread};

use worsted::{
    am::{AmInput, Effect, Raw, RawMaster},
    apps::{
        launcher::{self, Description, Framework, Needs, Notice, Role, TaskState},
        shell::{ShellJob, ShellMaster, ShellNotice},
    },
    hadoop::{Master, Yarn, YarnError},
    protocol::*,
    records::*,
};

use crate::{
    hand::Hand,
    pool::{News, Order, Pool},
    target::{LIMIT, Target, eventually},
};

on_both! {
    case_6_a_shipped_master_runs_its_containers,
    case_6_one_that_exits_without_finishing_is_tried_twice,
    the_worker_pool_is_resized_and_replaces_a_worker,
    a_shipped_pool_hands_its_workers_to_the_next_attempt,
    the_distributed_shell_tells_of_each_container,
    a_master_that_is_dropped_or_refused_leaves_nothing_running,
    an_interrupt_kills_a_shell_job,
    a_framework_is_resized_and_stopped,
    a_silent_node_does_not_delay_the_heartbeat,
}

/// An argument that a shell or a node would spoil.
const AWKWARD: &str = "it's {{HOME}} <LOG_DIR> $(id) \"}}";

/// If this process is in a container, plays the part that its `PART` names, and exits.
pub(crate) fn run_if_shipped() {
    let Ok(part) = env::var("PART") else { return };
    assert_eq!(env::args().next_back().unwrap(), AWKWARD);
    let job = ShellJob::command("exit 0").containers(2).build().unwrap();
    let status = match part.as_str() {
        "shell" => Master::from_env(|_| ShellMaster::new(job)).unwrap().unwrap().run(drop).unwrap(),
        "pool" => {
            let mut news = fs::File::options().create(true).append(true).open(env::var("NEWS").unwrap()).unwrap();
            Master::from_env(|_| Pool::new(2)).unwrap().unwrap().run(|it| writeln!(news, "{it:?}").unwrap()).unwrap()
        }
        _ => ExitStatus::SUCCESS,
    };
    process::exit(status.0);
}

fn ship(target: &Target, yarn: &mut Yarn, part: &str) -> ApplicationId {
    let launch = Launch::default().env("PART", part).env("NEWS", target.scratch.path().join("news").to_str().unwrap());
    let submission = Submission::new(part).keep_containers(true).launch(launch);
    let shipped = yarn.ship(submission, ["--include-ignored", "--exact", target.test, "--skip", AWKWARD]).unwrap();
    yarn.submit(shipped).unwrap()
}

fn case_6_a_shipped_master_runs_its_containers(target: &Target) {
    assert!(Master::from_env(|_| Pool::new(1)).unwrap().is_none(), "this process is in no container");
    let mut yarn = target.yarn();
    let id = ship(target, &mut yarn, "shell");
    let report = yarn.wait(id, LIMIT).unwrap();
    assert_eq!((report.state, report.final_status), (ApplicationState::Finished, FinalStatus::Succeeded), "{report:?}");
    assert_eq!(report.attempt.unwrap().id.number(), 1);
    target.assert_clean();
}

fn case_6_one_that_exits_without_finishing_is_tried_twice(target: &Target) {
    let mut yarn = target.yarn();
    let id = ship(target, &mut yarn, "quitter");
    let report = yarn.wait(id, LIMIT).unwrap();
    assert_eq!((report.state, report.attempt.unwrap().id.number()), (ApplicationState::Failed, 2));
    assert!(
        ["exitCode: 0", "with status 0"].iter().any(|words| report.diagnostics.contains(words)),
        "{}",
        report.diagnostics
    );
}

fn the_worker_pool_is_resized_and_replaces_a_worker(target: &Target) {
    let mut yarn = target.yarn();
    let mut pool = yarn.start(Submission::new("pool"), Pool::new(2)).unwrap();
    pool.run_until(LIMIT, |pool| pool.am().live.len() == 2).unwrap();
    let remote = pool.remote();
    thread::spawn(move || remote.send(Order::Resize(3))).join().unwrap().unwrap();
    pool.run_until(LIMIT, |pool| pool.am().live.len() == 3).unwrap();

    // A real node takes no signal for a process that it is still starting.
    let victim = pool.am().live[&1].id;
    let is_replaced = |pool: &mut Master<Pool>| pool.am().live.get(&1).is_some_and(|it| it.id != victim);
    eventually(|| {
        let _ = yarn.signal_container("alice", victim, SignalCommand::ForcefulShutdown);
        pool.run_until(secs(1), is_replaced).ok()
    });
    assert_eq!(pool.notices().iter().filter(|news| matches!(news, News::Down(..))).count(), 1);

    pool.send(Order::Stop);
    assert_eq!(pool.run(drop).unwrap(), ExitStatus::SUCCESS);
    let application = pool.attempt().application();
    assert!(!target.scratch.path().join(application.to_string()).exists(), "its saved state has gone");
    assert_eq!(yarn.wait(application, LIMIT).unwrap().final_status, FinalStatus::Succeeded);
    target.assert_clean();
}

fn a_shipped_pool_hands_its_workers_to_the_next_attempt(target: &Target) {
    let mut yarn = target.yarn();
    let id = ship(target, &mut yarn, "pool");
    let saved = target.scratch.path().join(id.to_string()).join("saved");
    let news = || fs::read_to_string(target.scratch.path().join("news")).unwrap_or_default();
    let state_after =
        |ups| eventually(|| (news().matches("Up(").count() == ups).then(|| fs::read_to_string(&saved).unwrap()));
    let before = state_after(2);
    // Only containers that their nodes have reported outlive an attempt, and no client can see that. This is twenty heartbeats.
    target.let_pass(secs(2));
    yarn.fail_application_attempt("alice", id.attempt(1)).unwrap();
    assert_eq!(state_after(4), before, "the second attempt has the same containers");
    assert_eq!(fs::read_to_string(saved.with_file_name("attempt")).unwrap(), "2");
    yarn.kill(id).unwrap();
    assert_eq!(yarn.wait(id, LIMIT).unwrap().state, ApplicationState::Killed);
}

fn the_distributed_shell_tells_of_each_container(target: &Target) {
    let job = ShellJob::command("exit $((YARN_SHELL_ID - 1))").containers(3).build().unwrap();
    let mut statuses = Vec::new();
    let outcome = target.yarn().run_shell(job, |notice| {
        if let ShellNotice::Ended { status, .. } = notice {
            statuses.push(status.unwrap().0);
        }
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [0, 1, 2]);
    assert!(outcome.unwrap().report.diagnostics.contains("desired = 3, completed = 3, allocated = 3, failed = 2"));
    target.assert_clean();
}

fn an_interrupt_kills_a_shell_job(target: &Target) {
    let mut yarn = target.yarn();
    let (interrupter, job) = (yarn.interrupter(), ShellJob::command("sleep 600").build().unwrap());
    let outcome = yarn.run_shell(job, |notice| {
        if let ShellNotice::Started { .. } = notice {
            interrupter.interrupt();
        }
    });
    assert_eq!(outcome.map(|it| (it.report.state, it.timed_out)).unwrap(), (ApplicationState::Killed, false));
}

fn a_framework_is_resized_and_stopped(target: &Target) {
    let source = target.scratch.path().join("source");
    fs::write(&source, "").unwrap();
    let framework = |tasks| {
        let role = Role::new(tasks, "sleep 600", [source.to_str().unwrap()], Needs::new(1024, 1));
        Framework::new("service", Description::new(1).role("worker", role)).unwrap()
    };
    let (mut yarn, mut launched) = (target.yarn(), 0);
    let mut run = yarn.launch(framework(1)).unwrap();
    for tasks in [1, 2] {
        assert_eq!(run.update(framework(tasks)), launcher::Update::Resized);
        eventually(|| {
            let is_launch = |notice| matches!(notice, Notice::Task(_, it) if it.state == TaskState::ContainerLaunched);
            assert_eq!(run.advance(&mut yarn, millis(50), |it| launched += u32::from(is_launch(it))).unwrap(), None);
            (launched == tasks).then_some(())
        });
    }
    run.stop();
    assert!(!run.advance(&mut yarn, LIMIT, drop).unwrap().unwrap().exit.is_success());
    assert_eq!(yarn.report(run.application().unwrap()).unwrap().state, ApplicationState::Killed);
}

fn a_master_that_is_dropped_or_refused_leaves_nothing_running(target: &Target) {
    let mut yarn = target.yarn();
    let refused = yarn.start(Submission::new("lost").queue("nowhere"), Pool::new(1)).unwrap_err();
    assert!(matches!(&refused, YarnError::Ended { diagnostics, .. } if diagnostics.contains("nowhere")), "{refused}");

    let mut pool = yarn.start(Submission::new("pool"), Pool::new(1)).unwrap();
    pool.run_until(LIMIT, |pool| pool.am().live.len() == 1).unwrap();
    pool.remote().interrupt().unwrap();
    assert!(matches!(pool.run(drop), Err(YarnError::Interrupted)));
    let application = pool.attempt().application();
    drop(pool);
    assert_eq!(yarn.wait(application, LIMIT).unwrap().state, ApplicationState::Failed);
}

/// Makes one call to a node, and sends heartbeats one after another.
struct Pinger {
    effects: Vec<Effect>,
    token: AmRmToken,
    heartbeats: u64,
    is_answered: bool,
}

impl Machine for Pinger {
    type Input = AmInput;
    type Output = Effect;

    fn handle_input(&mut self, _: Timestamp, input: AmInput) {
        match input {
            AmInput::RmReply { reply: RmReply::Allocate(Ok(reply)), .. } => {
                self.heartbeats += 1;
                let request =
                    RmCall::Allocate { token: self.token.clone(), request: AllocateRequest::new(reply.response_id) };
                self.effects.push(Effect::CallRm { call: CallId(self.heartbeats + 1), request });
            }
            AmInput::NmReply { .. } => self.is_answered = true,
            _ => {}
        }
    }

    fn poll_output(&mut self) -> Option<Effect> {
        self.effects.pop()
    }

    fn poll_timeout(&self) -> Option<Timestamp> {
        None
    }

    fn handle_timeout(&mut self, _: Timestamp) {}
}

impl RawMaster for Pinger {}

fn a_silent_node_does_not_delay_the_heartbeat(target: &Target) {
    let (mut hand, silent) = (Hand::register(target.yarn()), TcpListener::bind("127.0.0.1:0").unwrap());
    let [container] = hand.get();
    let node = NodeId::new("127.0.0.1", silent.local_addr().unwrap().port());
    let stop = NmCall::Stop { token: hand.node_token(&container), containers: vec![container.id] };
    let first = RmCall::Allocate { token: hand.token.clone(), request: hand.request() };
    let effects = vec![
        Effect::CallRm { call: CallId(1), request: first },
        Effect::CallNm { call: CallId(0), node, request: stop },
    ];
    let pinger = Raw::new(Pinger { effects, token: hand.token.clone(), heartbeats: 0, is_answered: false });
    let mut master = Master::new(target.config(), worsted::am::Startup::new(hand.attempt, hand.token, "alice"), pinger);

    master.run_until(LIMIT, |master| master.am().heartbeats == 20).unwrap();
    assert!(!master.am().is_answered);
    drop(silent.accept().unwrap());
    master.run_until(LIMIT, |master| master.am().is_answered).unwrap();
}
