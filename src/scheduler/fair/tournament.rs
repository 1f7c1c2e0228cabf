//! A queue's members in the order of their turns, with what the members of each subtree need to take a node.

use std::hint::select_unpredictable;

use smallvec::SmallVec;

use super::{needs::Needs, rank::Score};
use crate::collections::{arrange, fetch};

/// A complete binary tree over members' slots. Cell 1 is its root, and the second half of the cells are its leaves.
///
/// Members go by score, and then by their `Tie`. As a rule that takes only a comparison of two [`Entrant`]s. While a
/// score has a tail, or the members' numbers are not in the order of their ties, it looks at the members too.
#[derive(Debug, Default)]
pub(super) struct Tournament<K, Tie> {
    members: Vec<Member<K, Tie>>,
    vacant: Vec<u32>,
    /// For each cell, the first member below it, and what all of those need.
    winners: Vec<Entrant>,
    needs: Vec<Needs>,
    /// The highest tie that has been numbered, and its number.
    last: (Tie, u32),
    /// How many more scores are set the slow way before the members are numbered anew; 0 if the quick way is right.
    slow_sets: usize,
}

#[derive(Clone, Debug, Default)]
struct Member<K, Tie> {
    key: K,
    tie: Tie,
    tail: Option<Box<[u64]>>,
}

#[derive(Clone, Copy, Debug)]
struct Entrant {
    head: [u64; 2],
    /// Its number, and in the lower half its slot.
    order: u64,
}

/// The head of a slot that is vacant, or whose member needs nothing.
const LAST: [u64; 2] = [u64::MAX - 1, 0];

impl Entrant {
    #[inline]
    fn slot(&self) -> usize {
        self.order as u32 as usize
    }

    /// It does not branch, since equal scores are common and hard to foresee. No head is above [`LAST`].
    #[inline]
    fn precedes(&self, other: &Self) -> bool {
        let rest = |of: &Self| u128::from(of.head[1]) << 64 | u128::from(of.order);
        self.head[0] < other.head[0] + u64::from(rest(self) < rest(other))
    }
}

/// A place in the order of turns. It holds while the tournament does not change.
#[derive(Default)]
pub(super) struct Walk {
    /// The cell whose winner was looked at last; 0 at the start.
    last: usize,
    /// Subtrees still to come, the next one last.
    frontier: SmallVec<[u32; 16]>,
}

impl<K: Copy + Default, Tie: Clone + Default + Ord> Tournament<K, Tie> {
    /// Adds a member that needs nothing yet, and returns its slot.
    pub(super) fn join(&mut self, key: K, tie: Tie) -> u32 {
        let slot = self.vacant.pop().unwrap_or_else(|| self.widen());
        if tie > self.last.0 && self.last.1 < u32::MAX {
            self.last = (tie.clone(), self.last.1 + 1);
            self.number(slot, self.last.1);
        } else {
            self.slow_down();
        }
        self.members[slot as usize] = Member { key, tie, tail: None };
        slot
    }

    pub(super) fn leave(&mut self, slot: u32) {
        self.set_needs(slot, &Needs::NONE);
        self.vacant.push(slot);
    }

    /// What all members together need.
    #[inline]
    pub(super) fn needs(&self) -> &Needs {
        self.needs.get(1).unwrap_or(&Needs::NONE)
    }

    /// Whose turn it is. Some member must need something.
    #[inline]
    pub(super) fn first(&self) -> K {
        self.members[self.winners[1].slot()].key
    }

    /// Starts to load the cells at the bottom, which are seldom read, that renewing a member's turn reads.
    #[inline]
    pub(super) fn fetch(&self, slot: u32) {
        let cell = self.leaf(slot as usize);
        for pair in [cell & !1, (cell / 2) & !1] {
            fetch(self.needs.as_ptr().wrapping_add(pair), 2 * size_of::<Needs>());
            fetch(self.winners.as_ptr().wrapping_add(pair), 2 * size_of::<Entrant>());
        }
    }

