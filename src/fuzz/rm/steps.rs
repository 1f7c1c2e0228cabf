//! What can be done to a ResourceManager.

use std::time::Duration;

use crate::fuzz::{
    grammar::{FromNumber, HOUR, Language, MINUTE, SECOND, Slot, Usage, Verb, verbs, words},
    script::Step,
};

pub(in crate::fuzz) const LANGUAGE: Language =
    Language { name: "rm-calls", verbs: VERBS, length: 100, is_paced: false };

const EXTREMES: &[i64] = &[0, 1, -1, 1 << 31, 1 << 48, (1 << 48) + 1, i64::MIN, i64::MAX];

const fn amount(usual: &'static [i64]) -> Slot {
    Slot::number(usual).odd(EXTREMES).within(i64::MIN, i64::MAX)
}

const fn integer(usual: &'static [i64]) -> Slot {
    Slot::number(usual).odd(&[-1, i32::MIN as i64, i32::MAX as i64]).within(i32::MIN as i64, i32::MAX as i64)
}

/// Masters, applications and containers count back from the newest.
const PICK: Slot = Slot::pick(&[0, 0, 0, 1, 1, 2, 3, 7]);
const NODE: Slot = Slot::pick(&[0, 0, 1, 1, 2, 3]);
/// Queue 0 does not exist.
const QUEUE: Slot = Slot::pick(&[0, 1, 2, 3]).odd(&[-1]).within(-1, 999_999);
const USER: Slot = Slot::pick(&[0, 0, 1, 2]);
const MEMORY: Slot = amount(&[1024, 1024, 512, 1500, 2048, 4096, 8192]);
const CORES: Slot = amount(&[1, 1, 1, 2, 4]);
const GPUS: Slot = amount(&[0, 0, 0, 0, 0, 1]);
const COUNT: Slot = Slot::number(&[1, 2, 2, 0, 5, 12]).odd(&[i32::MAX as i64, u32::MAX as i64]);
const FEW: Slot = Slot::number(&[1, 2, 2, 0, 5]).within(0, 12);
const PRIORITY: Slot = integer(&[0, 0, 1, 2]);
const REQUEST_ID: Slot = amount(&[0, 0, 7]);
const STATUS: Slot = integer(&[0, 1, 1, 137, -100, -102, -1000]);
const TIME: Slot =
    Slot::time(&[SECOND, SECOND, 1, 11 * SECOND, 11 * SECOND, 5 * MINUTE, 11 * MINUTE, 16 * MINUTE, 25 * HOUR]);
const ANY_TIME: Slot = TIME.odd(&[1 << 44, i64::MAX]).within(0, i64::MAX);
const SERIAL: Slot = Slot::number(&[0, 1, 3, 9, 1 << 40, (1 << 40) + 1, i64::MAX]).within(0, i64::MAX);

words! {
    /// How an application is submitted.
    Kind {
        Plain = "plain",
        Unmanaged = "unmanaged",
        /// Its containers outlive an attempt.
        Keeping = "container-keeping",
        SingleAttempt = "single-attempt",
        /// It is killed after five minutes.
        ShortLived = "short-lived",
        /// Only failures of the last ten seconds count.
        Forgiving = "forgiving",
        /// Its master asks for the first node.
        Placed = "placed",
    } usually Plain Plain Unmanaged Unmanaged Keeping Keeping Keeping SingleAttempt ShortLived Forgiving Placed
}

words! {
    /// Where an ask is for.
    Near {
        Anywhere = "anywhere",
        Preferring = "near-n1",
        Only = "only-on-n2",
        /// With no ask for its rack or for any place.
        HostAlone = "for-n1-alone",
        Unknown = "near-nowhere",
    } usually Anywhere Anywhere Anywhere Anywhere Anywhere Anywhere Preferring Preferring Only HostAlone Unknown
}

words! {
    /// What must hold of the node of a tagged container.
    Rule {
        Freely = "freely",
        /// None with its tag is there.
        Apart = "apart",
        /// One with the first tag, of any application, is in its rack.
        Following = "following",
        /// It is the first or second with its tag in its rack.
        Thinly = "thinly",
    } usually Apart Apart Freely Following Thinly
}

words! {
    /// What a node says of a container that need not be its own, or exist.
    Claim { Runs = "runs", Ended = "ended" } usually Runs Ended
}

