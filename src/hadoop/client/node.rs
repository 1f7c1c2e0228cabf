//! The calls of the container protocol.

use prost::Message;

use super::channel::{Answer, Channel};
use crate::{
    hadoop::{
        CallFailure, Exception, YarnConfig,
        convert::{Read, Wire, read, refusals, token, write_launch},
        messages::{self as pb, Protocol},
        wire::{Class, login::Caller},
    },
    protocol::{
        Batch, CallError, CallResult, ContainerError, NmCall, NmReply, NodeAccessError, Reinitialization,
        StartContainerRequest, StartError, Transport,
    },
    records::{ContainerId, ContainerToken, NmToken, NodeId, SignalCommand},
    token::TokenError,
};

type Outcome<T> = CallResult<T, NodeAccessError>;

/// A real NodeManager, from [`Yarn::node_manager`](super::Yarn::node_manager). It implements
/// [`ContainerManager`](crate::protocol::ContainerManager).
///
/// A call blocks, and is repeated unchanged while it cannot get through, for as long as the
/// [patience](YarnConfig::nm_patience) lasts. So a start can be refused because its own first copy got through.
#[derive(Debug)]
pub struct NodeClient {
    node: NodeId,
    channel: Channel,
}

impl NodeClient {
    pub(in crate::hadoop) fn new(config: &YarnConfig, node: NodeId) -> Self {
        Self { channel: Channel::new(Protocol::Node, vec![node.to_string()], config.nm), node }
    }

    pub(in crate::hadoop) fn close(&mut self) {
        self.channel.close();
    }

    /// How the last call failed on the wire, if it did. For a refusal, this has Java's exception.
    pub fn last_failure(&self) -> Option<&CallFailure> {
        self.channel.last_failure.as_ref()
    }

    fn ask<M: pb::Method, T>(&mut self, given: &NmToken, request: &M, answer: impl Answer<M, T>) -> Outcome<T> {
        let token = token(given.token.as_bytes()).filter(|token| token.kind == pb::NODE_TOKEN);
        let caller = Caller::Bearer(token.ok_or(NodeAccessError::NmToken(TokenError::Malformed))?);
        self.channel
            .ask(&caller, request, answer, |thrown| Some(refusals::node_access(thrown, &given.node, &self.node)))
    }

    /// A call about one container, whose refusal Hadoop throws as that of the whole call.
    fn ask_about_one<M>(&mut self, token: &NmToken, request: &M) -> Outcome<Result<(), ContainerError>>
    where
        M: pb::Method<Response = ()>,
    {
        let outcome = self.ask(token, request, Ok);
        match (outcome, self.channel.thrown()) {
            (Err(CallError::Refused(NodeAccessError::Other(_))), Some(thrown))
                if thrown.kind() == Some(Class::Yarn) =>
            {
                Ok(Err(refusals::container(thrown)))
            }
            (outcome, _) => outcome.map(Ok),
        }
    }

    fn start(&mut self, token: &NmToken, given: &[StartContainerRequest]) -> Outcome<Batch<ContainerId, StartError>> {
        let (mut requests, mut unsent) = (Vec::new(), Vec::new());
        for (entry, request) in given.iter().enumerate() {
            let (id, token) = open(entry, &request.token)?;
            match write_launch(&request.launch) {
                Ok(launch) => requests.push(pb::StartOne { launch, token }),
                Err(refusal) => unsent.push((id, refusal)),
            }
        }
        let mut outcome =
            self.ask(token, &pb::Start { requests }, |it| batch(it.succeeded, it.failed, refusals::start))?;
        outcome.failed.append(&mut unsent);
        Ok(outcome)
    }

    fn update(&mut self, token: &NmToken, updates: &[ContainerToken]) -> Outcome<Batch<ContainerId, ContainerError>> {
        let tokens = updates.iter().enumerate().map(|(entry, update)| open(entry, update).map(|(_, token)| token));
        self.ask(token, &pb::ShowUpdates { tokens: tokens.collect::<Result<_, _>>()? }, plain_batch)
    }

    fn signal(
        &mut self,
        token: &NmToken,
        containers: &[ContainerId],
        command: SignalCommand,
    ) -> Outcome<Batch<ContainerId, ContainerError>> {
        let mut batch = Batch::default();
        for &id in containers {
            match self.ask_about_one(token, &pb::Signal { id: id.write(), command: command.write() })? {
                Ok(()) => batch.succeeded.push(id),
                Err(refusal) => batch.failed.push((id, refusal)),
            }
        }
        Ok(batch)
    }

    fn reinitialize(
        &mut self,
        token: &NmToken,
        container: ContainerId,
        how: &Reinitialization,
    ) -> Outcome<Result<(), ContainerError>> {
        let pb::ContainerId { attempt, number } = container.write();
        match how {
            Reinitialization::Upgrade(launch) | Reinitialization::Replace(launch) => match write_launch(launch) {
                Ok(launch) => {
                    let commits = Some(matches!(how, Reinitialization::Replace(_)));
                    self.ask_about_one(token, &pb::Reinitialize { id: container.write(), launch, commits })
                }
                Err(why) => Ok(Err(ContainerError::InvalidLaunch(why.to_string().into()))),
            },
            Reinitialization::Restart => self.ask_about_one(token, &pb::Restart { attempt, number }),
            Reinitialization::Rollback => self.ask_about_one(token, &pb::Rollback { attempt, number }),
            Reinitialization::Commit => self.ask_about_one(token, &pb::Commit { attempt, number }),
        }
    }
}

impl Transport<NmCall> for NodeClient {
    fn send(&mut self, call: NmCall) -> NmReply {
        match &call {
            NmCall::Start { token, requests } => NmReply::Start(self.start(token, requests)),
            NmCall::Stop { token, containers } => {
                NmReply::Stop(self.ask(token, &pb::Stop { ids: containers.write() }, plain_batch))
            }
            NmCall::Statuses { token, containers } => {
                let answer = |it: pb::Statuses| batch(it.succeeded, it.failed, refusals::container);
                NmReply::Statuses(self.ask(token, &pb::GetStatuses { ids: containers.write() }, answer))
            }
            NmCall::Update { token, updates } => NmReply::Update(self.update(token, updates)),
            NmCall::Signal { token, containers, command } => NmReply::Signal(self.signal(token, containers, *command)),
            NmCall::Reinitialize { token, container, how } => {
                NmReply::Reinitialize(self.reinitialize(token, *container, how))
            }
        }
    }
}

/// A container's token, and the container that it names.
fn open(entry: usize, opaque: &ContainerToken) -> Result<(ContainerId, pb::Token), NodeAccessError> {
    let open =
        |token: pb::Token| Some((read(pb::ContainerIdentifier::decode(&*token.identifier).ok()?.id?).ok()?, token));
    token(opaque.as_bytes())
        .and_then(open)
        .ok_or(NodeAccessError::ContainerToken { entry, cause: TokenError::Malformed })
}

fn batch<T: Wire, E>(
    succeeded: Vec<T::Message>,
    failed: Vec<pb::Failed>,
    why: fn(&Exception) -> E,
) -> Read<Batch<T, E>> {
    let failure = |pb::Failed { id, exception }| {
        Ok((read(id)?, why(&Exception::from_trace(&exception.class, &exception.message))))
    };
    Ok(Batch { succeeded: read(succeeded)?, failed: failed.into_iter().map(failure).collect::<Read<_>>()? })
}

fn plain_batch(given: pb::Batch) -> Read<Batch<ContainerId, ContainerError>> {
    batch(given.succeeded, given.failed, refusals::container)
}
