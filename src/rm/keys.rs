//! The three signing keys and their roll-over.

use super::{ResourceManager, RmConfig, events::Event, stored};
use crate::{
    protocol::NodeKeys,
    records::Timestamp,
    token::{KeyId, KeyKind, MasterKey, Secret},
};

/// The keys of one kind of token.
#[derive(Debug)]
pub(super) struct Ring {
    pub(super) current: MasterKey,
    pub(super) next: Option<MasterKey>,
    /// When the ring last changed.
    pub(super) since: Timestamp,
    rolls: Timestamp,
    /// When `next` replaces `current`. A new AM-RM key has no such time until it is stored.
    switches: Option<Timestamp>,
}

impl Ring {
    pub(super) fn accepted(&self) -> impl Iterator<Item = &MasterKey> {
        std::iter::once(&self.current).chain(&self.next)
    }

    /// The next key once it may be handed out, or else the current one.
    pub(super) fn newest(&self) -> &MasterKey {
        self.switches.and(self.next.as_ref()).unwrap_or(&self.current)
    }

    pub(super) fn due(&self) -> Option<Timestamp> {
        if self.next.is_some() { self.switches } else { Some(self.rolls) }
    }
}

#[derive(Debug)]
pub(super) struct Keys {
    secret: Secret,
    serial: u64,
    pub(super) master: Ring,
    pub(super) node: Ring,
    pub(super) container: Ring,
}

impl Keys {
    pub(super) fn new(secret: Secret, config: &RmConfig, started: Timestamp, now: Timestamp) -> Self {
        let [master, node, container] = [KeyKind::Master, KeyKind::Node, KeyKind::Container].map(|kind| {
            let rolls = now + config.key_periods(kind).0;
            Ring { current: secret.key(kind, started, 0), next: None, since: now, rolls, switches: None }
        });
        Self { secret, serial: 0, master, node, container }
    }

    pub(super) fn rings(&self) -> [&Ring; 3] {
        [&self.master, &self.node, &self.container]
    }

    fn ring(&mut self, kind: KeyKind) -> &mut Ring {
        match kind {
            KeyKind::Master => &mut self.master,
            KeyKind::Node => &mut self.node,
            KeyKind::Container => &mut self.container,
        }
    }

    pub(super) fn for_registration(&self) -> NodeKeys {
        NodeKeys { container: self.container.current.clone(), node: self.node.current.clone() }
    }

    /// The newest keys, for a node that lacks one of them.
    pub(super) fn for_heartbeat(&self, known: NodeKeys<KeyId>) -> Option<Box<NodeKeys>> {
        let (container, node) = (self.container.newest(), self.node.newest());
        (known != NodeKeys { container: container.id(), node: node.id() })
            .then(|| Box::new(NodeKeys { container: container.clone(), node: node.clone() }))
    }
}

impl ResourceManager {
    pub(super) fn roll_keys(&mut self) {
        for kind in [KeyKind::Master, KeyKind::Node, KeyKind::Container] {
            // A switch that comes late may find the next roll due as well.
            self.switch_key(kind);
            self.make_next_key(kind);
        }
    }

    fn switch_key(&mut self, kind: KeyKind) {
        if self.keys.ring(kind).switches.is_none_or(|due| due > self.now) {
            return;
        }
        self.keep_replies_whole();
        let ring = self.keys.ring(kind);
        let Some(next) = ring.next.take() else { return };
        (ring.current, ring.switches, ring.since) = (next, None, self.now);
        match kind {
            KeyKind::Master => self.save_master_keys(),
            KeyKind::Node => self.voids.note_key_switch(),
            KeyKind::Container => {}
        }
    }

    fn make_next_key(&mut self, kind: KeyKind) {
        let ring = self.keys.ring(kind);
        if ring.next.is_some() || ring.rolls > self.now {
            return;
        }
        (ring.since, ring.rolls) = (self.now, self.now + self.config.key_periods(kind).0);
        self.keys.serial += 1;
        self.keys.ring(kind).next = Some(self.keys.secret.key(kind, self.started, self.keys.serial));
        match kind {
            // A token that an unstored key had signed would be void after a crash.
            KeyKind::Master => self.save_master_keys(),
            KeyKind::Node | KeyKind::Container => self.hand_out_next_key(kind),
        }
    }

    /// Starts the time in which the holders of the old key get the new one.
    pub(super) fn hand_out_next_key(&mut self, kind: KeyKind) {
        let switches = self.now + self.config.key_periods(kind).1;
        let ring = self.keys.ring(kind);
        ring.switches = ring.next.as_ref().map(|_| switches);
    }

    pub(super) fn save_master_keys(&mut self) {
        let ring = &self.keys.master;
        let next = ring.next.as_ref().map(|key| *key.bytes());
        let keys = stored::MasterKeys { current: *ring.current.bytes(), next };
        self.persist(|_| stored::put(stored::KEYS.to_owned(), &keys), next.map(|_| Event::MasterKeySaved));
    }
}
