//! After the last step: the cluster is mended, all work that fits must be placed, and nothing may be left.

use super::{
    GPU,
    nodes::{GRACE_ROUNDS, Node},
    ours,
    world::World,
};
use crate::{
    fuzz::leak::still_counted,
    protocol::{AllocateRequest, ClientProtocol},
    records::{ApplicationId, AttemptState, Container, ExitStatus, Resource, ResourceRequest, Text, secs},
    rm::RmInput,
    scheduler::Blocked,
};

/// After this many rounds in which nothing came, each twice as long after the last, nothing is taken to be coming. That
/// is a day and a half, so every timer has fired, and more offers than a locality delay on four nodes lets pass.
const PATIENCE: u32 = 17;

/// An ask for more is withdrawn, as serving it would take too long.
const MOST_CONTAINERS: u32 = 20;

/// A ResourceManager that still hands out containers after this many rounds never stops.
const MOST_ROUNDS: u32 = 10_000;

impl World<'_> {
    pub(super) fn wind_up(&mut self) {
        self.note(format_args!("the script is over, and the cluster is mended"));
        self.catch_up();
        if self.store.has_failed {
            self.restart();
        }
        if self.is_honest {
            self.mend_nodes();
            (0..GRACE_ROUNDS + 2).for_each(|_| self.round(secs(1)));
            self.note(format_args!("from here on, containers exit once started, and masters finish once served"));
            self.serve_everyone();
        }
        for app in self.unfinished() {
            self.kill(app);
        }
        if !self.is_honest {
            (0..self.nodes.len()).for_each(|node| self.leave(node));
        }
        for round in 0..PATIENCE {
            if self.leak().is_none() && self.unfinished().is_empty() {
                break;
            }
            self.round(secs(1 << round));
        }
        self.audit();
        if let Some(&app) = self.unfinished().first() {
            let id = self.applications[app].id;
            self.trial.violate("application never ends", format_args!("{id} outlasts its kill"));
        }
        if let Some(leak) = self.leak() {
            self.trial.violate("resources leak", format_args!("every application has ended, but {leak}"));
        }
    }

    fn mend_nodes(&mut self) {
        for node in 0..self.nodes.len() {
            self.tell(RmInput::Recommission { host: self.nodes[node].id.host.clone() });
        }
        // A node that was decommissioned hears so only now, and then starts again.
        for _ in 0..2 {
            for node in 0..self.nodes.len() {
                if self.revive(node).is_some() && !self.nodes[node].is_up {
                    self.boot(node, self.node_size(8192, 8, 2));
                }
            }
            self.round(secs(1));
        }
    }

    fn unfinished(&mut self) -> Vec<usize> {
        (0..self.applications.len()).filter(|&app| self.report(app).is_some_and(|it| !it.state.is_final())).collect()
    }

    fn kill(&mut self, app: usize) {
        let (user, id) = (self.applications[app].user, self.applications[app].id);
        self.note(format_args!("{id} is killed"));
        _ = self.kill_application(user, id);
    }

    /// Plays rounds until every application has ended. They may stand in each other's way, so whenever nothing moves
    /// the newest is killed. The last one has no such excuse.
    fn serve_everyone(&mut self) {
        let mut idle = 0;
        for _ in 0..MOST_ROUNDS {
            let (before, unfinished) = (self.progress, self.unfinished());
            let Some(&last) = unfinished.last().filter(|_| !self.trial.has_failed()) else { return };
            if idle == PATIENCE {
                self.check_ends_are_told();
                if unfinished.len() == 1 {
                    return self.check_fitting_work(last);
                }
                self.kill(last);
            }
            self.end_tasks();
            let living: Vec<_> = (0..self.masters.len()).filter(|&master| self.is_alive(master)).collect();
            living.into_iter().for_each(|master| self.work_off(master));
            self.round(secs(1 << (idle % PATIENCE)));
            idle = if self.progress == before { idle % PATIENCE + 1 } else { 0 };
        }
        self.trial.violate("grants never end", format_args!("they still come after {MOST_ROUNDS} rounds"));
    }

    fn end_tasks(&mut self) {
        let is_master = |id| self.masters.iter().any(|master| master.own.as_ref().is_some_and(|own| own.id == id));
        let tasks: Vec<_> =
            self.nodes.iter().flat_map(Node::running).map(|it| it.id).filter(|&id| !is_master(id)).collect();
        tasks.into_iter().for_each(|id| self.end_on_node(id, ExitStatus::SUCCESS));
    }

    /// Withdraws what a master could wait for in vain, and finishes it once it has had the rest.
    fn work_off(&mut self, index: usize) {
        let master = &self.masters[index];
        // A later attempt may have inherited a blacklist.
        let is_shunned = |host: &Text| master.attempt.number() > 1 || master.blacklist.contains(host);
        let unblacklist = self.nodes.iter().map(|node| node.id.host.clone()).filter(is_shunned).collect();
        let mut request = AllocateRequest { unblacklist, ..Default::default() };
        let mut waits = !master.holds.is_empty();
        for (&(priority, id), want) in &master.wants {
            let is_plain =
                !want.is_choosy && want.at_least <= MOST_CONTAINERS && self.fits(&want.size, master.own.as_ref());
            waits |= is_plain && want.at_least > 0;
            if !is_plain && want.size != Resource::ZERO {
                let withdrawal = match want.is_opportunistic && self.subject.config.opportunistic {
                    true => ResourceRequest::new(want.size.clone(), 0).opportunistic(),
                    false => ResourceRequest::new(Resource::ZERO, 0),
                };
                request.asks.push(withdrawal.priority(priority).request_id(id));
            }
        }

        if !waits {
            self.finish(index);
        } else if request != AllocateRequest::default() {
            self.allocate_as(index, request);
        }
    }

    /// Whether some node has room for a container of this size, however it is rounded, beside an application's master.
    fn fits(&self, size: &Resource, master: Option<&Container>) -> bool {
        let least = &self.subject.config.minimum_allocation;
        let round_up = |amount: i64, step: i64| amount.max(1).saturating_add(step - 1) / step * step;
        let memory =
            round_up(size.memory_mb, least.memory_mb.max(1)).max(round_up(size.memory_mb.max(least.memory_mb), 1024));
        let cores = round_up(size.vcores, least.vcores.max(1));
        let is_sound = size.memory_mb > 0 && size.vcores > 0 && size.get(GPU) >= 0;
        is_sound
            && self.nodes.iter().filter(|node| node.is_up).any(|node| {
                let taken = master.filter(|own| own.node == node.id).map_or(Resource::ZERO, |own| own.resource.clone());
                node.capacity.as_ref().is_some_and(|capacity| {
                    memory <= capacity.memory_mb - taken.memory_mb
                        && cores <= capacity.vcores - taken.vcores
                        && size.get(GPU) <= capacity.get(GPU)
                })
            })
    }

    fn check_ends_are_told(&mut self) {
        let living =
            (0..self.masters.len()).filter(|&master| self.is_alive(master)).map(|master| &self.masters[master]);
        if let Some((attempt, id)) = living.filter_map(|it| Some((it.attempt, *it.holds.keys().next()?))).next() {
            self.require(false, "end is never told", format_args!("{id} no longer runs, and {attempt} never hears so"));
        }
    }

    /// Blames the ResourceManager if an application that has the cluster to itself still waits for what would fit.
    fn check_fitting_work(&mut self, app: usize) {
        let Some(attempt) = self.report(app).and_then(|report| report.attempt) else { return };
        let id = self.applications[app].id;
        let master = (0..self.masters.len()).find(|&it| self.masters[it].attempt == attempt.id && self.is_alive(it));
        let size = &self.applications[app].master_size;
        let awaited = match master.map(|master| &self.masters[master]) {
            Some(master) => master.wants.iter().find(|(_, want)| want.at_least > 0).map(|((priority, id), want)| {
                format!("{} of {} at priority {priority} with request id {id}", want.at_least, want.size)
            }),
            None if attempt.state == AttemptState::Scheduled && self.fits(size, None) => {
                Some(format!("its ApplicationMaster's container of {size}"))
            }
            None => None,
        };
        let is_excused = || {
            self.is_held_by_a_limit(id)
                || self.holds_for_a_later_ask(id)
                || master.is_some_and(|it| self.is_own_obstacle(it))
        };
        if let Some(awaited) = awaited.filter(|_| !is_excused()) {
            let detail = format_args!("{id} is alone on a cluster with room for it, and waits for ever for {awaited}");
            self.require(false, "work that fits is never placed", detail);
        }
    }

    /// Whether the policy puts the wait down to one of its limits, and counts no more against that than is really used.
    fn is_held_by_a_limit(&self, id: ApplicationId) -> bool {
        let Some(rm) = ours(&*self.rm) else { return false };
        rm.why_pending(id).unwrap_or_default().iter().any(|pending| match &pending.reason {
            Blocked::QueueMaximum { used, .. }
            | Blocked::UserLimit { used, .. }
            | Blocked::MasterLimit { used, .. } => used.memory_mb <= rm.books().usage().used.memory(),
            Blocked::RunningApplications { limit, .. } => *limit == 0,
            Blocked::Label { .. } => true,
            // Sizes are capped by the largest node. If all were drained to nothing at the time, the ask is for nothing.
            _ if pending.size.memory_mb == 0 => true,
            Blocked::Blacklisted { .. } => self.subject.config.master_blacklisting,
            _ => false,
        })
    }

    /// Whether it holds a node that its own containers leave too small, for an ask that comes after another. Hadoop's
    /// Capacity Scheduler then counts the hold against the first ask, and never gives it up.
    fn holds_for_a_later_ask(&self, id: ApplicationId) -> bool {
        let Some(books) = ours(&*self.rm).map(|rm| rm.books()) else { return false };
        books.nodes().any(|(_, node)| {
            let Some((hold, app)) = node.hold().and_then(|hold| Some((hold, books.application(hold.app)?))) else {
                return false;
            };
            let is_later = app.demand().iter().next().is_some_and(|(first, _)| first != hold.key);
            app.id() == id && is_later && !hold.size.fits(node.free())
        })
    }

    fn leak(&mut self) -> Option<String> {
        let running = self.nodes.iter().find_map(|node| node.running().next());
        running.map(|it| format!("{} is left to run on {}", it.id, it.node)).or_else(|| still_counted(self, "ann"))
    }
}
