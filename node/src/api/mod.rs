//! The node's port: gRPC, JSON over HTTP, the console, and the probes. The public API's types stop here.

mod auth;
mod bodies;
mod console;
mod field_limit;
mod gauges;
mod grpc;
mod handshakes;
mod http;
mod observe;
mod probes;
mod server;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tonic::{Response, Status};

pub use self::probes::Ops;
use crate::admission::{Admission, attach_permit};
use crate::catalog::Catalog;
use crate::cluster::Cluster;
use crate::environment::{Clock, Entropy};
use crate::instance::InstanceReader;
use crate::lane::Lanes;
use crate::model::{Error, Namespace, NodeAddress, Result};
use crate::peer::PeerClient;
use crate::routing::Router;
use crate::store::Store;
use crate::telemetry::Metrics;
use crate::workers::Workers;

type Reply<T> = Result<Response<T>, Status>;

/// Implements every service of `tassel.v1`. As the top layer, it has a handle to each of the others.
#[derive(Clone)]
pub struct Api(pub(crate) Arc<ApiState>);

pub struct ApiState {
    pub(crate) node: NodeAddress,
    pub(crate) namespace: Namespace,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) entropy: Arc<dyn Entropy>,
    pub(crate) admission: Arc<Admission>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) reader: InstanceReader,
    pub(crate) lanes: Arc<Lanes>,
    pub(crate) peers: Arc<PeerClient>,
    pub(crate) router: Arc<Router>,
    pub(crate) workers: Arc<Workers>,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) stopping: CancellationToken,
    /// Each caller who follows a history holds a clone.
    pub(crate) history_followers: Arc<()>,
}

impl std::ops::Deref for Api {
    type Target = ApiState;

    fn deref(&self) -> &ApiState {
        &self.0
    }
}

impl Api {
    /// A graceful stop waits for open calls, so the ones that can wait for ever must end with it.
    async fn run_until_stopped<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        self.stopping.run_until_cancelled(wait).await.unwrap_or_else(|| Err(Error::shutting_down()))
    }

    /// For every response that can be large.
    fn reply<T: prost::Message>(&self, message: T) -> Reply<T> {
        Ok(attach_permit(self.admission.admit_response(message.encoded_len())?, message))
    }
}
