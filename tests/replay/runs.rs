//! What a replay measures, and how it ends.

use std::{fs, sync::mpsc, time::Duration};

use worsted::am::{ApplicationMaster, Context, Ended};
use worsted::apps::jobs::{Host, Job, JobKind, Task};
use worsted::formats::trace::{Trace, numbered_nodes};
use worsted::formats::{SchedulerKind, Site};
use worsted::host::{EventKind, Fault};
use worsted::records::{AllocationState, Container, FinalStatus, Launch, Resource, Transition, millis, minutes, secs};
use worsted::replay::{Cause, Comparison, JobReport, Outcome, Replay, Report, Trend};
use worsted::rm::RmConfig;
use worsted::scheduler::capacity::{CapacityPreemption, CapacityQueue, Ceiling};
use worsted::scheduler::{Capacity, CapacityConfig, Locality, NodeKey, Policy, ReservationRules, Transaction};

use crate::support::{SCHEDULERS, replay};

fn job(name: &str, tasks: u32, seconds: u64) -> Job {
    Job::new(name, [Task::new(secs(seconds)).count(tasks)])
}

fn main_cause(job: &JobReport) -> Cause {
    job.waits.ranked()[0].0
}

fn under(config: CapacityConfig, replay: Replay) -> Report {
    replay.policy(move || Capacity::new(config.clone()).unwrap()).run().unwrap()
}

/// One node with room for four containers, under FIFO. Its heartbeats come `p` ms after each second, and at once when a
/// container ends. An ApplicationMaster (AM) ticks on each second, and acts on a reply one tick after it comes.
///
/// | ms | |
/// |---|---|
/// | 0 | `a` is submitted; its AM is granted at `p` |
/// | 1000 | It asks for four maps; three are granted at 1000 + `p`, fetched at 2000 and started at 3000 |
/// | 5000 | `b` is submitted, and finds no room |
/// | 13500 | The three end. The last map of `a` and the AM of `b` are granted; heartbeats now come on the half second |
/// | 14000 | `b` asks for its map, which is granted at 14500, and runs from 16000 to 19250. `b` ends at 21000 |
/// | 15000 | The last map of `a` starts, and runs until 25500. `a` ends at 27000 |
#[test]
fn a_trace_worked_out_on_paper_gives_exactly_the_waits_and_use() {
    for seed in 1..=3 {
        let jobs = [
            Job::new("a", [Task::new(millis(10_500)).count(4)]).queue("x"),
            Job::new("b", [Task::new(millis(3250))]).queue("y").start(secs(5)),
        ];
        let report = replay(jobs, 1, 4).equal_queues(SchedulerKind::Fifo).seed(seed).run().unwrap();
        let ([a, b], summary) = (report.jobs(), report.summary()) else { panic!() };
        let p = a.start_wait().as_millis() as u64;
        assert!((1..1000).contains(&p));

        let waits =
            |job: &JobReport| [job.waits.of(Cause::Heartbeats), job.waits.of(Cause::ClusterFull), job.waits.total()];
        assert_eq!(waits(a), [p, 12_500, p + 12_500].map(millis));
        assert_eq!(waits(b), [500, 8500, 9000].map(millis));
        assert_eq!([a.ended, b.start_wait(), b.ended], [27_000, 8500, 21_000].map(millis));
        let held = [(27_000 - p) + 3 * (12_500 - p) + 12_000, 7500 + 4750];
        assert_eq!([a, b].map(|job| job.tally.vcore_seconds), held.map(|held| held as f64 / 1000.0));
        assert_eq!([a, b].map(|job| job.tally.memory_mb_seconds), held.map(|held| (held * 1024) as f64 / 1000.0));

        let wait = summary.all.wait;
        assert_eq!([wait.median_ms, wait.p95_ms, wait.worst_ms], [9000, p + 12_500, p + 12_500]);
        assert_eq!((summary.all.tally.containers, summary.all.peak_memory_mb, summary.end_ms), (7, Some(4096), 27_000));
        let queues =
            summary.queues.iter().map(|queue| (queue.name.as_str(), queue.wait.worst_ms, queue.peak_memory_mb));
        assert_eq!(Vec::from_iter(queues), [("x", p + 12_500, Some(4096)), ("y", 9000, Some(2048))]);
    }
}

