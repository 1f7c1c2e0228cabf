//! Finding times for a reservation's stages.
//!
//! There are two ways. *Spreading* cuts a stage's time into slots of one container's length, and keeps adding gangs to
//! the least loaded. If that fails, *packing* starts as many gangs as there is room for, as soon as it can. Neither
//! searches all ways, so a reservation that could fit may be refused. Both choose the times that Hadoop does.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range, time::Duration};

use super::{ReservationRules, Skyline};
use crate::{
    protocol::ReservationError,
    records::{ReservationDefinition, ResourceTypes, Stage, StageOrder, Timestamp},
    scheduler::{
        Amounts, Books,
        capacity::{Calculator, Math},
    },
};

/// The most stages in a reservation.
const MAX_STAGES: usize = 1000;
/// The most slots or starts that are considered for all stages together, in each of the two ways.
const MAX_PIECES: u64 = 100_000;

/// What a plan is made with. Times are in milliseconds.
pub(crate) struct Planner<'a> {
    pub(super) rules: &'a ReservationRules,
    pub(super) capacity: &'a Amounts,
    pub(super) math: Math<'a>,
    types: &'a ResourceTypes,
    largest: Option<&'a Amounts>,
    /// Lengths are rounded up to multiples of this.
    step: u64,
    /// Whether earlier times are preferred, or else later ones.
    pub(crate) favors_early: bool,
    /// Spreading fills a slot in about this many turns.
    pub(crate) smoothness: u32,
}

/// A stage in the books' terms.
struct Work {
    gang: Amounts,
    gangs: u64,
    length: u64,
}

/// Where a stage's gangs go: how many start at each time.
type Starts = Vec<(u64, u64)>;

/// One try at a whole reservation.
struct Draft<'a> {
    planner: &'a Planner<'a>,
    /// What others have reserved, and what is left for this one.
    load: &'a Skyline,
    room: &'a Skyline,
    booked: Skyline,
    pieces_left: u64,
}

fn invalid<T>(why: impl Into<crate::records::Text>) -> Result<T, ReservationError> {
    Err(ReservationError::Invalid(why.into()))
}

fn in_millis(time: Duration) -> u64 {
    (Timestamp::ZERO + time).as_millis()
}

fn times(size: &Amounts, count: u64) -> Amounts {
    size.zip_with(&Amounts::ZERO, |amount, _| amount.saturating_mul(count.try_into().unwrap_or(i64::MAX)))
}

