//! The requests and responses of the master protocol.

use super::{Read, RpcError, Wire, codes, int, pb, read, strings, texts, with_types};
use crate::{
    protocol::{AllocateRequest, AllocateResponse, FinishRequest, RegisterRequest, RegisterResponse},
    records::{FinalStatus, Text},
};

codes! {
    FinalStatus, "a final status" { Undefined = 0, Succeeded = 1, Failed = 2, Killed = 3, Ended = 4 }
}

/// Hadoop has -1 for no port.
pub(super) fn write_port(port: Option<u16>) -> i32 {
    port.map_or(-1, i32::from)
}

impl Wire for RegisterRequest {
    type Message = pb::Register;

    fn write(&self) -> pb::Register {
        let constraints = self.constraints.iter();
        pb::Register {
            host: self.host.to_string(),
            port: write_port(self.port),
            tracking_url: self.tracking_url.to_string(),
            constraints: constraints
                .map(|(tag, constraint)| pb::TaggedConstraint { tags: strings([tag]), constraint: constraint.write() })
                .collect(),
        }
    }

    fn read(given: pb::Register) -> Read<Self> {
        let constraints = given.constraints.into_iter().map(|it| match &it.tags[..] {
            [tag] => Ok((tag.into(), read(it.constraint)?)),
            _ => Err(RpcError::Unsupported("a registered constraint that is not for exactly one tag".into())),
        });
        Ok(Self {
            host: given.host.into(),
            port: given.port.try_into().ok(),
            tracking_url: given.tracking_url.into(),
            constraints: constraints.collect::<Read<_>>()?,
        })
    }
}

impl Wire for RegisterResponse {
    type Message = pb::Registration;

    fn write(&self) -> pb::Registration {
        pb::Registration {
            maximum: with_types(&self.maximum_allocation, &self.resource_types),
            access: self.access.write(),
            inherited: self.inherited.write(),
            queue: self.queue.to_string(),
            tokens: self.nm_tokens.write(),
            types: self.resource_types.write(),
        }
    }

    fn read(given: pb::Registration) -> Read<Self> {
        Ok(Self {
            maximum_allocation: read(given.maximum)?,
            resource_types: read(given.types)?,
            queue: given.queue.into(),
            access: read(given.access)?,
            inherited: read(given.inherited)?,
            nm_tokens: read(given.tokens)?,
        })
    }
}

impl Wire for AllocateRequest {
    type Message = pb::Allocate;

    fn write(&self) -> pb::Allocate {
        let blacklist = pb::Blacklist { additions: strings(&self.blacklist), removals: strings(&self.unblacklist) };
        pb::Allocate {
            asks: self.asks.write(),
            release: self.release.write(),
            blacklist: Some(blacklist),
            response_id: self.response_id,
            progress: self.progress,
            updates: self.updates.write(),
            scheduling_requests: self.scheduling_requests.write(),
            tracking_url: self.tracking_url.as_ref().map(Text::to_string),
        }
    }

    fn read(given: pb::Allocate) -> Read<Self> {
        let blacklist = given.blacklist.unwrap_or_default();
        Ok(Self {
            response_id: given.response_id,
            progress: given.progress,
            asks: read(given.asks)?,
            release: read(given.release)?,
            blacklist: texts(blacklist.additions),
            unblacklist: texts(blacklist.removals),
            tracking_url: given.tracking_url.map(Text::from),
            updates: read(given.updates)?,
            scheduling_requests: read(given.scheduling_requests)?,
        })
    }
}

impl Wire for AllocateResponse {
    type Message = pb::Allocation;

    fn write(&self) -> pb::Allocation {
        let containers: Vec<_> =
            self.preemption_warnings.iter().map(|id| pb::OneContainer { id: id.write() }).collect();
        let contract = (!containers.is_empty()).then_some(pb::Contract { containers });
        pb::Allocation {
            response_id: self.response_id,
            allocated: self.allocated.write(),
            completed: self.completed.write(),
            headroom: self.headroom.write(),
            updated_nodes: self.updated_nodes.write(),
            cluster_nodes: int(self.cluster_nodes),
            preemption: contract.map(|contract| pb::Preemption { strict: None, negotiable: Some(contract) }),
            tokens: self.nm_tokens.write(),
            master_token: self.master_token.write(),
            update_errors: self.answers().update_errors.write(),
            updated: self.answers().updated.write(),
            inherited: self.inherited.write(),
            rejected: self.answers().rejected.write(),
        }
    }

    fn read(given: pb::Allocation) -> Read<Self> {
        let pb::Preemption { strict, negotiable } = given.preemption.unwrap_or_default();
        let warned = strict.unwrap_or_default().containers.into_iter().chain(negotiable.unwrap_or_default().containers);
        let mut response = Self {
            response_id: given.response_id,
            allocated: read(given.allocated)?,
            completed: read(given.completed)?,
            inherited: read(given.inherited)?,
            nm_tokens: read(given.tokens)?,
            updated_nodes: read(given.updated_nodes)?,
            cluster_nodes: given.cluster_nodes.try_into().unwrap_or(0),
            headroom: read(given.headroom)?,
            preemption_warnings: read(warned.map(|container| container.id).collect::<Vec<_>>())?,
            master_token: read(given.master_token)?,
            answers: None,
        };
        if !(given.updated.is_empty() && given.update_errors.is_empty() && given.rejected.is_empty()) {
            let answers = response.answers_mut();
            answers.updated = read(given.updated)?;
            answers.update_errors = read(given.update_errors)?;
            answers.rejected = read(given.rejected)?;
        }
        Ok(response)
    }
}

impl Wire for FinishRequest {
    type Message = pb::Finish;

    fn write(&self) -> pb::Finish {
        let (diagnostics, tracking_url) = (self.diagnostics.to_string(), self.tracking_url.to_string());
        pb::Finish { diagnostics, tracking_url, status: self.status.write() }
    }

    fn read(given: pb::Finish) -> Read<Self> {
        let (diagnostics, tracking_url) = (given.diagnostics.into(), given.tracking_url.into());
        Ok(Self { status: read(given.status)?, diagnostics, tracking_url })
    }
}
