//! JSON over HTTP.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::*;

const ECHO: &str = "{name: echo, do: [{receive: go, into: got}], output: {input: '${input}', got: '${got}'}}";
const TASK: &str = "{name: task, do: [{task: t, input: '${input}', into: out}], output: '${out}'}";

on_both_stores!(odd_ids_and_payloads_pass_unchanged);

fn post(cluster: &Cluster, path: &str, body: impl ToString) -> Curl {
    Curl::post(format!("http://{}/v1/{path}", cluster.nodes[0].address), body.to_string())
}

async fn odd_ids_and_payloads_pass_unchanged(cluster: Cluster) {
    post(&cluster, "Workflow/Deploy", json!({"definition": ECHO})).json().await;
    let payload =
        json!({"max": i64::MAX, "min": i64::MIN, "odd": 9007199254740993_i64, "a\0_json": "\0\"🧵"});
    for id in ["a/b#c?d%2F&e=+ f", " 🧵 ", "..", &"🧵".repeat(256)] {
        let query = format!("instance_id={}", utf8_percent_encode(id, NON_ALPHANUMERIC));
        let start = json!({"workflow": "echo", "instance_id": id, "input": payload});
        assert_eq!(post(&cluster, "Instance/Start", start).json().await["instance_id"], id);
        post(&cluster, &format!("Instance/Send?{query}&queue=go&body=data"), &payload).json().await;
        let result = post(&cluster, &format!("Instance/GetResult?{query}"), "").json().await;
        let output = json!({"input": payload, "got": payload});
        assert_eq!(result, json!({"outcome": {"status": "STATUS_COMPLETED", "output": output}}));
        let listed =
            post(&cluster, "Instance/ListInstances", json!({"filter": {"id_prefix": id}})).json().await;
        assert_eq!((&listed["instances"][0]["id"], &listed["next_page_token"]), (&json!(id), &json!("")));
    }
    for (id, words) in [("🧵".repeat(256) + "a", "1024"), ("a\0".to_owned(), "control")] {
        let start = post(&cluster, "Instance/Start", json!({"workflow": "echo", "instance_id": id}));
        start.refused(400, "INVALID_ARGUMENT", words).await;
    }
    let counted = post(&cluster, "Instance/CountInstances?filter.workflow=echo", "").json().await;
    let group = json!({"workflow": "echo", "status": "STATUS_COMPLETED", "cause": "", "count": "4"});
    assert_eq!(counted, json!({"groups": [group]}));
}

#[tokio::test]
async fn a_worker_needs_only_http() {
    let cluster = Cluster::sqlite().await;
    let client = cluster.deploy([TASK]).await;
    post(&cluster, "Instance/Start?workflow=task&instance_id=a&body=input", "[1.5, null]").json().await;
    let polled = post(&cluster, "Worker/PollTasks", json!({"tasks": ["t"]})).json().await;
    let task = &polled["tasks"][0];
    assert_eq!((&task["input"], &task["attempt"]), (&json!([1.5, null]), &json!(1)));
    let results = json!({"results": [{"token": task["token"], "output": {"n": i64::MAX}}]});
    assert_eq!(post(&cluster, "Worker/ReportResults", results).json().await, json!({}));
    assert_eq!(output(&client, "a").await, json!({"n": i64::MAX}));
}

#[tokio::test]
async fn each_mistake_gets_its_status_and_cause() {
    let cluster = Cluster::sqlite().await;
    cluster.deploy([ECHO]).await;
    let start = |body: &str| post(&cluster, "Instance/Start?workflow=echo&instance_id=a", body);
    for (body, words) in [
        ("{\"input\": }", "not JSON: expected value at line 1 column 11"),
        (r#"{"inptu": 1}"#, "unknown field `inptu`"),
        (r#"{"input": "\ud83e"}"#, "lone surrogate"),
        (r#"{"input": 9223372036854775808}"#, "9223372036854775808"),
        (r#"{"wait": "yes"}"#, "`wait`"),
        (&format!(r#"{{"input": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000)), "level"),
        (&format!(r#"{{"input": "{}"}}"#, "a".repeat(16 << 20)), "16 MiB"),
    ] {
        start(body).refused(400, "INVALID_ARGUMENT", words).await;
    }
    let huge = start(&" ".repeat((40 << 20) + 1));
    huge.clone().refused(413, "INVALID_ARGUMENT", "40 MiB").await;
    huge.header("transfer-encoding: chunked").refused(413, "INVALID_ARGUMENT", "40 MiB").await;
    start("").args(["--request", "PUT"]).refused(405, "INVALID_ARGUMENT", "POST").await;
    post(&cluster, "Instance/Begin", "").refused(404, "NOT_FOUND", "no such path").await;
    post(&cluster, "Worker/Work", "").refused(501, "UNIMPLEMENTED", "gRPC").await;
    post(&cluster, "Peer/Exchange", "").refused(501, "UNIMPLEMENTED", "gRPC").await;
    post(&cluster, "Instance/GetInstance?instance_id=a", "").refused(404, "NOT_FOUND", "`a`").await;

    assert_eq!(start("\u{feff}{\r\n}\r\n").json().await["outcome"]["output"], Value::Null);
    start(r#"{"input": 1}"#).refused(409, "ALREADY_EXISTS", "`a`").await;
    post(&cluster, "Instance/Delete?instance_id=a", "").refused(400, "FAILED_PRECONDITION", "").await;
}

#[tokio::test]
async fn every_json_media_type_is_accepted() {
    let cluster = Cluster::sqlite().await;
    let url = format!("http://{}/v1/Instance/CountInstances", cluster.nodes[0].address);
    for (content_type, expected_status) in [
        ("application/cloudevents+json", 200),
        ("Application/CloudEvents+JSON ; charset=utf-8", 200),
        ("application/vnd.api+json;profile=\"é\"", 200),
        ("application/jsonl", 415),
        ("text/plain;x=+json", 415),
    ] {
        let answer =
            Curl::post_form(&url, "{}").header(&format!("content-type: {content_type}")).send().await;
        assert_eq!(answer.status, expected_status, "{content_type}");
    }
}

#[tokio::test]
async fn an_idempotency_key_deduplicates_a_call() {
    let cluster = Cluster::sqlite().await;
    let client = cluster.deploy(["{name: w, do: {while: true, do: {receive: q}}}"]).await;
    let post_with_key = |path: &str, key: &str, body: &str| {
        post(&cluster, path, body).header(&format!("Idempotency-Key: {key}"))
    };
    for expected_created in [true, false] {
        let started = post_with_key("Instance/Start?workflow=w", "a", "").json().await;
        assert_eq!(json!([started["instance_id"], started["created"]]), json!(["a", expected_created]));
    }
    let send = "Instance/Send?instance_id=a&queue=q&body=data";
    for key in ["k1", "k1", "\"k1\""] {
        post_with_key(send, key, "1").json().await;
    }
    post(&cluster, &format!("{send}&request_id=k1"), "1").json().await;
    post_with_key(send, "k1", "2").refused(409, "ALREADY_EXISTS", "k1").await;
    post_with_key(send, "k2", "2")
        .header("Idempotency-Key: k3")
        .refused(400, "INVALID_ARGUMENT", "twice")
        .await;
    post_with_key(&format!("{send}&request_id=explicit"), "k1", "3").json().await;
    post_with_key("Instance/GetInstance?instance_id=a", "ignored", "").json().await;
    assert_eq!(history(&client, "a", "message_received").await, [json!(1), json!(3)]);
}
