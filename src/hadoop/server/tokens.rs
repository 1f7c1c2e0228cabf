//! Tokens in Hadoop's form, around those of our own machines.
//!
//! A Hadoop token is an identifier, which a login sends in the clear, and a password that its issuer can work out from
//! that. Our identifiers hold the machines' token. That is of no use outside this process, and the password, a keyed
//! hash, vouches for the whole. So the server keeps no list of tokens.

use std::io;

use constant_time_eq::constant_time_eq;
use prost::Message;

use crate::{
    hadoop::{
        convert::{Wire, int, read},
        messages as pb,
        socket::random,
    },
    records::{AmRmToken, AttemptId, Container, ContainerToken, NmToken, Opaque, Text},
};

pub(super) struct Issuer([u8; 32]);

/// Whom tokens are made out to.
pub(super) struct Holder {
    pub(super) attempt: AttemptId,
    pub(super) user: Text,
}

/// What is in the identifier of a token to log in with.
pub(super) enum Login {
    Master(AttemptId, AmRmToken),
    Node(AttemptId, NmToken),
}

impl Issuer {
    pub(super) fn new() -> io::Result<Self> {
        random().map(Self)
    }

    pub(super) fn password(&self, identifier: &[u8]) -> Vec<u8> {
        blake3::keyed_hash(&self.0, identifier).as_bytes().into()
    }

    fn issue(&self, kind: &str, identifier: &impl Message, service: String) -> pb::Token {
        let identifier = identifier.encode_to_vec();
        pb::Token { password: self.password(&identifier), identifier, kind: kind.into(), service }
    }

    /// Its service is empty, or a later one would not displace it in a Java client.
    pub(super) fn master_token(&self, inner: &AmRmToken) -> pb::Token {
        let identifier =
            pb::MasterIdentifier { attempt: inner.claimed_attempt().write(), inner: Some(inner.as_bytes().into()) };
        self.issue(pb::MASTER_TOKEN, &identifier, String::new())
    }

    pub(super) fn wrap_master(&self, token: &mut Option<AmRmToken>) {
        *token = token.as_ref().map(|inner| AmRmToken::from_bytes(&self.master_token(inner).encode_to_vec()));
    }

    pub(super) fn wrap_node(&self, holder: &Holder, it: &mut NmToken) {
        let identifier = pb::NodeIdentifier {
            attempt: Some(holder.attempt.write()),
            node: it.node.write(),
            user: holder.user.to_string(),
            inner: Some(it.token.as_bytes().into()),
        };
        it.token = Opaque::from_bytes(&self.issue(pb::NODE_TOKEN, &identifier, it.node.to_string()).encode_to_vec());
    }

    pub(super) fn wrap_container(&self, holder: &Holder, it: &mut Container) {
        if it.token.as_bytes().is_empty() {
            return;
        }
        let identifier = pb::ContainerIdentifier {
            id: Some(it.id.write()),
            node: it.node.to_string(),
            user: holder.user.to_string(),
            size: it.resource.write(),
            priority: pb::Priority { value: it.priority },
            execution: Some(it.execution_type.write()),
            version: int(it.version),
            request_id: Some(it.request_id),
            tags: it.tags.iter().flat_map(|tags| tags.iter().map(Text::to_string)).collect(),
            inner: Some(it.token.as_bytes().into()),
        };
        let token = self.issue(pb::CONTAINER_TOKEN, &identifier, it.node.to_string());
        it.token = ContainerToken::from_bytes(&token.encode_to_vec());
    }

    /// The machines' token, or an empty one, which they refuse, if this is not a container token of ours.
    pub(super) fn unwrap_container(&self, token: &pb::Token) -> ContainerToken {
        let is_ours = constant_time_eq(&token.password, &self.password(&token.identifier));
        let identifier = is_ours.then(|| pb::ContainerIdentifier::decode(&*token.identifier).ok()).flatten();
        ContainerToken::from_bytes(identifier.unwrap_or_default().inner())
    }
}

impl Login {
    /// The caller has proven to know the password, so the identifier is one that we made.
    pub(super) fn of(identifier: &[u8]) -> Option<Self> {
        if let Ok(pb::MasterIdentifier { attempt: Some(attempt), inner: Some(inner) }) = Message::decode(identifier) {
            return Some(Self::Master(read(attempt).ok()?, AmRmToken::from_bytes(&inner)));
        }
        let pb::NodeIdentifier { attempt, node, inner, .. } = Message::decode(identifier).ok()?;
        Some(Self::Node(read(attempt?).ok()?, NmToken { node: read(node).ok()?, token: Opaque::from_bytes(&inner?) }))
    }
}
