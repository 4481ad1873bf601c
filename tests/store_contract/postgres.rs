//! What is particular to PostgreSQL: several nodes, a network between, and typed columns.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use futures_util::future::join_all;
use tassel_engine::Time;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio_postgres::config::Host;

use super::fixture::{Fixture, TestDatabase, connect};
use super::rows::*;
use tassel_node::testing::model::*;
use tassel_node::testing::store::*;

const OURS: &str = "from pg_stat_activity where datname = current_database() and application_name = 'tassel'";

pub async fn refusal(url: &str) -> String {
    Postgres::connect(url).await.err().expect("it connected").to_string()
}

#[tokio::test]
async fn nodes_create_the_schema_at_once_and_refuse_a_newer_one() {
    let database = TestDatabase::create().await;
    let stores = join_all((0..5).map(|_| Postgres::connect(&database.url))).await;
    let ids: Vec<_> = stores.into_iter().map(|store| store.unwrap().cluster_id().to_owned()).collect();
    assert!(ids.iter().all(|id| *id == ids[0]));

    database.client.batch_execute("update tassel.meta set value = '99' where name = 'format'").await.unwrap();
    assert!(refusal(&database.url).await.contains("newer version"));
    database.until("select from tassel.meta where value = '99'").await;
}

#[tokio::test]
async fn a_role_needs_no_more_than_its_own_schema() {
    let TestDatabase { name, url, client } = TestDatabase::create().await;
    let setup = format!(
        "create role {name} login password 'x'; create schema tassel authorization {name};
         alter role {name} set default_transaction_isolation = serializable"
    );
    client.batch_execute(&setup).await.unwrap();
    let store = Postgres::connect(&format!("{url}&user={name}&password=x")).await.unwrap();
    store.open_lane(&fence("a", 1), &node("a")).await.unwrap();
    store.commit_with(&fence("a", 1), vec![sql("select 1", "[]")], insert(&["a"])).await.unwrap();
    store.commit(&fence("a", 1), insert(&["b"])).await.unwrap();
    assert_eq!(store.count_instances(&Filter::default()).await.unwrap()[0].count, 2);
}

#[tokio::test]
async fn commits_are_synchronous_whatever_the_defaults() {
    let at_commit = "create function verify() returns trigger language plpgsql as $$ begin
            assert current_setting('synchronous_commit') = 'on';
            assert current_setting('transaction_isolation') = 'read committed';
            return null;
        end $$;
        create constraint trigger verify after insert on tassel.instances initially deferred
            for each row execute function verify()";
    for default in ["synchronous_commit = off", "default_transaction_isolation = serializable"] {
        let TestDatabase { name, url, client } = TestDatabase::create().await;
        client.batch_execute(&format!("alter database {name} set {default}")).await.unwrap();
        let store = Postgres::connect(&url).await.unwrap();
        client.batch_execute(at_commit).await.unwrap();
        store.open_lane(&fence("a", 1), &node("a")).await.unwrap();
        store.commit(&fence("a", 1), insert(&["a"])).await.unwrap();
        store.commit_with(&fence("a", 1), vec![sql("select 1", "[]")], insert(&["b"])).await.unwrap();
    }
}

#[tokio::test]
async fn a_failure_to_connect_names_its_cause_but_not_the_password() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = silent.local_addr().unwrap();
    let missing = TestDatabase::create().await.url + "_missing";
    for (url, why) in [
        (format!("postgres://me:secret@{address}/db"), format!("at {address}: no answer")),
        (format!("postgres://me:a@secret@{address}/db"), "%40".into()),
        (format!("postgres://me:secret?@{address}/db?sslmode=on"), "sslmode must be".into()),
        (format!("postgres://me:secret@{address}/db?colour=red"), "colour".into()),
        (format!("mysql://me:secret@{address}/db"), "postgres://".into()),
        (format!("postgres://me:secret@{address}/db?target_session_attrs=read-only"), "primary".into()),
        (missing, "does not exist".into()),
    ] {
        let message = refusal(&url).await;
        assert!(message.contains(&why) && !message.contains("secret"), "{message}");
    }
}

/// A node whose connections go silent after a statement that holds `FREEZE`, before the Sync that ends it.
struct FreezingNode {
    store: Postgres,
    frozen: Arc<AtomicBool>,
}

