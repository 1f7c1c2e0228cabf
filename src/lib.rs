//! Hadoop YARN's resource negotiation as state machines that you drive step by step.
//!
//! The ResourceManager (RM), NodeManager (NM) and ApplicationMaster (AM) here answer as Hadoop 3.5.0's do, but have no
//! clock, thread, socket or file. You say what time it is, so the same inputs always give the same outputs.
//!
//! | To | Start at |
//! |---|---|
//! | Write an AM | [`am`] |
//! | Test it on virtual time | `sim` (feature `sim`) |
//! | Run it with real processes | `local` (feature `local`) |
//! | Run it on real YARN, or stand in for YARN in Java tests | `hadoop` (feature `hadoop`) |
//! | Use queues and fair sharing in your own scheduler, or write a policy | [`scheduler`] |
//! | Replay a trace against other settings | `replay` (feature `replay`) |
//! | Embed the RM or NM in a host of your own | the loop below, [`rm`] and [`nm`] |
//!
//! # The loop
//!
//! Every machine is driven in the same way, through [`Machine`](protocol::Machine):
//!
//! 1. **Call it.** `rm.at(now)` is the machine at one moment, and serves YARN's [protocols](protocol). A call returns
//!    its reply at once.
//! 2. **Drain it.** Whatever else it wants done, such as a write or a launch, waits in `poll_output`. Do it, and report
//!    the outcome to `handle_input`, now or later. Drain after every call, input and timeout.
//! 3. **Wake it.** `poll_timeout` says when it next needs `handle_timeout`. Nothing else fires timers.
//!
//! ```
//! use worsted::protocol::*;
//! use worsted::records::*;
//! use worsted::rm::{ResourceManager, RmConfig, RmInput, RmOutput, StoredState};
//! use worsted::{scheduler::Fifo, token::Secret};
//!
//! /// Performs the RM's outputs, and returns the tokens of the AMs that it launched.
//! fn drain(rm: &mut ResourceManager, now: Timestamp, store: &mut StoredState) -> Vec<AmRmToken> {
//!     let mut launched = Vec::new();
//!     while let Some(output) = rm.poll_output() {
//!         match output {
//!             RmOutput::Persist { seq, record } => {
//!                 store.apply(record);
//!                 rm.handle_input(now, RmInput::Persisted(seq));
//!             }
//!             RmOutput::LaunchMaster(order) => {
//!                 launched.extend(order.launch.master_token); // A real host starts it on `order.container.node`.
//!                 rm.handle_input(now, RmInput::MasterLaunched(order.attempt));
//!             }
//!             RmOutput::StopMaster(_) | RmOutput::Moved(_) | RmOutput::Halt { .. } => {}
//!         }
//!     }
//!     launched
//! }
//!
//! let (mut now, mut store) = (Timestamp::from_millis(1_700_000_000_000), StoredState::default());
//! let mut rm = ResourceManager::new(RmConfig::default(), Fifo::new(), Secret::from_seed(1), now)?;
//! let node = NodeId::new("n1", 8041);
//! rm.at(now).register_node_manager(NodeRegistration::new(node.clone(), Resource::new(8192, 8)))?;
//! let app = rm.at(now).new_application("alice")?.id;
//! rm.at(now).submit_application("alice", app, Submission::new("etl"))?;
//! drain(&mut rm, now, &mut store);
//!
//! // Containers are placed when a node sends a heartbeat. The first is the AM's own.
//! rm.at(now).node_heartbeat(NodeHeartbeat::new(node, 0))?;
//! let token = drain(&mut rm, now, &mut store).remove(0);
//! rm.at(now).register_application_master(&token, RegisterRequest::default())?;
//!
//! // The node now falls silent. Ten minutes pass in no time, and the RM starts a second attempt.
//! now = rm.poll_timeout().expect("the node is being watched");
//! rm.handle_timeout(now);
//! drain(&mut rm, now, &mut store);
//! assert_eq!(rm.at(now).cluster_nodes("alice")?[0].state, NodeState::Lost);
//! assert_eq!(rm.at(now).application_report("alice", app)?.attempt.map(|attempt| attempt.id), Some(app.attempt(2)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The example `step_by_step` drives all three machines in this way. Output enums are exhaustive, so that a host cannot
//! overlook a new kind of work. Records that YARN may extend are not: make one with `new` or `default`, then set its
//! fields.
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `serde` | `Serialize` and `Deserialize` for every record and message |
//! | `apps` | Ready-made AMs: the distributed shell, the framework launcher and simulated jobs; includes `serde` |
//! | `sim` | A cluster on virtual time, with faults, the checker and the trap suite; includes `apps` |
//! | `formats` | Readers for Hadoop's configuration files and for scripts of calls; includes `apps` |
//! | `hadoop` | Hadoop's RPC: clients, a host for real YARN and a server; includes `formats` and `local` |
//! | `local` | A cluster on the real clock, with real processes and a state file (Unix only); includes `sim` |
//! | `proptest` | Strategies and runners that fuzz ApplicationMasters, policies and machines; includes `sim` |
//! | `replay` | Readers for workload traces, their replay and its reports; includes `formats` and `sim` |
//! | `cli` | The `worsted` command; includes all of the above |

#![cfg_attr(not(feature = "sim"), allow(dead_code, reason = "the machines have some methods for the cluster alone"))]

pub mod am;
#[cfg(feature = "apps")]
pub mod apps;
#[cfg(feature = "formats")]
pub mod formats;
#[cfg(feature = "proptest")]
pub mod fuzz;
#[cfg(feature = "hadoop")]
pub mod hadoop;
#[cfg(feature = "sim")]
pub mod host;
#[cfg(feature = "local")]
pub mod local;
pub mod nm;
pub mod protocol;
pub mod records;
#[cfg(feature = "replay")]
pub mod replay;
pub mod rm;
pub mod scheduler;
#[cfg(feature = "sim")]
pub mod sim;
pub mod token;

mod collections;

/// Compiles and runs the examples of the README and the manual.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/scheduling.md")]
#[cfg_attr(feature = "sim", doc = include_str!("../docs/reservations.md"))]
#[doc = include_str!("../docs/capacity.md")]
#[doc = include_str!("../docs/fair.md")]
#[cfg_attr(feature = "formats", doc = include_str!("../docs/configuration.md"))]
mod manual {}
