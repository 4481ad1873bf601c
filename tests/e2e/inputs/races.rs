//! Calls that race, through different nodes.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tassel_client::{Client, Code};

use crate::support::*;

async fn two_nodes(definition: &str) -> (Cluster, [Client; 2], LatencyProbe) {
    let cluster = Cluster::postgres(2).await;
    cluster.deploy([definition]).await;
    let clients = [cluster.nodes[0].client().await, cluster.nodes[1].client().await];
    let latency_probe = LatencyProbe::of(&cluster).await;
    (cluster, clients, latency_probe)
}

#[tokio::test]
async fn each_of_200_bookmarks_resumed_twice_at_once_is_applied_once() {
    let (_cluster, clients, latency_probe) = two_nodes(
        "{name: w, output: '${all}', do: {for: n, in: range(200), concurrency: all, collect: got, into: all,
            do: {bookmark: 'b${n}', into: got}}}",
    )
    .await;
    clients[0].start("w", &()).id("a").await.unwrap();
    wait_until_waiting(&clients[0], "a", "b199").await;
    let resume =
        async |n: usize, node: usize| clients[node].instance("a").resume(format!("b{n}"), &node).await;
    let winners = join_all((0..200).map(async |n| match tokio::join!(resume(n, 0), resume(n, 1)) {
        (Ok(_), Err(lost)) if lost.code() == Some(Code::NotFound) => 0,
        (Err(lost), Ok(_)) if lost.code() == Some(Code::NotFound) => 1,
        both => panic!("bookmark {n}: {both:?}"),
    }))
    .await;
    assert_eq!(output(&clients[1], "a").await, json!(winners));
    assert_eq!(history(&clients[1], "a", "bookmark_resumed").await.len(), 200);
    latency_probe.assert_unaffected().await;
}

#[tokio::test]
async fn fifty_concurrent_starts_of_one_id_make_one_instance() {
    let (cluster, clients, latency_probe) = two_nodes(
        "{name: w, do: {sql: insert into runs values ($1), params: ['${input}']}, output: '${input}'}",
    )
    .await;
    cluster.sql.run("create table runs (input text)").await;
    let same = join_all((0..50).map(async |n| clients[n % 2].start("w", &"same").id("same").await.unwrap()));
    let rivals =
        join_all((0..50).map(async |n| clients[n % 2].start("w", &n.to_string()).id("rivals").await));
    let (same, rivals) = tokio::join!(same, rivals);

    assert_eq!(same.iter().filter(|started| started.created).count(), 1);
    assert_eq!(output(&clients[0], "same").await, "same");
    let winner = rivals.iter().position(Result::is_ok).unwrap().to_string();
    let losers = rivals.iter().filter(|it| it.as_ref().is_err_and(|e| e.code() == Some(Code::AlreadyExists)));
    assert_eq!(losers.count(), 49);
    assert_eq!(output(&clients[0], "rivals").await, *winner);
    assert_eq!(cluster.sql.rows("select input from runs order by input").await, [&*winner, "same"]);
    latency_probe.assert_unaffected().await;
}

/// Sends numbers through both nodes until the instance has ended. Each that was acknowledged must be in its
/// history exactly once, as taken or as unread, and no other.
async fn no_message_is_gone(clients: &[Client; 2], id: &str, pause: Duration) {
    let send_until_refused = async |first: usize| {
        let mut acknowledged = Vec::new();
        for n in (first..).step_by(4) {
            tokio::time::sleep(pause).await;
            match clients[first % 2].instance(id).send("q", &n).await {
                Ok(_) => acknowledged.push(json!(n)),
                Err(error) if error.code() == Some(Code::FailedPrecondition) => break,
                Err(error) => panic!("{error}"),
            }
        }
        acknowledged
    };
    let mut acknowledged = bounded("the end", join_all((0..4).map(send_until_refused))).await.concat();
    let taken = history(&clients[0], id, "message_received").await;
    assert_eq!(output(&clients[0], id).await, json!(taken), "`{id}`");
    let mut listed = [taken, history(&clients[0], id, "message_unread").await].concat();
    listed.sort_by_key(Value::as_u64);
    acknowledged.sort_by_key(Value::as_u64);
    assert_eq!(listed, acknowledged, "`{id}`");
}

#[tokio::test]
async fn a_message_that_races_with_the_end_or_a_timer_is_never_gone() {
    let (_cluster, clients, latency_probe) = two_nodes(
        "
name: w
vars: {taken: []}
do:
  - for: round
    in: range(4)
    do:
      - listen:
          - {receive: q, into: got, do: {set: {taken: '${taken + [got]}'}}}
          - sleep: ${input}ms
  - sleep: ${input}ms
output: ${taken}
",
    )
    .await;
    let race = async |n: u64| {
        let (id, timer) = (format!("race-{n}"), 1 + n % 5 * 10);
        clients[0].start("w", &timer).id(&id).await.unwrap();
        no_message_is_gone(&clients, &id, Duration::from_millis(timer * (n % 4) / 2)).await;
    };
    for wave in 0..sized(5, 100) {
        join_all((wave * 4..wave * 4 + 4).map(race)).await;
    }
    latency_probe.assert_unaffected().await;
}
