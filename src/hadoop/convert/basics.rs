//! Ids, sizes, asks, containers and tokens.

use prost::Message;

use super::{Read, RpcError, Wire, codes, int, long, natural, pb, read, strings, texts, token};
use crate::records::{
    AccessLists, AmRmToken, ApplicationId, AttemptId, Container, ContainerId, ContainerState, ContainerStatus,
    ContainerToken, CustomAmount, ExecutionType, ExitStatus, NmToken, NodeId, Opaque, Resource, ResourceRequest,
    ResourceType, ResourceTypes, SignalCommand, Text, Timestamp, Unit,
};

/// The request id of an ask or a container that has none.
const NO_REQUEST_ID: i64 = -1;
const VIEW: i32 = 1;
const MODIFY: i32 = 2;

codes! {
    ContainerState, "a container's state" { Running = 2 | 1, Complete = 3 }
    ExecutionType, "an execution type" { Guaranteed = 1, Opportunistic = 2 }
    SignalCommand, "a signal" { ThreadDump = 1, GracefulShutdown = 2, ForcefulShutdown = 3 }
}

impl Wire for Timestamp {
    type Message = i64;

    fn write(&self) -> i64 {
        long(self.as_millis())
    }

    fn read(millis: i64) -> Read<Self> {
        natural(millis, "a time").map(Self::from_millis)
    }
}

impl Wire for ApplicationId {
    type Message = pb::ApplicationId;

    fn write(&self) -> pb::ApplicationId {
        pb::ApplicationId { number: self.number().cast_signed(), cluster: self.cluster_timestamp().write() }
    }

    fn read(id: pb::ApplicationId) -> Read<Self> {
        Ok(Self::new(read(id.cluster)?, id.number.cast_unsigned()))
    }
}

impl Wire for AttemptId {
    type Message = pb::AttemptId;

    fn write(&self) -> pb::AttemptId {
        pb::AttemptId { application: self.application().write(), number: self.number().cast_signed() }
    }

    fn read(id: pb::AttemptId) -> Read<Self> {
        Ok(ApplicationId::read(id.application)?.attempt(id.number.cast_unsigned()))
    }
}

impl Wire for ContainerId {
    type Message = pb::ContainerId;

    fn write(&self) -> pb::ContainerId {
        pb::ContainerId { attempt: self.attempt().write(), number: self.number().cast_signed() }
    }

    fn read(id: pb::ContainerId) -> Read<Self> {
        Ok(AttemptId::read(id.attempt)?.container(id.number.cast_unsigned()))
    }
}

impl Wire for NodeId {
    type Message = pb::NodeId;

    fn write(&self) -> pb::NodeId {
        pb::NodeId { host: self.host.to_string(), port: self.port.into() }
    }

    /// An excluded host that never registered has the port -1, which becomes 0.
    fn read(id: pb::NodeId) -> Read<Self> {
        Ok(Self::new(id.host, natural(id.port.max(0), "a node's port")?))
    }
}

impl Wire for Resource {
    type Message = pb::Resource;

    fn write(&self) -> pb::Resource {
        let amount = |custom: &CustomAmount| pb::Amount {
            name: custom.name.to_string(),
            value: custom.amount,
            unit: custom.unit.map(|unit| unit.symbol().into()),
        };
        let vcores = int(self.vcores.max(i32::MIN.into()));
        pb::Resource { memory: self.memory_mb, vcores, amounts: self.custom().iter().map(amount).collect() }
    }

    fn read(size: pb::Resource) -> Read<Self> {
        if size.amounts.len() > ResourceTypes::MAX {
            return Err(RpcError::malformed("a size", format_args!("it has over {} types", ResourceTypes::MAX)));
        }
        let customs = size.amounts.into_iter().filter(|amount| !is_built_in(&amount.name)).map(|amount| {
            let unit = Some(unit(amount.unit())?).filter(|&unit| unit != Unit::One);
            Ok(CustomAmount { name: amount.name.into(), amount: amount.value, unit })
        });
        Ok(Self::with_customs(size.memory, size.vcores.into(), customs.collect::<Read<_>>()?))
    }
}

fn is_built_in(name: &str) -> bool {
    [Resource::MEMORY, Resource::VCORES].contains(&name)
}

fn unit(symbol: &str) -> Read<Unit> {
    symbol.parse().map_err(|error| RpcError::malformed("a resource's unit", error))
}

/// The types among names and units.
pub(in crate::hadoop) fn read_types<'a>(all: impl IntoIterator<Item = (&'a str, &'a str)>) -> Read<ResourceTypes> {
    all.into_iter().filter(|(name, _)| !is_built_in(name)).try_fold(
        ResourceTypes::default(),
        |types, (name, symbol)| {
            types.with(name, unit(symbol)?).map_err(|error| RpcError::malformed("a resource type", error))
        },
    )
}

/// A maximum that names every type with its unit, which is how a client learns of them.
pub(in crate::hadoop) fn with_types(maximum: &Resource, types: &ResourceTypes) -> pb::Resource {
    let named = |size: Resource, it: &ResourceType| size.with_unit(&it.name, maximum.get(&it.name), it.unit);
    types.custom().iter().fold(maximum.clone(), named).write()
}

impl Wire for ResourceTypes {
    type Message = Vec<pb::ResourceType>;

