//! Counts each call of the API by its method and code, and takes up its caller's trace.

use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};

use http::{Request, Response};
use opentelemetry::trace::Status;
use rustc_hash::FxHashMap;
use tokio::task::futures::TaskLocalFuture;
use tonic::Code;
use tower::{Layer, Service};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::http::{PUBLIC_PACKAGE, code_name, methods};
use crate::telemetry::{CURRENT_TRACE, Metrics, TRACE_HEADER, Trace};

/// By gRPC path and by JSON path. The labels come from the descriptors, so no caller can add one.
static METHODS: LazyLock<FxHashMap<String, Method>> = LazyLock::new(|| {
    let mut by_path = FxHashMap::default();
    for (json_path, (descriptor, grpc_path)) in methods() {
        if descriptor.parent_service().package_name() == PUBLIC_PACKAGE {
            let (name, full_name) = (descriptor.name().to_owned(), grpc_path.path()[1..].to_owned());
            let method = Method { begins_trace: name == "Start" || name == "Send", name, full_name };
            by_path.extend([(json_path, method.clone()), (grpc_path.to_string(), method)]);
        }
    }
    by_path
});

#[derive(Clone)]
struct Method {
    name: String,
    full_name: String,
    /// Whether it can start an instance. Other calls are traced only as part of their caller's trace.
    begins_trace: bool,
}

#[derive(Clone)]
pub(crate) struct ObserveCalls(pub Arc<Metrics>);

impl<S> Layer<S> for ObserveCalls {
    type Service = Observed<S>;

    fn layer(&self, inner: S) -> Observed<S> {
        Observed { inner, metrics: self.0.clone() }
    }
}

#[derive(Clone)]
pub(crate) struct Observed<S> {
    inner: S,
    metrics: Arc<Metrics>,
}

impl<S: Service<Request<In>, Response = Response<Out>>, In, Out> Service<Request<In>> for Observed<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = ObservedCall<S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let method = METHODS.get(request.uri().path());
        let caller = request.headers().get(TRACE_HEADER).and_then(|value| value.to_str().ok());
        let mut trace = caller.map(Trace::accept).unwrap_or_default();
        if let Some(method) = method.filter(|method| method.begins_trace || !trace.is_empty()) {
            trace = trace.open_call_span(&method.full_name);
        }
        let response = CURRENT_TRACE.scope(trace.clone(), self.inner.call(request));
        ObservedCall { response, method, trace, metrics: self.metrics.clone() }
    }
}

pin_project_lite::pin_project! {
    pub(crate) struct ObservedCall<F> {
        #[pin]
        response: TaskLocalFuture<Trace, F>,
        method: Option<&'static Method>,
        trace: Trace,
        metrics: Arc<Metrics>,
    }
}

impl<F: Future<Output = Result<Response<Out>, E>>, Out, E> Future for ObservedCall<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let call = self.project();
        let response = ready!(call.response.poll(context))?;
        if let Some(method) = *call.method {
            let code = get_code(&response);
            call.metrics.count_call(&method.name, code_name(code));
            if let Some(span) = call.trace.span() {
                span.set_attribute("rpc.grpc.status_code", code as i64);
                if matches!(code, Code::Unknown | Code::Internal | Code::Unavailable) {
                    span.set_status(Status::error(code_name(code)));
                }
            }
        }
        Poll::Ready(Ok(response))
    }
}

/// Only a refusal has a status before its body: among the headers in gRPC, and as an extension in JSON.
fn get_code<Body>(response: &Response<Body>) -> Code {
    let grpc = response.headers().get("grpc-status").map(|status| Code::from_bytes(status.as_bytes()));
    grpc.or_else(|| response.extensions().get().copied()).unwrap_or(Code::Ok)
}
