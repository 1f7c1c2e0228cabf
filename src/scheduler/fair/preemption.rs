//! Choosing containers for starved applications, warning, killing, and handing the room over.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    Fair, Order,
    offer::{Choice, Offer, level_on},
    state::{Status, application, excess, node, used_by},
};
use crate::{
    collections::Map,
    records::Timestamp,
    scheduler::{
        Allocation, Amounts, AppKey, Books, ContainerKey, Ended, Locality, Node, NodeKey, OpenAsk, Transaction,
    },
};

/// The containers that have been warned, and the room that is promised.
#[derive(Debug, Default)]
pub(super) struct Victims {
    /// Each victim's key in `kills`.
    doomed: Map<ContainerKey, (Timestamp, u64)>,
    /// Victims, and whom they make room for.
    kills: BTreeMap<(Timestamp, u64), (ContainerKey, AppKey)>,
    chosen: u64,
    earmarks: Map<NodeKey, Vec<(AppKey, Amounts)>>,
}

impl Victims {
    pub(super) fn next_kill(&self) -> Option<Timestamp> {
        self.kills.first_key_value().map(|((due, _), _)| *due)
    }

    #[inline]
    pub(super) fn has_earmarks(&self, node: NodeKey) -> bool {
        !self.earmarks.is_empty() && self.earmarks.contains_key(&node)
    }

    fn earmarks_on(&self, node: NodeKey) -> &[(AppKey, Amounts)] {
        self.earmarks.get(&node).map_or(&[], Vec::as_slice)
    }

    pub(super) fn is_earmarked(&self, node: NodeKey, app: AppKey) -> bool {
        self.earmarks_on(node).iter().any(|(owner, _)| *owner == app)
    }

    #[inline]
    pub(super) fn use_earmark(&mut self, node: NodeKey, app: AppKey, size: &Amounts) {
        if self.has_earmarks(node) {
            self.retain_earmarks(node, |(owner, room)| {
                *room = if *owner == app { excess(room, size) } else { room.clone() };
                *room != Amounts::ZERO
            });
        }
    }

    pub(super) fn retain_earmarks(&mut self, node: NodeKey, keep: impl FnMut(&mut (AppKey, Amounts)) -> bool) {
        if let Some(earmarks) = self.earmarks.get_mut(&node) {
            earmarks.retain_mut(keep);
            if earmarks.is_empty() {
                self.earmarks.swap_remove(&node);
            }
        }
    }
}

/// Room wanted for some containers of one size.
struct Want<'a> {
    size: &'a Amounts,
    count: u32,
    /// Where to look, and where else if that would take an ApplicationMaster.
    nodes: Vec<NodeKey>,
    may_look_elsewhere: bool,
}

/// Containers on one node that together make room for one.
struct Selection {
    node: NodeKey,
    containers: Vec<ContainerKey>,
    masters: usize,
}

impl Fair {
    /// Looks for starved applications, and warns the containers that are to make room for them.
    pub(super) fn preempt_for_starved(&mut self, txn: &mut Transaction<'_>) {
        let now = txn.now();
        self.crowded_since = self.is_crowded(txn.books()).then(|| self.crowded_since.unwrap_or(now));
        let Some(settings) = self.config.preemption.as_ref().filter(|_| self.crowded_since.is_some()) else { return };
        let due = now + settings.wait_before_kill;
        let next_check = due + settings.wait_after_kill;
        self.arm_update(txn.books());
        for app in self.find_starved(txn.books()) {
            for container in self.choose_victims(app, due, txn.books()) {
                txn.warn_until_ended(container).expect("victims are live containers");
            }
            self.apps[app].starvation(now).next_check = next_check;
        }
    }

    pub(super) fn kill_victims(&mut self, txn: &mut Transaction<'_>) {
        while let Some(first) = self.victims.kills.first_entry().filter(|first| first.key().0 <= txn.now()) {
            let (container, heir) = first.remove();
            let is_needed = txn.books().application(heir).is_some_and(|heir| !heir.demand().is_empty());
            if is_needed || !self.config.is_standalone {
                txn.preempt(container).into_iter().for_each(|ended| self.note_ended(&ended, txn.books()));
            } else if let Some(spared) = txn.books().container(container) {
                self.victims.doomed.swap_remove(&container);
                self.apps[spared.app()].doomed -= spared.size();
            }
        }
    }

