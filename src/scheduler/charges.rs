//! The few operations that change the books' sums. Callers have checked their arguments.

use slotmap::SlotMap;

use super::{
    Allocation, Amounts, AppKey, Application, AskKey, AskUpdate, Books, ContainerKey, EndedContainer, Entry, Hold,
    NodeKey, Partition, Queue, QueueKey, Usage,
    containers::Ranks,
    demand::Taken,
    entities::{Column, Ledger},
};
use crate::records::{ExecutionType, Place};

/// The most that one application may ask for, which leaves room for the others.
const APPLICATION_DEMAND_LIMIT: i64 = 1 << 56;

/// Changes the cluster's sums, an application's, and those of every queue above it.
#[inline(always)]
fn each_sum(
    cluster: &mut Usage,
    app: &mut Application,
    queues: &mut SlotMap<QueueKey, Queue>,
    partition: Partition,
    change: impl Fn(&mut Usage),
) {
    change(cluster);
    change(app.ledger.get_mut(partition));
    let mut next = Some(app.queue);
    while let Some(queue) = next.map(|key| &mut queues[key]) {
        change(queue.ledger.get_mut(partition));
        next = queue.parent;
    }
}

impl Books {
    /// Adds `count` times `size` to an application and every queue above it.
    #[inline]
    pub(super) fn charge(&mut self, app: AppKey, partition: Partition, column: Column, size: &Amounts, count: i64) {
        let (application, queues) = (&mut self.apps[app], &mut self.queues);
        each_sum(&mut self.usage, application, queues, partition, |usage| usage.add(column, size, count));
    }

    /// Moves one container of `size` from what an application asks for to what it uses, where the two are the same.
    #[inline]
    pub(super) fn charge_grant(&mut self, app: AppKey, partition: Partition, size: &Amounts) {
        each_sum(&mut self.usage, &mut self.apps[app], &mut self.queues, partition, |usage| {
            usage.pending.add_checked(size, -1);
            usage.used.add_checked(size, 1);
        });
    }

    #[inline]
    pub(super) fn up_from(&mut self, queue: QueueKey, mut change: impl FnMut(&mut Ledger)) {
        let mut next = Some(queue);
        while let Some(key) = next {
            let queue = &mut self.queues[key];
            change(&mut queue.ledger);
            next = queue.parent;
        }
    }

    /// Whether the sums stay within their limits if `updates` for any place are made. If not, the index of one at fault.
    pub(super) fn check_demand<'u>(
        &self,
        app: AppKey,
        updates: impl Iterator<Item = (usize, &'u AskUpdate)>,
    ) -> Result<(), usize> {
        let app = &self.apps[app];
        let mut growth = Amounts::ZERO;
        for (index, update) in updates {
            let times = |entry: &Entry| {
                let mut total = Amounts::ZERO;
                total.add_times(&entry.size, entry.count.into());
                total
            };
            let old = app.demand.get(update.key).map_or(Amounts::ZERO, |ask| times(ask.any()));
            // Totals that fall are not set against those that rise, so that no sum overflows on the way.
            growth += &times(&update.entry).zip_with(&old, |new, old| (new - old).max(0));
            if !(&app.ledger.total_pending() + &growth).within(APPLICATION_DEMAND_LIMIT)
                || !(&self.usage().pending + &growth).within(Amounts::TOTAL_LIMIT)
            {
                return Err(index);
            }
        }
        Ok(())
    }

    pub(super) fn set_any(&mut self, app: AppKey, key: AskKey, entry: Entry, partition: Partition) {
        self.charge(app, partition, Column::Pending, &entry.size, entry.count.into());
        if let Some((old, partition)) = self.apps[app].demand.set_any(key, entry, partition) {
            self.charge(app, partition, Column::Pending, &old.size, -i64::from(old.count));
        }
    }

