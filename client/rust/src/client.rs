use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, TryStreamExt, stream};
use serde::Serialize;
use tokio::time::timeout;
use tonic::metadata::AsciiMetadataValue;
use tonic::{Code, Request};

use crate::api::*;
use crate::nodes::{self, Backoff, Nodes};
use crate::tls::Tls;
use crate::{Call, Error, Instance, Rpc, rpc};

/// The largest page that a node gives.
pub(crate) const PAGE_SIZE: u32 = 1000;

/// A connection to one or several nodes of a cluster. Clones share it.
///
/// Calls are spread over the nodes that answer. One that meets a broken connection or `UNAVAILABLE` is
/// repeated with the same ids, so it takes effect once. A call that waits for a result or a reply is
/// repeated for as long as it takes; any other gives up after the [timeout](ClientBuilder::timeout).
#[derive(Clone)]
pub struct Client(Arc<Shared>, Option<AsciiMetadataValue>);

struct Shared {
    nodes: Nodes,
    authorization: Option<AsciiMetadataValue>,
    timeout: Duration,
}

/// A [`Client`]'s settings.
#[must_use]
pub struct ClientBuilder {
    addresses: String,
    token: Option<String>,
    tls: Tls,
    timeout: Duration,
}

impl ClientBuilder {
    /// Sends this bearer token with every call.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Trusts the authorities in this PEM file instead of the system's. An address without a scheme then
    /// means `https://`.
    pub fn tls_ca(mut self, file: impl Into<PathBuf>) -> Self {
        self.tls.ca = Some(file.into());
        self
    }

    /// Shows the certificate in these PEM files to nodes that ask. An address without a scheme then means
    /// `https://`.
    pub fn tls_identity(mut self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.tls.identity = Some((certificate.into(), key.into()));
        self
    }

    /// How long a call that waits for no workflow may take, with its repeats. The default is 30 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Returns once a node answers, or fails: after 2 s if all refuse, and 12 s if they are silent.
    pub async fn connect(self) -> Result<Client, Error> {
        let authorization = self.token.as_deref().map(bearer).transpose()?;
        let nodes = Nodes::connect(&self.addresses, &self.tls).await?;
        Ok(Client(Arc::new(Shared { nodes, authorization, timeout: self.timeout }), None))
    }
}

fn bearer(token: &str) -> Result<AsciiMetadataValue, Error> {
    let mut value = AsciiMetadataValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| Error::Settings("the token holds a character that a header cannot".to_owned()))?;
    value.set_sensitive(true);
    Ok(value)
}

impl Client {
    /// Connects with the default settings. `addresses` is a comma-separated list of `HOST:PORT` or URLs.
    pub async fn connect(addresses: impl Into<String>) -> Result<Self, Error> {
        Self::builder(addresses).connect().await
    }

