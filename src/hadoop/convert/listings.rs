//! Filters, lifetimes, queues, containers and profiles, as clients list them.

use std::{collections::BTreeMap, ops::RangeInclusive};

use chrono::DateTime;

use super::{
    Read, RpcError, Wire,
    basics::{execution_type, http_address},
    long, natural, pb, read, strings, texts,
};
use crate::records::{ApplicationFilter, ContainerReport, ContainerState, QueueInfo, Resource, Text, Timestamp};

/// The one kind of timeout that an application has.
pub(super) const LIFETIME: i32 = 1;
const NO_EXPIRY: &str = "UNLIMITED";
const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S%.3f%z";
/// The last millisecond of the year 9999, after which the format has no room.
const LATEST: i64 = 253_402_300_799_999;

/// The scope of a listing that leaves out what the caller may not view.
const VIEWABLE: i32 = 1;
/// That of one with only the caller's own.
pub(in crate::hadoop) const OWN: i32 = 2;

/// The rights in a queue.
const SUBMIT: i32 = 1;
const ADMINISTER: i32 = 2;

pub(in crate::hadoop) fn write_expiry(time: Option<Timestamp>) -> pb::Expiry {
    let date = time.and_then(|time| DateTime::from_timestamp_millis(time.write().min(LATEST)));
    let time = date.map_or(NO_EXPIRY.into(), |date| date.format(TIME_FORMAT).to_string());
    pb::Expiry { kind: LIFETIME, time, seconds_left: None }
}

pub(in crate::hadoop) fn read_expiry(given: impl IntoIterator<Item = pb::Expiry>) -> Read<Option<Timestamp>> {
    let Some(expiry) = given.into_iter().find(|it| it.kind == LIFETIME && it.time != NO_EXPIRY) else {
        return Ok(None);
    };
    let malformed = |why| RpcError::malformed("a lifetime's end", format_args!("{:?}: {why}", expiry.time));
    read(Some(DateTime::parse_from_str(&expiry.time, TIME_FORMAT).map_err(malformed)?.timestamp_millis()))
}

fn read_span(first: Option<i64>, last: Option<i64>) -> Read<Option<RangeInclusive<Timestamp>>> {
    let span = read(first.unwrap_or(0))?..=read(last.unwrap_or(i64::MAX))?;
    Ok(first.or(last).map(|_| span))
}

impl Wire for ApplicationFilter {
    type Message = pb::GetApplications;

    fn write(&self) -> pb::GetApplications {
        let ends = |span: &Option<RangeInclusive<Timestamp>>| {
            span.as_ref().map(|it| (it.start().write(), it.end().write())).unzip()
        };
        let ((started_from, started_to), (finished_from, finished_to)) = (ends(&self.submitted), ends(&self.finished));
        pb::GetApplications {
            types: strings(&self.types),
            states: self.states.write(),
            users: strings(&self.users),
            queues: strings(&self.queues),
            limit: self.limit.map(long),
            started_from,
            started_to,
            finished_from,
            finished_to,
            tags: strings(&self.tags),
            scope: self.only_viewable.then_some(VIEWABLE),
            name: self.name.as_ref().map(Text::to_string),
        }
    }

    fn read(given: pb::GetApplications) -> Read<Self> {
        Ok(Self {
            states: read(given.states)?,
            types: texts(given.types),
            users: texts(given.users),
            queues: texts(given.queues),
            tags: texts(given.tags),
            name: given.name.map(Text::from),
            submitted: read_span(given.started_from, given.started_to)?,
            finished: read_span(given.finished_from, given.finished_to)?,
            only_viewable: given.scope == Some(VIEWABLE),
            limit: given.limit.map(|limit| natural(limit, "a listing's limit")).transpose()?,
        })
    }
}

impl Wire for ContainerReport {
    type Message = pb::ContainerReport;

