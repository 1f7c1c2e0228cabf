//! Placement constraints: they hold whenever a container is placed, whoever places it.

use std::{cell::Cell, collections::BTreeSet};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use worsted::{
    protocol::*,
    records::*,
    rm::{AdminError, PlacementHandler, RmInput},
    scheduler::{Blocked, Capacity, CapacityConfig, Locality, NodeKey, Policy, Transaction, capacity::Calculator},
};

use crate::rig::*;

/// Each with its rack and its kind of disk.
const HOSTS: [(&str, &str, &str); 4] =
    [("n1", "/a", "ssd"), ("n2", "/a", "hdd"), ("n3", "/b", "ssd"), ("n4", "/b", "hdd")];
const TAGS: [&str; 2] = ["x", "y"];

/// Tries every ask on every node, with no thought of constraints.
struct Heedless;

impl Policy for Heedless {
    fn offer(&mut self, _: NodeKey, txn: &mut Transaction<'_>) {
        let asks = txn.books().applications().flat_map(|(app, it)| it.demand().iter().map(move |(key, _)| (app, key)));
        for (app, key) in Vec::from_iter(asks) {
            while txn.allocate(app, key, Locality::Any).is_ok() {}
        }
    }
}

fn dominant() -> Box<dyn Policy> {
    Box::new(Capacity::new(CapacityConfig::default().calculator(Calculator::Dominant)).unwrap())
}

fn join(rig: &mut Rig, (host, rack, _): (&str, &str, &str)) {
    rig.join(NodeRegistration::new(node(host), Resource::new(4096, 4)).rack(rack)).unwrap();
}

fn cluster(handler: PlacementHandler, policy: fn() -> Box<dyn Policy>) -> Rig {
    let mut rig = Rig::with_policy(config().placement_handler(handler), policy, &[]);
    for place @ (host, _, disk) in HOSTS {
        rig.rm.at(rig.now).set_host_attributes(host, &[("disk", disk)]).unwrap();
        join(&mut rig, place);
    }
    rig
}

fn master(rig: &mut Rig) -> Master {
    let mut master = rig.unmanaged(job());
    rig.register(&mut master).unwrap();
    master
}

fn constraint() -> impl Strategy<Value = Constraint> {
    let scope = prop::sample::select(vec![Scope::Node, Scope::Rack]);
    let namespace = prop::sample::select(vec![Namespace::Own, Namespace::Others, Namespace::All]);
    let bounds = prop::sample::select(vec![0..=0, 0..=0, 0..=1, 0..=2, 1..=99, 1..=2]);
    let count = (scope, namespace, 0..TAGS.len(), bounds);
    let leaf = prop_oneof![
        6 => count.prop_map(|(scope, namespace, tag, bounds)| Constraint::count(scope, namespace.tag(TAGS[tag]), bounds)),
        1 => Just(Constraint::attribute("disk", "ssd")),
        1 => Just(Constraint::not_attribute("disk", "ssd")),
    ];
    leaf.prop_recursive(2, 4, 2, |part| {
        (part.clone(), part, any::<bool>()).prop_map(|(a, b, is_and)| if is_and { a.and(b) } else { a.or(b) })
    })
}

#[derive(Clone, Debug)]
enum Step {
    Schedule { app: usize, tag: usize, count: u32, memory: i64, constraint: Constraint },
    Round,
    Beat(usize),
    Release(usize),
    Exit(usize),
    Preempt(usize),
    LoseNode(usize),
    RestartRm,
}

fn step() -> impl Strategy<Value = Step> {
    let request = (0..2usize, 0..TAGS.len(), 1..5u32, 1..4i64, constraint());
    prop_oneof![
        8 => request.prop_map(|(app, tag, count, memory, constraint)| Step::Schedule { app, tag, count, memory, constraint }),
        10 => Just(Step::Round),
        3 => (0..HOSTS.len()).prop_map(Step::Beat),
        3 => any::<usize>().prop_map(Step::Release),
        3 => any::<usize>().prop_map(Step::Exit),
        1 => any::<usize>().prop_map(Step::Preempt),
        1 => (0..HOSTS.len()).prop_map(Step::LoseNode),
        1 => Just(Step::RestartRm),
    ]
}

/// A container that takes up room, with its place in `HOSTS` and its request.
type Tenant = (ContainerId, usize, usize);

