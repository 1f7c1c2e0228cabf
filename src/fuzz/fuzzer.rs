//! The loop that all subjects share: generate, play, shrink, save.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::{Config, RngAlgorithm, RngSeed, TestRng, TestRunner},
};

use super::{
    Failure, FuzzError, Report, Script, corpus,
    generate::{MessageValues, Scripts},
    grammar::Language,
    shrink::Shrinker,
    trial::{Trial, Violation},
};
use crate::sim::Trap;

/// Where [`Fuzzer::check`] saves a failure, unless it has a corpus.
const FAILURES: &str = "fuzz-failures";

/// How many scripts are played to shrink one failure, at most.
const SHRINK_BUDGET: usize = 10_000;

/// A failure of more steps than this is worth a second try at shrinking.
const FEW_STEPS: usize = 5;

/// How many of an ApplicationMaster's failures are shrunk in search of a short one.
const TRIES: u32 = 3;

/// What a [`Fuzzer`] tests: an [`Am`](super::Am), an [`Rm`](super::Rm) or an [`Nm`](super::Nm). It cannot be
/// implemented outside this crate.
pub trait Subject: Play {}

/// The working part of [`Subject`].
pub trait Play {
    const LANGUAGE: &'static Language;

    /// Plays a script of its language from the start. A broken rule goes into `trial`; an error is in the settings.
    fn play(&self, script: &Script, trial: &mut Trial) -> Result<(), FuzzError>;

    /// Whether steps of this wording make sense for it.
    fn takes(&self, _wording: &str) -> bool {
        true
    }

    fn messages(&self) -> Vec<MessageValues> {
        Vec::new()
    }
}

/// Plays random scripts on a subject until one breaks a rule. [`am`](super::am), [`policy`](super::policy),
/// [`rm`](super::rm()) and [`nm`](super::nm()) make one, and [`check`](Self::check) runs it.
#[must_use = "a fuzzer does nothing until `check` or `run` is called"]
pub struct Fuzzer<S> {
    pub(super) subject: S,
    cases: u32,
    seed: u64,
    length: usize,
    excluded: Vec<String>,
    corpus: Option<PathBuf>,
}

impl<S: Subject> Fuzzer<S> {
    pub(super) fn new(subject: S) -> Self {
        let Config { cases, rng_seed, .. } = Config::default();
        let seed = if let RngSeed::Fixed(seed) = rng_seed { seed } else { 0 };
        Self { subject, cases, seed, length: S::LANGUAGE.length, excluded: Vec::new(), corpus: None }
    }

    /// How many scripts to generate. Default: `PROPTEST_CASES`, or 256.
    pub fn cases(self, cases: u32) -> Self {
        Self { cases, ..self }
    }

    /// What the scripts derive from. Default: `PROPTEST_RNG_SEED`, or 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most steps in a generated script, up to [`Script::MAX_STEPS`]. Default: 16 in a fault plan, and 100 in a
    /// sequence of calls.
    pub fn max_steps(self, length: usize) -> Self {
        Self { length, ..self }
    }

    /// Generates no steps whose wordings begin with `start`, such as `crash the master`.
    pub fn without(mut self, start: impl Into<String>) -> Self {
        self.excluded.push(start.into());
        self
    }

    /// Saves a failure in `folder`, and plays the `*.script` files there before any new script. Keep it in version
    /// control, and give each fuzzer its own.
    pub fn corpus(self, folder: impl Into<PathBuf>) -> Self {
        Self { corpus: Some(folder.into()), ..self }
    }

    /// [Runs](Self::run), as the body of a test. With no [corpus](Self::corpus), a failure is saved in `fuzz-failures`.
    ///
    /// # Panics
    ///
    /// If the run does not pass, with the shrunk script, the findings and a timeline.
    #[track_caller]
    pub fn check(&self) -> Report {
        match self.search(Some(self.corpus.as_deref().unwrap_or(FAILURES.as_ref()))) {
            Ok(report) => report,
            Err(error) => panic!("{error}"),
        }
    }

    /// Plays the corpus, and then new scripts. The first that fails is shrunk. With no corpus, it touches no file.
    pub fn run(&self) -> Result<Report, FuzzError> {
        self.search(self.corpus.as_deref())
    }

    /// Plays one script.
    pub fn replay(&self, script: &Script) -> Result<Report, FuzzError> {
        let mut trial = Trial { timeline: Some(Default::default()), ..Trial::new(S::LANGUAGE) };
        match self.play(script, &mut trial)? {
            Some(violation) => Err(FuzzError::Failed(failure(violation, script.clone(), trial))),
            None => Ok(trial.report),
        }
    }

    /// The strategy for this fuzzer's scripts, for a property test of your own that [replays](Self::replay) them.
    pub fn scripts(&self) -> Result<impl Strategy<Value = Script> + use<S>, FuzzError> {
        self.strategy()
    }

    fn strategy(&self) -> Result<Scripts, FuzzError> {
        let (language, messages) = (S::LANGUAGE, self.subject.messages());
        if self.length > Script::MAX_STEPS {
            return Err(FuzzError::Setup(format!("`max_steps` is above the limit of {}", Script::MAX_STEPS)));
        }
        let is_known = |start: &&String| language.verbs.iter().any(|verb| verb.phrase.starts_with(*start));
        if let Some(start) = self.excluded.iter().find(|start| !is_known(start)) {
            return Err(FuzzError::Setup(format!("`without` was given {start:?}, and no step begins so")));
        }
        let verbs = (0..language.verbs.len()).filter(|&index| {
            let verb = &language.verbs[index];
            let is_excluded = self.excluded.iter().any(|start| verb.phrase.starts_with(start));
            let lacks_messages = verb.is_message() && messages.is_empty();
            !is_excluded && !lacks_messages && self.subject.takes(verb.phrase)
        });
        Ok(Scripts { language, verbs: verbs.collect(), messages: messages.into(), length: self.length })
    }

