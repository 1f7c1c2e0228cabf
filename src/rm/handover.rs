//! Handing containers to an ApplicationMaster, with their tokens.

use super::{
    AppRef, ResourceManager,
    last_reply::{Grant, Grants},
};
use crate::{
    collections::arrange,
    records::{AllocationState as State, Container, ContainerToken, NmToken, NodeId, Text, Trigger},
    scheduler::{Allocation, Books, ContainerKey},
    token::{ContainerClaims, NodeSigner},
};

impl ResourceManager {
    /// Hands over an application's new containers with their tokens, and the NM tokens that it lacks for them.
    /// If they are alike and consecutive, `grants` gets an entry for each.
    #[inline]
    pub(super) fn pull_containers(
        &mut self,
        app: AppRef,
        containers: &mut Vec<Container>,
        nm_tokens: &mut Vec<NmToken>,
        grants: &mut Grants,
    ) {
        let mut keys = std::mem::take(&mut self.pulled);
        if let Some(key) = self.apps[app].key {
            self.scheduler.pull_into(key, &mut keys);
        }
        if !keys.is_empty() {
            let is_one_run = self.sign_containers(app, &keys, containers);
            for key in &keys {
                self.allocations.acquire(*key, self.now);
            }
            if self.config.trace {
                containers.iter().for_each(|container| {
                    _ = self.move_container(container.id, State::Allocated, Trigger::Acquired, State::Acquired)
                });
            }
            self.add_nm_tokens(app, &keys, nm_tokens, grants);
            if !is_one_run {
                grants.clear();
            }
            keys.clear();
        }
        self.pulled = keys;
    }

    /// Returns whether the containers are alike and consecutive.
    fn sign_containers(&self, app: AppRef, keys: &[ContainerKey], containers: &mut Vec<Container>) -> bool {
        let (books, mut runs) = (self.scheduler.books(), 0);
        containers.reserve(keys.len());
        for run in keys.chunk_by(|one, other| live(books, *one).is_followed_by(live(books, *other))) {
            let signer = self.claims(app, live(books, run[0])).signer(&self.keys.container.current);
            containers.extend(run.iter().map(|key| {
                let container = live(books, *key);
                let node = &self.nodes[self.nodes_by_key[container.node()]];
                self.describe(container, node.id.clone(), signer.sign(container.id(), &node.words))
            }));
            runs += 1;
        }
        runs == 1
    }

    /// Describes containers that an attempt takes over, by id, with the NM tokens that it lacks for them.
    pub(super) fn inherit(
        &mut self,
        app: AppRef,
        mut keys: Vec<ContainerKey>,
        nm_tokens: &mut Vec<NmToken>,
    ) -> Vec<Container> {
        keys.retain(|key| self.allocations.state(*key).is_some());
        if keys.is_empty() {
            return Vec::new();
        }
        arrange(&mut keys, |key| live(self.books(), *key).id());
        self.add_nm_tokens(app, &keys, nm_tokens, &mut Grants::new());
        let node = |container: &Allocation| self.nodes[self.nodes_by_key[container.node()]].id.clone();
        let containers = keys.iter().map(|key| live(self.books(), *key));
        containers.map(|container| self.describe(container, node(container), ContainerToken::default())).collect()
    }

    /// A container that has been updated, with a new token, and an NM token if its attempt lacks that.
    pub(super) fn reissue(&mut self, app: AppRef, key: ContainerKey, nm_tokens: &mut Vec<NmToken>) -> Container {
        self.add_nm_tokens(app, &[key], nm_tokens, &mut Grants::new());
        self.sign_anew(app, key)
    }

    pub(super) fn sign_anew(&self, app: AppRef, key: ContainerKey) -> Container {
        let mut signed = Vec::new();
        self.sign_containers(app, &[key], &mut signed);
        signed.remove(0)
    }

    /// Has an application's next container on each node come with an NM token.
    pub(super) fn void_nm_tokens(&mut self, app: AppRef) {
        self.apps[app].nodes.void_tokens();
    }

    #[inline(always)]
    fn describe(&self, container: &Allocation, node: NodeId, token: ContainerToken) -> Container {
        Container {
            id: container.id(),
            node,
            resource: container.size().to_resource(self.books().types()),
            priority: container.priority(),
            request_id: container.request_id(),
            version: container.version(),
            execution_type: container.execution_type(),
            tags: container.tags().cloned(),
            token,
        }
    }

    /// What a container's token claims, but for its node.
    #[inline]
    fn claims(&self, app: AppRef, container: &Allocation) -> ContainerClaims {
        let application = &self.apps[app];
        let Container { id, node, resource, priority, request_id, version, execution_type, tags, .. } =
            self.describe(container, NodeId { host: Text::EMPTY, port: 0 }, ContainerToken::default());
        ContainerClaims {
            version,
            user: application.user.clone(),
            resource,
            priority,
            request_id,
            node_label: self.books().partition(container.asked_partition()).label().clone(),
            is_master: !application.is_unmanaged && application.attempt().master.is_none(),
            execution_type,
            tags,
            created: container.created(),
            expires: self.now + self.config.container_expiry,
            rm_started: self.started,
            id,
            node,
        }
    }

    /// Adds a token for each container's node, unless the attempt has had one since the node registered and the key
    /// was switched.
    fn add_nm_tokens(&mut self, app: AppRef, keys: &[ContainerKey], tokens: &mut Vec<NmToken>, grants: &mut Grants) {
        let (application, books, mut signer) = (&mut self.apps[app], self.scheduler.books(), None);
        let attempt = application.attempt().id;
        grants.reserve(keys.len());
        for key in keys {
            let node = &self.nodes[self.nodes_by_key[live(books, *key).node()]];
            let has_token = application.nodes.take_token(node.number, self.nodes_by_id.len(), &self.voids);
            grants.push(Grant { node: node.number, has_token });
            if has_token {
                let signer =
                    signer.get_or_insert_with(|| NodeSigner::new(attempt, &application.user, &self.keys.node.current));
                tokens.push(signer.sign(&node.id, &node.words));
            }
        }
    }
}

#[inline]
fn live(books: &Books, key: ContainerKey) -> &Allocation {
    books.container(key).expect("only live containers are handed over")
}
