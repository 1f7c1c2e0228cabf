//! Checks asks and converts them for the books.

use super::ResourceManager;
use crate::{
    protocol::{AskError, SubmitError},
    records::{Container, ExecutionType, MasterRequest, Place, ResourceRequest, Text},
    scheduler::{Amounts, AskKey, AskUpdate, Entry},
};

/// The label, if it is any but the default partition's.
pub(super) fn unknown_label(label: Option<&Text>) -> Option<Text> {
    label.filter(|label| !label.trim().is_empty()).cloned()
}

impl ResourceManager {
    /// The configured maximum, capped by the largest node once the nodes have had time to register.
    pub(super) fn maximum_allocation(&self) -> Amounts {
        let has_waited = self.now.since(self.started) >= self.config.scheduling_wait;
        match self.books().largest_node().filter(|_| has_waited) {
            Some(largest) => self.maximum.zip_with(&largest, i64::min),
            None => self.maximum.clone(),
        }
    }

    pub(super) fn convert_ask(&self, ask: &ResourceRequest, maximum: &Amounts) -> Result<AskUpdate, AskError> {
        let types = self.books().types();
        let size = Amounts::from_resource(&ask.resource, types)?;
        if !size.fits(maximum) {
            return Err(AskError::OverMaximum { asked: ask.resource.clone(), maximum: maximum.to_resource(types) });
        }
        if let Some(label) = unknown_label(ask.node_label.as_ref()) {
            return Err(AskError::UnknownLabel(label));
        }
        if ask.execution_type != ExecutionType::Guaranteed {
            return Err(AskError::Opportunistic);
        }
        let size = self.scheduler.policy().normalize(&size, maximum, self.books());
        let entry = Entry { size, count: ask.count, relax: ask.relax_locality };
        Ok(AskUpdate { key: AskKey::new(ask.priority, ask.request_id), place: ask.place.clone(), entry })
    }

    /// The asks for an ApplicationMaster's container: one guaranteed container, at priority 0.
    pub(super) fn master_asks(&self, master: &MasterRequest, maximum: &Amounts) -> Result<Vec<AskUpdate>, SubmitError> {
        let asks = match master {
            MasterRequest::Unmanaged => return Ok(Vec::new()),
            MasterRequest::Sized(size) => &[ResourceRequest::new(size.clone(), 1)][..],
            MasterRequest::Placed(asks) => asks,
        };
        let anywhere: Vec<_> = asks.iter().filter(|ask| ask.place == Place::Any).collect();
        let [any] = anywhere[..] else { return Err(SubmitError::MasterAsks(anywhere.len())) };
        let template = ResourceRequest::new(any.resource.clone(), 1).request_id(Container::MASTER_REQUEST_ID);
        let convert = |ask: &ResourceRequest| {
            let ask = ResourceRequest { node_label: ask.node_label.clone(), ..template.clone() }
                .at(ask.place.clone())
                .relax_locality(ask.relax_locality);
            Ok(self.convert_ask(&ask, maximum)?)
        };
        asks.iter().map(convert).collect()
    }
}
