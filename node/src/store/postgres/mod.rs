//! The shared store: a `tassel` schema in a PostgreSQL database.

mod connection;
mod connector;
mod migrate;
mod pool;
mod primary;
mod requests;
mod routines;
mod settings;
mod stalled;
mod tls;
mod url;
mod user_sql;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;
use tokio_postgres::error::SqlState;

use self::connection::Transaction;
use self::connector::Connector;
use self::pool::Pool;
use self::requests::Request;
use self::settings::{OPEN_READ, OPEN_WRITE};
use self::stalled::StalledSessions;
use self::user_sql::UserSql;
use super::sql::writes::every_write;
use super::sql::{Change, Database, Dialect, Pace, Query, Rows};
use super::{Commit, Fence, OpenError, Statement, StoreError, StoreResult};

/// How long a call may take, from asking for a connection to the last answer.
const DEADLINE: Duration = Duration::from_secs(10);
/// The same for calls that may read a whole table.
const SCAN_DEADLINE: Duration = Duration::from_secs(30);

pub struct Postgres {
    connector: Arc<Connector>,
    /// Whether a commit's one statement can be its own transaction.
    has_usual_defaults: bool,
    commits: Pool,
    changes: Pool,
    /// One for each pace.
    reads: [Pool; 3],
    user_sql: UserSql,
    stalled: StalledSessions,
}

impl Postgres {
    /// Connects to a `postgres://` URL, and creates or upgrades the schema.
    pub async fn connect(url: &str) -> Result<Self, OpenError> {
        let connector = Arc::new(Connector::new(url)?);
        let pool = |size| Pool::new(connector.clone(), size);
        let store = Self {
            connector: connector.clone(),
            has_usual_defaults: false,
            commits: pool(8),
            changes: pool(2),
            reads: [pool(4), pool(2), pool(2)],
            user_sql: UserSql::new(pool(user_sql::CONNECTIONS)),
            stalled: StalledSessions::new(pool(1)),
        };
        let connection = connector.connect().await?;
        let cluster_id = store.stalled.ending(migrate::migrate(&connection.client)).await?;
        let has_usual_defaults = migrate::has_usual_defaults(&connection.client).await?;
        connector.cluster_id.get_or_init(|| cluster_id);
        Ok(Self { has_usual_defaults, ..store })
    }

    /// Runs a write transaction in one round trip, and again if it was a deadlock's victim.
    async fn transact(&self, pool: &Pool, transaction: Transaction<'_>) -> StoreResult<Vec<Rows>> {
        let deadline = Instant::now() + DEADLINE + requests::time_to_send(transaction.requests());
        let attempts = async {
            loop {
                match pool.run(deadline, transaction).await {
                    Err(Failure::Deadlock(_)) => {}
                    outcome => return Ok(outcome?),
                }
            }
        };
        self.stalled.ending(attempts).await
    }
}

#[async_trait]
impl Database for Postgres {
    const DIALECT: Dialect = Dialect::Postgres;

    fn id(&self) -> &str {
        self.connector.cluster_id.get().expect("it is set when the store opens")
    }

    async fn read_time(&self) -> StoreResult<Duration> {
        let (pool, deadline) = (&self.reads[Pace::Lookup as usize], Instant::now() + DEADLINE);
        let request = primary::build_request(self.connector.cluster_id.get());
        let results = pool.run(deadline, Transaction::Alone(&request)).await?;
        Ok(primary::check_status(results).inspect_err(|_| self.connector.retire_connections())?)
    }

    async fn read(&self, pace: Pace, queries: Vec<Query>) -> StoreResult<Vec<Rows>> {
        let deadline = Instant::now() + if matches!(pace, Pace::Lookup) { DEADLINE } else { SCAN_DEADLINE };
        let requests: Vec<_> = queries.iter().map(Request::query).collect();
        Ok(self.reads[pace as usize].run(deadline, Transaction::Opened(&OPEN_READ, &requests)).await?)
    }

    async fn change(&self, change: Change) -> StoreResult<Vec<Rows>> {
        let mut requests: Vec<_> = change.exclusive.as_deref().map(Request::exclude).into_iter().collect();
        requests.extend(change.fence.as_ref().map(Request::fence));
        let guards = requests.len();
        requests.extend(change.queries.iter().map(Request::query));
        Ok(self.transact(&self.changes, Transaction::Opened(&OPEN_WRITE, &requests)).await?.split_off(guards))
    }

    async fn write(&self, fence: &Fence, statements: Vec<Statement>, commit: Commit) -> StoreResult<()> {
        if !statements.is_empty() {
            return self.stalled.ending(self.user_sql.commit(fence, statements, commit)).await;
        }
        let writes = every_write(&commit);
        let call = [routines::commit(fence, &writes)];
        let transaction = if self.has_usual_defaults {
            Transaction::Alone(&call[0])
        } else {
            Transaction::Opened(&OPEN_WRITE, &call)
        };
        self.transact(&self.commits, transaction).await.map(drop)
    }
}

/// Why an attempt failed.
#[derive(Debug)]
enum Failure {
    /// Also a serialization failure. The transaction was rolled back, and may succeed next time.
    Deadlock(String),
    /// A user's statement gave up waiting for a lock.
    Locked(String),
    /// The connection leads to a read-only server, or to another store.
    NotPrimary(String),
    /// Work batches cannot share a transaction on this server. Nothing has run.
    Ungroupable,
    Final(StoreError),
}

impl From<tokio_postgres::Error> for Failure {
    /// For our own statements.
    fn from(error: tokio_postgres::Error) -> Self {
        let message = for_log(&error);
        match error.code() {
            Some(&SqlState::T_R_DEADLOCK_DETECTED | &SqlState::T_R_SERIALIZATION_FAILURE) => {
                Self::Deadlock(message)
            }
            Some(&SqlState::UNIQUE_VIOLATION) => StoreError::Conflict(message).into(),
            Some(code) if code.code() == "TS001" => StoreError::Fenced.into(),
            Some(code) if code.code() == "TS002" => StoreError::Conflict(message).into(),
            _ if primary::is_read_only_error(&error) => Self::NotPrimary(message),
            _ => StoreError::Unavailable(message).into(),
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Final(error)
    }
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Deadlock(message) | Failure::NotPrimary(message) => Self::Unavailable(message),
            Failure::Locked(message) => Self::Rejected(message),
            Failure::Ungroupable => {
                Self::Unavailable("the work batches cannot share a transaction".to_owned())
            }
            Failure::Final(error) => error,
        }
    }
}

/// An error's detail may quote whole rows.
fn for_log(error: &tokio_postgres::Error) -> String {
    error.as_db_error().map_or_else(|| describe(error), |error| error.message().to_owned())
}

/// The driver's own text says only "db error" or "error connecting to server".
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(error), _) => match error.detail() {
            Some(detail) => format!("{}: {detail}", error.message()),
            None => error.message().to_owned(),
        },
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
