//! The text form of constraints, as the distributed shell's `placement_spec` has it.

use std::{fmt, str::FromStr};

use super::{Constraint, ConstraintTooLarge, Namespace, Scope, Tagged};
use crate::records::Text;

/// The longest text that is read.
const MAX_BYTES: usize = 64 * 1024;
/// The attribute by which YARN names a node's label.
const LABEL: &str = "yarn_node_partition/";
/// The upper bound that YARN takes for none.
const UNBOUNDED: u32 = i32::MAX as u32;

/// Text that is not a [`Constraint`] or a [`PlacementSpec`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseConstraintError {
    /// A part of it is not what belongs there.
    #[error("expected {expected} at character {at}, but found {found:?}")]
    Expected {
        /// What belongs there.
        expected: &'static str,
        /// Where the part starts, from 1.
        at: usize,
        /// The part, or its first 60 characters.
        found: String,
    },
    /// It has more than 64 KiB.
    #[error("the text is longer than {MAX_BYTES} bytes")]
    TooLong,
    /// It has too many terms or levels.
    #[error(transparent)]
    TooLarge(#[from] ConstraintTooLarge),
}

/// So many containers with one allocation tag, and their constraint.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct TaggedGroup {
    /// The tag.
    pub tag: Text,
    /// How many containers.
    pub count: u32,
    /// What must hold of each one's node.
    pub constraint: Option<Constraint>,
}

/// The distributed shell's `placement_spec`.
///
/// ```
/// use worsted::records::{Constraint, PlacementSpec, Scope};
///
/// let PlacementSpec::Groups(groups) = "zk(3),NOTIN,NODE,zk:hbase(5),IN,RACK,zk".parse()? else { panic!() };
/// assert_eq!((groups[1].count, &groups[1].constraint), (5, &Some(Constraint::with(Scope::Rack, "zk"))));
/// assert_eq!("java=17".parse(), Ok(PlacementSpec::Everywhere(Constraint::attribute("java", "17"))));
/// # Ok::<(), worsted::records::ParseConstraintError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum PlacementSpec {
    /// `TAG(COUNT),CONSTRAINT:…`, in which the constraints are optional.
    Groups(Vec<TaggedGroup>),
    /// A constraint alone, for every container.
    Everywhere(Constraint),
}

/// Reads parts of one text, and knows where each lies in it.
struct Reader<'t>(&'t str);

type Parsed<T> = Result<T, ParseConstraintError>;

impl<'t> Reader<'t> {
    fn of(text: &'t str) -> Parsed<Self> {
        if text.len() > MAX_BYTES { Err(ParseConstraintError::TooLong) } else { Ok(Self(text)) }
    }

    /// `part` is a slice of the text.
    fn expected(&self, expected: &'static str, part: &str) -> ParseConstraintError {
        let before = &self.0[..part.as_ptr().addr() - self.0.as_ptr().addr()];
        ParseConstraintError::Expected {
            expected,
            at: before.chars().count() + 1,
            found: part.chars().take(60).collect(),
        }
    }