impl FreezingNode {
    async fn start(database: &TestDatabase) -> Self {
        let config: tokio_postgres::Config = database.url.parse().unwrap();
        let Host::Tcp(host) = config.get_hosts()[0].clone() else { panic!("the test server must use TCP") };
        let server = (host, config.get_ports()[0]);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = database
            .url
            .replace(&format!("{}:{}", server.0, server.1), &listener.local_addr().unwrap().to_string());
        let frozen = Arc::new(AtomicBool::new(false));
        let flag = frozen.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(
                    client,
                    tokio::net::TcpStream::connect(&server).await.unwrap(),
                    flag.clone(),
                ));
            }
        });
        Self { store: Postgres::connect(&format!("{url}&sslmode=disable")).await.unwrap(), frozen }
    }

    async fn until_frozen(&self, database: &TestDatabase) {
        database
            .until(&format!("select {OURS} and backend_xid is not null and wait_event = 'ClientRead'"))
            .await;
        while !self.frozen.load(Ordering::SeqCst) {
            tokio::task::yield_now().await;
        }
    }
}

async fn relay(
    mut client: tokio::net::TcpStream,
    mut server: tokio::net::TcpStream,
    frozen: Arc<AtomicBool>,
) {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let requests = async {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from_client.read(&mut buffer).await {
            let find = |from: usize, what: &[u8]| {
                buffer[from..length].windows(what.len()).position(|window| window == what).map(|at| from + at)
            };
            let mark = find(0, b"FREEZE").map(|at| find(at, b"S\0\0\0\x04").unwrap_or(at));
            _ = to_server.write_all(&buffer[..mark.unwrap_or(length)]).await;
            if mark.is_some() {
                frozen.store(true, Ordering::SeqCst);
                std::future::pending::<()>().await;
            }
        }
    };
    tokio::select! { () = requests => {}, _ = tokio::io::copy(&mut from_server, &mut to_client) => {} }
}

#[tokio::test]
async fn a_node_frozen_in_a_commit_holds_up_no_takeover_and_no_statement() {
    let store = &Fixture::postgres().await;
    store.script("create table t (n integer); insert into t values (0)").await;
    let add = || vec![sql("update t set n = n + 1", "[]")];
    for way in 0..3 {
        let victim = FreezingNode::start(store.database()).await;
        let lane = store.lane("victim", 1).await;
        store.claim(&lane, &[claim(way, None)]).await.unwrap();
        let commit =
            Commit { outbox_messages: vec![outbox_message(0, "a", true, "FREEZE")], ..insert(&["half"]) };
        let frozen = victim.store.commit_with(&lane, if way == 2 { add() } else { vec![] }, commit);
        let others = async {
            victim.until_frozen(store.database()).await;
            match way {
                0 => {
                    assert_eq!(store.claim(&store.fence, &[claim(0, Some("victim"))]).await.unwrap().len(), 1)
                }
                1 => drop(store.lane("victim", 2).await),
                _ => drop(store.run(add()).await.unwrap()),
            }
        };
        let (outcome, ()) = tokio::join!(frozen, others);
        assert!(matches!(outcome, Err(StoreError::Unavailable(_))), "{outcome:?}");
        assert_eq!(store.get("half").await, None);
    }
    assert_eq!(store.select("select n from t").await, ["1"]);
}

#[tokio::test]
async fn a_call_on_a_silent_connection_ends_and_the_next_succeeds() {
    let database = TestDatabase::create().await;
    let store = FreezingNode::start(&database).await.store;
    assert!(matches!(store.deploy_all(&[("a", "FREEZE")], Time(0)).await, Err(StoreError::Unavailable(_))));
    assert_eq!(store.deploy_all(&[("a", "text")], Time(0)).await.unwrap()[0].0.version, 1);
}

#[tokio::test]
async fn a_connection_that_has_carried_much_is_not_kept() {
    let store = Fixture::postgres().await;
    let chunks = vec![("a".into(), ChunkRow { number: 1, bytes: vec![0; 9 << 20] })];
    store.write(Commit { chunks, ..Commit::default() }).await;
    let writers = format!("select count(*) {OURS} and query like '%tassel.write_%'");
    store.database().until(&format!("select where ({writers}) = 0")).await;
    store.write(insert(&["a"])).await;
    assert_eq!(store.select(&writers).await, ["1"]);
}

#[tokio::test]
async fn a_lost_connection_is_no_rejection_and_is_replaced() {
    let store = Fixture::postgres().await;
    let cut = async {
        store.database().until(&format!("select {OURS} and wait_event = 'PgSleep'")).await;
        store.script(&format!("select pg_terminate_backend(pid, 10000) {OURS}")).await;
    };
    let (outcome, ()) = tokio::join!(store.run(vec![sql("select pg_sleep(60)", "[]")]), cut);
    assert!(matches!(outcome, Err(StoreError::Unavailable(_))), "{outcome:?}");
    store.run(vec![sql("select 1", "[]")]).await.unwrap();
    store.lane("other", 1).await;
}

