//! Properties of random trees under random use.

use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};
use worsted::{
    records::Place,
    scheduler::{
        Amounts, AppKey, AskKey, AskUpdate, Blocked, FairConfig, FairQueue,
        fair::{Limit, Order},
    },
};

use crate::{
    preemption::preempting,
    rig::{Rig, SLOT, hadoop, slots},
};

const QUEUES: [&str; 7] = ["a", "a.x", "a.y", "b", "c", "c.p", "c.p.z"];
const LEAVES: [&str; 6] = ["a.x", "a.y", "a.new", "b", "c.p.z", "new"];
const USER_LIMIT: usize = 3;

#[derive(Clone, Copy, Debug)]
struct Terms {
    weight: f32,
    min: i64,
    max: Option<i64>,
    running: Option<u32>,
}

impl Terms {
    fn settings(self) -> FairQueue {
        let queue = FairQueue::new().weight(self.weight).min(slots(self.min)).max_running(self.running.unwrap_or(99));
        queue.max(self.max.map_or(Limit::UNLIMITED, |max| slots(max).into()))
    }
}

fn terms() -> impl Strategy<Value = Terms> {
    let (weight, min) = (prop::sample::select(&[0.0, 0.3, 1.0, 1.0, 4.0][..]), prop_oneof![Just(0), 0..4_i64]);
    let limits = (option::of(0..12_i64), option::weighted(0.3, 0..4_u32));
    (weight, min, limits).prop_map(|(weight, min, (max, running))| Terms { weight, min, max, running })
}

fn declare(config: FairConfig, tree: &[Terms]) -> FairConfig {
    QUEUES.iter().zip(tree).fold(config, |config, (path, terms)| config.queue(path, terms.settings()))
}

fn base(kind: usize) -> FairConfig {
    match kind {
        0 => FairConfig::drf(),
        1 => hadoop(),
        2 => hadoop().default_order(Order::Drf).size_based_weight(true).holdable_nodes(Some(1.0)),
        _ => FairConfig::default().locality_delay(Some((0.5, 0.5))),
    }
}

