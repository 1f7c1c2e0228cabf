//! Any scheduler files, read by Hadoop and by us. This needs Java and Maven:
//!
//! `WORSTED_QUEUE_FILES=FOLDER:FOLDER cargo test --features formats --test conf -- --ignored`
//!
//! It takes each `capacity*.xml` and `fair*.xml` in those folders.

use std::{collections::BTreeMap, env, path::Path, process::Command};

use worsted::{
    formats::{SchedulerConfig, Site},
    records::Resource,
    scheduler::{
        capacity::{Ceiling, Guarantee},
        fair::Limit,
    },
};

/// The one node on which the oracle works out its amounts.
const NODE: [(&str, i64); 2] = [(Resource::MEMORY, 1_024_000), (Resource::VCORES, 1000)];

/// Each queue's guaranteed memory and cores, then its maximum memory and cores, then any weight. What only a running
/// scheduler could work out is `None`.
type Queues = BTreeMap<String, Vec<Option<f64>>>;

fn hadoop(kind: &str, file: &Path) -> Option<Queues> {
    let oracle = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oracle/hadoop");
    let output = Command::new(oracle).args(["queues", kind]).arg(file).output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() || complaint.contains("Exception"), "the oracle did not run: {complaint}");
    let queue = |line: &str| {
        let (path, rest) = line.split_once('\t').unwrap();
        let numbers = rest.split(['\t', ':', ',', '>']).filter_map(|piece| piece.parse().ok());
        // Hadoop writes "no limit" as the largest integer.
        let numbers = numbers.map(|number: f64| if number >= i32::MAX.into() { f64::INFINITY } else { number });
        (path.to_owned(), numbers.map(Some).collect())
    };
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap().lines().map(queue).collect())
}

fn amounts(resource: &Resource) -> [Option<f64>; 2] {
    NODE.map(|(name, _)| Some(resource.get(name) as f64))
}

fn part(fraction: f32) -> [Option<f64>; 2] {
    NODE.map(|(_, total)| Some((total as f64 * f64::from(fraction)).trunc()))
}

/// A Fair maximum on the node, which is never below the minimum.
fn bounds(limit: &Limit, minimum: &Resource) -> [Option<f64>; 2] {
    let text = limit.to_string();
    let named = |name| text.split(',').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
    NODE.map(|(name, total)| {
        let bound = named(name).or(named("others")).unwrap_or(if text.contains('=') { "unlimited" } else { &text });
        let amount = match bound.strip_suffix('%') {
            Some(percent) => (total as f64 * (percent.parse::<f64>().unwrap() / 100.0)).trunc(),
            None => bound.parse().unwrap_or(f64::INFINITY),
        };
        Some(amount.max(minimum.get(name) as f64))
    })
}

fn ours(scheduler: &SchedulerConfig) -> Queues {
    let mut queues = Queues::new();
    if let SchedulerConfig::Capacity(config) = scheduler {
        for queue in config.queues() {
            let own = &queue.entitlements[0];
            let numbers = match (own.fractions, &own.guarantee, &own.ceiling) {
                (Some((least, most)), ..) => [part(least), part(most)],
                (_, Guarantee::Absolute(least), Some(Ceiling::Absolute(most))) => [amounts(least), amounts(most)],
                (_, Guarantee::Absolute(least), _) => [amounts(least), [None; 2]],
                _ => [[None; 2]; 2],
            };
            queues.insert(queue.path.to_string(), numbers.concat());
        }
    }
    if let SchedulerConfig::Fair(config) = scheduler {
        for queue in config.queues() {
            let weight = queue.weight.to_string().parse().ok();
            let numbers = [&amounts(&queue.min)[..], &bounds(&queue.max, &queue.min), &[weight]].concat();
            queues.insert(queue.path.to_string(), numbers);
        }
    }
    queues
}

/// A listed difference: Hadoop makes a child below each queue that we report as `reservable`.
fn remove_reservation_queues(site: &Site, theirs: &mut Queues) {
    let keys = site.unsupported.iter().filter_map(|setting| setting.key.strip_prefix("yarn.scheduler.capacity."));
    for path in keys.filter_map(|key| key.strip_suffix(".reservable")) {
        theirs.remove(&format!("{path}.{}-default", path.rsplit('.').next().unwrap()));
    }
}

#[test]
#[ignore = "needs Java, Maven and the folders in WORSTED_QUEUE_FILES"]
fn hadoop_accepts_the_same_files_and_finds_the_same_queues() {
    let folders = env::var_os("WORSTED_QUEUE_FILES").expect("WORSTED_QUEUE_FILES names no folder");
    let (mut compared, mut differences) = (0, Vec::new());
    for entry in env::split_paths(&folders).flat_map(|folder| folder.read_dir().unwrap()) {
        let file = entry.unwrap().path();
        let name = file.file_name().unwrap().to_string_lossy();
        let kind = ["capacity", "fair"].into_iter().find(|kind| name.starts_with(kind) && name.ends_with(".xml"));
        let Some(kind) = kind else { continue };
        compared += 1;
        let (site, mut theirs) = (Site::read(&file, env::vars()), hadoop(kind, &file));
        if let (Ok(site), Some(theirs)) = (&site, &mut theirs) {
            remove_reservation_queues(site, theirs);
        }
        match (site.map(|site| ours(&site.scheduler)), theirs) {
            (Ok(ours), Some(theirs)) if ours.keys().eq(theirs.keys()) => {
                for ((path, ours), theirs) in ours.iter().zip(theirs.values()) {
                    if !ours.iter().zip(theirs).all(|(our, their)| our.is_none() || our == their) {
                        differences.push(format!("{name}: {path} has {ours:?}, but in Hadoop {theirs:?}"));
                    }
                }
            }
            (Err(_), None) => {}
            (ours, theirs) => differences.push(format!("{name}: we read {ours:?}, but Hadoop {theirs:?}")),
        }
    }
    assert!(compared > 0 && differences.is_empty(), "of {compared} files:\n{}", differences.join("\n"));
}
