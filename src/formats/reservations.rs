//! The Java classes by which both schedulers' files choose how reservations are planned.

use crate::scheduler::ReservationRules;

/// The settings that name one.
pub(super) const CLASSES: [&str; 3] = ["reservation-policy", "reservation-agent", "reservation-planner"];

pub(super) const UNKNOWN_CLASS: &str = "only Hadoop's own classes are known, so its default applies";

/// The rules with `class` for `setting`, if that is one of Hadoop's.
pub(super) fn choose(rules: ReservationRules, setting: &str, class: &str) -> Option<ReservationRules> {
    match (setting, class.strip_prefix("org.apache.hadoop.yarn.server.resourcemanager.reservation.")?) {
        ("reservation-policy", "NoOverCommitPolicy") => Some(rules.without_quotas()),
        ("reservation-agent", "planning.GreedyReservationAgent") => Some(rules.spreads(false)),
        ("reservation-policy", "CapacityOverTimePolicy")
        | ("reservation-agent", "planning.AlignedPlannerWithGreedy")
        | ("reservation-planner", "planning.SimpleCapacityReplanner") => Some(rules),
        _ => None,
    }
}
