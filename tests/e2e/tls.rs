//! TLS to clients, between nodes, and to etcd.

use std::process::Stdio;

use etcd_client::{Certificate, ConnectOptions, Identity, Permission, TlsOptions};
use serde_json::json;
use tassel_client::{Client, Worker};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::support::*;

const DOUBLE: &str =
    "{name: w, do: [{receive: go}, {task: double, input: '${input}', into: n}], output: '${n}'}";

#[tokio::test]
async fn a_node_serves_both_versions_of_http_past_stalled_handshakes() {
    let (files, mut cluster) = (Certificates::new(), Cluster::empty(Store::sqlite()).await);
    let address = cluster.add_with(cluster.serve().args(files.pair("--tls-", "local"))).await.address.clone();
    let mut stalled = Vec::new();
    for _ in 0..50 {
        // The first bytes of a handshake record.
        stalled.push_mut(TcpStream::connect(&address).await.unwrap()).write_all(&[22, 3, 1]).await.unwrap();
    }
    let ca = files.path("ca.crt");
    for (flag, version) in [("--http2", "2"), ("--http1.1", "1.1")] {
        let answer =
            Curl::get(format!("https://{address}/v1/whoami")).args(["--cacert", &ca, flag]).send().await;
        assert_eq!((answer.status, &*answer.version), (200, version));
    }
    assert_eq!(Curl::get(format!("http://{address}/v1/whoami")).send().await.status, 0);

    cluster.tassel(["list", "--tls-ca", &ca]).succeeds().await;
    tassel(["list", "--address", &format!("https://{address}")]).env("SSL_CERT_FILE", &ca).succeeds().await;
    cluster.tassel(["list", "--tls-ca", &files.path("stranger.crt")]).fails(1, &["UnknownIssuer"]).await;
    cluster
        .tassel(["list", "--tls-ca", &files.path("ca.key")])
        .fails(2, &["ca.key", "no PEM certificate"])
        .await;
    cluster.tassel(["list"]).fails(1, &["need TLS"]).await;
}

async fn secure_cluster(files: &Certificates, is_mutual: bool) -> (Cluster, Client) {
    let (mut cluster, ca) = (Cluster::empty(Store::postgres().await).await, files.path("ca.crt"));
    let mut serve = cluster.serve().with_tokens().args(files.pair("--tls-", "node")).args(["--tls-ca", &ca]);
    if is_mutual {
        serve = serve.args(["--tls-client-ca", &ca, "--tls-peer-name", "peers.test"]);
    }
    for _ in 0..3 {
        cluster.add_with(serve.clone()).await;
    }
    cluster.balanced().await;
    let mut client = Client::builder(cluster.addresses().join(",")).token(token("admin")).tls_ca(ca);
    if is_mutual {
        client = client.tls_identity(files.path("client.crt"), files.path("client.key"));
    }
    let client = client.connect().await.unwrap();
    (cluster, client)
}

#[tokio::test]
async fn a_cluster_works_over_tls_through_the_loss_of_a_node() {
    let files = Certificates::new();
    for is_mutual in [false, true] {
        let (mut cluster, client) = secure_cluster(&files, is_mutual).await;
        client.deploy(DOUBLE).await.unwrap();
        let worker = tokio::spawn(Worker::new(&client).task("double", async |_, n: usize| Ok(n * 2)).run());
        let owners = cluster.owners().await;
        let ids = [0, 1, 2].map(|node| owners.id_on(node, "a"));
        for (n, id) in ids.iter().enumerate() {
            // The first node forwards two of the three.
            let url = format!(
                "https://{}/v1/Instance/Start?workflow=w&instance_id={id}&input={n}",
                cluster.nodes[0].address
            );
            let start = Curl::post(url, "").token(&token("client")).args(["--cacert", &files.path("ca.crt")]);
            start.args(files.pair("--", "client")).json().await;
        }
        cluster.nodes[0].kill().await;
        cluster.balanced().await;
        for (n, id) in ids.iter().enumerate() {
            client.instance(id).send("go", &()).await.unwrap();
            assert_eq!(output(&client, id).await, json!(n * 2));
        }
        worker.abort();
    }
}

