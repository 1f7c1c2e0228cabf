//! Submitting applications, and talking to their ApplicationMasters.

use std::{any::Any, collections::VecDeque, fmt, marker::PhantomData};

use super::{
    Cluster, Platform, RunError,
    masters::MasterId,
    wire::{Message, Question},
};
use crate::{
    am::{AmInput, Hosted, RawMaster},
    protocol::{CallError, ClientProtocol, RmCall, RmReply, Transport},
    records::{ApplicationId, ApplicationReport, AttemptId, ContainerId, Submission, Text},
    rm::RmInput,
};

/// An application whose ApplicationMasters are of type `A`. It converts into its [`ApplicationId`].
pub struct App<A> {
    id: ApplicationId,
    master: PhantomData<fn() -> A>,
}

impl<A> App<A> {
    /// The application's id.
    pub const fn id(self) -> ApplicationId {
        self.id
    }
}

impl<A> Clone for App<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for App<A> {}

impl<A> From<App<A>> for ApplicationId {
    fn from(app: App<A>) -> Self {
        app.id
    }
}

impl<A> fmt::Debug for App<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("App").field(&self.id).finish()
    }
}

impl<A> fmt::Display for App<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

type Factory = Box<dyn FnMut(AttemptId) -> Box<dyn RawMaster> + Send>;

/// What the cluster keeps for an application whose ApplicationMasters it runs.
#[derive(Default)]
pub(super) struct Hosting {
    /// `None` once the application has ended.
    pub(super) factory: Option<Factory>,
    /// The container that the ResourceManager last launched for an ApplicationMaster.
    pub(super) container: Option<ContainerId>,
    /// The last one started.
    pub(super) latest: Option<MasterId>,
    /// Its machine, once it has ended.
    pub(super) remains: Option<Box<dyn RawMaster>>,
    /// Whether it runs, and its attempt is not over.
    pub(super) is_listening: bool,
    /// Its submission, while the ResourceManager could still lose that.
    pub(super) unsaved: Option<Box<Submission>>,
    pub(super) mailbox: Vec<Box<dyn Any + Send>>,
    pub(super) notices: VecDeque<Box<dyn Any + Send>>,
}

/// The way to the ResourceManager for a client that submits again if a fail-over loses its submission.
pub(super) struct Insistent<'a, P: Platform>(pub(super) &'a mut Cluster<P>);

impl<P: Platform> Transport<RmCall> for Insistent<'_, P> {
    fn send(&mut self, call: RmCall) -> RmReply {
        let cluster = &mut *self.0;
        let RmCall::Submit { id, ref submission, .. } = call else { return Transport::send(cluster, call) };
        if !cluster.writes_are_safe() {
            cluster.applications.entry(id).or_default().unsaved = Some(submission.clone());
            cluster.rm.live.insert(id);
        }
        let reply = Transport::send(cluster, call);
        if !matches!(reply, RmReply::Submit(Ok(()))) {
            cluster.rm.live.swap_remove(&id);
            cluster.forget(id);
        }
        reply
    }
}

impl<P: Platform> Cluster<P> {
    /// Submits an application. Each of its attempts gets a new ApplicationMaster from `factory`, which the cluster runs
    /// in place of the submission's command. An unmanaged one starts as soon as the submission is stored. If the
    /// ResourceManager fails over before that, the cluster submits it again, as Hadoop's client does.
    pub fn submit<A: Hosted>(
        &mut self,
        submission: Submission,
        factory: impl FnMut(AttemptId) -> A + Send + 'static,
    ) -> Result<App<A>, RunError> {
        let user = self.user.clone();
        let id = self.new_application(&user)?.id;
        let app = self.host(id, factory);
        Insistent(self).submit_application(&user, id, submission)?;
        Ok(app)
    }

