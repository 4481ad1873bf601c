//! Whether this node's lanes can write to the store. A store that still serves reads may be read-only, full, or
//! waiting for a synchronous replica.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::store::{Committed, StoreError, StoreResult};

/// How long the store may fail before the node gives up its lease: as long as the lease of a silent node lasts.
pub(crate) const STORE_FAILURE_TIMEOUT: Duration = Duration::from_secs(3);
const MIN_FAILED_COMMITS: usize = 3;
/// Failures further apart than this are unrelated. It is longer than the timeout of a commit.
const MAX_FAILURE_GAP: Duration = Duration::from_secs(15);
/// A node that has given up its partitions commits nothing, so after this long it tries again.
const RETRY_DELAY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct WriteHealth {
    /// Each lane that has no token because the store failed: since when, and the latest error.
    reopening_lanes: Mutex<BTreeMap<Arc<str>, (Instant, StoreError)>>,
    failed_commits: Mutex<Option<FailedCommits>>,
}

/// Group commits that failed in a row, although their lanes could take new tokens in between.
struct FailedCommits {
    count: usize,
    first_at: Instant,
    last_at: Instant,
    error: StoreError,
}

impl WriteHealth {
    pub fn record_lane_failure(&self, lane: &Arc<str>, error: &StoreError) {
        let mut lanes = self.reopening_lanes.lock();
        let since = lanes.get(lane).map_or_else(Instant::now, |(since, _)| *since);
        lanes.insert(lane.clone(), (since, error.clone()));
    }

    pub fn record_lane_opened(&self, lane: &str) {
        self.reopening_lanes.lock().remove(lane);
    }

    /// Only for group commits: a work batch can fail through its own statements, which says nothing of the node.
    pub fn record_commit(&self, result: &StoreResult<Committed>) {
        let mut failed_commits = self.failed_commits.lock();
        let earlier = failed_commits.take().filter(|earlier| earlier.last_at.elapsed() < MAX_FAILURE_GAP);
        if let Err(error @ StoreError::Unavailable(_)) = result {
            let now = Instant::now();
            let (count, first_at) = earlier.map_or((0, now), |earlier| (earlier.count, earlier.first_at));
            *failed_commits =
                Some(FailedCommits { count: count + 1, first_at, last_at: now, error: error.clone() });
        }
    }

    /// Fails if writes have been failing for `STORE_FAILURE_TIMEOUT`.
    pub fn check(&self) -> StoreResult<()> {
        let lanes = self.reopening_lanes.lock();
        if let Some((_, error)) = lanes.values().find(|(since, _)| since.elapsed() >= STORE_FAILURE_TIMEOUT) {
            return Err(error.clone());
        }
        match &*self.failed_commits.lock() {
            Some(FailedCommits { count: MIN_FAILED_COMMITS.., first_at, last_at, error })
                if *last_at - *first_at >= STORE_FAILURE_TIMEOUT && last_at.elapsed() < RETRY_DELAY =>
            {
                Err(error.clone())
            }
            _ => Ok(()),
        }
    }
}
