//! Choosing the containers that make room for a starved application.

use std::cmp::Reverse;

use super::{
    Fair,
    state::{application, excess, node, used_by, used_in},
};
use crate::{
    collections::{Map, Members, arrange},
    records::Timestamp,
    scheduler::{Allocation, Amounts, AppKey, Books, ContainerKey, Node, NodeKey, QueueKey},
};

/// Containers on one node that together make room for one.
pub(super) struct Selection {
    pub(super) node: NodeKey,
    pub(super) containers: Vec<ContainerKey>,
    masters: usize,
}

/// The room that a container must fit into: below a queue's maximum, or with `None` on the node.
type Room = (Option<QueueKey>, Amounts);

/// One container that an application is to get room for.
struct Goal<'a> {
    heir: AppKey,
    size: &'a Amounts,
    /// What its queues will have left below their maximums, once earlier victims have been replaced.
    rooms: Vec<Room>,
    /// The nodes on which this update has found that nothing can be spared.
    barren: &'a mut Members<NodeKey>,
}

/// Those that take up room on a node.
fn containers<'a>(on: &'a Node, books: &'a Books) -> impl Iterator<Item = (ContainerKey, &'a Allocation)> {
    on.containers()
        .iter()
        .filter_map(|key| Some((*key, books.container(*key)?)))
        .filter(|(_, found)| found.is_guaranteed())
}

impl Fair {
    pub(super) fn choose_victims(
        &mut self,
        heir: AppKey,
        due: Timestamp,
        barren: &mut Members<NodeKey>,
        books: &Books,
    ) -> Vec<ContainerKey> {
        let (mut chosen, mut total) = (Vec::new(), used_by(application(books, heir)).clone());
        for mut want in self.wants(heir, books) {
            want.nodes.reverse();
            want.elsewhere.reverse();
            let has_room = |key: &NodeKey| self.config.is_standalone && want.size.fits(node(books, *key).free());
            let mut roomy = Vec::from_iter(want.nodes.iter().copied().filter(has_room));
            let mut goal = Goal { heir, size: want.size, rooms: self.queue_rooms(heir, books), barren };
            for _ in 0..want.count {
                let found = self.unused_room(&goal, &mut roomy, books);
                let Some(mut best) = found.or_else(|| self.best_selection(&mut goal, &mut want.nodes, books)) else {
                    break;
                };
                if best.masters > 0 {
                    let other = self.best_selection(&mut goal, &mut want.elsewhere, books);
                    best = other.filter(|other| other.masters < best.masters).unwrap_or(best);
                }
                for victim in best.containers.iter().filter_map(|key| books.container(*key)) {
                    goal.rooms = self.freed(&goal.rooms, victim.app(), victim.size());
                }
                goal.rooms.iter_mut().for_each(|(_, room)| *room -= want.size);
                total += want.size;
                chosen.extend(&best.containers);
                self.doom(&best, heir, want.size, due, books);
            }
        }
        self.apps[heir].starvation(books.now()).goal = total;
        chosen
    }

    /// Room that takes no victims. `nodes` is searched from its end, and loses those with none.
    fn unused_room(&self, goal: &Goal<'_>, nodes: &mut Vec<NodeKey>, books: &Books) -> Option<Selection> {
        while !goal.size.fits(&self.room_on(*nodes.last()?, books)) {
            nodes.pop();
        }
        let is_allowed = goal.rooms.iter().all(|(_, room)| goal.size.fits(room));
        is_allowed.then_some(Selection { node: *nodes.last()?, containers: Vec::new(), masters: 0 })
    }

    /// What a node has that is not held or promised. Hadoop leaves out what is about to be freed.
    fn room_on(&self, key: NodeKey, books: &Books) -> Amounts {
        let on = node(books, key);
        let mut room = on.free().clone();
        on.hold().into_iter().for_each(|hold| room -= &hold.size);
        self.victims.earmarks_on(key).iter().for_each(|(_, promised)| room -= promised);
        match self.config.is_standalone {
            true => &room + &self.leaving(on, books).unwrap_or_default(),
            false => excess(&room, &Amounts::ZERO),
        }
    }