    pub(super) fn resubmit(&mut self, id: ApplicationId) {
        let Some(submission) = self.applications.get(&id).and_then(|hosting| hosting.unsaved.clone()) else { return };
        let call = RmCall::Submit { user: self.user.clone(), id, submission };
        if let RmReply::Submit(Err(CallError::Refused(_))) = self.call_directly(Question::Rm(call)).into_rm() {
            self.on_application_ended(id);
        }
    }

    /// Has the cluster run the ApplicationMasters of an application that is submitted by other means, before or after
    /// this call, or that was [recovered](Self::recovered). Without this, their container's command runs as a process.
    pub fn host<A: Hosted>(
        &mut self,
        id: ApplicationId,
        mut factory: impl FnMut(AttemptId) -> A + Send + 'static,
    ) -> App<A> {
        self.tick();
        let factory: Factory = Box::new(move |attempt| Box::new(factory(attempt).into_machine()));
        let has_ended = self.report_to(self.user.clone(), id).is_ok_and(|report| report.state.is_final());
        self.applications.entry(id).or_default().factory = (!has_ended).then_some(factory);
        if self.rm.live.contains(&id) {
            self.start_unmanaged(id);
        }
        if let Some(orphan) = self.rm.orphans.swap_remove(&id) {
            if let Some(attempt) = orphan.stale.filter(|_| self.masters.newest(id).is_none()) {
                self.post(Message::ToRm(RmInput::MasterLost(attempt)));
            }
            if let Some(order) = orphan.withheld {
                self.launch_master(order);
            }
        }
        self.pump();
        App { id, master: PhantomData }
    }

