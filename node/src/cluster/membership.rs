//! The registry of live nodes.

use std::collections::BTreeSet;
use std::convert::Infallible;

use async_trait::async_trait;
use tokio::sync::watch;

use crate::model::{NodeAddress, Result};

/// The nodes that hold a lease, or `None` while that is not known.
pub type MemberSet = watch::Sender<Option<BTreeSet<NodeAddress>>>;

/// A registry in which each live node holds a lease.
#[async_trait]
pub trait Membership: Send + Sync + 'static {
    /// Registers the node, keeps its lease, and keeps `member_set` current. Fails as soon as any of that is uncertain.
    /// Any code but `Unavailable` means that the node's settings are wrong.
    async fn maintain_lease(
        &self,
        cluster: &str,
        node: &NodeAddress,
        member_set: &MemberSet,
    ) -> Result<Infallible>;

    /// Removes a node's registration before its lease runs out.
    async fn evict(&self, cluster: &str, node: &NodeAddress) -> Result<()>;
}

/// The membership of a node that has its store to itself.
pub(crate) struct SingleNodeMembership;

#[async_trait]
impl Membership for SingleNodeMembership {
    async fn maintain_lease(
        &self,
        _: &str,
        node: &NodeAddress,
        member_set: &MemberSet,
    ) -> Result<Infallible> {
        member_set.send_replace(Some([node.clone()].into()));
        std::future::pending().await
    }

    async fn evict(&self, _: &str, _: &NodeAddress) -> Result<()> {
        Ok(())
    }
}
