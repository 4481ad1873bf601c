//! `PeerService`: serves single exchanges, and the stream that carries a peer's small ones.

use std::future::pending;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use parking_lot::Mutex;
use prost::Message;
use rustc_hash::FxHashMap;
use tassel_proto::peer::converse_response::Reply;
use tassel_proto::peer::peer_service_server::PeerService;
use tassel_proto::peer::{
    CollectRequest, CollectResponse, ConverseRequest, ConverseResponse, ExchangeRequest, ExchangeResponse,
};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use super::{MAX_STREAMED_BYTES, STREAM_QUEUE_LENGTH};
use crate::admission::{Admission, MemoryPermit, attach_permit};
use crate::model::catch_future_panic;

pub(crate) trait PeerHandler: Send + Sync + 'static {
    fn handle_exchange(&self, request: ExchangeRequest) -> impl Future<Output = ExchangeResponse> + Send;
}

/// Each reply keeps its permit until the stream takes it.
type Replies = mpsc::Sender<(ConverseResponse, Option<MemoryPermit>)>;

/// Large responses that wait to be collected, by handle.
type LargeResponseCache = Mutex<FxHashMap<u64, (ExchangeResponse, Option<MemoryPermit>)>>;

/// Removes its response from the cache when it is dropped.
struct ResponseHandle<'a>(&'a LargeResponseCache, u64);

impl Drop for ResponseHandle<'_> {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

pub(crate) struct PeerServer<H> {
    state: Arc<ServerState<H>>,
    stopping: CancellationToken,
}

struct ServerState<H> {
    handler: H,
    admission: Arc<Admission>,
    large_responses: LargeResponseCache,
}

impl<H> PeerServer<H> {
    pub fn new(handler: H, admission: Arc<Admission>, stopping: CancellationToken) -> Self {
        Self {
            state: Arc::new(ServerState { handler, admission, large_responses: Mutex::default() }),
            stopping,
        }
    }
}

#[tonic::async_trait]
impl<H: PeerHandler> PeerService for PeerServer<H> {
    type ConverseStream = BoxStream<'static, Result<ConverseResponse, Status>>;

    async fn exchange(
        &self,
        request: Request<ExchangeRequest>,
    ) -> Result<Response<ExchangeResponse>, Status> {
        let response = self.state.handler.handle_exchange(request.into_inner()).await;
        let permit = self.state.admission.admit_response(response.encoded_len());
        Ok(attach_permit(permit.map_err(|error| Status::unavailable(error.message))?, response))
    }

    async fn converse(
        &self,
        request: Request<Streaming<ConverseRequest>>,
    ) -> Result<Response<Self::ConverseStream>, Status> {
        let (replies, unsent) = mpsc::channel(STREAM_QUEUE_LENGTH);
        let serve = self.state.clone().serve_stream(request.into_inner(), replies);
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(serve));
        Ok(Response::new(ReceiverStream::new(unsent).map(|(reply, _permit)| Ok(reply)).boxed()))
    }

    async fn collect(&self, request: Request<CollectRequest>) -> Result<Response<CollectResponse>, Status> {
        let cached = self.state.large_responses.lock().remove(&request.into_inner().handle);
        let (response, permit) =
            cached.ok_or_else(|| Status::failed_precondition("no response has this handle"))?;
        Ok(attach_permit(permit, CollectResponse { response: Some(response) }))
    }
}

impl<H: PeerHandler> ServerState<H> {
    async fn serve_stream(self: Arc<Self>, mut requests: Streaming<ConverseRequest>, replies: Replies) {
        let (mut tasks, mut open) = (JoinSet::new(), FxHashMap::default());
        while let Ok(Some(ConverseRequest { number, request })) = requests.message().await {
            match request {
                Some(request) => {
                    _ = open.insert(
                        number,
                        tasks.spawn(self.clone().serve_request(number, request, replies.clone())),
                    )
                }
                None => open.remove(&number).iter().for_each(AbortHandle::abort),
            }
            for number in std::iter::from_fn(|| tasks.try_join_next()).flatten() {
                open.remove(&number);
            }
        }
    }

    /// Returns `number` once nothing is kept for it.
    async fn serve_request(self: Arc<Self>, number: u64, request: ExchangeRequest, replies: Replies) -> u64 {
        let send_reply = async |reply, permit| {
            _ = replies.send((ConverseResponse { number, reply: Some(reply) }, permit)).await
        };
        let Ok(response) = catch_future_panic(self.handler.handle_exchange(request)).await else {
            send_reply(Reply::Failure("it panicked".to_owned()), None).await;
            return number;
        };
        let bytes = response.encoded_len();
        match self.admission.admit_response(bytes) {
            Ok(permit) if bytes <= MAX_STREAMED_BYTES => send_reply(Reply::Response(response), permit).await,
            Ok(permit) => {
                // It is random, so that a node which has taken over this address has no response under it.
                let handle = ResponseHandle(&self.large_responses, rand::random());
                self.large_responses.lock().insert(handle.1, (response, permit));
                send_reply(Reply::Handle(handle.1), None).await;
                pending::<()>().await;
            }
            Err(error) => send_reply(Reply::Failure(error.message), None).await,
        }
        number
    }
}