/// A cluster that judges each placement by its own count of the tags.
struct Judge {
    rig: Rig,
    masters: [Master; 2],
    /// The tag and constraint of each request, by request id.
    requests: Vec<(&'static str, Constraint)>,
    known: BTreeSet<ContainerId>,
    /// How many placements there were for which some node would have been wrong.
    hard: usize,
}

impl Judge {
    fn holds(&self, constraint: &Constraint, app: ApplicationId, host: usize, tenants: &[Tenant]) -> bool {
        match constraint {
            Constraint::Count { scope, of, min, max } => {
                let counted = tenants.iter().filter(|&&(id, at, request)| {
                    let is_near = if *scope == Scope::Node { at == host } else { HOSTS[at].1 == HOSTS[host].1 };
                    let is_meant =
                        of.namespace == Namespace::All || (of.namespace == Namespace::Own) == (id.application() == app);
                    is_near && is_meant && of.tag == self.requests[request].0
                });
                (*min..=max.unwrap_or(u32::MAX)).contains(&(counted.count() as u32))
            }
            Constraint::Attribute { value, is_equal, .. } => (*value == HOSTS[host].2) == *is_equal,
            Constraint::And(parts) => parts.iter().all(|part| self.holds(part, app, host, tenants)),
            Constraint::Or(parts) => parts.iter().any(|part| self.holds(part, app, host, tenants)),
            Constraint::Label(_) => unreachable!("none is drawn"),
            other => unreachable!("{other:?} is never drawn"),
        }
    }

    /// Within one call, whatever leaves a node does so before anything is placed.
    fn judge(&mut self) {
        let (books, mut all) = (self.rig.rm.books(), Vec::new());
        for (_, node) in books.nodes() {
            let host = HOSTS.iter().position(|(host, ..)| node.host() == host).unwrap();
            let containers = node.containers().iter().map(|key| books.container(*key).unwrap());
            all.extend(containers.map(|container| (container.id(), host, container.request_id() as usize)));
        }
        let (mut tenants, new): (Vec<_>, Vec<_>) = all.into_iter().partition(|(id, ..)| self.known.contains(id));
        for moved in std::mem::take(&mut self.rig.moves) {
            let Transition::Allocation(id, Move { to: AllocationState::Allocated, .. }) = moved else { continue };
            let tenant @ (_, host, request) = *new.iter().find(|(other, ..)| *other == id).unwrap();
            let holds = |host| self.holds(&self.requests[request].1, id.application(), host, &tenants);
            assert!(holds(host), "{id} breaks {} on {}, given {tenants:?}", self.requests[request].1, HOSTS[host].0);
            self.hard += usize::from(!(0..HOSTS.len()).all(holds));
            tenants.push(tenant);
            self.known.insert(id);
        }
    }

    fn call(&mut self, app: usize, build: impl FnOnce(AllocateRequest) -> AllocateRequest) {
        for container in &self.rig.call(&mut self.masters[app], build).unwrap().allocated {
            self.rig.node(&container.node.host).running.push(container.clone());
        }
        self.judge();
    }

    fn beat(&mut self, host: usize) {
        let orders = self.rig.beat(HOSTS[host].0);
        self.rig.node(HOSTS[host].0).running.retain(|container| !orders.stop.contains(&container.id));
        self.judge();
    }

