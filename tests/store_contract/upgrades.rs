//! A store of the first format opens, and keeps what it holds.

use tassel_engine::{Moment, Time};
use uuid::Uuid;

use super::fixture::TestDatabase;
use tassel_node::testing::model::*;
use tassel_node::testing::store::Meta;
use tassel_node::testing::store::*;

fn first_format(tables: &str) -> String {
    let script = Meta::default().upgrade(&[tables], Uuid::nil()).unwrap().unwrap();
    format!(
        "{script} insert into tassel.lanes (lane, token, node, address) values ('old', 1, 'old', 'there');
         insert into tassel.published (topic, expires_at, data) values ('t', 9, cast('kept' as BYTES));
         with given(id, status, cause) as (values ('running', 1, ''), ('incident', 2, 'a'), ('paused', 3, 'a'), ('failed', 5, 'a'))
         insert into tassel.instances
             (id, status, cause, partition, workflow, version, created_at, updated_at, active, snapshot, history)
         select id, status, cause, 0, 'w', 1, 0, 0, false, cast('' as BYTES), cast('' as BYTES) from given"
    )
}

async fn assert_whole(store: impl Store) {
    assert!(matches!(
        store.check_fence(&Fence { lane: "old".into(), token: 1 }).await,
        Err(StoreError::Fenced)
    ));
    let oldest = store.find_oldest_published(&[Topic::from("t")], Time(1)).await.unwrap();
    assert_eq!(Vec::from_iter(oldest.into_values()), [Moment { time: Time(0), rank: 0 }]);
    assert_eq!(store.get_published(1).await.unwrap().unwrap(), b"kept");
    // Their owner loads them, and indexes the causes of all their incidents.
    assert_eq!(store.list_active_instances(&[0], "", 9).await.unwrap(), ["incident".into(), "paused".into()]);
}

#[tokio::test]
async fn sqlite() {
    let directory = tempfile::tempdir().unwrap();
    let script = first_format(include_str!("../../node/src/store/sqlite/migrations/0001_tables.sql"));
    let script = script.replace("tassel.", "tassel_").replace("BYTES", "blob");
    rusqlite::Connection::open(directory.path().join("tassel.db")).unwrap().execute_batch(&script).unwrap();
    assert_whole(Sqlite::open(directory.path()).unwrap()).await;
}

#[tokio::test]
async fn postgres() {
    let database = TestDatabase::create().await;
    let script = first_format(include_str!("../../node/src/store/postgres/migrations/0001_tables.sql"))
        .replace("BYTES", "bytea");
    database.client.batch_execute(&format!("create schema tassel; {script}")).await.unwrap();
    assert_whole(Postgres::connect(&database.url).await.unwrap()).await;
}
