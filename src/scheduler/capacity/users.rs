//! A leaf's users and their limits. All of Hadoop's drifting counters for users are here.

use std::sync::{Arc, OnceLock};

use slotmap::SlotMap;
use smallvec::{SmallVec, smallvec};

use super::{
    CapacityQueue,
    hash_order::{bucket, text_hash},
    math::Math,
    user_limit::{Mode, Terms, weighted},
};
use crate::{
    collections::Map,
    records::Text,
    scheduler::{Amounts, Partition},
};

slotmap::new_key_type! {
    pub(super) struct UserKey;
}

/// What a user has in one partition.
#[derive(Clone, Debug, Default)]
pub(super) struct Account {
    /// With holds. After the record was dropped, the end of a kept container takes this below 0.
    pub(super) used: Amounts,
    pub(super) masters: Amounts,
    /// `used` over the partition, when either last changed.
    ratio: f32,
}

pub(super) type Accounts = SmallVec<[Account; 1]>;

/// What a record held when it was dropped. Headroom that was read from the record is then read from this.
pub(super) type Remains = Arc<OnceLock<Accounts>>;

/// What Hadoop knows of a user. It forgets it all when their last attempt leaves, even if containers stay.
#[derive(Debug)]
pub(super) struct Record {
    pub(super) accounts: Accounts,
    pub(super) remains: Remains,
    number: u64,
    waiting: i64,
    active: i64,
    /// Whether the user counts among those who share the leaf.
    is_sharing: bool,
}

impl Record {
    #[cold]
    fn new(partitions: usize, made: &mut u64) -> Self {
        *made += 1;
        let (accounts, remains) = (smallvec![Account::default(); partitions], Remains::default());
        Self { accounts, remains, number: *made, waiting: 0, active: 0, is_sharing: false }
    }

    fn only_waits(&self) -> bool {
        self.waiting > 0 && self.active <= 0
    }
}

#[derive(Debug)]
struct User {
    name: Text,
    weight: f32,
    applications: usize,
    /// How many of those want more.
    wanting: usize,
    record: Option<Record>,
}

/// The limit at weight 1, as Hadoop last worked it out.
#[derive(Clone, Debug, Default)]
struct Limit {
    version: u64,
    /// The sum of the weights then. It is the only term that can change within a version.
    weights: f32,
    /// Once anything has needed it.
    amounts: Option<Amounts>,
}

/// The sums over users in one partition.
#[derive(Clone, Debug, Default)]
struct Sums {
    /// What the sharing users use. A dropped record's part stays in it for ever.
    shared: Amounts,
    /// A running sum of the users' ratios, with its rounding errors, until it is next rebuilt.
    consumed: f64,
    /// For each mode.
    limits: [Limit; 2],
}

#[derive(Debug)]
pub(super) struct Users {
    all: SlotMap<UserKey, User>,
    by_name: Map<Text, UserKey>,
    sums: Vec<Sums>,
    /// Whether counters drift as Hadoop's do.
    drifts: bool,
    /// Goes up whenever Hadoop marks its limits stale, which it does not when a record is dropped.
    version: u64,
    wanting: usize,

    /// The sum of the sharing users' weights.
    weights: f32,
    /// The same sum without rounding, and how many of its terms could make the order of adding matter.
    exact_weights: (f64, usize),
    only_waiting: usize,
    /// `only_waiting` when a limit was last worked out.
    only_waiting_seen: usize,
    records_made: u64,
    peak: usize,
}

static EMPTY: Account = Account { used: Amounts::ZERO, masters: Amounts::ZERO, ratio: 0.0 };

impl Users {
    pub(super) fn new(partitions: usize, drifts: bool) -> Self {
        Self {
            all: SlotMap::with_key(),
            by_name: Map::default(),
            sums: vec![Sums::default(); partitions],
            drifts,
            version: 1,
            wanting: 0,

            weights: 0.0,
            exact_weights: (0.0, 0),
            only_waiting: 0,
            only_waiting_seen: 0,
            records_made: 0,
            peak: 0,
        }
    }

    pub(super) fn version(&self) -> u64 {
        self.version
    }

    pub(super) fn mark_stale(&mut self) {
        self.version += 1;
    }

    pub(super) fn find(&self, name: &str) -> Option<UserKey> {
        self.by_name.get(name).copied()
    }

    /// Counts one more application of this user, whose key holds until the last has left.
    pub(super) fn join(&mut self, name: &Text, settings: &CapacityQueue) -> UserKey {
        let key = *self.by_name.entry(name.clone()).or_insert_with(|| {
            let weight = settings.user_weights.get(name).copied().unwrap_or(1.0);

            self.all.insert(User { name: name.clone(), weight, applications: 0, wanting: 0, record: None })
        });
        self.all[key].applications += 1;
        self.peak = self.peak.max(self.all.len());
        key
    }