impl<'a> Planner<'a> {
    pub(crate) fn new(
        (rules, calculator): (&'a ReservationRules, Calculator),
        capacity: &'a Amounts,
        step: Duration,
        books: &'a Books,
    ) -> Self {
        let (math, step) = (Math::new(calculator, books).of(capacity), in_millis(step).max(1));
        let (types, largest) = (books.types(), books.maximum_allocation());
        Self { rules, capacity, math, types, largest, step, favors_early: true, smoothness: 10 }
    }

    /// Whether `load` is more than the queue has, in a type that counts.
    pub(crate) fn is_over_capacity(&self, load: &Amounts) -> bool {
        !self.math.fits(load, self.capacity)
    }

    /// The fraction of the queue that `booked` gets. If all that is booked, `load`, is too much, each gets less.
    pub(crate) fn fraction(&self, booked: &Amounts, load: &Amounts) -> f32 {
        let whole = if self.is_over_capacity(load) { load } else { self.capacity };
        if self.capacity.memory() > 0 && self.capacity.vcores() > 0 {
            self.math.share(booked, whole).min(1.0)
        } else {
            0.0
        }
    }

    /// Refuses a definition that no plan of this capacity could take.
    pub(crate) fn check(&self, definition: &ReservationDefinition, now: Timestamp) -> Result<(), ReservationError> {
        let ReservationDefinition { arrival, deadline, stages, order, .. } = definition;
        if *deadline <= now {
            return invalid("its deadline has passed");
        }
        if !(1..=MAX_STAGES).contains(&stages.len()) {
            return invalid(format!("it has {} stages, and needs from 1 to {MAX_STAGES}", stages.len()));
        }
        let lengths = stages.iter().map(|stage| in_millis(stage.duration));
        let needed = match order {
            StageOrder::Any => return Ok(()),
            StageOrder::All => lengths.max().unwrap_or(0),
            StageOrder::InOrder | StageOrder::NoGap => lengths.fold(0, u64::saturating_add),
        };
        if in_millis(deadline.since(*arrival)) < needed {
            return invalid(format!(
                "its stages need {needed} ms, and its deadline is not that long after its arrival"
            ));
        }
        for (index, stage) in stages.iter().enumerate() {
            let gang = self.work(index, stage)?.gang;
            if self.math.less(self.capacity, &gang) {
                let [gang, queue] = [&gang, self.capacity].map(|size| size.to_resource(self.types));
                return invalid(format!("a gang of stage {index} needs {gang}, and the whole queue has {queue}"));
            }
            if self.capacity.vcores() == 0 && gang.vcores() > 0 {
                return invalid(
                    "the queue has no share of cores; under the Fair scheduler, give it and those above it the order drf",
                );
            }
        }
        Ok(())
    }

    fn work(&self, index: usize, stage: &Stage) -> Result<Work, ReservationError> {
        let size = Amounts::from_resource(&stage.resource, self.types);
        let size = size.or_else(|cause| invalid(format!("stage {index}: {cause}")))?;
        let length = in_millis(stage.duration).checked_next_multiple_of(self.step).unwrap_or(u64::MAX);
        if stage.containers == 0 || stage.gang == 0 || !stage.containers.is_multiple_of(stage.gang) {
            invalid(format!(
                "stage {index} has {} containers, which must be a positive multiple of its gang of {}",
                stage.containers, stage.gang
            ))
        } else if length == 0 || !self.math.has_some(&size) {
            invalid(format!("stage {index} needs a duration of at least 1 ms, and a size"))
        } else if let Some(largest) = self.largest.filter(|largest| self.math.less(largest, &size)) {
            let largest = largest.to_resource(self.types);
            invalid(format!("the containers of stage {index} are above the maximum allocation of {largest}"))
        } else {
            Ok(Work { gang: times(&size, stage.gang.into()), gangs: (stage.containers / stage.gang).into(), length })
        }
    }

    /// What to set aside for `definition`, within `room` and such that `is_within_quota` holds.
    pub(super) fn place(
        &self,
        definition: &ReservationDefinition,
        load: &Skyline,
        room: &Skyline,
        is_overbooked: bool,
        is_within_quota: impl Fn(&Skyline) -> bool,
    ) -> Result<Skyline, ReservationError> {
        let attempt = |spreads| {
            let mut draft = Draft { planner: self, load, room, booked: Skyline::default(), pieces_left: MAX_PIECES };
            draft.fill(definition, spreads)?;
            if is_overbooked || !draft.fits(definition.arrival.as_millis()..definition.deadline.as_millis()) {
                return Err(ReservationError::NoRoom);
            }
            if draft
                .booked
                .blocks()
                .any(|(_, level)| Amounts::from_resource(&level.to_resource(self.types), self.types).is_err())
            {
                return invalid("it would hold over 2^48 of one type at once");
            }
            is_within_quota(&draft.booked).then_some(draft.booked).ok_or(ReservationError::OverQuota)
        };
        if self.rules.spreads { attempt(true).or_else(|_| attempt(false)) } else { attempt(false) }
    }

    /// How many gangs there is room for, going by the type that counts.
    fn gangs_in(&self, room: &Amounts, work: &Work) -> u64 {
        self.math.share(room, &work.gang) as u64
    }
}

impl Draft<'_> {
    fn fits(&self, span: Range<u64>) -> bool {
        let mut blocks = self.booked.within(span).filter(|(_, level)| **level != Amounts::ZERO);
        blocks.all(|(span, level)| self.room.within(span).all(|(_, room)| level.fits(room)))
    }

    /// Books the stages one by one, starting at the end of the time that is preferred.
    fn fill(&mut self, definition: &ReservationDefinition, spreads: bool) -> Result<(), ReservationError> {
        let (planner, order) = (self.planner, definition.order);
        let mut stages = Vec::from_iter(definition.stages.iter().enumerate());
        if !planner.favors_early {
            stages.reverse();
        }
        let is_ordered = matches!(order, StageOrder::InOrder | StageOrder::NoGap);
        let mut open = definition.arrival.as_millis()..definition.deadline.as_millis();
        for (position, &(index, stage)) in stages.iter().enumerate() {
            let work = planner.work(index, stage)?;
            let starts = match (spreads, is_ordered) {
                (true, true) => self.spread(&work, self.allot(&open, &stages[position..]))?,
                (true, false) => self.spread(&work, open.clone())?,
                (false, _) => self.pack(&work, open.clone())?,
            };
            let Some(mut starts) = starts else {
                if order == StageOrder::Any { continue } else { return Err(ReservationError::NoRoom) }
            };
            starts.sort_unstable();
            starts
                .iter()
                .for_each(|&(start, gangs)| self.booked.add(start..start + work.length, &times(&work.gang, gangs), 1));
            let taken = starts[0].0..starts[starts.len() - 1].0 + work.length;
            let adjoins =
                position == 0 || if planner.favors_early { taken.start == open.start } else { taken.end == open.end };
            let is_unbroken = starts.windows(2).all(|pair| pair[0].0 + work.length == pair[1].0);
            match order {
                StageOrder::Any => return Ok(()),
                StageOrder::All => {}
                StageOrder::NoGap if !(adjoins && is_unbroken) => return Err(ReservationError::NoRoom),
                _ if planner.favors_early => open.start = taken.end,
                _ => open.end = taken.start,
            }
        }
        if order == StageOrder::Any { Err(ReservationError::NoRoom) } else { Ok(()) }
    }

