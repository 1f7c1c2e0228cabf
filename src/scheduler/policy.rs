use super::{Amounts, AppKey, Books, ContainerKey, Ended, Hold, NodeKey, QueueKey, Transaction};
use crate::records::{ApplicationId, Text, Timestamp};

/// Decides who is next. Only [`offer`](Self::offer) is required.
///
/// A policy hears of every change that it did not make itself, so that it can keep its own orderings up to date.
///
/// ```
/// use worsted::scheduler::{Locality, NodeKey, Policy, Transaction};
///
/// /// One container a heartbeat, for whoever has fewest.
/// struct Fewest;
///
/// impl Policy for Fewest {
///     fn offer(&mut self, _node: NodeKey, txn: &mut Transaction<'_>) {
///         let asking = txn.books().applications().filter_map(|(key, app)| {
///             Some((app.containers().len(), app.id(), key, app.demand().key_after(None)?))
///         });
///         if let Some((_, _, app, ask)) = asking.min() {
///             let _ = txn.allocate(app, ask, Locality::Any); // Refused if the node has no room.
///         }
///     }
/// }
/// ```
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Policy: Send {
    /// A chance to place containers on `node`.
    fn offer(&mut self, node: NodeKey, txn: &mut Transaction<'_>);

    /// Called once, before anything else: the place to make queues.
    fn start(&mut self, txn: &mut Transaction<'_>) {}

    /// Chooses a new application's queue, or refuses it. By default all go into the root.
    fn admit(&mut self, admission: &Admission, txn: &mut Transaction<'_>) -> Result<QueueKey, Rejection> {
        Ok(txn.books().root())
    }

    /// Hears of a change.
    fn changed(&mut self, change: Change<'_>, books: &Books) {}

    /// Which types a container must fit a node in. It is asked once. By default, all.
    fn fit(&self) -> Fit {
        Fit::All
    }

    /// The size to grant for an ask of `size`, which is at most `maximum`. By default it is raised to the minimum.
    fn normalize(&self, size: &Amounts, maximum: &Amounts, books: &Books) -> Amounts {
        size.zip_with(books.minimum_allocation(), i64::max)
    }

    /// How much more `app` could get. By default, all that is unused.
    fn headroom(&mut self, app: AppKey, books: &Books) -> Amounts {
        books.capacity().zip_with(&books.usage().used, |capacity, used| (capacity - used).max(0))
    }

    /// Whether an ApplicationMaster hears of an earlier attempt's containers that are recovered after it has
    /// registered. By default it does.
    fn tells_of_late_inheritance(&self) -> bool {
        true
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next needed.
    fn poll_timeout(&self) -> Option<Timestamp> {
        None
    }

    /// Does timed work, such as preemption. No node is offered.
    fn handle_timeout(&mut self, txn: &mut Transaction<'_>) {}
}

impl<P: Policy + ?Sized> Policy for Box<P> {
    fn offer(&mut self, node: NodeKey, txn: &mut Transaction<'_>) {
        (**self).offer(node, txn);
    }

    fn start(&mut self, txn: &mut Transaction<'_>) {
        (**self).start(txn);
    }

    fn admit(&mut self, admission: &Admission, txn: &mut Transaction<'_>) -> Result<QueueKey, Rejection> {
        (**self).admit(admission, txn)
    }

    fn changed(&mut self, change: Change<'_>, books: &Books) {
        (**self).changed(change, books);
    }

    fn fit(&self) -> Fit {
        (**self).fit()
    }

    fn normalize(&self, size: &Amounts, maximum: &Amounts, books: &Books) -> Amounts {
        (**self).normalize(size, maximum, books)
    }

    fn headroom(&mut self, app: AppKey, books: &Books) -> Amounts {
        (**self).headroom(app, books)
    }

    fn tells_of_late_inheritance(&self) -> bool {
        (**self).tells_of_late_inheritance()
    }

    fn poll_timeout(&self) -> Option<Timestamp> {
        (**self).poll_timeout()
    }

    fn handle_timeout(&mut self, txn: &mut Transaction<'_>) {
        (**self).handle_timeout(txn);
    }
}

/// The types in which the books keep a node from being overbooked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// Every type.
    All,
    /// Memory only, as with Hadoop's default resource calculator.
    Memory,
}

impl Fit {
    /// Whether `size` fits into `room`. A type that `size` has none of always does.
    pub fn allows(self, size: &Amounts, room: &Amounts) -> bool {
        let fits = |size, room| size == 0 || size <= room;
        match self {
            Self::All => size.all_with(room, fits),
            Self::Memory => fits(size.memory(), room.memory()),
        }
    }
}

/// An application that asks to be let in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Admission {
    /// Its id.
    pub id: ApplicationId,
    /// Who submitted it.
    pub user: Text,
    /// The queue that it names.
    pub queue: Text,
    /// Its priority.
    pub priority: i32,
    /// The size of its ApplicationMaster's container, if it needs one.
    pub master: Option<Amounts>,
    /// Whether it was let in before a restart.
    pub is_recovered: bool,
}

impl Admission {
    /// A new application at priority 0, with no ApplicationMaster's container.
    pub fn new(id: ApplicationId, user: impl Into<Text>, queue: impl Into<Text>) -> Self {
        Self { id, user: user.into(), queue: queue.into(), priority: 0, master: None, is_recovered: false }
    }
}

/// Why a policy refused an application, in words for its owner.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Rejection(pub Text);

/// Something that has happened to the books, other than by a policy's own move.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Change<'a> {
    /// A node has joined.
    NodeAdded(NodeKey),
    /// A node's capacity has changed.
    NodeResized(NodeKey),
    /// A node is about to leave. Its containers end next.
    NodeLeaving(NodeKey),
    /// That node is gone.
    NodeRemoved(NodeKey),
    /// An application has been admitted.
    ApplicationAdded(AppKey),
    /// An application, which has nothing left, is about to be removed.
    ApplicationLeaving(AppKey),
    /// An attempt has started.
    AttemptStarted {
        /// Whose.
        app: AppKey,
        /// Whether it takes over its predecessor's containers and blacklist.
        inherits: bool,
    },
    /// An attempt has stopped, and lost its asks and holds.
    AttemptStopped(AppKey),
    /// An application's asks have changed.
    Demand(AppKey),
    /// An application's blacklist has changed.
    Blacklist(AppKey),
    /// A running container has been entered after a restart.
    Recovered(ContainerKey),
    /// A container has ended.
    Ended(&'a Ended),
    /// A hold has ended with its node or attempt.
    HoldDropped(NodeKey, &'a Hold),
}
