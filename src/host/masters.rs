//! Running ApplicationMasters in the host's own process, and performing their effects.

use std::collections::BTreeMap;

use super::{
    Cluster, EventKind, Platform,
    alarms::{Alarm, Sleeper},
    applications::Hosting,
    parking::ParkedMaster,
    status_after,
    wire::{Caller, Message, Question, Seat},
};
use crate::{
    am::{AmInput, Effect, Location, RawMaster, Startup},
    nm::{NmInput, Signal},
    records::{ApplicationId, AttemptId, ContainerId, ExitStatus, Text},
};

/// The most that an ApplicationMaster may save, or publish in one file.
const MAX_BYTES: usize = 256 << 20;

/// One run of an ApplicationMaster. An attempt has several if its node retries the container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MasterId {
    pub(super) application: ApplicationId,
    serial: u64,
}

pub(super) struct Master {
    pub(super) attempt: AttemptId,
    pub(super) machine: Box<dyn RawMaster>,
    /// `None` if it is unmanaged.
    container: Option<ContainerId>,
    pub(super) seat: Seat,
    pub(super) parked: Option<ParkedMaster>,
    /// While it is frozen, what has come for it.
    pub(super) frozen: Option<Vec<Message>>,
    pub(super) alarm: Alarm,
}

#[derive(Default)]
pub(super) struct Masters {
    pub(super) running: BTreeMap<MasterId, Master>,
    started: u64,
}

impl Masters {
    pub(super) fn add(
        &mut self,
        attempt: AttemptId,
        machine: Box<dyn RawMaster>,
        container: Option<ContainerId>,
        seat: Seat,
    ) -> MasterId {
        self.started += 1;
        let id = MasterId { application: attempt.application(), serial: self.started };
        self.running.insert(
            id,
            Master { attempt, machine, container, seat, frozen: None, parked: None, alarm: Alarm::default() },
        );
        id
    }

    /// The application's newest running one. Older ones linger until their nodes are told to stop them.
    pub(super) fn newest(&self, application: ApplicationId) -> Option<MasterId> {
        let (&id, _) = self.running.range(..=MasterId { application, serial: u64::MAX }).next_back()?;
        (id.application == application).then_some(id)
    }

    /// Those of one application, or of all.
    pub(super) fn of(&self, application: Option<ApplicationId>) -> impl Iterator<Item = (&MasterId, &Master)> {
        match application {
            Some(application) => {
                self.running.range(MasterId { application, serial: 0 }..=MasterId { application, serial: u64::MAX })
            }
            None => self.running.range(..),
        }
    }

    pub(super) fn frozen(&self) -> impl Iterator<Item = MasterId> {
        self.running.iter().filter(|(_, master)| master.frozen.is_some()).map(|(&id, _)| id)
    }

    pub(super) fn is_frozen(&self, attempt: AttemptId) -> bool {
        self.of(Some(attempt.application())).any(|(_, master)| master.attempt == attempt && master.frozen.is_some())
    }
}

impl<P: Platform> Cluster<P> {
    /// Starts an ApplicationMaster, if the application has a way to make one.
    pub(super) fn start_master(&mut self, startup: Startup) -> Option<MasterId> {
        let attempt = startup.attempt;
        let seat = self.seat(attempt, startup.container.as_ref().map(|(_, node)| node));
        let hosting = self.applications.get_mut(&attempt.application())?;
        let machine = hosting.factory.as_mut()?(attempt);
        let container = startup.container.as_ref().map(|&(container, _)| container);
        let id = self.masters.add(attempt, machine, container, seat);
        (hosting.latest, hosting.remains, hosting.is_listening) = (Some(id), None, true);
        let inputs = [AmInput::Start(startup)].into_iter().chain(hosting.mailbox.drain(..).map(AmInput::Message));
        self.queue.extend(inputs.map(|input| Message::ToMaster(id, Box::new(input))));
        self.record(EventKind::MasterStarted(attempt));
        Some(id)
    }

    /// Starts the application's ApplicationMaster, if it is unmanaged and the ResourceManager is waiting for it.
    pub(super) fn start_unmanaged(&mut self, application: ApplicationId) {
        let is_due = |hosting: &Hosting| hosting.latest.is_none();
        if !self.applications.get(&application).is_some_and(is_due) {
            return;
        }
        let Ok(owner) = self.report_to(self.user.clone(), application).map(|report| report.user) else { return };
        // Only the owner is shown the token.
        let Ok(report) = self.report_to(owner, application) else { return };
        if let Some((attempt, token)) = report.attempt.zip(report.master_token) {
            self.start_master(Startup::new(attempt.id, token, report.user));
        }
    }

    /// Ends an attempt's ApplicationMaster as if it had exited by itself.
    pub(crate) fn exit_master(&mut self, attempt: AttemptId, status: ExitStatus) {
        if let Some((&id, _)) = self.masters.running.iter().find(|(_, master)| master.attempt == attempt) {
            self.end_master(id, status, Text::EMPTY);
            self.pump();
        }
    }

    pub(super) fn kill_master(&mut self, id: MasterId, diagnostics: &'static str) {
        self.end_master(id, status_after(Signal::Kill), Text::from_static(diagnostics));
    }

