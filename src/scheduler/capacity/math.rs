//! Hadoop's arithmetic on resources. Its rounding decides results, so each step has Hadoop's width and order.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::Calculator;
use crate::scheduler::{Amounts, Books, Partition, Usage};

pub(super) static NOTHING: Amounts = Amounts::ZERO;

/// A calculator, with the minimum allocation and the whole that shares are taken of.
///
/// `PLAIN` says at compile time that only memory counts and that there are no labels, so that the busiest paths come
/// down to integer arithmetic. Without it, any settings work.
#[derive(Clone, Copy)]
pub(in crate::scheduler) struct Math<'a, const PLAIN: bool = false> {
    is_dominant: bool,
    pub(super) types: usize,
    pub(super) minimum: &'a Amounts,
    pub(super) whole: &'a Amounts,
}

/// A quotient in which 0 / 0 is 0.
#[inline]
fn quotient(a: i64, b: i64) -> f32 {
    if a == 0 { 0.0 } else { a as f32 / b as f32 }
}

#[inline]
fn round_down(amount: i64, step: i64) -> i64 {
    if step <= 1 {
        amount
    } else if amount >= 0 && step & (step - 1) == 0 {
        amount & -step // The usual step is a power of two, and this saves a division.
    } else {
        amount / step * step
    }
}

#[inline]
fn round_up(amount: i64, step: i64) -> i64 {
    round_down(amount.saturating_add(step.max(1) - 1), step)
}

/// Orders two lists of shares by their largest, then by their second largest, and so on.
fn compare_descending(a: impl Iterator<Item = f64>, b: impl Iterator<Item = f64>) -> Ordering {
    let mut lists: [SmallVec<[f64; 4]>; 2] = [a.collect(), b.collect()];
    lists.iter_mut().for_each(|shares| shares.sort_unstable_by(|a, b| b.total_cmp(a)));
    lists[0].partial_cmp(&lists[1]).unwrap_or(Ordering::Equal)
}

/// The lowest whole number that is not below `number`. `f32::ceil` is a call on most targets.
#[inline]
pub(super) fn ceil(number: f32) -> i64 {
    let whole = number as i64;
    whole.saturating_add(((whole as f32) < number).into())
}

impl<'a> Math<'a> {
    /// Takes shares of the whole cluster.
    #[inline]
    pub(in crate::scheduler) fn new(calculator: Calculator, books: &'a Books) -> Self {
        Self::compiled(calculator, books)
    }
}

impl<'a, const PLAIN: bool> Math<'a, PLAIN> {
    /// As [`Math::new`]. With `PLAIN`, the calculator is taken to be [`Calculator::Memory`].
    #[inline]
    pub(super) fn compiled(calculator: Calculator, books: &'a Books) -> Self {
        let (is_dominant, types) = (calculator == Calculator::Dominant, books.types().custom().len() + 2);
        Self { is_dominant, types, minimum: books.minimum_allocation(), whole: books.capacity() }
    }

    #[inline]
    pub(super) fn is_dominant(self) -> bool {
        !PLAIN && self.is_dominant
    }

    /// The amounts that `amount` gives, for a result of which only the types that count are ever read.
    #[inline(always)]
    pub(super) fn each(self, amount: impl Fn(usize) -> i64) -> Amounts {
        match (PLAIN, self.types) {
            (true, _) => Amounts::new(amount(0), 0),
            (_, 2) => Amounts::new(amount(0), amount(1)),
            (_, types) => Amounts::from_fn(types, amount),
        }
    }

    #[inline(always)]
    pub(super) fn copy(self, amounts: &Amounts) -> Amounts {
        self.each(|at| amounts.get(at))
    }

    /// Sums in the books are so far below the limit of the type that a few of them cannot overflow it.
    #[inline(always)]
    pub(super) fn plus(self, a: &Amounts, b: &Amounts) -> Amounts {
        self.each(|at| a.get(at) + b.get(at))
    }

    #[inline(always)]
    pub(super) fn minus(self, a: &Amounts, b: &Amounts) -> Amounts {
        self.each(|at| a.get(at) - b.get(at))
    }

    /// What is used, with what is held.
    #[inline(always)]
    pub(super) fn taken(self, usage: &Usage) -> Amounts {
        self.plus(&usage.used, &usage.held)
    }

    /// `partition`, which with `PLAIN` the compiler then knows.
    #[inline(always)]
    pub(super) fn known(self, partition: Partition) -> Partition {
        if PLAIN { Partition::DEFAULT } else { partition }
    }

    /// Takes shares of one partition, in place of the cluster.
    #[inline(always)]
    pub(super) fn within(self, partition: Partition, books: &'a Books) -> Self {
        if PLAIN { self } else { self.of(books.partition(partition).capacity()) }
    }

    #[inline]
    pub(in crate::scheduler) fn of(self, whole: &'a Amounts) -> Self {
        Self { whole, ..self }
    }

    /// The amounts that `amount` gives for the types that count. If only memory does, any of it comes with one core.
    #[inline]
    pub(super) fn counted(self, amount: impl Fn(usize) -> i64) -> Amounts {
        if self.is_dominant() {
            return self.each(amount);
        }
        let memory = amount(0);
        Amounts::new(memory, (memory > 0).into())
    }

    /// Whether `holds` for any type that counts.
    #[inline]
    fn any(self, holds: impl Fn(usize) -> bool) -> bool {
        holds(0) || (self.is_dominant() && (1..self.types).any(holds))
    }

