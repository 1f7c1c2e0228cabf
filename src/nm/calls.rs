//! The calls that ApplicationMasters make, and the checks on their tokens.

use super::{NodeManager, containers::Reason, keys::Keys, link::Phase, resources};
use crate::{
    protocol::{
        Batch, CallResult, ContainerError, ContainerManager, NodeAccessError, Reinitialization, StartContainerRequest,
        StartError,
    },
    records::{ApplicationId, ContainerId, ContainerStatus, ContainerToken, Launch, NmToken, NodeId, SignalCommand},
    token::{ContainerClaims, KeyId, MasterKey, NodeClaims, TokenError},
};

/// A [`NodeManager`] at a given time, from [`NodeManager::at`]. Take the node's outputs after a call.
#[derive(Debug)]
pub struct NmAt<'a>(pub(super) &'a mut NodeManager);

impl ContainerManager for NmAt<'_> {
    fn start_containers(
        &mut self,
        token: &NmToken,
        requests: Vec<StartContainerRequest>,
    ) -> CallResult<Batch<ContainerId, StartError>, NodeAccessError> {
        let outcome = self.0.start_all(token, requests);
        self.0.call_if_due();
        Ok(outcome?)
    }

    fn stop_containers(
        &mut self,
        token: &NmToken,
        containers: Vec<ContainerId>,
    ) -> CallResult<Batch<ContainerId, ContainerError>, NodeAccessError> {
        let node = &mut *self.0;
        let batch = for_each_own(node.caller(token)?, containers, |id| {
            node.stop(id, Reason::Master);
            node.knows(id).then_some(id)
        });
        node.call_if_due();
        Ok(batch)
    }

    fn container_statuses(
        &mut self,
        token: &NmToken,
        containers: Vec<ContainerId>,
    ) -> CallResult<Batch<ContainerStatus, ContainerError>, NodeAccessError> {
        Ok(for_each_own(self.0.caller(token)?, containers, |id| Some(self.0.containers.get(&id)?.status(id))))
    }

    fn update_containers(
        &mut self,
        token: &NmToken,
        updates: Vec<ContainerToken>,
    ) -> CallResult<Batch<ContainerId, ContainerError>, NodeAccessError> {
        let outcome = self.0.update_all(token, &updates);
        self.0.call_if_due();
        Ok(outcome?)
    }

    fn signal_containers(
        &mut self,
        token: &NmToken,
        containers: Vec<ContainerId>,
        command: SignalCommand,
    ) -> CallResult<Batch<ContainerId, ContainerError>, NodeAccessError> {
        let node = &mut *self.0;
        Ok(for_each_own(node.caller(token)?, containers, |id| {
            node.signal(id, command);
            node.knows(id).then_some(id)
        }))
    }

    fn reinitialize_container(
        &mut self,
        token: &NmToken,
        container: ContainerId,
        how: Reinitialization,
    ) -> CallResult<Result<(), ContainerError>, NodeAccessError> {
        let is_own = self.0.caller(token)? == container.application();
        Ok(if is_own { self.0.reinitialize(container, how) } else { Err(ContainerError::OtherApplication) })
    }
}

/// Collects `answer` for each of the caller's containers. It gives `None` for one that is unknown.
fn for_each_own<T>(
    caller: ApplicationId,
    containers: Vec<ContainerId>,
    mut answer: impl FnMut(ContainerId) -> Option<T>,
) -> Batch<T, ContainerError> {
    let mut batch = Batch::default();
    for id in containers {
        match (id.application() == caller).then(|| answer(id)) {
            Some(Some(answer)) => batch.succeeded.push(answer),
            Some(None) => batch.failed.push((id, ContainerError::Unknown)),
            None => batch.failed.push((id, ContainerError::OtherApplication)),
        }
    }
    batch
}

impl NodeManager {
    fn start_all(
        &mut self,
        token: &NmToken,
        requests: Vec<StartContainerRequest>,
    ) -> Result<Batch<ContainerId, StartError>, NodeAccessError> {
        // A registration lists the node's containers, so none may be added until it is answered.
        if matches!(self.link.phase, Phase::Emptying | Phase::Joining) {
            return Err(NodeAccessError::NotReady);
        }
        let (caller, key) = verify(token, self.keys()?.node.iter()).map_err(NodeAccessError::NmToken)?;
        let key = key.clone();
        self.check_node(&caller.node)?;

        let mut batch = Batch::default();
        for (entry, StartContainerRequest { token, launch }) in requests.into_iter().enumerate() {
            let claims = self.grant(entry, &token)?;
            let id = claims.id;
            match self.check_start(&caller, &claims, &launch) {
                Ok(()) => {
                    let application = self.applications.entry(id.application()).or_default();
                    application.start_keys.retain(|(attempt, _)| *attempt != caller.attempt);
                    application.start_keys.push((caller.attempt, key.clone()));
                    self.start(claims, launch);
                    batch.succeeded.push(id);
                }
                Err(error) => batch.failed.push((id, error)),
            }
        }
        Ok(batch)
    }

