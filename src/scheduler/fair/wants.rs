//! Which of a starved application's asks get room made for them, and on which nodes.

use std::collections::BTreeSet;

use super::{
    Fair,
    offer::level_on,
    state::{application, node},
};
use crate::{
    collections::arrange,
    scheduler::{
        Amounts, AppKey, AskKey, Books, Entry, Locality, Node, NodeKey,
        hash_order::{bucket, node_hash, text_hash},
    },
};

/// Room wanted for some containers of one size.
pub(super) struct Want<'a> {
    pub(super) size: &'a Amounts,
    pub(super) count: u32,
    /// Where to look, in order, and where else if that would take an ApplicationMaster.
    pub(super) nodes: Vec<NodeKey>,
    pub(super) elsewhere: Vec<NodeKey>,
}

/// The places at which asks of one priority and size have been counted, so that none counts at two levels.
#[derive(Default)]
struct Counted<'a> {
    is_anywhere: bool,
    racks: BTreeSet<&'a str>,
    racks_of_hosts: BTreeSet<&'a str>,
}

impl<'a> Counted<'a> {
    fn admits(&mut self, level: Locality, rack: &'a str) -> bool {
        let (own, other) = match level {
            Locality::Any => {
                self.is_anywhere |= self.racks.is_empty() && self.racks_of_hosts.is_empty();
                return self.is_anywhere;
            }
            Locality::Rack => (&mut self.racks, &self.racks_of_hosts),
            Locality::Host => (&mut self.racks_of_hosts, &self.racks),
        };
        let is_admitted = !self.is_anywhere && !other.contains(rack);
        own.extend(is_admitted.then_some(rack));
        is_admitted
    }
}

impl Fair {
    /// The whole containers that an application's lack covers.
    pub(super) fn wants<'b>(&self, heir: AppKey, books: &'b Books) -> Vec<Want<'b>> {
        if self.config.is_standalone { self.usable_wants(heir, books) } else { self.wants_in_hash_order(heir, books) }
    }

    fn usable_wants<'b>(&self, heir: AppKey, books: &'b Books) -> Vec<Want<'b>> {
        let (app, in_books) = (&self.apps[heir], application(books, heir));
        let (mut lack, mut wants) = (app.lack(), Vec::new());
        let types = self.divided_types(self.queues[app.queue].order);
        for (_, ask) in in_books.demand().iter() {
            // Of the types that are lacked, the ask's dominant one counts.
            let size = &ask.any().size;
            let fraction = |index: &usize| size.get(*index) as f64 / books.capacity().get(*index).max(1) as f64;
            let lacked = (0..types).filter(|index| lack.get(*index) > 0);
            let index = lacked.max_by(|a, b| fraction(a).total_cmp(&fraction(b))).unwrap_or(0);
            let count = covered(&lack, ask.any(), index);
            let is_usable = |on: &Node| {
                size.fits(on.capacity()) && !in_books.blacklists(on) && level_on(ask, on, Locality::Any).is_some()
            };
            let nodes = books.nodes().filter(|(_, on)| is_usable(on)).map(|(key, _)| key);
            let nodes = if count > 0 { nodes.collect() } else { Vec::new() };
            if !nodes.is_empty() {
                lack = less(&lack, size, count);
                wants.push(Want { size, count, nodes, elsewhere: Vec::new() });
            }
        }
        wants
    }

    /// Hadoop meets asks, places and nodes in the order of its hash tables, which is the same in every run.
    fn wants_in_hash_order<'b>(&self, heir: AppKey, books: &'b Books) -> Vec<Want<'b>> {
        let mut lack = self.apps[heir].lack();
        if lack.memory() < books.minimum_allocation().memory() {
            return Vec::new();
        }
        let mut joined = Vec::from_iter(books.nodes().map(|(key, _)| key));
        arrange(&mut joined, |key| self.node_numbers[*key]);
        let mut all = joined.clone();
        all.sort_by_cached_key(|key| bucket(node_hash(node(books, *key).host()), self.most_nodes));
        let mut asks = Vec::from_iter(application(books, heir).demand().iter());
        let keys = asks.len();
        arrange(&mut asks, |(key, _)| bucket(key_hash(*key), keys + 1));

        let mut wants = Vec::new();
        let mut counted: Vec<((i32, &Amounts), Counted<'_>)> = Vec::new();
        for (key, ask) in asks {
            let mut places = Vec::from_iter(ask.named().map(|(name, entry)| (name.as_str(), entry)));
            places.push(("*", ask.any()));
            arrange(&mut places, |(name, _)| bucket(text_hash(name), ask.places() + 2));
            for (name, entry) in places {
                if lack.memory() < entry.size.memory() {
                    continue;
                }
                let named = |of: fn(&Node) -> &str| {
                    Vec::from_iter(joined.iter().copied().filter(|key| of(node(books, *key)) == name))
                };
                let (level, nodes) = match named(|on| on.host()) {
                    _ if name == "*" => (Locality::Any, all.clone()),
                    hosts if hosts.is_empty() => (Locality::Rack, named(|on| on.rack())),
                    hosts => (Locality::Host, hosts),
                };
                let Some(rack) = nodes.first().map(|key| node(books, *key).rack()) else { continue };
                let kind = (key.priority, &entry.size);
                let at = counted.iter().position(|(known, _)| *known == kind).unwrap_or_else(|| {
                    counted.push((kind, Counted::default()));
                    counted.len() - 1
                });
                if counted[at].1.admits(level, rack) {
                    // Hadoop forgets that an ask is strict when it cuts its count.
                    let count = covered(&lack, entry, 0);
                    let relaxes = level != Locality::Any && (entry.relax || count < entry.count);
                    let elsewhere = all.iter().copied().filter(|key| relaxes && !nodes.contains(key)).collect();
                    lack = less(&lack, &entry.size, count);
                    wants.extend((count > 0).then_some(Want { size: &entry.size, count, nodes, elsewhere }));
                }
            }
        }
        wants
    }
}

/// How many of an entry's containers the lack of one type covers.
fn covered(lack: &Amounts, entry: &Entry, index: usize) -> u32 {
    let covered = lack.get(index).checked_div(entry.size.get(index)).unwrap_or(0);
    u32::try_from(covered).unwrap_or(u32::MAX).min(entry.count)
}

fn less(lack: &Amounts, size: &Amounts, count: u32) -> Amounts {
    lack.zip_with(size, |lack, size| lack.saturating_sub(size.saturating_mul(count.into())).max(0))
}

fn key_hash(key: AskKey) -> u32 {
    let priority = 9511_u32.wrapping_mul(517_861).wrapping_add(key.priority.cast_unsigned());
    let id = key.request_id.cast_unsigned();
    priority.wrapping_mul(31).wrapping_add((id ^ id >> 32) as u32).wrapping_mul(31)
}
