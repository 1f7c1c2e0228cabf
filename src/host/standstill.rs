//! Who holds and who waits for what, when a run can go no further.

use std::{fmt, time::Duration};

use crate::{
    records::{ApplicationId, Resource, Text},
    scheduler::Pending,
};

/// How things stand in a run that can go no further. `Debug` prints the same report as `Display`, so `unwrap` shows it.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standstill {
    /// When it was found, counted from the cluster's start.
    pub elapsed: Duration,
    /// The applications that have not ended, by id.
    pub holders: Vec<Holder>,
    /// The checker's findings and the last events, ready to print.
    pub(crate) account: String,
}

/// What an application holds, and what it waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// The application.
    pub application: ApplicationId,
    /// Its name.
    pub name: Text,
    /// Its queue.
    pub queue: Text,
    /// How many containers it holds, its ApplicationMaster's included.
    pub containers: usize,
    /// What they add up to.
    pub used: Resource,
    /// Its open asks, each with what stands in its way.
    pub waits: Vec<Pending>,
}

impl std::error::Error for Standstill {}

impl fmt::Display for Standstill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        write!(f, "the run can go no further, after {:?}:", self.elapsed)?;
        self.holders.iter().take(SHOWN).try_for_each(|holder| write!(f, "\n  {holder}"))?;
        if self.holders.len() > SHOWN {
            write!(f, "\n  and {} more", self.holders.len() - SHOWN)?;
        }
        write!(f, "\n\n{}", self.account)
    }
}

impl fmt::Debug for Standstill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 5;
        write!(f, "{} ({:?} in {}) holds ", self.application, self.name, self.queue)?;
        match self.containers {
            0 => f.write_str("nothing")?,
            1 => write!(f, "1 container of {}", self.used)?,
            count => write!(f, "{count} containers, {} in all", self.used)?,
        }
        if self.waits.is_empty() {
            return f.write_str(", and asks for nothing");
        }
        for pending in self.waits.iter().take(SHOWN) {
            write!(f, "\n    waits for {pending}")?;
        }
        if self.waits.len() > SHOWN {
            write!(f, "\n    and has {} more asks", self.waits.len() - SHOWN)?;
        }
        Ok(())
    }
}
