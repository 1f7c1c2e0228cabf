//! The traps of asking for containers and starting them.

use worsted::{
    am::{ApplicationMaster, Ask, ClientConfig, StartFailure, Why},
    host::{Action, Fault, Leg, Select, Topic},
    protocol::{AllocateRequest, AskError, ContainerManager, NodeAccessError, StartContainerRequest, StartError},
    records::*,
    scheduler::{Blocked, Capacity, CapacityConfig, Fair, capacity::CapacityQueue},
    sim::{Cluster, Session, Trap},
};

use crate::crew::{ASKS, Crew, Rig, SLOT, slots};

fn capacity() -> Capacity {
    Capacity::new(CapacityConfig::new([CapacityQueue::percent("default", 100.0)])).unwrap()
}

/// An ApplicationMaster by hand, which does just what it is told.
struct Naive {
    session: Session,
    response_id: i32,
    granted: Vec<Container>,
}

impl Naive {
    fn on(cluster: Cluster) -> Self {
        let session = cluster.session(Submission::new("naive").unmanaged()).unwrap();
        session.rm().register().unwrap();
        Self { session, response_id: 0, granted: Vec::new() }
    }

    fn new(nodes: usize, size: i64) -> Self {
        Self::on(Cluster::builder().nodes(nodes, slots(size)).build().unwrap())
    }

    /// Sends the asks, and fetches what is granted in the next second. Returns how many NM tokens came with that.
    fn ask(&mut self, asks: impl IntoIterator<Item = ResourceRequest>) -> usize {
        let request = asks.into_iter().fold(AllocateRequest::new(self.response_id), AllocateRequest::ask);
        let first = self.session.rm().allocate(request).unwrap();
        self.session.sleep(secs(1)).unwrap();
        let second = self.session.rm().allocate(AllocateRequest::new(first.response_id)).unwrap();
        self.response_id = second.response_id;
        self.granted.extend(first.allocated.iter().chain(&second.allocated).cloned());
        second.nm_tokens.len()
    }

    fn findings(&self) -> Vec<Trap> {
        self.session.cluster(|cluster| cluster.findings().iter().map(|finding| finding.kind).collect())
    }
}

fn total(count: u32) -> [ResourceRequest; 1] {
    [ResourceRequest::new(SLOT, count)]
}

#[test]
fn served_ask_sent_again() {
    let mut naive = Naive::new(1, 16);
    naive.ask(total(3));
    naive.ask(total(4));
    assert_eq!(naive.granted.len(), 7);

    let mut rig = Rig::new(1, 16);
    rig.want(0..3, SLOT);
    rig.settles_with(3);
    rig.want(3..4, SLOT);
    rig.settles_with(4);
    assert_eq!(rig.traffic(), (vec![3, 1], 4, 0));
}

#[test]
fn new_total_crosses_unseen_grants() {
    let builder = Cluster::builder().nodes(1, slots(4)).nodes(1, slots(16));
    let mut rig = Rig::on(builder, Submission::new("crew").unmanaged(), Crew::default);
    rig.cluster.inject(Fault::StopNode("n2".into())).unwrap();
    rig.want(0..10, SLOT);
    rig.cluster.intercept(ASKS, Action::Hold).unwrap();
    rig.want(10..11, SLOT);
    rig.cluster.run_for(secs(2)).unwrap();
    assert_eq!(rig.cluster.report(rig.app).unwrap().containers, 4);

    // The correction is too late to keep the second node from serving all 11.
    rig.cluster.intercept(ASKS, Action::Delay(secs(3))).unwrap();
    rig.cluster.release().unwrap();
    rig.cluster.restart_node("n2").unwrap();
    rig.settles_with(11);
    assert_eq!(rig.traffic(), (vec![10, 11, 7, 0], 15, 4));
    assert_eq!(rig.crew().granted.len(), 11);
}

#[test]
fn surplus_is_hoarded() {
    let mut rig = Rig::new(1, 8);
    rig.cluster.intercept(Topic::Grants, Action::Hold).unwrap();
    rig.want(0..5, SLOT);
    rig.cluster.run_for(secs(2)).unwrap();
    rig.cancel(2..5);
    rig.cluster.release().unwrap();
    assert_eq!(rig.allocates().last().unwrap().0.release.len(), 3);
    rig.settles_with(2);
    assert_eq!(rig.traffic(), (vec![5], 5, 3));
}

