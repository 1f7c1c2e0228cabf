//! How long a test's whole run takes on the virtual cluster, from building the cluster to dropping it.

use criterion::{Criterion, criterion_main};
use worsted::{
    apps::shell::ShellJob,
    host::Fault,
    records::{Resource, secs},
    sim::Cluster,
};

fn three_nodes() -> Cluster {
    Cluster::builder().nodes(3, Resource::new(2048, 2)).build().expect("the settings are valid")
}

fn run(mut cluster: Cluster, command: &str, containers: u32) {
    let job = ShellJob::command(command).containers(containers).timeout(None).build().expect("the job is valid");
    let outcome = cluster.run_shell(job, drop).expect("the job runs");
    assert!(outcome.is_success());
}

fn applications() {
    let mut criterion = Criterion::default().sample_size(30).configure_from_args();
    criterion.bench_function("three containers", |bencher| bencher.iter(|| run(three_nodes(), "exit 0", 3)));
    criterion.bench_function("three containers and a lost node", |bencher| {
        bencher.iter(|| {
            let mut cluster = three_nodes();
            cluster.at(cluster.now() + secs(5), Fault::CrashNode("n2".into())).expect("there is an n2");
            run(cluster, "sleep 10", 3);
        });
    });
    criterion.bench_function("10,000 containers on 100 nodes", |bencher| {
        let cluster =
            || Cluster::builder().nodes(100, Resource::new(32_768, 32)).build().expect("the settings are valid");
        bencher.iter(|| run(cluster(), "sleep 10", 10_000));
    });
}

criterion_main!(applications);
