//! The traps of several applications on one cluster.

use std::time::Duration;

use worsted::{
    am::{ApplicationMaster, Context, Ended, TaskState},
    host::{EventKind, RunError, Standstill},
    records::*,
    scheduler::{
        Blocked, Capacity, CapacityConfig, Fair, FairConfig, FairQueue, capacity::CapacityQueue, fair::FairPreemption,
    },
    sim::{Cluster, Run, Trap},
};

use crate::crew::{Crew, SLOT, slots};

#[track_caller]
fn stuck(outcome: Result<ApplicationReport, RunError>) -> Standstill {
    match outcome {
        Err(RunError::Stuck(standstill)) => *standstill,
        other => panic!("it should be stuck: {other:?}"),
    }
}

fn kinds(cluster: &Cluster) -> Vec<Trap> {
    cluster.findings().iter().map(|finding| finding.kind).collect()
}

#[test]
fn masters_crowd_out_workers() {
    let four_jobs = |share| {
        let config = CapacityConfig::new([CapacityQueue::percent("default", 100.0)]).master_share(share);
        let builder = Cluster::builder().nodes(4, SLOT).policy(move || Capacity::new(config.clone()).unwrap());
        let mut cluster = builder.processes(|_| Run::exits(0, secs(30))).build().unwrap();
        // Each is slow to ask, as a real one is, so the ApplicationMasters are placed first.
        let apps = [(); 4].map(|()| cluster.submit(Submission::new("job"), |_| Gang::of(1, None, secs(5))).unwrap());
        (cluster, apps)
    };
    let (mut cluster, apps) = four_jobs(1.0);
    let standstill = stuck(cluster.wait(apps[0], minutes(600)));
    assert!(standstill.elapsed < secs(30), "{standstill}");
    assert!(standstill.holders.iter().all(|it| it.containers == 1 && it.waits[0].count == 1), "{standstill}");
    assert_eq!(kinds(&cluster), [Trap::MastersCrowdOutWorkers; 4]);

    let (mut cluster, apps) = four_jobs(0.5);
    cluster.run_for(secs(3)).unwrap();
    let waits = cluster.rm().unwrap().why_pending(apps[3].id()).unwrap();
    let Blocked::MasterLimit { used, limit, .. } = &waits[0].reason else { panic!("{waits:?}") };
    assert_eq!([used.memory_mb, limit.memory_mb, waits[0].size.memory_mb], [2048, 2048, 1024]);
    for app in apps {
        assert_eq!(cluster.wait(app, minutes(10)).unwrap().final_status, FinalStatus::Succeeded);
    }
    assert_eq!(kinds(&cluster), []);
}

/// A job that starts nothing until it has all its containers.
struct Gang {
    size: u32,
    /// How long it holds a part of them before it lets go.
    patience: Option<Duration>,
    /// How long it waits before each try.
    delay: Duration,
    succeeded: u32,
}

impl Gang {
    fn of(size: u32, patience: Option<Duration>, delay: Duration) -> Self {
        Self { size, patience, delay, succeeded: 0 }
    }

    fn gather(&mut self, cx: &mut Context<Self>) {
        (0..self.size).for_each(|task| _ = cx.request(task, SLOT));
        if let Some(patience) = self.patience {
            cx.after(patience, |gang, cx| {
                if cx.tasks().any(|(_, state)| state == TaskState::Pending) {
                    (0..gang.size).for_each(|task| _ = cx.cancel(&task));
                    gang.on_start(cx);
                }
            });
        }
    }
}

impl ApplicationMaster for Gang {
    type Task = u32;
    type Message = ();
    type Notice = ();

    fn on_start(&mut self, cx: &mut Context<Self>) {
        cx.after(self.delay, Self::gather);
    }

    fn on_granted(&mut self, cx: &mut Context<Self>, _: u32, _: &Container) {
        let all: Option<Vec<_>> = (0..self.size).map(|task| Some(cx.container(&task)?.id)).collect();
        all.into_iter().flatten().for_each(|container| _ = cx.start(container, Launch::command("sleep 30")));
    }

    fn on_ended(&mut self, cx: &mut Context<Self>, _: u32, end: Ended) {
        self.succeeded += u32::from(end.is_success());
        if self.succeeded == self.size {
            cx.finish(FinalStatus::Succeeded, "");
        }
    }
}

#[test]
fn gang_deadlock() {
    let two_gangs = |patience: [Option<Duration>; 2]| {
        let mut cluster = Cluster::builder().nodes(2, slots(5)).policy(Fair::drf).build().unwrap();
        let submission = Submission::new("gang").unmanaged();
        let apps = patience.map(|it| cluster.submit(submission.clone(), move |_| Gang::of(6, it, secs(5))).unwrap());
        (cluster, apps)
    };
    let (mut cluster, apps) = two_gangs([None; 2]);
    let standstill = stuck(cluster.wait(apps[0], minutes(600)));
    assert!(standstill.elapsed < secs(30), "{standstill}");
    for holder in &standstill.holders {
        assert_eq!((holder.containers, holder.waits[0].count), (5, 1));
        assert!(matches!(holder.waits[0].reason, Blocked::NoRoom { .. }));
    }
    assert_eq!(kinds(&cluster), [Trap::GangDeadlock; 2]);
    assert!(standstill.to_string().contains("holds 5 containers"), "{standstill}");

    let (mut cluster, apps) = two_gangs([Some(secs(60)), Some(secs(90))]);
    for app in apps {
        assert_eq!(cluster.wait(app, minutes(10)).unwrap().final_status, FinalStatus::Succeeded);
    }
    assert_eq!(kinds(&cluster), []);
}

#[test]
fn futile_preemption() {
    let root = FairQueue::new().fair_share_timeout(secs(5)).fair_share_threshold(1.0);
    let config = FairConfig::default().preemption(FairPreemption::default()).queue("root", root);
    let builder = Cluster::builder().nodes(2, slots(4));
    let mut cluster = builder.policy(move || Fair::new(config.clone()).unwrap()).build().unwrap();
    let a = cluster.submit(Submission::new("a").queue("a").unmanaged(), |_| Crew::of(20, SLOT)).unwrap();
    cluster.run_for(secs(10)).unwrap();
    let b =
        cluster.submit(Submission::new("b").queue("b").unmanaged(), |_| Crew::of(1, Resource::new(2048, 1))).unwrap();
    cluster.run_for(minutes(10)).unwrap();

    assert_eq!(cluster.master(b).unwrap().granted.len(), 1, "{}", cluster.timeline().during(secs(10)..).last(60));
    let victims = &cluster.master(a).unwrap().ended;
    let hosts: Vec<_> = victims.iter().map(|end| &end.container.as_ref().unwrap().node).collect();
    assert_eq!(hosts, [&cluster.master(b).unwrap().granted[0].node; 2]);
    let later = cluster.timeline().during(minutes(1)..);
    assert!(later.events().iter().all(|event| !matches!(event.kind, EventKind::ProcessEnded(..))), "{later}");
    assert_eq!(kinds(&cluster), []);
}
