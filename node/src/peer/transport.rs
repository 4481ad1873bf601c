//! How one node reaches another.

use async_trait::async_trait;
use tassel_proto::peer::{ExchangeRequest, ExchangeResponse};

#[derive(Debug, Clone, thiserror::Error)]
pub enum PeerError {
    /// The host answered, and the node is not there.
    #[error("{0}")]
    Gone(String),
    /// The node may be dead, frozen, slow or cut off. It may have got the request.
    #[error("{0}")]
    Silent(String),
    /// The node answered, and its store does not list the sender.
    #[error("its store does not list this node")]
    OtherStore,
}

#[async_trait]
pub trait Transport: Send + Sync + 'static {
    async fn exchange(&self, address: &str, request: ExchangeRequest) -> Result<ExchangeResponse, PeerError>;
}

/// For a node that has its store to itself. Any other owner is an earlier run of it.
pub(crate) struct NoPeers;

#[async_trait]
impl Transport for NoPeers {
    async fn exchange(&self, _: &str, _: ExchangeRequest) -> Result<ExchangeResponse, PeerError> {
        Err(PeerError::Gone("it has stopped".to_owned()))
    }
}

/// Responds to a call with each result in turn, and with the last for ever. `None` is no response.
#[cfg(test)]
pub(crate) struct ScriptedTransport(
    pub parking_lot::Mutex<Vec<Option<crate::model::Result<crate::model::Response>>>>,
);

#[cfg(test)]
#[async_trait]
impl Transport for ScriptedTransport {
    async fn exchange(&self, _: &str, _: ExchangeRequest) -> Result<ExchangeResponse, PeerError> {
        let mut results = self.0.lock();
        let result = if results.len() > 1 { results.remove(0) } else { results[0].clone() };
        let responses =
            vec![super::codec::encode_response(result.ok_or_else(|| PeerError::Silent(String::new()))?)];
        Ok(ExchangeResponse { responses, ..ExchangeResponse::default() })
    }
}
