//! A configuration's queues, as a list.

use std::fmt;

use super::{CapacityConfig, CapacityQueue, Ceiling, Guarantee, queue_config::Quota};
use crate::records::Text;

/// What a queue is entitled to in one partition.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entitlement {
    /// The partition's label; empty for the nodes with none.
    pub label: Text,
    /// The guarantee, as it is set.
    pub guarantee: Guarantee,
    /// The ceiling, if it is set or inherited.
    pub ceiling: Option<Ceiling>,
    /// The two as fractions of the partition, unless they are absolute and so depend on the nodes.
    pub fractions: Option<(f32, f32)>,
}

/// One queue of a [`CapacityConfig`], with what it inherits. It prints its guarantees and limits, without its name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct QueueSummary {
    /// Its full name.
    pub path: Text,
    /// Whether it takes applications, and not queues.
    pub is_leaf: bool,
    /// Whether it refuses submissions.
    pub is_stopped: bool,
    /// Whether submissions can make queues below it.
    pub creates_queues: bool,
    /// For each label that it has settings for, starting with the empty one.
    pub entitlements: Vec<Entitlement>,
    /// A leaf's [`CapacityQueue::min_user_percent`].
    pub min_user_percent: f32,
    /// A leaf's [`CapacityQueue::user_limit_factor`].
    pub user_limit_factor: f32,
    /// A leaf's [`CapacityQueue::master_share`].
    pub master_share: f32,
    /// How many applications a leaf takes, unless that depends on the nodes.
    pub max_applications: Option<usize>,
    /// Its [`CapacityQueue::max_running`].
    pub max_running: Option<usize>,
}

impl CapacityConfig {
    /// The declared queues, each before its children.
    pub fn queues(&self) -> Vec<QueueSummary> {
        let root = self.root.as_root();
        let whole = |(label, quota): (&Text, &Quota)| Entitlement {
            label: label.clone(),
            guarantee: Guarantee::Percent(100.0),
            ceiling: quota.ceiling.clone(),
            fractions: Some((1.0, quota.ceiling_fraction())),
        };
        let summary = self.summarize("root".into(), &self.root, &root, root.quotas.iter().map(whole).collect());
        let (mut all, mut next) = (Vec::new(), vec![(summary, &self.root, root)]);
        while let Some((summary, queue, own)) = next.pop() {
            let quotas = |label| queue.children.iter().filter_map(move |child| child.quotas.get(label));
            let weights: Vec<f32> =
                own.quotas.keys().map(|label| quotas(label).filter_map(Quota::weight).sum()).collect();
            for child in queue.children.iter().rev() {
                let mut settings = child.under(&own);
                settings.stopped = settings.stopped.or(own.stopped);
                let part = |(label, quota): (&Text, &Quota)| {
                    let above = summary.entitlements.iter().zip(&weights).find(|(above, _)| above.label == *label);
                    let fractions = above.map_or(Some((0.0, 0.0)), |(above, weights)| {
                        let (least, most) = above.fractions?;
                        Some((quota.fraction(*weights) * least, quota.ceiling_fraction() * most))
                    });
                    Entitlement {
                        label: label.clone(),
                        guarantee: quota.guarantee.clone().unwrap_or(Guarantee::Percent(0.0)),
                        ceiling: quota.ceiling.clone(),
                        fractions: fractions.filter(|_| !quota.is_absolute()),
                    }
                };
                let (path, parts) =
                    (format!("{}.{}", summary.path, child.name), settings.quotas.iter().map(part).collect());
                next.push((self.summarize(path.into(), child, &settings, parts), child, settings));
            }
            all.push(summary);
        }
        all
    }

    fn summarize(
        &self,
        path: Text,
        queue: &CapacityQueue,
        own: &CapacityQueue,
        entitlements: Vec<Entitlement>,
    ) -> QueueSummary {
        let largest = entitlements.iter().try_fold(0.0, |largest: f32, part| Some(largest.max(part.fractions?.0)));
        let derived = largest.map(|fraction| own.application_limit(fraction, self));
        QueueSummary {
            path,
            is_leaf: queue.is_leaf(),
            is_stopped: own.stopped == Some(true),
            creates_queues: own.auto_create.is_some(),
            entitlements,
            min_user_percent: own.user_percent(),
            user_limit_factor: own.user_factor(),
            master_share: own.master_share_for("", self),
            max_applications: own.max_applications.or(derived).filter(|_| queue.is_leaf()),
            max_running: own.max_running,
        }
    }
}

impl fmt::Display for QueueSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = |fraction: f32| (fraction * 10_000.0).round() / 100.0;
        for Entitlement { label, guarantee, ceiling, fractions } in &self.entitlements {
            if !label.is_empty() {
                write!(f, "; on {label}: ")?;
            }
            write!(f, "capacity {guarantee}")?;
            if let Some(ceiling) = ceiling {
                write!(f, ", maximum {ceiling}")?;
            }
            if let Some((least, most)) = *fractions {
                write!(f, " ({}% to {}% of the nodes)", percent(least), percent(most))?;
            }
        }
        if self.is_leaf {
            write!(f, "; masters {}%; each user from {}%", percent(self.master_share), self.min_user_percent)?;
            match self.user_limit_factor {
                f32::INFINITY => f.write_str(" up to the maximum")?,
                factor => write!(f, " up to {factor}x the capacity")?,
            }
        }
        self.max_applications.map_or(Ok(()), |limit| write!(f, "; {limit} applications"))?;
        self.max_running.map_or(Ok(()), |limit| write!(f, "; {limit} running"))?;
        f.write_str(if self.creates_queues { "; creates queues" } else { "" })?;
        f.write_str(if self.is_stopped { "; stopped" } else { "" })
    }
}
