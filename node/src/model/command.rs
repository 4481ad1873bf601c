//! What can be asked of a target's owner. Payloads are JSON text, which only the owner validates.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tassel_engine::{Status, Time};

use super::{LeaseHolder, Target, TaskResult, TaskToken, Topic, WorkflowName};

/// How long a message that a client publishes waits for a receiver, unless it says otherwise.
pub const DEFAULT_TTL: Duration = Duration::from_secs(24 * 3600);
/// The most outbox rows in one [`Command::Deliver`].
pub const MAX_MESSAGES_PER_DELIVERY: usize = 256;

/// Every call is safe to repeat.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub target: Target,
    pub command: Command,
    /// If set, the call is applied once.
    pub request_id: Option<Arc<str>>,
    /// Who made the call, for the history.
    pub actor: String,
    /// The W3C trace context, or empty.
    pub traceparent: String,
    /// Set by a bulk repair. It is no part of the request's digest, so a repeated repair may select again.
    pub precondition: Option<Box<Precondition>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    Start {
        start: Start,
        watch: Option<Watch>,
    },
    /// With `start`, a missing instance is created first. With `wait`, the response is the workflow's reply.
    Send {
        queue: String,
        data_json: String,
        wait: bool,
        start: Option<Box<Start>>,
    },
    Resume {
        bookmark: String,
        data_json: String,
    },
    Publish {
        data_json: String,
        ttl_millis: u64,
    },
    Watch(Watch),
    Operate(Operation),
    Delete,
    FinishTask {
        token: TaskToken,
        result: TaskResult,
    },
    /// `NotFound` means that the task's result is no longer needed.
    RenewLease {
        token: TaskToken,
        holder: LeaseHolder,
    },
    /// Records the worker that got a lent task, and leaves the lease's expiry unchanged.
    AssignLease {
        token: TaskToken,
        holder: LeaseHolder,
    },
    /// Returns a lent task that no worker took. `loan_number` keeps a repeated call from ending a later loan.
    ReleaseTask {
        token: TaskToken,
        loan_number: u64,
    },
    /// Oldest first.
    Deliver(Vec<Delivery>),
    Offer(Offer),
    /// Tells a topic's owner that it has both messages and subscribers.
    MatchTopic,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Start {
    pub workflow: WorkflowName,
    /// 0 means the newest.
    pub version: u32,
    pub input_json: String,
}

/// Waits for the instance to end.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Watch {
    pub stop_at_incident: bool,
}

/// An operator's change to an instance. `cause` is that of a bulk repair's precondition, or empty.
#[derive(Debug, Clone, PartialEq)]
pub enum Operation {
    Cancel,
    Terminate,
    Pause,
    Unpause,
    Retry { incident: Option<u64>, cause: String },
    Skip { incident: Option<u64>, cause: String, value_json: String },
    Set { variable: String, scope: Option<u64>, value_json: String },
}

/// One outbox row.
#[derive(Debug, Clone, PartialEq)]
pub struct Delivery {
    pub id: i64,
    pub body: Bytes,
}

/// A published message, for one keyed `receive`.
#[derive(Debug, Clone, PartialEq)]
pub struct Offer {
    pub topic: Topic,
    pub wait: u64,
    pub message_id: i64,
    pub data: Bytes,
}

/// What the target must still match. Otherwise the call fails with `Unmatched`.
#[derive(Debug, Clone, PartialEq)]
pub struct Precondition {
    /// Distinguishes the selected instance from a later one with its id.
    pub created_at: Time,
    pub statuses: Vec<Status>,
    pub paused_needs_incident: bool,
    /// Empty matches any.
    pub cause: String,
    /// A retry or skip ignores the incidents that opened after this time.
    pub selected_at: Time,
}

impl Call {
    pub fn new(target: impl Into<Target>, command: Command) -> Self {
        let (request_id, actor, traceparent, precondition) = Default::default();
        Self { target: target.into(), command, request_id, actor, traceparent, precondition }
    }

    /// About its size in memory.
    pub fn get_size(&self) -> usize {
        let payload_bytes = match &self.command {
            Command::Start { start, .. } => start.input_json.len(),
            Command::Send { data_json, start, .. } => {
                data_json.len() + start.as_ref().map_or(0, |start| start.input_json.len())
            }
            Command::Resume { data_json, .. } | Command::Publish { data_json, .. } => data_json.len(),
            Command::Operate(Operation::Skip { value_json, .. } | Operation::Set { value_json, .. }) => {
                value_json.len()
            }
            Command::FinishTask { result, .. } => result.get_size(),
            Command::Deliver(deliveries) => deliveries.iter().map(|delivery| delivery.body.len()).sum(),
            Command::Offer(offer) => offer.data.len(),
            Command::Watch(_)
            | Command::Operate(_)
            | Command::Delete
            | Command::RenewLease { .. }
            | Command::AssignLease { .. }
            | Command::ReleaseTask { .. }
            | Command::MatchTopic => 0,
        };
        size_of::<Self>() + 2 * self.target.as_key().len() + payload_bytes
    }
}
