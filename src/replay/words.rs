//! Figures and findings in words, for the page and the terminal.

use std::fmt;

use super::{Cause, Comparison, Group, JobCounts, JobReport, Report, Shift, Summary, Trend};
use crate::collections::Map;

/// How many queues, and how many kinds of trouble, a terminal is shown.
const SHOWN: usize = 5;

pub(super) fn count(number: impl TryInto<u64>) -> String {
    let mut digits = number.try_into().unwrap_or(0).to_string();
    for end in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(end, ',');
    }
    digits
}

/// `1 job`, or `2 jobs`.
pub(super) fn counted(number: usize, thing: &str) -> String {
    format!("{} {thing}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Two or three significant digits.
pub(super) fn amount(value: f64) -> String {
    if value >= 9.95 { count(value.round() as u64) } else { format!("{value:.1}").trim_end_matches(".0").to_owned() }
}

pub(super) fn time(milliseconds: u64) -> String {
    let seconds = milliseconds.saturating_add(500) / 1000;
    let two = |large: u64, unit, small: u64, small_unit| match small {
        0 => format!("{} {unit}", count(large)),
        _ => format!("{} {unit} {small} {small_unit}", count(large)),
    };
    let (minutes, hours) = ((seconds + 30) / 60, (seconds + 1800) / 3600);
    match seconds {
        _ if (1..50).contains(&milliseconds) => "< 0.1 s".to_owned(),
        ..60 => format!("{} s", amount(milliseconds as f64 / 1000.0)),
        60..600 => two(seconds / 60, "min", seconds % 60, "s"),
        _ if minutes < 60 => format!("{minutes} min"),
        _ if hours < 48 => two(minutes / 60, "h", minutes % 60, "min"),
        _ => two(hours / 24, "days", hours % 24, "h"),
    }
}

/// The unit for so many megabytes, and its size.
pub(super) fn memory_unit(megabytes: f64) -> (&'static str, f64) {
    if megabytes >= 2048.0 * 1024.0 { ("TiB", 1024.0 * 1024.0) } else { ("GiB", 1024.0) }
}

pub(super) fn memory(megabytes: f64) -> String {
    let (unit, size) = memory_unit(megabytes);
    format!("{} {unit}", amount(megabytes / size))
}

pub(super) fn percent(part: f64) -> String {
    match part * 100.0 {
        small if small > 0.0 && small < 0.5 => "< 1%".to_owned(),
        large if (99.5..99.95).contains(&large) => format!("{large:.1}%"),
        hundredths => format!("{}%", count(hundredths.round() as u64)),
    }
}

impl Cause {
    pub(super) const fn label(self) -> &'static str {
        self.words().0
    }

    /// What it means, and what changes it.
    pub(super) const fn advice(self) -> &'static str {
        self.words().2
    }

    const fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::ClusterFull => (
                "Cluster full",
                "the cluster was full",
                "No node had room. More nodes shorten it; guarantees and preemption decide who bears it.",
            ),
            Self::QueueMaximum => (
                "Queue maximum",
                "queues were at their maximum",
                "The queue had all that it may use. See maximum-capacity, or maxResources.",
            ),
            Self::UserLimit => (
                "User limit",
                "users were at their limit",
                "The user had their share of the queue. See user-limit-factor and minimum-user-limit-percent.",
            ),
            Self::MasterLimit => (
                "AM limit",
                "queues were at their limit on ApplicationMasters",
                "The job could not start its ApplicationMaster. See maximum-am-resource-percent, or maxAMShare.",
            ),
            Self::RunningLimit => (
                "Running-jobs limit",
                "as many jobs were running as may",
                "The queue or user ran as many jobs as allowed. See max-parallel-apps, or maxRunningApps.",
            ),
            Self::Locality => (
                "Locality delay",
                "tasks held out for nodes near their data",
                "There was room, but not near the data. See node-locality-delay, or locality.threshold.node.",
            ),
            Self::Held => (
                "Reserved nodes",
                "the nodes with room were reserved",
                "The nodes with room were kept for larger containers of other jobs.",
            ),
            Self::GrantCap => (
                "Cap on grants",
                "the ResourceManager was at its cap on grants",
                "The ResourceManager granted as many containers a second as this replay allows.",
            ),
            Self::NoSuchNode => {
                ("No suitable node", "no node was suitable", "No node had the job's label, or was large enough.")
            }
            Self::Heartbeats => (
                "Heartbeats",
                "containers are granted only on nodes' heartbeats",
                "There was room and no limit. See maximum-offswitch-assignments, or assignmultiple.",
            ),
        }
    }
}

