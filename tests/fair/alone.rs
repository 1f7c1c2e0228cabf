//! Preemption for a host with its own workers, which stops tasks at its own pace.

use std::collections::VecDeque;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use worsted::{
    records::{Resource, Timestamp, millis, secs},
    scheduler::{Action, Fair, FairConfig, FairQueue, JobScheduler, Placement, PlacementId, Tasks},
};

use crate::{
    play::{LEAVES, declare, terms},
    preemption::preempting,
    rig::{gpus, slots},
};

/// Stops one preempted task each half second, and asks for it again.
struct Host {
    scheduler: JobScheduler<usize, usize>,
    now: Timestamp,
    jobs: usize,
    running: Vec<Placement<usize, usize>>,
    stopping: VecDeque<PlacementId>,
    warned: usize,
    killed: usize,
}

impl Host {
    fn new(config: FairConfig, workers: &[Resource]) -> Self {
        let mut scheduler = JobScheduler::with_resource_types(Fair::new(config).unwrap(), gpus());
        workers.iter().enumerate().for_each(|(id, size)| scheduler.add_worker(id, size).unwrap());
        let (running, stopping) = Default::default();
        Self { scheduler, now: Timestamp::ZERO, jobs: 0, running, stopping, warned: 0, killed: 0 }
    }

    fn job(&mut self, queue: &str, size: Resource, count: u32) -> usize {
        self.jobs += 1;
        self.scheduler.add_job(self.jobs, queue).unwrap();
        // A queue may have a maximum of 0.
        _ = self.scheduler.request(&self.jobs, Tasks::new(size, count));
        self.jobs
    }

    fn end(&mut self, id: PlacementId) -> Placement<usize, usize> {
        self.running.retain(|task| task.id != id);
        self.scheduler.release(id).unwrap()
    }

    fn run(&mut self, seconds: u64) {
        for _ in 0..2 * seconds {
            self.now += millis(500);
            if let Some(task) = self.stopping.pop_front().map(|id| self.end(id)) {
                self.scheduler.request(&task.job, Tasks::new(task.size, 1)).unwrap();
            }
            for action in self.scheduler.schedule(self.now) {
                match action {
                    Action::Place(task) => self.running.push(task),
                    Action::Warn(_) => self.warned += 1,
                    Action::Preempt(task) => {
                        self.killed += 1;
                        self.stopping.push_back(task.id);
                    }
                }
            }
        }
    }

    fn tasks<const N: usize>(&self, jobs: [usize; N]) -> [usize; N] {
        jobs.map(|job| self.running.iter().filter(|task| task.job == job).count())
    }
}

fn config() -> FairConfig {
    preempting(FairConfig::drf())
}

#[test]
fn hadoops_settings_bring_no_stale_snapshots() {
    let mut host = Host::new(FairConfig::default(), &[slots(4)]);
    host.run(1);
    host.job("q", slots(1), 9);
    let shares = host.scheduler.shares("q").unwrap();
    assert_eq!((shares.demand, shares.instantaneous.memory_mb), (slots(9), 4096));
    assert_eq!(host.scheduler.schedule(host.now).len(), 4);
}

#[test]
fn room_that_comes_free_in_pieces_is_kept_until_it_adds_up() {
    let mut host = Host::new(config(), &[slots(4), slots(4)]);
    let hog = host.job("hog", slots(1), 100);
    host.run(1);
    let late = host.job("late", slots(3), 1);
    host.run(200);
    assert_eq!((host.tasks([hog, late]), host.killed), ([5, 1], 3));
}

#[test]
fn room_below_a_maximum_is_kept_too() {
    let config = config().queue("capped", FairQueue::new().max(slots(8)));
    let mut host = Host::new(config, &[slots(10).with("gpu", 4), slots(10)]);
    let other = host.job("other", slots(1).with("gpu", 1), 4);
    host.run(1);
    let sibling = host.job("capped", slots(1), 100);
    host.run(1);
    let late = host.job("capped", slots(1).with("gpu", 1), 1);
    host.run(200);
    assert_eq!((host.tasks([other, sibling, late]), host.killed), ([3, 7, 1], 2));
}

#[test]
fn room_that_is_free_is_used_before_any_victim() {
    let eager = FairQueue::new().fair_share_timeout(secs(0));
    let mut host = Host::new(config().queue("late", eager), &[slots(18), slots(2)]);
    let hog = host.job("hog", slots(1), 18);
    host.run(1);
    let late = host.job("late", slots(1), 2);
    host.run(60);
    assert_eq!((host.tasks([hog, late]), host.warned), ([18, 2], 0));
}

#[test]
fn room_that_was_got_meanwhile_spares_as_many_victims() {
    let mut host = Host::new(config(), &[slots(4), slots(4)]);
    let hog = host.job("hog", slots(1), 100);
    host.run(1);
    let late = host.job("late", slots(1), 100);
    host.run(10);
    for _ in 0..3 {
        host.end(host.running.iter().find(|task| (task.job, task.worker) == (hog, 1)).unwrap().id);
    }
    host.run(100);
    assert_eq!((host.tasks([hog, late]), host.warned, host.killed), ([4, 4], 4, 1));
}

#[test]
fn leaves_that_both_lack_their_minimums_leave_each_other_alone() {
    let needy = FairQueue::new().min(slots(6)).min_share_timeout(secs(1));
    let mut host = Host::new(config().queue("a", needy.clone()).queue("b", needy), &[slots(10)]);
    let [a, _, b, _] = [("a", 100), ("a", 0), ("b", 100), ("b", 0)].map(|(queue, n)| host.job(queue, slots(1), n));
    host.run(200);
    assert_eq!((host.tasks([a, b]), host.warned), ([5, 5], 0));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::with_cases(40) })]

    #[test]
    fn preemption_comes_to_rest(
        tree in vec(terms(), 7),
        jobs in vec((0..LEAVES.len(), [1..4_i64, 0..4, 0..2], 0..20_u32, 0..3_u64), 1..9),
    ) {
        let workers = [slots(4), slots(8).with("gpu", 4), slots(6).with("gpu", 1)];
        let mut host = Host::new(declare(config(), &tree), &workers);
        for (leaf, [memory, cores, gpus], count, pause) in jobs {
            host.job(LEAVES[leaf], Resource::new(1024 * memory, cores).with("gpu", gpus), count);
            host.run(pause);
        }
        host.run(200);
        let settled = (host.warned, host.killed);
        host.run(100);
        prop_assert_eq!((host.warned, host.killed), settled);
        prop_assert!(host.killed <= 18, "{} were killed", host.killed);
    }
}
