//! The calls of the master protocol.

use std::sync::Arc;

use prost::Message;

use super::channel::{Answer, Channel};
use crate::{
    hadoop::{
        Exception,
        convert::{Wire, read, refusals, token},
        messages as pb,
        wire::login::Caller,
    },
    protocol::{AllocateError, AllocateRequest, CallResult, RegisterError, RegisterRequest, RmCall, RmReply},
    records::{AmRmToken, AttemptId, Constraint},
    token::TokenError,
};

/// `None` if the call is not of this protocol.
pub(super) fn send(channel: &mut Channel, call: &RmCall) -> Option<RmReply> {
    Some(match call {
        RmCall::Register { token, request } => RmReply::Register(
            check_registration(request).and_then(|()| ask(channel, token, &request.write(), read, refusals::register)),
        ),
        RmCall::Allocate { token, request } => RmReply::Allocate(check_allocation(request).and_then(|()| {
            let refusal = |thrown: &Exception, attempt| refusals::allocate(thrown, attempt, request);
            ask(channel, token, &request.write(), |reply| read(reply).map(Arc::new), refusal)
        })),
        RmCall::Finish { token, request } => {
            RmReply::Finish(ask(channel, token, &request.write(), |it| Ok(it.is_done), refusals::finish))
        }
        _ => return None,
    })
}

fn ask<M: pb::Method, T, E: From<TokenError>>(
    channel: &mut Channel,
    opaque: &AmRmToken,
    request: &M,
    answer: impl Answer<M, T>,
    refusal: impl FnOnce(&Exception, AttemptId) -> E,
) -> CallResult<T, E> {
    let open =
        |token: pb::Token| Some((read(pb::MasterIdentifier::decode(&*token.identifier).ok()?.attempt?).ok()?, token));
    let token = token(opaque.as_bytes()).filter(|token| token.kind == pb::MASTER_TOKEN);
    let (attempt, token) = token.and_then(open).ok_or(E::from(TokenError::Malformed))?;
    channel.ask(&Caller::Bearer(token), request, answer, |thrown| Some(refusal(thrown, attempt)))
}

/// A constraint that is too large is not walked.
fn check_registration(request: &RegisterRequest) -> CallResult<(), RegisterError> {
    Ok(request.constraints.values().try_for_each(Constraint::check).map_err(RegisterError::from)?)
}

fn check_allocation(request: &AllocateRequest) -> CallResult<(), AllocateError> {
    for it in &request.scheduling_requests {
        let checked = it.constraint.iter().try_for_each(Constraint::check);
        let (priority, request_id) = (it.priority, it.request_id);
        checked.map_err(|cause| AllocateError::InvalidAsk { priority, request_id, cause: cause.into() })?;
    }
    Ok(())
}
