//! Sends spans to an OTLP receiver, over gRPC or HTTP. The SDK reads the other `OTEL_…` variables itself.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use opentelemetry::KeyValue;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{
    OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Protocol, SpanExporter, WithExportConfig, WithHttpConfig,
    WithTonicConfig,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::SdkTracerProvider;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};
use tracing::{Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::registry::LookupSpan;

use super::trace::TARGET;
use crate::security::create_http_client_builder;

/// `None` unless the variables ask for an export. The SDK alone would dial localhost.
pub(super) fn provider() -> Result<Option<SdkTracerProvider>> {
    let exporters = variable("OTEL_TRACES_EXPORTER").map(|list| list.to_ascii_lowercase());
    let is_listed = |name| exporters.iter().flat_map(|list| list.split(',')).any(|it| it.trim() == name);
    let is_disabled = variable("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"));
    if is_disabled || is_listed("none") || (setting("ENDPOINT").is_none() && exporters.is_none()) {
        return Ok(None);
    }
    ensure!(exporters.is_none() || is_listed("otlp"), "OTEL_TRACES_EXPORTER lacks `otlp`, the only exporter");
    let (name, protocol) = setting("PROTOCOL").unwrap_or_default();
    let exporter = match protocol.trim().to_ascii_lowercase().as_str() {
        "" | "grpc" => build_grpc_exporter()?,
        "http/protobuf" => build_http_exporter(Protocol::HttpBinary)?,
        "http/json" => build_http_exporter(Protocol::HttpJson)?,
        _ => bail!("{name} is `{protocol}`: expected `grpc`, `http/protobuf` or `http/json`"),
    };
    Ok(Some(SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter).build()))
}

fn build_grpc_exporter() -> Result<SpanExporter> {
    let mut builder = SpanExporter::builder().with_tonic().with_protocol(Protocol::Grpc);
    if let Some(TlsFiles { authority, identity }) = TlsFiles::read()? {
        // By itself the exporter trusts nobody.
        let mut tls = match authority {
            Some(authority) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((certificate, key)) = identity {
            tls = tls.identity(Identity::from_pem(certificate, key));
        }
        builder = builder.with_tls_config(tls);
    }
    Ok(builder.build()?)
}

/// The exporter appends `/v1/traces` to the general endpoint, and takes the one for traces as it is.
fn build_http_exporter(protocol: Protocol) -> Result<SpanExporter> {
    let timeout = setting("TIMEOUT").and_then(|(_, millis)| millis.parse().ok()).map(Duration::from_millis);
    let mut client =
        create_http_client_builder().timeout(timeout.unwrap_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT));
    match TlsFiles::read()? {
        // Otherwise the client would need the system's authorities, though it never uses them.
        None => client = client.tls_certs_only([]),
        Some(TlsFiles { authority, identity }) => {
            if let Some(authority) = authority {
                client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(&authority)?);
            }
            if let Some((certificate, key)) = identity {
                client = client.identity(reqwest::Identity::from_pem(&[certificate, key].join(&b'\n'))?);
            }
        }
    }
    // The batch processor's thread has no runtime, so the client is a blocking one, which cannot be built inside one.
    let client = std::thread::spawn(|| client.build()).join().expect("building a client does not panic")?;
    Ok(SpanExporter::builder().with_http().with_protocol(protocol).with_http_client(client).build()?)
}

/// Exports Tassel's own spans, and no log line.
pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(
    provider: &SdkTracerProvider,
) -> impl Layer<S> + use<S> {
    tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("tassel"))
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false)
        .with_filter(Targets::new().with_target(TARGET, Level::TRACE))
}

fn resource() -> Resource {
    let resource =
        Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || EnvResourceDetector::new().detect().get(&"service.name".into()).is_some();
    if is_named { resource } else { resource.with_service_name("tassel") }.build()
}

/// The PEM files of the TLS variables, which the exporter does not read.
struct TlsFiles {
    authority: Option<Vec<u8>>,
    /// A certificate and its key.
    identity: Option<(Vec<u8>, Vec<u8>)>,
}

impl TlsFiles {
    /// `None` for a plaintext endpoint.
    fn read() -> Result<Option<Self>> {
        if setting("ENDPOINT").is_none_or(|(_, url)| url.starts_with("http://")) {
            return Ok(None);
        }
        let read_file = |suffix| {
            let read = |(name, path)| {
                std::fs::read(&path).with_context(|| format!("cannot read {path}, which {name} names"))
            };
            setting(suffix).map(read).transpose()
        };
        let identity = read_file("CLIENT_CERTIFICATE")?.zip(read_file("CLIENT_KEY")?);
        Ok(Some(Self { authority: read_file("CERTIFICATE")?, identity }))
    }
}

/// The name and value of one of the exporter's variables. The one for traces comes before the general one.
fn setting(suffix: &str) -> Option<(String, String)> {
    let names = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{suffix}"));
    names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
