//! Things that a correct ApplicationMaster (AM) may do too, and that explain harm once it has come.

use std::{fmt, time::Duration};

use super::finding::At;
use crate::{
    records::{ContainerId, Resource, Text},
    sim::Trap,
};

/// The likely reason for a container that goes unused, for one too many, or for one that never comes.
#[derive(Clone, Debug)]
pub(super) enum Cause {
    SentAgain { at: Duration, before: u32, served: u32, total: u32 },
    Crossed { at: Duration, total: u32, unseen: u32 },
    Lowered { at: Duration, total: u32, unseen: u32 },
    Replaced { at: Duration, total: u32, open: u32 },
    Ignored { at: Duration, total: u32 },
    NotDelivered { at: Duration, total: u32 },
    Forgotten { at: Duration, open: u32 },
    Beside { at: Duration },
    Rounded { asked: Resource, granted: Resource },
    Elsewhere { host: Text },
    NoToken { host: Text },
    AskedInFull { at: Duration, inherited: usize, total: u64 },
    Stranger { at: Duration, container: ContainerId, kind: Stranger },
}

/// Why an AM hears of the end of a container that it does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stranger {
    ToldTwice,
    NeverGranted,
    EarlierAttempt,
}

impl Stranger {
    pub(super) const fn trap(self) -> Trap {
        match self {
            Self::ToldTwice => Trap::CompletionToldTwice,
            Self::NeverGranted => Trap::CompletionNeverGranted,
            Self::EarlierAttempt => Trap::InheritedWorkers,
        }
    }
}

impl Cause {
    pub(super) const fn trap(&self) -> Trap {
        match self {
            Self::SentAgain { .. } => Trap::ServedAskSentAgain,
            Self::Crossed { .. } => Trap::TotalCrossesGrants,
            Self::Lowered { .. } => Trap::SurplusHoarded,
            Self::Replaced { .. } => Trap::CountsAsIncrements,
            Self::Ignored { .. } | Self::NotDelivered { .. } => Trap::LostReply,
            Self::Forgotten { .. } => Trap::RmFailover,
            Self::Beside { .. } => Trap::SchedulingRequestDropped,
            Self::Rounded { .. } => Trap::GrantDiffersFromAsk,
            Self::Elsewhere { .. } => Trap::HostIsOnlyAHint,
            Self::NoToken { .. } => Trap::NmTokenComesOnce,
            Self::AskedInFull { .. } => Trap::InheritedWorkers,
            Self::Stranger { kind, .. } => kind.trap(),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::SentAgain { at, before, served, total } => write!(
                f,
                "The AM had asked for {before} and been granted {served}. At {} it sent a total of {total}, which the \
                 RM took for {total} more.",
                At(at)
            ),
            Self::Crossed { at, total, unseen } => write!(
                f,
                "At {} the AM sent a total of {total}, when the RM had made {unseen} grant(s) that it had not seen. \
                 Those came on top of the {total}.",
                At(at)
            ),
            Self::Lowered { at, total, unseen } => {
                write!(f, "At {} the AM lowered its total to {total}, with {unseen} grant(s) on their way.", At(at))
            }
            Self::Replaced { at, total, open } => write!(
                f,
                "At {} the AM sent a count of {total} with {open} still open. That replaced the {open}, and did not \
                 add to it.",
                At(at)
            ),
            Self::Ignored { at, total } => write!(
                f,
                "At {} the AM repeated a response id in a call that had a new total of {total}. The RM sent its last \
                 reply again and ignored the total, which the AM never resent.",
                At(at)
            ),
            Self::NotDelivered { at, total } => {
                write!(f, "At {} a call with a total of {total} had no effect, and the AM never resent that.", At(at))
            }
            Self::Forgotten { at, open } => {
                write!(f, "At {} a new RM took over with {open} still open, and the AM never asked again.", At(at))
            }
            Self::Beside { at } => {
                write!(f, "At {} its scheduling request came beside an ask, and it was never served.", At(at))
            }
            Self::Rounded { ref asked, ref granted } => {
                write!(f, "The AM asked for {asked} and was granted {granted}. It has never started a rounded grant.")
            }
            Self::Elsewhere { ref host } => write!(f, "The ask named other hosts, and it was served on {host}."),
            Self::NoToken { ref host } => write!(f, "The token for {host} had come in an earlier reply."),
            Self::AskedInFull { at, inherited, total } => write!(
                f,
                "This attempt inherited {inherited} running container(s), yet at {} it asked for {total}, as many \
                 as the first attempt did.",
                At(at)
            ),
            Self::Stranger { at, container, kind } => {
                let which = match kind {
                    Stranger::ToldTwice => "for the second time",
                    Stranger::NeverGranted => "which it had never received",
                    Stranger::EarlierAttempt => "which was an earlier attempt's",
                };
                write!(f, "At {} the AM heard of the end of {container}, {which}.", At(at))
            }
        }
    }
}