#[test]
fn counts_taken_for_increments() {
    for (then, grants) in [(None, 4), (Some(0), 0), (Some(2), 2)] {
        let mut naive = Naive::new(1, 8);
        let mut hog = Rig::hog(&naive.session, 8);
        naive.ask(total(4));
        naive.ask(then.into_iter().flat_map(total));
        assert_eq!(naive.granted, []);
        hog();
        (0..3).for_each(|_| _ = naive.ask([]));
        assert_eq!((naive.granted.len(), naive.findings()), (grants, vec![]));
    }
}

impl Rig {
    /// Fills a session's cluster with another application's workers. Returns the way to free it.
    fn hog(session: &Session, count: u32) -> impl FnMut() + use<> {
        let hog = session.cluster(|it| it.submit(Submission::new("hog").unmanaged(), move |_| Crew::of(count, SLOT)));
        session.sleep(secs(3)).unwrap();
        let (session, hog) = (session.clone(), hog.unwrap());
        move || session.cluster(|cluster| cluster.kill(hog)).unwrap()
    }
}

#[test]
fn lost_reply() {
    let mut rig = Rig::new(1, 8);
    rig.cluster.intercept(Topic::Grants, Action::Drop).unwrap();
    rig.want(0..2, SLOT);
    rig.cluster.run_for(secs(2)).unwrap();
    rig.want(2..3, SLOT);
    rig.settles_with(3);
    let calls = rig.allocates();
    let [_, lost, retry, next, ..] = &calls[..] else { panic!("{}", rig.cluster.timeline()) };
    assert_eq!((lost.1.allocated.len(), lost), (2, retry));
    assert_eq!((next.0.response_id, next.0.asks[0].count), (lost.1.response_id, 1));

    let mut naive = Naive::new(1, 8);
    naive.ask(total(2));
    let retry = AllocateRequest::new(naive.response_id - 1).ask(ResourceRequest::new(SLOT, 1));
    assert_eq!(naive.session.rm().allocate(retry).unwrap().allocated, naive.granted);
    naive.ask([]);
    assert_eq!(naive.granted.len(), 2);
}

#[test]
fn lost_reply_as_the_response_id_wraps() {
    let hasty = || Crew { config: ClientConfig::default().heartbeat_interval(millis(1)), ..Crew::default() };
    let mut rig = Rig::on(Cluster::builder(), Submission::new("crew").unmanaged(), hasty);
    rig.cluster.run_for(millis(i32::MAX as u64 - 100)).unwrap();
    rig.want(0..1, SLOT);
    let (_, reply) = rig.allocates().pop().unwrap();
    let left = u32::try_from(i32::MAX - reply.response_id).unwrap();
    assert!(left < 200, "{left}");

    let wrapping = Select::from(Topic::Allocate(Leg::Reply)).skip(left);
    rig.cluster.intercept(wrapping, Action::Drop).unwrap();
    rig.cluster.run_for(secs(1)).unwrap();
    rig.want(1..3, SLOT);
    rig.settles_with(3);
    assert!(rig.allocates().iter().any(|(call, reply)| (call.response_id, reply.response_id) == (i32::MAX, 0)));
}

#[test]
fn grant_differs_from_ask() {
    let mut rig = Rig::on(Cluster::builder().policy(capacity), Submission::new("crew").unmanaged(), Crew::default);
    rig.want(0..1, Resource::new(1500, 4));
    rig.settles_with(1);
    assert_eq!((&rig.crew().granted[0].resource, rig.traffic()), (&Resource::new(2048, 1), (vec![1], 1, 0)));
}

#[test]
fn two_sizes_at_one_priority() {
    let mut naive = Naive::new(1, 16);
    naive.ask([ResourceRequest::new(SLOT, 2), ResourceRequest::new(slots(4), 2)]);
    assert_eq!(naive.granted.iter().map(|it| it.resource.memory_mb).collect::<Vec<_>>(), [4096, 4096]);
    assert_eq!(naive.findings(), [Trap::TwoSizesAtOnePriority]);

    let mut rig = Rig::new(1, 16);
    rig.want(0..2, SLOT);
    rig.want(2..4, slots(4));
    rig.settles_with(4);
    assert_eq!(rig.cluster.report(rig.app).unwrap().used.memory_mb, 10 * 1024);
}

