//! Signals a program together with the processes that it started.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::Child;
use tokio::time::{Instant, sleep};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Dropping it sends SIGKILL to the group, unless it was detached.
pub struct ProcessGroup(Option<Pid>);

impl ProcessGroup {
    pub fn new(leader: &Child) -> Self {
        Self(leader.id().and_then(|id| Pid::from_raw(id.cast_signed())))
    }

    /// Lets the remaining processes run on.
    pub fn detach(mut self) {
        self.0 = None;
    }

    /// Sends SIGTERM, and SIGKILL to whatever remains after `grace_period`.
    pub async fn terminate(self, grace_period: Duration) {
        let Some(id) = self.0 else { return };
        _ = kill_process_group(id, Signal::TERM);
        // A stopped process handles no signal.
        _ = kill_process_group(id, Signal::CONT);
        let start_time = Instant::now();
        while test_kill_process_group(id).is_ok() {
            if start_time.elapsed() >= grace_period {
                return;
            }
            sleep(POLL_INTERVAL).await;
        }
        // The id of an empty group can be reused.
        self.detach();
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(id) = self.0 {
            _ = kill_process_group(id, Signal::KILL);
        }
    }
}
