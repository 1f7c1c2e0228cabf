use std::sync::Arc;

use proptest::{
    collection::{btree_map, btree_set, vec},
    option,
    prelude::*,
};

use super::{amount, duration, few, mostly, one_of, small, string};
use crate::records::*;

const CUSTOM_TYPES: [&str; 3] = ["gpu", "fpga", "disk"];

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 0..100)
}

/// A tag, or an attribute's name or value.
fn word() -> impl Strategy<Value = Text> {
    one_of(["a", "b", "c"]).prop_map(Text::from)
}

/// A constraint with no others inside it.
fn term() -> impl Strategy<Value = Constraint> {
    let bounds = one_of([(0, Some(0)), (1, None), (0, Some(1)), (0, Some(2)), (2, Some(3)), (1, Some(0))]);
    prop_oneof![
        8 => (any::<(Scope, Tagged)>(), bounds).prop_map(|((scope, of), (min, max))| Constraint::Count { scope, of, min, max }),
        2 => (word(), word(), any::<bool>()).prop_map(|(name, value, is_equal)| Constraint::Attribute { name, value, is_equal }),
        1 => one_of(["", "a"]).prop_map(|label| Constraint::Label(label.into())),
    ]
}

/// Any state that the machine's table names.
fn state<S: Lifecycle + Ord>() -> BoxedStrategy<S> {
    let mut states: Vec<_> = S::MOVES.iter().flat_map(|step| [step.from, step.to]).collect();
    states.sort();
    states.dedup();
    one_of(states)
}

impl<S: Lifecycle> Arbitrary for Move<S> {
    type Parameters = ();
    type Strategy = BoxedStrategy<Self>;

    fn arbitrary_with((): ()) -> Self::Strategy {
        one_of(S::MOVES)
    }
}

