//! Serving the master protocol.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    call::{Call, Reply},
    connection::Shared,
    engine::AsMaster,
    tokens::Holder,
};
use crate::{
    hadoop::{
        convert::{Wire, read},
        messages::{self as pb, Method},
    },
    protocol::MasterProtocol,
    records::AmRmToken,
};

/// An ApplicationMaster's connection.
pub(super) struct Session {
    holder: Holder,
    /// Hadoop checks a token only at the login, so an open connection outlasts its key. Our ResourceManager checks it
    /// at each call, so the connection moves on to each new one.
    token: Mutex<AmRmToken>,
}

impl Session {
    pub(super) const fn new(holder: Holder, token: AmRmToken) -> Self {
        Self { holder, token: Mutex::new(token) }
    }
}

pub(super) fn serve(method: &str, call: Call, session: &Session, shared: &Shared) -> Reply {
    let (issuer, holder, token) = (&shared.issuer, &session.holder, session.token.lock().clone());
    let mut rm = AsMaster(&shared.link, holder.attempt);
    match method {
        pb::Register::NAME => call.serve(|request: pb::Register| {
            let mut reply = rm.register_application_master(&token, read(request)?)?;
            reply.inherited.iter_mut().for_each(|container| issuer.wrap_container(holder, container));
            reply.nm_tokens.iter_mut().for_each(|token| issuer.wrap_node(holder, token));
            Ok(reply.write())
        }),
        pb::Allocate::NAME => call.serve(|request: pb::Allocate| {
            let mut reply = Arc::unwrap_or_clone(rm.allocate(&token, read(request)?)?);
            if let Some(new) = &reply.master_token {
                session.token.lock().clone_from(new);
            }
            issuer.wrap_master(&mut reply.master_token);
            let updated = reply.answers.iter_mut().flat_map(|answers| &mut answers.updated).map(|it| &mut it.container);
            let containers = reply.allocated.iter_mut().chain(&mut reply.inherited).chain(updated);
            containers.for_each(|container| issuer.wrap_container(holder, container));
            reply.nm_tokens.iter_mut().for_each(|token| issuer.wrap_node(holder, token));
            Ok(reply.write())
        }),
        pb::Finish::NAME => call.serve(|request: pb::Finish| {
            Ok(pb::Confirmation { is_done: rm.finish_application_master(&token, read(request)?)? })
        }),
        other => call.unknown(other),
    }
}
