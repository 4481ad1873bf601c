//! A task on its way to a worker.

use std::sync::Arc;

use tassel_engine::value::JsonPatch;
use tassel_engine::{Task, Value};

use crate::model::{InstanceId, QueueOrder, Result, TaskName, TaskToken, parse_payload};
use crate::telemetry::Trace;

/// A committed task.
#[derive(Clone)]
pub(crate) struct ReadyTask {
    pub token: TaskToken,
    pub options: TaskOptions,
    pub input: TaskInput,
    /// Its instance's trace context, until the owner's dispatcher opens a span for it.
    pub trace: Trace,
    /// False only if it certainly has not reached a worker.
    pub may_be_delivered: bool,
    /// Its step is cancelled, so it is recalled if it proves to be undelivered.
    pub is_cancelling: bool,
    /// Identifies the owner's loan to a peer, for releasing the task.
    pub loan_number: u64,
}

/// All that decides when a task is served, and by which worker.
#[derive(Clone)]
pub(crate) struct TaskOptions {
    pub name: TaskName,
    pub order: QueueOrder,
    /// Keeps a task that crashes its worker away from those that were lost with it: the `isolation_slots` of a worker's
    /// tasks must fit in its slots. It is 0 until the second lost delivery, so other tasks are never held back.
    pub isolation_slots: u32,
}

#[derive(Clone)]
pub(crate) enum TaskInput {
    Value(Value),
    /// From the task's owner, which has validated it.
    Json(Arc<str>),
}

/// It grows eightfold with each loss, so that after an outage of a worker most tasks still run concurrently, while
/// those that keep being lost are soon separated.
fn count_isolation_slots(task: &Task) -> u32 {
    match task.lost_deliveries {
        0 => 0,
        _ if task.is_last_delivery => u32::MAX,
        1 => 0,
        lost_deliveries => 8u32.saturating_pow(lost_deliveries - 1),
    }
}

impl ReadyTask {
    pub fn new(instance: &InstanceId, incarnation: u128, task: Task, trace: Trace) -> Self {
        let (order, isolation_slots) =
            (QueueOrder { scheduled_at: task.scheduled_at }, count_isolation_slots(&task));
        Self {
            token: TaskToken::new(instance, incarnation, task.id),
            options: TaskOptions { name: task.name.into(), order, isolation_slots },
            input: TaskInput::Value(task.input),
            trace,
            may_be_delivered: true,
            is_cancelling: task.is_cancelling,
            loan_number: 0,
        }
    }

    pub(super) fn with_span(mut self) -> Self {
        if !self.trace.is_empty() {
            self.trace = self.trace.open_task_span(&self.options.name, self.token.task.attempt);
        }
        self
    }

    /// About its size in memory.
    pub fn get_size(&self) -> usize {
        300 + self.token.instance.len() + self.input.get_size()
    }
}

impl TaskInput {
    pub fn get_size(&self) -> usize {
        match self {
            Self::Value(value) => value.size(),
            Self::Json(json) => json.len(),
        }
    }

    pub fn to_json(&self) -> String {
        match self {
            Self::Value(value) => value.to_json(),
            Self::Json(json) => json.to_string(),
        }
    }

    pub fn into_value(self) -> Result<Value> {
        match self {
            Self::Value(value) => Ok(value),
            Self::Json(json) => parse_payload("input", &json),
        }
    }

    pub fn diff_json(&self, base: Option<&Self>) -> JsonPatch {
        match (self, base) {
            (Self::Value(value), Some(Self::Value(base))) => value.diff_json(base),
            (Self::Json(json), Some(Self::Json(base))) => JsonPatch::between_texts(base, json),
            _ => JsonPatch { replacement: self.to_json(), ..JsonPatch::default() },
        }
    }
}
