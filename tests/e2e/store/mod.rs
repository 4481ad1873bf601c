//! Nodes against the databases that operators really have: replicas, poolers, restored copies and old formats.

mod clocks;
mod etcd_tokens;
mod newer_data;
mod poolers;
mod released;
mod replicas;
mod restored_copies;
mod snapshots;

use tassel_client::Client;

const COUNTER: &str = "
name: counter
vars: {total: 0}
do:
  - while: 'true'
    do: [{receive: add}, {set: {total: '${total + 1}'}}, {reply: '${total}'}]
";

/// Adds 1 to a counter, which it starts if need be, and returns the total.
async fn increment(client: &Client, instance_id: &str, request_id: &str) -> i64 {
    let call = client.instance(instance_id).send("add", &()).or_start("counter", &());
    call.request_id(request_id).reply().await.unwrap()
}