#[tokio::test]
async fn deadlocks_and_serialization_failures_are_retried() {
    let store = &Fixture::postgres().await;
    let schema = "create table t (id integer primary key, n integer); insert into t values (0, 0), (1, 0);
        create sequence tries;
        create procedure flaky() language plpgsql as $$ begin
            case nextval('tries') when 1 then raise deadlock_detected; when 2 then raise serialization_failure;
            else end case;
        end $$";
    store.script(schema).await;
    store.run(vec![sql("call flaky()", "[]")]).await.unwrap();
    let add = |id: i32| sql("update t set n = n + 1 where id = $1", &format!("[{}]", id % 2));
    let crossed = (0..4).map(|id| store.run(vec![add(id), sql("select pg_sleep(0.05)", "[]"), add(id + 1)]));
    assert_eq!(join_all(crossed).await.into_iter().map(Result::unwrap).count(), 4);
    assert_eq!(store.select("select n from t").await, ["4", "4"]);
}

#[tokio::test]
async fn statements_that_wait_starve_nobody_and_end() {
    let store = &Fixture::postgres().await;
    store.script("create table t (n integer); insert into t values (0)").await;
    let holder = connect(&store.database().url).await;
    holder.batch_execute("begin; update t set n = 1").await.unwrap();
    let mut waiting = Box::pin(store.run(vec![sql("update t set n = 2", "[]")]));
    let mut sleeping = join_all((0..30).map(|_| store.run(vec![sql("select pg_sleep(4)", "[]")])));
    let others = async {
        store.database().until(&format!("select {OURS} and wait_event = 'PgSleep'")).await;
        store.run(vec![sql("insert into t values (5)", "[]")]).await.unwrap();
        store.write(insert(&["a"])).await;
        assert!(store.get("a").await.is_some());
    };
    tokio::select! { _ = &mut sleeping => panic!("starved"), _ = &mut waiting => panic!("starved"), () = others => {} }
    assert!(sleeping.now_or_never().is_none());
    assert_rejected(waiting.await, "lock timeout");
    holder.batch_execute("commit").await.unwrap();
}

#[tokio::test]
async fn settings_that_a_statement_changes_do_not_last() {
    let store = Fixture::postgres().await;
    let set = |name, value| sql("select set_config($1, $2, false)", &format!(r#"["{name}", "{value}"]"#));
    let statements =
        vec![set("synchronous_commit", "off"), set("search_path", "x"), set("role", "pg_monitor")];
    store.commit_with(&store.fence, statements, insert(&["a"])).await.unwrap();
    let unchanged = "select where current_user = session_user and current_setting('search_path') <> 'x'
        and current_setting('enable_seqscan') = 'on'";
    store.run(vec![Statement { rows: Some(1), ..sql(unchanged, "[]") }]).await.unwrap();
}

#[tokio::test]
async fn parameters_take_the_type_of_their_column() {
    let store = Fixture::postgres().await;
    store.script("set timezone = 'UTC'; create type mood as enum ('calm'); create domain doc as jsonb").await;
    let uuid = "0190f3a2-7b1c-7def-8123-456789abcdef";
    for (kind, json, stored) in [
        ("text", "12", "12"),
        ("smallint", r#""12""#, "12"),
        ("bigint", "3.0", "3"),
        ("numeric", r#""12345678901234567890.10""#, "12345678901234567890.10"),
        ("numeric(6, 2)", "19.99", "19.99"),
        ("boolean", "true", "t"),
        ("timestamptz", r#""2030-01-01T01:00:00.5+01:00""#, "2030-01-01 00:00:00.5+00"),
        ("interval", r#""1h30m""#, "01:30:00"),
        ("uuid", &format!("{uuid:?}"), uuid),
        ("mood", r#""calm""#, "calm"),
        ("bytea", r#""\\x\u0000""#, r"\x5c7800"),
        ("jsonb", r#"{"a": [1, null]}"#, r#"{"a": [1, null]}"#),
        ("doc", r#""text""#, r#""text""#),
        ("date", "null", "null"),
        ("text[]", r#"["a,b", "\"\\", null, "NULL", ""]"#, r#"{"a,b","\"\\",NULL,"NULL",""}"#),
        ("integer[]", "[[1, 2], [3, 4]]", "{{1,2},{3,4}}"),
        ("json[]", "[[1], 2]", "{[1],2}"),
    ] {
        store.script(&format!("drop table if exists t; create table t (v {kind})")).await;
        store.run(vec![sql("insert into t values ($1)", &format!("[{json}]"))]).await.expect(kind);
        assert_eq!(store.select("select v from t").await, [stored]);
    }
    assert_rejected(store.run(vec![sql("select $1::integer", "[1.5]")]).await, "integer");
    assert_rejected(store.run(vec![sql("select $1::text", r#"["\u0000"]"#)]).await, "0x00");
}
