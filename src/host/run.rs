//! Letting time pass.

use std::time::Duration;

use super::{
    Awaited, Cluster, Happening, Platform, RunError, Stall,
    alarms::{Sleeper, Turn},
    wire::Message,
};
use crate::{
    am::AmInput,
    collections::Set,
    nm::NmInput,
    protocol::ClientProtocol,
    records::{ApplicationId, ApplicationReport, Resource, Timestamp},
    rm::{Timer, TimerKind},
};

/// How many happenings are taken in before timers get a turn.
const BATCH: usize = 1024;

/// How many events a [`Stall`] shows.
const LAST_EVENTS: usize = 12;

impl<P: Platform> Cluster<P> {
    /// Runs the cluster for so long.
    pub fn run_for(&mut self, duration: Duration) -> Result<(), RunError> {
        self.drive(duration, |_| false).map(drop)
    }

    /// Runs the cluster until `is_done`, which is asked at once and after each step, says so. Fails with
    /// [`RunError::TimedOut`] if that takes longer than `limit`.
    pub fn run_until(&mut self, limit: Duration, is_done: impl FnMut(&mut Self) -> bool) -> Result<(), RunError> {
        if self.drive(limit, is_done)? {
            return Ok(());
        }
        Err(self.timed_out(limit))
    }

    pub(super) fn timed_out(&mut self, limit: Duration) -> RunError {
        let awaited = self.unfinished().into_iter().chain(self.under_way()).collect();
        self.stall(limit, awaited)
    }

    /// Runs the cluster until the application has ended and none of its processes is left, and returns its report.
    /// Fails with [`RunError::TimedOut`] if that takes longer than `limit`. A virtual cluster fails with
    /// [`RunError::Stuck`] as soon as it is clear that the application will never end.
    pub fn wait(&mut self, app: impl Into<ApplicationId>, limit: Duration) -> Result<ApplicationReport, RunError> {
        let id = app.into();
        P::see_through(self, id, limit)?;
        self.report(id)
    }

    /// Runs until `is_done` or for `limit`. Returns whether it was the former.
    pub(crate) fn drive(
        &mut self,
        limit: Duration,
        mut is_done: impl FnMut(&mut Self) -> bool,
    ) -> Result<bool, RunError> {
        self.tick();
        let deadline = self.now + limit;
        let mut until = self.now;
        loop {
            self.step(until)?;
            if is_done(self) {
                return Ok(true);
            }
            if self.now >= deadline {
                return Ok(false);
            }
            until = if self.wants_nudge() { self.now } else { self.next_due(deadline) };
        }
    }

    /// When there is next something to do, or `limit` if that is sooner.
    pub(crate) fn next_due(&self, limit: Timestamp) -> Timestamp {
        let due = [
            self.platform.next_happening(),
            self.faults.next(),
            self.network.next(),
            self.alarms.next(),
            self.rm_deadline(),
        ];
        let due = due.iter().fold(limit, |first, due| first.min(due.unwrap_or(limit)));
        self.next_wanted(due).unwrap_or(due)
    }

    /// Whether nothing can ever happen again but idle heartbeats, the roll-over of keys and the calls that a cut loses,
    /// unless you do something. It is cheap, and so can be a condition of [`run_until`](Self::run_until).
    ///
    /// It is never so too early, but it rests on heartbeat skipping. It stays `false` while any party's heartbeats
    /// cannot be skipped, while an ApplicationMaster has a repeating timer, and under a policy that is never idle.
    pub fn is_at_rest(&self) -> bool {
        self.rests_but_for(|_| false)
    }

    /// As [`is_at_rest`](Self::is_at_rest), leaving out the ResourceManager's timers that `is_left_out` says.
    pub(crate) fn rests_but_for(&self, is_left_out: impl Fn(&TimerKind) -> bool) -> bool {
        let calls_in_vain = |sleeper| match sleeper {
            Sleeper::Node(index) => self.nodes[index].cuts.is_unheard() && !self.nodes[index].is_busy(),
            Sleeper::Master(_) => false,
        };
        let never_matters =
            |timer: Timer| timer.kind == TimerKind::KeyRoll || timer.due == Timestamp::MAX || is_left_out(&timer.kind);
        self.platform.next_happening().or(self.faults.next()).is_none()
            && self.alarms.sleepers().all(calls_in_vain)
            && self.network.deliveries().next().is_none()
            && self.rm().is_some_and(|rm| rm.timers().all(never_matters))
            && self.next_wanted(Timestamp::MAX).is_none()
            && !P::EAGER
    }

    /// Waits for a happening, or until the time given, and does all that is due by then.
    fn step(&mut self, until: Timestamp) -> Result<(), RunError> {
        self.check_rm()?;
        self.take_in(until)?;
        self.fire_timers();
        if self.wants_nudge() {
            self.nudge();
        }
        self.check_rm()
    }

