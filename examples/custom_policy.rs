//! A policy of one's own, shortest job first, used both alone and inside a ResourceManager.
//!
//! Run it with `cargo run --example custom_policy`.

use std::error::Error;

use worsted::{
    protocol::{AllocateRequest, ClientProtocol, MasterProtocol, NodeHeartbeat, NodeRegistration, ResourceTracker},
    records::{NodeId, Resource, ResourceRequest, Submission, Timestamp},
    rm::{ResourceManager, RmConfig, Storage},
    scheduler::{Action, AppKey, AskKey, Books, JobScheduler, Locality, NodeKey, Policy, Tasks, Transaction},
    token::Secret,
};

/// Serves first whoever has fewest containers left to ask for.
struct ShortestFirst;

/// Every open ask, those of the shortest application first.
fn queue(books: &Books, node: NodeKey) -> Vec<(AppKey, AskKey)> {
    let node = books.node(node).expect("an offered node is in the books");
    let mut apps: Vec<_> = books.applications().filter(|(_, app)| !app.blacklists(node)).collect();
    // The id comes last, so that ties always fall the same way.
    apps.sort_by_key(|(_, app)| {
        (app.demand().iter().map(|(_, ask)| u64::from(ask.any().count)).sum::<u64>(), app.id())
    });
    apps.into_iter().flat_map(|(key, app)| app.demand().iter().map(move |(ask, _)| (key, ask))).collect()
}

impl Policy for ShortestFirst {
    fn offer(&mut self, node: NodeKey, txn: &mut Transaction<'_>) {
        for (app, ask) in queue(txn.books(), node) {
            // The books refuse once the ask is met or the node is full.
            while txn.allocate(app, ask, Locality::Any).is_ok() {}
        }
    }
}

const TASK: Resource = Resource::new(1024, 1);
const MACHINE: Resource = Resource::new(4096, 4);
/// The long job comes first.
const JOBS: [(&str, u32); 2] = [("long", 100), ("short", 3)];

/// How many of the machine's four slots each job gets, with no ResourceManager.
fn alone() -> Result<[usize; 2], Box<dyn Error>> {
    let mut scheduler = JobScheduler::new(ShortestFirst);
    scheduler.add_worker("w1", &MACHINE)?;
    for (job, count) in JOBS {
        scheduler.add_job(job, "root")?;
        scheduler.request(&job, Tasks::new(TASK, count))?;
    }
    let actions = scheduler.schedule(Timestamp::ZERO);
    Ok(JOBS.map(|(job, _)| actions.iter().filter(|it| matches!(it, Action::Place(task) if task.job == job)).count()))
}

/// The same, through YARN's protocol.
fn in_a_resource_manager() -> Result<Vec<usize>, Box<dyn Error>> {
    let config = RmConfig::default().storage(Storage::None);
    let mut rm = ResourceManager::new(config, ShortestFirst, Secret::from_seed(1), Timestamp::ZERO)?;
    let (mut rm, node) = (rm.at(Timestamp::ZERO), NodeId::new("n1", 8041));
    rm.register_node_manager(NodeRegistration::new(node.clone(), MACHINE))?;
    let mut tokens = Vec::new();
    for (job, count) in JOBS {
        let id = rm.new_application("alice")?.id;
        rm.submit_application("alice", id, Submission::new(job).unmanaged())?;
        let token = rm.application_report("alice", id)?.master_token.ok_or("the attempt has no token")?;
        rm.register_application_master(&token, Default::default())?;
        rm.allocate(&token, AllocateRequest::new(0).ask(ResourceRequest::new(TASK, count)))?;
        tokens.push(token);
    }
    rm.node_heartbeat(NodeHeartbeat::new(node, 0))?;
    tokens.iter().map(|token| Ok(rm.allocate(token, AllocateRequest::new(1))?.allocated.len())).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("slots for the long and the short job, alone: {:?}", alone()?);
    println!("and in a ResourceManager: {:?}", in_a_resource_manager()?);
    Ok(())
}

#[test]
fn the_short_job_goes_first_in_both() {
    assert_eq!(alone().unwrap(), [1, 3]);
    assert_eq!(in_a_resource_manager().unwrap(), [1, 3]);
}
