use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::types::ValueRef;
use tempfile::TempDir;
use tokio_postgres::{NoTls, SimpleQueryMessage};

use super::TEST_TIMEOUT;

/// A store that no other test uses.
pub enum Store {
    Sqlite(TempDir),
    /// The database's URL.
    Postgres(String),
}

impl Store {
    pub fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    /// A new database. It goes with the server, when `tests/run` ends.
    pub async fn postgres() -> Self {
        let (server, name) =
            (service("TASSEL_TEST_POSTGRES"), format!("e2e_{}", uuid::Uuid::now_v7().simple()));
        Session::postgres(&server).await.run(&format!("create database {name}")).await;
        let (path, options) = server.split_at(server.find('?').unwrap_or(server.len()));
        Self::Postgres(format!("{}/{name}{options}", path.rsplit_once('/').unwrap().0))
    }

    /// Frees the space of a database from [`Store::postgres`] sooner.
    pub async fn remove(url: &str) {
        let config: tokio_postgres::Config = url.parse().unwrap();
        let sql = format!("drop database {} with (force)", config.get_dbname().unwrap());
        Session::postgres(&service("TASSEL_TEST_POSTGRES")).await.run(&sql).await;
    }

    /// The URL of a PostgreSQL database, with one more option, such as `application_name=a`.
    pub fn url_with(&self, option: &str) -> String {
        let Self::Postgres(url) = self else { panic!("only PostgreSQL has a URL") };
        format!("{url}{}{option}", if url.contains('?') { '&' } else { '?' })
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    /// A connection of the test's own.
    pub async fn session(&self) -> Session {
        match self {
            Self::Sqlite(directory) => Session::sqlite(directory.path()),
            Self::Postgres(url) => Session::postgres(url).await,
        }
    }
}

/// Where `tests/run` has put a service.
pub fn service(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set: run the tests through tests/run"))
}

/// Runs SQL on either store. Tassel's own tables are written `tassel.NAME` on both.
pub enum Session {
    Sqlite(Mutex<rusqlite::Connection>),
    /// With its URL.
    Postgres(Mutex<Arc<tokio_postgres::Client>>, String),
}

impl Session {
    fn sqlite(directory: &Path) -> Self {
        let connection = rusqlite::Connection::open(directory.join("tassel.db")).unwrap();
        connection.busy_timeout(Duration::from_secs(60)).unwrap();
        Self::Sqlite(connection.into())
    }

    async fn postgres(url: &str) -> Self {
        Self::Postgres(connect(url).await.unwrap().into(), url.to_owned())
    }

    /// Runs any number of statements.
    pub async fn run(&self, sql: &str) {
        match self {
            Self::Sqlite(connection) => {
                connection.lock().unwrap().execute_batch(&sql.replace("tassel.", "tassel_")).unwrap()
            }
            Self::Postgres(client, _) => {
                let client = client.lock().unwrap().clone();
                client.batch_execute(sql).await.unwrap();
            }
        }
    }

    /// Each row as text, like `1|a|null`. It waits for a server that is restarting.
    pub async fn rows(&self, sql: &str) -> Vec<String> {
        match self {
            Self::Sqlite(connection) => {
                let connection = connection.lock().unwrap();
                let mut statement = connection.prepare(&sql.replace("tassel.", "tassel_")).unwrap();
                let columns = statement.column_count();
                let rows = statement.query_map([], |row| {
                    Ok(Vec::from_iter((0..columns).map(|at| text(row.get_ref_unwrap(at)))).join("|"))
                });
                rows.unwrap().map(Result::unwrap).collect()
            }
            Self::Postgres(client, url) => {
                let rows = query(client, url, sql).await.into_iter().filter_map(|message| {
                    let SimpleQueryMessage::Row(row) = message else { return None };
                    Some(Vec::from_iter((0..row.len()).map(|at| row.get(at).unwrap_or("null"))).join("|"))
                });
                rows.collect()
            }
        }
    }

    /// The one number that a query gives.
    pub async fn number(&self, sql: &str) -> i64 {
        let rows = self.rows(sql).await;
        rows.join("\n").parse().unwrap_or_else(|_| panic!("`{sql}` gave {rows:?}"))
    }
}

async fn connect(url: &str) -> Result<Arc<tokio_postgres::Client>, tokio_postgres::Error> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(Arc::new(client))
}

async fn query(kept: &Mutex<Arc<tokio_postgres::Client>>, url: &str, sql: &str) -> Vec<SimpleQueryMessage> {
    let began = std::time::Instant::now();
    loop {
        let client = kept.lock().unwrap().clone();
        match client.simple_query(sql).await {
            Ok(messages) => return messages,
            Err(error) if error.as_db_error().is_none() && began.elapsed() < TEST_TIMEOUT => {}
            Err(error) => panic!("`{sql}` failed: {error:?}"),
        }
        match connect(url).await {
            Ok(client) => *kept.lock().unwrap() = client,
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

fn text(value: ValueRef) -> String {
    match value {
        ValueRef::Null => "null".to_owned(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
    }
}
