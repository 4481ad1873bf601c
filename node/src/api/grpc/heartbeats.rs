//! The two ways in which a worker's session heartbeat arrives, and its forwarding to the session's node.

use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use tokio::time::{sleep, timeout};
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_server::Health;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};
use tonic_health::server::HealthService;

use super::{Api, Reply};
use crate::model::{Code, Error, Result};
use crate::workers::parse_node_id;

const FORWARD_TIMEOUT: Duration = Duration::from_secs(1);
const WATCH_DURATION: Duration = Duration::from_secs(1);
const SESSION_SERVICE_PREFIX: &str = "tassel.session/";

impl Api {
    /// A load balancer can send a heartbeat to any node.
    pub(super) async fn route_heartbeat(&self, session_id: &str) -> Result<()> {
        if self.workers.heartbeats.record_heartbeat(session_id) {
            return Ok(());
        }
        let not_found = || Error::new(Code::NotFound, "no open stream has this `session_id`");
        let node_id = parse_node_id(session_id).ok_or_else(not_found)?;
        let peer =
            self.cluster.list_peers().into_iter().find(|peer| &*peer.id == node_id).ok_or_else(not_found)?;
        let exchange = self.peers.forward_heartbeat(&peer, session_id);
        let cause = match timeout(FORWARD_TIMEOUT, exchange).await {
            Ok(Ok(is_open)) => return is_open.then_some(()).ok_or_else(not_found),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("timed out after {FORWARD_TIMEOUT:?}"),
        };
        Err(Error::unavailable(format!("cannot forward the heartbeat to {}: {cause}", peer.address)))
    }
}

/// The standard health service, in which a `Watch` of `tassel.session/SESSION_ID` is that session's heartbeat.
///
/// gRPC's client-side health checking repeats a `Watch` as soon as it ends, in native code. A Python worker thus
/// sends heartbeats while a task holds the global interpreter lock. Such calls carry no token: the random session
/// id is their credential, and the response does not reveal whether it exists.
pub struct SessionHealth {
    pub api: Api,
    pub standard: HealthService,
}

#[tonic::async_trait]
impl Health for SessionHealth {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Reply<HealthCheckResponse> {
        self.standard.check(request).await
    }

    async fn watch(&self, request: Request<HealthCheckRequest>) -> Reply<Self::WatchStream> {
        let Some(session_id) = request.get_ref().service.strip_prefix(SESSION_SERVICE_PREFIX) else {
            return Ok(self.standard.watch(request).await?.map(StreamExt::boxed));
        };
        let delay = sleep(WATCH_DURATION);
        _ = self.api.route_heartbeat(session_id).await;
        // After a `Watch` without any response, the client would back off.
        let serving = HealthCheckResponse { status: ServingStatus::Serving.into() };
        let end = delay.map(|()| stream::empty()).flatten_stream();
        Ok(Response::new(stream::iter([Ok(serving)]).chain(end).boxed()))
    }
}
