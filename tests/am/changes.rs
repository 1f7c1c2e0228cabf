//! Updating, signalling and re-initialising containers through the client.

use std::cell::Cell;

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use worsted::{
    am::{Ask, ChangeFailure, Context, Harness, HarnessError, Why},
    host::{App, Fault, Peers},
    protocol::{ContainerError, Reinitialization},
    records::{
        ExecutionType, ExitStatus, Launch, Resource, SignalCommand, Submission, Update, UpdateError, UpdateKind,
        millis, minutes, secs,
    },
    rm::RmConfig,
    scheduler::Capacity,
    sim::Cluster,
};

use crate::probe::*;

const TWO_GB: Resource = Resource::new(2048, 1);

fn update(task: u32, update: Update, is_taken: bool) -> Action {
    action(move |_, cx| assert_eq!(cx.update(&task, update), is_taken))
}

fn note(probe: &mut Probe, _: &mut Context<Probe>, outcome: Result<(), ChangeFailure>) {
    probe.seen.push(Seen::Changed(outcome));
}

fn reinitialize(how: Reinitialization) -> Action {
    action(|_, cx| assert!(cx.reinitialize(&0, how, note)))
}

/// Two nodes of 4 GB, with queues.
fn cluster(probe: fn() -> Probe) -> (Cluster, App<Probe>) {
    let config = RmConfig::default().opportunistic(true).container_expiry(minutes(2)).node_expiry(secs(20));
    let builder = Cluster::builder().nodes(2, Resource::new(4096, 4)).policy(Capacity::default).rm_config(config);
    let mut cluster = builder.nm_config(|node| node.queue_length(4)).build().unwrap();
    let app = cluster.submit(Submission::new("probe").unmanaged(), move |_| probe()).unwrap();
    cluster.run_for(secs(5)).unwrap();
    (cluster, app)
}

/// What the ApplicationMaster sees in the five seconds after `action`.
fn outcome(cluster: &mut Cluster, app: App<Probe>, action: Action) -> Vec<Seen> {
    let known = cluster.master(app).unwrap().seen.len();
    cluster.send(app, action);
    cluster.run_for(secs(5)).unwrap();
    cluster.master(app).unwrap().seen[known..].to_vec()
}

#[test]
fn one_update_is_open_at_a_time_but_a_shrink_replaces_a_growth() {
    let mut harness = Harness::new(Probe::wanting(1));
    harness.send(update(0, Update::Demote, false));
    harness.grant(&0, "n1").unwrap();
    assert_eq!(harness.grant_update(&0), Err(HarnessError::NoUpdate));
    harness.send(update(0, Update::Grow(GB), false));
    harness.send(update(0, Update::Promote, false));
    harness.send(update(0, Update::Grow(TWO_GB), true));
    harness.send(update(0, Update::Grow(TWO_GB), false));
    harness.send(update(0, Update::Shrink(GB), true));
    assert_eq!(harness.update(&0), Some(&Update::Shrink(GB)));
    harness.refuse_update(&0, UpdateError::Outstanding).unwrap();
    harness.send(update(0, Update::Grow(TWO_GB), true));
    harness.grant_update(&0).unwrap();
    let refused = Seen::Updated(0, UpdateKind::Shrink, Err(ChangeFailure::Refused(UpdateError::Outstanding)));
    assert!(harness.master().seen.ends_with(&[refused, Seen::Updated(0, UpdateKind::Grow, Ok(1))]));
    assert_eq!(harness.container(&0).unwrap().resource, TWO_GB);
}

#[test]
fn the_harness_lists_signals_and_reinitialisations() {
    let mut harness = Harness::new(Probe::wanting(2));
    let id = harness.grant(&0, "n1").unwrap();
    harness.send(action(|_, cx| assert!(cx.signal(&0, SignalCommand::ThreadDump, note))));
    harness.send(action(|_, cx| assert!(!cx.signal(&1, SignalCommand::ThreadDump, note))));
    harness.send(reinitialize(Reinitialization::Restart));
    assert_eq!(harness.signals(), [(id, SignalCommand::ThreadDump)]);
    assert_eq!(harness.reinitializations(), [(id, Reinitialization::Restart)]);
}

