//! What a lane holds in memory of one target, and what that has not committed yet.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tassel_engine::{Effect, Fault, Instance, Time};

use super::{Job, Responder};
use crate::instance::history::History;
use crate::instance::{PANIC_MESSAGE, create_internal_fault, is_quarantined};
use crate::model::{Code, Error, Response, Result, Summary, TaskName, TaskToken};
use crate::store::{InstanceRow, RequestRow};
use crate::telemetry::{Causes, Trace};

pub(super) struct Slot {
    pub state: SlotState,
    /// Set while the slot takes no jobs.
    pub block: Option<Block>,
    /// Set while the slot is part of the open batch.
    pub pending: Option<Box<PendingChanges>>,
    /// The last group commit that it was part of.
    pub commit_number: u64,
    /// The last one in which it published a message.
    pub publish_commit_number: u64,
    /// The latest outbox rows that it consumed, so that a repeated delivery is skipped.
    pub consumed_outbox_rows: VecDeque<i64>,
    /// What the cache has counted for it.
    pub weight: usize,
}

pub enum SlotState {
    /// A topic has no state of its own.
    Topic,
    /// No instance has this id.
    Missing,
    Loaded(Box<LoadedInstance>),
    /// It panicked or is corrupt.
    Quarantined(Box<QuarantinedInstance>),
    /// Another node could run it, so this one stores nothing. An operator may still terminate it if it has `fallback`.
    Unsupported {
        error: Error,
        fallback: Option<Box<QuarantinedInstance>>,
    },
    /// The instance is on another thread, or was discarded. The slot is blocked.
    Detached,
}

pub(super) struct Block {
    pub reason: BlockReason,
    /// What has arrived meanwhile.
    pub jobs: Vec<Job>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum BlockReason {
    /// Until its work batch has committed or been rejected.
    WorkBatch,
    /// Until its turn on another thread has ended.
    LongTurn,
    /// Until the deletion has committed. It is then loaded again.
    Deleted,
    /// Until its earlier commits have finished. It is then loaded again.
    Panicked,
}

pub struct LoadedInstance {
    pub instance: Instance,
    pub history: History,
    /// This and the next two are as last written.
    pub summary: Summary,
    pub wake_at: Option<Time>,
    pub active: bool,
    pub is_new: bool,
    /// Whether its next turn is expected to be long.
    pub is_slow: bool,
}

/// Its snapshot is left unchanged.
pub struct QuarantinedInstance {
    pub row: InstanceRow,
    pub fault: Fault,
    /// As of its last commit, for an operator's retry.
    pub restored: Result<Instance>,
    pub is_changed: bool,
}

/// One slot's part of the open batch. It is kept apart, so that a panic discards it alone.
#[derive(Default)]
pub(super) struct PendingChanges {
    pub effects: Vec<Effect>,
    pub responses: Vec<(Responder, Result<Response>)>,
    pub requests: BTreeMap<Arc<str>, RequestRow>,
    pub consumed_outbox_rows: Vec<i64>,
    pub consumed_published: Vec<i64>,
    /// Tasks whose results have arrived.
    pub finished_tasks: Vec<TaskToken>,
    /// Tasks whose lost deliveries it records.
    pub lost_tasks: Vec<TaskToken>,
    pub refills: Vec<TaskName>,
    pub causes: Causes,
    pub is_recovering: bool,
    /// Whether it has left quarantine, so that the dispatcher may have forgotten some of its tasks.
    pub is_restored: bool,
    pub is_deleted: bool,
}

impl SlotState {
    /// `restored` has an error code of `InstanceReader::restore_instance`. `panic_message` quarantines the instance.
    pub fn from_row(row: InstanceRow, restored: Result<Instance>, panic_message: Option<String>) -> Self {
        let restored = restored.and_then(|instance| Ok((instance, History::restore(&row)?)));
        let restored = match restored {
            Ok((instance, history)) if panic_message.is_none() && !is_quarantined(&row.summary) => {
                return Self::Loaded(LoadedInstance::from_row(&row, instance, history));
            }
            Err(error) if error.code == Code::Unsupported => {
                return Self::Unsupported { error, fallback: None };
            }
            restored => restored.map(|(instance, _)| instance),
        };
        let error = restored.as_ref().err().cloned();
        let message = panic_message.or(error.clone().map(|error| error.message));
        let fault = create_internal_fault(message.unwrap_or_else(|| PANIC_MESSAGE.to_owned()));
        let quarantined = Box::new(QuarantinedInstance { row, fault, restored, is_changed: false });
        match error {
            Some(Error { code: Code::WrongState, message })
                if !quarantined.row.summary.status.has_ended() =>
            {
                Self::Unsupported {
                    error: Error::new(Code::Unsupported, message),
                    fallback: Some(quarantined),
                }
            }
            _ => Self::Quarantined(quarantined),
        }
    }

    pub(super) fn as_loaded(&self) -> Option<&LoadedInstance> {
        if let Self::Loaded(loaded) = self { Some(loaded) } else { None }
    }

    pub(super) fn get_trace(&self) -> Trace {
        self.as_loaded().map(|loaded| loaded.history.trace.clone()).unwrap_or_default()
    }

    /// 0 unless an instance is loaded.
    pub(super) fn get_incarnation(&self) -> u128 {
        self.as_loaded().map_or(0, |loaded| loaded.instance.incarnation())
    }
}

impl LoadedInstance {
    pub(super) fn from_row(row: &InstanceRow, instance: Instance, history: History) -> Box<Self> {
        let (summary, wake_at, active) = (row.summary.clone(), row.wake_at, row.active);
        Box::new(Self { instance, history, summary, wake_at, active, is_new: false, is_slow: false })
    }
}

impl Slot {
    pub fn new(state: SlotState) -> Self {
        let (block, pending, commit_number, publish_commit_number, consumed_outbox_rows, weight) =
            Default::default();
        Self { state, block, pending, commit_number, publish_commit_number, consumed_outbox_rows, weight }
    }

    /// Keeps the jobs that already wait for the slot.
    pub fn block_jobs(&mut self, reason: BlockReason) -> &mut Vec<Job> {
        let jobs = self.block.take().map(|block| block.jobs).unwrap_or_default();
        &mut self.block.insert(Block { reason, jobs }).jobs
    }

    /// Whether the store holds it just as it is here.
    pub fn is_settled(&self, completed_commit_count: u64) -> bool {
        self.pending.is_none() && self.block.is_none() && self.commit_number <= completed_commit_count
    }
}