    fn play(&self, script: &Script, trial: &mut Trial) -> Result<Option<Violation>, FuzzError> {
        let (given, taken) = (script.language.name, S::LANGUAGE.name);
        if given != taken {
            return Err(FuzzError::Setup(format!("the script is of the kind {given}, and this fuzzer plays {taken}")));
        }
        trial.report.count_script(script);
        self.subject.play(script, trial)?;
        Ok(trial.violation.take())
    }

    fn search(&self, save_in: Option<&Path>) -> Result<Report, FuzzError> {
        let (scripts, mut trial) = (self.strategy()?, Trial::new(S::LANGUAGE));
        for path in self.corpus.as_deref().map_or(Ok(Vec::new()), corpus::list)? {
            let script = Script::load(&path)?;
            let outcome = self.play(&script, &mut trial).map_err(|error| match error {
                FuzzError::Setup(why) => FuzzError::Setup(format!("{}: {why}", path.display())),
                other => other,
            });
            if let Some(violation) = outcome? {
                let failure = Failure { file: Some(Ok(path)), ..*self.show(violation, script)? };
                return Err(FuzzError::Failed(Box::new(failure)));
            }
        }
        let seed = blake3::hash(&self.seed.to_le_bytes());
        let rng = TestRng::from_seed(RngAlgorithm::XorShift, &seed.as_bytes()[..16]);
        let mut runner = TestRunner::new_with_rng(Config::default(), rng);
        let (mut best, mut found): (Option<(Violation, Script, u32)>, _) = (None, 0);
        for case in 1..=self.cases {
            let tree = scripts.new_tree(&mut runner).map_err(|why| FuzzError::Setup(why.to_string()))?;
            let Some(violation) = self.play(&tree.current(), &mut trial)? else { continue };
            let rule = violation.rule.clone();
            let (mut violation, mut script) = self.shrink(tree, violation, |other| rule.as_str() == other)?;
            // The checker names a likely cause, so one bug can show under several names, some by a shorter way.
            if script.steps.len() > FEW_STEPS && is_trap(rule.as_str()) {
                let tree = Shrinker::new(script, scripts.messages.clone());
                (violation, script) = self.shrink(tree, violation, is_trap)?;
            }
            let is_enough = script.steps.len() <= FEW_STEPS || !is_trap(rule.as_str());
            best =
                best.filter(|(_, best, _)| best.steps.len() <= script.steps.len()).or(Some((violation, script, case)));
            found += 1;
            if is_enough || found == TRIES {
                break;
            }
        }
        let Some((violation, script, case)) = best else { return Ok(trial.report) };
        let mut failure = self.show(violation, script)?;
        failure.origin = Some((self.seed, case));
        failure.file = save_in.map(|folder| corpus::save(folder, &failure));
        Err(FuzzError::Failed(failure))
    }

    /// Finds the smallest script that breaks a rule which `counts`.
    fn shrink(
        &self,
        mut tree: Shrinker,
        violation: Violation,
        counts: impl Fn(&str) -> bool,
    ) -> Result<(Violation, Script), FuzzError> {
        let (mut smallest, mut trial) = ((violation, tree.current()), Trial::new(S::LANGUAGE));
        let mut has_next = tree.simplify();
        for _ in 0..SHRINK_BUDGET {
            if !has_next {
                break;
            }
            let script = tree.current();
            has_next = match self.play(&script, &mut trial)?.filter(|it| counts(it.rule.as_str())) {
                Some(violation) => {
                    smallest = (violation, script);
                    tree.simplify()
                }
                None => tree.complicate(),
            };
        }
        Ok(smallest)
    }

    /// Plays a script that has failed once more, for its timeline.
    fn show(&self, mut violation: Violation, script: Script) -> Result<Box<Failure>, FuzzError> {
        match self.replay(&script) {
            Err(FuzzError::Failed(failure)) => Ok(failure),
            Err(error) => Err(error),
            Ok(_) => {
                violation.detail += "\nThe script passed when it was played again. Look for what differs between runs: \
                                     a HashMap's order, a clock, a random number or shared state.";
                Ok(failure(violation, script, Trial::new(S::LANGUAGE)))
            }
        }
    }
}

fn is_trap(rule: &str) -> bool {
    Trap::ALL.iter().chain([&Trap::Unexplained]).any(|trap| trap.name() == rule)
}

fn failure(Violation { rule, detail }: Violation, script: Script, trial: Trial) -> Box<Failure> {
    let timeline = Vec::from(trial.timeline.unwrap_or_default()).join("\n");
    Box::new(Failure { rule, detail, script, origin: None, findings: trial.findings, timeline, file: None })
}

impl<S: Subject> fmt::Debug for Fuzzer<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fuzzer")
            .field("scripts", &S::LANGUAGE.name)
            .field("cases", &self.cases)
            .field("seed", &self.seed)
            .field("corpus", &self.corpus)
            .finish_non_exhaustive()
    }
}
