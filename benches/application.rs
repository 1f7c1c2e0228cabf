//! How long whole runs take on the virtual cluster, from building the cluster to dropping it.

use criterion::{Criterion, SamplingMode, criterion_main};
use worsted::{
    apps::shell::ShellJob,
    host::{Builder, Fault, Peers, Way},
    records::{Resource, secs},
    sim::{Cluster, Virtual},
};

fn small_nodes(count: usize) -> Builder<Virtual> {
    Cluster::builder().nodes(count, Resource::new(3072, 3))
}

fn large_nodes(count: usize) -> Builder<Virtual> {
    Cluster::builder().nodes(count, Resource::new(32_768, 32))
}

fn job(command: &str, containers: u32) -> ShellJob {
    ShellJob::command(command).containers(containers).timeout(None).build().expect("the job is valid")
}

fn run(builder: Builder<Virtual>, fault: Option<Fault>, job: ShellJob) {
    let mut cluster = builder.build().expect("the settings are valid");
    if let Some(fault) = fault {
        cluster.at(cluster.now() + secs(5), fault).expect("the node exists");
    }
    assert!(cluster.run_shell(job, drop).expect("the job runs").is_success());
}

fn applications() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("run");
    let mut bench = |name, run: &dyn Fn()| {
        group.sampling_mode(SamplingMode::Flat).bench_function(name, |bencher| bencher.iter(run));
    };
    let (crash, cut) = (Fault::CrashNode("n2".into()), Fault::Cut("n2".into(), Peers::Rm, Way::Both));
    bench("3 tasks on 3 nodes", &|| run(small_nodes(3), None, job("exit 0", 3)));
    bench("10 tasks on 5 nodes", &|| run(small_nodes(5), None, job("sleep 10", 10)));
    bench("10 tasks and a crashed node", &|| run(small_nodes(5), Some(crash.clone()), job("sleep 10", 10)));
    bench("10 tasks and a cut node", &|| run(small_nodes(5), Some(cut.clone()), job("sleep 10", 10)));
    bench("10 tasks and a crashed node, no skipping", &|| {
        run(small_nodes(5).skipping(false), Some(crash.clone()), job("sleep 10", 10));
    });
    bench("10,000 tasks, checked", &|| run(large_nodes(100), None, job("sleep 10", 10_000)));
    bench("10,000 tasks, unchecked", &|| {
        run(large_nodes(100).unchecked().event_limit(0), None, job("sleep 10", 10_000))
    });
    group.finish();
}

criterion_main!(applications);
