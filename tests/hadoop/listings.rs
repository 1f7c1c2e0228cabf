//! Listings, lifetimes and reservations. Hadoop and our server must answer alike.

use worsted::{protocol::*, records::*};

use crate::{
    hand::{Hand, SIZE},
    target::{LIMIT, Target, eventually},
};

on_both! {
    case_11_a_reservation_is_submitted_listed_used_and_deleted,
    applications_are_filtered_and_their_lifetimes_changed,
    queues_labels_and_profiles_are_listed,
}

fn case_11_a_reservation_is_submitted_listed_used_and_deleted(target: &Target) {
    let mut yarn = target.yarn();
    let id = yarn.new_reservation("alice").unwrap();
    // A server's clock has been put forward.
    let now = target.server.as_ref().map_or(yarn.now(), |server| server.with(|cluster| cluster.now()).unwrap());
    let wanting = |count| {
        let stage = Stage::new(SIZE, count, minutes(30)).gang(count);
        ReservationDefinition::new(now - minutes(1), now + minutes(30))
            .name("nightly")
            .order(StageOrder::InOrder)
            .stage(stage)
    };
    let refusal = yarn.submit_reservation("alice", id, "default", wanting(2));
    assert_eq!(refusal, Err(ReservationError::NotReservable("default".into()).into()));
    // The plan learns of its queue's capacity at its next step.
    eventually(|| yarn.submit_reservation("alice", id, "plan", wanting(2)).ok());
    assert_eq!(yarn.submit_reservation("alice", id, "plan", wanting(3)), Err(ReservationError::Exists(id).into()));
    assert_eq!(yarn.update_reservation("alice", id, wanting(3)), Ok(()));
    let report = yarn.reservation("alice", "plan", id).unwrap().unwrap();
    assert_eq!((report.id, &*report.user, &report.definition), (id, "alice", &wanting(3)));
    let [booking] = report.bookings.try_into().unwrap();
    assert_eq!((booking.resource, booking.until.since(booking.from)), (Resource::new(3072, 3), minutes(30)));

    let leaf = format!("root.plan.{id}");
    eventually(|| yarn.queue_info("alice", &leaf).unwrap());
    let application = yarn.submit(Submission::new("reserved").unmanaged().queue("root.plan").reservation(id)).unwrap();

    let within = ApplicationFilter::default().queue(leaf);
    eventually(|| (yarn.applications("alice", within.clone()).unwrap().first()?.id == application).then_some(()));
    yarn.kill(application).unwrap();
    assert_eq!(yarn.delete_reservation("alice", id), Ok(()));
    let other = yarn.new_reservation("alice").unwrap();
    assert_eq!(yarn.delete_reservation("alice", other), Err(ReservationError::NotFound(other).into()));
}

fn applications_are_filtered_and_their_lifetimes_changed(target: &Target) {
    let mut hand = Hand::register(target.yarn());
    let (running, yarn) = (hand.attempt, &mut hand.yarn);
    let mut submission = Submission::new("listed").unmanaged().lifetime(minutes(60));
    (submission.tags, submission.application_type) = (vec!["red".into()], "LISTED".into());
    let id = yarn.submit(submission).unwrap();
    let filter = ApplicationFilter::default().tag("red").application_type("listed");
    let accepted = filter.clone().state(ApplicationState::Accepted);
    let [report] = eventually(|| yarn.applications("alice", accepted.clone()).unwrap().try_into().ok());
    // Hadoop reads its clock for each of the two.
    assert_eq!((report.id, (report.expires.unwrap() + secs(30)).since(report.submitted).as_secs() / 60), (id, 60));
    let earlier = filter.submitted(Timestamp::ZERO..=report.submitted - minutes(1));
    assert_eq!(yarn.applications("alice", earlier), Ok(Vec::new()));

    let later = report.submitted + minutes(90);
    assert_eq!(yarn.update_application_expiry("alice", id, later), Ok(later));
    assert_eq!(yarn.report(id).unwrap().expires, Some(later));
    yarn.kill(id).unwrap();
    assert_eq!(yarn.wait(id, LIMIT).unwrap().state, ApplicationState::Killed);
    let attempts = yarn.attempts("alice", running.application()).unwrap();
    assert_eq!(attempts.iter().map(|it| (it.id, it.state)).collect::<Vec<_>>(), [(running, AttemptState::Running)]);
    assert_eq!(hand.finish(FinalStatus::Succeeded).expires, None);
}

fn queues_labels_and_profiles_are_listed(target: &Target) {
    let mut yarn = target.yarn();
    let queues = yarn.queues("alice").unwrap();
    let memory = |size: &Option<Resource>| size.as_ref().map(|size| size.memory_mb);
    let other = queues.iter().find(|queue| queue.name == "root.other").unwrap();
    assert_eq!(
        (&*queues[0].name, memory(&other.guarantee), memory(&other.maximum)),
        ("root", Some(13107), Some(131_072))
    );
    assert!(other.may_submit && other.may_administer, "{other:?}");
    assert_eq!((yarn.node_labels("alice"), yarn.resource_profiles("alice")), (Ok(Vec::new()), Ok(None)));
}