    #[inline]
    pub(super) fn note_ended(&mut self, ended: &Ended, books: &Books) {
        if !self.victims.doomed.is_empty()
            && let Some(kill) = self.victims.doomed.swap_remove(&ended.key)
        {
            self.victims.kills.remove(&kill);
            self.apps[ended.app].doomed -= &ended.size;
        }
        if ended.was_unseen {
            self.apps[ended.app].attempt.outline = None;
        }
        self.touch(ended.app, books);
    }

    /// Offers the node first to those for whom room was made on it, while they starve.
    pub(super) fn serve_earmarks(&mut self, offer: &Offer, txn: &mut Transaction<'_>) {
        let starves = |key: AppKey| {
            let app = self.apps.get(key).filter(|app| matches!(app.attempt.status, Status::Runnable(_)));
            app.is_some_and(|app| app.lack() != Amounts::ZERO && self.is_starved(app, application(txn.books(), key)))
        };
        let heirs = Vec::from_iter(
            self.victims.earmarks_on(offer.node).iter().map(|(app, _)| *app).filter(|app| starves(*app)),
        );
        self.victims.retain_earmarks(offer.node, |(app, _)| heirs.contains(app));
        for app in heirs {
            let (books, is_standalone) = (txn.books(), self.config.is_standalone);
            let is_welcome = !is_standalone || !application(books, app).blacklists(node(books, offer.node));
            while is_welcome && self.victims.is_earmarked(offer.node, app) {
                let Some(Choice::Take(key, level)) = self.choose(app, offer, txn.books()) else { break };
                let Ok(container) = txn.allocate_beside_hold(app, key, level) else { break };
                self.note_grant(app, key, level, container, txn.books());
            }
        }
    }

    fn choose_victims(&mut self, heir: AppKey, due: Timestamp, books: &Books) -> Vec<ContainerKey> {
        let mut chosen = Vec::new();
        for mut want in self.wants(heir, books) {
            let elsewhere = books.nodes().map(|(key, _)| key).filter(|_| want.may_look_elsewhere);
            let mut elsewhere = Vec::from_iter(elsewhere.filter(|key| want.nodes.binary_search(key).is_err()));
            want.nodes.reverse();
            elsewhere.reverse();
            for _ in 0..want.count {
                let Some(mut best) = self.best_selection(heir, want.size, &mut want.nodes, books) else { break };
                if best.masters > 0 {
                    let other = self.best_selection(heir, want.size, &mut elsewhere, books);
                    best = other.filter(|other| other.masters < best.masters).unwrap_or(best);
                }
                chosen.extend(&best.containers);
                self.doom(&best, heir, want.size, due, books);
            }
        }
        chosen
    }

    fn doom(&mut self, selection: &Selection, heir: AppKey, size: &Amounts, due: Timestamp, books: &Books) {
        let (victims, mut freed) = (&mut self.victims, Amounts::ZERO);
        for (key, container) in selection.containers.iter().filter_map(|key| Some((*key, books.container(*key)?))) {
            victims.chosen += 1;
            victims.doomed.insert(key, (due, victims.chosen));
            victims.kills.insert((due, victims.chosen), (key, heir));
            self.apps[container.app()].doomed += container.size();
            freed += container.size();
        }
        // Hadoop promises what the victims free, which may be more or less than the ask takes.
        let promised = if self.config.is_standalone { size } else { &freed };
        if *promised != Amounts::ZERO {
            let earmarks = victims.earmarks.entry(selection.node).or_default();
            match earmarks.iter_mut().find(|(app, _)| *app == heir) {
                Some((_, room)) => *room += promised,
                None => earmarks.push((heir, promised.clone())),
            }
        }
    }

