//! What goes into an instance and what comes out: plain data, shared with the node.

mod effect;
mod event;
mod fault;
mod history;
mod outbox_message;
mod view;

pub use effect::{BatchItem, Effect, Subscription, Task, TaskId};
pub use event::{Action, Event, EventError, TaskFailure};
pub use fault::Fault;
pub use history::{Entry, EntryKind};
pub use outbox_message::{OutboxMessage, Parent, Sender};
pub use view::{IncidentView, Status, VariableView, View, WaitView, WaitingOn};

/// An instance as it is stored. Its chunks are written and deleted in the snapshot's commit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Saved {
    pub snapshot: Vec<u8>,
    pub new_chunks: Vec<Chunk>,
    pub dropped_chunks: Vec<u64>,
}

/// A value as the history keeps it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoredValue {
    /// For [`ValueReader::read`](crate::ValueReader::read).
    pub bytes: Vec<u8>,
    /// For [`ChunkSearch::for_references`](crate::ChunkSearch::for_references). A small value has none.
    pub references: Vec<u64>,
}

/// An immutable part of an instance: a large value, or a page of one of its tables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// From 1, below 2^61, and never used twice in an incarnation.
    pub number: u64,
    pub bytes: Vec<u8>,
}

/// Stored bytes could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RestoreError {
    #[error("the stored data is corrupt: {0}")]
    Corrupt(String),
    #[error(
        "the snapshot has format {found}, and this version of Tassel reads up to {known}: upgrade this node"
    )]
    NewerFormat { found: u32, known: u32 },
    #[error(
        "the snapshot has layout {found:08x}, and this node compiles its definition to {expected:08x}: \
         its version of Tassel or of a custom activity differs"
    )]
    OtherLayout { found: u32, expected: u32 },
}

impl RestoreError {
    pub(crate) fn corrupt(why: impl ToString) -> RestoreError {
        RestoreError::Corrupt(why.to_string())
    }
}
