//! Large requests and responses hold a permit for as long as their bytes are in memory.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http::Response;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tassel_engine::limits::PAYLOAD_BYTES;
use tassel_proto::MAX_MESSAGE_BYTES;
use tokio::time::{Instant, sleep, timeout_at};
use tonic::Status;
use tonic::body::Body;

use crate::admission::{MemoryBudget, MemoryPermit, ResponsePermit};
use crate::model::{Error, Result};
use crate::workers::MAX_UNSETTLED_BYTES;

/// Before each gRPC message: a flag for compression, and its length.
pub(super) const FRAME_HEADER: usize = 5;
/// How long a large request may keep its permit while it arrives.
pub(super) const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// Streams that wait can use up their connection's window, and so stall the uploads that hold the permits.
const PERMIT_TIMEOUT: Duration = Duration::from_secs(10);
const PERMIT_POLL_PERIOD: Duration = Duration::from_millis(10);

pub(super) fn create_timeout_status() -> Status {
    Status::deadline_exceeded(format!("the request took more than {UPLOAD_TIMEOUT:?} to arrive"))
}

/// Makes each message of a gRPC request acquire a permit before it is read. A unary call is refused if there is none. A
/// worker's stream waits, and keeps the permit until its session asks for the next message.
pub(super) fn admit_body(body: Body, budget: MemoryBudget, is_stream: bool) -> Body {
    let admitted_body =
        AdmittedBody { body, budget, is_stream, unread: Bytes::new(), remaining_bytes: 0, permit: None };
    Body::new(StreamBody::new(stream::try_unfold(admitted_body, |mut admitted_body| async move {
        Ok::<_, Status>(admitted_body.next().await?.map(|bytes| (Frame::data(bytes), admitted_body)))
    })))
}

struct AdmittedBody {
    body: Body,
    budget: MemoryBudget,
    is_stream: bool,
    unread: Bytes,
    /// What is still to come of the present message.
    remaining_bytes: usize,
    /// With the time by which the message must be whole.
    permit: Option<(MemoryPermit, Instant)>,
}

impl AdmittedBody {
    async fn next(&mut self) -> Result<Option<Bytes>, Status> {
        let begins = self.remaining_bytes == 0;
        if begins {
            self.permit = None;
        }
        while self.unread.len() < if begins { FRAME_HEADER } else { 1 } {
            let Some(more) = self.read().await? else { return Ok(None) };
            self.unread = if self.unread.is_empty() { more } else { [&*self.unread, &*more].concat().into() };
        }
        if let (true, &[_, a, b, c, d, ..]) = (begins, &*self.unread) {
            let length = u32::from_be_bytes([a, b, c, d]) as usize;
            self.permit =
                self.acquire_permit(length).await?.map(|permit| (permit, Instant::now() + UPLOAD_TIMEOUT));
            self.remaining_bytes = FRAME_HEADER + length;
        }
        let part = self.unread.split_to(self.remaining_bytes.min(self.unread.len()));
        self.remaining_bytes -= part.len();
        Ok(Some(part))
    }

    async fn read(&mut self) -> Result<Option<Bytes>, Status> {
        let frame = match &self.permit {
            Some((_, deadline)) => {
                timeout_at(*deadline, self.body.frame()).await.map_err(|_| create_timeout_status())?
            }
            None => self.body.frame().await,
        };
        Ok(frame.transpose()?.and_then(|frame| frame.into_data().ok()))
    }

    async fn acquire_permit(&mut self, length: usize) -> Result<Option<MemoryPermit>> {
        if length > MAX_MESSAGE_BYTES {
            let (whole, each) = (MAX_MESSAGE_BYTES >> 20, PAYLOAD_BYTES >> 20);
            return Err(Error::invalid(format!(
                "the request has {length} bytes, past the limit of {whole} MiB; a payload may have {each} MiB"
            )));
        }
        if self.is_stream && length < MAX_UNSETTLED_BYTES {
            return Ok(None);
        }
        let until = Instant::now() + PERMIT_TIMEOUT;
        loop {
            match self.budget.reserve_unless_small(length) {
                Err(_) if self.is_stream && Instant::now() < until => sleep(PERMIT_POLL_PERIOD).await,
                Err(full) if self.is_stream => return Err(Error::unavailable(full.message)),
                permit => return permit,
            }
        }
    }
}

struct PermittedBytes {
    bytes: Bytes,
    _permit: ResponsePermit,
}

impl AsRef<[u8]> for PermittedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// The connection takes a whole message at once, and drops it only when the caller has read it all.
pub(super) fn hold_permit(mut response: Response<Body>) -> Response<Body> {
    let Some(permit) = response.extensions_mut().remove::<ResponsePermit>() else { return response };
    let hold = move |bytes| Bytes::from_owner(PermittedBytes { bytes, _permit: permit.clone() });
    response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(&hold))))
}

#[cfg(test)]
mod tests {
    use http_body_util::Full;
    use tonic::Code;

    use super::*;
    use crate::admission::Admission;

    /// Reads a large message from a node whose budget is full for this long.
    async fn read(is_stream: bool, full_for: Duration) -> Result<(), Code> {
        let budget = Admission::default().requests;
        let permits = Vec::from_iter(std::iter::from_fn(|| budget.reserve(MAX_UNSETTLED_BYTES).ok()));
        tokio::spawn(async move {
            sleep(full_for).await;
            drop(permits);
        });
        let message =
            [&[0][..], &(MAX_UNSETTLED_BYTES as u32).to_be_bytes(), &vec![0; MAX_UNSETTLED_BYTES]].concat();
        let body = admit_body(Body::new(Full::new(Bytes::from(message))), budget, is_stream);
        body.collect().await.map(drop).map_err(|status| status.code())
    }

    #[tokio::test(start_paused = true)]
    async fn with_a_full_budget_a_call_is_refused_and_a_workers_stream_waits() {
        assert_eq!(read(false, PERMIT_TIMEOUT / 2).await, Err(Code::ResourceExhausted));
        assert_eq!(read(true, PERMIT_TIMEOUT / 2).await, Ok(()));
        assert_eq!(read(true, PERMIT_TIMEOUT * 2).await, Err(Code::Unavailable));
    }
}
