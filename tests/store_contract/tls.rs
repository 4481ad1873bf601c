//! The URL's TLS options, against a real server that takes nothing else.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use super::postgres::refusal;
use tassel_node::testing::store::Postgres;

#[tokio::test]
async fn tls_options_mean_what_they_do_in_libpq() {
    let directory = tempfile::tempdir().unwrap();
    let mut server =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/store_contract/tls-server.sh"))
            .current_dir(&directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let base = lines.next().expect("no server").unwrap();
    let url = |host, options: &str| {
        let options = options.replace('~', directory.path().to_str().unwrap());
        format!("{}?{options}", base.replace("127.0.0.1", host))
    };
    for (host, options) in [
        ("127.0.0.1", ""),
        ("127.0.0.1", "sslmode=allow"),
        ("127.0.0.1", "sslmode=require"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=~/authority.crt"),
        ("localhost", "sslmode=verify-full&sslrootcert=~%2Fauthority.crt"),
        ("localhost", "sslmode=verify-full&sslrootcert=~/server.crt"),
        ("localhost", "user=holder&sslcert=~/holder.crt&sslkey=~/holder.key"),
        (
            "localhost",
            "sslrootcert=~/authority.crt&sslcrl=~/empty.crl&ssl_min_protocol_version=TLSv1.3&sslsni=0",
        ),
        ("localhost", "user=plain&sslmode=allow"),
    ] {
        Postgres::connect(&url(host, options)).await.expect(options);
    }
    for (options, why) in [
        ("sslmode=disable", "no encryption"),
        ("sslmode=verify-full&sslrootcert=~/authority.crt", "not valid for name"),
        ("sslmode=verify-ca&sslrootcert=~/stranger.crt", "UnknownIssuer"),
        ("sslmode=require&sslrootcert=~/stranger.crt", "UnknownIssuer"),
        // These roles may also connect in plaintext.
        ("user=either&sslrootcert=~/stranger.crt", "UnknownIssuer"),
        ("user=either&sslmode=prefer&sslrootcert=~/stranger.crt", "UnknownIssuer"),
        ("user=plain", "no pg_hba.conf entry"),
        ("sslrootcert=~/authority.crt&sslcrl=~/revoked/server.crl", "Revoked"),
        ("sslrootcert=~/authority.crt&sslcrldir=~/revoked", "Revoked"),
        ("ssl_max_protocol_version=TLSv1.1", "neither TLSv1.2 nor TLSv1.3"),
        ("user=holder&sslcert=~/holder.crt&sslkey=~/holder.key&sslcertmode=disable", "client certificate"),
        ("sslrootcert=system", "UnknownIssuer"),
        ("sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
        ("sslmode=verify-ca&sslrootcert=~/missing.crt", "missing.crt"),
        ("sslmode=verify-ca&sslrootcert=~/server.key", "no PEM certificate"),
        ("user=holder", "client certificate"),
        ("user=holder&sslcert=~/holder.crt&sslkey=~/server.key", "cannot use sslcert"),
    ] {
        let message = refusal(&url("127.0.0.1", options)).await;
        assert!(message.contains(why), "{options}: {message}");
    }
    // A pinned certificate, and then one whose root has expired.
    for name in ["expired", "heir"] {
        writeln!(server.stdin.as_mut().unwrap(), "{name}").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), name);
        let message = refusal(&url("localhost", "sslrootcert=~/expired.crt")).await;
        assert!(message.contains("expired"), "{name}: {message}");
    }
    assert!(server.wait().unwrap().success());
}
