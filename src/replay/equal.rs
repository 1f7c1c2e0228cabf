//! Queues for a workload that comes with no configuration.

use super::report::short_name;
use crate::{
    apps::jobs::Job,
    collections::Map,
    formats::{SchedulerConfig, SchedulerKind, trace::plain_name},
    records::Text,
    scheduler::{
        CapacityConfig, FairConfig, FairQueue,
        capacity::{CapacityQueue, Guarantee},
    },
};

/// The part of the cluster that the ApplicationMasters of a few queues may have together.
const MASTERS_PART: f32 = 0.5;
/// Hadoop's default for one queue, which none gets less than.
const HADOOPS_PART: f32 = 0.1;

/// One queue for each that the jobs name, all equal and free to use what the others leave.
pub(super) struct EqualQueues {
    /// The jobs' names, with those of the queues. These have no dots, spaces or other marks.
    names: Map<Text, Text>,
}

impl EqualQueues {
    pub(super) fn new(jobs: &[Job]) -> Self {
        let (mut names, mut taken) = (Map::<Text, Text>::default(), Map::default());
        for name in jobs.iter().map(|job| short_name(&job.queue)) {
            if !names.contains_key(name) {
                let mut plain = plain_name(name, "");
                while plain == "root" || taken.insert(plain.clone(), ()).is_some() {
                    plain = format!("{plain}_").into();
                }
                names.insert(name.into(), plain);
            }
        }
        Self { names }
    }

    pub(super) fn len(&self) -> usize {
        self.names.len()
    }

    pub(super) fn queue_for(&self, job: &Job) -> Text {
        format!("root.{}", self.names[short_name(&job.queue)]).into()
    }

    /// The queues' names, with those that the jobs use.
    pub(super) fn aliases(&self) -> Map<Text, Text> {
        self.names.iter().map(|(named, plain)| (plain.clone(), named.clone())).collect()
    }

    pub(super) fn config(&self, kind: SchedulerKind, labels: &[&Text]) -> SchedulerConfig {
        match kind {
            SchedulerKind::Fifo => SchedulerConfig::Fifo,
            SchedulerKind::Fair => {
                let declare = |config: FairConfig, name: &Text| config.queue(&format!("root.{name}"), FairQueue::new());
                SchedulerConfig::Fair(Box::new(self.names.values().fold(FairConfig::default(), declare)))
            }
            SchedulerKind::Capacity => {
                let everywhere = |queue: CapacityQueue, share: Guarantee| {
                    labels.iter().fold(queue, |queue, label| queue.guarantee_in(*label, share.clone()))
                };
                let queues = self.names.values().map(|name| {
                    everywhere(CapacityQueue::weight(name, 1.0), Guarantee::Weight(1.0))
                        .user_limit_factor(f32::INFINITY)
                });
                let root = everywhere(CapacityQueue::new("root"), Guarantee::Percent(100.0)).children(queues);
                // A queue's limit on ApplicationMasters is a part of what it could grow to, not of its guarantee.
                let config =
                    CapacityConfig::with_root(root).master_share((MASTERS_PART / self.len() as f32).max(HADOOPS_PART));
                let unlimited = i32::MAX as usize;
                SchedulerConfig::Capacity(Box::new(
                    config.max_applications(unlimited).max_applications_per_queue(unlimited),
                ))
            }
        }
    }
}
