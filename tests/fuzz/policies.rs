use std::collections::BTreeSet;

use worsted::{
    fuzz::{self, FuzzError},
    records::{Resource, Timestamp, secs},
    rm::{PlacementHandler, RmConfig},
    scheduler::{
        AppKey, Books, Capacity, CapacityConfig, Change, Fair, FairConfig, Fifo, Locality, NodeKey, Policy,
        Transaction,
        capacity::{Calculator, CapacityPreemption, CapacityQueue, Ceiling},
        fair::{FairPreemption, Grants},
    },
};

use crate::support::{assert_caught, long};

#[derive(Clone, Copy, PartialEq)]
enum Bug {
    /// It misses that an ask comes back when its container dies before it was fetched.
    MissesRestoredAsks,
    NeedsRoomToSpare,
    IgnoresBlacklists,
    TrustsStaleKeys,
    AlwaysSaysIdle,
    TimerNeverAdvances,
}

/// Serves the applications that it knows to be asking, in the order of their keys.
struct InTurn {
    asking: BTreeSet<AppKey>,
    bug: Option<Bug>,
}

fn in_turn(bug: Option<Bug>) -> fuzz::Fuzzer<fuzz::Rm> {
    fuzz::policy(move || InTurn { asking: BTreeSet::new(), bug })
}

impl Policy for InTurn {
    fn offer(&mut self, node: NodeKey, txn: &mut Transaction<'_>) {
        for app in self.asking.clone() {
            let (books, has) = (txn.books(), |bug| self.bug == Some(bug));
            let (application, offered) = (books.application(app).expect("it has not left"), books.node(node).unwrap());
            let is_allowed = has(Bug::IgnoresBlacklists) || !application.blacklists(offered);
            let fits = |size| !has(Bug::NeedsRoomToSpare) || size < offered.free().memory();
            let asks = application.demand().iter().filter(|(_, ask)| is_allowed && fits(ask.any().size.memory()));
            for ask in asks.map(|(key, _)| key).collect::<Vec<_>>() {
                _ = txn.allocate(app, ask, Locality::Any);
            }
            if txn.books().application(app).unwrap().demand().is_empty() {
                self.asking.remove(&app);
            }
        }
    }

    fn changed(&mut self, change: Change<'_>, _: &Books) {
        match change {
            Change::Demand(app) => _ = self.asking.insert(app),
            Change::Ended(ended) if ended.was_unseen && self.bug != Some(Bug::MissesRestoredAsks) => {
                self.asking.insert(ended.app);
            }
            Change::ApplicationLeaving(app) if self.bug != Some(Bug::TrustsStaleKeys) => _ = self.asking.remove(&app),
            _ => {}
        }
    }

    fn is_idle(&self, _: &Books) -> bool {
        self.asking.is_empty() || self.bug == Some(Bug::AlwaysSaysIdle)
    }

    fn poll_timeout(&self) -> Option<Timestamp> {
        (self.bug == Some(Bug::TimerNeverAdvances) && !self.asking.is_empty()).then_some(Timestamp::ZERO)
    }
}

#[test]
fn a_sound_policy_passes() {
    let report = in_turn(None).cases(60).seed(1).run().unwrap();
    assert!(report.fired("master {k} asks") > 100, "{report}");
}

#[test]
fn a_policy_that_leaves_fitting_work_unplaced_is_caught() {
    let grant_dies_unseen = "worsted rm-calls 1
        user 1 submits an application of kind unmanaged to queue 1 with a master of 1024 MB
        play 1 round(s)
        master 1 asks for 1 of 1024 MB 1 cores 0 gpus at priority 0 with id 0 anywhere
        node 1 sends a heartbeat
        node 1 unregisters";
    let script = grant_dies_unseen.parse().unwrap();
    in_turn(None).replay(&script).unwrap();
    let error = in_turn(Some(Bug::MissesRestoredAsks)).replay(&script).unwrap_err();
    assert_eq!(error.failure().unwrap().rule, "work that fits is never placed");

    assert_caught(in_turn(Some(Bug::NeedsRoomToSpare)), "work that fits is never placed", 5);
}

