//! The cluster's ledger of particular GPUs and ports.

use std::{collections::BTreeMap, mem, net::IpAddr};

use super::{Cluster, Platform};
use crate::{
    am::{Claim, ClaimRequest},
    protocol::{RmCall, RmReply},
    records::{ContainerId, Text},
};

impl<P: Platform> Cluster<P> {
    pub(super) fn claim(
        &mut self,
        container: ContainerId,
        host: &str,
        wanted: &ClaimRequest,
    ) -> Result<Option<Claim>, Text> {
        let address = self.locate(host)?.address;
        self.sweep_claims(address);
        Ok(self.ledger.claim(container, host, address, wanted))
    }

    pub(super) fn claims(&mut self) -> BTreeMap<Text, Claim> {
        let mut claims = BTreeMap::new();
        for index in 0..self.nodes.len() {
            let (host, address) = (self.nodes[index].id.host.clone(), self.platform.address(index));
            self.sweep_claims(address);
            let taken = self.ledger.taken(&host, address);
            if taken != Claim::default() {
                claims.insert(host, taken);
            }
        }
        claims
    }

    fn sweep_claims(&mut self, address: IpAddr) {
        let mut ledger = mem::take(&mut self.ledger);
        ledger.sweep(address, |container, host| self.keeps_claim(container, host));
        self.ledger = ledger;
    }

    /// A claim lasts until both the node and the ResourceManager have done with its container. Either can be the later:
    /// a released container's process takes time to stop, and one on a node that is cut off runs on.
    fn keeps_claim(&mut self, container: ContainerId, host: &str) -> bool {
        if self.processes.contains_key(&container)
            || self.rm().is_some_and(|rm| rm.is_live(container))
            || self.node_containers(host).is_some_and(|mut on_node| on_node.any(|id| id == container))
        {
            return true;
        }
        if self.rm.machine.is_err() || self.rm().is_some() {
            return self.rm.machine.is_err();
        }
        // The ResourceManager is the user's own.
        let listed = self.ask_rm(RmCall::Containers { user: self.user.clone(), attempt: container.attempt() });
        matches!(listed, RmReply::Containers(Ok(live)) if live.binary_search_by_key(&container, |it| it.id).is_ok())
    }
}
