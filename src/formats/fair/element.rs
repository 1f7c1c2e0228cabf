//! An element of an allocation file, whose text is read as Hadoop reads it there.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr, time::Duration};

use crate::{
    formats::{Origin, SettingError, Unsupported, java, xml::Source},
    records::secs,
};

#[derive(Clone, Copy)]
pub(super) struct Element<'a> {
    pub(super) node: roxmltree::Node<'a, 'a>,
    pub(super) source: &'a Source,
    /// The queue that it is in; empty for none.
    pub(super) queue: &'a str,
}

impl<'a> Element<'a> {
    pub(super) fn name(&self) -> &'a str {
        self.node.tag_name().name()
    }

    pub(super) fn attribute(&self, name: &str) -> &'a str {
        self.node.attribute(name).unwrap_or_default()
    }

    pub(super) fn children(self) -> impl DoubleEndedIterator<Item = Self> {
        self.node.children().filter(roxmltree::Node::is_element).map(move |node| Self { node, ..self })
    }

    /// The text before its first child element, with its outer spaces.
    pub(super) fn raw_text(&self) -> Result<String, SettingError> {
        let parts = self.node.children().filter(|node| !node.is_comment()).take_while(roxmltree::Node::is_text);
        let text: String = parts.filter_map(|node| node.text()).collect();
        if text.is_empty() { Err(self.error("it has no value")) } else { Ok(text) }
    }

    pub(super) fn text(&self) -> Result<String, SettingError> {
        Ok(java::trim(&self.raw_text()?).to_owned())
    }

    fn integer<T: FromStr>(&self) -> Result<T, SettingError> {
        let (text, bits) = (self.text()?, 8 * size_of::<T>());
        text.parse().map_err(|_| self.error(format_args!("{text:?} is not a whole number of at most {bits} bits")))
    }

    /// A limit on applications. A negative one lets none run.
    pub(super) fn count(&self) -> Result<usize, SettingError> {
        Ok(usize::try_from(self.integer::<i32>()?).unwrap_or(0))
    }

    /// A timeout in seconds. A negative one is over at once.
    pub(super) fn seconds(&self) -> Result<Duration, SettingError> {
        Ok(secs(self.integer::<i64>()?.max(0).unsigned_abs()))
    }

    pub(super) fn real<T: FromStr + Into<f64> + Copy>(&self) -> Result<T, SettingError> {
        let text = self.text()?;
        let number = java::real::<T>(&text).filter(|number| !(*number).into().is_nan());
        number.ok_or_else(|| self.error(format_args!("{text:?} is not a number")))
    }

    /// A number, cut to a range. `remarks` hears if it was outside.
    pub(super) fn part(&self, range: RangeInclusive<f32>, remarks: &mut Vec<Unsupported>) -> Result<f32, SettingError> {
        let written: f32 = self.real()?;
        let part = written.clamp(*range.start(), *range.end());
        remarks.extend((part != written).then(|| self.remark(format_args!("{written} is taken as {part}"))));
        Ok(part)
    }

    /// Whether `word` is `true`. `remarks` hears if it is not `false` either.
    pub(super) fn is_true(&self, word: &str, remarks: &mut Vec<Unsupported>) -> bool {
        word.to_ascii_lowercase().parse().unwrap_or_else(|_| {
            remarks.push(self.remark(format_args!("{word:?} is neither true nor false, and is taken as false")));
            false
        })
    }

    /// Remarks on its attributes that are not `known`, and on text between its children.
    pub(super) fn strays(&self, known: &[&str]) -> impl Iterator<Item = Unsupported> {
        let others = self.node.attributes().filter(|own| own.namespace().is_none() && !known.contains(&own.name()));
        let is_text =
            |node: &roxmltree::Node<'_, '_>| node.is_text() && node.text().is_some_and(|text| !text.trim().is_empty());
        let text = self.node.children().find(is_text).map(|_| self.remark("the text between its elements is ignored"));
        others
            .map(|own| self.remark(format_args!("{}={:?} is unknown here, and is ignored", own.name(), own.value())))
            .chain(text)
    }

    pub(super) fn origin(&self) -> Origin {
        self.source.origin(self.node)
    }

    fn key(&self) -> String {
        if self.queue.is_empty() { self.name().to_owned() } else { format!("{}.{}", self.queue, self.name()) }
    }

    pub(super) fn error(&self, cause: impl Display) -> SettingError {
        SettingError::new(self.origin(), self.key(), cause)
    }

    /// A remark on what Hadoop, too, accepts and makes nothing of.
    pub(super) fn remark(&self, reason: impl Display) -> Unsupported {
        self.unsupported(reason).like_hadoop()
    }

    pub(super) fn unsupported(&self, reason: impl Display) -> Unsupported {
        Unsupported::new(self.origin(), self.key(), reason)
    }
}
