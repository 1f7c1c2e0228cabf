//! Work that blocks, done in order and off the ApplicationMaster's thread.

use std::{collections::VecDeque, io, sync::Arc, thread};

use parking_lot::Mutex;

type Job<S> = Box<dyn FnOnce(&mut S) + Send>;

/// A queue of jobs on a state of type `S`. It has a thread only while it has jobs.
pub(super) struct Lane<S> {
    shared: Arc<Shared<S>>,
}

struct Shared<S> {
    /// `None` while there is no thread.
    jobs: Mutex<Option<VecDeque<Job<S>>>>,
    state: Mutex<S>,
    /// Called when the jobs have run out.
    rest: fn(&mut S),
}

impl<S: Send + 'static> Lane<S> {
    pub(super) fn new(state: S, rest: fn(&mut S)) -> Self {
        Self { shared: Arc::new(Shared { jobs: Mutex::new(None), state: Mutex::new(state), rest }) }
    }

    pub(super) fn push(&self, job: impl FnOnce(&mut S) + Send + 'static) -> io::Result<()> {
        let mut jobs = self.shared.jobs.lock();
        if jobs.is_none() {
            let shared = Arc::clone(&self.shared);
            thread::Builder::new().name("worsted-lane".into()).spawn(move || shared.work())?;
        }
        jobs.get_or_insert_default().push_back(Box::new(job));
        Ok(())
    }
}

impl<S> Shared<S> {
    fn work(&self) {
        let mut state = self.state.lock();
        while let Some(job) = self.next() {
            job(&mut state);
        }
        (self.rest)(&mut state);
    }

    fn next(&self) -> Option<Job<S>> {
        let mut jobs = self.jobs.lock();
        let job = jobs.as_mut()?.pop_front();
        jobs.take_if(|_| job.is_none());
        job
    }
}