    /// The whole containers that an application's lack covers, each ask at the nearest of its places that exist.
    fn wants<'b>(&self, heir: AppKey, books: &'b Books) -> Vec<Want<'b>> {
        let (app, in_books, is_standalone) = (&self.apps[heir], application(books, heir), self.config.is_standalone);
        let (mut lack, mut wants) = (app.lack(), Vec::new());
        let is_dominant = is_standalone && self.queues[app.queue].order == Order::Drf;
        for (_, ask) in in_books.demand().iter() {
            let size = &ask.any().size;
            // One type's lack is enough, but the dominant one's is the one that counts.
            let fraction = |index: &usize| size.get(*index) as f64 / books.capacity().get(*index).max(1) as f64;
            let lacking = (0..self.ranking.types).filter(|index| is_dominant && lack.get(*index) > 0);
            let index = lacking.max_by(|a, b| fraction(a).total_cmp(&fraction(b))).unwrap_or(0);
            let covered = lack.get(index).checked_div(size.get(index)).unwrap_or(0);
            let count = u32::try_from(covered).unwrap_or(u32::MAX).min(ask.any().count);
            let is_capped = || self.ascent(app.queue).any(|(_, queue)| !size.fits(&queue.terms.max));
            if count == 0 || (is_standalone && is_capped()) {
                continue;
            }
            lack = lack.zip_with(size, |lack, size| (lack - size * i64::from(count)).max(0));
            let is_usable = |on: &Node| !in_books.blacklists(on) && level_on(ask, on, Locality::Any).is_some();
            let nodes = nearest_nodes(ask, books, |on| !is_standalone || is_usable(on));
            let may_look_elsewhere = !is_standalone && ask.any().relax && nodes.len() < books.nodes().len();
            wants.push(Want { size, count, nodes, may_look_elsewhere });
        }
        wants
    }

    /// The selection with the fewest ApplicationMasters. `nodes` is searched from its end, and loses those with none.
    fn best_selection(
        &self,
        heir: AppKey,
        size: &Amounts,
        nodes: &mut Vec<NodeKey>,
        books: &Books,
    ) -> Option<Selection> {
        let mut best: Option<Selection> = None;
        for index in (0..nodes.len()).rev() {
            match self.select(heir, size, nodes[index], books) {
                Some(found) if found.masters == 0 => return Some(found),
                Some(found) => best = best.filter(|best| best.masters <= found.masters).or(Some(found)),
                None => _ = nodes.remove(index),
            }
        }
        best
    }

    /// Takes a node's containers, the newest first and ApplicationMasters last, until `size` fits.
    fn select(&self, heir: AppKey, size: &Amounts, key: NodeKey, books: &Books) -> Option<Selection> {
        let on = node(books, key);
        let all = || on.containers().iter().filter_map(|key| Some((*key, books.container(*key)?)));
        let is_leaving = |(key, found): &(_, &Allocation)| !found.is_live() || self.victims.doomed.contains_key(key);
        let mut room = on.free().clone();
        if self.config.is_standalone {
            all().filter(is_leaving).for_each(|(_, leaving)| room += leaving.size());
        }
        on.hold().into_iter().for_each(|hold| room -= &hold.size);
        self.victims.earmarks_on(key).iter().for_each(|(_, promised)| room -= promised);
        if self.config.is_standalone && size.fits(&room) {
            return Some(Selection { node: key, containers: Vec::new(), masters: 0 });
        } else if !self.config.is_standalone {
            room = excess(&room, &Amounts::ZERO);
        }

        let mut candidates = Vec::from_iter(all().filter(|found| !is_leaving(found) && found.1.app() != heir));
        candidates.sort_by_key(|(key, found)| (self.is_master(*key, found), Reverse((found.created(), found.id()))));
        let mut taken: Vec<(ContainerKey, &Allocation)> = Vec::new();
        let mut taken_from = Map::<AppKey, Amounts>::default();
        for (container, found) in candidates {
            let so_far = taken_from.entry(found.app()).or_default();
            let helps = !self.config.is_standalone || excess(size, &room) != excess(size, &(&room + found.size()));
            if helps && self.can_spare(container, found, so_far, books) {
                *so_far += found.size();
                room += found.size();
                taken.push((container, found));
            }
            if size.fits(&room) {
                // A later, larger victim can make earlier ones needless. The last one always stays.
                let last = taken.last().map(|(key, _)| *key);
                taken.retain(|(key, found)| {
                    let is_needless = Some(*key) != last && size.fits(&(&room - found.size()));
                    is_needless.then(|| room -= found.size()).is_none()
                });
                let masters = taken.iter().filter(|(key, found)| self.is_master(*key, found)).count();
                return Some(Selection { node: key, containers: taken.iter().map(|(key, _)| *key).collect(), masters });
            }
        }
        None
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
            && !self.ranking.is_below(queue.order, &left, &app.attempt.share)
    }
}

/// The usable nodes that an ask names as hosts; if there are none, those of its racks; or else all. They are by key.
fn nearest_nodes(ask: &OpenAsk, books: &Books, is_usable: impl Fn(&Node) -> bool) -> Vec<NodeKey> {
    let at = |level| {
        let is_named = |on: &Node| ask.entry(on, level).is_some_and(|entry| entry.count > 0) && is_usable(on);
        Vec::from_iter(books.nodes().filter(|(_, on)| is_named(on)).map(|(key, _)| key))
    };
    let mut levels = [Locality::Host, Locality::Rack, Locality::Any].into_iter().map(at);
    levels.find(|nodes| !nodes.is_empty()).unwrap_or_default()
}
