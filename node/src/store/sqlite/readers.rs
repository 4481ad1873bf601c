//! Connections that read the file while the writer writes it.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::Semaphore;

use super::{DirectoryLock, connect, queries};
use crate::store::sql::{Pace, Query, Rows};
use crate::store::{StoreError, StoreResult};

/// While a read runs, the log cannot start over.
const READ_LIMIT: Duration = Duration::from_secs(30);

pub struct Readers {
    path: PathBuf,
    /// How many reads of each pace may run at once.
    turns: [Arc<Semaphore>; 3],
    idle: Mutex<Vec<Connection>>,
    /// Closing any descriptor of the file drops the locks that SQLite holds on it, so this one outlives every
    /// connection, and so does the directory's lock.
    _held: (Arc<File>, DirectoryLock),
}

impl Readers {
    pub fn new(path: PathBuf, file: Arc<File>, lock: DirectoryLock) -> Self {
        let turns = [8, 2, 2].map(|reads| Arc::new(Semaphore::new(reads)));
        Self { path, turns, idle: Mutex::default(), _held: (file, lock) }
    }

    pub async fn read(self: &Arc<Self>, pace: Pace, queries: Vec<Query>) -> StoreResult<Vec<Rows>> {
        let turn = self.turns[pace as usize].clone().acquire_owned().await;
        let readers = self.clone();
        let read = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            readers.read_now(&queries)
        });
        read.await.map_err(|_| StoreError::Unavailable("a read did not finish".into()))?
    }

    fn read_now(&self, queries: &[Query]) -> StoreResult<Vec<Rows>> {
        let idle = self.idle.lock().pop();
        let mut connection = idle.map_or_else(|| connect(&self.path), Ok)?;
        let deadline = Instant::now() + READ_LIMIT;
        connection.progress_handler(100_000, Some(move || Instant::now() > deadline))?;
        queries::execute(&connection, "begin")?;
        let rows = queries::run_all(&connection, queries)?;
        queries::execute(&connection, "commit")?;
        self.idle.lock().push(connection);
        Ok(rows)
    }
}
