//! An elastic pool of workers is resized, loses a node and survives the crash of its own ApplicationMaster.
//!
//! `cargo run --example worker_pool --features sim` tells the story on virtual time. With `local` it is told again,
//! by the same code, with real processes.

mod pool;

use std::error::Error;

use pool::{Order, Pool};
use worsted::{
    host::{App, Cluster, Platform},
    records::{Resource, Submission, minutes, secs},
    rm::RmConfig,
};

fn main() -> Result<(), Box<dyn Error>> {
    println!("On a virtual cluster:");
    story::<worsted::sim::Virtual>(RmConfig::default())?;

    #[cfg(feature = "local")]
    {
        println!("\nWith real processes, and a node expiry of 2 s in place of YARN's ten minutes:");
        story::<worsted::local::Local>(RmConfig::default().node_expiry(secs(2)))?;
    }
    Ok(())
}

fn story<P: Platform>(config: RmConfig) -> Result<(), Box<dyn Error>> {
    let mut cluster = Cluster::<P>::builder().nodes(3, Resource::new(8192, 8)).rm_config(config).build()?;
    let app = cluster.submit(Submission::new("pool").keep_containers(true), |_attempt| Pool::new(4))?;
    await_workers(&mut cluster, app, 4, "start")?;

    cluster.send(app, Order::Resize(6));
    await_workers(&mut cluster, app, 6, "resize to 6")?;

    // Nobody is told of a crash. The ResourceManager finds out when the node has been silent for too long.
    cluster.crash_node("n2")?;
    await_workers(&mut cluster, app, 6, "n2 crashes")?;

    // The next attempt inherits the containers that nodes have reported as running, so let them report.
    cluster.run_for(secs(1))?;
    cluster.crash_master(app)?;
    await_workers(&mut cluster, app, 6, "the ApplicationMaster crashes")?;

    cluster.send(app, Order::Stop);
    println!("stop: {}", cluster.wait(app, minutes(1))?.final_status);
    Ok(())
}

/// Runs until the pool has `count` workers that really run, and prints its news.
fn await_workers<P: Platform>(
    cluster: &mut Cluster<P>,
    app: App<Pool>,
    count: usize,
    title: &str,
) -> Result<(), Box<dyn Error>> {
    cluster.run_until(minutes(20), |cluster| {
        let runs = |id| cluster.processes().any(|process| process.container == id);
        let pool = cluster.running_attempt(app).and(cluster.master(app));
        pool.is_some_and(|pool| pool.live.values().filter(|container| runs(container.id)).count() == count)
    })?;
    println!("{title}: {count} workers at {:?}", cluster.elapsed());
    cluster.notices(app).iter().for_each(|news| println!("  {news:?}"));
    Ok(())
}