    /// Waits for a happening, or until the time given, and handles those that there are by then.
    pub(crate) fn take_in(&mut self, until: Timestamp) -> Result<(), RunError> {
        let mut next = self.platform.wait(until);
        self.tick();
        for taken in 1.. {
            match next {
                None => break,
                Some(Happening::Interrupt) => return Err(RunError::Interrupted),
                Some(Happening::Wake) => {}
                Some(Happening::Node(node, input)) => self.tell_node(node, input),
                Some(Happening::Message(application, message)) => drop(self.forward(application, message)),
            }
            self.pump();
            next = if taken < BATCH { self.platform.wait(self.now) } else { None };
        }
        Ok(())
    }

    fn fire_timers(&mut self) {
        while let Some(fault) = self.faults.pop_due(self.now) {
            // A fault with nothing to hit is dropped, and a failed restart leaves the ResourceManager down.
            let _ = self.apply(fault);
        }
        while let Some(message) = self.network.pop_due(self.now) {
            self.post(message);
            self.pump();
        }
        while self.take_turn() {
            self.pump();
        }
        self.turn = Turn::Everybody;
        // Last, so that a cluster which was not run for a while hears from everyone before it expires anyone.
        if self.rm_deadline().is_some_and(|due| due <= self.now) {
            self.wake_rm();
            self.pump();
        }
    }

    /// Wakes the next node or ApplicationMaster that is due, parked or not. Returns whether there was one.
    fn take_turn(&mut self) -> bool {
        let alarm = self.alarms.first_due(self.now);
        let limit = match alarm {
            Some((due, _)) if due < self.now => 0,
            Some((_, Sleeper::Node(index))) => index,
            Some((_, Sleeper::Master(_))) | None => usize::MAX,
        };
        if let Some((index, node)) = self.wanted_now(limit) {
            self.turn = Turn::Of(Sleeper::Node(index));
            self.offer(node);
            return true;
        }
        let Some((due, sleeper)) = alarm else { return false };
        self.alarms.remove_first();
        let is_done = matches!(sleeper, Sleeper::Master(id) if self.stand_in(id));
        if due == self.now {
            self.turn = self.turn.max(Turn::Of(sleeper));
        }
        match sleeper {
            Sleeper::Node(index) => self.wake_node(index),
            Sleeper::Master(_) if is_done => {}
            Sleeper::Master(id) => self.wake_master(id),
        }
        true
    }

    fn wants_nudge(&self) -> bool {
        P::EAGER && self.nudged_for != self.activity
    }

    /// Brings a heartbeat forward on every node, and then on every ApplicationMaster, which fetches what they brought.
    fn nudge(&mut self) {
        self.nudged_for = self.activity;
        for index in 0..self.nodes.len() {
            self.post(Message::ToNode(self.node_run(index), Box::new(NmInput::Nudge)));
        }
        self.pump();
        self.queue.extend(self.masters.running.keys().map(|&id| Message::ToMaster(id, Box::new(AmInput::Nudge))));
        self.pump();
    }

    fn check_rm(&self) -> Result<(), RunError> {
        match &self.rm.machine {
            Err(why) if !self.rm.is_failing_over => Err(RunError::RmDown(why.clone())),
            _ => Ok(()),
        }
    }

    /// Booked faults, late deliveries, and busy ApplicationMasters and nodes.
    pub(crate) fn under_way(&self) -> impl Iterator<Item = Awaited> {
        let faults = self.faults.booked.iter();
        let masters =
            self.masters.running.values().filter(|master| master.frozen.is_none() && master.machine.is_busy());
        let nodes = self.nodes.values().filter(|node| node.is_busy());
        (faults.map(|(&(time, _), fault)| Awaited::Fault(self.since_start(time), fault.clone())))
            .chain(self.network.deliveries().map(|time| Awaited::Delivery(self.since_start(time))))
            .chain(masters.map(|master| Awaited::Master(master.attempt)))
            .chain(nodes.map(|node| Awaited::Node(node.id.clone())))
    }

    /// The applications that have not ended, and what their queues still ask for.
    fn unfinished(&mut self) -> Vec<Awaited> {
        let mut ids: Vec<_> = self.rm.live.iter().copied().collect();
        ids.sort_unstable();
        let (mut awaited, mut queues) = (Vec::new(), Set::default());
        for report in ids.into_iter().filter_map(|id| self.report(id).ok()) {
            awaited.push(Awaited::Application { id: report.id, state: report.state, containers: report.containers });
            queues.insert(report.queue);
        }
        let user = self.user.clone();
        let queues = queues.iter().filter_map(|queue| self.queue_info(&user, queue).ok()?);
        let wanting = queues.filter(|queue| queue.pending != Resource::ZERO);
        awaited.extend(wanting.map(|queue| Awaited::Demand { queue: queue.name, pending: queue.pending }));
        awaited
    }

    pub(crate) fn stall(&mut self, limit: Duration, awaited: Vec<Awaited>) -> RunError {
        let events = self.events().skip(self.events().len().saturating_sub(LAST_EVENTS)).cloned().collect();
        RunError::TimedOut(Box::new(Stall { limit, awaited, events, account: P::account(self) }))
    }
}