    #[inline]
    pub(super) fn compare(self, a: &Amounts, b: &Amounts) -> Ordering {
        if self.is_dominant() { self.compare_shares(a, b) } else { a.memory().cmp(&b.memory()) }
    }

    fn compare_shares(self, a: &Amounts, b: &Amounts) -> Ordering {
        if *self.whole == Amounts::ZERO {
            return self.any(|at| a.get(at) > b.get(at)).cmp(&self.any(|at| a.get(at) < b.get(at)));
        }
        // Most operands are ordered alike in every type, and then nothing need be divided or sorted.
        let is_beyond = |a: &Amounts, b: &Amounts| self.any(|at| self.whole.get(at) != 0 && a.get(at) > b.get(at));
        match (is_beyond(a, b), is_beyond(b, a)) {
            (true, true) => compare_descending(self.shares(a), self.shares(b)),
            (is_above, is_below) => is_above.cmp(&is_below),
        }
    }

    fn shares(self, amounts: &Amounts) -> impl Iterator<Item = f64> {
        let present = (0..self.types).filter(move |at| self.whole.get(*at) != 0);
        present.map(move |at| amounts.get(at) as f64 / self.whole.get(at) as f64)
    }

    #[inline]
    pub(in crate::scheduler) fn less(self, a: &Amounts, b: &Amounts) -> bool {
        self.compare(a, b).is_lt()
    }

    #[inline]
    pub(super) fn is_positive(self, amounts: &Amounts) -> bool {
        self.less(&NOTHING, amounts)
    }

    /// One whole operand; the first on a tie.
    #[inline]
    pub(in crate::scheduler) fn min<'x>(self, a: &'x Amounts, b: &'x Amounts) -> &'x Amounts {
        if self.less(b, a) { b } else { a }
    }

    /// One whole operand; the first on a tie.
    #[inline]
    pub(super) fn max<'x>(self, a: &'x Amounts, b: &'x Amounts) -> &'x Amounts {
        if self.less(a, b) { b } else { a }
    }

    /// A copy of the [`min`](Self::min), for which with `PLAIN` neither operand need be in memory.
    #[inline(always)]
    pub(super) fn least(self, a: &Amounts, b: &Amounts) -> Amounts {
        if PLAIN { Amounts::new(a.memory().min(b.memory()), 0) } else { self.copy(self.min(a, b)) }
    }

    #[inline]
    pub(in crate::scheduler) fn fits(self, size: &Amounts, room: &Amounts) -> bool {
        !self.any(|at| size.get(at) > room.get(at))
    }

    #[inline]
    pub(in crate::scheduler) fn has_some(self, amounts: &Amounts) -> bool {
        self.any(|at| amounts.get(at) > 0)
    }

    /// The largest quotient over the types that count.
    #[inline]
    pub(in crate::scheduler) fn ratio(self, a: &Amounts, b: &Amounts) -> f32 {
        let of = |at| quotient(a.get(at), b.get(at));
        if self.is_dominant() { (0..self.types).map(of).fold(0.0, f32::max) } else { of(0) }
    }

    /// The quotient of the two largest shares.
    #[inline]
    pub(in crate::scheduler) fn share(self, a: &Amounts, b: &Amounts) -> f32 {
        if !self.is_dominant() {
            return quotient(a.memory(), b.memory());
        }
        let largest = |amounts| self.shares(amounts).fold(0.0, f64::max);
        let above = largest(a);
        if above == 0.0 { 0.0 } else { (above / largest(b)) as f32 }
    }

    #[inline]
    pub(super) fn down(self, amounts: &Amounts) -> Amounts {
        self.counted(|at| round_down(amounts.get(at), self.minimum.get(at)))
    }

    #[inline]
    pub(super) fn up(self, amounts: &Amounts) -> Amounts {
        self.counted(|at| round_up(amounts.get(at), self.minimum.get(at)))
    }

    /// Multiplies every type, and truncates.
    #[inline]
    pub(super) fn times(self, amounts: &Amounts, factor: impl Into<f64>) -> Amounts {
        let factor = factor.into();
        self.each(|at| (amounts.get(at) as f64 * factor) as i64)
    }

    /// Multiplies, and rounds up to whole units.
    #[inline]
    pub(super) fn times_up(self, amounts: &Amounts, factor: f64) -> Amounts {
        self.counted(|at| {
            let product = amounts.get(at) as f64 * factor;
            if self.is_dominant() { ceil(product as f32) } else { (product + 0.5) as i64 }
        })
    }

    /// Multiplies, and rounds up to the minimum allocation.
    #[inline]
    pub(super) fn scale(self, amounts: &Amounts, factor: f32) -> Amounts {
        self.up(&self.times_up(amounts, factor.into()))
    }

    pub(super) fn normalize(self, size: &Amounts, maximum: &Amounts) -> Amounts {
        self.up(&size.zip_with(self.minimum, i64::max)).zip_with(&self.counted(|at| maximum.get(at)), i64::min)
    }
}

/// Each type, or 0 where it is negative.
pub(super) fn at_least_zero(amounts: &Amounts) -> Amounts {
    amounts.zip_with(&Amounts::ZERO, i64::max)
}

/// Whether there is anything of any type, even one that does not count.
#[inline]
pub(super) fn is_some(amounts: &Amounts) -> bool {
    amounts.memory() != 0 || *amounts != NOTHING
}
