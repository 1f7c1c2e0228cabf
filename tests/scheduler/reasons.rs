//! The reasons that the books find for any policy. Those of queues and users are tested with their policies.

use worsted::{
    records::{ApplicationId, Place, Resource, Timestamp},
    scheduler::*,
};

/// Holds each node that it is offered for the first ask that it finds.
struct Holder;

impl Policy for Holder {
    fn offer(&mut self, _: NodeKey, txn: &mut Transaction<'_>) {
        let (app, key) =
            txn.books().applications().find_map(|(app, a)| Some((app, a.demand().key_after(None)?))).unwrap();
        txn.hold(app, key, Locality::Any).unwrap();
    }
}

fn one_node(policy: impl Policy) -> (Scheduler, NodeKey) {
    let mut scheduler = Scheduler::new(policy, Layout { labels: vec![("gpu".into(), true)], ..Layout::default() });
    let node = scheduler.add_node("n1", "/r1", Partition::DEFAULT, Amounts::new(4096, 4)).unwrap();
    (scheduler, node)
}

fn ask(priority: i32, memory: i64, count: u32) -> AskUpdate {
    AskUpdate::new(AskKey::new(priority, 0), Place::Any, Amounts::new(memory, 1), count)
}

fn submit(scheduler: &mut Scheduler, asks: &[AskUpdate]) -> AppKey {
    let id = ApplicationId::new(Timestamp::ZERO, scheduler.books().applications().len() as u32 + 1);
    let app = scheduler.add_application(&Admission::new(id, "alice", "default")).unwrap();
    scheduler.start_attempt(app, id.attempt(1), AttemptStart::default());
    scheduler.ask(app, asks).unwrap();
    app
}

fn reasons(scheduler: &Scheduler, app: AppKey) -> Vec<Blocked> {
    scheduler.why_pending(app).into_iter().map(|pending| pending.reason).collect()
}

#[test]
fn an_ask_that_is_too_large_also_holds_back_the_later_ones() {
    let (mut scheduler, _) = one_node(Fifo::new());
    let app = submit(&mut scheduler, &[ask(1, 8192, 1), ask(2, 1024, 1)]);
    let too_large = Blocked::NoNodeFits { largest: Resource::new(4096, 4) };
    assert_eq!(reasons(&scheduler, app), [too_large, Blocked::EarlierAsk(AskKey::new(1, 0))]);
}

#[test]
fn an_ask_waits_for_its_turn_then_for_room_or_for_its_own_blacklist() {
    let (mut scheduler, node) = one_node(Fifo::new());
    let app = submit(&mut scheduler, &[ask(1, 3072, 2)]);
    assert_eq!(reasons(&scheduler, app), [Blocked::Turn]);
    scheduler.offer(node);
    assert_eq!(reasons(&scheduler, app), [Blocked::NoRoom { most_free: Resource::new(1024, 3) }]);
    scheduler.blacklist(app, &["/r1".into()], &[]);
    assert_eq!(reasons(&scheduler, app), [Blocked::Blacklisted { nodes: 1 }]);
}

#[test]
fn an_ask_waits_for_a_node_with_its_label() {
    let (mut scheduler, node) = one_node(Holder);
    let mut labelled = ask(1, 1024, 1);
    labelled.partition = scheduler.books().find_partition("gpu").unwrap();
    let app = submit(&mut scheduler, &[labelled.clone()]);
    assert_eq!(reasons(&scheduler, app), [Blocked::Label { label: "gpu".into() }]);
    scheduler.label_node(node, labelled.partition).unwrap();
    assert_eq!(reasons(&scheduler, app), [Blocked::Turn]);
}

#[test]
fn an_ask_waits_while_the_only_node_is_held_for_another() {
    let (mut scheduler, node) = one_node(Holder);
    submit(&mut scheduler, &[ask(1, 1024, 1)]);
    scheduler.offer(node);
    let second = submit(&mut scheduler, &[ask(1, 1024, 1)]);
    assert_eq!(reasons(&scheduler, second), [Blocked::Held { nodes: 1 }]);
}
