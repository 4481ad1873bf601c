//! A bounded set of connections.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use super::connection::{Connection, Transaction};
use super::connector::Connector;
use super::{Failure, requests};
use crate::store::StoreError;
use crate::store::sql::{Row, Rows};

/// The driver's buffers never shrink, so a connection that has carried more at once is closed.
const KEPT_BYTES: usize = 8 << 20;

/// Opens connections as they are needed. One comes back only from a transaction that is known to have ended:
/// after a timeout, or if the caller gives up, it is closed.
pub struct Pool {
    connector: Arc<Connector>,
    turns: Semaphore,
    idle: Mutex<Vec<Connection>>,
}

impl Pool {
    pub fn new(connector: Arc<Connector>, size: usize) -> Self {
        Self { connector, turns: Semaphore::new(size), idle: Mutex::default() }
    }

    /// Returns the rows of each request.
    pub async fn run(&self, deadline: Instant, transaction: Transaction<'_>) -> Result<Vec<Rows>, Failure> {
        let requests = transaction.requests();
        self.within(deadline, async {
            let _turn = self.turn().await;
            let mut connection = self.take().await?;
            let outcome = connection.run(transaction).await?;
            let received: usize = outcome.iter().flatten().flatten().map(Row::bytes).sum();
            self.put_back(connection, requests::bytes(requests) + received);
            outcome
        })
        .await
    }

    /// Runs `work` under a deadline, and drops the idle connections that its failure casts doubt on.
    pub async fn within<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let result = timeout_at(deadline, work).await.unwrap_or_else(|_| {
            // If the network has gone silent, each of them would cost another deadline.
            self.idle.lock().clear();
            Err(StoreError::Unavailable("PostgreSQL did not answer in time".into()).into())
        });
        if matches!(result, Err(Failure::NotPrimary(_))) {
            self.connector.retire_connections();
        }
        result
    }

    /// The right to hold one connection.
    pub async fn turn(&self) -> SemaphorePermit<'_> {
        self.turns.acquire().await.expect("the semaphore is never closed")
    }

    pub async fn take(&self) -> Result<Connection, StoreError> {
        let generation = self.connector.get_generation();
        let is_usable = |idle: &Connection| idle.generation == generation && !idle.client.is_closed();
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(is_usable);
        match idle {
            Some(connection) => Ok(connection),
            None => {
                self.connector.connect().await.map_err(|error| StoreError::Unavailable(error.to_string()))
            }
        }
    }

    /// Takes the bytes that it has just carried.
    pub fn put_back(&self, connection: Connection, bytes: usize) {
        if bytes < KEPT_BYTES {
            self.idle.lock().push(connection);
        }
    }
}
