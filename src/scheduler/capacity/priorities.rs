//! Which priority an application gets, and who may have it.

use std::cmp::Reverse;

use super::{Capacity, CapacityQueue};
use crate::{
    protocol::SubmitError,
    scheduler::{AccessList, Admission, Books, User},
};

/// Lets some users have priorities up to a limit in a leaf (one `[...]` of `Q.acl_application_max_priority`).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PriorityRight {
    holders: AccessList,
    highest: i32,
    default: Option<i32>,
}

impl PriorityRight {
    /// Lets `holders` have priorities up to `highest`.
    pub fn new(holders: impl Into<AccessList>, highest: i32) -> Self {
        Self { holders: holders.into(), highest, default: None }
    }

    /// The priority of their applications that state none, in place of the leaf's. Of a user's rights, that with the
    /// lowest limit decides.
    #[must_use]
    pub fn default_priority(self, priority: i32) -> Self {
        Self { default: Some(priority), ..self }
    }
}

impl CapacityQueue {
    pub(super) fn allows_priority(&self, user: &User, priority: i32) -> bool {
        let covers = |right: &PriorityRight| priority <= right.highest && right.holders.allows(user);
        self.priority_rights.is_empty() || self.priority_rights.iter().any(covers)
    }
}

impl Capacity {
    /// Settles a submission's priority. A leaf that has yet to be created has no say in it.
    pub(super) fn prioritize(&self, admission: &mut Admission, books: &Books) -> Result<(), SubmitError> {
        let (leaf, most) = (self.leaf_settings(&admission.queue, books), self.config.max_priority);
        if let Some(leaf) = leaf.filter(|_| !admission.has_priority) {
            let own = leaf
                .priority_rights
                .iter()
                .filter(|right| admission.checks_access && right.holders.allows(&admission.user));
            let own = own.max_by_key(|right| Reverse(right.highest.min(most))).and_then(|right| right.default);
            admission.priority = own.or(leaf.default_priority).unwrap_or(admission.priority);
        }
        admission.priority = admission.priority.min(most);
        let Admission { user, queue, priority, checks_access, .. } = admission;
        if *checks_access && leaf.is_some_and(|leaf| !leaf.allows_priority(user, *priority)) {
            return Err(SubmitError::PriorityDenied {
                user: user.name.clone(),
                queue: queue.clone(),
                priority: *priority,
            });
        }
        Ok(())
    }
}