    fn write(&self) -> Vec<pb::ResourceType> {
        let customs = self.custom().iter().map(|it| (it.name.as_str(), it.unit));
        let all = [(Resource::MEMORY, Unit::Mebi), (Resource::VCORES, Unit::One)].into_iter().chain(customs);
        all.map(|(name, unit)| pb::ResourceType { name: name.into(), unit: unit.symbol().into() }).collect()
    }

    fn read(types: Vec<pb::ResourceType>) -> Read<Self> {
        read_types(types.iter().map(|it| (it.name.as_str(), it.unit.as_str())))
    }
}

impl Wire for ResourceRequest {
    type Message = pb::Ask;

    fn write(&self) -> pb::Ask {
        pb::Ask {
            priority: pb::Priority { value: self.priority },
            place: self.place.to_string(),
            size: Some(self.resource.write()),
            count: int(self.count),
            relax_locality: Some(self.relax_locality),
            label: self.node_label.as_ref().map(Text::to_string),
            execution: Some(pb::Execution { kind: Some(self.execution_type.write()), is_enforced: Some(true) }),
            request_id: Some(self.request_id),
        }
    }

    fn read(ask: pb::Ask) -> Read<Self> {
        let size = ask.size.ok_or_else(|| RpcError::malformed("an ask", "it has no size"))?;
        // Hadoop takes a negative count as none.
        let mut request = Self::new(read(size)?, ask.count.max(0).cast_unsigned()).at(ask.place.as_str());
        request.priority = ask.priority.value;
        request.request_id = ask.request_id.unwrap_or(NO_REQUEST_ID);
        request.relax_locality = ask.relax_locality.unwrap_or(true);
        request.node_label = ask.label.map(Text::from);
        request.execution_type = execution_type(ask.execution.and_then(|it| it.kind))?;
        Ok(request)
    }
}

pub(super) fn execution_type(code: Option<i32>) -> Read<ExecutionType> {
    Ok(Option::read(code)?.unwrap_or_default())
}

/// Nothing serves it, but some applications take it apart.
pub(super) fn http_address(node: &NodeId) -> String {
    format!("{}:8042", node.host)
}

impl Wire for Container {
    type Message = pb::Container;

    fn write(&self) -> pb::Container {
        pb::Container {
            id: self.id.write(),
            node: self.node.write(),
            http_address: http_address(&self.node),
            size: self.resource.write(),
            priority: pb::Priority { value: self.priority },
            token: token(self.token.as_bytes()),
            execution: Some(self.execution_type.write()),
            request_id: Some(self.request_id),
            version: int(self.version),
            tags: strings(self.tags.as_deref().unwrap_or_default()),
        }
    }

    fn read(grant: pb::Container) -> Read<Self> {
        let mut container = Self::new(read(grant.id)?, read(grant.node)?, read(grant.size)?);
        container.priority = grant.priority.value;
        container.request_id = grant.request_id.unwrap_or(NO_REQUEST_ID);
        container.version = natural(grant.version, "a container's version")?;
        container.execution_type = execution_type(grant.execution)?;
        container.tags = (!grant.tags.is_empty()).then(|| texts(grant.tags));
        container.token = Option::read(grant.token)?.unwrap_or_default();
        Ok(container)
    }
}

impl Wire for ContainerStatus {
    type Message = pb::ContainerStatus;

    fn write(&self) -> pb::ContainerStatus {
        pb::ContainerStatus {
            id: self.id.write(),
            state: self.state.write(),
            diagnostics: self.diagnostics.to_string(),
            exit_status: Some(self.exit_status.0),
        }
    }

    fn read(given: pb::ContainerStatus) -> Read<Self> {
        let mut status = Self::running(read(given.id)?).diagnostics(given.diagnostics);
        status.state = read(given.state)?;
        status.exit_status = given.exit_status.map_or(ExitStatus::INVALID, ExitStatus);
        Ok(status)
    }
}

macro_rules! tokens {
    ($($type:ident),*) => {$(
        impl Wire for $type {
            type Message = pb::Token;

            fn write(&self) -> pb::Token {
                token(self.as_bytes()).unwrap_or_default()
            }

            fn read(token: pb::Token) -> Read<Self> {
                Ok(Self::from_bytes(&token.encode_to_vec()))
            }
        }
    )*};
}

tokens!(AmRmToken, ContainerToken, Opaque);

impl Wire for NmToken {
    type Message = pb::NodeToken;

    fn write(&self) -> pb::NodeToken {
        pb::NodeToken { node: self.node.write(), token: self.token.write() }
    }

    fn read(given: pb::NodeToken) -> Read<Self> {
        Ok(Self { node: read(given.node)?, token: read(given.token)? })
    }
}

impl Wire for AccessLists {
    type Message = Vec<pb::AccessList>;

    fn write(&self) -> Vec<pb::AccessList> {
        let lists = [(VIEW, &self.view), (MODIFY, &self.modify)].into_iter().filter(|(_, list)| list.is_some());
        lists.map(|(kind, list)| pb::AccessList { kind, list: list.clone() }).collect()
    }

    fn read(lists: Vec<pb::AccessList>) -> Read<Self> {
        let list = |kind| lists.iter().rfind(|it| it.kind == kind).map(|it| it.list.clone().unwrap_or(" ".into()));
        Ok(Self { view: list(VIEW), modify: list(MODIFY) })
    }
}
