//! Seeing applications through on a real cluster, the ready-made ones among them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, Receiver},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use super::{
    Master, Remote, Yarn, YarnError,
    master::{forget, pack, unpack},
    socket::Deadline,
};
use crate::{
    am::Hosted,
    apps::{
        launcher::{Framework, FrameworkClient, Launcher, Message, Notice, Outcome, Update},
        shell::{ShellClient, ShellJob, ShellMaster, ShellNotice, ShellOutcome},
    },
    protocol::{ClientProtocol, RmCall, RmReply, Transport},
    records::{ApplicationId, ApplicationReport, Submission, millis},
};

/// The time between questions to the ResourceManager, as in Hadoop's client.
const POLL: Duration = millis(200);

/// The variable that holds the job of a shipped distributed shell.
const SHELL_JOB: &str = "WORSTED_SHELL_JOB";

/// Stops a [`Yarn`]'s waiting, from any thread.
#[derive(Clone, Debug, Default)]
pub struct Interrupter(Arc<AtomicBool>);

impl Interrupter {
    /// Makes the current or next wait fail with [`YarnError::Interrupted`]. A shell job is killed instead.
    pub fn interrupt(&self) {
        self.0.store(true, Relaxed);
    }

    fn check(&self) -> Result<(), YarnError> {
        if self.0.swap(false, Relaxed) { Err(YarnError::Interrupted) } else { Ok(()) }
    }
}

/// Shorthands for the calls of the [configured user](super::YarnConfig::user).
impl Yarn {
    /// Submits an application, whose ApplicationMaster may be [this program](Self::ship).
    pub fn submit(&mut self, submission: Submission) -> Result<ApplicationId, YarnError> {
        let user = self.user().clone();
        let id = self.new_application(&user)?.id;
        self.submit_application(&user, id, submission)?;
        Ok(id)
    }

    /// What the ResourceManager says of an application.
    pub fn report(&mut self, application: ApplicationId) -> Result<ApplicationReport, YarnError> {
        Ok(self.application_report(&self.user().clone(), application)?)
    }

    /// Kills an application, and waits until that is confirmed.
    pub fn kill(&mut self, application: ApplicationId) -> Result<(), YarnError> {
        let user = self.user().clone();
        self.poll(self.config().rm.reply, |yarn| Ok(yarn.kill_application(&user, application)?.then_some(())))
    }

    /// Waits until an application has ended, and removes its [folder](super::YarnConfig::shared_folder). Fails with
    /// [`YarnError::TimedOut`] if that takes longer than `limit`.
    pub fn wait(&mut self, application: ApplicationId, limit: Duration) -> Result<ApplicationReport, YarnError> {
        let report = self.poll(limit, |yarn| Ok(Some(yarn.report(application)?).filter(|it| it.state.is_final())))?;
        forget(self.config(), application);
        Ok(report)
    }

    /// Asks until there is an answer.
    pub(super) fn poll<T>(
        &mut self,
        limit: Duration,
        mut ask: impl FnMut(&mut Self) -> Result<Option<T>, YarnError>,
    ) -> Result<T, YarnError> {
        let (deadline, mut pause) = (Deadline::after(limit), millis(5));
        loop {
            if let Some(answer) = ask(self)? {
                return Ok(answer);
            }
            self.interrupter().check()?;
            thread::sleep(pause.min(deadline.left().ok_or(YarnError::TimedOut(limit))?));
            pause = POLL.min(pause * 2);
        }
    }

    /// Runs a distributed shell job to its end, with its ApplicationMaster in this process. The only limit on that is
    /// the job's own timeout. An [interrupt](Self::interrupter) kills the application, and the outcome says so.
    pub fn run_shell(
        &mut self,
        job: ShellJob,
        mut on_notice: impl FnMut(ShellNotice),
    ) -> Result<ShellOutcome, YarnError> {
        let (user, now) = (self.user().clone(), self.now());
        let client = ShellClient::submit(&mut Adapting(self, Submission::unmanaged), &user, &job, now)?;
        let mut master = Background::new(client.application());
        let outcome =
            self.watch_shell(client, |yarn| master.tend(yarn, || ShellMaster::new(job.clone()), &mut on_notice));
        master.stop(on_notice);
        outcome
    }

