//! One port for all services, with health, reflection and JSON over HTTP.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::Either;
use tassel_proto::peer::peer_service_server::PeerServiceServer;
use tassel_proto::v1::cluster_service_server::ClusterServiceServer;
use tassel_proto::v1::instance_service_server::InstanceServiceServer;
use tassel_proto::v1::worker_service_server::WorkerServiceServer;
use tassel_proto::v1::workflow_service_server::WorkflowServiceServer;
use tassel_proto::{DESCRIPTORS, MAX_MESSAGE_BYTES};
use tokio::net::TcpListener;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};

use super::Api;
use super::auth::AuthService;
use super::grpc::SessionHealth;
use super::handshakes::secured;
use super::observe::ObserveCalls;
use crate::peer::{CONNECTION_WINDOW, Condition, PeerServer, STREAM_WINDOW};
use crate::security::{Access, ServerTls};

/// A connection renews its worker's leases, so a frozen worker must lose it.
const PING_PERIOD: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(4);
/// More than admission lets in, so that an overloaded node refuses calls instead of leaving them queued.
const STREAMS_PER_CONNECTION: u32 = 65_536;
/// The largest message that a caller without a token can make the node read.
const PUBLIC_MESSAGE_BYTES: usize = 1024;
/// How long open calls get to finish when the node stops.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

impl Api {
    pub(crate) async fn serve(
        self,
        listener: TcpListener,
        access: Arc<Access>,
        tls: Option<ServerTls>,
    ) -> io::Result<()> {
        if !access.may_listen_on(listener.local_addr()?) {
            return Err(io::Error::other("a node whose access is local must listen on loopback"));
        }
        let reporter = HealthReporter::new();
        let standard = HealthService::from_health_reporter(reporter.clone());
        let health = HealthServer::new(SessionHealth { api: self.clone(), standard });
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let peers = PeerServer::new(self.clone(), self.admission.clone(), self.stopping.clone());
        let services = Routes::new(health.max_decoding_message_size(PUBLIC_MESSAGE_BYTES))
            .add_service(reflection().build_v1().map_err(io::Error::other)?)
            .add_service(reflection().build_v1alpha().map_err(io::Error::other)?)
            .add_service(
                WorkflowServiceServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES),
            )
            .add_service(
                InstanceServiceServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES),
            )
            .add_service(WorkerServiceServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(PeerServiceServer::new(peers).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(ClusterServiceServer::new(self.clone()));
        let server = Server::builder()
            .layer(ObserveCalls(self.metrics.clone()))
            .accept_http1(true)
            .http2_keepalive_interval(Some(PING_PERIOD))
            .http2_keepalive_timeout(Some(PING_TIMEOUT))
            .max_concurrent_streams(STREAMS_PER_CONNECTION)
            // A client that gives up on many waiting calls at once is no attacker.
            .http2_max_pending_accept_reset_streams(Some(STREAMS_PER_CONNECTION as usize))
            .max_frame_size(tassel_proto::MAX_FRAME_BYTES)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        let (service, stopped) =
            (AuthService::new(access, self.admission.requests.clone(), services), self.stopping.cancelled());
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let server = match tls {
            Some(tls) => {
                Either::Left(server.serve_with_incoming_shutdown(service, secured(incoming, tls), stopped))
            }
            None => Either::Right(server.serve_with_incoming_shutdown(service, incoming, stopped)),
        };
        let overdue = async {
            self.stopping.run_until_cancelled(self.report_health(reporter)).await;
            tokio::time::sleep(CLOSE_TIMEOUT).await;
        };
        tokio::select! {
            served = server => served.map_err(io::Error::other),
            () = overdue => Ok(()),
        }
    }

    /// Readiness does not depend on owning partitions, since any node forwards.
    async fn report_health(&self, reporter: HealthReporter) {
        let mut condition = self.cluster.condition.subscribe();
        loop {
            let is_serving = *condition.borrow_and_update() == Condition::Serving;
            let status = if is_serving { ServingStatus::Serving } else { ServingStatus::NotServing };
            reporter.set_service_status("", status).await;
            _ = condition.changed().await;
        }
    }
}
