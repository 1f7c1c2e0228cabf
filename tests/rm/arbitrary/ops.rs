//! What can be done to a ResourceManager. Mostly sensible, so that runs get far; now and then extreme.

use std::time::Duration;

use proptest::{collection::vec, option, prelude::*, sample::select};
use worsted::{
    records::*,
    rm::{Grace, RmConfig, Storage},
};

/// Chooses among what exists when the operation is played, counting back from the newest.
pub(super) type Pick = usize;

#[derive(Clone, Debug)]
pub(super) enum Op {
    Join {
        host: usize,
        capacity: Resource,
        healthy: bool,
        keep: bool,
        claims: Vec<(Claim, Resource)>,
    },
    Beat {
        host: usize,
        healthy: bool,
        skew: i32,
        start: bool,
        exits: Vec<(Pick, i32)>,
        vanish: bool,
        claims: Vec<Claim>,
    },
    Leave {
        host: usize,
    },
    Decommission {
        host: usize,
        grace: Grace,
    },
    Recommission {
        host: usize,
    },
    Submit {
        submission: Box<Submission>,
        reuse: Option<Pick>,
    },
    Kill {
        app: Pick,
    },
    Fail {
        app: Pick,
    },
    Launched {
        master: Pick,
    },
    LaunchFailed {
        master: Pick,
    },
    MasterLost {
        master: Pick,
    },
    MasterExits {
        master: Pick,
        status: i32,
    },
    Register {
        master: Pick,
    },
    Allocate {
        master: Pick,
        skew: i32,
        progress: f32,
        asks: Vec<ResourceRequest>,
        release: Vec<Pick>,
        lists: [Vec<Text>; 2],
    },
    Finish {
        master: Pick,
    },
    /// Takes up a token for an attempt that may never have been launched.
    Impersonate {
        app: Pick,
        attempt: u32,
    },
    /// Everybody does what a well-behaved node, launcher or master would do next.
    Tidy,
    Advance {
        by: Duration,
        fire: bool,
    },
    HoldWrites,
    Acknowledge {
        count: usize,
    },
    ReleaseWrites,
    FailWrite {
        which: Pick,
        too_large: bool,
    },
    AcknowledgeAny {
        seq: u64,
    },
    Restart,
}

/// A node's word about a container that need not be its own, or exist.
#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub(super) container: Pick,
    pub(super) renumber: Option<u64>,
    pub(super) exit: Option<i32>,
}

pub(super) const HOSTS: [&str; 3] = ["n1", "n2", "n3"];

fn rarely<T: Clone + std::fmt::Debug + 'static>(usual: &'static [T], odd: &'static [T]) -> impl Strategy<Value = T> {
    prop_oneof![12 => select(usual), 1 => select(odd)]
}

fn pick() -> impl Strategy<Value = Pick> {
    prop_oneof![3 => 0..3usize, 1 => 0..64usize]
}

fn host() -> impl Strategy<Value = usize> {
    0..HOSTS.len()
}

fn size(memory: &'static [i64], cores: &'static [i64]) -> impl Strategy<Value = Resource> {
    const ODD: &[i64] = &[0, 1, -1, i64::MIN, i64::MAX, 1 << 31, 1 << 48, (1 << 48) + 1];
    (rarely(memory, ODD), rarely(cores, ODD), rarely(&[0, 0, 0, 1], ODD))
        .prop_map(|(memory, cores, gpus)| Resource::new(memory, cores).with("gpu", gpus))
}

fn container_size() -> impl Strategy<Value = Resource> {
    size(&[512, 1024, 1500, 4096], &[1, 1, 2])
}

fn duration() -> impl Strategy<Value = Duration> {
    prop_oneof![
        20 => select(&[0, 1, 1_000, 11_000, 300_000][..]).prop_map(millis),
        4 => select(&[600_001, 900_001, 86_400_000][..]).prop_map(millis),
        1 => select(vec![millis(1 << 44), millis(u64::MAX >> 1), Duration::MAX]),
    ]
}

fn status() -> impl Strategy<Value = i32> {
    rarely(&[0, 1, -100, -102, -106], &[-1000, i32::MIN, i32::MAX])
}

fn skew() -> impl Strategy<Value = i32> {
    rarely(&[0], &[-1, -1, -2, 1, i32::MAX, i32::MIN])
}

fn place() -> impl Strategy<Value = &'static str> {
    rarely(&["*", "*", "*", "*", "n1", "n2", "/r0", "/r1"], &["", "nowhere"])
}

fn ask() -> impl Strategy<Value = ResourceRequest> {
    let key = (rarely(&[0, 1, 1], &[-1, i32::MIN, i32::MAX]), rarely(&[0, 0, 7], &[-1, i64::MIN, i64::MAX]));
    let count = rarely(&[0, 1, 2, 5], &[u32::MAX, i32::MAX as u32]);
    (container_size(), count, key, place(), rarely(&[true], &[false])).prop_map(|(size, count, key, place, relax)| {
        ResourceRequest::new(size, count).priority(key.0).request_id(key.1).at(place).relax_locality(relax)
    })
}

fn submission() -> impl Strategy<Value = Box<Submission>> {
    let master = prop_oneof![
        6 => container_size().prop_map(MasterRequest::Sized),
        2 => Just(MasterRequest::Unmanaged),
        1 => vec(ask(), 0..3).prop_map(MasterRequest::Placed),
    ];
    let times = (option::weighted(0.2, duration()), option::weighted(0.1, duration()));
    (master, rarely(&[0, 1, 3], &[u32::MAX]), any::<bool>(), rarely(&["default"], &["nowhere"]), times).prop_map(
        |(master, limit, keep, queue, times)| {
            let mut submission = Submission::new("job").max_attempts(limit).keep_containers(keep).queue(queue);
            (submission.master, (submission.failure_validity_interval, submission.lifetime)) = (master, times);
            Box::new(submission)
        },
    )
}

