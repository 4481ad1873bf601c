use serde_json::json;
use tassel_client::api::Status;
use tassel_client::{Client, Failure, Worker};

use super::collector::Collector;
use super::{OpsPort, traceparent};
use crate::support::*;

/// Takes its input everywhere that a value can go, and ends in an incident that quotes it.
const LEAKY: &str = "
name: leaky
do:
  - log: ${input}
  - {task: echo, input: '${input}'}
  - {task: refuse, input: '${input}', catch: [{error: declined, do: []}]}
  - {throw: oops, message: '${input}', data: '${input}', catch: [{error: oops, do: []}]}
  - {publish: news, key: '${input}', data: '${input}'}
  - {receive: news, key: '${input}'}
  - {sql: 'select shout($1)', params: ['${input}']}
  - bookmark: wait-${input}
  - {sql: 'select $1::text::int', params: ['${input}']}
";
const SHOUT: &str = "create function shout(t text) returns void language plpgsql
                     as $$ begin raise notice '%', t; raise warning '%', t; end $$";

#[tokio::test]
async fn no_payload_or_secret_reaches_logs_traces_or_metrics() {
    let (collector, ops) = (Collector::start(), OpsPort::new());
    let mut cluster = Cluster::empty(Store::postgres().await).await;
    cluster.sql.run(SHOUT).await;
    let serve = collector
        .listen_to(cluster.serve(), 0)
        .with_tokens()
        .args(ops.flag())
        .env("TASSEL_STORE", cluster.store.url_with(&format!("password={SECRET}")))
        .env("OTEL_EXPORTER_OTLP_HEADERS", format!("api-key={SECRET}"))
        .env("TASSEL_LOG", "trace");
    let node = cluster.add_with(serve).await;
    let connect = async |token: &str| Client::builder(&node.address).token(token).connect().await.unwrap();
    let client = connect(&token("admin")).await.with_traceparent(&traceparent());
    client.deploy(LEAKY).await.unwrap();
    let worker = Worker::new(&client)
        .task("echo", |_, text: String| async { Ok(text) })
        .task("refuse", |_, text: String| async move {
            Err::<(), _>(Failure::typed("declined", &text).with_data(&text))
        });
    tokio::spawn(worker.run());

    client.start("leaky", &SECRET).id("a").await.unwrap();
    let bookmark = format!("wait-{SECRET}");
    wait_until_waiting(&client, "a", &bookmark).await;
    client.instance("a").resume(bookmark, &json!({SECRET: SECRET})).await.unwrap();
    wait_for_status(&client, "a", Status::Incident).await;
    assert!(history(&client, "a", "incident_opened").await[0].to_string().contains(SECRET));
    refusal(client.instance("a").resume(SECRET, &SECRET)).await;
    refusal(connect(&token("stranger")).await.start("leaky", &SECRET)).await;

    let refused = r#"tassel_calls_total{method="Start",code="UNAUTHENTICATED"} 1"#;
    let metrics = ops.shows(&[r#"tassel_incidents_total{workflow="leaky"} 1"#, refused]).await;
    assert_eq!(collector.commit("leaky", "incident_opened").await.error, "tassel.sql");
    node.stop().await;
    for text in [metrics, collector.dump(), node.process.stderr(), node.process.stdout()] {
        assert!(!text.contains(SECRET), "{text}");
    }
}
