//! Local resources.

use worsted::{
    nm::{NmInput, NmOutput},
    protocol::StartError,
    records::{LaunchState::*, *},
};

use crate::rig::*;

fn named(names: &[&str]) -> Launch {
    names.iter().fold(work(), |launch, name| launch.local_resource(*name, LocalResource::archive("/srv/a.zip")))
}

#[test]
fn the_process_starts_once_its_files_are_there() {
    let mut rig = Rig::new();
    rig.start(id(1), with_file());
    let [NmOutput::Localize(order)] = &rig.orders()[..] else { panic!("no order to localize") };
    assert_eq!(order.resources, with_file().local_resources);
    assert_eq!(rig.beat(NORMAL).containers, [ContainerStatus::running(id(1))]);
    assert!(rig.nm.is_busy());

    for _ in 0..2 {
        rig.input(NmInput::Localized { container: id(1), result: Ok(()) });
    }
    assert_eq!(rig.spawned().work_dir, order.work_dir);
    assert_eq!(rig.visited(id(1)), [Localizing, Scheduled, Running]);
}

#[test]
fn a_failed_fetch_ends_the_container_with_no_status() {
    let mut rig = Rig::new();
    rig.start(id(1), with_file());
    rig.orders();
    rig.input(NmInput::Localized { container: id(1), result: Err("no such file".into()) });
    assert_eq!(rig.orders(), [cleanup(id(1))]);
    assert_eq!(rig.status(id(1)), ContainerStatus::complete(id(1), -1000).diagnostics("no such file"));
    assert_eq!(rig.visited(id(1)), [Localizing, LocalizationFailed, Done]);
}

#[test]
fn a_stop_waits_for_the_fetch_and_starts_nothing() {
    for result in [Ok(()), Err("no such file".into())] {
        let mut rig = Rig::new();
        rig.start(id(1), with_file());
        rig.orders();
        assert_eq!(rig.stop(id(1)).succeeded, [id(1)]);
        rig.pass(secs(5));
        assert_eq!(rig.orders(), []);

        rig.input(NmInput::Localized { container: id(1), result });
        assert_eq!(rig.orders(), [cleanup(id(1))]);
        assert_eq!(rig.ended(id(1)), Some(-105));
    }
}

#[test]
fn a_name_cannot_lead_outside_the_folder() {
    let (mut rig, long) = (Rig::new(), "a".repeat(4097));
    let alone = ["", ".", "..", "/a", "../a", "a/../../b", "a/", "a//b", "./a", "a\0", &long];
    let cases = alone.iter().map(std::slice::from_ref).chain([&["lib", "lib.jar", "lib/x/y"][..]]);
    for names in cases {
        let Err(StartError::InvalidLocalResource { name, .. }) = rig.try_start(&claims(id(1)), named(names)) else {
            panic!("{names:?} was not refused");
        };
        assert_eq!(Some(&name.as_str()), names.last());
    }
    assert_eq!(rig.try_start(&claims(id(1)), named(&["lib/a", "lib/ab", "..c", "d e", &long[1..]])), Ok(()));
}
