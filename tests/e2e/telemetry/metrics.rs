use std::collections::BTreeSet;

use tassel_client::api::{PollTasksRequest, Status};
use tassel_client::{Failure, Worker};

use super::OpsPort;
use crate::support::*;

const GOOD: &str = "{name: good, do: [{sleep: 1ms}, {task: work, input: true}, {sql: 'select 1'}]}";
const FAILING: &str = "{name: failing, do: [{task: work, input: false}]}";
const STUCK: &str = "{name: stuck, do: [{sql: 'delete from missing'}]}";
const UNSERVED: &str = r#"{name: unserved, do: [{task: 'a "quoted" \ name'}]}"#;

/// The words of a text that look like names of metrics.
fn metrics_in(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("tassel_"))
        .collect()
}

#[tokio::test]
async fn a_node_counts_its_work_in_every_metric_that_is_named_anywhere() {
    let (ops, mut cluster) = (OpsPort::new(), Cluster::empty(Store::postgres().await).await);
    cluster.add_with(cluster.serve().args(ops.flag())).await;
    let client = cluster.deploy([GOOD, FAILING, STUCK, UNSERVED]).await;
    let work =
        |_, succeeds: bool| async move { succeeds.then_some(()).ok_or(Failure::typed("declined", "no")) };
    tokio::spawn(Worker::new(&client).slots(7).task("work", work).run());
    for (id, workflow) in ["good", "good", "failing", "stuck", "unserved", "unserved"].iter().enumerate() {
        client.start(*workflow, &()).id(id.to_string()).await.unwrap();
    }
    client.instance("5").terminate().await.unwrap();
    wait_for_status(&client, "3", Status::Incident).await;
    refusal(client.instance("missing").pause()).await;
    let pause = Curl::post(
        format!("http://{}/v1/Instance/Pause", cluster.nodes[0].address),
        r#"{"instance_id": "b"}"#,
    );
    pause.refused(404, "NOT_FOUND", "`b`").await;

    let text = ops
        .shows(&[
            r#"tassel_calls_total{method="Start",code="OK"} 6"#,
            r#"tassel_calls_total{method="Pause",code="NOT_FOUND"} 2"#,
            r#"tassel_instances_started_total{workflow="good"} 2"#,
            r#"tassel_instances_ended_total{workflow="good",status="completed"} 2"#,
            r#"tassel_instances_ended_total{workflow="good",status="failed"} 0"#,
            r#"tassel_instances_ended_total{workflow="failing",status="failed"} 1"#,
            r#"tassel_instances_ended_total{workflow="unserved",status="terminated"} 1"#,
            r#"tassel_incidents_total{workflow="stuck"} 1"#,
            r#"tassel_instances_in_incident{workflow="stuck"} 1"#,
            r#"tassel_tasks_scheduled_total{task="work"} 3"#,
            r#"tassel_tasks_ended_total{task="work",status="completed"} 2"#,
            r#"tassel_tasks_ended_total{task="work",status="failed"} 1"#,
            r#"tassel_tasks_waiting{task="a \"quoted\" \\ name"} 1"#,
            r#"tassel_worker_slots{task="work"} 7"#,
            "tassel_timer_lateness_seconds_count 2",
            "tassel_partitions_claimed_total 256",
            "tassel_partitions_owned 256",
            "tassel_lease_held 1",
            "tassel_members 1",
            "tassel_ready 1",
        ])
        .await;
    let samples = Vec::from_iter(text.lines().filter(|line| !line.starts_with('#'))).join("\n");
    let served = metrics_in(&samples);
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    let (dashboard, manual) = (read("deploy/monitoring/dashboard.json"), read("docs/observability.md"));
    serde_json::from_str::<serde_json::Value>(&dashboard).unwrap();
    for text in [&dashboard, &read("deploy/monitoring/alerts.yaml")] {
        let named = metrics_in(text);
        assert!(
            !named.is_empty() && named.is_subset(&served),
            "{:?}",
            Vec::from_iter(named.difference(&served))
        );
    }
    let is_part = |name: &&str| ["_bucket", "_sum", "_count"].iter().any(|part| name.ends_with(part));
    let histograms = served.iter().filter_map(|name| name.strip_suffix("_bucket"));
    let families =
        BTreeSet::from_iter(served.iter().copied().filter(|name| !is_part(name)).chain(histograms));
    assert_eq!(metrics_in(&manual), families);
}

#[tokio::test]
async fn a_lost_delivery_is_counted_for_its_task() {
    let (ops, mut cluster) = (OpsPort::new(), Cluster::empty(Store::sqlite()).await);
    cluster.add_with(cluster.serve().args(ops.flag())).await;
    let client = cluster.deploy([FAILING]).await;
    client.start("failing", &()).await.unwrap();
    client.call(PollTasksRequest { tasks: vec!["work".into()], ..Default::default() }).await.unwrap();
    ops.shows(&[r#"tassel_task_deliveries_lost_total{task="work"} 1"#]).await;
}
