//! The known ways in which applications on YARN go wrong.

use std::fmt;

macro_rules! traps {
    ($($trap:ident, $name:literal, $what:literal, $fix:literal;)*) => {
        /// A known way in which an ApplicationMaster (AM), or the queue that it runs in, goes wrong.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Trap {
            $(#[doc = $what] $trap,)*
            /// The AM did not do what was expected of it, and no known trap explains why.
            Unexplained,
        }

        impl Trap {
            /// Every trap but [`Unexplained`](Self::Unexplained).
            pub const ALL: &'static [Self] = &[$(Self::$trap),*];

            /// Its name, which stays the same between releases.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$trap => $name,)*
                    Self::Unexplained => "unexplained",
                }
            }

            /// How such a bug is usually fixed.
            pub const fn fix(self) -> &'static str {
                match self {
                    $(Self::$trap => $fix,)*
                    Self::Unexplained => "Look in the timeline for the last news that the AM heard, and see what it \
                        did about it. An AM that acts on a timer of its own must say that it is busy until then.",
                }
            }
        }
    };
}

traps! {
    ServedAskSentAgain, "served ask sent again",
        "A new total counts containers that the AM has already been granted.",
        "The RM counts a total down as it grants. Do the same, and send only how many are still wanted.";
    TotalCrossesGrants, "new total crosses unseen grants",
        "A new total reaches the ResourceManager (RM) after grants that the AM has not seen, so too many come.",
        "The RM can always hand out more than you want. Correct the total after a reply with grants, and release \
         every container that no task is waiting for.";
    SurplusHoarded, "surplus is hoarded",
        "A container is neither started nor released.",
        "Release a container that is no longer wanted in the next heartbeat. If you keep spares on purpose, say so \
         with `spares`.";
    CountsAsIncrements, "counts taken for increments",
        "The AM sends how many more it wants, but the RM takes each count as the new total.",
        "A count replaces the one before. Send one total for each priority, request id and place, and 0 to cancel.";
    LostReply, "lost reply",
        "A call or its reply is lost, and what the AM had to say goes with it.",
        "Repeat a call unchanged until it is answered. The RM answers a repeated response id with its last reply and \
         ignores the body, so new asks and releases must wait for the next call.";
    GrantDiffersFromAsk, "grant differs from ask",
        "The scheduler rounds a size, and the AM does not recognise the grant.",
        "Match a grant to its ask by priority and request id, never by size.";
    TwoSizesAtOnePriority, "two sizes at one priority",
        "Asks of two sizes share a priority and a request id, so the later replaces the earlier.",
        "Give each size a request id or a priority of its own. To change a size on purpose, set its total to 0 first.";
    HostIsOnlyAHint, "a host is only a hint",
        "An ask for a host is served elsewhere, or never.",
        "Ask for the host, its rack and `*` together. Then take a container on any node, or turn `relax_locality` off \
         for the rack and `*`.";
    OverMaximum, "over the maximum",
        "One ask is larger than the maximum allocation, and the RM refuses the whole call.",
        "Check each size against the maximum in the registration's reply, and fail that task alone.";
    HeldTooLong, "held too long",
        "A container that the AM wants expires before it is started.",
        "A grant lasts ten minutes by default, by the node's clock. Do any waiting before you ask, or release the \
         container well before then and ask again.";
    NmTokenComesOnce, "NM token comes once",
        "A node's token comes only with the first container there, and the AM does not keep it.",
        "Keep the latest NM token of each node for the whole attempt, from registration and allocate replies alike.";
    InheritedWorkers, "inherited workers",
        "A later attempt overlooks the containers that an earlier one left.",
        "Adopt or release each inherited container, and ask only for the rest. Expect to hear of the ends of earlier \
         attempts' containers too.";
    RmFailover, "RM failover",
        "A new RM knows nothing of the AM's registration, asks, releases or blacklist.",
        "When a call is refused as not registered, register again and go back to response id 0. Then resend every \
         open ask, each unconfirmed release and the whole blacklist.";
    CompletionToldTwice, "completion told twice",
        "After a failover the RM reports an end again, and the AM acts on it again.",
        "Forget a container when you hear of its end, and ignore the end of one that you do not hold.";
    CompletionNeverGranted, "completion never granted",
        "The RM reports the end of a container that the AM never received.",
        "Ignore the end of a container that you do not hold. The RM puts its ask back by itself.";
    ZombieWorker, "zombie worker",
        "A node is cut off, and its workers run on after the RM has reported them ended.",
        "Replace the worker, but fence the old one out: it can run until its node hears from the RM again.";
    PreemptionCountedAsFailure, "preemption counted as failure",
        "The AM gives up because the cluster took containers away.",
        "Exit statuses -102 (PREEMPTED) and -100 (ABORTED, as when a node is lost) are not the task's fault. Ask \
         again, and leave the budget of failures alone. With callbacks, count only what `Ended::is_failure` says.";
    NoUnregistration, "no unregistration",
        "The AM exits before the RM has stored its outcome, so the attempt fails and the job runs again.",
        "Repeat the finish call until it returns true, registering again if need be. Only then exit.";
    UpdateNotPassedOn, "update not passed on",
        "The RM has grown or promoted a container, but its node never hears so.",
        "Show the node the token that comes with the update. Else the RM undoes a growth, and the node goes on taking \
         a promoted container for one that it may kill.";
    SchedulingRequestDropped, "scheduling request dropped",
        "A scheduling request comes in one call with an ask, and the scheduler takes no notice of it.",
        "Send scheduling requests in a call that has no ask for `*`.";
    MastersCrowdOutWorkers, "masters crowd out workers",
        "AMs fill a queue, and none can get a worker.",
        "Lower the share of the queue that AMs may have (`maximum-am-resource-percent`, `maxAMShare`), or limit how \
         many applications run at once.";
    GangDeadlock, "gang deadlock",
        "Several applications each hold a part of what they need, and wait for the rest.",
        "If the whole gang has not come in time, release all of it, and ask again after a delay that differs between \
         applications.";
    FutilePreemption, "futile preemption",
        "The scheduler kills containers, but the room that this makes is of no use to the starved application.",
        "Take all the victims for one ask from one node, and hold that node for the ask.";
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A set of traps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Traps(u32);

impl Traps {
    pub(super) const fn insert(&mut self, trap: Trap) {
        self.0 |= 1 << trap as u32;
    }

    pub(super) const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) const fn contains(self, trap: Trap) -> bool {
        self.0 & (1 << trap as u32) != 0
    }
}
