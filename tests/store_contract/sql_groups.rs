//! On PostgreSQL, work batches with the same statements may share a transaction. Each must fare as it would alone.

use futures_util::future::join_all;

use super::fixture::Fixture;
use super::rows::*;
use tassel_node::testing::model::*;
use tassel_node::testing::store::*;

const LEDGER: &str = "create table ledger (id integer check (id >= 0), tenant text, transaction xid8 default pg_current_xact_id())";

/// Commits one instance for each id, all at once, with the statements that `build` makes of the id.
async fn commit_all(
    store: &Fixture,
    ids: impl Iterator<Item = i32>,
    build: fn(i32) -> Vec<Statement>,
) -> Vec<StoreResult<Committed>> {
    join_all(ids.map(|id| store.commit_with(&store.fence, build(id), insert(&[&id.to_string()])))).await
}

/// Commits rounds of batches until two have shared a transaction. Returns the first unused id.
async fn warm_up(store: &Fixture, build: fn(i32) -> Vec<Statement>) -> i32 {
    for first_id in (0..).step_by(50).take(200) {
        assert!(commit_all(store, first_id..first_id + 50, build).await.iter().all(Result::is_ok));
        if store.select("select count(distinct transaction) < count(*) from ledger").await == ["t"] {
            return first_id + 50;
        }
    }
    panic!("no batches shared a transaction");
}

#[tokio::test]
async fn a_rejected_or_blocked_batch_affects_no_other() {
    let store = &Fixture::postgres().await;
    store.script(LEDGER).await;
    let build = |id| {
        vec![sql("insert into ledger select $1 from pg_advisory_xact_lock($1::integer)", &format!("[{id}]"))]
    };
    let blocked_id = warm_up(store, build).await;
    store.script(&format!("select pg_advisory_lock({blocked_id})")).await;
    let others = async {
        let results = commit_all(store, [-1].into_iter().chain(blocked_id + 1..blocked_id + 50), build).await;
        store.script("select pg_advisory_unlock_all()").await;
        results
    };
    let (blocked, mut others) = tokio::join!(commit_all(store, [blocked_id].into_iter(), build), others);
    assert_rejected(others.remove(0), "check constraint");
    assert!(blocked.iter().chain(&others).all(Result::is_ok));
    let counts = "select count(*), count(distinct id), (select count(*) from tassel.instances) from ledger";
    assert_eq!(store.select(counts).await, [format!("{0}|{0}|{0}", blocked_id + 50)]);
}

#[tokio::test]
async fn a_batch_sees_no_settings_but_its_own() {
    let store = &Fixture::postgres().await;
    store.script(LEDGER).await;
    let build = |id| {
        let record = "insert into ledger values ($1, nullif(current_setting('app.tenant', true), ''))";
        vec![
            sql(record, &format!("[{id}]")),
            sql("select set_config('app.tenant', $1, true)", &format!(r#"["{id}"]"#)),
        ]
    };
    let first_id = warm_up(store, build).await;
    assert_eq!(store.select("select count(tenant) from ledger").await, ["0"]);

    let audit = "create table audit (id text, tenant text);
        create function audit() returns trigger language plpgsql as $$ begin
            insert into audit values (new.id, current_setting('app.tenant'));
            return null;
        end $$;
        create constraint trigger audit after insert on ledger initially deferred for each row execute function audit()";
    store.script(audit).await;
    assert!(commit_all(store, first_id..first_id + 50, build).await.iter().all(Result::is_ok));
    assert_eq!(store.select("select count(*) from audit where id = tenant").await, ["50"]);
}
