//! Values that each fit, and together pass the 128 MiB of an instance.

use futures_util::future::join_all;
use tassel_client::Code;
use tassel_client::api::task_result::Outcome;
use tassel_client::api::*;

use crate::support::*;

on_both_stores!(capped: values_that_together_pass_the_limit_are_an_incident, an_instance_of_small_records_fits_the_memory_cap);

/// A value counts each time that it is held, so copies of one fill an instance at little cost.
async fn values_that_together_pass_the_limit_are_an_incident(cluster: Cluster) {
    let (bytes, held) = sized_for_release((MIB, "${input}"), (15 * MIB, "${n}${input}"));
    let definition = format!(
        "{{name: w, do: [{{receive: count, into: count}}, {{for: n, in: range(count), concurrency: all,
            do: [{{let: {{copy: '{held}'}}}}, {{bookmark: 'b${{n}}'}}]}}]}}"
    );
    let (client, latency_probe) = (cluster.deploy([&*definition]).await, LatencyProbe::of(&cluster).await);
    let most = (128 * MIB - 1) / bytes - 1;
    for (id, count) in [("fits", most), ("passes", most + 1)] {
        let instance = client.instance(id);
        client.call(start_with("w", id, json_text("", bytes))).await.unwrap();
        instance.send("count", &count).await.unwrap();
        if count == most {
            wait_until_waiting(&client, id, &format!("b{}", most - 1)).await;
            assert_eq!(status(&client, id).await, Status::Running);
        } else {
            reaches_limit(&client, id, "128 MiB").await;
        }
        let (instance_id, data_json) = (id.to_owned(), json_text("", bytes));
        let send = SendRequest { instance_id, queue: "q".into(), data_json, ..Default::default() };
        is_refused(client.call(send), Code::ResourceExhausted, "128 MiB").await;
        for _ in 0..5 {
            instance.send("q", &()).await.unwrap();
        }
        for state in join_all((0..sized_for_release(1, 8)).map(|_| instance.get())).await {
            let state = state.unwrap();
            assert!(state.waits.len() == most && state.omitted_variables > 0);
        }
        instance.cancel().await.unwrap();
        wait_for_status(&client, id, Status::Cancelled).await;
    }
    latency_probe.assert_unaffected().await;
}

/// At full size it holds 100 MiB: 1.8 million records, each of which is read before and after a restart.
async fn an_instance_of_small_records_fits_the_memory_cap(mut cluster: Cluster) {
    const LIST_COUNT: u64 = 20;
    let record_count: u64 = sized_for_release(100, 92_000);
    let client = cluster
        .deploy([r#"
name: w
do:
  - for: index
    in: range(input)
    concurrency: all
    do:
      - {receive: "list${index}", into: records}
      - let: {before: "${sum(records.map(record, record.count))}"}
      - bookmark: "b${index}"
    collect: before + sum((records + [{'count':1}]).map(record, record.count))
    into: totals
output: ${sum(totals)}
"#])
        .await;
    let (instance, latency_probe) = (client.instance("a"), LatencyProbe::of(&cluster).await);
    client.start("w", &LIST_COUNT).id("a").await.unwrap();
    let mut total_bytes = 0;
    for index in 0..LIST_COUNT {
        let records = (0..record_count)
            .map(|id| format!(r#"{{"count":2,"id":"{index:04}-{id:012}","status":"delivered"}}"#));
        let data_json = format!("[{}]", Vec::from_iter(records).join(","));
        total_bytes += data_json.len();
        let (instance_id, queue) = ("a".to_owned(), format!("list{index}"));
        client.call(SendRequest { instance_id, queue, data_json, ..Default::default() }).await.unwrap();
    }
    assert!(total_bytes >= sized_for_release(0, 100 * MIB));
    wait_until_waiting(&client, "a", &format!("b{}", LIST_COUNT - 1)).await;
    latency_probe.assert_unaffected().await;

    cluster.nodes[0].stop().await;
    cluster.nodes[0].restart().await;
    let latency_probe = LatencyProbe::of(&cluster).await;
    for index in 0..LIST_COUNT {
        instance.resume(format!("b{index}"), &()).await.unwrap();
    }
    assert_eq!(output(&client, "a").await, LIST_COUNT * (4 * record_count + 1));
    latency_probe.assert_unaffected().await;
}

#[tokio::test]
async fn results_past_the_limit_are_not_lost() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let client = cluster
        .deploy(["
name: w
vars: {spare: '${[input, input, input, input, input, input, input, input]}'}
do:
  - parallel:
      - {for: n, in: range(118), concurrency: all, do: [{let: {copy: '${input}'}}, {receive: never}]}
      - {for: n, in: range(2), concurrency: all, do: [{task: t, into: got}, {log: '${got.substring(0, 3)}'}]}
"])
        .await;
    let (instance, latency_probe) = (client.instance("a"), LatencyProbe::of(&cluster).await);
    client.call(start_with("w", "a", json_text("", MIB))).await.unwrap();
    let poll = PollTasksRequest { tasks: vec!["t".into()], slots: 1, name: String::new() };
    let answer = async |mark: &str| {
        let task =
            wait_for_value("a task", async || client.call(poll.clone()).await.unwrap().tasks.pop()).await;
        let outcome = Some(Outcome::OutputJson(json_text(mark, MIB)));
        let results = vec![TaskResult { token: task.token, outcome }];
        client.call(ReportResultsRequest { results }).await.unwrap();
        task.idempotency_key
    };
    answer("one").await;
    let key = answer("two").await;
    wait_until("two incidents", async || instance.get().await.unwrap().incidents.len() == 2).await;
    reaches_limit(&client, "a", "128 MiB").await;
    let dropped = history(&client, "a", "result_dropped").await;
    assert!(dropped.len() == 1 && dropped[0].as_str().unwrap().starts_with("two"));

    // The first result has waited in its incident. The second task runs again, with the same key.
    instance.set("spare", &()).await.unwrap();
    instance.retry().await.unwrap();
    assert_eq!(answer("new").await, key);
    wait_until("both are taken", async || history(&client, "a", "log").await == ["one", "new"]).await;
    assert_eq!(status(&client, "a").await, Status::Running);
    latency_probe.assert_unaffected().await;
}
