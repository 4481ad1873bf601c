//! Cancelling a task that a worker holds, lost deliveries, and retried children, on real processes.

use serde_json::json;
use tassel_client::Client;
use tassel_client::api::task_result::Outcome;
use tassel_client::api::*;

use crate::support::*;

async fn poll_task(client: &Client, name: &str) -> Task {
    let request = PollTasksRequest { tasks: vec![name.into()], slots: 1, name: "poller".into() };
    wait_for_value(&format!("a task `{name}`"), async || {
        client.call(request.clone()).await.unwrap().tasks.pop()
    })
    .await
}

async fn report_output(client: &Client, task: &Task, output_json: &str) {
    let results = vec![TaskResult {
        token: task.token.clone(),
        outcome: Some(Outcome::OutputJson(output_json.into())),
    }];
    client.call(ReportResultsRequest { results }).await.unwrap();
}

async fn is_task_cancelled(client: &Client, task: &Task) -> bool {
    !client.call(HeartbeatRequest { tokens: vec![task.token.clone()] }).await.unwrap().cancelled.is_empty()
}

/// Makes two tests of each: one node on SQLite, and two on PostgreSQL. Node 0 owns the instances, and workers connect
/// to the last node, so in the cluster they borrow their tasks.
macro_rules! on_sqlite_and_cluster {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::support::*;

            #[tokio::test]
            async fn sqlite() {
                super::$test(Cluster::sqlite().await).await;
            }

            #[tokio::test]
            async fn cluster() {
                super::$test(Cluster::postgres(2).await).await;
            }
        }
    )*};
}

on_sqlite_and_cluster!(
    a_cancelled_order_cancels_the_payment_that_was_being_created,
    an_expired_cancel_timeout_tells_the_worker_and_records_an_unknown_outcome,
    a_task_that_kills_its_worker_ends_in_an_incident_and_spares_a_healthy_task,
    an_operators_retry_starts_a_child_with_a_suffix,
);

