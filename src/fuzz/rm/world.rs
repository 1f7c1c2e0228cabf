//! A host for a ResourceManager, with a store. It knows the machine only by its replies and outputs.

use std::{collections::VecDeque, fmt, mem::discriminant, time::Duration};

use super::{AnyRm, Rm, clients::Application, masters::Master, nodes::Node, ours, steps::Op};
use crate::{
    collections::{Map, Set},
    fuzz::{FuzzError, Script, trial::Trial},
    host::RmSetup,
    protocol::{Request, RmCall, RmReply, Transport, Undelivered},
    records::{Container, ContainerId, Text, Timestamp, secs},
    rm::{Record, RecoverError, RmInput, RmOutput, Storage, StoredState, WriteFailure, WriteId},
    token::Secret,
};

const START: Timestamp = Timestamp::from_millis(1_700_000_000_000);

/// A machine that has more outputs than this after one input is taken to have no end of them.
const MAX_OUTPUTS: usize = 1_000_000;

/// A jump of the clock beyond this is not one that a real host could make.
const LIFETIME: Duration = Duration::from_secs(100 * 365 * 86_400);

pub(super) struct World<'a> {
    pub(super) subject: &'a Rm,
    pub(super) trial: &'a mut Trial,
    pub(super) rm: Box<dyn AnyRm>,
    pub(super) now: Timestamp,
    /// How often the ResourceManager has restarted.
    pub(super) epoch: u32,
    pub(super) store: Store,
    pub(super) applications: Vec<Application>,
    pub(super) masters: Vec<Master>,
    pub(super) nodes: Vec<Node>,
    /// Every container that has been handed out, with the epoch in which it was.
    pub(super) granted: Map<ContainerId, (Container, u32)>,
    /// Those whose ends the present ResourceManager has told.
    pub(super) ended: Set<ContainerId>,
    /// Whether every party has kept to the protocol. After a lie, only the machine's own soundness is checked.
    pub(super) is_honest: bool,
    /// Counts whatever brings an application closer to its end.
    pub(super) progress: u64,
}

#[derive(Default)]
pub(super) struct Store {
    pub(super) state: StoredState,
    held: VecDeque<(WriteId, Record)>,
    is_holding: bool,
    last: Option<WriteId>,
    /// Whether something waits for a write that will never be made.
    pub(super) has_failed: bool,
}

/// The `pick`-th of `length` things, counting back from the newest.
pub(super) fn newest(length: usize, pick: usize) -> Option<usize> {
    Some(length.checked_sub(1)? - pick % length)
}

impl Rm {
    fn start_at(&self, now: Timestamp, stored: &StoredState) -> Result<Box<dyn AnyRm>, RecoverError> {
        let (config, secret) = (self.config.clone().trace(true), Secret::from_seed(now.as_millis()));
        (self.start)(RmSetup { config, policy: (self.policy)(), secret, now, stored })
    }
}

impl<'a> World<'a> {
    pub(super) fn new(subject: &'a Rm, trial: &'a mut Trial) -> Result<Self, FuzzError> {
        let store = Store::default();
        let rm = subject.start_at(START, &store.state);
        let rm = rm.map_err(|error| FuzzError::Setup(format!("the ResourceManager does not start: {error}")))?;
        let (applications, masters, granted, ended) = Default::default();
        let (now, nodes) = (START, Node::all());
        Ok(Self {
            subject,
            trial,
            rm,
            now,
            epoch: 0,
            store,
            applications,
            masters,
            nodes,
            granted,
            ended,
            is_honest: true,
            progress: 0,
        })
    }

    pub(super) fn play(mut self, script: &Script) {
        self.drain();
        (0..2).for_each(|node| self.boot(node, self.node_size(8192, 8, 2)));
        for step in &script.steps {
            if self.trial.timeline.is_some() {
                self.note(format_args!("{}", script.show(step)));
            }
            if self.perform(Op::of(step)).is_some() {
                self.trial.report.count_fired(step.verb);
            }
            self.audit();
            if self.trial.has_failed() {
                return;
            }
        }
        self.wind_up();
    }

    /// Returns `None` if the step found nothing to act on.
    fn perform(&mut self, op: Op) -> Option<()> {
        match op {
            Op::Rounds { count } => (0..count).for_each(|_| self.round(secs(1))),
            Op::Wait { time } => {
                self.advance(time);
                self.fire_timers();
            }
            Op::Lag { time } => self.advance(time),
            Op::Rewind { time } => {
                self.rm.handle_timeout(self.now - time);
                self.drain();
            }
            Op::Restart => self.restart(),
            // A machine that does not wait for its writes relies on their being made at once.
            Op::HoldWrites if self.subject.config.storage != Storage::Acknowledged => return None,
            Op::HoldWrites => self.store.is_holding = true,
            Op::Write { count } => (0..count).map_while(|_| self.write()).last()?,
            Op::CatchUp => self.catch_up(),
            Op::RefuseWrite { write } => self.fail_write(write, WriteFailure::Other("the disk is full".into()))?,
            Op::WriteTooLarge { write } => self.fail_write(write, WriteFailure::TooLarge)?,
            Op::FalseAcknowledgement { seq } => {
                self.is_honest = false;
                self.tell(RmInput::Persisted(WriteId(seq)));
            }
            Op::AskSpare { .. } | Op::Schedule { .. } | Op::Resize { .. } | Op::Retype { .. } | Op::Signal { .. } => {
                self.negotiate(op)?
            }
            _ => self.act_as_client(op).or_else(|| self.act_as_master(op)).or_else(|| self.act_as_node(op))?,
        }
        Some(())
    }

