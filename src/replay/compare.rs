//! Two replays of one workload, side by side.

use std::{cmp::Reverse, fmt};

use serde::Serialize;

use super::{Group, JobReport, Outcome, Report};
use crate::{collections::Map, records::Text};

/// A change of the mean run time counts from this many milliseconds, which heartbeats alone can cause,
const NOISE_MS: u64 = 2000;
/// and from this part of it.
const NOISE_PART: u64 = 50;

/// Who gains and who loses from one replay to another. It prints as a short summary.
#[derive(Clone)]
pub struct Comparison {
    pub(super) reports: [Report; 2],
    pub(super) all: Shift,
    pub(super) queues: Vec<Shift>,
    pub(super) users: Vec<Shift>,
}

/// How some jobs fare in two replays.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Shift {
    /// The queue that they ran in at first, or their user, or nothing for all jobs.
    pub name: Text,
    /// Whether they are better off in the second.
    pub trend: Trend,
    /// How many succeed only in the second.
    pub rescued: usize,
    /// How many succeed only in the first.
    pub broken: usize,
    /// The first replay's figures for those that succeed in both.
    pub before: Group,
    /// The second's.
    pub after: Group,
}

/// Whether jobs are better off: first by how many succeed, and then by their mean run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    /// They are.
    Gains,
    /// They are worse off.
    Loses,
    /// The mean differs by less than 2 seconds or 2 percent.
    Same,
}

type Pair<'a> = [&'a JobReport; 2];

impl Shift {
    fn of(name: &Text, pairs: &[Pair<'_>]) -> Self {
        let succeeding = |wanted: [bool; 2]| {
            pairs.iter().filter(move |pair| pair.map(|job| job.outcome == Outcome::Succeeded) == wanted)
        };
        let [before, after] =
            [0, 1].map(|side| Group::of(name, &Vec::from_iter(succeeding([true, true]).map(|pair| pair[side]))));
        let (rescued, broken) = (succeeding([false, true]).count(), succeeding([true, false]).count());
        let (old, new) = (before.run_time.mean_ms, after.run_time.mean_ms);
        let trend = match () {
            () if rescued == broken && old.abs_diff(new) < NOISE_MS.max(old / NOISE_PART) => Trend::Same,
            () if (broken, new) < (rescued, old) => Trend::Gains,
            () => Trend::Loses,
        };
        Self { name: name.clone(), trend, rescued, broken, before, after }
    }

    /// Those that gain come first, and then those that lose, the greatest changes first.
    fn by(pairs: &[Pair<'_>], name: fn(&JobReport) -> &Text) -> Vec<Self> {
        let mut members = Map::<_, Vec<_>>::default();
        pairs.iter().for_each(|pair| members.entry(name(pair[0])).or_default().push(*pair));
        let mut shifts: Vec<_> = members.iter().map(|(name, pairs)| Self::of(name, pairs)).collect();
        shifts.sort_by_key(|shift| {
            let size = (shift.rescued.abs_diff(shift.broken), shift.change_ms().unsigned_abs());
            (shift.trend, Reverse(size), shift.name.clone())
        });
        shifts
    }

    /// How much longer the jobs take in the second replay, on average.
    pub const fn change_ms(&self) -> i64 {
        self.after.run_time.mean_ms.wrapping_sub(self.before.run_time.mean_ms).cast_signed()
    }
}

impl Comparison {
    /// Matches the jobs of two reports by their names and times of submission. One that is in only one is left out.
    pub fn new(before: Report, after: Report) -> Self {
        let mut others = Map::<_, Vec<_>>::default();
        after.jobs.iter().rev().for_each(|job| others.entry(key(job)).or_default().push(job));
        let pair = |job| Some([job, others.get_mut(&key(job))?.pop()?]);
        let pairs: Vec<_> = before.jobs.iter().filter_map(pair).collect();
        let (queues, users) = (Shift::by(&pairs, |job| &job.queue), Shift::by(&pairs, |job| &job.job.user));
        Self { all: Shift::of(&Text::EMPTY, &pairs), queues, users, reports: [before, after] }
    }

    /// The two reports.
    pub const fn reports(&self) -> &[Report; 2] {
        &self.reports
    }

    /// All jobs together.
    pub const fn all(&self) -> &Shift {
        &self.all
    }

    /// Each queue: first those that gain, then those that lose, the greatest changes first.
    pub fn queues(&self) -> &[Shift] {
        &self.queues
    }

    /// Each user, likewise.
    pub fn users(&self) -> &[Shift] {
        &self.users
    }
}

const fn key(job: &JobReport) -> (&Text, std::time::Duration) {
    (&job.job.name, job.job.start)
}

impl fmt::Debug for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comparison").field("all", &self.all).finish_non_exhaustive()
    }
}
