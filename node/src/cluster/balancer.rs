//! Brings the store's map of owners toward the fair shares, one round at a time.
//!
//! A live owner gives a partition up itself, and only to a node that it can reach. A partition is taken by
//! force only from a node that has no lease and does not answer. So neither a wiped etcd, nor a firewall, nor
//! a wrong address makes live nodes depose each other for ever.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use tokio::time::{Instant, sleep, timeout};

use super::assignment::assign_partitions;
use super::{Cluster, StoreClock};
use crate::lane::STORE_FAILURE_TIMEOUT;
use crate::model::{NodeAddress, PARTITIONS, Partition};
use crate::peer::{Condition, PeerError, Ping};
use crate::store::{Claim, Owner, StoreError, StoreResult};

const ROUND_PERIOD: Duration = Duration::from_secs(1);
const ROUND_PAUSE: Duration = Duration::from_millis(10);
const FIRST_ROUND_TRIES: usize = 5;
const STORE_TIMEOUT: Duration = Duration::from_millis(1500);
const RETRY_DELAY: Duration = Duration::from_millis(100);
/// How long a node that has found the store again gives its peers to find it too.
const STORE_GRACE: Duration = Duration::from_secs(2);
/// The least time between two evictions of one peer.
const EVICTION_PAUSE: Duration = Duration::from_secs(30);

type Health = BTreeMap<NodeAddress, Result<Condition, PeerError>>;

pub(crate) struct Balancer {
    cluster: Arc<Cluster>,
    clock: Arc<StoreClock>,
    /// The members as last known.
    members: BTreeSet<NodeAddress>,
    /// The peers that have answered since they were last evicted.
    reached: BTreeSet<NodeAddress>,
    /// Why members do not answer, and for how many rounds that has been the cause.
    unreachable: BTreeMap<NodeAddress, (String, u64)>,
    evicted: BTreeMap<NodeAddress, Instant>,
    /// The peers that did not find this node in their store in the last round, although it was in its own.
    suspected_foreign: BTreeSet<NodeAddress>,
    failing_since: Option<Instant>,
    last_failure: Option<Instant>,
}

impl Balancer {
    pub fn new(cluster: Arc<Cluster>, clock: Arc<StoreClock>) -> Self {
        let (members, reached, unreachable, evicted, suspected_foreign, failing_since, last_failure) =
            Default::default();
        Self {
            cluster,
            clock,
            members,
            reached,
            unreachable,
            evicted,
            suspected_foreign,
            failing_since,
            last_failure,
        }
    }

    pub async fn run(mut self) {
        let cluster = self.cluster.clone();
        let mut member_set = cluster.member_set.subscribe();
        member_set.mark_changed();
        loop {
            let period = if self.failing_since.is_some() { RETRY_DELAY } else { ROUND_PERIOD };
            tokio::select! {
                biased;
                _ = member_set.changed() => {}
                () = cluster.round_requested.notified() => {}
                () = sleep(period) => {}
            }
            let started_at = Instant::now();
            match self.run_round().await {
                Ok(()) => self.failing_since = None,
                Err(error) => self.record_store_failure(&error, started_at),
            }
            sleep(ROUND_PAUSE).await;
        }
    }

    /// One late answer is not enough: a node that is only short of CPU would give up its partitions.
    fn record_store_failure(&mut self, error: &StoreError, started_at: Instant) {
        self.last_failure = Some(Instant::now());
        let is_lasting = self.failing_since.is_some_and(|since| since.elapsed() >= STORE_FAILURE_TIMEOUT)
            || self.cluster.services.lanes.write_health.check().is_err();
        self.failing_since.get_or_insert(started_at);
        *self.cluster.cut_off_cause.lock() = error.to_string();
        if is_lasting && self.change_condition(Condition::Serving, Condition::CutOff) {
            self.cluster.services.router.routes.set_cut_off(true);
            tracing::error!(%error, "giving up the lease until the store is back");
        }
    }

    fn change_condition(&self, from: Condition, to: Condition) -> bool {
        self.cluster.condition.send_if_modified(|now| *now == from && std::mem::replace(now, to) == from)
    }

    /// A machine on which everything starts at once may be too busy for the first try.
    pub async fn run_first_round(&mut self) -> StoreResult<()> {
        for _ in 1..FIRST_ROUND_TRIES {
            if self.run_round().await.is_ok() {
                return Ok(());
            }
            sleep(ROUND_PERIOD).await;
        }
        self.run_round().await
    }

    async fn run_round(&mut self) -> StoreResult<()> {
        let cluster = self.cluster.clone();
        let services = &cluster.services;
        let read = async {
            self.clock.synchronize(&*services.store).await?;
            services.catalog.refresh().await?;
            StoreResult::Ok((services.store.list_owners().await?, cluster.confirm_members().await?))
        };
        let create_timeout_error = |_| {
            StoreError::Unavailable(format!("reading owners and members timed out after {STORE_TIMEOUT:?}"))
        };
        let (owners, member_set) = timeout(STORE_TIMEOUT, read).await.map_err(create_timeout_error)??;
        services.router.routes.set_owners(&owners);
        services.lanes.write_health.check()?;
        services.router.routes.set_cut_off(false);
        if self.change_condition(Condition::CutOff, Condition::Serving) {
            tracing::info!("the store is back");
        }

        let is_current = member_set.is_some();
        if let Some(members) = member_set {
            self.members = members;
        }
        let mut peers = cluster.list_peers();
        peers.extend(self.suspected_foreign.iter().filter(|peer| self.members.contains(peer)).cloned());
        let health: Health =
            peers.iter().cloned().zip(cluster.ping_peers(&peers, Ping::default()).await).collect();
        self.exclude_foreign_nodes(&health).await?;
        if is_current {
            self.evict_dead_peers(&health).await;
        }
        self.report_unreachable_peers(&health);
        if *cluster.condition.borrow() != Condition::Serving || !self.members.contains(&services.node) {
            return Ok(());
        }
        let (claims, surplus) = self.plan_moves(&owners, &health, is_current);
        if claims.is_empty() && surplus.is_empty() {
            return Ok(());
        }
        tracing::info!(claimed = claims.len(), released = surplus.len(), "moving partitions");
        services.lanes.claim_partitions(&claims).await;
        services.lanes.release_partitions(&surplus).await;
        let answering =
            health.into_iter().filter(|(_, health)| health.is_ok()).map(|(peer, _)| peer).collect();
        // Calls to what was released wait from now until a peer has claimed it.
        join(
            cluster.ping_peers(&answering, Ping { rebalance: true, deployed: false }),
            cluster.read_routes(),
        )
        .await;
        Ok(())
    }

