//! What the API promises about one instance, on both stores.

use std::time::Duration;

use serde_json::json;
use tassel_client::api::Status;
use tassel_client::{Code, Instance};

use crate::support::*;

on_both_stores! {
    a_repeated_request_is_applied_once_even_after_a_crash,
    a_request_id_of_a_deleted_instance_is_refused_by_its_successor,
    starting_an_id_again_starts_nothing,
    an_instance_stays_on_its_version,
    a_paused_instance_takes_its_events_later_and_in_order,
    an_incident_is_repaired_by_set_and_retry_or_by_skip,
    a_deleted_instance_leaves_nothing_and_frees_its_id,
    retention_and_timers_outlive_a_crash,
    a_published_message_expires,
}

const SUM: &str = "
name: sum
vars: {total: 0}
do:
  - while: 'true'
    do:
      - listen:
          - {receive: add, into: n, do: [{set: {total: '${total + n}'}}, {reply: '${total}'}]}
          - {receive: add, key: k, into: n, do: [{set: {total: '${total + n}'}}]}
          - {bookmark: double, do: [{set: {total: '${total * 2}'}}]}
          - {receive: end, do: [break]}
output: ${total}
";

async fn crash(cluster: &mut Cluster) {
    cluster.nodes[0].kill().await;
    cluster.nodes[0].restart().await;
}

async fn a_repeated_request_is_applied_once_even_after_a_crash(mut cluster: Cluster) {
    let client = cluster.deploy([SUM]).await;
    client.start("sum", &()).id("a").await.unwrap();
    let sum = client.instance("a");
    let make_requests = async || {
        concurrently(0..5, async |_| sum.send("add", &1).request_id("one").await.unwrap()).await;
        let reply = sum.send("add", &10).request_id("ten").reply::<i64>();
        assert_eq!(bounded("the reply", reply).await.unwrap(), 11);
        sum.resume("double", &()).request_id("double").await.unwrap();
        client.publish("add", "k", &100).request_id("hundred").await.unwrap();
        wait_until("it is taken", async || total(&sum).await == "122").await;
        sum.send("end", &()).request_id("end").await.unwrap();
    };
    make_requests().await;
    make_requests().await;
    crash(&mut cluster).await;
    make_requests().await;
    assert_eq!(output(&client, "a").await, 122);
    assert_eq!(cluster.sql.number("select count(*) from tassel.published").await, 0);
    assert_eq!(refusal(sum.send("add", &2).request_id("one")).await, Code::AlreadyExists);

    // A request id is its target's own, and a refusal is not remembered.
    let add_to_b = || client.instance("b").send("add", &5).request_id("ten").reply::<i64>();
    assert_eq!(refusal(add_to_b()).await, Code::NotFound);
    client.start("sum", &()).id("b").await.unwrap();
    assert_eq!(bounded("the reply", add_to_b()).await.unwrap(), 5);
}

async fn a_request_id_of_a_deleted_instance_is_refused_by_its_successor(cluster: Cluster) {
    let (client, sum) = (cluster.deploy([SUM]).await, cluster.client().await.instance("a"));
    client.start("sum", &()).id("a").await.unwrap();
    let add = || sum.send("add", &1).request_id("add");
    let add_and_wait = || sum.send("add", &2).request_id("wait").reply::<i64>();
    let (terminate, delete) =
        (|| sum.terminate().request_id("terminate"), || sum.delete().request_id("delete"));
    for _ in 0..2 {
        add().await.unwrap();
        assert_eq!(add_and_wait().await.unwrap(), 3);
        terminate().await.unwrap();
        delete().await.unwrap();
    }

    client.start("sum", &()).id("a").await.unwrap();
    let codes = [
        refusal(add()).await,
        refusal(add_and_wait()).await,
        refusal(terminate()).await,
        refusal(delete()).await,
    ];
    assert_eq!(codes, [Code::AlreadyExists; 4]);
    assert_eq!(total(&sum).await, "0");
}

async fn total(sum: &Instance) -> String {
    let variables = sum.get().await.unwrap().variables;
    variables.into_iter().find(|variable| variable.name == "total").unwrap().value_json
}

async fn starting_an_id_again_starts_nothing(cluster: Cluster) {
    let client = cluster.deploy([SUM]).await;
    let start = async |_| client.start("sum", &json!({"a": 1})).id("one").await.unwrap().created;
    assert_eq!(concurrently(0..50, start).await.iter().filter(|created| **created).count(), 1);
    client.instance("one").send("end", &()).await.unwrap();
    assert!(!start(0).await);
    assert_eq!(history(&client, "one", "started").await, [json!({"a": 1})]);
}

