//! What one atomic commit writes.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tassel_engine::{Moment, Time, Value};

use super::{InstanceRow, RequestRow};
use crate::model::{InstanceId, Partition, QueueOrder, TaskName, Topic};

/// Proof that a commit is durable, or that a lane's token was current. Only a store makes one, and nothing
/// that a commit causes is released without it.
#[derive(Debug)]
pub struct Committed(pub(in crate::store) ());

#[cfg(test)]
impl Committed {
    pub(crate) fn for_test() -> Self {
        Self(())
    }
}

/// State and pending work. Removals apply before additions, and no list names a row twice.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Commit {
    /// Removes each instance with its chunks, backlog rows and subscribers. Its requests and outbox messages stay.
    pub deleted: Vec<InstanceId>,
    /// A conflict if one exists.
    pub inserted: Vec<InstanceRow>,
    /// A conflict if one is missing. The workflow and version do not change, nor the creation time.
    pub updated: Vec<InstanceRow>,
    pub dropped_chunks: Vec<(InstanceId, u64)>,
    /// A chunk that exists is left as it is.
    pub chunks: Vec<(InstanceId, ChunkRow)>,
    /// Replaces a request with the same key.
    pub requests: Vec<RequestRow>,
    /// Outbox rows to remove. A conflict if one is missing: that makes delivery exactly once.
    pub consumed_outbox_rows: Vec<i64>,
    /// Outbox rows to add. Their ids rise in this order, and from one commit of a lane to the next.
    pub outbox_messages: Vec<OutboxRow>,
    /// Published messages to remove. A conflict if one is missing.
    pub consumed_published: Vec<i64>,
    /// Their ids rise like those of outbox messages.
    pub published: Vec<PublishedRow>,
    /// Subscribers to remove, by instance and wait.
    pub dropped_subscribers: Vec<(InstanceId, u64)>,
    /// Served in this order.
    pub subscribers: Vec<(Topic, Subscriber)>,
    /// Backlog rows to remove, by task name and instance.
    pub dropped_backlog: Vec<(TaskName, InstanceId)>,
    /// A row that exists keeps its `order` and takes the new `tasks`.
    pub backlog: Vec<BacklogRow>,
}

impl Commit {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `other` must concern other instances.
    pub(super) fn append(&mut self, other: Commit) {
        let Commit {
            deleted,
            inserted,
            updated,
            dropped_chunks,
            chunks,
            requests,
            consumed_outbox_rows,
            outbox_messages,
            consumed_published,
            published,
            dropped_subscribers,
            subscribers,
            dropped_backlog,
            backlog,
        } = other;
        self.deleted.extend(deleted);
        self.inserted.extend(inserted);
        self.updated.extend(updated);
        self.dropped_chunks.extend(dropped_chunks);
        self.chunks.extend(chunks);
        self.requests.extend(requests);
        self.consumed_outbox_rows.extend(consumed_outbox_rows);
        self.outbox_messages.extend(outbox_messages);
        self.consumed_published.extend(consumed_published);
        self.published.extend(published);
        self.dropped_subscribers.extend(dropped_subscribers);
        self.subscribers.extend(subscribers);
        self.dropped_backlog.extend(dropped_backlog);
        self.backlog.extend(backlog);
    }

    /// The size of its binary columns, which are all that can be large.
    pub(super) fn count_bytes(&self) -> usize {
        let instances =
            self.inserted.iter().chain(&self.updated).map(|row| row.snapshot.len() + row.history.len());
        let chunks = self.chunks.iter().map(|(_, row)| row.bytes.len());
        let messages = self
            .outbox_messages
            .iter()
            .map(|row| row.body.len())
            .chain(self.published.iter().map(|row| row.data.len()));
        instances
            .chain(chunks)
            .chain(messages)
            .chain(self.requests.iter().map(|row| row.response.len()))
            .sum()
    }
}

/// An immutable part of an instance. Numbers are below 2^63.
#[derive(Debug, Clone, PartialEq)]
pub struct ChunkRow {
    pub number: u64,
    pub bytes: Vec<u8>,
}

pub type ChunkRange = RangeInclusive<u64>;

/// Some of an instance's chunks.
#[derive(Debug, Clone)]
pub enum ChunkSelection {
    /// In order, and at most `max_count`.
    Range {
        numbers: ChunkRange,
        max_count: usize,
    },
    Numbers(Vec<u64>),
}

/// Work bound for another instance.
#[derive(Debug, Clone, PartialEq)]
pub struct OutboxRow {
    /// The sender's partition, whose owner delivers the row.
    pub partition: Partition,
    pub receiver: InstanceId,
    /// Whether a full inbox delays it.
    pub is_message: bool,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PublishedRow {
    pub topic: Topic,
    pub data: Vec<u8>,
    pub moment: Moment,
    pub expires_at: Time,
}

/// A keyed `receive` that waits.
#[derive(Debug, Clone, PartialEq)]
pub struct Subscriber {
    pub instance: InstanceId,
    pub wait: u64,
}

/// Says that an instance has tasks of this name that are in no node's memory.
#[derive(Debug, Clone, PartialEq)]
pub struct BacklogRow {
    pub task: TaskName,
    pub instance: InstanceId,
    pub tasks: u32,
    pub order: QueueOrder,
}

/// One of the user's SQL statements, with `$1`, `$2`… bound from `params`.
#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    pub sql: Arc<str>,
    pub params: Vec<Value>,
    /// Rejects the statement unless it affects exactly this many rows.
    pub rows: Option<u64>,
}
