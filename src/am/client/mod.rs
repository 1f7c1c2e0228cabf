//! The machine that drives an [`ApplicationMaster`]'s callbacks.

mod changes;
mod errands;
mod events;
mod link;
mod questions;
mod roll_call;
mod timers;

use std::{collections::VecDeque, fmt, sync::Arc};

pub use self::{changes::ChangeFailure, timers::TimerId};
pub(super) use self::{
    changes::Updates,
    errands::Errands,
    events::LocalEnds,
    link::Link,
    questions::Listeners,
    roll_call::Doubts,
    timers::{Timer, Timers},
};
use super::{AmInput, ApplicationMaster, Context, Effect, Idle, RawMaster};
use crate::{
    collections::dequeue,
    protocol::{AllocateResponse, FinishRequest, Machine},
    records::Timestamp,
};

#[derive(Debug)]
pub(super) enum Stage {
    /// Fetching the state that earlier attempts saved.
    Loading,
    /// Registering for the first time.
    Registering,
    Running,
    Finishing(FinishRequest),
    Stopped,
}

/// The bookkeeping client: the [`RawMaster`] that speaks YARN's protocol for an [`ApplicationMaster`].
///
/// It keeps totals, matches grants to tasks, releases surplus, keeps tokens, repeats lost calls, ignores repeated
/// replies, registers again after a ResourceManager restart, and unregisters until that is confirmed. Clusters make
/// one for each attempt; make one yourself only to write a host.
pub struct Client<A: ApplicationMaster> {
    am: A,
    /// There is none until [`AmInput::Start`].
    pub(super) cx: Option<Context<A>>,
    /// Messages that wait for `on_start`.
    mailbox: VecDeque<A::Message>,
}

impl<A: ApplicationMaster> Client<A> {
    /// A client that waits for [`AmInput::Start`].
    pub const fn new(am: A) -> Self {
        Self { am, cx: None, mailbox: VecDeque::new() }
    }

    /// The ApplicationMaster.
    pub const fn master(&self) -> &A {
        &self.am
    }

    /// Runs `step` at the time `now`, and then sends whatever has come to need sending.
    fn drive(&mut self, now: Timestamp, step: impl FnOnce(&mut A, &mut Context<A>)) {
        let Some(cx) = self.cx.as_mut().filter(|cx| !matches!(cx.stage, Stage::Stopped)) else { return };
        cx.now = cx.now.max(now);
        step(&mut self.am, cx);
        if !matches!(cx.stage, Stage::Loading | Stage::Registering) {
            for message in self.mailbox.drain(..) {
                cx.call(&mut self.am, |am, cx| am.on_message(cx, message));
            }
        }
        cx.catch_up(&mut self.am);
        if !matches!(cx.stage, Stage::Stopped) {
            cx.begin_errands();
            cx.call_rm();
        }
    }

    /// The context, while the client still has anything to do.
    fn live(&self) -> Option<&Context<A>> {
        self.cx.as_ref().filter(|cx| !matches!(cx.stage, Stage::Stopped))
    }
}

impl<A: ApplicationMaster> Context<A> {
    /// When there is next something to do other than to call the ResourceManager.
    fn own_deadline(&self) -> Option<Timestamp> {
        let timers = self.timers.deadline().filter(|_| self.is_running());
        [self.errands.deadline(), self.ends.deadline(), timers].into_iter().flatten().min()
    }
}

impl<A: ApplicationMaster> Machine for Client<A> {
    type Input = AmInput;
    type Output = Effect;

    /// A second start, a message of another type and an answer to no open call are ignored.
    fn handle_input(&mut self, now: Timestamp, input: AmInput) {
        match input {
            AmInput::Start(startup) if self.cx.is_none() => {
                self.cx = Some(Context::new(now, startup, self.am.config()));
                self.drive(now, |_, cx| cx.load_state());
            }
            AmInput::Start(_) => {}
            AmInput::RmReply { call, .. } if self.live().is_some_and(|cx| cx.listeners.awaits(call)) => {
                self.drive(now, |am, cx| cx.errand_answered(am, call, input));
            }
            AmInput::RmReply { call, reply } => self.drive(now, |am, cx| cx.rm_replied(am, call, reply)),
            AmInput::NmReply { call, .. }
            | AmInput::Saved { call, .. }
            | AmInput::Loaded { call, .. }
            | AmInput::Published { call, .. }
            | AmInput::SourceFound { call, .. }
            | AmInput::Claimed { call, .. }
            | AmInput::ClaimsListed { call, .. }
            | AmInput::Resolved { call, .. } => self.drive(now, |am, cx| cx.errand_answered(am, call, input)),
            AmInput::Message(message) => {
                self.mailbox.extend(message.downcast().map(|message| *message));
                self.drive(now, |_, _| {});
            }
            AmInput::Nudge => self.drive(now, |_, cx| cx.link.hurry()),
        }
    }

    fn poll_output(&mut self) -> Option<Effect> {
        dequeue(&mut self.cx.as_mut()?.effects)
    }

    fn poll_timeout(&self) -> Option<Timestamp> {
        let cx = self.live()?;
        cx.link_deadline().into_iter().chain(cx.own_deadline()).min().filter(|&deadline| deadline < Timestamp::MAX)
    }

    fn handle_timeout(&mut self, now: Timestamp) {
        self.drive(now, |am, cx| {
            cx.tell_overdue_ends(am);
            cx.fire_timers(am);
            cx.repeat_errands(am);
            if !matches!(cx.stage, Stage::Stopped) {
                cx.repeat_rm_call(am);
            }
        });
    }
}

impl<A: ApplicationMaster> RawMaster for Client<A> {
    /// Tasks that wait for containers or run in them do not make it busy.
    fn is_busy(&self) -> bool {
        self.live().is_some_and(|cx| {
            !cx.is_running()
                || cx.link.is_busy()
                || !cx.errands.is_idle()
                || cx.ends.deadline().is_some()
                || cx.timers.has_one_shots()
        })
    }

    fn idle(&self) -> Option<Idle> {
        self.live()?.idle_heartbeat()
    }

    fn skip(&mut self, last: Timestamp, reply: Arc<AllocateResponse>) {
        if let Some(cx) = &mut self.cx {
            cx.skip_heartbeats(last, &reply);
        }
    }
}

impl<A: ApplicationMaster> fmt::Debug for Client<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("context", &self.cx).finish_non_exhaustive()
    }
}
