//! Looks for nodes for several scheduling requests together, as Hadoop's placement processor does. It grants nothing.

use super::{
    Amounts, AppKey, NodeKey, Scheduler, Terms,
    hash_order::{bucket, node_hash},
};
use crate::records::ApplicationId;

/// One request of a search.
pub(crate) struct Wish<'a> {
    pub(crate) size: &'a Amounts,
    pub(crate) terms: &'a Terms,
    pub(crate) count: u32,
    /// The nodes that its first round passes over.
    pub(crate) barred: &'a [NodeKey],
}

/// What a search has found. A number is the index of a wish.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) places: Vec<(usize, NodeKey)>,
    /// So many containers of each have no place. A wish can be listed more than once.
    pub(crate) missing: Vec<(usize, u32)>,
}

struct Search<'a> {
    scheduler: &'a mut Scheduler,
    app: ApplicationId,
    wishes: &'a [Wish<'a>],
    /// In the order in which they are tried, each with the room that it is taken to have.
    nodes: Vec<(NodeKey, Amounts)>,
    /// The nodes chosen for each turn of a wish, as places in `nodes`. Their tags count in the books for now.
    chosen: Vec<(usize, Vec<usize>)>,
}

impl Scheduler {
    /// Chooses places, drops those that later ones have spoilt, and has one more round for what is then missing.
    pub(crate) fn search(&mut self, app: AppKey, wishes: &[Wish<'_>]) -> Found {
        let Some(app) = self.books.application(app).map(|found| found.id()) else { return Found::default() };
        let mut nodes: Vec<_> = self.books.nodes().map(|(key, node)| (key, node.free().clone())).collect();
        nodes.sort_by_cached_key(|(key, _)| bucket(node_hash(self.books.nodes[*key].host()), self.books.most_nodes));
        let mut search = Search { scheduler: self, app, wishes, nodes, chosen: Vec::new() };
        let mut missing = search.round(wishes.iter().map(|wish| wish.count).enumerate().collect(), true);
        if !missing.is_empty() {
            missing = search.round(missing, false);
        }
        let mut places = Vec::new();
        for (wish, at) in std::mem::take(&mut search.chosen)
            .into_iter()
            .flat_map(|(wish, all)| all.into_iter().map(move |at| (wish, at)))
        {
            search.count(wish, at, -1);
            places.push((wish, search.nodes[at].0));
        }
        Found { places, missing }
    }
}

impl Search<'_> {
    fn count(&mut self, wish: usize, at: usize, change: i32) {
        self.scheduler.books.count_tags(self.nodes[at].0, self.app, &self.wishes[wish].terms.tags, change);
    }

    fn allows(&self, wish: usize, at: usize) -> bool {
        let books = &self.scheduler.books;
        books.allows(Some(self.wishes[wish].terms), self.app, &books.nodes[self.nodes[at].0])
    }

    /// Each wish tries the node that was last chosen, and then goes once round all. Returns what is still missing.
    fn round(&mut self, mut wanted: Vec<(usize, u32)>, is_first: bool) -> Vec<(usize, u32)> {
        // Wishes start further and further along the nodes, until one has got to the end. The rest start at the first.
        let (total, mut cursor, mut last) = (self.nodes.len(), 0, None);
        for (wish, left) in &mut wanted {
            let (Wish { size, barred, .. }, mut chosen) = (&self.wishes[*wish], Vec::new());
            let (start, mut passed) = (if cursor < total { cursor } else { 0 }, 1);
            let lap = (0..total).map(|step| ((start + step) % total, step + 2));
            for (at, reach) in last.map(|at| (at, 1)).into_iter().chain(lap) {
                if *left == 0 {
                    break;
                }
                passed = reach;
                let (node, room) = &self.nodes[at];
                if self.scheduler.fit.allows(size, room)
                    && !(is_first && barred.contains(node))
                    && self.allows(*wish, at)
                {
                    // Hadoop adds where it means to take away, so it can choose more than fits. The grants then fail.
                    self.nodes[at].1 += size;
                    self.count(*wish, at, 1);
                    chosen.push(at);
                    (*left, last) = (*left - 1, Some(at));
                }
            }
            cursor = total.min(cursor + passed);
            self.chosen.push((*wish, chosen));
        }
        wanted.retain(|(_, left)| *left > 0);
        wanted.extend(self.drop_spoilt());
        wanted
    }

    /// Drops each place whose constraint does not hold in view of all the others, and says how many of each wish.
    fn drop_spoilt(&mut self) -> Vec<(usize, u32)> {
        let (mut chosen, mut dropped) = (std::mem::take(&mut self.chosen), Vec::new());
        for (wish, places) in &mut chosen {
            let before = places.len();
            places.retain(|&at| {
                self.count(*wish, at, -1);
                let stays = self.allows(*wish, at);
                if stays {
                    self.count(*wish, at, 1)
                } else {
                    self.nodes[at].1 -= self.wishes[*wish].size
                }
                stays
            });
            dropped.extend((places.len() < before).then(|| (*wish, (before - places.len()) as u32)));
        }
        self.chosen = chosen;
        dropped
    }
}
