//! The page of two replays, side by side.

use super::{
    html::{self, Html, Style, Table, escape, section, text, wrap},
    plot::{GREEN, GREY, INK, Plot, RED, Scale, Size},
    report::{colour, figure, jobs_plot, main_queues, mean_use, stacked, troubles},
};
use crate::replay::{
    Cause, Comparison, Group, Report, Shift, Summary, Trend,
    words::{count, percent, time},
};

const LETTERS: [&str; 2] = ["A", "B"];

pub(in crate::replay) fn page(comparison: &Comparison) -> String {
    let summaries = comparison.reports.each_ref().map(Report::summary);
    let sides = LETTERS.into_iter().zip(Comparison::FOLDERS).zip(summaries).map(|((letter, folder), summary)| {
        let link = Html(format!(" <a href=\"{folder}/report.html\">Full report</a>"));
        let name = text("b", "", &format!("{letter}: {}. ", summary.title));
        wrap("p", "soft", [name, escape(&format!("{} {}", summary.setting(), summary.outcomes())), link])
    });
    let top = [text("h1", "", "What if: B in place of A"), sides.collect(), html::answer(&comparison.findings())];
    let trouble = LETTERS.into_iter().zip(&comparison.reports).map(|(letter, report)| (letter, troubles(report)));
    let trouble = trouble
        .filter(|(_, html)| !html.0.is_empty())
        .flat_map(|(letter, html)| [text("h3", "", &format!("With {letter}")), html]);
    let note = "By the average time from submission to end, of the jobs that finish in both. Pairs are A → B.";
    let sections = [
        section("Which queues gain and lose", note, [shifts("Queue", &comparison.queues)]),
        section(
            "Side by side",
            "",
            [wrap("div", "columns", [totals(summaries), causes(summaries)])].into_iter().chain(trouble),
        ),
        over_time(&comparison.reports),
        section("Which users gain and lose", note, [shifts("User", &comparison.users)]),
    ];
    html::document("What if", top.into_iter().chain(sections))
}

fn totals(summaries: [&Summary; 2]) -> Html {
    type Row = (&'static str, fn(&Summary) -> String);
    let rows: [Row; 7] = [
        ("Jobs finished", |summary| count(summary.all.jobs.succeeded)),
        ("Median wait", |summary| time(summary.all.wait.median_ms)),
        ("p95 wait", |summary| time(summary.all.wait.p95_ms)),
        ("Worst wait", |summary| time(summary.all.wait.worst_ms)),
        ("Last job ends at", |summary| time(summary.end_ms - summary.first_submission_ms)),
        ("Memory in use, on average", |summary| percent(mean_use(summary))),
        ("Containers preempted", |summary| count(summary.all.tally.preempted)),
    ];
    Table::<Row>::new()
        .column("All jobs", Style::Name, |row| row.0.to_owned())
        .number(LETTERS[0], |row| row.1(summaries[0]))
        .number(LETTERS[1], |row| row.1(summaries[1]))
        .of(&rows)
}

fn causes(summaries: [&Summary; 2]) -> Html {
    let waited = |side: usize, cause| summaries[side].all.waits.of(cause).as_millis() as u64;
    let longer = |cause| waited(0, cause).max(waited(1, cause));
    let mut causes = Vec::from_iter(Cause::ALL.into_iter().filter(|cause| longer(*cause) > 0));
    causes.sort_by_key(|cause| std::cmp::Reverse(longer(*cause)));
    let longest = causes.first().map_or(1, |cause| longer(*cause));
    let mut table = Table::<Cause>::new().column("Waiting, by cause", Style::Name, |cause| cause.label().to_owned());
    for (side, letter) in LETTERS.into_iter().enumerate() {
        table = table.html(letter, Style::Mark, move |&cause| {
            let bar = html::bar("bar", [(colour(cause), waited(side, cause) as f64 / longest as f64)]);
            [bar, escape(&time(waited(side, cause)))].into_iter().collect()
        });
    }
    table.of(&causes)
}

fn shifts(noun: &str, shifts: &[Shift]) -> Html {
    let largest = shifts.iter().map(|shift| shift.change_ms().unsigned_abs()).max().unwrap_or(0).max(1);
    let pair = |figure: fn(&Group) -> u64| {
        move |shift: &Shift| format!("{} → {}", time(figure(&shift.before)), time(figure(&shift.after)))
    };
    let table = Table::<&Shift>::new()
        .column(noun, Style::Name, |shift| shift.name.to_string())
        .number("Jobs", |shift| count(shift.before.jobs.total + shift.rescued + shift.broken))
        .html("With B", Style::Mark, |shift| {
            let (class, colour) = match shift.trend {
                Trend::Gains => ("gains", GREEN),
                Trend::Loses => ("loses", RED),
                Trend::Same => ("soft", GREY),
            };
            let bar = html::bar("bar", [(colour, shift.change_ms().unsigned_abs() as f64 / largest as f64)]);
            [bar, text("span", class, &shift.change_in_words())].into_iter().collect()
        });
    let figures: [(_, fn(&Group) -> _); 3] = [
        ("Average time", |group| group.run_time.mean_ms),
        ("Median wait", |group| group.wait.median_ms),
        ("p95 wait", |group| group.wait.p95_ms),
    ];
    let table = figures
        .into_iter()
        .fold(table, |table, (heading, figure)| table.number(heading, move |shift| pair(figure)(shift)));
    // A long list would fold the losers away behind the winners, so the greatest changes of both come first.
    let mut rows = Vec::from_iter(shifts);
    let rank = |shift: &Shift| shifts.partition_point(|other| other.trend < shift.trend);
    let is_leading =
        |index: usize| shifts[index].trend != Trend::Same && index < rank(&shifts[index]) + html::UNFOLDED / 2;
    if shifts.len() > html::UNFOLDED {
        let (leading, others): (Vec<_>, Vec<_>) = (0..shifts.len()).partition(|&index| is_leading(index));
        rows = leading.into_iter().chain(others).map(|index| &shifts[index]).collect();
    }
    table.of(&rows)
}

fn over_time(reports: &[Report; 2]) -> Html {
    let [first, second] = reports.each_ref().map(Report::span);
    let (span, main) = (first.start.min(second.start)..first.end.max(second.end), main_queues(&reports[0].summary));
    let memory = |report, amount| stacked(report, &main, Plot::new(&span, Size::HALF, Scale::Megabytes), amount);
    let used =
        |report| memory(report, |level| level.memory as f64).rule("all nodes", INK, report.summary.memory_mb as f64);
    let pairs = [
        ("memory in use", reports.each_ref().map(used)),
        (
            "memory asked for, and not yet granted",
            reports.each_ref().map(|report| memory(report, |level| level.pending_memory as f64)),
        ),
        ("jobs", reports.each_ref().map(|report| jobs_plot(report, &span))),
    ];
    let figures = pairs.into_iter().flat_map(|(title, plots)| {
        let top = plots[0].top().max(plots[1].top());
        LETTERS
            .into_iter()
            .zip(plots)
            .map(move |(letter, plot)| figure(&format!("{letter}: {title}"), &plot.reaching(top)))
    });
    section("The cluster over time", "Each pair of plots has the same scales.", [wrap("div", "columns", figures)])
}
