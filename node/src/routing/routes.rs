//! Who owns each partition, as the store last said.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{RwLock, RwLockReadGuard};
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use crate::model::{Error, NodeAddress, PARTITIONS, Partition};
use crate::store::Owner;

#[derive(Default, PartialEq)]
pub(super) struct Routes {
    owners: Vec<Option<NodeAddress>>,
    /// The other nodes that own something.
    peers: BTreeSet<NodeAddress>,
}

impl Routes {
    pub fn find_remote_owner(&self, partition: Partition, node_id: &Arc<str>) -> Option<&NodeAddress> {
        self.owners.get(usize::from(partition))?.as_ref().filter(|owner| owner.id != *node_id)
    }
}

#[derive(Default)]
pub(crate) struct RouteTable {
    node_id: Arc<str>,
    routes: RwLock<Routes>,
    /// A `watch` would wake its waiters in a random order, and a simulation could not be repeated.
    changed: Notify,
    /// Notified when a call finds the routes wrong, or a peer says that they are.
    pub stale: Notify,
    is_isolated: AtomicBool,
    isolated: Notify,
}

impl RouteTable {
    pub fn new(node_id: Arc<str>) -> Self {
        Self { node_id, ..Self::default() }
    }

    pub fn set_owners(&self, owners: &[Owner]) {
        let mut routes = Routes { owners: vec![None; PARTITIONS.into()], peers: BTreeSet::new() };
        for Owner { partition, node, .. } in owners {
            routes.owners[usize::from(*partition)] = Some(node.clone());
            routes.peers.extend((node.id != self.node_id).then(|| node.clone()));
        }
        let mut current = self.routes.write();
        if *current != routes {
            *current = routes;
            drop(current);
            self.changed.notify_waiters();
        }
    }

    pub(super) fn read(&self) -> RwLockReadGuard<'_, Routes> {
        self.routes.read()
    }

    /// Ends once the routes have changed since this call.
    pub fn wait_for_change(&self) -> Notified<'_> {
        self.changed.notified()
    }

    /// The other nodes that own something.
    pub fn list_peers(&self) -> BTreeSet<NodeAddress> {
        self.routes.read().peers.clone()
    }

    pub(super) async fn wait_until_deposed(&self, peer: &NodeAddress) {
        let mut changed = self.wait_for_change();
        while self.routes.read().peers.contains(peer) {
            changed.await;
            changed = self.wait_for_change();
        }
    }

    /// A node without the store cannot learn who takes over from it, so its callers should use another node.
    pub fn set_cut_off(&self, is_cut_off: bool) {
        let is_isolated = is_cut_off && !self.routes.read().peers.is_empty();
        self.is_isolated.store(is_isolated, Ordering::SeqCst);
        if is_isolated {
            self.isolated.notify_waiters();
        }
    }

    pub fn is_isolated(&self) -> bool {
        self.is_isolated.load(Ordering::SeqCst)
    }

    /// Ends once callers and workers should go to another node.
    pub async fn wait_until_isolated(&self) -> Error {
        let isolated = self.isolated.notified();
        if !self.is_isolated() {
            isolated.await;
        }
        Error::unavailable("this node is cut off from the store")
    }
}
