//! Mistakes with updates and scheduling requests, made by hand.

use worsted::{
    am::{AmInput, Effect, Raw, RawMaster},
    protocol::{AllocateRequest, AllocateResponse, CallId, Machine, RmCall, RmReply},
    records::{
        AmRmToken, Container, Launch, Resource, ResourceRequest, SchedulingRequest, Submission, Timestamp, Update,
        UpdateRequest, minutes, secs,
    },
    rm::{PlacementHandler, RmConfig},
    scheduler::Capacity,
    sim::{Cluster, Session, Trap},
};

const GB: Resource = Resource::new(1024, 1);

struct Master(Session, i32);

impl Master {
    fn new(config: RmConfig) -> Self {
        let builder = Cluster::builder().nodes(1, Resource::new(4096, 4)).rm_config(config).policy(Capacity::default);
        let cluster = builder.nm_config(|node| node.queue_length(1)).build().unwrap();
        let session = cluster.session(Submission::new("by hand").unmanaged()).unwrap();
        session.rm().register().unwrap();
        session.sleep(secs(3)).unwrap();
        Self(session, 0)
    }

    fn call(&mut self, mut call: AllocateRequest) -> AllocateResponse {
        call.response_id = self.1;
        let reply = self.0.rm().allocate(call).unwrap();
        self.1 = reply.response_id;
        self.0.sleep(secs(2)).unwrap();
        (*reply).clone()
    }

    /// Asks for a container, and starts it.
    fn run(&mut self, ask: ResourceRequest) -> Container {
        let first = self.call(AllocateRequest::default().ask(ask)).allocated.pop();
        let container = first.or_else(|| self.call(AllocateRequest::default()).allocated.pop()).unwrap();
        self.0.nm(&container.node).start(&container, Launch::command("work")).unwrap();
        self.0.sleep(secs(2)).unwrap();
        container
    }

    /// Has a container updated, and keeps the new token to itself for two minutes.
    fn update(&mut self, container: &Container, update: Update) {
        self.call(AllocateRequest::default().update(UpdateRequest::new(container, update)));
        assert_eq!(self.call(AllocateRequest::default()).answers().updated.len(), 1);
        self.0.sleep(minutes(2)).unwrap();
    }

    fn traps(&mut self) -> Vec<Trap> {
        self.call(AllocateRequest::default());
        self.0.cluster(|cluster| cluster.findings().iter().map(|finding| finding.kind).collect())
    }
}

#[test]
fn a_growth_that_is_kept_from_its_node_is_a_mistake_unless_the_rm_tells_the_node() {
    for (auto_update, expected) in [(false, &[Trap::UpdateNotPassedOn][..]), (true, &[])] {
        let mut master = Master::new(RmConfig::default().container_expiry(minutes(1)).auto_update(auto_update));
        let container = master.run(ResourceRequest::new(GB, 1));
        master.update(&container, Update::Grow(Resource::new(2048, 1)));
        assert_eq!(master.traps(), expected);
    }
}

#[test]
fn a_promoted_container_that_its_node_kills_is_a_mistake() {
    let mut master = Master::new(RmConfig::default().opportunistic(true));
    let container = master.run(ResourceRequest::new(GB, 1).opportunistic());
    master.update(&container, Update::Promote);
    assert_eq!(master.traps(), []);
    // An operator overbooks the node, which then makes room by killing what it takes for opportunistic.
    master.0.cluster(|cluster| {
        cluster.administer(|rm| rm.resize_node(&container.node, &Resource::new(8192, 4))).unwrap().unwrap()
    });
    master.run(ResourceRequest::new(Resource::new(4096, 1), 1));
    assert_eq!(master.traps(), [Trap::UpdateNotPassedOn]);
}

/// Registers, and sends its one scheduling request beside an ask.
#[derive(Default)]
struct Hasty {
    token: AmRmToken,
    call: Option<RmCall>,
    heartbeat: Option<(Timestamp, i32)>,
}

impl Machine for Hasty {
    type Input = AmInput;
    type Output = Effect;

    fn handle_input(&mut self, now: Timestamp, input: AmInput) {
        match input {
            AmInput::Start(startup) => {
                self.token = startup.token;
                self.call = Some(RmCall::Register { token: self.token.clone(), request: Default::default() });
            }
            AmInput::RmReply { reply: RmReply::Register(_), .. } => {
                let request = AllocateRequest::new(0).ask(ResourceRequest::new(GB, 0).priority(1));
                let request = request.schedule(SchedulingRequest::new(GB, 1).tag("zk"));
                self.call = Some(RmCall::Allocate { token: self.token.clone(), request });
            }
            AmInput::RmReply { reply: RmReply::Allocate(Ok(reply)), .. } => {
                self.heartbeat = Some((now + secs(1), reply.response_id))
            }
            _ => {}
        }
    }

    fn poll_output(&mut self) -> Option<Effect> {
        self.call.take().map(|request| Effect::CallRm { call: CallId(0), request })
    }

    fn poll_timeout(&self) -> Option<Timestamp> {
        self.heartbeat.map(|(due, _)| due)
    }

    fn handle_timeout(&mut self, _: Timestamp) {
        let request = self.heartbeat.take().map(|(_, response_id)| AllocateRequest::new(response_id));
        self.call = request.map(|request| RmCall::Allocate { token: self.token.clone(), request });
    }
}

impl RawMaster for Hasty {}

#[test]
fn a_scheduling_request_beside_an_ask_explains_a_missing_worker() {
    let config = RmConfig::default().placement_handler(PlacementHandler::Scheduler);
    let mut cluster = Cluster::builder().rm_config(config).policy(Capacity::default).build().unwrap();
    let app = cluster.submit(Submission::new("hasty"), |_| Raw::new(Hasty::default())).unwrap();
    cluster.expect_workers(app, 1);
    assert_eq!(cluster.settle(minutes(5)).unwrap().findings[0].kind, Trap::SchedulingRequestDropped);
}