/// Case 3.
#[test]
fn every_kind_of_job_runs_under_every_scheduler_and_leaves_nothing_allocated() {
    for scheduler in SCHEDULERS {
        let tasks =
            [Task::new(secs(4)).count(3).near(Host::new("rack0", "node0")), Task::new(secs(2)).reduce().delay(secs(9))];
        let kinds = [JobKind::MapReduce, JobKind::Dag, JobKind::Stream];
        let jobs = kinds.map(|kind| {
            Job::new(kind.name(), tasks.clone()).queue(format!("root.odd {}.x", kind.name())).kind(kind).end(secs(30))
        });
        let (sender, moves) = mpsc::channel();
        let replay = replay(jobs, 4, 8).equal_queues(scheduler).cluster(|cluster| {
            cluster.watch(move |event| {
                if let EventKind::Moved(Transition::Allocation(_, step)) = event.kind {
                    sender.send(step.to).unwrap();
                }
            })
        });
        let report = replay.run().unwrap();
        assert_eq!(report.summary().all.jobs.succeeded, 3, "{report}");
        assert_eq!((report.jobs()[0].queue.as_str(), report.jobs()[2].ended), ("odd mapreduce.x", secs(30)));

        let moves = Vec::from_iter(moves.try_iter());
        let count = |states: &[AllocationState]| moves.iter().filter(|state| states.contains(state)).count() as u64;
        let ends = [AllocationState::Completed, AllocationState::Released, AllocationState::Killed];
        assert_eq!([count(&[AllocationState::Allocated]), count(&ends)], [report.summary().all.tally.containers; 2]);
    }
}

#[test]
fn waiting_is_put_down_to_the_limit_that_causes_it() {
    let half = |name| CapacityQueue::percent(name, 50.0).user_limit_factor(f32::INFINITY).master_share(1.0);
    let cases = [
        (half("default").ceiling(Ceiling::Percent(50.0)), 40, Cause::QueueMaximum),
        (half("default").user_limit_factor(1.0), 40, Cause::UserLimit),
        (half("default").master_share(0.01), 1, Cause::MasterLimit),
        (half("default").max_running(1), 1, Cause::RunningLimit),
        (half("default"), 40, Cause::ClusterFull),
    ];
    for (queue, tasks, cause) in cases {
        let jobs = [job("first", tasks, 60), job("second", 1, 5).start(secs(30))];
        let report = under(CapacityConfig::new([queue, half("other")]), replay(jobs, 4, 8));
        assert_eq!(main_cause(&report.jobs()[1]), cause, "{report}");
        assert_eq!(report.summary().queues[0].guaranteed_mb, Some(16 * 1024));
    }
    let lonely = replay([job("wide", 60, 100)], 2, 100).run().unwrap();
    assert_eq!(main_cause(&lonely.jobs()[0]), Cause::Heartbeats);
}

#[test]
fn locality_is_counted_for_tasks_that_name_a_host() {
    let near = |rack, host| Job::new(host, [Task::new(secs(1)).near(Host::new(rack, host))]);
    let jobs = [near("rack0", "node0"), near("rack0", "gone"), near("far", "away"), job("anywhere", 2, 1)];
    let report = replay(jobs, 1, 16).equal_queues(SchedulerKind::Fifo).run().unwrap();
    let tallies = report.jobs().iter().map(|job| [job.tally.on_host, job.tally.on_rack, job.tally.off_rack]);
    assert_eq!(Vec::from_iter(tallies), [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]);
}

