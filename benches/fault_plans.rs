//! How many fault plans are played a second, from drawing each to its last check.

#[allow(dead_code, reason = "nobody reads its news")]
#[path = "../examples/worker_pool/pool.rs"]
mod pool;
#[path = "../tests/fuzz/subjects.rs"]
mod subjects;

use criterion::{Criterion, SamplingMode, Throughput, criterion_main};

/// A plan makes about 1,700 allocations. The manual also gives the rate without this.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PLANS: u32 = 1000;

fn fault_plans() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("fault plans");
    group.throughput(Throughput::Elements(PLANS.into())).sampling_mode(SamplingMode::Flat);
    let (shell, pool) = (subjects::shell(true).cases(PLANS).seed(1), subjects::pool(true).cases(PLANS).seed(1));
    group.bench_function("distributed shell", |bencher| bencher.iter(|| shell.run().expect("it survives")));
    group.bench_function("worker pool", |bencher| bencher.iter(|| pool.run().expect("it survives")));
}

criterion_main!(fault_plans);