    /// The sum of a node's containers that are leaving, if any are.
    pub(super) fn leaving(&self, on: &Node, books: &Books) -> Option<Amounts> {
        let leaving = containers(on, books).filter(|(key, found)| self.is_leaving(*key, found));
        leaving.fold(None, |sum, (_, found)| Some(&sum.unwrap_or_default() + found.size()))
    }

    fn is_leaving(&self, key: ContainerKey, container: &Allocation) -> bool {
        !container.is_live() || self.victims.is_doomed(key)
    }

    /// Hadoop ignores maximums here, and so kills again and again for room that the application may not use.
    fn queue_rooms(&self, heir: AppKey, books: &Books) -> Vec<Room> {
        let capped = self.ascent(self.apps[heir].queue).filter(|(_, queue)| !books.capacity().fits(&queue.terms.max));
        let rooms = Vec::from_iter(capped.map(|(key, queue)| (Some(key), &queue.terms.max - used_in(books, key))));
        let transfers = (!rooms.is_empty()).then(|| self.victims.transfers(books)).into_iter().flatten();
        transfers.fold(rooms, |rooms, (app, gain)| self.freed(&rooms, app, &(&Amounts::ZERO - &gain)))
    }

    /// Whether a grant would take room below a maximum that has been made for another. Hadoop keeps none.
    #[cold]
    pub(super) fn is_promised(&self, app: AppKey, size: &Amounts, on: NodeKey, books: &Books) -> bool {
        if !self.config.is_standalone || self.victims.is_earmarked(on, app) {
            return false;
        }
        let own = self.victims.promised_to(app);
        self.queue_rooms(app, books).iter().any(|(_, room)| !size.fits(&(room + &own)))
    }

    /// The rooms after `app` has given up `size`.
    fn freed(&self, rooms: &[Room], app: AppKey, size: &Amounts) -> Vec<Room> {
        let is_below =
            |queue| self.apps.get(app).is_some_and(|app| self.ascent(app.queue).any(|(key, _)| key == queue));
        let grown =
            |(queue, room): &Room| (*queue, if queue.is_none_or(is_below) { room + size } else { room.clone() });
        rooms.iter().map(grown).collect()
    }

    /// The selection with the fewest ApplicationMasters. `nodes` is searched from its end, and loses those with none.
    fn best_selection(&self, goal: &mut Goal<'_>, nodes: &mut Vec<NodeKey>, books: &Books) -> Option<Selection> {
        let mut best: Option<Selection> = None;
        for index in (0..nodes.len()).rev() {
            match self.select(goal, nodes[index], books) {
                Some(found) if found.masters == 0 => return Some(found),
                Some(found) => best = best.filter(|best| best.masters <= found.masters).or(Some(found)),
                None => _ = nodes.remove(index),
            }
        }
        best
    }

    /// Takes a node's containers, the newest first and ApplicationMasters last, until the goal's size fits.
    fn select(&self, goal: &mut Goal<'_>, key: NodeKey, books: &Books) -> Option<Selection> {
        let (on, is_standalone) = (node(books, key), self.config.is_standalone);
        // Used alone, the room that is free has been looked at already.
        let is_barren = goal.barren.contains(&key);
        if is_standalone && is_barren {
            return None;
        }
        let room = self.room_on(key, books);
        if !is_standalone && goal.size.fits(&room) && self.stops_at_once(goal.heir, on, books) {
            return Some(Selection { node: key, containers: Vec::new(), masters: 0 });
        }
        if is_barren {
            return None;
        }
        let mut rooms = Vec::from_iter(goal.rooms.iter().cloned().chain([(None, room)]));
        let shortfall =
            |rooms: &[Room]| rooms.iter().fold(Amounts::ZERO, |sum, (_, room)| &sum + &excess(goal.size, room));
        if is_standalone && shortfall(&rooms) == Amounts::ZERO {
            return Some(Selection { node: key, containers: Vec::new(), masters: 0 });
        }

        let is_spare = |(key, found): &(_, &Allocation)| {
            !self.is_leaving(*key, found) && self.can_spare(*key, found, &Amounts::ZERO, books)
        };
        let mut candidates = Vec::from_iter(containers(on, books).filter(is_spare));
        goal.barren.extend(candidates.is_empty().then_some(key));
        candidates.retain(|(_, found)| found.app() != goal.heir);
        arrange(&mut candidates, |(key, found)| (self.is_master(*key, found), Reverse((found.created(), found.id()))));
        let (mut taken, mut taken_from) = (Vec::new(), Map::<AppKey, Amounts>::default());
        for (container, found) in candidates {
            let (so_far, without) =
                (taken_from.entry(found.app()).or_default(), self.freed(&rooms, found.app(), found.size()));
            let is_useless = shortfall(&without) == shortfall(&rooms) && shortfall(&rooms) != Amounts::ZERO;
            if is_useless
                || !self.can_spare(container, found, so_far, books)
                || (is_standalone && !self.keeps_minimum(found, &taken, goal.heir, books))
            {
                continue;
            }
            *so_far += found.size();
            rooms = without;
            if shortfall(&rooms) == Amounts::ZERO {
                // This one can have made earlier, smaller ones needless. Hadoop takes those before any master.
                let stays =
                    |key, earlier| !is_standalone && self.is_master(container, found) && !self.is_master(key, earlier);
                taken.retain(|&(key, earlier): &(_, &Allocation)| {
                    let with_it = self.freed(&rooms, earlier.app(), &(&Amounts::ZERO - earlier.size()));
                    (shortfall(&with_it) == Amounts::ZERO && !stays(key, earlier)).then(|| rooms = with_it).is_none()
                });
                taken.push((container, found));
                let masters = taken.iter().filter(|(key, found)| self.is_master(*key, found)).count();
                return Some(Selection { node: key, containers: taken.iter().map(|(key, _)| *key).collect(), masters });
            }
            taken.push((container, found));
        }
        None
    }

