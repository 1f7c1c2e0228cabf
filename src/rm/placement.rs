//! Scheduling requests: their checks, and their way to the handler that the cluster has.

use std::collections::BTreeMap;

use super::{AppRef, NodeRef, ResourceManager};
use crate::{
    protocol::{AllocateError, AllocateRequest, AskError, NoConstraints, RegisterError},
    records::{Constraint, Place, SchedulingRequest, Text},
    scheduler::{Amounts, AppKey, AskKey, AskUpdate, BooksError, Partition, Terms},
};

/// How a constraint names an attribute that a node has given itself.
const NODES_OWN: &str = "nm.yarn.io/";

/// Who places [scheduling requests](SchedulingRequest) (`yarn.resourcemanager.placement-constraints.handler`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PlacementHandler {
    /// Nobody: a call that has one is refused.
    #[default]
    Disabled,
    /// The scheduler, on nodes' heartbeats and in the order of its queues. A count is a total, and a request that cannot
    /// be met waits. Of Hadoop's schedulers only Capacity can do this.
    Scheduler,
    /// A processor beside the scheduler, which looks at all nodes for all the requests of a call together. A count is
    /// so many more, and a request that cannot be met is rejected after a few calls. Of Hadoop's schedulers only
    /// Capacity takes the places that it finds.
    Processor,
}

/// A call's scheduling requests in the books' form.
pub(super) type Scheduled = Vec<(AskUpdate, Terms)>;

fn invalid(request: &SchedulingRequest, cause: AskError) -> AllocateError {
    AllocateError::InvalidAsk { priority: request.priority, request_id: request.request_id, cause }
}

impl ResourceManager {
    /// Keeps the constraints of a registration, unless the application has registered some before.
    pub(super) fn register_constraints(
        &mut self,
        app: AppRef,
        constraints: BTreeMap<Text, Constraint>,
    ) -> Result<(), RegisterError> {
        if !constraints.is_empty() {
            if self.config.placement_handler == PlacementHandler::Disabled {
                return Err(NoConstraints.into());
            }
            constraints.values().try_for_each(Constraint::check)?;
            self.constraints.entry(self.apps[app].id).or_insert(constraints);
        }
        Ok(())
    }

    /// Lets constraints find an application by its tags.
    pub(super) fn tag_application(&mut self, app: AppRef, key: AppKey) {
        let tags = &self.apps[app].submission.tags;
        if self.config.placement_handler != PlacementHandler::Disabled && !tags.is_empty() {
            self.scheduler.tag_application(key, tags.clone());
        }
    }

    pub(super) fn check_scheduling(&self, app: AppRef, call: &AllocateRequest) -> Result<Scheduled, AllocateError> {
        let (requests, queue) = (&call.scheduling_requests, self.queue_of(app));
        let convert = |request| self.convert_scheduling(app, &queue, request).map_err(|cause| invalid(request, cause));
        let scheduled: Scheduled = requests.iter().map(convert).collect::<Result<_, _>>()?;
        if self.config.placement_handler == PlacementHandler::Processor {
            return Ok(scheduled);
        }
        // Hadoop's scheduler looks at them only if the call's asks have changed no total.
        if call.asks.iter().any(|ask| ask.place == Place::Any) {
            return Ok(Scheduled::new());
        }
        let clashes = |request: &&SchedulingRequest| {
            call.asks.iter().any(|ask| (ask.priority, ask.request_id) == (request.priority, request.request_id))
        };
        if let Some(request) = requests.iter().find(clashes) {
            return Err(invalid(request, AskError::KeyInUse));
        }
        match self.apps[app].key.map(|key| self.scheduler.check_terms(key, &scheduled)) {
            Some(Err(BooksError::KeyInUse(index))) => Err(invalid(&requests[index], AskError::KeyInUse)),
            Some(Err(BooksError::Ask(index))) => Err(invalid(&requests[index], AskError::TooMuchDemand)),
            _ => Ok(scheduled),
        }
    }

    /// Unlike an ask, a scheduling request that is too large is cut to the maximum.
    fn convert_scheduling(
        &self,
        app: AppRef,
        queue: &Text,
        request: &SchedulingRequest,
    ) -> Result<(AskUpdate, Terms), AskError> {
        let (policy, books) = (self.scheduler.policy(), self.books());
        let maximum = match self.config.placement_handler {
            PlacementHandler::Scheduler if policy.supports_constraints() => self.maximum_allocation(),
            PlacementHandler::Processor => self.maximum_in(queue),
            _ => return Err(NoConstraints.into()),
        };
        if request.tags.len() > SchedulingRequest::MAX_TAGS {
            return Err(AskError::TooManyTags);
        }
        request.constraint.iter().try_for_each(Constraint::check)?;
        let partition: Partition = match &request.constraint {
            Some(Constraint::Label(label)) => {
                books.find_partition(label).ok_or_else(|| AskError::UnknownLabel(label.clone()))?
            }
            _ => policy.default_partition(queue, books),
        };
        let only_tag = request.tags.first().filter(|_| request.tags.len() == 1);
        let registered = only_tag.and_then(|tag| self.constraints.get(&self.apps[app].id)?.get(tag));
        let constraint = request.constraint.iter().chain(registered).cloned().reduce(Constraint::and);
        constraint.iter().try_for_each(Constraint::check)?;

        let size = policy.normalize(&Amounts::from_resource(&request.resource, books.types())?, &maximum, books);
        let key = AskKey::new(request.priority, request.request_id);
        let update = AskUpdate { partition, ..AskUpdate::new(key, Place::Any, size, request.count) };
        Ok((update, Terms { tags: request.tags.iter().cloned().collect(), constraint }))
    }

    /// Hands a call's scheduling requests to the cluster's handler.
    pub(super) fn take_scheduling(&mut self, app: AppRef, key: AppKey, call: &AllocateRequest, scheduled: Scheduled) {
        if self.config.placement_handler == PlacementHandler::Processor {
            self.extras(app).processor.add(&call.scheduling_requests, scheduled);
        } else {
            // They have been checked. Only the call's own releases and updates can have come in between.
            _ = self.scheduler.ask_with_terms(key, &scheduled);
        }
    }

    /// Notes the attributes that a node has registered with.
    pub(super) fn note_attributes(&mut self, node: NodeRef, own: &BTreeMap<Text, Text>) {
        let id = self.nodes[node].id.clone();
        if own.is_empty() {
            if self.node_attributes.remove(&id).is_none() {
                return;
            }
        } else {
            let named = own.iter().map(|(name, value)| (format!("{NODES_OWN}{name}").into(), value.clone()));
            self.node_attributes.insert(id, named.collect());
        }
        self.apply_attributes(node);
    }

    /// Gives the scheduler a node's own attributes and its host's.
    pub(super) fn apply_attributes(&mut self, node: NodeRef) {
        let record = &self.nodes[node];
        let both = [self.node_attributes.get(&record.id), self.host_attributes.get(&record.id.host)];
        if let Some(key) = record.key {
            let all = both.into_iter().flatten().flat_map(BTreeMap::clone).collect();
            self.scheduler.set_attributes(key, all);
        }
    }
}
