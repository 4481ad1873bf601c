//! The client side of the one stream that carries all of this node's small exchanges with a peer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tassel_proto::peer::converse_response::Reply;
use tassel_proto::peer::{
    CollectRequest, ConverseRequest, ConverseResponse, ExchangeRequest, ExchangeResponse,
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::task::AbortOnDropHandle;

use super::grpc::PeerStub;
use super::{PeerError, STREAM_QUEUE_LENGTH};

/// Who waits for each number, or why the stream has ended.
type PendingReplies = Mutex<Result<FxHashMap<u64, oneshot::Sender<Result<Reply, PeerError>>>, PeerError>>;

pub(super) struct PeerStream {
    pub client: PeerStub,
    unsent: mpsc::UnboundedSender<(ConverseRequest, Option<OwnedSemaphorePermit>)>,
    queue_permits: Arc<Semaphore>,
    last_number: AtomicU64,
    pending_replies: Arc<PendingReplies>,
    _dispatch_task: AbortOnDropHandle<()>,
}

impl PeerStream {
    pub fn open(client: PeerStub) -> Self {
        let (unsent, requests) = mpsc::unbounded_channel();
        let requests = UnboundedReceiverStream::new(requests).map(|(request, _permit)| request);
        let pending_replies = Arc::new(Mutex::new(Ok(FxHashMap::default())));
        let _dispatch_task = AbortOnDropHandle::new(tokio::spawn(dispatch_replies(
            client.clone(),
            requests,
            pending_replies.clone(),
        )));
        let queue_permits = Arc::new(Semaphore::new(STREAM_QUEUE_LENGTH));
        Self {
            client,
            unsent,
            queue_permits,
            last_number: AtomicU64::new(0),
            pending_replies,
            _dispatch_task,
        }
    }

    pub fn is_open(&self) -> bool {
        self.pending_replies.lock().is_ok()
    }

    /// Dropping the future withdraws the request, so that the peer stops waiting on its behalf.
    pub async fn exchange(&self, request: ExchangeRequest) -> Result<ExchangeResponse, PeerError> {
        let number = self.last_number.fetch_add(1, Ordering::Relaxed);
        let (caller, mut reply) = oneshot::channel();
        self.pending_replies.lock().as_mut().map_err(|failure| failure.clone())?.insert(number, caller);
        let mut guard = RequestGuard { stream: self, number, is_with_peer: false };
        let send = async {
            let permit = self.queue_permits.clone().acquire_owned().await.ok();
            guard.is_with_peer =
                self.unsent.send((ConverseRequest { number, request: Some(request) }, permit)).is_ok();
            std::future::pending().await
        };
        // The stream may end while the queue is full.
        let reply = tokio::select! { biased; reply = &mut reply => reply, never = send => never };
        let reply = reply.expect("every caller gets a reply")?;
        guard.is_with_peer = matches!(reply, Reply::Handle(_));
        match reply {
            Reply::Response(response) => Ok(response),
            Reply::Handle(handle) => Box::pin(self.collect(handle)).await,
            Reply::Failure(cause) => Err(PeerError::Silent(cause)),
        }
    }

    async fn collect(&self, handle: u64) -> Result<ExchangeResponse, PeerError> {
        let collected = self.client.clone().collect(CollectRequest { handle }).await?.into_inner();
        collected.response.ok_or_else(|| PeerError::Silent("it sent no response".to_owned()))
    }
}

struct RequestGuard<'a> {
    stream: &'a PeerStream,
    number: u64,
    /// Whether the peer may be keeping something for it.
    is_with_peer: bool,
}

impl Drop for RequestGuard<'_> {
    fn drop(&mut self) {
        if let Ok(pending_replies) = &mut *self.stream.pending_replies.lock() {
            pending_replies.remove(&self.number);
        }
        if self.is_with_peer {
            _ = self.stream.unsent.send((ConverseRequest { number: self.number, request: None }, None));
        }
    }
}

/// Hands each reply to its caller, and at last tells the rest why theirs will not come.
async fn dispatch_replies(
    mut client: PeerStub,
    requests: impl Stream<Item = ConverseRequest> + Send + 'static,
    pending_replies: Arc<PendingReplies>,
) {
    let ended = async {
        let mut replies = client.converse(requests).await?.into_inner();
        while let Some(ConverseResponse { number, reply }) = replies.message().await? {
            if let Some(caller) = pending_replies
                .lock()
                .as_mut()
                .ok()
                .and_then(|pending_replies| pending_replies.remove(&number))
            {
                _ = caller.send(reply.ok_or_else(|| PeerError::Silent("its reply is unknown".to_owned())));
            }
        }
        Ok(())
    };
    let failure = ended.await.err().unwrap_or_else(|| PeerError::Silent("it ended the stream".to_owned()));
    let remaining = std::mem::replace(&mut *pending_replies.lock(), Err(failure.clone()));
    for (_, caller) in remaining.unwrap_or_default() {
        _ = caller.send(Err(failure.clone()));
    }
}
