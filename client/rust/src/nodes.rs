//! The connections to the nodes, and which of them takes the next call.

use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::select_ok;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::Error;
use crate::tls::Tls;

const DEFAULT_PORT: u16 = 7700;
/// With the interval, this is below a task's lease, so a worker leaves a frozen node and keeps its tasks.
const SILENCE: Duration = Duration::from_secs(3);
const PING_INTERVAL: Duration = Duration::from_secs(1);
/// How long a refused first connection is tried again, for nodes that are just starting.
const STARTUP_GRACE: Duration = Duration::from_secs(2);
/// A busy machine can let a probe or two run out.
const STARTUP_PROBES: u32 = 4;
const WINDOW_BYTES: u32 = 16 << 20;

pub(crate) struct Node {
    pub channel: Channel,
    endpoint: Endpoint,
    answers: AtomicBool,
}

impl Node {
    fn new(address: &str, tls: &Tls) -> Result<Self, Error> {
        let endpoint = endpoint(address, tls)?
            .tcp_nodelay(true)
            .connect_timeout(SILENCE)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(SILENCE)
            .max_frame_size(tassel_proto::MAX_FRAME_BYTES)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(2 * WINDOW_BYTES);
        Ok(Self { channel: endpoint.connect_lazy(), endpoint, answers: AtomicBool::new(true) })
    }

    /// Keeps calls away from this node, if `status` shows a broken connection, until it answers again.
    pub fn note_failure(self: &Arc<Self>, status: &Status) {
        if is_transport(status) {
            self.avoid();
        }
    }

    fn avoid(self: &Arc<Self>) {
        if !self.answers.swap(false, Relaxed) {
            return;
        }
        let node = Arc::downgrade(self);
        tokio::spawn(async move {
            let mut backoff = Backoff::default();
            while let Some(node) = node.upgrade() {
                if node.probe().await.is_ok() {
                    return node.answers.store(true, Relaxed);
                }
                backoff.wait().await;
            }
        });
    }

    async fn probe(&self) -> Result<(), String> {
        let mut health = HealthClient::new(self.channel.clone());
        match timeout(SILENCE, health.check(HealthCheckRequest::default())).await {
            // That is all that a client sees of most mistakes with TLS.
            Ok(Err(status)) if has_hung_up(&status) => {
                Err(format!("{} (does it need TLS, or another client certificate?)", cause(&status)))
            }
            Ok(Err(status)) if is_transient(&status) => Err(cause(&status)),
            // A refusal is an answer too.
            Ok(_) => Ok(()),
            Err(_) => Err(format!("no answer within {SILENCE:?}")),
        }
    }
}

fn endpoint(address: &str, tls: &Tls) -> Result<Endpoint, Error> {
    let invalid = |why: &str| Error::Settings(format!("invalid address `{address}`: {why}"));
    let expected = "expected HOST:PORT, http://HOST:PORT or https://HOST:PORT";
    let has_port = address.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let url = match address.split_once("://") {
        Some(("http" | "https", _)) => address.to_owned(),
        Some(_) => return Err(invalid(expected)),
        None if has_port => format!("{}://{address}", tls.scheme()),
        None => format!("{}://{address}:{DEFAULT_PORT}", tls.scheme()),
    };
    let endpoint = Endpoint::from_shared(url).map_err(|_| invalid(expected))?;
    // The URI parser ignores a port that is no number, and the call would go to port 80.
    let uri = endpoint.uri();
    if uri.port().is_none() && uri.authority().map(|authority| authority.as_str()) != uri.host() {
        return Err(invalid(expected));
    }
    if uri.scheme_str() != Some("https") {
        return Ok(endpoint);
    }
    let name = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let config = tls.config()?.domain_name(name).timeout(SILENCE);
    endpoint.tls_config(config).map_err(|error| {
        Error::Settings(format!("cannot set up TLS for {address}: {}", error.source().unwrap_or(&error)))
    })
}

pub(crate) struct Nodes {
    addresses: String,
    nodes: Vec<Arc<Node>>,
    turn: AtomicUsize,
}

