//! Tokens and roles, and what protects a node that has none.

use prost_reflect::{DescriptorPool, MethodDescriptor};
use prost_types::method_options::IdempotencyLevel;
use serde_json::json;
use tassel_client::Code;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstCodec;

use crate::support::*;

async fn node_with_tokens() -> (Cluster, String) {
    let mut cluster = Cluster::empty(Store::sqlite()).await;
    let url = format!("http://{}", cluster.add_with(cluster.serve().with_tokens()).await.address);
    (cluster, url)
}

fn channel(url: &str) -> Channel {
    Endpoint::from_shared(url.to_owned()).unwrap().connect_lazy()
}

/// Calls any method with a message whose first field is `text`.
async fn grpc(channel: &Channel, path: &str, header: Option<(&'static str, String)>, text: &str) -> Code {
    let mut request = tonic::Request::new(text.to_owned());
    if let Some((name, value)) = header {
        request.metadata_mut().insert(name, value.parse().unwrap());
    }
    let mut client = tonic::client::Grpc::new(channel.clone());
    client.ready().await.unwrap();
    let call = client.unary(request, path.parse().unwrap(), ProstCodec::<String, ()>::new());
    bounded(path, call).await.map_or_else(|status| status.code(), |_| Code::Ok)
}

fn bearer(role: &str) -> Option<(&'static str, String)> {
    Some(("authorization", format!("Bearer {}", token(role))))
}

/// The roles beside admin, worked out apart from the node's own table.
fn roles_for(method: &MethodDescriptor) -> &'static [&'static str] {
    let options = method.method_descriptor_proto().options.clone().unwrap_or_default();
    match (method.parent_service().name(), method.name()) {
        ("PeerService", _) => &["node"],
        ("WorkerService", _) => &["worker"],
        ("InstanceService", "Start" | "Send" | "Resume" | "Publish" | "Cancel" | "RepairInstances") => {
            &["client"]
        }
        _ if options.idempotency_level() == IdempotencyLevel::NoSideEffects => &["client", "viewer"],
        _ => &[],
    }
}

#[tokio::test]
async fn every_method_is_refused_without_its_role() {
    let (_cluster, url) = node_with_tokens().await;
    let channel = channel(&url);
    let pool = DescriptorPool::decode(tassel_proto::DESCRIPTORS).unwrap();
    let methods = Vec::from_iter(pool.services().flat_map(|service| Vec::from_iter(service.methods())));
    assert!(methods.iter().any(|method| method.name() == "Exchange"));
    for method in methods {
        let service = method.parent_service();
        let grpc_path = format!("/{}/{}", service.full_name(), method.name());
        let http_url = format!("{url}/v1/{}/{}", service.name().replace("Service", ""), method.name());
        for role in ROLES.into_iter().chain(["unknown"]).map(Some).chain([None]) {
            let expected = match role {
                None | Some("unknown") => (Some(Code::Unauthenticated), Some(401)),
                Some(role) if role == "admin" || roles_for(&method).contains(&role) => (None, None),
                Some(_) => (Some(Code::PermissionDenied), Some(403)),
            };
            let code = grpc(&channel, &grpc_path, role.and_then(bearer), "").await;
            let post = role.iter().fold(Curl::post(&http_url, "{}"), |post, role| post.token(&token(role)));
            let status = post.send().await.status;
            assert!(![0, 404, 500].contains(&status), "{http_url} as {role:?}: {status}");
            let refusals = (
                matches!(code, Code::Unauthenticated | Code::PermissionDenied).then_some(code),
                matches!(status, 401 | 403).then_some(status),
            );
            assert_eq!(refusals, expected, "{grpc_path} as {role:?}");
        }
    }
}

#[tokio::test]
async fn only_health_is_open_and_an_unlisted_method_is_closed() {
    let (_cluster, url) = node_with_tokens().await;
    let channel = channel(&url);
    let reflection = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
    for (path, header, expected) in [
        ("/grpc.health.v1.Health/Check", None, Code::Ok),
        (reflection, None, Code::Unauthenticated),
        // The empty request gets as far as the service.
        (reflection, bearer("worker"), Code::InvalidArgument),
        ("/tassel.v1.InstanceService/Later", None, Code::Unauthenticated),
        ("/tassel.v1.InstanceService/Later", bearer("client"), Code::PermissionDenied),
        ("/tassel.v1.InstanceService/Later", bearer("admin"), Code::Unimplemented),
    ] {
        assert_eq!(grpc(&channel, path, header, "").await, expected, "{path}");
    }
    let whoami = Curl::get(format!("{url}/v1/whoami"));
    assert_eq!(
        whoami.clone().token(&token("viewer")).json().await,
        json!({"role": "viewer", "name": "the-viewer"})
    );
    whoami.refused(401, "UNAUTHENTICATED", "needs a token").await;
}

