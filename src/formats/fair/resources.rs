//! The ways in which an allocation file writes resources.

use crate::{
    formats::java,
    records::{Resource, ResourceTypes, Unit},
    scheduler::fair::Limit,
};

/// Resources as they were written.
pub(super) enum Written {
    /// Amounts by type, and whether the types left out are 0 even in a maximum.
    Amounts(Vec<(String, i64)>, bool),
    Percentages(Limit),
}

impl Written {
    pub(super) fn parse(text: &str, types: &ResourceTypes) -> Result<Self, String> {
        if text.contains('=') {
            by_name(text, types)
        } else if text.contains('%') {
            percentages(&text.to_lowercase()).ok_or_else(|| format!("{text:?} is not like 50% or 40% memory, 70% cpu"))
        } else {
            amounts(&text.to_lowercase()).ok_or_else(|| format!("{text:?} is not like 4096 mb, 4 vcores"))
        }
    }

    pub(super) fn into_limit(self) -> Limit {
        match self {
            Self::Percentages(limit) => limit,
            Self::Amounts(amounts, is_whole) => {
                let others = if is_whole { Limit::ZERO } else { Limit::UNLIMITED };
                amounts.iter().fold(others, |limit, (name, amount)| limit.with(name, *amount))
            }
        }
    }
}

/// Splits as Java does, which drops empty parts at the end.
fn split(text: &str, separator: char) -> Vec<&str> {
    text.trim_end_matches(separator).split(separator).collect()
}

/// The number that `text` starts with, such as `12` or `1.5`, and the rest without its leading spaces.
fn number(text: &str) -> Option<(&str, &str)> {
    let digits = |text: &str| text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    let whole = Some(digits(text)).filter(|length| *length > 0)?;
    let (number, rest) = text.split_at(whole + text[whole..].strip_prefix('.').map_or(0, |rest| 1 + digits(rest)));
    Some((number, rest.trim_ascii_start()))
}

/// A percentage that is followed by exactly `word`.
fn percent(text: &str, word: &str) -> Option<f64> {
    let (number, rest) = number(java::trim(text))?;
    number.parse().ok().filter(|_| rest.strip_prefix('%').is_some_and(|rest| rest.trim_ascii_start() == word))
}

fn by_name(text: &str, types: &ResourceTypes) -> Result<Written, String> {
    let (mut amounts, mut limit) = (Vec::new(), Limit::percent(100.0));
    let has_percentages = text.contains('%');
    for entry in split(text, ',') {
        let [name, value] = split(entry, '=')[..] else { return Err(format!("{entry:?} is not like name=value")) };
        let (name, value) = (java::trim(name), java::trim(value));
        if ![Resource::MEMORY, Resource::VCORES].contains(&name) && types.custom().iter().all(|own| own.name != name) {
            return Err(format!("the cluster has no resource type {name:?}"));
        }
        if has_percentages {
            let percent = percent(value, "").ok_or_else(|| format!("{value:?} is not a percentage, as all must be"))?;
            limit = limit.with_percent(name, percent);
        } else {
            let amount = value.parse().ok().filter(|amount| *amount >= 0);
            amounts.push((name.to_owned(), amount.ok_or_else(|| format!("{value:?} is not a whole number from 0"))?));
        }
    }
    Ok(if has_percentages { Written::Percentages(limit) } else { Written::Amounts(amounts, false) })
}

fn percentages(text: &str) -> Option<Written> {
    let parts = split(text, ',');
    let of = |word| percent(parts.iter().find(|part| part.contains(word))?, word);
    Some(Written::Percentages(match parts[..] {
        [all] => Limit::percent(percent(all, "")?),
        _ => {
            Limit::percent(0.0).with_percent(Resource::MEMORY, of("memory")?).with_percent(Resource::VCORES, of("cpu")?)
        }
    }))
}

fn amounts(text: &str) -> Option<Written> {
    let parts = Some(split(text, ',')).filter(|parts| parts.len() == 2).unwrap_or_else(|| quantities(text));
    let of = |word| {
        let (number, rest) = number(java::trim(parts.iter().find(|part| part.contains(word))?))?;
        let whole = number.split('.').next()?.parse::<i32>().ok();
        whole.filter(|_| rest.starts_with(word) && parts.len() == 2).map(i64::from)
    };
    Some(Written::Amounts(vec![(Resource::MEMORY.into(), of("mb")?), (Resource::VCORES.into(), of("vcores")?)], true))
}

/// Each number that letters follow, with its sign and those letters.
fn quantities(mut text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    while let Some((start, (_, rest))) =
        text.find(|c: char| c.is_ascii_digit()).and_then(|at| Some((at, number(&text[at..])?)))
    {
        let after = rest.trim_start_matches(|c: char| c.is_ascii_lowercase());
        if after.len() < rest.len() {
            found.push(&text[start - usize::from(text[..start].ends_with('-'))..text.len() - after.len()]);
        }
        text = after;
    }
    found
}

/// A whole number with an optional unit, converted to `unit`.
pub(super) fn amount_in(text: &str, unit: Unit) -> Option<i64> {
    let (number, symbol) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    match symbol.strip_prefix(' ').unwrap_or(symbol) {
        "" => number.parse().ok(),
        symbol => symbol.parse::<Unit>().ok()?.convert(number.parse().ok()?, unit),
    }
}
