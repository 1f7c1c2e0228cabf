//! Setting up a plan's cluster, and letting time pass on it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use super::{
    Am, Invariant,
    faults::{Marks, Striker},
    steps::{Moment, Op, Scheduler},
};
use crate::{
    am::Hosted,
    fuzz::{
        Script,
        script::Step,
        trial::{Trial, Violation, guard},
    },
    host::{App, Builder, Event, EventKind, Fault, RunError},
    records::{AllocationState, ApplicationId, AttemptState, Text, Transition, millis, minutes},
    rm::RmConfig,
    scheduler::{Capacity, CapacityConfig, Fair, Fifo, Policy, capacity::CapacityQueue},
    sim::{Cluster, Finding, Virtual},
};

/// Enough that the faults of one plan seldom use them up.
const ATTEMPTS: u32 = 20;

/// How long each of the ResourceManager's writes takes. That puts a master's heartbeats just behind the nodes', so that
/// steps can come between a grant and its fetching.
pub(super) const WRITE_TIME: Duration = millis(10);

/// How long a step waits for a moment that does not come.
pub(super) const MOMENT_LIMIT: Duration = minutes(2);

/// How many events a failure shows.
const TIMELINE: usize = 40;

/// What a run with no faults shows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Nature {
    pub(super) is_job: bool,
    pub(super) has_own_policy: bool,
    pub(super) has_own_rm: bool,
}

/// Why a plan was not played to its end.
pub(super) enum Stop {
    Broke(Violation),
    /// The fuzzer's settings do not suit the script.
    Setup(String),
}

impl Stop {
    pub(super) fn broke(rule: impl Into<Text>, detail: impl ToString) -> Self {
        Self::Broke(Violation { rule: rule.into(), detail: detail.to_string() })
    }
}

impl From<RunError> for Stop {
    fn from(error: RunError) -> Self {
        match error {
            RunError::TimedOut(_) => Self::broke("never settles", error),
            RunError::Stuck(_) => Self::broke("never ends", error),
            other => Self::broke("cluster fails", other),
        }
    }
}

pub(super) struct Stage<'a, A: Hosted> {
    pub(super) subject: &'a Am<A>,
    pub(super) nature: Nature,
    pub(super) cluster: &'a mut Cluster,
    pub(super) trial: &'a mut Trial,
    pub(super) app: App<A>,
    /// A second copy of the application, which is held to the same rules but for the user's own.
    pub(super) twin: Option<App<A>>,
    pub(super) rivals: &'a mut Vec<ApplicationId>,
    pub(super) marks: Marks,
    moments: Arc<Moments>,
}

/// How often each [`Moment`] has come for the cluster's first application.
#[derive(Default)]
struct Moments([AtomicU32; 4]);

impl Moments {
    fn observe(&self, event: &Event, first: &mut Option<ApplicationId>) {
        if let EventKind::Moved(Transition::Application(id, _)) = event.kind {
            first.get_or_insert(id);
        } else if let Some((moment, application, sequence)) = moment_of(event)
            // An attempt's first container is its master's.
            && (moment, sequence) != (Moment::Grant, 1)
        {
            self.0[moment as usize].fetch_add((*first == Some(application)).into(), Relaxed);
        }
    }
}

/// The moment that an event is, whose, and the sequence number of any container.
pub(super) fn moment_of(event: &Event) -> Option<(Moment, ApplicationId, u64)> {
    Some(match event.kind {
        EventKind::Moved(Transition::Attempt(id, step)) if step.to == AttemptState::Running => {
            (Moment::Registration, id.application(), 0)
        }
        EventKind::Moved(Transition::Allocation(id, step)) if step.to == AllocationState::Allocated => {
            (Moment::Grant, id.application(), id.sequence())
        }
        EventKind::ProcessStarted(id, _) => (Moment::Start, id.application(), id.sequence()),
        EventKind::ProcessEnded(id, _) => (Moment::Exit, id.application(), id.sequence()),
        _ => return None,
    })
}