#[tokio::test]
async fn no_large_body_is_read_without_a_token() {
    let (cluster, url) = node_with_tokens().await;
    assert_eq!(
        grpc(&channel(&url), "/grpc.health.v1.Health/Check", None, &"x".repeat(2000)).await,
        Code::OutOfRange
    );

    // The body is announced and never sent.
    let mut connection = BufReader::new(TcpStream::connect(&cluster.nodes[0].address).await.unwrap());
    let head = "POST /v1/Instance/Start HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";
    connection.write_all(format!("{head}content-length: 30000000\r\n\r\n").as_bytes()).await.unwrap();
    let mut line = String::new();
    bounded("the refusal", connection.read_line(&mut line)).await.unwrap();
    assert_eq!(line, "HTTP/1.1 401 Unauthorized\r\n");
}

#[tokio::test]
async fn the_history_names_who_operated() {
    let (with_tokens, without) = (node_with_tokens().await.0, Cluster::sqlite().await);
    for (cluster, expected) in
        [(with_tokens, ["the-admin", "the-admin", "the-client"]), (without, ["anonymous"; 3])]
    {
        let url = format!("http://{}/v1/Instance", cluster.nodes[0].address);
        let admin = |arguments: &[&str]| {
            let saved = format!("\u{feff}{}\r\n", token("admin"));
            cluster.tassel(arguments).file("token", &saved).args(["--token-file", "token"])
        };
        admin(&["deploy", "-"]).stdin("{name: w, do: [{receive: go}]}").succeeds().await;
        for arguments in [&["start", "w", "--id", "a"][..], &["pause", "a"], &["unpause", "a"]] {
            admin(arguments).succeeds().await;
        }
        let call =
            |method| Curl::post(format!("{url}/{method}?instance_id=a"), "").token(&token("client")).json();
        call("Cancel").await;
        let history = call("GetHistory").await;
        let actors =
            history["entries"].as_array().unwrap().iter().map(|entry| entry["actor"].as_str().unwrap());
        assert_eq!(Vec::from_iter(actors.filter(|actor| !actor.is_empty())), expected);
    }
}

