//! Rules that choose a submission's queue.

use super::{Capacity, CapacityConfig, CapacityError, Problem, QueueConfig};
use crate::{
    records::Text,
    scheduler::{Admission, Books},
};

const VARIABLES: [&str; 6] = ["%user", "%primary_group", "%secondary_group", "%application", "%specified", "%default"];

/// Sends some submissions to a queue (`queue-mappings`).
///
/// The target's first part names an existing queue, as a submission would. Any part can be `%user`, `%primary_group`,
/// `%secondary_group` (the first other group that has a queue there), `%application`, `%specified` or `%default`.
/// If that gives no leaf, and none can be created, the submission goes to `root.default`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    subject: Subject,
    target: Text,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Subject {
    Everyone,
    User(Text),
    Group(Text),
    Application(Text),
}

impl Mapping {
    /// For every submission (`u:%user:TARGET`).
    pub fn everyone(target: impl Into<Text>) -> Self {
        Self { subject: Subject::Everyone, target: target.into() }
    }

    /// For one user (`u:NAME:TARGET`).
    pub fn user(name: impl Into<Text>, target: impl Into<Text>) -> Self {
        Self { subject: Subject::User(name.into()), target: target.into() }
    }

    /// For the members of a group (`g:NAME:TARGET`).
    pub fn group(name: impl Into<Text>, target: impl Into<Text>) -> Self {
        Self { subject: Subject::Group(name.into()), target: target.into() }
    }

    /// For applications with this name (`queue-placement-rules.app-name`).
    pub fn application(name: impl Into<Text>, target: impl Into<Text>) -> Self {
        Self { subject: Subject::Application(name.into()), target: target.into() }
    }

    fn matches(&self, admission: &Admission) -> bool {
        match &self.subject {
            Subject::Everyone => true,
            Subject::User(name) => admission.user.name == *name,
            Subject::Group(name) => admission.user.groups.contains(name),
            Subject::Application(name) => admission.name == *name,
        }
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
    fn new(path: &'a str, is_leaf: bool, queue: &QueueConfig) -> Self {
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
    let find = |name: &str| {
        let mut named = queues.iter().filter(|(path, queue)| path == name || (name != "root" && queue.name == name));
        let (path, queue) = named.next().filter(|_| named.next().is_none())?;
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
    match config.mappings.iter().find(|mapping| !is_valid(&mapping.target)) {
        Some(mapping) => Err(CapacityError::new("", "queue-mappings", Problem::Target(mapping.target.clone()))),
        None => Ok(()),
    }
}

impl Capacity {
    /// The full name of the leaf that the first matching mapping gives. The error is its unusable target.
    pub(super) fn map(&self, admission: &Admission, books: &Books) -> Result<Option<String>, String> {
        let applies = self.config.mappings_override || admission.queue == "default";
        let Some(mapping) = self.config.mappings.iter().find(|mapping| applies && mapping.matches(admission)) else {
            return Ok(None);
        };
        let find = |name: &str| {
            let queue = &self.queues[self.find(name, books)?];
            Some(Found::new(&queue.path, queue.leaf.is_some(), &queue.settings))
        };
        let clean = |name: &Text| name.replace('.', "_dot_");
        let (mut target, groups) = (String::new(), &admission.user.groups);
        for part in mapping.target.split('.') {
            let has_queue = |group: &String| find(&format!("{target}{group}")).is_some();
            target += &match part {
                "%user" => clean(&admission.user.name),
                "%primary_group" if !groups.is_empty() => clean(&groups[0]),
                "%secondary_group" if !groups.is_empty() => {
                    groups[1..].iter().map(clean).find(has_queue).unwrap_or_default()
                }
                "%application" => admission.name.to_string(),
                "%specified" if admission.queue == "default" => String::new(),
                "%specified" => admission.queue.to_string(),
                "%default" => "root.default".to_owned(),
                part => part.to_owned(),
            };
            target.push('.');
        }
        target.pop();
        let fallback = || find("root.default").filter(|queue| queue.is_leaf).map(|queue| queue.path.to_owned());
        leaf_for(&target, &find).or_else(fallback).map(Some).ok_or(target)
    }
}