    /// Stops counting the nodes of the store that this one was copied from as members, so their partitions are claimed.
    ///
    /// A real peer also misses this node while its lanes are not registered. So a peer is foreign only if it misses the
    /// node in a ping that came between two readings that both list it.
    async fn exclude_foreign_nodes(&mut self, health: &Health) -> StoreResult<()> {
        let (cluster, earlier) = (&self.cluster, std::mem::take(&mut self.suspected_foreign));
        let refusing = health.iter().filter(|(_, health)| matches!(health, Err(PeerError::OtherStore)));
        let refusing = BTreeSet::from_iter(refusing.map(|(peer, _)| peer.clone()));
        if !refusing.is_empty() && cluster.services.store.list_nodes().await?.contains(&cluster.services.node)
        {
            self.suspected_foreign = refusing;
        }
        if !self.suspected_foreign.is_subset(&earlier) {
            cluster.round_requested.notify_one();
        }
        let foreign = &self.suspected_foreign & &earlier;
        let reported = std::mem::replace(&mut *cluster.foreign.lock(), foreign.clone());
        for peer in foreign.difference(&reported) {
            tracing::warn!(peer = %peer.address, "a node uses another copy of this store, so it is not a peer");
        }
        self.members.retain(|member| !foreign.contains(member));
        Ok(())
    }

    /// A wrong certificate or token would otherwise show only as a node that never gets its share.
    fn report_unreachable_peers(&mut self, health: &Health) {
        let earlier = std::mem::take(&mut self.unreachable);
        for (peer, health) in health.iter().filter(|(peer, _)| self.members.contains(peer)) {
            let Err(error) = health else { continue };
            let cause = error.to_string();
            let rounds = earlier.get(peer).filter(|(same, _)| *same == cause).map_or(1, |(_, n)| n + 1);
            // A peer that is still starting misses one round.
            if rounds == 2 {
                tracing::warn!(peer = %peer.address, %error, "cannot reach a peer");
            }
            self.unreachable.insert(peer.clone(), (cause, rounds));
        }
    }

    /// A peer that used to answer, and whose port now refuses, has died: nobody need wait for its lease.
    async fn evict_dead_peers(&mut self, health: &Health) {
        self.evicted.retain(|_, at| at.elapsed() < EVICTION_PAUSE);
        self.reached.retain(|peer| health.contains_key(peer));
        for (peer, health) in health {
            match health {
                Ok(_) => _ = self.reached.insert(peer.clone()),
                Err(PeerError::Gone(_))
                    if self.reached.contains(peer) && !self.evicted.contains_key(peer) =>
                {
                    let cluster = self.cluster.services.store.cluster_id();
                    if self.members.contains(peer)
                        && self.cluster.membership.evict(cluster, peer).await.is_ok()
                    {
                        tracing::warn!(peer = %peer.address, "a peer has gone");
                        self.members.remove(peer);
                        self.reached.remove(peer);
                        self.evicted.insert(peer.clone(), Instant::now());
                    }
                }
                Err(_) => {}
            }
        }
    }

    /// What to claim and what to give up. Without a current member set, only what nobody owns changes hands.
    fn plan_moves(
        &self,
        owners: &[Owner],
        health: &Health,
        is_current: bool,
    ) -> (Vec<Claim>, Vec<Partition>) {
        let this_node = &self.cluster.services.node;
        let is_serving = |node: &NodeAddress| matches!(health.get(node), Some(Ok(Condition::Serving)));
        let is_silent = |node: &NodeAddress| matches!(health.get(node), Some(Err(_)));
        let is_eligible =
            |node: &&NodeAddress| *node == this_node || is_serving(node) || (is_current && is_silent(node));
        let assigned = assign_partitions(&Vec::from_iter(self.members.iter().filter(is_eligible)));
        let may_depose = is_current && self.last_failure.is_none_or(|at| at.elapsed() >= STORE_GRACE);
        let is_lost = |node: &NodeAddress| {
            !self.members.contains(node) && matches!(health.get(node), Some(Err(_) | Ok(Condition::CutOff)))
        };
        let owners: BTreeMap<Partition, &Owner> =
            owners.iter().map(|owner| (owner.partition, owner)).collect();
        let (mut claims, mut surplus) = (Vec::new(), Vec::new());
        for (partition, assigned) in (0..PARTITIONS).zip(assigned) {
            let is_mine = assigned == Some(this_node);
            match owners.get(&partition) {
                None if is_mine => claims.push(Claim { partition, from: None }),
                Some(owner) if is_mine && may_depose && is_lost(&owner.node) => {
                    claims.push(Claim { partition, from: Some(owner.lane.clone()) });
                }
                Some(owner) if owner.node == *this_node && is_current && assigned.is_some_and(is_serving) => {
                    surplus.push(partition);
                }
                _ => {}
            }
        }
        (claims, surplus)
    }
}
