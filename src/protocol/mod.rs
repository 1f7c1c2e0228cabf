//! YARN's calls as traits, with their messages and errors, and the traits by which a host drives a machine.
//!
//! | Trait | Served by | Called by |
//! |---|---|---|
//! | [`ClientProtocol`] | the ResourceManager (RM) | whoever submits applications |
//! | [`MasterProtocol`] | the RM | ApplicationMasters (AMs) |
//! | [`ResourceTracker`] | the RM | NodeManagers (NMs) |
//! | [`ContainerManager`] | an NM | AMs, and the RM's launcher |
//!
//! All four are object-safe, take the caller's identity and take no time: a machine *at a given time* implements
//! them. Each call also exists as a value ([`RmCall`], [`NmCall`]), which a host can delay, drop or repeat, and
//! anything that can carry those values (a [`Transport`]) implements the traits too.

mod call;
mod client;
mod container_manager;
mod error;
mod machine;
mod master;
mod reservation;
mod shared;
mod tracker;

pub use call::{CallId, NmCall, NmReply, Request, RmCall, RmReply, Transport};
pub use client::{ApplicationError, ClientProtocol, NewApplication, NewApplicationError, SubmitError};
pub use container_manager::{
    Batch, ContainerError, ContainerManager, NodeAccessError, Reinitialization, StartContainerRequest, StartError,
};
pub use error::{AskError, CallError, CallResult, NoConstraints, Undelivered, UrlTooLong};
pub use machine::{Machine, Service};
pub use master::{
    AllocateError, AllocateRequest, AllocateResponse, Answers, FinishError, FinishRequest, MasterProtocol,
    RegisterError, RegisterRequest, RegisterResponse,
};
pub use reservation::ReservationError;
pub use shared::Shared;
pub use tracker::{
    NodeAction, NodeExtras, NodeHealth, NodeHeartbeat, NodeHeartbeatResponse, NodeKeys, NodeOrders, NodeRefusal,
    NodeRegistration, NodeRegistrationResponse, QueueLoad, RecoveredContainer, ResourceTracker,
};

/// The response id that follows `id`. Ids wrap from `i32::MAX` to 0.
pub(crate) const fn next_response_id(id: i32) -> i32 {
    id.wrapping_add(1) & i32::MAX
}

/// The response id that comes `count` replies after `id`.
pub(crate) const fn response_id_after(id: i32, count: u64) -> i32 {
    id.wrapping_add(count as i32) & i32::MAX
}
