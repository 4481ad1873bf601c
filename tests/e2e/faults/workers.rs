//! A worker's process is lost, with a task whose timeout is hours. The bank's workers die all the while.

use std::time::Duration;

use rustix::process::Signal;
use tokio::time::Instant;

use super::anchors::serve;
use super::report::Timing;
use super::round::Round;
use crate::support::{Catch, Gate, history, wait_until};

/// The task's lease, and the search for leases that have ended.
const AFTER_KILL: Duration = Duration::from_secs(6);
/// Before that, the node must find the connection silent.
const AFTER_FREEZE: Duration = Duration::from_secs(11);
/// It also ends if its directory is removed, since a killed worker leaves it behind.
const PROGRAM: &str = r#"touch "$TASSEL_INSTANCE_ID"
    while [ -e "$TASSEL_INSTANCE_ID" ] && [ ! -e finish ]; do sleep 0.2; done
    echo '"late"'"#;

impl Round {
    pub async fn lose_worker(&mut self, signal: Signal) {
        let mut worker = self.cluster.tassel(["worker", "doomed", "--", "sh", "-c", PROGRAM]).spawn();
        let (owner, directory) = (self.pick_victim(), worker.directory());
        self.anchor_with(owner, Catch::Whole, "doomed", async |_, id| directory.join(id).exists()).await;
        let (struck, rescuer) = (Instant::now(), Gate::default());
        worker.signal(signal);
        self.links[owner].store.release();
        serve(&self.client, "doomed", &rescuer);
        rescuer.holds(self.anchors.ids.len()).await;
        let goal = if signal == Signal::KILL { AFTER_KILL } else { AFTER_FREEZE };
        self.report.recovery = Timing { taken: struck.elapsed(), goal: Some(goal) };

        std::fs::write(directory.join("finish"), "").unwrap();
        rescuer.open();
        for id in &self.anchors.ids {
            let is_applied = async || !history(&self.client, id, "task_completed").await.is_empty();
            wait_until(&format!("`{id}` has the second worker's result"), is_applied).await;
        }
        if signal == Signal::STOP {
            // It exits only once a node has settled its late result.
            worker.signal(Signal::CONT);
            worker.signal(Signal::TERM);
            worker.exits_with(0).await;
        }
    }
}
