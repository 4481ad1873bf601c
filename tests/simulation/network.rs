//! The ways to a node: from its peers, and from clients and workers.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use http_body_util::{BodyStream, StreamBody};
use tassel_proto::peer::{ExchangeRequest, ExchangeResponse};
use tassel_proto::v1::instance_service_server::InstanceServiceServer;
use tassel_proto::v1::worker_service_server::WorkerServiceServer;
use tassel_proto::v1::workflow_service_server::WorkflowServiceServer;
use tokio::time::sleep;
use tonic::Status;
use tonic::body::Body;
use tower::ServiceExt;

use super::world::{Host, InjectedFault, Process, RequestOutcome, World, address_of};
use tassel_bank::{Channel, Site};
use tassel_node::testing::{PeerError, Transport};

const PING_PERIOD: Duration = Duration::from_secs(1);
/// A connection breaks after this many unanswered pings.
const MISSED_PINGS: u32 = 4;

fn silent() -> PeerError {
    PeerError::Silent("the connection broke".to_owned())
}

impl Process {
    async fn answer(self: Arc<Self>, request: ExchangeRequest) -> Result<ExchangeResponse, PeerError> {
        self.world.travel().await;
        let node = self.listening().ok_or_else(|| PeerError::Gone("connection refused".to_owned()))?;
        let serve = async {
            self.awake().await;
            let response = node.handle_exchange(request).await;
            self.awake().await;
            response
        };
        self.killed.run_until_cancelled(serve).await.ok_or_else(silent)
    }

    fn hears(&self, host: Host) -> bool {
        let cuts = [
            InjectedFault::PoweredOff(host),
            InjectedFault::Dropped(self.host, host),
            InjectedFault::Refused(self.host, host),
        ];
        !cuts.into_iter().any(|cut| self.world.has(cut))
    }

    async fn until_silent(&self, host: Host) {
        let mut missed = 0;
        while missed < MISSED_PINGS {
            sleep(PING_PERIOD).await;
            missed =
                if self.hears(host) && !self.world.has(InjectedFault::Frozen(host)) { 0 } else { missed + 1 };
        }
    }

    async fn ask(&self, peer: Arc<Process>, request: ExchangeRequest) -> Result<ExchangeResponse, PeerError> {
        let (world, host) = (&self.world, peer.host);
        if !self.hears(host) {
            sleep(PING_PERIOD).await;
            return Err(silent());
        }
        let outcome = world.outcome(|odds| odds.messages);
        let is_repeated = world.happens(|odds| odds.messages);
        if outcome == RequestOutcome::Late || is_repeated {
            let delay = sleep(world.rng.millis(0..world.rng.pick(&[30, 300, 5000])));
            let answer = peer.clone().answer(request.clone());
            tokio::spawn(async move {
                delay.await;
                answer.await
            });
        }
        if matches!(outcome, RequestOutcome::Lost | RequestOutcome::Late) {
            return Err(silent());
        }
        let response = tokio::select! {
            biased;
            response = peer.answer(request) => response,
            () = self.until_silent(host) => Err(silent()),
        };
        if outcome == RequestOutcome::Served && self.hears(host) { response } else { Err(silent()) }
    }

    /// Serves a client through the generated gRPC code, with no socket.
    async fn serve(self: Arc<Self>, request: http::Request<Body>) -> Option<http::Response<Body>> {
        self.awake().await;
        let api = self.listening()?.api();
        let path = request.uri().path();
        let Ok(response) = if path.contains("InstanceService") {
            InstanceServiceServer::new(api).oneshot(request).await
        } else if path.contains("WorkerService") {
            WorkerServiceServer::new(api).oneshot(request).await
        } else {
            WorkflowServiceServer::new(api).oneshot(request).await
        };
        self.awake().await;
        let killed = self.killed.clone().cancelled_owned();
        let pass_on = move |frame| {
            let process = self.clone();
            async move {
                process.world.outlast(InjectedFault::Frozen(process.host)).await;
                frame
            }
        };
        Some(
            response.map(|body| {
                Body::new(StreamBody::new(BodyStream::new(body).then(pass_on).take_until(killed)))
            }),
        )
    }
}

#[async_trait]
impl Transport for Process {
    async fn exchange(&self, address: &str, request: ExchangeRequest) -> Result<ExchangeResponse, PeerError> {
        self.awake().await;
        let peer = self.world.processes.lock().values().find(|it| address_of(it.host) == address).cloned();
        let response = match peer.filter(|peer| !self.world.has(InjectedFault::Refused(self.host, peer.host)))
        {
            Some(peer) => self.ask(peer, request).await,
            None => Err(PeerError::Gone("connection refused".to_owned())),
        };
        self.world.travel().await;
        self.awake().await;
        response
    }
}

impl World {
    async fn carry(self: Arc<Self>, request: http::Request<Body>) -> Option<http::Response<Body>> {
        self.travel().await;
        let processes = Vec::from_iter(self.processes.lock().values().cloned());
        let process = self.rng.pick(&processes);
        let response = process.killed.run_until_cancelled(process.clone().serve(request)).await?;
        response.filter(|_| !self.happens(|odds| odds.messages))
    }
}

/// The cluster as its clients reach it.
pub struct ClientNetwork(pub Arc<World>);

#[async_trait]
impl Site for ClientNetwork {
    fn connect(&self) -> Channel {
        let world = self.0.clone();
        Channel::new(tower::service_fn(move |request| {
            let response = world.clone().carry(request);
            async { response.await.ok_or_else(|| Status::unavailable("the connection broke")) }
        }))
    }

    async fn execute(&self, script: &str) {
        self.0.sqlite.execute_script(script).unwrap();
    }

    async fn select(&self, sql: &str) -> Vec<Vec<String>> {
        let rows = self.0.sqlite.query(sql).unwrap();
        rows.iter().map(|row| row.iter().map(|value| value.to_text().to_string()).collect()).collect()
    }
}
