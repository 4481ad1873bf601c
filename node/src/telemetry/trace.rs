//! A position in a trace, which travels with calls, instances, outbox messages and tasks as a W3C `traceparent`.
//!
//! An instance may wait for months and change nodes, so no span lasts as long as it does. It stores the
//! context of the span that started it, and all its later spans are children of that one.

use std::collections::HashMap;
use std::sync::Arc;

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TraceContextExt;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use prost::Message;
use tassel_proto::store::OutboxTrace;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// The `tracing` target of every span.
pub(super) const TARGET: &str = "tassel_trace";
pub(crate) const TRACE_HEADER: &str = "traceparent";

macro_rules! span {
    ($($rest:tt)*) => { tracing::trace_span!(target: $crate::telemetry::trace::TARGET, parent: None, $($rest)*) };
}
pub(super) use span;

tokio::task_local! {
    /// The position of the call that is being served.
    pub(crate) static CURRENT_TRACE: Trace;
}

/// Outside a trace it is empty, and nothing here allocates. Its span, if any, ends with its last clone.
#[derive(Clone, Default)]
pub(crate) struct Trace(Option<Arc<SpanContext>>);

struct SpanContext {
    traceparent: String,
    span: Span,
}

impl Trace {
    /// From text that [`traceparent`](Self::traceparent) gave, on any node.
    pub fn resume(traceparent: &str) -> Self {
        Self(
            (!traceparent.is_empty())
                .then(|| Arc::new(SpanContext { traceparent: traceparent.to_owned(), span: Span::none() })),
        )
    }

    /// From a caller's text. Only what is valid in it is kept.
    pub fn accept(traceparent: &str) -> Self {
        Self::resume(&inject(&extract(traceparent)).unwrap_or_default())
    }

    pub fn current() -> Self {
        CURRENT_TRACE.try_with(Self::clone).unwrap_or_default()
    }

    /// Empty outside a trace.
    pub fn traceparent(&self) -> &str {
        self.0.as_ref().map_or("", |context| &context.traceparent)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn append_to_outbox_row(&self, outbox_message: &mut Vec<u8>) {
        outbox_message.extend(OutboxTrace { traceparent: self.traceparent().to_owned() }.encode_to_vec());
    }

    pub fn read_from_outbox_row(outbox_message: &[u8]) -> Self {
        Self::resume(&OutboxTrace::decode(outbox_message).unwrap_or_default().traceparent)
    }

    /// Spans a call that the API serves. Outside a trace, it starts one.
    pub fn open_call_span(&self, method: &str) -> Self {
        self.open(span!("call", otel.name = method, otel.kind = "server", rpc.system = "grpc"))
    }

    /// Spans a call's round trip to its owner.
    pub fn open_forward_span(&self, peer: &str) -> Self {
        self.child(|| span!("forward", otel.kind = "client", server.address = peer))
    }

    /// Spans a task's wait for a worker, and its run.
    pub fn open_task_span(&self, name: &str, attempt: u32) -> Self {
        let attempt = i64::from(attempt);
        self.child(|| {
            span!(
                "task",
                otel.name = format!("task {name}"),
                otel.kind = "producer",
                tassel.attempt = attempt
            )
        })
    }

    /// Opens a span under this position, if its trace is sampled.
    pub(super) fn child(&self, span: impl FnOnce() -> Span) -> Self {
        self.open(if self.traceparent().ends_with("-01") { span() } else { Span::none() })
    }

    /// Puts a new span under this position, or begins a trace with it. A node that records none still passes the
    /// context on, so that callers' and workers' spans meet.
    pub(super) fn open(&self, span: Span) -> Self {
        let is_recorded = !span.is_disabled() && span.set_parent(self.context()).is_ok();
        match is_recorded.then(|| inject(&span.context())).flatten() {
            Some(traceparent) => Self(Some(Arc::new(SpanContext { traceparent, span }))),
            None => Self::resume(self.traceparent()),
        }
    }

    /// The span that this node has open here.
    pub fn span(&self) -> Option<&Span> {
        self.0.as_ref().map(|context| &context.span).filter(|span| !span.is_disabled())
    }

    pub(super) fn link_to(&self, other: &Self) {
        if let Some(span) = self.span() {
            span.add_link(other.context().span().span_context().clone());
        }
    }

    fn context(&self) -> Context {
        extract(self.traceparent())
    }
}

fn extract(traceparent: &str) -> Context {
    let carrier = HashMap::from([(TRACE_HEADER.to_owned(), traceparent.to_owned())]);
    TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier)
}

fn inject(context: &Context) -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(context, &mut carrier);
    carrier.remove(TRACE_HEADER)
}

#[cfg(test)]
mod tests {
    use tassel_engine::{OutboxMessage, Value};

    use super::*;

    const CALLER: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

    #[test]
    fn only_a_valid_context_is_accepted_and_without_its_extras() {
        assert_eq!(Trace::accept(CALLER).traceparent(), CALLER);
        assert_eq!(Trace::accept(&format!("cc{}-more", &CALLER[2..])).traceparent(), CALLER);
        for bad in ["", "text", "00-0-0-01", &CALLER.to_uppercase(), &format!("{CALLER}-more")] {
            assert!(Trace::accept(bad).is_empty(), "{bad}");
        }
    }

    #[test]
    fn an_appended_trace_leaves_the_message_unchanged() {
        let outbox_message =
            OutboxMessage::Start { workflow: "w".into(), version: 2, input: Value::Null, parent: None };
        let mut body = outbox_message.encode();
        Trace::default().append_to_outbox_row(&mut body);
        assert_eq!(body, outbox_message.encode());
        Trace::resume(CALLER).append_to_outbox_row(&mut body);
        assert_eq!(OutboxMessage::decode(&body).unwrap(), outbox_message);
        assert_eq!(Trace::read_from_outbox_row(&body).traceparent(), CALLER);
    }
}
