//! Skipping idle heartbeats changes nothing but the cost of a run.

use std::{
    cell::RefCell,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use proptest::{
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};
use worsted::{
    am::{ApplicationMaster, Ask, ClientConfig, Context, Ended},
    apps::shell::ShellJob,
    host::{Action, App, Awaited, Body, CrashPoint, Event, EventKind, Fault, Leg, Peers, Role, Topic, Way},
    protocol::{NodeHealth, RmReply},
    records::{
        Container, ExitStatus, Launch, NodeState, Resource, Submission, Timestamp, Transition, millis, minutes, secs,
    },
    rm::{Grace, RmConfig},
    scheduler::{
        Books, Capacity, CapacityConfig, Fair, FairConfig, FairQueue, Fifo, NodeKey, Policy, Transaction,
        capacity::{CapacityPreemption, CapacityQueue},
        fair::FairPreemption,
    },
    sim::Cluster,
};

use crate::{
    pool::Pool,
    support::{awaited, cluster, settled_pool},
};

const HOSTS: [&str; 4] = ["n1", "n2", "n3", "n4"];

/// Runs the tasks that it is sent, and notes all that it could notice a skipped heartbeat by.
struct Witness {
    heartbeat: u64,
    tick: Option<u64>,
    tasks: Vec<Task>,
}

#[derive(Clone, Debug)]
struct Task {
    gigabytes: i64,
    seconds: u32,
    near: Option<(&'static str, bool)>,
}

type Sighting = (Timestamp, Option<Resource>, usize);

impl Witness {
    fn look(&self, cx: &mut Context<Self>) {
        cx.notify((cx.now(), cx.headroom().cloned(), cx.cluster_nodes()));
    }
}

impl ApplicationMaster for Witness {
    type Task = usize;
    type Message = Task;
    type Notice = Sighting;

    fn config(&self) -> ClientConfig {
        ClientConfig::default().heartbeat_interval(millis(self.heartbeat)).rm_patience(secs(60)).patience(secs(30))
    }

    fn on_start(&mut self, cx: &mut Context<Self>) {
        if let Some(tick) = self.tick {
            cx.every(millis(tick), |am, cx| am.look(cx));
        }
    }

    fn on_message(&mut self, cx: &mut Context<Self>, task: Task) {
        self.look(cx);
        let ask = Ask::new(Resource::new(task.gigabytes * 1024, 1));
        let ask = match task.near {
            Some((host, true)) => ask.only_on(host),
            Some((host, false)) => ask.near(host),
            None => ask,
        };
        cx.request(self.tasks.len(), ask);
        self.tasks.push(task);
    }

    fn on_granted(&mut self, cx: &mut Context<Self>, task: usize, container: &Container) {
        cx.start(container.id, Launch::command(format!("sleep {}.5", self.tasks[task].seconds)));
    }

    fn on_ended(&mut self, cx: &mut Context<Self>, task: usize, _: Ended) {
        self.look(cx);
        cx.after(millis(2300), move |am, cx| cx.set_progress(task as f32 / am.tasks.len() as f32));
    }
}

#[derive(Clone, Debug)]
enum Step {
    Wait(u64),
    Settle,
    Tasks(usize, usize, Task),
    Inject(Fault),
    Book(u64, Fault),
    ToMaster(usize, u8),
    Preempt(usize),
}

fn fault() -> impl Strategy<Value = Fault> {
    use prop::sample::select;
    let host = || select(&HOSTS[..]).prop_map(Into::into);
    let time = || select(&[0, 1000, 2500, 8000][..]).prop_map(millis);
    let topic = (0..10usize, select(&[Leg::Call, Leg::Reply][..])).prop_map(|(index, leg)| {
        use Topic::*;
        let by_leg =
            [Allocate, Asks, Start, LaunchMaster, NodeRegister, NodeHeartbeat, Register].map(|topic| topic(leg));
        by_leg.into_iter().chain([Grants, Completions, NodeOrders]).nth(index).unwrap()
    });
    let action =
        prop_oneof![select(&[Action::Drop, Action::Hold, Action::Duplicate][..]), time().prop_map(Action::Delay)];
    let point = (0..3u32)
        .prop_flat_map(|n| select(vec![CrashPoint::Now, CrashPoint::BeforeWrite(n), CrashPoint::AfterWrite(n)]));
    let (peers, way) =
        (select(&[Peers::Rm, Peers::Masters, Peers::All][..]), select(&[Way::Both, Way::In, Way::Out][..]));
    let health = select(vec![NodeHealth::Healthy, NodeHealth::Unhealthy("disk".into())]);
    let grace = select(&[Grace::None, Grace::Default][..]);
    let to_node: &[fn(_) -> _] =
        &[Fault::CrashNode, Fault::StopNode, Fault::RestartNode, Fault::Heal, Fault::Recommission];
    prop_oneof![
        4 => (select(to_node.to_vec()), host()).prop_map(|(fault, host)| fault(host)),
        1 => (host(), time()).prop_map(|(host, down)| Fault::RestartNodeManager(host, down)),
        1 => (host(), health).prop_map(|(host, health)| Fault::NodeHealth(host, health)),
        1 => (host(), -30_000..30_000i64).prop_map(|(host, skew)| Fault::SkewClock(host, skew)),
        2 => (host(), peers, way).prop_map(|(host, peers, way)| Fault::Cut(host, peers, way)),
        1 => (host(), grace).prop_map(|(host, grace)| Fault::Decommission(host, grace)),
        2 => (point, time()).prop_map(|(at, down)| Fault::FailOver { at, down }),
        1 => time().prop_map(Fault::SlowStore),
        5 => (topic, action).prop_map(|(topic, action)| Fault::Intercept(topic.into(), action)),
        3 => select(vec![Fault::Release, Fault::HealAll, Fault::RestartRm, Fault::FailLaunch(Role::Task)]),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let near = prop::option::of((prop::sample::select(&HOSTS[..]), prop::bool::weighted(0.2)));
    let task = (1..4i64, 1..90u32, near).prop_map(|(gigabytes, seconds, near)| Task { gigabytes, seconds, near });
    // Whole seconds fall on heartbeats, where the order within an instant counts.
    let time = || prop_oneof![(0..12u64).prop_map(|seconds| seconds * 1000), 0..12_000u64];
    prop_oneof![
        8 => time().prop_map(Step::Wait),
        1 => Just(Step::Settle),
        6 => (0..3usize, 1..8usize, task).prop_map(|(app, count, task)| Step::Tasks(app, count, task)),
        2 => fault().prop_map(Step::Inject),
        2 => (time(), fault()).prop_map(|(after, fault)| Step::Book(after, fault)),
        1 => (0..3usize, 0..4u8).prop_map(|(app, what)| Step::ToMaster(app, what)),
        1 => (0..12usize).prop_map(Step::Preempt),
    ]
}

fn policy(which: u8) -> Box<dyn Policy> {
    match which {
        0 => Box::new(Fifo::new()),
        1 => {
            let queues = ["a", "b"].map(|name| CapacityQueue::percent(name, 50.0).user_limit_factor(2.0));
            let preemption = CapacityPreemption::default().wait_before_kill(secs(4)).per_round(0.5).pace(1.0);
            let config = CapacityConfig::new(queues).master_share(0.5).rack_locality_delay(6).preemption(preemption);
            Box::new(Capacity::new(config).unwrap())
        }
        _ => {
            let queue = || FairQueue::new().fair_share_timeout(secs(3)).fair_share_threshold(0.9);
            let config =
                FairConfig::default().locality_delay(Some((1.0, 1.0))).holdable_nodes(Some(0.5)).hold_threshold(1.0);
            let config = config
                .preemption(FairPreemption::default().wait_before_kill(secs(3)))
                .queue("root.a", queue())
                .queue("root.b", queue());
            Box::new(Fair::new(config).unwrap())
        }
    }
}

#[derive(Clone, Debug)]
struct Scenario {
    policy: u8,
    is_staggered: bool,
    masters: [(u64, Option<u64>); 3],
    steps: Vec<Step>,
}

fn scenario() -> impl Strategy<Value = Scenario> {
    let master = (prop::sample::select(&[1000, 1000, 700, 3000][..]), prop::option::weighted(0.3, 1..9u64));
    let masters = prop::array::uniform3(master.prop_map(|(heartbeat, tick)| (heartbeat, tick.map(|tick| tick * 1500))));
    (0..3u8, any::<bool>(), masters, prop::collection::vec(step(), 0..30))
        .prop_map(|(policy, is_staggered, masters, steps)| Scenario { policy, is_staggered, masters, steps })
}

/// The events, all else that was seen from inside and outside, and whether a node was seen with a hold on it.
fn play(scenario: &Scenario, skipping: bool) -> (Vec<Event>, Vec<String>, bool) {
    let config = RmConfig::default().max_attempts(10).node_expiry(secs(20)).master_expiry(secs(25));
    let config = config.container_expiry(secs(20)).decommission_timeout(secs(50)).scheduling_wait(secs(3));
    let config = config.master_key_interval(secs(80)).node_key_interval(secs(70)).container_key_interval(secs(90));
    let which = scenario.policy;
    let builder = Cluster::builder().nodes(4, Resource::new(4096, 4)).racks(2).rm_config(config).skipping(skipping);
    let builder = builder.policy(move || policy(which)).event_limit(usize::MAX);
    let mut cluster = if scenario.is_staggered { builder.staggered() } else { builder }.build().unwrap();

    let submissions =
        [Submission::new("1").queue("a"), Submission::new("2").queue("b"), Submission::new("3").queue("a").unmanaged()];
    let apps: Vec<App<Witness>> = (submissions.into_iter().zip(scenario.masters))
        .map(|(submission, (heartbeat, tick))| {
            let witness = move |_| Witness { heartbeat, tick, tasks: Vec::new() };
            cluster.submit(submission.keep_containers(true), witness).unwrap()
        })
        .collect();
    let (mut seen, mut has_held) = (Vec::new(), false);
    for step in scenario.steps.iter().cloned().chain([Step::Wait(30_000)]) {
        let outcome = match step {
            Step::Wait(length) => cluster.run_for(millis(length)).is_ok(),
            Step::Settle => cluster.settle(secs(40)).is_ok(),
            Step::Tasks(app, count, task) => (0..count).all(|_| cluster.send(apps[app], task.clone())),
            Step::Inject(fault) => cluster.inject(fault).is_ok(),
            Step::Book(after, fault) => cluster.at(cluster.now() + millis(after), fault).is_ok(),
            Step::ToMaster(app, 0) => cluster.crash_master(apps[app]).is_ok(),
            Step::ToMaster(app, 1) => cluster.thaw_master(apps[app]).is_ok(),
            Step::ToMaster(app, _) => cluster.freeze_master(apps[app]).is_ok(),
            Step::Preempt(index) => {
                let victim = cluster.processes().nth(index).map(|process| process.container);
                victim.is_some_and(|container| cluster.preempt(container).is_ok())
            }
        };
        has_held |= cluster.rm().is_some_and(|rm| rm.books().nodes().any(|(_, node)| node.hold().is_some()));
        cluster.audit().unwrap();
        for &app in &apps {
            let report = cluster.report(app).ok();
            seen.push(format!("{:?} {outcome} {report:?} {:?}", cluster.elapsed(), cluster.notices(app)));
        }
    }
    (cluster.events().cloned().collect(), seen, has_held)
}

/// Whether the policy, and not only a fault, preempted something.
fn has_preempted(events: &[Event]) -> bool {
    let replies = events.iter().filter_map(|event| match &event.kind {
        EventKind::Served(exchange) => match &exchange.body {
            Body::Rm(_, RmReply::Allocate(Ok(reply))) => Some(reply),
            _ => None,
        },
        _ => None,
    });
    let mut preempted = replies.flat_map(|reply| &reply.completed).filter(|it| it.exit_status == ExitStatus::PREEMPTED);
    preempted.any(|it| events.iter().all(|event| event.kind != EventKind::Fault(Fault::Preempt(it.id))))
}

fn compare(cases: u32) {
    let config = ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() };
    // Under each policy, how many runs had holds, and how many preemption.
    let reached = RefCell::new([[0; 2]; 3]);
    let outcome = TestRunner::new(config).run(&scenario(), |scenario| {
        let ((events, seen, has_held), (all_events, all_seen, _)) = (play(&scenario, true), play(&scenario, false));
        let [held, preempted] = &mut reached.borrow_mut()[usize::from(scenario.policy)];
        (*held, *preempted) = (*held + u32::from(has_held), *preempted + u32::from(has_preempted(&events)));
        if let Some(at) = (0..=events.len()).find(|&at| events.get(at) != all_events.get(at)) {
            let around = |events: &[Event]| {
                events.iter().skip(at.saturating_sub(3)).take(6).map(|event| format!("{event}\n")).collect::<String>()
            };
            let (skipped, whole) = (around(&events), around(&all_events));
            prop_assert!(
                false,
                "with skipping:\n{skipped}{:?}\nwithout:\n{whole}{:?}",
                events.get(at),
                all_events.get(at)
            );
        }
        for (skipped, whole) in seen.iter().zip(&all_seen) {
            prop_assert_eq!(skipped, whole);
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    let reached = reached.into_inner();
    println!("runs with holds and with preemption, under FIFO, Capacity and Fair: {reached:?}");
    assert!(reached[1..].iter().flatten().all(|&runs| runs > 0), "{reached:?}");
}

#[test]
fn a_run_is_the_same_with_skipping_and_without() {
    compare(60);
}

#[test]
#[ignore = "it takes about a minute"]
fn many_runs_are_the_same_with_skipping_and_without() {
    compare(1500);
}

/// FIFO, with a count of the offers that it gets.
struct Counting(Fifo, Arc<AtomicU64>);

impl Policy for Counting {
    fn offer(&mut self, node: NodeKey, txn: &mut Transaction<'_>) {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.offer(node, txn);
    }

    fn changed(&mut self, change: worsted::scheduler::Change<'_>, books: &Books) {
        self.0.changed(change, books);
    }

    fn is_idle(&self, books: &Books) -> bool {
        self.0.is_idle(books)
    }

    fn is_idle_on(&self, node: NodeKey, books: &Books) -> bool {
        self.0.is_idle_on(node, books)
    }
}

#[test]
fn demand_brings_offers_of_only_as_many_nodes_as_it_needs() {
    let offers = Arc::new(AtomicU64::new(0));
    let counter = Arc::clone(&offers);
    let builder = Cluster::builder().nodes(200, Resource::new(2048, 2)).staggered();
    let mut cluster = builder.policy(move || Counting(Fifo::new(), Arc::clone(&counter))).build().unwrap();
    cluster.run_for(secs(3)).unwrap();
    offers.store(0, Ordering::Relaxed);

    settled_pool(&mut cluster, 3);
    cluster.run_for(minutes(600)).unwrap();
    assert_eq!(cluster.processes().len(), 4);
    // Each of four nodes is offered for its grant, and has a heartbeat that tells of the start.
    assert!((8..=10).contains(&offers.load(Ordering::Relaxed)), "{offers:?}");
}

#[test]
fn a_shell_job_that_can_never_end_says_so_at_once() {
    let mut cluster = Cluster::builder().nodes(1, Resource::new(1024, 1)).build().unwrap();
    let job = ShellJob::command("exit 0").timeout(None).build().unwrap();
    assert!(awaited(cluster.run_shell(job, drop)).iter().any(|it| matches!(it, Awaited::Demand { .. })));
    assert!(cluster.elapsed() < secs(5));
}

#[test]
fn a_parked_node_that_crashes_expires_by_its_last_skipped_heartbeat() {
    let mut cluster = cluster();
    cluster.run_for(minutes(100) + millis(400)).unwrap();
    cluster.crash_node("n2").unwrap();
    cluster.settle(minutes(20)).unwrap();
    let is_loss = |kind: &_| matches!(kind, EventKind::Moved(Transition::Node(_, step)) if step.to == NodeState::Lost);
    let losses: Vec<_> = cluster.events().filter(|event| is_loss(&event.kind)).map(|event| event.elapsed).collect();
    assert_eq!(losses, [minutes(110) + millis(1)]);
}

#[test]
fn a_cluster_is_at_rest_only_when_nothing_is_to_come() {
    let mut cluster = cluster();
    let app = cluster.submit(Submission::new("pool").master(Resource::new(2048, 1)), |_| Pool::new(20)).unwrap();
    cluster.settle(minutes(1)).unwrap();
    assert!(cluster.is_at_rest(), "nine of the asks can never be met");

    cluster.cut("n3", Peers::Rm).unwrap();
    let cut = cluster.elapsed();
    cluster.run_until(minutes(20), |cluster| cluster.is_at_rest()).unwrap();
    assert!((minutes(9)..minutes(11)).contains(&(cluster.elapsed() - cut)), "the node had to expire first");

    cluster.freeze_master(app).unwrap();
    assert!(!cluster.is_at_rest());
    cluster.heal_all().unwrap();
    cluster.run_until(minutes(1), |cluster| cluster.is_at_rest()).unwrap();
    let events = cluster.events().len();
    cluster.run_for(minutes(600)).unwrap();
    assert_eq!(cluster.events().len(), events);
}