    /// The parts between the colons that no bracket encloses.
    fn alternatives(&self, text: &'t str) -> Parsed<Vec<&'t str>> {
        let (mut parts, mut start, mut open) = (Vec::new(), 0, Vec::new());
        for (at, symbol) in text.char_indices() {
            match symbol {
                '(' => open.push(at),
                ')' => _ = open.pop().ok_or_else(|| self.expected("no more closing brackets", &text[at..]))?,
                ':' if open.is_empty() => parts.push(&text[std::mem::replace(&mut start, at + 1)..at]),
                _ => {}
            }
        }
        if let Some(&at) = open.first() {
            return Err(self.expected("a bracket that is closed", &text[at..]));
        }
        parts.push(&text[start..]);
        parts.retain(|part| !part.trim().is_empty());
        if parts.is_empty() { Err(self.expected("a constraint", text)) } else { Ok(parts) }
    }

    fn checked(&self, text: &'t str) -> Parsed<Constraint> {
        let constraint = self.constraint(text, Constraint::MAX_DEPTH)?;
        constraint.check()?;
        Ok(constraint)
    }

    fn constraint(&self, text: &'t str, levels: usize) -> Parsed<Constraint> {
        let (text, levels) = (text.trim(), levels.checked_sub(1).ok_or(ConstraintTooLarge)?);
        if let Some((word, rest)) = text.split_once('(') {
            let join = match word.trim().to_ascii_lowercase().as_str() {
                "and" => Constraint::And,
                "or" => Constraint::Or,
                _ => return Err(self.expected("AND or OR before the bracket", word)),
            };
            let inner = rest.strip_suffix(')').ok_or_else(|| self.expected("a closing bracket at the end", rest))?;
            let parts = self.alternatives(inner)?.into_iter().map(|part| self.constraint(part, levels));
            return parts.collect::<Parsed<_>>().map(join);
        }
        if let Some(at) = text.find([':', ')']) {
            return Err(self.expected("one constraint, or several inside AND(…) or OR(…)", &text[at..]));
        }
        let words: Vec<_> = text.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
        let first = words.first().copied().unwrap_or(text);
        match (first.to_ascii_lowercase().as_str(), &words[..]) {
            ("in", [_, scope, tags @ ..]) if !tags.is_empty() => self.counts(scope, tags, 1, None),
            ("notin", [_, scope, tags @ ..]) if !tags.is_empty() => self.counts(scope, tags, 0, Some(0)),
            ("in" | "notin", _) => Err(self.expected("IN or NOTIN, a scope and a tag, as in NOTIN,NODE,zk", text)),
            ("cardinality", [_, scope, tags @ .., min, max]) if !tags.is_empty() => {
                let (min, max) = (self.number(min)?, Some(self.number(max)?).filter(|max| *max < UNBOUNDED));
                self.counts(scope, tags, min, max)
            }
            ("cardinality", _) => {
                Err(self.expected("a scope, a tag and two bounds, as in CARDINALITY,NODE,zk,0,2", text))
            }
            (_, [_, more @ ..]) if first.contains('=') => self.attribute(first, more),
            _ => Err(self.expected("IN, NOTIN, CARDINALITY, AND(…), OR(…), NAME=VALUE or NAME!=VALUE", first)),
        }
    }

    fn number(&self, word: &str) -> Parsed<u32> {
        word.trim().parse().map_err(|_| self.expected("a whole number from 0 up", word))
    }

    fn counts(&self, scope: &str, tags: &[&str], min: u32, max: Option<u32>) -> Parsed<Constraint> {
        let scope = match scope.to_ascii_lowercase().as_str() {
            "node" => Scope::Node,
            "rack" => Scope::Rack,
            _ => return Err(self.expected("NODE or RACK", scope)),
        };
        let each = tags.iter().map(|tag| Ok(Constraint::Count { scope, of: self.tagged(tag)?, min, max }));
        Ok(joined(each.collect::<Parsed<_>>()?, Constraint::And))
    }

    fn tagged(&self, word: &str) -> Parsed<Tagged> {
        let Some((prefix, tag)) = word.rsplit_once('/') else { return Ok(word.into()) };
        let namespace = match (prefix, prefix.split_once('/')) {
            ("self", _) => Namespace::Own,
            ("not-self", _) => Namespace::Others,
            ("all", _) => Namespace::All,
            (_, Some(("app-id", id))) => {
                Namespace::Application(id.parse().map_err(|_| self.expected("an application's id", id))?)
            }
            (_, Some(("app-tag", tag))) if !tag.is_empty() => Namespace::ApplicationTag(tag.into()),
            _ => return Err(self.expected("self, not-self, all, app-id/ID or app-tag/TAG before the tag", prefix)),
        };
        if tag.is_empty() { Err(self.expected("a tag after the namespace", word)) } else { Ok(namespace.tag(tag)) }
    }

    /// `NAME=VALUE` or `NAME!=VALUE`, and further values that count alike.
    fn attribute(&self, test: &str, more: &[&str]) -> Parsed<Constraint> {
        let (name, value) = test.split_once('=').unwrap_or((test, test));
        let (name, is_equal) = name.strip_suffix('!').map_or((name.trim(), true), |name| (name.trim(), false));
        if name == LABEL && is_equal && more.is_empty() {
            return Ok(Constraint::Label(value.trim().into()));
        }
        if name.is_empty() || name == LABEL || value.trim().is_empty() || value.contains('=') {
            return Err(self.expected("NAME=VALUE or NAME!=VALUE", test));
        }
        if let Some(second) = more.iter().find(|value| value.contains('=')) {
            return Err(self.expected("another value; two tests go inside AND(…) or OR(…)", second));
        }
        let values = [value.trim()].into_iter().chain(more.iter().copied());
        let each = values.map(|value| Constraint::Attribute { name: name.into(), value: value.into(), is_equal });
        Ok(joined(each.collect(), if is_equal { Constraint::Or } else { Constraint::And }))
    }

    /// The group that `text` describes, if it starts like one.
    fn group(&self, text: &'t str) -> Parsed<Option<TaggedGroup>> {
        let Some((tag, (count, rest))) =
            text.split_once('(').and_then(|(tag, rest)| Some((tag.trim(), rest.split_once(')')?)))
        else {
            return Ok(None);
        };
        if ["and", "or"].iter().any(|word| tag.eq_ignore_ascii_case(word)) && count.contains([',', '=', '(']) {
            return Ok(None);
        }
        if tag.is_empty() || tag.contains([',', '/', '=']) {
            return Err(self.expected("a tag without , / or = before the bracket", tag));
        }
        let constraint = match rest.trim().strip_prefix(',') {
            Some(constraint) => Some(self.checked(constraint)?),
            None if rest.trim().is_empty() => None,
            None => return Err(self.expected("a comma and a constraint", rest)),
        };
        Ok(Some(TaggedGroup { tag: tag.into(), count: self.number(count)?, constraint }))
    }
}

fn joined(parts: Vec<Constraint>, join: fn(Vec<Constraint>) -> Constraint) -> Constraint {
    <[_; 1]>::try_from(parts).map_or_else(join, |[only]| only)
}

impl FromStr for Constraint {
    type Err = ParseConstraintError;

