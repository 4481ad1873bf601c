//! Accepts a peer's requests only if it uses this node's store.
//!
//! A restored copy of a database has the original's cluster id, and lists the original's nodes as owners. But a node's
//! id is new with each process, and is written only to the store that it uses.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::RwLock;

use crate::store::{ControlStore, StoreResult};

#[derive(Default)]
pub(crate) struct KnownSenders {
    node_ids: RwLock<BTreeSet<Arc<str>>>,
    /// A new peer's first requests share one lookup.
    lookup: tokio::sync::Mutex<()>,
}

impl KnownSenders {
    /// Whether `node_id` has a lane in the store. Only an unknown id costs a lookup.
    pub async fn contains(&self, store: &dyn ControlStore, node_id: &str) -> StoreResult<bool> {
        let is_known = || self.node_ids.read().contains(node_id);
        if is_known() {
            return Ok(true);
        }
        let _lookup = self.lookup.lock().await;
        if !is_known() {
            let nodes = store.list_nodes().await?;
            *self.node_ids.write() = nodes.into_iter().map(|node| node.id).collect();
        }
        Ok(is_known())
    }
}