    /// After `pause`, everybody does what a well-behaved launcher, node, ApplicationMaster or client would do next.
    /// Timers fire last, so that nobody who takes part expires.
    pub(super) fn round(&mut self, pause: Duration) {
        self.advance(pause);
        (0..self.nodes.len()).for_each(|node| self.tend_node(node));
        (0..self.applications.len()).for_each(|app| _ = self.report(app));
        (0..self.masters.len()).for_each(|master| self.tend_master(master));
        self.fire_timers();
    }

    fn advance(&mut self, time: Duration) {
        self.is_honest &= time < LIFETIME;
        self.now += time;
    }

    fn fire_timers(&mut self) {
        // One timer's work may set another for the same moment.
        for _ in 0..100 {
            if self.rm.poll_timeout().is_none_or(|due| due > self.now || due == Timestamp::MAX) {
                return;
            }
            self.rm.handle_timeout(self.now);
            self.drain();
        }
        self.trial.violate("timer stays due", "`poll_timeout` is still not in the future after `handle_timeout`");
    }

    pub(super) fn restart(&mut self) {
        let is_stored = self.subject.config.storage != Storage::None && self.store.state.iter().len() > 0;
        let accepted: Vec<_> = (0..self.applications.len()).filter(|&app| is_stored && self.is_accepted(app)).collect();
        self.now += secs(1);
        (self.store.last, self.store.has_failed) = (None, false);
        self.store.held.clear();
        match self.subject.start_at(self.now, &self.store.state) {
            Ok(rm) => self.rm = rm,
            Err(error) => return self.trial.violate("restart fails", error),
        }
        self.epoch += 1;
        self.ended.clear();
        self.masters.iter_mut().for_each(Master::lose_rm);
        self.drain();
        for app in accepted.into_iter().filter(|_| self.subject.config.max_completed_applications > 0) {
            let (id, is_known) = (self.applications[app].id, self.report(app).is_some());
            self.require(
                is_known,
                "application is lost",
                format_args!("{id} was accepted, but is unknown after a restart"),
            );
        }
    }

    pub(super) fn tell(&mut self, input: RmInput) {
        self.rm.handle_input(self.now, input);
        self.drain();
    }

    fn drain(&mut self) {
        for _ in 0..MAX_OUTPUTS {
            match self.rm.poll_output() {
                None => return,
                Some(RmOutput::Persist { seq, record }) => self.persist(seq, record),
                Some(RmOutput::LaunchMaster(order)) => self.on_launch_order(*order),
                Some(RmOutput::StopMaster(order)) => self.stop_on_node(order.container),
                Some(RmOutput::Moved(transition)) => {
                    self.trial.report.count_move(&transition);
                    self.note(format_args!("  {transition}"));
                }
                Some(RmOutput::Halt { cause }) => {
                    self.trial.require(self.store.has_failed, "halts for nothing", format_args!("{cause}"));
                }
            }
        }
        self.trial.violate("outputs never end", format_args!("one input led to {MAX_OUTPUTS} outputs"));
    }

    fn persist(&mut self, seq: WriteId, record: Record) {
        let last = self.store.last.replace(seq);
        self.trial.require(last < Some(seq), "writes out of order", format_args!("{seq:?} follows {last:?}"));
        if self.store.is_holding {
            self.store.held.push_back((seq, record));
        } else {
            self.store.state.apply(record);
            self.rm.handle_input(self.now, RmInput::Persisted(seq));
        }
    }

    fn write(&mut self) -> Option<()> {
        let (seq, record) = self.store.held.pop_front()?;
        self.store.state.apply(record);
        self.tell(RmInput::Persisted(seq));
        Some(())
    }

    pub(super) fn catch_up(&mut self) {
        for _ in 0..MAX_OUTPUTS {
            if self.write().is_none() {
                return self.store.is_holding = false;
            }
        }
        self.trial.violate("outputs never end", "each acknowledged write leads to another");
    }

    fn fail_write(&mut self, pick: usize, failure: WriteFailure) -> Option<()> {
        let (seq, _) = self.store.held.remove(newest(self.store.held.len(), pick)?)?;
        (self.is_honest, self.store.has_failed) = (false, true);
        self.tell(RmInput::PersistFailed { seq, failure });
        Some(())
    }

    pub(super) fn audit(&mut self) {
        if let Some(Err(error)) = ours(&*self.rm).map(|rm| rm.audit()) {
            self.trial.violate("books do not balance", error);
        }
    }

    /// Checks a promise that the protocol makes only to parties who keep to it.
    pub(super) fn require(&mut self, holds: bool, rule: &'static str, detail: fmt::Arguments<'_>) {
        self.trial.require(holds || !self.is_honest, rule, detail);
    }

    pub(super) fn note(&mut self, what: fmt::Arguments<'_>) {
        self.trial.note(self.now.since(START), what);
    }
}

impl Transport<RmCall> for World<'_> {
    fn send(&mut self, call: RmCall) -> RmReply {
        let kind = discriminant(&call.undelivered(Undelivered::NotSent(Text::EMPTY)));
        let reply = self.rm.handle_call(self.now, call);
        self.trial.require(discriminant(&reply) == kind, "reply to another call", format_args!("it is {reply:?}"));
        self.drain();
        reply
    }
}
