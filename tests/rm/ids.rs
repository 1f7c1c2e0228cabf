//! Ids print and parse as YARN's do.

use worsted::records::{ApplicationId, AttemptId, ContainerId, Timestamp};

use crate::rig::*;

#[test]
fn the_rm_issues_ids_from_its_start_time() {
    let mut rig = Rig::new();
    let mut master = rig.start(job());
    let fifth = rig.offer(&mut master, 4, "n1").allocated[3].id;
    assert_eq!(master.app().to_string(), "application_1410901177871_0001");
    assert_eq!(master.attempt.to_string(), "appattempt_1410901177871_0001_000001");
    assert_eq!(fifth.to_string(), "container_1410901177871_0001_01_000005");
    assert_eq!(master.app().to_string().parse(), Ok(master.app()));
    assert_eq!(master.attempt.to_string().parse(), Ok(master.attempt));
    assert_eq!(fifth.to_string().parse(), Ok(fifth));
    assert_eq!(rig.submit(job()).number(), 2);
}

#[test]
fn the_epoch_sits_above_forty_bits() {
    let id = ApplicationId::new(START, 1).attempt(1).container(18_691_697_672_197);
    assert_eq!((id.epoch(), id.sequence()), (17, 5));
    assert_eq!(id.to_string(), "container_e17_1410901177871_0001_01_000005");
    assert_eq!(id.to_string().parse(), Ok(id));
}

#[test]
fn long_numbers_are_not_cut_and_padding_is_not_needed() {
    let id = ApplicationId::new(Timestamp::from_millis(1), 12345);
    assert_eq!(id.to_string(), "application_1_12345");
    assert_eq!("application_1_12345".parse(), Ok(id));
    assert_eq!("container_1_12345_2_3".parse(), Ok(id.attempt(2).container(3)));
}

#[test]
fn a_wrong_prefix_or_a_missing_part_is_an_error() {
    for text in ["app_1_0001", "application_1", "application_1_", "application_1_2_3", "application_1_-2", ""] {
        assert_eq!(text.parse::<ApplicationId>().unwrap_err().text, text);
    }
    for text in ["application_1_0001_000001", "appattempt_1_0001"] {
        assert_eq!(text.parse::<AttemptId>().unwrap_err().text, text);
    }
    for text in ["appattempt_1_0001_01_000005", "container_1_0001_01", "container_e17_1_0001_01", "container_e_1_1_1_1"]
    {
        assert_eq!(text.parse::<ContainerId>().unwrap_err().text, text);
    }
}
