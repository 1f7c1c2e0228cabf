//! Allocation tags and node attributes, and the constraints that are judged by them.

use std::{collections::BTreeMap, sync::Arc};

use smallvec::SmallVec;

use super::{Amounts, AppKey, AskKey, AskUpdate, AuditError, Books, BooksError, Change, Node, NodeKey, Scheduler};
use crate::{
    collections::{Lookup, Map},
    records::{ApplicationId, Constraint, Namespace, Scope, Tagged, Text},
};

/// How a constraint may spell the name of an attribute that an operator has set.
const OPERATORS: &str = "rm.yarn.io/";

/// What an ask says beside its size and count, if it is a scheduling request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// The allocation tags of each of its containers.
    pub tags: Arc<[Text]>,
    /// What must hold of a node when one of them is placed there.
    pub constraint: Option<Constraint>,
}

/// For each tag, how many containers of each application carry it.
#[derive(Debug, Default)]
struct Counts(Map<Text, SmallVec<[(ApplicationId, u32); 1]>>);

impl Counts {
    fn add(&mut self, app: ApplicationId, tags: &[Text], change: i32) {
        for tag in tags {
            let owners = self.0.entry(tag.clone()).or_default();
            match owners.iter_mut().find(|(owner, _)| *owner == app) {
                Some((_, count)) => *count = count.saturating_add_signed(change),
                None => owners.push((app, change.max(0).unsigned_abs())),
            }
            owners.retain(|(_, count)| *count > 0);
            if owners.is_empty() {
                self.0.swap_remove(tag);
            }
        }
    }

    fn total(&self) -> u64 {
        self.0.values().flatten().map(|(_, count)| u64::from(*count)).sum()
    }
}

/// What constraints can ask about one node.
#[derive(Debug, Default)]
pub(super) struct NodeMarks {
    tags: Counts,
    attributes: BTreeMap<Text, Text>,
}

/// What they can ask about the rest.
#[derive(Debug, Default)]
pub(super) struct Marks {
    racks: Lookup<Text, Counts>,
    application_tags: Lookup<ApplicationId, Vec<Text>>,
}

impl Marks {
    pub(super) fn forget(&mut self, app: ApplicationId) {
        if !self.application_tags.is_empty() {
            self.application_tags.remove(&app);
        }
    }
}

impl Node {
    /// The value of one of its attributes, under the name that a constraint has for it.
    pub fn attribute(&self, name: &str) -> Option<&Text> {
        self.marks.as_ref()?.attributes.get(name.strip_prefix(OPERATORS).unwrap_or(name))
    }
}

impl Books {
    /// Whether `constraint` holds of `node`, for a container of `app`. A container's tags count from its grant until
    /// it no longer takes up room.
    pub fn holds(&self, constraint: &Constraint, app: ApplicationId, node: &Node) -> bool {
        match constraint {
            Constraint::Count { scope, of, min, max } => {
                let count = self.count_tagged(of, *scope, app, node);
                u64::from(*min) <= count && max.is_none_or(|max| count <= max.into())
            }
            Constraint::Attribute { name, value, is_equal } => (node.attribute(name) == Some(value)) == *is_equal,
            Constraint::Label(label) => self.partition(node.partition).label() == label,
            Constraint::And(parts) => parts.iter().all(|part| self.holds(part, app, node)),
            Constraint::Or(parts) => parts.iter().any(|part| self.holds(part, app, node)),
        }
    }

    fn count_tagged(&self, of: &Tagged, scope: Scope, asker: ApplicationId, node: &Node) -> u64 {
        let counts = match scope {
            Scope::Node => node.marks.as_ref().map(|marks| &marks.tags),
            Scope::Rack => self.marks.racks.get(&node.rack),
        };
        let is_counted = |owner: ApplicationId| match &of.namespace {
            Namespace::Own => owner == asker,
            Namespace::Others => owner != asker,
            Namespace::All => true,
            Namespace::Application(id) => owner == *id,
            Namespace::ApplicationTag(tag) => self
                .marks
                .application_tags
                .get(&owner)
                .is_some_and(|own| own.iter().any(|it| it.eq_ignore_ascii_case(tag))),
        };
        let owners = counts.and_then(|counts| counts.0.get(&of.tag)).into_iter().flatten();
        owners.filter(|(owner, _)| is_counted(*owner)).map(|(_, count)| u64::from(*count)).sum()
    }

