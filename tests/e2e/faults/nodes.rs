//! Nodes die, freeze, come and go.

use std::time::Duration;

use tokio::time::Instant;

use super::round::{MOST_NODES, NODES, Round};
use super::{AFTER_KILL, AFTER_SILENCE, UNNOTICED};
use crate::support::{Catch, wait_until};

impl Round {
    /// The dead node's last commit arrives at once, or only after the takeover.
    pub async fn kill(&mut self) {
        let victim = self.pick_victim();
        self.anchor(victim, Catch::Whole).await;
        let struck = Instant::now();
        self.cluster.nodes[victim].kill().await;
        if self.rng.percent(50) {
            self.links[victim].store.release();
        }
        self.recover(struck, Some(AFTER_KILL)).await;
        self.settle().await;
        self.links[victim].store.release();
        self.cluster.nodes[victim].restart().await;
    }

    /// With `Catch::FromTheSync` the frozen node has passed the fence, and holds its lock. With `Catch::Whole`
    /// its commit arrives after its heir has done the same work, and only the fence can stop it.
    pub async fn freeze(&mut self, catch: Catch) {
        let victim = self.pick_victim();
        let anchor = self.anchor(victim, catch).await;
        if matches!(catch, Catch::FromTheSync) {
            let fenced = format!(
                "select count(*) from pg_locks join pg_stat_activity using (pid) where locktype = 'advisory'
                 and datname = current_database() and application_name = 'tassel:{victim}' and wait_event = 'ClientRead'"
            );
            wait_until("the victim holds its fence", async || self.cluster.sql.number(&fenced).await > 0)
                .await;
        }
        let struck = Instant::now();
        self.cluster.nodes[victim].freeze();
        self.recover(struck, Some(AFTER_SILENCE)).await;
        self.settle().await;
        wait_until("an heir runs the anchor", async || self.has_entry(&anchor).await).await;
        self.links[victim].store.release();
        self.rng.wait(0..500).await;
        self.cluster.nodes[victim].thaw();
    }

    /// Restarts every node, again and again until the first anchor's task has run for this long.
    pub async fn rolling_restart(&mut self, long_task: Duration) {
        self.expect_no_harm();
        let mut first_task = None;
        while first_task.is_none_or(|began: Instant| began.elapsed() < long_task) {
            for victim in 0..NODES {
                self.stop_node(victim).await;
                first_task.get_or_insert_with(Instant::now);
                self.rng.wait(0..300).await;
                self.cluster.nodes[victim].restart().await;
                self.rng.wait(0..300 + long_task.as_millis() as u64 / 20).await;
            }
        }
    }

    pub async fn scale_up_and_down(&mut self) {
        self.expect_no_harm();
        self.anchor(0, Catch::Whole).await;
        for _ in 1..MOST_NODES {
            self.add_node().await;
            self.rng.wait(0..300).await;
        }
        self.links[0].store.release();
        let first = self.pick_victim();
        for victim in first..first + MOST_NODES - 2 {
            self.rng.wait(0..1000).await;
            self.stop_node(victim % MOST_NODES).await;
        }
    }

    pub fn expect_no_harm(&mut self) {
        self.is_graceful = true;
        self.report.pause.goal = Some(UNNOTICED);
    }

    pub async fn stop_node(&mut self, victim: usize) {
        self.anchor(victim, Catch::Whole).await;
        let struck = Instant::now();
        self.cluster.nodes[victim].stop().await;
        self.links[victim].store.release();
        self.recover(struck, None).await;
    }
}
