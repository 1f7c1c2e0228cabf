//! Any calls on any tree keep nodes, queues and users within their limits.

use std::collections::{BTreeMap, BTreeSet};

use proptest::{prelude::*, test_runner::RngSeed};
use worsted::{
    records::{Place, secs},
    scheduler::{capacity::*, *},
};

use crate::rig::{Rig, ask};

const USERS: [&str; 3] = ["alice", "bob", "carol"];
const LARGEST: i64 = 4;

/// A queue's weight, ceiling, user limit factor and order, and which of the earlier queues is its parent.
type Plan = Vec<(u8, u8, u8, u8, usize)>;

fn queue(plan: &Plan, at: usize) -> CapacityQueue {
    let (weight, ceiling, factor, order, _) = plan[at];
    let own = CapacityQueue::weight(format!("q{at}"), weight.into()).ceiling(Ceiling::Percent(ceiling.into()));
    let labels = ["own", "shared"].into_iter().filter(|_| !plan.len().is_multiple_of(3));
    let own = labels.fold(own, |own, label| own.guarantee_in(label, Guarantee::Weight(1.0)));
    let own = own.user_limit_factor(f32::from(factor) / 2.0).min_user_percent(50.0).user_weight("bob", 0.5);
    let own = own.order([Order::Fifo, Order::Fair, Order::FairBySize][usize::from(order)]).max_applications(50);
    own.max_running(3 + at).children(children(plan, at + 1))
}

/// The root is parent 0.
fn children(plan: &Plan, parent: usize) -> Vec<CapacityQueue> {
    (0..plan.len()).filter(|at| plan[*at].4 % (at + 1) == parent).map(|at| queue(plan, at)).collect()
}

fn plans() -> impl Strategy<Value = Plan> {
    prop::collection::vec((0..4_u8, 30..=100_u8, 1..6_u8, 0..3_u8, 0..4_usize), 1..7)
}

/// What a host makes of the policy's word that an offer or a round of preemption would change nothing.
#[derive(Clone, Copy, PartialEq)]
enum Pace {
    /// It leaves the offer out.
    Skips,
    /// It makes the policy forget that, by telling it of a change that is none.
    Insists,
}

struct Run {
    rig: Rig,
    config: CapacityConfig,
    apps: Vec<AppKey>,
    attempts: u32,
    pace: Pace,
    /// All that the scheduler has told its host.
    answers: Vec<String>,
    /// The most that Hadoop can have forgotten of what a user has in a leaf. It forgets it all when the last of their
    /// attempts that run there leaves, though containers may stay.
    forgotten: BTreeMap<(String, usize), i64>,
    /// The applications whose present attempts have been given something in their present leaves, and so run there.
    running: BTreeSet<AppKey>,
}

impl Run {
    fn new(plan: &Plan, (is_dominant, is_alone): (bool, bool), pace: Pace) -> Self {
        let config = CapacityConfig::new(children(plan, 0)).master_share(0.5).max_priority(3).node_locality_delay(1);
        let config = config.calculator(if is_dominant { Calculator::Dominant } else { Calculator::Memory });
        let config = config.preemption(CapacityPreemption::default().wait_before_kill(secs(3)).per_round(0.5));
        let rig = Rig::hosted(config.clone().off_switch_per_heartbeat(100), 4, is_alone);
        Self {
            rig,
            config,
            apps: Vec::new(),
            attempts: 1,
            pace,
            answers: Vec::new(),
            forgotten: BTreeMap::new(),
            running: BTreeSet::new(),
        }
    }

    fn step(&mut self, (kind, a, b): (u8, usize, usize)) {
        let (node, queue) = (self.rig.nodes[a % 4], format!("q{}", b % 6));
        let partition =
            self.rig.books().partitions().nth((b / 7 % 6).saturating_sub(3)).map(|own| own.0).unwrap_or_default();
        let app = self.apps.get(a % self.apps.len().max(1)).copied().unwrap_or_default();
        let home =
            self.rig.books().application(app).map(|own| (self.rig.queue_of(app).to_owned(), own.user().name.clone()));
        let scheduler = &mut self.rig.scheduler;
        if self.pace == Pace::Insists {
            scheduler.update_policy(|policy: &mut Capacity, txn| policy.changed(Change::Blacklist(app), txn.books()));
        }
        match kind {
            0..3 => self.apps.extend(self.rig.try_submit(USERS[a % 3], &queue)),
            3..8 => {
                let mut any = ask(1 + b as i64 % LARGEST, b as u32 / 4 % 9);
                (any.key, any.partition) = (AskKey::new(b as i32 % 2, 0), partition);
                let mut rack = any.clone();
                rack.place = Place::Named("/r1".into());
                _ = scheduler.ask(app, &[any, rack][..=usize::from(b % 5 == 0)]);
            }
            8 | 9 => {
                let containers = scheduler.books().node(node).unwrap().containers();
                containers.get(b % 3).copied().and_then(|container| scheduler.vacate(container));
            }
            10 => _ = scheduler.remove_application(app),
            11 => {
                let Some(id) = scheduler.books().application(app).map(Application::id) else { return };
                scheduler.stop_attempt(app, |_| b % 2 == 0);
                self.attempts += 1;

                let how = AttemptStart { inherits: b % 2 == 0, ..AttemptStart::default() };
                scheduler.start_attempt(app, id.attempt(self.attempts), how);
            }
            12 if scheduler.move_application(app, &queue).is_err() => return,
            12 => {}
            13 => _ = scheduler.change_priority(app, b as i32 % 5),
            14 => scheduler.label_node(node, partition).unwrap(),
            15 => self.rig.refresh(self.config.clone()).unwrap(),
            16 => self.answers.push(format!("{:?}", self.rig.wait(secs(3)))),
            17 => _ = scheduler.pull(app),
            18 | 19 => self.answers.push(format!("{:?}", scheduler.headroom(app))),
            _ => self.offer(node),
        }
        if let Some((path, user)) = home.filter(|_| (10..=12).contains(&kind)) {
            self.note_leaving(app, path, &user);
        }
        self.rig.books().audit().unwrap();
    }

