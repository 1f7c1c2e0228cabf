//! What clients can list, and the lifetimes that they can change. The recorded cases pin the plain filters.

use std::collections::BTreeMap;

use worsted::{
    protocol::*,
    records::*,
    rm::{ConfigError, ResourceManager},
    scheduler::{AccessList, Capacity, CapacityConfig, Fifo, Policy, capacity::CapacityQueue},
    token::Secret,
};

use crate::rig::*;

#[test]
fn a_stranger_is_told_little_of_an_application_or_nothing() {
    let mut rig = Rig::with(config().checks_access(true).administrators(AccessList::from("root")), &["n1"]);
    let app = rig.start(job()).app();
    let mut list = |user, only_viewable| {
        rig.applications(user, ApplicationFilter::default().only_viewable(only_viewable)).unwrap()
    };
    assert_eq!(list(USER, true)[0].containers, 1);
    assert_eq!(list("mallory", true), []);
    let seen = list("mallory", false).remove(0);
    assert_eq!((seen.id, seen.state, seen.attempt, seen.containers), (app, ApplicationState::Running, None, 0));
    assert!(matches!(refusal(rig.attempts("mallory", app)), ApplicationError::AccessDenied { .. }));
}

#[test]
fn applications_are_filtered_by_their_times_and_cut_to_a_limit() {
    let mut rig = Rig::new();
    let apps = [(); 3].map(|()| {
        rig.sleep(secs(10));
        rig.start(job()).app()
    });
    rig.kill_application(USER, apps[0]).unwrap();
    let mut list = |filter| Vec::from_iter(rig.applications(USER, filter).unwrap().iter().map(|report| report.id));
    let late = START + secs(20)..=Timestamp::MAX;
    assert_eq!(list(ApplicationFilter::default().submitted(late.clone())), apps[1..]);
    assert_eq!(list(ApplicationFilter::default().finished(late)), apps[..1]);
    assert_eq!(list(ApplicationFilter::default().limit(2)), apps[..2]);
}

#[test]
fn queues_are_listed_from_the_top_with_their_shares_and_the_callers_rights() {
    fn policy() -> Box<dyn Policy> {
        let etl = CapacityQueue::percent("etl", 100.0).submitters(AccessList::from("bob"));
        let root = CapacityQueue::new("root").submitters(AccessList::from(" ")).administrators(AccessList::from(" "));
        let children = [CapacityQueue::percent("prod", 75.0).children([etl]), CapacityQueue::percent("dev", 25.0)];
        Box::new(Capacity::new(CapacityConfig::with_root(root.children(children))).unwrap())
    }
    let queues = Rig::with_policy(config(), policy, &["n1"]).queues("bob").unwrap();
    let rows = Vec::from_iter(
        queues.iter().map(|it| (it.name.as_str(), it.guarantee.as_ref().unwrap().memory_mb, it.may_submit)),
    );
    assert_eq!(
        rows,
        [("root", 8192, false), ("root.prod", 6144, false), ("root.prod.etl", 6144, true), ("root.dev", 2048, false)]
    );
}

#[test]
fn a_changed_lifetime_replaces_the_old_one_and_outlasts_a_restart() {
    let mut rig = Rig::new();
    let app = rig.start(job().lifetime(secs(10))).app();
    assert_eq!(rig.update_application_expiry(USER, app, START + secs(60)), Ok(START + secs(60)));
    rig.sleep(secs(30));
    assert_eq!(refusal(rig.update_application_expiry(USER, app, START)), ApplicationError::PastExpiry(START));
    rig.restart();
    assert_eq!(rig.application_report(USER, app).unwrap().expires, Some(START + secs(60)));
    rig.sleep((START + secs(59)).since(rig.now));
    assert!(!rig.application_report(USER, app).unwrap().state.is_final());
    rig.sleep(secs(1));
    assert_eq!(rig.application_report(USER, app).unwrap().state, ApplicationState::Killed);
}

#[test]
fn profiles_come_with_the_allocation_limits_and_need_a_default() {
    assert_eq!(Rig::new().resource_profiles(USER), Ok(None));
    let named = |name: &str| config().resource_profiles(BTreeMap::from([(name.into(), Resource::new(2048, 2))]));
    let profiles = Rig::with(named("default"), &[]).resource_profiles(USER).unwrap().unwrap();
    assert_eq!(Vec::from_iter(profiles.values().map(|size| size.memory_mb)), [2048, 8192, 1024]);
    let refused = ResourceManager::new(named("large"), Fifo::new(), Secret::from_seed(0), START).unwrap_err();
    assert!(matches!(refused, ConfigError::OutOfRange { setting: "resource_profiles", .. }));
}
