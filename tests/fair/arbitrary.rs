//! Properties of random trees under random use.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use worsted::scheduler::{Amounts, AppKey, Blocked, FairConfig, NodeKey};

use crate::{
    play::{KINDS, LEAVES, Play, QUEUES, Step, Terms, base, declare, step, terms},
    preemption::preempting,
    rig::{Rig, slots},
};

const USER_LIMIT: usize = 3;

impl Play {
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
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), cases: 100, failure_persistence: None, ..Default::default() })]

    #[test]
    fn nothing_goes_over_its_limit(kind in 0..KINDS, tree in vec(terms(), 7), steps in vec(step(false), 0..150)) {
        let mut play = Play::new(base(kind).user_max_running("bob", USER_LIMIT), &tree);
        for mut step in steps {
            // Hadoop holds the size for any place against a maximum, and then grants that of a host's entry.
            if let Step::Ask { host: Some(_), priority, size, .. } = &mut step {
                (*priority, *size) = (3, [1, 1, 0]);
            }
            play.play(&step);
            play.check_grants(&tree);
            for (path, terms) in QUEUES.iter().zip(&tree) {
                prop_assert!(terms.running.is_none_or(|limit| play.rig.shares(path).running <= limit));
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
    fn explaining_changes_nothing(kind in 0..KINDS, tree in vec(terms(), 7), steps in vec(step(true), 0..150)) {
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
    fn offers_of_idle_nodes_change_nothing(
        kind in 0..KINDS,
        preempts: bool,
        tree in vec(terms(), 7),
        steps in vec(step(true), 0..100),
    ) {
        let config = if preempts { preempting(base(kind)) } else { base(kind) };
        let [mut offered, mut skipped] = [(); 2].map(|()| Play::new(config.clone(), &tree));
        for (index, step) in steps.iter().enumerate() {
            offered.play(step);
            skipped.play(step);
            let scheduler = &mut offered.rig.scheduler;
            let (policy, books) = (scheduler.policy(), scheduler.books());
            let is_idle = |node: &NodeKey| policy.is_idle(books) || policy.is_idle_on(*node, books);
            let idle = Vec::from_iter(offered.rig.nodes.iter().copied().filter(is_idle));
            idle.iter().for_each(|node| scheduler.offer(*node));
            prop_assert_eq!(scheduler.policy().poll_timeout(), skipped.rig.scheduler.policy().poll_timeout());
            if index % 8 == 7 {
                prop_assert_eq!(offered.answers(), skipped.answers());
            }
        }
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
        kind in 1..3_usize,
        tree in vec(terms(), 7),
        jobs in vec((0..LEAVES.len(), 1..20_u32, 0..3_usize), 1..8),
    ) {
        // For a missing minimum, or with no timeout, Hadoop takes more than helps.
        let tree = Vec::from_iter(tree.into_iter().map(|terms| Terms { timeout: None, ..terms }));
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
