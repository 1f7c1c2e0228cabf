//! `worsted launch`, with real processes.

#[allow(dead_code, reason = "the shell's tests use the rest")]
#[path = "../cli/support.rs"]
mod support;

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{Child, ChildStderr, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use self::support::{Ran, Scratch};

fn description(tasks: u32, entry_point: &str) -> Value {
    json!({"version": 1, "taskRoles": {"w": {"taskNumber": tasks, "taskService": {
        "version": 1, "entryPoint": entry_point, "sourceLocations": ["job.json"],
        "resource": {"cpuNumber": 1, "memoryMB": 1}}}}})
}

fn write(scratch: &Scratch, description: &Value) {
    fs::write(scratch.path("job.json"), description.to_string()).unwrap();
}

fn command(scratch: &Scratch, flags: &str) -> Command {
    let mut command = scratch.program(env!("CARGO_BIN_EXE_worsted"));
    command.arg("launch").args(flags.split(' '));
    command
}

fn launch(description: &Value, flags: &str) -> Ran {
    let scratch = Scratch::new();
    write(&scratch, description);
    command(&scratch, flags).output().unwrap().into()
}

/// A command whose lines are read as they come. Its time limit ends a test that waits in vain.
struct Running {
    child: Child,
    lines: BufReader<ChildStderr>,
    said: String,
}

impl Running {
    fn start(scratch: &Scratch, file: &str) -> Self {
        let mut command = command(scratch, &format!("{file} --time_limit 60"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(child.stderr.take().unwrap()), child, said: String::new() }
    }

    /// The rest of the next line that holds `words`.
    #[track_caller]
    fn until(&mut self, words: &str) -> String {
        loop {
            let start = self.said.len();
            assert!(self.lines.read_line(&mut self.said).unwrap() > 0, "no {words:?} in:\n{}", self.said);
            if let Some((_, rest)) = self.said[start..].split_once(words) {
                return rest.trim().to_owned();
            }
        }
    }

    fn end(mut self) -> Ran {
        self.lines.read_to_string(&mut self.said).unwrap();
        Ran { err: self.said, ..self.child.wait_with_output().unwrap().into() }
    }
}

#[test]
fn the_examples_workers_find_their_server_and_one_that_is_killed_is_retried() {
    let (scratch, example) = (Scratch::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/launcher"));
    // The first run of worker 1 waits to be killed, and no other waits at all.
    let once = scratch.path("once");
    let work = format!("work $([ $TASK_INDEX = 1 ] && mkdir '{}' && echo 600 || echo 0)", once.display());
    let hurried = fs::read_to_string(example.join("primes.json")).unwrap().replace("work 10", &work);
    fs::create_dir(scratch.path("example")).unwrap();
    fs::write(scratch.path("example/primes.json"), hurried).unwrap();
    fs::copy(example.join("primes.py"), scratch.path("example/primes.py")).unwrap();

    let mut running = Running::start(&scratch, "example/primes.json");
    let container = running.until("worker[1] CONTAINER_ALLOCATED").split(' ').next().unwrap().to_owned();
    let log = Path::new(&running.until("logging to")).join(container).join("stdout");
    let pid = || fs::read_to_string(&log).ok()?.strip_suffix('\n')?.rsplit(' ').next()?.parse().ok();
    let pid = (0..3000).find_map(|_| {
        pid().or_else(|| {
            std::thread::sleep(worsted::records::millis(10));
            None
        })
    });
    kill_process(Pid::from_raw(pid.unwrap()).unwrap(), Signal::KILL).unwrap();

    let ran =
        running.end().expect(0, &["worker[1] CONTAINER_COMPLETED with exit 137", "worker[1] TASK_WAITING for retry 1"]);
    assert!(ran.out.contains("there are 3245 primes below 30000"), "{ran:?}");
}

#[test]
fn a_failure_is_explained_and_gives_the_exit_status() {
    let said =
        ["w[0] CONTAINER_RUNNING", "exit 3 (UNKNOWN)", "no disk", "(logs: ", "job failed: w has reached its minFailed"];
    assert_eq!(launch(&description(1, "echo hi; echo no disk >&2; exit 3"), "job.json").expect(200, &said).out, "hi\n");
    launch(&description(1, "exit 194"), "job.json").expect(202, &["NON_TRANSIENT"]);

    let mut sourceless = description(1, "true");
    sourceless["taskRoles"]["w"]["taskService"]["sourceLocations"] = json!(["absent"]);
    launch(&sourceless, "job.json").expect(202, &["exit -7251", "there is no source \"absent\""]);
    launch(&description(1, "true"), "job.json --node_resources memory=2Gi")
        .expect(202, &["amResource", "does not fit"]);
}

#[test]
fn a_folder_is_a_source_and_tasks_get_gpus_and_ports_of_their_own() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("app/bin")).unwrap();
    let script = "echo $CONTAINER_GPUS; echo $CONTAINER_PORTS; cd $HDFS_USER_STORE_ROOT_DIR; touch $TASK_INDEX\n\
        until [ -e 0 -a -e 1 -a -e 2 ]; do sleep 0.05; done";
    fs::write(scratch.path("app/bin/run"), script).unwrap();
    std::os::unix::fs::symlink("bin/run", scratch.path("app/start")).unwrap();
    let mut job = description(3, "app/start");
    let service = &mut job["taskRoles"]["w"]["taskService"];
    service["sourceLocations"] = json!(["app/"]);
    service["resource"] =
        json!({"cpuNumber": 28, "memoryMB": 99_000, "gpuNumber": 2, "portDefinitions": {"p": {"count": 1}}});
    write(&scratch, &job);
    let ran = Ran::from(command(&scratch, "job.json --nodes 1 --time_limit 60").output().unwrap()).expect(0, &[]);
    let mut lines = ran.sorted_lines();
    lines.dedup();
    assert_eq!((lines.len(), &lines[..3]), (6, &["12", "3", "48"][..]));
}

#[test]
fn edits_are_followed_and_a_bad_one_changes_nothing() {
    let scratch = Scratch::new();
    let mut job = description(1, "echo up $FRAMEWORK_VERSION; sleep 300");
    write(&scratch, &job);
    let mut running = Running::start(&scratch, "job.json");
    running.until("w[0] CONTAINER_RUNNING");

    fs::write(scratch.path("job.json"), "{").unwrap();
    running.until("the edit is not taken: job.json: the description is not valid JSON");
    write(&scratch, &description(60_000, "x"));
    running.until("taskRoles.w.taskNumber: must be at most 50000");
    job["taskRoles"]["w"]["taskNumber"] = json!(2);
    write(&scratch, &job);
    running.until("w[1] CONTAINER_RUNNING");
    write(&scratch, &description(1, "another"));
    running.until("its other changes need a new version");
    running.until("w[1] is removed");
    job["version"] = json!(2);
    write(&scratch, &job.to_string().replace("job.json", "typo").parse().unwrap());
    running.until("the edit is not taken: w: there is no source");
    write(&scratch, &job);
    running.until("w[1] CONTAINER_RUNNING");

    kill_process(Pid::from_child(&running.child), Signal::INT).unwrap();
    let ran = running.end().expect(202, &["stopping on a signal", "exit -7300"]);
    assert_eq!(ran.err.matches("submitted application").count(), 2);
    assert!(ran.out.starts_with("up 1\n"), "{ran:?}");
}

#[test]
fn checking_runs_nothing_and_lists_every_fault() {
    let ran = launch(&description(1, "exit 1"), "--check job.json").expect(0, &["job.json is valid"]);
    assert_eq!(serde_json::from_str::<Value>(&ran.out).unwrap()["user"]["name"], "default");
    let said = ["job.json: taskRoles.w.taskNumber: must", "entryPoint: may not be empty", "job.json has 2 faults"];
    launch(&description(50_001, ""), "job.json --check").expect(1, &said);
    launch(&json!({}), "absent.json").expect(1, &["cannot read absent.json"]);
    launch(&description(1, "true"), "job.json --name a/b").expect(255, &["--name"]);
}

#[test]
fn a_simulation_takes_no_time_and_always_ends() {
    launch(&description(2, "sleep 600; exit 7"), "job.json --simulate").expect(200, &["  60", "exit 7"]);
    launch(&description(2, "./train"), "job.json --simulate --task_time 5").expect(0, &["job succeeded"]);
    let mut job = description(1, "exit 1");
    job["taskRoles"]["w"]["taskRetryPolicy"] = json!({"maxRetryCount": -2});
    launch(&job, "job.json --simulate").expect(202, &["it would be retried for ever"]);
    job["taskRoles"]["w"]["taskService"]["entryPoint"] = json!("./serve");
    job["platformSpecificParameters"] = json!({"taskNodeLabel": "gpu"});
    launch(&job, "job.json --simulate --time_limit 100")
        .expect(202, &["still running", "labels and GPU types have no effect"]);
}
