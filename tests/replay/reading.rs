//! SLS's jobs and nodes, Rumen and SWIM.

use std::fs;

use serde_json::{Value, json};
use worsted::apps::jobs::{JobKind, Phase, Task};
use worsted::formats::trace::{Format, NodeSpec, Runner, TraceReader, numbered_nodes, resize_nodes, rumen_to_sls};
use worsted::records::{Resource, ResourceTypes, Unit, millis, secs};
use worsted::rm::RmConfig;

use crate::support::{durations, read, try_read, with_file};

/// A valid job, but for what `changes` sets.
fn job(changes: Value) -> String {
    let mut job = json!({ "job.queue.name": "q", "job.tasks": [{ "duration.ms": 1 }] });
    job.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    job.to_string()
}

fn with_task(task: Value) -> String {
    job(json!({ "job.tasks": [task] }))
}

fn hosts(nodes: &[NodeSpec]) -> Vec<String> {
    nodes.iter().map(|node| node.host.to_string()).collect()
}

/// Case 4.
#[test]
fn the_first_duration_that_is_present_counts() {
    let tasks = json!([
        { "container.duration.ms": 5, "duration.ms": 7, "container.start.ms": 10, "container.end.ms": 30 },
        { "container.duration.ms": -1, "duration.ms": "7", "container.start.ms": 10, "container.end.ms": 30 },
        { "container.start.ms": 10, "container.end.ms": 30, "count": 0 },
        { "duration.ms": 2, "count": 2 },
    ]);
    assert_eq!(durations(&read(Format::Sls, job(json!({ "job.tasks": tasks }))).jobs[0]), [5, 7, 20, 2, 2]);
}

/// Case 4.
#[test]
fn repeated_jobs_go_by_their_positions_and_sizes_override_one_resource() {
    let text = job(json!({ "job.id": "x", "job.count": 3, "am.memory-mb": 2048 }))
        + &job(json!({ "job.id": "y" }))
        + &job(json!({}));
    let jobs = read(Format::Sls, text).jobs;
    assert_eq!(Vec::from_iter(jobs.iter().map(|job| job.name.as_str())), ["0", "1", "2", "y", "4"]);
    assert_eq!((&jobs[2].master, &jobs[2].tasks[0].size), (&Resource::new(2048, 1), &Resource::new(1024, 1)));
}

#[test]
fn custom_resources_count_only_if_the_cluster_knows_them() {
    let mut reader = TraceReader::default();
    reader.resource_types = ResourceTypes::default().with("gpu", Unit::One).unwrap();
    let text = with_task(json!({ "duration.ms": 1, "container.gpu": 2, "container.fpga": 1 }));
    let trace = with_file(text, |path| reader.read(Format::Sls, [path])).unwrap();
    assert_eq!(trace.jobs[0].tasks[0].size, Resource::new(1024, 1).with("gpu", 2));
}

#[test]
fn the_longer_key_names_the_type() {
    let trace = read(Format::Sls, job(json!({ "am.type": "stream", "yarn.sls.am.type": "dag" })));
    assert_eq!(trace.jobs[0].kind, JobKind::Dag);
}

/// Case 5.
#[test]
fn an_invalid_job_is_named_with_its_key_and_the_rest_are_read() {
    let cases = [
        (job(json!({ "job.tasks": [] })), "job.tasks"),
        (with_task(json!({ "container.start.ms": 4, "container.end.ms": 4 })), "task 1: container.end.ms"),
        (with_task(json!({ "container.start.ms": 4 })), "task 1: container.duration.ms"),
        (
            with_task(json!({ "duration.ms": 1, "container.execution.type": "guaranteed" })),
            "task 1: container.execution.type",
        ),
        (with_task(json!({ "duration.ms": 1.5 })), "task 1: duration.ms"),
        (with_task(json!({ "duration.ms": 1, "container.host": "node1" })), "task 1: container.host"),
        (with_task(json!({ "duration.ms": 1, "container.vcores": -1 })), "task 1: container.vcores"),
        (job(json!({ "job.queue.name": null })), "job.queue.name"),
        (job(json!({ "am.type": "spark" })), "am.type"),
        (job(json!({ "job.start.ms": u64::MAX })), "job.start.ms"),
    ];
    for (text, key) in cases {
        let trace = read(Format::Sls, text + &job(json!({ "job.id": "good" })));
        let [error] = &trace.invalid[..] else { panic!("{key}: {trace:?}") };
        assert!(error.to_string().contains(&format!("trace: job number 1: {key}: ")), "{error}");
        assert_eq!(Vec::from_iter(trace.jobs.iter().map(|job| job.name.as_str())), ["good"]);
    }
}

#[test]
fn a_task_has_its_execution_type() {
    let tasks = json!([{ "duration.ms": 1, "container.execution.type": "OPPORTUNISTIC" }, { "duration.ms": 1 }]);
    let trace = read(Format::Sls, job(json!({ "job.tasks": tasks })));
    assert_eq!(*trace.jobs[0].tasks, [Task::new(millis(1)).opportunistic(), Task::new(millis(1))]);
}

