//! The scheduler: books that record who has and wants what, and a policy that decides who is next.
//!
//! The [`Books`] hold nodes, queues, applications, asks and containers under generational keys. A [`Policy`] is
//! offered a node and a [`Transaction`], on which it makes its moves. The books check each move and commit it at once,
//! so a faulty policy cannot overbook a node. A [`Scheduler`] joins the two, and needs no ResourceManager.
//!
//! ```
//! use worsted::records::{ApplicationId, Place, ResourceTypes, Timestamp};
//! use worsted::scheduler::{Admission, Amounts, AskKey, AskUpdate, Fifo, Scheduler};
//!
//! let now = Timestamp::ZERO;
//! let mut scheduler = Scheduler::new(Fifo::new(), ResourceTypes::default(), Amounts::new(1024, 1));
//! let node = scheduler.add_node("n1", "/r1", Amounts::new(4096, 4))?;
//! let id = ApplicationId::new(now, 1);
//! let app = scheduler.add_application(now, &Admission::new(id, "alice", "default"))?;
//! scheduler.start_attempt(now, app, id.attempt(1), Default::default());
//! scheduler.ask(app, &[AskUpdate::new(AskKey::new(0, 0), Place::Any, Amounts::new(1024, 1), 10)])?;
//!
//! scheduler.offer(now, node);
//! assert_eq!(std::iter::from_fn(|| scheduler.poll_decision()).count(), 4);
//! assert_eq!(scheduler.books().usage().pending, Amounts::new(6144, 6));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod amounts;
mod audit;
mod books;
mod charges;
mod demand;
mod driver;
mod entities;
mod fifo;
mod policy;
mod transaction;

pub use amounts::Amounts;
pub use audit::AuditError;
pub use books::Books;
pub use demand::{AskKey, AskUpdate, Demand, Entry, Locality, OpenAsk};
pub use driver::{AttemptStart, BooksError, Scheduler};
pub use entities::{
    Allocation, AppKey, Application, ContainerKey, Hold, Node, NodeKey, Partition, Queue, QueueKey, Usage,
};
pub use fifo::Fifo;
pub use policy::{Admission, Change, Fit, Policy, Rejection};
pub use transaction::{Decision, Ended, MoveError, Transaction};
