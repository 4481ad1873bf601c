//! Decides who should own each partition. Safety never rests on this: the store's fence decides who may write.

mod assignment;
mod balancer;
mod etcd;
pub(crate) mod membership;
mod senders;
mod store_clock;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

pub(crate) use self::balancer::Balancer;
pub use self::etcd::Etcd;
pub(crate) use self::membership::{MemberSet, Membership, SingleNodeMembership};
use self::senders::KnownSenders;
pub(crate) use self::store_clock::StoreClock;
use crate::background::PURGE_PERIOD;
use crate::catalog::Catalog;
use crate::lane::Lanes;
use crate::model::{Code, Error, NodeAddress, PARTITIONS, Result};
use crate::peer::{Condition, PeerClient, PeerError, Ping};
use crate::routing::Router;
use crate::store::{ControlStore, StoreResult};
use crate::telemetry::Metrics;

const PING_TIMEOUT: Duration = Duration::from_millis(500);
const REMINDER_PERIOD: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_millis(200);
/// The time between two readings of the routes. It grows while calls keep failing and the routes stay the same.
const MIN_ROUTES_DELAY: Duration = Duration::from_millis(10);
const MAX_ROUTES_DELAY: Duration = Duration::from_millis(160);

pub(crate) struct ClusterServices {
    pub node: NodeAddress,
    pub store: Arc<dyn ControlStore>,
    pub catalog: Arc<Catalog>,
    pub lanes: Arc<Lanes>,
    pub router: Arc<Router>,
    pub peers: Arc<PeerClient>,
    pub metrics: Arc<Metrics>,
}

/// This node's part in the cluster.
pub(crate) struct Cluster {
    services: ClusterServices,
    membership: Arc<dyn Membership>,
    member_set: MemberSet,
    /// The member set's entries that the store confirms. Peers get this node's token, so etcd's word is not enough.
    confirmed: Mutex<BTreeSet<NodeAddress>>,
    /// Why the node last lost its lease.
    lease_error: watch::Sender<Option<Error>>,
    pub condition: watch::Sender<Condition>,
    /// The store's latest error, while the condition is `CutOff`.
    pub cut_off_cause: Mutex<String>,
    /// The nodes that the store lists only because it is a copy of theirs.
    foreign: Mutex<BTreeSet<NodeAddress>>,
    senders: KnownSenders,
    /// Asks the balancer for another round.
    round_requested: Notify,
}

impl Cluster {
    pub fn new(services: ClusterServices, membership: Arc<dyn Membership>) -> Arc<Self> {
        let (member_set, confirmed, lease_error, cut_off_cause, foreign, senders, round_requested) =
            Default::default();
        let condition = watch::Sender::new(Condition::Serving);
        Arc::new(Self {
            services,
            membership,
            member_set,
            confirmed,
            lease_error,
            condition,
            cut_off_cause,
            foreign,
            senders,
            round_requested,
        })
    }

    /// Holds a lease for as long as this node can serve.
    pub async fn maintain_lease(self: Arc<Self>) {
        let (cluster, node) = (self.services.store.cluster_id(), &self.services.node);
        let mut condition = self.condition.subscribe();
        loop {
            _ = condition.wait_for(|condition| *condition == Condition::Serving).await;
            tokio::select! {
                biased;
                () = async { _ = condition.wait_for(|condition| *condition != Condition::Serving).await } => {
                    self.member_set.send_replace(None);
                    _ = self.membership.evict(cluster, node).await;
                }
                Err(error) = self.membership.maintain_lease(cluster, node, &self.member_set) => {
                    if self.member_set.send_replace(None).is_some() {
                        self.services.metrics.leases_lost.inc();
                        tracing::warn!(%error, "lost the lease; still serving, and registering again");
                    } else {
                        sleep(RETRY_DELAY).await;
                    }
                    self.lease_error.send_replace(Some(error));
                }
            }
        }
    }

    /// Waits for the first lease, however long that takes, unless the registry refuses this node.
    pub async fn wait_until_joined(&self) -> Result<()> {
        let (mut member_set, mut lease_error, mut reminder) =
            (self.member_set.subscribe(), self.lease_error.subscribe(), Instant::now());
        loop {
            tokio::select! {
                biased;
                _ = member_set.wait_for(Option::is_some) => return Ok(()),
                _ = lease_error.changed() => {}
            }
            match lease_error.borrow_and_update().clone() {
                Some(error) if error.code != Code::Unavailable => {
                    return Err(Error::new(error.code, format!("cannot join the cluster: {error}")));
                }
                Some(error) if Instant::now() >= reminder => {
                    tracing::warn!(%error, "waiting for etcd");
                    reminder = Instant::now() + REMINDER_PERIOD;
                }
                _ => {}
            }
        }
    }