    fn from_str(text: &str) -> Parsed<Self> {
        Reader::of(text)?.checked(text)
    }
}

impl FromStr for PlacementSpec {
    type Err = ParseConstraintError;

    fn from_str(text: &str) -> Parsed<Self> {
        let reader = Reader::of(text)?;
        let (parts, mut groups) = (reader.alternatives(text)?, Vec::new());
        for part in &parts {
            match reader.group(part)? {
                Some(group) => groups.push(group),
                None if parts.len() == 1 => return reader.checked(part).map(Self::Everywhere),
                None => return Err(reader.expected("a tag and a count, as in zk(3)", part)),
            }
        }
        Ok(Self::Groups(groups))
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Node => "NODE",
            Self::Rack => "RACK",
        })
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own => f.write_str("self"),
            Self::Others => f.write_str("not-self"),
            Self::All => f.write_str("all"),
            Self::Application(id) => write!(f, "app-id/{id}"),
            Self::ApplicationTag(tag) => write!(f, "app-tag/{tag}"),
        }
    }
}

impl fmt::Display for Tagged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Namespace::Own => self.tag.fmt(f),
            other => write!(f, "{other}/{}", self.tag),
        }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count { scope, of, min: 1, max: None } => write!(f, "IN,{scope},{of}"),
            Self::Count { scope, of, min: 0, max: Some(0) } => write!(f, "NOTIN,{scope},{of}"),
            Self::Count { scope, of, min, max } => {
                write!(f, "CARDINALITY,{scope},{of},{min},{}", max.unwrap_or(UNBOUNDED))
            }
            Self::Attribute { name, value, is_equal } => {
                write!(f, "{name}{}={value}", if *is_equal { "" } else { "!" })
            }
            Self::Label(label) => write!(f, "{LABEL}={label}"),
            Self::And(parts) | Self::Or(parts) => {
                f.write_str(if matches!(self, Self::And(_)) { "AND(" } else { "OR(" })?;
                for (index, part) in parts.iter().enumerate() {
                    write!(f, "{}{part}", if index == 0 { "" } else { ":" })?;
                }
                f.write_str(")")
            }
        }
    }
}