#[tokio::test]
async fn a_page_of_another_origin_cannot_drive_a_node_without_tokens() {
    let cluster = Cluster::sqlite().await;
    let address = &cluster.nodes[0].address;
    let (url, port) = (format!("http://{address}"), address.rsplit_once(':').unwrap().1);
    let (target, body) =
        (format!("{url}/v1/Workflow/Deploy"), r#"{"definition": "{name: w, do: [{log: a}]}"}"#);
    let deploy = || Curl::post(&target, body);

    for origin in ["http://pages.test", "null", "http://127.0.0.1:1", &format!("{url}.pages.test")] {
        deploy()
            .header(&format!("origin: {origin}"))
            .refused(403, "PERMISSION_DENIED", "another origin")
            .await;
    }
    let preflight =
        Curl::get(&target).args(["--request", "OPTIONS", "--include"]).header("origin: http://pages.test");
    let preflight = preflight.send().await;
    assert!(preflight.status == 403 && !preflight.text.contains("access-control"), "{preflight:?}");
    for simple in ["content-type: text/plain", "content-type: text/plain; application/json", "content-type:"]
    {
        Curl::post_form(&target, body)
            .header(simple)
            .refused(415, "INVALID_ARGUMENT", "application/json")
            .await;
    }
    let origin = Some(("origin", "http://pages.test".to_owned()));
    assert_eq!(
        grpc(&channel(&url), "/tassel.v1.WorkflowService/Deploy", origin, "").await,
        Code::PermissionDenied
    );

    // After DNS rebinding, the page's origin is the host that it calls.
    let from = |host: &str| {
        deploy().header(&format!("host: {host}:{port}")).header(&format!("origin: http://{host}:{port}"))
    };
    for host in ["pages.test", "localhost.pages.test", "127.0.0.1.pages.test"] {
        from(host).header("sec-fetch-site: same-origin").refused(403, "PERMISSION_DENIED", "localhost").await;
    }
    assert_eq!(
        Curl::post(format!("{url}/v1/Workflow/ListWorkflows"), "").json().await["workflows"],
        json!([])
    );
    for host in ["localhost", "127.0.0.1", "[::1]"] {
        from(host).json().await;
    }
}

#[tokio::test]
async fn insecure_takes_any_host_and_still_no_other_origin() {
    let mut cluster = Cluster::empty(Store::sqlite()).await;
    let address = &cluster.add_with(cluster.serve().env("TASSEL_INSECURE", "1")).await.address;
    let whoami = Curl::get(format!("http://{address}/v1/whoami")).header("host: tassel.test");
    assert_eq!(whoami.clone().json().await, json!({"role": "admin", "name": "anonymous"}));
    whoami.header("origin: http://pages.test").refused(403, "PERMISSION_DENIED", "another origin").await;
}

#[tokio::test]
async fn an_address_that_only_etcd_names_is_never_called() {
    let mut cluster = Cluster::empty(Store::postgres().await).await;
    cluster.add_with(cluster.serve().with_tokens()).await;
    let described = cluster.tassel(["cluster", "--json"]).env("TASSEL_TOKEN", token("viewer"));
    let url = format!("http://{}/v1/Cluster/GetCluster", cluster.nodes[0].address);
    let id = Curl::post(url, "").token(&token("viewer")).json().await["cluster_id"].take();

    let stranger = TcpListener::bind(free_address()).await.unwrap();
    let mut etcd = etcd_client::Client::connect([service("TASSEL_TEST_ETCD")], None).await.unwrap();
    let key = format!("/tassel/{}/nodes/stranger", id.as_str().unwrap());
    etcd.put(key, stranger.local_addr().unwrap().to_string(), None).await.unwrap();

    // To share, both nodes have read the member set, and pinged all whom they trust.
    cluster.add_with(cluster.serve().with_tokens()).await;
    cluster.balanced().await;
    assert_eq!(described.json().await["nodes"].as_array().unwrap().len(), 2);
    assert!(stranger.into_std().unwrap().accept().is_err());
}

#[tokio::test]
async fn bad_settings_are_named_and_no_secret_is_shown() {
    let (certificates, nowhere) = (Certificates::new(), DeadEnd::new());
    let serve = || tassel(["serve", "--listen", "127.0.0.1:0"]);
    let etcd = format!("http://{}", nowhere.address);
    let store = format!("postgres://me:{SECRET}@{}/db\n", nowhere.address);
    let clustered =
        |etcd: &str| serve().file("store", &store).args(["--store-file", "store", "--etcd", etcd]);
    let tokens = |text: String| serve().file("t", &text).args(["--tokens-file", "t"]);
    let tls = |key: &str| serve().args(["--tls-cert", &certificates.path("node.crt"), "--tls-key", key]);
    for (command, status, words) in [
        (tassel(["serve", "--listen", "0.0.0.0:0"]), 2, "--tokens-file"),
        (tokens(format!("# ours\n{SECRET} admin me")), 2, "line 2"),
        (tokens(String::new()), 2, "ROLE NAME TOKEN"),
        (serve().args(["--tokens-file", "missing"]), 2, "missing"),
        (tls(&certificates.path("client.key")), 2, "client.key"),
        (
            tls("k").file("k", &format!("-----BEGIN PRIVATE KEY----- {SECRET}")),
            2,
            "no unencrypted PEM private key",
        ),
        (serve().args(["--store-file", "store"]), 2, "--etcd"),
        (
            clustered(&etcd).file("t", &format!("admin me {SECRET}")).args(["--tokens-file", "t"]),
            2,
            "role `node`",
        ),
        (clustered(&format!("http://me:{SECRET}@{}", nowhere.address)), 2, "--etcd-password-file"),
        (clustered(&etcd).args(["--etcd-ca", &certificates.path("ca.crt")]), 2, "https://"),
        (tassel(["list", "--address", &nowhere.address, "--token-file", "t"]).file("t", "\n"), 2, "is empty"),
    ] {
        let said = command.fails(status, &[words]).await;
        assert!(!said.contains(SECRET), "{said}");
    }
}

#[tokio::test]
async fn no_secret_reaches_a_log_or_an_answer() {
    let mut cluster = Cluster::empty(Store::postgres().await).await;
    let store = cluster.store.url_with(&format!("password={SECRET}"));
    let serve = tassel(["serve", "--store-file", "store", "--etcd", &service("TASSEL_TEST_ETCD")]);
    let serve = serve.file("store", &store).with_tokens().env("TASSEL_LOG", "trace");
    cluster.add_with(serve.clone()).await;
    cluster.add_with(serve).await;
    cluster.balanced().await;

    let list = |role| cluster.tassel(["list"]).env("TASSEL_TOKEN", token(role));
    let mut said = vec![list("viewer").succeeds().await, list("viewer").args(["--help"]).succeeds().await];
    said.push(list("worker").fails(1, &["needs the role admin or client or viewer"]).await);
    said.push(list("unknown").fails(1, &["does not know the token"]).await);
    said.push(
        Curl::get(format!("http://{}/v1/whoami", cluster.nodes[0].address)).token(SECRET).send().await.text,
    );
    said.extend(cluster.nodes.iter().map(|node| node.process.stderr()));
    assert_eq!(said.iter().flat_map(|text| text.lines()).find(|line| line.contains(SECRET)), None);
}