    /// Reads the routes again whenever a call finds them wrong. It never waits for a peer, as the balancer may.
    pub async fn refresh_routes(self: Arc<Self>) {
        let (routes, mut delay) = (&self.services.router.routes, MIN_ROUTES_DELAY);
        loop {
            let (routes_changed, idle_since) = (routes.wait_for_change(), Instant::now());
            routes.stale.notified().await;
            let is_first_failure = idle_since.elapsed() > MAX_ROUTES_DELAY;
            self.round_requested.notify_one();
            self.read_routes().await;
            sleep(MIN_ROUTES_DELAY).await;
            let is_moving = timeout(delay - MIN_ROUTES_DELAY, routes_changed).await.is_ok();
            delay = if is_first_failure || is_moving {
                MIN_ROUTES_DELAY
            } else {
                (delay * 2).min(MAX_ROUTES_DELAY)
            };
        }
    }

    async fn read_routes(&self) {
        if let Ok(owners) = self.services.store.list_owners().await {
            self.services.router.routes.set_owners(&owners);
        }
    }

    /// Hands over every partition. The node can still forward calls afterwards.
    pub async fn leave(&self) {
        let peers = self.list_peers();
        self.condition.send_replace(Condition::Leaving);
        self.services.lanes.release_partitions(&Vec::from_iter(0..PARTITIONS)).await;
        self.ping_peers(&peers, Ping { rebalance: true, deployed: false }).await;
        self.read_routes().await;
        _ = self.membership.evict(self.services.store.cluster_id(), &self.services.node).await;
    }

    /// Checks the member set's new entries against the store, and returns the members if the member set is current.
    async fn confirm_members(&self) -> StoreResult<Option<BTreeSet<NodeAddress>>> {
        let Some(mut members) = self.member_set.borrow().clone() else { return Ok(None) };
        let mut known = self.confirmed.lock().clone();
        known.insert(self.services.node.clone());
        if !members.is_subset(&known) {
            known.extend(self.services.store.list_nodes().await?);
            members.retain(|member| known.contains(member));
        }
        self.confirmed.lock().clone_from(&members);
        Ok(Some(members))
    }

    /// One node purges for all.
    pub async fn run_node_purges(self: Arc<Self>) {
        loop {
            sleep(PURGE_PERIOD).await;
            if self.services.lanes.is_elected() {
                _ = self.remove_departed_nodes().await;
            }
        }
    }

    /// Removes the idle lanes of nodes without a lease. One that still runs finds that out, and registers again.
    async fn remove_departed_nodes(&self) -> StoreResult<()> {
        let mut departed = self.services.store.list_nodes().await?;
        let Some(member_set) = self.member_set.borrow().clone() else { return Ok(()) };
        departed.retain(|node| !member_set.contains(node));
        if departed.is_empty() { Ok(()) } else { self.services.store.forget_nodes(&departed).await }
    }

    /// The nodes that hold a lease, and use this store.
    pub fn list_members(&self) -> BTreeSet<NodeAddress> {
        let (confirmed, foreign) = (self.confirmed.lock(), self.foreign.lock());
        let is_member = |node: &&NodeAddress| confirmed.contains(node) && !foreign.contains(node);
        self.member_set.borrow().iter().flatten().filter(is_member).cloned().collect()
    }

    /// The other nodes that hold a lease or own a partition.
    pub fn list_peers(&self) -> BTreeSet<NodeAddress> {
        let mut peers = self.services.router.routes.list_peers();
        peers.extend(self.list_members());
        peers.remove(&self.services.node);
        peers
    }

    /// Pings peers, and returns each one's condition.
    pub async fn ping_peers(
        &self,
        peers: &BTreeSet<NodeAddress>,
        ping: Ping,
    ) -> Vec<Result<Condition, PeerError>> {
        let create_timeout_error =
            |_| PeerError::Silent(format!("the ping timed out after {PING_TIMEOUT:?}"));
        let ping_peer = async |peer| {
            timeout(PING_TIMEOUT, self.services.peers.ping(peer, ping)).await.map_err(create_timeout_error)?
        };
        join_all(Vec::from_iter(peers.iter().map(&ping_peer))).await
    }

    /// Whether a peer with this id uses this node's store.
    pub async fn is_known_sender(&self, node_id: &str) -> StoreResult<bool> {
        self.senders.contains(&*self.services.store, node_id).await
    }

    pub async fn handle_ping(&self, ping: Ping) -> Condition {
        if ping.rebalance {
            // The round reads the routes too, and does not wait out their pause.
            self.round_requested.notify_one();
            self.services.router.routes.stale.notify_one();
        }
        if ping.deployed {
            _ = self.services.catalog.refresh().await;
        }
        *self.condition.borrow()
    }
}
