//! The scheduler: books that record who has and wants what, and a policy that decides who is next.
//!
//! The [`Books`] hold nodes, queues, applications, asks and containers under generational keys. A [`Policy`] is
//! offered a node and a [`Transaction`], on which it makes its moves. The books check each move and commit it at once,
//! so a faulty policy cannot overbook a node. A [`Scheduler`] joins the two, and needs no ResourceManager.
//!
//! A host with workers and jobs of its own wants [`JobScheduler`], which takes its ids and needs no heartbeats. This is
//! the layer below that:
//!
//! ```
//! use worsted::records::{ApplicationId, Place, Timestamp};
//! use worsted::scheduler::{Admission, Amounts, AskKey, AskUpdate, Fifo, Layout, Scheduler};
//!
//! let mut scheduler = Scheduler::new(Fifo::new(), Layout::default());
//! let node = scheduler.add_node("n1", "/r1", Default::default(), Amounts::new(4096, 4))?;
//! let id = ApplicationId::new(Timestamp::ZERO, 1);
//! let app = scheduler.add_application(&Admission::new(id, "alice", "default"))?;
//! scheduler.start_attempt(app, id.attempt(1), Default::default());
//! scheduler.ask(app, &[AskUpdate::new(AskKey::new(0, 0), Place::Any, Amounts::new(1024, 1), 10)])?;
//!
//! scheduler.offer(node);
//! assert_eq!(std::iter::from_fn(|| scheduler.poll_decision()).count(), 4);
//! assert_eq!(scheduler.books().usage().pending, Amounts::new(6144, 6));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod amounts;
mod audit;
mod blocked;
mod books;
mod candidates;
pub mod capacity;
mod charges;
mod constraints;
mod containers;
mod demand;
mod direct;
mod driver;
mod entities;
pub mod fair;
mod fair_jobs;
mod fifo;
mod foresight;
pub(crate) mod hash_order;
mod jobs;
mod ordered;
mod partition;
pub(crate) mod plan;
mod policy;
mod search;
mod transaction;
mod updates;

pub use access::{AccessList, User};
pub use amounts::Amounts;
pub use audit::AuditError;
pub use blocked::{Blocked, Pending};
pub use books::{Books, Layout};
pub use capacity::{Capacity, CapacityConfig, CapacityError, CapacityPreemption, CapacityQueue};
pub use constraints::Terms;
pub use demand::{AskKey, AskUpdate, Demand, Entry, Locality, OpenAsk};
pub use driver::{AttemptStart, BooksError, Scheduler};
pub use entities::{Allocation, AppKey, Application, ContainerKey, Hold, Node, NodeKey, Queue, QueueKey, Usage};
pub use fair::{Fair, FairConfig, FairError, FairPreemption, FairQueue};
pub use fifo::Fifo;
pub use jobs::{Action, Job, JobError, JobScheduler, Placement, PlacementId, Tasks};
pub use partition::{Label, Partition};
pub use plan::ReservationRules;
pub(crate) use policy::forward;
pub use policy::{Admission, Change, Fit, Policy, QueueRight, Refresh, Rejection, Share};
pub(crate) use search::Wish;
pub use transaction::{Decision, EndedContainer, MoveError, Transaction};
pub use updates::{Updated, Updates};
