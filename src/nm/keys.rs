use std::{iter, mem};

use crate::{
    protocol::{NodeKeys, NodeRegistrationResponse},
    records::Timestamp,
    token::{KeyId, MasterKey},
};

/// What the RM has given the node to check tokens with.
#[derive(Debug)]
pub(super) struct Keys {
    pub(super) container: Ring,
    pub(super) node: Ring,
    pub(super) rm_started: Timestamp,
}

impl Keys {
    /// The keys after a registration. The old ones are kept, so that tokens from before an RM restart are recognised.
    pub(super) fn registered(
        old: Option<Self>,
        NodeRegistrationResponse { keys, rm_started }: NodeRegistrationResponse,
    ) -> Self {
        match old {
            Some(mut old) => {
                old.update(keys);
                Self { rm_started, ..old }
            }
            None => Self { container: Ring::new(keys.container), node: Ring::new(keys.node), rm_started },
        }
    }

    pub(super) fn update(&mut self, keys: NodeKeys) {
        self.container.update(keys.container);
        self.node.update(keys.node);
    }

    pub(super) fn ids(&self) -> NodeKeys<KeyId> {
        NodeKeys { container: self.container.newest.id(), node: self.node.newest.id() }
    }
}

/// The newest key of one kind, and the one before.
#[derive(Debug)]
pub(super) struct Ring {
    newest: MasterKey,
    previous: Option<MasterKey>,
}

impl Ring {
    fn new(newest: MasterKey) -> Self {
        Self { newest, previous: None }
    }

    fn update(&mut self, key: MasterKey) {
        if key != self.newest {
            self.previous = Some(mem::replace(&mut self.newest, key));
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &MasterKey> {
        iter::once(&self.newest).chain(&self.previous)
    }
}
