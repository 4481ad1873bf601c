//! The workloads of `tassel bench` that carry realistic payloads.

use serde_json::{Value, json};

use crate::support::*;

/// Runs one measured workflow of `workload`. Returns the report and the instance's final variables.
async fn run_workload(workload: &str, options: &[&str]) -> (Value, Value) {
    let cluster = Cluster::sqlite().await;
    let bench = cluster.tassel(["bench", workload, "--count=1", "--in-flight=1", "--json"]);
    let report = bench.args(options).json().await;
    assert_eq!(report["workflows"], 1);

    let instances = cluster.tassel(["list", "--limit=1", "--json"]).json().await;
    let instance_id = instances[0]["id"].as_str().unwrap();
    let state = cluster.tassel(["get", instance_id, "--json"]).json().await;
    (report, state["variables"].clone())
}

#[tokio::test]
async fn records_edits_five_lines_of_an_order_of_the_requested_size() {
    for (options, expected_bytes) in [(&[][..], 4000), (&["--bytes=20000"][..], 20_000)] {
        let (_, variables) = run_workload("records", options).await;
        let byte_count = variables["order"].to_string().len();
        assert!(byte_count.abs_diff(expected_bytes) < expected_bytes / 10, "{byte_count} bytes");
        let lines = variables["order"]["lines"].as_array().unwrap();
        assert_eq!(lines.iter().filter(|line| line["status"] == "done").count(), 5);
    }
}

#[tokio::test]
async fn slow_takes_200_ms_for_each_of_five_steps() {
    let (report, variables) = run_workload("slow", &[]).await;
    assert_eq!(variables["order"]["edits"], 5);
    assert!(report["p50_ms"].as_f64().unwrap() >= 1000.0, "{report}");
}

/// Uses the driver, which takes a step count, because 200 steps are slow in a debug build.
#[tokio::test]
async fn agent_adds_a_distinct_message_in_each_step() {
    let cluster = Cluster::sqlite().await;
    let phase = json!({"flow": "agent", "n": 3, "prefix": "run", "in_flight": 1, "seconds": 60, "count": 1});
    let stdout = cluster.tassel(["bench", "driver"]).stdin(&format!("{phase}\n")).succeeds().await;
    assert!(stdout.contains("wall_s"), "{stdout}");

    let state = cluster.tassel(["get", "run-0", "--json"]).json().await;
    let messages = state["variables"]["conversation"].as_array().unwrap();
    let lengths = Vec::from_iter(messages.iter().map(|message| message["content"].as_str().unwrap().len()));
    assert_eq!(lengths, [1000; 3]);
    assert!(messages[0] != messages[1] && messages[1] != messages[2]);
}

#[tokio::test]
async fn invalid_uses_of_the_bytes_option_are_rejected() {
    tassel(["bench", "agent", "--bytes=100"]).fails(2, &["--bytes is for records and slow"]).await;
    tassel(["bench", "records", "--bytes=0"]).fails(2, &["--bytes"]).await;
}
