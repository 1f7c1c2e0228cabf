//! What the checker makes of a run.

use std::{fmt, mem, time::Duration};

use super::{
    Cluster, Finding, Subject, Timeline, Trap, Virtual,
    check::{Digest, Miss},
    stuck::PATIENCE,
};
use crate::{
    host::{Backend, Builder, Holder, Process, RunError},
    records::ApplicationId,
};

/// How many events a failure shows.
const SHOWN: usize = 25;

/// What the checker makes of a run so far. `Debug` prints the same report as `Display`.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// The mistakes that it has seen, oldest first.
    pub findings: Vec<Finding>,
    /// The events that led up to the first of them.
    pub timeline: Timeline,
    /// The applications with asks that are not met, if there are findings.
    pub waiting: Vec<Holder>,
    is_checked: bool,
}

impl Verdict {
    /// Whether there are no findings.
    pub const fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }

    /// Fails a test if there are findings.
    ///
    /// # Panics
    ///
    /// With the findings, who waits for what, and the events that led up to the first finding. Also if the cluster is
    /// [unchecked](Builder::unchecked), where the test could not fail.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.is_checked, "the cluster is unchecked, so nothing is known of its run");
        assert!(self.is_clean(), "{self}");
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.findings.len() {
            0 => return f.write_str("the checker found nothing"),
            1 => f.write_str("the checker found a mistake\n\n")?,
            count => write!(f, "the checker found {count} mistakes\n\n")?,
        }
        write_account(f, self)
    }
}

impl fmt::Debug for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(super) fn write_account(out: &mut impl fmt::Write, verdict: &Verdict) -> fmt::Result {
    write!(out, "{}", Digest(&verdict.findings))?;
    verdict.waiting.iter().take(10).try_for_each(|holder| write!(out, "{holder}\n\n"))?;
    if verdict.timeline.events().is_empty() {
        return Ok(());
    }
    let title = if verdict.is_clean() { "the last events" } else { "what led up to it" };
    write!(out, "{title} (c1.2.3 is container 3 of attempt 2 of application 1):\n{}", verdict.timeline)
}

impl Builder<Virtual> {
    /// Tells the checker that each ApplicationMaster may keep so many containers idle on purpose. Default: none.
    pub fn spares(mut self, count: usize) -> Self {
        self.options.checker = mem::take(&mut self.options.checker).spares(count);
        self
    }

    /// Tells the checker not to report one kind of finding.
    pub fn allow(mut self, trap: Trap) -> Self {
        self.options.checker = mem::take(&mut self.options.checker).allow(trap);
        self
    }
}

impl Cluster {
    /// The mistakes that the checker has seen, oldest first. See [`Checker::findings`](super::Checker::findings).
    pub fn findings(&self) -> Vec<Finding> {
        self.platform.checker.findings(self.elapsed())
    }

    /// The findings so far, with what led up to the first. Unlike [`settle`](Self::settle), this takes no time.
    pub fn verdict(&mut self) -> Verdict {
        let findings = self.findings();
        if findings.is_empty() {
            return Verdict {
                findings,
                timeline: Timeline::default(),
                waiting: Vec::new(),
                is_checked: self.platform.records_calls(),
            };
        }
        self.verdict_on(findings)
    }

    /// With no findings, it has the last events.
    pub(super) fn verdict_on(&mut self, findings: Vec<Finding>) -> Verdict {
        let timeline = match findings.first() {
            Some(&Finding { application, elapsed, subject, .. }) => {
                let container = if let Subject::Container(container) = subject { Some(container) } else { None };
                self.timeline().of(application).during(..=elapsed).leading_up_to(SHOWN, container)
            }
            None => self.timeline().last(SHOWN),
        };
        let mut waiting = self.holders();
        waiting.retain(|holder| !holder.waits.is_empty());
        Verdict { findings, timeline, waiting, is_checked: self.platform.records_calls() }
    }

