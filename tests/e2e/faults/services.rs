//! What the nodes rest on fails.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::OUTAGE;
use super::anchors::HELD;
use super::round::Round;
use crate::support::{Catch, bounded, wait_until};

impl Round {
    pub async fn stop_etcd(&mut self) {
        self.upset_etcd(async |round| {
            round.etcd[0].kill();
            sleep(OUTAGE).await;
            round.recover(Instant::now(), None).await;
            round.etcd[0].start().await;
        })
        .await;
    }

    pub async fn wipe_etcd(&mut self) {
        self.upset_etcd(async |round| {
            round.etcd[0].wipe();
            round.etcd[0].start().await;
            sleep(OUTAGE).await;
        })
        .await;
    }

    /// It is the member that every node uses, and it stays dead.
    pub async fn kill_etcd_member(&mut self) {
        self.upset_etcd(async |round| {
            round.etcd[0].kill();
            sleep(OUTAGE).await;
        })
        .await;
    }

    /// Nobody may notice, and afterwards a node must be able to leave and to join.
    async fn upset_etcd(&mut self, upset: impl AsyncFnOnce(&mut Self)) {
        self.expect_no_harm();
        let victim = self.pick_victim();
        self.anchor(victim, Catch::Whole).await;
        upset(self).await;
        self.links[victim].store.release();
        self.stop_node(victim).await;
        self.cluster.nodes[victim].restart().await;
    }

    pub async fn crash_postgres(&mut self) {
        let victim = self.pick_victim();
        self.anchor(victim, Catch::Whole).await;
        let postgres = self.postgres.as_mut().unwrap();
        tokio::task::block_in_place(|| postgres.crash());
        self.links[victim].store.release();
        self.rng.wait(0..OUTAGE.as_millis() as u64).await;
        postgres.start().await;
        self.recover(Instant::now(), None).await;
    }

    /// The primary dies for good with commits and tasks in flight. Until the promotion, only its standby answers.
    pub async fn promote_replica(&mut self) {
        let victim = self.pick_victim();
        self.anchor(victim, Catch::FromTheSync).await;
        let primary = self.postgres.as_mut().unwrap();
        tokio::task::block_in_place(|| primary.crash());
        self.links[victim].store.release();
        self.rng.wait(0..OUTAGE.as_millis() as u64).await;
        self.standby.as_ref().unwrap().promote().await;
        self.recover(Instant::now(), None).await;
    }

    /// No file of the node can be written, not even its log. In half of the rounds it is then killed.
    pub async fn fill_disk(&mut self) {
        let anchor = self.start_anchor(0, HELD).await;
        self.anchors.gate.holds(1).await;
        self.send_letter(0, &anchor).await;
        // SQLite's write lock keeps the outbox as it is, and the commit of the call below waiting.
        let lock = self.cluster.store.session().await;
        wait_until("the outbox has rows", async || {
            lock.run("begin immediate").await;
            let is_busy = self.note_in_flight(0, 1).await;
            if !is_busy {
                lock.run("rollback").await;
            }
            is_busy
        })
        .await;
        let mut call = tokio::spawn(self.client.instance(&anchor).send("go", &()).into_future());
        self.limit_files("0").await;
        lock.run("rollback").await;
        let answer = timeout(Duration::from_secs(2), &mut call).await;
        assert!(answer.is_err(), "a call was answered that cannot have been committed: {answer:?}");
        assert!(self.cluster.nodes[0].process.is_alive(), "the node did not outlive the full disk");
        if self.rng.percent(50) {
            self.cluster.nodes[0].kill().await;
            self.cluster.nodes[0].restart().await;
            self.report.remark = "then killed".to_owned();
        } else {
            self.limit_files("unlimited").await;
        }
        self.recover(Instant::now(), None).await;
        bounded("the call is answered", call).await.unwrap().unwrap();
    }

    /// A soft limit can be lowered and raised again without privileges.
    async fn limit_files(&self, bytes: &str) {
        let arguments =
            [format!("--pid={}", self.cluster.nodes[0].process.id()), format!("--fsize={bytes}:")];
        assert!(tokio::process::Command::new("prlimit").args(arguments).status().await.unwrap().success());
    }
}
