use std::{
    collections::{BTreeSet, VecDeque},
    ops::Range,
};

use super::{ShellJob, lowered};
use crate::{
    am::{ApplicationMaster, Ask, ChangeFailure, Context, Ended, Why},
    collections::Map,
    protocol::AskError,
    records::{
        Container, ContainerId, ExitStatus, FinalStatus, NodeId, PlacementSpec, Resource, TaggedGroup, Text, Update,
        UpdateKind,
    },
};

/// How many characters of failed containers' diagnostics are kept, from the end.
const DIAGNOSTICS_LIMIT: usize = 65_536;

/// The rejection by the placement processor that ends the job.
const LAST_REJECTION: u32 = 10;

/// The distributed shell's ApplicationMaster. It succeeds once the job's number of containers have exited with 0.
///
/// Aborted containers are replaced without limit. Any other end is a failure, preemption included, as in Hadoop.
#[derive(Debug)]
pub struct ShellMaster {
    job: ShellJob,
    size: Resource,
    counts: ShellCounts,
    replacements_left: u32,
    rejections: u32,
    pending: BTreeSet<u32>,
    shell_ids: Map<u32, u64>,
    launches: u64,
    diagnostics: VecDeque<char>,
}

/// An attempt's counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShellCounts {
    /// How many containers must succeed.
    pub desired: u32,
    /// How many have been granted or inherited, less those that were replaced.
    pub allocated: u32,
    /// How many of those have ended.
    pub completed: u32,
    /// How many of those failed.
    pub failed: u32,
}

/// What a [`ShellMaster`] tells the outside.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ShellNotice {
    /// A node has accepted a container's start.
    Started {
        /// The container.
        container: ContainerId,
        /// Its node.
        node: NodeId,
        /// Its `YARN_SHELL_ID`.
        shell_id: u64,
    },
    /// An opportunistic container has become guaranteed.
    Promoted {
        /// The container.
        container: ContainerId,
        /// Its node.
        node: NodeId,
    },
    /// A container has ended.
    Ended {
        /// The container.
        container: ContainerId,
        /// Its node.
        node: NodeId,
        /// Its `YARN_SHELL_ID`, unless an earlier attempt started it.
        shell_id: Option<u64>,
        /// Its status, unless it could not be started or was cancelled.
        status: Option<ExitStatus>,
        /// The cause.
        why: Why,
        /// What its node or the ResourceManager said of it.
        diagnostics: Text,
        /// Whether another has been asked for in its place.
        replaced: bool,
    },
    /// The attempt has begun, or one more container has completed.
    Progress(ShellCounts),
}

impl ShellMaster {
    /// The ApplicationMaster for one attempt of `job`.
    pub fn new(job: ShellJob) -> Self {
        Self {
            size: job.container_size().clone(),
            counts: ShellCounts { desired: job.containers(), ..ShellCounts::default() },
            replacements_left: job.settings.replacements,
            job,
            rejections: 0,
            pending: BTreeSet::new(),
            shell_ids: Map::default(),
            launches: 0,
            diagnostics: VecDeque::new(),
        }
    }

    /// The counters.
    pub const fn counts(&self) -> ShellCounts {
        self.counts
    }

    fn request(&mut self, cx: &mut Context<Self>, task: u32) {
        self.pending.insert(task);
        let settings = &self.job.settings;
        let mut ask = Ask::new(self.size.clone()).priority(settings.container_priority);
        if settings.opportunistic {
            ask = ask.opportunistic();
        } else if let Some(PlacementSpec::Everywhere(constraint)) = &settings.placement {
            ask = ask.constraint(constraint.clone());
        } else if let Some((_, group)) = self.groups().find(|(tasks, _)| tasks.contains(&task)) {
            ask = group.constraint.iter().cloned().fold(ask.tag(&group.tag), Ask::constraint);
        }
        cx.request(task, ask);
    }

    /// The groups of the job's placement, each with its tasks.
    fn groups(&self) -> impl Iterator<Item = (Range<u32>, &TaggedGroup)> {
        let groups = match &self.job.settings.placement {
            Some(PlacementSpec::Groups(groups)) => &groups[..],
            _ => &[],
        };
        groups.iter().scan(0, |end, group| Some((std::mem::replace(end, *end + group.count)..*end, group)))
    }

    fn note(&mut self, diagnostics: &str) {
        self.diagnostics.extend(diagnostics.chars());
        self.diagnostics.drain(..self.diagnostics.len().saturating_sub(DIAGNOSTICS_LIMIT));
    }

