use super::{OutboxMessage, TaskId};
use crate::Value;

/// Something that happens to an instance.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The time of `Instance::wake_at` has come. Never refused.
    Wake,
    /// `reply_to` names the request that waits for a `reply`.
    Message {
        queue: String,
        data: Value,
        reply_to: Option<String>,
    },
    Resume {
        bookmark: String,
        data: Value,
    },
    TaskEnded {
        task: TaskId,
        result: Result<Value, TaskFailure>,
    },
    /// A worker's lease on the attempt ended without a result. `worker` is its name, or empty.
    TaskLost {
        task: TaskId,
        worker: String,
    },
    /// An attempt that is being cancelled reached no worker, and never will.
    TaskRecalled(TaskId),
    /// A topic's oldest message, for a keyed `receive`. It is accepted only if that wait takes it for certain.
    /// `NotFound` means that the wait is gone; `Conflict`, that it should be offered again later.
    Offer {
        wait: u64,
        data: Value,
    },
    /// From another instance. After `Full`, try again later; after any other refusal, `OutboxMessage::bounce`.
    OutboxMessage(OutboxMessage),
    /// Whether the database took the statements of `Instance::batch`.
    BatchResult(Result<(), String>),
    /// `actor` goes into the history, and may be empty.
    Operator {
        action: Action,
        actor: String,
    },
}

/// What an operator can do. `Retry` and `Skip` without an incident act on every open one.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Cancel,
    Terminate,
    Pause,
    Unpause,
    Retry {
        incident: Option<u64>,
    },
    Skip {
        incident: Option<u64>,
        value: Value,
    },
    /// Acts on those of `incidents` that can still be repaired. It is refused if none can.
    RetryEach {
        incidents: Vec<u64>,
    },
    /// Like `RetryEach`.
    SkipEach {
        incidents: Vec<u64>,
        value: Value,
    },
    /// `scope` is that of `VariableView`. It is needed only when several live variables have the name.
    Set {
        name: String,
        scope: Option<u64>,
        value: Value,
    },
}

/// A worker's failure. Without a kind, or with one that starts with `tassel.`, it is `tassel.task`.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskFailure {
    pub kind: Option<String>,
    pub message: String,
    pub data: Value,
}

/// Why an event changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EventError {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    /// The instance is in the wrong state: it has ended, say.
    #[error("{0}")]
    Conflict(String),
    /// Its inbox or its data is at the limit.
    #[error("{0}")]
    Full(String),
}
