//! The client protocol's calls about the cluster: nodes, queues, labels, profiles and reservations.

use std::{collections::BTreeSet, ops::RangeInclusive};

use super::{
    channel::{Answer, Channel},
    manager::{Client, by},
};
use crate::{
    hadoop::{
        convert::{Read, Wire, read, read_queue, refusals},
        messages as pb,
        wire::Class,
    },
    protocol::{CallResult, ReservationError, RmCall, RmReply},
    records::{LabelReport, QueueInfo, ReservationId, ReservationReport, Text, Timestamp},
};

/// `None` if the call is not one of these.
pub(super) fn send(channel: &mut Channel, call: &RmCall) -> Option<RmReply> {
    Some(match call {
        RmCall::Nodes { user } => {
            RmReply::Nodes(by(channel, user).read(&pb::GetNodes::default(), |it| read(it.reports)))
        }
        RmCall::Queue { user, queue } => {
            RmReply::Queue(by(channel, user).queues(queue, false).map(|mut it| Box::new(it.pop())))
        }
        RmCall::Queues { user } => RmReply::Queues(by(channel, user).queues("root", true)),
        RmCall::Labels { user } => RmReply::Labels(by(channel, user).labels()),
        RmCall::Profiles { user } => {
            let profiles = by(channel, user).read(&pb::GetProfiles {}, |it| read(Some(it.profiles)));
            let is_off =
                channel.thrown().is_some_and(|it| matches!(it.kind(), Some(Class::NotEnabled | Class::NoProfiles)));
            RmReply::Profiles(if is_off { Ok(None) } else { profiles })
        }
        RmCall::NewReservation { user } => {
            RmReply::NewReservation(by(channel, user).plan(None, "", &pb::GetNewReservation {}, |it| read(it.id)))
        }
        RmCall::SubmitReservation { user, id, queue, definition } => {
            let request = pb::Reserve { queue: queue.to_string(), definition: definition.write(), id: id.write() };
            RmReply::SubmitReservation(by(channel, user).plan(Some(*id), queue, &request, Ok))
        }
        RmCall::UpdateReservation { user, id, definition } => {
            let request = pb::Replan { definition: definition.write(), id: id.write() };
            RmReply::UpdateReservation(by(channel, user).plan(Some(*id), "", &request, Ok))
        }
        RmCall::DeleteReservation { user, id } => {
            RmReply::DeleteReservation(by(channel, user).plan(Some(*id), "", &pb::Unreserve { id: id.write() }, Ok))
        }
        RmCall::Reservation { user, queue, id } => {
            let found = by(channel, user).reservations(queue, Some(*id), &(Timestamp::ZERO..=Timestamp::MAX));
            RmReply::Reservation(found.map(|mut found| Box::new(found.pop())))
        }
        RmCall::Reservations { user, queue, during } => {
            RmReply::Reservations(by(channel, user).reservations(queue, None, during))
        }
        _ => return None,
    })
}

impl Client<'_> {
    fn plan<M: pb::Method, T>(
        &mut self,
        id: Option<ReservationId>,
        queue: &str,
        request: &M,
        answer: impl Answer<M, T>,
    ) -> CallResult<T, ReservationError> {
        self.channel.ask(&self.caller(), request, answer, |thrown| Some(refusals::reservation(thrown, id, queue)))
    }

    fn reservations(
        &mut self,
        queue: &str,
        id: Option<ReservationId>,
        during: &RangeInclusive<Timestamp>,
    ) -> CallResult<Vec<ReservationReport>, ReservationError> {
        let (named, from, until) = (id.map(|id| id.to_string()), during.start().write(), during.end().write());
        let request = pb::GetReservations { queue: queue.to_string(), id: named, from, until, with_bookings: true };
        self.plan(id, queue, &request, |it| {
            let mut reports: Vec<ReservationReport> = read(it.reports)?;
            reports.sort_by_key(|report| report.id);
            Ok(reports)
        })
    }

    /// The queue, if there is one, and then perhaps all those below it.
    fn queues(&mut self, name: &str, is_recursive: bool) -> CallResult<Vec<QueueInfo>> {
        let rights = self.read(&pb::GetRights {}, |it| Ok(it.queues))?;
        let request = pb::GetQueue { name: name.into(), with_applications: false, with_children: true, is_recursive };
        self.read(&request, |it| {
            let (mut unread, mut queues) = (Vec::from_iter(it.info), Vec::new());
            while let Some(queue) = unread.pop() {
                queues.push(read_queue(&queue, &rights)?);
                unread.extend(queue.children.into_iter().rev().filter(|_| is_recursive));
            }
            Read::Ok(queues)
        })
    }

    fn labels(&mut self) -> CallResult<Vec<LabelReport>> {
        let labelled = self.read(&pb::GetLabelled::default(), |it| Ok(it.labels))?;
        let mut labels = self.read(&pb::GetLabels {}, |it| Ok(it.all))?;
        labels.sort_by(|a, b| a.name.cmp(&b.name));
        let report = |label: pb::Label| {
            let nodes = labelled.iter().filter(|it| it.name == label.name).flat_map(|it| &it.nodes);
            let hosts = nodes.map(|node| Text::from(&node.host)).collect::<BTreeSet<_>>().into_iter().collect();
            LabelReport { name: label.name.into(), is_exclusive: label.is_exclusive.unwrap_or(true), hosts }
        };
        Ok(labels.into_iter().map(report).collect())
    }
}
