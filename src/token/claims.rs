use std::sync::Arc;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use smallvec::{Array, SmallVec};

use super::{KeyId, KeyKind, MasterKey};
use crate::records::{
    AmRmToken, AttemptId, Container, ContainerId, ContainerToken, ExecutionType, NmToken, NodeId, Opaque, Resource,
    Text, Timestamp,
};

/// Why a token was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum TokenError {
    /// It is empty, cut short or of another kind.
    #[error("the token is missing, malformed or of another kind")]
    Malformed,
    /// Its key is not among those accepted.
    #[error("the token's key is unknown or retired")]
    UnknownKey,
    /// It was changed after it was signed.
    #[error("the token's signature does not match")]
    Forged,
}

/// What an [`AmRmToken`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MasterClaims {
    /// The attempt that its holder speaks for.
    pub attempt: AttemptId,
}

impl MasterClaims {
    /// Signs the claims.
    pub fn sign(&self, key: &MasterKey) -> AmRmToken {
        AmRmToken(seal(KeyKind::Master, self, key))
    }

    /// The claims of a token that one of `keys` signed.
    pub fn verify<'k>(token: &AmRmToken, keys: impl IntoIterator<Item = &'k MasterKey>) -> Result<Self, TokenError> {
        open(KeyKind::Master, token.as_bytes(), keys)
    }
}

/// What an [`NmToken`] says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeClaims {
    /// The attempt that its holder speaks for.
    pub attempt: AttemptId,
    /// The node that it may call.
    pub node: NodeId,
    /// Who submitted the application.
    pub user: Text,
}

impl NodeClaims {
    /// Signs the claims.
    pub fn sign(&self, key: &MasterKey) -> NmToken {
        NmToken { node: self.node.clone(), token: Opaque(seal(KeyKind::Node, self, key)) }
    }

    /// The claims of a token that one of `keys` signed.
    pub fn verify<'k>(token: &NmToken, keys: impl IntoIterator<Item = &'k MasterKey>) -> Result<Self, TokenError> {
        open(KeyKind::Node, token.token.as_bytes(), keys)
    }
}

/// What a [`ContainerToken`] says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContainerClaims {
    /// The container that may be started.
    pub id: ContainerId,
    /// Its version.
    pub version: u32,
    /// Where.
    pub node: NodeId,
    /// Who submitted the application.
    pub user: Text,
    /// Its size.
    pub resource: Resource,
    /// The priority of its ask.
    pub priority: i32,
    /// The request id of its ask.
    pub request_id: i64,
    /// Its node's partition; empty for the default one.
    pub node_label: Text,
    /// Whether it is for the ApplicationMaster.
    pub is_master: bool,
    /// Guaranteed or opportunistic.
    pub execution_type: ExecutionType,
    /// Its allocation tags.
    pub tags: Option<Arc<[Text]>>,
    /// When it was allocated.
    pub created: Timestamp,
    /// The last moment at which it may be started.
    pub expires: Timestamp,
    /// When the ResourceManager that granted it started.
    pub rm_started: Timestamp,
}

impl ContainerClaims {
    /// Signs the claims.
    pub fn sign(&self, key: &MasterKey) -> ContainerToken {
        ContainerToken(seal(KeyKind::Container, self, key))
    }

    /// The claims of a token that one of `keys` signed. Expiry and node are the caller's to check.
    pub fn verify<'k>(
        token: &ContainerToken,
        keys: impl IntoIterator<Item = &'k MasterKey>,
    ) -> Result<Self, TokenError> {
        open(KeyKind::Container, token.as_bytes(), keys)
    }

    /// The container that the claims describe, with `token` as its token.
    pub fn into_container(self, token: ContainerToken) -> Container {
        let Self { id, version, node, resource, priority, request_id, execution_type, tags, .. } = self;
        Container { id, node, resource, priority, request_id, version, execution_type, tags, token }
    }
}

impl KeyId {
    /// The key that a token's bytes name. That proves nothing until the token is verified.
    pub fn of_token(bytes: &[u8]) -> Option<Self> {
        bytes.get(1..)?.first_chunk().copied().map(Self)
    }
}

/// The kind's byte and the key's id.
const HEADER: usize = 5;

fn seal<A: Array<Item = u8>>(kind: KeyKind, claims: &impl Serialize, key: &MasterKey) -> SmallVec<A> {
    let signed = (kind as u8, key.id(), claims);
    // Claims with short names fit one BLAKE3 block, and their token needs no allocation.
    let mut buffer = [0; 128];
    let mut bytes = match postcard::to_slice(&signed, &mut buffer) {
        Ok(bytes) => SmallVec::from_slice(bytes),
        Err(_) => SmallVec::from_vec(postcard::to_allocvec(&signed).expect("claims are plain data")),
    };
    let signature = blake3::keyed_hash(key.bytes(), &bytes);
    bytes.extend_from_slice(signature.as_bytes());
    bytes
}

fn open<'k, C: DeserializeOwned>(
    kind: KeyKind,
    bytes: &[u8],
    keys: impl IntoIterator<Item = &'k MasterKey>,
) -> Result<C, TokenError> {
    let (signed, signature) = bytes.split_last_chunk::<{ blake3::OUT_LEN }>().ok_or(TokenError::Malformed)?;
    let id = KeyId::of_token(signed).filter(|_| signed[0] == kind as u8).ok_or(TokenError::Malformed)?;
    let key = keys.into_iter().find(|key| key.id() == id).ok_or(TokenError::UnknownKey)?;
    // `Hash` compares in constant time.
    if blake3::keyed_hash(key.bytes(), signed) != *signature {
        return Err(TokenError::Forged);
    }
    postcard::from_bytes(&signed[HEADER..]).map_err(|_| TokenError::Malformed)
}
