//! Commits that carry users' statements, on connections of their own.

mod groups;
mod params;
mod session;
mod statements;
mod table_guard;

use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};
use xxhash_rust::xxh3::xxh3_64;

use self::groups::{Groups, WorkBatch};
pub use self::session::SessionKind;
use self::statements::Timeouts;
use super::connection::Transaction;
use super::pool::Pool;
use super::requests::{bytes, time_to_send};
use super::{DEADLINE, Failure, routines};
use crate::store::sql::writes::every_write;
use crate::store::{Commit, Fence, Statement, StoreResult};

pub const CONNECTIONS: usize = 10;
/// How many of them batches that start with the same statement may hold, so that one slow workflow leaves some.
const CONNECTIONS_PER_STATEMENT: usize = 7;

/// After the wait for a lock, an attempt rolls back and lets others use its connection. That also breaks a deadlock
/// sooner than the server's detection, which takes a second. `total` also bounds the waits of all attempts.
const BATCH_TIMEOUTS: Timeouts = Timeouts {
    statement: Duration::from_secs(5),
    lock: Duration::from_millis(500),
    total: Duration::from_secs(10),
};
/// The longest that one batch can delay the others of its group, before each runs alone.
const GROUP_TIMEOUTS: Timeouts = Timeouts {
    statement: Duration::from_millis(100),
    lock: Duration::from_millis(20),
    total: Duration::from_millis(200),
};
/// For queueing and all attempts together.
const CALL_DEADLINE: Duration = Duration::from_secs(300);

/// The commit sets the rest itself.
const BEFORE_COMMIT: &str = "set local statement_timeout = '60s'";

pub struct UserSql {
    pool: Pool,
    /// Chosen by a hash of the first statement.
    shares: [Semaphore; 256],
    groups: Groups,
}

/// The result of a transaction, and how long it held its connection.
struct Attempt {
    result: Result<(), Failure>,
    duration: Duration,
}

impl UserSql {
    pub fn new(pool: Pool) -> Self {
        let shares = std::array::from_fn(|_| Semaphore::new(CONNECTIONS_PER_STATEMENT));
        Self { pool, shares, groups: Groups::default() }
    }

    /// Commits the statements, of which there is at least one, with `commit` after them.
    pub async fn commit(&self, fence: &Fence, statements: Vec<Statement>, commit: Commit) -> StoreResult<()> {
        let (group, batch) = (self.groups.get_group(fence, &statements), WorkBatch { statements, commit });
        let attempts = async {
            let batch = match group.join(batch, |batches| self.attempt_group(fence, batches)).await {
                Ok(result) => return Ok(result?),
                Err(batch) => batch,
            };
            let mut waited = Duration::ZERO;
            loop {
                let attempt = self.attempt(fence, &[&batch.statements], &batch.commit, BATCH_TIMEOUTS).await;
                group.adapt_size(&attempt);
                match attempt.result {
                    Err(Failure::Deadlock(_)) => {}
                    Err(Failure::Locked(_)) if waited + BATCH_TIMEOUTS.lock < BATCH_TIMEOUTS.total => {
                        waited += BATCH_TIMEOUTS.lock;
                    }
                    result => return result,
                }
                sleep(Duration::from_millis(rand::random_range(1..50))).await;
            }
        };
        Ok(self.pool.within(Instant::now() + CALL_DEADLINE, attempts).await?)
    }

    async fn attempt_group(&self, fence: &Fence, batches: Vec<WorkBatch>) -> (Attempt, Vec<WorkBatch>) {
        let mut commit = Commit::default();
        batches.iter().for_each(|batch| commit.append(batch.commit.clone()));
        let statements = Vec::from_iter(batches.iter().map(|batch| &*batch.statements));
        (self.attempt(fence, &statements, &commit, GROUP_TIMEOUTS).await, batches)
    }

    async fn attempt(
        &self,
        fence: &Fence,
        batches: &[&[Statement]],
        commit: &Commit,
        timeouts: Timeouts,
    ) -> Attempt {
        let share = &self.shares[xxh3_64(batches[0][0].sql.as_bytes()) as usize % self.shares.len()];
        let _turns = (share.acquire().await, self.pool.turn().await);
        let (writes, started) = (every_write(commit), Instant::now());
        let state = [routines::commit(fence, &writes)];
        let transaction = async {
            let mut connection = self.pool.take().await?;
            let result = match statements::run(&mut connection, batches, timeouts).await {
                Ok(()) => connection.run(Transaction::Opened(BEFORE_COMMIT, &state)).await?.map(drop),
                Err(failure) => {
                    // Statements that were sent behind the failed one may still be running: then just hang up.
                    let rollback =
                        tokio::time::timeout(timeouts.lock, connection.client.batch_execute("rollback"));
                    if !matches!(rollback.await, Ok(Ok(()))) {
                        return Err(failure);
                    }
                    Err(failure)
                }
            };
            self.pool.put_back(connection, bytes(&state));
            result
        };
        let deadline = started + timeouts.total + timeouts.statement + DEADLINE + time_to_send(&state);
        Attempt { result: self.pool.within(deadline, transaction).await, duration: started.elapsed() }
    }
}
