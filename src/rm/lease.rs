//! Leases, which stand in for heartbeats that would change nothing, so that a simulator can skip those.
//!
//! A lease is given in place of one heartbeat, and only if that one would be idle. While it lasts, its holder's
//! liveness timer stands still. When it ends, the host says how many heartbeats it stood for and when the last was, and
//! all is as if they had been made.

use std::{sync::Arc, time::Duration};

use slotmap::SecondaryMap;

use super::{AppRef, NodeRef, ResourceManager, last_reply::LastReply, node::Talk};
use crate::{
    protocol::{AllocateResponse, NodeHealth, NodeKeys, response_id_after},
    records::{AmRmToken, AttemptId, ContainerId, ContainerState, NodeId, NodeState, Timestamp},
    scheduler::{Amounts, AppKey, NodeKey},
    token::KeyId,
};

/// The leases of nodes, which are recalled when there is news for them.
#[derive(Debug, Default)]
pub(super) struct Leases {
    /// The host's number for each holder that has not been recalled.
    held: SecondaryMap<NodeRef, usize>,
    recalled: Vec<usize>,
    /// The node that each holder last spoke for, which spares looking up its name.
    nodes: Vec<NodeRef>,
    /// Holders that are draining. Any change may be the one that ends that.
    draining: Vec<NodeRef>,
    /// The keys that the holders have.
    keys: Option<NodeKeys<KeyId>>,
}

impl Leases {
    pub(super) fn node_of(&self, holder: usize) -> Option<NodeRef> {
        self.nodes.get(holder).copied()
    }

    /// Notes that a node's next heartbeat will not be idle.
    #[inline]
    pub(super) fn recall(&mut self, node: NodeRef) {
        if !self.held.is_empty() {
            self.recalled.extend(self.held.remove(node));
        }
    }
}

/// A node's heartbeat, as it would be.
pub(crate) struct NodeBeat<'a, C> {
    pub(crate) node: &'a NodeId,
    pub(crate) response_id: i32,
    pub(crate) health: &'a NodeHealth,
    pub(crate) keys: NodeKeys<KeyId>,
    pub(crate) containers: C,
}

#[derive(Debug)]
pub(crate) struct NodeLease {
    node: NodeRef,
    /// The node's key in the books, if its heartbeats offer it to the policy.
    pub(crate) offers: Option<NodeKey>,
}

/// An ApplicationMaster's (AM's) lease. It is not recalled: the host [renews](ResourceManager::renew_master_lease) it
/// at the AM's first heartbeat after any change, since the headroom may be another by then.
#[derive(Debug)]
pub(crate) struct MasterLease {
    app: AppRef,
    attempt: AttemptId,
    key: Option<KeyId>,
    response_id: i32,
    headroom: Amounts,
    cluster_nodes: usize,
}

impl Talk {
    fn has_heard(&self, mut containers: impl Iterator<Item = (ContainerId, ContainerState)>) -> bool {
        let (mut running, mut previous) = (0, None);
        let knows_all = containers.all(|(id, state)| {
            running += usize::from(state == ContainerState::Running);
            let is_known =
                if state == ContainerState::Running { self.running.contains(&id) } else { self.ended.contains(id) };
            let application = id.application();
            is_known && (previous.replace(application) == Some(application) || self.applications.contains(application))
        });
        knows_all && running == self.running.len()
    }
}

impl ResourceManager {
    fn newest_node_keys(&self) -> NodeKeys<KeyId> {
        NodeKeys { container: self.keys.container.newest().id(), node: self.keys.node.newest().id() }
    }

    /// Gives a lease in place of a heartbeat that would at most offer its node to the policy. The host makes that
    /// offer, and those of later heartbeats, with [`offer_leased`](Self::offer_leased). `holder` is its number for the
    /// node.
    pub(crate) fn lease_node(
        &mut self,
        holder: usize,
        beat: NodeBeat<'_, impl Iterator<Item = (ContainerId, ContainerState)>>,
    ) -> Option<NodeLease> {
        if self.leases.nodes.len() <= holder {
            self.leases.nodes.resize(holder + 1, NodeRef::default());
        }
        self.likely_node = self.leases.nodes[holder];
        let node = self.active_node(beat.node)?;
        (self.leases.nodes[holder], self.likely_node) = (node, node);
        let (record, talk) = (&self.nodes[node], &self.nodes[node].talk);
        let is_in_step = talk.response_id == beat.response_id && beat.keys == self.newest_node_keys();
        // With opportunistic containers, every heartbeat counts in the ranking of the nodes.
        if talk.has_orders() || !is_in_step || self.loads.is_some() {
            return None;
        }
        let is_idle = match (beat.health, record.state) {
            (NodeHealth::Healthy, NodeState::Running | NodeState::Decommissioning) => {
                record.health_report.is_empty() && talk.unread.is_empty() && talk.has_heard(beat.containers)
            }
            (NodeHealth::Unhealthy(report), NodeState::Unhealthy) => *report == record.health_report,
            _ => false,
        };
        let is_draining = record.state == NodeState::Decommissioning;
        if !is_idle || (is_draining && !self.drains_on(node)) {
            return None;
        }
        let offers = record.key.filter(|_| record.state == NodeState::Running);
        self.silent_nodes.suspend(node);
        self.leases.held.insert(node, holder);
        self.leases.draining.extend(is_draining.then_some(node));
        self.leases.keys = Some(beat.keys);
        Some(NodeLease { node, offers })
    }

