//! Instances outlive the nodes that they started on.

use serde_json::json;
use tassel_client::{Client, Code, Worker};

use crate::support::{Cluster, Gate, concurrently, output, wait_until, wait_until_waiting};

const STOCK_CHECKS: usize = 1000;

/// Stock checks, of which three in four wait on their bookmark and the rest have a task out with a worker.
struct StockChecks(Gate);

impl StockChecks {
    fn id(n: usize) -> String {
        format!("check-{n}")
    }

    fn is_held(n: &usize) -> bool {
        n.is_multiple_of(4)
    }

    async fn start(cluster: &Cluster) -> Self {
        let client = cluster.deploy([include_str!("../../examples/stock-check.yaml")]).await;
        let checks = Self(Gate::default());
        checks.serve(&client);
        concurrently(0..STOCK_CHECKS, async |n| {
            client.start("stock-check", &json!({"part": n.to_string()})).id(Self::id(n)).await.unwrap();
        })
        .await;
        concurrently((0..STOCK_CHECKS).filter(|n| !Self::is_held(n)), async |n| {
            wait_until_waiting(&client, &Self::id(n), &format!("stock-{n}")).await;
        })
        .await;
        checks.0.holds(STOCK_CHECKS / 4).await;
        checks
    }

    fn serve(&self, client: &Client) {
        let gate = self.0.clone();
        let worker = Worker::new(client).slots(500).task("check-stock", move |context, part: String| {
            let gate = gate.clone();
            async move {
                let n: usize = part.parse()?;
                if Self::is_held(&n) {
                    gate.pass(context.instance_id).await;
                }
                Ok(n * 7)
            }
        });
        tokio::spawn(worker.run());
    }

    async fn kill(&self, cluster: &mut Cluster, victims: &[usize]) {
        // A node that was starved of time may have lost its share for a moment.
        cluster.balanced().await;
        let owners = cluster.owners().await;
        for &victim in victims {
            let has = |held| {
                (0..STOCK_CHECKS).any(|n| Self::is_held(&n) == held && owners.of(&Self::id(n)) == victim)
            };
            assert!(has(true) && has(false), "node {victim} has no task out, or no bookmark");
            cluster.nodes[victim].kill().await;
        }
    }

    async fn finish(self, cluster: &Cluster) {
        let client = cluster.client().await;
        self.0.open();
        concurrently(0..STOCK_CHECKS, async |n| {
            let instance = client.instance(Self::id(n));
            wait_until("the bookmark is there", async || {
                match instance.resume(format!("stock-{n}"), &(n + 1)).await {
                    Err(error) if Self::is_held(&n) && error.code() == Some(Code::NotFound) => false,
                    resumed => resumed.map(|_| true).unwrap(),
                }
            })
            .await;
            assert_eq!(output(&client, instance.id()).await, json!({"stock": n * 7, "confirmed": n + 1}));
        })
        .await;
    }
}

#[tokio::test]
async fn a_thousand_instances_outlive_one_of_three_nodes() {
    let mut cluster = Cluster::postgres(3).await;
    let checks = StockChecks::start(&cluster).await;
    checks.kill(&mut cluster, &[0]).await;
    checks.finish(&cluster).await;
}

#[tokio::test]
async fn a_thousand_instances_outlive_all_three_nodes() {
    let mut cluster = Cluster::postgres(3).await;
    let checks = StockChecks::start(&cluster).await;
    checks.kill(&mut cluster, &[0, 1, 2]).await;
    // The first worker cannot find the new node, so its tasks must run again.
    checks.serve(&cluster.add().await.client().await);
    checks.finish(&cluster).await;
}

#[tokio::test]
async fn a_thousand_instances_outlive_the_only_node_on_sqlite() {
    let mut cluster = Cluster::sqlite().await;
    let checks = StockChecks::start(&cluster).await;
    checks.kill(&mut cluster, &[0]).await;
    cluster.nodes[0].restart().await;
    checks.finish(&cluster).await;
}
