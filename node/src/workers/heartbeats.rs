//! Detects frozen workers. A proxy answers HTTP/2 pings itself, so those prove nothing about a worker behind it.
//!
//! Heartbeats are calls of their own, because on the stream they would wait behind large results and backpressure.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::environment::Entropy;
use crate::model::{Error, Result};

/// Counting periods instead of elapsed time keeps a node that was itself paused from ending its sessions.
const MAX_MISSED_PERIODS: u32 = 4;

/// For each of this node's sessions that expect heartbeats, the periods since the last one.
#[derive(Default)]
pub(crate) struct Heartbeats(Mutex<FxHashMap<Arc<str>, Arc<AtomicU32>>>);

/// One session's registration in [`Heartbeats`].
pub(super) struct HeartbeatMonitor<'a> {
    heartbeats: &'a Heartbeats,
    pub session_id: Arc<str>,
    missed_periods: Arc<AtomicU32>,
}

/// A session id is `NODE_ID/RANDOM`, so that any node can forward a heartbeat.
pub(crate) fn parse_node_id(session_id: &str) -> Option<&str> {
    session_id.rsplit_once('/').map(|(node_id, _)| node_id)
}

impl Heartbeats {
    pub(super) fn register_session(&self, node_id: &str, entropy: &dyn Entropy) -> HeartbeatMonitor<'_> {
        let session_id: Arc<str> = format!("{node_id}/{:x}", entropy.next()).into();
        let missed_periods = Arc::<AtomicU32>::default();
        self.0.lock().insert(session_id.clone(), missed_periods.clone());
        HeartbeatMonitor { heartbeats: self, session_id, missed_periods }
    }

    /// Returns whether the session is open.
    pub fn record_heartbeat(&self, session_id: &str) -> bool {
        self.0.lock().get(session_id).inspect(|missed_periods| missed_periods.store(0, Relaxed)).is_some()
    }
}

impl HeartbeatMonitor<'_> {
    /// Call it once a second. It fails once the worker has stopped sending heartbeats.
    pub fn check_timeout(&self) -> Result<()> {
        if self.missed_periods.fetch_add(1, Relaxed) < MAX_MISSED_PERIODS {
            return Ok(());
        }
        Err(Error::unavailable(format!("the session received no heartbeat for {MAX_MISSED_PERIODS} s")))
    }
}

impl Drop for HeartbeatMonitor<'_> {
    fn drop(&mut self) {
        self.heartbeats.0.lock().remove(&self.session_id);
    }
}