#[test]
fn preemption_shows_who_gains_and_who_loses() {
    let run = |preempts: bool| {
        let half = |name| CapacityQueue::percent(name, 50.0).user_limit_factor(f32::INFINITY).master_share(0.5);
        let config = CapacityConfig::new([half("batch"), half("urgent")]);
        let jobs = [job("hog", 31, 300).queue("batch"), job("query", 8, 60).queue("urgent").start(secs(60))];
        under(if preempts { config.preemption(CapacityPreemption::default()) } else { config }, replay(jobs, 4, 8))
    };
    let comparison = Comparison::new(run(false), run(true));
    let trends = comparison.queues().iter().map(|shift| (shift.name.as_str(), shift.trend));
    assert_eq!(Vec::from_iter(trends), [("urgent", Trend::Gains), ("batch", Trend::Loses)]);
    let [before, after] = comparison.reports().each_ref().map(|report| report.jobs()[0].tally);
    assert!(
        before.preempted == 0 && after.preempted >= 5 && after.preempted_mb_seconds > 5.0 * 1024.0 * 50.0,
        "{after:?}"
    );
    assert_eq!(Comparison::new(run(false), run(false)).all().trend, Trend::Same);
}

#[test]
fn a_deadline_reserves_room_in_a_full_queue() {
    let run = |deadline: Option<Duration>| {
        let plan = CapacityQueue::percent("plan", 100.0).master_share(0.5).reservable(ReservationRules::default());
        let mut urgent = job("urgent", 8, 60).queue("plan").start(secs(60));
        urgent.deadline = deadline;
        let replay = replay([job("hog", 31, 600).queue("plan"), urgent], 4, 8);
        under(
            CapacityConfig::new([plan]).preemption(CapacityPreemption::default()),
            replay.rm_config(RmConfig::default().reservations(true)),
        )
    };
    let [without, with, hopeless] = [None, Some(minutes(5)), Some(secs(61))].map(run);
    let preempted = |report: &Report| report.jobs()[0].tally.preempted;
    assert!(preempted(&with) > 0 && preempted(&without) == 0 && preempted(&hopeless) == 0);
    assert!(with.jobs()[1].waits.total() < without.jobs()[1].waits.total());
    assert!(with.summary().warnings.is_empty());
    assert!(hopeless.summary().warnings[0].contains("urgent"));
}

#[test]
fn a_cap_on_grants_sets_the_pace() {
    let report = replay([job("wide", 100, 1)], 20, 8).grants_per_second(2.0).run().unwrap();
    let job = &report.jobs()[0];
    assert!((secs(48)..secs(52)).contains(&job.waits.total()), "{job:?}");
    assert_eq!(main_cause(job), Cause::GrantCap);
}

fn reason(job: &JobReport) -> String {
    format!("{}: {}", job.outcome.name(), job.outcome.reason().unwrap_or_default())
}

#[test]
fn a_job_that_can_never_run_ends_with_the_reason() {
    let sized = |name, memory| Job::new(name, [Task::new(secs(1)).size(Resource::new(memory, 1))]);
    let later = job("fine", 1, 1).start(minutes(1));
    let report = replay([sized("over", 9000), sized("tight", 4096), later], 1, 4)
        .equal_queues(SchedulerKind::Fifo)
        .run()
        .unwrap();
    let [over, tight, fine] = report.jobs() else { panic!() };
    assert!(reason(over).starts_with("failed: ") && reason(over).contains("maximum allocation"), "{}", reason(over));
    assert!(reason(tight).starts_with("stuck: it needs a container of memory-mb=4096"), "{}", reason(tight));
    assert_eq!((report.summary().all.jobs.stuck, &fine.outcome), (1, &Outcome::Succeeded));

    let report = replay([job("a", 1, 1), job("b", 1, 1)], 1, 2).equal_queues(SchedulerKind::Fifo).run().unwrap();
    assert!(report.jobs().iter().all(|job| reason(job).contains("ApplicationMasters have the room")), "{report}");
}

#[test]
fn a_long_wait_behind_a_long_task_is_not_being_stuck() {
    let report = replay([job("slow", 2, 3 * 3600)], 1, 2).equal_queues(SchedulerKind::Fifo).run().unwrap();
    assert_eq!(report.jobs()[0].outcome, Outcome::Succeeded);
}

