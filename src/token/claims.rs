use std::sync::Arc;

use constant_time_eq::constant_time_eq;

use super::{
    KeyKind, MasterKey,
    seal::{HEADER, NodeWords, Series, check, peek},
};
use crate::records::{
    AmRmToken, ApplicationId, AttemptId, Container, ContainerId, ContainerToken, ExecutionType, NmToken, NodeId,
    Opaque, Resource, Text, Timestamp,
};

/// Why a token was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MasterClaims {
    /// The attempt that its holder speaks for.
    pub attempt: AttemptId,
}

impl MasterClaims {
    /// Signs the claims.
    pub fn sign(&self, key: &MasterKey) -> AmRmToken {
        AmRmToken(Series::new(KeyKind::Master, &packed(self.attempt), key).sign(None, None))
    }

    /// The claims of a token that one of `keys` signed.
    pub fn verify<'k>(token: &AmRmToken, keys: impl IntoIterator<Item = &'k MasterKey>) -> Result<Self, TokenError> {
        let attempt = unpacked(check(KeyKind::Master, token.as_bytes(), keys)?);
        Ok(Self { attempt: attempt.ok_or(TokenError::Malformed)? })
    }
}

/// An attempt's id in a fixed width, which every `allocate` call reads.
fn packed(attempt: AttemptId) -> ([u8; 8], [u8; 4], [u8; 4]) {
    let application = attempt.application();
    let cluster = application.cluster_timestamp().as_millis();
    (cluster.to_le_bytes(), application.number().to_le_bytes(), attempt.number().to_le_bytes())
}

#[inline]
fn unpacked(token: &[u8]) -> Option<AttemptId> {
    let (cluster, rest) = token.get(HEADER..)?.split_first_chunk()?;
    let (application, rest) = rest.split_first_chunk()?;
    let cluster = Timestamp::from_millis(u64::from_le_bytes(*cluster));
    let application = ApplicationId::new(cluster, u32::from_le_bytes(*application));
    Some(application.attempt(u32::from_le_bytes(*rest.first_chunk()?)))
}

impl AmRmToken {
    /// The attempt that the token names, which proves nothing.
    #[inline]
    pub(crate) fn claimed_attempt(&self) -> Option<AttemptId> {
        unpacked(self.as_bytes())
    }

    /// Compares in constant time.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        constant_time_eq(self.as_bytes(), other.as_bytes())
    }
}

/// What an [`NmToken`] says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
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
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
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

/// [`ContainerClaims`] in few bytes, since each costs time to sign: the owner, the times as differences, the terms, and
/// what few containers have.
type Head<User, Rare> = ((u64, u32, u32, User), [u64; 3], (i64, i64, i32, i64, u32, bool, ExecutionType), Option<Rare>);

impl ContainerClaims {
    /// Signs the claims.
    pub fn sign(&self, key: &MasterKey) -> ContainerToken {
        self.signer(key).sign(self.id, &NodeWords::new(&self.node))
    }

    /// A signer of claims like these. Their container's number and node do not count.
    #[inline]
    pub(crate) fn signer(&self, key: &MasterKey) -> ContainerSigner {
        let Self { version, resource, priority, request_id, node_label, is_master, execution_type, tags, .. } = self;
        let (application, time) = (self.id.application(), Timestamp::as_millis);
        let is_usual = resource.custom().is_empty() && node_label.is_empty() && tags.is_none();
        let cluster = time(application.cluster_timestamp());
        let head: Head<_, _> = (
            (cluster, application.number(), self.id.attempt().number(), self.user.as_str()),
            [(self.rm_started, cluster), (self.created, cluster), (self.expires, time(self.created))]
                .map(|(later, earlier)| time(later).wrapping_sub(earlier)),
            (resource.memory_mb, resource.vcores, *priority, *request_id, *version, *is_master, *execution_type),
            (!is_usual).then_some((resource, node_label, tags)),
        );
        ContainerSigner(Series::new(KeyKind::Container, &head, key))
    }

    /// What a token claims, which proves nothing.
    pub(crate) fn peek(bytes: &[u8]) -> Option<Self> {
        let ((owner, [rm_started, created, expires], terms, rare), tail) = peek::<Head<Text, _>>(bytes)?;
        let ((cluster, application, attempt, user), (number, node)) = (owner, tail.split_first_chunk()?);
        let (memory, vcores, priority, request_id, version, is_master, execution_type) = terms;
        let (resource, node_label, tags) = rare.unwrap_or((Resource::new(memory, vcores), Text::EMPTY, None));
        let time = |since_cluster: u64| Timestamp::from_millis(cluster.wrapping_add(since_cluster));
        Some(Self {
            version,
            user,
            resource,
            priority,
            request_id,
            node_label,
            is_master,
            execution_type,
            tags,
            created: time(created),
            expires: time(created.wrapping_add(expires)),
            rm_started: time(rm_started),
            id: ApplicationId::new(time(0), application).attempt(attempt).container(u64::from_le_bytes(*number)),
            node: postcard::from_bytes(node).ok()?,
        })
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
