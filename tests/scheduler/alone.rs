//! A host with its own workers and jobs.

use worsted::{
    protocol::AskError,
    records::{Resource, ResourceError, ResourceTypes, Timestamp, Unit, secs},
    scheduler::*,
};

const SLOT: Resource = Resource::new(1000, 1);

fn placed<P: Policy>(scheduler: &mut JobScheduler<u8, char, P>) -> Vec<Placement<u8, char>> {
    let place = |action| if let Action::Place(placement) = action { placement } else { panic!("{action:?}") };
    let placements = scheduler.schedule(Timestamp::ZERO).into_iter().map(place).collect();
    scheduler.books().audit().unwrap();
    placements
}

fn two_slots() -> JobScheduler<u8, char, Fifo> {
    let mut scheduler = JobScheduler::new(Fifo::new());
    scheduler.add_worker(1, &Resource::new(2000, 2)).unwrap();
    scheduler.add_job('a', "default").unwrap();
    scheduler
}

#[test]
fn tasks_fit_in_every_type_and_are_not_rounded() {
    let mut scheduler =
        JobScheduler::with_resource_types(Fifo::new(), ResourceTypes::default().with("gpu", Unit::One).unwrap());
    scheduler.add_worker(1, &Resource::new(64_000, 64)).unwrap();
    scheduler.add_worker(2, &Resource::new(64_000, 64).with("gpu", 4)).unwrap();
    scheduler.add_job('a', "default").unwrap();
    let size = Resource::new(100, 3).with("gpu", 2);
    let request = scheduler.request(&'a', Tasks::new(size.clone(), 5)).unwrap();
    let placements: Vec<_> = placed(&mut scheduler).into_iter().map(|p| (p.worker, p.request, p.size)).collect();
    assert_eq!(placements, vec![(2, Some(request), size); 2]);
}

#[test]
fn requests_add_up_and_can_be_cancelled() {
    let mut scheduler = two_slots();
    let first = scheduler.request(&'a', Tasks::new(SLOT, 1)).unwrap();
    let second = scheduler.request(&'a', Tasks::new(SLOT, 9)).unwrap();
    let placements = placed(&mut scheduler);
    assert_eq!([placements[0].request, placements[1].request], [Some(first), Some(second)]);
    scheduler.cancel(&'a', second).unwrap();
    assert_eq!(scheduler.release(placements[0].id).as_ref(), Some(&placements[0]));
    assert_eq!(scheduler.release(placements[0].id), None);
    assert_eq!(placed(&mut scheduler), []);
}

#[test]
fn restored_tasks_take_up_room_until_they_are_released() {
    let mut scheduler = two_slots();
    let old = scheduler.restore(&'a', &1, &Resource::new(1500, 1)).unwrap();
    scheduler.request(&'a', Tasks::new(SLOT, 2)).unwrap();
    assert_eq!(placed(&mut scheduler), []);
    assert_eq!(scheduler.why_pending(&'a').unwrap()[0].reason, Blocked::NoRoom { most_free: Resource::new(500, 1) });
    scheduler.release(old);
    assert_eq!(placed(&mut scheduler).len(), 2);
}

#[test]
fn a_removed_jobs_tasks_keep_their_room_until_the_host_has_stopped_them() {
    let mut scheduler = two_slots();
    scheduler.add_job('b', "default").unwrap();
    for job in ['a', 'b'] {
        scheduler.request(&job, Tasks::new(SLOT, 2)).unwrap();
    }
    let running = placed(&mut scheduler);
    assert_eq!(scheduler.remove_job(&'a').as_ref(), Ok(&running));
    assert_eq!(placed(&mut scheduler), []);
    scheduler.release(running[0].id);
    assert_eq!(placed(&mut scheduler)[0].job, 'b');
    assert_eq!(scheduler.remove_worker(&1).unwrap().len(), 2);
    assert_eq!(scheduler.books().usage().used, Amounts::ZERO);
}

#[test]
fn bad_calls_are_refused() {
    let mut scheduler = two_slots();
    assert_eq!(scheduler.add_worker(1, &SLOT), Err(JobError::Duplicate));
    assert_eq!(scheduler.restore(&'a', &9, &SLOT), Err(JobError::UnknownWorker));
    assert_eq!(scheduler.request(&'z', Tasks::new(SLOT, 1)), Err(JobError::UnknownJob));
    assert_eq!(scheduler.request(&'a', Tasks::new(Resource::ZERO, 1)), Err(JobError::EmptyTask));
    let unknown = ResourceError::UnknownType("gpu".into());
    assert_eq!(scheduler.request(&'a', Tasks::new(SLOT.with("gpu", 1), 1)), Err(unknown.into()));
    let vast = Tasks::new(Resource::new(Amounts::LIMIT, 1), u32::MAX);
    assert_eq!(scheduler.request(&'a', vast), Err(JobError::TooMuch));
}

