//! A node inside the test's own process.

use std::sync::Arc;

use tassel_client::Client;
use tassel_node::cluster::Etcd;
use tassel_node::store::{Postgres, Sqlite};
use tassel_node::{Builder, GrpcTransport, Node};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use super::{Store, connect, free_address, service};

/// A node with a runtime of its own, so that dropping it ends all its work at once, as a crash does.
pub struct Embedded {
    pub address: String,
    pub node: Arc<Node>,
    runtime: Option<Runtime>,
}

impl Embedded {
    pub async fn start(store: &Store, extend: impl FnOnce(Builder) -> Builder + Send + 'static) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (directory, url) = match store {
            Store::Sqlite(directory) => (Some(directory.path().to_owned()), String::new()),
            Store::Postgres(url) => (None, url.clone()),
        };
        let started = runtime.spawn(async move {
            let builder = match directory {
                // The node before it may still be letting go of the directory.
                Some(directory) => Node::builder(Arc::new(open_when_free(directory).await)),
                None => Node::builder(Arc::new(Postgres::connect(&url).await.unwrap())).cluster(
                    Arc::new(Etcd::new(vec![service("TASSEL_TEST_ETCD")])),
                    Arc::new(GrpcTransport::default()),
                ),
            };
            let address = free_address();
            let listener = TcpListener::bind(&address).await.unwrap();
            let node = extend(builder.advertise(&address)).start().await.unwrap();
            tokio::spawn(node.serve(listener));
            (address, Arc::new(node))
        });
        let (address, node) = started.await.unwrap();
        Self { address, node, runtime: Some(runtime) }
    }

    pub async fn deploy(&self, definition: &str) -> Client {
        let client = connect(&self.address).await;
        client.deploy(definition).await.unwrap_or_else(|error| panic!("{error}"));
        client
    }
}

async fn open_when_free(directory: std::path::PathBuf) -> Sqlite {
    loop {
        match Sqlite::open(&directory) {
            Err(tassel_node::store::OpenError::InUse(_)) => tokio::task::yield_now().await,
            opened => return opened.unwrap(),
        }
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}
