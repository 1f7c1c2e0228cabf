//! Our clients' calls, one by one. Hadoop and our server must answer alike.

use std::{collections::BTreeSet, fs, path::Path, time::SystemTime};

use worsted::{
    hadoop::{CallFailure, RpcError, Yarn, YarnConfig},
    protocol::*,
    records::*,
    token::TokenError,
};

use crate::{
    hand::{Hand, SIZE},
    target::{LIMIT, Target, eventually},
};

on_both! {
    case_4_the_cluster_describes_itself,
    case_5_an_unmanaged_master_sees_three_kinds_of_end,
    case_7_a_refusal_leaves_the_conversation_where_it_was,
    case_8_bad_logins_are_fatal,
    case_9_a_node_has_one_token_and_a_container_one_start,
    case_10_files_are_checked_and_text_arrives_intact,
    case_11_containers_are_resized_and_signalled,
    case_11_applications_are_moved_raised_and_failed,
    case_12_a_kill_dismisses_the_master_and_a_new_token_logs_in alone,
    case_13_a_master_outlives_a_failover alone,
    a_container_is_upgraded_and_rolled_back,
    constraints_spread_containers,
    an_opportunistic_container_is_promoted,
    what_cannot_be_sent_is_refused_at_once,
}

/// The last part of the Java class that failed a call.
#[track_caller]
fn class(failure: Option<&CallFailure>) -> &str {
    let RpcError::Thrown(thrown) = &failure.unwrap().cause else { panic!("{failure:?}") };
    thrown.class.rsplit('.').next().unwrap()
}

/// A command that writes `word` into a file, and runs on.
fn announcing(word: &str, file: &Path) -> Launch {
    Launch::command(format!("echo {word} > \"$FILE\"; exec sleep 600")).env("FILE", file.to_str().unwrap())
}

#[track_caller]
fn await_word(word: &str, file: &Path) {
    eventually(|| fs::read_to_string(file).ok().filter(|text| text.trim() == word));
}

fn case_4_the_cluster_describes_itself(target: &Target) {
    let mut yarn = target.yarn();
    let metrics = yarn.metrics().unwrap();
    assert_eq!((metrics.nodes, metrics.running, metrics.lost), (2, 2, 0));
    let nodes = yarn.cluster_nodes("alice").unwrap();
    let described: Vec<_> = nodes.iter().map(|it| (it.state, it.capacity.clone(), it.rack.as_str())).collect();
    assert_eq!(described, vec![(NodeState::Running, Resource::new(65536, 64), "/default-rack"); 2]);
    assert_eq!(yarn.queue_info("alice", "default").unwrap().unwrap().name, "root.default");
    assert!(yarn.queue_info("alice", "root").unwrap().unwrap().children.contains(&"root.other".into()));
    assert_eq!(yarn.queue_info("alice", "nowhere"), Ok(None));

    let unknown = ApplicationId::new(Timestamp::from_millis(1), 2);
    assert_eq!(yarn.application_report("alice", unknown), Err(ApplicationError::NotFound(unknown).into()));
    assert_eq!(class(yarn.last_failure()), "ApplicationNotFoundException");
    assert_eq!(yarn.new_application("alice").unwrap().maximum_allocation, Resource::new(4096, 4));
}

fn case_5_an_unmanaged_master_sees_three_kinds_of_end(target: &Target) {
    let (mut hand, file) = (Hand::register(target.yarn()), target.scratch.path().join("word"));
    let [exits, stopped, released] = hand.get();
    assert_eq!((&exits.resource, exits.request_id, exits.id.attempt()), (&SIZE, 1, hand.attempt));
    let listed = hand.yarn.containers("alice", hand.attempt).unwrap();
    assert_eq!(
        listed.iter().map(|it| (it.id, &it.node)).collect::<Vec<_>>(),
        [&exits, &stopped, &released].map(|it| (it.id, &it.node))
    );
    hand.start(&exits, Launch::command("exit 7")).unwrap();
    hand.start(&stopped, announcing("up", &file)).unwrap();
    await_word("up", &file);
    let statuses = hand.at(&stopped, |node, token| node.container_statuses(token, vec![stopped.id])).unwrap();
    assert_eq!(
        (statuses.succeeded[0].state, statuses.succeeded[0].exit_status),
        (ContainerState::Running, ExitStatus::INVALID)
    );
    assert_eq!(
        hand.at(&stopped, |node, token| node.stop_containers(token, vec![stopped.id])).unwrap().succeeded,
        [stopped.id]
    );
    hand.allocate(hand.request().release(released.id)).unwrap();
    assert_eq!([&exits, &stopped, &released].map(|it| hand.end_of(it).exit_status.0), [7, -105, -100]);

    let report = hand.finish(FinalStatus::Failed);
    assert_eq!((report.state, report.final_status), (ApplicationState::Finished, FinalStatus::Failed));
    assert_eq!((&*report.diagnostics, &*report.queue, &*report.user), ("the last word", "root.default", "alice"));
    target.assert_clean();
}

