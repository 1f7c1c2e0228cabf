//! What can be done to a NodeManager.

use std::time::Duration;

use crate::fuzz::{
    grammar::{FromNumber, Language, MINUTE, SECOND, Slot, Usage, Verb, verbs, words},
    script::Step,
};

pub(in crate::fuzz) const LANGUAGE: Language =
    Language { name: "nm-calls", verbs: VERBS, length: 100, is_paced: false };

const CONTAINER: Slot = Slot::pick(&[0, 0, 1, 1, 2, 3, 4, 5, 6, 7]);
/// Processes and fetches count among those under way.
const PICK: Slot = Slot::pick(&[0, 0, 1, 2]);
const STATUS: Slot =
    Slot::number(&[0, 1, 1, 137, 143]).odd(&[-1, -1000, i32::MIN as i64]).within(i32::MIN as i64, i32::MAX as i64);
const TIME: Slot = Slot::time(&[SECOND, SECOND, SECOND, 0, 1, 250, 250, 10 * SECOND, 10 * SECOND, 11 * MINUTE])
    .odd(&[1 << 44, i64::MAX])
    .within(0, i64::MAX);

words! {
    /// What is wrong with the tokens of a start, if anything.
    Tokens {
        Good = "good",
        Expired = "expired",
        /// The container token has a bit changed.
        Forged = "forged",
        /// The NM token is another application's.
        Borrowed = "borrowed",
        /// They are for another node.
        Misdirected = "misdirected",
        /// They are from another start of the ResourceManager.
        Outdated = "outdated",
        /// The NM token is signed with a key that the node was never given.
        Unknown = "unknown",
    } usually Good Good Good Good Good Good Good Good Good Good Expired Forged Borrowed Misdirected Outdated Unknown
}

words! {
    /// What is launched.
    Work {
        Plain = "plain",
        /// It has a file to fetch.
        Fetching = "fetching",
        /// A failure is retried twice.
        Retrying = "retrying",
        /// Its file's name leads out of the working folder.
        Escaping = "escaping",
        /// Its command and environment have placeholders, some of them broken.
        Expanding = "expanding",
        /// Its command has a NUL.
        Unrunnable = "unrunnable",
    } usually Plain Plain Plain Fetching Fetching Fetching Retrying Retrying Retrying Escaping Expanding Unrunnable
}

words! {
    Kind { Guaranteed = "guaranteed", Opportunistic = "opportunistic" } usually Guaranteed Opportunistic
}

words! {
    /// How a container is re-initialised.
    Change {
        Upgrade = "upgrade",
        /// The new launch has a file to fetch.
        Fetching = "fetching-upgrade",
        Replace = "replacement",
        Restart = "restart",
        Rollback = "rollback",
        Commit = "commit",
    } usually Upgrade Upgrade Fetching Fetching Fetching Replace Restart Rollback Rollback Commit
}

const MEMORY: Slot = Slot::number(&[1024, 4096, 8192]);

verbs! {
    Setup 1 "the node queues {n} containers" => Queue { length: u32 = Slot::number(&[0, 1, 3]) };

    Always 20 "start container {k} with {tokens} tokens and {work} work" =>
        Start { container: usize = CONTAINER, tokens: Tokens = Tokens::SLOT, work: Work = Work::SLOT };
    Always 16 "the RM answers" => Answer;
    Always 14 "wait {time}" => Wait { time: Duration = TIME };
    Always 14 "process {k} exits with {status}" => Exit { process: usize = PICK, status: i32 = STATUS };

    Often 8 "stop container {k}" => Stop { container: usize = CONTAINER };
    Often 2 "a stranger stops container {k}" => StrangerStops { container: usize = CONTAINER };
    Often 3 "ask about container {k}" => Status { container: usize = CONTAINER };
    Often 8 "fetch {k} succeeds" => Fetched { fetch: usize = PICK };
    Often 4 "fetch {k} fails" => FetchFails { fetch: usize = PICK };
    Often 2 "a stale exit of container {k} arrives" => StaleExit { container: usize = CONTAINER };

    Often 12 "start container {k} as {kind} with {n} MB" =>
        StartSized { container: usize = CONTAINER, kind: Kind = Kind::SLOT, memory: i64 = MEMORY };
    Often 5 "update container {k} to {kind} with {n} MB" =>
        Update { container: usize = CONTAINER, kind: Kind = Kind::SLOT, memory: i64 = MEMORY };
    Often 2 "signal process {k}" => Signal { process: usize = PICK };
    Often 24 "process {k} gets a {change}" => Reinitialize { process: usize = PICK, change: Change = Change::SLOT };
    Often 16 "signalled processes die" => Succumb;
    Often 2 "the RM limits the queue to {n}" => LimitQueue { length: u32 = Slot::number(&[0, 1]) };

    Often 4 "the RM orders container {k} stopped" => OrderStop { container: usize = CONTAINER };
    Often 2 "the RM orders the application of container {k} cleaned up" =>
        OrderCleanUp { container: usize = CONTAINER };
    Often 2 "the RM rolls its keys" => RollKeys;
    Often 2 "the RM restarts and keeps containers" => ResyncKeeping;
    Often 1 "the RM restarts and drops containers" => ResyncEmptying;
    Often 3 "the call to the RM is lost" => Lose;
    Often 2 "an old reply arrives again" => OldReply;
    Often 1 "the reply to another call arrives" => WrongReply;
    Often 3 "the node is nudged" => Nudge;
    Often 1 "the node turns unhealthy" => Sicken;
    Often 1 "the clock goes back by {time}" => Rewind { time: Duration = TIME };

    Seldom 1 "the RM dismisses the node" => Dismiss;
    Seldom 1 "the node is shut down" => Shutdown;
}