    /// Whether a heartbeat would neither end a node's draining nor shrink it.
    fn drains_on(&self, node: NodeRef) -> bool {
        let record = &self.nodes[node];
        record.key.and_then(|key| self.books().node(key)).is_some_and(|in_books| {
            *in_books.free() == Amounts::ZERO
                && !(record.talk.applications.is_empty() && in_books.containers().is_empty())
        })
    }

    /// Whether an offer of any node would change nothing.
    pub(crate) fn wants_no_node(&self) -> bool {
        self.scheduler.policy().is_idle(self.books())
    }

    /// Whether an offer of this node might change anything.
    pub(crate) fn wants_node(&self, node: NodeKey) -> bool {
        !self.scheduler.policy().is_idle_on(node, self.books())
    }

    /// Does what an idle heartbeat of a leased node would do at `now`.
    pub(crate) fn offer_leased(&mut self, node: NodeKey, now: Timestamp) {
        self.at(now).serve(|rm| rm.offer(node));
    }

    /// The next holder whose lease the host must end. Ask after anything that may have changed the ResourceManager.
    pub(crate) fn poll_recall(&mut self) -> Option<usize> {
        let newest = self.newest_node_keys();
        let leases = &mut self.leases;
        if leases.keys.take_if(|keys| *keys != newest).is_some() {
            leases.recalled.extend(leases.held.drain().map(|(_, holder)| holder));
        }
        while let Some(node) = leases.draining.pop() {
            leases.recall(node);
        }
        leases.recalled.pop()
    }

    /// Ends a lease that stood for `count` heartbeats, the last of them at `last`.
    pub(crate) fn end_node_lease(&mut self, lease: NodeLease, count: u64, last: Timestamp) {
        self.leases.held.remove(lease.node);
        self.likely_node = lease.node;
        // The timer is gone if the node has been retired meanwhile.
        if self.silent_nodes.resume(lease.node, last) {
            let talk = &mut self.nodes[lease.node].talk;
            (talk.response_id, talk.last_orders) = (response_id_after(talk.response_id, count), None);
        }
    }

    /// Gives a lease in place of an allocate call at `now` with nothing in it, if the reply would have no news either.
    pub(crate) fn lease_master(
        &mut self,
        token: &AmRmToken,
        (response_id, progress): (i32, f32),
        interval: Duration,
        now: Timestamp,
    ) -> Option<MasterLease> {
        let attempt = self.authenticate(token).ok()?;
        let (app, _) = self.hear_from(attempt)?;
        let key = KeyId::of_token(token.as_bytes());
        let mut lease = MasterLease { app, attempt, key, response_id, headroom: Amounts::ZERO, cluster_nodes: 0 };
        let progress = if progress.is_nan() { 0.0 } else { progress.clamp(0.0, 1.0) };
        let is_idle = interval <= self.config.master_expiry
            && self.apps[app].attempt().progress == progress
            && self.renew_master_lease(&mut lease, now);
        is_idle.then(|| {
            self.silent_masters.suspend(app);
            lease
        })
    }

    /// Stands in for the holder's allocate call at `now`. Returns `false`, and does nothing, if there is news for it.
    pub(crate) fn renew_master_lease(&mut self, lease: &mut MasterLease, now: Timestamp) -> bool {
        let Some(key) = self.quiet_key(lease) else { return false };
        self.at(now);
        (lease.headroom, lease.cluster_nodes) = (self.scheduler.headroom(key), self.nodes_for(lease.app));
        true
    }

    /// The application's key in the books, if an empty call would bring its attempt no news and change nothing.
    fn quiet_key(&self, lease: &MasterLease) -> Option<AppKey> {
        let attempt = self.apps.get(lease.app)?.attempt.as_ref().filter(|attempt| attempt.id == lease.attempt)?;
        let is_in_step = attempt.conversation.as_ref()?.last_reply.as_ref()?.response_id == lease.response_id
            && lease.key == Some(self.keys.master.newest().id());
        self.without_news(lease.app).filter(|_| is_in_step)
    }

    /// Ends a lease that stood for `count` calls, the last of them at `last`, and returns the reply to that one.
    pub(crate) fn end_master_lease(
        &mut self,
        lease: MasterLease,
        count: u64,
        last: Timestamp,
    ) -> Arc<AllocateResponse> {
        let reply = Arc::new(AllocateResponse {
            response_id: response_id_after(lease.response_id, count),
            headroom: Some(lease.headroom.to_resource(self.books().types())),
            cluster_nodes: lease.cluster_nodes,
            ..AllocateResponse::default()
        });
        if let Some((app, conversation)) = self.hear_from(lease.attempt) {
            conversation.last_reply =
                Some(LastReply::plain(reply.response_id, reply.headroom.clone(), reply.cluster_nodes));
            self.silent_masters.resume(app, last);
        }
        reply
    }
}
