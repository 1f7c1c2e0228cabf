//! The limit on what one user reserves on average.

use super::{Planner, Skyline};
use crate::{
    records::{ReservationDefinition, Timestamp},
    scheduler::Amounts,
};

/// How many windows of one long step are looked at. The average is steady after the first two.
const WINDOWS: usize = 64;

pub(super) fn part(whole: &Amounts, share: f32) -> Amounts {
    whole.zip_with(&Amounts::ZERO, |amount, _| (amount as f64 * f64::from(share)) as i64)
}

/// Whether a user who has `own` stays within their quota with `new` too, in memory and in cores.
///
/// This is Hadoop's estimate, which errs on the strict side. It measures from one edge of the skyline to another, and
/// so over more than a window; and it counts the reservation that an update replaces twice, in place of leaving it out.
pub(super) fn allows(
    own: &Skyline,
    replaced: Option<&Skyline>,
    new: &Skyline,
    definition: &ReservationDefinition,
    planner: &Planner<'_>,
) -> bool {
    let Some(share) = planner.rules.average_share else { return true };
    let window = (Timestamp::ZERO + planner.rules.window).as_millis().max(1);
    let span =
        definition.arrival.as_millis().saturating_sub(window)..definition.deadline.as_millis().saturating_add(window);
    let mut all = own.zip(new, span.clone(), |own, new| own + new);
    replaced.into_iter().for_each(|old| all = all.zip(old, span.clone(), |all, old| all + old));

    // At each mark, all that has been reserved so far, as an average over one window.
    let (mut marks, mut sums) = (Vec::new(), [0_u128; 2]);
    let average = |sums: [u128; 2]| sums.map(|sum| (sum as f64 / window as f64).round() as i64);
    let (first, last) = (all.edges().next().unwrap_or(0), all.edges().next_back().unwrap_or(0));
    for (step, level) in all.within(first..last) {
        let after = |time: u64| {
            [0, 1].map(|at| sums[at] + u128::from(level.get(at).unsigned_abs()) * u128::from(time - step.start))
        };
        let inner = std::iter::successors(Some(step.start), |time| time.checked_add(window))
            .take_while(|time| *time < step.end);
        // Hadoop makes no marks within the last step.
        marks.extend(inner.take(if step.end == last { 1 } else { WINDOWS }).map(|time| (time, average(after(time)))));
        sums = after(step.end);
    }
    marks.push((last, average(sums)));

    let by = |time: Option<u64>| {
        let count = marks.partition_point(|(mark, _)| Some(*mark) <= time);
        count.checked_sub(1).map_or([0; 2], |index| marks[index].1)
    };
    let most = part(planner.capacity, share);
    marks.iter().all(|&(time, now)| {
        let before = by(time.checked_sub(window));
        (0..2).all(|at| now[at] - before[at] <= most.get(at))
    })
}
