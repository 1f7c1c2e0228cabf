//! Arbitrary calls and inputs, in any order and with extreme numbers. A model of the host checks every output.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    sample::select,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use worsted::{
    nm::{NmInput, NmOutput, NodeManager},
    protocol::*,
    records::*,
    token::ContainerClaims,
};

use crate::rig::*;

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a run has few steps")]
enum Step {
    Call(NmCall),
    Input(NmInput),
    /// Answers the last call to the RM in kind.
    Answer(NodeHeartbeatResponse),
    /// Ends the process at this place among those that run, or with no status answers the fetch at that place.
    Settle(usize, Result<i32, bool>),
    /// Re-initialises the running container at this place. Between two changes its process dies of SIGTERM.
    Change(usize, Vec<Reinitialization>),
    Lose,
    Pass(Duration),
    Rewind(Duration),
}

fn container() -> impl Strategy<Value = ContainerId> {
    let last = ApplicationId::new(Timestamp::MAX, u32::MAX).attempt(u32::MAX).container(u64::MAX);
    select(vec![id(1), id(2), id(3), APP.attempt(2).container(1), OTHER_APP.attempt(0).container(0), last])
}

/// Mostly `usual`, so that runs get far.
fn mostly<T: Clone + std::fmt::Debug + 'static>(
    usual: T,
    rare: impl Strategy<Value = T> + 'static,
) -> BoxedStrategy<T> {
    prop_oneof![15 => Just(usual), 1 => rare].boxed()
}

fn duration() -> impl Strategy<Value = Duration> {
    let short = select(vec![0, 1, 250, 1000, 10_000]).prop_map(millis);
    prop_oneof![100 => short, 2 => Just(minutes(11)), 1 => Just(Duration::MAX)]
}

fn text() -> impl Strategy<Value = String> {
    let parts = vec!["A", "B", "{{A}}", "{{B}}", "{{", "}}", "<LOG_DIR>", "<CPS>", "<", "é", "/", "..", "=", "\0"];
    vec(select(parts), 0..4).prop_map(|parts| parts.concat())
}

fn launch() -> impl Strategy<Value = Launch> {
    let on = select(vec![RetryOn::Never, RetryOn::AnyFailure, RetryOn::Statuses(vec![1.into()])]);
    let retry = (on, option::of(select(vec![0, 1, u32::MAX])), duration(), option::of(duration())).prop_map(
        |(on, max_retries, interval, validity_interval)| RetryPolicy { on, max_retries, interval, validity_interval },
    );
    let files = mostly(BTreeMap::new(), btree_map(text(), text().prop_map(LocalResource::file), 0..3));
    let environment = mostly(BTreeMap::new(), btree_map(text(), text(), 0..3));
    (select(vec![work(), with_file()]), text(), environment, files, retry).prop_map(
        |(mut launch, command, environment, files, retry)| {
            launch.commands.push(command);
            launch.environment = environment;
            launch.local_resources.extend(files);
            launch.retry(retry)
        },
    )
}

fn call() -> impl Strategy<Value = NmCall> {
    let expires = select(vec![START, START + minutes(10), Timestamp::MAX, Timestamp::MAX]);
    let junk = mostly(None, vec(any::<u8>(), 0..80).prop_map(Some));
    let kind = select(vec![ExecutionType::Guaranteed, ExecutionType::Guaranteed, ExecutionType::Opportunistic]);
    let terms = (0..4u32, kind, select(vec![1024, 1024, 4096, 8192, i64::MAX]));
    let entry = (container(), expires, junk, launch(), terms).prop_map(|(id, expires, junk, launch, terms)| {
        let (version, execution_type, resource) = (terms.0, terms.1, Resource::new(terms.2, 1));
        let signed =
            ContainerClaims { expires, version, execution_type, resource, ..claims(id) }.sign(&keys(0).container);
        (id, StartContainerRequest { token: junk.map_or(signed, |junk| ContainerToken::from_bytes(&junk)), launch })
    });
    (vec(entry, 1..3), mostly(0, 0..3u64), 0..9).prop_map(|(entries, serial, kind)| {
        let (containers, requests): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        let token = nm_token(containers[0].attempt(), serial);
        match kind {
            0 => NmCall::Statuses { token, containers },
            1 | 2 => NmCall::Stop { token, containers },
            3 => NmCall::Update { token, updates: requests.into_iter().map(|request| request.token).collect() },
            4 => NmCall::Signal { token, containers, command: SignalCommand::GracefulShutdown },
            _ => NmCall::Start { token, requests },
        }
    })
}

