//! A scheduler whose nodes have 8192 MB and 8 cores, with sizes in whole gibibytes.

use std::time::Duration;

use worsted::{
    records::{ApplicationId, Place, Timestamp},
    scheduler::{Refresh, capacity::*, *},
};

pub(crate) struct Rig {
    pub(crate) scheduler: Scheduler,
    pub(crate) nodes: Vec<NodeKey>,
    submitted: u32,
}

pub(crate) fn halves() -> [CapacityQueue; 2] {
    ["a", "b"].map(|name| CapacityQueue::percent(name, 50.0).user_limit_factor(f32::INFINITY))
}

pub(crate) fn ask(gibibytes: i64, count: u32) -> AskUpdate {
    AskUpdate::new(AskKey::new(1, 0), Place::Any, Amounts::new(gibibytes * 1024, 1), count)
}

impl Rig {
    pub(crate) fn new(config: CapacityConfig, nodes: usize) -> Self {
        Self::hosted(config.off_switch_per_heartbeat(100), nodes, false)
    }

    pub(crate) fn hosted(config: CapacityConfig, nodes: usize, is_alone: bool) -> Self {
        // A cluster with no labels has paths of its own.
        let has_labels = config.queues()[0].entitlements.len() > 1;
        let labels = if has_labels { vec![("own".into(), true), ("shared".into(), false)] } else { vec![] };
        let layout = Layout { minimum: Amounts::new(1024, 1), labels, is_alone, ..Layout::default() };
        let mut scheduler = Scheduler::new(Capacity::new(config).unwrap(), layout);
        let add =
            |at| scheduler.add_node(format!("n{at}"), format!("/r{at}"), Partition::DEFAULT, Amounts::new(8192, 8));
        let nodes = (0..nodes).map(add).collect::<Result<_, _>>().unwrap();
        Self { scheduler, nodes, submitted: 0 }
    }

    pub(crate) fn books(&self) -> &Books {
        self.scheduler.books()
    }

    pub(crate) fn try_submit(&mut self, user: impl Into<User>, queue: &str) -> Result<AppKey, Rejection> {
        self.submitted += 1;
        let id = ApplicationId::new(Timestamp::ZERO, self.submitted);
        let app = self.scheduler.add_application(&Admission::new(id, user, queue))?;
        self.scheduler.start_attempt(app, id.attempt(1), AttemptStart::default());
        Ok(app)
    }

    pub(crate) fn submit(&mut self, user: &str, queue: &str, asks: &[AskUpdate]) -> AppKey {
        let app = self.try_submit(user, queue).unwrap();
        self.scheduler.ask(app, asks).unwrap();
        app
    }

    /// Offers each node once, and hands the grants over.
    pub(crate) fn round(&mut self) {
        self.nodes.iter().for_each(|node| self.scheduler.offer(*node));
        while let Some(decision) = self.scheduler.poll_decision() {
            if let Decision::Allocated { app, .. } = decision {
                self.scheduler.pull(app);
            }
        }
        self.books().audit().unwrap();
    }

    pub(crate) fn wait(&mut self, time: Duration) -> Vec<Decision> {
        self.scheduler.advance_to(self.books().now() + time);
        self.scheduler.handle_timeout();
        std::iter::from_fn(|| self.scheduler.poll_decision()).collect()
    }

    pub(crate) fn refresh(&mut self, config: CapacityConfig) -> Result<(), CapacityError> {
        let config = config.off_switch_per_heartbeat(100);
        self.scheduler.update_policy(|policy: &mut Capacity, txn| policy.refresh(config, txn)).unwrap()
    }

    pub(crate) fn gibibytes(&self, app: AppKey) -> i64 {
        self.books().application(app).unwrap().used().memory() / 1024
    }

    pub(crate) fn queue_of(&self, app: AppKey) -> &str {
        self.books().queue(self.books().application(app).unwrap().queue()).unwrap().path()
    }

    pub(crate) fn reasons(&self, app: AppKey) -> Vec<Blocked> {
        self.scheduler.why_pending(app).into_iter().map(|pending| pending.reason).collect()
    }
}
