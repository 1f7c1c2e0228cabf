//! Each method's request and response.

use super::{Method, Token, records::*};
use crate::hadoop::wire::{field, messages};

/// Declares methods, each as `"name": Request { FIELDS } -> Response;`.
macro_rules! methods {
    ($($name:literal: $request:ident $fields:tt -> $response:ty;)*) => {$(
        messages! { $request $fields }

        impl Method for $request {
            const NAME: &str = $name;
            type Response = $response;
        }
    )*};
}

// The client protocol.
methods! {
    "getNewApplication": GetNewApplication {} -> NewApplication;
    "submitApplication": Submit { 1 submission: required message<Submission> } -> ();
    "getApplicationReport": GetReport { 1 id: required message<ApplicationId> } -> Report;
    "getApplicationAttemptReport": GetAttempt { 1 id: required message<AttemptId> } -> Attempt;
    "getApplications": GetApplications {
        1 types: repeated string,
        2 states: repeated int32,
        3 users: repeated string,
        4 queues: repeated string,
        5 limit: optional int64,
        6 started_from: optional int64,
        7 started_to: optional int64,
        8 finished_from: optional int64,
        9 finished_to: optional int64,
        10 tags: repeated string,
        11 scope: optional int32,
        12 name: optional string,
    } -> Reports;
    "getApplicationAttempts": GetAttempts { 1 id: required message<ApplicationId> } -> Attempts;
    "getContainerReport": GetContainer { 1 id: required message<ContainerId> } -> OneReport;
    "getContainers": GetContainers { 1 id: required message<AttemptId> } -> Containers;
    "forceKillApplication": Kill { 1 id: required message<ApplicationId>, 2 diagnostics: optional string } -> Confirmation;
    "failApplicationAttempt": FailAttempt { 1 id: required message<AttemptId> } -> ();
    "moveApplicationAcrossQueues": Move { 1 id: required message<ApplicationId>, 2 queue: required string } -> ();
    "updateApplicationPriority": SetPriority {
        1 id: required message<ApplicationId>,
        2 priority: required message<Priority>,
    } -> NewPriority;
    "updateApplicationTimeouts": SetExpiry {
        1 id: required message<ApplicationId>,
        2 expiries: repeated message<Expiry>,
    } -> Expiries;
    "getClusterMetrics": GetMetrics {} -> Metrics;
    "getClusterNodes": GetNodes { 1 states: repeated int32 } -> Nodes;
    "getQueueInfo": GetQueue {
        1 name: required string,
        2 with_applications: required bool,
        3 with_children: required bool,
        4 is_recursive: required bool,
    } -> Queue;
    "signalToContainer": Signal { 1 id: required message<ContainerId>, 2 command: required int32 } -> ();
    "getQueueUserAcls": GetRights {} -> Rights;
    "getClusterNodeLabels": GetLabels {} -> Labels;
    "getLabelsToNodes": GetLabelled { 1 labels: repeated string } -> Labelled;
    "getNodeToLabels": GetNodeLabels {} -> NodeLabels;
    "getResourceTypeInfo": GetTypes {} -> Types;
    "getResourceProfiles": GetProfiles {} -> AllProfiles;
    "getResourceProfile": GetProfile { 1 name: required string } -> OneProfile;
    "getNewReservation": GetNewReservation {} -> NewReservation;
    "submitReservation": Reserve {
        1 queue: required string,
        2 definition: required message<Definition>,
        3 id: required message<ReservationId>,
    } -> ();
    "updateReservation": Replan {
        1 definition: required message<Definition>,
        2 id: required message<ReservationId>,
    } -> ();
    "deleteReservation": Unreserve { 1 id: required message<ReservationId> } -> ();
    "listReservations": GetReservations {
        1 queue: required string,
        3 id: optional string,
        4 from: required int64,
        5 until: required int64,
        6 with_bookings: required bool,
    } -> Reservations;
}