fn answer() -> impl Strategy<Value = NodeHeartbeatResponse> {
    let resync = |keep_containers| NodeAction::Resync { keep_containers };
    let action = mostly(NodeAction::Normal, select(vec![resync(true), resync(false), NodeAction::Shutdown]));
    let ids = |most| vec(container(), 0..=most);
    (action, any::<i32>(), duration(), ids(1), ids(3), mostly(Vec::new(), ids(3)), mostly(None, option::of(0..3u64)))
        .prop_map(|(action, response_id, interval, stop, forget, ended, serial)| {
            let mut reply = NodeHeartbeatResponse::default();
            (reply.action, reply.response_id, reply.interval) = (action, response_id, interval);
            (reply.stop, reply.forget) = (stop, forget);
            reply.clean_up = ended.iter().map(|id| id.application()).collect();
            reply.keys = serial.map(|serial| Box::new(keys(serial)));
            reply
        })
}

fn input() -> impl Strategy<Value = NmInput> {
    let (run, status) = (select(vec![1, 1, 1, 2, 3, u32::MAX]), select(vec![0, 1, 1, 137, 143, -1000, i32::MIN]));
    let exited = (container(), run, status, text()).prop_map(|(container, run, status, why)| NmInput::Exited {
        container,
        run,
        status: status.into(),
        diagnostics: why.into(),
    });
    let result = select(vec![Ok(()), Ok(()), Err(Text::EMPTY)]);
    let reply = prop_oneof![answer().prop_map(|it| RmReply::Heartbeat(Ok(it))), Just(RmReply::UnregisterNode(Ok(())))];
    prop_oneof![
        60 => exited,
        30 => (container(), result).prop_map(|(container, result)| NmInput::Localized { container, result }),
        10 => (0..9u64, reply).prop_map(|(call, reply)| NmInput::RmReply { call: CallId(call), reply }),
        10 => Just(NmInput::Nudge),
        2 => Just(NmInput::Health(NodeHealth::Unhealthy(Text::EMPTY))),
        1 => Just(NmInput::Shutdown),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let upgrade = |launch| Reinitialization::Upgrade(Box::new(launch));
    let others = vec![Reinitialization::Restart, Reinitialization::Rollback, Reinitialization::Commit];
    let how = prop_oneof![2 => launch().prop_map(upgrade), 1 => select(others)];
    let outcome = select(vec![Ok(0), Ok(1), Ok(143), Ok(143), Err(true), Err(true), Err(false)]);
    prop_oneof![
    5 => (0..2usize, vec(how, 1..3)).prop_map(|(place, changes)| Step::Change(place, changes)),
    6 => (0..2usize, outcome).prop_map(|(place, outcome)| Step::Settle(place, outcome)),
            6 => call().prop_map(Step::Call),
            12 => input().prop_map(Step::Input),
            4 => answer().prop_map(Step::Answer),
            1 => Just(Step::Lose),
            4 => duration().prop_map(Step::Pass),
            1 => duration().prop_map(Step::Rewind),
        ]
}

/// What a host would know from the node's outputs alone.
#[derive(Default)]
struct Host {
    call: Option<(CallId, RmCall)>,
    fetching: BTreeSet<ContainerId>,
    running: BTreeMap<ContainerId, u32>,
    /// Containers that have a folder, and so their applications too.
    folders: BTreeSet<ContainerId>,
    application_folders: BTreeSet<ApplicationId>,
    states: BTreeMap<ContainerId, LaunchState>,
    moves: BTreeSet<Move<LaunchState>>,
    stopped: bool,
}

impl Host {
    fn take(&mut self, nm: &mut NodeManager, now: &mut Timestamp, step: Step) {
        match step {
            Step::Call(call) => drop(nm.handle_call(*now, call)),
            Step::Input(input) => self.tell(nm, *now, input),
            Step::Settle(place, Ok(status)) => {
                let Some((&container, &run)) = self.running.iter().nth(place) else { return };
                self.tell(
                    nm,
                    *now,
                    NmInput::Exited { container, run, status: status.into(), diagnostics: Text::EMPTY },
                );
            }
            Step::Settle(place, Err(is_found)) => {
                let Some(&container) = self.fetching.iter().nth(place) else { return };
                self.tell(
                    nm,
                    *now,
                    NmInput::Localized { container, result: is_found.then_some(()).ok_or(Text::EMPTY) },
                );
            }
            Step::Change(place, changes) => {
                let Some(&container) = self.running.keys().nth(place) else { return };
                for (index, how) in changes.into_iter().enumerate() {
                    if index > 0 {
                        self.take(nm, now, Step::Settle(place, Ok(143)));
                    }
                    self.take(
                        nm,
                        now,
                        Step::Call(NmCall::Reinitialize { token: nm_token(container.attempt(), 0), container, how }),
                    );
                }
            }
            Step::Answer(_) | Step::Lose => {
                let Some((call, request)) = &self.call else { return };
                let reply = match (step, request) {
                    (Step::Answer(answer), RmCall::Heartbeat { .. }) => RmReply::Heartbeat(Ok(answer)),
                    (Step::Answer(_), RmCall::UnregisterNode { .. }) => RmReply::UnregisterNode(Ok(())),
                    (Step::Answer(_), _) => RmReply::RegisterNode(Ok(NodeRegistrationResponse::new(keys(0), START))),
                    _ => request.undelivered(Undelivered::Unknown(Text::EMPTY)),
                };
                nm.handle_input(*now, NmInput::RmReply { call: *call, reply });
            }
            Step::Pass(time) => {
                *now += time;
                nm.handle_timeout(*now);
                assert!(nm.poll_timeout().is_none_or(|at| at > *now || at == Timestamp::MAX), "a timer stays due");
            }
            Step::Rewind(time) => nm.handle_timeout(*now - time),
        }
        while let Some(output) = nm.poll_output() {
            self.perform(output);
        }
        self.compare(nm);
    }

    fn tell(&mut self, nm: &mut NodeManager, now: Timestamp, input: NmInput) {
        match &input {
            NmInput::Localized { container, .. } => drop(self.fetching.remove(container)),
            NmInput::Exited { container, run, .. } => self.running.retain(|id, own| (id, &*own) != (container, run)),
            _ => {}
        }
        nm.handle_input(now, input);
    }

    fn is_in_use(&self, id: ContainerId) -> bool {
        self.fetching.contains(&id) || self.running.contains_key(&id)
    }

    fn use_folder(&mut self, id: ContainerId) {
        let runs_on = self.states[&id] == LaunchState::Reinitializing && !self.fetching.contains(&id);
        assert!(runs_on || !self.is_in_use(id), "{id} is given two things to do at once");
        self.folders.insert(id);
        self.application_folders.insert(id.application());
    }

    fn perform(&mut self, output: NmOutput) {
        assert!(!self.stopped, "{output:?} after the node stopped");
        match output {
            NmOutput::CallRm { call, request } => {
                let last = self.call.replace((call, request.clone()));
                assert!(last.is_none_or(|last| last.0 < call || last == (call, request)), "a repeat differs");
            }
            NmOutput::Localize(order) => {
                assert!(order.resources.keys().all(|name| name.split('/').all(|part| !matches!(part, "" | ".."))));
                self.use_folder(order.container);
                self.fetching.insert(order.container);
            }
            NmOutput::Spawn(spawn) => {
                assert!(!spawn.command.contains('\0'));
                self.use_folder(spawn.container);
                self.running.insert(spawn.container, spawn.run);
            }
            NmOutput::Signal { container, .. } => assert!(self.running.contains_key(&container)),
            NmOutput::Cleanup { container, .. } => {
                assert!(!self.is_in_use(container), "the folder of {container} is removed while in use");
                self.folders.remove(&container);
            }
            NmOutput::CleanupApplication { application, .. } => {
                assert!(self.folders.iter().all(|id| id.application() != application));
                self.application_folders.remove(&application);
            }
            NmOutput::Stopped(_) => {
                assert!(self.folders.is_empty() && self.application_folders.is_empty(), "folders are left behind");
                self.stopped = true;
            }
            NmOutput::Moved(transition) => {
                let Transition::Launch(id, step) = transition else { panic!("{transition} is not a node's move") };
                // An id starts afresh only under a second token, once the first has expired and is forgotten.
                let before = self.states.insert(id, step.to).filter(|&state| state != LaunchState::Done);
                assert_eq!(before.unwrap_or(LaunchState::New), step.from);
                self.moves.insert(step);
            }
        }
    }

    fn compare(&self, nm: &NodeManager) {
        let live = |&(_, state): &(ContainerId, LaunchState)| state != LaunchState::Done;
        let traced: Vec<_> = self.states.iter().map(|(&id, &state)| (id, state)).filter(live).collect();
        assert_eq!(nm.containers().filter(live).collect::<Vec<_>>(), traced);
        for (id, state) in traced {
            assert!(
                self.is_in_use(id) || matches!(state, LaunchState::Relaunching | LaunchState::Scheduled),
                "{id} is stuck in {state}"
            );
        }
        assert_eq!(nm.is_stopped(), self.stopped);
        let waits_for_host = !self.fetching.is_empty() || !self.running.is_empty();
        assert!(self.stopped || waits_for_host || nm.poll_timeout().is_some(), "nothing will wake the node");
    }
}

/// Plays the steps and then a shutdown, which must succeed from any state, even with no RM.
fn play(queue_length: u32, steps: Vec<Step>) -> Host {
    let (mut host, mut now) = (Host::default(), START);
    let mut nm = NodeManager::new(config().queue_length(queue_length).trace(true), now);
    let opening = [Step::Pass(Duration::ZERO), Step::Answer(NodeHeartbeatResponse::default())];
    for step in opening.into_iter().chain(steps).chain([Step::Input(NmInput::Shutdown)]) {
        host.take(&mut nm, &mut now, step);
    }
    let fetches = host.fetching.iter().map(|&container| NmInput::Localized { container, result: Ok(()) });
    let exits = host.running.iter().map(|(&container, &run)| NmInput::Exited {
        container,
        run,
        status: ExitStatus::SIGTERM,
        diagnostics: Text::EMPTY,
    });
    let closing: Vec<_> = fetches.chain(exits).map(Step::Input).chain(vec![Step::Pass(secs(10)); 3]).collect();
    for step in closing {
        host.take(&mut nm, &mut now, step);
    }
    assert!(host.stopped);
    host
}

#[test]
fn no_input_breaks_the_hosts_rules_and_every_move_is_reached() {
    let config = Config { cases: 600, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let moves = RefCell::new(BTreeSet::new());
    let outcome = runner.run(&(0..3u32, vec(step(), 0..150)), |(queue_length, steps)| {
        moves.borrow_mut().extend(play(queue_length, steps).moves);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert_eq!(moves.into_inner(), LaunchState::MOVES.iter().copied().collect());
}
