//! A copy of a database has the original's cluster id, and lists its nodes.

use super::{COUNTER, increment};
use crate::support::*;

#[tokio::test]
async fn a_restored_copy_is_a_cluster_of_its_own_with_any_etcd() {
    let mut server = PostgresServer::create().await;
    server.start().await;
    let mut original = Cluster::empty(Store::Postgres(server.url.clone())).await;
    original.add().await;
    let original_client = original.deploy([COUNTER]).await;
    let ids = Vec::from_iter((0..16).map(|index| format!("counter-{index}")));
    concurrently(&ids, async |id| increment(&original_client, id, "before the copy").await).await;

    let mut other_etcd = EtcdMember::cluster(1).remove(0);
    other_etcd.start().await;
    for etcd_url in [service("TASSEL_TEST_ETCD"), format!("http://{}", other_etcd.address)] {
        let restored_server = server.start_standby().await;
        restored_server.promote().await;
        let mut copy = Cluster::empty(Store::Postgres(restored_server.url.clone())).await;
        copy.add_with(copy.serve().env("TASSEL_ETCD", etcd_url)).await;
        let client = copy.client().await;
        assert_eq!(concurrently(&ids, async |id| increment(&client, id, "in the copy").await).await, [2; 16]);
        copy.balanced().await;
        wait_until("the copy lists one node", async || client.cluster().await.unwrap().nodes.len() == 1)
            .await;
    }
    let totals =
        concurrently(&ids, async |id| increment(&original_client, id, "in the original").await).await;
    assert_eq!(totals, [2; 16]);
    assert!(!original.nodes[0].process.stderr().contains("lost the lease"));
}