    /// Renews a member's needs, and returns whether those of all have changed. If it has any, its score must follow.
    #[inline]
    pub(super) fn set_needs(&mut self, slot: u32, needs: &Needs) -> bool {
        self.needs[self.leaf(slot as usize)] != *needs && self.change_needs(slot, *needs)
    }

    #[inline(never)]
    fn change_needs(&mut self, slot: u32, mut needs: Needs) -> bool {
        if needs.is_none() {
            self.set_score(slot, Score { head: LAST, tail: None });
        }
        let mut cell = self.leaf(slot as usize);
        while std::mem::replace(&mut self.needs[cell], needs) != needs {
            if cell == 1 {
                return true;
            }
            needs = needs.or(&self.needs[cell ^ 1]);
            cell /= 2;
        }
        false
    }

    #[inline(always)]
    pub(super) fn set_score(&mut self, slot: u32, score: Score) {
        match score.tail {
            None if self.slow_sets == 0 => self.replay(slot, score.head),
            tail => self.replay_slowly(slot, score.head, tail),
        }
    }

    /// The winner so far stays in registers, so that no round waits to read what the one before has written.
    #[inline(never)]
    fn replay(&mut self, slot: u32, [mut high, mut low]: [u64; 2]) {
        let (mut cell, winners) = (self.leaf(slot as usize), &mut self.winners[..]);
        let mut order = winners[cell].order;
        winners[cell].head = [high, low];
        // The length is a power of two, so the mask changes no index. It spares the checks of bounds.
        let mask = winners.len() - 1;
        while cell > 1 {
            let rival = winners[(cell ^ 1) & mask];
            let has_lost = rival.precedes(&Entrant { head: [high, low], order });
            high = select_unpredictable(has_lost, rival.head[0], high);
            low = select_unpredictable(has_lost, rival.head[1], low);
            order = select_unpredictable(has_lost, rival.order, order);
            cell /= 2;
            winners[cell & mask] = Entrant { head: [high, low], order };
        }
    }

    #[inline(never)]
    fn replay_slowly(&mut self, slot: u32, head: [u64; 2], tail: Option<Box<[u64]>>) {
        let mut cell = self.leaf(slot as usize);
        (self.winners[cell].head, self.members[slot as usize].tail) = (head, tail);
        self.slow_down();
        while cell > 1 {
            cell /= 2;
            self.play(cell);
        }
        self.slow_sets -= 1;
        if self.slow_sets == 0 {
            self.renumber();
        }
    }

    /// Goes the slow way for long enough to pay for a sort.
    fn slow_down(&mut self) {
        if self.slow_sets == 0 {
            self.slow_sets = 4 * self.members.len();
        }
    }

    fn renumber(&mut self) {
        let mut slots = Vec::from_iter(0..self.members.len() as u32);
        arrange(&mut slots, |slot| &self.members[*slot as usize].tie);
        for (number, slot) in (0..).zip(slots) {
            self.number(slot, number);
            self.last = (self.members[slot as usize].tie.clone(), number);
        }
        if self.members.iter().any(|member| member.tail.is_some()) {
            self.slow_down();
        }
        (1..self.members.len()).rev().for_each(|cell| self.play(cell));
    }

    fn number(&mut self, slot: u32, number: u32) {
        let cell = self.leaf(slot as usize);
        self.winners[cell].order = u64::from(number) << 32 | u64::from(slot);
    }

