//! Listing and firing the ResourceManager's timers.

use super::{AppRef, ResourceManager, Timer, TimerKind, application::AppEvent, attempt::AttemptEvent, watch::Watch};
use crate::records::{AttemptId, ContainerStatus, ExitStatus, NodeState, Text, Timestamp, Trigger};

impl ResourceManager {
    /// Everything that the ResourceManager is waiting for, so that a stuck test can say what that is.
    pub fn timers(&self) -> impl Iterator<Item = Timer> {
        let timer = |kind, since, due| Timer { kind, since, due };
        let nodes = self.silent_nodes.iter();
        let nodes =
            nodes.map(move |(node, at, due)| timer(TimerKind::NodeLiveness(self.nodes[node].id.clone()), at, due));
        let masters = self.silent_masters.iter();
        let masters = masters.map(move |(app, at, due)| timer(TimerKind::MasterLiveness(self.watched(app)), at, due));
        let exits = self.exiting_masters.iter();
        let exits = exits.map(move |(app, at, due)| timer(TimerKind::MasterExit(self.watched(app)), at, due));
        let starts = self.allocations.timers().filter_map(move |(key, at, due)| {
            Some(timer(TimerKind::ContainerStart(self.books().container(key)?.id()), at, due))
        });
        let deadlines = self.deadlines.iter().map(move |((due, kind), at)| timer(kind.clone(), *at, *due));
        let keys = self.keys.rings().into_iter();
        let keys = keys.filter_map(move |ring| Some(timer(TimerKind::KeyRoll, ring.since, ring.due()?)));
        let policy = self.scheduler.policy().poll_timeout().map(|due| timer(TimerKind::Policy, self.now, due));
        nodes.chain(masters).chain(exits).chain(starts).chain(deadlines).chain(keys).chain(policy)
    }

    fn watched(&self, app: AppRef) -> AttemptId {
        self.apps[app].attempt().id
    }

    pub(super) fn next_due(&self) -> Option<Timestamp> {
        let [master_key, node_key, container_key] = self.keys.rings().map(|ring| ring.due());
        let dues = [
            self.silent_nodes.next_due(),
            self.silent_masters.next_due(),
            self.exiting_masters.next_due(),
            self.allocations.next_due(),
            self.deadlines.first_key_value().map(|((due, _), _)| *due),
            master_key,
            node_key,
            container_key,
            self.scheduler.policy().poll_timeout(),
        ];
        // A deadline that has saturated never comes.
        let first = dues.iter().fold(Timestamp::MAX, |first, due| first.min(due.unwrap_or(Timestamp::MAX)));
        (first < Timestamp::MAX).then_some(first)
    }

    /// Fires what is due, kind by kind. All that one timer raises is handled before the next fires.
    pub(super) fn fire_timers(&mut self) {
        if self.next_due().is_none_or(|due| due > self.now) {
            return;
        }
        for node in by_name(self.silent_nodes.due_by(self.now), |node| self.nodes[node].id.to_string()) {
            self.retire_node(node, Trigger::Expire, NodeState::Lost);
            self.run();
        }
        self.expire_masters(|rm| &mut rm.silent_masters);
        self.expire_masters(|rm| &mut rm.exiting_masters);
        let name = |key| self.books().container(key).map(|found| found.id().to_string()).unwrap_or_default();
        for key in by_name(self.allocations.due_by(self.now), name) {
            if let Some(ended) = self.scheduler.end_container(key) {
                self.end_container(ended, Trigger::Expire, ExitStatus::ABORTED, ContainerStatus::EXPIRED);
                self.run();
            }
        }
        while let Some(first) = self.deadlines.first_entry().filter(|first| first.key().0 <= self.now) {
            match first.remove_entry().0.1 {
                TimerKind::Lifetime(id) => {
                    let reason = Text::from(format!("Application {id} was killed at the end of its lifetime"));
                    let app = self.apps.find(id).expect("an application's deadline goes before it does");
                    self.tell_application(app, AppEvent::Kill(reason));
                }
                TimerKind::Reservations => self.follow_plans(true),
                TimerKind::ContainerGrowth(id) => self.undo_growth(id),
                TimerKind::Decommission(id) => {
                    self.retire_node(self.nodes_by_id[&id], Trigger::Decommission, NodeState::Decommissioned);
                }
                _ => {}
            }
            self.run();
        }
        self.roll_keys();
        self.scheduler.handle_timeout();
        self.act_on_decisions();
    }

    fn expire_masters(&mut self, watch: fn(&mut Self) -> &mut Watch<AppRef>) {
        let now = self.now;
        let overdue: Vec<_> = watch(self).due_by(now).collect();
        for app in by_name(overdue, |app| self.watched(app).to_string()) {
            if watch(self).cancel(app) {
                self.tell_attempt(app, AttemptEvent::Expire);
                self.run();
            }
        }
    }
}

/// Timers of one kind fire in the order of their ids as text, as they do in the oracle.
fn by_name<K: Copy>(keys: impl IntoIterator<Item = K>, name: impl Fn(K) -> String) -> Vec<K> {
    let mut keys = Vec::from_iter(keys);
    keys.sort_by_cached_key(|key| name(*key));
    keys
}