    fn update_all(
        &mut self,
        token: &NmToken,
        updates: &[ContainerToken],
    ) -> Result<Batch<ContainerId, ContainerError>, NodeAccessError> {
        let (caller, mut batch) = (self.caller(token)?, Batch::default());
        for (entry, token) in updates.iter().enumerate() {
            let claims = self.grant(entry, token)?;
            let id = claims.id;
            let outcome = if id.application() != caller {
                Err(ContainerError::OtherApplication)
            } else if claims.expires < self.date() || claims.rm_started != self.keys()?.rm_started {
                Err(ContainerError::StaleToken)
            } else {
                self.update(claims)
            };
            match outcome {
                Ok(()) => batch.succeeded.push(id),
                Err(error) => batch.failed.push((id, error)),
            }
        }
        Ok(batch)
    }

    fn grant(&self, entry: usize, token: &ContainerToken) -> Result<ContainerClaims, NodeAccessError> {
        let claims = ContainerClaims::verify(token, self.keys()?.container.iter())
            .map_err(|cause| NodeAccessError::ContainerToken { entry, cause })?;
        self.check_node(&claims.node)?;
        Ok(claims)
    }

    fn check_start(&self, caller: &NodeClaims, claims: &ContainerClaims, launch: &Launch) -> Result<(), StartError> {
        if caller.attempt.application() != claims.id.application() {
            return Err(StartError::OtherApplication);
        }
        if self.knows(claims.id) {
            return Err(StartError::AlreadyStarted);
        }
        if claims.expires < self.date() {
            return Err(StartError::TokenExpired { expired: claims.expires, now: self.date() });
        }
        if self.keys.as_ref().is_none_or(|keys| keys.rm_started != claims.rm_started) {
            return Err(StartError::EarlierResourceManager);
        }
        resources::check_launch(launch)?;
        if self.is_registered() { Ok(()) } else { Err(StartError::ShuttingDown) }
    }

    /// Whose token this is, for any call but a start. The key of the attempt's last start is good for these even
    /// once it is retired, since an AM gets a new token only with a new container.
    fn caller(&self, token: &NmToken) -> Result<ApplicationId, NodeAccessError> {
        let claims = match verify(token, self.keys()?.node.iter()) {
            Err(TokenError::UnknownKey) => self.verify_with_start_key(token),
            verified => verified.map(|(claims, _)| claims),
        };
        let claims = claims.map_err(NodeAccessError::NmToken)?;
        self.check_node(&claims.node)?;
        Ok(claims.attempt.application())
    }

    fn verify_with_start_key(&self, token: &NmToken) -> Result<NodeClaims, TokenError> {
        let keys = self.applications.values().flat_map(|application| &application.start_keys);
        let (claims, key) = verify(token, keys.map(|(_, key)| key))?;
        let mut own = self.applications.get(&claims.attempt.application()).into_iter().flat_map(|it| &it.start_keys);
        let is_its_own = own.any(|(attempt, own)| *attempt == claims.attempt && own == key);
        if is_its_own { Ok(claims) } else { Err(TokenError::UnknownKey) }
    }

    fn keys(&self) -> Result<&Keys, NodeAccessError> {
        self.keys.as_ref().ok_or(NodeAccessError::NotReady)
    }

    fn check_node(&self, token_for: &NodeId) -> Result<(), NodeAccessError> {
        if token_for == self.id() {
            return Ok(());
        }
        Err(NodeAccessError::WrongNode { token_for: token_for.clone(), node: self.id().clone() })
    }

    fn knows(&self, id: ContainerId) -> bool {
        self.containers.contains_key(&id) || self.forgotten.contains(id)
    }
}

/// A token's claims, and which of `keys` signed them.
fn verify<'k>(
    token: &NmToken,
    mut keys: impl Iterator<Item = &'k MasterKey>,
) -> Result<(NodeClaims, &'k MasterKey), TokenError> {
    let named = KeyId::of_token(token.token.as_bytes());
    let key = keys.find(|key| Some(key.id()) == named);
    Ok((NodeClaims::verify(token, key)?, key.ok_or(TokenError::UnknownKey)?))
}
