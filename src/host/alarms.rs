//! When each node and ApplicationMaster next needs waking.

use std::collections::BTreeSet;

use super::masters::MasterId;
use crate::records::{Timestamp, millis};

/// Who is to be woken. Those due at one time go in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sleeper {
    Node(usize),
    Master(MasterId),
}

/// One machine's entry in [`Alarms`].
#[derive(Debug, Default)]
pub(super) struct Alarm {
    due: Option<Timestamp>,
    /// A machine is woken at most once a millisecond, so that none can keep time from passing.
    not_before: Timestamp,
}

impl Alarm {
    /// Notes that it has gone off, as [`Alarms::pop_due`] said.
    pub(super) fn rang(&mut self, now: Timestamp) {
        *self = Self { due: None, not_before: now + millis(1) };
    }
}

#[derive(Debug, Default)]
pub(super) struct Alarms(BTreeSet<(Timestamp, Sleeper)>);

impl Alarms {
    pub(super) fn set(&mut self, sleeper: Sleeper, alarm: &mut Alarm, due: Option<Timestamp>) {
        let due = due.map(|due| due.max(alarm.not_before));
        if due == alarm.due {
            return;
        }
        if let Some(old) = std::mem::replace(&mut alarm.due, due) {
            self.0.remove(&(old, sleeper));
        }
        if let Some(due) = due {
            self.0.insert((due, sleeper));
        }
    }

    pub(super) fn next(&self) -> Option<Timestamp> {
        self.0.first().map(|&(due, _)| due)
    }

    pub(super) fn pop_due(&mut self, now: Timestamp) -> Option<Sleeper> {
        self.next().filter(|&due| due <= now)?;
        self.0.pop_first().map(|(_, sleeper)| sleeper)
    }
}
