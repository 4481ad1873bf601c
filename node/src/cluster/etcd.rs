//! Membership on etcd: each node keeps one key under one lease, and watches the others' keys.
//!
//! The client library has no failover, timeouts or keep-alive loop, so each attempt uses one endpoint, every
//! reply has a deadline, and any doubt ends the attempt and moves on to the next endpoint.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use etcd_client::{Client, ConnectOptions, GetOptions, PutOptions, WatchOptions};
use tokio::time::{Instant, sleep, timeout};

use super::{MemberSet, Membership};
use crate::model::{Code, Error, NodeAddress, Result};
use crate::security::ClientTls;

/// etcd looks for expired leases every half second, so a silent node is out within 3.5 s.
const LEASE_SECONDS: i64 = 3;
const RENEW_PERIOD: Duration = Duration::from_millis(500);
const REPLY_TIMEOUT: Duration = Duration::from_millis(1500);
/// etcd checks a password with bcrypt, which is slow on purpose.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(6);

/// etcd's errors are matched by their text, as in its own client: their codes differ between versions.
const AUTHENTICATION_DISABLED: &str = "authentication is not enabled";
/// The token has expired, is older than a change to some user or role, or is missing since authentication was off.
const STALE_TOKEN_ERRORS: [&str; 4] = [
    "invalid auth token",
    "revision of auth store is old",
    "revision in header is old",
    "user name is empty",
];
/// After this many new tokens in a row have been refused at once, the lease counts as lost.
const MAX_REFUSED_TOKENS: usize = 3;

pub struct Etcd {
    endpoints: Vec<String>,
    current: AtomicUsize,
    options: ConnectOptions,
    tls: Option<ClientTls>,
    /// A user's name and password.
    credentials: Option<(String, String)>,
}

impl Etcd {
    /// Takes at least one URL.
    pub fn new(endpoints: Vec<String>) -> Self {
        assert!(!endpoints.is_empty(), "etcd needs an endpoint");
        // A member without a leader would keep a watch open and silent.
        let options = ConnectOptions::new().with_require_leader(true).with_auto_token_refresh(true);
        Self { endpoints, current: AtomicUsize::new(0), options, tls: None, credentials: None }
    }

    pub fn tls(self, tls: ClientTls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// Signs in, and does so again whenever etcd's token expires. An etcd without authentication is used as it is.
    pub fn user(self, name: impl Into<String>, password: impl Into<String>) -> Self {
        Self { credentials: Some((name.into(), password.into())), ..self }
    }

    fn endpoint(&self) -> &str {
        &self.endpoints[self.current.load(Ordering::Relaxed) % self.endpoints.len()]
    }

    async fn connect(&self) -> Result<Client> {
        let (endpoint, mut options) = (self.endpoint(), self.options.clone());
        if let Some(tls) = &self.tls {
            options = options.with_tls(tls.config_for(endpoint));
        }
        let connect = async {
            let mut client = Client::connect([endpoint], Some(options)).await?;
            match client.update_user(self.credentials.clone()).await {
                Err(error) if !error.to_string().contains(AUTHENTICATION_DISABLED) => Err(error),
                _ => Ok(client),
            }
        };
        within(SIGN_IN_TIMEOUT, connect).await
    }

    async fn session(&self, cluster: &str, node: &NodeAddress, member_set: &MemberSet) -> Result<Infallible> {
        let mut client = self.connect().await?;
        let lease = reply(client.lease_grant(LEASE_SECONDS, None)).await?.id();
        reply(client.put(key(cluster, node), &*node.address, Some(PutOptions::new().with_lease(lease))))
            .await?;
        // A stream keeps the token that it was opened with, and etcd checks that at each renewal.
        let mut refused_token_count = 0;
        loop {
            let signed_in_at = Instant::now();
            let Err(error) = tokio::select! {
                biased;
                ended = keep_alive(client.clone(), lease) => ended,
                ended = follow(client, cluster, node, member_set) => ended,
            };
            refused_token_count =
                if signed_in_at.elapsed() < RENEW_PERIOD { refused_token_count + 1 } else { 0 };
            let is_token_stale = STALE_TOKEN_ERRORS.iter().any(|text| error.message.contains(text));
            if !is_token_stale || refused_token_count == MAX_REFUSED_TOKENS {
                return Err(error);
            }
            client = self.connect().await?;
        }
    }
}

#[async_trait]
impl Membership for Etcd {
    async fn maintain_lease(
        &self,
        cluster: &str,
        node: &NodeAddress,
        member_set: &MemberSet,
    ) -> Result<Infallible> {
        let mut refusals = 0;
        loop {
            let Err(error) = self.session(cluster, node, member_set).await;
            let error = Error::new(error.code, format!("etcd at {}: {error}", self.endpoint()));
            self.current.fetch_add(1, Ordering::Relaxed);
            refusals += 1;
            // One member with a bad certificate must not keep a node from starting.
            if error.code == Code::Unavailable || refusals == self.endpoints.len() {
                return Err(error);
            }
            member_set.send_replace(None);
        }
    }

