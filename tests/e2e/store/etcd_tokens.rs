//! `--etcd-user`, with an etcd whose tokens expire, and with one that has no authentication.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyStream, StreamBody};
use tokio::net::TcpListener;
use tokio_stream::wrappers::TcpListenerStream;
use tonic::body::Body;
use tonic::transport::{Endpoint, Server};
use tower::ServiceExt;

use crate::support::*;

fn with_etcd_user(serve: Command) -> Command {
    serve.file("password", SECRET).args(["--etcd-user", "tassel", "--etcd-password-file", "password"])
}

/// Forwards to the tests' etcd, which is too old to check a token at each renewal. Like a current etcd with JWT, it
/// ends a keep-alive stream with `UNAUTHENTICATED`. Returns its URL, and how many such streams were opened.
async fn start_expiring_proxy() -> (String, Arc<AtomicUsize>) {
    const RENEWALS_PER_TOKEN: usize = 3;
    let (address, stream_count) = (free_address(), Arc::<AtomicUsize>::default());
    let (etcd, counter) =
        (Endpoint::new(service("TASSEL_TEST_ETCD")).unwrap().connect_lazy(), stream_count.clone());
    let forward = tower::service_fn(move |request: http::Request<Body>| {
        let is_keep_alive = request.uri().path().ends_with("/LeaseKeepAlive");
        counter.fetch_add(is_keep_alive.into(), SeqCst);
        let response = etcd.clone().oneshot(request);
        async move {
            let mut trailers = http::HeaderMap::new();
            tonic::Status::unauthenticated("etcdserver: invalid auth token")
                .add_header(&mut trailers)
                .unwrap();
            let expire = |body| {
                let frames = BodyStream::new(body).take(RENEWALS_PER_TOKEN);
                Body::new(StreamBody::new(frames.chain(stream::iter([Ok(Frame::trailers(trailers))]))))
            };
            let response = response.await.unwrap();
            Ok::<_, Infallible>(if is_keep_alive { response.map(expire) } else { response })
        }
    });
    let incoming = TcpListenerStream::new(TcpListener::bind(&address).await.unwrap());
    tokio::spawn(Server::builder().serve_with_incoming(forward, incoming));
    (format!("http://{address}"), stream_count)
}

#[tokio::test]
async fn an_expired_token_is_replaced_and_the_lease_is_kept() {
    let ((url, stream_count), mut cluster) =
        (start_expiring_proxy().await, Cluster::empty(Store::postgres().await).await);
    let node = cluster.add_with(with_etcd_user(cluster.serve()).env("TASSEL_ETCD", url)).await;
    wait_until("three tokens have expired", async || stream_count.load(SeqCst) > 3).await;
    assert!(!node.process.stderr().contains("auth token"), "{}", node.process.stderr());
}

#[tokio::test]
async fn a_user_is_not_needed_by_an_etcd_without_authentication() {
    let mut cluster = Cluster::empty(Store::postgres().await).await;
    cluster.add_with(with_etcd_user(cluster.serve())).await;
    cluster.balanced().await;
}
