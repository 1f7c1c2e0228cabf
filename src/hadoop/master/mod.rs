//! The host that runs one ApplicationMaster on a real cluster.

mod effects;
mod environment;
mod lane;
mod store;

use std::{
    any::Any,
    collections::VecDeque,
    fmt,
    marker::PhantomData,
    sync::mpsc::{self, Receiver, Sender},
    time::Duration,
};

use self::effects::Effects;
pub use self::environment::read_master_token;
pub(super) use self::{
    environment::{pack, unpack},
    store::forget,
};
use super::{Yarn, YarnConfig, YarnError};
use crate::{
    am::{AmInput, Effect, Hosted, Startup},
    local::Clock,
    protocol::{CallId, ClientProtocol, Machine, RmReply},
    records::{ApplicationId, AttemptId, ExitStatus, Submission, Timestamp, millis},
};

/// One attempt's ApplicationMaster (AM) on a real cluster.
///
/// The AM runs only inside [`run`](Self::run) and [`run_until`](Self::run_until), on the caller's thread. Its calls and
/// its files are seen to by other threads, with one for each node that is being called.
///
/// An unmanaged AM that exits or is dropped before it has unregistered has its attempt failed, which frees its
/// containers.
pub struct Master<A: Hosted> {
    machine: A::Machine,
    config: YarnConfig,
    attempt: AttemptId,
    clock: Clock,
    effects: Effects,
    sender: Sender<Happening>,
    happenings: Receiver<Happening>,
    notices: VecDeque<A::Notice>,
    exit: Option<ExitStatus>,
    is_unregistered: bool,
    /// Whether it is for us to tell the ResourceManager that the AM has gone. A managed one's node does that.
    owes_word: bool,
}

#[allow(clippy::large_enum_variant, reason = "it is moved once, which costs less than boxing it")]
enum Happening {
    Answer(CallId, AmInput),
    Message(Box<dyn Any + Send>),
    Interrupt,
}

impl Yarn {
    /// Submits an application as unmanaged, and waits until the cluster has accepted it. `am` is to run in this process.
    pub fn start<A: Hosted>(&mut self, submission: Submission, am: A) -> Result<Master<A>, YarnError> {
        let application = self.submit(submission.unmanaged())?;
        let startup = self.await_token(application).inspect_err(|_| drop(self.kill(application)))?;
        Ok(Master::new(self.config().clone(), startup, am))
    }

    /// What an unmanaged ApplicationMaster starts with, once its application's report has the token.
    pub(super) fn startup(&mut self, application: ApplicationId) -> Result<Option<Startup>, YarnError> {
        let report = self.report(application)?;
        if report.state.is_final() {
            return Err(YarnError::Ended { application, state: report.state, diagnostics: report.diagnostics });
        }
        Ok(report.attempt.zip(report.master_token).map(|(attempt, token)| Startup::new(attempt.id, token, report.user)))
    }

    fn await_token(&mut self, application: ApplicationId) -> Result<Startup, YarnError> {
        self.poll(Duration::MAX, |yarn| yarn.startup(application))
    }
}

impl<A: Hosted> Master<A> {
    /// The ApplicationMaster of the container that this program was [shipped](Yarn::ship) into. `None` if it runs
    /// anywhere else.
    pub fn from_env(make: impl FnOnce(AttemptId) -> A) -> Result<Option<Self>, YarnError> {
        Ok(environment::read()?.map(|(config, startup)| {
            let am = make(startup.attempt);
            Self::new(config, startup, am)
        }))
    }

    /// Hosts `am` for an attempt whose token has been got by other means.
    pub fn new(config: YarnConfig, startup: Startup, am: A) -> Self {
        let (sender, happenings) = mpsc::channel();
        let mut master = Self {
            machine: am.into_machine(),
            attempt: startup.attempt,
            clock: Clock::start(),
            effects: Effects::new(&config, startup.attempt, sender.clone()),
            config,
            sender,
            happenings,
            notices: VecDeque::new(),
            exit: None,
            is_unregistered: false,
            owes_word: startup.container.is_none(),
        };
        master.machine.handle_input(master.clock.now(), AmInput::Start(startup));
        master
    }

    /// The attempt that it serves.
    pub const fn attempt(&self) -> AttemptId {
        self.attempt
    }

    /// The ApplicationMaster, as it is or as it ended.
    pub fn am(&self) -> &A {
        A::from_machine(&self.machine)
    }

    /// How it has exited, once it has. With callbacks, that is 0 if it finished with success.
    pub const fn exit_status(&self) -> Option<ExitStatus> {
        self.exit
    }

    /// Gives it a message at its next run.
    pub fn send(&self, message: A::Message) {
        let _ = self.sender.send(Happening::Message(Box::new(message)));
    }

    /// A handle by which other threads reach it.
    pub fn remote(&self) -> Remote<A> {
        Remote { sender: self.sender.clone(), master: PhantomData }
    }

    /// Takes its notices, oldest first. They are kept until they are taken.
    pub fn notices(&mut self) -> Vec<A::Notice> {
        self.notices.drain(..).collect()
    }

    /// Runs it until it exits. It stands still while `on_notice` runs. Fails only if it is interrupted.
    pub fn run(&mut self, mut on_notice: impl FnMut(A::Notice)) -> Result<ExitStatus, YarnError> {
        self.run_until(Duration::MAX, |master| {
            master.notices.drain(..).for_each(&mut on_notice);
            false
        })?;
        Ok(self.exit.expect("nothing else ends a run with no limit"))
    }