    /// The part of `open` for the first of `stages`. The time to spare is shared by how much memory-time each needs.
    fn allot(&self, open: &Range<u64>, stages: &[(usize, &Stage)]) -> Range<u64> {
        let step = self.planner.step;
        let length = |stage: &Stage| in_millis(stage.duration).div_ceil(step) as f64 * step as f64;
        let weight = |stage: &Stage| {
            in_millis(stage.duration) as f64 * stage.resource.memory_mb as f64 * f64::from(stage.containers)
        };
        let sum = |of: &dyn Fn(&Stage) -> f64| stages.iter().rev().map(|(_, stage)| of(stage)).sum::<f64>();
        let own = stages[0].1;
        let spare = (open.end.saturating_sub(open.start) as f64 - sum(&length)) * (weight(own) / sum(&weight));
        if self.planner.favors_early {
            open.start..open.end.min((open.start as f64 + length(own) + spare) as u64 / step * step)
        } else {
            let start = ((open.end as f64 - length(own) - spare) as u64).div_ceil(step).saturating_mul(step);
            open.start.max(start)..open.end
        }
    }

    /// The start of a container that begins `offset` from the preferred end of `span`.
    fn start_at(&self, span: &Range<u64>, offset: u64, work: &Work) -> u64 {
        if self.planner.favors_early { span.start + offset } else { span.end - offset - work.length }
    }

    fn spend(&mut self, pieces: u64) -> Result<(), ReservationError> {
        let left = self.pieces_left.checked_sub(pieces);
        self.pieces_left =
            left.map_or_else(|| invalid(format!("it would start containers at over {MAX_PIECES} times")), Ok)?;
        Ok(())
    }

    fn spread(&mut self, work: &Work, span: Range<u64>) -> Result<Option<Starts>, ReservationError> {
        let (planner, slots) = (self.planner, span.end.saturating_sub(span.start) / work.length);
        self.spend(slots)?;
        let load = self.load.zip(&self.booked, span.clone(), |load, own| load + own);
        let room = self.room.zip(&self.booked, span.clone(), |room, own| room - own);
        // A slot's cost and how many more gangs it takes, once it has `gangs`.
        let appraise = |slot: u64, gangs: u64| {
            let (start, own) = (self.start_at(&span, slot * work.length, work), times(&work.gang, gangs));
            let mut more = u64::MAX;
            for (_, room) in room.within(start..start + work.length) {
                if !own.fits(room) {
                    return Err(ReservationError::NoRoom);
                }
                more = more.min(planner.gangs_in(&(room - &own), work));
            }
            let costs = load.within(start..start + work.length).map(|(step, load)| {
                f64::from(planner.math.ratio(&(load + &own), planner.capacity)) * (step.end - step.start) as f64
                    / planner.step as f64
            });
            // Costs are not negative, so their bits are in their order.
            Ok((more > 0).then(|| Reverse(((costs.sum::<f64>() + 0.0).to_bits(), slot, more))))
        };
        let mut cheapest = BinaryHeap::new();
        for slot in 0..slots {
            cheapest.extend(appraise(slot, 0)?);
        }
        let batch = (work.gangs / slots.max(1) / u64::from(planner.smoothness.max(1))).max(1);
        let (mut counts, mut left) = (vec![0; slots as usize], work.gangs);
        while left > 0 {
            let Some(Reverse((_, slot, more))) = cheapest.pop() else { return Ok(None) };
            let added = batch.min(left).min(more);
            (counts[slot as usize], left) = (counts[slot as usize] + added, left - added);
            cheapest.extend(appraise(slot, counts[slot as usize])?);
        }
        let used = (0..).zip(counts).filter(|(_, gangs)| *gangs > 0);
        Ok(Some(used.map(|(slot, gangs)| (self.start_at(&span, slot * work.length, work), gangs)).collect()))
    }

    fn pack(&mut self, work: &Work, span: Range<u64>) -> Result<Option<Starts>, ReservationError> {
        let (planner, is_early) = (self.planner, self.planner.favors_early);
        // Each step of the room, as how far from the preferred end it reaches and how many gangs it takes.
        let room = self.room.zip(&self.booked, span.clone(), |room, own| room - own);
        let reach = |step: Range<u64>| if is_early { step.end - span.start } else { span.end - step.start };
        let mut steps =
            Vec::from_iter(room.within(span.clone()).map(|(step, room)| (reach(step), planner.gangs_in(room, work))));
        steps.sort_unstable();
        let (mut starts, mut left, mut offset) = (Starts::new(), work.gangs, 0_u64);
        while left > 0 {
            let end = offset.saturating_add(work.length);
            if end > span.end.saturating_sub(span.start) {
                return Ok(None);
            }
            self.spend(1)?;
            // Going backwards, Hadoop also heeds a step that only touches the containers' start.
            let first = steps.partition_point(|(reach, _)| *reach <= offset);
            let last =
                steps.partition_point(|(reach, _)| *reach < end || (*reach == end && !is_early)).min(steps.len() - 1);
            let (mut gangs, mut clear_of) = (left, end);
            for &(reach, room) in &steps[first..=last] {
                if gangs > 0 && room.min(left) <= gangs {
                    (gangs, clear_of) = (room.min(left), reach);
                }
            }
            if gangs > 0 {
                starts.push((self.start_at(&span, offset, work), gangs));
            }
            (left, offset) = (left - gangs, if gangs > 0 { clear_of.min(end) } else { clear_of });
        }
        Ok(Some(starts))
    }
}