    /// The findings, who waits and the events, for an error to show.
    pub(super) fn account(&mut self) -> String {
        let mut account = String::new();
        let _ = write_account(&mut account, &self.verdict_on(self.findings()));
        account
    }

    /// Says how many workers the application should have running whenever the cluster [settles](Self::settle) from now
    /// on. What an ApplicationMaster wants cannot be seen from outside, so this lets the checker find more.
    pub fn expect_workers(&mut self, app: impl Into<ApplicationId>, count: usize) {
        self.platform.checker.expected.insert(app.into(), count);
    }

    /// The processes that run on although the ResourceManager has ended their containers, as on a node that is cut off.
    pub fn zombies(&self) -> impl Iterator<Item = &Process> {
        self.processes().filter(|process| self.rm().is_some_and(|rm| !rm.is_live(process.container)))
    }

    /// The application's running containers, but for its ApplicationMaster's.
    pub(super) fn workers(&self, app: ApplicationId) -> impl Iterator<Item = &Process> {
        self.processes().filter(move |process| process.container.application() == app && !process.is_master())
    }

    /// Runs until nothing more would happen but heartbeats, which is how a service that never ends is waited for.
    /// Returns what the checker makes of the run.
    ///
    /// That is so when three node heartbeats have passed with nothing new, no fault is booked, no process will end by
    /// itself, no node or ApplicationMaster is busy, and the ResourceManager is waiting only for heartbeats that keep
    /// coming. So after a node has crashed, this runs on until the node is found lost and that has been dealt with. An
    /// ask that can never be met does not keep a cluster from settling, nor do [spares](Builder::spares).
    ///
    /// Fails with [`RunError::TimedOut`], which says what was still awaited, if that takes longer than `limit`.
    pub fn settle(&mut self, limit: Duration) -> Result<Verdict, RunError> {
        let deadline = self.now() + limit;
        loop {
            self.come_to_rest(deadline.since(self.now()))?;
            // An ApplicationMaster that seems to owe something is given time to show whether it does.
            let owed = self.platform.checker.last_deadline().unwrap_or_default().saturating_sub(self.elapsed());
            let is_missing = self.misses().next().is_some() && !self.is_final();
            let (wait, activity) = (if is_missing { PATIENCE } else { owed }, self.activity);
            if wait.is_zero() || !self.drive(wait.min(deadline.since(self.now())), |it| it.activity != activity)? {
                break;
            }
        }
        for (app, expected, running) in self.misses().collect::<Vec<_>>() {
            let miss = if running < expected { Miss::TooFew } else { Miss::TooMany };
            let mut harm = format!("It has settled with {running} worker(s), and should have {expected}.");
            if miss == Miss::TooFew && self.is_waiting(app) {
                harm += " It still asks for more, so the cluster may be too small for that many.";
            }
            self.blame(app, Some(miss), &harm);
        }
        Ok(self.verdict())
    }

    /// The applications that have another number of workers than expected, with both numbers.
    fn misses(&self) -> impl Iterator<Item = (ApplicationId, usize, usize)> {
        let expected = self.platform.checker.expected.iter();
        let counts = expected.map(|(&app, &expected)| (app, expected, self.workers(app).count()));
        counts.filter(|(_, expected, running)| expected != running)
    }

    /// Whether the application has an open ask.
    pub(super) fn is_waiting(&self, app: ApplicationId) -> bool {
        self.rm().and_then(|rm| rm.why_pending(app).ok()).is_some_and(|asks| !asks.is_empty())
    }

    /// Adds a finding for `harm`, unless the application has one that it may follow from.
    pub(super) fn blame(&mut self, app: ApplicationId, miss: Option<Miss>, harm: &str) {
        if self.findings().iter().all(|finding| finding.application != app) {
            // One that still asks for more has not lost count.

            let miss = miss.filter(|&miss| miss == Miss::TooMany || !self.is_waiting(app));
            let finding = self.platform.checker.explain(self.elapsed(), app, miss, harm);
            self.platform.checker.add(finding);
        }
    }
}
