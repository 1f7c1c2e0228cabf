//! The scheduler on its own, for a host with its own workers and jobs.

use std::{fmt, hash::Hash, marker::PhantomData};

use slotmap::SecondaryMap;

use super::{
    Admission, Amounts, AppKey, AskKey, AskUpdate, AttemptStart, Books, ContainerKey, Decision, Fit, Layout, NodeKey,
    Partition, Pending, Policy, Refresh, Rejection, Scheduler, Transaction, User, candidates::Candidates,
};
use crate::{
    collections::Map,
    protocol::AskError,
    records::{ApplicationId, Container, NodeId, Place, Resource, ResourceError, ResourceTypes, Text, Timestamp},
};

/// A wish for room for some tasks of one size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tasks {
    size: Resource,
    count: u32,
    priority: i32,
}

impl Tasks {
    /// `count` tasks of `size`, at priority 0.
    pub const fn new(size: Resource, count: u32) -> Self {
        Self { size, count, priority: 0 }
    }

    /// Sets the priority within the job. Lower numbers are served first, and then earlier requests.
    #[must_use]
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }
}

/// Where a job runs and whose it is. It converts from a queue's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    queue: Text,
    user: User,
    priority: Option<i32>,
}

impl Job {
    /// A job in the named queue, of the user `default`, at the queue's default priority.
    pub fn in_queue(queue: impl Into<Text>) -> Self {
        Self { queue: queue.into(), user: "default".into(), priority: None }
    }

    /// Sets the user.
    #[must_use]
    pub fn user(self, user: impl Into<User>) -> Self {
        Self { user: user.into(), ..self }
    }

    /// Sets the priority, for a policy that has them, which Fair has not. Higher goes first.
    #[must_use]
    pub fn priority(self, priority: i32) -> Self {
        Self { priority: Some(priority), ..self }
    }
}

impl From<&str> for Job {
    fn from(queue: &str) -> Self {
        Self::in_queue(queue)
    }
}

/// Names a [`Placement`] for as long as its scheduler lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PlacementId(ContainerKey);

/// Room for one task on one worker.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement<W, J> {
    /// What to [release](JobScheduler::release) it by.
    pub id: PlacementId,
    /// Where.
    pub worker: W,
    /// For whom.
    pub job: J,
    /// The request that it answers; `None` if it was [restored](JobScheduler::restore).
    pub request: Option<AskKey>,
    /// How much.
    pub size: Resource,
}

/// What a host is to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action<W, J> {
    /// Start a task.
    Place(Placement<W, J>),
    /// This task is likely to be preempted.
    Warn(Placement<W, J>),
    /// Stop this task, and then release it. Its room is taken until then.
    Preempt(Placement<W, J>),
}

