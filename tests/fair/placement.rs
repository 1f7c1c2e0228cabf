//! Placement rules and access lists.

use worsted::scheduler::{
    Fair, FairError, FairQueue, QueueRight, User,
    fair::{Order, Rule},
};

use crate::rig::{Rig, hadoop};

fn member(name: &str, groups: &[&str]) -> User {
    User { name: name.into(), groups: groups.iter().map(|group| (*group).into()).collect() }
}

fn placed(rules: &[Rule], user: User, queue: &str) -> Option<String> {
    let config = hadoop().queue("leaf", FairQueue::new()).queue("teams.ops", FairQueue::new());
    let mut rig = Rig::new(config.placement(rules.to_vec()), &[]);
    rig.admit(user, queue, None).ok().map(|app| rig.queue_of(app))
}

#[test]
fn the_first_answer_wins() {
    let teams = Rule::declared_group().below(Rule::queue("teams"));
    let rules = [Rule::specified().declared_only(), teams, Rule::user().below(Rule::primary_group())];
    assert_eq!(placed(&rules, member("a", &["x"]), "leaf").unwrap(), "root.leaf");
    assert_eq!(placed(&rules, member("a", &["x", "ops"]), "other").unwrap(), "root.teams.ops");
    assert_eq!(placed(&rules, member("a.b", &["x"]), "default").unwrap(), "root.x.a_dot_b");
    assert_eq!(placed(&rules, member("a", &["leaf"]), "default"), None);
    assert_eq!(placed(&rules, member("a", &[]), "default"), None);
    assert_eq!(placed(&[Rule::specified(), Rule::reject()], member("a", &[]), "default"), None);
}

#[test]
fn parents_and_malformed_names_take_no_applications() {
    for queue in ["teams", "root", "leaf.below", "a..b", " a", "a.", "", "a. b"] {
        assert_eq!(placed(&[Rule::specified(), Rule::user()], "alice".into(), queue), None, "{queue:?}");
    }
}

#[test]
fn a_drf_queue_below_a_fair_one_is_never_made() {
    let config = hadoop().queue("q", FairQueue::new().order(Order::Drf));
    assert_eq!(Vec::from_iter(config.unmade_queues()), ["root.q"]);
    assert!(Rig::new(config, &[]).admit("alice", "q", None).is_err());
}

#[test]
fn rules_that_cannot_work_are_refused() {
    let fault = |rules: &[Rule]| match Fair::new(hadoop().placement(rules.to_vec())) {
        Err(FairError::Rule { number, .. }) => Some(number),
        _ => None,
    };
    assert_eq!(fault(&[Rule::user(), Rule::reject()]), Some(1));
    assert_eq!(fault(&[Rule::specified(), Rule::user().declared_only()]), Some(2));
    assert_eq!(fault(&[Rule::user().below(Rule::user())]), Some(1));
    assert_eq!(fault(&[Rule::queue("a").below(Rule::user())]), Some(1));
}

#[test]
fn either_list_of_any_queue_above_allows_a_submission() {
    let closed = FairQueue::new().submitters(" ".into()).administrators("admin".into());
    let team = FairQueue::new().parent(true).submitters("bob ops".into());
    let mut rig = Rig::new(hadoop().queue("root", closed).queue("team", team), &[]);
    let users = [member("bob", &[]), member("carol", &["ops"]), member("admin", &[]), member("eve", &["bob"])];
    assert_eq!(users.clone().map(|user| rig.admit(user, "team.new", None).is_ok()), [true, true, true, false]);
    let (policy, books) = (rig.scheduler.policy(), rig.scheduler.books());
    let administers = users.map(|user| policy.has_right(&user, QueueRight::Administer, "team.new", books));
    assert_eq!(administers, [false, false, true, false]);
}
