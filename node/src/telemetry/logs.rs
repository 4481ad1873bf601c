//! The log on stderr.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{IsTerminal, stderr};

use anyhow::{Context, Result};
use tracing::{Level, Metadata};
use tracing_subscriber::filter::{FilterExt, Targets, filter_fn};
use tracing_subscriber::{Layer, Registry, fmt};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    /// One object a line.
    Json,
}

pub(super) fn layer(format: LogFormat) -> Result<impl Layer<Registry>> {
    let filter = std::env::var("TASSEL_LOG").ok().filter(|filter| !filter.is_empty());
    let filter: Targets = filter.as_deref().unwrap_or("info").parse().context("TASSEL_LOG is malformed")?;
    let lines = fmt::layer().with_writer(stderr);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => {
            lines.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed()
        }
    };
    Ok(lines.with_filter(filter_fn(is_fit_to_log).with_max_level_hint(Level::TRACE).and(filter)))
}

/// Below warnings, libraries log what passes through them: the PostgreSQL driver its parameters and the
/// notices of users' SQL, and the exporter its headers.
fn is_fit_to_log(metadata: &Metadata<'_>) -> bool {
    metadata.is_event() && (metadata.target().starts_with("tassel") || *metadata.level() <= Level::WARN)
}

/// A formatted message may quote a payload, so only a literal one is logged. An instance's history has the other.
pub(super) fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let (at, cause) = (panic.location().map(ToString::to_string), panic.payload().downcast_ref::<&str>());
        let backtrace = Some(Backtrace::capture()).filter(|it| it.status() == BacktraceStatus::Captured);
        tracing::error!(at, cause, backtrace = backtrace.map(|it| it.to_string()), "a panic");
    }));
}
