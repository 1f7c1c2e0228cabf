use std::sync::Arc;

use constant_time_eq::constant_time_eq;
use serde::{Deserialize, Serialize};

use super::{
    KeyKind, MasterKey,
    seal::{NodeWords, Series, check, peek},
};
use crate::records::{
    AmRmToken, AttemptId, Container, ContainerId, ContainerToken, ExecutionType, NmToken, NodeId, Opaque, Resource,
    Text, Timestamp,
};

/// Why a token was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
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
        AmRmToken(Series::new(KeyKind::Master, self, key).sign(None, None))
    }

    /// The claims of a token that one of `keys` signed.
    pub fn verify<'k>(token: &AmRmToken, keys: impl IntoIterator<Item = &'k MasterKey>) -> Result<Self, TokenError> {
        Ok(peek(check(KeyKind::Master, token.as_bytes(), keys)?).ok_or(TokenError::Malformed)?.0)
    }
}

impl AmRmToken {
    /// The attempt that the token names, which proves nothing.
    #[inline]
    pub(crate) fn claimed_attempt(&self) -> Option<AttemptId> {
        peek(self.as_bytes()).map(|(claims, _): (MasterClaims, _)| claims.attempt)
    }

    /// Compares in constant time.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        constant_time_eq(self.as_bytes(), other.as_bytes())
    }
}

/// What an [`NmToken`] says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeClaims {
    /// The attempt that its holder speaks for.
    pub attempt: AttemptId,
    /// Who submitted the application.
    pub user: Text,
    /// The node that it may call.
    pub node: NodeId,
}

impl NodeClaims {
    /// Signs the claims.
    pub fn sign(&self, key: &MasterKey) -> NmToken {
        NodeSigner::new(self.attempt, &self.user, key).sign(&self.node, &NodeWords::new(&self.node))
    }

    /// The claims of a token that one of `keys` signed.
    pub fn verify<'k>(token: &NmToken, keys: impl IntoIterator<Item = &'k MasterKey>) -> Result<Self, TokenError> {
        let signed = check(KeyKind::Node, token.token.as_bytes(), keys)?;
        let ((attempt, user), tail) = peek(signed).ok_or(TokenError::Malformed)?;
        Ok(Self { attempt, user, node: postcard::from_bytes(tail).or(Err(TokenError::Malformed))? })
    }
}

/// What a [`ContainerToken`] says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContainerClaims {
    /// The container's version.
    pub version: u32,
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
    /// The container that may be started.
    pub id: ContainerId,
    /// Where.
    pub node: NodeId,
}

impl ContainerClaims {
    /// Signs the claims.
    pub fn sign(&self, key: &MasterKey) -> ContainerToken {
        self.clone().into_signer(key).sign(self.id, &NodeWords::new(&self.node))
    }

    /// A signer of claims like these. Their container's number and node do not count.
    #[inline]
    pub(crate) fn into_signer(mut self, key: &MasterKey) -> ContainerSigner {
        (self.id, self.node) = (self.id.attempt().container(0), NodeId { host: Text::EMPTY, port: 0 });
        ContainerSigner(Series::new(KeyKind::Container, &self, key))
    }

    /// What a token claims, which proves nothing.
    pub(crate) fn peek(bytes: &[u8]) -> Option<Self> {
        let (claims, tail) = peek::<Self>(bytes)?;
        let (number, node) = tail.split_first_chunk()?;
        let id = claims.id.attempt().container(u64::from_le_bytes(*number));
        Some(Self { id, node: postcard::from_bytes(node).ok()?, ..claims })
    }

    /// The claims of a token that one of `keys` signed. Expiry and node are the caller's to check.
    pub fn verify<'k>(
        token: &ContainerToken,
        keys: impl IntoIterator<Item = &'k MasterKey>,
    ) -> Result<Self, TokenError> {
        Self::peek(check(KeyKind::Container, token.as_bytes(), keys)?).ok_or(TokenError::Malformed)
    }

    /// The container that the claims describe, with `token` as its token.
    pub fn into_container(self, token: ContainerToken) -> Container {
        let Self { id, version, node, resource, priority, request_id, execution_type, tags, .. } = self;
        Container { id, node, resource, priority, request_id, version, execution_type, tags, token }
    }
}

/// Signs [`NodeClaims`] that differ only in their nodes.
pub(crate) struct NodeSigner(Series<56>);

impl NodeSigner {
    #[inline]
    pub(crate) fn new(attempt: AttemptId, user: &str, key: &MasterKey) -> Self {
        Self(Series::new(KeyKind::Node, &(attempt, user), key))
    }

    #[inline(always)]
    pub(crate) fn sign(&self, node: &NodeId, words: &NodeWords) -> NmToken {
        NmToken { node: node.clone(), token: Opaque(self.0.sign(None, Some(words))) }
    }
}

/// Signs [`ContainerClaims`] of one attempt that differ only in their ids and nodes.
pub(crate) struct ContainerSigner(Series<96>);

impl ContainerSigner {
    #[inline(always)]
    pub(crate) fn sign(&self, id: ContainerId, node: &NodeWords) -> ContainerToken {
        ContainerToken(self.0.sign(Some(id.number()), Some(node)))
    }
}
