//! Workloads drawn from a SYNTH description.

use serde_json::{Value, json};
use worsted::apps::jobs::{Job, Phase};
use worsted::formats::trace::{Format, TraceReader};
use worsted::records::{Resource, secs};

use crate::support::{durations, read, try_read, with_file};

fn description(jobs: u32, class: Value) -> String {
    let times = json!([{ "time": 10, "weight": 3 }, { "time": 20, "weight": 0 }, { "time": 99, "weight": 1 }]);
    let workload = json!({ "queue_name": "q", "job_classes": [class], "time_distribution": times });
    json!({ "num_jobs": jobs, "num_nodes": 9, "nodes_per_rack": 4, "rand_seed": 5, "workloads": [workload] })
        .to_string()
}

fn generic(count: Value, time: Value) -> Value {
    let task =
        json!({ "type": "map", "count": count, "time": time, "max_memory": { "val": 1 }, "max_vcores": { "val": 0 } });
    let (duration, reservation, factor) = (json!({ "val": 60, "std": 5 }), json!({ "val": 0.5 }), json!({ "val": 10 }));
    json!({ "class_name": "c", "type": "mapreduce", "duration": duration, "reservation": reservation, "deadline_factor": factor, "tasks": [task] })
}

fn part(jobs: &[Job], holds: impl Fn(&Job) -> bool) -> f64 {
    jobs.iter().filter(|job| holds(job)).count() as f64 / jobs.len() as f64
}

/// Case 12.
#[test]
fn jobs_follow_their_distributions() {
    let trace = read(
        Format::Synth,
        description(10_000, generic(json!({ "val": 5, "std": 1 }), json!({ "val": 600, "std": 0 }))),
    );
    let jobs = &trace.jobs;
    assert_eq!((jobs[7].name.as_str(), trace.nodes[8].host.to_string().as_str()), ("c_000007", "/rack0/node8"));
    assert!(jobs.is_sorted_by_key(|job| job.start));
    assert!(jobs.iter().all(|job| matches!(job.start.as_secs(), 10..20 | 99) && job.start.subsec_millis() == 0));
    assert!((part(jobs, |job| job.start == secs(99)) - 0.25).abs() < 0.02);
    assert!((part(jobs, |job| job.deadline.is_some()) - 0.5).abs() < 0.02);
    assert!(jobs.iter().all(|job| job.deadline.is_none_or(|deadline| deadline == job.start + job.length() * 10)));
    assert!(
        jobs.iter().flat_map(|job| &*job.tasks).all(|task| task.size == Resource::new(1024, 1) && task.host.is_some())
    );

    let times = Vec::from_iter(jobs.iter().flat_map(durations).map(|time| time as f64));
    let mean = times.iter().sum::<f64>() / times.len() as f64;
    let deviation = (times.iter().map(|time| (time - mean).powi(2)).sum::<f64>() / times.len() as f64).sqrt();
    assert!((times.len() as f64 / 10_000.0 - 5.0).abs() < 0.1);
    assert!(
        (mean - 600.0).abs() < 3.0 && (deviation - 100.0).abs() < 3.0,
        "a deviation of 0 means a sixth: {mean}, {deviation}"
    );
    assert!(trace.warnings.is_empty() && trace.jobs.iter().any(|job| job.deadline.is_some()));
}

#[test]
fn the_flat_form_has_maps_and_reduces_and_missing_numbers_are_zero() {
    let class = json!({ "mtasks_avg": 2, "mtasks_stddev": 0.001, "rtasks_avg": 1, "rtasks_stddev": 0.001, "reduce_max_memory_avg": 2048, "reduce_max_memory_stddev": 0.001 });
    let job = &read(Format::Synth, description(1, class)).jobs[0];
    let tasks =
        Vec::from_iter(job.tasks.iter().map(|task| (task.phase, task.size.memory_mb, task.duration.as_millis())));
    assert_eq!(tasks, [(Phase::Map, 1024, 1), (Phase::Map, 1024, 1), (Phase::Reduce, 2048, 1)]);
}

#[test]
fn a_seed_decides_the_jobs() {
    let text = description(
        20,
        generic(
            json!({ "discrete": ["1", "4", "9"], "weights": [1, 1, 0] }),
            json!({ "val": 9, "std": 2, "dist": "NORM" }),
        ),
    );
    let jobs = |seed| {
        let mut reader = TraceReader::default();
        reader.seed = seed;
        with_file(&text, |path| reader.read(Format::Synth, [path])).unwrap().jobs
    };
    assert_eq!(jobs(None), jobs(Some(5)));
    assert_ne!(jobs(None), jobs(Some(6)));
    assert!(jobs(None).iter().all(|job| matches!(job.task_count(), 1 | 4)));
}

#[test]
fn a_malformed_sample_is_named() {
    let cases = [
        (json!({}), "needs val or discrete"),
        (json!({ "val": 1, "weights": [1] }), "does not go with"),
        (json!({ "val": 1, "dist": "NORM" }), "dist needs std"),
        (json!({ "discrete": ["1"], "weights": [1, 2] }), "differ in length"),
        (json!({ "val": 1e12 }), "more than the limit"),
    ];
    for (count, words) in cases {
        let error = try_read(Format::Synth, description(1, generic(count, json!({ "val": 1 })))).unwrap_err();
        assert!(error.key.ends_with("count") && error.cause.contains(words), "{error}");
    }
}

#[test]
fn entries_count_towards_the_limit_even_if_they_draw_no_tasks() {
    let mut class = generic(json!({ "val": 0 }), json!({ "val": 1 }));
    class["tasks"] = vec![class["tasks"][0].clone(); 1000].into();
    let error = try_read(Format::Synth, description(30_000, class)).unwrap_err().to_string();
    assert!(error.contains("tasks: that makes more than the limit"), "{error}");
}
