//! A queue's members in the order of their turns, with what the members of each subtree need to take a node.

use smallvec::SmallVec;

use super::rank::{Rank, Score};
use crate::scheduler::Amounts;

/// Memory, cores and the first custom type, cut to a range that leaves one value above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Sketch([u32; 3]);

impl Sketch {
    pub(super) const UNLIMITED: Self = Self([u32::MAX - 1; 3]);

    #[inline]
    pub(super) fn from_fn(amount: impl Fn(usize) -> i64) -> Self {
        Self([0, 1, 2].map(|index| amount(index).clamp(0, i64::from(u32::MAX - 1)) as u32))
    }

    #[inline]
    pub(super) fn of(amounts: &Amounts) -> Self {
        Self::from_fn(|index| amounts.get(index))
    }

    #[inline]
    pub(super) fn min(self, other: Self) -> Self {
        Self([0, 1, 2].map(|index| self.0[index].min(other.0[index])))
    }

    #[inline]
    fn fits(self, room: Self) -> bool {
        (0..3).all(|index| self.0[index] <= room.0[index])
    }
}

/// A lower bound on what some applications ask for. It only ever rules out offers that would change nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Need {
    pub(super) smallest: Sketch,
    /// Whether even a node without room matters, since it may be held or count towards a locality delay.
    pub(super) takes_full_nodes: bool,
}

impl Need {
    pub(super) const NONE: Self = Self { smallest: Sketch([u32::MAX; 3]), takes_full_nodes: false };

    #[inline]
    fn or(self, other: Self) -> Self {
        let takes_full_nodes = self.takes_full_nodes | other.takes_full_nodes;
        Self { smallest: self.smallest.min(other.smallest), takes_full_nodes }
    }

    /// Itself, or nothing if no ask is within `allowed`.
    #[inline]
    pub(super) fn within(self, allowed: Sketch) -> Self {
        if self.smallest.fits(allowed) { self } else { Self::NONE }
    }

    #[inline]
    pub(super) fn could_use(self, allowed: Sketch, free: Sketch) -> bool {
        self.smallest.fits(allowed) && (self.takes_full_nodes || self.smallest.fits(free))
    }
}

/// Applications that wait for their ApplicationMaster's container are kept apart, as a limit of their own binds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Needs {
    pub(super) tasks: Need,
    pub(super) masters: Need,
}

impl Needs {
    pub(super) const NONE: Self = Self { tasks: Need::NONE, masters: Need::NONE };
}

const NOBODY: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Cell {
    /// The slot of the first member below this cell that needs anything.
    winner: u32,
    needs: Needs,
}

const EMPTY: Cell = Cell { winner: NOBODY, needs: Needs::NONE };

/// A complete binary tree over members' slots. Cell 1 is its root, and the second half of the cells are its leaves.
#[derive(Debug, Default)]
pub(super) struct Tournament<K> {
    members: Vec<(K, Rank)>,
    vacant: Vec<u32>,
    cells: Vec<Cell>,
}

/// A place in the order of turns. It holds while the tournament does not change.
#[derive(Default)]
pub(super) struct Walk {
    /// The cell whose winner was looked at last; 0 at the start.
    last: usize,
    /// Subtrees still to come, the next one last.
    frontier: SmallVec<[u32; 16]>,
}

impl<K: Copy> Tournament<K> {
    /// Adds a member that needs nothing yet, and returns its slot.
    pub(super) fn join(&mut self, key: K, rank: Rank) -> u32 {
        if let Some(slot) = self.vacant.pop() {
            self.members[slot as usize] = (key, rank);
            return slot;
        }
        self.members.push((key, rank));
        let leaves = self.cells.len() / 2;
        if self.members.len() > leaves {
            let wider = (2 * leaves).max(1);
            let old = std::mem::replace(&mut self.cells, vec![EMPTY; 2 * wider]);
            self.cells[wider..wider + leaves].copy_from_slice(&old[leaves..]);
            for cell in (1..wider).rev() {
                self.cells[cell] = Cell { winner: self.winner_below(cell), needs: self.needs_below(cell) };
            }
        }
        self.members.len() as u32 - 1
    }

    pub(super) fn leave(&mut self, slot: u32) {
        self.set(slot, Needs::NONE, Score::default);
        self.vacant.push(slot);
    }

    /// What all members together need.
    #[inline]
    pub(super) fn needs(&self) -> Needs {
        self.cells.get(1).map_or(Needs::NONE, |root| root.needs)
    }

    pub(super) fn rank(&self, slot: u32) -> &Rank {
        &self.members[slot as usize].1
    }

