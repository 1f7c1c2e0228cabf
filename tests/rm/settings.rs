//! Settings that could not work are refused by name, and their nearest neighbours are not.

use std::{collections::BTreeMap, time::Duration};

use worsted::{
    records::*,
    rm::{ConfigError, ResourceManager, RmConfig},
    token::Secret,
};

use crate::rig::*;

/// The setting that keeps a ResourceManager from starting, if any does.
fn blamed(config: RmConfig) -> Option<&'static str> {
    match ResourceManager::new(config, capacity(), Secret::from_seed(0), START).err()? {
        ConfigError::OutOfRange { setting, .. } => Some(setting),
        other => panic!("{other}"),
    }
}

#[track_caller]
fn assert_edge<T>(setting: &str, set: fn(RmConfig, T) -> RmConfig, allowed: T, refused: T) {
    assert_eq!([allowed, refused].map(|value| blamed(set(config(), value))), [None, Some(setting)]);
}

#[test]
fn an_interval_is_at_least_a_millisecond() {
    let (least, less) = (millis(1), Duration::from_micros(999));
    assert_edge("node_expiry", RmConfig::node_expiry, secs(1), less);
    assert_edge("master_expiry", RmConfig::master_expiry, least, less);
    assert_edge("container_expiry", RmConfig::container_expiry, least, less);
    assert_edge("node_heartbeat_interval", RmConfig::node_heartbeat_interval, least, less);
    assert_edge("queue_ranking_interval", RmConfig::queue_ranking_interval, least, less);
    assert_edge("reservation_step", RmConfig::reservation_step, least, less);
}

#[test]
fn heartbeats_and_keys_keep_in_step_with_the_expiries() {
    assert_edge("node_heartbeat_interval", RmConfig::node_heartbeat_interval, minutes(10), minutes(10) + millis(1));
    assert_edge("master_key_interval", RmConfig::master_key_interval, minutes(45) + millis(1), minutes(45));
    let (enough, thrice) = (minutes(30) + millis(1), minutes(30));
    assert_edge("node_key_interval", RmConfig::node_key_interval, enough, thrice);
    assert_edge("container_key_interval", RmConfig::container_key_interval, enough, thrice);
}

#[test]
fn counts_and_fractions_have_their_bounds() {
    assert_edge("max_attempts", RmConfig::max_attempts, 1, 0);
    assert_edge("global_max_attempts", RmConfig::global_max_attempts, Some(1), Some(0));
    assert_edge("opportunistic_nodes", RmConfig::opportunistic_nodes, 1, 0);
    assert_edge("diagnostics_limit", RmConfig::diagnostics_limit, 1, 0);
    assert_edge("reservation_smoothness", RmConfig::reservation_smoothness, 1, 0);
    assert_edge("reservation_smoothness", RmConfig::reservation_smoothness, 1000, 1001);
    assert_edge("master_blacklist_threshold", RmConfig::master_blacklist_threshold, 1.0, 1.01);
    assert_edge("queue_limit_deviations", RmConfig::queue_limit_deviations, 0.0, f32::NAN);
    assert_edge("min_queue_limit", |config, least| config.max_queue_limit(7).min_queue_limit(least), 7, 8);
}

#[test]
fn the_smallest_container_has_memory_and_a_core_and_fits_in_the_largest() {
    assert_edge("minimum_allocation", RmConfig::minimum_allocation, Resource::new(1, 1), Resource::new(0, 1));
    assert_edge("minimum_allocation", RmConfig::minimum_allocation, Resource::new(1, 1), Resource::new(1, 0));
    assert_edge("maximum_allocation", RmConfig::maximum_allocation, GB, Resource::new(1023, 1));
}

#[test]
fn a_label_is_a_plain_word() {
    let label = |config: RmConfig, name: &str| config.node_labels(BTreeMap::from([(name.into(), true)]));
    assert_edge("node_labels", label, "big-gpu_2", "big gpu");
    assert_edge("node_labels", label, "x", "");
}
