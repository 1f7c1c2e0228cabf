//! A framework on the cluster in this process, or on a real one.

use std::time::Duration;

use worsted::apps::launcher::{Framework, Notice, Outcome, Update};
use worsted::hadoop::{Yarn, YarnError, YarnFramework};
use worsted::host::{FrameworkRun, RunError};
use worsted::local::LocalCluster;
use worsted::records::{ApplicationId, Timestamp};

use crate::Failure;

#[allow(clippy::large_enum_variant, reason = "there is only one")]
pub(super) enum Runner {
    Local(LocalCluster, FrameworkRun),
    Yarn(Yarn, YarnFramework),
}

pub(super) enum Progress {
    Running,
    Interrupted,
    Over(Outcome),
}

impl Runner {
    pub(super) fn advance(&mut self, limit: Duration, on_notice: impl FnMut(Notice)) -> Result<Progress, Failure> {
        let outcome = match self {
            Self::Local(cluster, run) => match run.advance(cluster, limit, on_notice) {
                Err(RunError::Interrupted) => return Ok(Progress::Interrupted),
                outcome => outcome.map_err(Failure::other)?,
            },
            Self::Yarn(yarn, run) => match run.advance(yarn, limit, on_notice) {
                Err(YarnError::Interrupted) => return Ok(Progress::Interrupted),
                outcome => outcome.map_err(Failure::other)?,
            },
        };
        Ok(outcome.map_or(Progress::Running, Progress::Over))
    }

    pub(super) fn update(&mut self, edited: Framework) -> Update {
        match self {
            Self::Local(cluster, run) => run.update(cluster, edited),
            Self::Yarn(_, run) => run.update(edited),
        }
    }

    pub(super) fn stop(&mut self) {
        match self {
            Self::Local(_, run) => run.stop(),
            Self::Yarn(_, run) => run.stop(),
        }
    }

    pub(super) fn now(&self) -> Timestamp {
        match self {
            Self::Local(cluster, _) => cluster.now(),
            Self::Yarn(yarn, _) => yarn.now(),
        }
    }

    pub(super) fn framework(&self) -> &Framework {
        match self {
            Self::Local(_, run) => run.client().framework(),
            Self::Yarn(_, run) => run.client().framework(),
        }
    }

    /// Stops whatever still runs in this process, and returns the latest application.
    pub(super) fn finish(self) -> Option<ApplicationId> {
        match self {
            Self::Local(_, run) => run.app().map(Into::into),
            Self::Yarn(_, run) => run.application(),
        }
    }
}
