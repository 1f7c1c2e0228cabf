//! The state store as a host sees it: values under keys.

use std::{collections::BTreeMap, fmt};

use super::{ConfigError, stored};
use crate::{
    protocol::AskError,
    records::{AmRmToken, ApplicationId, AttemptId},
    token::{MasterClaims, MasterKey},
};

/// One write to the state store. Values hold keys and credentials: keep them from other users.
#[derive(Clone, PartialEq, Eq)]
pub enum Record {
    /// Store `value` under `key`, in place of any other.
    Put {
        /// A short name.
        key: String,
        /// Bytes that begin with their format version.
        value: Vec<u8>,
    },
    /// Remove what is under `key`, if anything.
    Delete {
        /// The name.
        key: String,
    },
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Put { key, value } => write!(f, "Put({key}, {} bytes)", value.len()),
            Self::Delete { key } => write!(f, "Delete({key})"),
        }
    }
}

/// What a series of [`Record`]s adds up to, and all that a ResourceManager needs to
/// [recover](super::ResourceManager::recover).
#[derive(Clone, Default, PartialEq, Eq)]
pub struct StoredState(BTreeMap<String, Vec<u8>>);

impl StoredState {
    /// Makes one write.
    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Put { key, value } => self.0.insert(key, value),
            Record::Delete { key } => self.0.remove(&key),
        };
    }

    /// Every key and its value, by key.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &[u8])> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_slice()))
    }

    /// Signs a token for any attempt with the newest stored key, if there is one. With it a test can make calls that
    /// no real ApplicationMaster could.
    pub fn master_token(&self, attempt: AttemptId) -> Option<AmRmToken> {
        let keys: stored::MasterKeys = stored::decode(stored::KEYS, self.0.get(stored::KEYS)?).ok()?;
        Some(MasterClaims { attempt }.sign(&MasterKey::from_bytes(keys.next.unwrap_or(keys.current))))
    }
}

impl Extend<Record> for StoredState {
    fn extend<I: IntoIterator<Item = Record>>(&mut self, records: I) {
        records.into_iter().for_each(|record| self.apply(record));
    }
}

impl fmt::Debug for StoredState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StoredState").field(&self.0.keys()).finish()
    }
}

/// Why a ResourceManager could not start from a store.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecoverError {
    /// The settings are invalid.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// A record is in a format that this release does not know.
    #[error("the stored record {key:?} has format version {version}, which needs a later release")]
    Version {
        /// Its key.
        key: String,
        /// Its format version.
        version: u8,
    },
    /// A record cannot be read.
    #[error("the stored record {key:?} is damaged")]
    Damaged {
        /// Its key.
        key: String,
    },
    /// The settings lack something that an unfinished application needs.
    #[error("{id} cannot be recovered with these settings: {cause}")]
    Application {
        /// Which.
        id: ApplicationId,
        /// What its ApplicationMaster's container lacks.
        cause: AskError,
    },
    /// The store has seen as many restarts as container ids can count.
    #[error("the store has used up its 2^24 epochs")]
    EpochsExhausted,
}
