use std::{cell::Cell, fmt::Debug};

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde::{Serialize, de::DeserializeOwned};
use worsted::{
    nm::{NmConfig, NodeManager},
    protocol::*,
    records::*,
    rm::{ResourceManager, RmConfig, Storage},
    scheduler::Fifo,
    token::Secret,
};

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })
}

fn survives_serde<T: Arbitrary + Serialize + DeserializeOwned + PartialEq + Debug>() {
    let outcome = runner(16).run(&any::<T>(), |value| {
        prop_assert_eq!(&serde_json::from_str::<T>(&serde_json::to_string(&value)?)?, &value);
        prop_assert_eq!(&postcard::from_bytes::<T>(&postcard::to_allocvec(&value).unwrap()).unwrap(), &value);
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{}: {error}", std::any::type_name::<T>()));
}

#[test]
fn every_record_has_a_strategy_and_survives_serde() {
    macro_rules! each {
        ($($type:ty),*) => { $(survives_serde::<$type>();)* };
    }
    each!(Text, Timestamp, ApplicationId, AttemptId, ContainerId, NodeId, ReservationId, Unit, CustomAmount, Resource);
    each!(ResourceType, ResourceTypes, Place, ResourceRequest, AmRmToken, ContainerToken, Opaque, NmToken, Container);
    each!(ContainerState, ContainerStatus, ExecutionType, ExitStatus, AccessLists, LocalResource, LocalResourceKind);
    each!(
        Visibility,
        RetryOn,
        RetryPolicy,
        Launch,
        MasterRequest,
        Submission,
        ApplicationPhase,
        AttemptState,
        NodeState
    );
    each!(AllocationState, LaunchState, Move<NodeState>, Transition, Trigger, ApplicationState, FinalStatus, QueueInfo);
    each!(AttemptReport, ApplicationReport, NodeReport, RegisterRequest, RegisterResponse, AllocateRequest);
    each!(AllocateResponse, FinishRequest, NewApplication, StartContainerRequest, NodeRegistration, NodeHeartbeat);
    each!(NodeRegistrationResponse, NodeHeartbeatResponse, NodeExtras, NodeOrders, Reinitialization, Answers);
    each!(Constraint, SchedulingRequest, RejectedRequest, UpdateRequest, UpdatedContainer, UpdateError, SignalCommand);
}

#[test]
fn every_constraint_is_read_back_from_its_text() {
    let outcome = runner(200).run(&any::<Constraint>(), |constraint| {
        prop_assert_eq!(constraint.to_string().parse(), Ok(constraint));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn arbitrary_calls_are_partly_accepted_and_harm_neither_machine() {
    let (now, accepted) = (Timestamp::from_millis(1_700_000_000_000), Cell::new(0));
    let outcome = runner(40).run(&(vec(any::<RmCall>(), 30), vec(any::<NmCall>(), 3)), |(to_rm, to_nm)| {
        let config = RmConfig::default().storage(Storage::Immediate);
        let mut rm = ResourceManager::new(config, Fifo::new(), Secret::from_seed(1), now)?;
        for call in to_rm {
            let reply = rm.handle_call(now, call);
            accepted.set(
                accepted.get() + u32::from(matches!(reply, RmReply::Submit(Ok(())) | RmReply::RegisterNode(Ok(_)))),
            );
            prop_assert_eq!(rm.audit(), Ok(()));
        }
        let mut nm = NodeManager::new(NmConfig::new(NodeId::new("n1", 8041), Resource::new(8192, 8)), now);
        to_nm.into_iter().for_each(|call| drop(nm.handle_call(now, call)));
        prop_assert_eq!(nm.containers().count(), 0);
        Ok(())
    });
    outcome.unwrap();
    assert!(accepted.get() > 40, "only {} submissions and registrations were valid", accepted.get());
}
