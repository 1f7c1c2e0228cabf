//! The placement processor. Hadoop's works on threads beside an attempt's allocate calls, and passes each result on in
//! the next call. Here that work is done as soon as a call has been answered.
//!
//! | After call | A request that can be met | One that cannot |
//! |---|---|---|
//! | 1 | Nodes are chosen | The search fails |
//! | 2 | They are granted, or refused | |
//! | 3 | (The reply has had the containers) | The search is made again |

use std::{mem, sync::Arc};

use super::{AppRef, ResourceManager, placement::Scheduled};
use crate::{
    collections::Map,
    protocol::AllocateResponse,
    records::{ApplicationId, Constraint, NodeState, RejectedRequest, RejectionReason, SchedulingRequest, Text},
    scheduler::{Amounts, AppKey, AskKey, Blocked, NodeKey, Pending, Terms, Wish},
};

/// A scheduling request as it came, and in the books' form.
#[derive(Debug)]
struct Request {
    given: SchedulingRequest,
    key: AskKey,
    size: Amounts,
    terms: Terms,
}

impl Request {
    /// The tag under which it is kept off nodes that have refused it.
    fn first_tag(&self) -> Text {
        self.given.tags.first().cloned().unwrap_or_default()
    }
}

/// So many containers of a request, in the given try, from 1.
#[derive(Debug)]
struct Part {
    request: Arc<Request>,
    count: u32,
    attempt: u32,
}

/// Parts that are searched for together, all in the same try.
#[derive(Debug, Default)]
struct Batch {
    parts: Vec<Part>,
    barred: Map<Text, Vec<NodeKey>>,
}

/// One attempt's requests.
#[derive(Debug, Default)]
pub(super) struct Processor {
    new: Batch,
    /// By try.
    retries: Map<u32, Batch>,
    chosen: Vec<(Part, NodeKey)>,
    unplaced: Vec<Part>,
    /// Those that the scheduler has refused for the last time.
    refused: Vec<Part>,
}

impl Processor {
    pub(super) fn add(&mut self, given: &[SchedulingRequest], scheduled: Scheduled) {
        self.new.parts.extend(given.iter().zip(scheduled).map(|(given, (update, terms))| {
            let request = Request { given: given.clone(), key: update.key, size: update.entry.size, terms };
            Part { request: Arc::new(request), count: given.count, attempt: 1 }
        }));
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        let waiting = self.retries.values().chain([&self.new]).flat_map(|batch| &batch.parts);
        waiting.chain(self.chosen.iter().map(|(part, _)| part)).chain(&self.unplaced).chain(&self.refused)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.parts().next().is_none()
    }

    fn retry(&mut self, part: Part, refused_by: Option<NodeKey>) {
        let attempt = part.attempt + 1;
        let batch = self.retries.entry(attempt).or_default();
        batch.barred.entry(part.request.first_tag()).or_default().extend(refused_by);
        batch.parts.push(Part { attempt, ..part });
    }
}

impl ResourceManager {
    /// Tells of what has been given up on, and then takes every other request one step further.
    pub(super) fn run_processor(&mut self, app: AppRef, key: AppKey, reply: &mut AllocateResponse) {
        let Processor { new, retries, chosen, unplaced, refused } = mem::take(&mut self.extras(app).processor);
        let (mut next, limit) = (Processor::default(), self.config.placement_attempts);
        refused.iter().for_each(|part| self.reject(part, RejectionReason::CouldNotSchedule, reply));
        for part in unplaced {
            match part.attempt < limit {
                true => next.retry(part, None),
                false => self.reject(&part, RejectionReason::CouldNotPlace, reply),
            }
        }

        for (part, node) in chosen {
            let Request { key: ask, size, terms, .. } = &*part.request;
            let is_running =
                self.nodes_by_key.get(node).is_some_and(|node| self.nodes[*node].state == NodeState::Running);
            if !self.is_epoch_stored {
                next.chosen.push((part, node));
            } else if !is_running || self.scheduler.place(key, node, *ask, size, terms).is_err() {
                if part.attempt < limit { next.retry(part, Some(node)) } else { next.refused.push(part) }
            }
        }
        for batch in [new].into_iter().chain(retries.into_values()).filter(|batch| !batch.parts.is_empty()) {
            self.search(key, &batch, &mut next);
        }
        self.extras(app).processor = next;
        self.act_on_decisions();
    }

    fn search(&mut self, key: AppKey, batch: &Batch, next: &mut Processor) {
        let wishes = batch.parts.iter().map(|Part { request, count, .. }| {
            let barred = batch.barred.get(&request.first_tag()).map_or(&[][..], Vec::as_slice);
            Wish { size: &request.size, terms: &request.terms, count: *count, barred }
        });
        let found = self.scheduler.search(key, &wishes.collect::<Vec<_>>());
        let part = |index: usize, count| {
            let Part { request, attempt, .. } = &batch.parts[index];
            Part { request: Arc::clone(request), count, attempt: *attempt }
        };
        next.chosen.extend(found.places.into_iter().map(|(index, node)| (part(index, 1), node)));
        next.unplaced.extend(found.missing.into_iter().map(|(index, count)| part(index, count)));
    }

    fn reject(&self, part: &Part, reason: RejectionReason, reply: &mut AllocateResponse) {
        let resource = part.request.size.to_resource(self.books().types());
        let request = SchedulingRequest { resource, count: part.count, ..part.request.given.clone() };
        reply.answers_mut().rejected.push(RejectedRequest { request, reason });
    }

    pub(super) fn processor_pending(&self, app: ApplicationId, processor: &Processor) -> impl Iterator<Item = Pending> {
        let mut pending: Map<AskKey, Pending> = Map::default();
        for Part { request, count, .. } in processor.parts() {
            let (key, size) = (request.key, request.size.to_resource(self.books().types()));
            let entry = pending.entry(key).or_insert(Pending { key, size, count: 0, reason: Blocked::Processor });
            entry.count = entry.count.saturating_add(*count);
            let is_hopeless =
                |it: &&Constraint| !self.books().nodes().any(|(_, node)| self.books().holds(it, app, node));
            if let Some(constraint) = request.terms.constraint.as_ref().filter(is_hopeless) {
                entry.reason = Blocked::Constraint(constraint.clone());
            }
        }
        pending.into_values()
    }
}
