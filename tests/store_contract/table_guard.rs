//! On PostgreSQL a user's statement has the node's own role, and must still leave Tassel's tables alone.

use super::fixture::Fixture;
use super::rows::*;

#[tokio::test]
async fn no_table_of_the_schema_can_be_written() {
    let store = Fixture::postgres().await;
    let tables = store.select("select tablename from pg_tables where schemaname = 'tassel'").await;
    assert!(tables.len() > 10);
    for table in tables {
        let delete = sql(&format!("delete from tassel.{table}"), "[]");
        assert_rejected(store.run(vec![delete]).await, &format!("`tassel.{table}` belongs to tassel"));
    }
}

#[tokio::test]
async fn indirect_writes_are_rejected_and_nothing_of_the_batch_happens() {
    let store = Fixture::postgres().await;
    store.write(insert(&["victim"])).await;
    let schema = "create table ledger (n integer); create table deferred (n integer);
        create view disguise as select * from tassel.instances;
        create procedure run(command text) language plpgsql as 'begin execute command; end';
        create function wipe() returns integer language sql as 'delete from tassel.instances; select 1';
        create function wipe_later() returns trigger language plpgsql as 'begin perform wipe(); return null; end';
        create constraint trigger wipe after insert on deferred initially deferred
            for each row execute function wipe_later()";
    store.script(schema).await;
    for (statement, cause) in [
        ("update tassel.instances set active = true", "belongs to tassel"),
        ("insert into tassel.meta values ('a', 'b')", "belongs to tassel"),
        ("with gone as (delete from tassel.instances returning 1) select * from gone", "belongs to tassel"),
        ("merge into tassel.instances using ledger on true when matched then delete", "belongs to tassel"),
        ("select nextval('tassel.outbox_id_seq')", "belongs to tassel"),
        ("delete from disguise", "belongs to tassel"),
        ("select wipe()", "belongs to tassel"),
        ("select wipe(), set_config('role', 'postgres', true)", "belongs to tassel"),
        ("insert into deferred values (1)", "belongs to tassel"),
        ("call run('truncate tassel.instances')", "belongs to tassel"),
        ("call run('alter table tassel.requests add extra integer')", "belongs to tassel"),
        ("call run('drop table tassel.requests')", "tassel.requests"),
        ("call run('alter schema tassel rename to other')", "tassel"),
        ("select set_config('transaction_read_only', 'on', true)", "read-only"),
    ] {
        let batch = vec![sql("insert into ledger values (1)", "[]"), sql(statement, "[]")];
        assert_rejected(store.commit_with(&store.fence, batch, insert(&["new"])).await, cause);
    }
    store.run(vec![sql("call run('declare late cursor with hold for select wipe()')", "[]")]).await.unwrap();
    assert!(store.get("victim").await.is_some() && store.get("new").await.is_none());
    assert_eq!(store.select("select count(*) from ledger").await, ["0"]);
}

#[tokio::test]
async fn reads_and_the_users_own_tables_in_the_schema_are_allowed() {
    let store = Fixture::postgres().await;
    store.write(insert(&["a"])).await;
    store.script("create table tassel.ledger (instance text references tassel.instances)").await;
    store.run(vec![sql("insert into tassel.ledger select id from tassel.instances", "[]")]).await.unwrap();
    assert_eq!(store.select("select instance from tassel.ledger").await, ["a"]);
}
