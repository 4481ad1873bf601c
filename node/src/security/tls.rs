//! TLS for the node's port, and for its connections to peers and etcd.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::CryptoProvider;
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;
use tonic::transport::{ClientTlsConfig, Identity};

use super::{SecurityError, pem};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// A certificate chain and its private key.
#[derive(Clone)]
pub struct KeyPair {
    parsed: Arc<CertifiedKey>,
    /// tonic takes only text.
    identity: Identity,
}

impl KeyPair {
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, SecurityError> {
        let load = || {
            let (chain, secret) =
                (pem::certificates("the certificate", certificate)?, pem::key("the key", key)?);
            let parsed = CertifiedKey::from_der(chain, secret, &provider()).map_err(|error| {
                format!(
                    "cannot use the certificate {} with the key {}: {error}",
                    certificate.display(),
                    key.display()
                )
            })?;
            let identity =
                Identity::from_pem(pem::text("the certificate", certificate)?, pem::text("the key", key)?);
            Ok(Self { parsed: Arc::new(parsed), identity })
        };
        load().map_err(SecurityError)
    }
}

/// How a node answers handshakes.
#[derive(Clone)]
pub struct ServerTls(pub(crate) TlsAcceptor);

impl ServerTls {
    /// With `client_ca`, every client must show a certificate that it signed.
    pub fn new(own: &KeyPair, client_ca: Option<&Path>) -> Result<Self, SecurityError> {
        let clients = match client_ca {
            Some(path) => {
                WebPkiClientVerifier::builder_with_provider(Arc::new(authorities(path)?), provider())
                    .build()
                    .expect("there is a root, and no revocation list")
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_client_cert_verifier(clients)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(own.parsed.clone())));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self(TlsAcceptor::from(Arc::new(config))))
    }
}

/// How a node connects to others.
#[derive(Clone)]
pub struct ClientTls {
    config: ClientTlsConfig,
    name: Option<String>,
}

impl ClientTls {
    /// Trusts the authorities in `ca`, or else the system's. Shows `own` to a server that asks.
    pub fn new(ca: Option<&Path>, own: Option<&KeyPair>) -> Result<Self, SecurityError> {
        let roots = ca.map_or_else(system_authorities, authorities)?;
        let mut config = ClientTlsConfig::new().trust_anchors(roots.roots).timeout(CONNECT_TIMEOUT);
        if let Some(own) = own {
            config = config.identity(own.identity.clone());
        }
        Ok(Self { config, name: None })
    }

    /// Expects this name in every server's certificate, instead of the host that was dialled.
    pub fn expecting(self, name: &str) -> Result<Self, SecurityError> {
        rustls::pki_types::ServerName::try_from(name)
            .map_err(|_| SecurityError(format!("`{name}` is neither a DNS name nor an IP address")))?;
        Ok(Self { name: Some(name.to_owned()), ..self })
    }

    /// The settings for a URL, or for `HOST:PORT`.
    pub(crate) fn config_for(&self, address: &str) -> ClientTlsConfig {
        let uri: http::Uri = address.parse().unwrap_or_default();
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        self.config.clone().domain_name(self.name.as_deref().unwrap_or(host))
    }
}

fn authorities(path: &Path) -> Result<RootCertStore, SecurityError> {
    let mut roots = RootCertStore::empty();
    for certificate in pem::certificates("the CA file", path).map_err(SecurityError)? {
        let unusable = |error| SecurityError(format!("cannot use the CA file {}: {error}", path.display()));
        roots.add(certificate).map_err(unusable)?;
    }
    Ok(roots)
}

fn system_authorities() -> Result<RootCertStore, SecurityError> {
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs) {
        (0, _) => {
            Err(SecurityError("this system trusts no certificate authority: name a CA file".to_owned()))
        }
        _ => Ok(roots),
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without extra tools")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// An HTTP client that uses the same cryptography as the node's other connections and, like them, no proxy.
pub fn create_http_client_builder() -> reqwest::blocking::ClientBuilder {
    // reqwest takes its provider only from the process's default. An embedding program's own choice stays.
    _ = Arc::unwrap_or_clone(provider()).install_default();
    reqwest::blocking::Client::builder().no_proxy()
}