#[test]
fn what_is_not_honoured_is_said() {
    let tasks = json!([
        { "duration.ms": 1, "container.host": "/r/a b" },
        { "duration.ms": 1, "container.memory-mb": 4096 },
        { "duration.ms": 1, "container.type": "cleanup" },
    ]);
    let warnings = read(Format::Sls, job(json!({ "job.tasks": tasks, "job.count": 2 }))).warnings.join("\n");
    for words in ["respelled", "different sizes", "neither map nor reduce"] {
        assert!(warnings.contains(words), "{words}: {warnings}");
    }
}

#[test]
fn input_past_a_limit_or_broken_ends_the_reading() {
    let (huge, deep) = (1_000_000_000_000_u64, "[".repeat(10_000) + &"]".repeat(10_000));
    let cases = [
        (Format::Sls, with_task(json!({ "duration.ms": 1, "count": huge })), "count: that makes more than the limit"),
        (Format::Sls, job(json!({ "job.count": huge })), "job.count: that makes more than the limit"),
        (Format::Sls, json!({ "num.nodes": huge }).to_string(), "num.nodes: that makes more than the limit"),
        (Format::Synth, json!({ "num_jobs": huge }).to_string(), "num_jobs: that makes more than the limit"),
        (Format::Swim, format!("job\t0\t0\t{}\t0\t0", i64::MAX), "input bytes: that makes more than the limit"),
        (Format::Sls, deep.clone(), "recursion limit"),
        (Format::Rumen, format!("{{\"ignored\": {deep}}}"), "recursion limit"),
        (Format::Apps, format!("{{\"apps\": {deep}}}"), "recursion limit"),
        (Format::Sls, job(json!({})) + "\n{\"job.id\": ", "at line 2"),
        (Format::Sls, "17".to_owned(), "expected an object"),
    ];
    for (format, text, words) in cases {
        let error = try_read(format, text).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

/// Case 6.
#[test]
fn nodes_come_from_a_node_file_or_else_from_the_trace() {
    let trace = read(
        Format::Sls,
        json!({ "num.nodes": 5, "num.racks": 2 }).to_string()
            + &with_task(json!({ "duration.ms": 1, "container.host": "/a/b/c" })),
    );
    assert_eq!(
        hosts(&trace.nodes),
        ["/rack0/node0", "/rack1/node1", "/rack0/node2", "/rack1/node3", "/rack0/node4", "/a/b/c"]
    );
    assert_eq!((trace.jobs.len(), trace.nodes[5].host.rack.as_str()), (1, "/a/b"));

    let nodes =
        json!([{ "node": "a", "memory-mb": "2048" }, { "node": "b", "labels": "x, y(exclusive=false)" }, {}, {}]);
    let mut reader = TraceReader::default();
    let warnings =
        with_file(json!({ "rack": "r", "nodes": nodes }).to_string(), |path| reader.read_nodes(path)).unwrap();
    assert!(matches!(&warnings[..], [only] if only.contains("called null")), "{warnings:?}");
    let nodes =
        with_file(json!({ "num.nodes": 9 }).to_string(), |path| reader.read(Format::Sls, [path])).unwrap().nodes;
    assert_eq!(hosts(&nodes), ["/r/a", "/r/b", "/r/null"]);
    assert_eq!([&nodes[0].capacity, &nodes[1].capacity], [&Resource::new(2048, 10), &Resource::new(10240, 10)]);
    assert_eq!(nodes[1].labels, [("x".into(), true), ("y".into(), false)]);
}

#[test]
fn of_many_sizes_of_cluster_only_the_largest_is_built() {
    let sizes: String = (1..=20_000).chain([7]).map(|count| json!({ "num.nodes": count }).to_string()).collect();
    assert_eq!(read(Format::Sls, sizes).nodes.len(), 20_000);
}

#[test]
fn a_cluster_is_resized_with_nodes_like_its_own() {
    let (size, other) = (Resource::new(1, 1), Resource::new(2, 2));
    let nodes = numbered_nodes(4, 2, &size);
    assert_eq!(hosts(&resize_nodes(&nodes, 2, &other)), ["/rack0/node0", "/rack0/node2"]);
    let grown = resize_nodes(&nodes[..2], 5, &other);
    assert_eq!(hosts(&grown), ["/rack0/node0", "/rack0/node0-2", "/rack0/node0-3", "/rack1/node1", "/rack1/node1-2"]);
    assert!(grown.iter().all(|node| node.capacity == size));
    assert_eq!(resize_nodes(&[], 81, &other), numbered_nodes(81, 3, &other));
}

#[test]
fn the_runners_settings_override_the_sites() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, settings: &[(&str, &str)]| {
        let property =
            |(name, value): &(_, _)| format!("<property><name>yarn.{name}</name><value>{value}</value></property>");
        let xml = format!("<configuration>{}</configuration>", String::from_iter(settings.iter().map(property)));
        fs::write(folder.path().join(name), xml).unwrap();
        Runner::read(folder.path(), [], &RmConfig::default())
    };
    write("yarn-site.xml", &[("nodemanager.resource.memory-mb", "65536"), ("nodemanager.resource.cpu-vcores", "16")])
        .unwrap();
    let settings = [
        ("sls.nm.vcores", "32"),
        ("sls.am.heartbeat.interval.ms", "250"),
        ("sls.metrics.switch", "ON"),
        ("sls.runner.pool.size", "7"),
        ("sls.am.type.dag", "Dag"),
        ("sls.nm.resource.utilization.ratio", "0.5"),
    ];
    let runner = write("sls-runner.xml", &settings).unwrap();
    assert_eq!(
        (runner.reader.node, runner.master_heartbeat, runner.writes_metrics),
        (Resource::new(65536, 32), millis(250), true)
    );
    assert_eq!(
        Vec::from_iter(runner.unsupported.iter().map(|setting| &setting.key)),
        ["yarn.sls.nm.resource.utilization.ratio"]
    );
    let error = write("sls-runner.xml", &[("sls.nm.heartbeat.interval.ms", "0")]).unwrap_err();
    assert_eq!(error.key, "yarn.sls.nm.heartbeat.interval.ms");
}

pub(crate) fn history() -> String {
    let attempt = |host, start: i64, end: i64| json!({ "hostName": host, "startTime": start, "finishTime": end, "cpuUsages": [1] });
    let job = |id, submitted: i64, maps, reduces| {
        let times = (submitted, submitted + 9000);
        json!({ "jobID": id, "queue": "q", "submitTime": times.0, "finishTime": times.1, "mapTasks": maps, "reduceTasks": reduces })
    };
    let once = json!([{ "attempts": [attempt("/r2/b", 60_000, 60_700)] }]);
    let retried = json!([{ "attempts": [attempt("/r1/z", 51_000, 51_100), attempt("/r1/a", 52_000, 55_000)] }]);
    let jobs = [
        job("first", 50_000, &retried, &once),
        job("unrun", 51_000, &json!([{ "attempts": [] }]), &json!([])),
        job("later", 57_000, &once, &json!([])),
        job("earlier", 40_000, &once, &Value::Null),
    ];
    jobs.map(|job| job.to_string()).join("\n")
}

/// Case 11.
#[test]
fn rumen_takes_each_tasks_last_attempt_and_counts_from_the_first_job() {
    let trace = read(Format::Rumen, history());
    let times =
        Vec::from_iter(trace.jobs.iter().map(|job| (job.name.as_str(), job.start.as_secs(), job.length().as_secs())));
    assert_eq!(times, [("first", 0, 9), ("later", 7, 9), ("earlier", 0, 9)]);
    assert_eq!((durations(&trace.jobs[0]), trace.jobs[0].tasks[1].phase), (vec![3000, 700], Phase::Reduce));
    assert_eq!(hosts(&trace.nodes), ["/r1/a", "/r2/b"]);
    assert!(matches!(&trace.invalid[..], [only] if only.job == Some("unrun".into())));
}

/// Case 11.
#[test]
fn a_conversion_has_every_attempt() {
    let (mut jobs, mut nodes, mut reader) = (Vec::new(), Vec::new(), TraceReader::default());
    assert_eq!(with_file(history(), |path| rumen_to_sls(path, &mut jobs, &mut nodes)).unwrap().invalid.len(), 1);
    let converted = read(Format::Sls, jobs).jobs;
    assert_eq!(durations(&converted[0]), [100, 3000, 700]);
    assert_eq!(converted[1..], read(Format::Rumen, history()).jobs[1..]);
    with_file(nodes, |path| reader.read_nodes(path)).unwrap();
    assert_eq!(hosts(&reader.nodes), ["/r1/a", "/r1/z", "/r2/b"]);
}

/// Case 14.
#[test]
fn swim_bytes_become_tasks() {
    let trace = read(Format::Swim, "a\t49\t49\t0\t0\t5\nb\t50\t1\t134217729\t2147483648\t0\nc\t51\t1\t1.5\t0\t0\n");
    assert_eq!((trace.jobs[0].start, durations(&trace.jobs[0])), (secs(49), vec![1000]));
    assert_eq!(durations(&trace.jobs[1]), [9192, 9192, 132_072, 132_072]);
    assert!(matches!(&trace.invalid[..], [only] if only.key == "line 3: input bytes"), "{:?}", trace.invalid);
}

#[test]
fn the_load_is_multiplied_evenly() {
    let names = |factor| {
        let mut trace = read(Format::Sls, job(json!({ "job.count": 4 })));
        trace.multiply(factor).map(|()| Vec::from_iter(trace.jobs.iter().map(|job| job.name.to_string())).join(" "))
    };
    assert_eq!(names(0.5).unwrap(), "0 2");
    assert_eq!(names(1.5).unwrap(), "0 0#2 1 2 2#2 3");
    assert!([0.0, f64::NAN, 1e12].into_iter().all(|factor| names(factor).is_err()));
}
