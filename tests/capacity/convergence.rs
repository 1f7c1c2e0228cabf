//! Preemption stops, and takes no more than helps.

use proptest::{prelude::*, test_runner::RngSeed};
use worsted::{
    records::secs,
    scheduler::{capacity::*, *},
};

use crate::rig::{Rig, ask, halves};

/// A leaf's weight, and how many containers its one application wants of how many gibibytes.
type Leaf = (u8, u32, i64);

/// Applications that ask again for all that they lose, on nodes that take a round to stop a container.
struct Contest {
    rig: Rig,
    /// With the count and size that each wants.
    apps: Vec<(AppKey, u32, i64)>,
    stopping: Vec<ContainerKey>,
    /// Each kill and grant, with its node and application.
    kills: Vec<(NodeKey, AppKey)>,
    grants: Vec<(NodeKey, AppKey)>,
    /// The kills on whose nodes there has been no grant since.
    open: Vec<(NodeKey, AppKey)>,
    /// How many kills were followed on their nodes by a grant to the same application.
    futile: usize,
}

impl Contest {
    fn new(rig: Rig) -> Self {
        Self { rig, apps: vec![], stopping: vec![], kills: vec![], grants: vec![], open: vec![], futile: 0 }
    }

    /// Adds an application, which takes all that it can.
    fn enter(&mut self, queue: &str, count: u32, size: i64) -> AppKey {
        let app = self.rig.submit("alice", queue, &[ask(size, count)]);
        self.apps.push((app, count, size));
        (0..8).for_each(|_| self.heartbeats());
        app
    }

    fn heartbeats(&mut self) {
        let scheduler = &mut self.rig.scheduler;
        self.rig.nodes.iter().for_each(|node| scheduler.offer(*node));
        while let Some(Decision::Allocated { key, app, .. }) = scheduler.poll_decision() {
            scheduler.pull(app);
            scheduler.container_started(key);
            let node = scheduler.books().container(key).unwrap().node();
            self.futile += self.open.extract_if(.., |kill| kill.0 == node).filter(|kill| kill.1 == app).count();
            self.grants.push((node, app));
        }
    }

    /// Plays until nothing has been killed for a long time.
    fn settle(&mut self) {
        let (mut quiet, mut rounds) = (0, 0);
        while quiet < 30 {
            (quiet, rounds) = (quiet + 1, rounds + 1);
            assert!(rounds < 400, "the killing goes on");
            std::mem::take(&mut self.stopping).into_iter().for_each(|key| _ = self.rig.scheduler.vacate(key));
            for decision in self.rig.wait(secs(3)) {
                let Decision::Preempted(ended) = decision else { continue };
                let &(app, count, size) = self.apps.iter().find(|own| own.0 == ended.app).unwrap();
                let lacks = count - (self.rig.gibibytes(app) / size) as u32;
                self.rig.scheduler.ask(app, &[ask(size, lacks)]).unwrap();
                self.stopping.push(ended.key);
                self.kills.push((ended.node, app));
                self.open.push((ended.node, app));
                quiet = 0;
            }
            (0..2).for_each(|_| self.heartbeats());
        }
        self.rig.books().audit().unwrap();
    }
}

/// Two nodes are full of `a`'s tasks, granted in turn, and `b` wants one of twice the size.
fn fragmented(rules: CapacityPreemption) -> (Contest, AppKey) {
    let config = CapacityConfig::new(halves()).preemption(rules.per_round(1.0).wait_before_kill(secs(6)));
    let mut contest = Contest::new(Rig::hosted(config, 2, false));
    contest.enter("a", 100, 1);
    let app = contest.enter("b", 1, 2);
    contest.settle();
    (contest, app)
}

#[test]
fn room_that_hadoops_rule_leaves_in_pieces_is_joined_up() {
    let (contest, app) = fragmented(CapacityPreemption::default());
    assert_eq!((contest.rig.gibibytes(app), contest.kills.len(), contest.futile), (2, 3, 1));
}

#[test]
fn only_if_it_helps_two_tasks_die_on_one_node_for_an_ask_of_twice_their_size() {
    let (contest, app) = fragmented(CapacityPreemption::default().only_if_it_helps(true));
    let node = contest.kills[0].0;
    assert!(contest.kills.iter().map(|kill| kill.0).eq([node, node]));
    assert_eq!(contest.grants.last(), Some(&(node, app)));
}