impl Nodes {
    /// Returns as soon as one of the comma-separated addresses answers.
    pub async fn connect(addresses: &str, tls: &Tls) -> Result<Self, Error> {
        let list: Vec<&str> = addresses.split(',').map(str::trim).filter(|one| !one.is_empty()).collect();
        if list.is_empty() {
            return Err(Error::Settings("no node address was given".to_owned()));
        }
        let nodes =
            list.iter().map(|address| Node::new(address, tls).map(Arc::new)).collect::<Result<_, _>>()?;
        let this = Self { addresses: list.join(", "), nodes, turn: AtomicUsize::new(0) };

        let deadline = Instant::now() + STARTUP_GRACE;
        let probes = this.nodes.iter().map(|node| {
            Box::pin(async move {
                let (mut backoff, mut probes) = (Backoff::default(), 0);
                loop {
                    probes += 1;
                    match node.probe().await {
                        Err(_) if probes < STARTUP_PROBES || Instant::now() < deadline => {
                            backoff.wait().await
                        }
                        answer => return answer.map(|()| node),
                    }
                }
            })
        });
        let first = select_ok(probes).await.map_err(|cause| this.unavailable(cause))?.0;
        this.nodes.iter().filter(|node| !Arc::ptr_eq(node, first)).for_each(Node::avoid);
        Ok(this)
    }

    /// The same nodes, with new connections that `runtime` drives.
    pub fn duplicate_on(&self, runtime: &Handle) -> Self {
        let _context = runtime.enter();
        let duplicate = |node: &Arc<Node>| {
            let (channel, endpoint) = (node.endpoint.connect_lazy(), node.endpoint.clone());
            let duplicate = Arc::new(Node { channel, endpoint, answers: AtomicBool::new(true) });
            if !node.answers.load(Relaxed) {
                duplicate.avoid();
            }
            duplicate
        };
        let turn = AtomicUsize::new(self.turn.fetch_add(1, Relaxed));
        Self { addresses: self.addresses.clone(), nodes: self.nodes.iter().map(duplicate).collect(), turn }
    }

    /// Takes turns among the nodes that answer, or among all if none does.
    pub fn pick(&self) -> &Arc<Node> {
        let turn = self.turn.fetch_add(1, Relaxed);
        let mut answering = self.nodes.iter().filter(|node| node.answers.load(Relaxed));
        let count = answering.clone().count().max(1);
        answering.nth(turn % count).unwrap_or(&self.nodes[turn % self.nodes.len()])
    }

    pub fn unavailable(&self, cause: String) -> Error {
        Error::Unavailable { addresses: self.addresses.clone(), cause }
    }
}

/// tonic gives a broken connection one of several codes, but only a status made on this side has a source.
fn is_transport(status: &Status) -> bool {
    status.source().is_some()
}

/// Whether the connection was made, and then broke.
fn has_hung_up(status: &Status) -> bool {
    let mut causes = std::iter::successors(status.source(), |&error| error.source());
    is_transport(status) && !causes.any(|error| error.is::<tonic::ConnectError>())
}

/// Whether the same call may succeed later, or on another node.
pub(crate) fn is_transient(status: &Status) -> bool {
    is_transport(status)
        || matches!(status.code(), Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled)
}

/// The innermost error: the outer ones say only "transport error".
pub(crate) fn cause(status: &Status) -> String {
    let innermost = std::iter::successors(status.source(), |&error| error.source()).last();
    innermost.map_or_else(|| status.message().to_owned(), ToString::to_string)
}

/// Pauses that double from 10 ms up to half a second.
pub(crate) struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(Duration::from_millis(10))
    }
}

impl Backoff {
    pub async fn wait(&mut self) {
        sleep(self.0).await;
        self.0 = (self.0 * 2).min(Duration::from_millis(500));
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;
    use tonic::transport::Server;
    use tonic::transport::server::TcpIncoming;

    use super::{Nodes, Tls, endpoint};

    #[tokio::test]
    async fn connecting_outlasts_a_probe_that_gets_no_answer() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        tokio::spawn(async move {
            let _ignored = listener.accept().await;
            let (_, health) = tonic_health::server::health_reporter();
            Server::builder().serve_with_incoming(health, TcpIncoming::from(listener)).await
        });
        Nodes::connect(&address, &Tls::default()).await.unwrap();
    }

    #[test]
    fn addresses_become_urls() {
        for (address, url) in [
            ("127.0.0.1:7701", "http://127.0.0.1:7701/"),
            ("localhost", "http://localhost:7700/"),
            ("[::1]", "http://[::1]:7700/"),
            ("[::1]:9", "http://[::1]:9/"),
            ("http://localhost:9/", "http://localhost:9/"),
        ] {
            assert_eq!(endpoint(address, &Tls::default()).unwrap().uri().to_string(), url);
        }
    }

    #[test]
    fn a_bad_address_is_named() {
        for address in ["localhost:77000", "localhost:port", "two words", "ftp://localhost:1"] {
            assert!(
                endpoint(address, &Tls::default()).unwrap_err().to_string().contains(address),
                "{address}"
            );
        }
    }
}
