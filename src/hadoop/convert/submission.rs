//! Submissions.

use std::time::Duration;

use super::{Read, RpcError, Wire, int, listings::LIFETIME, long, pb, read, read_launch, strings, texts, write_launch};
use crate::{
    protocol::StartError,
    records::{ApplicationId, MasterRequest, Submission, Text, millis, secs},
};

/// Hadoop takes an interval that is not above 0 as none.
pub(super) fn interval(given: Option<i64>) -> Option<Duration> {
    given.filter(|&given| given > 0).map(|given| millis(given.unsigned_abs()))
}

pub(in crate::hadoop) fn write_submission(id: ApplicationId, it: &Submission) -> Result<pb::Submission, StartError> {
    let (size, asks) = match &it.master {
        MasterRequest::Sized(size) => (Some(size.write()), Vec::new()),
        MasterRequest::Placed(asks) => (None, asks.write()),
        MasterRequest::Unmanaged => (None, Vec::new()),
    };
    let lifetime =
        |time: Duration| pb::Timeout { kind: LIFETIME, seconds: long(time.as_millis().div_ceil(1000).max(1)) };
    Ok(pb::Submission {
        id: Some(id.write()),
        name: Some(it.name.to_string()),
        queue: Some(it.queue.to_string()),
        priority: it.priority.map(|value| pb::Priority { value }),
        launch: Some(write_launch(&it.launch)?),
        is_unmanaged: it.is_unmanaged(),
        max_attempts: it.max_attempts.map_or(0, int),
        size,
        kind: Some(it.application_type.to_string()),
        keeps_containers: it.keep_containers,
        tags: strings(&it.tags),
        validity: it.failure_validity_interval.map(|interval| long(interval.as_millis())),
        reservation: it.reservation.write(),
        label: it.node_label.as_ref().map(Text::to_string),
        asks,
        timeouts: it.lifetime.map(lifetime).into_iter().collect(),
        properties: Vec::new(),
    })
}

pub(in crate::hadoop) fn read_submission(given: pb::Submission) -> Read<(ApplicationId, Submission)> {
    let lacks = |what| RpcError::malformed("the submission", format_args!("it has no {what}"));
    if !given.properties.is_empty() {
        return Err(RpcError::Unsupported("a submission with scheduling properties".into()));
    }
    let mut it = Submission::default().launch(read_launch(given.launch.ok_or_else(|| lacks("launch context"))?)?);
    it.master = match given.size {
        _ if given.is_unmanaged => MasterRequest::Unmanaged,
        _ if !given.asks.is_empty() => MasterRequest::Placed(read(given.asks)?),
        size => MasterRequest::Sized(read(size.ok_or_else(|| lacks("size for its ApplicationMaster"))?)?),
    };
    it.name = given.name.map_or(it.name, Text::from);
    it.queue = given.queue.map_or(it.queue, Text::from);
    it.application_type = given.kind.map_or(it.application_type, Text::from);
    it.priority = given.priority.map(|priority| priority.value);
    it.tags = texts(given.tags);
    it.max_attempts = given.max_attempts.try_into().ok().filter(|&count| count > 0);
    it.keep_containers = given.keeps_containers;
    it.failure_validity_interval = interval(given.validity);
    let lifetime = given.timeouts.iter().rfind(|timeout| timeout.kind == LIFETIME && timeout.seconds > 0);
    it.lifetime = lifetime.map(|timeout| secs(timeout.seconds.unsigned_abs()));
    it.reservation = read(given.reservation)?;
    it.node_label = given.label.map(Text::from);
    Ok((read(given.id.ok_or_else(|| lacks("application id"))?)?, it))
}