impl Summary {
    pub(super) fn scheduler_name(&self) -> &'static str {
        match self.scheduler {
            "fifo" => "FIFO scheduler",
            "capacity" => "Capacity scheduler",
            "fair" => "Fair scheduler",
            _ => "custom policy",
        }
    }

    pub(super) fn setting(&self) -> String {
        let (jobs, tasks) = (counted(self.all.jobs.total, "job"), counted(self.tasks as usize, "task"));
        let (length, nodes) = (time(self.end_ms.saturating_sub(self.first_submission_ms)), counted(self.nodes, "node"));
        let (memory, cores, scheduler) = (memory(self.memory_mb as f64), count(self.vcores), self.scheduler_name());
        format!("{jobs} with {tasks} over {length}, on {nodes} ({memory}, {cores} cores), under the {scheduler}.")
    }

    pub(super) fn outcomes(&self) -> String {
        let JobCounts { total, succeeded, failed, rejected, stuck } = self.all.jobs;
        let invalid = self.invalid_jobs.len();
        let others = [(failed, "failed"), (rejected, "rejected"), (stuck, "stuck"), (invalid, "invalid")];
        let others =
            others.into_iter().filter(|(jobs, _)| *jobs > 0).map(|(jobs, how)| format!("{} {how}", count(jobs)));
        match others.collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => "Every job finished.".to_owned(),
            some => format!("{} of {} finished: {some}.", count(succeeded), counted(total + invalid, "job")),
        }
    }

    /// The answer, a sentence at a time.
    pub(super) fn findings(&self) -> Vec<String> {
        let (mut findings, wait) = (Vec::new(), self.all.wait);
        if let Some(&(cause, part)) = self.all.waits.ranked().first() {
            let (median, p95) = (time(wait.median_ms), time(wait.p95_ms));
            findings.push(format!("Half of the jobs waited at most {median} for containers, and 95% at most {p95}."));
            findings.push(format!("{} of all waiting was because {}.", percent(part), cause.words().1));
        }
        if let [first, _, ..] = &self.queues[..]
            && let Some(&(cause, _)) = first.waits.ranked().first()
        {
            let part = percent(first.waits.total().div_duration_f64(self.all.waits.total()));
            let is_usual = self.all.waits.ranked().first().is_some_and(|(usual, _)| *usual == cause);
            let why = if is_usual { String::new() } else { format!(", mainly because {}", cause.words().1) };
            findings.push(format!("The queue {} bore {part} of the waiting{why}.", first.name));
        }
        findings
    }

    pub(super) fn fidelity_in_words(&self) -> Option<String> {
        let fidelity = self.fidelity?;
        Some(format!(
            "The replay is within 10% or 5 s of the trace's run time for {} of {}. The median job takes {:.2} times \
             as long as recorded; the median error is {}, and the 95th percentile {}.",
            count(fidelity.close),
            counted(fidelity.jobs, "job"),
            fidelity.median_ratio,
            time(fidelity.error.median_ms),
            time(fidelity.error.p95_ms),
        ))
    }
}

impl Report {
    /// The jobs that did not succeed: for each outcome and queue the first and how many, the most first.
    pub(super) fn troubles(&self) -> Vec<(&JobReport, usize)> {
        let mut kinds = Map::default();
        for job in self.jobs.iter().filter(|job| job.outcome.reason().is_some()) {
            // Reasons that differ only in ids and amounts are one kind.
            let reason = job.outcome.reason().unwrap_or_default().replace(|c: char| c.is_ascii_digit(), "");
            kinds.entry((job.outcome.name(), &job.queue, reason)).or_insert((job, 0)).1 += 1;
        }
        let mut kinds: Vec<_> = kinds.into_values().collect();
        kinds.sort_by_key(|&(_, jobs)| std::cmp::Reverse(jobs));
        kinds
    }
}

pub(super) fn and_more(name: &str, all: usize) -> String {
    if all > 1 { format!("{name} and {} more", count(all - 1)) } else { name.to_owned() }
}

pub(super) fn main_cause(group: &Group) -> String {
    let first = group.waits.ranked().first().copied();
    first.map_or(String::new(), |(cause, part)| format!("{} ({})", cause.label(), percent(part)))
}