fn case_7_a_refusal_leaves_the_conversation_where_it_was(target: &Target) {
    let mut hand = Hand::register(target.yarn());
    let first = hand.allocate(AllocateRequest::new(0)).unwrap();
    assert_eq!(hand.allocate(AllocateRequest::new(0).ask(ResourceRequest::new(SIZE, 1))), Ok(first));

    assert_eq!(
        hand.allocate(AllocateRequest::new(7)),
        Err(AllocateError::WrongResponseId { expected: 1, got: 7 }.into())
    );
    assert_eq!(class(hand.yarn.last_failure()), "InvalidApplicationMasterRequestException");
    let (asked, maximum) = (Resource::new(5000, 1), Resource::new(4096, 4));
    let oversized = ResourceRequest::new(asked.clone(), 1).priority(3).request_id(9);
    let refusal =
        AllocateError::InvalidAsk { priority: 3, request_id: 9, cause: AskError::OverMaximum { asked, maximum } };
    assert_eq!(hand.allocate(hand.request().ask(ResourceRequest::new(SIZE, 1)).ask(oversized)), Err(refusal.into()));
    assert_eq!(class(hand.yarn.last_failure()), "InvalidResourceRequestException");
    let again = hand.yarn.register_application_master(&hand.token, RegisterRequest::default());
    assert_eq!(again, Err(RegisterError::AlreadyRegistered(hand.attempt).into()));
    assert_eq!(class(hand.yarn.last_failure()), "InvalidApplicationMasterRequestException");
    let foreign = ApplicationId::new(Timestamp::from_millis(1), 2).attempt(1).container(1);
    assert_eq!(hand.allocate(hand.request().release(foreign)), Err(AllocateError::ForeignRelease(foreign).into()));
    assert_eq!(hand.allocate(hand.request().blacklist("*")), Err(AllocateError::BlacklistsAny.into()));

    assert_eq!(hand.allocate(hand.request()).unwrap().response_id, 2);
    assert_eq!(hand.finish(FinalStatus::Succeeded).memory_seconds, 0, "no ask of those calls was taken");
}

fn case_8_bad_logins_are_fatal(target: &Target) {
    let (mut hand, config) = (Hand::register(target.yarn()), target.config());
    let [container] = hand.get();
    let nodes = hand.yarn.cluster_nodes("alice").unwrap();
    let other = nodes.into_iter().find(|node| node.id != container.node).unwrap().id;

    // Our server has one port for clients and masters, so there only a node's port takes no names.
    let ports = if target.server.is_some() { &[other.to_string()] } else { config.scheduler_addresses() };
    let misled = ports[1..].iter().fold(YarnConfig::new(&ports[0], ""), |config, port| config.standby(port, ""));
    let refused = Yarn::new(misled).metrics().unwrap_err();
    assert_eq!((class(Some(&refused)), refused.may_be_served), ("AccessControlException", false));

    // The password is the last field before the kind.
    let mut bytes = hand.token.as_bytes().to_vec();
    let kind = bytes.windows(7).position(|window| window == b"YARN_AM").unwrap();
    bytes[kind - 3] ^= 1;
    let forged = hand.yarn.allocate(&AmRmToken::from_bytes(&bytes), AllocateRequest::new(hand.response_id));
    assert_eq!(forged, Err(AllocateError::Token(TokenError::Forged).into()));
    assert_eq!(class(hand.yarn.last_failure()), "SaslException");

    let mut node = hand.yarn.node_manager(&other);
    let refusal = NodeAccessError::WrongNode { token_for: container.node.clone(), node: other };
    assert_eq!(node.stop_containers(&hand.node_token(&container), vec![container.id]), Err(refusal.into()));
    assert_eq!(class(node.last_failure()), "SecretManager$InvalidToken");

    let mut bytes = container.token.as_bytes().to_vec();
    let kind = bytes.windows(14).position(|window| window == b"ContainerToken").unwrap();
    bytes[kind - 3] ^= 1;
    let start = StartContainerRequest { token: ContainerToken::from_bytes(&bytes), launch: Launch::command("true") };
    let refusal = hand.at(&container, |node, token| node.start_containers(token, vec![start])).unwrap_err();
    assert!(refusal.to_string().contains("InvalidToken"), "{refusal}");
    hand.finish(FinalStatus::Succeeded);
}

