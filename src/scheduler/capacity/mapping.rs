//! Rules that choose a submission's queue.

use super::{Capacity, CapacityConfig, CapacityError, CapacityQueue, Problem};
use crate::{
    collections::Map,
    records::Text,
    scheduler::{Admission, Books},
};

const VARIABLES: [&str; 6] = ["%user", "%primary_group", "%secondary_group", "%application", "%specified", "%default"];

/// Sends some submissions to a queue, or refuses them (`queue-mappings`, `mapping-rule-json`).
///
/// ```
/// use worsted::scheduler::capacity::{Fallback, Mapping, Target};
///
/// let rules = [
///     Mapping::user("mallory", Target::Reject),
///     Mapping::everyone("root.teams.%primary_group").creates(false).otherwise(Fallback::Skip),
///     Mapping::everyone("root.users.%user"),
/// ];
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    subject: Subject,
    target: Target,
    creates: bool,
    fallback: Fallback,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Subject {
    Everyone,
    User(Text),
    Group(Text),
    Application(Text),
}

/// What a [`Mapping`] does with a submission. Text converts to a queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// Sends it to this leaf. The first part names an existing queue, as a submission would. Any part can be `%user`,
    /// `%primary_group`, `%secondary_group` (the first other group that has a queue there), `%application`,
    /// `%specified` or `%default`.
    Queue(Text),
    /// Refuses it.
    Reject,
    /// Passes it on to the next mapping, with this in place of `root.default` as its `%default`.
    NewDefault(Text),
}

impl<T: Into<Text>> From<T> for Target {
    fn from(queue: T) -> Self {
        Self::Queue(queue.into())
    }
}

/// What a [`Mapping`] does if its target is no leaf, and none can be created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    /// Sends the submission to `%default`, or refuses it if that is no leaf either.
    DefaultQueue,
    /// Passes it on to the next mapping.
    Skip,
    /// Refuses it.
    Reject,
}

impl Mapping {
    fn new(subject: Subject, target: impl Into<Target>) -> Self {
        Self { subject, target: target.into(), creates: true, fallback: Fallback::DefaultQueue }
    }

    /// For every submission (`u:%user:TARGET`).
    pub fn everyone(target: impl Into<Target>) -> Self {
        Self::new(Subject::Everyone, target)
    }

    /// For one user (`u:NAME:TARGET`).
    pub fn user(name: impl Into<Text>, target: impl Into<Target>) -> Self {
        Self::new(Subject::User(name.into()), target)
    }

    /// For the members of a group (`g:NAME:TARGET`).
    pub fn group(name: impl Into<Text>, target: impl Into<Target>) -> Self {
        Self::new(Subject::Group(name.into()), target)
    }

    /// For applications with this name (`queue-placement-rules.app-name`).
    pub fn application(name: impl Into<Text>, target: impl Into<Target>) -> Self {
        Self::new(Subject::Application(name.into()), target)
    }

    /// Whether its target may be a queue that has yet to be created. Default: yes (`create`).
    #[must_use]
    pub fn creates(self, creates: bool) -> Self {
        Self { creates, ..self }
    }

    /// What it does if its target is no leaf. Default: [`Fallback::DefaultQueue`] (`fallbackResult`).
    #[must_use]
    pub fn otherwise(self, fallback: Fallback) -> Self {
        Self { fallback, ..self }
    }

    fn matches(&self, variables: &Variables) -> bool {
        let Admission { user, name: application, .. } = variables.admission;
        match &self.subject {
            Subject::Everyone => true,
            Subject::User(name) => user.name == *variables.expand(name),
            Subject::Group(name) => user.groups.contains(&variables.expand(name).into()),
            Subject::Application(name) => *application == *variables.expand(name),
        }
    }
}

/// What the variables stand for in one submission.
struct Variables<'a> {
    admission: &'a Admission,
    default: String,
}

/// A user's or group's name as a part of a queue's.
fn undotted(name: &str) -> String {
    name.replace('.', "_dot_")
}

impl Variables<'_> {
    /// A user in no group has neither of the groups' variables, and a secondary group depends on where it stands.
    fn get(&self, variable: &str) -> Option<String> {
        let Admission { user, name, queue, .. } = self.admission;
        match variable {
            "%user" => Some(undotted(&user.name)),
            "%primary_group" => user.groups.first().map(|group| undotted(group)),
            "%secondary_group" => (user.groups.len() == 1).then(String::new),
            "%application" => Some(name.to_string()),
            "%specified" => Some(if *queue == "default" { String::new() } else { queue.to_string() }),
            "%default" => Some(self.default.clone()),
            _ => None,
        }
    }

    /// `text` with the variables replaced wherever they stand.
    fn expand(&self, text: &str) -> String {
        let mut pieces = text.split('%');
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |done, piece| {
            let replace = |name: &&str| Some((piece.strip_prefix(&name[1..])?, self.get(name)?));
            let (rest, value) = VARIABLES.iter().find_map(replace).unwrap_or_else(|| (piece, "%".to_owned()));
            done + &value + rest
        })
    }

    /// `target` with those of its parts replaced that are variables.
    fn path(&self, target: &str, exists: impl Fn(&str) -> bool) -> String {
        let (mut path, groups) = (String::new(), &self.admission.user.groups);
        for part in target.split('.') {
            let has_queue = |group: &String| exists(&format!("{path}{group}"));
            path += &match part {
                "%secondary_group" if groups.len() > 1 => {
                    groups[1..].iter().map(|group| undotted(group)).find(has_queue).unwrap_or_default()
                }
                part => self.get(part).unwrap_or_else(|| part.to_owned()),
            };
            path.push('.');
        }
        path.pop();
        path
    }
}

