//! What operators see of a node: logs, metrics and traces. None of them holds a payload or a secret.
//!
//! A node always counts, and emits `tracing` spans, which cost nothing until a subscriber
//! enables them. [`Telemetry::install`] sets up the one that `tassel serve` uses.

mod commits;
mod export;
mod logs;
mod metrics;
#[cfg(test)]
mod tests;
mod trace;

use anyhow::Result;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::Layer;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

pub(crate) use commits::{Causes, CommitReport};
pub use logs::LogFormat;
pub(crate) use metrics::{CommitKind, Metrics, Named};
pub(crate) use trace::{CURRENT_TRACE, TRACE_HEADER, Trace};

/// The process's log, and its export of traces.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    /// Logs to stderr, as `TASSEL_LOG` says, and exports traces if the `OTEL_…` variables ask for that.
    /// Call it once, inside a tokio runtime.
    pub fn install(format: LogFormat) -> Result<Self> {
        let (logs, provider) = (logs::layer(format)?, export::provider());
        // An `Option` will not do as a layer: `None` is interested in every span, HTTP/2's included.
        let mut layers = vec![logs.boxed()];
        layers.extend(provider.iter().flatten().map(|provider| export::layer(provider).boxed()));
        tracing_subscriber::registry().with(layers).try_init()?;
        logs::log_panics();
        // Platforms inject these variables into every pod, so one that cannot be used must not stop a node.
        Ok(Self(
            provider
                .inspect_err(|error| tracing::warn!("traces are not exported: {error:#}"))
                .unwrap_or(None),
        ))
    }

    /// Exports the spans that are left, for up to five seconds.
    pub async fn finish(self) {
        let Some(provider) = self.0 else { return };
        // It blocks, and this thread may be the only one that can drive the exporter's connection.
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || provider.shutdown()).await {
            tracing::warn!(%error, "could not export the last spans");
        }
    }
}