    /// Runs it until it has exited, or until `is_done`, which is asked at once and after each step, says so. Fails with
    /// [`YarnError::TimedOut`] if that takes longer than `limit`. After any error it can be run again.
    pub fn run_until(&mut self, limit: Duration, mut is_done: impl FnMut(&mut Self) -> bool) -> Result<(), YarnError> {
        let (deadline, mut has_stepped) = (self.clock.now() + limit, false);
        loop {
            self.drain();
            if is_done(self) || self.exit.is_some() {
                return Ok(());
            }
            if std::mem::replace(&mut has_stepped, true) && self.clock.now() >= deadline {
                return Err(YarnError::TimedOut(limit));
            }
            self.step(deadline)?;
        }
    }

    /// Waits for one thing to happen, and tells the machine.
    fn step(&mut self, deadline: Timestamp) -> Result<(), YarnError> {
        // A machine whose timer is always due must not spin.
        let due = self.machine.poll_timeout().map(|due| due.max(self.clock.now() + millis(1)));
        let happening = self.happenings.recv_timeout(self.clock.until(due.unwrap_or(deadline).min(deadline)));
        let now = self.clock.now();
        match happening {
            Ok(Happening::Interrupt) => return Err(YarnError::Interrupted),
            Ok(Happening::Message(message)) => self.machine.handle_input(now, AmInput::Message(message)),
            Ok(Happening::Answer(call, answer)) => {
                self.is_unregistered |= matches!(answer, AmInput::RmReply { reply: RmReply::Finish(Ok(true)), .. });
                self.effects.answered(call, &answer);
                self.machine.handle_input(now, answer);
            }
            Err(_) => {}
        }
        self.drain();
        if self.exit.is_none() && self.machine.poll_timeout().is_some_and(|due| due <= now) {
            self.machine.handle_timeout(now);
        }
        Ok(())
    }

    fn drain(&mut self) {
        while self.exit.is_none()
            && let Some(effect) = self.machine.poll_output()
        {
            self.perform(effect);
        }
    }

    fn perform(&mut self, effect: Effect) {
        let effects = &mut self.effects;
        match effect {
            Effect::CallRm { call, request } => effects.call_rm(call, request),
            Effect::CallNm { call, node, request } => effects.call_nm(call, &node, request),
            Effect::Save { call, state } => {
                effects.in_store(call, move |it| AmInput::Saved { call, result: it.save(&state) })
            }
            Effect::Load { call } => effects.in_store(call, move |it| AmInput::Loaded { call, result: it.load() }),
            Effect::Publish { call, name, contents } => {
                effects.in_store(call, move |it| AmInput::Published { call, result: it.publish(&name, &contents) });
            }
            Effect::FindSource { call, source } => {
                effects.in_store(call, move |_| AmInput::SourceFound { call, result: effects::find(&source) });
            }
            Effect::Resolve { call, host } => {
                effects.in_places(call, move |it| AmInput::Resolved { call, result: it.locate(&host) });
            }
            Effect::Claim { call, container, host, wanted } => {
                effects
                    .in_places(call, move |it| AmInput::Claimed { call, result: it.claim(container, &host, &wanted) });
            }
            Effect::ListClaims { call } => {
                effects.in_places(call, move |it| AmInput::ClaimsListed { call, result: Ok(it.claims()) });
            }
            Effect::Notice(notice) => self.notices.extend(notice.downcast().ok().map(|notice| *notice)),
            Effect::Exit(status) => {
                self.exit = Some(status);
                self.leave();
            }
        }
    }

    fn leave(&mut self) {
        self.effects.flush();
        if self.owes_word && !self.is_unregistered {
            // If this fails, the attempt expires.
            let _ = Yarn::new(self.config.without_retries()).fail_application_attempt(&self.config.user, self.attempt);
        }
        if self.owes_word || self.is_unregistered {
            forget(&self.config, self.attempt.application());
        }
    }
}

impl<A: Hosted> Drop for Master<A> {
    fn drop(&mut self) {
        if self.exit.is_none() {
            self.leave();
        }
    }
}

impl<A: Hosted> fmt::Debug for Master<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Master").field("attempt", &self.attempt).field("exit", &self.exit).finish_non_exhaustive()
    }
}

/// Reaches a [`Master`] from any thread or async task, and wakes it. No method blocks.
pub struct Remote<A> {
    sender: Sender<Happening>,
    master: PhantomData<fn() -> A>,
}

impl<A: Hosted> Remote<A> {
    /// Sends the ApplicationMaster a message.
    pub fn send(&self, message: A::Message) -> Result<(), MasterGone> {
        self.sender.send(Happening::Message(Box::new(message))).map_err(|_| MasterGone)
    }

    /// Makes its current or next run fail with [`YarnError::Interrupted`].
    pub fn interrupt(&self) -> Result<(), MasterGone> {
        self.sender.send(Happening::Interrupt).map_err(|_| MasterGone)
    }
}

impl<A> Clone for Remote<A> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), master: PhantomData }
    }
}

impl<A> fmt::Debug for Remote<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}

/// The [`Master`] behind a [`Remote`] has been dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the ApplicationMaster's host has been dropped")]
pub struct MasterGone;
