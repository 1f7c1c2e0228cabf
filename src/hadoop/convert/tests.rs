//! Records with every field set come back as they were, and damaged messages cause no panic.

use std::{collections::BTreeMap, fmt::Debug};

use prost::Message;

use super::*;
use crate::{protocol::*, records::*};

const APPLICATION: ApplicationId = ApplicationId::new(Timestamp::from_millis(1_700_000_000_000), 7);

/// Sends `record` as bytes. Then each of those in turn is damaged in a few ways.
#[track_caller]
fn check_with<T: PartialEq + Debug, M: Message + Default>(record: &T, message: &M, read: impl Fn(M) -> Read<T>) {
    let bytes = message.encode_to_vec();
    assert_eq!(read(M::decode(&*bytes).unwrap()).as_ref(), Ok(record));
    for at in 0..bytes.len() {
        for byte in [0, 1, 0x7f, 0xff, bytes[at] ^ 8, bytes[at].wrapping_add(1)] {
            let _ = M::decode(&*[&bytes[..at], &[byte], &bytes[at + 1..]].concat()).map(&read);
        }
    }
}

#[track_caller]
fn check<T: Wire<Message: Message + Default> + PartialEq + Debug>(record: &T) {
    check_with(record, &record.write(), read);
}

fn size() -> Resource {
    Resource::new(2048, 2).with("yarn.io/gpu", 1).with_unit("disk", 3, Unit::Gibi)
}

fn ask() -> ResourceRequest {
    let mut ask =
        ResourceRequest::new(size(), 3).priority(-4).request_id(5).at("/r1").relax_locality(false).opportunistic();
    ask.node_label = Some("ssd".into());
    ask
}

fn scheduling() -> SchedulingRequest {
    let counts = [Namespace::Own, Namespace::Others, Namespace::All, Namespace::Application(APPLICATION)]
        .into_iter()
        .chain([Namespace::ApplicationTag("a/b".into())])
        .map(|namespace| Constraint::count(Scope::Rack, namespace.tag("zk"), 1..=2));
    let others =
        [Constraint::with(Scope::Node, "x"), Constraint::attribute("os", "a"), Constraint::not_attribute("os", "b")];
    let constraint =
        Constraint::And(counts.collect()).or(Constraint::And(others.into())).or(Constraint::Label("".into()));
    SchedulingRequest::new(size(), 2).priority(1).request_id(9).tag("zk").constraint(constraint)
}

fn opaque(kind: &str) -> Vec<u8> {
    pb::Token { identifier: vec![1], password: vec![2], kind: kind.into(), service: "n:1".into() }.encode_to_vec()
}

fn container() -> Container {
    let mut container = Container::new(APPLICATION.attempt(2).container(1 << 40 | 3), NodeId::new("n", 1), size());
    (container.priority, container.request_id, container.version) = (4, 5, 6);
    (container.execution_type, container.tags) = (ExecutionType::Opportunistic, Some([Text::from("zk")].into()));
    container.token = ContainerToken::from_bytes(&opaque(pb::CONTAINER_TOKEN));
    container
}

fn updates() -> Vec<UpdateRequest> {
    let all = [Update::Grow(size()), Update::Shrink(size()), Update::Promote, Update::Demote];
    all.map(|update| UpdateRequest::new(&container(), update)).into()
}

#[test]
fn the_master_protocols_requests() {
    let constraints = BTreeMap::from([("zk".into(), scheduling().constraint.unwrap())]);
    check(&RegisterRequest { host: "h".into(), port: Some(80), tracking_url: "u".into(), constraints });
    let request = AllocateRequest::new(3).progress(0.5).ask(ask()).release(container().id).schedule(scheduling());
    let request = request.blacklist("a").unblacklist("b");
    check(&AllocateRequest { updates: updates(), tracking_url: Some("u".into()), ..request });
    check(&FinishRequest { status: FinalStatus::Ended, diagnostics: "d".into(), tracking_url: "u".into() });
}

