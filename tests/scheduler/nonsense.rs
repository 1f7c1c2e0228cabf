//! Whatever a policy proposes, and whatever its host does meanwhile, the books balance.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use worsted::{
    records::{ApplicationId, Container, NodeId, Place, Resource, ResourceTypes, Timestamp, Unit},
    scheduler::*,
};

const MOVES: usize = 8;

/// Makes moves as its dice say, with every key that it has ever seen.
struct Nonsense {
    dice: std::iter::Cycle<std::vec::IntoIter<usize>>,
    apps: Vec<AppKey>,
    queues: Vec<QueueKey>,
    containers: Vec<ContainerKey>,
    accepted: Arc<[AtomicUsize; MOVES]>,
}

fn pick<K: Copy + Default>(keys: &[K], roll: usize) -> K {
    keys.get(roll % (keys.len() + 1)).copied().unwrap_or_default()
}

impl Policy for Nonsense {
    fn start(&mut self, txn: &mut Transaction<'_>) {
        self.queues.push(txn.books().root());
    }

    fn changed(&mut self, change: Change<'_>, _: &Books) {
        if let Change::ApplicationAdded(app) = change {
            self.apps.push(app);
        }
    }

    fn offer(&mut self, node: NodeKey, txn: &mut Transaction<'_>) {
        for _ in 0..24 {
            let [kind, a, b] = [(); 3].map(|()| self.dice.next().unwrap());
            let (app, key) = (pick(&self.apps, a), AskKey::new((b % 2) as i32, 0));
            let level = [Locality::Host, Locality::Rack, Locality::Any][b / 2 % 3];
            let is_accepted = match kind % MOVES {
                0 => txn.allocate(app, key, level).map(|container| self.containers.push(container)).is_ok(),
                1 => txn.hold(app, key, level).is_ok(),
                2 => txn.unhold(node).is_some(),
                3 => txn.preempt(pick(&self.containers, a)).is_ok(),
                4 => txn.warn(pick(&self.containers, a)).is_ok(),
                5 => txn
                    .add_queue(pick(&self.queues, a), ["a", "b", "", "a.b"][b % 4])
                    .map(|q| self.queues.push(q))
                    .is_ok(),
                6 => txn.remove_queue(pick(&self.queues, a)).is_ok(),
                _ => txn.move_application(app, pick(&self.queues, b)).is_ok(),
            };
            self.accepted[kind % MOVES].fetch_add(is_accepted.into(), Relaxed);
        }
    }
}

fn size(roll: usize) -> Amounts {
    let amounts = [0, 1, 1, 2, 3, 8, 8, -1, Amounts::LIMIT, i64::MAX];
    Amounts::from_fn(3, |index| amounts[roll / 10usize.pow(index as u32) % 10])
}

fn play(policy: Nonsense, steps: Vec<(u8, usize, usize)>) -> Result<(), TestCaseError> {
    let types = ResourceTypes::default().with("gpu", Unit::One).unwrap();
    let labels = vec![("x".into(), true), ("y".into(), false)];
    let mut scheduler = Scheduler::new(policy, Layout { types, labels, ..Layout::default() });
    let partitions: Vec<_> = scheduler.books().partitions().map(|(partition, _)| partition).collect();
    let (mut nodes, mut apps, mut containers) = (Vec::new(), Vec::new(), Vec::new());
    for (number, (step, a, b)) in (1..).zip(steps) {
        let (node, app, container) = (pick(&nodes, a), pick(&apps, a), pick(&containers, a));
        let id = ApplicationId::new(Timestamp::ZERO, number);
        match step {
            0..=2 => nodes.extend(scheduler.add_node("n", "/r", pick(&partitions, a), size(b))),
            3..=4 => {
                let app = scheduler.add_application(&Admission::new(id, "alice", "root")).unwrap();
                scheduler.start_attempt(app, id.attempt(1), AttemptStart::default());
                apps.push(app);
            }
            5..=12 => {
                let key = AskKey::new((b % 2) as i32, 0);
                let ask = |at: &str| AskUpdate::new(key, Place::from(at), size(b / 2), [0, 1, 5, u32::MAX][b / 7 % 4]);
                let mut asks = [ask("*"), ask("/r"), ask("n")];
                asks[0].partition = pick(&partitions, b / 11);
                _ = scheduler.ask(app, &asks[..1 + b / 13 % 3]);
            }
            13 => _ = scheduler.remove_node(node),
            14 => _ = scheduler.resize_node(node, size(b)),
            15 => _ = scheduler.label_node(node, pick(&partitions, b)),
            16 => _ = scheduler.remove_application(app),
            17 => _ = scheduler.stop_attempt(app, |_| b % 2 == 0),
            18 => scheduler.start_attempt(app, id.attempt(2), AttemptStart::default()),
            19 => _ = scheduler.pull(app),
            20 => scheduler.container_started(container),
            21 => _ = scheduler.end_container(container),
            22 => _ = scheduler.vacate(container),
            23 => {
                let old = Container::new(id.attempt(1).container(1), NodeId::new("n", 1), Resource::new(2, 1));
                containers.extend(scheduler.recover_container(app, pick(&nodes, b), &old));
            }
            _ => {
                let free = |scheduler: &Scheduler| scheduler.books().node(node).map(|node| node.free().clone());
                let floor = free(&scheduler).map(|free| free.zip_with(&Amounts::ZERO, i64::min));
                scheduler.offer(node);
                prop_assert!(floor.zip(free(&scheduler)).is_none_or(|(floor, free)| floor.fits(&free)), "overbooked");
            }
        }
        while let Some(decision) = scheduler.poll_decision() {
            if let Decision::Allocated { key, .. } = decision {
                containers.push(key);
            }
        }
        prop_assert_eq!(scheduler.books().audit(), Ok(()));
    }
    Ok(())
}

#[test]
fn a_policy_that_proposes_nonsense_cannot_unbalance_the_books_or_overbook_a_node() {
    let accepted: Arc<[AtomicUsize; MOVES]> = Arc::default();
    let config = Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let plans = (vec(0..1000usize, 1..200), vec((0..36u8, 0..1000usize, 0..100_000usize), 0..200));
    let outcome = TestRunner::new(config).run(&plans, |(dice, steps)| {
        play(
            Nonsense {
                dice: dice.into_iter().cycle(),
                apps: vec![],
                queues: vec![],
                containers: vec![],
                accepted: accepted.clone(),
            },
            steps,
        )
    });
    outcome.unwrap();
    assert!(accepted.iter().all(|count| count.load(Relaxed) > 50), "some move was hardly made: {accepted:?}");
}
