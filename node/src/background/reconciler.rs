//! Runs background work by key. A commit only queues the keys that may have work, so memory holds no payloads, and the
//! next owner's scan finds again whatever a crash loses.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::lane::WorkQueue;
use crate::model::catch_future_panic;
use crate::store::StoreResult;

const KEYS_PER_READ: usize = 256;
const MAX_CONCURRENT_KEYS: usize = 1024;
const RETRY_DELAY: Duration = Duration::from_millis(100);
const RETRY_DELAY_AFTER_PANIC: Duration = Duration::from_secs(1);

/// When a key is reconciled again.
pub(crate) enum NextRun {
    WhenQueued,
    Now,
    After(Duration),
}

pub(crate) trait Reconciler: Send + Sync + 'static {
    type Key: Ord + Clone + Send + Sync;
    type Work: Send;

    fn get_queue(&self) -> &WorkQueue<Self::Key>;

    /// Reads the work of those keys that have some.
    fn find_work(
        &self,
        keys: Vec<Self::Key>,
    ) -> impl Future<Output = StoreResult<Vec<(Self::Key, Self::Work)>>> + Send;

    fn reconcile(&self, key: &Self::Key, work: Self::Work) -> impl Future<Output = NextRun> + Send;
}

/// Runs each key's work one at a time, and different keys' concurrently.
pub(crate) async fn run_reconciler<E: Reconciler>(reconciler: E) {
    let reconciler = Arc::new(reconciler);
    let queue = reconciler.get_queue();
    let mut running = tokio::task::JoinSet::new();
    let mut delayed = FuturesUnordered::new();
    let delay_key = |key: E::Key, delay: Duration| async move {
        tokio::time::sleep(delay).await;
        key
    };
    // The keys that are running, and those of them that were queued again meanwhile.
    let (mut running_keys, mut requeued) = (BTreeSet::new(), BTreeSet::new());
    let mut delayed_keys = BTreeSet::new();
    loop {
        tokio::select! {
            biased;
            Some(joined) = running.join_next() => {
                // The work catches its own panics, so this fails only while the runtime shuts down.
                let Ok((key, next)): Result<(E::Key, NextRun), _> = joined else { return };
                running_keys.remove(&key);
                match (requeued.remove(&key), next) {
                    (true, _) | (_, NextRun::Now) => queue.add([key]),
                    (_, NextRun::After(delay)) if delayed_keys.insert(key.clone()) => delayed.push(delay_key(key, delay)),
                    _ => {}
                }
            }
            Some(key) = delayed.next() => {
                delayed_keys.remove(&key);
                queue.add([key]);
            }
            keys = queue.take(KEYS_PER_READ), if running.len() < MAX_CONCURRENT_KEYS => {
                let (already_running, keys): (Vec<_>, Vec<_>) = keys.into_iter().partition(|key| running_keys.contains(key));
                requeued.extend(already_running);
                if keys.is_empty() {
                    continue;
                }
                let Ok(found) = reconciler.find_work(keys.clone()).await else {
                    queue.add(keys);
                    tokio::time::sleep(RETRY_DELAY).await;
                    continue;
                };
                for (key, work) in found {
                    running_keys.insert(key.clone());
                    let reconciler = reconciler.clone();
                    running.spawn(async move {
                        let next = catch_future_panic(reconciler.reconcile(&key, work)).await;
                        (key, next.unwrap_or_else(|_| {
                            // A panic's message may quote a payload.
                            tracing::error!(job = std::any::type_name::<E>(), "background work panicked, and will be retried");
                            NextRun::After(RETRY_DELAY_AFTER_PANIC)
                        }))
                    });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[derive(Default)]
    struct PanicsOnce {
        queue: WorkQueue<u8>,
        run_count: AtomicUsize,
    }

    impl Reconciler for Arc<PanicsOnce> {
        type Key = u8;
        type Work = ();

        fn get_queue(&self) -> &WorkQueue<u8> {
            &self.queue
        }

        async fn find_work(&self, keys: Vec<u8>) -> StoreResult<Vec<(u8, ())>> {
            Ok(keys.into_iter().map(|key| (key, ())).collect())
        }

        async fn reconcile(&self, _: &u8, (): ()) -> NextRun {
            assert_ne!(self.run_count.fetch_add(1, Ordering::SeqCst), 0, "the first run panics");
            NextRun::WhenQueued
        }
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_panics_is_retried() {
        let reconciler = Arc::<PanicsOnce>::default();
        reconciler.queue.add([1]);
        let stopped = tokio::time::timeout(Duration::from_secs(60), run_reconciler(reconciler.clone())).await;
        assert!(stopped.is_err());
        assert_eq!(reconciler.run_count.load(Ordering::SeqCst), 2);
    }
}