    pub(super) fn end_master(&mut self, id: MasterId, status: ExitStatus, diagnostics: Text) {
        self.rouse_master(id);
        let Some(mut master) = self.masters.running.remove(&id) else { return };
        self.alarms.set(Sleeper::Master(id), &mut master.alarm, None);
        self.record(EventKind::MasterEnded(master.attempt, status));
        // Messages among them go to the next one.
        self.queue.extend(master.frozen.into_iter().flatten());
        if let Some(process) = master.container.and_then(|container| self.processes.remove(&container)) {
            let exited = NmInput::Exited { container: process.container, run: process.run, status, diagnostics };
            self.post(Message::ToNode(process.on, Box::new(exited)));
        }
        if let Some(hosting) = self.applications.get_mut(&id.application).filter(|hosting| hosting.latest == Some(id)) {
            (hosting.remains, hosting.is_listening) = (Some(master.machine), false);
        }
        self.retire_if_over(id.application);
    }

    pub(super) fn tell_master(&mut self, id: MasterId, input: AmInput) {
        self.rouse_master(id);
        match (self.masters.running.get_mut(&id), input) {
            (Some(Master { frozen: Some(waiting), .. }), input) => waiting.push(Message::ToMaster(id, Box::new(input))),
            (Some(master), input) => {
                let is_message = matches!(input, AmInput::Message(_));
                master.machine.handle_input(self.now, input);
                if is_message {
                    self.note(EventKind::Message(id.application));
                }
                self.serve_master(id);
            }
            (None, AmInput::Message(message)) => drop(self.forward(id.application, message)),
            (None, _) => {}
        }
    }

    pub(super) fn freeze(&mut self, id: MasterId) {
        self.rouse_master(id);
        if let Some(master) = self.masters.running.get_mut(&id) {
            master.frozen.get_or_insert_default();
            self.alarms.set(Sleeper::Master(id), &mut master.alarm, None);
        }
    }

    /// Has the frozen ApplicationMasters of the chosen applications carry on.
    pub(super) fn thaw(&mut self, is_chosen: impl Fn(ApplicationId) -> bool) {
        for (&id, master) in self.masters.running.iter_mut().filter(|(id, _)| is_chosen(id.application)) {
            if let Some(waiting) = master.frozen.take() {
                self.queue.extend(waiting);
                let due = master.machine.poll_timeout().map(|due| due.max(self.now));
                self.alarms.set(Sleeper::Master(id), &mut master.alarm, due);
            }
        }
    }

    pub(super) fn wake_master(&mut self, id: MasterId) {
        if let Some(master) = self.masters.running.get_mut(&id) {
            master.alarm.rang(self.now);
            master.machine.handle_timeout(self.now);
            self.serve_master(id);
        }
    }

    fn serve_master(&mut self, id: MasterId) {
        while let Some(master) = self.masters.running.get_mut(&id) {
            match master.machine.poll_output() {
                Some(effect) => {
                    let seat = master.seat;
                    self.perform(id, seat, effect);
                }
                None => return self.alarms.set(Sleeper::Master(id), &mut master.alarm, master.machine.poll_timeout()),
            }
        }
    }

    fn perform(&mut self, id: MasterId, seat: Seat, effect: Effect) {
        let application = id.application;
        let answer = match effect {
            Effect::CallRm { call, request } => {
                return self.post_call(Caller::Master(id, call, seat), Question::Rm(request));
            }
            Effect::CallNm { call, node, request } => {
                return self.post_call(Caller::Master(id, call, seat), Question::Nm(node, request));
            }
            Effect::Exit(status) => return self.end_master(id, status, Text::EMPTY),
            Effect::Notice(notice) => {
                if let Some(hosting) = self.applications.get_mut(&application) {
                    hosting.notices.push_back(notice);
                }
                return;
            }
            Effect::Save { call, state } => {
                let result = self.may_write(id, &state).and_then(|()| self.platform.save(application, state));
                AmInput::Saved { call, result }
            }
            Effect::Load { call } => AmInput::Loaded { call, result: self.platform.load(application) },
            Effect::Publish { call, name, contents } => {
                let allowed = check_file_name(&name).and_then(|()| self.may_write(id, &contents));
                let result = allowed.and_then(|()| self.platform.publish(application, &name, contents));
                AmInput::Published { call, result }
            }
            Effect::FindSource { call, source } => AmInput::SourceFound { call, result: self.platform.find(&source) },
            Effect::Claim { call, container, host, wanted } => {
                AmInput::Claimed { call, result: self.claim(container, &host, &wanted) }
            }
            Effect::ListClaims { call } => AmInput::ClaimsListed { call, result: Ok(self.claims()) },
            Effect::Resolve { call, host } => AmInput::Resolved { call, result: self.locate(&host) },
        };
        self.post(Message::ToMaster(id, Box::new(answer)));
    }

    /// Keeps an ApplicationMaster that lingers from overwriting its successor's files.
    fn may_write(&self, id: MasterId, bytes: &[u8]) -> Result<(), Text> {
        if self.applications.get(&id.application).is_none_or(|hosting| hosting.latest != Some(id)) {
            return Err(Text::from_static("this is no longer the application's ApplicationMaster"));
        }
        check_size(bytes)
    }

    pub(super) fn locate(&self, host: &str) -> Result<Location, Text> {
        let (index, _, node) = self.nodes.get_full(host).ok_or_else(|| format!("there is no host {host:?}"))?;
        Ok(Location { address: self.platform.address(index), rack: node.rack.clone() })
    }
}

pub(crate) fn check_size(bytes: &[u8]) -> Result<(), Text> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("{} bytes are over the limit of {MAX_BYTES}", bytes.len()).into());
    }
    Ok(())
}

pub(crate) fn check_file_name(name: &str) -> Result<(), Text> {
    if matches!(name, "" | "." | "..") || name.len() > 200 || name.contains(['/', '\\', '\0']) {
        return Err(format!("{name:?} is not a plain file name of at most 200 bytes").into());
    }
    Ok(())
}
