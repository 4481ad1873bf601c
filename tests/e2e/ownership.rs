//! Nodes join and leave, and any of them takes any call.

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::json;
use tassel_client::Worker;
use tassel_client::api::StartRequest;
use tonic::transport::Endpoint;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::support::{Cluster, Gate, Node, Store, bounded, concurrently, output, wait_until};

const SLOW: &str = "{name: slow, do: [{task: slow, input: '${input}', into: n}], output: '${n}'}";
const ECHO: &str = "{name: echo, do: [{return: '${input}'}]}";
const INSTANCES: usize = 60;

/// Changes the cluster while every node has tasks out and callers waiting. Nobody may notice.
async fn unnoticed(cluster: &mut Cluster, change: impl AsyncFnOnce(&mut Cluster)) {
    let (client, gate) = (cluster.deploy([SLOW]).await, Gate::default());
    let held = gate.clone();
    let worker = Worker::new(&client).task("slow", move |context, n: usize| {
        let passed = held.clone().pass(context.instance_id);
        async move {
            passed.await;
            Ok(n + 1)
        }
    });
    tokio::spawn(worker.run());
    let (owners, nodes) = (cluster.owners().await, cluster.nodes.len());
    let callers = (0..INSTANCES).map(|n| {
        tokio::spawn(client.start("slow", &n).id(owners.id_on(n % nodes, &n.to_string())).result::<usize>())
    });
    let callers = Vec::from_iter(callers);
    gate.holds(INSTANCES).await;
    change(cluster).await;
    cluster.balanced().await;
    gate.open();
    let results = bounded("the callers are answered", join_all(callers)).await;
    assert_eq!(
        Vec::from_iter(results.into_iter().map(|it| it.unwrap().unwrap())),
        Vec::from_iter(1..=INSTANCES)
    );
    assert_eq!(gate.arrivals().len(), INSTANCES, "a task ran twice");
}

#[tokio::test]
async fn a_node_hands_its_partitions_over_on_sigterm() {
    let mut cluster = Cluster::postgres(3).await;
    unnoticed(&mut cluster, async |cluster| {
        cluster.nodes[0].stop().await;
        assert_eq!(cluster.owners().await.partitions(0), [0; 0]);
    })
    .await;
}

#[tokio::test]
async fn nodes_that_join_get_fair_shares() {
    let mut cluster = Cluster::postgres(1).await;
    unnoticed(&mut cluster, async |cluster| {
        cluster.add().await;
        cluster.add().await;
    })
    .await;
    let shown = cluster.tassel(["cluster", "--json"]).json().await;
    let owners = cluster.owners().await;
    let shares =
        cluster.nodes.iter().enumerate().map(|(n, node)| (&node.address, owners.partitions(n).len()));
    let shares = std::collections::BTreeMap::from_iter(shares);
    let expected = shares.iter().map(|(address, share)| json!({"address": address, "partitions": share}));
    assert_eq!(shown["nodes"], json!(Vec::from_iter(expected)));
}

#[tokio::test]
async fn any_node_takes_any_call_and_serves_any_task() {
    let cluster = Cluster::postgres(3).await;
    let definition = "
name: tour
do:
  - {task: measure, input: '${input}', into: length}
  - {receive: question, into: question}
  - reply: ${question + 1}
  - {bookmark: end, into: last}
output: ['${length}', '${last}']
";
    cluster.deploy([definition]).await;
    let clients = concurrently(&cluster.nodes, Node::client).await;
    tokio::spawn(Worker::new(&clients[0]).task("measure", async |_, text: String| Ok(text.len())).run());
    let owners = cluster.owners().await;
    for (entry, owner) in (0..3).flat_map(|entry| (0..3).map(move |owner| (entry, owner))) {
        let (client, id) = (&clients[entry], owners.id_on(owner, &format!("through-{entry}")));
        client.start("tour", &"hello").id(&id).await.unwrap();
        let instance = client.instance(&id);
        assert_eq!(bounded("the reply", instance.send("question", &41).reply::<i64>()).await.unwrap(), 42);
        instance.resume("end", &entry).await.unwrap();
        assert_eq!(output(client, &id).await, json!([5, entry]));
    }
}

#[tokio::test]
async fn a_call_past_the_default_size_limit_of_grpc_is_forwarded() {
    let mut cluster = Cluster::empty(Store::postgres().await).await;
    for _ in 0..2 {
        // Unoptimised and on a busy machine, one thread would miss its pings while it parses.
        cluster.add_with(cluster.serve().args(["--threads", "3"])).await;
    }
    cluster.balanced().await;
    cluster.deploy([ECHO]).await;
    let (client, id) = (cluster.nodes[0].client().await, cluster.owners().await.id_on(1, "echo"));
    let (instance_id, input_json) = (id.clone(), " ".repeat(4 << 20) + "7");
    let start = StartRequest { workflow: "echo".into(), instance_id, input_json, ..Default::default() };
    client.call(start).await.unwrap();
    assert_eq!(output(&client, &id).await, 7);
}

#[tokio::test]
async fn a_stopping_node_turns_unhealthy_and_still_forwards() {
    let mut cluster = Cluster::empty(Store::postgres().await).await;
    cluster.add_with(cluster.serve().args(["--drain-time", "1h"])).await;
    cluster.add().await;
    cluster.balanced().await;
    cluster.deploy([ECHO]).await;
    let id = cluster.owners().await.id_on(0, "echo");
    let (node, client) = (&cluster.nodes[0], cluster.nodes[0].client().await);
    let mut health =
        HealthClient::new(Endpoint::new(format!("http://{}", node.address)).unwrap().connect_lazy());
    let mut is = async |status| {
        health.check(HealthCheckRequest::default()).await.unwrap().get_ref().status() == status
    };
    wait_until("the node is healthy", async || is(ServingStatus::Serving).await).await;

    cluster.nodes[0].signal(Signal::TERM);
    wait_until("the node is unhealthy", async || is(ServingStatus::NotServing).await).await;
    cluster.balanced().await;
    client.start("echo", &7).id(&id).await.unwrap();
    assert_eq!(output(&client, &id).await, 7);
}
