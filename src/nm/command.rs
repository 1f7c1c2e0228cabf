//! Turns a launch context into a process's command and environment.

use std::{borrow::Cow, collections::BTreeMap, iter, mem, sync::Arc};

use super::{
    Environment, NmConfig, Spawn,
    environment::{FIXED, Variables},
};
use crate::records::{ContainerId, Launch, Text};

/// The most that a command and an environment may expand to. Variables that refer to each other can double each time.
const MAX_BYTES: usize = 1 << 20;

/// Why no process can be made from a launch context.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unlaunchable {
    #[error("its command and environment expand to more than {MAX_BYTES} bytes")]
    TooLarge,
    #[error("its command holds a NUL")]
    Command,
    #[error("{0:?} cannot be the name of a variable")]
    Name(String),
    #[error("the value of {0} holds a NUL")]
    Value(String),
}

/// What a container is to run, with no run counted yet. It takes what it needs out of `launch`.
pub(super) fn prepare(
    config: &Arc<NmConfig>,
    container: ContainerId,
    user: &Text,
    launch: &mut Launch,
    (work_dir, log_dir): (String, String),
) -> Result<Box<Spawn>, Unlaunchable> {
    let environment = |own| Environment::new(Arc::clone(config), container, user.clone(), own);
    let (mut own, mut budget) = (mem::take(&mut launch.environment), Budget(MAX_BYTES));
    own.retain(|name, _| !FIXED.contains(&name.as_str()));
    if own.values().any(|value| value.contains("{{")) {
        let mut whole = environment(Variables::new()).assemble();
        let waiting = own.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        add_variables(&mut whole, waiting, &log_dir, &mut budget)?;
        whole.retain(|name, _| own.contains_key(name));
        own = whole;
    } else {
        // None refers to another, so each can be expanded where it is.
        for (name, value) in &mut own {
            budget.spend(name.len())?;
            if value.contains('<') {
                *value = expand_value(value, &Variables::new(), &log_dir, &mut budget)?;
            } else {
                budget.spend(value.len())?;
            }
        }
    }
    let inherited = config.environment.iter().filter(|(name, _)| !own.contains_key(*name));
    let given = inherited.chain(&own).map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in given.chain([("LOGNAME", user.as_str()), ("NM_HOST", &*config.node.host)]) {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(Unlaunchable::Name(name.into()));
        }
        if value.contains('\0') {
            return Err(Unlaunchable::Value(name.into()));
        }
    }
    let command = match &mut launch.commands[..] {
        [only] => mem::take(only),
        parts => parts.join(" "),
    };
    Ok(Box::new(Spawn {
        container,
        run: 0,
        command: expand_command(command, &log_dir, &mut budget)?,
        environment: environment(own),
        work_dir: work_dir.into(),
        log_dir: log_dir.into(),
        user: user.clone(),
        credentials: mem::take(&mut launch.tokens),
        master_token: launch.master_token.take(),
    }))
}

fn expand_command(text: String, log_dir: &str, budget: &mut Budget) -> Result<String, Unlaunchable> {
    if text.contains('\0') {
        return Err(Unlaunchable::Command);
    }
    if next_mark(text.as_bytes()).is_none() {
        return budget.spend(text.len()).map(|()| text);
    }
    let is_plain = log_dir.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_-.".contains(&byte));
    let log_dir =
        if is_plain { log_dir.into() } else { shlex::try_quote(log_dir).map_err(|_| Unlaunchable::Command)? };
    budget.join(
        text.len() + 2 * log_dir.len(),
        pieces(&text).map(|piece| match piece {
            Piece::Text(text) => Cow::Borrowed(text),
            Piece::LogDir => Cow::Borrowed(&*log_dir),
            Piece::Variable(name) => Cow::Owned(format!("${{{name}}}")),
        }),
    )
}

fn expand_value(value: &str, known: &Variables, log_dir: &str, budget: &mut Budget) -> Result<String, Unlaunchable> {
    let parts = pieces(value).map(|piece| match piece {
        Piece::Text(text) => text,
        Piece::LogDir => log_dir,
        Piece::Variable(other) => known.get(other).map_or("", String::as_str),
    });
    budget.join(value.len(), parts)
}

/// Expands each of `waiting` into `environment`, after the ones that it refers to.
fn add_variables(
    environment: &mut Variables,
    mut waiting: BTreeMap<&str, &str>,
    log_dir: &str,
    budget: &mut Budget,
) -> Result<(), Unlaunchable> {
    // A stack of its own, as the chain of references can be as long as the caller likes.
    let mut stack = Vec::new();
    while let Some((name, value)) = waiting.pop_first() {
        stack.push((name, value, pieces(value)));
        while let Some((name, value, unread)) = stack.last_mut() {
            let needed = unread.find_map(|piece| match piece {
                Piece::Variable(other) => waiting.remove_entry(other),
                _ => None,
            });
            if let Some((name, value)) = needed {
                stack.push((name, value, pieces(value)));
                continue;
            }
            budget.spend(name.len())?;
            let value = expand_value(value, environment, log_dir, budget)?;
            environment.insert((*name).into(), value);
            stack.pop();
        }
    }
    Ok(())
}

/// The bytes that expansion may still produce.
struct Budget(usize);

impl Budget {
    fn spend(&mut self, bytes: usize) -> Result<(), Unlaunchable> {
        self.0 = self.0.checked_sub(bytes).ok_or(Unlaunchable::TooLarge)?;
        Ok(())
    }

    fn join(&mut self, expected: usize, parts: impl Iterator<Item = impl AsRef<str>>) -> Result<String, Unlaunchable> {
        let mut joined = String::with_capacity(expected.min(self.0));
        for part in parts {
            self.spend(part.as_ref().len())?;
            joined.push_str(part.as_ref());
        }
        Ok(joined)
    }
}

enum Piece<'a> {
    Text(&'a str),
    LogDir,
    Variable(&'a str),
}

/// Where the first placeholder could begin.
fn next_mark(text: &[u8]) -> Option<usize> {
    text.iter().position(|byte| matches!(byte, b'<' | b'{'))
}

/// Splits text at its placeholders.
fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    iter::from_fn(move || {
        let (piece, rest) = placeholder(text).or_else(|| {
            let (_, later) = text.as_bytes().split_first()?;
            let (plain, rest) = text.split_at(next_mark(later).map_or(text.len(), |at| at + 1));
            Some((Piece::Text(plain), rest))
        })?;
        text = rest;
        Some(piece)
    })
}

/// The placeholder that `text` starts with, and what follows it.
fn placeholder(text: &str) -> Option<(Piece<'_>, &str)> {
    if let Some(rest) = text.strip_prefix("<LOG_DIR>") {
        return Some((Piece::LogDir, rest));
    }
    if let Some(rest) = text.strip_prefix("<CPS>") {
        return Some((Piece::Text(":"), rest));
    }
    let inner = text.strip_prefix("{{")?;
    let (name, rest) = inner.split_at(inner.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
    let rest = rest.strip_prefix("}}")?;
    name.starts_with(|c: char| !c.is_ascii_digit()).then_some((Piece::Variable(name), rest))
}