impl Scheduler {
    /// The scheduler at Hadoop's defaults, with all of the cluster for `queue`.
    pub(super) fn policy(self, queue: &str) -> Box<dyn Policy> {
        match self {
            Self::Fifo => Box::new(Fifo::new()),
            Self::Fair => Box::new(Fair::default()),
            Self::Capacity => {
                let names = queue.strip_prefix("root.").unwrap_or(queue).rsplit('.');
                let top = names.fold(None, |child, name| Some(CapacityQueue::percent(name, 100.0).children(child)));
                Box::new(Capacity::new(CapacityConfig::new(top)).unwrap_or_default())
            }
        }
    }
}

impl<A: Hosted> Am<A> {
    /// The cluster, and whether the user has given it a policy in place of `scheduler`.
    fn build(&self, scheduler: Scheduler, moments: Arc<Moments>) -> Result<(Cluster, bool), String> {
        let (is_used, queue, mut first) = (Arc::new(AtomicBool::new(false)), self.submission.queue.clone(), None);
        let notes_use = Arc::clone(&is_used);
        let builder: Builder<Virtual> = Cluster::builder()
            .rm_config(RmConfig::default().max_attempts(ATTEMPTS))
            .watch(move |event| moments.observe(event, &mut first))
            .policy(move || {
                notes_use.store(true, Relaxed);
                scheduler.policy(&queue)
            });

        let cluster = self.cluster.iter().fold(builder, |builder, adjust| adjust(builder)).build();
        Ok((cluster.map_err(|error| format!("the cluster cannot be built: {error}"))?, !is_used.load(Relaxed)))
    }

    pub(super) fn submit(&self, cluster: &mut Cluster) -> Result<App<A>, RunError> {
        let factory = Arc::clone(&self.factory);
        cluster.submit(self.submission.clone(), move |attempt| factory(attempt))
    }
}

impl Nature {
    pub(super) fn of<A: Hosted>(subject: &Am<A>) -> Result<Self, String> {
        let mut nature = Self { is_job: false, has_own_policy: false, has_own_rm: false };
        let outcome = guard(|| {
            let (mut cluster, has_own_policy) = subject.build(Scheduler::Fifo, Arc::default())?;
            (nature.has_own_policy, nature.has_own_rm) = (has_own_policy, cluster.rm().is_none());
            let app = subject.submit(&mut cluster).map_err(|error| format!("the submission is refused: {error}"))?;
            // A run that goes wrong here also does so as the first plan, where that is reported.
            _ = cluster.settle(subject.limit);
            nature.is_job = subject.stop.is_none() && cluster.is_over(app.id());
            match cluster.report(app) {
                Ok(report) if cluster.master(app).is_none() => Err(format!(
                    "no ApplicationMaster starts even with no faults: the application is {}. {}",
                    report.state, report.diagnostics
                )),
                _ => Ok(()),
            }
        });
        outcome.unwrap_or(Ok(())).map(|()| nature)
    }
}

/// Plays a plan. An error says how the fuzzer's settings do not suit it.
pub(super) fn play<A: Hosted>(
    subject: &Am<A>,
    nature: Nature,
    script: &Script,
    trial: &mut Trial,
) -> Result<(), String> {
    let scheduler = match script.steps.first().map(Op::of) {
        Some(Op::Use { .. }) if nature.has_own_policy => {
            return Err("the script chooses a scheduler, but the cluster has a policy of its own".to_owned());
        }
        Some(Op::Use { scheduler }) => scheduler,
        _ => Scheduler::Fifo,
    };
    let (mut cluster, mut rivals, moments) = (None, Vec::new(), Arc::<Moments>::default());
    let outcome = guard(|| {
        let cluster = cluster.insert(subject.build(scheduler, Arc::clone(&moments)).map_err(Stop::Setup)?.0);
        let (app, rivals, marks) = (subject.submit(cluster)?, &mut rivals, Marks::default());
        _ = cluster.inject(Fault::SlowStore(WRITE_TIME));
        let mut stage = Stage { subject, nature, cluster, trial, app, twin: None, rivals, marks, moments };
        script.steps.iter().try_for_each(|step| stage.take(step))?;
        stage.see_out()
    });
    let findings = cluster.as_ref().map(|cluster| findings(cluster, &rivals)).unwrap_or_default();
    match (outcome, findings.first()) {
        (Err(panic), _) => trial.violate("panic", panic),
        (Ok(Err(Stop::Setup(why))), _) => return Err(why),
        // A finding names the cause of which anything else is an effect.
        (_, Some(finding)) => trial.violate(finding.kind.name(), finding),
        (Ok(Err(Stop::Broke(violation))), None) => trial.violation = Some(violation),
        (Ok(Ok(())), None) => return Ok(()),
    }
    if let Some((lines, cluster)) = trial.timeline.as_mut().zip(cluster) {
        let until = findings.first().map_or(Duration::MAX, |finding| finding.elapsed);
        lines.push_back(cluster.timeline().during(..=until).last(TIMELINE).to_string());
    }
    trial.findings = findings;
    Ok(())
}

