//! What a task's function is given, and what it gives back.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::Failure;
use crate::api::task_result::Outcome;
use crate::json;

/// A node's limit for one value. A result far past it would break the stream each time it was sent.
const PAYLOAD_BYTES: usize = 16 << 20;

/// The attempt that a task's function is running.
#[derive(Clone, Debug)]
pub struct Context {
    /// The task's name.
    pub name: String,
    /// The same for every attempt of this run of the step, and for no other. A task can run more than once:
    /// pass this key to the systems that it changes.
    pub idempotency_key: String,
    /// Counts from 1.
    pub attempt: u32,
    pub instance_id: String,
    /// The W3C trace context to continue, if the instance is in a trace.
    pub traceparent: Option<String>,
    pub(super) cancellation: CancellationToken,
}

impl Context {
    /// Returns once the result is no longer wanted. Nothing stops the function: it keeps its slot until it
    /// returns.
    pub async fn cancelled(&self) {
        self.cancellation.cancelled().await;
    }

    /// Whether the result is no longer wanted.
    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }
}

/// A task's function, from its input's JSON to its outcome. It never panics.
pub(super) type Handler = Box<dyn Fn(Context, Arc<String>) -> BoxFuture<'static, Outcome> + Send + Sync>;

pub(super) fn handler<I, O, F, Fut>(function: F) -> Handler
where
    I: DeserializeOwned + Send,
    O: Serialize,
    F: Fn(Context, I) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<O, Failure>> + Send,
{
    let function = Arc::new(function);
    Box::new(move |context, input_json| {
        let function = function.clone();
        let attempt = async move {
            let input =
                json::decode(&input_json).map_err(|error| format!("cannot read the input: {error}"))?;
            drop(input_json);
            let output = function(context, input).await?;
            Ok(json::encode(&output).map_err(|error| format!("cannot write the output: {error}"))?)
        };
        let caught = AssertUnwindSafe(attempt).catch_unwind();
        Box::pin(caught.map(|result| outcome(result.unwrap_or_else(|panic| Err(panicked(panic))))))
    })
}

fn panicked(panic: Box<dyn Any + Send>) -> Failure {
    let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    let failure = Failure::new(format!("the task panicked: {}", text.unwrap_or("no message")));
    // The payload's destructor can panic too.
    _ = std::panic::catch_unwind(AssertUnwindSafe(|| drop(panic))).map_err(std::mem::forget);
    failure
}

pub(super) fn outcome(result: Result<String, Failure>) -> Outcome {
    let outcome = result.map_or_else(|failure| Outcome::Failure(failure.0), Outcome::OutputJson);
    match size(&outcome) {
        0..=PAYLOAD_BYTES => outcome,
        bytes => {
            Outcome::Failure(Failure::new(format!("the result has {bytes} bytes; the limit is 16 MiB")).0)
        }
    }
}

pub(super) fn size(outcome: &Outcome) -> usize {
    match outcome {
        Outcome::OutputJson(text) => text.len(),
        Outcome::Failure(failure) => failure.r#type.len() + failure.message.len() + failure.data_json.len(),
    }
}