/// The ideals are rounded, so that the third queue seems a little over its own though no one waits.
#[test]
fn a_kill_that_changed_nothing_is_not_repeated() {
    let leaves = [(4.0, 8), (2.0, 12), (1.0, 6), (4.0, 14)];
    let leaf = |at: usize| CapacityQueue::weight(format!("q{at}"), leaves[at].0).user_limit_factor(f32::INFINITY);
    let config =
        CapacityConfig::new((0..4).map(leaf)).preemption(CapacityPreemption::default().pace(1.0).dead_zone(0.28));
    for (is_alone, kills) in [(false, 1), (true, 0)] {
        let mut contest = Contest::new(Rig::hosted(config.clone().off_switch_per_heartbeat(100), 5, is_alone));
        (0..4).for_each(|at| _ = contest.enter(&format!("q{at}"), leaves[at].1, 1));
        contest.settle();
        assert_eq!((contest.kills.len(), contest.futile), (kills, kills));
        assert_eq!(contest.rig.scheduler.policy().poll_timeout(), None);
    }
}

#[test]
fn room_is_made_below_a_parents_ceiling() {
    let parent = CapacityQueue::percent("p", 25.0).ceiling(Ceiling::Percent(25.0)).children(halves());
    let config =
        CapacityConfig::new([parent, CapacityQueue::percent("q", 75.0)]).preemption(CapacityPreemption::default());
    let mut contest = Contest::new(Rig::hosted(config, 4, true));
    let apps = [contest.enter("a", 100, 1), contest.enter("b", 100, 4)];
    contest.settle();
    assert_eq!((apps.map(|app| contest.rig.gibibytes(app)), contest.kills.len()), ([4, 4], 4));
}

#[derive(Clone, Debug)]
struct Setting {
    leaves: Vec<Leaf>,
    nodes: usize,
    is_flat: bool,
    rules: CapacityPreemption,
    dead_zone: f64,
    grants: u32,
}

fn settings(largest: i64) -> impl Strategy<Value = Setting> {
    let either = |a: f64, b| prop::sample::select(vec![a, b]);
    let rules = (either(0.2, 1.0), either(0.1, 1.0), either(0.0, 0.1));
    let leaves = prop::collection::vec((1..5_u8, 0..30_u32, 1..=largest), 2..6);
    (leaves, 2..5_usize, any::<bool>(), rules, 1..3_u32).prop_map(|(leaves, nodes, is_flat, rules, grants)| {
        let (pace, per_round, dead_zone) = rules;
        let rules = CapacityPreemption::default()
            .wait_before_kill(secs(3))
            .pace(pace)
            .per_round(per_round as f32)
            .dead_zone(dead_zone);
        Setting { leaves, nodes, is_flat, rules, dead_zone, grants }
    })
}

/// Queues arrive one by one, in one level or two. Returns the end, and each leaf's first gibibytes and guarantee.
fn play(setting: &Setting, is_alone: bool) -> (Contest, Vec<(i64, f64)>) {
    let Setting { leaves, nodes, .. } = setting;
    let leaf =
        |at: usize| CapacityQueue::weight(format!("q{at}"), leaves[at].0.into()).user_limit_factor(f32::INFINITY);
    let group =
        |side| CapacityQueue::weight(format!("g{side}"), 1.0).children((side..leaves.len()).step_by(2).map(leaf));
    let queues = if setting.is_flat { (0..leaves.len()).map(leaf).collect() } else { [0, 1].map(group).to_vec() };
    let config = CapacityConfig::new(queues).preemption(setting.rules.clone()).off_switch_per_heartbeat(setting.grants);
    let mut contest = Contest::new(Rig::hosted(config, *nodes, is_alone));
    let start = |(at, &(_, count, size)): (usize, &Leaf)| {
        let app = contest.enter(&format!("q{at}"), count, size);
        let (books, policy) = (contest.rig.books(), contest.rig.scheduler.policy());
        let share = policy.share(books.application(app).unwrap().queue(), books).unwrap();
        (contest.rig.gibibytes(app), share.guarantee.memory() as f64 / 1024.0)
    };
    let starts = leaves.iter().enumerate().map(start).collect();
    contest.settle();
    (contest, starts)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_killing_stops_under_a_resource_manager(setting in settings(5)) {
        play(&setting, false);
    }

    #[test]
    fn alone_the_room_of_every_victim_goes_to_another(setting in settings(5)) {
        let (contest, _) = play(&setting, true);
        prop_assert_eq!((contest.futile, contest.open), (0, vec![]));
    }

    #[test]
    fn alone_guarantees_are_met_with_one_victim_for_each_container(setting in settings(1)) {
        let (contest, starts) = play(&setting, true);
        let ends: Vec<_> = contest.apps.iter().map(|own| contest.rig.gibibytes(own.0)).collect();
        let gained: i64 = ends.iter().zip(&starts).map(|(end, start)| (end - start.0).max(0)).sum();
        prop_assert!(contest.kills.len() as i64 <= gained + 1, "{} victims for {gained}", contest.kills.len());
        for ((&end, (_, guarantee)), leaf) in ends.iter().zip(starts).zip(&setting.leaves) {
            let is_met = end == i64::from(leaf.1) || end as f64 + 1.0 > guarantee;
            prop_assert!(is_met || setting.dead_zone > 0.0, "{end} of {guarantee} in {ends:?}");
        }
    }
}