    /// Like [`run_shell`](Self::run_shell), with this program [shipped](Self::ship) as the ApplicationMaster. Run
    /// with `args`, it must call [`Master::shell_from_env`]. The job's notices stay in that container.
    pub fn run_shipped_shell(
        &mut self,
        job: &ShellJob,
        args: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<ShellOutcome, YarnError> {
        let (user, now, mut launch) = (self.user().clone(), self.now(), self.ship(job.submission(), args)?.launch);
        launch.environment.insert(SHELL_JOB.into(), pack(SHELL_JOB, job)?);
        let client =
            ShellClient::submit(&mut Adapting(self, |it: Submission| it.launch(launch.clone())), &user, job, now)?;
        self.watch_shell(client, |_| Ok(()))
    }

    fn watch_shell(
        &mut self,
        mut client: ShellClient,
        mut tend: impl FnMut(&mut Self) -> Result<(), YarnError>,
    ) -> Result<ShellOutcome, YarnError> {
        loop {
            let outcome = self.poll(Duration::MAX, |yarn| {
                tend(yarn)?;
                let now = yarn.now();
                Ok(client.poll(yarn, now)?)
            });
            match outcome {
                Err(YarnError::Interrupted) => client.kill(),
                outcome => return outcome,
            }
        }
    }

    /// Prepares to run a framework of the launcher's, with each application's ApplicationMaster in this process. It
    /// needs a [shared folder](super::YarnConfig::shared_folder).
    pub fn launch(&self, framework: Framework) -> Result<YarnFramework, YarnError> {
        match &self.config().shared_folder {
            Some(_) => {
                let client = FrameworkClient::new(framework, self.user());
                Ok(YarnFramework { client, master: None, pause: Deadline::after(Duration::ZERO) })
            }
            None => Err(YarnError::process("the launcher", "it needs a shared folder, and none is set")),
        }
    }
}

impl Master<ShellMaster> {
    /// The ApplicationMaster of the job that [`Yarn::run_shipped_shell`] has shipped this program for. `None` if it runs
    /// anywhere else.
    pub fn shell_from_env() -> Result<Option<Self>, YarnError> {
        unpack(SHELL_JOB)?.map_or(Ok(None), |job| Self::from_env(|_| ShellMaster::new(job)))
    }
}

/// A framework on a real cluster, from [`Yarn::launch`]. It is submitted, retried and stopped only in
/// [`advance`](Self::advance). Its ApplicationMaster has a thread of its own, and ends when this is dropped.
#[derive(Debug)]
#[must_use = "nothing is submitted until it is advanced"]
pub struct YarnFramework {
    client: FrameworkClient,
    master: Option<Background<Launcher>>,
    /// Until when the ResourceManager is left in peace, however often this is advanced.
    pause: Deadline,
}

impl YarnFramework {
    /// Watches the framework until it has ended, or else for `limit`.
    pub fn advance(
        &mut self,
        yarn: &mut Yarn,
        limit: Duration,
        mut on_notice: impl FnMut(Notice),
    ) -> Result<Option<Outcome>, YarnError> {
        let outcome = yarn.poll(limit, |yarn| {
            if let Some(master) = &mut self.master {
                master.tend(yarn, || Launcher::new(self.client.framework().clone()), &mut on_notice)?;
            }
            if self.pause.left().is_some() {
                return Ok(None);
            }
            self.pause = Deadline::after(FrameworkClient::POLL_INTERVAL);
            let now = yarn.now();
            while let Some(notice) = self.client.poll(&mut Adapting(yarn, Submission::unmanaged), now) {
                self.master.iter_mut().for_each(|master| master.stop(&mut on_notice));
                if let Notice::Submitted(application) = notice {
                    self.master = Some(Background::new(application));
                }
                on_notice(notice);
            }
            Ok(self.client.outcome().cloned())
        });
        match outcome {
            Ok(outcome) => {
                self.master.iter_mut().for_each(|master| master.stop(&mut on_notice));
                Ok(Some(outcome))
            }
            Err(YarnError::TimedOut(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Takes an edited framework: see [`Update`] for what can come of that.
    pub fn update(&mut self, edited: Framework) -> Update {
        let (before, update) = (self.client.framework().clone(), self.client.update(edited));
        if let Some(Stage::Running { remote, .. }) = self.master.as_ref().map(|master| &master.stage)
            && matches!(update, Update::Resized | Update::OnlyResized)
        {
            let mut roles: Vec<_> = self.client.framework().description().task_roles.iter().collect();
            // Those that shrink go first, to make room under the limit on all tasks.
            roles.sort_by_key(|(name, role)| role.task_number > before.description().task_roles[*name].task_number);
            for (name, role) in roles {
                let _ = remote.send(Message::Resize(name.clone(), role.task_number));
            }
        }
        update
    }

    /// Has the application killed at the next [`advance`](Self::advance), and no other submitted.
    pub const fn stop(&mut self) {
        self.client.stop();
    }

    /// The latest application.
    pub fn application(&self) -> Option<ApplicationId> {
        self.master.as_ref().map(|master| master.application)
    }

    /// The client, which knows the framework and its retries.
    pub const fn client(&self) -> &FrameworkClient {
        &self.client
    }
}

/// The way to the ResourceManager for a ready-made client, whose submissions say nothing of how their masters run.
struct Adapting<'a, F>(&'a mut Yarn, F);

impl<F: Fn(Submission) -> Submission> Transport<RmCall> for Adapting<'_, F> {
    fn send(&mut self, mut call: RmCall) -> RmReply {
        if let RmCall::Submit { submission, .. } = &mut call {
            **submission = self.1(std::mem::take(submission));
        }
        self.0.send(call)
    }
}

/// An unmanaged ApplicationMaster on a thread of its own, so that its client's calls cannot hold it up.
struct Background<A: Hosted> {
    application: ApplicationId,
    stage: Stage<A>,
}

enum Stage<A: Hosted> {
    AwaitingToken,
    Running { remote: Remote<A>, notices: Receiver<A::Notice>, thread: JoinHandle<()> },
    Over,
}

impl<A: Hosted> Background<A> {
    const fn new(application: ApplicationId) -> Self {
        Self { application, stage: Stage::AwaitingToken }
    }

    /// Starts it if its token has come, and passes its notices on.
    fn tend(
        &mut self,
        yarn: &mut Yarn,
        make: impl FnOnce() -> A,
        on_notice: impl FnMut(A::Notice),
    ) -> Result<(), YarnError> {
        match &self.stage {
            Stage::Running { notices, .. } => notices.try_iter().for_each(on_notice),
            Stage::Over => {}
            Stage::AwaitingToken => match yarn.startup(self.application) {
                Ok(None) => {}
                Ok(Some(startup)) => {
                    let mut master = Master::new(yarn.config().clone(), startup, make());
                    let (remote, (sender, notices)) = (master.remote(), mpsc::channel());
                    let run = move || drop(master.run(|notice| drop(sender.send(notice))));
                    let thread = thread::Builder::new().name("worsted-master".into()).spawn(run);
                    let thread = thread.map_err(|error| YarnError::process("the ApplicationMaster's thread", error))?;
                    self.stage = Stage::Running { remote, notices, thread };
                }
                // The client tells of that.
                Err(YarnError::Ended { .. } | YarnError::Application(_)) => self.stage = Stage::Over,
                Err(error) => return Err(error),
            },
        }
        Ok(())
    }

    fn stop(&mut self, on_notice: impl FnMut(A::Notice)) {
        if let Stage::Running { remote, notices, thread } = std::mem::replace(&mut self.stage, Stage::Over) {
            let _ = remote.interrupt();
            let _ = thread.join();
            notices.try_iter().for_each(on_notice);
        }
    }
}

impl<A: Hosted> Drop for Background<A> {
    fn drop(&mut self) {
        self.stop(drop);
    }
}

impl<A: Hosted> std::fmt::Debug for Background<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Background").field(&self.application).finish()
    }
}
