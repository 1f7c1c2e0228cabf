//! A scheduler's queues as text.

use std::fmt;

use super::SchedulerConfig;
use crate::{
    formats::setting::printable,
    records::{Resource, Text},
    scheduler::fair::QueueSummary,
};

/// Longer paths do not widen the first column.
const MAX_WIDTH: usize = 60;

/// One line for each declared queue, parents first: its full path, spaces, then its guarantees and limits.
impl fmt::Display for SchedulerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<(Text, String)> = match self {
            Self::Fifo => vec![("root.default".into(), "first in, first out; no limits".to_owned())],
            Self::Capacity(config) => config.queues().iter().map(|q| (q.path.clone(), q.to_string())).collect(),
            Self::Fair(config) => config.queues().iter().map(|q| (q.path.clone(), fair_terms(q))).collect(),
        };
        let width = lines.iter().map(|(path, _)| path.chars().count()).max().unwrap_or(0).min(MAX_WIDTH);
        lines.iter().try_for_each(|(path, terms)| writeln!(f, "{:width$}  {terms}", printable(path)))
    }
}

fn fair_terms(queue: &QueueSummary) -> String {
    let minimum = if queue.min == Resource::ZERO { "none".to_owned() } else { format!("[{}]", queue.min) };
    let maximum = queue.max.to_string();
    let maximum = if maximum.contains('=') { format!("[{maximum}]") } else { maximum };
    let mut terms = vec![format!("weight {}, minimum {minimum}, maximum {maximum}", queue.weight)];
    terms.push(format!("policy {}", queue.order));
    terms.extend(queue.master_share.map(|share| format!("masters {}%", (share * 10_000.0).round() / 100.0)));
    terms.extend(queue.max_running.map(|limit| format!("{limit} running")));
    terms.join("; ")
}
