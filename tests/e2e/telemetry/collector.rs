//! A real OTLP receiver, which keeps what it is sent.

use std::sync::{Arc, Mutex};

use axum::routing::post;
use bytes::Bytes;
use http::HeaderMap;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::ResourceSpans;
use prost::Message;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};
use tonic::{Request, Response, Status};

use crate::support::{Certificates, Command, free_address, wait_for_value};

#[derive(Clone)]
pub struct Collector {
    pub url: String,
    received: Arc<Mutex<Vec<ResourceSpans>>>,
}

/// Ids are in hexadecimal.
#[derive(Debug, Clone)]
pub struct Span {
    pub service: String,
    pub node: String,
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub name: String,
    pub events: Vec<String>,
    pub linked_traces: Vec<String>,
    pub error: String,
}

impl Collector {
    pub fn start() -> Self {
        Self::serve("http", Server::builder())
    }

    /// Shows the certificate `local`, and takes only clients whose own is signed by `ca`.
    pub fn with_mutual_tls(certificates: &Certificates) -> Self {
        let read = |file| std::fs::read(certificates.path(file)).unwrap();
        let tls = ServerTlsConfig::new()
            .identity(Identity::from_pem(read("local.crt"), read("local.key")))
            .client_ca_root(Certificate::from_pem(read("ca.crt")));
        Self::serve("https", Server::builder().tls_config(tls).unwrap())
    }

    fn serve(scheme: &str, server: Server) -> Self {
        let address = free_address();
        let collector = Self { url: format!("{scheme}://{address}"), received: Arc::default() };
        let incoming = TcpIncoming::bind(address.parse().unwrap()).unwrap();
        let mut routes = Routes::new(TraceServiceServer::new(collector.clone())).into_axum_router();
        for path in ["/base/v1/traces", "/exact"] {
            let collector = collector.clone();
            routes =
                routes.route(path, post(async move |headers, body| collector.receive_http(&headers, body)));
        }
        tokio::spawn(server.accept_http1(true).serve_with_incoming(Routes::from(routes), incoming));
        collector
    }

    fn receive_http(&self, headers: &HeaderMap, body: Bytes) {
        let request = match headers["content-type"].to_str().unwrap() {
            "application/x-protobuf" => ExportTraceServiceRequest::decode(body).unwrap(),
            "application/json" => serde_json::from_slice(&body).unwrap(),
            other => panic!("unexpected content type {other}"),
        };
        self.received.lock().unwrap().extend(request.resource_spans);
    }

    /// Makes a node export here, under this number.
    pub fn listen_to(&self, serve: Command, node: usize) -> Command {
        serve
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url)
            .env("OTEL_RESOURCE_ATTRIBUTES", format!("node={node}"))
            .env("OTEL_BSP_SCHEDULE_DELAY", "50")
    }

    /// Every field of all that has arrived.
    pub fn dump(&self) -> String {
        format!("{:?}", self.received.lock().unwrap())
    }

    pub fn spans(&self) -> Vec<Span> {
        let mut spans = Vec::new();
        for batch in self.received.lock().unwrap().iter() {
            let resource = &batch.resource.as_ref().unwrap().attributes;
            spans.extend(batch.scope_spans.iter().flat_map(|scope| &scope.spans).map(|span| Span {
                service: attribute(resource, "service.name"),
                node: attribute(resource, "node"),
                trace: hex::encode(&span.trace_id),
                id: hex::encode(&span.span_id),
                parent: hex::encode(&span.parent_span_id),
                name: span.name.clone(),
                events: span.events.iter().map(|event| event.name.clone()).collect(),
                linked_traces: span.links.iter().map(|link| hex::encode(&link.trace_id)).collect(),
                error: span.status.clone().unwrap_or_default().message,
            }));
        }
        spans
    }

    /// Waits for such a span.
    pub async fn span(&self, name: &str, fits: impl Fn(&Span) -> bool) -> Span {
        let find = async || self.spans().into_iter().find(|span| span.name == name && fits(span));
        wait_for_value(&format!("the span `{name}` arrives"), find).await
    }

    pub async fn child(&self, parent: &Span, name: &str) -> Span {
        self.span(name, |span| span.parent == parent.id && span.trace == parent.trace).await
    }

    /// The commit of a workflow that has this entry of the history.
    pub async fn commit(&self, workflow: &str, event: &str) -> Span {
        self.span(&format!("commit {workflow}"), |span| span.events.iter().any(|it| it == event)).await
    }
}

fn attribute(attributes: &[KeyValue], key: &str) -> String {
    match attributes.iter().find(|it| it.key == key).and_then(|it| it.value.clone()?.value) {
        Some(Value::StringValue(text)) => text,
        other => panic!("`{key}` is {other:?}"),
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.received.lock().unwrap().extend(request.into_inner().resource_spans);
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}
