//! The thread that owns the cluster, and the way to it from the others.

use std::{
    mem,
    sync::mpsc::{self, Receiver, Sender},
    time::Duration,
};

use super::Served;
use crate::{
    host::{Answer, Cluster, Happening, Question, RunError},
    protocol::{NmCall, NmReply, Request, RmCall, RmReply, Transport, Undelivered},
    records::{AttemptId, NodeId, Text},
    sim::Finding,
};

type Job = Box<dyn FnOnce(&mut Cluster<Served>) + Send>;

const GONE: Undelivered = Undelivered::Unknown(Text::from_static("the server has stopped"));

/// Reaches the cluster, and waits for it. As a transport it makes clients' calls, which no fault befalls.
#[derive(Clone)]
pub(super) struct Link {
    jobs: Sender<Job>,
    wake: Sender<Happening>,
}

/// The way to the cluster, and what its thread is to run.
pub(super) fn prepare(cluster: Cluster<Served>) -> (Link, impl FnOnce() -> Result<Vec<Finding>, RunError> + Send) {
    let (jobs, inbox) = mpsc::channel();
    (Link { jobs, wake: cluster.platform.sender.clone() }, move || run(cluster, &inbox))
}

fn run(mut cluster: Cluster<Served>, inbox: &Receiver<Job>) -> Result<Vec<Finding>, RunError> {
    cluster.drive(Duration::MAX, |cluster| {
        // Those that come meanwhile wait for the timers' turn. A job may have used up their wakings, so there is one more.
        let jobs: Vec<_> = inbox.try_iter().collect();
        if jobs.into_iter().map(|job| job(cluster)).count() > 0 {
            let _ = cluster.platform.sender.send(Happening::Wake);
        }
        #[cfg(feature = "proptest")]
        play(cluster);
        let mut ended = mem::take(&mut cluster.platform.ended);
        ended.retain(|&attempt| !cluster.dismiss_guest(attempt));
        cluster.platform.ended.append(&mut ended);
        cluster.platform.is_stopping
    })?;
    Ok(findings(&cluster))
}

/// Takes the fault plan's steps that are due.
#[cfg(feature = "proptest")]
fn play(cluster: &mut Cluster<Served>) {
    let Some(plan) = cluster.platform.options.plan.clone() else { return };
    cluster.platform.alarm = plan.advance(cluster, |cluster, container, status| {
        cluster.inject(crate::host::Fault::CrashProcess(container)).ok()?;
        cluster.platform.forced_exits.insert(container, status.into());
        Some(())
    });
}

pub(super) fn findings(cluster: &Cluster<Served>) -> Vec<Finding> {
    let findings = cluster.platform.options.checker.findings(cluster.elapsed());
    #[cfg(feature = "proptest")]
    if let Some(plan) = &cluster.platform.options.plan {
        return findings.into_iter().filter(|finding| !plan.is_rival(finding.application)).collect();
    }
    findings
}

impl Link {
    /// `None` if the cluster has gone.
    pub(super) fn with<T: Send + 'static>(
        &self,
        act: impl FnOnce(&mut Cluster<Served>) -> T + Send + 'static,
    ) -> Option<T> {
        self.await_answer(|cluster, answer| drop(answer.send(act(cluster))))
    }

    fn await_answer<T: Send + 'static>(
        &self,
        act: impl FnOnce(&mut Cluster<Served>, Sender<T>) + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = mpsc::channel();
        self.jobs.send(Box::new(move |cluster| act(cluster, answer))).ok()?;
        self.wake.send(Happening::Wake).ok()?;
        answered.recv().ok()
    }

    fn ask_as(&self, attempt: AttemptId, question: Question) -> Option<Answer> {
        self.await_answer(move |cluster, answer| cluster.call_as_guest(attempt, question, answer))
    }
}

impl Transport<RmCall> for &Link {
    fn send(&mut self, call: RmCall) -> RmReply {
        let gone = call.undelivered(GONE);
        self.with(|cluster| Transport::send(cluster, call)).unwrap_or(gone)
    }
}

/// Makes an ApplicationMaster's calls to the ResourceManager.
pub(super) struct AsMaster<'a>(pub(super) &'a Link, pub(super) AttemptId);

impl Transport<RmCall> for AsMaster<'_> {
    fn send(&mut self, call: RmCall) -> RmReply {
        let gone = call.undelivered(GONE);
        self.0.ask_as(self.1, Question::Rm(call)).map_or(gone, Answer::into_rm)
    }
}

/// Makes an ApplicationMaster's calls to a node.
pub(super) struct AtNode<'a>(pub(super) &'a Link, pub(super) AttemptId, pub(super) &'a NodeId);

impl Transport<NmCall> for AtNode<'_> {
    fn send(&mut self, call: NmCall) -> NmReply {
        let gone = call.undelivered(GONE);
        self.0.ask_as(self.1, Question::Nm(self.2.clone(), call)).map_or(gone, Answer::into_nm)
    }
}
