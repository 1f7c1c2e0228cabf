//! Calls and replies as values, and the two bridges between those values and the traits.

use std::{collections::BTreeMap, convert::Infallible, ops::RangeInclusive, sync::Arc};

use super::*;
use crate::records::{
    AmRmToken, ApplicationFilter, ApplicationId, ApplicationReport, AttemptId, AttemptReport, ContainerId,
    ContainerReport, ContainerStatus, ContainerToken, LabelReport, NmToken, NodeId, NodeReport, QueueInfo,
    ReservationDefinition, ReservationId, ReservationReport, Resource, SignalCommand, Submission, Text, Timestamp,
};

/// A number that a machine gives a call, by which it knows the reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct CallId(pub u64);

/// A call as a value: [`RmCall`] or [`NmCall`].
pub trait Request {
    /// Its reply as a value.
    type Reply;

    /// The reply to give when this call did not get through.
    fn undelivered(&self, how: Undelivered) -> Self::Reply;
}

/// Anything that can take a call to its server and bring the reply back.
///
/// A transport of [`RmCall`]s is a [`ClientProtocol`], a [`MasterProtocol`] and a [`ResourceTracker`]; one of
/// [`NmCall`]s is a [`ContainerManager`].
pub trait Transport<C: Request> {
    /// Makes the call.
    fn send(&mut self, call: C) -> C::Reply;
}