impl<A: Hosted> Stage<'_, A> {
    fn take(&mut self, step: &Step) -> Result<(), Stop> {
        let has_fired = match Op::of(step) {
            Op::Send => self.send(step)?,
            _ if self.cluster.is_over(self.app.id()) => false,
            Op::Use { .. } => true,
            Op::Wait { time } => self.run(time, |_| false).map(|_| true)?,
            Op::Await { moment } => {
                let moments = Arc::clone(&self.moments);
                let count = || moments.0[moment as usize].load(Relaxed);
                let before = count();
                self.run(MOMENT_LIMIT, |_| count() > before)?
            }
            // Two services would only share out the cluster for good.
            Op::Twin if self.twin.is_none() && self.nature.is_job => {
                self.twin = self.subject.submit(self.cluster).ok();
                self.twin.is_some()
            }
            fault => {
                let Self { cluster, marks, rivals, .. } = self;
                let (app, like) = (self.app.id(), &self.subject.submission);
                let exit = |cluster: &mut Cluster, worker, status| cluster.exit(worker, status).ok();
                Striker { cluster, app, master: None, like, marks, rivals, exit }.strike(fault, step.verb).is_some()
            }
        };
        if has_fired {
            self.trial.report.count_fired(step.verb);
        }
        check(&self.subject.always, self.cluster, self.app)
    }

    fn send(&mut self, step: &Step) -> Result<bool, Stop> {
        let [name, value] = step.message.as_deref().expect("a step that sends has a message");
        let kind = self.subject.messages.iter().find(|(values, _)| values.name == *name);
        let (_, make) =
            kind.ok_or_else(|| Stop::Setup(format!("the script sends {name:?}, and no `message` has that name")))?;
        let message = make(value)
            .ok_or_else(|| Stop::Setup(format!("{value:?} does not parse as a value of the message {name}")))?;
        if let Some((twin, message)) = self.twin.and_then(|twin| Some((twin, make(value)?))) {
            self.cluster.send(twin, message);
        }
        Ok(self.cluster.send(self.app, message))
    }

    /// Runs for `limit`, checking the invariants on the way. Returns whether `is_done` ended that early.
    pub(super) fn run(&mut self, limit: Duration, mut is_done: impl FnMut(&mut Cluster) -> bool) -> Result<bool, Stop> {
        let (always, app, mut outcome) = (&self.subject.always, self.app, Ok(()));
        let is_early = self.cluster.drive(limit, |cluster| {
            outcome = check(always, cluster, app);
            outcome.is_err() || is_done(cluster)
        })?;
        outcome.map(|()| is_early)
    }
}

/// The checker's findings, but for those about rivals, which hoard on purpose.
pub(super) fn findings(cluster: &Cluster, rivals: &[ApplicationId]) -> Vec<Finding> {
    cluster.findings().into_iter().filter(|finding| !rivals.contains(&finding.application)).collect()
}

pub(super) fn check<A>(invariants: &[Invariant<A>], cluster: &mut Cluster, app: App<A>) -> Result<(), Stop> {
    invariants.iter().try_for_each(|(name, holds)| holds(cluster, app).map_err(|detail| Stop::broke(name, detail)))
}
