//! `${variables}` in values.

use std::{collections::BTreeMap, ops::Range};

/// Hadoop gives up at the twentieth replacement in one value.
const MAX_ROUNDS: usize = 20;
const MAX_GROWTH: usize = 1 << 20;

/// A value after its variables were replaced.
pub(super) enum Expansion {
    Whole(String),
    /// One of them is not set, or leads back to itself. Hadoop then leaves it, and those after it, as written.
    Stuck(String),
}

/// Replaces the variables from left to right, innermost first. `property` looks up another key's value.
pub(super) fn expand<'a>(
    value: &str,
    environment: &BTreeMap<String, String>,
    property: impl Fn(&str) -> Option<&'a str>,
) -> Result<Expansion, String> {
    let mut text = value.to_owned();
    for _ in 0..MAX_ROUNDS {
        let Some(range) = first_variable(&text) else { return Ok(Expansion::Whole(text)) };
        let variable = &text[range.clone()];
        let name = &variable[2..variable.len() - 1];
        let from_environment = name.strip_prefix("env.").and_then(|name| look_up(environment, name));
        let Some(replacement) = from_environment.or_else(|| property(name)).map(str::to_owned) else {
            return Ok(Expansion::Stuck(text));
        };
        if replacement.contains(variable) {
            return Ok(Expansion::Stuck(value.to_owned()));
        }
        text.replace_range(range, &replacement);
        if text.len() > value.len() + MAX_GROWTH {
            return Err(format!("its variables add more than {} MiB", MAX_GROWTH >> 20));
        }
    }
    Err(format!("its variables form a loop, or need {MAX_ROUNDS} or more replacements"))
}

/// The first `${name}` whose name is not empty and has no space or `$`.
fn first_variable(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(start, _)| {
        let rest = &text[start + 2..];
        let length = rest.find(['}', ' ', '$'])?;
        (length > 0 && rest[length..].starts_with('}')).then(|| start..start + length + 3)
    })
}

/// Reads `NAME`, `NAME-default` or `NAME:-default`, as a shell would.
fn look_up<'a>(environment: &'a BTreeMap<String, String>, expression: &'a str) -> Option<&'a str> {
    let get = |name| environment.get(name).map(String::as_str);
    let Some((name, default)) = expression.split_once('-') else { return get(expression) };
    let value = match name.strip_suffix(':') {
        Some(name) => get(name).filter(|value| !value.is_empty()),
        None => get(name),
    };
    value.or(Some(default))
}
