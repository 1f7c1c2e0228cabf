//! Loading records into the processor's cache before they are needed. Nothing here changes an answer.
//!
//! With thousands of applications, most of a call's time would go on waiting for one record after another. Each step
//! here reads only what an earlier one has asked for, so that the waits overlap.

use std::mem::offset_of;

use super::{AppRef, NodeRef, ResourceManager, application::Application, attempt::Attempt, node::Node};
use crate::{
    collections::{CROWD, fetch},
    records::{ContainerState, ContainerStatus},
    scheduler::ContainerKey,
};

impl ResourceManager {
    #[inline]
    fn is_crowded(&self) -> bool {
        self.apps.len() >= CROWD
    }

    #[inline]
    fn fetch_for_heartbeat(&self, app: AppRef) {
        fetch(&self.apps[app], offset_of!(Application, attempt) + offset_of!(Attempt, conversation));
    }

    /// Prepares for the next three `allocate` calls. Those who have been silent for longest are the likeliest callers.
    #[inline]
    pub(super) fn foresee_masters(&self) {
        if !self.is_crowded() {
            return;
        }
        let mut callers = self.silent_masters.oldest_first().filter_map(|app| self.apps.get(app));
        if let Some(key) = callers.next().and_then(|next| next.key) {
            self.books().fetch_unseen(key);
        }
        if let Some(second) = callers.next() {
            second.completions.fetch_first();
            second.key.into_iter().for_each(|key| self.books().fetch_application(key));
        }
        callers.next().into_iter().for_each(|third| fetch(third, offset_of!(Application, submitted)));
    }

    /// Prepares for a heartbeat of the node that a host knows as the `holder` of [leases](super::lease).
    pub(crate) fn foresee_holder(&self, holder: usize) {
        let Some(node) = self.leases.node_of(holder).and_then(|node| self.nodes.get(node)) else { return };
        fetch(node, offset_of!(Node, rack));
        node.talk.ended.fetch();
        fetch(node.talk.to_forget.as_ptr(), 1);
        node.talk.last_orders.iter().for_each(|orders| fetch(&**orders, size_of_val(&**orders)));
        if let Some(in_books) = node.key.and_then(|key| self.books().node(key)) {
            fetch(in_books, size_of_val(in_books));
            fetch(in_books.containers().as_ptr(), 1);
        }
    }

    /// Prepares for a node's report of its containers.
    #[inline]
    pub(super) fn foresee_report(&self, node: NodeRef, statuses: &[ContainerStatus]) {
        if !self.is_crowded() {
            return;
        }
        let ended = statuses.iter().filter(|status| status.state == ContainerState::Complete).map(|status| status.id);
        let apps = ended.clone().filter_map(|id| self.apps.find(id.application()));
        apps.clone().for_each(|app| self.fetch_for_heartbeat(app));
        ended.for_each(|id| self.books().fetch_index(id));
        apps.for_each(|app| self.apps[app].nodes.fetch(self.nodes[node].number));
    }

    /// Prepares for the ends of containers in that report.
    #[inline]
    pub(super) fn foresee_ends(&self, keys: impl Iterator<Item = ContainerKey> + Clone) {
        if !self.is_crowded() {
            return;
        }
        let books = self.books();
        keys.clone().for_each(|key| books.fetch_container(key));
        let ending = keys.filter_map(|key| Some((books.container(key)?.app(), key)));
        for (app, _) in ending.clone() {
            books.fetch_application(app);
            self.apps_by_key.get(app).into_iter().for_each(|app| self.apps[*app].completions.fetch_last());
        }
        ending.clone().for_each(|(app, _)| self.scheduler.policy().anticipate(app));
        ending.for_each(|(app, key)| books.fetch_for_end(app, key));
    }

    /// Prepares for following up the grants of an offer.
    #[inline]
    pub(super) fn foresee_grants(&self) {
        if self.is_crowded() {
            self.scheduler.grantees().for_each(|app| self.fetch_for_heartbeat(self.apps_by_key[app]));
        }
    }
}
