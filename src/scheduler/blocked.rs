//! Why an ask is waiting. Reasons are worked out only when someone asks, and that changes nothing.

use std::fmt;

use super::{AppKey, Application, AskKey, Locality, Node, OpenAsk, Scheduler};
use crate::records::{Constraint, Resource, Text};

/// An open ask, and why it has not been met.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pending {
    /// Which ask.
    pub key: AskKey,
    /// The size of each container.
    pub size: Resource,
    /// How many are still wanted.
    pub count: u32,
    /// What stands in the way.
    pub reason: Blocked,
}

impl fmt::Display for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}: {}", self.count, self.size, self.reason)
    }
}

/// What stands in an ask's way.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blocked {
    /// A queue above it is at its maximum.
    QueueMaximum {
        /// The queue's full name.
        queue: Text,
        /// What it uses.
        used: Resource,
        /// What it may use.
        limit: Resource,
    },
    /// Its user has their share of the queue.
    UserLimit {
        /// The queue's full name.
        queue: Text,
        /// The user.
        user: Text,
        /// What they use there.
        used: Resource,
        /// What they may use.
        limit: Resource,
    },
    /// ApplicationMasters have all of the queue that they may have.
    MasterLimit {
        /// The queue's full name.
        queue: Text,
        /// The user, if the limit is theirs and not the whole queue's.
        user: Option<Text>,
        /// What ApplicationMasters use.
        used: Resource,
        /// What they may use.
        limit: Resource,
    },
    /// As many applications are running as may.
    RunningApplications {
        /// The queue's full name.
        queue: Text,
        /// The user, if the limit is theirs and not the queue's.
        user: Option<Text>,
        /// How many may run.
        limit: usize,
    },
    /// No node has its label. With none, every node is in an exclusive partition.
    Label {
        /// The label; empty for none.
        label: Text,
    },
    /// No node would hold it even when empty.
    NoNodeFits {
        /// The most that any node has of each type.
        largest: Resource,
    },
    /// Every node that could hold it is blacklisted.
    Blacklisted {
        /// How many those are.
        nodes: usize,
    },
    /// Its constraint holds of no node that could hold it.
    Constraint(Constraint),
    /// It is with the placement processor, which takes a few allocate calls to grant or reject it.
    Processor,
    /// It is opportunistic, and its next allocate call will find no node's queue to put it in.
    QueuesFull {
        /// How many nodes have reported a queue at all.
        queues: usize,
    },
    /// Every node that it may use is too full.
    NoRoom {
        /// The most that any of them has free, of each type.
        most_free: Resource,
    },
    /// Every node with room is held for another ask.
    Held {
        /// How many those are.
        nodes: usize,
    },
    /// It holds nodes itself, and waits for room on them.
    Holding {
        /// How many.
        nodes: usize,
    },
    /// There is room, but not where it must run.
    StrictLocality,
    /// There is room, but it still waits for a better place.
    LocalityDelay {
        /// How many offers it has passed up.
        missed: u64,
        /// After how many it settles for less.
        allowed: u64,
    },
    /// One of its application's own asks comes first, and is waiting.
    EarlierAsk(AskKey),
    /// Nothing but the next offer of a node, or others whose turn it is.
    Turn,
}

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whose = |queue: &Text, user: &Option<Text>| match user {
            Some(user) => format!("{user} in {queue}"),
            None => queue.to_string(),
        };
        match self {
            Self::QueueMaximum { queue, used, limit } => write!(f, "{queue} uses {used} of its maximum of {limit}"),
            Self::UserLimit { queue, user, used, limit } => write!(f, "{user} uses {used} of {limit} in {queue}"),
            Self::MasterLimit { queue, user, used, limit } => {
                write!(f, "the ApplicationMasters of {} use {used} of {limit}", whose(queue, user))
            }
            Self::RunningApplications { queue, user, limit } => {
                write!(f, "{} already runs its limit of {limit} applications", whose(queue, user))
            }
            Self::Label { label } if label.is_empty() => f.write_str("every node has an exclusive label"),
            Self::Label { label } => write!(f, "no node has the label {label}"),
            Self::NoNodeFits { largest } => write!(f, "no node is large enough: the most is {largest}"),
            Self::Blacklisted { nodes } => write!(f, "all {nodes} nodes that could hold it are blacklisted"),
            Self::Constraint(constraint) => write!(f, "no node that could hold it meets {constraint}"),
            Self::Processor => f.write_str("the placement processor has yet to grant or reject it"),
            Self::QueuesFull { queues: 0 } => f.write_str("no node has a queue for opportunistic containers"),
            Self::QueuesFull { queues } => write!(f, "none of the {queues} nodes' queues that it may use takes it"),
            Self::NoRoom { most_free } => write!(f, "no node has room: the most free is {most_free}"),
            Self::Held { nodes } => write!(f, "all {nodes} nodes with room are held for others"),
            Self::Holding { nodes } => write!(f, "it waits for room on the {nodes} nodes that it holds"),
            Self::StrictLocality => f.write_str("there is no room on the hosts and racks that it must run on"),
            Self::LocalityDelay { missed, allowed } => {
                write!(f, "it waits for a nearer node, and has passed up {missed} of {allowed} offers")
            }
            Self::EarlierAsk(key) => write!(f, "its application's ask at priority {} comes first", key.priority),
            Self::Turn => f.write_str("it waits for its turn"),
        }
    }
}

