//! `worsted replay` and `worsted rumen2sls`, run as a user runs them.

use std::{fs, path::Path, process::Command};

use serde_json::Value;

use crate::{reading::history, support::contents};

/// Runs the command in `folder`, checks its exit status, and returns all that it printed.
#[track_caller]
pub(crate) fn worsted(folder: &Path, words: &str, status: i32) -> String {
    let output =
        Command::new(env!("CARGO_BIN_EXE_worsted")).current_dir(folder).args(words.split(' ')).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{text}");
    text
}

fn scratch() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rumen.json"), history()).unwrap();
    folder
}

fn summary(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("summary.json")).unwrap()).unwrap()
}

#[test]
fn the_flags_of_sls_work_in_their_old_and_new_forms() {
    let folder = scratch();
    let folder = folder.path();
    let text =
        worsted(folder, "replay --tracetype=RUMEN --tracelocation=rumen.json --output-dir=new --print-simulation", 0);
    for words in [
        "nodes: 2\nracks: 2",
        "tasks per job: 2",
        "estimated time: 16 s",
        "rumen.json: job unrun: ",
        "3 of 4 jobs finished: 1 invalid.",
    ] {
        assert!(text.contains(words), "{words}: {text}");
    }
    worsted(folder, "replay --input-rumen=rumen.json --output-dir old", 0);
    assert_eq!(contents(&folder.join("old")), contents(&folder.join("new")));
    assert_eq!(summary(&folder.join("old"))["invalid_jobs"][0]["job"], "unrun");

    worsted(
        folder,
        "replay --input-rumen rumen.json --output-dir more --num-nodes 7 --load 2 --rename-queue q=r --scheduler fair",
        0,
    );
    let more = summary(&folder.join("more"));
    assert!(
        more["nodes"] == 7
            && more["scheduler"] == "fair"
            && more["queues"][0]["name"] == "r"
            && more["all"]["jobs"]["total"] == 6
    );
}

#[test]
fn mistakes_are_named() {
    let folder = scratch();
    fs::write(folder.path().join("day.tsv"), "job\t0\t0\t0\t0\t0\n").unwrap();
    let queues = include_str!("../../examples/replay/today/capacity-scheduler.xml");
    fs::write(folder.path().join("capacity-scheduler.xml"), queues).unwrap();
    let cases = [
        ("--tracetype CSV --tracelocation day.tsv", 255, "possible values: SLS, RUMEN, SYNTH, SWIM, APPS"),
        ("--tracetype swim --tracelocation day.tsv", 255, "give --nodes FILE or --num-nodes N"),
        ("--input-sls missing.json", 1, "missing.json: cannot be read"),
        ("--input-sls rumen.json", 1, "no valid job"),
        ("--input-rumen rumen.json --conf capacity-scheduler.xml", 1, "note: --rename-queue OLD=NEW"),
        ("--input-rumen rumen.json --load 0", 255, "above 0"),
        ("--input-rumen rumen.json --speed 2", 1, "unexpected argument"),
        ("--input-rumen rumen.json --num-nodes 1 --node-memory 1024", 1, "stuck: it needs a container"),
    ];
    for (flags, status, words) in cases {
        let text = worsted(folder.path(), &format!("replay --output-dir out {flags}"), status);
        assert!(text.contains(words), "{flags}: {text}");
    }
}

#[test]
fn the_example_compares_two_configurations() {
    let out = tempfile::tempdir().unwrap();
    let flags =
        format!("replay --input-sls morning.json --conf today --conf proposed --output-dir {}", out.path().display());
    let text = worsted(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/replay"), &flags, 0);
    assert!(text.contains("B: proposed") && !text.contains("warning"), "{text}");
    let queues = summary(out.path())["queues"].clone();
    assert!(queues[0]["trend"] == "gains" && queues[2]["trend"] == "loses", "{text}");
    assert!(["report.html", "a/report.html", "b/jobruntime.csv"].iter().all(|name| out.path().join(name).is_file()));
}

#[test]
fn a_conversion_replays_and_is_never_overwritten() {
    let folder = scratch();
    let folder = folder.path();
    worsted(folder, "rumen2sls --rumen-file rumen.json --output-dir sls", 0);
    worsted(folder, "replay --input-sls sls/sls-jobs.json --nodes sls/sls-nodes.json --output-dir out", 0);
    fs::remove_file(folder.join("sls/sls-jobs.json")).unwrap();
    let before = contents(&folder.join("sls"));
    assert!(
        worsted(folder, "rumen2sls --rumen-file rumen.json --output-dir sls", 1)
            .contains("sls-nodes.json: File exists")
    );
    assert_eq!(contents(&folder.join("sls")), before);
}
