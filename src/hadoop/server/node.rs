//! Serving the container protocol.

use super::{
    call::{Call, Reply, Trouble},
    engine::AtNode,
    tokens::Issuer,
};
use crate::{
    hadoop::{
        Exception,
        convert::{Read, Wire, read, read_launch, refusals::Throwable},
        messages::{self as pb, Method},
    },
    protocol::{Batch, ContainerError, ContainerManager, Reinitialization, StartContainerRequest},
    records::{ContainerId, NmToken},
};

pub(super) fn serve(method: &str, call: Call, mut node: AtNode<'_>, token: &NmToken, issuer: &Issuer) -> Reply {
    let mut reinitialize =
        |id, how| -> Result<(), Trouble> { one(node.reinitialize_container(token, read(id)?, how)?) };
    match method {
        pb::Start::NAME => call.serve(|it: pb::Start| {
            let request = |it: pb::StartOne| {
                Ok(StartContainerRequest { token: issuer.unwrap_container(&it.token), launch: read_launch(it.launch)? })
            };
            let batch = node.start_containers(token, it.requests.into_iter().map(request).collect::<Read<_>>()?)?;
            Ok(pb::Started { succeeded: batch.succeeded.write(), failed: failures(&batch) })
        }),
        pb::Stop::NAME => call.serve(|it: pb::Stop| Ok(plain(&node.stop_containers(token, read(it.ids)?)?))),
        pb::GetStatuses::NAME => call.serve(|it: pb::GetStatuses| {
            let batch = node.container_statuses(token, read(it.ids)?)?;
            Ok(pb::Statuses { succeeded: batch.succeeded.write(), failed: failures(&batch) })
        }),
        pb::ShowUpdates::NAME => call.serve(|it: pb::ShowUpdates| {
            let updates = it.tokens.iter().map(|update| issuer.unwrap_container(update));
            Ok(plain(&node.update_containers(token, updates.collect())?))
        }),
        pb::Signal::NAME => call.serve(|it: pb::Signal| {
            let mut batch = node.signal_containers(token, vec![read(it.id)?], read(it.command)?)?;
            one(batch.failed.pop().map_or(Ok(()), |(_, refusal)| Err(refusal)))
        }),
        pb::Reinitialize::NAME => call.serve(|it: pb::Reinitialize| {
            let how = if it.commits.unwrap_or(true) { Reinitialization::Replace } else { Reinitialization::Upgrade };
            reinitialize(it.id, how(Box::new(read_launch(it.launch)?)))
        }),
        pb::Restart::NAME => call.serve(|pb::Restart { attempt, number }| {
            reinitialize(pb::ContainerId { attempt, number }, Reinitialization::Restart)
        }),
        pb::Rollback::NAME => call.serve(|pb::Rollback { attempt, number }| {
            reinitialize(pb::ContainerId { attempt, number }, Reinitialization::Rollback)
        }),
        pb::Commit::NAME => call.serve(|pb::Commit { attempt, number }| {
            reinitialize(pb::ContainerId { attempt, number }, Reinitialization::Commit)
        }),
        other => call.unknown(other),
    }
}

/// The refusal of a call's one container is thrown as that of the call.
fn one(outcome: Result<(), ContainerError>) -> Result<(), Trouble> {
    outcome.map_err(|refusal| Trouble::Thrown(refusal.throw()))
}

fn plain(batch: &Batch<ContainerId, ContainerError>) -> pb::Batch {
    pb::Batch { succeeded: batch.succeeded.write(), failed: failures(batch) }
}

fn failures<T>(batch: &Batch<T, impl Throwable>) -> Vec<pb::Failed> {
    let failure = |id: &ContainerId, Exception { class, message }| pb::Failed {
        id: id.write(),
        exception: pb::Thrown { message, class },
    };
    batch.failed.iter().map(|(id, refusal)| failure(id, refusal.throw())).collect()
}