fn case_9_a_node_has_one_token_and_a_container_one_start(target: &Target) {
    let (mut hand, mut containers, mut nodes) = (Hand::register(target.yarn()), Vec::new(), BTreeSet::new());
    // The real nodes share a host, so neither can be asked for.
    while containers.len() < 5 || nodes.len() < 2 {
        let [container] = hand.get();
        nodes.insert(container.node.clone());
        let request = hand.request().release(container.id);
        if !containers.is_empty() {
            hand.allocate(request).unwrap();
        } else if target.server.is_some() {
            hand.allocate(hand.request().blacklist(&container.node.host)).unwrap();
        }
        containers.push(container);
        assert!(containers.len() < 200, "one node has had them all");
    }
    assert_eq!(hand.news.nm_tokens.len(), 2);
    assert_eq!(hand.start(&containers[0], Launch::command("sleep 600")), Ok(()));
    assert_eq!(hand.start(&containers[0], Launch::command("sleep 600")), Err(StartError::AlreadyStarted));
    let stranger = hand.attempt.container(9999);
    let stopped = hand.at(&containers[0], |node, token| node.stop_containers(token, vec![stranger])).unwrap();
    assert_eq!(stopped.failed, [(stranger, ContainerError::Unknown)]);
    hand.finish(FinalStatus::Succeeded);
}