async fn an_instance_stays_on_its_version(mut cluster: Cluster) {
    let version =
        |n: u32| format!("{{name: w, do: [{{receive: go}}], output: [{n}, '${{instance.version}}']}}");
    let client = cluster.deploy([&*version(1)]).await;
    client.start("w", &()).id("old").await.unwrap();
    assert!(client.deploy(version(2)).await.unwrap().created);
    assert!(!client.deploy(version(2)).await.unwrap().created);
    crash(&mut cluster).await;
    client.start("w", &()).id("new").await.unwrap();
    client.start("w", &()).id("chosen").version(1).await.unwrap();
    for (id, n) in [("old", 1), ("new", 2), ("chosen", 1)] {
        client.instance(id).send("go", &()).await.unwrap();
        assert_eq!(output(&client, id).await, json!([n, n]));
    }
    assert_eq!(client.workflow("w", 1).await.unwrap().definition, version(1));
}

async fn a_paused_instance_takes_its_events_later_and_in_order(mut cluster: Cluster) {
    let client = cluster.deploy([SUM]).await;
    client.start("sum", &()).id("a").await.unwrap();
    let sum = client.instance("a");
    sum.pause().await.unwrap();
    sum.send("add", &1).await.unwrap();
    sum.resume("double", &()).await.unwrap();
    sum.send("end", &()).await.unwrap();
    sum.set("total", &20).await.unwrap();
    crash(&mut cluster).await;
    assert_eq!(status(&client, "a").await, Status::Paused);
    assert_eq!(history(&client, "a", "message_received").await, [0; 0]);
    sum.unpause().await.unwrap();
    assert_eq!(output(&client, "a").await, 42);
    assert_eq!(refusal(sum.pause()).await, Code::FailedPrecondition);
    assert_eq!(refusal(sum.set("total", &0)).await, Code::FailedPrecondition);
}

async fn an_incident_is_repaired_by_set_and_retry_or_by_skip(cluster: Cluster) {
    let divide =
        "{name: divide, vars: {by: 0, n: 84}, do: [{log: before}, {set: {n: '${n / by}'}}], output: '${n}'}";
    let client = cluster.deploy([divide]).await;
    for id in ["retried", "skipped"] {
        let outcome = client.start("divide", &()).id(id).await.unwrap().outcome.unwrap();
        assert_eq!(
            (outcome.status(), &*outcome.error.unwrap().r#type),
            (Status::Incident, "tassel.expression")
        );
    }
    let retried = client.instance("retried");
    assert_eq!(refusal(retried.set("missing", &2)).await, Code::NotFound);
    retried.set("by", &2).await.unwrap();
    retried.retry().await.unwrap();
    assert_eq!(output(&client, "retried").await, 42);
    assert_eq!(history(&client, "retried", "log").await, ["before"]);
    assert_eq!(refusal(retried.retry()).await, Code::FailedPrecondition);

    client.instance("skipped").skip(&()).await.unwrap();
    assert_eq!(output(&client, "skipped").await, 84);
}

async fn a_deleted_instance_leaves_nothing_and_frees_its_id(cluster: Cluster) {
    let client = cluster.deploy([SUM]).await;
    let (sum, big) = (client.instance("a"), "x".repeat(100_000));
    let rows = "select (select count(*) from tassel.instances) + (select count(*) from tassel.chunks)
        + (select count(*) from tassel.subscribers)";
    client.start("sum", &big).id("a").await.unwrap();
    assert!(cluster.sql.number(rows).await > 2);
    assert_eq!(refusal(sum.delete()).await, Code::FailedPrecondition);
    sum.cancel().await.unwrap();
    sum.delete().await.unwrap();
    assert_eq!(refusal(sum.get()).await, Code::NotFound);
    assert_eq!(cluster.sql.number(rows).await, 0);

    assert!(client.start("sum", &"anew").id("a").await.unwrap().created);
    assert_eq!(history(&client, "a", "started").await, ["anew"]);
}

async fn retention_and_timers_outlive_a_crash(mut cluster: Cluster) {
    let brief = "{name: brief, retention: 1s, do: [{if: input, then: [{receive: never}]}]}";
    let client = cluster.deploy([brief, "{name: kept, do: [{sleep: 1s}]}"]).await;
    client.start("brief", &true).id("running").await.unwrap();
    client.start("brief", &false).id("ended").await.unwrap();
    client.start("kept", &()).id("kept").await.unwrap();
    crash(&mut cluster).await;
    // Only the store is asked, so that no call wakes an instance.
    let instances = async || cluster.sql.rows("select id, status from tassel.instances order by id").await;
    wait_until("one has expired, and one has woken", async || instances().await == ["kept|4", "running|1"])
        .await;
    assert_eq!(refusal(client.instance("ended").get()).await, Code::NotFound);
}

async fn a_published_message_expires(cluster: Cluster) {
    let late = "{name: late, do: [{sleep: 50ms}, {receive: q, key: k, into: m}], output: '${m}'}";
    let client = cluster.deploy([late]).await;
    client.publish("q", "k", &"stale").ttl(Duration::from_millis(1)).await.unwrap();
    client.publish("q", "k", &"fresh").await.unwrap();
    client.start("late", &()).id("a").await.unwrap();
    assert_eq!(output(&client, "a").await, "fresh");
}
