//! A small job runner that links in the scheduler alone: two teams share two GPU machines, two to one.
//!
//! Run it with `cargo run --example fair_queues`.

use std::{collections::BTreeSet, error::Error};

use worsted::{
    records::{Resource, ResourceTypes, Timestamp, Unit, secs},
    scheduler::{
        Action, JobScheduler, Tasks,
        fair::{Fair, FairQueue},
    },
};

/// Runs both teams' jobs to the end, and returns whose each task was, in the order in which they started.
fn run() -> Result<Vec<&'static str>, Box<dyn Error>> {
    let mut scheduler =
        JobScheduler::with_resource_types(Fair::drf(), ResourceTypes::default().with("gpu", Unit::One)?);
    for worker in ["east", "west"] {
        scheduler.add_worker(worker, &Resource::new(64_000, 16).with("gpu", 3))?;
    }
    for (job, team, weight) in [("training", "research", 2.0), ("rendering", "studio", 1.0)] {
        scheduler.set_queue(team, FairQueue::new().weight(weight))?;
        scheduler.add_job(job, team)?;
        scheduler.request(&job, Tasks::new(Resource::new(8_000, 2).with("gpu", 1), 8))?;
    }

    let (mut now, mut running, mut started) = (Timestamp::ZERO, BTreeSet::new(), Vec::new());
    loop {
        for action in scheduler.schedule(now) {
            if let Action::Place(task) = action {
                println!("{:>3} s: a task of {} starts on {}", now.as_millis() / 1000, task.job, task.worker);
                running.insert((now + secs(60), task.id));
                started.push(task.job);
            }
        }
        if now == Timestamp::ZERO {
            for pending in scheduler.why_pending(&"rendering")? {
                println!("       {} of rendering wait, because {}", pending.count, pending.reason);
            }
        }
        // A real runner would wait here for a process to exit.
        let Some((ends, task)) = running.pop_first() else { return Ok(started) };
        now = ends;
        scheduler.release(task);
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("{} tasks ran", run()?.len());
    Ok(())
}

#[test]
fn the_gpus_are_shared_by_weight_and_every_task_runs() {
    let started = run().unwrap();
    assert_eq!(started[..6].iter().filter(|job| **job == "training").count(), 4);
    assert_eq!(started.len(), 16);
}
