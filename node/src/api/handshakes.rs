//! Turns TCP connections into TLS ones. tonic's own acceptor offers only HTTP/2.

use std::io;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::server::TlsStream;
use tonic::transport::server::TcpIncoming;

use crate::security::ServerTls;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// Each handshake is a task of its own, and there is no cap that stalled ones could fill.
pub(super) fn secured(
    incoming: TcpIncoming,
    tls: ServerTls,
) -> impl Stream<Item = io::Result<TlsStream<TcpStream>>> {
    let handshake = move |connection: io::Result<TcpStream>| {
        let acceptor = tls.0.clone();
        async move { tokio::spawn(timeout(HANDSHAKE_TIMEOUT, acceptor.accept(connection?))).await?? }
    };
    incoming.map(handshake).buffer_unordered(usize::MAX).inspect(|outcome: &io::Result<_>| {
        if let Err(error) = outcome {
            tracing::debug!(%error, "a TLS handshake failed");
        }
    })
}
