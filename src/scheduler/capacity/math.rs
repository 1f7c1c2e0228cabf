//! Hadoop's arithmetic on resources. Its rounding decides results, so each step has Hadoop's width and order.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::Calculator;
use crate::scheduler::{Amounts, Books};

pub(super) static NOTHING: Amounts = Amounts::ZERO;

/// A calculator, with the minimum allocation and the whole that shares are taken of.
#[derive(Clone, Copy)]
pub(super) struct Math<'a> {
    pub(super) is_dominant: bool,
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

impl<'a> Math<'a> {
    /// Takes shares of the whole cluster.
    #[inline]
    pub(super) fn new(calculator: Calculator, books: &'a Books) -> Self {
        let (is_dominant, types) = (calculator == Calculator::Dominant, books.types().custom().len() + 2);
        Self { is_dominant, types, minimum: books.minimum_allocation(), whole: books.capacity() }
    }

    #[inline]
    pub(super) fn of(self, whole: &'a Amounts) -> Self {
        Self { whole, ..self }
    }

    /// The amounts that `amount` gives for the types that count. If only memory does, any of it comes with one core.
    #[inline]
    pub(super) fn counted(self, amount: impl Fn(usize) -> i64) -> Amounts {
        if self.is_dominant {
            return Amounts::from_fn(self.types, amount);
        }
        let memory = amount(0);
        Amounts::new(memory, (memory > 0).into())
    }

    /// Whether `holds` for any type that counts.
    #[inline]
    fn any(self, holds: impl Fn(usize) -> bool) -> bool {
        holds(0) || (self.is_dominant && (1..self.types).any(holds))
    }

    #[inline]
    pub(super) fn compare(self, a: &Amounts, b: &Amounts) -> Ordering {
        if self.is_dominant { self.compare_shares(a, b) } else { a.memory().cmp(&b.memory()) }
    }

    fn compare_shares(self, a: &Amounts, b: &Amounts) -> Ordering {
        if *self.whole == Amounts::ZERO {
            return self.any(|at| a.get(at) > b.get(at)).cmp(&self.any(|at| a.get(at) < b.get(at)));
        }
        let descending = |amounts| {
            let mut shares: SmallVec<[f64; 4]> = self.shares(amounts).collect();
            shares.sort_unstable_by(|a, b| b.total_cmp(a));
            shares
        };
        descending(a).partial_cmp(&descending(b)).unwrap_or(Ordering::Equal)
    }

    fn shares(self, amounts: &Amounts) -> impl Iterator<Item = f64> {
        let present = (0..self.types).filter(move |at| self.whole.get(*at) != 0);
        present.map(move |at| amounts.get(at) as f64 / self.whole.get(at) as f64)
    }

    #[inline]
    pub(super) fn less(self, a: &Amounts, b: &Amounts) -> bool {
        self.compare(a, b).is_lt()
    }

    #[inline]
    pub(super) fn is_positive(self, amounts: &Amounts) -> bool {
        self.less(&Amounts::ZERO, amounts)
    }

    /// One whole operand; the first on a tie.
    #[inline]
    pub(super) fn min<'x>(self, a: &'x Amounts, b: &'x Amounts) -> &'x Amounts {
        if self.less(b, a) { b } else { a }
    }

    /// One whole operand; the first on a tie.
    #[inline]
    pub(super) fn max<'x>(self, a: &'x Amounts, b: &'x Amounts) -> &'x Amounts {
        if self.less(a, b) { b } else { a }
    }

    #[inline]
    pub(super) fn fits(self, size: &Amounts, room: &Amounts) -> bool {
        !self.any(|at| size.get(at) > room.get(at))
    }

    #[inline]
    pub(super) fn has_some(self, amounts: &Amounts) -> bool {
        self.any(|at| amounts.get(at) > 0)
    }

    /// The largest quotient over the types that count.
    #[inline]
    pub(super) fn ratio(self, a: &Amounts, b: &Amounts) -> f32 {
        let of = |at| quotient(a.get(at), b.get(at));
        if self.is_dominant { (0..self.types).map(of).fold(0.0, f32::max) } else { of(0) }
    }

    /// The quotient of the two largest shares.
    #[inline]
    pub(super) fn share(self, a: &Amounts, b: &Amounts) -> f32 {
        if !self.is_dominant {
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
        Amounts::from_fn(self.types, |at| (amounts.get(at) as f64 * factor) as i64)
    }

    /// Multiplies, and rounds up to whole units.
    #[inline]
    pub(super) fn times_up(self, amounts: &Amounts, factor: f64) -> Amounts {
        self.counted(|at| {
            let product = amounts.get(at) as f64 * factor;
            if self.is_dominant { (product as f32).ceil() as i64 } else { (product + 0.5) as i64 }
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