    async fn evict(&self, cluster: &str, node: &NodeAddress) -> Result<()> {
        reply(self.connect().await?.delete(key(cluster, node), None)).await.map(drop)
    }
}

async fn keep_alive(mut client: Client, lease: i64) -> Result<Infallible> {
    let (mut keeper, mut replies) = reply(client.lease_keep_alive(lease)).await?;
    loop {
        sleep(RENEW_PERIOD).await;
        reply(keeper.keep_alive()).await?;
        // Renewing an expired lease succeeds, with no time to live.
        if reply(replies.message()).await?.is_none_or(|renewed| renewed.ttl() <= 0) {
            return Err(Error::unavailable("the lease has expired"));
        }
    }
}

/// Lists the members after every event. The watch opens first, so no change falls between the two.
async fn follow(
    mut client: Client,
    cluster: &str,
    node: &NodeAddress,
    member_set: &MemberSet,
) -> Result<Infallible> {
    let prefix = prefix(cluster);
    let mut events = reply(client.watch(&*prefix, Some(WatchOptions::new().with_prefix()))).await?;
    // The first message says that the watch is in place.
    let mut event = reply(events.message()).await?;
    while event.is_some_and(|event| !event.canceled()) {
        let listed = reply(client.get(&*prefix, Some(GetOptions::new().with_prefix()))).await?;
        let member = |entry: &etcd_client::KeyValue| {
            let id = entry.key_str().ok()?.strip_prefix(&prefix)?;
            Some(NodeAddress { id: id.into(), address: entry.value_str().ok()?.into() })
        };
        let members: BTreeSet<NodeAddress> = listed.kvs().iter().filter_map(member).collect();
        if !members.contains(node) {
            return Err(Error::unavailable("this node's registration is gone"));
        }
        member_set.send_replace(Some(members));
        event = events.message().await.map_err(describe)?;
    }
    Err(Error::unavailable("the watch has ended"))
}

async fn reply<T>(request: impl Future<Output = Result<T, etcd_client::Error>>) -> Result<T> {
    within(REPLY_TIMEOUT, request).await
}

async fn within<T>(
    limit: Duration,
    request: impl Future<Output = Result<T, etcd_client::Error>>,
) -> Result<T> {
    timeout(limit, request)
        .await
        .map_err(|_| Error::unavailable(format!("the request timed out after {limit:?}")))?
        .map_err(describe)
}

/// Tells wrong settings, which waiting will not mend, from an etcd that is not there.
fn describe(error: etcd_client::Error) -> Error {
    use etcd_client::Error::*;
    let status = match error {
        GRpcStatus(status) => status,
        InvalidArgs(_) | InvalidUri(_) => return Error::invalid(error.to_string()),
        other => return Error::unavailable(other.to_string()),
    };
    let causes = || std::iter::successors(std::error::Error::source(&status), |cause| (*cause).source());
    // That is how rustls reports a certificate that it does not trust.
    let is_bad_tls = causes()
        .filter_map(|it| it.downcast_ref::<io::Error>())
        .any(|it| it.kind() == io::ErrorKind::InvalidData);
    let is_refusal = matches!(status.code(), tonic::Code::InvalidArgument | tonic::Code::PermissionDenied);
    let message = causes().last().map_or_else(|| status.message().to_owned(), ToString::to_string);
    if is_bad_tls || is_refusal { Error::invalid(message) } else { Error::unavailable(message) }
}

fn prefix(cluster: &str) -> String {
    format!("/tassel/{cluster}/nodes/")
}

fn key(cluster: &str, node: &NodeAddress) -> String {
    prefix(cluster) + &node.id
}