#[test]
fn a_host_is_only_a_hint() {
    let builder = Cluster::builder().nodes(2, slots(2)).policy(capacity);
    let mut rig = Rig::on(builder, Submission::new("crew").unmanaged(), Crew::default);
    let (strict, relaxed) = (Ask::new(SLOT).only_on("n1"), Ask::new(SLOT).near("n1"));
    rig.want(0..2, strict.clone());
    rig.settles_with(2);

    let asked = rig.cluster.elapsed();
    rig.want(2..3, relaxed);
    rig.settles_with(3);
    assert_eq!(rig.crew().granted[2].node.host, "n2");
    let granted = rig.cluster.timeline().about(rig.crew().granted[2].id).events()[0].elapsed;
    assert!(granted > asked + secs(1), "it was placed on the first offer");

    rig.want(3..4, strict);
    rig.cluster.run_for(minutes(1)).unwrap();
    assert_eq!(rig.cluster.rm().unwrap().why_pending(rig.app.id()).unwrap()[0].reason, Blocked::StrictLocality);
    rig.cancel(0..1);
    rig.settles_with(3);
    assert_eq!(rig.crew().granted[3].node.host, "n1");

    let mut naive = Naive::on(Cluster::builder().policy(Fair::drf).build().unwrap());
    naive.ask([ResourceRequest::new(SLOT, 1).at("n1")]);
    (0..60).for_each(|_| _ = naive.ask([]));
    assert_eq!((&naive.granted, naive.findings()), (&vec![], vec![Trap::HostIsOnlyAHint]));
}

#[test]
fn over_the_maximum() {
    let too_large = Resource::new(8196, 1);
    let mut naive = Naive::new(1, 16);
    let both = AllocateRequest::new(0).ask(ResourceRequest::new(SLOT, 1));
    let both = both.ask(ResourceRequest::new(too_large.clone(), 1).request_id(1));
    let refusal = naive.session.rm().allocate(both).unwrap_err().to_string();
    assert!(refusal.contains("8196") && refusal.contains("8192"), "{refusal}");
    naive.ask([]);
    assert_eq!((&naive.granted, naive.findings()), (&vec![], vec![Trap::OverMaximum]));

    let mut rig = Rig::new(1, 16);
    rig.order(move |crew, cx| {
        crew.wanted.extend([(0, SLOT.into()), (1, too_large.into())]);
        crew.on_start(cx);
    });
    rig.settles_with(1);
    assert!(matches!(rig.crew().ended[0].why, Why::Refused(AskError::OverMaximum { .. })));
    assert_eq!(rig.cluster.timeline().calls().filter(|call| call.name() == "allocate").count(), 2);
}

#[test]
fn held_too_long() {
    for (skew, refused) in [(0, 1), (30_000, 2)] {
        let builder = Cluster::builder().nodes(1, slots(8));
        let mut rig =
            Rig::on(builder, Submission::new("crew").unmanaged(), || Crew { holds: true, ..Crew::of(2, SLOT) });
        rig.cluster.skew_clock("n1", skew).unwrap();
        let app = rig.app;
        rig.cluster.run_until(secs(5), |cluster| cluster.master(app).unwrap().granted.len() == 2).unwrap();
        let held = rig.crew().granted.clone();
        // No word of the expiry reaches the AM before it has tried.
        rig.cluster.run_for(secs(599)).unwrap();
        rig.cluster.intercept(Topic::Completions, Action::Delay(secs(5))).unwrap();
        for container in held {
            rig.order(move |crew, cx| {
                crew.holds = false;
                assert!(cx.start(container.id, Launch::command("./worker")));
            });
            rig.cluster.run_for(secs(2)).unwrap();
        }
        rig.cluster.settle(minutes(1)).unwrap();
        let is_expiry =
            |why: &Why| matches!(why, Why::StartFailed(StartFailure::Refused(StartError::TokenExpired { .. })));
        assert_eq!(rig.crew().ended.iter().filter(|end| is_expiry(&end.why)).count(), refused);
        assert_eq!((rig.workers().len(), rig.crew().granted.len(), rig.crew().failures), (2, 2 + refused, 0));
        assert_eq!(rig.cluster.findings()[0].kind, Trap::HeldTooLong);
    }
}

#[test]
fn nm_token_comes_once() {
    let mut naive = Naive::new(1, 8);
    assert_eq!([naive.ask(total(1)), naive.ask(total(1))], [1, 0]);
    let second = &naive.granted[1];
    let none = NmToken { node: second.node.clone(), token: Opaque::default() };
    let start = vec![StartContainerRequest::new(second, Launch::command("./worker"))];
    let refusal = naive.session.nm(&second.node).start_containers(&none, start).unwrap_err().refusal();
    assert!(matches!(refusal, Some(NodeAccessError::NmToken(_))));
    assert_eq!(naive.findings(), [Trap::NmTokenComesOnce]);

    let mut rig = Rig::new(1, 8);
    for task in 0..2 {
        rig.want(task..task + 1, SLOT);
        rig.settles_with(task as usize + 1);
    }
}
