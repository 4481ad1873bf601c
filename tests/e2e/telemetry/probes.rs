use rustix::process::Signal;
use serde_json::Value;
use tokio::net::TcpListener;

use super::OpsPort;
use crate::support::*;

#[tokio::test]
async fn a_node_is_alive_and_unready_while_its_store_is_silent() {
    let (ops, silent) = (OpsPort::new(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let address = silent.local_addr().unwrap();
    let (store, etcd) =
        (format!("postgres://u@{address}/d?connect_timeout=600"), format!("http://{address}"));
    let serve = tassel(["serve", "--listen", &free_address(), "--store", &store, "--etcd", &etcd]);
    let _node = serve.args(ops.flag()).spawn();
    assert_eq!(ops.get("/healthz").await.0, 200);
    assert_eq!(ops.get("/readyz").await, (503, "starting\n".to_owned()));
    ops.shows(&["tassel_ready 0"]).await;
}

#[tokio::test]
async fn a_node_is_ready_until_it_leaves_and_alive_after() {
    let (ops, mut cluster) = (OpsPort::new(), Cluster::empty(Store::postgres().await).await);
    let node = cluster.add_with(cluster.serve().args(ops.flag()).args(["--drain-time", "1h"])).await;
    assert_eq!(ops.get("/readyz").await.0, 200);
    node.signal(Signal::TERM);
    ops.shows(&["tassel_ready 0", "tassel_partitions_owned 0", "tassel_lease_held 0"]).await;
    assert_eq!(ops.get("/readyz").await, (503, "leaving\n".to_owned()));
    assert_eq!(ops.get("/healthz").await.0, 200);
}

#[tokio::test]
async fn every_line_of_a_json_log_is_json_even_a_fatal_one() {
    let mut cluster = Cluster::empty(Store::sqlite()).await;
    let serve = cluster.serve().args(["--log-format", "json"]);
    let node = cluster.add_with(serve.clone()).await;
    let fatal = serve.args(["--listen", &node.address]).fails(1, &[]).await;
    node.stop().await;
    let log = node.process.stderr() + &fatal;
    let lines = Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).expect(line)));
    let has = |level: &str, start: &str| {
        lines
            .iter()
            .any(|line| line["level"] == level && line["message"].as_str().unwrap().starts_with(start))
    };
    assert!(
        has("INFO", &format!("listening on {}", node.address)) && has("ERROR", "cannot listen on"),
        "{log}"
    );
}
