//! Playing a plan against applications that someone else submits and runs, on a cluster that someone else drives.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{
    LANGUAGE,
    faults::{Exit, Marks, Striker},
    stage::{MOMENT_LIMIT, moment_of},
    steps::{Moment, Op},
};
use crate::{
    fuzz::Script,
    host::{Cluster, Event, EventKind, Platform},
    records::{ApplicationId, ApplicationPhase, AttemptState, Submission, Timestamp, Transition},
    scheduler::Policy,
};

const NO_WAIT: (Timestamp, Option<Moment>) = (Timestamp::ZERO, None);

/// A plan, and how far it has got with each application. Clones share that.
#[derive(Clone)]
pub(crate) struct LivePlan(Arc<Inner>);

struct Inner {
    script: Script,
    /// What has been observed since the last step. A step causes events, so this has a lock of its own.
    news: Mutex<Vec<(ApplicationId, News)>>,
    players: Mutex<Vec<Player>>,
    rivals: Mutex<Vec<ApplicationId>>,
}

enum News {
    Submitted,
    Unmanaged,
    /// With the sequence number of its container.
    Came(Moment, u64),
}

struct Player {
    app: ApplicationId,
    is_unmanaged: bool,
    next: usize,
    /// The next step waits for this time, or for this moment if that is sooner.
    waits: (Timestamp, Option<Moment>),
    marks: Marks,
}

impl LivePlan {
    /// An error says why the script cannot be played so.
    pub(crate) fn new(script: Script) -> Result<Self, String> {
        if script.language.name != LANGUAGE.name {
            return Err(format!("the script is of {}, and not a {}", script.language.name, LANGUAGE.name));
        }
        if let Some(step) = script.steps.iter().find(|step| matches!(Op::of(step), Op::Send | Op::Twin)) {
            return Err(format!("the step `{}` needs an ApplicationMaster that the fuzzer runs", script.show(step)));
        }
        let (news, players, rivals) = Default::default();
        Ok(Self(Arc::new(Inner { script, news, players, rivals })))
    }

    /// Makes the scheduler that the plan chooses, if it does.
    pub(crate) fn policy(&self) -> Option<impl FnMut() -> Box<dyn Policy> + Send + use<>> {
        let Op::Use { scheduler } = Op::of(self.0.script.steps.first()?) else { return None };
        Some(move || scheduler.policy("default"))
    }

    /// Whether the plan itself submitted the application.
    pub(crate) fn is_rival(&self, application: ApplicationId) -> bool {
        self.0.rivals.lock().contains(&application)
    }

    pub(crate) fn observe(&self, event: &Event) {
        self.0.news.lock().extend(match event.kind {
            EventKind::Moved(Transition::Application(id, step)) if step.to == ApplicationPhase::NewSaving => {
                Some((id, News::Submitted))
            }
            EventKind::Moved(Transition::Attempt(id, step)) if step.to == AttemptState::LaunchedUnmanagedSaving => {
                Some((id.application(), News::Unmanaged))
            }
            _ => moment_of(event).map(|(moment, id, sequence)| (id, News::Came(moment, sequence))),
        });
    }

    /// Takes the steps that are due. Returns when the next will be, unless an event brings it forward.
    pub(crate) fn advance<P: Platform>(&self, cluster: &mut Cluster<P>, exit: Exit<P>) -> Option<Timestamp> {
        let (mut players, mut rivals) = (self.0.players.lock(), self.0.rivals.lock());
        let news = std::mem::take(&mut *self.0.news.lock());
        for (app, news) in news.into_iter().filter(|(app, _)| !rivals.contains(app)) {
            match (players.iter_mut().find(|player| player.app == app), news) {
                (None, News::Submitted) => {
                    players.push(Player { app, is_unmanaged: false, next: 0, waits: NO_WAIT, marks: Marks::default() })
                }
                (Some(player), News::Unmanaged) => player.is_unmanaged = true,
                // A managed master is a process too, in its attempt's first container.
                (Some(player), News::Came(moment, sequence))
                    if player.waits.1 == Some(moment) && (sequence != 1 || player.is_unmanaged) =>
                {
                    player.waits = NO_WAIT
                }
                _ => {}
            }
        }
        players.retain_mut(|player| player.advance(&self.0.script, cluster, &mut rivals, exit));
        let has_news = !self.0.news.lock().is_empty();
        players.iter().map(|player| if has_news { Timestamp::ZERO } else { player.waits.0 }).min()
    }
}

impl Player {
    /// Returns whether any step is left.
    fn advance<P: Platform>(
        &mut self,
        script: &Script,
        cluster: &mut Cluster<P>,
        rivals: &mut Vec<ApplicationId>,
        exit: Exit<P>,
    ) -> bool {
        while self.waits.0 <= cluster.now() {
            let Some(step) = script.steps.get(self.next).filter(|_| !cluster.is_over(self.app)) else { return false };
            self.next += 1;
            let (time, moment) = match Op::of(step) {
                Op::Wait { time } => (time, None),
                Op::Await { moment } => (MOMENT_LIMIT, Some(moment)),
                fault => {
                    let report = cluster.report(self.app).ok();
                    let like = report.iter().fold(Submission::default(), |like, report| like.queue(&report.queue));
                    let master = report.and_then(|report| report.attempt?.master_container);
                    let (app, marks) = (self.app, &mut self.marks);
                    Striker { cluster, app, master, like: &like, marks, rivals, exit }.strike(fault, step.verb);
                    (Duration::ZERO, None)
                }
            };
            self.waits = (cluster.now() + time, moment);
        }
        true
    }
}
