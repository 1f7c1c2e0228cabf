//! The ApplicationMaster's own timers.

use std::time::Duration;

use crate::{
    am::{
        ApplicationMaster, Context,
        agenda::{Agenda, is_due},
        config::TICK,
    },
    records::Timestamp,
};

/// Names a timer, for [`Context::cancel_timer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimerId(u64);

type Action<A> = Box<dyn FnOnce(&mut A, &mut Context<A>) + Send>;
type Routine<A> = Box<dyn FnMut(&mut A, &mut Context<A>) + Send>;

pub(in crate::am) enum Timer<A: ApplicationMaster> {
    Once(Action<A>),
    Every(Duration, Routine<A>),
}

pub(in crate::am) struct Timers<A: ApplicationMaster> {
    agenda: Agenda<TimerId, Timer<A>>,
    issued: u64,
    one_shots: usize,
    /// The repeating timer whose action is running, unless that has cancelled it.
    firing: Option<TimerId>,
}

impl<A: ApplicationMaster> Timers<A> {
    pub(in crate::am) fn new() -> Self {
        Self { agenda: Agenda::new(), issued: 0, one_shots: 0, firing: None }
    }

    pub(in crate::am) fn set(&mut self, now: Timestamp, delay: Duration, timer: Timer<A>) -> TimerId {
        self.issued += 1;
        self.one_shots += usize::from(matches!(timer, Timer::Once(_)));
        self.agenda.insert(TimerId(self.issued), now + delay.max(TICK), timer);
        TimerId(self.issued)
    }

    pub(in crate::am) fn cancel(&mut self, id: TimerId) -> bool {
        self.firing.take_if(|firing| *firing == id).is_some() || self.take(id).is_some()
    }

    fn take(&mut self, id: TimerId) -> Option<Timer<A>> {
        let timer = self.agenda.remove(id)?;
        self.one_shots -= usize::from(matches!(timer, Timer::Once(_)));
        Some(timer)
    }

    pub(super) fn deadline(&self) -> Option<Timestamp> {
        self.agenda.first().map(|(due, _)| due)
    }

    pub(super) const fn has_one_shots(&self) -> bool {
        self.one_shots > 0
    }
}

impl<A: ApplicationMaster> Context<A> {
    pub(super) fn fire_timers(&mut self, am: &mut A) {
        while let Some((due, id)) = self.timers.agenda.first()
            && is_due(due, self.now)
            && self.is_running()
            && let Some(timer) = self.timers.take(id)
        {
            match timer {
                Timer::Once(action) => self.call(am, action),
                Timer::Every(period, mut routine) => {
                    self.timers.firing = Some(id);
                    self.call(am, &mut routine);
                    if self.timers.firing.take().is_some() {
                        let on_time = due + period.max(TICK);
                        let next = if on_time > self.now { on_time } else { self.now + period.max(TICK) };
                        self.timers.agenda.insert(id, next, Timer::Every(period, routine));
                    }
                }
            }
        }
    }
}