/// Case 5.
#[test]
fn a_job_for_an_unknown_queue_is_rejected_and_the_rest_run() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fair-scheduler.xml");
    fs::write(&path, "<allocations><queue name='known'/></allocations>").unwrap();
    let both = || replay([job("lost", 1, 1).queue("unknown"), job("fine", 1, 1).queue("known")], 2, 8);
    let fair = || both().site(Site::read(&path, []).unwrap());
    let capacity = under(CapacityConfig::new([CapacityQueue::percent("known", 100.0)]), both());
    for report in [capacity, fair().declared_queues_only().run().unwrap()] {
        assert!(matches!(&report.jobs()[0].outcome, Outcome::Rejected(why) if why.contains("unknown")), "{report}");
        assert_eq!(report.jobs()[1].outcome, Outcome::Succeeded);
    }
    assert_eq!(fair().run().unwrap().summary().all.jobs.succeeded, 2);
}

#[test]
fn rules_and_lists_that_need_groups_do_not_spoil_a_replay() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fair-scheduler.xml");
    let root =
        "<queue name='root'><aclSubmitApps> staff</aclSubmitApps><aclAdministerApps> staff</aclAdministerApps></queue>";
    fs::write(
        &path,
        format!("<allocations>{root}<queuePlacementPolicy><rule name='user'/></queuePlacementPolicy></allocations>"),
    )
    .unwrap();
    let ruled = || {
        let mut site = Site::read(&path, []).unwrap();
        site.rm = site.rm.checks_access(true);
        replay([job("job", 1, 1).queue("etl").user("ann")], 2, 8).site(site)
    };
    for (replay, queue, warnings) in [(ruled(), "ann", 2), (ruled().without_placement_rules(), "etl", 1)] {
        let report = replay.run().unwrap();
        assert_eq!((&report.jobs()[0].outcome, report.jobs()[0].queue.as_str()), (&Outcome::Succeeded, queue));
        assert_eq!(report.summary().warnings.len(), warnings, "{:?}", report.summary().warnings);
    }
}

#[test]
fn a_trace_may_count_its_times_from_1970() {
    assert!(replay([job("never", 1, 1).start(Duration::MAX)], 1, 8).run().is_err());
    for scheduler in SCHEDULERS {
        let report =
            replay([job("job", 1, 1).start(secs(1_700_000_000))], 50, 8).equal_queues(scheduler).run().unwrap();
        assert!(report.jobs()[0].run_time() < secs(10) && report.summary().all.jobs.succeeded == 1);
    }
}

#[test]
fn a_labelled_job_runs_only_on_its_nodes() {
    let mut trace = Trace::new(vec![job("gpu", 6, 20)], numbered_nodes(4, 1, &Resource::new(4096, 4)));
    (trace.jobs[0].label, trace.nodes[1].labels) = (Some("gpu".into()), vec![("gpu".into(), true)]);
    let peak = |scheduler| {
        let summary = Replay::new(trace.clone()).equal_queues(scheduler).run().unwrap().summary().clone();
        (summary.all.jobs.succeeded, summary.all.peak_memory_mb, summary.warnings.len())
    };
    assert_eq!([SchedulerKind::Capacity, SchedulerKind::Fair].map(peak), [(1, Some(4096), 0), (1, Some(7168), 1)]);
}

/// Case 8.
#[test]
fn losing_the_masters_node_fails_the_job_unless_it_may_try_again() {
    let run = |attempts| {
        let jobs = [Job::new("job", [Task::new(secs(1)).count(2), Task::new(secs(60)).reduce()])];
        replay(jobs, 1, 8).attempts(attempts).fault(secs(30), Fault::RestartNode("node0".into())).run().unwrap()
    };
    let lost = replay([job("job", 3, 60)], 1, 8).fault(secs(30), Fault::CrashNode("node0".into())).run().unwrap();
    assert!(matches!(lost.jobs()[0].outcome, Outcome::Failed(_)), "{lost}");
    assert!(matches!(run(1).jobs()[0].outcome, Outcome::Failed(_)), "{}", run(1));
    let again = &run(2).jobs()[0].clone();
    assert_eq!((&again.outcome, again.tally.containers), (&Outcome::Succeeded, 6), "the maps are not run again");
}