/// What is known of a queue.
#[derive(Clone, Copy)]
struct Found<'a> {
    path: &'a str,
    is_leaf: bool,
    /// If it makes queues, whether only mapped ones.
    makes: Option<bool>,
}

impl<'a> Found<'a> {
    fn new(path: &'a str, is_leaf: bool, queue: &CapacityQueue) -> Self {
        Self { path, is_leaf, makes: queue.auto_create.as_ref().map(|auto| auto.is_mapped) }
    }
}

/// `target` with its first part replaced by that queue's full name.
fn in_full<'a>(target: &str, find: &impl Fn(&str) -> Option<Found<'a>>) -> Option<String> {
    let (first, rest) = target.split_at(target.find('.').unwrap_or(target.len()));
    Some(format!("{}{rest}", find(first)?.path))
}

/// The full name of `target`, if that is a leaf or could be created as one.
fn leaf_for<'a>(target: &str, find: &impl Fn(&str) -> Option<Found<'a>>) -> Option<String> {
    let path = in_full(target, find).filter(|path| !path.split('.').any(str::is_empty))?;
    let mut upward = std::iter::successors(Some(&path[..]), |path| Some(path.rsplit_once('.')?.0)).map(find);
    let is_usable = match (upward.next().flatten(), upward.next().flatten(), upward.next().flatten()) {
        (Some(queue), ..) => queue.is_leaf,
        (None, Some(parent), _) => parent.makes.is_some(),
        (None, None, grandparent) => grandparent.is_some_and(|queue| queue.makes == Some(false)),
    };
    is_usable.then_some(path)
}

/// Refuses a mapping whose target can never be a leaf.
pub(super) fn check_mappings(config: &CapacityConfig) -> Result<(), CapacityError> {
    let mut queues = vec![("root".to_owned(), &config.root)];
    let mut next = 0;
    while let Some((path, queue)) = queues.get(next).cloned().filter(|_| !config.mappings.is_empty()) {
        queues.extend(queue.children.iter().map(|child| (format!("{path}.{}", child.name), child)));
        next += 1;
    }
    // By full name and by last part, with `None` for a last part that several have.
    let mut named = Map::default();
    for (path, queue) in &queues {
        named.entry(queue.name.as_str()).and_modify(|found| *found = None).or_insert(Some((path, queue)));
    }
    named.extend(queues.iter().map(|(path, queue)| (path.as_str(), Some((path, queue)))));
    let find = |name: &str| {
        let (path, queue) = (*named.get(name)?)?;
        Some(Found::new(path, queue.is_leaf(), queue))
    };
    let is_valid = |target: &str| {
        let fixed: Vec<_> = target.split('.').take_while(|part| !VARIABLES.contains(part)).collect();
        let queue_at = |parts: &[&str]| find(&in_full(&parts.join("."), &find)?);
        if fixed.len() == target.split('.').count() {
            return leaf_for(target, &find).is_some();
        }
        fixed.split_last().is_none_or(|(_, above)| match queue_at(&fixed) {
            Some(queue) => !queue.is_leaf,
            None => queue_at(above).is_some_and(|queue| queue.makes.is_some()),
        })
    };
    config.mappings.iter().try_for_each(|mapping| match &mapping.target {
        Target::Queue(target) if !is_valid(target) => {
            Err(CapacityError::new("", "queue-mappings", Problem::Target(target.clone())))
        }
        _ => Ok(()),
    })
}

impl Capacity {
    /// The full name of the leaf that the mappings give, if any. The error says why they refuse the submission.
    pub(super) fn map(&self, admission: &Admission, books: &Books) -> Result<Option<String>, String> {
        if self.config.mappings.is_empty() || !(self.config.mappings_override || admission.queue == "default") {
            return Ok(None);
        }
        let find = |name: &str| {
            let queue = &self.queues[self.find(name, books)?];
            Some(Found::new(&queue.path, queue.leaf.is_some(), &queue.settings))
        };
        let leaf = |target: &str, creates: bool| leaf_for(target, &find).filter(|path| creates || find(path).is_some());
        let mut variables = Variables { admission, default: "root.default".to_owned() };
        for (number, mapping) in (1..).zip(&self.config.mappings) {
            let target = match &mapping.target {
                _ if !mapping.matches(&variables) => continue,
                Target::Queue(target) => variables.path(target, |path| find(path).is_some()),
                Target::Reject => return Err(format!("mapping {number} refuses it")),
                Target::NewDefault(queue) => {
                    variables.default = variables.expand(queue);
                    continue;
                }
            };
            let found = match (leaf(&target, mapping.creates), mapping.fallback) {
                (None, Fallback::Skip) => continue,
                (None, Fallback::DefaultQueue) => leaf(&variables.default, false),
                (found, _) => found,
            };
            return found.map(Some).ok_or_else(|| format!("mapping {number} gives {target:?}, which is no leaf"));
        }
        Ok(None)
    }
}
