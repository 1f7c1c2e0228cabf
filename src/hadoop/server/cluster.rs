//! Serving the client protocol's calls about the cluster: nodes, queues, labels, resources and reservations.

use std::collections::BTreeMap;

use super::{
    call::{Call, Reply, Trouble},
    connection::Shared,
    manager::list,
};
use crate::{
    hadoop::{
        Exception, RpcError,
        convert::{Wire, int, read, write_queue, write_rights},
        messages::{self as pb, Method},
        wire::Class,
    },
    protocol::ClientProtocol,
    records::{
        ApplicationFilter, ApplicationState, NodeId, NodeReport, NodeState, QueueInfo, Resource, Text, Timestamp,
    },
};

pub(super) fn serve(method: &str, call: Call, user: &str, shared: &Shared) -> Reply {
    let mut rm = &shared.link;
    match method {
        pb::GetMetrics::NAME => {
            call.serve(|pb::GetMetrics {}| Ok(pb::Metrics { metrics: metrics(&rm.cluster_nodes(user)?) }))
        }
        pb::GetNodes::NAME => call.serve(|it: pb::GetNodes| {
            let (states, mut nodes): (Vec<NodeState>, _) = (read(it.states)?, rm.cluster_nodes(user)?);
            nodes.retain(|node| states.is_empty() || states.contains(&node.state));
            Ok(pb::Nodes { reports: nodes.write() })
        }),
        pb::GetQueue::NAME => call.serve(|it: pb::GetQueue| Ok(pb::Queue { info: queue(&it, user, shared)? })),
        pb::GetRights::NAME => call
            .serve(|pb::GetRights {}| Ok(pb::Rights { queues: rm.queues(user)?.iter().map(write_rights).collect() })),

        pb::GetLabels::NAME => call.serve(|pb::GetLabels {}| {
            let labels = rm.node_labels(user)?.into_iter();
            Ok(pb::Labels {
                all: labels
                    .map(|it| pb::Label { name: it.name.to_string(), is_exclusive: Some(it.is_exclusive) })
                    .collect(),
            })
        }),
        pb::GetLabelled::NAME => call.serve(|it: pb::GetLabelled| {
            let mut labels = labelled(user, shared)?;
            labels.retain(|label| !label.nodes.is_empty() && (it.labels.is_empty() || it.labels.contains(&label.name)));
            Ok(pb::Labelled { labels })
        }),
        pb::GetNodeLabels::NAME => call.serve(|pb::GetNodeLabels {}| {
            let each = |it: pb::LabelNodes| {
                it.nodes.into_iter().map(move |node| pb::NodeLabel { node, labels: vec![it.name.clone()] })
            };
            Ok(pb::NodeLabels { nodes: labelled(user, shared)?.into_iter().flat_map(each).collect() })
        }),

        pb::GetTypes::NAME => call.serve(|pb::GetTypes {}| Ok(pb::Types { all: shared.resource_types.write() })),
        pb::GetProfiles::NAME => {
            call.serve(|pb::GetProfiles {}| Ok(pb::AllProfiles { profiles: profiles(user, shared)?.write() }))
        }
        pb::GetProfile::NAME => call.serve(|it: pb::GetProfile| {
            let unknown = || Exception::new(Class::Yarn, format_args!("there is no resource profile {:?}", it.name));
            Ok(pb::OneProfile { size: profiles(user, shared)?.get(&*it.name).ok_or_else(unknown)?.write() })
        }),

        pb::GetNewReservation::NAME => {
            call.serve(|pb::GetNewReservation {}| Ok(pb::NewReservation { id: rm.new_reservation(user)?.write() }))
        }
        pb::Reserve::NAME => call
            .serve(|it: pb::Reserve| Ok(rm.submit_reservation(user, read(it.id)?, &it.queue, read(it.definition)?)?)),
        pb::Replan::NAME => {
            call.serve(|it: pb::Replan| Ok(rm.update_reservation(user, read(it.id)?, read(it.definition)?)?))
        }
        pb::Unreserve::NAME => call.serve(|it: pb::Unreserve| Ok(rm.delete_reservation(user, read(it.id)?)?)),
        pb::GetReservations::NAME => call.serve(|it: pb::GetReservations| {
            let id = Some(it.id()).filter(|id| !id.is_empty()).map(str::parse).transpose();
            let id = id.map_err(|why| RpcError::malformed("the reservation's id", why))?;
            // A negative end is none.
            let during = read(it.from.max(0))?..=read(it.until).unwrap_or(Timestamp::MAX);
            let found = match id.filter(|_| !during.is_empty()) {
                Some(id) => Vec::from_iter(rm.reservation(user, &it.queue, id)?),
                None => rm.reservations(user, &it.queue, during)?,
            };
            let mut reports = found.write();
            reports.iter_mut().filter(|_| !it.with_bookings).for_each(|report| report.bookings.clear());
            Ok(pb::Reservations { reports })
        }),
        other => call.unknown(other),
    }
}

