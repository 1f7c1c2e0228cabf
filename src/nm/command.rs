//! Turns a launch context into a process's command and environment.

use std::{borrow::Cow, collections::BTreeMap, iter};

use super::{NmConfig, Spawn};
use crate::{records::Launch, token::ContainerClaims};

/// The most that a command and an environment may expand to. Variables that refer to each other can double each time.
const MAX_BYTES: usize = 1 << 20;

type Environment = BTreeMap<String, String>;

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

/// The order for a container's first run.
pub(super) fn prepare(
    config: &NmConfig,
    claims: &ContainerClaims,
    launch: &Launch,
) -> Result<Box<Spawn>, Unlaunchable> {
    let (work_dir, log_dir) = (config.work_dir(claims.id), config.log_dir(claims.id));
    let fixed = [
        ("CONTAINER_ID", claims.id.to_string()),
        ("HOME", config.environment.get("HOME").unwrap_or(&work_dir).clone()),
        ("LOCAL_DIRS", config.application_dir(claims.id.application())),
        ("LOGNAME", claims.user.as_str().into()),
        ("LOG_DIRS", log_dir.clone()),
        ("NM_HOST", config.node.host.as_str().into()),
        ("NM_HTTP_PORT", config.http_port.to_string()),
        ("NM_PORT", config.node.port.to_string()),
        ("PWD", work_dir.clone()),
        ("USER", claims.user.as_str().into()),
    ];
    let own = launch.environment.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let own = own.filter(|(name, _)| fixed.iter().all(|(taken, _)| taken != name)).collect();
    let mut environment = config.environment.clone();
    environment.extend(fixed.map(|(name, value)| (name.into(), value)));

    let mut budget = Budget(MAX_BYTES);
    add_variables(&mut environment, own, &log_dir, &mut budget)?;
    for (name, value) in &environment {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(Unlaunchable::Name(name.clone()));
        }
        if value.contains('\0') {
            return Err(Unlaunchable::Value(name.clone()));
        }
    }
    Ok(Box::new(Spawn {
        container: claims.id,
        run: 1,
        command: expand_command(&launch.commands.join(" "), &log_dir, &mut budget)?,
        environment,
        work_dir: work_dir.into(),
        log_dir: log_dir.into(),
        user: claims.user.clone(),
        credentials: launch.tokens.clone(),
        master_token: launch.master_token.clone().filter(|_| claims.is_master),
    }))
}

fn expand_command(text: &str, log_dir: &str, budget: &mut Budget) -> Result<String, Unlaunchable> {
    if text.contains('\0') {
        return Err(Unlaunchable::Command);
    }
    let log_dir = shlex::try_quote(log_dir).map_err(|_| Unlaunchable::Command)?;
    budget.join(pieces(text).map(|piece| match piece {
        Piece::Text(text) => Cow::Borrowed(text),
        Piece::LogDir => Cow::Borrowed(&*log_dir),
        Piece::Variable(name) => Cow::Owned(format!("${{{name}}}")),
    }))
}

/// Expands each of `waiting` into `environment`, after the ones that it refers to.
fn add_variables(
    environment: &mut Environment,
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
            let value = budget.join(pieces(value).map(|piece| match piece {
                Piece::Text(text) => text,
                Piece::LogDir => log_dir,
                Piece::Variable(other) => environment.get(other).map_or("", String::as_str),
            }))?;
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

    fn join(&mut self, parts: impl Iterator<Item = impl AsRef<str>>) -> Result<String, Unlaunchable> {
        let mut joined = String::new();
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

/// Splits text at its placeholders.
fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    iter::from_fn(move || {
        let (piece, rest) = placeholder(text).or_else(|| {
            let first = text.chars().next()?.len_utf8();
            let (plain, rest) = text.split_at(text[first..].find(['<', '{']).map_or(text.len(), |at| first + at));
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
