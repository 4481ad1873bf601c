use serde_json::json;
use tassel_client::{Client, Context, Worker};

use super::collector::{Collector, Span};
use super::{CALLERS_SPAN, TRACE, traceparent};
use crate::support::*;

const START: &str = "tassel.v1.InstanceService/Start";
const LEAF: &str = "{name: leaf, do: [{task: tell, into: seen}], output: '${seen}'}";
/// Its history fills several pages before it waits.
const TRUNK: &str = "
name: trunk
do:
  - {task: tell, into: before}
  - {for: n, in: '${input.lines}', do: [{log: '${n}'}]}
  - receive: go
  - {task: tell, into: after}
  - {call: leaf, instance: '${input.child}', into: below}
output: ${[before, after, below]}
";

/// Serves `tell`, whose result is its trace context.
fn tell(client: &Client) {
    tokio::spawn(
        Worker::new(client).task("tell", |context: Context, (): ()| async { Ok(context.traceparent) }).run(),
    );
}

#[tokio::test]
async fn one_trace_spans_three_nodes_a_worker_a_child_and_a_kill() {
    let (collector, mut cluster) = (Collector::start(), Cluster::empty(Store::postgres().await).await);
    for node in 0..3 {
        cluster.add_with(collector.listen_to(cluster.serve(), node)).await;
    }
    cluster.balanced().await;
    cluster.deploy([LEAF, TRUNK]).await;
    let owners = cluster.owners().await;
    let (id, child) = (owners.id_on(1, "trunk"), owners.id_on(2, "leaf"));
    let client = cluster.nodes[0].client().await;
    tell(&client);
    let input = json!({"child": child, "lines": Vec::from_iter(0..200)});
    client.with_traceparent(&traceparent()).start("trunk", &input).id(&id).await.unwrap();

    let call = collector.span(START, |span| span.trace == TRACE && span.parent == CALLERS_SPAN).await;
    let forward = collector.child(&call, "forward").await;
    let start = collector.child(&forward, "start trunk").await;
    let before = collector.child(&start, "task tell").await;
    assert_eq!([&call.node, &forward.node, &start.node, &before.node], ["0", "0", "1", "1"]);
    assert_eq!(call.service, "tassel");
    assert_eq!(collector.commit("trunk", "started").await.parent, start.id);

    wait_until_waiting(&client, &id, "go").await;
    cluster.nodes[1].kill().await;
    cluster.balanced().await;
    client.instance(&id).send("go", &()).await.unwrap();
    let seen = output(&client, &id).await;

    let after = collector.span("task tell", |span| span.parent == start.id && span.node != "1").await;
    let below = collector.child(&collector.child(&start, "start leaf").await, "task tell").await;
    assert_eq!(seen, json!([before, after, below].map(|task| format!("00-{TRACE}-{}-01", task.id))));
    assert_eq!(collector.commit("leaf", "completed").await.node, "2");
    assert_eq!(collector.commit("trunk", "completed").await.parent, start.id);
    let send = collector.span("tassel.v1.InstanceService/Send", |span| span.parent.is_empty()).await;
    assert!(collector.commit("trunk", "message_received").await.linked_traces.contains(&send.trace));
}

#[tokio::test]
async fn a_stopping_node_exports_what_is_left_but_nothing_unsampled() {
    let (collector, mut cluster) = (Collector::start(), Cluster::empty(Store::sqlite()).await);
    let serve = collector.listen_to(cluster.serve(), 0).env("OTEL_BSP_SCHEDULE_DELAY", "3600000");
    cluster.add_with(serve.args(["--threads", "1"])).await;
    let client = cluster.deploy([LEAF, "{name: doomed, do: [{throw: declined}]}"]).await;
    tell(&client);
    let unsampled = client.with_traceparent(&traceparent().replace("-01", "-00"));
    let seen: String = unsampled.start("leaf", &()).result().await.unwrap();
    assert!(seen.contains(TRACE) && seen.ends_with("-00"), "{seen}");
    client.start("doomed", &()).await.unwrap();
    assert!(collector.spans().is_empty());

    cluster.nodes[0].stop().await;
    let mut spans =
        Vec::from_iter(collector.spans().into_iter().map(|span| format!("{}: {}", span.name, span.error)));
    spans.sort();
    assert_eq!(spans, ["commit doomed: declined", "start doomed: ", &format!("{START}: ")]);
}

#[tokio::test]
async fn a_node_that_exports_nothing_passes_a_valid_context_on() {
    let (collector, mut cluster) = (Collector::start(), Cluster::empty(Store::sqlite()).await);
    cluster.add_with(collector.listen_to(cluster.serve(), 0).env("OTEL_SDK_DISABLED", "true")).await;
    let client = cluster.deploy([LEAF]).await;
    tell(&client);
    let seen = async |client: &Client| client.start("leaf", &()).result::<Option<String>>().await.unwrap();
    assert_eq!(seen(&client.with_traceparent(&traceparent())).await, Some(traceparent()));
    assert_eq!(seen(&client.with_traceparent("00-nonsense")).await, None);
    assert_eq!(seen(&client).await, None);
    cluster.nodes[0].stop().await;
    assert!(collector.spans().is_empty());
}

