//! Very many activities or children in one instance.

use tassel_client::api::Status;
use tassel_client::{Context, Failure, Worker};

use crate::support::*;

on_both_stores! {
    capped:
    cancelling_thousands_of_live_activities_ends,
    a_parent_waits_for_thousands_of_children,
}

async fn cancelling_thousands_of_live_activities_ends(cluster: Cluster) {
    let rounds = sized(1000, 4000);
    let client = cluster
        .deploy(["{name: w, vars: {aborted: 0}, do: [{for: n, in: range(input), concurrency: all, do: {
                parallel: [{task: t}, {sleep: 1h}, {bookmark: 'b${n}'}],
                on_abort: {set: {aborted: '${aborted + 1}'}}}}], finally: {log: '${aborted}'}}"])
        .await;
    let latency_probe = LatencyProbe::of(&cluster).await;
    let (running, told) = (Gate::default(), Gate::default());
    running.open();
    let (started, cancelled) = (running.clone(), told.clone());
    let task = move |task: Context, (): ()| {
        let (started, cancelled) = (started.clone(), cancelled.clone());
        async move {
            started.pass(task.idempotency_key.clone()).await;
            task.cancelled().await;
            cancelled.pass(task.idempotency_key).await;
            Ok::<_, Failure>(())
        }
    };
    tokio::spawn(Worker::new(&client).slots(50).task("t", task).run());
    client.start("w", &rounds).id("a").await.unwrap();
    wait_until("every activity waits", async || {
        let state = client.instance("a").get().await.unwrap();
        state.waits.len() + state.omitted_waits as usize == 3 * rounds
    })
    .await;
    running.holds(50).await;
    latency_probe.is_served().await;

    client.instance("a").cancel().await.unwrap();
    assert_eq!(bounded("the end", client.instance("a").outcome()).await.unwrap().status(), Status::Cancelled);
    told.holds(50).await;
    assert_eq!(history(&client, "a", "log").await, [rounds.to_string()]);
    latency_probe.assert_unaffected().await;
}

async fn a_parent_waits_for_thousands_of_children(cluster: Cluster) {
    let children = sized(600, 6000);
    let client = cluster
        .deploy([
            "{name: child, do: {if: input == 0, then: {bookmark: last}}, output: '${input}'}",
            "{name: parent, output: '${all}', do: {for: n, in: range(input), concurrency: all, collect: got,
                into: all, do: {call: child, instance: 'child-${n}', input: '${n}', into: got}}}",
        ])
        .await;
    let latency_probe = LatencyProbe::of(&cluster).await;
    client.start("parent", &children).id("a").await.unwrap();
    wait_until_waiting(&client, "child-0", "last").await;
    wait_for_status(&client, &format!("child-{}", children - 1), Status::Completed).await;
    wait_until("one child is left", async || client.instance("a").get().await.unwrap().waits.len() == 1)
        .await;
    assert_eq!(status(&client, "a").await, Status::Running);
    client.instance("child-0").resume("last", &()).await.unwrap();
    assert!(output(&client, "a").await == serde_json::json!(Vec::from_iter(0..children)));
    latency_probe.assert_unaffected().await;
}
