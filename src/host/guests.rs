//! ApplicationMasters that run elsewhere, and call in. Each has a stand-in among those that the cluster runs, so that
//! faults befall its calls and events tell of them.

use std::{any::Any, sync::mpsc::Sender};

use super::{
    Cluster, Fault, Platform,
    masters::MasterId,
    wire::{Answer, Call, Caller, Message, Question},
};
use crate::{
    am::{AmInput, Effect, RawMaster},
    collections::Map,
    protocol::{CallId, Machine},
    records::{ApplicationId, AttemptId, AttemptReport, Timestamp},
};

/// Passes each reply on to whoever waits for it. Dropping it tells them that none will come.
#[derive(Default)]
struct Guest {
    calls: u64,
    waiting: Map<CallId, Sender<Answer>>,
}

impl Machine for Guest {
    type Input = AmInput;
    type Output = Effect;

    fn handle_input(&mut self, _now: Timestamp, input: AmInput) {
        let (call, answer) = match input {
            AmInput::RmReply { call, reply } => (call, Answer::Rm(reply)),
            AmInput::NmReply { call, reply } => (call, Answer::Nm(reply)),
            _ => return,
        };
        if let Some(caller) = self.waiting.swap_remove(&call) {
            let _ = caller.send(answer);
        }
    }

    fn poll_output(&mut self) -> Option<Effect> {
        None
    }

    fn poll_timeout(&self) -> Option<Timestamp> {
        None
    }

    fn handle_timeout(&mut self, _now: Timestamp) {}
}

impl RawMaster for Guest {
    fn is_busy(&self) -> bool {
        !self.waiting.is_empty()
    }
}

#[cfg_attr(not(feature = "hadoop"), allow(dead_code, reason = "only a server has guests"))]
impl<P: Platform> Cluster<P> {
    /// Makes a call for an attempt's ApplicationMaster. The answer may be sent much later, or never.
    pub(crate) fn call_as_guest(&mut self, attempt: AttemptId, question: Question, answer: Sender<Answer>) {
        self.tick();
        let Some(id) = self.guest(attempt).or_else(|| self.admit_guest(attempt)) else {
            return drop(answer.send(self.call_from_outside(question)));
        };
        let master = self.masters.running.get_mut(&id).expect("the guest was just found");
        let guest: &mut Guest = (master.machine.as_mut() as &mut dyn Any).downcast_mut().expect("it is a guest");
        guest.calls += 1;
        let call = CallId(guest.calls);
        guest.waiting.insert(call, answer);
        let message =
            Message::Call(Box::new(Call { caller: Caller::Master(id, call, master.seat), question, sent: self.now }));
        match &mut master.frozen {
            Some(waiting) => waiting.push(message),
            None => self.post(message),
        }
        self.pump();
    }

    /// Forgets the guest of an attempt that has ended. Returns `false` if it still awaits a reply.
    pub(crate) fn dismiss_guest(&mut self, attempt: AttemptId) -> bool {
        let Some(id) = self.guest(attempt) else { return true };
        !self.masters.running[&id].machine.is_busy() && self.masters.running.remove(&id).is_some()
    }

    fn guest(&self, attempt: AttemptId) -> Option<MasterId> {
        let mut masters = self.masters.of(Some(attempt.application()));
        let found = masters.find(|(_, it)| it.attempt == attempt && (it.machine.as_ref() as &dyn Any).is::<Guest>());
        found.map(|(&id, _)| id)
    }

    fn live_attempt(&mut self, application: ApplicationId) -> Option<AttemptReport> {
        self.report_to(self.user.clone(), application).ok()?.attempt.filter(|attempt| !attempt.state.is_final())
    }

    fn admit_guest(&mut self, attempt: AttemptId) -> Option<MasterId> {
        let report = self.live_attempt(attempt.application()).filter(|live| live.id == attempt)?;
        let process = report.master_container.and_then(|container| self.processes.get(&container));
        let seat = self.seat(attempt, process.map(|process| &process.node));
        Some(self.masters.add(attempt, Box::new(Guest::default()), None, seat))
    }

    /// What a fault means for an application whose ApplicationMaster is a guest: only its process can be crashed.
    pub(super) fn aim_at_guest(&mut self, fault: Fault) -> Result<Fault, super::FaultError> {
        match fault {
            Fault::CrashMaster(id) if P::HAS_GUESTS && !self.applications.contains_key(&id) => {
                let container = self.live_attempt(id).and_then(|attempt| attempt.master_container);
                container.map(Fault::CrashProcess).ok_or(super::FaultError::NoMaster(id))
            }
            other => Ok(other),
        }
    }
}
