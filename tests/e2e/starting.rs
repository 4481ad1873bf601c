//! A node waits for services that are not up yet, but not for those that refuse it.

use rustix::process::Signal;

use crate::support::*;

#[tokio::test]
async fn a_node_waits_for_postgres_and_etcd_and_fails_at_once_on_wrong_settings() {
    let (mut postgres, mut etcd) = (PostgresServer::create().await, EtcdMember::cluster(1).remove(0));
    let (address, url) = (free_address(), postgres.url.clone());
    let serve = tassel(["serve"]).env("TASSEL_ETCD", format!("http://{}", etcd.address));
    let serve =
        serve.env("TASSEL_STORE", format!("{url}?password={SECRET}")).env("TASSEL_LISTEN", "127.0.0.1:0");
    let (mut node, mut impatient) = (serve.clone().args(["--listen", &address]).spawn(), serve.spawn());
    node.says("waiting for PostgreSQL").await;
    impatient.says("waiting for PostgreSQL").await;
    impatient.signal(Signal::TERM);
    impatient.exits_with(0).await;

    postgres.start().await;
    node.says("waiting for etcd").await;
    etcd.start().await;
    node.says("listening on").await;
    let client = connect(&address).await;
    client.deploy("{name: w, do: [{return: 7}]}").await.unwrap();
    assert_eq!(client.start("w", &()).result::<i64>().await.unwrap(), 7);
    let log = node.stderr();
    assert!(log.contains("refused") && log.contains(&etcd.address) && !log.contains(SECRET), "{log}");

    let server = Store::Postgres(url.clone()).session().await;
    server.run("create role guest login password 'right'").await;
    let certificates = Certificates::new();
    for (variable, value, words) in [
        ("PGSSLMODE", "require", "TLS"),
        ("PGSSLMODE", "verify-full", "needs sslrootcert"),
        ("PGSSLROOTCERT", &certificates.path("ca.crt"), "TLS"),
        ("PGSSLCERT", &certificates.path("missing.crt"), "sslcert"),
        ("PGREQUIRESSL", "1", "TLS"),
    ] {
        serve.clone().env(variable, value).fails(1, &[words]).await;
    }
    let url_wins =
        serve.clone().env("PGSSLMODE", "require").args(["--store", &format!("{url}?sslmode=disable")]);
    url_wins.spawn().says("listening on").await;
    let as_guest = |password: &str| url.replace("postgres@", &format!("guest{password}@"));
    for (flag, wrong, words) in [
        ("--store", as_guest(&format!(":{SECRET}")), "password authentication failed"),
        ("--store", as_guest(""), "password"),
        ("--store", as_guest(":right"), "permission denied"),
        ("--store", format!("{url}_missing"), "does not exist"),
        ("--store", format!("{url}?sslmode=require"), "TLS"),
        ("--store", format!("{url}?sslrootcert={}", certificates.path("ca.crt")), "TLS"),
        ("--store", url.replace("postgres://", "mysql://"), "not valid"),
        ("--etcd", "http://two words".to_owned(), "two words"),
    ] {
        let said = serve.clone().args([flag, &wrong]).fails(1, &[words]).await;
        assert!(!said.contains(SECRET), "{said}");
    }
}
