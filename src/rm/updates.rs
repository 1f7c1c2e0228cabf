//! Updates of containers: from the request, through the scheduler's grant, to the node's word that it has heard.

use super::{AppRef, NodeRef, ResourceManager, TimerKind};
use crate::{
    collections::Members,
    protocol::AllocateResponse,
    records::{
        AllocationState as State, Container, ContainerId, ExecutionType, Resource, Timestamp, Trigger, Update,
        UpdateError, UpdateKind, UpdateRequest, UpdatedContainer, millis,
    },
    scheduler::{Allocation, Amounts, ContainerKey, EndedContainer, Updates},
};

/// What is remembered of a live container that has had an update.
#[derive(Debug)]
pub(super) struct History {
    /// The size that its node was last known to have.
    confirmed: Amounts,
    /// When a growth that its node has not confirmed is undone.
    due: Option<Timestamp>,
    /// The attempt that the rest is about.
    attempt: u32,
    /// The sizes of the room that has been asked for. Hadoop strikes one off only if the container ends up with just that
    /// size, and refuses to promote while any is left. So a container that has grown can mostly not be promoted again.
    asked: Vec<Amounts>,
    /// Whether a shrink or a demotion is waiting to be handed over.
    is_lowering: bool,
}

/// The answers that one attempt has yet to be given.
#[derive(Debug, Default)]
pub(super) struct Unanswered {
    ready: Vec<Ready>,
    errors: Vec<(UpdateRequest, UpdateError)>,
}

impl Unanswered {
    pub(super) fn is_empty(&self) -> bool {
        self.ready.is_empty() && self.errors.is_empty()
    }
}

/// An update that takes effect with the next reply.
#[derive(Debug)]
struct Ready {
    container: ContainerId,
    kind: UpdateKind,
    /// The room that has been granted for it.
    room: Option<ContainerKey>,
    /// That room's size, or the size to shrink to.
    size: Amounts,
}

/// A request that has passed the checks that need no history.
struct Accepted<'a> {
    request: &'a UpdateRequest,
    key: ContainerKey,
    /// The size that the container is to have.
    size: Amounts,
}

impl ResourceManager {
    fn allocation(&self, key: ContainerKey) -> &Allocation {
        self.books().container(key).expect("the container has just been found")
    }

    fn history(&mut self, app: AppRef, key: ContainerKey) -> &mut History {
        let (container, attempt) = (self.allocation(key), self.apps[app].attempt().id.number());
        let (id, confirmed) = (container.id(), container.size().clone());
        let fresh = History { confirmed, due: None, attempt, asked: Vec::new(), is_lowering: false };
        let history = self.histories.entry(id).or_insert(fresh);
        if std::mem::replace(&mut history.attempt, attempt) != attempt {
            (history.asked, history.is_lowering) = (Vec::new(), false);
        }
        history
    }

    /// Takes in a call's updates. Each is refused on its own.
    pub(super) fn take_updates(&mut self, app: AppRef, requests: &[UpdateRequest]) {
        let maximum = self.maximum_in(&self.queue_of(app));
        let (mut accepted, mut named, mut errors) = (Vec::new(), Members::default(), Vec::new());
        for request in requests {
            match self.check_update(app, request, &maximum, &named) {
                Ok(None) => {}
                Ok(Some(update)) => {
                    named.insert(request.container);
                    accepted.push(update);
                }
                Err(error) => errors.push((request.clone(), error)),
            }
        }
        if self.scheduler.policy().updates() != Updates::None {
            for update in accepted {
                let outcome = match update.request.update {
                    Update::Grow(_) | Update::Promote => self.raise(app, &update),
                    Update::Shrink(_) | Update::Demote => self.lower(app, &update),
                };
                errors.extend(outcome.err().map(|error| (update.request.clone(), error)));
            }
        }
        self.extras(app).updates.errors.append(&mut errors);
    }