/// Lists each call once. `name: A as B` is an argument that the trait takes as `A` and the enum holds as `B`; the
/// operator in brackets turns it back. A large answer is held in a box, since every reply is as large as the largest.
macro_rules! calls {
    (
        $(#[$doc:meta])* $call:ident, $reply:ident:
        $($protocol:ident {
            $($variant:ident = $method:ident(
                $($caller:ident: &$borrowed:ty as $owned:ty)?; $($argument:ident: $given:ty $(as [$lend:tt] $held:ty)?),*
            ) -> $answer:ty $(as $boxed:ty)?, $refusal:ty;)*
        })*
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum $call {$($(
            #[doc = concat!("[`", stringify!($protocol), "::", stringify!($method), "`].")]
            $variant {
                $(#[doc = "Who is calling."] $caller: $owned,)?
                $(#[doc = "The method's argument of this name."] $argument: calls!(@held $given $(, $held)?),)*
            },
        )*)*}

        #[doc = concat!("The reply to the [`", stringify!($call), "`] of the same name.")]
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        #[allow(clippy::large_enum_variant, reason = "a reply is moved once, which costs less than boxing it")]
        pub enum $reply {$($(
            #[doc = concat!("What [`", stringify!($protocol), "::", stringify!($method), "`] returned.")]
            $variant(CallResult<calls!(@held $answer $(, $boxed)?), $refusal>),
        )*)*}

        impl $call {
            /// Makes the call on `server`.
            pub fn dispatch(self, server: &mut (impl $($protocol +)* ?Sized)) -> $reply {
                match self {$($(
                    Self::$variant { $($caller,)? $($argument),* } => $reply::$variant(
                        server.$method($(&$caller,)? $($($lend)? $argument),*)$(.map(<$boxed>::new))?,
                    ),
                )*)*}
            }
        }

        impl Request for $call {
            type Reply = $reply;

            fn undelivered(&self, how: Undelivered) -> $reply {
                match self {
                    $($(Self::$variant { .. } => $reply::$variant(Err(CallError::Undelivered(how))),)*)*
                }
            }
        }

        $(impl<T: Transport<$call> + ?Sized> $protocol for T {$(
            fn $method(&mut self, $($caller: &$borrowed,)? $($argument: $given),*) -> CallResult<$answer, $refusal> {
                let call = $call::$variant {
                    $($caller: $caller.to_owned().into(),)?
                    $($argument: $argument.into()),*
                };
                match self.send(call) {
                    $reply::$variant(result) => result$(.map(|answer: $boxed| *answer))?,
                    _ => Err(CallError::Undelivered(Undelivered::Unknown("the reply is to another call".into()))),
                }
            }
        )*})*
    };
    (@held $given:ty) => { $given };
    (@held $given:ty, $held:ty) => { $held };
}

calls! {
    /// A call to the ResourceManager.
    RmCall, RmReply:
    ClientProtocol {
        NewApplication = new_application(user: &str as Text;) -> NewApplication, NewApplicationError;
        Submit = submit_application(user: &str as Text; id: ApplicationId, submission: Submission as [*] Box<Submission>)
            -> (), SubmitError;
        Report = application_report(user: &str as Text; id: ApplicationId)
            -> ApplicationReport as Box<ApplicationReport>, ApplicationError;
        Containers = containers(user: &str as Text; attempt: AttemptId) -> Vec<ContainerReport>, ApplicationError;
        Applications = applications(user: &str as Text; filter: ApplicationFilter as [*] Box<ApplicationFilter>)
            -> Vec<ApplicationReport>, Infallible;
        Attempts = attempts(user: &str as Text; id: ApplicationId) -> Vec<AttemptReport>, ApplicationError;
        UpdateExpiry = update_application_expiry(user: &str as Text; id: ApplicationId, expires: Timestamp)
            -> Timestamp, ApplicationError;
        Kill = kill_application(user: &str as Text; id: ApplicationId) -> bool, ApplicationError;
        FailAttempt = fail_application_attempt(user: &str as Text; id: AttemptId) -> (), ApplicationError;
        Move = move_application(user: &str as Text; id: ApplicationId, queue: &str as [&] Text) -> (), ApplicationError;
        UpdatePriority = update_application_priority(user: &str as Text; id: ApplicationId, priority: i32)
            -> i32, ApplicationError;
        Signal = signal_container(user: &str as Text; container: ContainerId, command: SignalCommand)
            -> (), ApplicationError;
        Nodes = cluster_nodes(user: &str as Text;) -> Vec<NodeReport>, Infallible;
        Queue = queue_info(user: &str as Text; queue: &str as [&] Text)
            -> Option<QueueInfo> as Box<Option<QueueInfo>>, Infallible;
        Queues = queues(user: &str as Text;) -> Vec<QueueInfo>, Infallible;
        Labels = node_labels(user: &str as Text;) -> Vec<LabelReport>, Infallible;
        Profiles = resource_profiles(user: &str as Text;) -> Option<BTreeMap<Text, Resource>>, Infallible;
        NewReservation = new_reservation(user: &str as Text;) -> ReservationId, ReservationError;
        SubmitReservation = submit_reservation(user: &str as Text; id: ReservationId, queue: &str as [&] Text,
            definition: ReservationDefinition as [*] Box<ReservationDefinition>) -> (), ReservationError;
        UpdateReservation = update_reservation(user: &str as Text; id: ReservationId,
            definition: ReservationDefinition as [*] Box<ReservationDefinition>) -> (), ReservationError;
        DeleteReservation = delete_reservation(user: &str as Text; id: ReservationId) -> (), ReservationError;
        Reservation = reservation(user: &str as Text; queue: &str as [&] Text, id: ReservationId)
            -> Option<ReservationReport> as Box<Option<ReservationReport>>, ReservationError;
        Reservations = reservations(user: &str as Text; queue: &str as [&] Text, during: RangeInclusive<Timestamp>)
            -> Vec<ReservationReport>, ReservationError;
    }
    MasterProtocol {
        Register = register_application_master(token: &AmRmToken as AmRmToken; request: RegisterRequest)
            -> RegisterResponse, RegisterError;
        Allocate = allocate(token: &AmRmToken as AmRmToken; request: AllocateRequest)
            -> Arc<AllocateResponse>, AllocateError;
        Finish = finish_application_master(token: &AmRmToken as AmRmToken; request: FinishRequest) -> bool, FinishError;
    }
    ResourceTracker {
        RegisterNode = register_node_manager(; registration: NodeRegistration) -> NodeRegistrationResponse, NodeRefusal;
        Heartbeat = node_heartbeat(; heartbeat: NodeHeartbeat) -> NodeHeartbeatResponse, Infallible;
        UnregisterNode = unregister_node_manager(; node: NodeId) -> (), Infallible;
    }
}

calls! {
    /// A call to a NodeManager.
    NmCall, NmReply:
    ContainerManager {
        Start = start_containers(token: &NmToken as NmToken; requests: Vec<StartContainerRequest>)
            -> Batch<ContainerId, StartError>, NodeAccessError;
        Stop = stop_containers(token: &NmToken as NmToken; containers: Vec<ContainerId>)
            -> Batch<ContainerId, ContainerError>, NodeAccessError;
        Statuses = container_statuses(token: &NmToken as NmToken; containers: Vec<ContainerId>)
            -> Batch<ContainerStatus, ContainerError>, NodeAccessError;
        Update = update_containers(token: &NmToken as NmToken; updates: Vec<ContainerToken>)
            -> Batch<ContainerId, ContainerError>, NodeAccessError;
        Signal = signal_containers(token: &NmToken as NmToken; containers: Vec<ContainerId>, command: SignalCommand)
            -> Batch<ContainerId, ContainerError>, NodeAccessError;
        Reinitialize = reinitialize_container(token: &NmToken as NmToken; container: ContainerId, how: Reinitialization)
            -> Result<(), ContainerError>, NodeAccessError;
    }
}
