//! 100,000 unread messages, and 100,000 live activities.

use tassel_client::Code;
use tassel_client::api::Status;

use crate::support::*;

const LIMIT: usize = 100_000;

#[tokio::test]
async fn an_instance_holds_100_000_unread_messages() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let client = cluster
        .deploy([
            "{name: hoarder, do: [{bookmark: read}, {receive: q, into: first}, {log: '${first}'}, {bookmark: end}]}",
            "{name: sender, do: {for: n, in: range(input), do: {send: q, to: a, data: '${n}'}}}",
        ])
        .await;
    let (instance, latency_probe) = (client.instance("a"), LatencyProbe::of(&cluster).await);
    client.start("hoarder", &()).id("a").await.unwrap();
    client.start("sender", &(LIMIT - 1)).result::<()>().await.unwrap();
    let is_delivered = async || cluster.sql.rows("select id from tassel.outbox limit 1").await.is_empty();
    wait_until("all are delivered", is_delivered).await;
    instance.send("q", &"last").await.unwrap();
    is_refused(instance.send("q", &"too many"), Code::ResourceExhausted, "100000 unread messages").await;

    // Another instance's message is delayed instead, until there is room.
    client.start("sender", &1).result::<()>().await.unwrap();
    latency_probe.is_served().await;
    assert!(!is_delivered().await);
    instance.resume("read", &()).await.unwrap();
    wait_until("the delayed one is delivered", is_delivered).await;
    assert_eq!(instance.get().await.unwrap().unread[0].count as usize, LIMIT);
    instance.resume("end", &()).await.unwrap();
    output(&client, "a").await;
    latency_probe.assert_unaffected().await;
}

#[tokio::test]
async fn an_instance_runs_100_000_live_activities() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let client = cluster
        .deploy(["{name: w, do: [{receive: count, into: count}, {parallel: [{bookmark: more},
            {for: n, in: range(count), concurrency: all, do: {receive: q}}]}]}"])
        .await;
    let latency_probe = LatencyProbe::of(&cluster).await;
    for (id, rounds) in sized(&[("passes", LIMIT + 1)][..], &[("fits", LIMIT - 4), ("passes", LIMIT + 1)]) {
        let instance = client.instance(*id);
        instance.send("count", rounds).or_start("w", &()).await.unwrap();
        // It takes a message only when nothing else can run.
        instance.send("q", &()).await.unwrap();
        if *rounds > LIMIT {
            bounded("an incident", instance.outcome()).await.unwrap();
        }
        let state = wait_for_value("every round has started", async || {
            Some(instance.get().await.unwrap()).filter(|state| state.unread.is_empty())
        })
        .await;
        let waits = state.waits.len() + state.omitted_waits as usize;
        assert!((LIMIT - 5..=LIMIT).contains(&waits), "{waits}");
        let limits = state.incidents.iter().filter_map(|it| it.error.as_ref());
        let limits = limits.filter(|it| it.r#type == "tassel.limit" && it.message.contains("100000 live"));
        assert_eq!(limits.count(), usize::from(*rounds > LIMIT));
        instance.cancel().await.unwrap();
        assert!(bounded("the end", instance.result::<()>()).await.is_err());
        assert_eq!(status(&client, id).await, Status::Cancelled);
    }
    latency_probe.assert_unaffected().await;
}