#[tokio::test]
async fn mutual_tls_refuses_clients_and_peers_with_the_wrong_certificate() {
    let files = Certificates::new();
    let ((mut cluster, _), ca) = (secure_cluster(&files, true).await, files.path("ca.crt"));
    let list = cluster.tassel(["list", "--tls-ca", &ca]).env("TASSEL_TOKEN", token("viewer"));
    list.clone().args(files.pair("--tls-", "client")).succeeds().await;
    list.clone().args(files.pair("--tls-", "stranger")).fails(1, &["client certificate"]).await;
    list.fails(1, &["client certificate"]).await;

    let misnamed = cluster.serve().with_tokens().args(files.pair("--tls-", "local")).args(["--tls-ca", &ca]);
    cluster.add_with(misnamed).await;
    cluster.nodes[0].process.says("not valid for name").await;
    assert!(cluster.owners().await.partitions(3).is_empty());
}

/// An etcd that takes only TLS with a client certificate, and whose tokens soon expire.
async fn secure_etcd(files: &Certificates) -> (tokio::process::Child, String, ConnectOptions) {
    let (url, peer_url) = (format!("https://{}", free_address()), format!("http://{}", free_address()));
    let etcd = tokio::process::Command::new("etcd")
        .env("ETCD_UNSUPPORTED_ARCH", "arm64")
        .args(["--data-dir", &files.path("etcd"), "--initial-cluster", &format!("default={peer_url}")])
        .args(["--listen-client-urls", &url, "--advertise-client-urls", &url])
        .args(["--listen-peer-urls", &peer_url, "--initial-advertise-peer-urls", &peer_url])
        .args(["--cert-file", &files.path("local.crt"), "--key-file", &files.path("local.key")])
        .args(["--client-cert-auth", "--trusted-ca-file", &files.path("ca.crt"), "--bcrypt-cost", "4"])
        .args([
            "--auth-token",
            &format!("jwt,priv-key={},sign-method=HS256,ttl=4s", files.path("stranger.key")),
        ])
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let read = |file| std::fs::read(files.path(file)).unwrap();
    let tls = TlsOptions::new().ca_certificate(Certificate::from_pem(read("ca.crt")));
    let options = ConnectOptions::new()
        .with_tls(tls.identity(Identity::from_pem(read("client.crt"), read("client.key"))));
    let mut admin = wait_for_value("etcd answers", async || {
        let mut admin = etcd_client::Client::connect([&url], Some(options.clone())).await.ok()?;
        admin.get("ready", None).await.ok().map(|_| admin)
    })
    .await;
    for name in ["root", "tassel"] {
        admin.user_add(name, SECRET, None).await.unwrap();
        admin.role_add(name).await.unwrap();
        admin.user_grant_role(name, name).await.unwrap();
    }
    admin.role_grant_permission("tassel", Permission::read_write("/tassel/").with_prefix()).await.unwrap();
    admin.auth_enable().await.unwrap();
    (etcd, url, options)
}

#[tokio::test]
async fn nodes_meet_through_an_etcd_with_tls_and_a_password() {
    let files = Certificates::new();
    let ((_etcd, url, options), mut cluster) =
        (secure_etcd(&files).await, Cluster::empty(Store::postgres().await).await);
    let serve = cluster.serve().env("TASSEL_ETCD", &url).env("TASSEL_ETCD_CA", files.path("ca.crt"));
    let serve = serve.args(files.pair("--etcd-", "client")).args([
        "--etcd-user",
        "tassel",
        "--etcd-password-file",
        "password",
    ]);
    let right = serve.file("password", &format!("{SECRET}\n"));
    cluster.add_with(right.clone()).await;

    // A token that is younger than the node's expires, and then the node must list the members again.
    let mut witness =
        etcd_client::Client::connect([&url], Some(options.with_user("tassel", SECRET))).await.unwrap();
    wait_until("etcd's tokens expire", async || witness.get("/tassel/", None).await.is_err()).await;
    cluster.add_with(right.clone()).await;
    cluster.balanced().await;
    let log = cluster.nodes[0].process.stderr();
    assert!(!log.contains("auth token") && !log.contains(SECRET), "{log}");

    let other = right.args(["--listen", "127.0.0.1:0"]);
    let wrong_password = other.clone().file("password", &format!("{SECRET}-wrong"));
    let wrong_authority = other.env("TASSEL_ETCD_CA", files.path("stranger.crt"));
    let (said, _) = tokio::join!(
        wrong_password.fails(1, &["etcd", "authentication failed"]),
        wrong_authority.fails(1, &["etcd", "UnknownIssuer"])
    );
    assert!(!said.contains(SECRET), "{said}");
}