#[tokio::test]
async fn spans_reach_a_collector_over_mutual_tls() {
    let certificates = Certificates::new();
    for (protocol, path) in [("grpc", ""), ("http/protobuf", "/base")] {
        let (collector, cluster) =
            (Collector::with_mutual_tls(&certificates), Cluster::empty(Store::sqlite()).await);
        let serve = collector
            .listen_to(cluster.serve(), 0)
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.clone() + path)
            .env("OTEL_SERVICE_NAME", "shop")
            .env("OTEL_EXPORTER_OTLP_CERTIFICATE", certificates.path("ca.crt"))
            .env("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", certificates.path("client.crt"))
            .env("OTEL_EXPORTER_OTLP_TRACES_CLIENT_KEY", certificates.path("client.key"));
        assert_eq!(export_one_span(cluster, serve, &collector).await.service, "shop");
    }
}

/// Runs a node until it has started an instance, and returns that span.
async fn export_one_span(mut cluster: Cluster, serve: Command, collector: &Collector) -> Span {
    cluster.add_with(serve).await;
    cluster.deploy([LEAF]).await;
    cluster.tassel(["start", "leaf"]).env("TRACEPARENT", traceparent()).succeeds().await;
    cluster.nodes[0].stop().await;
    collector.span("start leaf", |span| span.trace == TRACE).await
}

#[tokio::test]
async fn spans_are_exported_over_http_to_the_path_that_the_specification_gives() {
    for variables in [
        [("PROTOCOL", "http/protobuf"), ("ENDPOINT", "URL/base/"), ("COMPRESSION", "gzip")],
        [("PROTOCOL", "grpc"), ("TRACES_PROTOCOL", "http/protobuf"), ("TRACES_ENDPOINT", "URL/exact")],
        [("PROTOCOL", "http/json"), ("ENDPOINT", "URL/base"), ("TIMEOUT", "soon")],
        [("PROTOCOL", "http/protobuf"), ("TRACES_PROTOCOL", "grpc"), ("COMPRESSION", "gzip")],
    ] {
        let (collector, cluster) = (Collector::start(), Cluster::empty(Store::sqlite()).await);
        let mut serve = collector.listen_to(cluster.serve(), 0).env("OTEL_TRACES_EXPORTER", "console, otlp");
        for (suffix, value) in variables {
            serve = serve.env(&format!("OTEL_EXPORTER_OTLP_{suffix}"), value.replace("URL", &collector.url));
        }
        assert_eq!(export_one_span(cluster, serve, &collector).await.service, "tassel");
    }
}

#[tokio::test]
async fn a_collector_that_is_down_is_logged_and_stops_nothing() {
    let (nowhere, mut cluster) = (DeadEnd::new(), Cluster::empty(Store::sqlite()).await);
    let serve = cluster.serve().env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", nowhere.address));
    cluster.add_with(serve.env("OTEL_BSP_SCHEDULE_DELAY", "50")).await;
    let client = cluster.deploy([LEAF]).await;
    tell(&client);
    let seen: String = client.start("leaf", &()).result().await.unwrap();
    assert!(seen.ends_with("-01"), "{seen}");
    cluster.nodes[0].process.says("export failed").await;
    cluster.nodes[0].stop().await;
}

#[tokio::test]
async fn unusable_trace_settings_are_logged_and_stop_nothing() {
    let collector = Collector::start();
    let https_url = collector.url.replace("http:", "https:");
    for (name, value, expected_warning) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "thrift", "OTEL_EXPORTER_OTLP_PROTOCOL is `thrift`"),
        ("OTEL_TRACES_EXPORTER", "zipkin", "OTEL_TRACES_EXPORTER"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://$(HOST IP)", "traces are not exported"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &https_url, "OTEL_EXPORTER_OTLP_CERTIFICATE"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "a b=\u{1},=,c", ""),
        ("OTEL_TRACES_SAMPLER", "xray", ""),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "0", ""),
    ] {
        let mut cluster = Cluster::empty(Store::sqlite()).await;
        let serve =
            collector.listen_to(cluster.serve(), 0).env("OTEL_EXPORTER_OTLP_CERTIFICATE", "missing.crt");
        cluster.add_with(serve.env(name, value)).await.process.says(expected_warning).await;
        cluster.deploy([LEAF]).await.start("leaf", &()).await.unwrap();
    }
}

#[tokio::test]
async fn a_malformed_log_level_is_named() {
    tassel(["serve", "--listen", &free_address()])
        .env("TASSEL_LOG", "tassel=loud")
        .fails(2, &["TASSEL_LOG"])
        .await;
}
