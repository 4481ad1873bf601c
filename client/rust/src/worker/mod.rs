mod connection;
mod failure;
mod held;
mod input_cache;
mod session;
mod task;

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::failure::Failure;
pub use self::task::Context;
use crate::api::work_request::Hello;
use crate::{Client, Error};

/// Runs tasks for a cluster, over one stream to any of its nodes.
///
/// When the stream breaks, the worker connects again and keeps its running tasks and unsent results. Each
/// task runs as a tokio task of its own. A panic, or an input that does not fit, fails only that attempt.
///
/// ```no_run
/// use tassel_client::{Client, Context, Failure, Worker};
///
/// async fn charge(context: Context, cents: u64) -> Result<String, Failure> {
///     if cents > 100_000 {
///         return Err(Failure::typed("declined", "over the card's limit"));
///     }
///     Ok(format!("payment-{}", context.idempotency_key))
/// }
///
/// # async fn example(client: Client) -> Result<(), tassel_client::Error> {
/// Worker::new(&client).slots(50).task("charge", charge).run_until(tokio::signal::ctrl_c()).await
/// # }
/// ```
#[must_use = "a worker takes tasks only while it runs"]
pub struct Worker {
    client: Client,
    name: String,
    slots: u32,
    handlers: FxHashMap<String, task::Handler>,
}

impl Worker {
    pub fn new(client: &Client) -> Self {
        let name = format!("rust-{}", std::process::id());
        Self { client: client.clone(), name, slots: 100, handlers: FxHashMap::default() }
    }

    /// What operators see this worker as.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// How many tasks it runs at once. The default is 100.
    pub fn slots(self, slots: u32) -> Self {
        Self { slots, ..self }
    }

    /// Serves the task `name` with `function`.
    pub fn task<I, O, F, Fut>(mut self, name: impl Into<String>, function: F) -> Self
    where
        I: DeserializeOwned + Send,
        O: Serialize,
        F: Fn(Context, I) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<O, Failure>> + Send,
    {
        self.handlers.insert(name.into(), task::handler(function));
        self
    }

    /// Runs until a node refuses it. Dropping the future aborts its tasks, which then go to other workers.
    pub async fn run(self) -> Result<(), Error> {
        self.run_until(std::future::pending::<()>()).await
    }

    /// Like [`run`](Self::run), but once `stop` returns it takes no more tasks, finishes those it has, and
    /// returns when their results are committed.
    pub async fn run_until(self, stop: impl Future) -> Result<(), Error> {
        let tasks = self.handlers.keys().cloned().collect();
        let hello = Hello {
            tasks,
            slots: self.slots,
            running: Vec::new(),
            name: self.name,
            sends_heartbeats: true,
            caches_inputs: true,
        };
        session::run(self.client, hello, held::Held::new(self.handlers), stop).await
    }
}
