//! The three schedulers, with the settings that Hadoop is measured with.

use worsted::scheduler::{
    Capacity, CapacityConfig, Fair, FairConfig, Fifo, Policy,
    capacity::CapacityQueue,
    fair::{FairQueue, Grants},
};

use super::Result;

pub(crate) const SCHEDULERS: [&str; 3] = ["fifo", "capacity", "fair"];

#[derive(Clone, Copy)]
pub(crate) enum Queues {
    /// Twenty under the root.
    Flat,
    /// A thousand, in three levels of ten.
    Deep,
}

impl Queues {
    /// The queue of application `index`.
    pub(super) fn name(self, index: u32) -> String {
        match self {
            Self::Flat => format!("q{}", index % 20),
            Self::Deep => format!("root.q{}.q{}.q{}", index % 10, index / 10 % 10, index / 100 % 10),
        }
    }

    pub(super) fn policy(self, scheduler: &str) -> Result<Box<dyn Policy>> {
        Ok(match scheduler {
            "fifo" => Box::new(Fifo::new()),
            "capacity" => Box::new(Capacity::new(self.for_capacity())?),
            "fair" => Box::new(Fair::new(self.for_fair())?),
            other => return Err(format!("{other:?} is none of {SCHEDULERS:?}").into()),
        })
    }

    fn for_capacity(self) -> CapacityConfig {
        let level = |count: u8| {
            (0..count).map(move |index| CapacityQueue::percent(format!("q{index}"), 100.0 / f32::from(count)))
        };
        let above = |children: Vec<CapacityQueue>| level(10).map(|queue| queue.children(children.clone())).collect();
        let queues: Vec<_> = match self {
            Self::Flat => level(20).map(|queue| queue.user_limit_factor(20.0)).collect(),
            Self::Deep => above(above(level(10).map(|queue| queue.user_limit_factor(1000.0)).collect())),
        };
        CapacityConfig::new(queues).max_applications(1_000_000).off_switch_per_heartbeat(100)
    }

    fn for_fair(self) -> FairConfig {
        let config = FairConfig::default().grants(Grants::All);
        match self {
            Self::Flat => config,
            Self::Deep => (0..1000).fold(config, |config, index| config.queue(&self.name(index), FairQueue::new())),
        }
    }
}
