//! What the ResourceManager makes of a plug-in policy's refusals and preemptions.

use worsted::{
    records::{ApplicationState::*, *},
    scheduler::{Admission, Locality, NodeKey, Policy, QueueKey, Rejection, Transaction},
};

use crate::rig::*;

/// Grants all that fits. It has only the queue `default`. A container with request id [`Self::DOOMED`] is warned at
/// every heartbeat of its node, and preempted once it is a second old.
struct Harsh;

impl Harsh {
    const DOOMED: i64 = 7;
}

pub(crate) fn harsh() -> Box<dyn Policy> {
    Box::new(Harsh)
}

impl Policy for Harsh {
    fn admit(&mut self, admission: &Admission, txn: &mut Transaction<'_>) -> Result<QueueKey, Rejection> {
        match admission.queue.as_str() {
            "default" => Ok(txn.books().root()),
            other => Err(Rejection(format!("there is no queue {other}").into())),
        }
    }

    fn offer(&mut self, node: NodeKey, txn: &mut Transaction<'_>) {
        let books = txn.books();
        let asks: Vec<_> =
            books.applications().flat_map(|(key, app)| app.demand().iter().map(move |(ask, _)| (key, ask))).collect();
        let on_node = books.node(node).unwrap().containers().iter().map(|&key| (key, books.container(key).unwrap()));
        let doomed = on_node.filter(|(_, container)| container.is_live() && container.request_id() == Self::DOOMED);
        for (key, created) in doomed.map(|(key, container)| (key, container.created())).collect::<Vec<_>>() {
            txn.warn(key).unwrap();
            if txn.now() >= created + secs(1) {
                txn.preempt(key).unwrap();
            }
        }
        for (app, ask) in asks {
            // A few at a time, since a node may be vast.
            (0..8).for_each(|_| _ = txn.allocate(app, ask, Locality::Any));
        }
    }
}

#[test]
fn a_refusal_fails_the_application_with_no_attempt() {
    use ApplicationPhase as Phase;
    let mut rig = Rig::with_policy(config(), harsh, &["n1"]);
    let app = rig.submit(job().queue("nowhere"));
    assert_eq!(rig.phases(app), [Phase::NewSaving, Phase::Submitted, Phase::FinalSaving, Phase::Failed]);
    assert_eq!(rig.standing(app), (Failed, 0));
    assert_eq!(rig.report(app).diagnostics, "there is no queue nowhere");
}

#[test]
fn a_master_hears_of_a_preemption_before_and_after() {
    let mut rig = Rig::with_policy(config(), harsh, &["n1"]);
    let mut master = rig.start(job());
    rig.call(&mut master, |request| request.ask(ResourceRequest::new(GB, 1).request_id(Harsh::DOOMED))).unwrap();
    rig.beat("n1");
    let task = rig.poll(&mut master).allocated[0].clone();
    rig.run(&task);
    assert_eq!(rig.poll(&mut master).preemption_warnings, [task.id]);

    rig.live(secs(1), &mut []);
    let reply = rig.poll(&mut master);
    assert_eq!(ends(&reply), [(task.id, -102, "Container preempted by scheduler")]);
    assert_eq!(reply.preemption_warnings, []);
    assert_eq!(rig.beat("n1").stop, [task.id]);
}
