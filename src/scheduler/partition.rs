//! Node labels, which split the cluster into partitions.

use super::{Amounts, Books, BooksError, Change, Node, NodeKey, Scheduler, entities::Column};
use crate::records::Text;

/// Names the nodes that have one label. Usage and demand are kept for each partition apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition(pub(super) u32);

impl Partition {
    /// The nodes without a label.
    pub const DEFAULT: Self = Self(0);

    /// A number from 0 up, with no gaps, by which a policy can keep something for each partition.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A node label, and the nodes that have it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Label {
    pub(super) label: Text,
    pub(super) is_exclusive: bool,
    pub(super) capacity: Amounts,
    pub(super) nodes: usize,
}

impl Label {
    /// The label; empty for the default partition.
    pub fn label(&self) -> &Text {
        &self.label
    }

    /// Whether only asks that name the label may run there. If not, those with no label may too.
    pub fn is_exclusive(&self) -> bool {
        self.is_exclusive
    }

    /// The sum of its nodes.
    pub fn capacity(&self) -> &Amounts {
        &self.capacity
    }

    /// How many those are.
    pub fn nodes(&self) -> usize {
        self.nodes
    }
}

static NO_NODES: Label = Label { label: Text::EMPTY, is_exclusive: true, capacity: Amounts::ZERO, nodes: 0 };

impl Books {
    /// One partition. That of other books has no nodes here.
    pub fn partition(&self, partition: Partition) -> &Label {
        self.partitions.get(partition.index()).unwrap_or(&NO_NODES)
    }

    /// All partitions, the default one first.
    pub fn partitions(&self) -> impl ExactSizeIterator<Item = (Partition, &Label)> {
        self.partitions.iter().enumerate().map(|(index, label)| (Partition(index as u32), label))
    }

    /// The partition with this label. The empty label names the default one.
    pub fn find_partition(&self, label: &str) -> Option<Partition> {
        self.partitions().find(|(_, known)| known.label == label).map(|(partition, _)| partition)
    }

    /// Whether an ask for `partition` may be placed on `node`.
    #[inline]
    pub fn may_run_in(&self, partition: Partition, node: &Node) -> bool {
        partition == node.partition || (partition == Partition::DEFAULT && !self.partition(node.partition).is_exclusive)
    }
}

impl Scheduler {
    /// Moves a node to another partition. Its containers stay and count there from now on; its hold is dropped.
    pub fn label_node(&mut self, key: NodeKey, to: Partition) -> Result<(), BooksError> {
        let node =
            self.books.node(key).filter(|_| to.index() < self.books.partitions.len()).ok_or(BooksError::Stale)?;
        let (from, capacity, containers) = (node.partition, node.capacity.clone(), node.containers.clone());
        if from == to {
            return Ok(());
        }
        self.drop_hold(key);
        self.books.count_capacity(from, &capacity, -1);
        self.books.count_capacity(to, &capacity, 1);
        self.books.nodes[key].partition = to;
        for container in containers {
            let container = &self.books.containers[container];
            let (app, column, size) = (container.app, Column::of(container.execution_type), container.size.clone());
            if container.is_live() {
                self.books.charge(app, from, column, &size, -1);
                self.books.charge(app, to, column, &size, 1);
            }
        }
        self.tell(Change::NodeRelabelled { node: key, from });
        Ok(())
    }
}