    /// Even on a node with room, Hadoop takes the first container that it meets, unless that cannot be spared.
    fn stops_at_once(&self, heir: AppKey, on: &Node, books: &Books) -> bool {
        let met = on.containers().iter().filter(|key| !self.victims.is_doomed(**key));
        let verdicts = met.filter_map(|&key| {
            let found =
                books.container(key).filter(|found| found.is_guaranteed() && self.apps.contains_key(found.app()))?;
            let is_taken = found.is_live() && found.app() != heir && self.can_spare(key, found, &Amounts::ZERO, books);
            Some((self.is_master(key, found), is_taken))
        });
        verdicts.min().is_some_and(|(_, is_taken)| !is_taken)
    }

    /// Whether a container's leaf would still have what it wants of its minimum without it, and without those `taken`.
    /// Hadoop does not ask, so two leaves that lack theirs can take from each other for ever.
    fn keeps_minimum(
        &self,
        container: &Allocation,
        taken: &[(ContainerKey, &Allocation)],
        heir: AppKey,
        books: &Books,
    ) -> bool {
        let leaf = self.apps[container.app()].queue;
        let queue = &self.queues[leaf];
        if leaf == self.apps[heir].queue || queue.terms.min == Amounts::ZERO {
            return true;
        }
        let mut left = used_in(books, leaf) - container.size();
        queue.runnable.values().for_each(|app| left -= &self.apps[*app].doomed);
        let own = taken.iter().filter(|(_, taken)| self.apps[taken.app()].queue == leaf);
        own.for_each(|(_, taken)| left -= taken.size());
        let due = queue.terms.min.zip_with(&queue.demand, i64::min);
        let is_kept = |index| container.size().get(index) == 0 || left.get(index) >= due.get(index);
        (0..self.divided_types(queue.order)).all(is_kept)
    }

    fn is_master(&self, key: ContainerKey, container: &Allocation) -> bool {
        self.apps[container.app()].attempt.master.as_ref().is_some_and(|(master, _)| *master == key)
    }

    /// Whether a container's application would still have its share without it, and without `also`.
    fn can_spare(&self, key: ContainerKey, container: &Allocation, also: &Amounts, books: &Books) -> bool {
        let app = &self.apps[container.app()];
        let queue = &self.queues[app.queue];
        let takes_masters = self.config.preemption.as_ref().is_some_and(|settings| {
            settings.masters_by_queue.get(queue.path.as_str()).copied().unwrap_or(settings.masters)
        });
        let left = &(used_by(application(books, container.app())) - &app.doomed) - &(container.size() + also);
        queue.terms.is_preemptable
            && (takes_masters || !self.is_master(key, container))
            && self.ranking.level(queue.order, &left) >= queue.share_level(app, &self.ranking)
    }
}
