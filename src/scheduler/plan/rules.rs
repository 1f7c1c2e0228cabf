use std::time::Duration;

use crate::{
    records::minutes,
    scheduler::{AccessList, capacity::setters},
};

/// How a queue takes reservations. Each setter names Capacity's property for the queue `Q`.
#[derive(Clone, Debug, PartialEq)]
pub struct ReservationRules {
    pub(crate) peak_share: f32,
    pub(crate) average_share: Option<f32>,
    pub(crate) window: Duration,
    pub(crate) spreads: bool,
    pub(crate) moves_on_expiry: bool,
    pub(crate) enforcement_window: Duration,
    pub(crate) submitters: AccessList,
    pub(crate) listers: AccessList,
    pub(crate) administrators: AccessList,
}

impl Default for ReservationRules {
    fn default() -> Self {
        Self {
            peak_share: 1.0,
            average_share: Some(1.0),
            window: minutes(24 * 60),
            spreads: true,
            moves_on_expiry: true,
            enforcement_window: minutes(60),
            submitters: AccessList::EVERYONE,
            listers: AccessList::EVERYONE,
            administrators: AccessList::EVERYONE,
        }
    }
}

impl ReservationRules {
    setters! {
        /// The fraction of the queue that one user may have reserved at any moment. Default: 1
        /// (`Q.instantaneous-max-capacity`).
        peak_share: f32;
        /// The fraction that they may have on average over any [`window`](Self::window). Default: 1
        /// (`Q.average-capacity`).
        average_share: f32 as Some;
        /// The time over which that is averaged, and so for which an ended reservation is remembered. Default: a day
        /// (`Q.reservation-window`).
        window: Duration;
        /// Whether a stage is spread evenly over its time if it can be, and not packed into as little as possible.
        /// Default: yes (`Q.reservation-agent`).
        spreads: bool;
        /// Whether a reservation's applications move to the queue's default child at its end. If not, they are
        /// killed. Default: yes (`Q.reservation-move-on-expiry`).
        moves_on_expiry: bool;
        /// How far ahead reservations are dropped when the queue has shrunk below them. Default: an hour
        /// (`Q.reservation-enforcement-window`).
        enforcement_window: Duration;
        /// Who may submit reservations. Default: everyone (`Q.acl_submit_reservations`).
        submitters: AccessList;
        /// Who may list other users'. Default: everyone (`Q.acl_list_reservations`).
        listers: AccessList;
        /// Who may do anything with any. Default: everyone (`Q.acl_administer_reservations`).
        administrators: AccessList;
    }

    /// Lifts the limits on each user, and forgets a reservation at its deadline (`Q.reservation-policy`).
    #[must_use]
    pub fn without_quotas(self) -> Self {
        Self { peak_share: 1.0, average_share: None, window: Duration::ZERO, ..self }
    }

    /// The property of a setting that is out of range, and its range.
    pub(crate) fn fault(&self) -> Option<(&'static str, &'static str)> {
        let is_share = |share: f32| (0.0..=f32::MAX).contains(&share);
        let checks = [
            (is_share(self.peak_share), "instantaneous-max-capacity", "at least 0"),
            (self.average_share.is_none_or(is_share), "average-capacity", "at least 0"),
            (self.average_share.is_none() || self.window.as_millis() > 0, "reservation-window", "at least 1 ms"),
        ];
        checks.into_iter().find(|(holds, ..)| !holds).map(|(_, setting, range)| (setting, range))
    }
}
