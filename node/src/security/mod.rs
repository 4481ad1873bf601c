//! Who may call a node, and how its connections are encrypted.

pub(crate) mod pem;
mod roles;
mod tls;
mod tokens;

use std::net::SocketAddr;

pub use roles::Role;
pub(crate) use tls::provider;
pub use tls::{ClientTls, KeyPair, ServerTls, create_http_client_builder};
pub use tokens::{Caller, Tokens};

/// Who may call a node.
#[derive(Default)]
pub enum Access {
    /// Any program on this machine. The node must listen on loopback.
    #[default]
    Local,
    /// Anyone who reaches the node.
    Open,
    /// Those who hold a token, as far as its role goes.
    Tokens(Tokens),
}

impl Access {
    pub fn may_listen_on(&self, address: SocketAddr) -> bool {
        !matches!(self, Self::Local) || address.ip().to_canonical().is_loopback()
    }
}

/// A setting that cannot be used. The message holds no secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SecurityError(String);
