//! Calls and failures that must not cost another application its work, or the store its contents.

use worsted::{
    protocol::*,
    records::*,
    rm::{Grace, RecoverError, ResourceManager, RmInput, WriteFailure},
    token::Secret,
};

use crate::rig::*;

#[test]
fn with_access_lists_a_master_that_keeps_containers_cannot_release_another_applications() {
    let mut rig = Rig::with(config().checks_access(true), &["n1"]);
    let victim = rig.start(job());
    let mut thief = rig.start(job().keep_containers(true));
    let foreign = victim.container().id;
    assert_eq!(
        refusal(rig.call(&mut thief, |request| request.release(foreign))),
        AllocateError::ForeignRelease(foreign)
    );
    assert_eq!(rig.standing(victim.app()), (ApplicationState::Running, 1));
}

#[test]
fn an_id_that_someone_has_guessed_is_not_issued() {
    let mut rig = Rig::new();
    let first = rig.new_application("alice").unwrap().id;
    rig.submit_application("bob", ApplicationId::new(first.cluster_timestamp(), 2), job()).unwrap();
    assert_eq!(rig.new_application("alice").unwrap().id.number(), 3);
}

#[test]
fn a_tracking_url_that_could_not_be_stored_is_refused() {
    let mut rig = Rig::new();
    let master = rig.start(job());
    let tracking_url = "u".repeat(UrlTooLong::LIMIT + 1);
    let request = FinishRequest::new(FinalStatus::Succeeded).tracking_url(tracking_url);
    let refused = refusal(rig.finish_application_master(&master.token, request));
    assert_eq!(refused, UrlTooLong(UrlTooLong::LIMIT + 1).into());
    rig.finish(&master, FinalStatus::Succeeded);
    assert_eq!(rig.report(master.app()).final_status, FinalStatus::Succeeded);
}

#[test]
fn usage_and_exclusions_outlast_a_restart() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    rig.live(secs(100), &mut [&mut master]);
    rig.finish(&master, FinalStatus::Succeeded);
    rig.input(RmInput::Decommission { host: "n9".into(), grace: Grace::None });
    rig.restart();
    assert_eq!(rig.report(master.app()).memory_seconds, 102_400);
    let excluded = NodeRegistration::new(node("n9"), Resource::new(8192, 8));
    assert_eq!(refusal(rig.join(excluded.clone())), NodeRefusal::Excluded("n9".into()));
    rig.input(RmInput::Recommission { host: "n9".into() });
    rig.restart();
    assert_eq!(rig.join(excluded), Ok(()));
}

#[test]
fn settings_that_lack_a_stored_applications_resource_type_are_refused() {
    let types = ResourceTypes::default().with("gpu", Unit::One).unwrap();
    let mut rig = Rig::with(config().resource_types(types), &[]);
    let id = rig.submit(job().master(Resource::new(1024, 1).with("gpu", 1)));
    let refused = ResourceManager::recover(config(), fifo(), Secret::from_seed(1), rig.now, &rig.store).unwrap_err();
    assert_eq!(refused, RecoverError::Application { id, cause: ResourceError::UnknownType("gpu".into()).into() });
}

#[test]
fn a_maximum_of_zero_is_not_the_lack_of_one() {
    let types = ResourceTypes::default().with("gpu", Unit::One).unwrap();
    let maximum = Resource::new(8192, 4).with("gpu", 0);
    let mut rig = Rig::with(config().resource_types(types).maximum_allocation(maximum.clone()), &[]);
    assert_eq!(rig.new_application("alice").unwrap().maximum_allocation, maximum);
}

#[test]
fn keys_roll_again_after_a_roll_could_not_be_stored() {
    let mut rig = Rig::with(config(), &[]);
    let token = |rig: &Rig| rig.store.master_token(ApplicationId::new(Timestamp::ZERO, 1).attempt(1));
    let (before, now) = (token(&rig), rig.now + minutes(24 * 60));
    rig.rm.handle_timeout(now);
    let Some(worsted::rm::RmOutput::Persist { seq, .. }) = rig.rm.poll_output() else { panic!("no key was written") };
    rig.rm.handle_input(now, RmInput::PersistFailed { seq, failure: WriteFailure::Other("disk full".into()) });
    rig.sleep(minutes(49 * 60));
    assert_ne!(token(&rig), before);
}
