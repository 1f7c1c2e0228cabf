//! Taking room back.

use proptest::{prelude::*, test_runner::RngSeed};
use worsted::{
    records::secs,
    scheduler::{capacity::*, *},
};

use crate::rig::{Rig, ask, halves};

/// A cluster of 32 GiB that `a` has filled, and in which `b` then asks for 2.
fn contested(queues: [QueueConfig; 2]) -> (Rig, AppKey) {
    let rules = Preemption::default().pace(1.0);
    let mut rig = Rig::new(CapacityConfig::new(queues).preemption(rules), 4);
    rig.submit("alice", "a", &[ask(1, 100)]);
    rig.round();
    let app = rig.submit("bob", "b", &[ask(1, 2)]);
    (rig, app)
}

#[test]
fn victims_are_warned_once_and_end_after_the_wait() {
    let (mut rig, app) = contested(halves());
    let warned = rig.wait(secs(3));
    assert!(
        matches!(warned[..], [Decision::Warned(a), Decision::Warned(b)] if (a.sequence(), b.sequence()) == (32, 31))
    );
    assert!((0..4).all(|_| rig.wait(secs(3)).is_empty()));
    assert!(matches!(rig.wait(secs(3))[..], [Decision::Preempted(_), Decision::Preempted(_)]));
    rig.round();
    assert_eq!(rig.gibibytes(app), 2);
}

#[test]
fn a_warning_has_no_effect_once_the_need_has_gone() {
    let (mut rig, app) = contested(halves());
    assert_eq!(rig.wait(secs(3)).len(), 2);
    rig.scheduler.remove_application(app);
    assert!((0..20).all(|_| rig.wait(secs(3)).is_empty()));
}

#[test]
fn a_protected_queue_keeps_its_excess() {
    let [a, b] = halves();
    let (mut rig, _) = contested([a.preemptable(false), b]);
    assert!((0..20).all(|_| rig.wait(secs(3)).is_empty()));
}

#[test]
fn the_timer_stops_when_there_are_no_applications() {
    let mut rig = Rig::new(CapacityConfig::default().preemption(Preemption::default()), 1);
    assert_eq!(rig.scheduler.policy().poll_timeout(), None);
    let app = rig.submit("alice", "default", &[]);
    rig.scheduler.remove_application(app);
    rig.wait(secs(3));
    assert_eq!(rig.scheduler.policy().poll_timeout(), None);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Queues arrive one by one, in one level or two, and each takes all that it can and asks again for what it loses.
    ///
    /// Hadoop's rule can take a container and grant it straight back for ever, which the recorded case
    /// `capacity-preemption-for-rounding-never-ends` pins. So only rounds that change who has what count here.
    #[test]
    fn holdings_converge_and_change_no_more_than_helps(
        leaves in prop::collection::vec((1..5_u8, 0..40_u32), 2..6),
        nodes in 2..6_usize,
        is_flat: bool,
        pace in prop::sample::select(vec![0.2, 1.0]),
    ) {
        let leaf = |at: usize| QueueConfig::weight(format!("q{at}"), leaves[at].0.into()).user_limit_factor(f32::INFINITY);
        let group = |side| QueueConfig::weight(format!("g{side}"), 1.0).children((side..leaves.len()).step_by(2).map(leaf));
        let queues = if is_flat { (0..leaves.len()).map(leaf).collect() } else { [0, 1].map(group).to_vec() };
        let config = CapacityConfig::new(queues);
        let summaries = config.queues();
        let guarantee = |at: usize| {
            let queue = summaries.iter().find(|queue| queue.path.ends_with(&format!("q{at}"))).unwrap();
            queue.entitlements[0].fractions.unwrap().0 * nodes as f32 * 8.0
        };
        let dead_zone = 1.01 / (0..leaves.len()).map(guarantee).fold(f32::MAX, f32::min);
        let rules = Preemption::default().pace(pace).wait(secs(3)).dead_zone(dead_zone.into());
        let mut rig = Rig::new(config.preemption(rules), nodes);
        let mut apps = Vec::new();
        for (at, (_, count)) in leaves.iter().enumerate() {
            apps.push(rig.submit("alice", &format!("q{at}"), &[ask(1, *count)]));
            rig.round();
        }
        let before: Vec<_> = apps.iter().map(|app| rig.gibibytes(*app)).collect();

        let mut victims = Vec::new();
        for round in 0..150 {
            let holdings = |rig: &Rig| apps.iter().map(|app| rig.gibibytes(*app)).collect::<Vec<_>>();
            let (held, mut taken) = (holdings(&rig), Vec::new());
            for decision in rig.wait(secs(3)) {
                if let Decision::Preempted(ended) = decision {
                    taken.push(ended.app);
                    let wanted = leaves[apps.iter().position(|app| *app == ended.app).unwrap()].1;
                    rig.scheduler.ask(ended.app, &[ask(1, wanted - rig.gibibytes(ended.app) as u32)]).unwrap();
                }
            }
            rig.round();
            if holdings(&rig) != held {
                prop_assert!(round < 120, "holdings still change in round {round}");
                victims.extend(taken);
            }
        }
        let used: i64 = apps.iter().map(|app| rig.gibibytes(*app)).sum();
        for (at, app) in apps.iter().enumerate() {
            let (now, lost) = (rig.gibibytes(*app), victims.iter().filter(|victim| *victim == app).count());
            prop_assert!(lost == 0 || now as f32 > guarantee(at) - 1.0, "q{at} was taken a container below its guarantee");
        }
        let gained: i64 = apps.iter().zip(&before).map(|(app, before)| (rig.gibibytes(*app) - before).max(0)).sum();
        // In two levels, a leaf can be given room for its parent's sake that it must then pass on to a sibling.
        let allowed = if is_flat { gained } else { 2 * gained } + apps.len() as i64; // Debts are rounded up.
        prop_assert!(victims.len() as i64 <= allowed, "{} victims for {gained}", victims.len());
        prop_assert!(used >= before.iter().sum::<i64>());
    }
}
