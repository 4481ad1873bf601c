//! Leases that run out, as etcd's do.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::world::{InjectedFault, Process};
use tassel_node::testing::model::NodeAddress;
use tassel_node::testing::{MemberSet, Membership};
use tassel_node::{Error, Result};

const LEASE: Duration = Duration::from_secs(3);
const RENEW_PERIOD: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Leases {
    ends: Mutex<BTreeMap<NodeAddress, Instant>>,
    changed: Notify,
}

impl Leases {
    pub fn revoke(&self, is_revoked: impl Fn(&NodeAddress) -> bool) {
        self.ends.lock().retain(|node, _| !is_revoked(node));
        self.changed.notify_waiters();
    }
}

impl Process {
    async fn reach_etcd(&self) -> Result<()> {
        self.awake().await;
        self.world.travel().await;
        if self.world.has(InjectedFault::NoEtcd(self.host)) {
            self.world.rng.wait(1..1500).await;
            return Err(Error::unavailable("etcd did not answer"));
        }
        Ok(())
    }
}

#[async_trait]
impl Membership for Process {
    async fn maintain_lease(&self, _: &str, node: &NodeAddress, roster: &MemberSet) -> Result<Infallible> {
        let leases = &self.world.leases;
        self.reach_etcd().await?;
        leases.ends.lock().insert(node.clone(), Instant::now() + LEASE);
        leases.changed.notify_waiters();
        loop {
            let changed = leases.changed.notified();
            let members = {
                let mut ends = leases.ends.lock();
                ends.retain(|_, end| Instant::now() < *end);
                *ends.get_mut(node).ok_or(Error::unavailable("the lease has expired"))? =
                    Instant::now() + LEASE;
                Some(ends.keys().cloned().collect())
            };
            self.reach_etcd().await?;
            roster.send_if_modified(|known| std::mem::replace(known, members) != *known);
            _ = timeout(RENEW_PERIOD, changed).await;
            self.reach_etcd().await?;
        }
    }

    async fn evict(&self, _: &str, node: &NodeAddress) -> Result<()> {
        self.reach_etcd().await?;
        self.world.leases.revoke(|member| member == node);
        Ok(())
    }
}