fn metrics(nodes: &[NodeReport]) -> pb::ClusterMetrics {
    let count = |state| int(nodes.iter().filter(|node| node.state == state).count());
    pb::ClusterMetrics {
        nodes: int(nodes.iter().filter(|node| !node.state.is_final()).count()),
        decommissioned: count(NodeState::Decommissioned),
        active: count(NodeState::Running),
        lost: count(NodeState::Lost),
        unhealthy: count(NodeState::Unhealthy),
        rebooted: count(NodeState::Rebooted),
        decommissioning: count(NodeState::Decommissioning),
        shut_down: count(NodeState::Shutdown),
    }
}

fn queue(request: &pb::GetQueue, user: &str, shared: &Shared) -> Result<Option<pb::QueueInfo>, Trouble> {
    let mut rm = &shared.link;
    let Some(queue) = rm.queue_info(user, &request.name)? else { return Ok(None) };
    let all: BTreeMap<_, _> = rm.queues(user)?.into_iter().map(|queue| (queue.name.clone(), queue)).collect();
    let levels = if request.is_recursive { usize::MAX } else { 1 };
    let mut info = subtree(&queue, &all, if request.with_children { levels } else { 0 });
    if request.with_applications {
        let states = vec![ApplicationState::Accepted, ApplicationState::Running];
        let filter = ApplicationFilter { queues: vec![queue.name], states, only_viewable: true, ..Default::default() };
        info.applications = list(filter, user, shared)?;
    }
    Ok(Some(info))
}

/// A queue, with so many levels below it.
fn subtree(queue: &QueueInfo, all: &BTreeMap<Text, QueueInfo>, levels: usize) -> pb::QueueInfo {
    let parent = queue.name.rsplit_once('.').and_then(|(parent, _)| all.get(parent));
    let below = queue.children.iter().filter(|_| levels > 0).filter_map(|child| all.get(child));
    pb::QueueInfo {
        children: below.map(|child| subtree(child, all, levels - 1)).collect(),
        ..write_queue(queue, parent)
    }
}

/// Each label with its hosts, which have the port 0, and their nodes.
fn labelled(user: &str, shared: &Shared) -> Result<Vec<pb::LabelNodes>, Trouble> {
    let mut rm = &shared.link;
    let nodes = rm.cluster_nodes(user)?;
    let labels = rm.node_labels(user)?.into_iter().map(|label| {
        let registered = nodes.iter().filter(|node| node.label == label.name).map(|node| node.id.write());
        let nodes = label.hosts.iter().map(|host| NodeId::new(host, 0).write()).chain(registered).collect();
        pb::LabelNodes { name: label.name.to_string(), nodes }
    });
    Ok(labels.collect())
}

fn profiles(user: &str, shared: &Shared) -> Result<BTreeMap<Text, Resource>, Trouble> {
    let off = || Exception::new(Class::NotEnabled, "resource profiles are switched off in this cluster").into();
    (&shared.link).resource_profiles(user)?.ok_or_else(off)
}
