//! The messages that calls are made of.

use super::Token;
use crate::hadoop::wire::{field, messages};

messages! {
    ApplicationId { 1 number: required int32, 2 cluster: required int64 }
    AttemptId { 1 application: required message<ApplicationId>, 2 number: required int32 }
    ContainerId { 2 attempt: required message<AttemptId>, 3 number: required int64 }
    NodeId { 1 host: required string, 2 port: required int32 }
    Priority { 1 value: required int32 }
    Resource { 1 memory: required int64, 2 vcores: required int32, 3 amounts: repeated message<Amount> }
    Amount { 1 name: required string, 2 value: required int64, 3 unit: optional string }
    ResourceType { 1 name: required string, 2 unit: required string }
    TextEntry { 1 key: required string, 2 value: required string }
    BytesEntry { 1 key: required string, 2 value: required bytes }
    NumberEntry { 1 key: required string, 2 value: required int64 }
    AccessList { 1 kind: required int32, 2 list: optional string }
    NodeToken { 1 node: required message<NodeId>, 2 token: required message<Token> }

    Ask {
        1 priority: required message<Priority>,
        2 place: required string,
        3 size: optional message<Resource>,
        4 count: required int32,
        5 relax_locality: optional bool,
        6 label: optional string,
        7 execution: optional message<Execution>,
        8 request_id: optional int64,
    }
    Execution { 1 kind: optional int32, 2 is_enforced: optional bool }
    Container {
        1 id: required message<ContainerId>,
        2 node: required message<NodeId>,
        3 http_address: required string,
        4 size: required message<Resource>,
        5 priority: required message<Priority>,
        6 token: optional message<Token>,
        7 execution: optional int32,
        8 request_id: optional int64,
        9 version: required int32,
        10 tags: repeated string,
    }
    ContainerStatus {
        1 id: required message<ContainerId>,
        2 state: required int32,
        3 diagnostics: required string,
        4 exit_status: optional int32,
    }
    Preemption { 1 strict: optional message<StrictContract>, 2 negotiable: optional message<Contract> }
    StrictContract { 1 containers: repeated message<OneContainer> }
    Contract { 2 containers: repeated message<OneContainer> }
    OneContainer { 1 id: required message<ContainerId> }

    Update {
        1 version: required int32,
        2 container: required message<ContainerId>,
        3 kind: required int32,
        4 size: optional message<Resource>,
        5 execution: optional int32,
    }
    Updated { 1 kind: required int32, 2 container: required message<Container> }
    UpdateError { 1 reason: required string, 2 update: required message<Update>, 3 version: optional int32 }

    SchedulingRequest {
        1 request_id: required int64,
        2 priority: required message<Priority>,
        3 execution: required message<Execution>,
        4 tags: repeated string,
        5 sizing: required message<Sizing>,
        6 constraint: optional message<Constraint>,
    }
    Sizing { 1 count: required int32, 2 size: required message<Resource> }
    Rejected { 1 reason: required int32, 2 request: required message<SchedulingRequest> }
    TaggedConstraint { 1 tags: repeated string, 2 constraint: required message<Constraint> }
    Constraint { 1 simple: optional message<SimpleConstraint>, 2 composite: optional message<CompositeConstraint> }
    SimpleConstraint {
        1 scope: required string,
        2 targets: repeated message<Target>,
        3 min: required int32,
        4 max: required int32,
        5 comparison: optional int32,
    }
    Target { 1 kind: required int32, 2 key: optional string, 3 values: repeated string }
    CompositeConstraint { 1 kind: required int32, 2 parts: repeated message<Constraint> }

    Launch {
        1 resources: repeated message<NamedResource>,
        2 tokens: optional bytes,
        3 service_data: repeated message<BytesEntry>,
        4 environment: repeated message<TextEntry>,
        5 commands: repeated string,
        6 access: repeated message<AccessList>,
        7 retry: optional message<Retry>,
    }
    NamedResource { 1 name: required string, 2 resource: required message<LocalResource> }
    LocalResource {
        1 url: optional message<Url>,
        2 size: required int64,
        3 modified: required int64,
        4 kind: required int32,
        5 visibility: required int32,
    }
    Url {
        1 scheme: optional string,
        2 host: optional string,
        3 port: optional int32,
        4 path: required string,
        5 user: optional string,
    }
    Retry {
        1 policy: required int32,
        2 statuses: repeated int32,
        3 limit: required int32,
        4 interval: required int32,
        5 validity: optional int64,
    }

    Submission {
        1 id: optional message<ApplicationId>,
        2 name: optional string,
        3 queue: optional string,
        4 priority: optional message<Priority>,
        5 launch: optional message<Launch>,
        7 is_unmanaged: required bool,
        8 max_attempts: required int32,
        9 size: optional message<Resource>,
        10 kind: optional string,
        11 keeps_containers: required bool,
        12 tags: repeated string,
        13 validity: optional int64,
        15 reservation: optional message<ReservationId>,
        16 label: optional string,
        17 asks: repeated message<Ask>,
        18 timeouts: repeated message<Timeout>,
        19 properties: repeated message<TextEntry>,
    }
    ReservationId { 1 number: required int64, 2 cluster: required int64 }
    Timeout { 1 kind: required int32, 2 seconds: required int64 }

    ApplicationReport {
        1 id: required message<ApplicationId>,
        2 user: required string,
        3 queue: required string,
        4 name: required string,
        5 host: required string,
        6 port: required int32,
        8 state: required int32,
        9 tracking_url: required string,
        10 diagnostics: required string,
        11 started: required int64,
        12 finished: required int64,
        13 final_status: required int32,
        14 usage: required message<Usage>,
        15 original_url: required string,
        16 attempt: optional message<AttemptId>,
        17 progress: required float,
        18 kind: required string,
        19 token: optional message<Token>,
        20 tags: repeated string,
        23 priority: required message<Priority>,
        26 expiries: repeated message<ExpiryEntry>,
        27 launched: required int64,
        28 submitted: required int64,
    }
    ExpiryEntry { 1 kind: required int32, 2 expiry: required message<Expiry> }
    Expiry { 1 kind: required int32, 2 time: required string, 3 seconds_left: optional int64 }
    Usage {
        1 containers: required int32,
        3 used: required message<Resource>,
        6 memory_seconds: required int64,
        7 vcore_seconds: required int64,
        12 seconds: repeated message<NumberEntry>,
    }
    AttemptReport {
        1 id: required message<AttemptId>,
        2 host: required string,
        3 port: required int32,
        4 tracking_url: required string,
        5 diagnostics: required string,
        6 state: required int32,
        7 container: optional message<ContainerId>,
        8 original_url: required string,
    }
    ContainerReport {
        1 id: required message<ContainerId>,
        2 size: required message<Resource>,
        3 node: required message<NodeId>,
        4 priority: required message<Priority>,
        5 created: required int64,
        10 state: required int32,
        11 http_address: required string,
        12 execution: optional int32,
    }
    NodeReport {
        1 id: required message<NodeId>,
        2 http_address: required string,
        3 rack: required string,
        4 used: required message<Resource>,
        5 capacity: required message<Resource>,
        6 containers: required int32,
        7 state: required int32,
        8 health: required string,
        10 labels: repeated string,
    }
    QueueInfo {
        1 name: required string,
        2 share: optional float,
        3 maximum_share: optional float,
        4 used_share: optional float,
        6 children: repeated message<QueueInfo>,
        7 applications: repeated message<ApplicationReport>,
        10 statistics: required message<QueueStatistics>,
        12 partitions: repeated message<Partition>,
        15 path: optional string,
        20 maximum_vcores: optional int32,
        21 maximum_memory: optional int64,
        24 steady_vcores: optional int32,
        25 steady_memory: optional int64,
    }
    Partition { 1 label: required string, 2 limits: required message<Limits> }
    Limits { 6 least: optional message<Resource>, 7 most: optional message<Resource> }
    QueueRights { 1 queue: required string, 2 rights: repeated int32 }
    Label { 1 name: required string, 2 is_exclusive: optional bool }
    LabelNodes { 1 name: required string, 2 nodes: repeated message<NodeId> }
    NodeLabel { 1 node: required message<NodeId>, 2 labels: repeated string }
    Profiles { 1 all: repeated message<Profile> }
    Profile { 1 name: required string, 2 size: required message<Resource> }
    QueueStatistics {
        9 used_memory: required int64,
        10 pending_memory: required int64,
        13 used_vcores: required int64,
        14 pending_vcores: required int64,
    }
    ClusterMetrics {
        1 nodes: required int32,
        2 decommissioned: required int32,
        3 active: required int32,
        4 lost: required int32,
        5 unhealthy: required int32,
        6 rebooted: required int32,
        7 decommissioning: required int32,
        8 shut_down: required int32,
    }

    Definition {
        1 stages: required message<Stages>,
        2 arrival: required int64,
        3 deadline: required int64,
        4 name: required string,
        5 recurrence: optional string,
        6 priority: optional message<Priority>,
    }
    Stages { 1 all: repeated message<Stage>, 2 order: optional int32 }
    Stage {
        1 size: required message<Resource>,
        2 containers: optional int32,
        3 gang: optional int32,
        4 duration: optional int64,
    }
    Booking { 1 from: required int64, 2 until: required int64, 3 size: required message<Resource> }
    ReservationReport {
        1 definition: required message<Definition>,
        2 bookings: repeated message<Booking>,
        5 user: required string,
        7 accepted: required int64,
        8 id: required message<ReservationId>,
    }

    /// The field numbered 1000 and up in each identifier is not Hadoop's. It holds the token of our own machines.
    MasterIdentifier { 1 attempt: optional message<AttemptId>, 1000 inner: optional bytes }
    NodeIdentifier {
        1 attempt: optional message<AttemptId>,
        2 node: required message<NodeId>,
        3 user: required string,
        1001 inner: optional bytes,
    }
    ContainerIdentifier {
        1 id: optional message<ContainerId>,
        2 node: required string,
        3 user: required string,
        4 size: required message<Resource>,
        8 priority: required message<Priority>,
        13 execution: optional int32,
        14 version: required int32,
        15 request_id: optional int64,
        16 tags: repeated string,
        1002 inner: optional bytes,
    }
}
