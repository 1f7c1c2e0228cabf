//! The ApplicationMaster of a simulated job.

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use super::{
    Job, JobKind,
    backlog::{Backlog, Successes},
};
use crate::{
    am::{AmInput, Effect, Idle, Raw, RawMaster},
    collections::{Map, dequeue},
    protocol::{
        AllocateError, AllocateRequest, AllocateResponse, CallError, CallId, FinishError, FinishRequest, Machine,
        NmCall, NmReply, RegisterError, RegisterRequest, RmCall, RmReply, StartContainerRequest,
    },
    records::{
        AmRmToken, AttemptId, Container, ContainerId, ExitStatus, FinalStatus, Launch, NmToken, NodeId, Timestamp,
        millis,
    },
};

/// Runs a [`Job`], each task as `sleep` for its duration.
///
/// It acts on ticks, which come one interval apart, counted from the submission. A tick handles the last reply, ends
/// before grants, and then makes one allocate call. So a task starts one tick after its container is fetched.
#[derive(Debug)]
pub struct JobMaster {
    job: Job,
    backlog: Backlog,
    submitted: Timestamp,
    interval: Duration,
    started: Timestamp,
    next_tick: Timestamp,
    stage: Stage,
    token: AmRmToken,
    nm_tokens: Map<NodeId, NmToken>,
    response_id: i32,
    /// The allocate call that has had no answer yet. The next tick repeats it.
    unanswered: Option<AllocateRequest>,
    /// A reply that waits for the next tick.
    news: Option<Arc<AllocateResponse>>,
    /// The entry of the job's tasks that each container runs.
    running: Map<ContainerId, usize>,
    starting: Map<CallId, ContainerId>,
    release: Vec<ContainerId>,
    /// The only call to the ResourceManager whose answer counts.
    awaited: Option<CallId>,
    calls: u64,
    effects: VecDeque<Effect>,
}

#[derive(Debug, PartialEq)]
enum Stage {
    Stopped,
    Registering,
    Running,
    Finishing { request: FinishRequest, has_asked_again: bool },
}

impl JobMaster {
    /// Makes the ApplicationMaster of each attempt of a job that was `submitted` then, with ticks `interval` apart. A
    /// later attempt does not repeat the tasks that have succeeded.
    pub fn attempts(
        job: &Job,
        submitted: Timestamp,
        interval: Duration,
    ) -> impl FnMut(AttemptId) -> Raw<Self> + Send + use<> {
        let (job, successes) = (job.clone(), Successes::new(vec![0; job.tasks.len()].into()));
        move |_| {
            Raw::new(Self {
                backlog: Backlog::new(&job, successes.clone()),
                job: job.clone(),
                submitted,
                interval: interval.max(millis(1)),
                started: submitted,
                next_tick: submitted,
                stage: Stage::Stopped,
                token: AmRmToken::from_bytes(&[]),
                nm_tokens: Map::default(),
                response_id: 0,
                unanswered: None,
                news: None,
                running: Map::default(),
                starting: Map::default(),
                release: Vec::new(),
                awaited: None,
                calls: 0,
                effects: VecDeque::new(),
            })
        }
    }

    fn tick_after(&self, now: Timestamp) -> Timestamp {
        let into_interval = now.since(self.submitted).as_millis() % self.interval.as_millis();
        now - millis(into_interval as u64) + self.interval
    }

    fn next_call(&mut self) -> CallId {
        self.calls += 1;
        CallId(self.calls)
    }

    /// Makes the call that the stage calls for.
    fn call_rm(&mut self) {
        let token = self.token.clone();
        let request = match &self.stage {
            Stage::Stopped => return,
            Stage::Registering => RmCall::Register { token, request: RegisterRequest::default() },
            Stage::Finishing { request, .. } => RmCall::Finish { token, request: request.clone() },
            Stage::Running => {
                let request = self.unanswered.get_or_insert_with(|| {
                    let mut request = AllocateRequest::new(self.response_id).progress(self.backlog.progress());
                    (request.asks, request.release) = (self.backlog.take_asks(), mem::take(&mut self.release));
                    request
                });
                RmCall::Allocate { token, request: request.clone() }
            }
        };
        let call = self.next_call();
        self.awaited = Some(call);
        self.effects.push_back(Effect::CallRm { call, request });
    }

    fn tick(&mut self, now: Timestamp) {
        let is_over = |master: &Self| master.end_time().is_some_and(|end| end <= now);
        if let Some(reply) = self.news.take() {
            for status in &reply.completed {
                if let Some(entry) = self.running.swap_remove(&status.id) {
                    self.backlog.ended(entry, status.exit_status.is_success());
                }
            }
            if !is_over(self) {
                reply.allocated.iter().for_each(|container| self.use_grant(container));
            }
        }
        if self.stage != Stage::Running {
            return self.call_rm();
        }
        if !is_over(self) {
            self.backlog.advance(now.since(self.submitted));
            return self.call_rm();
        }
        if !self.running.is_empty() {
            self.release.extend(self.running.drain(..).map(|(id, _)| id));
            drop(self.backlog.take_asks());
            self.call_rm();
        }
        self.finish(FinishRequest::new(FinalStatus::Succeeded));
    }

    /// When the job is over, if that no longer depends on its tasks.
    fn end_time(&self) -> Option<Timestamp> {
        match self.job.kind {
            JobKind::Stream => Some(self.submitted + self.job.length()),
            _ => self.backlog.is_done().then(|| self.started + self.job.minimum_run),
        }
    }