    fn write(&self) -> pb::ContainerReport {
        pb::ContainerReport {
            id: self.id.write(),
            size: self.resource.write(),
            node: self.node.write(),
            priority: pb::Priority { value: self.priority },
            created: self.created.write(),
            state: ContainerState::Running.write(),
            http_address: format!("http://{}", http_address(&self.node)),
            execution: Some(self.execution_type.write()),
        }
    }

    fn read(given: pb::ContainerReport) -> Read<Self> {
        Ok(Self {
            id: read(given.id)?,
            node: read(given.node)?,
            resource: read(given.size)?,
            priority: given.priority.value,
            execution_type: execution_type(given.execution)?,
            created: read(given.created)?,
        })
    }
}

impl Wire for BTreeMap<Text, Resource> {
    type Message = pb::Profiles;

    fn write(&self) -> pb::Profiles {
        pb::Profiles {
            all: self.iter().map(|(name, size)| pb::Profile { name: name.to_string(), size: size.write() }).collect(),
        }
    }

    fn read(given: pb::Profiles) -> Read<Self> {
        given.all.into_iter().map(|profile| Ok((profile.name.into(), read(profile.size)?))).collect()
    }
}

/// A queue without those below it. Its shares are of its parent's, by memory.
pub(in crate::hadoop) fn write_queue(queue: &QueueInfo, parent: Option<&QueueInfo>) -> pb::QueueInfo {
    let share = |part: &Option<Resource>, whole: &Option<Resource>| {
        let (part, whole) = (part.as_ref()?.memory_mb, whole.as_ref()?.memory_mb);
        Some(if whole > 0 { part as f32 / whole as f32 } else { 0.0 })
    };
    let (parent, limits) =
        (parent.unwrap_or(queue), pb::Limits { least: queue.guarantee.write(), most: queue.maximum.write() });
    pb::QueueInfo {
        name: queue.name.rsplit('.').next().unwrap_or_default().into(),
        share: share(&queue.guarantee, &parent.guarantee),
        maximum_share: share(&queue.maximum, &parent.maximum),
        used_share: share(&Some(queue.used.clone()), &queue.guarantee),
        statistics: pb::QueueStatistics {
            used_memory: queue.used.memory_mb,
            pending_memory: queue.pending.memory_mb,
            used_vcores: queue.used.vcores,
            pending_vcores: queue.pending.vcores,
        },
        partitions: vec![pb::Partition { label: String::new(), limits }],
        path: Some(queue.name.to_string()),
        ..pb::QueueInfo::default()
    }
}

/// A queue, and the caller's `rights` in it.
pub(in crate::hadoop) fn read_queue(given: &pb::QueueInfo, rights: &[pb::QueueRights]) -> Read<QueueInfo> {
    let path = |queue: &pb::QueueInfo| Text::from(queue.path.as_ref().unwrap_or(&queue.name));
    let (name, sums) = (path(given), &given.statistics);
    let may = |right| rights.iter().any(|it| *it.queue == *name && it.rights.contains(&right));
    // Capacity has limits for each partition, and Fair has fields of its own.
    let limits = given.partitions.iter().find(|it| it.label.is_empty()).map(|it| it.limits.clone()).unwrap_or_default();
    let fair = |memory: Option<i64>, vcores: i32| memory.map(|memory| Resource::new(memory, vcores.into()));
    Ok(QueueInfo {
        used: Resource::new(sums.used_memory, sums.used_vcores),
        pending: Resource::new(sums.pending_memory, sums.pending_vcores),
        children: given.children.iter().map(path).collect(),
        guarantee: Option::read(limits.least)?.or(fair(given.steady_memory, given.steady_vcores())),
        maximum: Option::read(limits.most)?.or(fair(given.maximum_memory, given.maximum_vcores())),
        may_submit: may(SUBMIT),
        may_administer: may(ADMINISTER),
        name,
    })
}

pub(in crate::hadoop) fn write_rights(queue: &QueueInfo) -> pb::QueueRights {
    let rights = [queue.may_submit.then_some(SUBMIT), queue.may_administer.then_some(ADMINISTER)];
    pb::QueueRights { queue: queue.name.to_string(), rights: rights.into_iter().flatten().collect() }
}
