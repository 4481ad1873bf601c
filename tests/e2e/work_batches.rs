//! The user's SQL commits with its instance, and its troubles stay that instance's own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};
use tassel_client::Client;
use tassel_client::api::Status;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::*;

on_both_stores! {
    a_transaction_commits_whole_or_not_at_all,
    parameters_take_the_types_of_their_columns,
    a_rejected_statement_is_an_incident_that_can_be_retried,
    transaction_control_and_several_statements_are_refused,
}

const NOTE: &str = "{name: note, do: [{sql: 'insert into notes values ($1)', params: ['${input}']}]}";

/// A workflow `w` of one transaction. Its output is `done`, or the message of the `tassel.sql` fault.
fn transaction(statements: &[&str]) -> String {
    let steps = Vec::from_iter(statements.iter().map(|statement| json!({"sql": statement})));
    let catch = json!([{"error": "tassel.sql", "do": [{"return": "${error.message}"}]}]);
    json!({"name": "w", "do": [{"transaction": steps, "catch": catch}], "output": "done"}).to_string()
}

async fn run(client: &Client, workflow: &str, input: Value) -> Value {
    output(client, &client.start(workflow, &input).await.unwrap().instance_id).await
}

async fn a_transaction_commits_whole_or_not_at_all(cluster: Cluster) {
    let buy = "
name: buy
vars: {bought: false}
do:
  - transaction:
      - sql: insert into orders values ($1)
        params: ['${input}']
      - {send: sold, to: auditor, data: '${input}'}
      - set: {bought: true}
      - {sql: update stock set units = units - 1 where units > 0, rows: 1}
    catch: [{error: tassel.sql, do: []}]
output: ${bought}
";
    let auditor = "{name: auditor, do: [{while: 'true', do: [{receive: sold}]}]}";
    cluster
        .sql
        .run("create table orders (n int); create table stock (units int); insert into stock values (25)")
        .await;
    let client = cluster.deploy([buy, auditor]).await;
    client.start("auditor", &()).id("auditor").await.unwrap();

    let bought =
        concurrently(0..60, async |n| (run(&client, "buy", json!(n)).await == true).then_some(n)).await;
    let buyers = Vec::from_iter(bought.into_iter().flatten());
    assert_eq!(buyers.len(), 25);
    assert_eq!(cluster.sql.rows("select units from stock").await, ["0"]);
    let orders = cluster.sql.rows("select n from orders order by n").await;
    assert_eq!(orders, Vec::from_iter(buyers.iter().map(i64::to_string)));
    wait_until("all is delivered", async || {
        cluster.sql.number("select count(*) from tassel.outbox").await == 0
    })
    .await;
    let mut audited = history(&client, "auditor", "message_received").await;
    audited.sort_by_key(Value::as_i64);
    assert_eq!(audited, buyers);
}

