use proptest::{option, prelude::*};

use super::{duration, few, mostly, one_of, seldom, small};
use crate::{
    protocol::*,
    records::*,
    token::{KeyKind, Secret},
};

arbitrary! {
    RegisterRequest = fields! {
        host: any::<Text>(),
        port: any::<Option<u16>>(),
        tracking_url: any::<Text>(),
        constraints: seldom::<(Text, Constraint)>().prop_map(FromIterator::from_iter),
    };
    RegisterResponse = fields! {
        maximum_allocation: any::<Resource>(),
        resource_types: any::<ResourceTypes>(),
        queue: any::<Text>(),
        access: any::<AccessLists>(),
        inherited: few(),
        nm_tokens: few(),
    };
    AllocateRequest = fields! {
        response_id: small(3),
        progress: mostly(0.0..=1.0f32, one_of([-1.0, 2.0, f32::MAX])),
        asks: few(),
        release: few(),
        blacklist: few(),
        unblacklist: few(),
        tracking_url: option::weighted(0.1, any::<Text>()),
        updates: seldom(),
        scheduling_requests: seldom(),
    };
    AllocateResponse = fields! {
        response_id: small(3),
        allocated: few(),
        completed: few(),
        inherited: few(),
        nm_tokens: few(),
        updated_nodes: few(),
        cluster_nodes: small(5),
        headroom: any::<Option<Resource>>(),
        preemption_warnings: few(),
        master_token: option::weighted(0.1, any::<AmRmToken>()),
        answers: option::weighted(0.2, any::<Box<Answers>>()),
    };
    Answers = fields! { updated: few(), update_errors: few(), rejected: few() };
    Reinitialization = prop_oneof![
        any::<Box<Launch>>().prop_map(Self::Upgrade),
        any::<Box<Launch>>().prop_map(Self::Replace),
        one_of([Self::Restart, Self::Rollback, Self::Commit]),
    ];
    FinishRequest = fields! { status: any::<FinalStatus>(), diagnostics: any::<Text>(), tracking_url: any::<Text>() };
    NewApplication = fields! {
        id: any::<ApplicationId>(),
        maximum_allocation: any::<Resource>(),
        resource_types: any::<ResourceTypes>(),
    };
    StartContainerRequest = fields! { token: any::<ContainerToken>(), launch: any::<Launch>() };

    NodeHealth = mostly(Just(Self::Healthy), any::<Text>().prop_map(Self::Unhealthy));
    RecoveredContainer = any::<(Container, ContainerStatus)>()
        .prop_map(|(container, status)| Self { status: ContainerStatus { id: container.id, ..status }, container });
    NodeRegistration = fields! {
        node: any::<NodeId>(),
        rack: any::<Text>(),
        capacity: any::<Resource>(),
        health: any::<NodeHealth>(),
        version: mostly(Just([3, 5, 0]), any::<[u32; 3]>()),
        containers: few(),
        applications: few(),
        attributes: seldom::<(Text, Text)>().prop_map(FromIterator::from_iter),
    };
    NodeKeys = small(3).prop_map(|serial| {
        let key = |kind| Secret::from_seed(0).key(kind, Timestamp::ZERO, serial);
        Self { container: key(KeyKind::Container), node: key(KeyKind::Node) }
    });
    NodeRegistrationResponse = fields! { keys: any::<NodeKeys>(), rm_started: any::<Timestamp>() };
    NodeHeartbeat = fields! {
        node: any::<NodeId>(),
        response_id: small(3),
        health: any::<NodeHealth>(),
        containers: few(),
        keys: option::of(any::<NodeKeys>().prop_map(|keys| keys.ids())),
        extras: option::weighted(0.2, any::<Box<NodeExtras>>()),
    };
    QueueLoad = fields! { waiting: small(4), capacity: small(4), allocated: any::<Resource>() };
    NodeExtras = fields! { queue: any::<QueueLoad>(), grown: few() };
    NodeOrders = fields! { update: few(), signal: few(), queue_limit: option::of(small(4)) };
    NodeAction = mostly(
        Just(Self::Normal),
        one_of([Self::Resync { keep_containers: true }, Self::Resync { keep_containers: false }, Self::Shutdown]),
    );
    NodeHeartbeatResponse = fields! {
        response_id: small(3),
        action: any::<NodeAction>(),
        diagnostics: any::<Text>(),
        stop: few(),
        forget: few(),
        clean_up: few(),
        keys: option::weighted(0.1, any::<NodeKeys>().prop_map(Box::new)),
        interval: duration(),
        orders: option::weighted(0.2, any::<Box<NodeOrders>>()),
    };

    RmCall = prop_oneof![client_call(), master_call(), node_call()];
    NmCall = prop_oneof![
        (any::<NmToken>(), few()).prop_map(|(token, requests)| Self::Start { token, requests }),
        (any::<NmToken>(), few()).prop_map(|(token, containers)| Self::Stop { token, containers }),
        (any::<NmToken>(), few()).prop_map(|(token, containers)| Self::Statuses { token, containers }),
        (any::<NmToken>(), few()).prop_map(|(token, updates)| Self::Update { token, updates }),
        (any::<(NmToken, SignalCommand)>(), few())
            .prop_map(|((token, command), containers)| Self::Signal { token, containers, command }),
        any::<(NmToken, ContainerId, Reinitialization)>()
            .prop_map(|(token, container, how)| Self::Reinitialize { token, container, how }),
    ];
}

fn client_call() -> impl Strategy<Value = RmCall> {
    let about = any::<(Text, ApplicationId)>;
    prop_oneof![
        any::<Text>().prop_map(|user| RmCall::NewApplication { user }),
        (about(), any::<Box<Submission>>()).prop_map(|((user, id), submission)| RmCall::Submit {
            user,
            id,
            submission
        }),
        about().prop_map(|(user, id)| RmCall::Report { user, id }),
        about().prop_map(|(user, id)| RmCall::Kill { user, id }),
        any::<(Text, AttemptId)>().prop_map(|(user, id)| RmCall::FailAttempt { user, id }),
        (about(), any::<Text>()).prop_map(|((user, id), queue)| RmCall::Move { user, id, queue }),
        (about(), small(3)).prop_map(|((user, id), priority)| RmCall::UpdatePriority { user, id, priority }),
        any::<(Text, ContainerId, SignalCommand)>().prop_map(|(user, container, command)| RmCall::Signal {
            user,
            container,
            command
        }),
        any::<Text>().prop_map(|user| RmCall::Nodes { user }),
        any::<(Text, Text)>().prop_map(|(user, queue)| RmCall::Queue { user, queue }),
    ]
}

fn master_call() -> impl Strategy<Value = RmCall> {
    prop_oneof![
        any::<(AmRmToken, RegisterRequest)>().prop_map(|(token, request)| RmCall::Register { token, request }),
        any::<(AmRmToken, AllocateRequest)>().prop_map(|(token, request)| RmCall::Allocate { token, request }),
        any::<(AmRmToken, FinishRequest)>().prop_map(|(token, request)| RmCall::Finish { token, request }),
    ]
}

fn node_call() -> impl Strategy<Value = RmCall> {
    prop_oneof![
        any::<NodeRegistration>().prop_map(|registration| RmCall::RegisterNode { registration }),
        any::<NodeHeartbeat>().prop_map(|heartbeat| RmCall::Heartbeat { heartbeat }),
        any::<NodeId>().prop_map(|node| RmCall::UnregisterNode { node }),
    ]
}
