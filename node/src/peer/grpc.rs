//! The transport between real nodes: one HTTP/2 connection to each peer.

use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hashlink::LruCache;
use parking_lot::Mutex;
use prost::Message;
use tassel_proto::MAX_MESSAGE_BYTES;
use tassel_proto::peer::exchange_request::Subject;
use tassel_proto::peer::peer_service_client::PeerServiceClient;
use tassel_proto::peer::{ExchangeRequest, ExchangeResponse};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};

use super::stream_client::PeerStream;
use super::{CONNECTION_WINDOW, MAX_STREAMED_BYTES, PeerError, STREAM_WINDOW, Transport};
use crate::security::{ClientTls, SecurityError, Tokens};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const PING_PERIOD: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(3);
/// Addresses change with every restart of a pod, so only the latest are kept.
const MAX_CACHED_PEERS: usize = 1024;

pub(super) type PeerStub = PeerServiceClient<InterceptedService<Channel, Authorization>>;

pub struct GrpcTransport {
    streams: Mutex<LruCache<String, Arc<PeerStream>>>,
    authorization: Authorization,
    tls: Option<ClientTls>,
}

impl Default for GrpcTransport {
    fn default() -> Self {
        Self {
            streams: Mutex::new(LruCache::new(MAX_CACHED_PEERS)),
            authorization: Authorization(None),
            tls: None,
        }
    }
}

impl GrpcTransport {
    /// Shows peers the first token that has the role `node`.
    pub fn token(self, tokens: &Tokens) -> Result<Self, SecurityError> {
        Ok(Self { authorization: Authorization(Some(tokens.for_peers()?.clone())), ..self })
    }

    pub fn tls(self, tls: ClientTls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    fn create_endpoint(&self, address: &str) -> Result<Endpoint, tonic::transport::Error> {
        match &self.tls {
            Some(tls) => {
                Endpoint::from_shared(format!("https://{address}"))?.tls_config(tls.config_for(address))
            }
            None => Endpoint::from_shared(format!("http://{address}")),
        }
    }

    fn create_stub(&self, address: &str) -> Result<PeerStub, PeerError> {
        let channel = self
            .create_endpoint(address)
            .map_err(|_| PeerError::Silent(format!("`{address}` is no address")))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_PERIOD)
            .keep_alive_timeout(PING_TIMEOUT)
            .max_frame_size(tassel_proto::MAX_FRAME_BYTES)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .connect_lazy();
        let client = PeerServiceClient::with_interceptor(channel, self.authorization.clone());
        Ok(client.max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    fn get_stream(&self, address: &str) -> Result<Arc<PeerStream>, PeerError> {
        let mut streams = self.streams.lock();
        let client = match streams.get(address) {
            Some(stream) if stream.is_open() => return Ok(stream.clone()),
            Some(ended) => ended.client.clone(),
            None => self.create_stub(address)?,
        };
        let stream = Arc::new(PeerStream::open(client));
        streams.insert(address.to_owned(), stream.clone());
        Ok(stream)
    }
}

#[async_trait]
impl Transport for GrpcTransport {
    async fn exchange(&self, address: &str, request: ExchangeRequest) -> Result<ExchangeResponse, PeerError> {
        let stream = self.get_stream(address)?;
        // A ping must not queue behind data, or a busy link would look like a dead peer.
        if !matches!(request.subject, Some(Subject::Ping(_))) && request.encoded_len() <= MAX_STREAMED_BYTES {
            return stream.exchange(request).await;
        }
        Ok(Box::pin(stream.client.clone().exchange(request)).await?.into_inner())
    }
}

#[derive(Clone)]
pub(super) struct Authorization(Option<AsciiMetadataValue>);

impl Interceptor for Authorization {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(authorization) = &self.0 {
            request.metadata_mut().insert("authorization", authorization.clone());
        }
        Ok(request)
    }
}

impl From<Status> for PeerError {
    fn from(status: Status) -> Self {
        let mut causes = std::iter::successors(status.source(), |cause| (*cause).source());
        match causes.find_map(|cause| cause.downcast_ref::<io::Error>()) {
            Some(cause) if cause.kind() == io::ErrorKind::ConnectionRefused => Self::Gone(cause.to_string()),
            Some(cause) => Self::Silent(cause.to_string()),
            None => Self::Silent(status.message().to_owned()),
        }
    }
}