messages! {
    NewApplication { 1 id: required message<ApplicationId>, 2 maximum: required message<Resource> }
    Report { 1 report: required message<ApplicationReport> }
    Attempt { 1 report: required message<AttemptReport> }
    Containers { 1 reports: repeated message<ContainerReport> }
    Confirmation { 1 is_done: required bool }
    NewPriority { 1 priority: required message<Priority> }
    Metrics { 1 metrics: required message<ClusterMetrics> }
    Nodes { 1 reports: repeated message<NodeReport> }
    Queue { 1 info: optional message<QueueInfo> }
    Reports { 1 reports: repeated message<ApplicationReport> }
    Attempts { 1 reports: repeated message<AttemptReport> }
    OneReport { 1 report: required message<ContainerReport> }
    Expiries { 1 expiries: repeated message<Expiry> }
    Rights { 1 queues: repeated message<QueueRights> }
    Labels { 2 all: repeated message<Label> }
    Labelled { 1 labels: repeated message<LabelNodes> }
    NodeLabels { 1 nodes: repeated message<NodeLabel> }
    Types { 1 all: repeated message<ResourceType> }
    AllProfiles { 1 profiles: required message<Profiles> }
    OneProfile { 1 size: required message<Resource> }
    NewReservation { 1 id: required message<ReservationId> }
    Reservations { 1 reports: repeated message<ReservationReport> }
}

// The master protocol.
methods! {
    "registerApplicationMaster": Register {
        1 host: required string,
        2 port: required int32,
        3 tracking_url: required string,
        4 constraints: repeated message<TaggedConstraint>,
    } -> Registration;
    "allocate": Allocate {
        1 asks: repeated message<Ask>,
        2 release: repeated message<ContainerId>,
        3 blacklist: optional message<Blacklist>,
        4 response_id: required int32,
        5 progress: required float,
        7 updates: repeated message<Update>,
        10 scheduling_requests: repeated message<SchedulingRequest>,
        11 tracking_url: optional string,
    } -> Allocation;
    "finishApplicationMaster": Finish {
        1 diagnostics: required string,
        2 tracking_url: required string,
        3 status: required int32,
    } -> Confirmation;
}

messages! {
    Registration {
        1 maximum: required message<Resource>,
        3 access: repeated message<AccessList>,
        4 inherited: repeated message<Container>,
        5 queue: required string,
        6 tokens: repeated message<NodeToken>,
        9 types: repeated message<ResourceType>,
    }
    Blacklist { 1 additions: repeated string, 2 removals: repeated string }
    Allocation {
        2 response_id: required int32,
        3 allocated: repeated message<Container>,
        4 completed: repeated message<ContainerStatus>,
        5 headroom: optional message<Resource>,
        6 updated_nodes: repeated message<NodeReport>,
        7 cluster_nodes: required int32,
        8 preemption: optional message<Preemption>,
        9 tokens: repeated message<NodeToken>,
        12 master_token: optional message<Token>,
        15 update_errors: repeated message<UpdateError>,
        16 updated: repeated message<Updated>,
        17 inherited: repeated message<Container>,
        18 rejected: repeated message<Rejected>,
    }
}

// The node protocol, which also has `Signal`. The last three requests are a container's id itself.
methods! {
    "startContainers": Start { 1 requests: repeated message<StartOne> } -> Started;
    "stopContainers": Stop { 1 ids: repeated message<ContainerId> } -> Batch;
    "getContainerStatuses": GetStatuses { 1 ids: repeated message<ContainerId> } -> Statuses;
    "updateContainer": ShowUpdates { 1 tokens: repeated message<Token> } -> Batch;
    "reInitializeContainer": Reinitialize {
        1 id: required message<ContainerId>,
        2 launch: required message<Launch>,
        3 commits: optional bool,
    } -> ();
    "restartContainer": Restart { 2 attempt: required message<AttemptId>, 3 number: required int64 } -> ();
    "rollbackLastReInitialization": Rollback { 2 attempt: required message<AttemptId>, 3 number: required int64 } -> ();
    "commitLastReInitialization": Commit { 2 attempt: required message<AttemptId>, 3 number: required int64 } -> ();
}

messages! {
    StartOne { 1 launch: required message<Launch>, 2 token: required message<Token> }
    Started { 2 succeeded: repeated message<ContainerId>, 3 failed: repeated message<Failed> }
    Batch { 1 succeeded: repeated message<ContainerId>, 2 failed: repeated message<Failed> }
    Statuses { 1 succeeded: repeated message<ContainerStatus>, 2 failed: repeated message<Failed> }
    Failed { 1 id: required message<ContainerId>, 2 exception: required message<Thrown> }
    Thrown { 1 message: required string, 3 class: required string }
}