    /// The applications that an earlier cluster left unfinished in this one's stored state, and that have not been
    /// given to [`host`](Self::host) or killed. One that has no command to run waits for that.
    pub fn recovered(&self) -> Vec<ApplicationId> {
        let mut ids: Vec<_> = self.rm.orphans.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    /// Gives the application's ApplicationMaster a message. If none is running, the next one gets it. Returns `false`,
    /// and drops the message, if the application has ended.
    pub fn send<A: Hosted>(&mut self, app: App<A>, message: A::Message) -> bool {
        self.tick();
        let accepted = self.forward(app.id, Box::new(message));
        self.pump();
        accepted
    }

    /// Takes the notices that the application's ApplicationMasters have put out, oldest first. They are kept until they
    /// are taken.
    pub fn notices<A: Hosted>(&mut self, app: App<A>) -> Vec<A::Notice> {
        let notices = self.applications.get_mut(&app.id).into_iter().flat_map(|hosting| hosting.notices.drain(..));
        notices.filter_map(|notice| Some(*notice.downcast().ok()?)).collect()
    }

    /// The application's latest ApplicationMaster, as it is or as it ended. `None` until the first has started.
    pub fn master<A: Hosted>(&self, app: App<A>) -> Option<&A> {
        let hosting = self.applications.get(&app.id)?;
        let running = self.masters.running.get(&hosting.latest?).map(|master| &master.machine);
        let machine: &dyn Any = running.or(hosting.remains.as_ref())?.as_ref();
        machine.downcast_ref().map(A::from_machine)
    }

    /// The attempt whose ApplicationMaster the cluster is running for the application, unless that attempt is over.
    pub fn running_attempt(&self, app: impl Into<ApplicationId>) -> Option<AttemptId> {
        let hosting = self.applications.get(&app.into()).filter(|hosting| hosting.is_listening)?;
        Some(self.masters.running.get(&hosting.latest?)?.attempt)
    }

    /// What the ResourceManager says of an application.
    pub fn report(&mut self, app: impl Into<ApplicationId>) -> Result<ApplicationReport, RunError> {
        Ok(self.application_report(&self.user.clone(), app.into())?)
    }

    /// Kills an application. Its processes stop as the cluster runs on; [`wait`](Self::wait) sees that through.
    pub fn kill(&mut self, app: impl Into<ApplicationId>) -> Result<(), RunError> {
        self.kill_application(&self.user.clone(), app.into())?;
        Ok(())
    }

    /// Drops what the cluster keeps for an application that has ended: its last ApplicationMaster, and notices that
    /// were not taken. It does nothing to one that has not ended.
    pub fn forget(&mut self, app: impl Into<ApplicationId>) {
        let id = app.into();
        if !self.rm.live.contains(&id) {
            self.applications.swap_remove(&id);
        }
    }

    /// Whether the ResourceManager has finished with the application and can be asked about it, and nothing runs in its
    /// containers.
    pub(crate) fn is_over(&self, id: ApplicationId) -> bool {
        !self.rm.live.contains(&id) && !self.has_processes(id) && !self.rm.is_failing_over
    }

    /// Like [`report`](Self::report), but leaves the queue alone, for use while a message is being delivered.
    pub(super) fn report_to(&mut self, user: Text, id: ApplicationId) -> Result<ApplicationReport, RunError> {
        struct Direct<'a, P: Platform>(&'a mut Cluster<P>);
        impl<P: Platform> Transport<RmCall> for Direct<'_, P> {
            fn send(&mut self, call: RmCall) -> RmReply {
                self.0.call_directly(Question::Rm(call)).into_rm()
            }
        }
        Ok(Direct(self).application_report(&user, id)?)
    }

    /// Whether the container is the one that was last launched for an ApplicationMaster, as far as the cluster keeps
    /// track.
    pub(super) fn may_be_master(&self, container: ContainerId) -> bool {
        self.applications.get(&container.application()).is_none_or(|hosting| hosting.container == Some(container))
    }

    pub(super) fn forward(&mut self, id: ApplicationId, message: Box<dyn Any + Send>) -> bool {
        let Some(hosting) = self.applications.get_mut(&id).filter(|hosting| hosting.factory.is_some()) else {
            return false;
        };
        match hosting.latest.filter(|_| hosting.is_listening) {
            Some(master) => self.post(Message::ToMaster(master, Box::new(AmInput::Message(message)))),
            None => hosting.mailbox.push(message),
        }
        self.activity += 1;
        true
    }

    pub(super) fn on_submission_saved(&mut self, id: ApplicationId) {
        if let Some(hosting) = self.applications.get_mut(&id) {
            hosting.unsaved = None;
        }
    }

    pub(super) fn on_attempt_ended(&mut self, attempt: AttemptId) {
        if self.running_attempt(attempt.application()) == Some(attempt) {
            self.applications[&attempt.application()].is_listening = false;
        }
    }

    /// The attempt lives on after a restart, also if the last ResourceManager had begun to end it.
    pub(super) fn on_attempt_recovered(&mut self, attempt: AttemptId) {
        let Some(hosting) = self.applications.get_mut(&attempt.application()) else { return };
        let is_its = |id: &MasterId| self.masters.running.get(id).is_some_and(|master| master.attempt == attempt);
        if let Some(id) = hosting.latest.filter(is_its) {
            hosting.is_listening = true;
            self.queue
                .extend(hosting.mailbox.drain(..).map(|it| Message::ToMaster(id, Box::new(AmInput::Message(it)))));
        }
    }

    pub(super) fn on_application_ended(&mut self, id: ApplicationId) {
        self.rm.live.swap_remove(&id);
        self.rm.orphans.swap_remove(&id);
        if let Some(hosting) = self.applications.get_mut(&id) {
            (hosting.factory, hosting.mailbox, hosting.is_listening) = (None, Vec::new(), false);
            hosting.unsaved = None;
        }
        self.retire_if_over(id);
    }

    /// Drops the application's saved state and published files, once nothing is left that could use them.
    pub(super) fn retire_if_over(&mut self, id: ApplicationId) {
        if !self.rm.live.contains(&id) && !self.has_processes(id) && self.masters.newest(id).is_none() {
            self.platform.forget(id);
        }
    }
}
