//! The embedded store: one SQLite file, which one process uses at a time.

mod checkpoints;
mod permissions;
mod queries;
mod readers;
mod user_sql;
mod writer;

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use tassel_engine::Value;
use uuid::Uuid;

use self::readers::Readers;
use self::user_sql::Limit;
use self::writer::{Job, Writer, WriterThread};
use super::sql::format::Meta;
use super::sql::{Change, Database, Dialect, Pace, Query, Rows};
use super::{Commit, Fence, OpenError, Statement, StoreError, StoreResult};
use crate::environment::get_system_time;

const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_tables.sql"),
    include_str!("migrations/0002_published_order.sql"),
    include_str!("migrations/0003_shorter_history.sql"),
    include_str!("migrations/0004_other_causes.sql"),
];

/// How long to wait for another program, such as the `sqlite3` shell, that holds the file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// The fields close in the order in which they are written.
pub struct Sqlite {
    cluster_id: String,
    writer: Arc<Mutex<Writer>>,
    /// None in memory, where every call runs at once on the writer's connection.
    disk: Option<Disk>,
}

struct Disk {
    writer: WriterThread,
    readers: Arc<Readers>,
}

impl Sqlite {
    /// Opens `tassel.db` in the directory, making both if they are missing.
    pub fn open(directory: &Path) -> Result<Self, OpenError> {
        Self::open_directory(directory).map_err(|error| match error.downcast() {
            Ok(error) => error,
            Err(error) => {
                OpenError::Invalid(format!("cannot open the store in {}: {error}", directory.display()))
            }
        })
    }

    /// A store that uses no thread, clock or randomness, for tests and simulations.
    #[doc(hidden)]
    pub fn in_memory() -> Self {
        let open = || -> anyhow::Result<Self> {
            let connection = configure(Connection::open_in_memory()?)?;
            let cluster_id = migrate(&connection, Uuid::nil())?;
            let writer = Arc::new(Mutex::new(Writer::new(connection, Limit::Work)?));
            Ok(Self { cluster_id, writer, disk: None })
        };
        open().expect("an empty database in memory takes the schema")
    }

    /// Runs statements of any kind on the user's tables, such as a scenario's `schema`. It blocks.
    #[doc(hidden)]
    pub fn execute_script(&self, sql: &str) -> Result<(), String> {
        self.writer.lock().user_sql().script(sql)
    }

    /// Reads the user's tables. It blocks.
    #[doc(hidden)]
    pub fn query(&self, sql: &str) -> Result<Vec<Vec<Value>>, String> {
        self.writer.lock().user_sql().query(sql)
    }

    #[cfg(feature = "testing")]
    pub fn on_instruction(&self, count: impl FnMut() + Send + 'static) {
        self.writer.lock().on_instruction(count);
    }

    fn open_directory(directory: &Path) -> anyhow::Result<Self> {
        permissions::create_private_files(directory)?;
        // An absolute path cannot be taken for a `file:` URI.
        let path = std::path::absolute(directory)?.join("tassel.db");
        let lock = DirectoryLock::take(directory)?;
        let mut connection = connect(&path)?;
        // Refuses a newer format before anything is written.
        read_meta(&connection)?.upgrade(MIGRATIONS, Uuid::nil())?;
        connection.execute_batch(
            "pragma journal_mode = wal; pragma journal_size_limit = 67108864; pragma cache_size = -16384",
        )?;
        let cluster_id = migrate(&connection, Uuid::now_v7())?;
        let file = Arc::new(File::options().write(true).open(&path)?);
        let checkpoints = checkpoints::Checkpoints::start(&mut connection, connect(&path)?, file.clone())?;
        let writer = Arc::new(Mutex::new(Writer::new(connection, Limit::Time)?));
        let readers = Arc::new(Readers::new(path, file, lock));
        let disk = Disk { writer: WriterThread::start(writer.clone(), checkpoints)?, readers };
        Ok(Self { cluster_id, writer, disk: Some(disk) })
    }

    async fn run(&self, job: Job) -> StoreResult<Vec<Rows>> {
        match &self.disk {
            Some(disk) => disk.writer.run(job).await,
            None => self.writer.lock().run_alone(&job),
        }
    }
}

#[async_trait]
impl Database for Sqlite {
    const DIALECT: Dialect = Dialect::Sqlite;

    fn id(&self) -> &str {
        &self.cluster_id
    }

    async fn read_time(&self) -> StoreResult<Duration> {
        Ok(get_system_time())
    }

    async fn read(&self, pace: Pace, queries: Vec<Query>) -> StoreResult<Vec<Rows>> {
        match &self.disk {
            Some(disk) => disk.readers.read(pace, queries).await,
            None => queries::run_all(self.writer.lock().connection(), &queries),
        }
    }

    async fn change(&self, change: Change) -> StoreResult<Vec<Rows>> {
        self.run(Job { fence: change.fence, queries: change.queries, ..Job::default() }).await
    }

    async fn write(&self, fence: &Fence, statements: Vec<Statement>, commit: Commit) -> StoreResult<()> {
        self.run(Job { fence: Some(fence.clone()), statements, commit, queries: Vec::new() }).await.map(drop)
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

/// Keeps a second process out. The system releases it if this one dies.
struct DirectoryLock(File);

impl DirectoryLock {
    fn take(directory: &Path) -> anyhow::Result<Self> {
        let file = File::create(directory.join("tassel.lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(OpenError::InUse(directory.to_owned()).into()),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

impl Drop for DirectoryLock {
    /// Closing would not release it while a child process that is just starting shares the file.
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    configure(Connection::open(path)?)
}

fn configure(connection: Connection) -> rusqlite::Result<Connection> {
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(256);
    // Otherwise a statement may be planned again for each set of parameters.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // `normal` can lose commits when the power fails, and macOS flushes the drive only with `fullfsync`.
    connection.execute_batch(
        "pragma synchronous = full; pragma fullfsync = on; pragma checkpoint_fullfsync = on;
         pragma foreign_keys = on; pragma temp_store = memory",
    )?;
    Ok(connection)
}

fn read_meta(connection: &Connection) -> rusqlite::Result<Meta> {
    if !connection.table_exists(None, "tassel_meta")? {
        return Ok(Meta::default());
    }
    let mut statement = connection.prepare(&queries::translate(Meta::QUERY))?;
    statement.query_map([], |row| row.try_into())?.collect::<Result<_, _>>().map(Meta)
}

/// Brings the tables up to date, and returns the cluster id.
fn migrate(connection: &Connection, new_cluster_id: Uuid) -> anyhow::Result<String> {
    if let Some(script) = read_meta(connection)?.upgrade(MIGRATIONS, new_cluster_id)? {
        connection.execute_batch(&format!("begin immediate; {} commit", queries::translate(&script)))?;
    }
    Ok(read_meta(connection)?.cluster_id()?)
}
