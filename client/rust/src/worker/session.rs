//! A worker's streams, one after another.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tassel_proto::MAX_MESSAGE_BYTES;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use tonic::{Code, Status};

use super::connection::ConnectionThread;
use super::held::Held;
use crate::api::WorkRequest;
use crate::api::work_request::Hello;
use crate::api::worker_service_client::WorkerServiceClient;
use crate::nodes::{self, Backoff};
use crate::{Client, Error};

/// A proxy accepts a stream even if its node is frozen.
const OPEN_TIMEOUT: Duration = Duration::from_secs(10);

struct Session {
    connection: ConnectionThread,
    client: Client,
    hello: Hello,
    held: Held,
    stopping: CancellationToken,
    /// Since when no node has taken a stream.
    lost_at: Option<Instant>,
}

pub(super) async fn run(client: Client, hello: Hello, held: Held, stop: impl Future) -> Result<(), Error> {
    let stopping = CancellationToken::new();
    let connection = ConnectionThread::spawn(&client)?;
    let session = Session { connection, client, hello, held, stopping: stopping.clone(), lost_at: None };
    let mut working = pin!(session.work());
    tokio::select! {
        ended = &mut working => return ended,
        _ = stop => stopping.cancel(),
    }
    working.await
}

impl Session {
    async fn work(mut self) -> Result<(), Error> {
        let mut backoff = Backoff::default();
        loop {
            let node = self.connection.nodes.pick().clone();
            let Err(status) = self.stream(node.channel.clone()).await else { return Ok(()) };
            // A stream that a proxy ends without trailers has one of these codes.
            if !nodes::is_transient(&status) && !matches!(status.code(), Code::Unknown | Code::Internal) {
                return Err(Error::refused(&status));
            }
            node.note_failure(&status);
            let cause = nodes::cause(&status);
            let lost_at = *self.lost_at.get_or_insert_with(|| {
                tracing::warn!("the worker lost its node and is connecting again: {cause}");
                backoff = Backoff::default();
                Instant::now()
            });
            if self.stopping.is_cancelled() {
                if self.held.is_empty() {
                    return Ok(());
                }
                if lost_at.elapsed() > self.client.timeout() {
                    return Err(self.client.nodes().unavailable(cause));
                }
            }
            backoff.wait().await;
        }
    }

    /// Returns `Ok` once the worker has drained.
    async fn stream(&mut self, channel: Channel) -> Result<(), Status> {
        // The slots bound this queue. A failed send means a broken stream, which the next read reports.
        let (requests, outgoing) = mpsc::unbounded_channel();
        let send = |request: WorkRequest| drop(requests.send(request));

        let hello = Hello { running: self.held.restart(), ..self.hello.clone() };
        let mut draining = self.stopping.is_cancelled();
        send(WorkRequest { hello: Some(hello), results: Vec::new(), drain: draining });
        while let Some(results) = self.held.next_batch() {
            send(WorkRequest { results, ..WorkRequest::default() });
        }

        let mut stub = WorkerServiceClient::new(channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let request = self.client.authorized(UnboundedReceiverStream::new(outgoing));
        let timed_out =
            |_| Status::unavailable(format!("opening the stream timed out after {OPEN_TIMEOUT:?}"));
        let mut responses = timeout(OPEN_TIMEOUT, stub.work(request)).await.map_err(timed_out)??.into_inner();
        self.lost_at = None;

        let mut stop = pin!(self.stopping.cancelled());
        let (mut drained, mut heartbeats) = (false, None);
        while !(drained && self.held.is_empty()) {
            while let Some(results) = self.held.next_batch() {
                send(WorkRequest { results, ..WorkRequest::default() });
            }
            tokio::select! {
                response = responses.message() => {
                    let response = response?.ok_or_else(|| Status::unavailable("the node ended the stream"))?;
                    drained |= response.drained;
                    if !response.session_id.is_empty() {
                        let (client, session_id) = (self.client.clone(), response.session_id.clone());
                        heartbeats = Some(self.connection.spawn_heartbeats(client, channel.clone(), session_id));
                    }
                    self.held.take(response)?;
                }
                Some(ended) = OptionFuture::from(heartbeats.as_mut()) => {
                    return Err(ended.unwrap_or_else(|error| Status::unavailable(error.to_string())));
                }
                () = self.held.wait_for_results() => {}
                () = &mut stop, if !draining => {
                    draining = true;
                    send(WorkRequest { drain: true, ..WorkRequest::default() });
                }
            }
        }
        Ok(())
    }
}
