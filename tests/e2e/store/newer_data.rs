//! Rows that a later release wrote, as a node meets them during an upgrade.

use tassel_client::Code;
use tassel_proto::v1::instance_service_client::InstanceServiceClient;
use tassel_proto::v1::{SendRequest, TerminateRequest};

use crate::support::*;

on_both_stores!(a_newer_snapshot_stores_nothing, a_newer_definition_stores_nothing);

const DEFINITION: &str = "{name: w, do: {parallel: [{receive: q}, {sleep: 1s}]}, output: 1}";

async fn a_newer_snapshot_stores_nothing(cluster: Cluster) {
    // Field 1, the format, is 99.
    check_nothing_is_stored(cluster, "instances", "snapshot", &[0x08, 99]).await;
}

async fn a_newer_definition_stores_nothing(cluster: Cluster) {
    check_nothing_is_stored(cluster, "definitions", "text", b"{name: w, do: {future_step: 1}}").await;
}

/// Replaces `column` of the one row of `table` with `newer_bytes`, and later restores it.
async fn check_nothing_is_stored(mut cluster: Cluster, table: &str, column: &str, newer_bytes: &[u8]) {
    let client = cluster.deploy([DEFINITION]).await;
    let instance_id = client.start("w", &()).await.unwrap().instance_id;
    cluster.nodes[0].stop().await;
    let is_postgres = cluster.store.is_postgres();
    let select_hex =
        |name: &str| if is_postgres { format!("encode({name}, 'hex')") } else { format!("hex({name})") };
    let create_update = |hex: &str| {
        let literal = if is_postgres { format!(r"'\x{hex}'") } else { format!("x'{hex}'") };
        format!("update tassel.{table} set {column} = {literal}")
    };
    let original =
        cluster.sql.rows(&format!("select {} from tassel.{table}", select_hex(column))).await.remove(0);
    cluster.sql.run(&create_update(&hex::encode(newer_bytes))).await;
    // The timer is due when the node starts.
    cluster.sql.run("update tassel.instances set wake_at = 1").await;
    let select_row = format!(
        "select status, wake_at, {}, {} from tassel.instances",
        select_hex("snapshot"),
        select_hex("history")
    );
    let row_before = cluster.sql.rows(&select_row).await;
    cluster.nodes[0].restart().await;

    // The generated client, because Tassel's own retries UNAVAILABLE.
    let mut api =
        InstanceServiceClient::connect(format!("http://{}", cluster.nodes[0].address)).await.unwrap();
    let send = SendRequest { instance_id: instance_id.clone(), queue: "q".to_owned(), ..Default::default() };
    assert_eq!(api.send(send).await.unwrap_err().code(), Code::Unavailable);
    let terminate = TerminateRequest { instance_id: instance_id.clone(), ..Default::default() };
    assert_eq!(api.terminate(terminate).await.unwrap_err().code(), Code::Unavailable);
    cluster.nodes[0].stop().await;
    assert_eq!(cluster.sql.rows(&select_row).await, row_before);

    cluster.sql.run(&create_update(&original)).await;
    cluster.nodes[0].restart().await;
    let client = cluster.client().await;
    client.instance(&instance_id).send("q", &()).await.unwrap();
    assert_eq!(output(&client, &instance_id).await, 1);
}
