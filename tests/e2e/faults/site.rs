//! Real nodes as the bank sees them: behind a load balancer, which loses some answers.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tonic::Status;
use tonic::transport::Endpoint;
use tower::ServiceExt;

use crate::support::Session;
use tassel_bank::{Channel, SeededRng, Site};

/// Of the answers to `Send` and `Resume`. So every round repeats some calls that have taken effect.
const LOST_PERCENT: u64 = 10;

pub struct LossyLoadBalancer {
    nodes: Mutex<Vec<(String, tonic::transport::Channel)>>,
    sql: Session,
    rng: Arc<SeededRng>,
    calls: AtomicU64,
}

impl LossyLoadBalancer {
    pub fn new(sql: Session, seed: u64) -> Self {
        Self { nodes: Mutex::default(), sql, rng: Arc::new(SeededRng::new(seed)), calls: AtomicU64::new(0) }
    }

    /// Sends new calls to these nodes. Calls and streams that are open stay where they are.
    pub fn list(&self, addresses: &[&str]) {
        let mut nodes = self.nodes.lock().unwrap();
        nodes.retain(|(address, _)| addresses.contains(&&**address));
        for address in addresses {
            if nodes.iter().all(|(listed, _)| listed != address) {
                let endpoint = Endpoint::new(format!("http://{address}")).unwrap();
                let endpoint = endpoint.http2_keep_alive_interval(Duration::from_secs(1));
                nodes.push((
                    address.to_string(),
                    endpoint.keep_alive_timeout(Duration::from_secs(3)).connect_lazy(),
                ));
            }
        }
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }
}

#[tonic::async_trait]
impl Site for LossyLoadBalancer {
    fn connect(&self) -> Channel {
        self.calls.fetch_add(1, Relaxed);
        let ((_, node), rng) = (self.rng.pick(&self.nodes.lock().unwrap()), self.rng.clone());
        Channel::new(tower::service_fn(move |request: http::Request<_>| {
            let is_lost = matches!(request.uri().path().rsplit('/').next(), Some("Send" | "Resume"))
                && rng.percent(LOST_PERCENT);
            let response = node.clone().oneshot(request);
            async move { response.await.ok().filter(|_| !is_lost).ok_or_else(|| Status::unavailable("no answer")) }
        }))
    }

    async fn execute(&self, script: &str) {
        self.sql.run(script).await;
    }

    async fn select(&self, sql: &str) -> Vec<Vec<String>> {
        self.sql.rows(sql).await.iter().map(|row| row.split('|').map(str::to_owned).collect()).collect()
    }
}
