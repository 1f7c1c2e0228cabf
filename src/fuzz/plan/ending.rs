//! After a plan's last step: the faults stop, the application must end or settle, and nothing may be left.

use std::time::Duration;

use super::stage::{Stage, Stop, check, findings};
use crate::{
    am::Hosted,
    fuzz::leak::still_counted,
    host::{Fault, RunError},
    protocol::ClientProtocol,
    records::{ApplicationId, minutes},
    sim::Cluster,
};

/// Longer than any default expiry.
const QUIET: Duration = minutes(20);

impl<A: Hosted> Stage<'_, A> {
    pub(super) fn see_out(mut self) -> Result<(), Stop> {
        let (app, subject) = (self.app, self.subject);
        // Lasting faults have booked their own cures, and armed ones strike only once. A drained node has to be
        // fetched.
        if self.marks.has_drained {
            self.run(self.marks.horizon.since(self.cluster.now()), |cluster| cluster.is_over(app.id()))?;
            for fault in self.heal()? {
                _ = self.cluster.inject(fault);
            }
        }
        if self.nature.is_job {
            [app].into_iter().chain(self.twin).try_for_each(|job| self.wait(job.id()))?;
        } else {
            self.settle()?;
            self.check_service()?;
        }
        if !findings(self.cluster, self.rivals).is_empty() {
            return Ok(());
        }
        let is_over = self.cluster.is_over(app.id());
        // The ResourceManager may be down at the moment when the last process ends.
        let mut unfired = if is_over { self.heal()? } else { Vec::new() };
        let report = self.cluster.report(app)?;
        self.trial.report.count_ending(if is_over { report.final_status.name() } else { report.state.name() });
        check(&subject.finally, self.cluster, app)?;

        if !is_over {
            self.stop_service()?;
            unfired = self.heal()?;
        }
        for (fault, verb) in std::mem::take(&mut self.marks.armed) {
            match unfired.iter().position(|it| *it == fault) {
                Some(index) => drop(unfired.swap_remove(index)),
                None => self.trial.report.count_fired(verb),
            }
        }
        for left in self.rivals.iter().copied().chain([app.id()]) {
            if !self.cluster.is_over(left) {
                self.cluster.kill(left)?;
            }
        }
        self.cluster.expect_workers(app, 0);
        self.cluster.settle(subject.limit)?;
        self.check_nothing_is_left()
    }

    /// Stops the faults, and returns those that were still armed.
    fn heal(&mut self) -> Result<Vec<Fault>, Stop> {
        let unfired = self.cluster.armed().cloned().collect();
        self.cluster.heal_all().map_err(|error| Stop::broke("cluster fails", error))?;
        Ok(unfired)
    }

    /// An attempt may die of an armed fault with the message in hand, so each new one gets it too.
    fn stop_service(&mut self) -> Result<(), Stop> {
        let (Some(stop), app) = (&self.subject.stop, self.app) else { return Ok(()) };
        for _ in 0..=self.marks.armed.len() {
            let told = self.cluster.running_attempt(app);
            self.cluster.send(app, stop());
            let is_new = |cluster: &Cluster| cluster.running_attempt(app) > told;
            if !self.run(QUIET, |cluster| cluster.is_over(app.id()) || is_new(cluster))? || !is_new(self.cluster) {
                break;
            }
        }
        self.wait(app.id())
    }

    fn settle(&mut self) -> Result<(), Stop> {
        self.watch_until_quiet()?;
        self.patiently(|cluster, limit| cluster.settle(limit).map(drop))
    }

    fn wait(&mut self, app: ApplicationId) -> Result<(), Stop> {
        if self.cluster.is_over(app) {
            return Ok(());
        }
        self.watch_until_quiet()?;
        self.patiently(|cluster, limit| cluster.wait(app, limit).map(drop))
    }

    /// Waits up to the limit, in stretches. A run that goes round in circles is given up once the checker knows why.
    fn patiently(&mut self, wait: impl Fn(&mut Cluster, Duration) -> Result<(), RunError>) -> Result<(), Stop> {
        let (deadline, mut stretch) = (self.cluster.now() + self.subject.limit, QUIET);
        loop {
            let left = deadline.since(self.cluster.now());
            match wait(self.cluster, stretch.min(left)) {
                Err(RunError::TimedOut(_)) if left > stretch && findings(self.cluster, self.rivals).is_empty() => {
                    stretch = stretch.saturating_mul(2);
                }
                Err(RunError::TimedOut(mut stall)) => {
                    stall.limit = self.subject.limit;
                    return Err(RunError::TimedOut(stall).into());
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    /// The cluster's own ways of waiting check no invariants, and do not know the timers of a user's ResourceManager.
    /// If there are either, this lets all happen first that would.
    fn watch_until_quiet(&mut self) -> Result<(), Stop> {
        let deadline = self.cluster.now() + self.subject.limit;
        let mut is_needed = !self.subject.always.is_empty() || self.nature.has_own_rm;
        while is_needed && self.cluster.now() < deadline {
            let before = self.cluster.activity;
            is_needed = self.run(QUIET, |cluster| cluster.activity != before)?;
        }
        Ok(())
    }

    /// A service that has settled has its master and its workers, and the ResourceManager knows just what runs.
    fn check_service(&mut self) -> Result<(), Stop> {
        let app = self.app;
        if self.cluster.is_over(app.id()) {
            return Ok(());
        }
        let Some((attempt, master)) = self.cluster.running_attempt(app).zip(self.cluster.master(app)) else {
            let state = self.cluster.report(app)?.state;
            return Err(Stop::broke(
                "has no master",
                format!("{app} has settled as {state}, with no ApplicationMaster"),
            ));
        };
        if let Some(count) = self.subject.workers.as_ref().map(|count| count(master)) {
            self.cluster.expect_workers(app, count);
            self.settle()?;
        }
        self.cluster.audit().map_err(|error| Stop::broke("books do not balance", error))?;
        let live = self.cluster.containers(&self.cluster.user().clone(), attempt).unwrap_or_default();
        let live = Vec::from_iter(live.iter().map(|container| container.id));
        if let Some(process) = self.cluster.processes().find(|process| !live.contains(&process.container)) {
            let detail =
                format!("{} runs on {}, and the ResourceManager does not count it", process.container, process.node);
            return Err(Stop::broke("books disagree", detail));
        }
        let books = self.cluster.rm().map(|rm| rm.books());
        let is_started =
            |id| books.and_then(|books| books.container(books.find_container(id)?)).is_some_and(|it| it.is_started());
        match live.into_iter().find(|&id| is_started(id) && self.cluster.processes().all(|it| it.container != id)) {
            Some(id) => {
                Err(Stop::broke("books disagree", format!("the ResourceManager counts {id} as running, and it is not")))
            }
            None => Ok(()),
        }
    }

    fn check_nothing_is_left(&mut self) -> Result<(), Stop> {
        let leak =
            |what: String| Err(Stop::broke("resources leak", format!("every application has ended, but {what}")));
        let (user, cluster) = (self.cluster.user().clone(), &mut *self.cluster);
        cluster.audit().map_err(|error| Stop::broke("books do not balance", error))?;
        if let Some(process) = cluster.processes().next() {
            return leak(format!("{} still runs on {}", process.container, process.node));
        }
        if let Some((node, id)) =
            cluster.nodes().find_map(|node| Some((node, cluster.node_containers(&node.host)?.next()?)))
        {
            return leak(format!("{node} still has {id}"));
        }
        still_counted(cluster, &user).map_or(Ok(()), leak)
    }
}