fn case_10_files_are_checked_and_text_arrives_intact(target: &Target) {
    const TEXT: &str = r#"a  b $HOME `id` "q" \n \ {"a":{"b":1}} {{ <ADD_OPENS> é"#;
    let (mut hand, [input, output]) =
        (Hand::register(target.yarn()), ["in put", "out"].map(|it| target.scratch.path().join(it)));
    fs::write(&input, "fetched").unwrap();
    let [stale, sound] = hand.get();
    let mut file = LocalResource::file(input.to_str().unwrap());

    let command =
        format!(r#"printf '%s\n' '{TEXT}' "$VALUE" {{{{NM_PORT}}}} "$(cat sub/file)" > '{}'"#, output.display());
    let launch = Launch::command(command).env("VALUE", format!("{TEXT}\n{{{{CONTAINER_ID}}}}"));
    hand.start(&sound, launch.local_resource("sub/file", file.clone())).unwrap();
    assert_eq!(hand.end_of(&sound).exit_status, ExitStatus::SUCCESS);
    assert_eq!(
        fs::read_to_string(output).unwrap(),
        format!("{TEXT}\n{TEXT}\n{}\n{}\nfetched\n", sound.id, sound.node.port)
    );

    let modified = fs::metadata(&input).unwrap().modified().unwrap().duration_since(SystemTime::UNIX_EPOCH).unwrap();
    file.modified = Some(Timestamp::ZERO + modified + millis(1));
    hand.start(&stale, Launch::command("true").local_resource("file", file)).unwrap();
    let end = hand.end_of(&stale);
    assert!(end.exit_status == ExitStatus::INVALID && end.diagnostics.contains("changed"), "{end:?}");
    hand.finish(FinalStatus::Succeeded);
}

fn case_11_applications_are_moved_raised_and_failed(target: &Target) {
    let hand = Hand::register(target.yarn());
    let (id, attempt, mut yarn) = (hand.application(), hand.attempt, hand.yarn);
    assert_eq!(yarn.move_application("alice", id, "other"), Ok(()));
    assert!(matches!(yarn.move_application("alice", id, "nowhere"), Err(CallError::Refused(_))));
    assert_eq!(yarn.update_application_priority("alice", id, 99), Ok(10));
    let report = yarn.report(id).unwrap();
    assert!(report.queue.ends_with("other") && report.priority == 10, "{report:?}");
    assert_eq!(report.attempt.map(|it| (it.id, it.state)), Some((attempt, AttemptState::Running)));
    assert_eq!(yarn.fail_application_attempt("alice", attempt), Ok(()));
    assert_eq!(yarn.wait(id, LIMIT).unwrap().state, ApplicationState::Failed);
}

fn case_11_containers_are_resized_and_signalled(target: &Target) {
    let (mut hand, file) = (Hand::register(target.yarn()), target.scratch.path().join("word"));
    let [container, other] = hand.get();
    hand.start(&container, announcing("up", &file)).unwrap();
    await_word("up", &file);
    let larger = Resource::new(2048, 1);
    let grow = UpdateRequest::new(&container, Update::Grow(larger.clone()));
    hand.allocate(hand.request().update(grow.clone())).unwrap();
    let grown = hand.until(|news| news.answers_mut().updated.pop());
    assert_eq!((grown.kind, &grown.container.resource, grown.container.version), (UpdateKind::Grow, &larger, 1));
    let show = || hand.at(&container, |node, token| node.update_containers(token, vec![grown.container.token.clone()]));
    assert_eq!(show().unwrap().succeeded, [container.id]);
    // The node itself now has the larger container's version.
    eventually(|| {
        (show().unwrap().failed == [(container.id, ContainerError::OldVersion { current: 1 })]).then_some(())
    });
    assert_eq!(hand.yarn.containers("alice", hand.attempt).unwrap()[0].resource, larger);
    hand.allocate(hand.request().update(grow.clone())).unwrap();
    assert_eq!(
        hand.until(|news| news.answers_mut().update_errors.pop()),
        (grow, UpdateError::WrongVersion { current: 1 })
    );

    assert_eq!(hand.yarn.signal_container("alice", container.id, SignalCommand::ForcefulShutdown), Ok(()));
    assert_eq!(hand.end_of(&container).exit_status, ExitStatus::SIGKILL);
    hand.start(&other, announcing("too", &file)).unwrap();
    await_word("too", &file);
    let signal = |node: &mut dyn ContainerManager, token: &_| {
        node.signal_containers(token, vec![other.id], SignalCommand::GracefulShutdown)
    };
    assert_eq!(hand.at(&other, signal).unwrap().succeeded, [other.id]);
    assert_eq!(hand.end_of(&other).exit_status, ExitStatus::SIGTERM);
    hand.finish(FinalStatus::Succeeded);
}

fn case_12_a_kill_dismisses_the_master_and_a_new_token_logs_in(target: &Target) {
    let mut hand = Hand::register(target.yarn());
    target.change_key();
    let new = hand.until(|news| news.master_token.take());
    assert_ne!(new, hand.token);
    hand.allocate(hand.request()).expect("the old login still works");
    hand.token = new;
    assert_eq!(hand.allocate(hand.request()).unwrap().master_token, None, "the new token has been seen in use");

    hand.yarn.kill(hand.application()).unwrap();
    let dismissed = Err(AllocateError::AttemptNotFound(hand.attempt).into());
    // Hadoop confirms a kill a moment before it has told all its parts.
    assert_eq!(eventually(|| Some(hand.allocate(hand.request())).filter(Result::is_err)), dismissed);
    assert_eq!(class(hand.yarn.last_failure()), "ApplicationAttemptNotFoundException");
    eventually(|| {
        let mut afresh = target.yarn();
        assert_eq!(afresh.allocate(&hand.token, hand.request()), dismissed);
        (class(afresh.last_failure()) == "SecretManager$InvalidToken").then_some(())
    });
}

fn case_13_a_master_outlives_a_failover(target: &Target) {
    let (mut hand, [up, go]) = (Hand::register(target.yarn()), ["up", "go"].map(|it| target.scratch.path().join(it)));
    let [earlier] = hand.get();
    let command = format!("echo up > '{}'; until [ -e '{}' ]; do sleep 0.05; done; exit 3", up.display(), go.display());
    hand.start(&earlier, Launch::command(command)).unwrap();
    await_word("up", &up);

    target.fail_over();
    assert_eq!(hand.allocate(hand.request()), Err(AllocateError::NotRegistered(hand.attempt).into()));
    hand.yarn.register_application_master(&hand.token, RegisterRequest::default()).unwrap();
    hand.response_id = 0;
    let [later] = hand.get();
    assert!(later.id.to_string().starts_with("container_e01_"), "{}", later.id);
    hand.start(&later, Launch::command(format!("touch '{}'", go.display()))).unwrap();
    assert_eq!([&later, &earlier].map(|it| hand.end_of(it).exit_status.0), [0, 3]);
    assert_eq!(hand.finish(FinalStatus::Succeeded).final_status, FinalStatus::Succeeded);
    target.assert_clean();
}

fn a_container_is_upgraded_and_rolled_back(target: &Target) {
    let (mut hand, file) = (Hand::register(target.yarn()), target.scratch.path().join("word"));
    let [container] = hand.get();
    let change =
        |how| hand.at(&container, |node, token| node.reinitialize_container(token, container.id, how)).unwrap();
    // A real node refuses while the last change is still being noted.
    let insist = |how: Reinitialization| eventually(|| change(how.clone()).ok());
    let versioned = |word: &str| {
        let source = target.scratch.path().join(word);
        fs::write(&source, word).unwrap();
        announcing("$(cat version)", &file).local_resource("version", LocalResource::file(source.to_str().unwrap()))
    };
    hand.start(&container, announcing("first", &file)).unwrap();
    await_word("first", &file);
    insist(Reinitialization::Upgrade(Box::new(announcing("second", &file))));
    await_word("second", &file);
    insist(Reinitialization::Rollback);
    await_word("first", &file);
    fs::remove_file(&file).unwrap();
    insist(Reinitialization::Restart);
    await_word("first", &file);
    insist(Reinitialization::Replace(Box::new(versioned("third"))));
    await_word("third", &file);
    insist(Reinitialization::Replace(Box::new(versioned("fourth"))));
    await_word("fourth", &file);
    eventually(|| (change(Reinitialization::Commit) == Err(ContainerError::NothingUncommitted)).then_some(()));
    hand.finish(FinalStatus::Succeeded);
}

fn constraints_spread_containers(target: &Target) {
    let mut hand = Hand::register(target.yarn());
    let apart =
        SchedulingRequest::new(SIZE, 3).request_id(4).tag("zk").constraint(Constraint::not_with(Scope::Node, "zk"));
    hand.allocate(hand.request().schedule(apart.clone())).unwrap();
    let rejected = hand.until(|news| news.answers_mut().rejected.pop());
    assert_eq!((rejected.reason, rejected.request.count), (RejectionReason::CouldNotPlace, 1));
    assert_eq!((rejected.request.constraint, rejected.request.tags), (apart.constraint, apart.tags));
    let [one, other] = hand.until(|news| <[_; 2]>::try_from(news.allocated.clone()).ok());
    assert_ne!(one.node, other.node);
    assert_eq!((one.request_id, one.tags.as_deref()), (4, Some(&["zk".into()][..])));
    hand.finish(FinalStatus::Succeeded);
}

fn an_opportunistic_container_is_promoted(target: &Target) {
    let (mut hand, file) = (Hand::register(target.yarn()), target.scratch.path().join("word"));
    hand.allocate(hand.request().ask(ResourceRequest::new(SIZE, 1).opportunistic())).unwrap();
    let container = hand.until(|news| news.allocated.pop());
    assert_eq!(container.execution_type, ExecutionType::Opportunistic);
    hand.start(&container, announcing("up", &file)).unwrap();
    await_word("up", &file);
    hand.allocate(hand.request().update(UpdateRequest::new(&container, Update::Promote))).unwrap();
    let UpdatedContainer { kind, container } = hand.until(|news| news.answers_mut().updated.pop());
    assert_eq!((kind, container.execution_type), (UpdateKind::Promote, ExecutionType::Guaranteed));
    let shown = hand.at(&container, |node, token| node.update_containers(token, vec![container.token.clone()]));
    assert_eq!(shown.unwrap().succeeded, [container.id]);
    hand.finish(FinalStatus::Succeeded);
}

fn what_cannot_be_sent_is_refused_at_once(target: &Target) {
    let mut hand = Hand::register(target.yarn());
    let [container] = hand.get();
    let refusal = |launch| hand.start(&container, launch).unwrap_err().to_string();
    let with = |name, source| Launch::command("true").local_resource(name, LocalResource::file(source));
    assert!(refusal(Launch::command("true").env("A;id", "")).contains("cannot be the name of a variable"));
    assert!(refusal(with("$(id)", "/bin/sh")).contains("in its name"));
    assert!(refusal(with("file", "/no/such/file")).contains("cannot read /no/such/file"));
    assert!(refusal(with("file", "hdfs://name:8020/file")).contains("needs its time of modification"));
    let unsent = hand.yarn.unregister_node_manager(container.node).unwrap_err();
    assert_eq!(unsent.to_string(), "the call was not sent: this call is not supported over Hadoop RPC");
    let garbled = hand.yarn.allocate(&AmRmToken::from_bytes(b"junk"), AllocateRequest::new(0));
    assert_eq!(garbled, Err(AllocateError::Token(TokenError::Malformed).into()));
    hand.finish(FinalStatus::Succeeded);
}