async fn a_cancelled_order_cancels_the_payment_that_was_being_created(cluster: Cluster) {
    let client =
        cluster.deploy([&*std::fs::read_to_string(repository("examples/order.yaml")).unwrap()]).await;
    let (worker, owners) = (cluster.nodes.last().unwrap().client().await, cluster.owners().await);
    let (id, input) = (owners.id_on(0, "order"), json!({"sku": "A1", "amount": 20}));
    client.start("order", &input).id(&id).await.unwrap();
    report_output(&worker, &poll_task(&worker, "reserve-stock").await, "1").await;
    let payment = poll_task(&worker, "create-payment").await;
    client.instance(&id).cancel().await.unwrap();
    assert!(!is_task_cancelled(&worker, &payment).await);
    assert!(cluster.tassel(["get", &id]).succeeds().await.contains("cancelled, waits for the result until"));
    assert!(cluster.tassel(["get", &id, "--json"]).json().await["waiting"][0]["cancel_deadline"].is_string());
    report_output(&worker, &payment, r#"{"id": "pay-1"}"#).await;
    for (name, expected_input) in [("cancel-payment", r#""pay-1""#), ("release-stock", "1")] {
        let task = poll_task(&worker, name).await;
        assert_eq!(task.input_json, expected_input);
        report_output(&worker, &task, "null").await;
    }
    wait_for_status(&client, &id, Status::Cancelled).await;

    client.start("order", &input).id("unserved").await.unwrap();
    client.instance("unserved").cancel().await.unwrap();
    wait_for_status(&client, "unserved", Status::Cancelled).await;
    assert_eq!(history(&client, "unserved", "task_cancelled").await, [json!(null)]);
}

async fn an_expired_cancel_timeout_tells_the_worker_and_records_an_unknown_outcome(cluster: Cluster) {
    let definition =
        "{name: w, do: {task: t, cancel_timeout: 500ms, undo: {log: undo}, on_abort: {log: abort}}}";
    let (client, worker) = (cluster.deploy([definition]).await, cluster.nodes.last().unwrap().client().await);
    let id = cluster.owners().await.id_on(0, "slow");
    client.start("w", &()).id(&id).await.unwrap();
    let task = poll_task(&worker, "t").await;
    client.instance(&id).cancel().await.unwrap();
    wait_until("the worker is told", async || is_task_cancelled(&worker, &task).await).await;
    wait_for_status(&client, &id, Status::Cancelled).await;
    assert_eq!(history(&client, &id, "task_cancelled").await, [json!({"outcome": "unknown"})]);
    assert_eq!(history(&client, &id, "log").await, ["abort"]);
}

async fn a_task_that_kills_its_worker_ends_in_an_incident_and_spares_a_healthy_task(cluster: Cluster) {
    let definition = "{name: w, do: {task: t, input: '${input}', retry: {attempts: 2, max_deliveries: 3}}}";
    let (client, owners) = (cluster.deploy([definition]).await, cluster.owners().await);
    let [poison, healthy] = ["poison", "healthy"].map(|prefix| owners.id_on(0, prefix));
    client.start("w", &true).id(&poison).await.unwrap();
    client.start("w", &false).id(&healthy).await.unwrap();
    // The healthy task outlasts the backoff's jitter, so only isolation lets it complete.
    let script = r#"if [ "$(cat)" = true ]; then sleep 0.5; kill -KILL $PPID; else sleep 3; fi"#;
    let address = &cluster.nodes.last().unwrap().address;
    let command = tassel(["worker", "t", "--address", address, "--slots", "4", "--", "sh", "-c", script]);
    let (mut worker, mut crash_count) = (command.spawn(), 0);
    wait_until("both tasks have ended", async || {
        if !worker.is_alive() {
            (worker, crash_count) = (command.spawn(), crash_count + 1);
        }
        status(&client, &poison).await != Status::Running
            && status(&client, &healthy).await != Status::Running
    })
    .await;
    assert_eq!(crash_count, 3);
    assert_eq!(status(&client, &healthy).await, Status::Completed);
    let outcome = wait_for_status(&client, &poison, Status::Incident).await;
    assert_eq!(outcome.error.unwrap().r#type, "tassel.worker_lost");
    let losses = history(&client, &poison, "task_lost").await;
    assert_eq!(Vec::from_iter(losses.iter().map(|loss| &loss["delivery"])), [1, 2, 3]);
    let worker_name = losses[0]["worker"].as_str().unwrap();
    let printed = cluster.tassel(["history", &poison]).succeeds().await;
    assert!(
        !worker_name.is_empty() && printed.contains("task_lost") && printed.contains(worker_name),
        "{printed}"
    );
}

async fn an_operators_retry_starts_a_child_with_a_suffix(cluster: Cluster) {
    let child =
        "{name: child, unhandled: fail, do: [], output: \"${instance.id == 'job-3' ? instance.id : 1 / 0}\"}";
    let client = cluster
        .deploy([child, "{name: w, do: {call: child, instance: job, into: id}, output: '${id}'}"])
        .await;
    client.start("w", &()).id("parent").await.unwrap();
    for child_id in ["job", "job-2"] {
        wait_for_status(&client, child_id, Status::Failed).await;
        wait_for_status(&client, "parent", Status::Incident).await;
        cluster.tassel(["retry", "parent"]).succeeds().await;
    }
    assert_eq!(output(&client, "parent").await, "job-3");
}

#[tokio::test]
async fn a_killed_nodes_task_may_be_held_and_is_no_lost_delivery() {
    let mut cluster = Cluster::sqlite().await;
    let definition =
        "{name: w, do: {task: t, into: r, retry: {max_deliveries: 1}, undo: {log: 'undo ${r}'}}}";
    let client = cluster.deploy([definition]).await;
    client.start("w", &()).id("a").await.unwrap();
    let task = poll_task(&client, "t").await;
    cluster.nodes[0].kill().await;
    cluster.nodes[0].restart().await;
    client.instance("a").cancel().await.unwrap();
    let redelivered = poll_task(&client, "t").await;
    assert_eq!(redelivered.token, task.token);
    report_output(&client, &redelivered, "7").await;
    wait_for_status(&client, "a", Status::Cancelled).await;
    assert_eq!(history(&client, "a", "log").await, ["undo 7"]);
    assert!(history(&client, "a", "task_lost").await.is_empty());
}