impl Scheduler {
    /// Each of an application's open asks, with what stands in its way. It walks every node for each.
    pub fn why_pending(&self, app: AppKey) -> Vec<Pending> {
        let Some(application) = self.books.application(app) else { return Vec::new() };
        let explain = |(key, ask): (AskKey, &OpenAsk)| Pending {
            key,
            size: ask.any().size.to_resource(self.books.types()),
            count: ask.any().count,
            reason: self.reason(app, application, key, ask),
        };
        application.demand().iter().map(explain).collect()
    }

    /// What no waiting will cure comes first, then the policy's limits, then a lack of room.
    fn reason(&self, app: AppKey, application: &Application, key: AskKey, ask: &OpenAsk) -> Blocked {
        let (books, size) = (&self.books, &ask.any().size);
        let most = |nodes: &[&Node], of: fn(&Node) -> &super::Amounts| {
            let most = nodes.iter().map(|node| of(node).clone()).reduce(|a, b| a.zip_with(&b, i64::max));
            let most = most.unwrap_or_default().to_resource(books.types());
            // A type that is asked for is named even where there is none of it.
            let asked = size.to_resource(books.types());
            asked.custom().iter().fold(most.clone(), |named, custom| named.with(&custom.name, most.get(&custom.name)))
        };
        fn keep<'n>(nodes: &[&'n Node], holds: impl Fn(&Node) -> bool) -> Vec<&'n Node> {
            nodes.iter().copied().filter(|node| holds(node)).collect()
        }
        // The room for an update is of use on one host only.
        let hosts: Vec<_> =
            books.nodes.values().filter(|node| key.update.is_none() || ask.wants(node, Locality::Host)).collect();
        let usable = keep(&hosts, |node| books.may_run_in(ask.partition(), node));
        if usable.is_empty() && !hosts.is_empty() {
            return Blocked::Label { label: books.partition(ask.partition()).label().clone() };
        }
        let large = keep(&usable, |node| self.fit.allows(size, node.capacity()));
        if large.is_empty() {
            return Blocked::NoNodeFits { largest: most(&usable, Node::capacity) };
        }
        let allowed = keep(&large, |node| !application.blacklists(node));
        if allowed.is_empty() {
            return Blocked::Blacklisted { nodes: large.len() };
        }
        let terms = application.demand().terms(key);
        let allowed = keep(&allowed, |node| books.allows(terms, application.id(), node));
        if let Some(constraint) = terms.and_then(|terms| terms.constraint.as_ref()).filter(|_| allowed.is_empty()) {
            return Blocked::Constraint(constraint.clone());
        }
        let limit = self.policy.explain(app, key, books);
        let is_own = |node: &Node| node.hold().is_some_and(|hold| (hold.app, hold.key) == (app, key));
        let roomy =
            keep(&allowed, |node| self.fit.allows(size, node.free()) && node.containers().len() < Node::MAX_CONTAINERS);
        let is_full = roomy.is_empty();
        match limit {
            Some(Blocked::LocalityDelay { .. } | Blocked::StrictLocality | Blocked::EarlierAsk(_)) | None
                if is_full =>
            {
                match keep(&allowed, is_own).len() {
                    0 => Blocked::NoRoom { most_free: most(&allowed, Node::free) },
                    nodes => Blocked::Holding { nodes },
                }
            }
            Some(reason) => reason,
            None if roomy.iter().all(|node| node.hold().is_some() && !is_own(node)) => {
                Blocked::Held { nodes: roomy.len() }
            }
            None => Blocked::Turn,
        }
    }
}
