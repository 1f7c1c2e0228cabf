//! The client against the real ResourceManager and NodeManagers, over a network that misbehaves.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use proptest::{prelude::*, test_runner::RngSeed};
use worsted::{
    am::{AmInput, ApplicationMaster, Ask, Client, Context, Effect, Ended, Raw, RawMaster, StartFailure, Why},
    protocol::{ClientProtocol, Machine, StartError},
    records::{Container, Launch, Resource, Submission, Timestamp, millis, minutes, secs},
    rm::RmConfig,
    scheduler::{Fair, FairConfig},
    sim::Cluster,
};

use crate::probe::*;

const NODE: Resource = Resource::new(8192, 8);

/// Keeps workers 0 to `size` running, and checks that each request has one grant at most and one end.
struct Pool {
    size: u32,
    live: BTreeSet<u32>,
    granted: BTreeSet<u32>,
    /// The worker in each container, by the container's id as text. This is the saved state.
    records: BTreeMap<String, u32>,
}

impl Pool {
    fn fill(&mut self, cx: &mut Context<Self>) {
        for worker in 0..self.size {
            let ask = Ask::new(Resource::new(500 + 1000 * i64::from(worker % 2), 1));
            let is_new = cx.request(worker, if worker % 3 == 0 { ask.near("n2") } else { ask });
            assert!(cx.is_finishing() || is_new == self.live.insert(worker));
        }
    }
}

impl ApplicationMaster for Pool {
    type Task = u32;
    type Message = u32;
    type Notice = ();

    fn on_start(&mut self, cx: &mut Context<Self>) {
        self.records = cx.saved().map(|state| serde_json::from_slice(state).unwrap()).unwrap_or_default();
        self.fill(cx);
    }

    fn on_inherited(&mut self, _: &mut Context<Self>, container: &Container) -> Option<u32> {
        let worker = self.records[&container.id.to_string()];
        (self.live.contains(&worker) && self.granted.insert(worker)).then_some(worker)
    }

    fn on_granted(&mut self, cx: &mut Context<Self>, worker: u32, container: &Container) {
        assert!(self.live.contains(&worker) && self.granted.insert(worker));
        self.records.insert(container.id.to_string(), worker);
        cx.save(serde_json::to_vec(&self.records).unwrap());
        cx.start(container.id, Launch::command(format!("work {worker}")));
    }

    fn on_ended(&mut self, cx: &mut Context<Self>, worker: u32, end: Ended) {
        assert!(self.live.remove(&worker));
        assert!(self.records.len() < 500, "workers keep ending: {end:?}");
        assert_eq!(self.granted.remove(&worker), end.container.is_some());
        self.fill(cx);
    }

    fn on_message(&mut self, cx: &mut Context<Self>, size: u32) {
        self.size = size;
        for worker in self.live.range(size..) {
            cx.cancel(worker);
        }
        self.fill(cx);
    }
}

#[derive(Clone, Copy, Debug)]
enum Fate {
    Delivered,
    CallLost,
    AnswerLost,
    /// The answer comes after the call has been repeated, so it comes twice.
    AnswerLate,
}

/// A client whose calls meet the given fates, in turn, until those run out.
struct Lossy {
    client: Client<Pool>,
    fates: VecDeque<Fate>,
    /// The fates of answers that are on their way. Answers come in the order of their calls.
    answers: VecDeque<Fate>,
    late: VecDeque<(Timestamp, AmInput)>,
}

impl Machine for Lossy {
    type Input = AmInput;
    type Output = Effect;

    fn handle_input(&mut self, now: Timestamp, input: AmInput) {
        let is_answer = !matches!(input, AmInput::Start(_) | AmInput::Message(_) | AmInput::Nudge);
        match is_answer.then(|| self.answers.pop_front()).flatten() {
            Some(Fate::AnswerLost) => {}
            Some(Fate::AnswerLate) => self.late.push_back((now + millis(10_500), input)),
            _ => self.client.handle_input(now, input),
        }
    }

    fn poll_output(&mut self) -> Option<Effect> {
        loop {
            let effect = self.client.poll_output()?;
            if matches!(effect, Effect::Exit(_) | Effect::Notice(_)) {
                return Some(effect);
            }
            match self.fates.pop_front().unwrap_or(Fate::Delivered) {
                Fate::CallLost => continue,
                fate => self.answers.push_back(fate),
            }
            return Some(effect);
        }
    }

    fn poll_timeout(&self) -> Option<Timestamp> {
        self.client.poll_timeout().into_iter().chain(self.late.front().map(|(due, _)| *due)).min()
    }

    fn handle_timeout(&mut self, now: Timestamp) {
        while self.late.front().is_some_and(|(due, _)| *due <= now) {
            self.client.handle_input(now, self.late.pop_front().unwrap().1);
        }
        self.client.handle_timeout(now);
    }
}

impl RawMaster for Lossy {
    fn is_busy(&self) -> bool {
        self.client.is_busy() || !self.fates.is_empty() || !self.late.is_empty()
    }
}