    fn use_grant(&mut self, container: &Container) {
        let token = self.nm_tokens.get(&container.node).cloned();
        let Some(entry) = self.backlog.take_for(container) else { return self.release.push(container.id) };
        self.running.insert(container.id, entry);
        let Some(token) = token else { return self.start_failed(container.id) };
        let duration = self.backlog.task(entry).duration;
        let launch = Launch::command(format!("sleep {}.{:03}", duration.as_secs(), duration.subsec_millis()));
        let request = NmCall::Start { token, requests: vec![StartContainerRequest::new(container, launch)] };
        let call = self.next_call();
        self.starting.insert(call, container.id);
        self.effects.push_back(Effect::CallNm { call, node: container.node.clone(), request });
    }

    fn start_failed(&mut self, container: ContainerId) {
        if let Some(entry) = self.running.swap_remove(&container) {
            self.release.push(container);
            self.backlog.ended(entry, false);
        }
    }

    fn finish(&mut self, request: FinishRequest) {
        self.stage = Stage::Finishing { request, has_asked_again: false };
        self.call_rm();
    }

    fn exit(&mut self, status: i32) {
        self.stage = Stage::Stopped;
        self.effects.push_back(Effect::Exit(ExitStatus(status)));
    }

    fn rm_replied(&mut self, reply: RmReply) {
        use CallError::{Refused, Undelivered};
        match reply {
            RmReply::Register(Ok(_) | Err(Refused(RegisterError::AlreadyRegistered(_)))) => self.stage = Stage::Running,
            RmReply::Allocate(Ok(reply)) => self.allocated(reply),
            RmReply::Allocate(Err(Refused(AllocateError::NotRegistered(_))))
            | RmReply::Finish(Err(Refused(FinishError::NotRegistered(_)))) => {
                self.release.extend(self.unanswered.take().into_iter().flat_map(|request| request.release));
                self.backlog.resend();
                (self.stage, self.response_id) = (Stage::Registering, 0);
                self.call_rm();
            }
            RmReply::Allocate(Err(Refused(AllocateError::InvalidAsk { cause, .. }))) => {
                self.finish(FinishRequest::new(FinalStatus::Failed).diagnostics(format!("a task cannot run: {cause}")));
            }
            RmReply::Finish(Ok(true)) => self.exit(0),
            // The first answer is always that the outcome is not stored yet, though by now it usually is.
            RmReply::Finish(Ok(false)) => {
                if let Stage::Finishing { has_asked_again, .. } = &mut self.stage
                    && !mem::replace(has_asked_again, true)
                {
                    self.call_rm();
                }
            }
            RmReply::Register(Err(Undelivered(_)))
            | RmReply::Allocate(Err(Undelivered(_)))
            | RmReply::Finish(Err(Undelivered(_))) => {}
            _ => self.exit(1),
        }
    }

    fn allocated(&mut self, reply: Arc<AllocateResponse>) {
        (self.response_id, self.unanswered) = (reply.response_id, None);
        if let Some(token) = &reply.master_token {
            self.token = token.clone();
        }
        self.nm_tokens.extend(reply.nm_tokens.iter().map(|token| (token.node.clone(), token.clone())));
        self.news = (!reply.allocated.is_empty() || !reply.completed.is_empty()).then_some(reply);
    }
}

impl Machine for JobMaster {
    type Input = AmInput;
    type Output = Effect;

    fn handle_input(&mut self, now: Timestamp, input: AmInput) {
        match input {
            AmInput::Start(startup) if self.calls == 0 => {
                (self.token, self.started, self.stage) = (startup.token, now, Stage::Registering);
                self.next_tick = self.tick_after(now);
                self.call_rm();
            }
            AmInput::RmReply { call, reply } if self.awaited == Some(call) => {
                self.awaited = None;
                self.rm_replied(reply);
            }
            AmInput::NmReply { call, reply } => {
                let has_started = matches!(&reply, NmReply::Start(Ok(batch)) if batch.failed.is_empty());
                if let Some(container) = self.starting.swap_remove(&call).filter(|_| !has_started) {
                    self.start_failed(container);
                }
            }
            _ => {}
        }
    }

    fn poll_output(&mut self) -> Option<Effect> {
        dequeue(&mut self.effects)
    }

    fn poll_timeout(&self) -> Option<Timestamp> {
        (self.stage != Stage::Stopped).then_some(self.next_tick)
    }

    fn handle_timeout(&mut self, now: Timestamp) {
        if self.poll_timeout().is_some_and(|due| due <= now) {
            self.next_tick = self.tick_after(now);
            self.tick(now);
        }
    }
}

impl RawMaster for JobMaster {
    fn is_busy(&self) -> bool {
        self.stage != Stage::Stopped && (!self.is_quiet() || self.own_deadline().is_some())
    }

    fn idle(&self) -> Option<Idle> {
        let until = self.own_deadline().map(|due| self.tick_after((due - millis(1)).max(self.submitted)));
        let has_work = !self.is_quiet() || self.own_deadline().is_some_and(|due| due <= self.next_tick);
        (!has_work).then(|| Idle {
            next: self.next_tick,
            interval: self.interval,
            until,
            token: self.token.clone(),
            response_id: self.response_id,
            progress: self.backlog.progress(),
        })
    }

    fn skip(&mut self, last: Timestamp, reply: Arc<AllocateResponse>) {
        self.next_tick = last + self.interval;
        self.allocated(reply);
    }
}

impl JobMaster {
    /// Whether it has nothing to say or to handle.
    fn is_quiet(&self) -> bool {
        let is_answered = self.unanswered.is_none() && self.news.is_none();
        self.stage == Stage::Running && is_answered && self.release.is_empty() && !self.backlog.has_asks()
    }

    /// The time from which a tick does something even if no reply has news.
    fn own_deadline(&self) -> Option<Timestamp> {
        self.backlog.next_due().map(|due| self.submitted + due).into_iter().chain(self.end_time()).min()
    }
}