fn sometimes<S: Strategy<Value: Clone>>(item: S) -> impl Strategy<Value = Vec<S::Value>> {
    option::weighted(0.15, vec(item, 1..4)).prop_map(Option::unwrap_or_default)
}

fn claim() -> impl Strategy<Value = Claim> {
    (pick(), option::weighted(0.3, select(&[0, 1, 3, 9, 1 << 40, (1 << 40) + 1, u64::MAX][..])), option::of(status()))
        .prop_map(|(container, renumber, exit)| Claim { container, renumber, exit })
}

fn node_op() -> impl Strategy<Value = Op> {
    let likely = || prop::bool::weighted(0.9);
    let capacity = size(&[4096, 16384], &[4, 16]);
    let grace = prop_oneof![Just(Grace::None), Just(Grace::Default), duration().prop_map(Grace::AtMost)];
    let containers = (likely(), vec((pick(), status()), 0..2), prop::bool::weighted(0.05), sometimes(claim()));
    prop_oneof![
        4 => (host(), capacity, likely(), likely(), sometimes((claim(), container_size())))
            .prop_map(|(host, capacity, healthy, keep, claims)| Op::Join { host, capacity, healthy, keep, claims }),
        16 => (host(), likely(), skew(), containers).prop_map(|(host, healthy, skew, (start, exits, vanish, claims))| {
            Op::Beat { host, healthy, skew, start, exits, vanish, claims }
        }),
        1 => host().prop_map(|host| Op::Leave { host }),
        2 => (host(), grace).prop_map(|(host, grace)| Op::Decommission { host, grace }),
        3 => host().prop_map(|host| Op::Recommission { host }),
    ]
}

fn application_op() -> impl Strategy<Value = Op> {
    let names = || sometimes(place().prop_map(Text::from));
    let call = (vec(ask(), 0..3), vec(pick(), 0..2), [names(), names()]);
    prop_oneof![
        6 => (submission(), option::weighted(0.1, pick()))
            .prop_map(|(submission, reuse)| Op::Submit { submission, reuse }),
        1 => pick().prop_map(|app| Op::Kill { app }),
        1 => pick().prop_map(|app| Op::Fail { app }),
        1 => pick().prop_map(|master| Op::Launched { master }),
        1 => pick().prop_map(|master| Op::LaunchFailed { master }),
        1 => pick().prop_map(|master| Op::MasterLost { master }),
        2 => (pick(), status()).prop_map(|(master, status)| Op::MasterExits { master, status }),
        2 => pick().prop_map(|master| Op::Register { master }),
        16 => (pick(), skew(), prop::num::f32::ANY, call).prop_map(|(master, skew, progress, (asks, release, lists))| {
            Op::Allocate { master, skew, progress, asks, release, lists }
        }),
        2 => pick().prop_map(|master| Op::Finish { master }),
        1 => (pick(), rarely(&[1, 1, 2], &[0, u32::MAX])).prop_map(|(app, attempt)| Op::Impersonate { app, attempt }),
    ]
}

fn store_op() -> impl Strategy<Value = Op> {
    prop_oneof![
        4 => Just(Op::HoldWrites),
        6 => (1..3usize).prop_map(|count| Op::Acknowledge { count }),
        8 => Just(Op::ReleaseWrites),
        1 => (pick(), any::<bool>()).prop_map(|(which, too_large)| Op::FailWrite { which, too_large }),
        1 => select(&[0, 1, u64::MAX][..]).prop_map(|seq| Op::AcknowledgeAny { seq }),
        3 => Just(Op::Restart),
    ]
}

pub(super) fn op() -> impl Strategy<Value = Op> {
    prop_oneof![
        26 => node_op(),
        36 => application_op(),
        12 => store_op(),
        16 => Just(Op::Tidy),
        5 => (duration(), prop::bool::weighted(0.8)).prop_map(|(by, fire)| Op::Advance { by, fire }),
    ]
}

pub(super) fn settings() -> impl Strategy<Value = RmConfig> {
    let limits = select(&[(1024, 8192), (1024, 8192), (1024, 8192), (1000, 5000), (1024, 1 << 48)][..]);
    let storage = rarely(&[Storage::Acknowledged], &[Storage::Immediate, Storage::None]);
    let flags = (any::<bool>(), prop::bool::weighted(0.8), any::<bool>());
    (limits, storage, flags, select(&[0, 1, 1000, 1000][..]), select(&[0, 0, 10][..])).prop_map(
        |((least, most), storage, (blacklisting, preserving, fail_fast), remembered, wait)| {
            RmConfig::default()
                .resource_types(ResourceTypes::default().with("gpu", Unit::One).unwrap())
                .minimum_allocation(Resource::new(least, 1))
                .maximum_allocation(Resource::new(most, most.max(4096) / 1024))
                .global_max_attempts(Some(4))
                .container_expiry(secs(10))
                .storage(storage)
                .master_blacklisting(blacklisting)
                .master_blacklist_threshold(0.7)
                .work_preserving(preserving)
                .fail_fast(fail_fast)
                .max_completed_applications(remembered)
                .scheduling_wait(secs(wait))
        },
    )
}
