//! Groups the workers that serve the same tasks, and polls peers for each group as its slots come free.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::TaskTracker;

use super::{Hello, WorkerServices, Workers};
use crate::model::{Call, Command, LeaseHolder, NodeAddress, TaskName, TaskToken};
use crate::tasks::{Consumer, LEASE, QueueStats, ReadyTask, WorkerSlots, WorkerStats};

/// How long a peer holds a poll. It bounds how long a stopping node waits for its last ones.
const PEER_POLL_TIMEOUT: Duration = Duration::from_millis(500);
const RETRY_DELAY: Duration = Duration::from_millis(100);

type TaskNames = Arc<[TaskName]>;

#[derive(Default)]
pub(super) struct Pools {
    by_names: Mutex<BTreeMap<TaskNames, watch::Sender<Pool>>>,
    pollers: TaskTracker,
}

#[derive(Default)]
struct Pool {
    members: BTreeMap<u64, WorkerStats>,
    last_member_number: u64,
    /// Slots that wait for a task.
    idle_slots: usize,
    /// Slots ever filled without waiting. Peers are polled for those too, or a backlog here would starve theirs.
    filled_slots: u64,
}

/// One worker's membership of its pool.
pub(super) struct PoolMember<'a> {
    workers: &'a Workers,
    pub slots: WorkerSlots,
    names: TaskNames,
    pool: watch::Sender<Pool>,
    number: u64,
}

impl Pools {
    pub fn add_worker_stats(&self, queues: &mut BTreeMap<TaskName, QueueStats>) {
        for (names, pool) in self.by_names.lock().iter() {
            for name in names.iter() {
                queues
                    .entry(name.clone())
                    .or_default()
                    .workers
                    .extend(pool.borrow().members.values().cloned());
            }
        }
    }
}

impl Workers {
    pub(super) fn join_pool(self: &Arc<Self>, hello: &Hello) -> PoolMember<'_> {
        let names: TaskNames = BTreeSet::from_iter(hello.tasks.iter().cloned()).into_iter().collect();
        let mut pools = self.pools.by_names.lock();
        let pool = pools.entry(names.clone()).or_insert_with(|| {
            let (pool, changes) = watch::channel(Pool::default());
            self.pools.pollers.spawn(self.clone().poll_peers(names.clone(), changes));
            pool
        });
        let mut number = 0;
        pool.send_modify(|pool| {
            pool.last_member_number += 1;
            number = pool.last_member_number;
            pool.members.insert(number, WorkerStats { name: hello.name.clone(), slots: hello.slots });
        });
        let slots = WorkerSlots::new(self.create_holder(&hello.name), hello.slots);
        PoolMember { workers: self, slots, names, pool: pool.clone(), number }
    }

    /// Keeps one poll open at each peer while the pool has free slots, until the pool is empty.
    async fn poll_peers(self: Arc<Self>, names: TaskNames, mut pool: watch::Receiver<Pool>) {
        let WorkerServices { dispatcher, router, .. } = &self.services;
        let (mut polls, mut polled_peers, mut filled_at_last_poll) =
            (FuturesUnordered::new(), BTreeSet::new(), BTreeMap::new());
        loop {
            let (idle_slots, filled_slots) = {
                let pool = pool.borrow_and_update();
                (pool.idle_slots, pool.filled_slots)
            };
            let (routes_changed, peers) = (router.routes.wait_for_change(), router.routes.list_peers());
            filled_at_last_poll.retain(|peer, _| peers.contains(peer));
            for peer in peers.iter().filter(|_| !self.closing.is_cancelled()) {
                if polled_peers.contains(peer) {
                    continue;
                }
                let previous = filled_at_last_poll
                    .insert(peer.clone(), filled_slots)
                    .unwrap_or(filled_slots.saturating_sub(1));
                let demand = idle_slots + (filled_slots - previous) as usize;
                let max_count = demand.saturating_sub(dispatcher.count_borrowed(&names));
                if max_count > 0 {
                    polled_peers.insert(peer.clone());
                    polls.push(self.poll_peer(peer.clone(), &names, max_count));
                }
            }
            if polls.is_empty() {
                let mut pools = self.pools.by_names.lock();
                if pool.borrow().members.is_empty() {
                    pools.remove(&names);
                    return;
                }
            }
            tokio::select! {
                           biased;
                           Some(peer) = polls.next() => {
            polled_peers.remove(&peer);
            }
                           _ = pool.changed() => {}
                           () = routes_changed => {}
                       }
        }
    }

    async fn poll_peer(&self, peer: NodeAddress, names: &[TaskName], max_count: usize) -> NodeAddress {
        match timeout(LEASE, self.services.peers.poll_tasks(&peer, names, max_count)).await {
            Ok(Ok(tasks)) => self.services.dispatcher.add_borrowed(tasks),
            _ => sleep(RETRY_DELAY).await,
        }
        peer
    }

    /// Serves a peer's poll.
    pub async fn lend_tasks(&self, names: &[TaskName], max_count: usize) -> Vec<ReadyTask> {
        let take = self.services.dispatcher.take(names, max_count, Consumer::Peer, None);
        timeout(PEER_POLL_TIMEOUT, take).await.unwrap_or_default()
    }

    /// Disconnects the workers, and releases what was borrowed for them.
    pub async fn close(&self) {
        self.closing.cancel();
        self.pools.pollers.close();
        _ = timeout(2 * PEER_POLL_TIMEOUT, self.pools.pollers.wait()).await;
        let calls = self.create_release_calls(Instant::now() + LEASE);
        _ = timeout(PEER_POLL_TIMEOUT, self.services.router.try_calls(calls)).await;
    }
}

impl PoolMember<'_> {
    /// Waits for at least one task. Dropping the future loses none.
    pub async fn take_tasks(&self, max_count: usize) -> Vec<ReadyTask> {
        let dispatcher = &self.workers.services.dispatcher;
        let tasks = dispatcher.try_take(&self.names, max_count, Consumer::Worker, Some(&self.slots));
        if !tasks.is_empty() {
            self.pool.send_modify(|pool| pool.filled_slots += tasks.len() as u64);
            return tasks;
        }
        self.pool.send_modify(|pool| pool.idle_slots += max_count);
        let _idle = IdleSlots { pool: &self.pool, count: max_count };
        dispatcher.take(&self.names, max_count, Consumer::Worker, Some(&self.slots)).await
    }
}

impl Drop for PoolMember<'_> {
    fn drop(&mut self) {
        self.pool.send_modify(|pool| _ = pool.members.remove(&self.number));
        // The owner of a borrowed task learns its worker from renewals, and a worker may crash before the first.
        let create_call = |token: TaskToken| {
            Call::new(
                token.instance.clone(),
                Command::AssignLease { token, holder: LeaseHolder::clone(&self.slots.holder) },
            )
        };
        self.workers
            .lease_assignments
            .lock()
            .extend(self.slots.take_tracked_tokens().into_iter().map(create_call));
    }
}

struct IdleSlots<'a> {
    pool: &'a watch::Sender<Pool>,
    count: usize,
}

impl Drop for IdleSlots<'_> {
    fn drop(&mut self) {
        self.pool.send_modify(|pool| pool.idle_slots -= self.count);
    }
}
