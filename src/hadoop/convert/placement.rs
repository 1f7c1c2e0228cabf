//! Scheduling requests and their constraints.

use super::{Read, RpcError, Wire, basics::execution_type, codes, int, pb, read, strings, texts};
use crate::records::{
    Constraint, ExecutionType, Namespace, RejectedRequest, RejectionReason, SchedulingRequest, Scope, Text,
};

/// The kinds of target.
const ATTRIBUTE: i32 = 1;
const TAG: i32 = 2;
/// The comparisons with an attribute.
const EQUAL: i32 = 2;
const UNEQUAL: i32 = 3;
/// The kinds of composite.
const AND: i32 = 1;
const OR: i32 = 2;

const NODE: &str = "node";
const RACK: &str = "rack";
/// The attribute that is a node's label.
const LABEL: &str = "yarn_node_partition/";

codes! {
    RejectionReason, "a rejection's reason" { CouldNotPlace = 1, CouldNotSchedule = 2 }
}

fn unsupported<T>(what: impl Into<String>) -> Read<T> {
    Err(RpcError::Unsupported(what.into()))
}

impl Wire for SchedulingRequest {
    type Message = pb::SchedulingRequest;

    fn write(&self) -> pb::SchedulingRequest {
        pb::SchedulingRequest {
            request_id: self.request_id,
            priority: pb::Priority { value: self.priority },
            execution: pb::Execution { kind: Some(ExecutionType::Guaranteed.write()), is_enforced: Some(true) },
            tags: strings(&self.tags),
            sizing: pb::Sizing { count: int(self.count), size: self.resource.write() },
            constraint: self.constraint.write(),
        }
    }

    fn read(given: pb::SchedulingRequest) -> Read<Self> {
        if execution_type(given.execution.kind)? != ExecutionType::Guaranteed {
            return unsupported("an opportunistic scheduling request");
        }
        let request = Self::new(read(given.sizing.size)?, given.sizing.count.max(0).cast_unsigned());
        let mut request = request.priority(given.priority.value).request_id(given.request_id);
        (request.tags, request.constraint) = (texts(given.tags), read(given.constraint)?);
        Ok(request)
    }
}

impl Wire for RejectedRequest {
    type Message = pb::Rejected;

    fn write(&self) -> pb::Rejected {
        pb::Rejected { reason: self.reason.write(), request: self.request.write() }
    }

    fn read(given: pb::Rejected) -> Read<Self> {
        Ok(Self { request: read(given.request)?, reason: read(given.reason)? })
    }
}

impl Wire for Constraint {
    type Message = pb::Constraint;

    /// It must have passed its [check](Constraint::check), since this recurses.
    fn write(&self) -> pb::Constraint {
        let simple = |scope: &str, (min, max), comparison, kind, key: String, value: &Text| {
            let targets = vec![pb::Target { kind, key: Some(key), values: strings([value]) }];
            let simple = pb::SimpleConstraint { scope: scope.into(), targets, min, max, comparison };
            pb::Constraint { simple: Some(simple), composite: None }
        };
        let composite =
            |kind, parts| pb::Constraint { simple: None, composite: Some(pb::CompositeConstraint { kind, parts }) };
        match self {
            Self::Count { scope, of, min, max } => {
                let (scope, bounds) =
                    (if *scope == Scope::Node { NODE } else { RACK }, (int(*min), max.map_or(i32::MAX, int)));
                simple(scope, bounds, None, TAG, of.namespace.to_string(), &of.tag)
            }
            Self::Attribute { name, value, is_equal } => simple(
                NODE,
                (-1, -1),
                Some(if *is_equal { EQUAL } else { UNEQUAL }),
                ATTRIBUTE,
                name.to_string(),
                value,
            ),
            Self::Label(label) => simple(NODE, (1, i32::MAX), None, ATTRIBUTE, LABEL.into(), label),
            Self::And(parts) => composite(AND, parts.write()),
            Self::Or(parts) => composite(OR, parts.write()),
        }
    }

    fn read(given: pb::Constraint) -> Read<Self> {
        match (given.simple, given.composite) {
            (Some(simple), _) => {
                let mut parts = Vec::new();
                simple.targets.iter().try_for_each(|target| read_target(&simple, target, &mut parts))?;
                Ok(<[_; 1]>::try_from(parts).map_or_else(Self::And, |[only]| only))
            }
            (None, Some(pb::CompositeConstraint { kind: AND, parts })) => read(parts).map(Self::And),
            (None, Some(pb::CompositeConstraint { kind: OR, parts })) => read(parts).map(Self::Or),
            _ => unsupported("a constraint that is empty, or a DELAYED_OR,"),
        }
    }
}

/// Adds what must all hold for one target.
fn read_target(within: &pb::SimpleConstraint, target: &pb::Target, parts: &mut Vec<Constraint>) -> Read<()> {
    match (target.kind, target.key(), &target.values[..], within.comparison) {
        (TAG, key, tags @ [_, ..], _) => {
            let scope = match within.scope.as_str() {
                NODE => Scope::Node,
                RACK => Scope::Rack,
                other => return unsupported(format!("the scope {other:?}")),
            };
            let (min, max) = (within.min.max(0).cast_unsigned(), within.max.max(0).cast_unsigned());
            let (namespace, max) = (namespace(key)?, (within.max < i32::MAX).then_some(max));
            parts.extend(tags.iter().map(|tag| Constraint::Count { scope, of: namespace.clone().tag(tag), min, max }));
        }
        (ATTRIBUTE, LABEL, labels @ ([] | [_]), _) => parts.push(Constraint::Label(labels.concat().into())),
        (ATTRIBUTE, name, [value], Some(EQUAL)) => parts.push(Constraint::attribute(name, value)),
        (ATTRIBUTE, name, [value], Some(UNEQUAL)) => parts.push(Constraint::not_attribute(name, value)),
        (_, key, values, _) => return unsupported(format!("the constraint on {key:?} with the values {values:?}")),
    }
    Ok(())
}

fn namespace(key: &str) -> Read<Namespace> {
    Ok(match key.split_once('/').unwrap_or((key, "")) {
        ("" | "self", "") => Namespace::Own,
        ("not-self", "") => Namespace::Others,
        ("all", "") => Namespace::All,
        ("app-id", id) => Namespace::Application(id.parse().map_err(|why| RpcError::malformed("a namespace", why))?),
        ("app-tag", tag) => Namespace::ApplicationTag(tag.into()),
        _ => return unsupported(format!("the namespace {key:?}")),
    })
}
