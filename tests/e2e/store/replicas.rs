//! A node uses only a primary that it can write to.

use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::timeout;

use super::{COUNTER, increment};
use crate::support::*;

async fn start_primary() -> (PostgresServer, Cluster) {
    let mut primary = PostgresServer::create().await;
    primary.start().await;
    let cluster = Cluster::empty(Store::Postgres(primary.url.clone())).await;
    (primary, cluster)
}

/// Adds a node with no cache whose store URL has these hosts, and returns the URL of its `/readyz`.
async fn add_node(cluster: &mut Cluster, hosts: &[&str]) -> String {
    let (url, ops_address) = (format!("postgres://postgres@{}/postgres", hosts.join(",")), free_address());
    cluster
        .add_with(cluster.serve().args(["--store", &url, "--cache-mb", "0", "--ops-listen", &ops_address]))
        .await;
    format!("http://{ops_address}/readyz")
}

async fn wait_for_readiness(url: &str, status: u16, expected_text: &str) {
    wait_until(&format!("/readyz says `{expected_text}`"), async || {
        let response = Curl::get(url).send().await;
        response.status == status && response.text.contains(expected_text)
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn nothing_is_read_from_a_standby_while_the_primary_is_away() {
    let (mut primary, mut cluster) = start_primary().await;
    let standby = primary.start_standby().await;
    let readiness_url = add_node(&mut cluster, &[&primary.address, &standby.address]).await;
    let client = cluster.deploy([COUNTER]).await;
    client.start("counter", &()).id("a").await.unwrap();
    let standby_session = standby.open_session().await;
    let replayed = "select count(*) from pg_class where relname = 'instances'";
    wait_until("the standby has the schema", async || standby_session.number(replayed).await == 1).await;
    standby_session.run("select pg_wal_replay_pause()").await;

    tokio::task::block_in_place(|| primary.crash());
    wait_for_readiness(&readiness_url, 503, "read-only standby").await;
    primary.start().await;
    for (request_id, expected_total) in [("1", 1), ("2", 2), ("3", 3), ("3", 3), ("3", 3)] {
        assert_eq!(increment(&client, "a", request_id).await, expected_total);
    }
    let sessions = "select count(*) from pg_stat_activity where application_name = 'tassel'";
    wait_until("the standby has no session of the node", async || {
        standby_session.number(sessions).await == 0
    })
    .await;
}

#[tokio::test]
async fn a_node_whose_address_leads_to_a_standby_gives_up_its_partitions_and_recovers() {
    let (primary, mut cluster) = start_primary().await;
    let proxy = Proxy::to(&primary.address).await;
    let readiness_url = add_node(&mut cluster, &[&proxy.address]).await;
    add_node(&mut cluster, &[&primary.address]).await;
    cluster.balanced().await;
    let (client, id) = (cluster.deploy([COUNTER]).await, cluster.owners().await.id_on(0, "counter"));
    let standby = primary.start_standby().await;

    proxy.set_target(&standby.address);
    let close_sessions =
        "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'tassel'";
    cluster.sql.run(close_sessions).await;
    wait_for_readiness(&readiness_url, 503, "read-only standby").await;
    cluster.nodes[0].process.says("read-only standby").await;
    assert_eq!(increment(&client, &id, "1").await, 1);
    assert_eq!(cluster.owners().await.of(&id), 1);

    proxy.set_target(&primary.address);
    wait_for_readiness(&readiness_url, 200, "ready").await;
    cluster.balanced().await;
    assert_eq!(increment(&cluster.nodes[0].client().await, &id, "2").await, 2);
}

#[tokio::test]
async fn a_node_that_can_read_but_not_write_is_unready_and_says_why() {
    let (primary, mut cluster) = start_primary().await;
    let readiness_url = add_node(&mut cluster, &[&primary.address]).await;
    let client = cluster.deploy([COUNTER]).await;

    primary.configure("default_transaction_read_only", "on").await;
    wait_for_readiness(&readiness_url, 503, "default_transaction_read_only").await;
    primary.configure("default_transaction_read_only", "off").await;
    wait_for_readiness(&readiness_url, 200, "ready").await;

    // Commits fail, while the lane can still take new tokens.
    let fill_disk = "create function fail() returns trigger language plpgsql as 'begin raise disk_full; end';
        create trigger fail before insert on tassel.instances execute function fail()";
    cluster.sql.run(fill_disk).await;
    let repair = async {
        wait_for_readiness(&readiness_url, 503, "disk_full").await;
        cluster.sql.run("drop function fail cascade").await;
    };
    assert_eq!(tokio::join!(increment(&client, "a", "1"), repair).0, 1);
    wait_for_readiness(&readiness_url, 200, "ready").await;
}

#[tokio::test]
async fn a_silent_host_costs_one_connect_timeout() {
    let (primary, mut cluster) = start_primary().await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    add_node(&mut cluster, &[&silent.local_addr().unwrap().to_string(), &primary.address]).await;
    assert_eq!(increment(&cluster.deploy([COUNTER]).await, "a", "1").await, 1);
    silent.accept().await.unwrap();
    assert!(timeout(Duration::from_millis(100), silent.accept()).await.is_err(), "it was tried again");
}

#[tokio::test]
async fn a_host_with_another_store_is_not_used() {
    let (mut cluster, other) = (Cluster::empty(Store::postgres().await).await, Cluster::postgres(1).await);
    let ops_address = free_address();
    cluster.add_with(cluster.serve().args(["--ops-listen", &ops_address])).await;
    let other_id = other.sql.rows("select value from tassel.meta where name = 'cluster_id'").await.remove(0);
    cluster.sql.run(&format!("update tassel.meta set value = '{other_id}' where name = 'cluster_id'")).await;
    wait_for_readiness(&format!("http://{ops_address}/readyz"), 503, "another store").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_cancelled_wait_for_a_synchronous_replica_is_not_acknowledged() {
    let (primary, mut cluster) = start_primary().await;
    cluster.sql.run("alter database postgres set client_min_messages = error").await;
    let mut standby = primary.start_synchronous_standby().await;
    cluster.add().await;
    let client = cluster.deploy([COUNTER]).await;

    tokio::task::block_in_place(|| standby.crash());
    let calls = async {
        let deploy = client.deploy("{name: other, do: [persist]}").into_future();
        tokio::select! {
            total = increment(&client, "a", "1") => format!("total {total}"),
            deployed = deploy => format!("{deployed:?}"),
        }
    };
    let cancel_waits = async {
        let cancel =
            "select count(pg_cancel_backend(pid)) from pg_stat_activity where wait_event = 'SyncRep'";
        let mut cancel_count = 0;
        wait_until("the first tries and their repeats are cancelled", async || {
            cancel_count += cluster.sql.number(cancel).await;
            cancel_count >= 20
        })
        .await;
    };
    tokio::select! {
        response = calls => panic!("a commit that no replica has was acknowledged: {response}"),
        () = cancel_waits => {}
    }
    standby.start().await;
    assert_eq!(increment(&client, "a", "1").await, 1);
}
