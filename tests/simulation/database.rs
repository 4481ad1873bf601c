//! A process's connection to the one database: slow, and at times lost before or after a write.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tassel_engine::Time;

use super::world::{InjectedFault, Process, RequestOutcome, World};
use tassel_node::testing::model::NodeAddress;
use tassel_node::testing::store::{Change, Database, Dialect, Pace, Query, Rows};
use tassel_node::testing::store::{Commit, Fence, PartitionStore, Statement, Store, StoreError, StoreResult};

/// A safeguard that the database leaves out, to show that the checker notices.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sabotage {
    Fence,
    RequestIds,
    OutboxConsumption,
}

/// The simulation's store with its delays but no faults, and the database behind it.
pub fn steady_store() -> (Arc<dyn Store>, Arc<tassel_node::testing::store::Sqlite>) {
    let world = World::new(0, None);
    (Process::new(&world, 0), world.sqlite.clone())
}

fn lost() -> StoreError {
    StoreError::Unavailable("the connection was lost".to_owned())
}

impl Process {
    async fn reach_store(&self) -> StoreResult<()> {
        self.awake().await;
        if self.world.has(InjectedFault::NoStore(self.host)) {
            self.world.rng.wait(1..1500).await;
            return Err(lost());
        }
        Ok(())
    }

    fn risk_a_crash(&self) {
        if self.world.happens(|odds| odds.crashes) {
            tracing::info!(host = self.host, "crashes at a write");
            self.killed.cancel();
        }
    }

    /// Once it is sent, a write goes on without its sender.
    async fn send_write<T: Send + 'static>(
        &self,
        write: impl Future<Output = StoreResult<T>> + Send + 'static,
    ) -> StoreResult<T> {
        self.risk_a_crash();
        self.reach_store().await?;
        let (world, outcome) = (self.world.clone(), self.world.outcome(|odds| odds.writes));
        if outcome != RequestOutcome::Served {
            tracing::info!(host = self.host, "a write is {outcome:?}");
        }
        let written = tokio::spawn(async move {
            world.travel().await;
            match outcome {
                RequestOutcome::Lost => return Err(lost()),
                RequestOutcome::Late => world.rng.wait(0..world.rng.pick(&[30, 300, 5000])).await,
                RequestOutcome::Served | RequestOutcome::AnswerLost => {}
            }
            write.await
        });
        let result = if outcome == RequestOutcome::Late { Err(lost()) } else { written.await.unwrap() };
        self.risk_a_crash();
        self.world.travel().await;
        self.reach_store().await?;
        if outcome == RequestOutcome::AnswerLost { Err(lost()) } else { result }
    }
}

#[async_trait]
impl Database for Process {
    const DIALECT: Dialect = Dialect::Sqlite;

    fn id(&self) -> &str {
        self.world.sqlite.id()
    }

    /// A skewed host sees the store's clock jump, so nodes still disagree about the time.
    async fn read_time(&self) -> StoreResult<Duration> {
        self.read(Pace::Lookup, Vec::new()).await?;
        Ok(self.get_store_time().since(Time(0)))
    }

    async fn read(&self, pace: Pace, queries: Vec<Query>) -> StoreResult<Vec<Rows>> {
        self.reach_store().await?;
        self.world.travel().await;
        let rows = self.world.sqlite.read(pace, queries).await;
        self.world.travel().await;
        self.reach_store().await?;
        if self.world.happens(|odds| odds.reads) { Err(lost()) } else { rows }
    }

    async fn change(&self, change: Change) -> StoreResult<Vec<Rows>> {
        let world = self.world.clone();
        *world.changes.lock() += 1;
        self.send_write(async move { world.sqlite.change(change).await }).await
    }

    async fn write(&self, fence: &Fence, statements: Vec<Statement>, mut commit: Commit) -> StoreResult<()> {
        let (world, host, mut fence) = (self.world.clone(), self.host, fence.clone());
        self.send_write(async move {
            match world.sabotage {
                Some(Sabotage::Fence) => {
                    fence = Fence { lane: "anyone".into(), token: 1 };
                    let node = NodeAddress { id: "anyone".into(), address: "".into() };
                    world.sqlite.open_lane(&fence, &node).await?;
                }
                Some(Sabotage::RequestIds) => commit.requests.clear(),
                Some(Sabotage::OutboxConsumption) => commit.consumed_outbox_rows.clear(),
                None => {}
            }
            let rows = || commit.inserted.iter().chain(&commit.updated);
            rows().for_each(|row| _ = world.witness((fence.token, &row.snapshot, &row.history)));
            let ids = Vec::from_iter(rows().map(|row| row.summary.id.clone()));
            let sql = statements.len();
            let result = world.sqlite.write(&fence, statements, commit).await;
            tracing::debug!(host, sql, "commit of {ids:?}: {result:?}");
            result
        })
        .await
    }
}
