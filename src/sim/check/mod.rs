//! Watches ApplicationMasters (AMs) from outside, and names their mistakes.
//!
//! What an AM wants cannot be seen from outside, and nearly any one call could be a correct AM's. So a finding needs
//! *harm* that no correct AM comes to, such as a container that expires unused. Calls that are merely suspect are kept
//! as [causes](cause), which give the harm its name when it comes.

mod asks;
mod cause;
mod conduct;
mod finding;
mod holdings;
mod leeway;
mod parting;
mod starts;
mod updates;
mod workers;

use std::time::Duration;

pub(super) use self::finding::{At, Digest};
pub use self::finding::{Finding, Subject};
use self::{
    cause::Cause,
    conduct::{Conduct, History},
    finding::{Case, Record},
};
use super::{Trap, trap::Traps};
use crate::{
    collections::Map,
    host::{Action, Event, EventKind, Exchange, Fault, Party},
    records::{
        AllocationState, ApplicationId, ApplicationPhase, AttemptId, AttemptState, ContainerId, LaunchState, Move,
        Transition, Trigger,
    },
};

/// Finds the mistakes of ApplicationMasters in a stream of events, whoever wrote them and wherever they run.
///
/// A virtual [`Cluster`](super::Cluster) has one built in. Make your own only for events from another host. Its memory
/// follows the live applications, asks and containers, and it keeps the first 100 findings of each kind.
///
/// ```
/// use worsted::{apps::shell::ShellJob, sim::Checker, sim::Cluster};
///
/// let (mut cluster, mut checker) = (Cluster::builder().build()?, Checker::default());
/// cluster.run_shell(ShellJob::command("exit 0").build()?, |_notice| {})?;
/// cluster.events().for_each(|event| checker.observe(event));
/// assert_eq!(checker.findings(cluster.elapsed()), []);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct Checker {
    watches: Map<ApplicationId, Watch>,
    record: Record,
    /// How many workers applications should have when their cluster settles.
    pub(super) expected: Map<ApplicationId, usize>,
}

/// An application that has not ended.
#[derive(Debug, Default)]
struct Watch {
    /// Its latest ApplicationMaster, while that runs.
    master: Option<Conduct>,
    /// The number of the latest attempt that has had one.
    attempts: u32,
    history: History,
    /// An ApplicationMaster that exited before its outcome was stored, and when.
    left_early: Option<(AttemptId, Duration)>,
}

/// Which way an application misses what was expected of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Miss {
    TooFew,
    TooMany,
}

impl Checker {
    /// Lets each ApplicationMaster keep so many containers idle on purpose. Default: none.
    #[must_use]
    pub const fn spares(mut self, count: usize) -> Self {
        self.record.spares = count;
        self
    }

    /// Leaves out the findings of one kind.
    #[must_use]
    pub const fn allow(mut self, trap: Trap) -> Self {
        self.record.closed.insert(trap);
        self
    }

    /// Takes in the next event.
    pub fn observe(&mut self, event: &Event) {
        let now = event.elapsed;
        match &event.kind {
            EventKind::Moved(transition) => self.moved(now, transition),
            EventKind::Served(exchange) => {
                self.on_call(now, exchange, |am, case, past| am.served(case, past, exchange))
            }
            EventKind::Heard(exchange) => self.on_call(now, exchange, |am, case, past| am.heard(case, past, exchange)),
            EventKind::Intercepted(action, _, exchange) => {
                self.on_call(now, exchange, |am, case, past| am.intercepted(case, past, action, exchange));
            }
            EventKind::Lost(_, exchange) => {
                self.on_call(now, exchange, |am, case, past| am.intercepted(case, past, &Action::Drop, exchange));
            }
            EventKind::MasterStarted(attempt) => {
                self.on(now, attempt.application(), |it, case| it.begin(case, *attempt, now))
            }
            EventKind::MasterEnded(attempt, status) => self.on(now, attempt.application(), |watch, case| {
                if let Some(mut master) = watch.master.take_if(|master| master.attempt == *attempt) {
                    master.holdings.report_lapsed(case);
                    watch.left_early = master.parting.exited(case, *attempt, *status).then_some((*attempt, now));
                }
            }),
            EventKind::ProcessEnded(container, _) => self.worker_ended(now, *container),
            EventKind::Message(application) => self.master(*application).into_iter().for_each(Conduct::ordered),
            EventKind::RmStarted => self.masters().for_each(|master| master.failover(now)),
            EventKind::Fault(fault) => self.fault(now, fault),
            _ => {}
        }
    }

