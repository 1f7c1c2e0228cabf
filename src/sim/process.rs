//! Scripts for processes.

use std::time::Duration;

use crate::records::{ExitStatus, Text};

/// What a process does on a virtual cluster: how long it runs, and how it ends.
///
/// ```
/// use worsted::{records::secs, sim::Run};
///
/// assert_eq!(Run::of_command("sleep 2; exit 3"), Run::exits(3, secs(2)));
/// assert_eq!(Run::of_command("./worker --port 80"), Run::forever());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Run {
    pub(super) end: Option<(Duration, ExitStatus)>,
    pub(super) diagnostics: Text,
    pub(super) ignores_sigterm: bool,
}

impl Run {
    /// Runs until it is stopped.
    pub const fn forever() -> Self {
        Self { end: None, diagnostics: Text::EMPTY, ignores_sigterm: false }
    }

    /// Exits with `status` after so long.
    pub fn exits(status: impl Into<ExitStatus>, after: Duration) -> Self {
        Self { end: Some((after, status.into())), ..Self::forever() }
    }

    /// Does what a command says, if it is made of `sleep N` and `exit N`, joined by `;`, `&&` or line ends. Braces and
    /// redirections of output are skipped. On reaching anything else, it runs until it is stopped.
    pub fn of_command(command: &str) -> Self {
        interpret(command).map_or(Self::forever(), |(length, status)| Self::exits(status, length))
    }

    /// Sets what its node is told if it fails by itself.
    pub fn diagnostics(self, diagnostics: impl Into<Text>) -> Self {
        Self { diagnostics: diagnostics.into(), ..self }
    }

    /// Makes it outlast SIGTERM, so that its node has to follow up with SIGKILL.
    pub fn ignoring_sigterm(self) -> Self {
        Self { ignores_sigterm: true, ..self }
    }
}

fn interpret(command: &str) -> Option<(Duration, i32)> {
    let mut length = None;
    let lists = command.split('\n').flat_map(|line| line.split(';'));
    for statement in lists.flat_map(statements) {
        let (so_far, mut words) = (length.unwrap_or(Duration::ZERO), plain_words(statement));
        match (words.next(), words.next(), words.next()) {
            (None, ..) => {}
            (Some("sleep"), Some(time), None) => length = Some(so_far.saturating_add(sleep_length(time)?)),
            (Some("exit"), None, _) => return Some((so_far, 0)),
            (Some("exit"), Some(status), None) => return Some((so_far, status.parse::<i32>().ok()? & 0xff)),
            _ => return None,
        }
    }
    Some((length?, 0))
}

/// Splits a list at each `&&`. Most have none, and a search for one character is the quicker way to find that out.
fn statements(list: &str) -> impl Iterator<Item = &str> {
    let parts = list.contains('&').then(|| list.split("&&"));
    parts.is_none().then_some(list).into_iter().chain(parts.into_iter().flatten())
}

/// A statement's words, without braces and redirections of output.
fn plain_words(statement: &str) -> impl Iterator<Item = &str> {
    let mut is_target = false;
    statement.split_ascii_whitespace().filter(move |word| {
        if std::mem::take(&mut is_target) {
            return false;
        }
        let is_redirection = word.trim_start_matches(['1', '2', '&']).starts_with('>');
        is_target = is_redirection && word.ends_with('>');
        !is_redirection && !matches!(*word, "{" | "}")
    })
}

/// Reads a time as `sleep` does: seconds, or a number with one of its four units.
fn sleep_length(text: &str) -> Option<Duration> {
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86_400.0)];
    let with_unit = units.into_iter().find_map(|(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)));
    let (number, seconds) = with_unit.unwrap_or((text, 1.0));
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok()
}
