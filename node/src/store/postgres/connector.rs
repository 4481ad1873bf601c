//! Finds the primary among a URL's servers, and connects to it.

use std::io;
use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection::{Connection, Transaction};
use super::url::{Server, StoreUrl};
use super::{describe, primary};
use crate::store::{OpenError, StoreError};

/// For each address, unless the URL has a `connect_timeout`.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Connector {
    servers: Vec<Server>,
    config: Config,
    tls: MakeRustlsConnect,
    /// Tried in order.
    ssl_modes: &'static [SslMode],
    /// The server index and address that last accepted. They are tried first, so a silent one costs one timeout.
    last_primary: Mutex<(usize, Option<IpAddr>)>,
    /// Set once the store is open. A server that holds another store is refused from then on.
    pub cluster_id: OnceLock<String>,
    generation: AtomicU64,
}

impl Connector {
    pub fn new(url: &str) -> Result<Self, OpenError> {
        let invalid = |cause| OpenError::Invalid(format!("the PostgreSQL URL is not valid: {cause}"));
        let StoreUrl { servers, mut config, tls } = StoreUrl::parse(url.trim()).map_err(invalid)?;
        let tls = tls.with_defaults(|name| std::env::var(name).ok()).resolve().map_err(invalid)?;
        config.ssl_negotiation(tls.negotiation);
        let (last_primary, cluster_id, generation) = Default::default();
        let (ssl_modes, tls) = (tls.modes, MakeRustlsConnect::new(tls.config));
        Ok(Self { servers, config, tls, ssl_modes, last_primary, cluster_id, generation })
    }

    /// Connections of an earlier generation are not used again.
    pub fn get_generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }

    /// Retires all open connections, since one of them turned out not to lead to the primary.
    pub fn retire_connections(&self) {
        self.generation.fetch_add(1, Ordering::Relaxed);
    }

    /// The search outlives a caller that times out, so that the next caller starts at the server that it found.
    pub async fn connect(self: &Arc<Self>) -> Result<Connection, OpenError> {
        let connector = self.clone();
        let search = tokio::spawn(async move { connector.find_primary().await });
        search.await.map_err(|error| OpenError::Unavailable(format!("connecting failed: {error}")))?
    }

    async fn find_primary(&self) -> Result<Connection, OpenError> {
        let (first_index, first_address) = *self.last_primary.lock();
        let mut failures = Vec::new();
        for index in (first_index..self.servers.len()).chain(0..first_index) {
            let server = &self.servers[index];
            let mut addresses = self.limit_time(resolve_server(server)).await.unwrap_or_else(|error| {
                failures.push((server, error));
                Vec::new()
            });
            addresses.sort_by_key(|address| *address != first_address);
            for address in addresses {
                match self.limit_time(self.connect_to(server, address)).await {
                    Ok(connection) => {
                        *self.last_primary.lock() = (index, address);
                        return Ok(connection);
                    }
                    Err(error) => failures.push((server, error)),
                }
            }
        }
        let mut causes =
            Vec::from_iter(failures.iter().map(|(server, error)| format!("at {server}: {error}")));
        causes.dedup();
        let message = format!("cannot connect to PostgreSQL {}", causes.join("; "));
        let is_refused = failures.iter().any(|(_, error)| matches!(error, OpenError::Invalid(_)));
        Err(if is_refused { OpenError::Invalid(message) } else { OpenError::Unavailable(message) })
    }

    /// The driver's own timeout covers only the TCP handshake.
    async fn limit_time<T>(&self, work: impl Future<Output = Result<T, OpenError>>) -> Result<T, OpenError> {
        let limit = self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let result = timeout(limit, work).await;
        result.unwrap_or_else(|_| Err(OpenError::Unavailable(format!("no answer within {limit:?}"))))
    }

    async fn connect_to(&self, server: &Server, address: Option<IpAddr>) -> Result<Connection, OpenError> {
        let mut connection = self.open_connection(server, address).await?;
        let request = primary::build_request(self.cluster_id.get());
        let check = async { primary::check_status(connection.run(Transaction::Alone(&request)).await??) };
        check.await.map_err(|failure| match failure.into() {
            StoreError::Unavailable(cause) => OpenError::Unavailable(cause),
            other => OpenError::Unavailable(other.to_string()),
        })?;
        Ok(connection)
    }

    async fn open_connection(
        &self,
        server: &Server,
        address: Option<IpAddr>,
    ) -> Result<Connection, OpenError> {
        let (mut config, generation) = (self.config.clone(), self.get_generation());
        config.port(server.port);
        let ssl_modes = match &server.host {
            Host::Tcp(name) => {
                config.host(name);
                self.ssl_modes
            }
            // PostgreSQL has no TLS on Unix sockets, and libpq ignores `sslmode` there.
            #[cfg(unix)]
            Host::Unix(directory) => {
                config.host_path(directory);
                &[SslMode::Disable]
            }
        };
        if let Some(address) = address {
            config.hostaddr(address);
        }
        let mut failures = Vec::new();
        for mode in ssl_modes {
            match config.ssl_mode(*mode).connect(self.tls.clone()).await {
                Ok((client, socket)) => return Ok(Connection::new(client, socket, generation)),
                Err(error) => failures.push(error),
            }
        }
        let mut causes = Vec::from_iter(failures.iter().map(describe));
        causes.dedup();
        Err(open_error(failures.last().expect("there is a mode"), causes.join("; then ")))
    }
}

/// A Unix socket has no IP address.
async fn resolve_server(server: &Server) -> Result<Vec<Option<IpAddr>>, OpenError> {
    let (Host::Tcp(name), None) = (&server.host, server.ip_address) else {
        return Ok(vec![server.ip_address]);
    };
    let addresses = tokio::net::lookup_host((&**name, server.port)).await;
    let addresses = addresses.map_err(|error| OpenError::Unavailable(error.to_string()))?;
    Ok(addresses.map(|address| Some(address.ip())).collect())
}

pub fn open_error(error: &tokio_postgres::Error, message: String) -> OpenError {
    if is_transient(error) { OpenError::Unavailable(message) } else { OpenError::Invalid(message) }
}

/// Whether the server is not there yet, or is starting, stopping, full or read-only, and has not refused our settings.
fn is_transient(error: &tokio_postgres::Error) -> bool {
    if let Some(state) = error.code() {
        return matches!(&state.code()[..2], "08" | "53" | "57") || primary::is_read_only_error(error);
    }
    // rustls reports a certificate that it does not trust as invalid data.
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<io::Error>());
    error.is_closed() || cause.is_some_and(|cause| cause.kind() != io::ErrorKind::InvalidData)
}