    /// Enters a live container, which has been charged, in every list.
    #[inline]
    pub(super) fn insert_container(&mut self, container: Allocation) -> ContainerKey {
        if let Some(tags) = container.tags() {
            self.count_tags(container.node, container.id.application(), tags, 1);
        }
        let (app, node) = (&mut self.apps[container.app], &mut self.nodes[container.node]);
        if container.execution_type == ExecutionType::Guaranteed {
            node.free.add_checked(&container.size, -1);
        }
        let ranks = Ranks { app: app.containers.len() as u32, node: node.containers.len() as u32 };
        let key = self.containers.insert(container, ranks);
        app.containers.push(key);
        node.containers.push(key);
        key
    }

    /// Refunds a live container. If it is started, it keeps its room on its node until it is vacated.
    #[inline]
    pub(super) fn end_container(&mut self, key: ContainerKey) -> Option<EndedContainer> {
        let container = self.containers.get_mut(key).filter(|container| container.is_live)?;
        container.is_live = false;
        let Allocation {
            id,
            app,
            node,
            created,
            priority,
            request_id,
            execution_type,
            is_started,
            asked_partition,
            ..
        } = *container;
        let (size, mut taken) = (container.size.clone(), container.taken.take());
        // A scheduling request that has been withdrawn meanwhile is not revived, nor another that has taken its key.
        if let Some(taken) = &mut taken {
            let asked = self.apps[app].demand.terms(AskKey::new(priority, request_id)).map(|terms| terms.tags.as_ptr());
            if asked != container.tags.as_ref().map(|tags| tags.as_ptr()) {
                *taken = Taken::Nothing;
            }
        }

        let (list, slot) = (&mut self.apps[app].containers, self.containers.ranks[key].app);
        list.swap_remove(slot as usize);
        if let Some(&moved) = list.get(slot as usize) {
            self.containers.ranks[moved].app = slot;
        }
        let partition = self.nodes[node].partition;
        self.charge(app, partition, Column::of(execution_type), &size, -1);
        if !is_started {
            self.vacate(key);
        }
        let (was_unseen, ask) = (taken.is_some(), AskKey::new(priority, request_id));
        if let Some(taken) = taken {
            self.put_back(app, ask, asked_partition, &size, taken);
        }
        Some(EndedContainer { key, id, app, node, size, partition, ask, execution_type, created, was_unseen })
    }

    /// Forgets a container that has ended, and frees its room.
    #[inline]
    pub(super) fn vacate(&mut self, key: ContainerKey) {
        if let Some(tags) = self.containers[key].tags().cloned() {
            self.count_tags(self.containers[key].node, self.containers[key].id.application(), &tags, -1);
        }
        let container = &self.containers[key];
        let (node, slot) = (&mut self.nodes[container.node], self.containers.ranks[key].node);
        if container.execution_type == ExecutionType::Guaranteed {
            node.free.add_checked(&container.size, 1);
        }
        self.containers.remove(key);
        node.containers.swap_remove(slot as usize);
        if let Some(&moved) = node.containers.get(slot as usize) {
            self.containers.ranks[moved].node = slot;
        }
    }

    /// Adds 1 to each entry that a grant took from. The entry also regains the size and relax that it had then.
    #[cold]
    fn put_back(&mut self, app: AppKey, key: AskKey, partition: Partition, size: &Amounts, taken: Taken) {
        let entries = match taken {
            Taken::Any { relax } => vec![(Place::Any, Entry { size: size.clone(), count: 0, relax })],
            Taken::Several(entries) => entries.into_vec(),
            Taken::Nothing => Vec::new(),
        };
        for (place, mut entry) in entries {
            entry.count = self.apps[app].demand.count(key, &place).saturating_add(1);
            match place {
                Place::Named(name) => self.apps[app].demand.set_place(key, name, entry),
                Place::Any => {
                    let update = AskUpdate { key, place, entry, partition };
                    if self.check_demand(app, [(0, &update)].into_iter()).is_ok() {
                        self.set_any(app, key, update.entry, partition);
                    }
                }
            }
        }
    }

    pub(super) fn drop_hold(&mut self, key: NodeKey) -> Option<Hold> {
        let node = self.nodes.get_mut(key)?;
        let (hold, partition) = (*node.hold.take()?, node.partition);
        self.apps[hold.app].holds.remove(&key);
        self.charge(hold.app, partition, Column::Held, &hold.size, -1);
        Some(hold)
    }
}
