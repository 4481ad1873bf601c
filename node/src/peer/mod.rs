//! How nodes talk to each other. The peer protobuf stops here and in `api`.

mod client;
pub(crate) mod codec;
mod grpc;
mod stream_client;
mod stream_server;
mod transport;

pub(crate) use client::{Condition, PeerClient, Ping};
pub use grpc::GrpcTransport;
pub(crate) use stream_server::{PeerHandler, PeerServer};
#[cfg(feature = "testing")]
pub(crate) use tassel_proto::peer::{ExchangeRequest, ExchangeResponse};
pub(crate) use transport::NoPeers;
#[cfg(test)]
pub(crate) use transport::ScriptedTransport;
pub use transport::{PeerError, Transport};

/// HTTP/2 flow-control windows, for the node's port and for its connections to peers.
pub(crate) const STREAM_WINDOW: u32 = 4 << 20;
pub(crate) const CONNECTION_WINDOW: u32 = 16 << 20;
/// A larger request or response gets a call of its own. In the stream it would delay all that follow, and leave the
/// stream's buffers at its size.
pub(crate) const MAX_STREAMED_BYTES: usize = 64 << 10;
/// How many messages queue for a stream. Further ones wait with their senders, and go if those are withdrawn.
const STREAM_QUEUE_LENGTH: usize = 256;
