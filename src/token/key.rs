use std::fmt;

use serde::{Deserialize, Serialize};

use crate::records::Timestamp;

/// What all of a ResourceManager's keys derive from. Whoever knows it can forge any token.
#[derive(Clone)]
pub struct Secret([u8; 32]);

impl Secret {
    /// A secret of these bytes. A real host takes them from the operating system's random source.
    pub const fn new(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// A guessable secret, for tests and simulations that must repeat.
    pub fn from_seed(seed: u64) -> Self {
        Self(blake3::hash(&seed.to_le_bytes()).into())
    }

    /// Key number `serial` of one kind, for the ResourceManager that started at `started`.
    pub fn key(&self, kind: KeyKind, started: Timestamp, serial: u64) -> MasterKey {
        let label = [kind as u64, started.as_millis(), serial].map(u64::to_le_bytes);
        MasterKey::from_bytes(blake3::keyed_hash(&self.0, label.as_flattened()).into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// The kinds of token, each of which has its own keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum KeyKind {
    /// AM-RM tokens.
    Master = 0,
    /// NM tokens.
    Node = 1,
    /// Container tokens.
    Container = 2,
}

/// Names a [`MasterKey`]. It is no secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyId(pub(super) [u8; 4]);

/// A key that signs and checks tokens.
#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MasterKey {
    id: KeyId,
    bytes: [u8; 32],
}

impl MasterKey {
    pub(crate) fn from_bytes(bytes: [u8; 32]) -> Self {
        let [a, b, c, d, ..] = *blake3::hash(&bytes).as_bytes();
        Self { id: KeyId([a, b, c, d]), bytes }
    }

    pub(crate) fn bytes(&self) -> &[u8; 32] {
        &self.bytes
    }

    /// The key's id, which every token that it signs carries.
    pub fn id(&self) -> KeyId {
        self.id
    }
}

impl PartialEq for MasterKey {
    fn eq(&self, other: &Self) -> bool {
        // `Hash` compares in constant time.
        self.id == other.id && blake3::Hash::from(self.bytes) == other.bytes
    }
}

impl Eq for MasterKey {}

impl fmt::Debug for MasterKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MasterKey").field("id", &self.id).finish_non_exhaustive()
    }
}
