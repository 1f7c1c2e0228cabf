//! One seed gives one log.

use std::{env, process::Command};

use worsted::{
    apps::shell::{ShellJob, ShellMaster},
    host::{Action, Builder, EventKind, Fault, Topic},
    records::*,
    scheduler::{Capacity, CapacityConfig, Fair, capacity::CapacityQueue},
    sim::{Cluster, Timeline, Virtual, run_twice},
};

/// Three jobs that compete for a small cluster, through a lost reply, a lost node, a failover and a crashed AM.
fn eventful(builder: Builder<Virtual>) -> Cluster {
    let mut cluster = builder.nodes(4, Resource::new(4096, 4)).racks(2).staggered().build().unwrap();
    let apps = [5, 9, 7].map(|count| {
        let job = ShellJob::command("sleep 45").containers(count).build().unwrap();
        let submission = Submission::new("job").keep_containers(true);
        cluster.submit(submission, move |_| ShellMaster::new(job.clone())).unwrap().id()
    });
    let drop_grants = Fault::Intercept(Topic::Grants.into(), Action::Drop);
    let faults = [drop_grants, Fault::CrashMaster(apps[0]), Fault::RestartRm, Fault::CrashNode("n2".into())];
    for fault in faults {
        cluster.inject(fault).unwrap();
        cluster.run_for(secs(20)).unwrap();
    }
    cluster.settle(minutes(60)).unwrap();
    cluster
}

/// A hash of the whole log under each scheduler.
fn digests(seed: u64) -> [String; 3] {
    let builder = || Cluster::builder().seed(seed);
    let capacity =
        || Capacity::new(CapacityConfig::new([CapacityQueue::percent("default", 100.0)]).master_share(0.5)).unwrap();
    [builder(), builder().policy(capacity), builder().policy(Fair::drf)].map(|builder| {
        let log = eventful(builder).events().collect::<Timeline>();
        assert!(log.events().len() > 500);
        blake3::hash(log.to_string().as_bytes()).to_hex()[..16].to_owned()
    })
}

const MARK: &str = "digests: ";

#[test]
#[ignore = "the next test runs it in other processes"]
fn print_the_digests() {
    println!("\n{MARK}{:?}", digests(7));
}

/// `WORSTED_OTHER_BUILD` can name this test's program from another profile, such as a release build.
#[test]
fn one_seed_gives_the_same_log_in_another_process() {
    let program = env::var_os("WORSTED_OTHER_BUILD").map_or_else(|| env::current_exe().unwrap(), Into::into);
    let output = Command::new(program).args(["print_the_digests", "--ignored", "--nocapture"]).output().unwrap();
    let output = String::from_utf8(output.stdout).unwrap();
    let own = digests(7);
    assert_eq!(output.lines().find_map(|line| line.strip_prefix(MARK)), Some(&*format!("{own:?}")));
    assert_ne!(digests(8), own);
}

#[test]
fn a_run_that_repeats_passes() {
    run_twice(eventful).unwrap();
}

#[test]
fn the_first_event_that_differs_is_shown() {
    let mut hosts = ["n1", "n2"].into_iter();
    let divergence = run_twice(|builder| {
        let mut cluster = builder.build().unwrap();
        cluster.crash_node("n3").unwrap();
        cluster.crash_node(hosts.next().unwrap()).unwrap();
        cluster
    })
    .unwrap_err();
    let crash = |host: &str| Some(EventKind::Fault(Fault::CrashNode(host.into())));
    assert_eq!(divergence.events.clone().map(|event| Some(event?.kind)), [crash("n1"), crash("n2")]);
    assert!(
        divergence.to_string().contains("crash n3\nthen the first had:\n    0.000s  fault: crash n1\n"),
        "{divergence}"
    );
}

#[test]
fn a_difference_in_a_secret_is_found_but_not_shown_and_so_is_a_run_that_ends_early() {
    let mut secrets = ["hunter2", "swordfish"].into_iter();
    let divergence = run_twice(|builder| {
        let mut cluster = builder.build().unwrap();
        let launch = Launch::command("./am").env("PASSWORD", secrets.next().unwrap());
        let job = ShellJob::command("exit 0").build().unwrap();
        cluster.submit(Submission::new("job").launch(launch), move |_| ShellMaster::new(job.clone())).unwrap();
        cluster
    });
    let text = divergence.unwrap_err().to_string();
    assert!(text.contains("differ in what is not shown") && !text.contains("hunter2"), "{text}");

    let mut crashes = [true, false].into_iter();
    let divergence = run_twice(|builder| {
        let mut cluster = builder.build().unwrap();
        if crashes.next().unwrap() {
            cluster.crash_node("n1").unwrap();
        }
        cluster
    });
    assert!(matches!(divergence.unwrap_err().events, [Some(_), None]));
}
