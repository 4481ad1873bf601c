//! Definitions that would take all time or all memory.

use tassel_client::Code;
use tassel_client::api::Status;

use crate::support::*;

async fn runs_until_cancelled(body: &str, input_json: String) {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let definition = format!("{{name: w, vars: {{n: 0}}, do: {{while: 'true', do: {body}}}}}");
    let client = cluster.deploy([&*definition]).await;
    let latency_probe = LatencyProbe::of(&cluster).await;
    client.call(start_with("w", "a", input_json)).await.unwrap();
    for _ in 0..sized_for_release(1, 10) {
        latency_probe.is_served().await;
    }
    assert_eq!(status(&client, "a").await, Status::Running);
    client.instance("a").cancel().await.unwrap();
    wait_for_status(&client, "a", Status::Cancelled).await;
    latency_probe.assert_unaffected().await;
}

#[tokio::test]
async fn an_endless_loop_can_be_cancelled() {
    runs_until_cancelled("{set: {n: '${n + 1}'}}", String::new()).await;
}

#[tokio::test]
async fn an_endless_loop_of_costly_expressions_can_be_cancelled() {
    let body = "{set: {n: '${sum(range(input).map(i, i * i % 7))}'}}";
    runs_until_cancelled(body, sized_for_release("50000", "1000000").into()).await;
}

/// Each round adds the large value to the history.
#[tokio::test]
async fn an_endless_loop_that_throws_a_large_value_can_be_cancelled() {
    runs_until_cancelled(
        "{throw: big, data: '${input}', catch: [{do: []}]}",
        json_text("", sized_for_release(1, 15) * MIB),
    )
    .await;
}

#[tokio::test]
async fn doubling_a_string_for_ever_is_an_incident() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let client = cluster
        .deploy([
            "{name: loop, vars: {s: x}, do: {while: 'true', do: {set: {s: '${s + s}'}}}}",
            &*format!(
                r#"{{name: chain, do: {{log: "${{input{}}}"}}}}"#,
                format!(".replace('x', '{}')", "x".repeat(64)).repeat(9)
            ),
        ])
        .await;
    let latency_probe = LatencyProbe::of(&cluster).await;
    for workflow in ["loop", "chain"] {
        client.start(workflow, &"x").id(workflow).await.unwrap();
        reaches_limit(&client, workflow, "limit of").await;
        client.instance(workflow).cancel().await.unwrap();
        wait_for_status(&client, workflow, Status::Cancelled).await;
    }
    latency_probe.assert_unaffected().await;
}

#[tokio::test]
async fn an_alias_bomb_is_refused() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let (client, latency_probe) = (cluster.client().await, LatencyProbe::of(&cluster).await);
    for seed in ["x".to_owned(), "x".repeat(8000)] {
        let level = |n: usize| format!("  v{n}: &v{n} [{}]\n", vec![format!("*v{}", n - 1); 10].join(", "));
        let bomb =
            format!("name: w\ndo: []\nvars:\n  v0: &v0 {seed}\n{}", String::from_iter((1..12).map(level)));
        is_refused(client.deploy(bomb), Code::InvalidArgument, "alias").await;
    }
    assert_eq!(refusal(client.workflow("w", 0)).await, Code::NotFound);
    latency_probe.assert_unaffected().await;
}

/// Such turns are taken on another thread, where a hand-over may find them.
#[tokio::test]
async fn loops_of_costly_expressions_take_each_round_once_through_a_hand_over() {
    let mut cluster = Cluster::postgres(2).await;
    let client = cluster
        .deploy(["{name: w, vars: {n: 0}, output: '${n}', do: {while: n < 6, do: [
            {set: {n: '${n + sum(range(100000).map(i, i % 2)) / 50000}'}}, {log: '${n}'}]}}"])
        .await;
    let owners = cluster.owners().await;
    let ids = ["a", "b", "c"].map(|prefix| owners.id_on(0, prefix));
    concurrently(&ids, async |id| client.start("w", &()).id(id).await.unwrap()).await;
    cluster.nodes[0].stop().await;
    for id in &ids {
        assert_eq!(output(&client, id).await, 6);
        assert_eq!(history(&client, id, "log").await, ["1", "2", "3", "4", "5", "6"]);
    }
}
