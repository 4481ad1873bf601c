//! Repairs of one instance: the types that `set` keeps, and the status codes that the API documents.

use serde_json::json;
use tassel_client::Code;

use crate::support::*;

const TIMES: &str = r#"
name: times
vars:
  due: ${timestamp('9999-12-31T23:59:59Z')}
  plan: "${{'attempts': 1, 'delays': [duration('90s')], 'note': '90s'}}"
do:
  - listen:
      - {receive: go}
      - {sleep: '${due}'}
      - {sleep: 5000000d}
output: ['${type(due)}', '${due}', '${type(plan.delays[0])}', '${type(plan.note)}', '${plan.attempts}']
"#;

#[tokio::test]
async fn saving_a_variable_as_it_was_shown_keeps_its_types() {
    let cluster = Cluster::sqlite().await;
    let client = cluster.deploy([TIMES]).await;
    client.start("times", &()).id("a").await.unwrap();
    let mut variables = cluster.tassel(["get", "a", "--json"]).json().await["variables"].take();
    variables["plan"]["attempts"] = json!(2);
    for name in ["due", "plan"] {
        cluster.tassel(["set", "a", name, "--value", &variables[name].to_string()]).succeeds().await;
    }
    client.instance("a").send("go", &()).await.unwrap();
    assert_eq!(
        output(&client, "a").await,
        json!(["timestamp", "9999-12-31T23:59:59Z", "duration", "string", 2])
    );
}

#[tokio::test]
async fn a_distant_due_time_is_shown_exactly_or_left_out() {
    let cluster = Cluster::sqlite().await;
    cluster.deploy([TIMES]).await.start("times", &()).id("a").await.unwrap();
    let url = format!("http://{}/v1/Instance/GetInstance?instance_id=a", cluster.nodes[0].address);
    let waits = Curl::post(url, "").json().await["waits"].take();
    assert_eq!(json!([waits[1]["due_time"], waits[2]["due_time"]]), json!(["9999-12-31T23:59:59Z", null]));
    let shown = cluster.tassel(["get", "a", "--json"]).succeeds().await;
    assert!(shown.contains("9999-12-31T23:59:59.000Z"), "{shown}");
}

#[tokio::test]
async fn refusals_have_the_documented_status_codes() {
    let cluster = Cluster::sqlite().await;
    let client = cluster
        .deploy(["{name: w, do: {for: i, in: [0, 0], concurrency: all, do: {log: '${1 / i}'}}}"])
        .await;
    client.start("w", &()).id("a").await.unwrap();
    let instance = client.instance("a");
    assert_eq!(refusal(instance.retry().incident(9)).await, Code::FailedPrecondition);
    assert_eq!(refusal(instance.skip(&()).incident(9)).await, Code::FailedPrecondition);
    assert_eq!(refusal(instance.set("i", &1)).await, Code::FailedPrecondition);
    assert_eq!(refusal(instance.set("missing", &1)).await, Code::NotFound);
    instance.pause().await.unwrap();
    instance.skip(&1).await.unwrap();
    assert_eq!(refusal(instance.skip(&2)).await, Code::FailedPrecondition);
    instance.terminate().await.unwrap();
    assert_eq!(refusal(instance.pause()).await, Code::FailedPrecondition);
    assert_eq!(refusal(instance.unpause()).await, Code::FailedPrecondition);
    assert_eq!(refusal(instance.set("i", &1)).await, Code::FailedPrecondition);
}
