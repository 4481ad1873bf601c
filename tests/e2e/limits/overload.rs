//! More calls, or larger ones, than a node has room for.

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use tassel_client::api::{StartRequest, Status};
use tassel_client::{Client, Code, Context, Failure, Worker};

use crate::support::*;

on_both_stores! {
    capped:
    many_large_calls_are_taken_or_refused,
    many_large_instances_are_made_and_woken_at_once,
}

const WAITER: &str = "{name: w, do: {receive: q}}";

fn flood_size() -> usize {
    sized_for_release(3500, 40_000)
}

/// Makes calls that cannot be answered for now, until the node refuses one. Gives the calls that
/// are still open, each of which gives whether it was taken.
async fn flood(client: &Client, wait: bool) -> FuturesUnordered<impl Future<Output = bool>> {
    // Padding takes up room, and gives the node nothing to store.
    let input = format!("1{}", " ".repeat(sized_for_release(60_000, 0)));
    let start = move |n: usize| {
        let call = client.call(StartRequest { wait, ..start_with("w", format!("flood-{n}"), &input) });
        async {
            let refusal = call.await.err();
            refusal.iter().for_each(|it| assert_eq!(it.code(), Some(Code::ResourceExhausted), "{it}"));
            refusal.is_none()
        }
    };
    let mut calls = FuturesUnordered::from_iter((0..flood_size()).map(start));
    assert_eq!(bounded("a refusal", calls.next()).await, Some(false));
    calls
}

async fn count_started(cluster: &Cluster) -> usize {
    cluster.sql.number("select count(*) from tassel.instances where workflow = 'w'").await as usize
}

/// The latency probe would wait for the store too, so it only comes to see that the node has recovered.
#[tokio::test]
async fn while_the_store_stalls_calls_past_capacity_are_refused() {
    let cluster = Cluster::capped(Store::postgres().await, 1).await;
    let client = cluster.deploy([WAITER]).await;
    cluster.sql.run("begin; lock table tassel.instances in share mode").await;
    let calls = flood(&client, false).await;
    cluster.sql.run("commit").await;
    let taken = bounded("all answers", calls.filter(|taken| std::future::ready(*taken)).count()).await;
    // The client repeats a call whose answer was lost, and the repeat may be refused.
    assert!(taken > 1000 && (taken..flood_size()).contains(&count_started(&cluster).await));
    LatencyProbe::of(&cluster).await.assert_unaffected().await;
}

#[tokio::test]
async fn waiting_calls_past_capacity_are_refused_and_keep_out_no_other() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let client = cluster.deploy([WAITER]).await;
    let calls = flood(&client, true).await;
    let other = cluster.client().await;
    other.instance("other").send("q", &()).or_start("w", &()).await.unwrap();
    assert_eq!(status(&other, "other").await, Status::Completed);

    // Callers who hang up give their room back.
    drop(calls);
    let waits = async || other.instance("other").outcome().await.is_ok();
    wait_until("a call may wait again", waits).await;
    LatencyProbe::of(&cluster).await.assert_unaffected().await;
}

async fn many_large_calls_are_taken_or_refused(cluster: Cluster) {
    cluster.deploy([WAITER]).await;
    let (calls, bytes) = sized_for_release((12, MIB), (100, 15 * MIB));
    let clients = join_all((0..calls).map(|_| cluster.client())).await;
    let latency_probe = LatencyProbe::of(&cluster).await;
    let start = async |(n, client): (usize, &Client)| {
        let refusal = client.call(start_with("w", format!("large-{n}"), json_text(n, bytes))).await.err();
        refusal.iter().for_each(|it| assert_eq!(it.code(), Some(Code::ResourceExhausted), "{it}"));
        usize::from(refusal.is_none())
    };
    let taken: usize = join_all(clients.iter().enumerate().map(start)).await.iter().sum();
    assert!((1..=count_started(&cluster).await).contains(&taken));
    assert_eq!(start((calls, &clients[0])).await, 1, "the room is free again");
    latency_probe.assert_unaffected().await;
}

/// The calls are small, so only the lane can see what they cost.
async fn many_large_instances_are_made_and_woken_at_once(cluster: Cluster) {
    let (instances, doublings) = sized_for_release((8, 18), (150, 23));
    let grower = "{name: w, vars: {s: x}, output: '${size(s)}',
        do: [{for: n, in: range(input), do: {set: {s: '${s + s}'}}}, {receive: q}]}";
    let (client, latency_probe) = (cluster.deploy([grower]).await, LatencyProbe::of(&cluster).await);
    let ids = Vec::from_iter((0..instances).map(|n| format!("large-{n}")));
    join_all(ids.iter().map(async |id| client.start("w", &doublings).id(id).await.unwrap())).await;
    for id in &ids {
        wait_until_waiting(&client, id, "q").await;
    }
    join_all(ids.iter().map(async |id| client.instance(id).send("q", &()).await.unwrap())).await;
    for id in &ids {
        assert_eq!(output(&client, id).await, 1 << doublings);
    }
    latency_probe.assert_unaffected().await;
}

#[tokio::test]
async fn many_large_results_at_once_are_all_taken() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let client = cluster.deploy(["{name: w, do: {task: t, into: got}, output: '${size(got)}'}"]).await;
    let latency_probe = LatencyProbe::of(&cluster).await;
    let (tasks, bytes) = sized_for_release((12, MIB / 2), (100, 15 * MIB));
    let (gate, result) =
        (Gate::default(), serde_json::value::RawValue::from_string(json_text("", bytes)).unwrap());
    for _ in 0..4 {
        let (gate, result) = (gate.clone(), result.clone());
        let task = move |task: Context, (): ()| {
            let (passed, result) = (gate.clone().pass(task.instance_id), result.clone());
            async move {
                passed.await;
                Ok::<_, Failure>(result)
            }
        };
        tokio::spawn(Worker::new(&cluster.client().await).slots(tasks / 4).task("t", task).run());
    }
    let ids = concurrently(0..tasks, async |_| client.start("w", &()).await.unwrap().instance_id).await;
    gate.holds(ids.len()).await;
    gate.open();
    for id in &ids {
        assert_eq!(output(&client, id).await, bytes - 2);
    }
    latency_probe.assert_unaffected().await;
}