#[test]
fn jobs_outlast_a_restart_of_the_resource_manager() {
    let report = replay([job("job", 12, 20)], 1, 8).fault(secs(15), Fault::RestartRm).run().unwrap();
    assert_eq!((&report.jobs()[0].outcome, report.jobs()[0].tally.containers), (&Outcome::Succeeded, 13));
}

/// Runs its job's tasks one after another.
struct Serial(Vec<Duration>);

impl ApplicationMaster for Serial {
    type Task = Duration;
    type Message = ();
    type Notice = ();

    fn on_start(&mut self, cx: &mut Context<Self>) {
        match self.0.pop() {
            Some(length) => drop(cx.request(length, Resource::new(1024, 1))),
            None => cx.finish(FinalStatus::Succeeded, ""),
        }
    }

    fn on_granted(&mut self, cx: &mut Context<Self>, length: Duration, container: &Container) {
        cx.start(container.id, Launch::command(format!("sleep {}", length.as_secs())));
    }

    fn on_ended(&mut self, cx: &mut Context<Self>, _: Duration, _: Ended) {
        self.on_start(cx);
    }
}

/// Serves the newest application first.
struct Newest;

impl Policy for Newest {
    fn offer(&mut self, _: NodeKey, txn: &mut Transaction<'_>) {
        let asking =
            txn.books().applications().filter_map(|(key, app)| Some((app.id(), key, app.demand().key_after(None)?)));
        if let Some((_, app, ask)) = asking.max() {
            let _ = txn.allocate(app, ask, Locality::Any);
        }
    }
}

#[test]
fn a_replay_takes_a_master_and_a_policy_of_ones_own() {
    let serial = Job::new("serial", [Task::new(secs(10)), Task::new(secs(20))]).kind("serial".into());
    let jobs = [serial.clone(), job("newer", 1, 1), serial.kind("unheard of".into())];
    let master = |job: &Job| Serial(job.tasks.iter().map(|task| task.duration).collect());
    let report = replay(jobs, 1, 8).policy(|| Newest).master("serial", master).run().unwrap();
    let [serial, newer, unknown] = report.jobs() else { panic!() };
    assert!(serial.outcome == Outcome::Succeeded && serial.run_time() > secs(30) && serial.tally.containers == 3);
    assert!(newer.started < serial.started);
    assert_eq!(reason(unknown), "rejected: there is no ApplicationMaster of the type unheard of");
}

/// Two nodes hold seven tasks beside the AM. Twelve take two waves if they are guaranteed, and wait in the nodes'
/// queues if they are not.
#[test]
fn opportunistic_tasks_take_no_room_unless_the_settings_have_them_off() {
    for scheduler in SCHEDULERS {
        let jobs = || [Job::new("a", [Task::new(secs(100)).count(12).opportunistic(), Task::new(secs(1)).reduce()])];
        let spare = replay(jobs(), 2, 4).equal_queues(scheduler).run().unwrap();
        let off = replay(jobs(), 2, 4).equal_queues(scheduler).rm_config(Default::default()).run().unwrap();
        for (report, is_off) in [(&spare, false), (&off, true)] {
            let [job] = report.jobs() else { panic!() };
            assert_eq!(job.outcome, Outcome::Succeeded);
            assert!(job.tally.containers >= 14 && job.ended > secs(200), "{job:?}");
            let tasks_took = job.tally.memory_mb_seconds / 1024.0 - job.ended.as_secs_f64();
            assert_eq!(tasks_took > 1200.0, is_off, "{scheduler:?}: {tasks_took}");
            assert_eq!(
                report.summary().warnings.iter().any(|it| it.contains("opportunistic tasks are guaranteed")),
                is_off
            );
        }
    }
}

#[test]
fn an_opportunistic_task_that_no_node_ever_has_room_for_is_given_up_on() {
    let jobs = [Job::new("a", [Task::new(secs(1)).size(Resource::new(2048, 1)).count(9).opportunistic()])];
    let report = replay(jobs, 1, 2).run().unwrap();
    assert!(matches!(report.jobs()[0].outcome, Outcome::Stuck(_)));
}
