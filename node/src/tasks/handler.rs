//! Tasks that run inside the node's process.

use tassel_engine::{TaskFailure, Value};

/// Serves a task name without a worker. It has a worker's guarantees: a task runs at least once, and exactly one
/// result of each attempt is applied. The future is dropped if the result is no longer needed.
pub trait TaskHandler: Send + Sync + 'static {
    fn run_task(
        &self,
        context: TaskContext,
        input: Value,
    ) -> impl Future<Output = Result<Value, TaskFailure>> + Send;
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TaskContext {
    pub instance_id: String,
    /// The same for every attempt of this run of the step, and for no other.
    pub idempotency_key: String,
    /// Counts from 1.
    pub attempt: u32,
}
