//! The growths and promotions that an ApplicationMaster (AM) has heard of, and has not shown to their nodes.

use std::time::Duration;

use super::{
    Subject,
    finding::{At, Case},
    leeway::Leeway,
};
use crate::{
    collections::Map,
    protocol::{AllocateRequest, AllocateResponse},
    records::{ContainerId, ContainerToken, ExitStatus, UpdateKind},
    sim::Trap,
    token::ContainerClaims,
};

/// Each with when it was heard, and the version that it brought. That is no mistake yet, since a ResourceManager (RM)
/// can be set to tell the nodes itself.
#[derive(Debug, Default)]
pub(super) struct Unshown(Map<ContainerId, (UpdateKind, Duration, u32)>);

impl Unshown {
    /// The AM has tried to show a node this token.
    pub(super) fn shown(&mut self, token: &ContainerToken) {
        if !self.0.is_empty()
            && let Some(claims) = ContainerClaims::peek(token.as_bytes())
            && self.0.get(&claims.id).is_some_and(|(.., version)| *version <= claims.version)
        {
            self.0.swap_remove(&claims.id);
        }
    }

    /// An AM that asks for another update may have changed its mind.
    pub(super) fn called(&mut self, request: &AllocateRequest) {
        request.updates.iter().for_each(|update| _ = self.0.swap_remove(&update.container));
    }

    pub(super) fn heard(&mut self, case: &mut Case<'_>, reply: &AllocateResponse, leeway: &Leeway) {
        for updated in &reply.answers().updated {
            let (id, version) = (updated.container.id, updated.container.version);
            if matches!(updated.kind, UpdateKind::Grow | UpdateKind::Promote) {
                case.meet(Trap::UpdateNotPassedOn);
                self.0.insert(id, (updated.kind, case.now, version));
            } else {
                self.settle(case, id, Some((UpdateKind::Grow, "The RM has undone the growth.")), leeway);
            }
        }
        if !self.0.is_empty() {
            for status in &reply.completed {
                let was_killed = status.exit_status == ExitStatus::KILLED_BY_CONTAINER_SCHEDULER;
                let harm =
                    was_killed.then_some((UpdateKind::Promote, "The node has killed it as an opportunistic one."));
                self.settle(case, status.id, harm, leeway);
            }
        }
    }

    fn settle(&mut self, case: &mut Case<'_>, id: ContainerId, harm: Option<(UpdateKind, &str)>, leeway: &Leeway) {
        if let Some(((kind, heard, _), (cause, harm))) = self.0.swap_remove(&id).zip(harm)
            && kind == cause
            && leeway.is_overdue(heard, case.now)
        {
            let what =
                format!("At {} the AM got a new token for it, which it never showed to the node. {harm}", At(heard));
            case.report(Trap::UpdateNotPassedOn, Subject::Container(id), what);
        }
    }
}