    /// The findings, oldest first, as things stand `elapsed` after the cluster's start.
    ///
    /// Most stand for good. But a container that has been idle for 30 s, for one, is listed only until it is used.
    pub fn findings(&self, elapsed: Duration) -> Vec<Finding> {
        let mut record = self.record.clone();
        for (&application, watch) in &self.watches {
            let mut case = Case { now: elapsed, application, record: &mut record };
            watch.master.iter().for_each(|master| master.report_overdue(&mut case, &watch.history));
        }
        record.findings.sort_by_key(|finding| finding.elapsed);
        record.findings
    }

    fn on(&mut self, now: Duration, application: ApplicationId, act: impl FnOnce(&mut Watch, &mut Case<'_>)) {
        if let Some(watch) = self.watches.get_mut(&application) {
            act(watch, &mut Case { now, application, record: &mut self.record });
        }
    }

    fn on_call(
        &mut self,
        now: Duration,
        exchange: &Exchange,
        act: impl FnOnce(&mut Conduct, &mut Case<'_>, &mut History),
    ) {
        let Party::Master(attempt) = exchange.caller else { return };
        self.on(now, attempt.application(), |watch, case| {
            // One that runs outside the cluster shows itself only by its calls.
            if attempt.number() > watch.attempts {
                watch.begin(case, attempt, exchange.sent);
            }
            if let Some(master) = watch.master.as_mut().filter(|it| it.attempt == attempt && !it.parting.is_dismissed())
            {
                act(master, case, &mut watch.history);
            }
        });
    }

    fn master(&mut self, application: ApplicationId) -> Option<&mut Conduct> {
        self.watches.get_mut(&application)?.master.as_mut()
    }

    fn masters(&mut self) -> impl Iterator<Item = &mut Conduct> {
        self.watches.values_mut().filter_map(|watch| watch.master.as_mut())
    }

    fn fault(&mut self, now: Duration, fault: &Fault) {
        match fault {
            Fault::FreezeMaster(application) => self.master(*application).into_iter().for_each(|am| am.leeway.freeze()),
            Fault::ThawMaster(application) => self.master(*application).into_iter().for_each(|am| am.leeway.thaw(now)),
            Fault::Release => self.masters().for_each(|master| master.leeway.release(now)),
            Fault::HealAll => self.masters().for_each(|master| {
                master.leeway.release(now);
                master.leeway.thaw(now);
            }),
            Fault::SkewClock(..) => self.record.has_skew = true,
            _ => {}
        }
    }

    fn moved(&mut self, now: Duration, transition: &Transition) {
        use ApplicationPhase::{Accepted, Failed, Finished, Killed};
        match *transition {
            Transition::Application(id, Move { to: Accepted, .. }) => _ = self.watches.entry(id).or_default(),
            Transition::Application(id, Move { to: Finished | Failed | Killed, .. }) => {
                self.on(now, id, |watch, case| watch.master.iter().for_each(|am| am.holdings.report_lapsed(case)));
                self.watches.swap_remove(&id);
            }
            Transition::Attempt(id, step) => {
                self.on(now, id.application(), |it, case| it.attempt_moved(case, id, step))
            }
            Transition::Allocation(id, step) => {
                self.on(now, id.application(), |it, case| it.container_moved(case, id, step))
            }
            Transition::Launch(id, Move { to: LaunchState::Done, .. }) => self.worker_ended(now, id),
            _ => {}
        }
    }

    fn worker_ended(&mut self, now: Duration, container: ContainerId) {
        self.on(now, container.application(), |Watch { master, history, .. }, case| {
            let leeway = master.as_ref().filter(|master| master.is_at_work()).map(|master| &master.leeway);
            history.workers.ended(case, container, leeway);
        });
    }
}

/// What a cluster adds, which knows when nothing more will happen and what its user expects.
impl Checker {
    /// The traps that an ApplicationMaster has had the chance to fall into.
    pub(super) const fn met(&self) -> Traps {
        self.record.met
    }

    /// When the last grace that is now running will be over.
    pub(super) fn last_deadline(&self) -> Option<Duration> {
        let deadlines = self.watches.values().filter_map(|Watch { master, history, .. }| {
            let master = master.as_ref().filter(|master| master.is_at_work())?;
            master.leeway.due(master.asks.debts().chain(master.holdings.debts()).chain(history.workers.debts()).max()?)
        });
        deadlines.max()
    }

    /// Whether the application has containers that it has not started, all of which may be spares.
    pub(super) fn keeps_spares(&self, application: ApplicationId) -> bool {
        let master = self.watches.get(&application).and_then(|watch| watch.master.as_ref());
        master.is_some_and(|master| (1..=self.record.spares).contains(&master.holdings.idle()))
    }

    pub(super) fn add(&mut self, finding: Finding) {
        self.record.add(finding);
    }

    /// Gives the likeliest reason for `harm`, which is that the application has too few or too many containers.
    pub(super) fn explain(
        &self,
        elapsed: Duration,
        application: ApplicationId,
        miss: Option<Miss>,
        harm: &str,
    ) -> Finding {
        let master = self.watches.get(&application).and_then(|watch| watch.master.as_ref());
        let suspect = master.and_then(|master| {
            let whole = |cause| (Subject::Attempt(master.attempt), cause);
            let stranger = master.stranger.as_ref().map(|(cause, _)| whole(cause));
            let likelier: Option<(Subject, &Cause)> = match miss? {
                Miss::TooFew => master.asks.shortfall().map(|(key, cause)| (Subject::Ask(key), cause)),
                Miss::TooMany => (master.asked_in_full.as_ref().map(whole))
                    .or_else(|| master.holdings.excess().map(|(id, cause)| (Subject::Container(id), cause))),
            };
            likelier.or(stranger)
        });
        let (kind, subject, what) = match suspect {
            Some((subject, cause)) => (cause.trap(), subject, format!("{harm} The likely cause: {cause}")),
            None => (Trap::Unexplained, Subject::Application, harm.to_owned()),
        };
        Finding { kind, elapsed, application, subject, what }
    }
}

impl Watch {
    fn begin(&mut self, case: &mut Case<'_>, attempt: AttemptId, since: Duration) {
        if attempt.number() < self.attempts {
            return;
        }
        let mut master = Conduct::new(attempt, since);
        master.is_rerun = attempt.number() == self.attempts;
        if let Some(earlier) = self.master.replace(master) {
            earlier.holdings.report_lapsed(case);
        }
        self.attempts = attempt.number();
        self.history.workers.pardon();
    }

    fn attempt_moved(&mut self, case: &mut Case<'_>, id: AttemptId, step: Move<AttemptState>) {
        if let Some((_, at)) = self.left_early.take_if(|(left, _)| *left == id && step.to == AttemptState::Failed) {
            let what = format!("At {} the AM exited before its outcome was stored, and a failover lost that.", At(at));
            case.report(Trap::NoUnregistration, Subject::Attempt(id), what);
        }
        let is_ending = step.to == AttemptState::FinalSaving && step.on != Trigger::Unregistered;
        if let Some(master) = self.master.as_mut().filter(|master| master.attempt == id && is_ending) {
            if step.on == Trigger::Expire && !master.leeway.is_frozen() {
                master.parting.expired(case, id);
            }
            master.parting.dismiss();
        }
    }

    fn container_moved(&mut self, case: &mut Case<'_>, id: ContainerId, step: Move<AllocationState>) {
        use AllocationState::{Allocated, Completed, Expired, Killed, New, Running};
        let Some(master) = self.master.as_mut().filter(|master| master.is_at_work()) else { return };
        match (step.from, step.to) {
            (Allocated, Killed) => _ = master.unfetched.insert(id),
            (New, Running) => master.holdings.recovered(case.now, id),
            (_, Completed | Expired | Killed) => {
                master.holdings.ended(case, id, step.to == Expired, master.asks.open() > 0, &master.leeway);
            }
            _ => {}
        }
    }
}
