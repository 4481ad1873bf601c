//! What concerns the whole cluster: its nodes, the map of owners, its time and its definitions.

use std::time::Duration;

use async_trait::async_trait;
use tassel_engine::Time;

use super::{Definition, Owner, StoreResult};
use crate::model::NodeAddress;

#[async_trait]
pub trait ControlStore: Send + Sync + 'static {
    /// Made when the store was created.
    fn cluster_id(&self) -> &str;

    /// The store's time since the Unix epoch. It fails if the server is read-only, or now holds another store.
    async fn get_time(&self) -> StoreResult<Duration>;

    /// The partitions that some lane owns, in order.
    async fn list_owners(&self) -> StoreResult<Vec<Owner>>;

    /// The nodes that have a lane, in order.
    async fn list_nodes(&self) -> StoreResult<Vec<NodeAddress>>;

    /// Removes these nodes' lanes, except any that own a partition. A removed lane's token is stale.
    async fn forget_nodes(&self, nodes: &[NodeAddress]) -> StoreResult<()>;

    /// For each name and text, stores the next version unless the newest has this text: for all of them, or for none.
    /// Returns each newest version, and whether it is new.
    async fn deploy_all(&self, texts: &[(&str, &str)], now: Time) -> StoreResult<Vec<(Definition, bool)>>;

    /// Removes some requests and published messages that expired before `now`, and lanes that own nothing and
    /// were deposed. Returns whether more may be left.
    async fn purge(&self, now: Time) -> StoreResult<bool>;

    /// The newest version of each workflow that has one with a serial above `after`, by serial.
    async fn list_definitions_since(&self, after: u64) -> StoreResult<Vec<Definition>>;

    async fn get_definition(&self, name: &str, version: u32) -> StoreResult<Option<Definition>>;
}
