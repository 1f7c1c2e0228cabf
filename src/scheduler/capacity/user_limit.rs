//! The formula for how much of a leaf one user may have.

use super::{
    CapacityQueue,
    math::{Math, ceil, is_some},
    shares::Share,
};
use crate::scheduler::{Amounts, Partition};

/// Whether a node is offered to the asks of its own partition, or lent to those with no label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Own,
    Lent,
}

/// What a user limit depends on, besides the users.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a, const PLAIN: bool = false> {
    /// Takes shares of the partition.
    pub(super) math: Math<'a, PLAIN>,
    pub(super) settings: &'a CapacityQueue,
    pub(super) share: &'a Share,
    pub(super) partition: Partition,
    pub(super) mode: Mode,
}

impl<const PLAIN: bool> Terms<'_, PLAIN> {
    /// The limit at weight 1, if all users have `consumed` this part of the partition, and those who want more have
    /// `shared` and these `weights` together.
    #[inline]
    pub(super) fn limit(self, consumed: f32, shared: &Amounts, weights: f32) -> Amounts {
        let Self { math, settings, share, mode, .. } = self;
        let guarantee = math.max(&share.guarantee, math.minimum);
        let consumed = math.scale(math.whole, consumed);
        let current = if math.less(&consumed, guarantee) {
            math.copy(guarantee)
        } else {
            math.each(|at| consumed.get(at).saturating_add(math.minimum.get(at)))
        };
        let even = math.counted(|at| match weights {
            0.0 => 0,
            weights => ceil(shared.get(at).saturating_add(math.minimum.get(at)) as f32 / weights),
        });
        let top = if mode == Mode::Lent { math.copy(math.whole) } else { top(settings, share, math) };
        math.up(math.min(math.max(&even, &floor(&current, settings, math)), &top))
    }
}

/// What each user may have of `current`, however many they are.
#[inline]
fn floor<const PLAIN: bool>(current: &Amounts, settings: &CapacityQueue, math: Math<PLAIN>) -> Amounts {
    let percent = f64::from(settings.user_percent());
    math.counted(|at| ((current.get(at) as f64 * percent) as i64).saturating_add(99) / 100)
}

/// What no user may have more than, however few they are.
#[inline]
fn top<const PLAIN: bool>(settings: &CapacityQueue, share: &Share, math: Math<PLAIN>) -> Amounts {
    match settings.user_factor() {
        factor if factor == f32::INFINITY || !is_some(&share.guarantee) => math.down(&share.ceiling),
        factor => math.times(math.max(&share.guarantee, math.minimum), factor),
    }
}

/// See [`Share::assured`].
pub(super) fn least_limit(settings: &CapacityQueue, share: &Share, math: Math) -> i64 {
    let floor = floor(math.max(&share.guarantee, math.minimum), settings, math);
    Some(floor.memory().min(top(settings, share, math).memory())).filter(|least| *least > 0).unwrap_or(i64::MIN)
}

#[inline(always)]
pub(super) fn weighted<const PLAIN: bool>(base: &Amounts, weight: f32, math: Math<PLAIN>) -> Amounts {
    if weight == 1.0 { math.copy(base) } else { math.down(&math.times(base, weight)) }
}
