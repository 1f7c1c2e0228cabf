//! The trap suite, on ApplicationMasters with and without bugs.

use worsted::{
    am::{ApplicationMaster, Context, Ended, Why},
    apps::shell::{ShellJob, ShellMaster},
    records::{Container, FinalStatus, Launch, Resource, Submission},
    sim::{Outcome, Report, Suite, Trap},
};

use crate::{
    crew::SLOT,
    faulty::{Bug, Faulty, Order, Sample, Shape, submission},
};

fn suite(bug: Option<Bug>) -> Suite<Sample> {
    let orders =
        [Order::Add(2, Shape::Plain), Order::Cancel(2), Order::Add(1, Shape::Large), Order::Add(1, Shape::Near)];
    let suite = Suite::job(move |_| Faulty::new(bug)).submission(submission());
    orders.into_iter().fold(suite, |suite, order| suite.message(move || order))
}

#[test]
fn a_correct_raw_job_passes_every_trap_that_its_short_tasks_can_reach() {
    let report = suite(None).run();

    let not_passed: Vec<_> = Trap::ALL.iter().filter(|&&trap| *report.outcome(trap) != Outcome::Passed).collect();
    use Trap::*;
    assert_eq!(
        not_passed,
        [&ZombieWorker, &UpdateNotPassedOn, &SchedulingRequestDropped, &MastersCrowdOutWorkers, &FutilePreemption],
        "{report}"
    );
    report.assert_passed();
}

#[test]
fn each_bug_fails_its_own_trap_and_no_other() {
    let reports = Bug::ALL.iter().map(|&bug| (bug, suite(Some(bug)).run()));
    // Never counting down goes with never correcting a total.
    let expected =
        |bug: Bug| [bug.kind()].into_iter().chain((bug == Bug::ServedAskSentAgain).then_some(Trap::TotalCrossesGrants));
    let wrong: Vec<_> = reports.filter(|(bug, report)| !report.failed().into_iter().eq(expected(*bug))).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[path = "../../examples/worker_pool/pool.rs"]
#[allow(dead_code, reason = "the suite does not look inside it")]
mod pool;

#[test]
fn a_service_on_our_client_passes_every_trap_that_applies() {
    let suite = Suite::service(|_| pool::Pool::new(4)).submission(submission());
    let report =
        suite.message(|| pool::Order::Resize(6)).message(|| pool::Order::Resize(2)).message(|| pool::Order::Stop).run();
    let not_passed: Vec<_> =
        Trap::ALL.iter().filter(|&&trap| *report.outcome(trap) != Outcome::Passed).copied().collect();
    use Trap::*;
    assert_eq!(
        not_passed,
        [
            TwoSizesAtOnePriority,
            HostIsOnlyAHint,
            UpdateNotPassedOn,
            SchedulingRequestDropped,
            MastersCrowdOutWorkers,
            GangDeadlock,
            FutilePreemption
        ],
        "{report}"
    );
}

/// A service of three like workers, with a flaw that only a comparison with its undisturbed run can show.
#[derive(Clone, Copy, PartialEq)]
enum Flawed {
    NeverReplaces,
    ReplacesTwice(u32),
    Panics,
    GivesUp,
    RunsNothing,
}

impl ApplicationMaster for Flawed {
    type Task = u32;
    type Message = ();
    type Notice = ();

    fn on_start(&mut self, cx: &mut Context<Self>) {
        (0..3).filter(|_| *self != Self::RunsNothing).for_each(|task| _ = cx.request(task, SLOT));
    }

    fn on_granted(&mut self, cx: &mut Context<Self>, _: u32, container: &Container) {
        cx.start(container.id, Launch::command("./worker"));
    }

    fn on_ended(&mut self, cx: &mut Context<Self>, task: u32, end: Ended) {
        match (self, end.why) {
            (Self::NeverReplaces, _) | (_, Why::Refused(_)) => return,
            (Self::GivesUp, _) => cx.finish(FinalStatus::Failed, "a worker is gone"),
            (Self::Panics, Why::NodeLost) => panic!("nodes are never lost"),
            (Self::ReplacesTwice(next), Why::NodeLost) => _ = cx.request(std::mem::replace(next, *next + 1), SLOT),
            _ => {}
        }
        cx.request(task, SLOT);
    }
}

#[track_caller]
fn first_failure(report: &Report, trap: Trap) -> &str {
    let Outcome::Failed(failure) = report.outcome(trap) else { panic!("{report}") };
    &failure.verdict.findings[0].what
}

#[test]
fn a_service_must_come_back_to_its_size_and_not_panic() {
    let run = |flawed: Flawed| Suite::service(move |_| flawed).run();
    let report = run(Flawed::NeverReplaces);
    assert_eq!(
        first_failure(&report, Trap::PreemptionCountedAsFailure),
        "It has settled with 2 worker(s), and should have 3."
    );
    assert!(matches!(report.outcome(Trap::TotalCrossesGrants), Outcome::NotReached(why) if why.contains("preemption")));
    let report = run(Flawed::ReplacesTwice(3));
    assert!(
        first_failure(&report, Trap::ServedAskSentAgain)
            .starts_with("It has settled with 6 worker(s), and should have 3.")
    );
    assert_eq!(first_failure(&run(Flawed::Panics), Trap::ZombieWorker), "The AM panicked: nodes are never lost");
}

#[test]
fn what_is_allowed_is_left_out() {
    let job = ShellJob::command("sleep 60").containers(4).build().unwrap();
    let suite = Suite::job(move |_| ShellMaster::new(job.clone()));
    assert_eq!(suite.run().failed(), [Trap::PreemptionCountedAsFailure]);
    let report = suite.allow(Trap::PreemptionCountedAsFailure).run();
    assert_eq!(report.outcome(Trap::PreemptionCountedAsFailure), &Outcome::NotReached("it is allowed".into()));
    report.assert_passed();
}

#[test]
fn one_that_cannot_lose_any_worker_is_not_blamed_for_the_traps_that_take_one_away() {
    let suite = Suite::service(|_| Flawed::GivesUp);
    assert_eq!(suite.run().failed(), [Trap::PreemptionCountedAsFailure]);
    suite.allow(Trap::PreemptionCountedAsFailure).run().assert_passed();
}

#[test]
fn a_master_that_cannot_be_tried_does_not_pass() {
    let refused = Submission::new("huge").master(Resource::new(100_000, 1));
    let reports = [
        (Suite::service(|_| Flawed::RunsNothing).run(), "It never ran a worker."),
        (Suite::job(|_| Flawed::Panics).run(), "Say with `processes`"),
        (Suite::service(|_| Flawed::Panics).submission(refused).run(), "the submission was refused"),
        (Suite::service(|_| Flawed::Panics).cluster(|it| it.racks(0)).run(), "the cluster could not be built"),
    ];
    for (report, reason) in reports {
        assert!(report.to_string().replace("\n       ", "").contains(reason), "{report}");
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| report.assert_passed())).is_err());
    }
}
