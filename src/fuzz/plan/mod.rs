//! Fuzzing an ApplicationMaster with fault plans.

mod ending;
mod faults;
#[cfg(feature = "hadoop")]
mod live;
mod rival;
mod stage;
mod steps;

use std::{cell::OnceCell, fmt, str::FromStr, sync::Arc, time::Duration};

#[cfg(feature = "hadoop")]
pub(crate) use live::LivePlan;
use proptest::strategy::Strategy;
pub(super) use steps::LANGUAGE;

use self::stage::Nature;
use super::{
    FuzzError, Fuzzer, Script, Subject,
    fuzzer::Play,
    generate::{MessageValues, is_one_line},
    grammar::Language,
    trial::Trial,
};
use crate::{
    am::Hosted,
    host::{App, Builder},
    records::{AttemptId, Submission, Text, minutes},
    sim::{Cluster, Virtual},
};

type Invariant<A> = (Text, Box<dyn Fn(&mut Cluster, App<A>) -> Result<(), String>>);

/// One of a user's messages, with what makes it from a value's text.
type MessageKind<A> = (MessageValues, Box<dyn Fn(&str) -> Option<<A as Hosted>::Message>>);

/// An ApplicationMaster as the [`Subject`] of a [`Fuzzer`]. [`am`] makes one.
#[allow(clippy::type_complexity, reason = "each field is one boxed function")]
pub struct Am<A: Hosted> {
    factory: Arc<dyn Fn(AttemptId) -> A + Send + Sync>,
    submission: Submission,
    cluster: Vec<Box<dyn Fn(Builder<Virtual>) -> Builder<Virtual>>>,
    messages: Vec<MessageKind<A>>,
    stop: Option<Box<dyn Fn() -> A::Message>>,
    workers: Option<Box<dyn Fn(&A) -> usize>>,
    always: Vec<Invariant<A>>,
    finally: Vec<Invariant<A>>,
    limit: Duration,
    /// What a run with no faults shows, or why there can be none.
    nature: OnceCell<Result<Nature, String>>,
}

/// Fuzzes an ApplicationMaster (AM) with fault plans, on a virtual cluster. Each attempt gets a new AM from `factory`.
///
/// An application that ends by itself when nothing goes wrong is a *job*, and must also end after every plan. Any other
/// is a *service*, and must settle. Both must leave the checker with nothing to find, and leak nothing.
pub fn am<A: Hosted>(factory: impl Fn(AttemptId) -> A + Send + Sync + 'static) -> Fuzzer<Am<A>> {
    Fuzzer::new(Am {
        factory: Arc::new(factory),
        submission: Submission::new("fuzzed"),
        cluster: Vec::new(),
        messages: Vec::new(),
        stop: None,
        workers: None,
        always: Vec::new(),
        finally: Vec::new(),
        limit: minutes(24 * 60),
        nature: OnceCell::new(),
    })
}

impl<A: Hosted> Fuzzer<Am<A>> {
    fn with(mut self, change: impl FnOnce(&mut Am<A>)) -> Self {
        change(&mut self.subject);
        self.subject.nature.take();
        self
    }

    /// What is submitted. Default: [`Submission::new`], which does not keep containers between attempts.
    pub fn submission(self, submission: Submission) -> Self {
        self.with(|am| am.submission = submission)
    }

    /// Adjusts each plan's cluster: its nodes, its processes, its settings.
    ///
    /// The builder allows an application 20 attempts. Plans vary the scheduler, unless you set a policy.
    pub fn cluster(self, adjust: impl Fn(Builder<Virtual>) -> Builder<Virtual> + 'static) -> Self {
        self.with(|am| am.cluster.push(Box::new(adjust)))
    }

    /// Lets plans send the ApplicationMaster a message, which `make` makes from one of `values`. A script has the name
    /// and the value, as in `send resize 6`, so the value must print on one line and parse again.
    pub fn message<V: fmt::Display + FromStr + fmt::Debug>(
        self,
        name: impl Into<Text>,
        values: impl Strategy<Value = V> + 'static,
        make: impl Fn(V) -> A::Message + 'static,
    ) -> Self {
        let values = MessageValues::new(name.into(), values.prop_map(|value| Text::from(value.to_string())).boxed());
        self.with(|am| am.messages.push((values, Box::new(move |text| text.parse().ok().map(&make)))))
    }

    /// The message that makes a service end. It is sent once the service has settled, and then the application must
    /// end. Default: a service is killed.
    pub fn stop_with(self, make: impl Fn() -> A::Message + 'static) -> Self {
        self.with(|am| am.stop = Some(Box::new(make)))
    }

    /// Says how many workers a service should have running once it has settled. What an ApplicationMaster wants cannot
    /// be seen from outside, so this lets the checker find more.
    pub fn workers(self, count: impl Fn(&A) -> usize + 'static) -> Self {
        self.with(|am| am.workers = Some(Box::new(count)))
    }

    /// Adds an invariant that is checked after each step, and whenever time passes and something happens.
    pub fn always(
        self,
        name: impl Into<Text>,
        holds: impl Fn(&mut Cluster, App<A>) -> Result<(), String> + 'static,
    ) -> Self {
        self.with(|am| am.always.push((name.into(), Box::new(holds))))
    }

    /// Adds an invariant that is checked once the faults have stopped, and the application has ended or settled.
    pub fn finally(
        self,
        name: impl Into<Text>,
        holds: impl Fn(&mut Cluster, App<A>) -> Result<(), String> + 'static,
    ) -> Self {
        self.with(|am| am.finally.push((name.into(), Box::new(holds))))
    }

    /// How much virtual time the application has, after a plan's last step, to end or to settle. Default: a day.
    pub fn limit(self, limit: Duration) -> Self {
        self.with(|am| am.limit = limit)
    }
}

impl<A: Hosted> Am<A> {
    fn nature(&self) -> Result<Nature, FuzzError> {
        let find = || self.check_names().and_then(|()| Nature::of(self));
        self.nature.get_or_init(find).clone().map_err(FuzzError::Setup)
    }

    fn check_names(&self) -> Result<(), String> {
        let names: Vec<_> = self.messages.iter().map(|(values, _)| &values.name).collect();
        match names.iter().enumerate().find(|&(index, name)| names[..index].contains(name) || !is_one_line(name)) {
            Some((_, name)) => Err(format!("the message name {name:?} is used twice, or has a control character")),
            None => Ok(()),
        }
    }
}

impl<A: Hosted> Subject for Am<A> {}

impl<A: Hosted> Play for Am<A> {
    const LANGUAGE: &'static Language = &LANGUAGE;

    fn play(&self, script: &Script, trial: &mut Trial) -> Result<(), FuzzError> {
        stage::play(self, self.nature()?, script, trial).map_err(FuzzError::Setup)
    }

    fn takes(&self, wording: &str) -> bool {
        wording != steps::USE_SCHEDULER || self.nature().is_ok_and(|nature| !nature.has_own_policy)
    }

    fn messages(&self) -> Vec<MessageValues> {
        self.messages.iter().map(|(values, _)| values.clone()).collect()
    }
}

impl<A: Hosted> fmt::Debug for Am<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Am").field("submission", &self.submission).field("limit", &self.limit).finish_non_exhaustive()
    }
}