/// Writes a line in which no name from a trace can steer a terminal.
fn line(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    writeln!(f, "{}", text.replace(char::is_control, " ").trim_end())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let summary = &self.summary;
        line(f, &summary.setting())?;
        line(f, &summary.outcomes())?;
        let troubles = self.troubles();
        for (job, all) in troubles.iter().take(SHOWN) {
            let (name, reason) = (and_more(&job.job.name, *all), job.outcome.reason().unwrap_or_default());
            line(f, &format!("  job {name}: {}: {reason}", job.outcome.name()))?;
        }
        if troubles.len() > SHOWN {
            line(f, "  The others are in jobs.csv.")?;
        }
        if !summary.warnings.is_empty() {
            line(
                f,
                &format!("The inputs drew {} warning(s), which the summary lists.", count(summary.warnings.len())),
            )?;
        }
        summary.findings().iter().chain(&summary.fidelity_in_words()).try_for_each(|finding| line(f, finding))?;

        let queues = Vec::from_iter(summary.queues.iter().filter(|queue| !queue.waits.total().is_zero()).take(SHOWN));
        let width = queues.iter().map(|queue| queue.name.chars().count()).fold(5, usize::max).min(40);
        let mut row = |[name, jobs, median, p95, worst, cause]: [&str; 6]| {
            line(f, &format!("  {name:width$} {jobs:>7} {median:>12} {p95:>12} {worst:>12}  {cause}"))
        };
        if !queues.is_empty() {
            row(["queue", "jobs", "median wait", "p95", "worst", "main cause"])?;
        }
        queues.into_iter().try_for_each(|queue| {
            let [median, p95, worst] = [queue.wait.median_ms, queue.wait.p95_ms, queue.wait.worst_ms].map(time);
            row([&queue.name, &count(queue.jobs.total), &median, &p95, &worst, &main_cause(queue)])
        })
    }
}

impl Shift {
    /// Such as `3 min sooner (40%)`.
    pub(super) fn change_in_words(&self) -> String {
        let (change, before) = (self.change_ms(), self.before.run_time.mean_ms.max(1));
        let way = if change < 0 { "sooner" } else { "later" };
        let times = format!("{} {way} ({})", time(change.unsigned_abs()), percent(change.abs() as f64 / before as f64));
        match (self.trend, self.rescued.abs_diff(self.broken)) {
            (Trend::Same, _) => "about the same".to_owned(),
            (_, 0) => times,
            (Trend::Gains, jobs) => format!("{} more {}", count(jobs), if jobs == 1 { "finishes" } else { "finish" }),
            (Trend::Loses, jobs) => {
                format!("{} fewer {}", count(jobs), if jobs == 1 { "finishes" } else { "finish" })
            }
        }
    }
}

impl Comparison {
    pub(super) fn findings(&self) -> Vec<String> {
        let [before, after] = [&self.all.before, &self.all.after].map(|group| time(group.run_time.mean_ms));
        let mut findings = vec![match (self.all.trend, self.all.rescued.abs_diff(self.all.broken)) {
            (Trend::Same, _) => {
                format!("Overall, B makes little difference: the average job takes {after}, against {before}.")
            }
            (Trend::Gains, jobs @ 1..) => format!("With B, {} more can finish.", counted(jobs, "job")),
            (Trend::Loses, jobs @ 1..) => format!("With B, {} fewer can finish.", counted(jobs, "job")),
            _ => format!(
                "With B, the average job finishes {}: in {after}, against {before}.",
                self.all.change_in_words()
            ),
        }];
        for (trend, one, several) in [(Trend::Gains, "gains", "gain"), (Trend::Loses, "loses", "lose")] {
            let shifts = Vec::from_iter(self.queues.iter().filter(|shift| shift.trend == trend));
            findings.push(match shifts[..] {
                [] => format!("No queue {one}."),
                [only] => format!("The queue {} {one}: {}.", only.name, only.change_in_words()),
                [first, ..] => {
                    format!(
                        "{} queues {several}, most of all {}: {}.",
                        count(shifts.len()),
                        first.name,
                        first.change_in_words()
                    )
                }
            });
        }
        findings
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (letter, report) in ["A", "B"].into_iter().zip(&self.reports) {
            line(f, &format!("{letter}: {}", report.summary.title))?;
            writeln!(f, "{report}")?;
        }
        self.findings().iter().try_for_each(|finding| line(f, finding))
    }
}