    pub(super) fn leave(&mut self, key: UserKey) {
        let user = &mut self.all[key];
        user.applications -= 1;
        let is_blank = |record: &Record| {
            let is_unused = record.accounts.iter().all(|account| account.used == Amounts::ZERO);
            is_unused && (record.waiting, record.active, record.is_sharing) == (0, 0, false)
        };
        if user.applications == 0 && user.record.as_ref().is_none_or(is_blank) {
            self.by_name.swap_remove(&user.name);
            self.all.remove(key);
        }
    }

    pub(super) fn reweigh(&mut self, settings: &CapacityQueue) {
        self.exact_weights = (0.0, 0);
        for user in self.all.values_mut() {
            user.weight = settings.user_weights.get(&user.name).copied().unwrap_or(1.0);
            if user.record.as_ref().is_some_and(|record| record.is_sharing) {
                count_weight(&mut self.exact_weights, user.weight, true);
            }
        }
        self.sum_weights();
    }

    /// The user's record, made if there is none.
    #[inline]
    pub(super) fn record(&mut self, key: UserKey) -> &mut Record {
        self.all[key].record.get_or_insert_with(|| Record::new(self.sums.len(), &mut self.records_made))
    }

    #[inline]
    pub(super) fn account(&self, key: UserKey, partition: Partition) -> &Account {
        self.all[key].record.as_ref().map_or(&EMPTY, |record| &record.accounts[partition.index()])
    }

    /// A user with no record has weight 1.
    #[inline]
    pub(super) fn weight(&self, key: UserKey) -> f32 {
        let user = &self.all[key];
        if user.record.is_some() { user.weight } else { 1.0 }
    }

    pub(super) fn attempts(&self, key: UserKey) -> usize {
        let count = self.all[key].record.as_ref().map_or(0, |record| record.waiting + record.active);
        count.try_into().unwrap_or(0)
    }

    pub(super) fn count_attempts(&mut self, key: UserKey, waiting: i64, active: i64) {
        let record = self.record(key);
        let before = record.only_waits();
        record.waiting += waiting;
        record.active += active;
        let after = record.only_waits();
        self.only_waiting = self.only_waiting + usize::from(after) - usize::from(before);
    }

    /// Drops the record of a user with no attempts, if Hadoop's drifts are wanted. The sums stay as they are.
    pub(super) fn drop_if_idle(&mut self, key: UserKey) {
        let Some(record) = self.all[key].record.take_if(|record| self.drifts && record.waiting + record.active == 0)
        else {
            return;
        };
        self.only_waiting -= usize::from(record.only_waits());
        if record.is_sharing {
            count_weight(&mut self.exact_weights, self.all[key].weight, false);
            self.sum_weights();
        }
        record.remains.get_or_init(|| record.accounts);
    }

    pub(super) fn drifts(&self) -> bool {
        self.drifts
    }

    /// How many users an ApplicationMaster's user must share with.
    pub(super) fn contenders(&self) -> usize {
        self.wanting + self.only_waiting_seen
    }

    /// Counts an application as wanting more, unless its user has a record with no active attempt.
    pub(super) fn start_wanting(&mut self, key: UserKey) -> bool {
        let user = &mut self.all[key];
        if user.record.as_ref().is_some_and(|record| record.active <= 0) {
            return false;
        }
        user.wanting += 1;
        if user.wanting == 1 {
            self.wanting += 1;
            self.record(key);
            self.set_sharing(key, true);
        }
        true
    }

    pub(super) fn stop_wanting(&mut self, key: UserKey) {
        self.all[key].wanting -= 1;
        if self.all[key].wanting == 0 {
            self.wanting -= 1;
            self.set_sharing(key, false);
        }
    }

    fn set_sharing(&mut self, key: UserKey, is_sharing: bool) {
        self.mark_stale();
        let Some(record) = self.all[key].record.as_mut().filter(|record| record.is_sharing != is_sharing) else {
            return;
        };
        record.is_sharing = is_sharing;
        for (sums, account) in self.sums.iter_mut().zip(&record.accounts) {
            if is_sharing { sums.shared += &account.used } else { sums.shared -= &account.used }
        }
        count_weight(&mut self.exact_weights, self.all[key].weight, is_sharing);
        self.sum_weights();
    }

    fn sum_weights(&mut self) {
        let (sum, odd) = self.exact_weights;
        if odd == 0 && sum <= f64::from(1 << 24) / WEIGHT_STEPS {
            self.weights = sum as f32;
            return;
        }
        let users = self.in_hash_order().into_iter().map(|key| &self.all[key]);
        let sharing = users.filter(|user| user.record.as_ref().is_some_and(|record| record.is_sharing));
        self.weights = sharing.fold(0.0, |sum, user| sum + user.weight);
    }