async fn parameters_take_the_types_of_their_columns(cluster: Cluster) {
    const UUID: &str = "0190a5b2-7c3e-7d41-9f00-3a1b2c3d4e5f";
    // The column's type, the parameter, and what PostgreSQL and SQLite then hold.
    let cases = [
        ("text", json!("it's \"é\" $2; --"), "it's \"é\" $2; --", "it's \"é\" $2; --"),
        ("text", json!(12), "12", "12"),
        ("bigint", json!(i64::MAX), "9223372036854775807", "9223372036854775807"),
        ("integer", json!("${6 / 2}"), "3", "3"),
        ("double precision", json!(0.1), "0.1", "0.1"),
        ("numeric(12, 2)", json!(19.99), "19.99", "19.99"),
        ("numeric(12, 2)", json!("1234567890.10"), "1234567890.10", "1234567890.1"),
        ("boolean", json!(true), "t", "1"),
        (
            "timestamptz",
            json!("${timestamp('2030-01-02T03:04:05Z')}"),
            "2030-01-02 03:04:05+00",
            "2030-01-02T03:04:05Z",
        ),
        (
            "timestamptz",
            json!("2030-01-02T04:04:05+01:00"),
            "2030-01-02 03:04:05+00",
            "2030-01-02T04:04:05+01:00",
        ),
        ("uuid", json!(UUID), UUID, UUID),
        ("jsonb", json!({"a": [1, null]}), r#"{"a": [1, null]}"#, r#"{"a":[1,null]}"#),
        ("integer", json!(null), "null", "null"),
    ];
    let list = |item: &dyn Fn(usize) -> String| Vec::from_iter((0..cases.len()).map(item)).join(", ");
    cluster.sql.run(&format!("create table typed ({})", list(&|n| format!("c{n} {}", cases[n].0)))).await;
    let insert = format!("insert into typed values ({})", list(&|n| format!("${}", n + 1)));
    let params = cases.each_ref().map(|case| &case.1);
    let client =
        cluster.deploy([&*json!({"name": "w", "do": [{"sql": insert, "params": params}]}).to_string()]).await;
    run(&client, "w", json!(null)).await;

    let is_postgres = cluster.store.is_postgres();
    if is_postgres {
        cluster.sql.run("set time zone 'UTC'").await;
    }
    let expected = cases.each_ref().map(|case| if is_postgres { case.2 } else { case.3 });
    assert_eq!(cluster.sql.rows("select * from typed").await, [expected.join("|")]);
}

async fn a_rejected_statement_is_an_incident_that_can_be_retried(cluster: Cluster) {
    cluster.sql.run("create table notes (n int primary key); insert into notes values (7)").await;
    let client = cluster.deploy([NOTE]).await;
    concurrently(0..20, async |n| client.start("note", &n).id(n.to_string()).await.unwrap()).await;
    let fault = wait_for_status(&client, "7", Status::Incident).await.error.unwrap();
    assert_eq!(fault.r#type, "tassel.sql");
    assert!(fault.message.to_lowercase().contains("unique"), "{fault:?}");
    concurrently((0..20).filter(|n| *n != 7), async |n| output(&client, &n.to_string()).await).await;

    cluster.sql.run("delete from notes where n = 7").await;
    client.instance("7").retry().await.unwrap();
    wait_for_status(&client, "7", Status::Completed).await;
    assert_eq!(cluster.sql.number("select count(*) from notes").await, 20);
}

async fn transaction_control_and_several_statements_are_refused(cluster: Cluster) {
    cluster.sql.run("create table notes (n int)").await;
    let client = cluster.client().await;
    for statement in ["commit", "rollback", "select 1; commit", "select 1; insert into notes values (2)"] {
        // The check may refuse it, or else the database must.
        if client.deploy(transaction(&["insert into notes values (1)", statement])).await.is_ok() {
            assert_ne!(run(&client, "w", json!(null)).await, "done", "{statement}");
        }
    }
    assert_eq!(cluster.sql.number("select count(*) from notes").await, 0);
}

/// One node on PostgreSQL with an empty table `notes`, the workflow `note`, and this transaction.
async fn on_postgres(statements: &[&str]) -> (Cluster, Client) {
    let cluster = Cluster::postgres(1).await;
    cluster.sql.run("create table notes (n int)").await;
    let client = cluster.deploy([NOTE, &transaction(statements)]).await;
    (cluster, client)
}

/// Waits until a session of this database is held up by a `Timeout` or a `Lock`.
async fn held_up(cluster: &Cluster, by: &str) {
    let sql = format!(
        "select count(*) from pg_stat_activity
         where datname = current_database() and backend_type = 'client backend' and wait_event_type = '{by}'"
    );
    wait_until(&format!("a statement waits on a {by}"), async || cluster.sql.number(&sql).await > 0).await;
}

/// Starts `w`, and runs another instance's statement from beginning to end while `w` is held up.
async fn overtake(cluster: &Cluster, client: &Client, held_up_by: &str) -> String {
    // On a busy machine `w` may reach its time limit first, which proves nothing either way.
    wait_for_value("an instance overtakes one that is held up", async || {
        let id = client.start("w", &()).await.unwrap().instance_id;
        held_up(cluster, held_up_by).await;
        run(client, "note", json!(0)).await;
        (status(client, &id).await == Status::Running).then_some(id)
    })
    .await
}

#[tokio::test]
async fn a_slow_statement_on_postgres_holds_up_only_its_instance() {
    let (cluster, client) = on_postgres(&["insert into notes values (1)", "select pg_sleep(3600)"]).await;
    let message = output(&client, &overtake(&cluster, &client, "Timeout").await).await;
    assert!(message.as_str().unwrap().contains("timeout"), "{message}");
    assert_eq!(cluster.sql.rows("select distinct n from notes").await, ["0"]);
}

#[tokio::test]
async fn an_endless_statement_on_sqlite_is_interrupted() {
    let cluster = Cluster::sqlite().await;
    cluster.sql.run("create table notes (n int)").await;
    let endless = "with recursive all_numbers(n) as (select 1 union all select n + 1 from all_numbers)
        select count(*) from all_numbers";
    let client = cluster.deploy([NOTE, &transaction(&["insert into notes values (1)", endless])]).await;
    let neighbours = concurrently(0..20, async |_| run(&client, "note", json!(0)).await);
    let (message, _) = tokio::join!(run(&client, "w", json!(null)), neighbours);
    assert!(message.as_str().unwrap().contains("time limit"), "{message}");
    assert_eq!(cluster.sql.rows("select n, count(*) from notes group by n").await, ["0|20"]);
}

#[tokio::test]
async fn a_statement_that_waits_for_a_lock_holds_up_only_its_instance() {
    let (cluster, client) = on_postgres(&["update notes set n = n + 1 where n >= 100"]).await;
    cluster.sql.run("insert into notes values (100)").await;
    let holder = cluster.store.session().await;
    holder.run("begin; update notes set n = 200").await;
    let id = overtake(&cluster, &client, "Lock").await;
    holder.run("commit").await;
    assert_eq!(output(&client, &id).await, "done");
    assert_eq!(cluster.sql.rows("select n from notes where n > 0").await, ["201"]);
}

#[tokio::test]
async fn a_lane_that_reloads_gives_up_the_batches_that_it_had_queued() {
    let (cluster, client) = on_postgres(&["select from notes", "select nextval('attempts')"]).await;
    cluster.sql.run("create sequence attempts").await;
    let holder = cluster.store.session().await;
    holder.run("begin; lock table notes").await;
    concurrently(0..100, async |n| client.start("w", &()).id(n.to_string()).await.unwrap()).await;
    cluster.sql.run("update tassel.lanes set token = null").await;
    let stale = "select count(*) from tassel.lanes where token is null";
    wait_until("the lane has a new token", async || cluster.sql.number(stale).await == 0).await;
    holder.run("commit").await;
    concurrently(0..100, async |n| assert_eq!(output(&client, &n.to_string()).await, "done")).await;
    let attempts = cluster.sql.number("select last_value from attempts").await;
    assert!(attempts < 150, "100 batches ran {attempts} times");
}

#[tokio::test]
async fn a_deadlock_is_retried_and_is_no_fault() {
    let (first, second) = ("update a set n = n + 1", "update b set n = n + 1");
    let (cluster, client) = on_postgres(&["select nextval('attempts')", first, second]).await;
    cluster
        .sql
        .run("create sequence attempts; create table a as select 0 n; create table b as select 0 n")
        .await;
    let rival = cluster.store.session().await;
    // The rival outwaits the instance, so the instance is the one to give way.
    rival.run(&format!("set deadlock_timeout = '1h'; begin; {second}")).await;
    client.start("w", &()).id("w").await.unwrap();
    held_up(&cluster, "Lock").await;
    rival.run(&format!("{first}; commit")).await;

    assert_eq!(output(&client, "w").await, "done");
    assert_eq!(cluster.sql.rows("select a.n, b.n from a, b").await, ["2|2"]);
    assert!(cluster.sql.number("select last_value from attempts").await > 1);
}

#[tokio::test]
async fn a_deadlock_that_the_server_reports_is_retried() {
    let (cluster, client) = on_postgres(&["insert into notes values (1)", "select deadlock_twice()"]).await;
    let function =
        "create sequence attempts; create function deadlock_twice() returns void language plpgsql as
        $$ begin if nextval('attempts') <= 2 then raise deadlock_detected; end if; end $$";
    cluster.sql.run(function).await;
    assert_eq!(run(&client, "w", json!(null)).await, "done");
    assert_eq!(cluster.sql.rows("select n, last_value from notes, attempts").await, ["1|3"]);
}

#[tokio::test]
async fn a_batch_whose_connection_is_lost_before_the_commit_runs_again() {
    let hang_up = "select case when nextval('attempts') = 1 then pg_terminate_backend(pg_backend_pid()) end";
    let (cluster, client) = on_postgres(&["insert into notes values (1)", hang_up]).await;
    cluster.sql.run("create sequence attempts").await;
    assert_eq!(run(&client, "w", json!(null)).await, "done");
    assert_eq!(cluster.sql.rows("select n, last_value from notes, attempts").await, ["1|2"]);
}

#[tokio::test]
async fn a_batch_whose_connection_is_lost_after_the_commit_does_not_run_again() {
    let mut cluster = Cluster::empty(Store::postgres().await).await;
    cluster.sql.run("create table notes (n int)").await;
    let url = cluster.store.url_with("sslmode=disable");
    let server = url.split('/').nth(2).unwrap().rsplit('@').next().unwrap().to_owned();
    let (relay, has_hung_up) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicBool::new(false)));
    let url = url.replace(&server, &relay.local_addr().unwrap().to_string());
    let flag = has_hung_up.clone();
    tokio::spawn(async move {
        while let Ok((node, _)) = relay.accept().await {
            tokio::spawn(hide_one_commit(node, TcpStream::connect(&server).await.unwrap(), flag.clone()));
        }
    });
    cluster.add_with(cluster.serve().args(["--store", &url])).await;

    let client = cluster.deploy([&*transaction(&["insert into notes select generate_series(1, 37)"])]).await;
    assert_eq!(run(&client, "w", json!(null)).await, "done");
    assert!(has_hung_up.load(SeqCst));
    assert_eq!(cluster.sql.number("select count(*) from notes").await, 37);
}

/// Relays a connection. The first time that the server confirms a commit after an insert of 37 rows, hangs up
/// instead.
async fn hide_one_commit(
    mut node: TcpStream,
    mut server: TcpStream,
    has_hung_up: Arc<AtomicBool>,
) -> Option<()> {
    let (mut request, mut answer, mut is_users) = ([0; 1 << 16], [0; 1 << 16], false);
    let has = |bytes: &[u8], part: &[u8]| bytes.windows(part.len()).any(|window| window == part);
    node.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
    loop {
        tokio::select! {
            Ok(read @ 1..) = node.read(&mut request) => server.write_all(&request[..read]).await.ok()?,
            read = server.read(&mut answer) => {
                let answer = &answer[..read.ok().filter(|read| *read > 0)?];
                is_users |= has(answer, b"INSERT 0 37\0");
                if is_users && has(answer, b"COMMIT\0") && !has_hung_up.swap(true, SeqCst) {
                    return None;
                }
                node.write_all(answer).await.ok()?;
            }
        }
    }
}