#[derive(Clone, Debug)]
enum Step {
    Submit { leaf: usize, is_bobs: bool, is_managed: bool },
    Ask { app: usize, priority: i32, size: [i64; 3], count: u32, host: Option<usize> },
    Offer(usize),
    Tick(usize),
    End { app: usize },
    Remove { app: usize },
    Retry { app: usize },
    Move { app: usize, leaf: usize },
    AddNode(i64),
    Resize(usize, i64),
    RemoveNode(usize),
    Set(&'static str, Terms),
    Drain(&'static str),
    Delete(&'static str),
    Refresh(Vec<Terms>),
}

fn step(changes_queues: bool) -> impl Strategy<Value = Step> {
    let (index, leaf) = (|| 0..100_usize, || 0..LEAVES.len());
    let usual = prop_oneof![
        4 => (leaf(), any::<bool>(), any::<bool>())
            .prop_map(|(leaf, is_bobs, is_managed)| Step::Submit { leaf, is_bobs, is_managed }),
        8 => (index(), 1..3, [1..4_i64, 0..3, 0..2], 0..6_u32, option::weighted(0.2, 0..4_usize))
            .prop_map(|(app, priority, size, count, host)| Step::Ask { app, priority, size, count, host }),
        10 => index().prop_map(Step::Offer),
        5 => (1..12_usize).prop_map(Step::Tick),
        4 => index().prop_map(|app| Step::End { app }),
        1 => index().prop_map(|app| Step::Remove { app }),
        1 => index().prop_map(|app| Step::Retry { app }),
        2 => (index(), leaf()).prop_map(|(app, leaf)| Step::Move { app, leaf }),
        1 => (0..9_i64).prop_map(Step::AddNode),
        1 => prop_oneof![index().prop_map(Step::RemoveNode), (index(), 0..9_i64).prop_map(|(at, to)| Step::Resize(at, to))],
    ];
    let path = || prop::sample::select([&QUEUES[..], &LEAVES, &["root", "b.below", "new.below"]].concat());
    let changes = prop_oneof![
        (path(), terms()).prop_map(|(path, terms)| Step::Set(path, terms)),
        path().prop_map(Step::Drain),
        path().prop_map(Step::Delete),
        vec(terms(), 0..=QUEUES.len()).prop_map(Step::Refresh),
    ];
    if changes_queues { prop_oneof![6 => usual, 1 => changes].boxed() } else { usual.boxed() }
}

fn amounts(amounts: [i64; 3]) -> Amounts {
    Amounts::from_fn(3, |index| amounts[index] * if index == 0 { 1024 } else { 1 })
}

struct Play {
    rig: Rig,
    base: FairConfig,
    apps: Vec<AppKey>,
}

impl Play {
    fn new(base: FairConfig, tree: &[Terms]) -> Self {
        let mut rig = Rig::new(declare(base.clone(), tree), &[4]);
        rig.add_node(amounts([8, 8, 2]));
        Self { rig, base, apps: Vec::new() }
    }

    /// A key that may be stale.
    fn app(&self, index: usize) -> AppKey {
        self.apps.get(index % self.apps.len().max(1)).copied().unwrap_or_default()
    }

    fn play(&mut self, step: &Step) {
        let node = |rig: &Rig, index: usize| rig.nodes[index % rig.nodes.len()];
        match *step {
            Step::Submit { leaf, is_bobs, is_managed } => {
                let user = if is_bobs { "bob" } else { "alice" };
                self.apps.extend(self.rig.admit(user, LEAVES[leaf], is_managed.then_some(SLOT)));
            }
            Step::Ask { app, priority, size, count, host } => {
                let near = host.into_iter().flat_map(|host| [format!("n{host}"), format!("/r{}", host / 2)]);
                let places = near.map(|name| Place::Named(name.into())).chain([Place::Any]);
                let asks = places.map(|place| AskUpdate::new(AskKey::new(priority, 0), place, amounts(size), count));
                _ = self.rig.scheduler.ask(self.app(app), &Vec::from_iter(asks));
            }
            Step::Offer(index) => self.rig.scheduler.offer(node(&self.rig, index)),
            Step::Tick(seconds) => (0..seconds).for_each(|_| self.rig.tick()),
            Step::End { app } => {
                let app = self.rig.scheduler.books().application(self.app(app));
                self.rig.scheduler.vacate(app.and_then(|app| app.containers().first().copied()).unwrap_or_default());
            }
            Step::Remove { app } => _ = self.rig.scheduler.remove_application(self.app(app)),
            Step::Retry { app } => {
                let app = self.app(app);
                if let Some(attempt) = self.rig.scheduler.books().application(app).and_then(|app| app.attempt()) {
                    self.rig.scheduler.stop_attempt(app, |_| attempt.number() == 2);
                    let next = attempt.application().attempt(attempt.number() + 1);
                    self.rig.scheduler.start_attempt(app, next, Default::default());
                }
            }
            Step::Move { app, leaf } => _ = self.rig.scheduler.move_application(self.app(app), LEAVES[leaf]),
            Step::AddNode(size) => self.rig.add_node(amounts([size, size, size / 4])),
            Step::Resize(index, to) => _ = self.rig.scheduler.resize_node(node(&self.rig, index), amounts([to, to, 1])),
            Step::RemoveNode(index) => _ = self.rig.scheduler.remove_node(node(&self.rig, index)),
            Step::Set(path, terms) => _ = self.rig.policy(|fair, txn| fair.set_queue(path, terms.settings(), txn)),
            Step::Drain(path) => _ = self.rig.policy(|fair, txn| fair.drain_queue(path, txn)),
            Step::Delete(path) => _ = self.rig.policy(|fair, txn| fair.remove_queue(path, txn)),
            Step::Refresh(ref tree) => {
                let config = declare(self.base.clone(), tree);
                self.rig.policy(|fair, txn| fair.refresh(config, txn)).unwrap();
            }
        }
    }

    /// Checks that the latest grants broke no limit.
    fn check_grants(&mut self, tree: &[Terms]) {
        for container in self.rig.decisions() {
            let books = self.rig.scheduler.books();
            let container = books.container(container).unwrap();
            assert!(Amounts::ZERO.fits(books.node(container.node()).unwrap().free()));
            let leaf = self.rig.queue_of(container.app()) + ".";
            for (path, terms) in QUEUES.iter().zip(tree).filter(|(path, _)| leaf.starts_with(&format!("root.{path}.")))
            {
                let used = books.queue(books.find_queue(path).unwrap()).unwrap().used();
                let max = terms.max.map_or(i64::from(u32::MAX), |max| max.max(terms.min));
                assert!(used.memory() <= max * 1024 && used.vcores() <= max, "{path} uses {used:?}");
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nothing_goes_over_its_limit(kind in 0..4_usize, tree in vec(terms(), 7), steps in vec(step(false), 0..150)) {
        let mut play = Play::new(base(kind).user_max_running("bob", USER_LIMIT as u32), &tree);
        for step in &steps {
            play.play(step);
            play.check_grants(&tree);
            for (path, terms) in QUEUES.iter().zip(&tree) {
                prop_assert!(terms.running.is_none_or(|limit| play.rig.shares(path).running <= limit as usize));
            }
        }
        let bobs = play.rig.scheduler.books().applications().filter(|(_, app)| app.user().name == "bob");
        let bobs = Vec::from_iter(bobs.map(|(key, _)| key));
        bobs.iter().for_each(|app| play.rig.ask(*app, 9, Amounts::ZERO, 1));
        let runs = |app: &&AppKey| !matches!(play.rig.why(**app), Blocked::RunningApplications { .. });
        let has_nodes = play.rig.scheduler.books().nodes().len() > 0;
        prop_assert!(!has_nodes || bobs.iter().filter(runs).count() <= USER_LIMIT);
    }

    #[test]
    fn explaining_changes_nothing(kind in 0..4_usize, tree in vec(terms(), 7), steps in vec(step(true), 0..150)) {
        let [mut asked, mut unasked] = [(); 2].map(|()| Play::new(preempting(base(kind)), &tree));
        for step in &steps {
            asked.play(step);
            unasked.play(step);
            asked.apps.iter().for_each(|app| _ = asked.rig.scheduler.why_pending(*app));
            prop_assert_eq!(asked.rig.decisions(), unasked.rig.decisions());
            prop_assert_eq!(asked.rig.scheduler.books().audit(), Ok(()));
        }
        prop_assert_eq!(&asked.rig.preempted, &unasked.rig.preempted);
        asked.apps.iter().for_each(|app| _ = asked.rig.scheduler.remove_application(*app));
        asked.rig.policy(|fair, txn| fair.update(txn));
        let root = asked.rig.shares("root");
        prop_assert_eq!((root.demand, root.running), (slots(0), 0));
    }

    #[test]
    fn alone_it_leaves_nothing_that_could_run(tree in vec(terms(), 7), steps in vec(step(true), 0..150)) {
        let mut play = Play::new(FairConfig::drf(), &tree);
        // A host's entry can have another size than the ask that is explained.
        steps.iter().filter(|step| !matches!(step, Step::Ask { host: Some(_), .. })).for_each(|step| play.play(step));
        play.rig.run(2);
        let books = play.rig.scheduler.books();
        let is_overbooked = books.nodes().any(|(_, node)| !Amounts::ZERO.fits(node.free()));
        for pending in play.apps.iter().flat_map(|app| play.rig.scheduler.why_pending(*app)) {
            prop_assert!(is_overbooked || pending.reason != Blocked::Turn, "{pending:?}");
        }
    }

    #[test]
    fn preemption_converges_and_every_kill_is_used(
        kind in 0..3_usize,
        tree in vec(terms(), 7),
        jobs in vec((0..LEAVES.len(), 1..20_u32, 0..3_usize), 1..8),
    ) {
        let mut rig = Rig::new(declare(preempting(base(kind)), &tree), &[4, 8, 6]);
        for (leaf, count, pause) in jobs {
            rig.job(LEAVES[leaf], count);
            rig.run(pause);
        }
        let used = rig.scheduler.books().usage().used.clone();
        rig.run(150);
        let settled = rig.warned;
        rig.run(100);
        prop_assert_eq!((rig.warned, rig.preempted.len()), (settled, settled));
        prop_assert!(settled <= 18 && used.fits(&rig.scheduler.books().usage().used));
    }
}
