use std::{collections::VecDeque, time::Duration};

use crate::records::{ExitStatus, RetryOn, RetryPolicy, Timestamp};

/// A container's retry policy, and how much of it has been used.
#[derive(Debug)]
pub(super) struct Retries {
    policy: RetryPolicy,
    /// The retries that count towards the limit.
    used: u32,
    /// When they were granted, if they stop counting after a while.
    granted: VecDeque<Timestamp>,
}

impl Retries {
    /// `None` if the policy never retries.
    pub(super) fn of(policy: RetryPolicy) -> Option<Box<Self>> {
        (policy.on != RetryOn::Never).then(|| Box::new(Self { policy, used: 0, granted: VecDeque::new() }))
    }

    pub(super) const fn policy(&self) -> &RetryPolicy {
        &self.policy
    }

    /// Uses up a retry for a failure, if the policy allows one, and says how long it asks to wait.
    pub(super) fn grant(&mut self, failure: ExitStatus, now: Timestamp) -> Option<Duration> {
        let covered = match &self.policy.on {
            RetryOn::Never => false,
            RetryOn::AnyFailure => true,
            RetryOn::Statuses(statuses) => statuses.contains(&failure),
        };
        (covered && self.count(now)).then_some(self.policy.interval)
    }

    fn count(&mut self, now: Timestamp) -> bool {
        let Some(limit) = self.policy.max_retries else { return true };
        let window = self.policy.validity_interval.filter(|window| !window.is_zero());
        while self.granted.front().zip(window).is_some_and(|(&at, window)| now.since(at) > window) {
            self.granted.pop_front();
            self.used -= 1;
        }
        if self.used >= limit {
            return false;
        }
        self.used += 1;
        self.granted.extend(window.map(|_| now));
        true
    }
}
