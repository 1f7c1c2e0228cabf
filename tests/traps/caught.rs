//! The checker alone names each faulty ApplicationMaster, in the smallest run that shows its bug.

use worsted::{
    host::{Action, App, Fault, Leg, Peers, Topic, Way},
    records::{ContainerId, FinalStatus, Submission, minutes, secs},
    scheduler::Fair,
    sim::{Cluster, Trap},
};

use crate::{
    crew::{ASKS, slots},
    faulty::{Bug, Faulty, Order, Sample, Shape, submission},
};

struct Run {
    cluster: Cluster,
    app: App<Sample>,
}

impl Run {
    fn pause(&mut self, seconds: u64) -> &mut Self {
        self.cluster.run_for(secs(seconds)).unwrap();
        self
    }

    fn order(&mut self, order: Order) -> &mut Self {
        self.cluster.send(self.app, order);
        self
    }

    fn fault(&mut self, fault: Fault) -> &mut Self {
        self.cluster.inject(fault).unwrap();
        self
    }

    fn arm(&mut self, topic: Topic, action: Action) -> &mut Self {
        self.fault(Fault::Intercept(topic.into(), action))
    }

    fn hit_a_worker(&mut self, fault: fn(ContainerId) -> Fault) -> &mut Self {
        let worker = self.cluster.processes().find(|process| !process.is_master()).unwrap().container;
        self.fault(fault(worker))
    }
}

/// Plays what provokes `bug` on an ApplicationMaster that `has` a bug or none, and returns the findings.
fn provoke(bug: Bug, has: Option<Bug>) -> Vec<Trap> {
    let mut cluster = match bug {
        Bug::GangDeadlock => Cluster::builder().nodes(1, slots(4)).policy(Fair::drf),
        _ => Cluster::builder(),
    }
    .build()
    .unwrap();
    let submission = if bug == Bug::GangDeadlock { Submission::new("gang").unmanaged() } else { submission() };
    let app = cluster.submit(submission.clone(), move |_| Faulty::new(has)).unwrap();
    if bug == Bug::GangDeadlock {
        cluster.submit(submission, move |_| Faulty::new(has)).unwrap();
    }
    let (mut run, plain) = (Run { cluster, app }, |count| Order::Add(count, Shape::Plain));
    let run = run.pause(5);
    match bug {
        Bug::ServedAskSentAgain => run.order(plain(1)),
        Bug::TotalCrossesGrants => run.order(plain(2)).arm(ASKS, Action::Delay(secs(2))).order(plain(1)),
        Bug::SurplusHoarded => run.order(plain(3)).arm(ASKS, Action::Delay(secs(2))).order(Order::Cancel(2)),
        Bug::CountsAsIncrements => run.order(plain(2)).order(plain(1)),
        Bug::LostReply => {
            run.arm(Topic::Grants, Action::Drop).order(plain(2)).pause(2).order(Order::Add(1, Shape::Large))
        }
        Bug::GrantDiffersFromAsk => run.order(Order::Add(1, Shape::Odd)),
        Bug::TwoSizesAtOnePriority => run.order(plain(2)).order(Order::Add(2, Shape::Large)),
        Bug::HostIsOnlyAHint => run.order(Order::Add(1, Shape::Near)),
        Bug::OverMaximum => run.order(Order::Add(1, Shape::Huge)),
        Bug::HeldTooLong => run.hit_a_worker(Fault::CrashProcess),
        Bug::NmTokenComesOnce => run.order(plain(1)).pause(5).order(plain(1)),
        Bug::InheritedWorkers => run.fault(Fault::CrashMaster(app.id())),
        Bug::RmFailover => run.order(plain(1)).fault(Fault::RestartRm),
        Bug::CompletionToldTwice => {
            let cut = Fault::Cut("n2".into(), Peers::Rm, Way::In);
            run.fault(cut).hit_a_worker(Fault::CrashProcess).pause(3).fault(Fault::RestartRm).fault(Fault::HealAll)
        }
        Bug::CompletionNeverGranted => {
            run.order(Order::Add(3, Shape::Large)).fault(Fault::FreezeMaster(app.id())).pause(2);
            run.fault(Fault::StopNode("n3".into())).pause(2).fault(Fault::HealAll)
        }
        Bug::PreemptionCountedAsFailure => (0..3).fold(&mut *run, |run, _| run.hit_a_worker(Fault::Preempt).pause(5)),
        Bug::NoUnregistration => run.arm(Topic::Finish(Leg::Call), Action::Drop),
        Bug::GangDeadlock => run,
    };
    let outcome = match run.cluster.wait(app, minutes(60)) {
        Ok(report) => Some(report.final_status),
        Err(_) => None,
    };
    assert!(has.is_some() || outcome == Some(FinalStatus::Succeeded), "{bug:?}:\n{}", run.cluster.timeline());

    let mut kinds: Vec<_> = run.cluster.findings().iter().map(|finding| finding.kind).collect();
    kinds.dedup();
    kinds
}

#[test]
fn each_bug_is_caught_under_its_name_and_no_other() {
    let found: Vec<_> = Bug::ALL.iter().map(|&bug| provoke(bug, Some(bug))).collect();
    assert_eq!(found, Bug::ALL.iter().map(|bug| vec![bug.kind()]).collect::<Vec<_>>());
}

#[test]
fn without_the_bug_the_same_runs_are_clean() {
    for &bug in Bug::ALL {
        assert_eq!(provoke(bug, None), [], "{bug:?}");
    }
}

#[test]
fn no_bug_shows_unprovoked() {
    for &bug in Bug::ALL {
        let mut cluster = Cluster::builder().build().unwrap();
        let app = cluster.submit(submission(), move |_| Faulty::new(Some(bug))).unwrap();
        assert_eq!(cluster.wait(app, minutes(5)).unwrap().final_status, FinalStatus::Succeeded, "{bug:?}");
        cluster.verdict().assert_clean();
    }
}

#[test]
fn every_trap_is_a_bug_here_unless_it_is_not_an_ams_mistake_or_is_made_by_hand() {
    let has_no_bug = |trap: &&Trap| Bug::ALL.iter().all(|bug| bug.kind() != **trap);
    let others: Vec<_> = Trap::ALL.iter().filter(has_no_bug).copied().collect();
    assert_eq!(
        (Trap::ALL.len(), others),
        (
            23,
            vec![
                Trap::ZombieWorker,
                Trap::UpdateNotPassedOn,
                Trap::SchedulingRequestDropped,
                Trap::MastersCrowdOutWorkers,
                Trap::FutilePreemption
            ]
        )
    );
}