#[test]
fn a_growth_reaches_the_node_and_so_is_not_undone() {
    let (mut cluster, app) = cluster(|| Probe::wanting(1));
    assert_eq!(
        outcome(&mut cluster, app, update(0, Update::Grow(TWO_GB), true)),
        [Seen::Updated(0, UpdateKind::Grow, Ok(1))]
    );
    cluster.run_for(minutes(5)).unwrap();
    assert_eq!(cluster.report(app).unwrap().used, TWO_GB);
    cluster.verdict().assert_clean();
}

#[test]
fn a_container_that_grows_before_its_start_is_started_at_its_new_size() {
    let (mut cluster, app) = cluster(|| Probe { holds: true, ..Probe::wanting(1) });
    assert_eq!(
        outcome(&mut cluster, app, update(0, Update::Grow(TWO_GB), true)),
        [Seen::Updated(0, UpdateKind::Grow, Ok(1))]
    );
    let start = action(|_, cx| assert!(cx.start(cx.container(&0).unwrap().id, Launch::command("work"))));
    assert_eq!(outcome(&mut cluster, app, start), [Seen::Started(0)]);
    cluster.restart_rm().unwrap();
    cluster.run_for(minutes(1)).unwrap();
    assert_eq!(cluster.report(app).unwrap().used, TWO_GB, "this is the node's word");
    cluster.verdict().assert_clean();
}

#[test]
fn guaranteed_work_evicts_opportunistic_containers_but_not_a_promoted_one() {
    let (mut cluster, app) = cluster(Probe::default);
    outcome(&mut cluster, app, request(0..3, Ask::new(GB).opportunistic()));
    assert_eq!((cluster.report(app).unwrap().used, cluster.processes().len()), (Resource::ZERO, 3));
    assert_eq!(
        outcome(&mut cluster, app, update(1, Update::Promote, true)),
        [Seen::Updated(1, UpdateKind::Promote, Ok(1))]
    );
    let seen = outcome(&mut cluster, app, request(3..10, GB));
    assert!([0, 2].iter().all(|task| seen.contains(&Seen::Ended(*task, Why::Preempted))), "{seen:?}");
    let probe = cluster.master(app).unwrap();
    assert_eq!((probe.ends.len(), probe.failures(), cluster.processes().len()), (2, 0, 8));
    cluster.verdict().assert_clean();
}

#[test]
fn a_signal_ends_a_process_and_is_not_repeated_to_a_silent_node() {
    let (mut cluster, app) = cluster(|| Probe::wanting(2));
    let signal = |task| action(move |_, cx| assert!(cx.signal(&task, SignalCommand::GracefulShutdown, note)));
    assert_eq!(outcome(&mut cluster, app, signal(0)), [Seen::Changed(Ok(())), Seen::Ended(0, Why::Exited)]);
    assert_eq!(cluster.master(app).unwrap().ends[0].status, Some(ExitStatus(143)));

    ["n1", "n2"].into_iter().for_each(|host| cluster.cut(host, Peers::Masters).unwrap());
    cluster.send(app, signal(1));
    cluster.run_for(secs(15)).unwrap();
    cluster.heal_all().unwrap();
    cluster.run_for(minutes(1)).unwrap();
    assert_eq!(cluster.master(app).unwrap().seen.last(), Some(&Seen::Changed(Err(ChangeFailure::NoAnswer))));
    assert_eq!(cluster.processes().len(), 1);
}

#[test]
fn an_upgrade_that_fails_is_rolled_back_and_a_replacement_is_not() {
    let (mut cluster, app) = cluster(|| Probe::wanting(1));
    let broken = || Box::new(Launch::command("exit 3"));
    assert_eq!(outcome(&mut cluster, app, reinitialize(Reinitialization::Upgrade(broken()))), [Seen::Changed(Ok(()))]);
    let too_late = Seen::Changed(Err(ChangeFailure::Node(ContainerError::NothingUncommitted)));
    assert_eq!(outcome(&mut cluster, app, reinitialize(Reinitialization::Commit)), [too_late]);
    let seen = outcome(&mut cluster, app, reinitialize(Reinitialization::Replace(broken())));
    assert_eq!(seen, [Seen::Changed(Ok(())), Seen::Ended(0, Why::Exited)]);
}