/// Why a [`JobScheduler`] refused a call. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JobError {
    /// No worker has this id.
    #[error("there is no such worker: it was never added, or has been removed")]
    UnknownWorker,
    /// No job has this id.
    #[error("there is no such job: it was never added, or has been removed")]
    UnknownJob,
    /// A worker or job has this id already.
    #[error("a worker or job with this id has been added already")]
    Duplicate,
    /// A size cannot be counted.
    #[error(transparent)]
    Resource(#[from] ResourceError),
    /// A task needs nothing, so no number of them would fill a worker.
    #[error("a task must need some of at least one resource")]
    EmptyTask,
    /// A sum would be more than the books can count.
    #[error("the total would be more than the books can count")]
    TooMuch,
    /// An amount is not a whole number of its type's unit.
    #[error("the amount of {0} is not a whole number of that type's unit")]
    Fraction(Text),
    /// The job's queue can never grant such a task.
    #[error("the request cannot be met: {0}")]
    Ask(#[from] AskError),
    /// The policy said no.
    #[error(transparent)]
    Rejected(#[from] Rejection),
}

/// Queues and fair sharing for a host with its own workers `W` and jobs `J`: no ResourceManager, tokens or heartbeats.
///
/// Sizes are never rounded, and a task must fit its worker in every resource type, whatever the policy `P`.
///
/// ```
/// use worsted::records::{Resource, Timestamp};
/// use worsted::scheduler::{Action, Fifo, JobScheduler, Tasks};
///
/// let mut scheduler = JobScheduler::new(Fifo::new());
/// scheduler.add_worker("w1", &Resource::new(4000, 4))?;
/// scheduler.add_job(7, "default")?;
/// scheduler.request(&7, Tasks::new(Resource::new(1500, 1), 5))?;
///
/// let [Action::Place(first), Action::Place(_)] = &scheduler.schedule(Timestamp::ZERO)[..] else { panic!() };
/// assert_eq!((first.worker, first.job), ("w1", 7));
/// scheduler.release(first.id);
/// assert_eq!(scheduler.schedule(Timestamp::ZERO).len(), 1);
/// # Ok::<(), worsted::scheduler::JobError>(())
/// ```
pub struct JobScheduler<W, J, P = super::fair::Fair> {
    engine: Scheduler,
    workers: Map<W, NodeKey>,
    worker_ids: SecondaryMap<NodeKey, W>,
    candidates: Candidates,
    jobs: Map<J, AppKey>,
    job_ids: SecondaryMap<AppKey, J>,
    /// Those not yet released, which outlast their jobs.
    placements: SecondaryMap<ContainerKey, Placement<W, J>>,
    /// Numbers workers, jobs, requests and restored placements.
    serial: u64,
    policy: PhantomData<fn() -> P>,
}

impl<W: Clone + Eq + Hash, J: Clone + Eq + Hash, P: Policy> JobScheduler<W, J, P> {
    /// A scheduler that counts memory and cores.
    pub fn new(policy: P) -> Self {
        Self::with_resource_types(policy, ResourceTypes::default())
    }

    /// A scheduler that also counts custom resources, such as GPUs.
    pub fn with_resource_types(policy: P, types: ResourceTypes) -> Self {
        let mut engine = Scheduler::new(policy, Layout { types, is_alone: true, ..Layout::default() });
        engine.fit = Fit::All;
        Self {
            engine,
            workers: Map::default(),
            worker_ids: SecondaryMap::new(),
            candidates: Candidates::default(),
            jobs: Map::default(),
            job_ids: SecondaryMap::new(),
            placements: SecondaryMap::new(),
            serial: 0,
            policy: PhantomData,
        }
    }

    /// The books, for figures on queues and the cluster.
    pub fn books(&self) -> &Books {
        self.engine.books()
    }

    /// The policy, for figures of its own.
    pub fn policy(&self) -> &P {
        self.engine.policy_as().expect("the engine was made with a `P`")
    }

    /// Replaces the policy's settings, or on an error none.
    pub fn refresh(&mut self, config: P::Config) -> Result<(), P::Error>
    where
        P: Refresh,
    {
        self.update_policy(|policy, txn| policy.refresh(config, txn))
    }

    pub(super) fn update_policy<T>(&mut self, change: impl FnOnce(&mut P, &mut Transaction<'_>) -> T) -> T {
        self.engine.update_policy(change).expect("the engine was made with a `P`")
    }

    /// Adds a worker.
    pub fn add_worker(&mut self, id: W, capacity: &Resource) -> Result<(), JobError> {
        if self.workers.contains_key(&id) {
            return Err(JobError::Duplicate);
        }
        let (capacity, host) = (self.amounts(capacity)?, format!("worker-{}", self.next_serial()));
        let key = self.engine.add_node(host, "/", Partition::DEFAULT, capacity).or(Err(JobError::TooMuch))?;
        self.worker_ids.insert(key, id.clone());
        self.candidates.add(key, self.serial);
        self.workers.insert(id, key);
        Ok(())
    }

    /// Changes a worker's capacity. Its placements stay, even if they no longer fit; zero drains it.
    pub fn resize_worker(&mut self, id: &W, capacity: &Resource) -> Result<(), JobError> {
        let key = self.worker(id)?;
        self.candidates.reopen(key);
        self.engine.resize_node(key, self.amounts(capacity)?).or(Err(JobError::TooMuch))
    }

    /// Removes a worker, and returns its placements, which are thereby released.
    pub fn remove_worker(&mut self, id: &W) -> Result<Vec<Placement<W, J>>, JobError> {
        let key = self.workers.swap_remove(id).ok_or(JobError::UnknownWorker)?;
        let containers = self.engine.books.nodes[key].containers();
        let lost = containers.iter().filter_map(|key| self.placements.remove(*key)).collect();
        self.engine.remove_node(key);
        self.worker_ids.remove(key);
        self.candidates.remove(key);
        Ok(lost)
    }

    /// Adds a job, if the policy admits it.
    pub fn add_job(&mut self, id: J, job: impl Into<Job>) -> Result<(), JobError> {
        if self.jobs.contains_key(&id) {
            return Err(JobError::Duplicate);
        }
        let Job { queue, user, priority } = job.into();
        // Policies break ties by id, as numbers or as text. These rise both ways.
        let application = ApplicationId::new(Timestamp::from_millis(10u64.pow(18) + self.next_serial()), 1);
        let mut admission = Admission {
            priority: priority.unwrap_or(0),
            has_priority: priority.is_some(),
            ..Admission::new(application, user, queue)
        };
        let checked = self.engine.policy().check_submission(&mut admission, self.books());
        checked.map_err(|refusal| Rejection(refusal.to_string().into()))?;
        let key = self.engine.add_application(&Admission { is_placed: true, ..admission })?;
        self.engine.start_attempt(key, application.attempt(1), AttemptStart::default());
        self.job_ids.insert(key, id.clone());
        self.jobs.insert(id, key);
        Ok(())
    }

    /// Moves a job to another queue, with all that it has.
    pub fn move_job(&mut self, id: &J, queue: &str) -> Result<(), JobError> {
        Ok(self.engine.move_application(self.job(id)?, queue)?)
    }

    /// Removes a job with its requests, and returns its placements. Their room is taken until each is released.
    pub fn remove_job(&mut self, id: &J) -> Result<Vec<Placement<W, J>>, JobError> {
        let key = self.jobs.swap_remove(id).ok_or(JobError::UnknownJob)?;
        self.job_ids.remove(key);
        let ended = self.engine.remove_application(key);
        Ok(ended.iter().filter_map(|ended| self.placements.get(ended.key).cloned()).collect())
    }

    /// Asks for more tasks, on top of the job's earlier requests. The key comes back on their placements.
    pub fn request(&mut self, job: &J, tasks: Tasks) -> Result<AskKey, JobError> {
        let (app, size) = (self.job(job)?, self.amounts(&tasks.size)?);
        if size == Amounts::ZERO {
            return Err(JobError::EmptyTask);
        }
        let key = AskKey::new(tasks.priority, self.next_serial().cast_signed());
        let ask = AskUpdate::new(key, Place::Any, size, tasks.count);
        let (policy, books) = (self.engine.policy(), self.books());
        let queue = books.queues[books.apps[app].queue()].path();
        if let Some(maximum) = policy.maximum_allocation(queue, books).filter(|maximum| !ask.entry.size.fits(maximum)) {
            return Err(AskError::OverMaximum { asked: tasks.size, maximum: maximum.to_resource(books.types()) }.into());
        }
        policy.check_ask(app, &ask, books)?;
        self.candidates.note_task(&ask.entry.size);
        self.engine.ask(app, &[ask]).or(Err(JobError::TooMuch))?;
        Ok(key)
    }

    /// Withdraws what is left of a request. If the job has no such request open, that is nothing.
    pub fn cancel(&mut self, job: &J, request: AskKey) -> Result<(), JobError> {
        let nothing = AskUpdate::new(request, Place::Any, Amounts::ZERO, 0);
        self.engine.ask(self.job(job)?, &[nothing]).or(Err(JobError::TooMuch))
    }

    /// Places everything that fits, and does any timed work that is due. Call it after any change.
    pub fn schedule(&mut self, now: Timestamp) -> Vec<Action<W, J>> {
        self.engine.advance_to(now);
        self.engine.handle_timeout();
        let mut actions = Vec::new();
        self.collect(&mut actions);

        // One placement can make way for another elsewhere, so it takes a whole round with none to be done.
        while self.offer_all(&mut actions) {}
        actions
    }

    /// When [`schedule`](Self::schedule) is next needed even if nothing changes, as for preemption.
    pub fn poll_timeout(&self) -> Option<Timestamp> {
        self.engine.policy().poll_timeout()
    }

    /// Gives a placement back, and returns it. `None` if that has been done before.
    pub fn release(&mut self, id: PlacementId) -> Option<Placement<W, J>> {
        let node = self.books().container(id.0)?.node();
        self.candidates.reopen(node);
        self.engine.vacate(id.0);
        self.placements.remove(id.0)
    }

    /// Enters a task that was placed before the host's own restart, whether it fits or not.
    pub fn restore(&mut self, job: &J, worker: &W, size: &Resource) -> Result<PlacementId, JobError> {
        let (app, node) = (self.job(job)?, self.worker(worker)?);
        self.amounts(size)?;
        // Attempt 0 is never started, so its containers' ids are free.
        let id = self.engine.books.apps[app].id().attempt(0).container(self.next_serial());
        let container = Container::new(id, NodeId::new(Text::EMPTY, 0), size.clone());
        let key = self.engine.recover_container(app, node, &container).or(Err(JobError::TooMuch))?;
        Ok(self.enter(key, None).id)
    }

    /// Each of a job's open requests, with what stands in its way.
    pub fn why_pending(&self, job: &J) -> Result<Vec<Pending>, JobError> {
        Ok(self.engine.why_pending(self.job(job)?))
    }

    /// Offers each worker in turn, and then again those that got something, since a policy may place as little as one
    /// task an offer. Returns whether anything was placed.
    fn offer_all(&mut self, actions: &mut Vec<Action<W, J>>) -> bool {
        let (mut served, mut node) = (Vec::new(), None);
        while self.has_work()
            && let Some(next) = self.candidates.after(node)
        {
            served.extend(self.offer(next, actions).then_some(next));
            node = Some(next);
        }
        let has_placed = !served.is_empty();
        while !served.is_empty() {
            served.retain(|node| self.has_work() && self.offer(*node, actions));
        }
        has_placed
    }

    fn has_work(&self) -> bool {
        let usage = self.books().usage();
        (usage.pending != Amounts::ZERO || usage.held != Amounts::ZERO) && !self.engine.policy().is_idle(self.books())
    }

    /// Returns whether anything was placed.
    fn offer(&mut self, node: NodeKey, actions: &mut Vec<Action<W, J>>) -> bool {
        let before = self.placements.len();
        self.engine.offer(node);
        self.collect(actions);
        self.candidates.close_if_full(node, &self.engine);
        self.placements.len() > before
    }

    fn collect(&mut self, actions: &mut Vec<Action<W, J>>) {
        while let Some(decision) = self.engine.poll_decision() {
            let known = |key: Option<ContainerKey>| self.placements.get(key?).cloned();
            actions.extend(match decision {
                Decision::Warned(id) | Decision::WarnedUntilEnded(id) => {
                    known(self.books().find_container(id)).map(Action::Warn)
                }
                Decision::Preempted(ended) => known(Some(ended.key)).map(Action::Preempt),
                Decision::Room { .. } => None,
                // One that is gone was preempted before the host could hear of it.
                Decision::Allocated { key, app, .. } => {
                    let request = self.books().container(key).map(|new| AskKey::new(new.priority(), new.request_id()));
                    request.map(|request| {
                        self.engine.pull(app);
                        self.engine.container_started(key);
                        Action::Place(self.enter(key, Some(request)))
                    })
                }
            });
        }
    }

    fn enter(&mut self, key: ContainerKey, request: Option<AskKey>) -> Placement<W, J> {
        let container = &self.engine.books.containers[key];
        let (worker, job) = (self.worker_ids[container.node()].clone(), self.job_ids[container.app()].clone());
        let size = container.size().to_resource(self.books().types());
        let placement = Placement { id: PlacementId(key), worker, job, request, size };
        self.placements.insert(key, placement.clone());
        placement
    }

    fn worker(&self, id: &W) -> Result<NodeKey, JobError> {
        self.workers.get(id).copied().ok_or(JobError::UnknownWorker)
    }

    fn job(&self, id: &J) -> Result<AppKey, JobError> {
        self.jobs.get(id).copied().ok_or(JobError::UnknownJob)
    }

    fn amounts(&self, size: &Resource) -> Result<Amounts, JobError> {
        let amounts = Amounts::from_resource(size, self.books().types())?;
        for (index, kind) in (2..).zip(self.books().types().custom()) {
            let given = size.custom().iter().find(|given| given.name == kind.name);
            if given.is_some_and(|given| {
                kind.unit.convert(amounts.get(index), given.unit.unwrap_or(kind.unit)) != Some(given.amount)
            }) {
                return Err(JobError::Fraction(kind.name.clone()));
            }
        }
        Ok(amounts)
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}

impl<W, J, P> fmt::Debug for JobScheduler<W, J, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobScheduler")
            .field("workers", &self.workers.len())
            .field("jobs", &self.jobs.len())
            .field("placements", &self.placements.len())
            .finish_non_exhaustive()
    }
}