    /// Renews a member. One that needs nothing has no turn, and so no score.
    #[inline]
    pub(super) fn set(&mut self, slot: u32, needs: Needs, score: impl FnOnce() -> Score) {
        let mut cell = self.leaf(slot);
        let winner = if needs == Needs::NONE { NOBODY } else { slot };
        if winner != NOBODY {
            self.members[slot as usize].1.score = score();
        } else if self.cells[cell].winner == NOBODY {
            return;
        }
        let mut needs_differ = self.cells[cell].needs != needs;
        self.cells[cell] = Cell { winner, needs };
        while cell > 1 {
            cell /= 2;
            let winner = self.winner_below(cell);
            let was = std::mem::replace(&mut self.cells[cell].winner, winner);
            if needs_differ {
                let needs = self.needs_below(cell);
                needs_differ = std::mem::replace(&mut self.cells[cell].needs, needs) != needs;
            } else if was == winner && winner != slot {
                break;
            }
        }
    }

    /// The next member whose needs are `wanted`. What is wanted of a member must be wanted of any group with it.
    #[inline]
    pub(super) fn next(&self, walk: &mut Walk, wanted: impl Fn(&Needs) -> bool) -> Option<K> {
        let is_open = |cell: usize| self.cells.get(cell).is_some_and(|cell| wanted(&cell.needs));
        loop {
            if walk.last == 0 {
                walk.last = is_open(1).then_some(1)?;
            } else {
                let mut cell = self.leaf(self.cells[walk.last].winner);
                while cell > walk.last {
                    if is_open(cell ^ 1) {
                        let rank = |cell: usize| self.rank(self.cells[cell].winner);
                        let at = walk.frontier.partition_point(|other| rank(*other as usize) > rank(cell ^ 1));
                        walk.frontier.insert(at, cell as u32 ^ 1);
                    }
                    cell /= 2;
                }
                walk.last = walk.frontier.pop()? as usize;
            }
            let winner = self.cells[walk.last].winner;
            if is_open(self.leaf(winner)) {
                return Some(self.members[winner as usize].0);
            }
        }
    }

    #[inline]
    fn leaf(&self, slot: u32) -> usize {
        self.cells.len() / 2 + slot as usize
    }

    #[inline]
    fn winner_below(&self, cell: usize) -> u32 {
        match (self.cells[2 * cell].winner, self.cells[2 * cell + 1].winner) {
            (NOBODY, only) | (only, NOBODY) => only,
            (left, right) if self.rank(left).precedes(self.rank(right)) => left,
            (_, right) => right,
        }
    }

    #[inline]
    fn needs_below(&self, cell: usize) -> Needs {
        let (left, right) = (&self.cells[2 * cell].needs, &self.cells[2 * cell + 1].needs);
        Needs { tasks: left.tasks.or(right.tasks), masters: left.masters.or(right.masters) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::scheduler::fair::Order;
    use crate::scheduler::fair::rank::{Ranking, Standing};

    proptest! {
        #[test]
        fn a_walk_is_a_filtered_sort(steps in prop::collection::vec((0..40usize, 0..6i64, 0..5i64), 1..200)) {
            let ranking = Ranking { types: 2, ..Ranking::default() };
            let (mut tournament, mut model) = (Tournament::default(), [None; 40]);
            for (member, used, size) in steps {
                let rank = || Rank::of_queue(&format!("q{member:02}"));
                let slot = model[member].map_or_else(|| tournament.join(member, rank()), |(slot, _, _)| slot);
                let tasks = Need { smallest: Sketch::from_fn(|_| size), takes_full_nodes: false };
                let standing = Standing { used: &Amounts::new(used, 0), min: &Amounts::ZERO, demand: 1, weight: 1.0 };
                tournament.set(slot, Needs { tasks, ..Needs::NONE }, || ranking.score(Order::Fair, &standing));
                model[member] = (size > 0).then_some((slot, used, size));
                if size == 0 {
                    tournament.leave(slot);
                }

                let (room, mut walk) = (Sketch::from_fn(|_| 3), Walk::default());
                let wanted = |needs: &Needs| needs.tasks.could_use(room, room);
                let walked = Vec::from_iter(std::iter::from_fn(|| tournament.next(&mut walk, wanted)));
                let mut sorted = Vec::from_iter((0..40).filter(|at| model[*at].is_some_and(|(_, _, size)| size <= 3)));
                sorted.sort_by_key(|at| model[*at].map(|(_, used, _)| used));
                prop_assert_eq!(walked, sorted);
            }
        }
    }
}
