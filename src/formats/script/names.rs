//! Turns a script's names and lists of amounts into records, and back.

use serde_json::{Value, json};

use super::StepError;
use crate::{
    collections::Map,
    records::{ApplicationId, Container, ContainerId, ExecutionType, Resource, ResourceTypes},
};

#[derive(Debug, Default)]
pub(super) struct Names {
    types: ResourceTypes,
    applications: Map<String, ApplicationId>,
    /// Each application's name, and how many of its containers have been seen.
    owners: Map<ApplicationId, (String, usize)>,
    containers: Map<String, Container>,
    seen: Map<ContainerId, String>,
}

impl Names {
    pub(super) fn new(types: ResourceTypes) -> Self {
        Self { types, ..Self::default() }
    }

    pub(super) fn add_application(&mut self, name: String, id: ApplicationId) {
        self.owners.insert(id, (name.clone(), 0));
        self.applications.insert(name, id);
    }

    pub(super) fn application(&self, name: &str) -> Result<ApplicationId, StepError> {
        self.applications.get(name).copied().ok_or_else(|| StepError::UnknownApplication(name.to_owned()))
    }

    pub(super) fn container(&self, name: &str) -> Result<&Container, StepError> {
        self.containers.get(name).ok_or_else(|| StepError::UnknownContainer(name.to_owned()))
    }

    /// A container as it was last described.
    pub(super) fn latest(&self, id: ContainerId) -> Option<&Container> {
        self.containers.get(self.seen(id)?)
    }

    pub(super) fn seen(&self, id: ContainerId) -> Option<&str> {
        self.seen.get(&id).map(String::as_str)
    }

    pub(super) fn name(&self, id: ContainerId) -> &str {
        self.seen(id).unwrap_or("unseen")
    }

    /// Describes a grant, and names it after its application and the order in which it was first seen.
    pub(super) fn describe(&mut self, container: &Container) -> Value {
        let name = self.seen.entry(container.id).or_insert_with(|| {
            let (application, count) = self.owners.entry(container.id.application()).or_default();
            *count += 1;
            format!("{application}/{count}")
        });
        let name = name.clone();
        self.containers.insert(name.clone(), container.clone());
        let mut fields = json!({ "id": container.request_id,
            "name": name,
            "node": container.node.host,
            "priority": container.priority,
            "resource": self.amounts(&container.resource),
        });
        if container.execution_type == ExecutionType::Opportunistic {
            fields["opportunistic"] = true.into();
        }
        if container.version > 0 {
            fields["version"] = container.version.into();
        }
        if let Some(tags) = &container.tags {
            fields["tags"] = json!(**tags);
        }
        fields
    }

    pub(super) fn amounts(&self, resource: &Resource) -> Vec<i64> {
        let custom = self.types.custom().iter().map(|kind| resource.get(&kind.name));
        [resource.memory_mb, resource.vcores].into_iter().chain(custom).collect()
    }

    pub(super) fn resource(&self, amounts: &[i64]) -> Result<Resource, StepError> {
        let types = self.types.custom().len() + 2;
        if amounts.len() > types {
            return Err(StepError::TooManyAmounts { given: amounts.len(), types });
        }
        let custom = self.types.custom().iter().map(|kind| kind.name.as_str());
        let names = [Resource::MEMORY, Resource::VCORES].into_iter().chain(custom);
        Ok(names.zip(amounts).fold(Resource::ZERO, |resource, (name, &amount)| resource.with(name, amount)))
    }
}