    /// Whether a container with these terms, if any, may go on `node` now.
    #[inline]
    pub fn allows(&self, terms: Option<&Terms>, app: ApplicationId, node: &Node) -> bool {
        terms.and_then(|terms| terms.constraint.as_ref()).is_none_or(|constraint| self.holds(constraint, app, node))
    }

    /// Counts a container's tags on its node and rack, or with a `change` of -1 takes them off.
    #[cold]
    pub(super) fn count_tags(&mut self, node: NodeKey, app: ApplicationId, tags: &[Text], change: i32) {
        let node = &mut self.nodes[node];
        node.marks.get_or_insert_default().tags.add(app, tags, change);
        let rack = self.marks.racks.entry(node.rack.clone()).or_default();
        rack.add(app, tags, change);
        if rack.0.is_empty() {
            self.marks.racks.remove(&node.rack);
        }
    }

    pub(super) fn audit_tags(&self) -> Result<(), AuditError> {
        let mut racks = BTreeMap::new();
        for node in self.nodes.values() {
            let tags = node.containers.iter().filter_map(|key| self.containers[*key].tags());
            let carried: u64 = tags.map(|tags| tags.len() as u64).sum();
            let counted = node.marks.as_ref().map_or(0, |marks| marks.tags.total());
            AuditError::unless(carried == counted, || format!("the tags on {} are miscounted", node.host))?;
            if carried > 0 {
                *racks.entry(&node.rack).or_default() += carried;
            }
        }
        let counted: BTreeMap<_, _> = self.marks.racks.iter().map(|(rack, counts)| (rack, counts.total())).collect();
        AuditError::unless(counted == racks, || "the tags of a rack are not those of its nodes".to_owned())
    }
}

impl Scheduler {
    /// Replaces a node's attributes.
    pub fn set_attributes(&mut self, key: NodeKey, attributes: BTreeMap<Text, Text>) {
        if let Some(node) = self.books.nodes.get_mut(key) {
            node.marks.get_or_insert_default().attributes = attributes;
            self.tell(Change::NodeAttributes(key));
        }
    }

    /// Sets the tags by which a [`Namespace::ApplicationTag`] finds an application.
    pub fn tag_application(&mut self, app: AppKey, tags: Vec<Text>) {
        if let Some(application) = self.books.application(app) {
            self.books.marks.application_tags.insert(application.id(), tags);
        }
    }

    /// Sets the totals of scheduling requests, all or none. Each is for any place. Until its total is set to 0 from
    /// above that, a key keeps its size and terms, and takes no plain [ask](Self::ask).
    pub fn ask_with_terms(&mut self, app: AppKey, requests: &[(AskUpdate, Terms)]) -> Result<(), BooksError> {
        self.check_terms(app, requests)?;
        for (AskUpdate { key, entry, partition, .. }, terms) in requests {
            let demand = &mut self.books.apps[app].demand;
            let (before, is_known) = (demand.get(*key).map_or(0, |ask| ask.any().count), demand.terms(*key).is_some());
            if is_known && before == entry.count {
                continue;
            }
            demand.set_terms(*key, (entry.count > 0).then_some((&entry.size, terms)));
            self.books.set_any(app, *key, entry.clone(), *partition);
            self.tell(Change::Total { app, key: *key, partition: *partition, was_open: before > 0 });
        }
        self.tell(Change::Demand(app));
        Ok(())
    }

    /// Whether [`ask_with_terms`](Self::ask_with_terms) would succeed.
    pub(crate) fn check_terms(&self, app: AppKey, requests: &[(AskUpdate, Terms)]) -> Result<(), BooksError> {
        let demand =
            self.books.application(app).filter(|found| found.attempt.is_some()).ok_or(BooksError::Stale)?.demand();
        let mut first: Lookup<AskKey, (&Amounts, &Terms)> = Lookup::default();
        for (index, (update, terms)) in requests.iter().enumerate() {
            let is_small = terms.constraint.as_ref().is_none_or(|constraint| constraint.check().is_ok());
            if !(is_small && self.is_sound(update) && update.key.update.is_none()) {
                return Err(BooksError::Ask(index));
            }
            let (given, known) = ((&update.entry.size, terms), demand.sized_terms(update.key));
            let is_plain = known.is_none() && demand.has_entries(update.key);
            if is_plain || *first.entry(update.key).or_insert(known.unwrap_or(given)) != given {
                return Err(BooksError::KeyInUse(index));
            }
        }
        self.books.check_demand(app, requests.iter().map(|(update, _)| update).enumerate()).map_err(BooksError::Ask)
    }
}
