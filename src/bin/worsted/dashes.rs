//! Rewrites a Hadoop-style command line as one that clap reads the same way.
//!
//! Hadoop's flags take one dash or two, and a value may begin with a dash so long as it is not itself a flag.

use std::ffi::OsString;

use clap::{Arg, Command};

/// Turns each flag of `command` into `--flag` or `--flag=value`. Other words are left for clap to refuse.
pub(crate) fn normalise(command: &Command, words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut words = words.into_iter().peekable();
    let mut out = Vec::new();
    while let Some(word) = words.next() {
        let Some((flag, name, attached)) = recognise(command, &word) else {
            out.push(word);
            continue;
        };
        let room = match flag.get_num_args() {
            Some(range) => range.max_values(),
            None => usize::from(flag.get_action().takes_values()),
        };
        let mut values = Vec::from_iter(attached);
        while values.len() < room
            && let Some(value) = words.next_if(|next| recognise(command, next).is_none())
        {
            values.push(value);
        }
        if values.is_empty() {
            out.push(format!("--{name}").into());
        }
        out.extend(values.into_iter().map(|value| OsString::from_iter([format!("--{name}=").into(), value])));
    }
    out
}

/// The flag that `word` names, its name, and any value after an `=`.
fn recognise<'c>(command: &'c Command, word: &OsString) -> Option<(&'c Arg, &'c str, Option<OsString>)> {
    let word = word.to_str()?;
    let word = word.strip_prefix("--").or_else(|| word.strip_prefix('-'))?;
    let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value.into())));
    let flag = command.get_arguments().find(|flag| flag.get_long() == Some(name))?;
    Some((flag, flag.get_long()?, value))
}
