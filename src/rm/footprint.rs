//! The nodes that an application has been on, and those for which it has an NM token.
//!
//! Nodes go by their [`NodeNumber`]s, 64 to a word, so that the whole of a large application's footprint stays in the cache.

/// Numbers a node's id, in the order of first registration, for as long as the ResourceManager runs.
#[derive(Clone, Copy, Debug)]
pub(super) struct NodeNumber(pub(super) u32);

/// What has made NM tokens void. Events are numbered, so that none touches any application.
#[derive(Debug, Default)]
pub(super) struct Voids {
    last: u64,
    key_switch: u64,
    /// For each node, when it last registered again.
    registrations: Vec<u64>,
}

impl Voids {
    pub(super) fn note_key_switch(&mut self) {
        self.last += 1;
        self.key_switch = self.last;
    }

    pub(super) fn note_return(&mut self, NodeNumber(node): NodeNumber) {
        self.last += 1;
        self.registrations.resize(self.registrations.len().max(node as usize + 1), 0);
        self.registrations[node as usize] = self.last;
    }
}

#[derive(Debug, Default)]
pub(super) struct Footprint {
    /// In order of index.
    blocks: Vec<Block>,
}

/// Sixty-four nodes.
#[derive(Debug)]
struct Block {
    index: u32,
    visited: u64,
    has_token: u64,
    /// The last of the [`Voids`] that `has_token` takes account of.
    as_of: u64,
}

impl Block {
    fn nodes(&self, bits: u64) -> impl Iterator<Item = NodeNumber> + use<> {
        let (first, remaining) = (self.index * 64, |bits: u64| (bits != 0).then_some(bits));
        std::iter::successors(remaining(bits), move |bits| remaining(bits & (bits - 1)))
            .map(move |bits| NodeNumber(first + bits.trailing_zeros()))
    }

    #[cold]
    fn catch_up(&mut self, voids: &Voids) {
        for node in self.nodes(self.has_token) {
            if voids.registrations.get(node.0 as usize).map_or(0, |event| *event).max(voids.key_switch) > self.as_of {
                self.has_token &= !bit(node);
            }
        }
        self.as_of = voids.last;
    }
}

#[inline]
fn bit(node: NodeNumber) -> u64 {
    1 << (node.0 % 64)
}

impl Footprint {
    #[inline]
    fn block(&mut self, node: NodeNumber) -> &mut Block {
        let index = node.0 / 64;
        let is_dense = self.blocks.get(index as usize).is_some_and(|block| block.index == index);
        let at = if is_dense { index as usize } else { self.find_or_add(index) };
        &mut self.blocks[at]
    }

    fn find_or_add(&mut self, index: u32) -> usize {
        self.blocks.binary_search_by_key(&index, |block| block.index).unwrap_or_else(|at| {
            if self.blocks.capacity() == 0 {
                self.blocks.reserve(8);
            }
            self.blocks.insert(at, Block { index, visited: 0, has_token: 0, as_of: 0 });
            at
        })
    }

    #[inline]
    pub(super) fn visit(&mut self, node: NodeNumber) {
        self.block(node).visited |= bit(node);
    }

    /// Visits a node, and returns whether an NM token is due for it. From now on none is.
    #[inline]
    pub(super) fn take_token(&mut self, node: NodeNumber, voids: &Voids) -> bool {
        let block = self.block(node);
        if block.as_of != voids.last {
            block.catch_up(voids);
        }
        let is_due = block.has_token & bit(node) == 0;
        block.visited |= bit(node);
        block.has_token |= bit(node);
        is_due
    }

    pub(super) fn void_tokens(&mut self) {
        self.blocks.iter_mut().for_each(|block| block.has_token = 0);
    }

    pub(super) fn visited(&self) -> impl Iterator<Item = NodeNumber> {
        self.blocks.iter().flat_map(|block| block.nodes(block.visited))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_due_once_and_again_after_what_voids_it() {
        let (mut footprint, mut voids, nodes) = (Footprint::default(), Voids::default(), [700, 3, 64, 5]);
        let mut due = |voids: &Voids| nodes.map(|node| footprint.take_token(NodeNumber(node), voids));
        assert_eq!(due(&voids), [true; 4]);
        assert_eq!(due(&voids), [false; 4]);
        voids.note_return(NodeNumber(3));
        voids.note_return(NodeNumber(701));
        assert_eq!(due(&voids), [false, true, false, false]);
        voids.note_key_switch();
        assert_eq!(due(&voids), [true; 4]);
        footprint.visit(NodeNumber(127));
        assert!(footprint.visited().map(|node| node.0).eq([3, 5, 64, 127, 700]));
    }
}