#[test]
fn an_allocate_reply() {
    let errors = [UpdateError::WrongVersion { current: 2 }, UpdateError::Outstanding, UpdateError::Other("no".into())];
    let answers = Answers {
        updated: vec![UpdatedContainer { kind: UpdateKind::Promote, container: container() }],
        update_errors: updates().into_iter().zip(errors).collect(),
        rejected: vec![RejectedRequest { request: scheduling(), reason: RejectionReason::CouldNotSchedule }],
    };
    check(&AllocateResponse {
        response_id: 4,
        allocated: vec![container()],
        completed: vec![ContainerStatus::complete(container().id, ExitStatus::PREEMPTED).diagnostics("d")],
        inherited: vec![Container { token: ContainerToken::default(), ..container() }],
        nm_tokens: vec![NmToken { node: container().node, token: Opaque::from_bytes(&opaque(pb::NODE_TOKEN)) }],
        updated_nodes: Vec::new(),
        cluster_nodes: 2,
        headroom: Some(Resource::new(-1, -2)),
        preemption_warnings: vec![container().id],
        master_token: Some(AmRmToken::from_bytes(&opaque(pb::MASTER_TOKEN))),
        answers: Some(Box::new(answers)),
    });
}

#[test]
fn a_submission() {
    let mut archive = LocalResource::archive("hdfs://alice@name:8020/a b.tgz");
    (archive.visibility, archive.modified) = (Visibility::Public, Some(Timestamp::from_millis(5)));
    let mut retry = RetryPolicy::new(RetryOn::Statuses(vec![ExitStatus(3), ExitStatus(-1)]), 2);
    (retry.interval, retry.validity_interval) = (secs(1), Some(secs(2)));
    let mut launch = Launch::command("echo \"$A\"").env("A", "{{B}} $C").local_resource("lib", archive).retry(retry);
    launch.tokens = Opaque::from_bytes(b"HDTS\0\0\0");
    launch.service_data.insert("shuffle".into(), Opaque::from_bytes(b"x"));
    launch.access = AccessLists { view: Some("*".into()), modify: Some("bob".into()) };

    let submission = Submission::new("n").queue("q").priority(2).launch(launch).max_attempts(3).keep_containers(true);
    let submission = submission.failure_validity_interval(secs(4)).lifetime(secs(5));
    let mut submission = submission.reservation(ReservationId::new(Timestamp::from_millis(6), 7));
    (submission.application_type, submission.tags, submission.node_label) =
        ("t".into(), vec!["g".into()], Some("l".into()));
    for master in [MasterRequest::Unmanaged, MasterRequest::Sized(size()), MasterRequest::Placed(vec![ask()])] {
        submission.master = master;
        check_with(
            &(APPLICATION, submission.clone()),
            &write_submission(APPLICATION, &submission).unwrap(),
            read_submission,
        );
    }
}

#[test]
fn what_only_java_can_say_is_refused_by_name() {
    let refusal = |change: fn(&mut pb::Submission)| {
        let mut message = write_submission(APPLICATION, &Submission::default()).unwrap();
        change(&mut message);
        read_submission(message).unwrap_err().to_string()
    };
    assert!(
        refusal(|it| it.properties.push(pb::TextEntry::default())).contains("scheduling properties is not supported")
    );
    assert!(
        refusal(|it| it.launch.as_mut().unwrap().tokens = Some(b"junk".into())).contains("token file is malformed")
    );
    let pattern = |it: &mut pb::Submission| {
        let resource = pb::LocalResource { kind: 3, ..Default::default() };
        it.launch.as_mut().unwrap().resources.push(pb::NamedResource { name: "job.jar".into(), resource });
    };
    assert!(refusal(pattern).contains("PATTERN, which the local resource \"job.jar\" has"));
    let delayed =
        pb::Constraint { simple: None, composite: Some(pb::CompositeConstraint { kind: 3, parts: Vec::new() }) };
    assert!(Constraint::read(delayed).unwrap_err().to_string().contains("DELAYED_OR"));
    let mut daily = ReservationDefinition::new(Timestamp::ZERO, Timestamp::ZERO).write();
    daily.recurrence = Some("86400000".into());
    assert!(ReservationDefinition::read(daily).unwrap_err().to_string().contains("recurs"));
}