    /// The users with records, in the order in which Hadoop adds up their fractions.
    fn in_hash_order(&self) -> SmallVec<[UserKey; 8]> {
        let place = |(key, user): (UserKey, &User)| {
            Some((bucket(text_hash(&user.name), self.peak), user.record.as_ref()?.number, key))
        };
        let mut users: SmallVec<[_; 8]> = self.all.iter().filter_map(place).collect();
        users.sort_unstable();
        users.into_iter().map(|(.., key)| key).collect()
    }

    /// Adds `size` to what a user has, or takes it away. `math` takes shares of the partition.
    #[inline(always)]
    pub(super) fn charge<const PLAIN: bool>(
        &mut self,
        key: UserKey,
        partition: Partition,
        size: &Amounts,
        is_refund: bool,
        math: Math<PLAIN>,
    ) {
        let apply = |sum: &mut Amounts| if is_refund { *sum -= size } else { *sum += size };
        let record = self.record(key);
        let (is_sharing, account) = (record.is_sharing, &mut record.accounts[partition.index()]);
        apply(&mut account.used);
        let new = math.ratio(&account.used, math.whole);
        let (old, sums) = (std::mem::replace(&mut account.ratio, new), &mut self.sums[partition.index()]);
        sums.consumed = match self.drifts {
            true => (sums.consumed as f32 + (new - old)).into(),
            false => sums.consumed + (f64::from(new) - f64::from(old)),
        };
        if is_sharing {
            apply(&mut sums.shared);
        }
        self.mark_stale();
    }

    /// Adds up the ratios afresh. `math` takes shares of the partition.
    pub(super) fn rebuild(&mut self, partition: Partition, math: Math) {
        let mut consumed = (0.0_f32, 0.0);
        for key in self.in_hash_order() {
            let account = &mut self.record(key).accounts[partition.index()];
            account.ratio = math.ratio(&account.used, math.whole);
            consumed = (consumed.0 + account.ratio, consumed.1 + f64::from(account.ratio));
        }
        self.sums[partition.index()].consumed = if self.drifts { consumed.0.into() } else { consumed.1 };
    }

    /// Has the limit be that of now, if it is stale.
    #[inline]
    pub(super) fn renew_limit(&mut self, partition: Partition, mode: Mode) {
        let limit = &mut self.sums[partition.index()].limits[mode as usize];
        if limit.version != self.version {
            *limit = Limit { version: self.version, weights: self.weights, amounts: None };
            self.only_waiting_seen = self.only_waiting;
        }
    }

    /// The limit of a user of weight 1, which is renewed first.
    pub(super) fn base_limit<const PLAIN: bool>(&mut self, terms: Terms<PLAIN>) -> Amounts {
        self.renew_limit(terms.partition, terms.mode);
        let amounts = self.peek_base(terms);
        self.sums[terms.partition.index()].limits[terms.mode as usize].amounts = Some(amounts.clone());
        amounts
    }

    /// The user's limit, which has been renewed, if by `math` they have more than that.
    #[inline(always)]
    pub(super) fn passed_limit<const PLAIN: bool>(
        &mut self,
        key: UserKey,
        terms: Terms<PLAIN>,
        math: Math<PLAIN>,
    ) -> Option<Amounts> {
        let (weight, used) = (self.weight(key), self.account(key, terms.partition).used.memory());
        if PLAIN && weight == 1.0 && used <= terms.share.assured {
            return None;
        }
        let limit = weighted(&self.base_limit(terms), weight, terms.math);
        math.less(&limit, &self.account(key, terms.partition).used).then_some(limit)
    }

    /// The limit that the next reading will give a user, without being that reading.
    pub(super) fn peek_limit(&self, key: UserKey, terms: Terms) -> Amounts {
        weighted(&self.peek_base(terms), self.weight(key), terms.math)
    }

    #[inline]
    fn peek_base<const PLAIN: bool>(&self, terms: Terms<PLAIN>) -> Amounts {
        let sums = &self.sums[terms.partition.index()];
        let weights = match &sums.limits[terms.mode as usize] {
            Limit { version, .. } if *version != self.version => self.weights,
            Limit { amounts: Some(known), .. } => return known.clone(),
            Limit { weights, .. } => *weights,
        };
        terms.limit(sums.consumed as f32, &sums.shared, weights)
    }
}

/// Weights that are multiples of one part in this many add up exactly, in any order.
const WEIGHT_STEPS: f64 = 16.0;

fn count_weight((sum, odd): &mut (f64, usize), weight: f32, joins: bool) {
    let sign = if joins { 1 } else { -1 };
    if (f64::from(weight) * WEIGHT_STEPS).fract() == 0.0 && weight <= 1e6 {
        *sum += f64::from(weight) * sign as f64;
    } else {
        *odd = odd.wrapping_add_signed(sign);
    }
}