    /// Doubles the slots, and takes the first new one.
    fn widen(&mut self) -> u32 {
        let (old, new) = (self.members.len(), (2 * self.members.len()).max(1));
        self.members.resize(new, Member::default());
        self.vacant.extend((old as u32 + 1..new as u32).rev());
        let empty = (0..2 * new).map(|cell| Entrant { head: LAST, order: (cell % new) as u64 });
        let winners = std::mem::replace(&mut self.winners, empty.collect());
        let needs = std::mem::replace(&mut self.needs, vec![Needs::NONE; 2 * new]);
        self.winners[new..new + old].copy_from_slice(&winners[old..]);
        self.needs[new..new + old].copy_from_slice(&needs[old..]);
        for cell in (1..new).rev() {
            self.play(cell);
            self.needs[cell] = self.needs[2 * cell].or(&self.needs[2 * cell + 1]);
        }
        old as u32
    }

    fn play(&mut self, cell: usize) {
        self.winners[cell] = self.winners[2 * cell + usize::from(self.precedes(2 * cell + 1, 2 * cell))];
    }

    /// Whether one cell's winner goes before another's.
    #[inline]
    fn precedes(&self, cell: usize, other: usize) -> bool {
        let (own, other) = (&self.winners[cell], &self.winners[other]);
        if self.slow_sets == 0 || own.head != other.head {
            return own.precedes(other);
        }
        let (own, other) = (&self.members[own.slot()], &self.members[other.slot()]);
        (&own.tail, &own.tie) < (&other.tail, &other.tie)
    }

    /// The next member whose needs are `wanted`. What is wanted of a member must be wanted of any group with it.
    #[inline]
    pub(super) fn next(&self, walk: &mut Walk, wanted: impl Fn(&Needs) -> bool) -> Option<K> {
        let is_open = |cell: usize| self.needs.get(cell).is_some_and(&wanted);
        loop {
            if walk.last == 0 {
                walk.last = is_open(1).then_some(1)?;
            } else {
                let mut cell = self.leaf(self.winners[walk.last].slot());
                while cell > walk.last {
                    if is_open(cell ^ 1) {
                        let at = walk.frontier.partition_point(|other| self.precedes(cell ^ 1, *other as usize));
                        walk.frontier.insert(at, cell as u32 ^ 1);
                    }
                    cell /= 2;
                }
                walk.last = walk.frontier.pop()? as usize;
            }
            let winner = self.winners[walk.last].slot();
            if is_open(self.leaf(winner)) {
                return Some(self.members[winner].key);
            }
        }
    }

    #[inline]
    fn leaf(&self, slot: usize) -> usize {
        self.members.len() + slot
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::scheduler::fair::needs::{Interest, Need, Sketch};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), cases: 40, ..Default::default() })]

        #[test]
        fn a_walk_is_a_filtered_sort(steps in vec((0..20usize, 0..4u64, 0..40u64, 0..8i64), 1..600), has_tails: bool) {
            let (mut tournament, mut model) = (Tournament::default(), [const { None }; 20]);
            for (member, head, tail, size) in steps {
                let slot = model[member].take().map_or_else(|| tournament.join(member, member), |(_, slot, _)| slot);
                let score = || Score { head: [head, 0], tail: (has_tails && tail < 2).then(|| [tail].into()) };
                let tasks = Need::new(Sketch::from_fn(|_| size), Interest::Room);
                tournament.set_needs(slot, &Needs { tasks, ..Needs::NONE });
                tournament.set_score(slot, score());
                match size {
                    0 => tournament.leave(slot),
                    _ => model[member] = Some((score(), slot, size)),
                }

                let (room, mut walk) = (Sketch::from_fn(|_| 5), Walk::default());
                let wanted = |needs: &Needs| needs.could_use(room, room, Interest::Hold);
                let walked = Vec::from_iter(std::iter::from_fn(|| tournament.next(&mut walk, wanted)));
                let mut sorted = Vec::from_iter((0..20).filter(|at| model[*at].as_ref().is_some_and(|own| own.2 <= 5)));
                sorted.sort_by_key(|at| model[*at].as_ref().map(|(score, ..)| (score.head, &score.tail)));
                prop_assert_eq!(walked, sorted);
            }
        }
    }
}
