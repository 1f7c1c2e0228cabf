//! Turns what has happened into callbacks.

use std::mem;

use super::Stage;
use crate::{
    am::{ApplicationMaster, Context, Effect, Ended, Shutdown, TaskState, agenda::is_due, tasks::Claim},
    collections::Set,
    protocol::AllocateResponse,
    records::{Container, ContainerStatus, ExitStatus, Timestamp},
};

/// Ends that the client itself has decided on, and not yet told.
///
/// They are told as soon as the current callback returns. But an ApplicationMaster may answer each refusal with the
/// same request, so the ends that telling gives rise to are put off for a heartbeat interval.
pub(in crate::am) struct LocalEnds<T> {
    prompt: Vec<(T, Ended)>,
    put_off: Vec<(T, Ended)>,
    put_off_until: Option<Timestamp>,
    telling: bool,
}

impl<T> LocalEnds<T> {
    pub(in crate::am) const fn new() -> Self {
        Self { prompt: Vec::new(), put_off: Vec::new(), put_off_until: None, telling: false }
    }

    pub(in crate::am) fn push(&mut self, task: T, end: Ended, at_the_latest: Timestamp) {
        if self.telling {
            self.put_off.push((task, end));
            self.put_off_until.get_or_insert(at_the_latest);
        } else {
            self.prompt.push((task, end));
        }
    }

    pub(super) const fn deadline(&self) -> Option<Timestamp> {
        self.put_off_until
    }

    fn recall(&mut self) {
        self.put_off_until = None;
        self.prompt.splice(..0, self.put_off.drain(..));
    }
}

impl<A: ApplicationMaster> Context<A> {
    /// Makes a callback, unless the ApplicationMaster is finishing, and tells it of the ends that it has caused.
    pub(super) fn call(&mut self, am: &mut A, callback: impl FnOnce(&mut A, &mut Self)) {
        if self.is_running() {
            self.has_called = true;
            callback(am, self);
            self.tell_ends(am);
        }
    }

    /// Tells the ApplicationMaster that a run of callbacks is over, if there has been one.
    pub(super) fn catch_up(&mut self, am: &mut A) {
        // A second round is for the ends that the first causes. Those that it causes in turn are put off.
        for _ in 0..2 {
            if mem::take(&mut self.has_called) && self.is_running() {
                am.on_caught_up(self);
                self.tell_ends(am);
            }
        }
        if let Some(reason) = self.abandoned.take().filter(|_| self.is_running()) {
            self.shut_down(am, &Shutdown::Abandoned(reason));
        }
    }

    pub(super) fn tell_ends(&mut self, am: &mut A) {
        self.tell_prompt_ends(am);
        if self.is_finishing() {
            // No task can be requested now, so this is the last round.
            self.ends.recall();
            self.tell_prompt_ends(am);
        }
    }

    fn tell_prompt_ends(&mut self, am: &mut A) {
        self.ends.telling = true;
        for (task, end) in mem::take(&mut self.ends.prompt) {
            self.has_called = true;
            self.tasks.remove(&task);
            am.on_ended(self, task, end);
        }
        self.ends.telling = false;
    }

    pub(super) fn tell_overdue_ends(&mut self, am: &mut A) {
        if self.ends.deadline().is_some_and(|due| is_due(due, self.now)) {
            self.ends.recall();
            self.tell_ends(am);
        }
    }

    pub(super) fn shut_down(&mut self, am: &mut A, cause: &Shutdown) {
        self.wind_up(Stage::Stopped);
        am.on_shutdown(self, cause);
        self.tell_ends(am);
        self.exit(ExitStatus(1));
    }

    pub(super) fn exit(&mut self, status: ExitStatus) {
        self.stage = Stage::Stopped;
        self.effects.push_back(Effect::Exit(self.exit_status.unwrap_or(status)));
    }

    /// Tells the news in an allocate reply. Ends come first, so that a replacement can use a grant beside them.
    pub(super) fn tell_news(&mut self, am: &mut A, reply: &AllocateResponse) {
        if !reply.updated_nodes.is_empty() {
            self.greet_nodes(&reply.updated_nodes);
            self.call(am, |am, cx| am.on_nodes_updated(cx, &reply.updated_nodes));
        }
        for container in &reply.inherited {
            self.inherit(am, container);
        }
        for status in &reply.completed {
            self.complete(am, status);
            if matches!(status.exit_status, ExitStatus::ABORTED | ExitStatus::PREEMPTED) {
                self.wishes.write_off(status.id);
            }
        }
        if !reply.allocated.is_empty() {
            let over: Set<_> = reply.completed.iter().map(|status| status.id).collect();
            for container in reply.allocated.iter().filter(|container| !over.contains(&container.id)) {
                self.grant(am, container);
            }
        }
        if let Some(answers) = &reply.answers {
            self.tell_answers(am, answers);
        }
        for &id in &reply.preemption_warnings {
            if let Some(task) = self.tasks.owner(id).cloned() {
                self.call(am, |am, cx| am.on_preemption_warning(cx, task));
            }
        }
    }

    fn complete(&mut self, am: &mut A, status: &ContainerStatus) {
        if let Some(node) =
            self.wishes.take_running(status.id).filter(|_| status.diagnostics == ContainerStatus::RELEASED)
        {
            self.begin_stop(node, status.id);
        }
        if let Some(task) = self.tasks.owner(status.id).cloned() {
            let may_run = self.state(&task).is_some_and(|state| state != TaskState::Granted);
            let end = Ended::reported(self.tasks.remove(&task), status);
            if let Some(container) =
                end.container.as_ref().filter(|_| may_run && status.exit_status == ExitStatus::PREEMPTED)
            {
                self.begin_stop(container.node.clone(), container.id);
            }
            self.call(am, |am, cx| am.on_ended(cx, task, end));
        } else if !self.wishes.settle(status.id) {
            self.call(am, |am, cx| am.on_other_ended(cx, status));
        }
    }

    pub(super) fn knows(&self, container: &Container) -> bool {
        self.tasks.owner(container.id).is_some()
            || self.wishes.is_releasing(container.id)
            || self.startup.container.as_ref().is_some_and(|(own, _)| *own == container.id)
    }

    fn grant(&mut self, am: &mut A, container: &Container) {
        if self.knows(container) {
            return;
        }
        let Some(task) = self.demand.take_for(container) else { return self.wishes.release(container.id) };
        self.tasks.set(task.clone(), TaskState::Granted, Claim::Container(container.clone()));
        self.call(am, |am, cx| am.on_granted(cx, task, container));
    }

    pub(super) fn inherit(&mut self, am: &mut A, container: &Container) {
        if self.knows(container) {
            return;
        }
        if container.request_id != Container::MASTER_REQUEST_ID && self.offered.insert(container.id) {
            self.call(am, |am, cx| {
                let task = am.on_inherited(cx, container).filter(|_| cx.is_running());
                if let Some(task) = task.filter(|task| matches!(cx.state(task), None | Some(TaskState::Pending)))
                    && let Claim::Ticket(ticket) =
                        cx.tasks.set(task, TaskState::Running, Claim::Container(container.clone()))
                {
                    cx.demand.remove(ticket);
                }
            });
        }
        // If it was adopted and then cancelled, this release is the same one.
        if self.tasks.owner(container.id).is_none() {
            self.wishes.release(container.id);
        }
    }
}