    /// Asks again for less if the maximum has fallen since the registration, and for the same after an early
    /// rejection. Any other refusal ends the job.
    fn refused(&mut self, cx: &mut Context<Self>, task: u32, cause: &AskError) {
        if let AskError::OverMaximum { asked, maximum } = cause
            && lowered(asked, maximum) != *asked
        {
            self.size = lowered(&self.size, maximum);
            self.request(cx, task);
        } else if matches!(cause, AskError::Rejected(_)) && self.rejections + 1 < LAST_REJECTION {
            self.rejections += 1;
            self.request(cx, task);
        } else {
            self.note(&format!("A container was refused: {cause}"));
            self.finish(cx);
        }
    }

    /// Counts a container's end. Returns whether it is replaced.
    fn count(&mut self, cx: &mut Context<Self>, task: u32, end: &Ended) -> bool {
        let failed = !end.is_success();
        if failed {
            self.note(&end.diagnostics);
        }
        let aborted = end.status == Some(ExitStatus::ABORTED);
        let replaced = aborted || (failed && self.replacements_left > 0);
        if replaced {
            self.replacements_left -= u32::from(!aborted);
            self.counts.allocated -= 1;
            self.request(cx, task);
        } else {
            self.counts.completed += 1;
            self.counts.failed += u32::from(failed);
        }
        replaced
    }

    fn report_progress(&self, cx: &mut Context<Self>) {
        cx.set_progress(self.counts.completed as f32 / self.counts.desired as f32);
        cx.notify(ShellNotice::Progress(self.counts));
        if self.counts.completed == self.counts.desired {
            self.finish(cx);
        }
    }

    fn finish(&self, cx: &mut Context<Self>) {
        let ShellCounts { desired, allocated, completed, failed } = self.counts;
        if completed - failed == desired {
            return cx.finish(FinalStatus::Succeeded, "");
        }
        let mut message = format!(
            "Application Failure: desired = {desired}, completed = {completed}, allocated = {allocated}, \
             failed = {failed}, diagnostics = "
        );
        message.extend(&self.diagnostics);
        cx.finish(FinalStatus::Failed, message);
    }
}

impl ApplicationMaster for ShellMaster {
    /// The tasks are numbered from 0. A replacement takes over the number.
    type Task = u32;
    type Message = ();
    type Notice = ShellNotice;

    fn on_start(&mut self, cx: &mut Context<Self>) {
        if let Some(maximum) = cx.maximum() {
            self.size = lowered(&self.size, maximum);
        }
        for task in 0..self.counts.desired {
            self.request(cx, task);
        }
        self.report_progress(cx);
    }

    fn on_inherited(&mut self, _: &mut Context<Self>, container: &Container) -> Option<u32> {
        let task = match &container.tags {
            Some(tags) if self.groups().next().is_some() => {
                let mut own = self.groups().filter(|(_, group)| tags.contains(&group.tag));
                own.find_map(|(tasks, _)| self.pending.range(tasks).next())
            }
            _ => self.pending.first(),
        };
        let task = self.pending.take(&task.copied()?)?;
        self.counts.allocated += 1;
        Some(task)
    }

    fn on_granted(&mut self, cx: &mut Context<Self>, task: u32, container: &Container) {
        self.pending.remove(&task);
        self.counts.allocated += 1;
        self.launches += 1;
        self.shell_ids.insert(task, self.launches);
        cx.start(container.id, self.job.launch().clone().env("YARN_SHELL_ID", self.launches.to_string()));
    }

    fn on_started(&mut self, cx: &mut Context<Self>, task: u32, container: &Container) {
        if let Some(&shell_id) = self.shell_ids.get(&task) {
            cx.notify(ShellNotice::Started { container: container.id, node: container.node.clone(), shell_id });
        }
        if self.job.settings.promotes {
            cx.update(&task, Update::Promote);
        }
    }

    /// A container that cannot be promoted runs on as it is.
    fn on_updated(
        &mut self,
        cx: &mut Context<Self>,
        _: u32,
        _: UpdateKind,
        outcome: Result<&Container, ChangeFailure>,
    ) {
        if let Ok(container) = outcome {
            cx.notify(ShellNotice::Promoted { container: container.id, node: container.node.clone() });
        }
    }

    fn on_ended(&mut self, cx: &mut Context<Self>, task: u32, end: Ended) {
        self.pending.remove(&task);
        let counts = !cx.is_finishing();
        let Some(container) = &end.container else {
            if counts && let Why::Refused(cause) = &end.why {
                self.refused(cx, task, cause);
            }
            return;
        };
        let replaced = counts && self.count(cx, task, &end);
        cx.notify(ShellNotice::Ended {
            container: container.id,
            node: container.node.clone(),
            shell_id: self.shell_ids.swap_remove(&task),
            status: end.status,
            why: end.why,
            diagnostics: end.diagnostics,
            replaced,
        });
        if counts && !replaced {
            self.report_progress(cx);
        }
    }
}