#[test]
fn fair_queues_come_and_go_while_jobs_run() {
    let mut scheduler = JobScheduler::<u8, char>::new(fair::Fair::drf());
    scheduler.add_worker(1, &Resource::new(8000, 8)).unwrap();
    for (job, queue, weight) in [('a', "acme.etl", 3.0), ('b', "acme.web", 1.0)] {
        scheduler.set_queue(queue, fair::FairQueue::new().weight(weight)).unwrap();
        scheduler.add_job(job, queue).unwrap();
        scheduler.request(&job, Tasks::new(SLOT, 100)).unwrap();
    }
    assert_eq!(placed(&mut scheduler).iter().filter(|task| task.job == 'a').count(), 6);

    scheduler.drain_queue("acme.web").unwrap();
    assert!(matches!(scheduler.add_job('c', "acme.web"), Err(JobError::Rejected(_))));
    assert!(scheduler.remove_queue("acme.web").is_err());
    scheduler.move_job(&'b', "acme.etl").unwrap();
    scheduler.remove_queue("acme.web").unwrap();
    let books = scheduler.books();
    assert_eq!(books.find_queue("acme.web"), None);
    assert_eq!(books.queue(books.find_queue("acme.etl").unwrap()).unwrap().used(), Amounts::new(8000, 8));
}

#[test]
fn a_preempted_tasks_room_goes_to_the_starved_job_once_it_is_released() {
    let starved = fair::FairQueue::new().fair_share_timeout(secs(1));
    let config = fair::FairConfig::drf().preemption(Default::default()).queue("b", starved);
    let mut scheduler = JobScheduler::<u8, char>::new(fair::Fair::new(config).unwrap());
    scheduler.add_worker(1, &Resource::new(4000, 4)).unwrap();
    for (job, queue, count) in [('a', "a", 9), ('b', "b", 1)] {
        scheduler.add_job(job, queue).unwrap();
        scheduler.request(&job, Tasks::new(SLOT, count)).unwrap();
        placed(&mut scheduler);
    }
    let actions: Vec<_> = (1..60).flat_map(|second| scheduler.schedule(Timestamp::ZERO + secs(second))).collect();
    let [Action::Warn(warned), Action::Preempt(taken)] = &actions[..] else { panic!("{actions:?}") };
    assert_eq!((warned, taken.job), (taken, 'a'));
    scheduler.release(taken.id);
    assert_eq!(placed(&mut scheduler)[0].job, 'b');
}

#[test]
fn a_task_that_could_never_run_as_asked_is_refused() {
    let gpus = ResourceTypes::default().with("gpu", Unit::One).unwrap();
    let mut scheduler = JobScheduler::<u8, char>::with_resource_types(fair::Fair::drf(), gpus);
    let no_gpus = Resource::new(8000, 8).with("gpu", 0);
    scheduler.set_queue("small", fair::FairQueue::new().max(no_gpus).max_allocation(SLOT)).unwrap();
    scheduler.add_job('a', "small").unwrap();
    let mut request = |size| scheduler.request(&'a', Tasks::new(size, 1)).unwrap_err();
    assert!(matches!(request(Resource::new(2000, 1)), JobError::Ask(AskError::OverMaximum { .. })));
    assert!(matches!(request(SLOT.with("gpu", 1)), JobError::Ask(AskError::QueueHasNone { .. })));
    assert_eq!(request(SLOT.with_unit("gpu", 500, Unit::Milli)), JobError::Fraction("gpu".into()));
}

/// Serves the first job that asks, and counts its offers.
#[derive(Default)]
struct Counting(usize);

impl Policy for Counting {
    fn offer(&mut self, _: NodeKey, txn: &mut Transaction<'_>) {
        self.0 += 1;
        let asks =
            txn.books().applications().flat_map(|(app, own)| own.demand().iter().map(move |(key, _)| (app, key)));
        let _ = asks.collect::<Vec<_>>().into_iter().any(|(app, key)| txn.allocate(app, key, Locality::Any).is_ok());
    }

    fn is_idle_on(&self, node: NodeKey, books: &Books) -> bool {
        books.node(node).is_none_or(|node| node.free().vcores() == 0)
    }
}

#[test]
fn full_workers_are_passed_over_until_they_have_room_for_something() {
    let mut scheduler = JobScheduler::new(Counting::default());
    (0..100).for_each(|worker| scheduler.add_worker(worker, &Resource::new(1010, 1)).unwrap());
    scheduler.add_job('a', "default").unwrap();
    scheduler.request(&'a', Tasks::new(SLOT, 1000)).unwrap();
    let (running, offers) = (placed(&mut scheduler), scheduler.policy().0);
    assert_eq!(running.len(), 100);

    scheduler.release(running[70].id);
    assert_eq!(placed(&mut scheduler)[0].worker, 70);
    assert!(scheduler.policy().0 - offers <= 2);

    scheduler.resize_worker(&5, &Resource::new(2010, 2)).unwrap();
    assert_eq!(placed(&mut scheduler)[0].worker, 5);
    scheduler.request(&'a', Tasks::new(Resource::new(10, 0), 1000)).unwrap();
    assert_eq!(placed(&mut scheduler).len(), 100);
}
