//! Weighted division of one resource type, with Hadoop's bisection and so its rounding.

/// One or more equal claims.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    pub(super) weight: f32,
    pub(super) min: i64,
    pub(super) max: i64,
    pub(super) count: i64,
}

impl Claim {
    /// The share of each, where a unit of weight is worth `rate`.
    pub(super) fn share(&self, rate: f64) -> i64 {
        match self.is_fixed() {
            true if self.max <= 0 => 0,
            true => self.min,
            false => (f64::from(self.weight) * rate).max(self.min as f64).min(self.max as f64) as i64,
        }
    }

    fn is_fixed(&self) -> bool {
        self.max <= 0 || self.weight <= 0.0
    }
}

/// What a unit of weight is worth when `claims` divide `total`. Their shares can add up to a little more.
pub(super) fn rate(claims: &[Claim], total: i64) -> f64 {
    let sum = |fixed: bool, each: &dyn Fn(&Claim) -> i64| {
        let claims = claims.iter().filter(|claim| claim.is_fixed() == fixed);
        claims.fold(0_i64, |sum, claim| sum.saturating_add(each(claim).saturating_mul(claim.count)))
    };
    let total = (total - sum(true, &|claim| claim.share(0.0))).max(0).min(sum(false, &|claim| claim.max));
    let taken = |rate| sum(false, &|claim| claim.share(rate));
    let (mut low, mut high) = (0.0, 1.0_f64);
    // Maximums that an f64 rounds down may never add up to the total.
    while taken(high) < total && high < 1e100 {
        high *= 2.0;
    }
    for _ in 0..25 {
        let middle = (low + high) / 2.0;
        match taken(middle).cmp(&total) {
            std::cmp::Ordering::Less => low = middle,
            std::cmp::Ordering::Equal => return middle,
            std::cmp::Ordering::Greater => high = middle,
        }
    }
    high
}
