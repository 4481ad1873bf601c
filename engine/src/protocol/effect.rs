use std::sync::Arc;
use std::time::Duration;

use super::{Entry, OutboxMessage};
use crate::{Time, Value};

/// Work for the node, to commit with the instance and only then to release. Its values are `outgoing`.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    History(Entry),
    /// Offers an attempt to workers: once it is scheduled, and again after each lost delivery.
    Task(Task),
    /// The attempt's `cancel_timeout` has started. If it proves to have reached no worker, withhold it and send
    /// [`Event::TaskRecalled`](crate::Event::TaskRecalled).
    RecallTask(TaskId),
    CancelTask(TaskId),
    OutboxMessage {
        to: Arc<str>,
        outbox_message: OutboxMessage,
    },
    Publish {
        queue: String,
        key: String,
        data: Value,
        ttl: Duration,
    },
    /// `wait` is unique in the incarnation.
    AwaitKey {
        wait: u64,
        queue: String,
        key: String,
    },
    /// Follows every `AwaitKey`, also when an offer was taken or the instance ends.
    StopAwaitingKey {
        wait: u64,
    },
    Subscribe(Subscription),
    Unsubscribe(Subscription),
    /// An error when the instance ends without replying.
    Reply {
        to: String,
        result: Result<Value, String>,
    },
}

/// Unique in the incarnation. `run` is the same for all attempts of one run of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    pub run: u64,
    /// From 1.
    pub attempt: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub id: TaskId,
    pub name: Arc<str>,
    pub input: Value,
    pub scheduled_at: Time,
    pub lost_deliveries: u32,
    /// Whether losing the next delivery fails the attempt.
    pub is_last_delivery: bool,
    /// Whether its step is cancelled, and waits for the result only to undo it.
    pub is_cancelling: bool,
}

/// An event activity's interest in a service, whose items come back as messages on `queue`.
#[derive(Clone, Debug, PartialEq)]
pub struct Subscription {
    pub id: u64,
    pub service: Arc<str>,
    pub queue: String,
    pub data: Value,
}

/// Pending work that commits in the same database transaction as the instance.
#[derive(Clone, Debug, PartialEq)]
pub enum BatchItem {
    Sql { statement: Arc<str>, params: Vec<Value>, rows: Option<u64> },
    Custom { service: Arc<str>, item: Value },
}