    fn note_leaving(&mut self, app: AppKey, path: String, name: &str) {
        self.running.remove(&app);
        let (books, user) = (self.rig.books(), USERS.iter().position(|user| *user == name).unwrap() + 1);
        let stays = |other: &AppKey| {
            books.application(*other).unwrap().user().name == name && self.rig.queue_of(*other) == path
        };
        if !books.is_alone() && !self.running.iter().any(stays) {
            let used = self.usage(&path)[user];
            let most = self.forgotten.entry((path, user)).or_default();
            *most = used.max(*most);
        }
    }

    /// What each queue, and then each user in it, has among the nodes with no label.
    fn usage(&self, path: &str) -> [i64; 4] {
        let (books, total) = (self.rig.books(), |usage: &Usage| usage.used.memory() + usage.held.memory());
        let key = books.find_queue(path).unwrap();
        let [alice, bob, carol] = USERS.map(|name| {
            let own = books.applications().filter(|(_, app)| app.queue() == key && app.user().name == name);
            own.map(|(_, app)| total(app.usage(Partition::DEFAULT))).sum()
        });
        [total(books.queue(key).unwrap().usage(Partition::DEFAULT)), alice, bob, carol]
    }

    /// A move or a new label can put a queue over its limit, but an offer never does.
    fn offer(&mut self, node: NodeKey) {
        let queues = self.config.queues();
        let before: Vec<_> = queues.iter().map(|queue| self.usage(&queue.path)).collect();
        let (policy, books) = (self.rig.scheduler.policy(), self.rig.books());
        let is_idle = policy.is_idle_on(node, books);
        assert!(is_idle || !policy.is_idle(books));
        if !is_idle || self.pace == Pace::Insists {
            self.rig.scheduler.offer(node);
        }
        let decisions: Vec<_> = std::iter::from_fn(|| self.rig.scheduler.poll_decision()).collect();
        self.running.extend(decisions.iter().filter_map(|decision| match decision {
            Decision::Allocated { app, .. } => Some(*app),
            _ => None,
        }));
        self.answers.push(format!("{decisions:?} {:?}", self.rig.books().node(node).unwrap().hold()));
        assert!(self.rig.books().node(node).unwrap().free().memory() >= 0);
        let whole = self.rig.books().partition(Partition::DEFAULT).capacity().memory() as f32;
        for (queue, before) in queues.iter().zip(before) {
            let (after, (least, most)) = (self.usage(&queue.path), queue.entitlements[0].fractions.unwrap());
            // Room that preemption has made is granted even if holds on other nodes overbook the partition.
            assert!(
                most == 1.0 || after[0] <= before[0].max((whole * most) as i64 + 1),
                "{} is over its ceiling",
                queue.path
            );
            // A limit is rounded up, and a user within it gets one more container.
            let top = if least == 0.0 { whole * most } else { (whole * least).max(1024.0) * queue.user_limit_factor };
            for user in (1..4).filter(|_| queue.is_leaf) {
                let forgotten = self.forgotten.get(&(queue.path.to_string(), user)).unwrap_or(&0);
                let most = before[user].max(top as i64 + (1 + LARGEST) * 1024 + forgotten);
                assert!(after[user] <= most, "{} is over their limit in {}", USERS[user - 1], queue.path);
            }
        }
    }

    fn state(&mut self) -> Option<String> {
        self.rig.scheduler.update_policy(|policy: &mut Capacity, txn| format!("{policy:?}{txn:?}"))
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn limits_hold_and_asking_why_changes_nothing(
        plan in plans(),
        kind: (bool, bool),
        steps in prop::collection::vec((0..28_u8, 0..60_usize, 0..420_usize), 0..200),
    ) {
        let (mut quiet, mut curious) = (Run::new(&plan, kind, Pace::Skips), Run::new(&plan, kind, Pace::Skips));
        for step in steps {
            quiet.step(step);
            curious.step(step);
            curious.apps.iter().for_each(|app| _ = curious.rig.reasons(*app));
        }
        prop_assert_eq!(quiet.state(), curious.state());
        for app in quiet.apps.clone() {
            quiet.rig.scheduler.remove_application(app);
        }
        prop_assert_eq!(quiet.rig.books().usage(), &Usage::default());
    }

    #[test]
    fn what_is_said_to_be_idle_changes_no_later_answer(
        plan in plans(),
        kind: (bool, bool),
        steps in prop::collection::vec((0..40_u8, 0..60_usize, 0..420_usize), 0..300),
    ) {
        let [mut skipping, mut insisting] = [Pace::Skips, Pace::Insists].map(|pace| Run::new(&plan, kind, pace));
        for step in steps {
            skipping.step(step);
            insisting.step(step);
            prop_assert_eq!(skipping.answers.last(), insisting.answers.last());
            prop_assert!(skipping.apps.iter().all(|app| skipping.rig.reasons(*app) == insisting.rig.reasons(*app)));
        }
    }
}
