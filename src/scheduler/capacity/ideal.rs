//! What each queue would have if the cluster were shared out afresh, and so what each leaf owes.

use std::cmp::Ordering;

use super::{
    CapacityPreemption,
    math::{Math, NOTHING, at_least_zero},
};
use crate::scheduler::{Amounts, QueueKey};

/// A queue's claim on one partition.
#[derive(Debug, Default)]
pub(super) struct Claim {
    pub(super) queue: QueueKey,
    pub(super) children: Vec<Self>,
    pub(super) fraction: f32,
    pub(super) guarantee: Amounts,
    pub(super) ceiling: Amounts,
    pub(super) priority: i32,
    pub(super) is_preemptable: bool,
    pub(super) used: Amounts,
    /// What its users' limits would let it add.
    pub(super) pending: Amounts,
    /// The same, less what holds will give.
    pub(super) unheld: Amounts,
    /// Its excess over its guarantee that cannot be taken, and that which can.
    pub(super) protected: Amounts,
    pub(super) exposed: Amounts,
    pub(super) ideal: Amounts,
}

impl Claim {
    /// Adds up its children, which have been through this. `math` takes shares of the partition.
    pub(super) fn sum_up(&mut self, math: Math) {
        let excess = math.max(&(&self.used - &self.guarantee), &NOTHING).clone();
        let mut exposed = Amounts::ZERO;
        for child in &self.children {
            self.pending += &child.pending;
            self.unheld += &child.unheld;
            exposed += &child.exposed;
        }
        if self.children.is_empty() && self.is_preemptable {
            exposed = excess.clone();
        }
        if math.less(&exposed, &excess) {
            self.protected = &excess - &exposed;
        }
        self.exposed = math.min(&exposed, &excess).clone();
    }

    /// Shares its ideal out below it, and reports what each leaf owes. No siblings owe more than `budget` together.
    pub(super) fn settle(
        &mut self,
        budget: &Amounts,
        rules: &CapacityPreemption,
        math: Math,
        owes: &mut impl FnMut(QueueKey, Amounts),
    ) {
        let (cluster, math) = (math, math.of(&self.ideal));
        let mut rest = self.ideal.clone();
        let (entitled, others) = self.children.iter_mut().partition(|child| math.is_positive(&child.guarantee));
        share_out(entitled, &mut rest, false, math);
        if math.is_positive(&rest) {
            share_out(others, &mut rest, true, math);
        }
        let over = self.children.iter().filter(|child| math.less(&child.ideal, &child.used));
        let needed = over.fold(Amounts::ZERO, |sum, child| &sum + &(&child.used - &child.ideal));
        let scale = if math.less(budget, &needed) { math.share(budget, &needed) } else { 1.0 };
        for child in &mut self.children {
            if !child.children.is_empty() {
                child.settle(budget, rules, cluster, owes);
                continue;
            }
            let demand = &child.used + &child.pending;
            let keeps = math.max(math.min(&demand, &child.guarantee), &child.ideal);
            let tolerated = math.times(&child.guarantee, 1.0 + rules.dead_zone);
            if child.is_preemptable && math.less(keeps, &child.used) && cluster.less(&tolerated, &child.used) {
                let excess = math.times(&(&child.used - keeps), scale);
                let debt = math.times_up(&excess, rules.pace);
                if cluster.is_positive(&excess) && cluster.is_positive(&debt) {
                    owes(child.queue, debt);
                }
            }
        }
    }

    /// Takes what it can use of `offered`.
    fn accept(&mut self, offered: &Amounts, math: Math) -> Amounts {
        let wanted = &(&self.used + &self.unheld) - &self.ideal;
        let mut taken = at_least_zero(&(&self.ceiling - &self.ideal)).zip_with(math.min(offered, &wanted), i64::min);
        if self.children.is_empty() {
            let most = math.max(&self.used, &self.guarantee) - &self.ideal;
            taken = math.min(&taken, math.max(&most, &NOTHING)).clone();
        }
        let taken = at_least_zero(&taken).zip_with(offered, i64::min);
        self.ideal += &taken;
        taken
    }

    /// The lower is served first.
    fn need(&self, other: &Self, math: Math) -> Ordering {
        let key = |claim: &Self| {
            let is_entitled = math.is_positive(&claim.guarantee);
            let filled = if is_entitled { math.share(&claim.ideal, &claim.guarantee) } else { i32::MAX as f32 };
            (filled >= 1.0, -i64::from(claim.priority), filled)
        };
        key(self).partial_cmp(&key(other)).unwrap_or(Ordering::Equal)
    }
}

/// Each turn hands out at least one unit, but a queue with a tiny guarantee beside a huge one could take very many.
const MAX_TURNS: usize = 100_000;

/// Gives siblings their ideals out of `rest`: first what they use of their guarantees, then more to the neediest.
fn share_out(mut claims: Vec<&mut Claim>, rest: &mut Amounts, is_even: bool, math: Math) {
    for claim in &mut claims {
        claim.ideal = match math.less(&claim.guarantee, &claim.used) {
            true => &claim.guarantee.zip_with(&claim.used, i64::min) + &claim.protected,
            false => claim.used.clone(),
        };
        *rest -= &claim.ideal;
    }
    claims.retain(|claim| math.less(&claim.ideal, &(&claim.used + &claim.pending)));
    claims.sort_by(|a, b| a.need(b, math));
    for _ in 0..MAX_TURNS {
        let Some(first) = claims.first().filter(|_| math.is_positive(rest)) else { return };
        let neediest = claims.partition_point(|claim| claim.need(first, math).is_le()).max(1);
        let offers = offers(&claims, neediest, rest, is_even, math);
        for (claim, offer) in claims.drain(..neediest).collect::<Vec<_>>().into_iter().zip(offers) {
            if !math.has_some(rest) {
                return;
            }
            let taken = claim.accept(&offer.zip_with(rest, i64::min), math);
            *rest = at_least_zero(&(&*rest - &taken));
            if math.is_positive(&taken) {
                claims.insert(claims.partition_point(|other| other.need(claim, math).is_le()), claim);
            }
        }
    }
}

/// The parts of `rest` for the first `count` of the claims that still want more.
fn offers(claims: &[&mut Claim], count: usize, rest: &Amounts, is_even: bool, math: Math) -> Vec<Amounts> {
    let guarantees = claims.iter().fold(Amounts::ZERO, |sum, claim| &sum + &claim.guarantee);
    let fractions: f32 = claims.iter().map(|claim| claim.fraction).sum();
    let lacks = |at| claims.iter().any(|claim| claim.guarantee.get(at) == 0 && claim.fraction != 0.0);
    let by_fraction: Vec<bool> = (0..math.types).map(lacks).collect();
    let part = |claim: &Claim, at: usize| match guarantees.get(at) {
        sum if is_even || sum == 0 || fractions == 0.0 => 1.0 / claims.len() as f32,
        _ if by_fraction[at] => claim.fraction / fractions,
        sum => claim.guarantee.get(at) as f32 / sum as f32,
    };
    let rounded = |amount: f64| if math.is_dominant() { amount.ceil() } else { amount + 0.5 } as i64;
    let offer = |claim: &&mut Claim| math.counted(|at| rounded(rest.get(at) as f64 * f64::from(part(claim, at))));
    claims[..count].iter().map(offer).collect()
}