verbs! {
    Always 30 "play {n} round(s)" => Rounds { count: u32 = Slot::number(&[1, 1, 2, 3]).within(0, 1000) };
    Always 8 "wait {time}" => Wait { time: Duration = ANY_TIME };
    Always 12 "user {k} submits an application of kind {kind} to queue {k} with a master of {n} MB" => Submit {
        user: usize = USER, kind: Kind = Kind::SLOT, queue: i64 = QUEUE, memory: i64 = amount(&[1024, 1024, 512, 2048]),
    };
    Always 24 "master {k} asks for {n} of {n} MB {n} cores {n} gpus at priority {n} with id {n} {place}" => Ask {
        master: usize = PICK, count: u32 = COUNT, memory: i64 = MEMORY, cores: i64 = CORES, gpus: i64 = GPUS,
        priority: i32 = PRIORITY, request_id: i64 = REQUEST_ID, near: Near = Near::SLOT,
    };
    Always 16 "node {k} sends a heartbeat" => Beat { node: usize = NODE };

    Often 4 "master {k} is launched" => Launch { master: usize = PICK };
    Often 2 "master {k} fails to launch" => LaunchFails { master: usize = PICK };
    Often 3 "master {k} registers" => Register { master: usize = PICK };
    Often 8 "master {k} sends a heartbeat" => Allocate { master: usize = PICK };
    Often 3 "master {k} repeats its last call" => RepeatAllocate { master: usize = PICK };
    Often 1 "master {k} skips a response id" => WrongAllocate { master: usize = PICK };
    Often 1 "master {k} shows a forged token" => Forge { master: usize = PICK };
    Often 4 "master {k} starts its containers" => Start { master: usize = PICK };
    Often 5 "master {k} releases container {k}" => Release { master: usize = PICK, container: usize = PICK };
    Often 4 "master {k} asks for {n} opportunistic of {n} MB {place}" => AskSpare {
        master: usize = PICK, count: u32 = COUNT, memory: i64 = Slot::number(&[1024, 512, 4096]).within(1, 8192),
        near: Near = Near::SLOT,
    };
    Often 4 "master {k} schedules {n} with tag {k} {rule}" =>
        Schedule { master: usize = PICK, count: u32 = FEW, tag: usize = USER, rule: Rule = Rule::SLOT };
    Often 4 "master {k} resizes container {k} to {n} MB" =>
        Resize { master: usize = PICK, container: usize = PICK, memory: i64 = MEMORY };
    Often 4 "master {k} promotes or demotes container {k}" => Retype { master: usize = PICK, container: usize = PICK };
    Often 1 "master {k} has container {k} signalled" => Signal { master: usize = PICK, container: usize = PICK };
    Often 3 "master {k} blacklists node {k}" => Blacklist { master: usize = PICK, node: usize = NODE };
    Often 1 "master {k} allows node {k} again" => Unblacklist { master: usize = PICK, node: usize = NODE };
    Often 3 "master {k} unregisters" => Finish { master: usize = PICK };
    Often 3 "master {k} exits with {status}" => MasterExits { master: usize = PICK, status: i32 = STATUS };
    Often 1 "master {k} is known to be lost" => MasterLost { master: usize = PICK };

    Often 6 "container {k} exits with {status}" => Exit { container: usize = PICK, status: i32 = STATUS };
    Often 1 "container {k} vanishes" => Vanish { container: usize = PICK };
    Often 2 "container {k} is preempted" => Preempt { container: usize = PICK };

    Often 4 "node {k} starts empty with {n} MB {n} cores {n} gpus" => Boot {
        node: usize = NODE, memory: i64 = amount(&[8192, 8192, 4096, 16384]), cores: i64 = amount(&[8, 8, 4, 16]),
        gpus: i64 = amount(&[0, 2]),
    };
    Often 2 "node {k} registers again" => Reconnect { node: usize = NODE };
    Often 1 "node {k} unregisters" => Leave { node: usize = NODE };
    Often 2 "node {k} falls silent" => Silence { node: usize = NODE };
    Often 2 "node {k} turns unhealthy" => Sicken { node: usize = NODE };
    Often 3 "node {k} recovers" => Recover { node: usize = NODE };
    Often 2 "node {k} repeats its last heartbeat" => RepeatBeat { node: usize = NODE };
    Often 1 "node {k} skips a response id" => WrongBeat { node: usize = NODE };
    Often 1 "node {k} is decommissioned" => Decommission { node: usize = NODE };
    Often 2 "node {k} drains for {time}" => Drain { node: usize = NODE, time: Duration = ANY_TIME };
    Often 2 "node {k} is recommissioned" => Recommission { node: usize = NODE };

    Often 2 "application {k} is killed" => Kill { app: usize = PICK };
    Often 2 "application {k} has its attempt failed" => Fail { app: usize = PICK };
    Often 2 "application {k} moves to queue {k}" => Move { app: usize = PICK, queue: i64 = QUEUE };
    Often 2 "application {k} gets priority {n}" => Prioritize { app: usize = PICK, priority: i32 = PRIORITY };
    Often 1 "application {k} is submitted again" => Resubmit { app: usize = PICK };

    Often 5 "the store holds back writes" => HoldWrites;
    Often 8 "the store makes {n} writes" => Write { count: usize = Slot::number(&[1, 1, 2]) };
    Often 4 "the store catches up" => CatchUp;
    Often 3 "the RM restarts" => Restart;
    Often 1 "the clock goes back by {time}" => Rewind { time: Duration = ANY_TIME };
    Often 2 "timers lag by {time}" => Lag { time: Duration = ANY_TIME };

    Seldom 3 "the store refuses write {k}" => RefuseWrite { write: usize = PICK };
    Seldom 3 "the store finds write {k} too large" => WriteTooLarge { write: usize = PICK };
    Seldom 1 "the store falsely acknowledges write number {n}" => FalseAcknowledgement { seq: u64 = SERIAL };
    Seldom 4 "node {k} falsely says that container {k} {claim}" =>
        FalseStatus { node: usize = NODE, container: usize = PICK, claim: Claim = Claim::SLOT };
    Seldom 4 "node {k} falsely registers with number {n} of container {k} at {n} MB as {claim}" => FalseRecovery {
        node: usize = NODE, number: u64 = SERIAL, container: usize = PICK, memory: i64 = MEMORY,
        claim: Claim = Claim::SLOT,
    };
    Seldom 3 "attempt {n} of application {k} is impersonated" =>
        Impersonate { attempt: u32 = Slot::number(&[1, 1, 2, 0, u32::MAX as i64]), app: usize = PICK };
}