#[derive(Clone, Debug)]
enum Step {
    Wait(u64),
    Request(u32, bool),
    Cancel(u32),
    Update(u32, Update),
    Inject(Fault),
}

fn step() -> impl Strategy<Value = Step> {
    let (task, size) = (0..4u32, (1..4i64).prop_map(|count| Resource::new(count * 1024, 1)));
    let update = prop_oneof![
        size.clone().prop_map(Update::Grow),
        size.prop_map(Update::Shrink),
        Just(Update::Promote),
        Just(Update::Demote)
    ];
    let faults = vec![Fault::RestartRm, Fault::RestartNode("n1".into()), Fault::CrashNode("n2".into()), Fault::HealAll];
    prop_oneof![
        8 => (0..3000u64).prop_map(Step::Wait),
        1 => (0..40_000u64).prop_map(Step::Wait),
        4 => (task.clone(), any::<bool>()).prop_map(|(task, is_spare)| Step::Request(task, is_spare)),
        1 => task.clone().prop_map(Step::Cancel),
        12 => (task, update).prop_map(|(task, update)| Step::Update(task, update)),
        2 => prop::sample::select(faults).prop_map(Step::Inject),
    ]
}

#[test]
fn the_books_balance_through_any_mix_of_updates_and_faults() {
    let made = Cell::new([0; 4]);
    let config = Config { cases: 60, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(step(), 20..70), |steps| {
        let (mut cluster, app) = cluster(|| Probe::wanting(2));
        for step in steps {
            match step {
                Step::Wait(length) => cluster.run_for(millis(length)).unwrap(),
                Step::Request(task, is_spare) => {
                    let ask = if is_spare { Ask::new(GB).opportunistic() } else { Ask::new(TWO_GB) };
                    cluster.send(app, action(move |_, cx| _ = cx.request(task, ask)));
                }
                Step::Cancel(task) => _ = cluster.send(app, action(move |_, cx| _ = cx.cancel(&task))),
                Step::Update(task, update) => _ = cluster.send(app, action(move |_, cx| _ = cx.update(&task, update))),
                Step::Inject(fault) => drop(cluster.inject(fault)),
            }
            cluster.audit().unwrap();
        }
        cluster.run_for(minutes(4)).unwrap();

        // The ApplicationMaster and the ResourceManager agree on what it has.
        cluster.send(
            app,
            action(|_, cx| {
                let containers = cx.tasks().filter_map(|(task, _)| cx.container(task));
                let guaranteed = containers.filter(|container| container.execution_type == ExecutionType::Guaranteed);
                cx.notify(guaranteed.map(|container| container.resource.memory_mb as u32).sum());
            }),
        );
        cluster.run_for(secs(1)).unwrap();
        assert_eq!(cluster.notices(app), [cluster.report(app).unwrap().used.memory_mb as u32]);
        for seen in &cluster.master(app).unwrap().seen {
            if let Seen::Updated(_, kind, Ok(_)) = seen {
                made.set(std::array::from_fn(|index| made.get()[index] + u32::from(index == *kind as usize)));
            }
        }
        cluster.verdict().assert_clean();

        cluster.kill(app).unwrap();
        cluster.run_for(secs(10)).unwrap();
        let usage = cluster.rm().unwrap().books().usage().clone();
        assert_eq!((usage.used.memory(), usage.opportunistic.memory(), usage.pending.memory()), (0, 0, 0));
        assert_eq!(cluster.processes().len(), 0);
        Ok(())
    });
    outcome.unwrap();
    assert!(made.get().iter().all(|count| *count >= 10), "too few of some kind were made: {made:?}");
}