#[test]
fn a_policy_that_breaks_its_contract_is_caught() {
    assert_caught(in_turn(Some(Bug::IgnoresBlacklists)), "grant is on a blacklisted node", 5);
    assert_caught(in_turn(Some(Bug::TrustsStaleKeys)), "panic", 4);
    assert_caught(in_turn(Some(Bug::AlwaysSaysIdle)), "idle policy acts", 3);
    assert_caught(in_turn(Some(Bug::TimerNeverAdvances)), "timer stays due", 2);
}

fn capacity() -> Capacity {
    let small = CapacityQueue::percent("small", 20.0).ceiling(Ceiling::Percent(30.0));
    let config = CapacityConfig::new([CapacityQueue::percent("large", 80.0), small]).master_share(0.5).max_priority(2);
    Capacity::new(config.calculator(Calculator::Dominant).preemption(CapacityPreemption::default())).unwrap()
}

fn fair() -> Fair {
    Fair::new(FairConfig::default().grants(Grants::All).preemption(FairPreemption::default())).unwrap()
}

/// With an expiry short enough for growths to be undone.
fn processing() -> RmConfig {
    RmConfig::default().placement_handler(PlacementHandler::Processor).opportunistic(true).container_expiry(secs(10))
}

fn ours(cases: u32) {
    let fuzzers = [
        ("FIFO", fuzz::policy(Fifo::new)),
        ("Capacity", fuzz::policy(Capacity::default)),
        ("Capacity with limits", fuzz::policy(capacity).queues(["large", "small"])),
        ("Capacity with the processor", fuzz::policy(Capacity::default).rm_config(processing())),
        ("Capacity with Hadoop's defaults", fuzz::policy(Capacity::default).rm_config(RmConfig::default())),
        ("Fair", fuzz::policy(Fair::default)),
        ("Fair with preemption", fuzz::policy(fair).queues(["a", "b"])),
        ("DRF", fuzz::policy(Fair::drf).queues(["a", "b.c"])),
    ];
    let failures =
        fuzzers.into_iter().filter_map(|(name, fuzzer)| Some(format!("{name}: {}", fuzzer.cases(cases).run().err()?)));
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn our_policies_pass() {
    ours(15);
}

/// The case `capacity-hold-for-a-later-ask-blocks-the-first` shows that Hadoop waits for ever too.
#[test]
fn a_policy_is_not_blamed_when_an_application_holds_its_masters_node_for_a_later_ask() {
    let script = "worsted rm-calls 1
        user 1 submits an application of kind plain to queue 1 with a master of 1024 MB
        play 1 round(s)
        master 1 asks for 1 of 8192 MB 1 cores 0 gpus at priority 1 with id 0 near-n1
        play 1 round(s)
        master 1 asks for 1 of 8192 MB 1 cores 0 gpus at priority 0 with id 0 anywhere";
    assert!(fuzz::policy(Capacity::default).replay(&script.parse().unwrap()).is_ok());
}

#[test]
#[ignore = "long: run it in a release build"]
fn our_policies_pass_a_long_run() {
    ours(long(20_000));
}

#[test]
fn settings_that_cannot_work_are_errors() {
    let why = |fuzzer: fuzz::Fuzzer<fuzz::Rm>| match fuzzer.run() {
        Err(FuzzError::Setup(why)) => why,
        other => panic!("{other:?}"),
    };
    let config = RmConfig::default().minimum_allocation(Resource::new(16_384, 1));
    assert!(why(in_turn(None).rm_config(config)).contains("does not start"));
    assert!(why(in_turn(None).queues([""; 0])).contains("`queues`"));
    assert!(why(in_turn(None).without("crash the moon")).contains("crash the moon"));
    assert!(why(in_turn(None).max_steps(usize::MAX)).contains("10000"));
}
