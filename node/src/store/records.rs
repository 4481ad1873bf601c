//! The rows that the store reads, and the queries that select them.

use std::sync::Arc;

use tassel_engine::{Status, Time};

use super::{OutboxRow, Subscriber};
use crate::model::{InstanceId, NodeAddress, Partition, Summary, Target, TaskName, Topic, WorkflowName};

/// A lane's right to write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fence {
    pub lane: Arc<str>,
    pub token: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Owner {
    pub partition: Partition,
    pub lane: Arc<str>,
    pub node: NodeAddress,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Claim {
    pub partition: Partition,
    /// The lane that is expected to own it now, if any.
    pub from: Option<Arc<str>>,
}

/// A partition that changes hands.
#[derive(Debug, Clone, PartialEq)]
pub struct Handover {
    pub partition: Partition,
    /// What its last owner left for the next. A claim clears it, so there is none after a crash.
    pub note: Option<Vec<u8>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Definition {
    /// Rises with every deployment of any workflow, in the order of their commits.
    pub serial: u64,
    pub name: WorkflowName,
    pub version: u32,
    pub text: Arc<str>,
    pub deployed_at: Time,
}

/// An ordinary step changes only `updated_at`, `snapshot` and `history`, which no index covers.
#[derive(Debug, Clone, PartialEq)]
pub struct InstanceRow {
    pub summary: Summary,
    /// No later than the instance's next timer.
    pub wake_at: Option<Time>,
    /// Whether a new owner must load it: its owner holds tasks or subscriptions for it in memory.
    pub active: bool,
    pub snapshot: Vec<u8>,
    /// The newest entries. Older ones are in chunks.
    pub history: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RequestKey {
    /// Its key has up to 2,100 bytes.
    pub target: Target,
    pub id: Arc<str>,
}

/// A call that was applied.
#[derive(Debug, Clone, PartialEq)]
pub struct RequestRow {
    pub key: RequestKey,
    /// A hash of the call's content.
    pub digest: i64,
    /// An encoded `RequestResponse`.
    pub response: Vec<u8>,
    pub expires_at: Time,
}

/// The rows that exist, in any order.
#[derive(Debug, Default)]
pub struct Loaded {
    pub instances: Vec<InstanceRow>,
    /// Also expired ones that have not been purged.
    pub requests: Vec<RequestRow>,
    /// The serial of the newest definition.
    pub serial: u64,
}

/// The statuses in which an instance can have an open incident.
pub const INCIDENT_STATUSES: [Status; 2] = [Status::Incident, Status::Paused];

/// What is left empty selects all.
#[derive(Debug, Default, Clone)]
pub struct Filter {
    pub workflow: Option<String>,
    pub statuses: Vec<Status>,
    /// Leaves out the paused instances that have no open incident.
    pub paused_needs_incident: bool,
    pub id_prefix: Option<String>,
    /// Matches any of an instance's causes.
    pub cause: Option<String>,
}

/// The last instance of the page before.
#[derive(Debug, Clone)]
pub struct Cursor {
    pub created_at: Time,
    pub id: String,
}

/// Each instance is in exactly one count.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Count {
    pub workflow: String,
    pub status: Status,
    pub cause: Option<String>,
    pub other_causes: Vec<Arc<str>>,
    pub count: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct BacklogSize {
    pub task: TaskName,
    pub tasks: u64,
    pub since: Time,
}

#[derive(Debug, Clone)]
pub struct OutboxQuery {
    pub receivers: Vec<InstanceId>,
    /// Leaves out messages, to get past a full inbox.
    pub skip_messages: bool,
    /// The most rows for each receiver.
    pub rows: usize,
    /// A receiver's rows end with the one that takes them past this many bytes.
    pub bytes: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StoredOutboxRow {
    pub id: i64,
    pub row: OutboxRow,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Match {
    pub topic: Topic,
    /// The ids of published messages.
    pub messages: Vec<i64>,
    pub subscribers: Vec<Subscriber>,
}
