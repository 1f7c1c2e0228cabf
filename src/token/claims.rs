use std::sync::Arc;

use constant_time_eq::constant_time_eq;
use serde::{Deserialize, Serialize};

use super::{
    KeyKind, MasterKey,
    seal::{Series, open, peek, seal},
};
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

impl AmRmToken {
    /// The attempt that the token names, which proves nothing.
    pub(crate) fn claimed_attempt(&self) -> Option<AttemptId> {
        peek(self.as_bytes()).map(|claims: MasterClaims| claims.attempt)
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
        NmToken { node: self.node.clone(), token: Opaque(seal(KeyKind::Node, self, key)) }
    }

    pub(crate) fn signer(&self, key: &MasterKey) -> NodeSigner {
        NodeSigner(Series::new(KeyKind::Node, self, &self.node, key))
    }

    /// The claims of a token that one of `keys` signed.
    pub fn verify<'k>(token: &NmToken, keys: impl IntoIterator<Item = &'k MasterKey>) -> Result<Self, TokenError> {
        open(KeyKind::Node, token.token.as_bytes(), keys)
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
        ContainerToken(seal(KeyKind::Container, self, key))
    }

    pub(crate) fn signer(&self, key: &MasterKey) -> ContainerSigner {
        ContainerSigner(Series::new(KeyKind::Container, self, &(self.id.number(), &self.node), key))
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

/// Signs [`NodeClaims`] that differ only in their nodes.
pub(crate) struct NodeSigner(Series<56>);

impl NodeSigner {
    #[inline]
    pub(crate) fn sign(&self, node: &NodeId) -> NmToken {
        NmToken { node: node.clone(), token: Opaque(self.0.sign(node)) }
    }
}

/// Signs [`ContainerClaims`] of one attempt that differ only in their ids and nodes.
pub(crate) struct ContainerSigner(Series<80>);

impl ContainerSigner {
    #[inline]
    pub(crate) fn sign(&self, id: ContainerId, node: &NodeId) -> ContainerToken {
        ContainerToken(self.0.sign(&(id.number(), node)))
    }
}