    /// `None` for a change to the execution type that the container has, which gets no answer.
    fn check_update<'a>(
        &self,
        app: AppRef,
        request: &'a UpdateRequest,
        maximum: &Amounts,
        named: &Members<ContainerId>,
    ) -> Result<Option<Accepted<'a>>, UpdateError> {
        let is_own = request.container.application() == self.apps[app].id;
        let is_handed_over =
            |key: &ContainerKey| matches!(self.allocations.state(*key), Some(State::Acquired | State::Running));
        let key = self
            .find_live(request.container)
            .filter(|key| is_own && is_handed_over(key))
            .ok_or(UpdateError::UnknownContainer)?;
        let container = self.allocation(key);
        if request.version != container.version() {
            return Err(UpdateError::WrongVersion { current: container.version() });
        } else if named.contains(&request.container) {
            return Err(UpdateError::Outstanding);
        }
        let Some(asked) = request.update.size() else {
            let is_change = container.is_guaranteed() == (request.update == Update::Demote);
            return Ok(is_change.then(|| Accepted { request, key, size: container.size().clone() }));
        };
        let size = Amounts::from_resource(asked, self.books().types()).or(Err(UpdateError::OutOfRange))?;
        if size.memory() > maximum.memory() || size.vcores() > maximum.vcores() {
            return Err(UpdateError::OutOfRange);
        }
        Ok(Some(Accepted { request, key, size: self.scheduler.policy().normalize(&size, maximum, self.books()) }))
    }

    /// Asks the scheduler for the room that a growth or a promotion needs.
    fn raise(&mut self, app: AppRef, &Accepted { request, key, ref size }: &Accepted<'_>) -> Result<(), UpdateError> {
        let (container, is_growth) = (self.allocation(key), request.update != Update::Promote);
        if is_growth && !container.is_guaranteed() {
            return Err(UpdateError::Opportunistic);
        }
        let room =
            if is_growth { size.zip_with(container.size(), |new, old| (new - old).max(0)) } else { size.clone() };
        let history = self.history(app, key);
        if !is_growth && !history.asked.is_empty() {
            return Err(UpdateError::Outstanding);
        }
        let is_lowering = history.is_lowering;
        if !history.asked.contains(&room) {
            history.asked.push(room.clone());
        }
        // A growth to no more than it has withdraws an earlier one, and is never answered.
        let room = Some(room).filter(|room| *room != Amounts::ZERO && !is_lowering);
        self.scheduler.ask_for_room(key, room).or(Err(UpdateError::OutOfRange))?;
        if is_lowering { Err(UpdateError::Outstanding) } else { Ok(()) }
    }

    /// Has a shrink or a demotion take effect with the next reply.
    fn lower(&mut self, app: AppRef, &Accepted { request, key, ref size }: &Accepted<'_>) -> Result<(), UpdateError> {
        let kind = request.update.kind();
        if kind == UpdateKind::Demote && self.loads.is_none() {
            return Err(UpdateError::Opportunistic);
        } else if !size.fits(self.allocation(key).size()) {
            return Err(UpdateError::OutOfRange);
        } else if std::mem::replace(&mut self.history(app, key).is_lowering, true) {
            return Err(UpdateError::Outstanding);
        }
        _ = self.scheduler.ask_for_room(key, None);
        self.make_ready(app, Ready { container: request.container, kind, room: None, size: size.clone() });
        Ok(())
    }

    fn make_ready(&mut self, app: AppRef, ready: Ready) {
        let is_resize = matches!(ready.kind, UpdateKind::Grow | UpdateKind::Shrink);
        if (!is_resize || self.scheduler.policy().updates() == Updates::All)
            && self.apps[app].attempt().conversation.is_some()
        {
            self.extras(app).updates.ready.push(ready);
        }
    }

    /// The scheduler has granted the room for an update.
    pub(super) fn room_granted(&mut self, app: AppRef, room: ContainerKey, container: ContainerId) {
        let size = self.books().container(room).map(|room| room.size().clone()).unwrap_or_default();
        // The room of a container that has ended is given back with the next reply, if the policy answers any update.
        let is_growth =
            self.find_live(container).map_or(self.loads.is_none(), |key| self.allocation(key).is_guaranteed());
        let kind = if is_growth { UpdateKind::Grow } else { UpdateKind::Promote };
        self.make_ready(app, Ready { container, kind, room: Some(room), size });
    }

    /// Carries out the updates that are ready, and tells of them. The reply's headroom does not show them yet.
    pub(super) fn answer_updates(&mut self, app: AppRef, reply: &mut AllocateResponse) {
        let Unanswered { mut ready, errors } = std::mem::take(&mut self.extras(app).updates);
        if !errors.is_empty() {
            reply.answers_mut().update_errors = errors;
        }
        ready.sort_by_key(|ready| ready.kind);
        for ready in ready {
            let Some(key) = self.carry_out(app, &ready) else { continue };
            let container = self.reissue(app, key, &mut reply.nm_tokens);
            if ready.kind == UpdateKind::Shrink || self.config.auto_update {
                self.order_update(key, container.clone());
            } else if ready.kind == UpdateKind::Grow && self.allocations.state(key) == Some(State::Running) {
                let due = self.now + self.config.container_expiry + millis(1);
                self.await_growth(app, key, Some(due));
            }
            reply.answers_mut().updated.push(UpdatedContainer { kind: ready.kind, container });
        }
    }

    /// Returns the container, if it has been changed.
    fn carry_out(&mut self, app: AppRef, ready: &Ready) -> Option<ContainerKey> {
        let key = self.find_live(ready.container);
        let Some(room) = ready.room else {
            self.history(app, key?).is_lowering = false;
            let size = ready.size.zip_with(self.allocation(key?).size(), i64::min);
            let is_shrink = ready.kind == UpdateKind::Shrink;
            if is_shrink { self.scheduler.shrink(key?, size) } else { self.scheduler.demote(key?) }.ok()?;
            return key;
        };
        if self.allocations.state(room).is_none() {
            // The room has been preempted.
            _ = self.scheduler.ask_for_room(key?, Some(ready.size.clone()));
            return None;
        }
        let id = self.allocation(room).id();
        self.allocations.remove(room);
        self.move_container(id, State::Allocated, Trigger::Kill, State::Killed);
        let Some(key) = key.filter(|key| self.scheduler.merge(*key, room).is_ok()) else {
            self.scheduler.vacate(room);
            return None;
        };
        let size = self.allocation(key).size().clone();
        self.history(app, key).asked.retain(|asked| *asked != size);
        Some(key)
    }

    fn order_update(&mut self, key: ContainerKey, container: Container) {
        let orders = &mut self.orders_for(self.nodes_by_key[self.allocation(key).node()]).update;
        orders.retain(|earlier| earlier.id != container.id);
        orders.push(container);
    }

    /// Sets, or stops, the timer by which a node must confirm a growth.
    fn await_growth(&mut self, app: AppRef, key: ContainerKey, due: Option<Timestamp>) {
        let kind = TimerKind::ContainerGrowth(self.allocation(key).id());
        if let Some(earlier) = std::mem::replace(&mut self.history(app, key).due, due) {
            self.deadlines.remove(&(earlier, kind.clone()));
        }
        self.deadlines.extend(due.map(|due| ((due, kind), self.now)));
    }

    /// Shrinks a container back to the size that its node is known to have.
    pub(super) fn undo_growth(&mut self, id: ContainerId) {
        let Some(key) = self.find_live(id) else { return };
        let (app, version) = (self.apps_by_key[self.allocation(key).app()], self.allocation(key).version());
        let history = self.history(app, key);
        history.due = None;
        let size = history.confirmed.clone();
        let request =
            UpdateRequest { container: id, version, update: Update::Shrink(size.to_resource(self.books().types())) };
        _ = self.lower(app, &Accepted { request: &request, key, size });
    }

    /// A node says that a container has grown to `size`.
    pub(super) fn growth_reported(&mut self, node: NodeRef, id: ContainerId, size: &Resource) {
        let Some(key) = self.find_live(id) else { return self.nodes[node].stop(id) };
        let (container, there) = (self.allocation(key), Amounts::from_resource(size, self.books().types()));
        if self.allocations.state(key) != Some(State::Running) || Some(container.node()) != self.nodes[node].key {
            return;
        }
        let (app, here) = (self.apps_by_key[container.app()], container.size().clone());
        match there {
            Ok(there) if here.fits(&there) => {
                // It has shrunk since, which the node may have missed.
                if here != there {
                    let container = self.sign_anew(app, key);
                    self.order_update(key, container);
                }
                self.history(app, key).confirmed = here;
                self.await_growth(app, key, None);
            }
            Ok(there) if there.fits(&here) => {
                let history = self.history(app, key);
                history.confirmed = history.confirmed.zip_with(&there, i64::max);
            }
            _ => self.nodes[node].stop(id),
        }
    }

    /// Forgets a container that has ended. As in Hadoop, an ask for its room stays until it is granted.
    #[cold]
    pub(super) fn forget_history(&mut self, ended: &EndedContainer) {
        let Some(history) = self.histories.remove(&ended.id) else { return };
        if let Some(due) = history.due {
            self.deadlines.remove(&(due, TimerKind::ContainerGrowth(ended.id)));
        }
        if ended.execution_type == ExecutionType::Guaranteed {
            self.scheduler.drop_hold_for(ended.node, ended.id);
        }
    }
}