arbitrary! {
    Text = string().prop_map(Self::from);
    Timestamp = mostly(one_of([1_700_000_000_000, 1_700_000_001_000]), any::<u64>()).prop_map(Self::from_millis);

    ApplicationId = (any::<Timestamp>(), small(3)).prop_map(|(cluster, number)| Self::new(cluster, number));
    AttemptId = (any::<ApplicationId>(), small(3)).prop_map(|(app, number)| app.attempt(number));
    ContainerId = (any::<AttemptId>(), small(6)).prop_map(|(attempt, number)| attempt.container(number));
    ReservationId = (any::<Timestamp>(), small(3)).prop_map(|(cluster, number)| Self::new(cluster, number));
    NodeId = (mostly(one_of(["n1", "n2", "n3"]), one_of(["::1", "a.b-c", "é"])), mostly(Just(8041), any::<u16>()))
        .prop_map(|(host, port)| Self::new(host, port));

    Unit = one_of([
        Self::One, Self::Pico, Self::Nano, Self::Micro, Self::Milli, Self::Kilo, Self::Mega, Self::Giga, Self::Tera,
        Self::Peta, Self::Kibi, Self::Mebi, Self::Gibi, Self::Tebi, Self::Pebi,
    ]);
    CustomAmount = fields! {
        name: one_of(CUSTOM_TYPES).prop_map(Text::from),
        amount: amount(&[1, 2, 8]),
        unit: option::weighted(0.2, any::<Unit>()),
    };
    Resource = (amount(&[1024, 512, 1500, 4096, 8192]), amount(&[1, 2, 8]), option::weighted(0.2, few()))
        .prop_map(|(memory, cores, customs)| {
            let plain = Self::new(memory, cores);
            customs.into_iter().flatten().fold(plain, |size, custom: CustomAmount| match custom.unit {
                Some(unit) => size.with_unit(custom.name, custom.amount, unit),
                None => size.with(custom.name, custom.amount),
            })
        });
    ResourceType = fields! { name: one_of(CUSTOM_TYPES).prop_map(Text::from), unit: any::<Unit>() };
    ResourceTypes = btree_map(one_of(CUSTOM_TYPES), any::<Unit>(), 0..3).prop_map(|types| {
        let add = |types: Self, (name, unit)| types.with(name, unit).expect("the names are valid, and differ");
        types.into_iter().fold(Self::default(), add)
    });

    Place = prop_oneof![Just(Self::Any), any::<Text>().prop_map(Self::from)];
    ExecutionType = mostly(Just(Self::Guaranteed), Just(Self::Opportunistic));
    ResourceRequest = fields! {
        resource: any::<Resource>(),
        count: small(6),
        priority: small(3),
        request_id: small(3),
        place: any::<Place>(),
        relax_locality: prop::bool::weighted(0.9),
        node_label: option::weighted(0.1, any::<Text>()),
        execution_type: any::<ExecutionType>(),
    };

    Scope = one_of([Self::Node, Self::Rack]);
    Namespace = prop_oneof![
        4 => one_of([Self::Own, Self::Own, Self::Others, Self::All]),
        1 => any::<ApplicationId>().prop_map(Self::Application),
        1 => word().prop_map(Self::ApplicationTag),
    ];
    Tagged = fields! { namespace: any::<Namespace>(), tag: word() };
    Constraint = term().prop_recursive(2, 6, 3, |inner| {
        prop_oneof![vec(inner.clone(), 1..4).prop_map(Self::And), vec(inner, 1..4).prop_map(Self::Or)]
    });
    SchedulingRequest = fields! {
        resource: any::<Resource>(),
        count: small(6),
        priority: small(3),
        request_id: small(3),
        tags: btree_set(word(), 0..3),
        constraint: option::weighted(0.8, any::<Constraint>()),
    };
    RejectionReason = one_of([Self::CouldNotPlace, Self::CouldNotSchedule]);
    RejectedRequest = fields! { request: any::<SchedulingRequest>(), reason: any::<RejectionReason>() };

    Update = prop_oneof![
        any::<Resource>().prop_map(Self::Grow),
        any::<Resource>().prop_map(Self::Shrink),
        one_of([Self::Promote, Self::Demote]),
    ];
    UpdateKind = any::<Update>().prop_map(|update| update.kind());
    UpdateRequest = fields! { container: any::<ContainerId>(), version: small(2), update: any::<Update>() };
    UpdatedContainer = fields! { kind: any::<UpdateKind>(), container: any::<Container>() };
    UpdateError = prop_oneof![
        one_of([Self::UnknownContainer, Self::Outstanding, Self::OutOfRange, Self::Opportunistic]),
        small(3).prop_map(|current| Self::WrongVersion { current }),
    ];
    SignalCommand = one_of([Self::ThreadDump, Self::GracefulShutdown, Self::ForcefulShutdown]);

    AmRmToken = bytes().prop_map(|bytes| Self::from_bytes(&bytes));
    ContainerToken = bytes().prop_map(|bytes| Self::from_bytes(&bytes));
    Opaque = bytes().prop_map(|bytes| Self::from_bytes(&bytes));
    NmToken = fields! { node: any::<NodeId>(), token: any::<Opaque>() };

    Container = fields! {
        id: any::<ContainerId>(),
        node: any::<NodeId>(),
        resource: any::<Resource>(),
        priority: small(3),
        request_id: small(3),
        version: small(1),
        execution_type: any::<ExecutionType>(),
        tags: option::weighted(0.1, few::<Text>().prop_map(Arc::<[Text]>::from)),
        token: any::<ContainerToken>(),
    };
    ContainerState = one_of([Self::Running, Self::Complete]);
    ExitStatus = mostly(prop_oneof![one_of([0, 1, 137, 143, -1000]), -109..=-100], any::<i32>()).prop_map(Self);
    ContainerStatus = (any::<ContainerId>(), any::<Option<(ExitStatus, Text)>>()).prop_map(|(id, end)| match end {
        Some((status, diagnostics)) => Self::complete(id, status).diagnostics(diagnostics),
        None => Self::running(id),
    });

    AccessLists = fields! { view: option::weighted(0.2, string()), modify: option::weighted(0.2, string()) };
    LocalResourceKind = one_of([Self::File, Self::Archive]);
    Visibility = one_of([Self::Application, Self::Private, Self::Public]);
    LocalResource = fields! {
        source: string(),
        kind: any::<LocalResourceKind>(),
        visibility: any::<Visibility>(),
        size: option::of(small(100)),
        modified: any::<Option<Timestamp>>(),
    };
    RetryOn = prop_oneof![Just(Self::Never), Just(Self::AnyFailure), few().prop_map(Self::Statuses)];
    RetryPolicy = fields! {
        on: any::<RetryOn>(),
        max_retries: option::of(small(3)),
        interval: duration(),
        validity_interval: option::of(duration()),
    };
    Launch = fields! {
        commands: vec(string(), 0..3),
        environment: btree_map(string(), string(), 0..3),
        local_resources: btree_map(string(), any::<LocalResource>(), 0..3),
        tokens: any::<Opaque>(),
        master_token: option::weighted(0.1, any::<AmRmToken>()),
        service_data: mostly(Just(Default::default()), btree_map(string(), any::<Opaque>(), 0..2)),
        access: any::<AccessLists>(),
        retry: any::<RetryPolicy>(),
    };

    MasterRequest = prop_oneof![
        6 => any::<Resource>().prop_map(Self::Sized),
        2 => Just(Self::Unmanaged),
        1 => few().prop_map(Self::Placed),
    ];
    Submission = fields! {
        name: any::<Text>(),
        queue: prop_oneof![Just(Text::from_static("default")), any::<Text>()],
        priority: option::of(small(3)),
        application_type: any::<Text>(),
        tags: few(),
        master: any::<MasterRequest>(),
        launch: any::<Launch>(),
        max_attempts: option::of(small(4)),
        keep_containers: any::<bool>(),
        failure_validity_interval: option::weighted(0.2, duration()),
        lifetime: option::weighted(0.1, duration()),
        node_label: option::weighted(0.1, any::<Text>()),
        reservation: option::weighted(0.1, any::<ReservationId>()),
    };
    StageOrder = one_of([Self::All, Self::InOrder, Self::NoGap, Self::Any]);
    Stage = fields! { resource: any::<Resource>(), containers: small(12), gang: small(3), duration: duration() };
    ReservationDefinition = fields! {
        name: any::<Text>(),
        arrival: any::<Timestamp>(),
        deadline: any::<Timestamp>(),
        stages: few(),
        order: any::<StageOrder>(),
    };
    Booking = fields! { from: any::<Timestamp>(), until: any::<Timestamp>(), resource: any::<Resource>() };
    ReservationReport = fields! {
        id: any::<ReservationId>(),
        user: any::<Text>(),
        accepted: any::<Timestamp>(),
        definition: any::<ReservationDefinition>(),
        bookings: few(),
    };
    ApplicationFilter = fields! {
        states: few(),
        types: few(),
        users: few(),
        queues: few(),
        tags: few(),
        name: option::weighted(0.1, any::<Text>()),
        submitted: option::weighted(0.1, any::<[Timestamp; 2]>().prop_map(|[from, to]| from..=to)),
        finished: option::weighted(0.1, any::<[Timestamp; 2]>().prop_map(|[from, to]| from..=to)),
        only_viewable: any::<bool>(),
        limit: option::of(0..4_usize),
    };
    ContainerReport = fields! {
        id: any::<ContainerId>(),
        node: any::<NodeId>(),
        resource: any::<Resource>(),
        priority: small(3),
        execution_type: any::<ExecutionType>(),
        created: any::<Timestamp>(),
    };
    LabelReport = fields! { name: any::<Text>(), is_exclusive: any::<bool>(), hosts: few() };

    ApplicationPhase = state::<Self>();
    AttemptState = state::<Self>();
    AllocationState = state::<Self>();
    NodeState = state::<Self>();
    LaunchState = state::<Self>();
    Transition = prop_oneof![
        any::<(ApplicationId, Move<ApplicationPhase>)>().prop_map(|(id, step)| Self::Application(id, step)),
        any::<(AttemptId, Move<AttemptState>)>().prop_map(|(id, step)| Self::Attempt(id, step)),
        any::<(ContainerId, Move<AllocationState>)>().prop_map(|(id, step)| Self::Allocation(id, step)),
        any::<(NodeId, Move<NodeState>)>().prop_map(|(id, step)| Self::Node(id, step)),
        any::<(ContainerId, Move<LaunchState>)>().prop_map(|(id, step)| Self::Launch(id, step)),
    ];
    Trigger = any::<Transition>().prop_map(|transition| match transition {
        Transition::Application(_, step) => step.on,
        Transition::Attempt(_, step) => step.on,
        Transition::Allocation(_, step) => step.on,
        Transition::Node(_, step) => step.on,
        Transition::Launch(_, step) => step.on,
    });

    ApplicationState = one_of([
        Self::New, Self::NewSaving, Self::Submitted, Self::Accepted, Self::Running, Self::Finished, Self::Failed,
        Self::Killed,
    ]);
    FinalStatus = one_of([Self::Succeeded, Self::Failed, Self::Killed, Self::Ended, Self::Undefined]);
    AttemptReport = fields! {
        id: any::<AttemptId>(),
        state: any::<AttemptState>(),
        master_container: any::<Option<ContainerId>>(),
        host: any::<Text>(),
        port: any::<Option<u16>>(),
        tracking_url: any::<Text>(),
        diagnostics: any::<Text>(),
    };
    ApplicationReport = fields! {
        id: any::<ApplicationId>(),
        name: any::<Text>(),
        user: any::<Text>(),
        queue: any::<Text>(),
        priority: small(3),
        application_type: any::<Text>(),
        tags: few(),
        state: any::<ApplicationState>(),
        final_status: any::<FinalStatus>(),
        diagnostics: any::<Text>(),
        progress: 0.0..=1.0f32,
        submitted: any::<Timestamp>(),
        launched: any::<Option<Timestamp>>(),
        finished: any::<Option<Timestamp>>(), expires: any::<Option<Timestamp>>(),
 attempt: any::<Option<AttemptReport>>(),
        containers: small(20),
        used: any::<Resource>(),
        memory_seconds: any::<u64>(),
        vcore_seconds: any::<u64>(),
        master_token: option::weighted(0.2, any::<AmRmToken>()),
    };
    NodeReport = fields! {
        id: any::<NodeId>(),
        rack: any::<Text>(),
        label: any::<Text>(),
        state: any::<NodeState>(),
        capacity: any::<Resource>(),
        used: any::<Resource>(),
        containers: small(20),
        health_report: any::<Text>(),
    };
    QueueInfo = fields! {
        name: any::<Text>(),
        used: any::<Resource>(),
        pending: any::<Resource>(),
        children: few(),
        guarantee: any::<Option<Resource>>(),
        maximum: any::<Option<Resource>>(),
        may_submit: any::<bool>(),
        may_administer: any::<bool>(),
    };
}
