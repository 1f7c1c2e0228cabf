//! Which queue an application goes into, and who may put it there.

use super::{Fair, FairError, path};
use crate::{
    records::Text,
    scheduler::{AccessList, Books, QueueRight, User},
};

/// A placement rule, which answers with a queue or leaves the choice to the next rule.
///
/// Dots in the names of users and groups become `_dot_`.
///
/// ```
/// use worsted::scheduler::fair::{FairConfig, Rule};
///
/// // A declared queue that is named; otherwise the user's own, below that of their group.
/// let rules = vec![Rule::specified().declared_only(), Rule::user().below(Rule::primary_group())];
/// let config = FairConfig::default().placement(rules);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    source: Source,
    creates: bool,
    parent: Option<Box<Rule>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Source {
    Specified,
    User,
    PrimaryGroup,
    DeclaredGroup,
    Queue(Text),
    Reject,
}

impl Rule {
    const fn new(source: Source) -> Self {
        Self { source, creates: true, parent: None }
    }

    /// The queue that the submission names, unless that is `default` (`specified`).
    pub const fn specified() -> Self {
        Self::new(Source::Specified)
    }

    /// The queue named after the user (`user`).
    pub const fn user() -> Self {
        Self::new(Source::User)
    }

    /// The queue named after the user's first group (`primaryGroup`). A user in no group is refused.
    pub const fn primary_group() -> Self {
        Self::new(Source::PrimaryGroup)
    }

    /// The first declared queue named after any of the user's groups (`secondaryGroupExistingQueue`).
    pub const fn declared_group() -> Self {
        Self::new(Source::DeclaredGroup)
    }

    /// A fixed queue (`default`).
    pub fn queue(path: &str) -> Self {
        Self::new(Source::Queue(path::full(path).as_ref().into()))
    }

    /// Refuses the application (`reject`).
    pub const fn reject() -> Self {
        Self::new(Source::Reject)
    }

    /// Answers only with a declared queue (`create="false"`).
    #[must_use]
    pub fn declared_only(self) -> Self {
        Self { creates: false, ..self }
    }

    /// Looks for a user's or group's queue below the one that `parent` answers with, which must not be a leaf.
    #[must_use]
    pub fn below(self, parent: Self) -> Self {
        Self { parent: Some(Box::new(parent)), ..self }
    }

    fn is_sure(&self) -> bool {
        let own = match self.source {
            Source::Reject => true,
            Source::Specified | Source::DeclaredGroup => false,
            _ => self.creates,
        };
        own && self.parent.as_deref().is_none_or(Self::is_sure)
    }

    fn problem(&self) -> Option<&'static str> {
        let parent = self.parent.as_deref()?;
        if !matches!(self.source, Source::User | Source::PrimaryGroup | Source::DeclaredGroup) {
            Some("cannot have a parent rule")
        } else if parent.source == Source::Reject || parent.source == self.source {
            Some("has a parent rule that rejects, or is of its own kind")
        } else {
            parent.parent.as_ref().map(|_| "has a parent rule with a parent of its own")
        }
    }
}

pub(super) fn check(rules: &[Rule]) -> Result<(), FairError> {
    FairError::unless(!rules.is_empty(), "placement", "at least one rule")?;
    for (number, rule) in (1..).zip(rules) {
        let problem = rule.problem().or(match (rule.is_sure(), number == rules.len()) {
            (true, false) => Some("always answers, so the rules after it are never reached"),
            (false, true) => Some("is the last, but may not answer"),
            _ => None,
        });
        problem.map_or(Ok(()), |problem| Err(FairError::Rule { number, problem }))?;
    }
    Ok(())
}

impl Fair {
    /// The full name of the queue that the rules choose; `None` if they reject. An error is one in the submission.
    pub(super) fn place(&self, named: &str, user: &User, books: &Books) -> Result<Option<String>, Text> {
        for rule in self.config.placement.iter().take_while(|rule| rule.source != Source::Reject) {
            if let Some(queue) = self.answer(rule, named, user, books)? {
                return Ok(Some(queue));
            }
        }
        Ok(None)
    }

    fn answer(&self, rule: &Rule, named: &str, user: &User, books: &Books) -> Result<Option<String>, Text> {
        let find = |path: &str| self.find(path, books).map(|key| &self.queues[key]);
        let is_declared = |path: &String| find(path).is_some_and(|queue| queue.is_declared);
        let names = match &rule.source {
            Source::Specified if !path::has_clean_ends(named) => {
                return Err(format!("{named:?} is not a queue's name").into());
            }
            Source::PrimaryGroup if user.groups.is_empty() => return Err(format!("{} has no group", user.name).into()),
            Source::Specified if named.is_empty() => return Err("no queue is named".into()),
            Source::Specified if named != "default" => vec![named.to_owned()],
            Source::Specified | Source::Reject => Vec::new(),
            Source::Queue(path) => vec![path.to_string()],
            Source::User => vec![clean(&user.name)],
            Source::PrimaryGroup => vec![clean(&user.groups[0])],
            Source::DeclaredGroup => user.groups.iter().map(clean).collect(),
        };
        let parent = rule.parent.as_deref().map(|parent| self.answer(parent, named, user, books)).transpose()?;
        let mut paths = names.iter().filter_map(|name| match &parent {
            None => Some(path::full(name).into_owned()),
            Some(Some(parent)) if !find(parent).is_some_and(|queue| queue.is_leaf) => Some(format!("{parent}.{name}")),
            Some(_) => None,
        });
        Ok(paths.find(|path| (rule.creates && rule.source != Source::DeclaredGroup) || is_declared(path)))
    }

    /// Whether the list of the queue, or of one above it, has the user. The queue need not exist.
    pub(super) fn allows(&self, user: &User, right: QueueRight, path: &str) -> bool {
        path::descent(path).any(|path| {
            let list = self.config.declared.get(path).and_then(|queue| match right {
                QueueRight::Submit => queue.submitters.as_ref(),
                QueueRight::Administer => queue.administrators.as_ref(),
            });
            list.map_or(path == path::ROOT, |list: &AccessList| list.allows(user))
        })
    }

    pub(super) fn may_submit(&self, user: &User, path: &str) -> bool {
        self.allows(user, QueueRight::Submit, path) || self.allows(user, QueueRight::Administer, path)
    }
}

fn clean(name: &Text) -> String {
    path::trim(name).replace('.', "_dot_")
}
