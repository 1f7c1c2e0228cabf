//! What a ResourceManager tells its clients.

use super::{
    Read, RpcError, Wire, basics::http_address, codes, int, listings::LIFETIME, long, master::write_port, pb, read,
    read_expiry, strings, texts, write_expiry,
};
use crate::records::{
    ApplicationReport, ApplicationState, AttemptReport, AttemptState, NodeReport, NodeState, Resource, Text, Timestamp,
};

/// What Hadoop has for a host or a URL that was never given.
const NOT_GIVEN: &str = "N/A";

codes! {
    ApplicationState, "an application's state" {
        New = 1, NewSaving = 2, Submitted = 3, Accepted = 4, Running = 5, Finished = 6, Failed = 7, Killed = 8,
    }
    AttemptState, "an attempt's state" {
        New = 1,
        Submitted = 2,
        Scheduled = 3,
        AllocatedSaving also LaunchedUnmanagedSaving = 4,
        Allocated = 5,
        Launched = 6,
        Failed = 7,
        Running = 8,
        Finishing also FinalSaving = 9,
        Finished = 10,
        Killed = 11,
    }
    NodeState, "a node's state" {
        New = 1, Running = 2, Unhealthy = 3, Decommissioned = 4, Lost = 5, Rebooted = 6, Decommissioning = 7, Shutdown = 8,
    }
}

fn or_not_given(text: &str) -> String {
    if text.is_empty() { NOT_GIVEN } else { text }.into()
}

fn if_given(text: String) -> Text {
    if text == NOT_GIVEN { Text::EMPTY } else { text.into() }
}

/// Hadoop has 0 for a moment that has not come.
fn moment(millis: i64) -> Read<Option<Timestamp>> {
    read((millis > 0).then_some(millis))
}

/// To a user who may not see an application, Hadoop gives -1 for its counts.
fn count<T: TryFrom<i64> + Default>(number: impl Into<i64>) -> T {
    number.into().try_into().unwrap_or_default()
}

impl Wire for ApplicationReport {
    type Message = pb::ApplicationReport;

    fn write(&self) -> pb::ApplicationReport {
        let attempt = self.attempt.write().unwrap_or_else(|| pb::AttemptReport {
            host: NOT_GIVEN.into(),
            port: write_port(None),
            tracking_url: NOT_GIVEN.into(),
            ..pb::AttemptReport::default()
        });
        let (memory_seconds, vcore_seconds) = (long(self.memory_seconds), long(self.vcore_seconds));
        let seconds = [(Resource::MEMORY, memory_seconds), (Resource::VCORES, vcore_seconds)];
        let seconds = seconds.map(|(key, value)| pb::NumberEntry { key: key.into(), value }).into();
        pb::ApplicationReport {
            id: self.id.write(),
            user: self.user.to_string(),
            queue: self.queue.to_string(),
            name: self.name.to_string(),
            host: attempt.host,
            port: attempt.port,
            state: self.state.write(),
            tracking_url: attempt.tracking_url.clone(),
            diagnostics: self.diagnostics.to_string(),
            started: self.submitted.write(),
            finished: self.finished.write().unwrap_or(0),
            final_status: self.final_status.write(),
            usage: pb::Usage {
                containers: int(self.containers),
                used: self.used.write(),
                memory_seconds,
                vcore_seconds,
                seconds,
            },
            original_url: attempt.tracking_url,
            attempt: self.attempt.as_ref().map(|attempt| attempt.id.write()),
            progress: self.progress,
            kind: self.application_type.to_string(),
            token: self.master_token.write(),
            tags: strings(&self.tags),
            priority: pb::Priority { value: self.priority },
            expiries: vec![pb::ExpiryEntry { kind: LIFETIME, expiry: write_expiry(self.expires) }],
            launched: self.launched.write().unwrap_or(0),
            submitted: self.submitted.write(),
        }
    }

    /// The attempt has a report of its own, which the caller fetches.
    fn read(given: pb::ApplicationReport) -> Read<Self> {
        let usage = given.usage;
        Ok(Self {
            id: read(given.id)?,
            name: given.name.into(),
            user: given.user.into(),
            queue: given.queue.into(),
            priority: given.priority.value,
            application_type: given.kind.into(),
            tags: texts(given.tags),
            state: read(given.state)?,
            final_status: read(given.final_status)?,
            diagnostics: given.diagnostics.into(),
            progress: given.progress,
            submitted: read(if given.submitted > 0 { given.submitted } else { given.started })?,
            launched: moment(given.launched)?,
            finished: moment(given.finished)?,
            expires: read_expiry(given.expiries.into_iter().map(|entry| entry.expiry))?,
            attempt: None,
            containers: count(usage.containers),
            used: if usage.containers < 0 { Resource::ZERO } else { read(usage.used)? },
            memory_seconds: count(usage.memory_seconds),
            vcore_seconds: count(usage.vcore_seconds),
            master_token: read(given.token)?,
        })
    }
}

impl Wire for AttemptReport {
    type Message = pb::AttemptReport;

    fn write(&self) -> pb::AttemptReport {
        pb::AttemptReport {
            id: self.id.write(),
            host: or_not_given(&self.host),
            port: write_port(self.port),
            tracking_url: or_not_given(&self.tracking_url),
            diagnostics: self.diagnostics.to_string(),
            state: self.state.write(),
            container: self.master_container.write(),
            original_url: or_not_given(&self.tracking_url),
        }
    }

    fn read(given: pb::AttemptReport) -> Read<Self> {
        Ok(Self {
            id: read(given.id)?,
            state: read(given.state)?,
            master_container: read(given.container)?,
            host: if_given(given.host),
            port: given.port.try_into().ok(),
            tracking_url: if_given(given.original_url),
            diagnostics: given.diagnostics.into(),
        })
    }
}

impl Wire for NodeReport {
    type Message = pb::NodeReport;

    fn write(&self) -> pb::NodeReport {
        pb::NodeReport {
            id: self.id.write(),
            http_address: http_address(&self.id),
            rack: self.rack.to_string(),
            used: self.used.write(),
            capacity: self.capacity.write(),
            containers: int(self.containers),
            state: self.state.write(),
            health: self.health_report.to_string(),
            labels: strings(Some(&self.label).filter(|label| !label.is_empty())),
        }
    }

    fn read(given: pb::NodeReport) -> Read<Self> {
        Ok(Self {
            id: read(given.id)?,
            rack: given.rack.into(),
            label: given.labels.first().map(Text::from).unwrap_or_default(),
            state: read(given.state)?,
            capacity: read(given.capacity)?,
            used: read(given.used)?,
            containers: count(given.containers),
            health_report: given.health.into(),
        })
    }
}