#[derive(Clone, Debug)]
enum Step {
    Wait(u64),
    Resize(u32),
    KillWorker(usize),
    CrashMaster,
    RestartRm,
    CrashNode(&'static str),
    RestartNode(&'static str),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let node = || prop::sample::select(&["n2", "n3"][..]);
    let step = prop_oneof![
        4 => (0..3000_u64).prop_map(Step::Wait),
        3 => (0..30_000_u64).prop_map(Step::Wait),
        3 => (0..10_u32).prop_map(Step::Resize),
        2 => (0..10_usize).prop_map(Step::KillWorker),
        1 => Just(Step::CrashMaster),
        1 => Just(Step::RestartRm),
        1 => node().prop_map(Step::CrashNode),
        1 => node().prop_map(Step::RestartNode),
    ];
    prop::collection::vec(step, 0..30)
}

fn fates() -> impl Strategy<Value = Vec<Fate>> {
    let fate = prop_oneof![
        12 => Just(Fate::Delivered),
        1 => Just(Fate::CallLost),
        1 => Just(Fate::AnswerLost),
        1 => Just(Fate::AnswerLate),
    ];
    prop::collection::vec(fate, 0..200)
}

fn weather(steps: Vec<Step>, fates: Vec<Fate>) {
    let config = RmConfig::default().max_attempts(1000);
    // FIFO, as Hadoop's, never tells an attempt of inherited containers whose nodes come back after it has registered.
    let fair = || Fair::new(FairConfig::default()).unwrap();
    let mut cluster = Cluster::builder().nodes(4, NODE).racks(2).rm_config(config).policy(fair).build().unwrap();
    let mut fates = fates.chunks(70).map(<[_]>::to_vec).collect::<Vec<_>>().into_iter();
    let master = move |_| {
        let pool = Pool { size: 7, live: BTreeSet::new(), granted: BTreeSet::new(), records: BTreeMap::new() };
        let fates = fates.next().unwrap_or_default().into();
        Raw::<_, u32>::typed(Lossy {
            client: Client::new(pool),
            fates,
            answers: VecDeque::new(),
            late: VecDeque::new(),
        })
    };
    let app = cluster.submit(Submission::new("pool").keep_containers(true), master).unwrap();
    for step in steps {
        // A fault is refused if its target is not there to suffer it, which is as good as no fault.
        match step {
            Step::Wait(time) => cluster.run_for(millis(time)).unwrap(),
            Step::Resize(size) => assert!(cluster.send(app, size)),
            Step::KillWorker(index) => {
                let worker = cluster.processes().filter(|process| !process.is_master()).nth(index);
                if let Some(container) = worker.map(|process| process.container) {
                    cluster.exit(container, 1).unwrap();
                }
            }
            Step::CrashMaster => drop(cluster.crash_master(app)),
            Step::RestartRm => cluster.restart_rm().unwrap(),
            Step::CrashNode(host) => drop(cluster.crash_node(host)),
            Step::RestartNode(host) => drop(cluster.restart_node(host)),
        }
    }
    cluster.settle(minutes(120)).unwrap();

    let pool = cluster.master(app).expect("an attempt should be running").client.master();
    let processes = cluster.processes().filter(|process| !process.is_master());
    let mut workers: Vec<_> = processes.map(|process| pool.records[&process.container.to_string()]).collect();
    workers.sort_unstable();
    assert_eq!(workers, (0..pool.size).collect::<Vec<_>>());
    assert_eq!(cluster.report(app).unwrap().containers, workers.len() + 1, "a container has leaked");
    assert_eq!(cluster.queue_info("tester", "root").unwrap().unwrap().pending, Resource::ZERO);
    cluster.audit().unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn once_the_faults_stop_each_worker_runs_once_and_nothing_has_leaked(steps in steps(), fates in fates()) {
        weather(steps, fates);
    }
}

#[test]
fn a_container_can_be_started_after_599_seconds_but_not_after_601() {
    let mut cluster = Cluster::builder().nodes(1, NODE).build().unwrap();
    let app = cluster.submit(Submission::new("slow"), |_| Probe { holds: true, ..Probe::wanting(2) }).unwrap();
    cluster.run_until(secs(10), |cluster| cluster.master(app).is_some_and(|probe| probe.seen.len() == 3)).unwrap();
    let start_late = action(|_, cx| {
        for (task, delay) in [(0, secs(599)), (1, millis(600_500))] {
            let id = cx.container(&task).unwrap().id;
            cx.after(delay, move |_, cx| assert!(cx.start(id, Launch::command("work"))));
        }
    });
    cluster.send(app, start_late);
    cluster.settle(minutes(11)).unwrap();
    let [Seen::Started(0), Seen::Ended(1, Why::StartFailed(failure))] = &cluster.master(app).unwrap().seen[3..] else {
        panic!("{:?}", cluster.master(app).unwrap().seen)
    };
    assert!(matches!(failure, StartFailure::Refused(StartError::TokenExpired { .. })));
}

#[test]
fn a_task_ends_when_its_node_dies_unknown_to_a_restarted_rm() {
    let mut cluster = Cluster::builder().nodes(2, GB).build().unwrap();
    let app = cluster.submit(Submission::new("orphan"), |_| Probe::wanting(1)).unwrap();
    cluster.settle(minutes(1)).unwrap();
    cluster.crash_node("n2").unwrap();
    cluster.restart_rm().unwrap();
    cluster.settle(minutes(5)).unwrap();
    assert_eq!(cluster.master(app).unwrap().seen.last(), Some(&Seen::Ended(0, Why::NodeLost)));
}

#[test]
fn a_failover_disturbs_no_running_task() {
    let mut cluster = Cluster::builder().nodes(2, NODE).build().unwrap();
    let app = cluster.submit(Submission::new("steady"), |_| Probe::wanting(10)).unwrap();
    cluster.settle(minutes(1)).unwrap();
    for _ in 0..4 {
        cluster.restart_rm().unwrap();
        cluster.settle(minutes(5)).unwrap();
    }
    assert_eq!((cluster.master(app).unwrap().ends.len(), cluster.processes().len()), (0, 11));
}
