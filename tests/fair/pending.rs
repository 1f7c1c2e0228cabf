//! Why an ask waits.

use worsted::{
    records::{Place, Resource},
    scheduler::{Amounts, AskKey, AskUpdate, Blocked, FairQueue},
};

use crate::rig::{Rig, SLOT, hadoop, slots};

#[test]
fn a_maximum_names_its_queue() {
    let mut rig = Rig::new(hadoop().queue("p", FairQueue::new().parent(true).max(slots(2))), &[4]);
    let app = rig.job("p.q", 3);
    rig.run(1);
    assert_eq!(rig.why(app), Blocked::QueueMaximum { queue: "root.p".into(), used: slots(2), limit: slots(2) });
}

#[test]
fn limits_on_running_applications_name_their_owner() {
    let mut rig = Rig::new(hadoop().user_max_running("bob", 0).queue("q", FairQueue::new().max_running(1)), &[4]);
    let (_, second, bobs) = (rig.job("q", 1), rig.job("q", 1), rig.admit("bob", "r", Some(SLOT)).unwrap());
    assert_eq!(rig.why(second), Blocked::RunningApplications { queue: "root.q".into(), user: None, limit: 1 });
    let user = Some("bob".into());
    assert_eq!(rig.why(bobs), Blocked::RunningApplications { queue: "root.r".into(), user, limit: 0 });
}

#[test]
fn masters_get_half_of_the_share() {
    let mut rig = Rig::new(hadoop(), &[4]);
    let apps = [(); 3].map(|()| rig.admit("alice", "q", Some(Amounts::new(1024, 0))).unwrap());
    rig.run(2);
    let (used, limit) = (Resource::new(2048, 0), Resource::new(2048, 2));
    assert_eq!(rig.why(apps[2]), Blocked::MasterLimit { queue: "root.q".into(), user: None, used, limit });
}

#[test]
fn locality_is_a_delay_or_a_rule() {
    for (relax, expected) in
        [(true, Blocked::LocalityDelay { missed: 2, allowed: 2 }), (false, Blocked::StrictLocality)]
    {
        let mut rig = Rig::new(hadoop().locality_delay(Some((1.0, 1.0))), &[4, 4]);
        let app = rig.admit("alice", "q", None).unwrap();
        let places = [Place::Named("gone".into()), Place::Any];
        let mut asks = places.map(|place| AskUpdate::new(AskKey::new(1, 0), place, SLOT, 1));
        asks[1].entry.relax = relax;
        rig.scheduler.ask(app, &asks).unwrap();
        rig.run(1);
        assert_eq!(rig.why(app), expected);
    }
}

#[test]
fn a_large_ask_blocks_later_ones() {
    let mut rig = Rig::new(hadoop(), &[4]);
    let app = rig.admit("alice", "q", None).unwrap();
    rig.ask(app, 1, Amounts::new(3072, 3), 2);
    rig.ask(app, 2, SLOT, 1);
    rig.run(2);
    let reasons = Vec::from_iter(rig.scheduler.why_pending(app).into_iter().map(|ask| ask.reason));
    assert_eq!(reasons, [Blocked::Holding { nodes: 1 }, Blocked::EarlierAsk(AskKey::new(1, 0))]);
}