    fn play(&mut self, step: Step) -> Option<()> {
        let running: Vec<_> = self.rig.nodes.values().flat_map(|node| node.running.clone()).collect();
        let pick = |index: usize| running.get(index.checked_rem(running.len())?);
        match step {
            Step::Schedule { app, tag, count, memory, constraint } => {
                let request = SchedulingRequest::new(Resource::new(memory * 1024, 1), count).tag(TAGS[tag]);
                let request = request.request_id(self.requests.len() as i64).constraint(constraint.clone());
                self.requests.push((TAGS[tag], constraint));
                self.call(app, |call| call.schedule(request));
            }
            Step::Round => {
                (0..HOSTS.len()).for_each(|host| self.beat(host));
                (0..2).for_each(|app| self.call(app, |call| call));
            }
            Step::Beat(host) => self.beat(host),
            Step::Release(index) => {
                let id = pick(index)?.id;
                self.call(usize::from(id.application() == self.masters[1].app()), |call| call.release(id));
            }
            Step::Exit(index) => _ = self.rig.exit(pick(index)?, 0),
            Step::Preempt(index) => self.rig.input(RmInput::Preempt(pick(index)?.id)),
            Step::LoseNode(host) => {
                self.rig.unregister_node_manager(node(HOSTS[host].0)).unwrap();
                self.rig.node(HOSTS[host].0).running.clear();
                join(&mut self.rig, HOSTS[host]);
            }
            Step::RestartRm => {
                self.rig.restart();
                HOSTS.into_iter().for_each(|place| join(&mut self.rig, place));
                self.masters.iter_mut().for_each(|master| drop(self.rig.register(master).unwrap()));
            }
        }
        self.judge();
        Some(())
    }
}

fn check(handler: PlacementHandler, policy: fn() -> Box<dyn Policy>) {
    let (hard, config) = (
        Cell::new(0),
        Config { cases: 100, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() },
    );
    let outcome = TestRunner::new(config).run(&prop::collection::vec(step(), 20..60), |steps| {
        let mut rig = cluster(handler, policy);
        let masters = [master(&mut rig), master(&mut rig)];
        let mut judge = Judge { rig, masters, requests: Vec::new(), known: BTreeSet::new(), hard: 0 };
        steps.into_iter().for_each(|step| _ = judge.play(step));
        hard.set(hard.get() + judge.hard);
        Ok(())
    });
    outcome.unwrap();
    assert!(hard.get() > 200, "only {} placements had a wrong node to avoid", hard.get());
}

#[test]
fn a_constraint_holds_whenever_capacity_places_a_container() {
    check(PlacementHandler::Scheduler, dominant);
}

#[test]
fn a_constraint_holds_whenever_the_processor_places_a_container() {
    check(PlacementHandler::Processor, dominant);
}

#[test]
fn a_constraint_holds_under_a_policy_that_takes_no_notice_of_it() {
    check(PlacementHandler::Scheduler, || Box::new(Heedless));
}

#[test]
fn a_request_that_waits_says_for_what() {
    let nowhere = Constraint::attribute("disk", "tape");
    for (handler, hopeful) in
        [(PlacementHandler::Scheduler, Blocked::Turn), (PlacementHandler::Processor, Blocked::Processor)]
    {
        let mut rig = cluster(handler, capacity);
        let (mut master, request) = (master(&mut rig), SchedulingRequest::new(GB, 1).constraint(nowhere.clone()));
        rig.call(&mut master, |call| call.schedule(request)).unwrap();
        assert_eq!(rig.reasons(&master), [Blocked::Constraint(nowhere.clone())]);
        rig.rm.at(rig.now).set_host_attributes("n2", &[("disk", "tape")]).unwrap();
        assert_eq!(rig.reasons(&master), [hopeful]);
    }
}

#[test]
fn a_request_that_is_given_up_on_comes_back_with_its_size_rounded_and_what_is_left_of_its_count() {
    let mut rig = cluster(PlacementHandler::Processor, dominant);
    let mut master = master(&mut rig);
    let apart = Constraint::count(Scope::Node, "x", 0..=0);
    let request = SchedulingRequest::new(Resource::new(1500, 1), 6).tag("x").constraint(apart);
    rig.call(&mut master, |call| call.schedule(request)).unwrap();
    let rejected: Vec<_> = (0..20).flat_map(|_| rig.poll(&mut master).answers().rejected.clone()).collect();
    let [RejectedRequest { request, reason, .. }] = &rejected[..] else { panic!("{rejected:?}") };
    assert_eq!(*reason, RejectionReason::CouldNotPlace);
    assert_eq!((&request.resource, request.count), (&Resource::new(2048, 1), 2), "four nodes took one each");
}

#[test]
fn a_request_past_a_limit_voids_its_call() {
    let mut rig = cluster(PlacementHandler::Scheduler, capacity);
    let (mut master, plain) = (master(&mut rig), SchedulingRequest::new(GB, 1).priority(7));
    let wide = Constraint::And(vec![Constraint::attribute("disk", "ssd"); Constraint::MAX_TERMS]);
    let tagged = (0..=SchedulingRequest::MAX_TAGS).fold(plain.clone(), |request, tag| request.tag(tag.to_string()));
    for (bad, cause) in [(plain.constraint(wide), ConstraintTooLarge.into()), (tagged, AskError::TooManyTags)] {
        let result = rig.call(&mut master, |call| call.schedule(SchedulingRequest::new(GB, 1)).schedule(bad));
        assert_eq!(refusal(result), AllocateError::InvalidAsk { priority: 7, request_id: 0, cause });
    }
    assert_eq!(rig.reasons(&master), []);
}

#[test]
fn an_attribute_needs_a_name_that_a_constraint_can_spell() {
    let mut rig = Rig::new();
    assert_eq!(
        rig.rm.at(rig.now).set_host_attributes("n1", &[("a,b", "c")]),
        Err(AdminError::AttributeName("a,b".into()))
    );
}
