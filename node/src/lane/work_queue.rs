//! How a lane hands keys to background work.

use std::collections::{BTreeSet, VecDeque};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// Deduplicating FIFO queue of keys to reconcile.
pub(crate) struct WorkQueue<K> {
    keys: Mutex<(VecDeque<K>, BTreeSet<K>)>,
    added: Notify,
}

impl<K> Default for WorkQueue<K> {
    fn default() -> Self {
        Self { keys: Mutex::default(), added: Notify::new() }
    }
}

impl<K: Ord + Clone> WorkQueue<K> {
    pub fn add(&self, keys: impl IntoIterator<Item = K>) {
        let (order, listed) = &mut *self.keys.lock();
        order.extend(keys.into_iter().filter(|key| listed.insert(key.clone())));
        if !order.is_empty() {
            self.added.notify_one();
        }
    }

    pub fn len(&self) -> usize {
        self.keys.lock().0.len()
    }

    /// Waits for at least one key.
    pub async fn take(&self, max_count: usize) -> Vec<K> {
        loop {
            {
                let (order, listed) = &mut *self.keys.lock();
                if !order.is_empty() {
                    let count = max_count.min(order.len());
                    return order.drain(..count).inspect(|key| _ = listed.remove(key)).collect();
                }
            }
            self.added.notified().await;
        }
    }
}
