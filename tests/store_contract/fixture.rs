//! A fresh store with one open lane.

use std::ops::{Deref, RangeInclusive};
use std::sync::Arc;

use tassel_engine::Time;
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use super::rows::*;
use tassel_node::testing::store::*;

pub struct Fixture {
    pub store: Arc<dyn Store>,
    pub fence: Fence,
    pub backend: Backend,
}

pub enum Backend {
    Sqlite(Arc<Sqlite>, Option<TempDir>),
    Postgres(TestDatabase),
}

impl Fixture {
    pub async fn sqlite_file() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let store = Arc::new(Sqlite::open(directory.path()).unwrap());
        Self::new(store.clone(), Backend::Sqlite(store, Some(directory))).await
    }

    pub async fn sqlite_memory() -> Self {
        let store = Arc::new(Sqlite::in_memory());
        Self::new(store.clone(), Backend::Sqlite(store, None)).await
    }

    pub async fn simulated() -> Self {
        tokio::time::pause();
        let (store, sqlite) = crate::simulation::steady_store();
        Self::new(store, Backend::Sqlite(sqlite, None)).await
    }

    pub async fn postgres() -> Self {
        let database = TestDatabase::create().await;
        Self::new(Arc::new(Postgres::connect(&database.url).await.unwrap()), Backend::Postgres(database))
            .await
    }

    async fn new(store: Arc<dyn Store>, backend: Backend) -> Self {
        let fence = fence("main", 1);
        store.open_lane(&fence, &node("main")).await.unwrap();
        Self { store, fence, backend }
    }

    pub async fn lane(&self, name: &str, token: i64) -> Fence {
        let fence = fence(name, token);
        self.open_lane(&fence, &node(name)).await.unwrap();
        fence
    }

    pub async fn write(&self, commit: Commit) {
        self.commit(&self.fence, commit).await.unwrap();
    }

    pub async fn run(&self, statements: Vec<Statement>) -> StoreResult<Committed> {
        self.commit_with(&self.fence, statements, Commit::default()).await
    }

    pub async fn get(&self, id: &str) -> Option<InstanceRow> {
        self.load(&[id.into()], &[]).await.unwrap().instances.pop()
    }

    pub async fn read_chunks(
        &self,
        id: &str,
        numbers: RangeInclusive<u64>,
        max_count: usize,
    ) -> StoreResult<Vec<ChunkRow>> {
        Ok(self.select_chunks(vec![(id, ChunkSelection::Range { numbers, max_count })]).await?.remove(0))
    }

    pub async fn deploy(&self, name: &str, text: &str, now: Time) -> StoreResult<(Definition, bool)> {
        Ok(self.deploy_all(&[(name, text)], now).await?.remove(0))
    }

    pub async fn script(&self, sql: &str) {
        match &self.backend {
            Backend::Sqlite(store, _) => store.execute_script(sql).unwrap(),
            Backend::Postgres(database) => database.client.batch_execute(sql).await.unwrap(),
        }
    }

    /// Each row as text, with `|` between its columns.
    pub async fn select(&self, sql: &str) -> Vec<String> {
        match &self.backend {
            Backend::Sqlite(store, _) => (store.query(sql).unwrap().iter())
                .map(|row| row.iter().map(|value| value.to_text()).collect::<Vec<_>>().join("|"))
                .collect(),
            Backend::Postgres(database) => select(&database.client, sql).await,
        }
    }

    pub fn database(&self) -> &TestDatabase {
        let Backend::Postgres(database) = &self.backend else { panic!("not PostgreSQL") };
        database
    }
}

impl Deref for Fixture {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.store
    }
}

/// It goes when the test server does.
pub struct TestDatabase {
    pub name: String,
    pub url: String,
    pub client: Client,
}

impl TestDatabase {
    pub async fn create() -> Self {
        let admin = std::env::var("TASSEL_TEST_POSTGRES")
            .expect("TASSEL_TEST_POSTGRES must be the URL of a PostgreSQL superuser: use tests/run");
        let name = format!("store_{}", uuid::Uuid::now_v7().simple());
        connect(&admin).await.batch_execute(&format!("create database {name}")).await.unwrap();
        let url = format!("{admin}{}dbname={name}", if admin.contains('?') { '&' } else { '?' });
        Self { client: connect(&url).await, name, url }
    }

    /// Waits until the query has a row.
    pub async fn until(&self, sql: &str) {
        let found = async {
            while select(&self.client, sql).await.is_empty() {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(60), found).await.expect(sql);
    }
}

pub async fn connect(url: &str) -> Client {
    let (client, socket) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(socket);
    client
}

async fn select(client: &Client, sql: &str) -> Vec<String> {
    let text = |message| match message {
        SimpleQueryMessage::Row(row) => {
            Some((0..row.len()).map(|at| row.get(at).unwrap_or("null")).collect::<Vec<_>>().join("|"))
        }
        _ => None,
    };
    client.simple_query(sql).await.unwrap().into_iter().filter_map(text).collect()
}