    /// ```no_run
    /// # async fn example(token: String) -> Result<(), tassel_client::Error> {
    /// let client = tassel_client::Client::builder("node-1:7700,node-2:7700").token(token).connect().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn builder(addresses: impl Into<String>) -> ClientBuilder {
        ClientBuilder {
            addresses: addresses.into(),
            token: None,
            tls: Tls::default(),
            timeout: Duration::from_secs(30),
        }
    }

    /// A client on the same connections whose calls continue a trace, given as a W3C `traceparent`. As that
    /// standard asks, a malformed one is ignored.
    #[must_use]
    pub fn with_traceparent(&self, traceparent: &str) -> Self {
        Self(self.0.clone(), traceparent.trim().parse().ok())
    }

    /// Stores a definition, YAML or JSON, as its workflow's newest version.
    pub fn deploy(&self, definition: impl Into<String>) -> Call<DeployRequest> {
        Call::new(self, DeployRequest { definition: definition.into(), ..Default::default() })
    }

    /// Starts an instance. Await it for the acknowledgement, or its [`result`](Call::result) for the output.
    ///
    /// ```no_run
    /// # async fn example(client: tassel_client::Client) -> Result<(), tassel_client::Error> {
    /// let started = client.start("order", &serde_json::json!({"sku": "A1"})).await?;
    /// let receipt: String = client.instance(started.instance_id).result().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn start(&self, workflow: impl Into<String>, input: &impl Serialize) -> Call<StartRequest> {
        let workflow = workflow.into();
        Call::carrying(self, input, |input_json| StartRequest { workflow, input_json, ..Default::default() })
    }

    /// A handle on the instance with this id. It makes no call.
    pub fn instance(&self, id: impl Into<String>) -> Instance {
        Instance::new(self.clone(), id.into())
    }

    /// Publishes a message for the one `receive` that has this queue and key, now or later.
    pub fn publish(
        &self,
        queue: impl Into<String>,
        key: impl Into<String>,
        data: &impl Serialize,
    ) -> Call<PublishRequest> {
        let (queue, key) = (queue.into(), key.into());
        Call::carrying(self, data, |data_json| PublishRequest { queue, key, data_json, ..Default::default() })
    }

    /// The instances that match, newest first, or by id if the filter has a prefix.
    pub fn list(
        &self,
        filter: InstanceFilter,
    ) -> impl Stream<Item = Result<InstanceSummary, Error>> + Unpin + use<> {
        self.pages(
            move |page_token| ListInstancesRequest {
                filter: Some(filter.clone()),
                page_size: PAGE_SIZE,
                page_token,
            },
            |page| (page.instances, page.next_page_token),
        )
    }

    /// How many instances match, by workflow, status and cause.
    pub async fn count(&self, filter: InstanceFilter) -> Result<Vec<count_instances_response::Group>, Error> {
        Ok(self.call(CountInstancesRequest { filter: Some(filter) }).await?.groups)
    }

    /// One version of a workflow, with its text and its steps. Version 0 is the newest.
    pub async fn workflow(
        &self,
        name: impl Into<String>,
        version: u32,
    ) -> Result<GetWorkflowResponse, Error> {
        self.call(GetWorkflowRequest { name: name.into(), version }).await
    }

    /// The newest version of each workflow, by name.
    pub fn workflows(&self) -> impl Stream<Item = Result<Workflow, Error>> + Unpin + use<> {
        self.pages(
            |page_token| ListWorkflowsRequest { page_size: PAGE_SIZE, page_token },
            |page| (page.workflows, page.next_page_token),
        )
    }

    /// Each task name that has work or workers.
    pub fn task_queues(&self) -> impl Stream<Item = Result<TaskQueue, Error>> + Unpin + use<> {
        self.pages(
            |page_token| ListTaskQueuesRequest { page_size: PAGE_SIZE, page_token },
            |page| (page.queues, page.next_page_token),
        )
    }

    /// The nodes, and how many partitions each owns.
    pub async fn cluster(&self) -> Result<GetClusterResponse, Error> {
        self.call(GetClusterRequest {}).await
    }

    /// Makes any unary call of the [`api`](crate::api). An empty instance id (to start) or request id is
    /// filled in first.
    pub async fn call<R: Rpc>(&self, mut request: R) -> Result<R::Response, Error> {
        rpc::identify(&mut request);
        let mut cause = None;
        if request.waits() {
            return self.repeat(&request, &mut cause).await;
        }
        timeout(self.timeout(), self.repeat(&request, &mut cause)).await.unwrap_or_else(|_| {
            let cause = cause.unwrap_or_else(|| format!("no answer within {:?}", self.timeout()));
            Err(self.nodes().unavailable(cause))
        })
    }

    /// Sends `request` until it is answered, keeping the `cause` of the latest failure.
    async fn repeat<R: Rpc>(&self, request: &R, cause: &mut Option<String>) -> Result<R::Response, Error> {
        let mut backoff = Backoff::default();
        loop {
            let node = self.nodes().pick();
            match R::send(node.channel.clone(), self.authorized(request.clone())).await {
                Ok(response) => return Ok(response),
                // An earlier try may have taken effect, and a full node refuses before it looks.
                Err(status) if cause.is_some() && status.code() == Code::ResourceExhausted => {
                    *cause = Some(status.message().to_owned());
                    backoff.wait().await;
                }
                Err(status) if nodes::is_transient(&status) => {
                    node.note_failure(&status);
                    let latest = cause.insert(nodes::cause(&status));
                    tracing::debug!(cause = latest, "repeating a call");
                    backoff.wait().await;
                }
                Err(status) => return Err(Error::refused(&status)),
            }
        }
    }

    fn pages<R: Rpc, T, F: Fn(String) -> R>(
        &self,
        request: F,
        split: fn(R::Response) -> (Vec<T>, String),
    ) -> impl Stream<Item = Result<T, Error>> + Unpin + use<R, T, F> {
        let client = self.clone();
        let pages = stream::try_unfold(Some(String::new()), move |token| {
            let (client, request) = (client.clone(), token.map(&request));
            async move {
                let Some(request) = request else { return Ok::<_, Error>(None) };
                let (items, next) = split(client.call(request).await?);
                Ok(Some((stream::iter(items.into_iter().map(Ok)), (!next.is_empty()).then_some(next))))
            }
        });
        Box::pin(pages.try_flatten())
    }

    pub(crate) fn authorized<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        if let Some(authorization) = &self.0.authorization {
            request.metadata_mut().insert("authorization", authorization.clone());
        }
        if let Some(traceparent) = &self.1 {
            request.metadata_mut().insert("traceparent", traceparent.clone());
        }
        request
    }

    pub(crate) fn nodes(&self) -> &Nodes {
        &self.0.nodes
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.0.timeout
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use tonic::Status;
    use tonic::transport::server::TcpIncoming;
    use tonic::transport::{Channel, Server};

    use super::*;

    /// Fails with each of `failures` in turn, and records the id and the token of every attempt.
    #[derive(Clone, Default)]
    struct Flaky {
        id: String,
        failures: Vec<Code>,
        seen: Arc<Mutex<Vec<(String, String)>>>,
    }

    impl Rpc for Flaky {
        type Response = ();

        async fn send(_: Channel, request: Request<Self>) -> Result<(), Status> {
            let (metadata, _, this) = request.into_parts();
            let mut seen = this.seen.lock().unwrap();
            seen.push((this.id, metadata.get("authorization").unwrap().to_str().unwrap().to_owned()));
            this.failures.get(seen.len() - 1).map_or(Ok(()), |code| Err(Status::new(*code, "moving")))
        }

        fn id_mut(&mut self) -> Option<&mut String> {
            Some(&mut self.id)
        }
    }

    async fn connect() -> Client {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = incoming.local_addr().unwrap().to_string();
        let health = tonic_health::server::health_reporter().1;
        tokio::spawn(Server::builder().serve_with_incoming(health, incoming));
        let client = Client::builder(address).token("secret").connect().await.unwrap();
        tokio::time::pause();
        client
    }

    #[tokio::test]
    async fn repeats_reuse_one_id_and_stop_at_a_refusal() {
        let failures = vec![Code::Unavailable, Code::DeadlineExceeded, Code::NotFound];
        let request = Flaky { failures, ..Flaky::default() };
        assert_eq!(connect().await.call(request.clone()).await.unwrap_err().code(), Some(Code::NotFound));
        let seen = request.seen.lock().unwrap();
        assert!(!seen[0].0.is_empty());
        assert_eq!(*seen, vec![(seen[0].0.clone(), "Bearer secret".to_owned()); 3]);
    }

    #[tokio::test]
    async fn a_call_gives_up_with_the_latest_cause() {
        let request =
            Flaky { id: "mine".into(), failures: vec![Code::Unavailable; 1000], ..Flaky::default() };
        let error = connect().await.call(request.clone()).await.unwrap_err();
        assert!(matches!(error, Error::Unavailable { cause, .. } if cause == "moving"));
        assert!(request.seen.lock().unwrap().iter().all(|(id, _)| id == "mine"));
    }
}
