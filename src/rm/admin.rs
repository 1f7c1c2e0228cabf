//! What an operator can change or ask while the ResourceManager runs.

use std::collections::BTreeMap;

use super::{Record, ResourceManager, RmAt, stored};
use crate::{
    protocol::ApplicationError,
    records::{ApplicationId, NodeId, NodeState, Resource, ResourceError, Text},
    scheduler::{Amounts, Partition, Pending, Policy, Refresh, Transaction},
};

/// Why an operator's change was refused. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AdminError {
    /// The node is not registered.
    #[error("the node {0} is not registered")]
    UnknownNode(NodeId),
    /// The label is not among [`RmConfig::node_labels`](super::RmConfig::node_labels).
    #[error("the cluster has no node label {0:?}")]
    UnknownLabel(Text),
    /// An attribute's name is empty, or has more than letters, digits and `-_.`.
    #[error("{0:?} cannot name an attribute: use letters, digits, - _ and .")]
    AttributeName(Text),
    /// The capacity cannot be counted.
    #[error(transparent)]
    Resource(#[from] ResourceError),
    /// With it, the cluster would be more than the books can add up.
    #[error("the cluster's capacity would be above the limit of 2^60")]
    ClusterTooLarge,
}

/// Why a policy's settings were not replaced. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RefreshError<E> {
    /// The ResourceManager runs a policy of another type.
    #[error("the scheduling policy is not a {0}")]
    OtherPolicy(&'static str),
    /// The policy refused them.
    #[error(transparent)]
    Refused(E),
}

impl RmAt<'_> {
    /// Changes a node's capacity until it next registers. Its containers stay, even if they no longer fit.
    pub fn resize_node(&mut self, id: &NodeId, capacity: &Resource) -> Result<(), AdminError> {
        self.serve(|rm| {
            let node = rm.active_node(id).ok_or_else(|| AdminError::UnknownNode(id.clone()))?;
            let capacity = Amounts::from_resource(capacity, rm.books().types())?;
            rm.check_capacity(Some(node), &capacity).or(Err(AdminError::ClusterTooLarge))?;
            rm.nodes[node].capacity = capacity.clone();
            rm.follow_plans_soon();
            match (rm.nodes[node].state, rm.nodes[node].key) {
                // As in Hadoop, the policy hears of this even if the capacity is the same.
                (NodeState::Running, Some(key)) => _ = rm.scheduler.resize_node(key, capacity),
                _ => rm.update_capacity(node),
            }
            Ok(())
        })
    }

    /// Gives a host's nodes, present and future, a label; the empty one for none. It is stored.
    pub fn label_host(&mut self, host: &str, label: &str) -> Result<(), AdminError> {
        self.serve(|rm| {
            let partition = rm.books().find_partition(label).ok_or_else(|| AdminError::UnknownLabel(label.into()))?;
            let key = format!("{}{host}", stored::LABEL_PREFIX);
            if partition == Partition::DEFAULT {
                rm.host_partitions.swap_remove(host);
                rm.persist(|_| Record::Delete { key }, None);
            } else {
                rm.host_partitions.insert(host.into(), partition);
                rm.persist(|_| stored::put(key, &label), None);
            }
            for node in rm.active_nodes_of(host) {
                if let Some(key) = rm.nodes[node].key {
                    rm.scheduler.label_node(key, partition).expect("the node and the partition are in the books");
                }
            }
            rm.follow_plans_soon();
            Ok(())
        })
    }

    /// Replaces the attributes that a host's nodes, present and future, have beside their own. They are stored.
    pub fn set_host_attributes(&mut self, host: &str, attributes: &[(&str, &str)]) -> Result<(), AdminError> {
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if let Some((name, _)) = attributes.iter().find(|(name, _)| !is_name(name)) {
            return Err(AdminError::AttributeName((*name).into()));
        }
        self.serve(|rm| {
            let (key, all) =
                (format!("{}{host}", stored::ATTRIBUTES_PREFIX), BTreeMap::from_iter(attributes.iter().copied()));
            if all.is_empty() {
                rm.host_attributes.remove(host);
                rm.persist(|_| Record::Delete { key }, None);
            } else {
                rm.host_attributes
                    .insert(host.into(), all.iter().map(|(&name, &value)| (name.into(), value.into())).collect());
                rm.persist(|_| stored::put(key, &all), None);
            }
            rm.active_nodes_of(host).into_iter().for_each(|node| rm.apply_attributes(node));
            Ok(())
        })
    }

    /// Replaces the settings of the scheduling policy, which must be a `P`.
    pub fn refresh<P: Refresh>(&mut self, config: P::Config) -> Result<(), RefreshError<P::Error>> {
        let outcome = self.update_policy(|policy: &mut P, txn| policy.refresh(config, txn));
        self.serve(ResourceManager::find_plans);
        outcome.ok_or(RefreshError::OtherPolicy(std::any::type_name::<P>()))?.map_err(RefreshError::Refused)
    }

    /// `None` if the policy is no `P`.
    pub(crate) fn update_policy<P: Policy, T>(
        &mut self,
        change: impl FnOnce(&mut P, &mut Transaction<'_>) -> T,
    ) -> Option<T> {
        self.serve(|rm| {
            let outcome = rm.scheduler.update_policy(change);
            rm.act_on_decisions();
            outcome
        })
    }
}

impl ResourceManager {
    /// The scheduling policy, if it is a `P`, for figures of its own.
    pub fn policy<P: Policy>(&self) -> Option<&P> {
        self.scheduler.policy_as()
    }

    /// Each of an application's open asks, its ApplicationMaster's own included, with what stands in its way.
    pub fn why_pending(&self, id: ApplicationId) -> Result<Vec<Pending>, ApplicationError> {
        let app = self.find_application(id)?;
        let mut pending = self.apps[app].key.map(|key| self.scheduler.why_pending(key)).unwrap_or_default();
        pending.append(&mut self.extras_pending(app, id));
        Ok(pending)
    }
}
