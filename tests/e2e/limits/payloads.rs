//! A payload of 16 MiB, and a definition of 4 MiB.

use tassel_client::api::task_result::{Failure, Outcome};
use tassel_client::api::*;
use tassel_client::{Client, Code};

use crate::support::*;

const LIMIT: usize = 16 * MIB;
const RELAY: &str =
    "{name: w, do: {task: t, input: '${input}', into: out, retry: {attempts: 1}}, output: '${out}'}";

on_both_stores!(capped: a_payload_at_the_limit_passes_through_a_task);

/// Gives the one task that is due the outcome that `work` makes of its input.
async fn serve_task(client: &Client, work: impl FnOnce(String) -> Outcome) {
    let poll = PollTasksRequest { tasks: vec!["t".into()], slots: 1, name: String::new() };
    let task = wait_for_value("a task", async || client.call(poll.clone()).await.unwrap().tasks.pop()).await;
    let results = vec![TaskResult { token: task.token, outcome: Some(work(task.input_json)) }];
    client.call(ReportResultsRequest { results }).await.unwrap();
}

async fn passes_through_a_task(cluster: Cluster, json: String) {
    let (client, latency_probe) = (cluster.deploy([RELAY]).await, LatencyProbe::of(&cluster).await);
    client.call(start_with("w", "a", &json)).await.unwrap();
    serve_task(&client, Outcome::OutputJson).await;
    // `assert_eq!` would print megabytes.
    assert!(client.instance("a").outcome().await.unwrap().output_json == json);
    assert!(client.instance("a").get().await.unwrap().input_json == json);
    latency_probe.assert_unaffected().await;
}

async fn a_payload_at_the_limit_passes_through_a_task(cluster: Cluster) {
    let bytes = if cluster.store.is_postgres() { sized(MIB, LIMIT) } else { LIMIT };
    passes_through_a_task(cluster, json_text("", bytes)).await;
}

/// Many small parts take far more time and memory than one text.
#[tokio::test]
async fn a_payload_of_small_records_passes_through_a_task() {
    let record = r#"{"id":1234567,"name":"abcdefgh","tags":[1,2]}"#;
    let records = vec![record; (sized_for_release(MIB / 2, LIMIT) - 1) / (record.len() + 1)];
    passes_through_a_task(Cluster::capped(Store::sqlite(), 1).await, format!("[{}]", records.join(",")))
        .await;
}

#[tokio::test]
async fn a_payload_past_the_limit_is_refused_wherever_it_enters() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let (client, latency_probe) = (cluster.deploy([RELAY]).await, LatencyProbe::of(&cluster).await);
    let (json, invalid) = (|| json_text("", LIMIT + 1), Code::InvalidArgument);
    let (a, q) = (|| "a".to_owned(), || "q".to_owned());
    is_refused(client.call(start_with("w", "a", json())), invalid, "16 MiB").await;
    is_refused(client.call(start_with("w", "a", json_text("", 6 * LIMIT))), invalid, "16 MiB").await;
    assert_eq!(refusal(client.instance("a").get()).await, Code::NotFound);
    let send = SendRequest { instance_id: a(), queue: q(), data_json: json(), ..Default::default() };
    is_refused(client.call(send), invalid, "16 MiB").await;
    let resume = ResumeRequest { instance_id: a(), bookmark: q(), data_json: json(), ..Default::default() };
    is_refused(client.call(resume), invalid, "16 MiB").await;
    let publish = PublishRequest { queue: q(), key: a(), data_json: json(), ..Default::default() };
    is_refused(client.call(publish), invalid, "16 MiB").await;
    let set = SetVariableRequest { instance_id: a(), name: q(), value_json: json(), ..Default::default() };
    is_refused(client.call(set), invalid, "16 MiB").await;

    // A worker's call is not refused, or its task would be offered for ever: the attempt fails.
    let wordy = Failure { message: json(), ..Default::default() };
    for (id, outcome) in [("output", Outcome::OutputJson(json())), ("message", Outcome::Failure(wordy))] {
        client.start("w", &()).id(id).await.unwrap();
        serve_task(&client, |_| outcome).await;
        let fault = wait_for_status(&client, id, Status::Incident).await.error.unwrap();
        assert!(fault.message.len() < 200 && fault.message.contains("16 MiB"), "{id}");
    }
    latency_probe.assert_unaffected().await;
}

/// As JSON a NUL takes six bytes, and the limit is on what leaves the node.
#[tokio::test]
async fn escapes_count_towards_the_limit() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let doubler = "{name: w, vars: {s: '${input}'}, do: {for: n, in: range(22), do: {set: {s: '${s + s}'}}}}";
    let (client, latency_probe) = (cluster.deploy([doubler]).await, LatencyProbe::of(&cluster).await);
    client.start("w", &"\0").id("a").await.unwrap();
    reaches_limit(&client, "a", "16 MiB").await;
    assert_eq!(client.instance("a").get().await.unwrap().variables[0].value_json.len(), 12 * MIB + 2);
    latency_probe.assert_unaffected().await;
}

#[tokio::test]
async fn a_definition_may_have_4_mib() {
    let cluster = Cluster::capped(Store::postgres().await, 2).await;
    let (client, latency_probe) = (cluster.nodes[0].client().await, LatencyProbe::of(&cluster).await);
    let step = "  - set: {n: '${n + 1}'}\n";
    let steps = sized_for_release(1000, 4 * MIB / step.len() - 10);
    let mut definition = format!("name: w\nvars: {{n: 0}}\noutput: ${{n}}\ndo:\n{}#", step.repeat(steps));
    definition += &"x".repeat(4 * MIB - definition.len());
    is_refused(client.deploy(definition.clone() + "x"), Code::InvalidArgument, "4 MiB").await;
    client.deploy(definition).await.unwrap();
    // The other node has only the text.
    let id = cluster.owners().await.id_on(1, "a");
    client.start("w", &()).id(&id).await.unwrap();
    assert_eq!(output(&client, &id).await, steps);
    latency_probe.assert_unaffected().await;
}
